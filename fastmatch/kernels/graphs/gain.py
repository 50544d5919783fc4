"""What placing one node gains: its term in the evidence that `reference/graphs.py` states.

A node's gain is computed as a ceiling less a loss, so that a poor candidate is dropped early.
"""

import math
from typing import NamedTuple

from fastmatch.kernels.graphs.arcs import NOBODY, ZERO, Pair, find_arc, rows_of, scene_arc
from fastmatch.kernels.jit import inline, inner
from fastmatch.model.inputs import Floats, Ints


class Weights(NamedTuple):
    """The model at one level of noise. A peak is the gain of an equal value."""

    node_tops: Floats  # (n_template,): the gain of equal labels and values
    arc_tops: Floats  # (n_template_arcs,): the same, with its closing
    arc_losses: Floats  # what an arc's top loses if the scene lacks it
    closings: Floats  # the gain of an arc's being in the scene at all
    anchor_penalties: Floats  # what an arc's top loses when it is the anchor
    node_peaks: Floats
    arc_peaks: Floats
    precisions: Floats  # 1 / (noise sqrt 2): the nodes' columns, then the edges'
    floors: Floats  # the least that a value gains, however wrong it is
    log_stubs: Floats  # (n_scene,): the sum of two is the log chance of an edge, given the degrees
    density: float  # the chance that any two scene nodes have an edge
    repeat: float  # the gain of each parallel edge after the first
    log_miss: float  # of the share of template edges that the scene has lost
    bonus: float  # the log odds that a template node is in the scene
    by_edits: bool = False  # choosing among edges is free, and edits are charged ahead


class Placed(NamedTuple):
    """A partial placement, and the links of the node in hand: its arcs to placed nodes."""

    partner: Ints  # (n_template,): negative where there is none
    holder: Ints  # (n_scene,): one more than the template node, or 0
    n_links: Ints  # (n_template,)
    links: Ints


class Prospect(NamedTuple):
    """A template node about to be placed."""

    node: int
    n_links: int
    n_apart: int  # the edges to placed nodes that it lacks, where those count
    ceiling: float  # the most that it can gain, were it free to choose a partner


@inline
def put(pair: Pair, placed: Placed, node: int, partner: int) -> None:
    """Give a node a partner, or with -1 take its partner away."""
    if partner >= 0:
        placed.holder[partner] = node + 1
    else:
        placed.holder[placed.partner[node]] = 0
    placed.partner[node], change = partner, 1 if partner >= 0 else -1
    for arc in range(pair.template.starts[node], pair.template.starts[node + 1]):
        placed.n_links[pair.template.keys[arc] >> 1] += change


@inline
def load(pair: Pair, placed: Placed, assignment: Ints) -> int:
    """Change the placement to this one, and return its size."""
    n_placed: int = ZERO
    for node in range(len(assignment)):
        if 0 <= placed.partner[node] != assignment[node]:
            put(pair, placed, node, NOBODY)
    for node in range(len(assignment)):
        if 0 <= assignment[node] != placed.partner[node]:
            put(pair, placed, node, assignment[node])
        n_placed += assignment[node] >= 0
    return n_placed


@inline
def prospect_of(pair: Pair, weights: Weights, placed: Placed, node: int, n_placed: int) -> Prospect:
    """List the node's links, and bound what it can gain."""
    template, n_links, ceiling = pair.template, 0, weights.node_tops[node]
    for arc in range(template.starts[node], template.starts[node + 1]):
        other = template.keys[arc] >> 1
        is_link = (placed.partner[other] >= 0) | (other == node)
        placed.links[n_links] = arc
        n_links += is_link
        ceiling += is_link * weights.arc_tops[arc]
    n_apart = pair.induced * max(n_placed * (1 + pair.directed) - n_links, 0)
    return Prospect(node, n_links, n_apart, ceiling + n_apart * weights.density)


@inline
def anchor_penalty(pair: Pair, weights: Weights, placed: Placed, arc: int) -> float:
    """What a node pays for being reached along this link: one choice among the free edges there."""
    other = pair.template.keys[arc] >> 1
    source = placed.partner[other]
    choices = pair.scene.starts[source + 1] - pair.scene.starts[source] - placed.n_links[other]
    return float((not weights.by_edits) * math.log(max(choices, 1)) + weights.anchor_penalties[arc])


@inline
def image_of(pair: Pair, placed: Placed, node: int, arc: int, candidate: int) -> int:
    """The scene arc that would match a link, or -1. It is sought in the row that stays in cache."""
    key = pair.template.keys[arc]
    if key >> 1 == node:
        return scene_arc(pair, candidate, 2 * candidate)
    wanted = 2 * candidate + ((key & 1) ^ pair.directed)
    return scene_arc(pair, placed.partner[key >> 1], wanted)


@inline
def _values_loss(
    weights: Weights, offset: int, peaks: Floats, ours: Floats, row: int, theirs: Floats, image: int
) -> float:
    """How far values fall short of their peaks. One that is unknown gains nothing."""
    loss = 0.0
    for column in range(peaks.shape[1]):
        misfit = (ours[row, column] - theirs[image, column]) * weights.precisions[offset + column]
        most = peaks[row, column] - weights.floors[offset + column]
        if math.isnan(misfit):
            loss += peaks[row, column]
        elif misfit != 0:
            loss += most if most == math.inf else min(misfit * misfit, most)
    return loss


