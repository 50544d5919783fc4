"""Growing an inexact placement outwards, as a sequential decoder follows a noisy message.

Each step takes the node with the most placed neighbours, and tries its candidates from the best
down, leaving it out among them. The evidence rises along the true placement and falls along any
other, so a branch ends when it sinks below a floor, or too far below the highest level seen.
"""

from typing import NamedTuple

from fastmatch.kernels.graphs.arcs import NOBODY, ZERO, Pair, bisect
from fastmatch.kernels.graphs.gain import (
    Placed,
    Weights,
    anchor_penalty,
    arc_loss,
    prospect_of,
    put,
    shortfall,
)
from fastmatch.kernels.jit import inline, inner
from fastmatch.model.inputs import Floats, Ints

#: Columns of Trail.nodes. A LISTED node may not join the frontier.
RANK, LISTED, QUEUE, SHUNNED = range(4)
#: Columns of Trail.frames.
SWAP, SIZE, CURSOR, COUNT, N_PLACED = range(5)
#: The frontier nodes looked at for one choice.
HORIZON = 256
#: A node's candidates are the neighbours along its first few links; one of them will be there.
N_ANCHORS = 3


class Trail(NamedTuple):
    """The search's stack. Column QUEUE holds the nodes decided so far, then the frontier."""

    nodes: Ints  # (n_template, 4)
    frames: Ints  # (n_template + 1, 5)
    worths: Floats  # (n_template + 1,): gains and bonuses above each depth
    options: Ints  # (n_template + 1, width): candidates, best first; -1 leaves the node out
    merits: Floats  # the gain and bonus of each
    by_value: Ints  # in a scene of high degree, each node's arcs in the order of their first value
    ranked: Floats  # those values


class Limits(NamedTuple):
    """When to give up. A branch's level is its worth, less a toll for each node decided."""

    floor: float
    drop: float
    toll: float
    patience: int  # work without progress, once the level has reached 0
    allowance: int  # work in all
    aversion: float = 0.0  # what a node loses at its SHUNNED partner, so that ties fall another way


@inline
def enlist(pair: Pair, nodes: Ints, node: int, size: int) -> int:
    """Add the node's neighbours to a frontier that ends at `size`; return where it now ends."""
    for arc in range(pair.template.starts[node], pair.template.starts[node + 1]):
        other = pair.template.keys[arc] >> 1
        if not nodes[other, LISTED]:
            nodes[size, QUEUE], nodes[other, LISTED] = other, 1
            size += 1
    return size


@inner
def grow(
    pair: Pair,
    weights: Weights,
    placed: Placed,
    trail: Trail,
    worth: float,
    limits: Limits,
    best: Ints,
) -> tuple[float, float, int]:
    """Search from the frontier that frames[0] describes, and leave everything as it was.

    Returns the worth of the best extension, the highest level that any reached, and the work.
    `best` receives the best extension: its length, then pairs of a node and its partner.
    """
    nodes, frames, worths = trail.nodes, trail.frames, trail.worths
    worths[0] = best_worth = peak = worth
    depth = work = progress = unsaved = best[0] = ZERO
    descended = True
    while depth >= 0:
        toll = limits.toll * (depth + 1)
        needed = max(limits.floor, peak - limits.drop) + toll - worths[depth]
        if descended:
            work += _expand(pair, weights, placed, trail, depth, needed, limits)
        else:
            if depth < unsaved:
                _save(placed, nodes, unsaved, best)
                unsaved = 0
            _retract(pair, placed, trail, depth)
            progress = progress if depth else work  # each first choice has its own patience
        cursor = frames[depth, CURSOR]
        tired = work > limits.allowance or (peak >= 0 and work - progress > limits.patience)
        descended = (
            not tired and cursor < frames[depth, COUNT] and trail.merits[depth, cursor] >= needed
        )
        if not descended:
            if depth < frames[depth, SIZE]:
                _swap(nodes, depth, frames[depth, SWAP])
            depth -= 1
            continue
        _advance(pair, placed, trail, depth)
        depth += 1
        work += 4
        peak = max(peak, worths[depth] - toll)
        if worths[depth] > best_worth + 1e-9:
            best_worth, progress, unsaved = worths[depth], work, depth
    return best_worth, peak, work


@inline
def _swap(nodes: Ints, first: int, second: int) -> None:
    nodes[first, QUEUE], nodes[second, QUEUE] = nodes[second, QUEUE], nodes[first, QUEUE]


@inline
def _save(placed: Placed, nodes: Ints, depth: int, best: Ints) -> None:
    best[0] = depth
    for place in range(depth):
        best[1 + 2 * place] = nodes[place, QUEUE]
        best[2 + 2 * place] = placed.partner[nodes[place, QUEUE]]


