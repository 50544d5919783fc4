"""Iterated conditional modes: each node in turn moves, swaps or leaves, given all the others.

The odds of those same alternatives say how sure its partner is.
"""

import math
from typing import NamedTuple

from fastmatch.kernels.graphs.arcs import NOBODY, ZERO, Pair, prefetch_row
from fastmatch.kernels.graphs.gain import (
    Placed,
    Prospect,
    Weights,
    anchor_penalty,
    load,
    prospect_of,
    put,
    shortfall,
)
from fastmatch.kernels.jit import inline, inner, kernel
from fastmatch.model.inputs import Floats, Ints

#: Alternatives that lose more evidence than this are not counted.
MARGIN = 7.0
#: A node with no placed neighbour is compared with this many scene nodes, and any node with no
#: more once the odds against its partner have passed HOPELESS.
N_STRANGERS, HOPELESS = 2048, 100.0
#: Beyond this degree, a second anchor's neighbours are not tried.
HUB = 256


class Sweep(NamedTuple):
    """The nodes to visit, and what is learnt of them."""

    pending: Ints  # (n_template,): 1 to visit, and -1 for a node that must stay as it is
    visits: Ints  # how many more each node may have, since moves can go round in a circle
    confidence: Floats
    runners_up: Ints  # each node's next best partner
    seen: Ints  # (n_scene,): the latest node that considered each candidate
    links: Ints  # for the node that is displaced
    pool: Ints  # the scene's nodes by label
    spans: Ints
    moving: bool


@kernel
def sweep(
    pair: Pair, weights: Weights, placed: Placed, assignment: Ints, state: Sweep, allowance: int
) -> int:
    """Visit pending nodes, and revise `assignment`, until none is left or `allowance` is used."""
    n_placed, work, node, idle = load(pair, placed, assignment), len(assignment), ZERO, 0
    state.seen[:] = -1
    while idle < len(assignment) and work < allowance:
        idle += 1
        if state.pending[node] == 1 and state.visits[node]:
            state.visits[node] -= 1
            state.pending[node], idle, own = 0, 0, placed.partner[node]
            if own >= 0:
                put(pair, placed, node, NOBODY)
                n_placed -= 1
            template, coming = pair.template, min(node + 1, len(assignment) - 1)
            for key in template.keys[template.starts[coming] : template.starts[coming + 1]]:
                prefetch_row(pair.scene, max(placed.partner[key >> 1], 0))
            choice, cost = _choose(pair, weights, placed, state, node, own, n_placed)
            work += cost
            if choice >= 0 and placed.holder[choice]:
                other = placed.holder[choice] - 1
                put(pair, placed, other, NOBODY)
                n_placed -= 1
                if own >= 0 and state.runners_up[node] == own:
                    put(pair, placed, other, own)
                    n_placed += 1
                _wake(pair, state, other)
            if choice >= 0:
                put(pair, placed, node, choice)
                n_placed += 1
            if choice != own:
                _wake(pair, state, node)
        node = (node + 1) % len(assignment)
        if node == 0:
            state.seen[:] = -1
    for node in range(len(assignment)):
        assignment[node] = placed.partner[node]
    return work


@inline
def _wake(pair: Pair, state: Sweep, node: int) -> None:
    state.pending[node] = 1
    for arc in range(pair.template.starts[node], pair.template.starts[node + 1]):
        state.pending[pair.template.keys[arc] >> 1] |= 1


@inner
def _score(
    pair: Pair, weights: Weights, placed: Placed, prospect: Prospect, candidate: int, least: float
) -> tuple[float, int]:
    """A node's gain at a candidate, but for its penalty; minus infinity if below `least`."""
    limit = prospect.ceiling - least
    loss, work = shortfall(pair, weights, placed, prospect, candidate, NOBODY, limit)
    return (prospect.ceiling - loss if loss <= limit else -math.inf), work


