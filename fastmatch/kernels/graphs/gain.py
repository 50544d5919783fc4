"""What placing one node gains: its term in a log likelihood ratio against chance.

A node is reached along one template edge, its anchor, and pays for the choice among the scene
edges there. Its labels and values, and its other edges to placed nodes, then speak for or against.
"""

import math
from typing import NamedTuple

from fastmatch.kernels.graphs.arcs import Pair, find_arc, scene_arc
from fastmatch.kernels.jit import inline
from fastmatch.model.inputs import Floats, Ints

#: A value counts against a placement by at most this much, however wrong it is.
OUTLIER = -4.0
#: Columns of Weights.arc_gains: the labels' gain on an anchor, and on any other edge.
AS_ANCHOR, AS_CLOSING = range(2)
#: Up to this degree, the neighbours that are already taken do not count as choices.
FEW = 16


class Odds(NamedTuple):
    """What the scene makes of chance."""

    log_closure: float  # of the chance that two nodes near each other have an edge
    log_return: float  # that an edge has an opposite one
    log_loop: float
    log_pairings: float  # two nodes have an edge with a chance of their degrees' product over this
    density: float  # the chance that any two nodes have an edge
    node_share: float  # the part of the nodes' numeric columns that is not redundant


class Weights(NamedTuple):
    """All that scores a placement at one level of noise. A peak is the gain of an equal value."""

    node_gains: Floats  # (n_template,), for labels
    arc_gains: Floats  # (n_template_arcs, 2), for labels
    node_peaks: Floats
    arc_peaks: Floats
    precisions: Floats  # 1 / (noise sqrt 2): the nodes' columns, then the edges'
    tempers: Floats  # by number of links: the part of their values that is not redundant
    log_degrees: Floats  # (n_scene,)
    odds: Odds
    log_edge_miss: float  # of the share of template edges that the scene has lost
    log_edge_kept: float
    bonus: float  # the log odds that a template node is in the scene


class Placed(NamedTuple):
    """A partial placement, and the links of the node in hand: its arcs to placed nodes."""

    partner: Ints  # (n_template,): negative where there is none
    holder: Ints  # (n_scene,): one more than the template node, or 0
    links: Ints
    ceilings: Floats  # the most that each link can gain


class Prospect(NamedTuple):
    """A template node about to be placed."""

    node: int
    n_links: int
    n_apart: int  # the edges to placed nodes that it lacks, where those count
    temper: float  # discounts its edges' values for their dependence
    ceiling: float  # the most that it can gain, were it free to choose a partner


@inline
def prospect_of(pair: Pair, weights: Weights, placed: Placed, node: int, n_placed: int) -> Prospect:
    """List the node's links, and bound what it can gain."""
    template, odds = pair.template, weights.odds
    n_links = 0
    for arc in range(template.starts[node], template.starts[node + 1]):
        other = template.keys[arc] >> 1
        placed.links[n_links] = arc
        n_links += (placed.partner[other] >= 0) | (other == node)
    temper = weights.tempers[n_links]
    n_apart = pair.induced * max(n_placed * (1 + pair.directed) - n_links, 0)
    ceiling = weights.node_gains[node] + n_apart * odds.density
    for column in range(weights.node_peaks.shape[1]):
        ceiling += odds.node_share * weights.node_peaks[node, column]
    for link in range(n_links):
        arc = placed.links[link]
        gain = weights.arc_gains[arc, AS_CLOSING] + _closing(pair, weights, placed, node, link)
        for column in range(weights.arc_peaks.shape[1]):
            gain += temper * weights.arc_peaks[arc, column]
        placed.ceilings[link] = gain
        ceiling += gain
    return Prospect(node, n_links, n_apart, temper, ceiling)


@inline
def _closing(pair: Pair, weights: Weights, placed: Placed, node: int, link: int) -> float:
    """What a link gains by being in the scene at all, unless it is the anchor."""
    other = pair.template.keys[placed.links[link]] >> 1
    log_chance = weights.odds.log_closure
    if other == node:
        log_chance = weights.odds.log_loop
    elif link > 0 and pair.template.keys[placed.links[link - 1]] >> 1 == other:
        log_chance = weights.odds.log_return
    return weights.log_edge_kept - log_chance