@inline
def node_loss(pair: Pair, weights: Weights, node: int, candidate: int) -> float:
    """How far a node's attributes fall short of its top; infinite if its labels differ."""
    if pair.template.node_labels[node] != pair.scene.node_labels[candidate]:
        return math.inf
    ours, theirs = pair.template.node_values, pair.scene.node_values
    return _values_loss(weights, ZERO, weights.node_peaks, ours, node, theirs, candidate)


@inline
def arc_loss(pair: Pair, weights: Weights, arc: int, image: int) -> float:
    """As `node_loss`, for an arc."""
    if pair.scratch.size:
        return _bundle_loss(pair, weights, arc, image)
    if pair.template.arc_labels[arc] != pair.scene.arc_labels[image]:
        return math.inf
    ours, theirs = pair.template.arc_values, pair.scene.arc_values
    offset = weights.node_peaks.shape[1]
    return _values_loss(weights, offset, weights.arc_peaks, ours, arc, theirs, image)


@inner
def _bundle_loss(pair: Pair, weights: Weights, arc: int, image: int) -> float:
    """Pair off parallel edges, best first. `pair.scratch[0]` receives each one's partner, or -1."""
    ours, theirs, peaks = pair.template.arc_values, pair.scene.arc_values, weights.arc_peaks
    (first, count), (other_first, room) = rows_of(pair.template, arc), rows_of(pair.scene, image)
    held, taken, offset = pair.scratch[0], pair.scratch[1], weights.node_peaks.shape[1]
    held[:count], taken[:room] = -1, 0
    loss, n_kept = 0.0, 0
    while n_kept < min(count, room):
        least, edge, partner = math.inf, n_kept, n_kept
        for k in range(count if peaks.shape[1] else 0):
            for j in range(room if held[k] < 0 else 0):
                one = _values_loss(weights, offset, peaks, ours, first + k, theirs, other_first + j)
                if one < least and not taken[j]:
                    least, edge, partner = one, k, j
        if least == math.inf and peaks.shape[1]:
            break
        loss += least if peaks.shape[1] else 0.0
        held[edge], taken[partner], n_kept = partner, 1, n_kept + 1
    for edge in range(count):
        if held[edge] < 0:
            loss += weights.repeat - weights.log_miss
            for peak in peaks[first + edge]:
                loss += peak
    return loss - pair.induced * (room - n_kept) * weights.log_miss if n_kept else math.inf


@inline
def shortfall(
    pair: Pair,
    weights: Weights,
    placed: Placed,
    prospect: Prospect,
    candidate: int,
    anchor: int,
    limit: float,
) -> tuple[float, int]:
    """How far a candidate falls short of the ceiling, leaving out the anchor; and the work done.

    Links before the anchor must be missing, so that a candidate is listed once. Past `limit` the
    sum is left unfinished.
    """
    template, scene, node = pair.template, pair.scene, prospect.node
    loss, work = node_loss(pair, weights, node, candidate), 1
    for link in range(prospect.n_links):
        if loss > limit:
            return loss, work
        if link == anchor:
            continue
        arc = placed.links[link]
        image, other = image_of(pair, placed, node, arc, candidate), template.keys[arc] >> 1
        work += 2
        if image < 0:
            loss += weights.arc_losses[arc]
        elif other == node:
            loss += arc_loss(pair, weights, arc, image)
        elif link < anchor:
            return math.inf, work
        else:
            by_degrees = -weights.log_stubs[candidate] - weights.log_stubs[placed.partner[other]]
            loss += max(weights.closings[arc] - max(by_degrees, 0.0), 0.0)
            loss += arc_loss(pair, weights, arc, image)
    if pair.induced and loss <= limit:
        loss += _extra_edges(pair, weights, placed, prospect, candidate)
        work += scene.starts[candidate + 1] - scene.starts[candidate]
    return loss, work


@inner
def _extra_edges(
    pair: Pair, weights: Weights, placed: Placed, prospect: Prospect, candidate: int
) -> float:
    """The loss for edges that the template lacks, and for having few edges in the first place."""
    template, scene, density = pair.template, pair.scene, weights.density
    first, stop = scene.starts[candidate], scene.starts[candidate + 1]
    n_extra = inward = 0
    surplus = template.starts[prospect.node + 1] - template.starts[prospect.node] - prospect.n_links
    for image in range(first, stop):
        target = scene.keys[image] >> 1
        other = prospect.node if target == candidate else placed.holder[target] - 1
        surplus -= other < 0
        inward -= (other < 0) & scene.keys[image]
        if other >= 0:
            key = 2 * other + (scene.keys[image] & 1)
            n_extra += find_arc(template.starts, template.keys, prospect.node, key) < 0
    if weights.by_edits:  # unequal numbers of edges still to be matched mean edits to come
        node = prospect.node
        for key in template.keys[template.starts[node] : template.starts[node + 1]]:
            inward += (placed.partner[key >> 1] < 0 and key >> 1 != node) & key
        unequal = abs(int(surplus - inward)) + abs(int(inward))
        return -weights.log_miss * (n_extra + min(unequal, 3)) / 2
    own_density = (stop - first) / (len(placed.holder) * (1 + pair.directed))
    sparseness: float = prospect.n_apart * max(density - own_density, 0.0)
    return n_extra * (density - weights.log_miss) + sparseness