@inner
def _anchors(
    pair: Pair, weights: Weights, placed: Placed, prospect: Prospect, n_placed: int
) -> tuple[int, int, float]:
    """The two partners of the node's neighbours with the least degree, and its worth with none."""
    starts, first, second = pair.scene.starts, -1, -1
    penalty = math.log(max(len(placed.holder) - n_placed, 1))
    for arc in placed.links[: prospect.n_links]:
        source = placed.partner[pair.template.keys[arc] >> 1]
        if source >= 0 and source != first and pair.template.keys[arc] >> 1 != prospect.node:
            degree = starts[source + 1] - starts[source]
            if first < 0 or degree < starts[first + 1] - starts[first]:
                first, second, penalty = source, first, anchor_penalty(pair, weights, placed, arc)
            elif second < 0 or degree < starts[second + 1] - starts[second]:
                second = source
    if second >= 0 and starts[second + 1] - starts[second] > HUB:
        second = -1  # among so many, one that fits without the first would be chance
    return first, second, penalty - weights.bonus


@inner
def _choose(
    pair: Pair, weights: Weights, placed: Placed, state: Sweep, node: int, own: int, n_placed: int
) -> tuple[int, int]:
    """The best partner of a node that has been lifted from `own`, and the work.

    If it displaces a node, its runner-up is `own` where that node should go there.
    """
    starts, prospect = pair.scene.starts, prospect_of(pair, weights, placed, node, n_placed)
    first, second, absent = _anchors(pair, weights, placed, prospect, n_placed)
    present, work = absent, 8 + prospect.n_links
    if own < 0 and (prospect.ceiling <= absent or not state.moving):
        state.confidence[node] = 0.0
        return own, work
    if own >= 0:
        present, _ = _score(pair, weights, placed, prospect, own, -math.inf)
        state.seen[own] = node
    best, choice, swaps = (absent - present if own >= 0 else -math.inf), -1, False
    odds = math.exp(min(best, 50.0))
    # A node with far more links would lose too much here. If it is misplaced, it moves by itself.
    most_links = 2 * (pair.template.starts[node + 1] - pair.template.starts[node]) + 1
    for source in (first, second):
        low, high = (starts[source], starts[source + 1]) if source >= 0 else (0, 0)
        if first < 0:
            low, high = (
                state.spans[node, 0],
                min(state.spans[node, 1], state.spans[node, 0] + N_STRANGERS),
            )
        for place in range(low, high):
            candidate = pair.scene.keys[place] >> 1 if first >= 0 else state.pool[place]
            other = placed.holder[candidate] - 1
            if state.seen[candidate] == node or (other >= 0 and state.pending[other] < 0):
                continue
            state.seen[candidate], work = node, work + 1
            if other >= 0 and placed.n_links[other] > most_links:
                continue
            if other >= 0:  # where it would go matters, should the two be neighbours
                placed.partner[other] = own if own >= 0 else candidate
            score, cost = _score(pair, weights, placed, prospect, candidate, present - MARGIN)
            work, change, follows = work + cost, score - present, False
            if other >= 0:
                placed.partner[other] = candidate
                if score > -math.inf:
                    beside = Placed(placed.partner, placed.holder, placed.n_links, state.links)
                    toll, follows, cost = _displace(
                        pair, weights, beside, node, own, other, n_placed
                    )
                    work, change = work + cost, change - toll
            odds += math.exp(min(change, 50.0))
            if change > best:
                best, choice, swaps = change, candidate, follows
            if odds > HOPELESS and (best < 1e-6 or not state.moving):
                break
    state.confidence[node], state.runners_up[node] = (own >= 0) / (1 + odds), choice
    if not state.moving or best < 1e-6:
        return own, work
    state.runners_up[node] = own if swaps else -1
    return choice, work


@inner
def _displace(
    pair: Pair, weights: Weights, placed: Placed, node: int, own: int, other: int, n_placed: int
) -> tuple[float, bool, int]:
    """What `other` loses if `node` takes its partner; whether it then goes to `own`; the work."""
    candidate = placed.partner[other]
    placed.partner[node] = own
    prospect = prospect_of(pair, weights, placed, other, n_placed)
    absent = _anchors(pair, weights, placed, prospect, n_placed)[2]
    before, work = _score(pair, weights, placed, prospect, candidate, -math.inf)
    after = -math.inf
    if own >= 0:
        placed.partner[node] = candidate
        after, _ = _score(pair, weights, placed, prospect, own, absent)
    placed.partner[node] = -1
    return before - max(after, absent), after > absent, 2 * work