@inline
def entry_fee(pair: Pair, weights: Weights, placed: Placed, node: int, anchor: int) -> float:
    """What the ceiling loses when a link serves as the anchor."""
    scene, arc = pair.scene, placed.links[anchor]
    source = placed.partner[pair.template.keys[arc] >> 1]
    first, stop = scene.starts[source], scene.starts[source + 1]
    choices = stop - first
    if choices <= FEW:
        for image in range(first, stop):
            choices -= placed.holder[scene.keys[image] >> 1] > 0
    labels: float = weights.arc_gains[arc, AS_CLOSING] - weights.arc_gains[arc, AS_ANCHOR]
    closing = _closing(pair, weights, placed, node, anchor)
    return math.log(max(choices, 1)) + labels + closing - weights.log_edge_kept


@inline
def image_of(pair: Pair, placed: Placed, node: int, arc: int, candidate: int) -> int:
    """The scene arc that would match a link, or -1. It is sought in the row that stays in cache."""
    key = pair.template.keys[arc]
    if key >> 1 == node:
        return scene_arc(pair, candidate, 2 * candidate)
    wanted = 2 * candidate + ((key & 1) ^ pair.directed)
    return scene_arc(pair, placed.partner[key >> 1], wanted)


@inline
def arc_loss(pair: Pair, weights: Weights, arc: int, image: int) -> float:
    """How far an edge's values fall short of their peaks; infinite if its labels differ."""
    if pair.template.arc_labels[arc] != pair.scene.arc_labels[image]:
        return math.inf
    loss, offset = 0.0, weights.node_peaks.shape[1]
    for column in range(weights.arc_peaks.shape[1]):
        gap = pair.template.arc_values[arc, column] - pair.scene.arc_values[image, column]
        misfit = gap * weights.precisions[offset + column]
        loss += min(misfit * misfit, weights.arc_peaks[arc, column] - OUTLIER)
    return loss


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
    template, scene, odds, node = pair.template, pair.scene, weights.odds, prospect.node
    if template.node_labels[node] != scene.node_labels[candidate]:
        return math.inf, 1
    loss, work = 0.0, 1
    for column in range(weights.node_peaks.shape[1]):
        gap = template.node_values[node, column] - scene.node_values[candidate, column]
        misfit = gap * weights.precisions[column]
        loss += odds.node_share * min(misfit * misfit, weights.node_peaks[node, column] - OUTLIER)
    for link in range(prospect.n_links):
        if loss > limit:
            return loss, work
        if link == anchor:
            continue
        arc = placed.links[link]
        image = image_of(pair, placed, node, arc, candidate)
        work += 2
        if image < 0:
            loss += placed.ceilings[link] - weights.log_edge_miss
        elif link < anchor and template.keys[arc] >> 1 != node:
            return math.inf, work
        else:
            source = max(placed.partner[template.keys[arc] >> 1], 0)
            hubs = weights.log_degrees[candidate] + weights.log_degrees[source] - odds.log_pairings
            loss += max(min(hubs, 0.0) - odds.log_closure, 0.0)
            loss += prospect.temper * arc_loss(pair, weights, arc, image)
    if pair.induced and loss <= limit:
        loss += _extra_edges(pair, weights, placed, prospect, candidate)
        work += scene.starts[candidate + 1] - scene.starts[candidate]
    return loss, work


@inline
def _extra_edges(
    pair: Pair, weights: Weights, placed: Placed, prospect: Prospect, candidate: int
) -> float:
    """The loss for edges that the template lacks, and for having few edges in the first place."""
    template, scene, density = pair.template, pair.scene, weights.odds.density
    first, stop = scene.starts[candidate], scene.starts[candidate + 1]
    n_extra = 0
    for image in range(first, stop):
        target = scene.keys[image] >> 1
        other = prospect.node if target == candidate else placed.holder[target] - 1
        if other >= 0:
            key = 2 * other + (scene.keys[image] & 1)
            n_extra += find_arc(template.starts, template.keys, prospect.node, key) < 0
    own_density = (stop - first) / (len(placed.holder) * (1 + pair.directed))
    sparseness: float = prospect.n_apart * max(density - own_density, 0.0)
    return n_extra * (density - weights.log_edge_miss) + sparseness