@inline
def _advance(pair: Pair, placed: Placed, trail: Trail, depth: int) -> None:
    """Take the next option at this depth."""
    frames, node = trail.frames, trail.nodes[depth, QUEUE]
    cursor, size = frames[depth, CURSOR], frames[depth, SIZE]
    option = trail.options[depth, cursor]
    if option >= 0:
        put(pair, placed, node, option)
        size = enlist(pair, trail.nodes, node, size)
    frames[depth, CURSOR] = cursor + 1
    frames[depth + 1, SIZE] = size
    frames[depth + 1, N_PLACED] = frames[depth, N_PLACED] + (option >= 0)
    trail.worths[depth + 1] = trail.worths[depth] + trail.merits[depth, cursor]


@inline
def _retract(pair: Pair, placed: Placed, trail: Trail, depth: int) -> None:
    """Undo `_advance`."""
    nodes = trail.nodes
    if placed.partner[nodes[depth, QUEUE]] >= 0:
        put(pair, placed, nodes[depth, QUEUE], NOBODY)
    for place in range(trail.frames[depth, SIZE], trail.frames[depth + 1, SIZE]):
        nodes[nodes[place, QUEUE], LISTED] = 0


@inline
def _expand(
    pair: Pair,
    weights: Weights,
    placed: Placed,
    trail: Trail,
    depth: int,
    needed: float,
    limits: Limits,
) -> int:
    """Choose this depth's node and list its options with the merit `needed`; return the work."""
    template, scene, frames = pair.template, pair.scene, trail.frames
    frames[depth, CURSOR] = frames[depth, COUNT] = 0
    if depth == frames[depth, SIZE]:
        return 1
    node = _choose(placed, trail, depth)
    prospect = prospect_of(pair, weights, placed, node, frames[depth, N_PLACED])
    work = 8 + template.starts[node + 1] - template.starts[node]
    _offer(trail, depth, NOBODY, 0.0)
    lost = 0.0
    for anchor in range(min(prospect.n_links, N_ANCHORS)):
        arc = placed.links[anchor]
        source = placed.partner[template.keys[arc] >> 1]
        if source < 0:
            continue
        top = prospect.ceiling + weights.bonus - anchor_penalty(pair, weights, placed, arc)
        if top - lost < needed:
            break
        first, stop, is_window = _window(pair, weights, trail, arc, source, top - lost - needed)
        for place in range(first, stop):
            image = trail.by_value[place] if is_window else place
            candidate = scene.keys[image] >> 1
            merit = top - arc_loss(pair, weights, arc, image)
            work += 1
            if (
                merit - lost >= needed
                and (template.keys[arc] ^ scene.keys[image]) & 1 == pair.directed
                and placed.holder[candidate] == 0
            ):
                limit = merit - needed
                loss, cost = shortfall(pair, weights, placed, prospect, candidate, anchor, limit)
                work += cost
                if loss <= limit:
                    loss += limits.aversion * (candidate == trail.nodes[node, SHUNNED])
                    _offer(trail, depth, candidate, merit - loss)
                    needed = max(needed, merit - loss - limits.drop)
        lost += weights.arc_losses[arc]
    return int(work)


@inline
def _window(
    pair: Pair, weights: Weights, trail: Trail, arc: int, source: int, spare: float
) -> tuple[int, int, bool]:
    """The arcs of `source` that may match at a loss of `spare`; whether they index `by_value`."""
    first, stop = pair.scene.starts[source], pair.scene.starts[source + 1]
    column = weights.node_peaks.shape[1]
    if not len(trail.ranked) or spare >= weights.arc_peaks[arc, 0] - weights.floors[column]:
        return first, stop, False
    value, reach = pair.template.arc_values[arc, 0], spare**0.5 / weights.precisions[column]
    first = bisect(trail.ranked, first, stop, value - reach)
    return first, bisect(trail.ranked, first, stop, value + reach), True


@inline
def _choose(placed: Placed, trail: Trail, depth: int) -> int:
    """Bring forward the frontier node with the most placed neighbours; ties go by rank."""
    nodes, size = trail.nodes, trail.frames[depth, SIZE]
    chosen, most = depth, NOBODY
    for place in range(max(depth, size - HORIZON), size):
        node = nodes[place, QUEUE]
        merit = (placed.n_links[node] + 1) * len(nodes) - nodes[node, RANK]
        if merit > most:
            chosen, most = place, merit
    trail.frames[depth, SWAP] = chosen
    _swap(nodes, depth, chosen)
    return int(nodes[depth, QUEUE])


@inline
def _offer(trail: Trail, depth: int, option: int, merit: float) -> None:
    """Insert an option in order. The last column is a spare, through which the worst drops out."""
    place = trail.frames[depth, COUNT]
    trail.frames[depth, COUNT] = min(place + 1, trail.options.shape[1] - 1)
    while place > 0 and trail.merits[depth, place - 1] < merit:
        trail.options[depth, place] = trail.options[depth, place - 1]
        trail.merits[depth, place] = trail.merits[depth, place - 1]
        place -= 1
    trail.options[depth, place], trail.merits[depth, place] = option, merit
