"""The evidence for an inexact placement of one graph in another: a log Bayes factor against chance.

Nodes are placed breadth first along the edges that the scene has. A node's first such edge is its
anchor, and it pays for the choice among the free edges there; a node with no anchor pays for the
choice among all free nodes. Its labels, its values and its other edges to placed nodes each add
their log likelihood ratio. Graphs here are simple, and the scene's extra edges are free.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

LOG_WILD = -4.0
"""The log of the share of values that are wild, which bounds what one can cost."""


class DenseGraph(NamedTuple):
    """Dense arrays, symmetric in an undirected graph. An unknown value is NaN."""

    edges: Array  # (n, n), boolean
    node_labels: Array  # (n,)
    edge_labels: Array  # (n, n)
    node_values: Array  # (n, k)
    edge_values: Array  # (n, n, k)
    directed: bool

    def arcs(self, node: int) -> Iterator[tuple[int, bool]]:
        """The other end of each edge at a node, and whether the edge comes in."""
        for other in range(len(self.edges)):
            if self.edges[node, other]:
                yield other, False
            if self.directed and other != node and self.edges[other, node]:
                yield other, True


class GraphModel(NamedTuple):
    """What is measured on the scene, or fitted to the placement."""

    node_peaks: Array  # as node_values: `peak`, less what a neighbour's value foretells
    edge_peaks: Array  # (n, n, 2, k): by the node placed, the other end, and whether it comes in
    node_noise: Array  # (k,)
    edge_noise: Array
    chances: Array  # of an edge, by `context`
    miss: float  # the share of the template's edges that the scene has lost


def peak(value: float, population: Array, noise: float) -> float:
    """The gain of an equal value: its density under the noise, over that in the population."""
    return -math.log(np.exp(-((value - population) ** 2) / (2 * noise**2)).mean())


def context(graph: DenseGraph, node: int, other: int, incoming: bool) -> int:
    """0 to 5 as the ends share 0, 1, 2, 4, 8 or 16 neighbours; 6 for a loop; 7 for a way back."""
    if node == other:
        return 6
    if incoming and graph.edges[node, other]:
        return 7
    near = graph.edges | graph.edges.T
    return min(int(np.delete(near[node] & near[other], [node, other]).sum()).bit_length(), 5)


def evidence(
    template: DenseGraph,
    scene: DenseGraph,
    assignment: Array,
    order: Array,
    n_known: int,
    model: GraphModel,
) -> float:
    """`order` opens with the known nodes, and says from which node each piece is placed."""
    placed: list[int] = []
    total, n_pieces = 0.0, 0
    queue = list(order[:n_known])
    for root in order:
        if not queue and assignment[root] >= 0 and root not in placed:
            queue, n_pieces = [root], n_pieces + 1
        while queue:
            node = queue.pop(0)
            total += _gain(template, scene, assignment, placed, node, len(placed) < n_known, model)
            placed.append(node)
            for other, incoming in template.arcs(node):
                ends = _ends(assignment[node], assignment[other], incoming)
                if assignment[other] >= 0 and scene.edges[ends] and other not in placed + queue:
                    queue.append(other)
    near = (template.edges | template.edges.T)[placed].any(axis=0)
    counts = (
        len(placed) - n_known,
        int((assignment < 0).sum()),
        int((near & (assignment < 0)).sum()),
    )
    if not counts[1]:  # half of the prior is for a template that is all there
        return total - math.log(2)
    # The missing nodes are named outright, or by the pieces' roots and borders.
    roots = n_pieces * math.log(len(order) * max(n_pieces, 1) / len(placed))
    outright, by_border = (
        math.log((counts[0] + out + 1) * math.comb(counts[0] + out, out)) for out in counts[1:]
    )
    return total - math.log(4) - min(outright, roots + by_border)


def twin_evidence(template: DenseGraph, nodes: list[int]) -> float:
    """The most that a network without numbers adds: the log of the ways to swap these twins."""
    total = 0.0
    for place, node in enumerate(nodes):
        n_twins = 0
        for other in nodes[:place]:
            swap = np.arange(len(template.edges))
            swap[[node, other]] = other, node
            n_twins += template.node_labels[node] == template.node_labels[other] and all(
                (table == table[swap][:, swap]).all() for table in template[:3:2]
            )
        total += math.log(1 + n_twins)
    return total


def edit_evidence(template: DenseGraph, scene: DenseGraph, assignment: Array) -> float:
    """For a near copy: connected graphs with as many nodes, and no loops or twins.

    It is the entropy of the template's kind, less a bit and the cost of naming the edges that
    differ. A kind has a bit for each node, or a quarter of the entropy of all graphs of its size.
    """
    ours, theirs = template.edges, scene.edges[assignment][:, assignment]
    n_kept, n_lost, n_extra, n_places = (
        int(table.sum()) // (2 - scene.directed)
        for table in (ours & theirs, ours & ~theirs, theirs & ~ours, ours | ~ours)
    )
    ways = math.comb(n_kept + n_lost, n_lost) * math.comb(n_places - n_kept, n_extra)
    n_pairs = len(ours) * (len(ours) - 1) // (2 - scene.directed)
    of_all = math.log(math.comb(n_pairs, n_kept + n_lost)) - math.log(math.factorial(len(ours)))
    return max(len(ours) * math.log(2), of_all / 4) - math.log(2 * ways)


def _gain(
    template: DenseGraph,
    scene: DenseGraph,
    assignment: Array,
    placed: list[int],
    node: int,
    is_known: bool,
    model: GraphModel,
) -> float:
    partner, label = assignment[node], template.node_labels[node]
    if label != scene.node_labels[partner]:
        return -math.inf
    degrees = np.array([len(list(scene.arcs(a))) for a in range(len(scene.edges))])
    gaps = template.node_values[node] - scene.node_values[partner]
    gain = _values(gaps, model.node_peaks[node], model.node_noise)
    gain -= math.log((scene.node_labels == label).mean())
    penalty = 0.0 if is_known else math.log(len(degrees) - len(placed))
    is_anchored = is_known
    for other, incoming in template.arcs(node):
        if other != node and other not in placed:
            continue
        edge, image = _ends(node, other, incoming), _ends(partner, assignment[other], incoming)
        kind = context(template, node, other, incoming)
        chance = model.chances[kind]  # an edge is kept at least as often as chance supplies it
        if not scene.edges[image]:
            gain += math.log(model.miss / max(1 - chance, model.miss))
            continue
        if template.edge_labels[edge] != scene.edge_labels[image]:
            return -math.inf
        gaps = template.edge_values[edge] - scene.edge_values[image]
        gain += _values(gaps, model.edge_peaks[node, other, int(incoming)], model.edge_noise)
        as_anchor, as_closing = _labels(template, scene, node, other, incoming)
        if not is_anchored and other != node:
            taken = sum(end in placed for end, _ in template.arcs(other))
            is_anchored, penalty = (
                True,
                math.log(max(degrees[assignment[other]] - taken, 1)) - as_anchor,
            )
            continue
        closing = math.log(max(1 - model.miss, chance) / chance)
        # Hubs meet anyway, as often as in the configuration model.
        by_degrees = degrees[list(image)].prod() / (degrees.sum() * (1 + scene.directed))
        gain += closing if other == node else min(closing, -math.log(min(by_degrees, 1.0)))
        gain += as_closing * (kind != 7)
    return float(gain - penalty)


def _ends(node: int, other: int, incoming: bool) -> tuple[int, int]:
    return (other, node) if incoming else (node, other)


def _values(gaps: Array, peaks: Array, noise: Array) -> float:
    return float(np.nansum(np.maximum(peaks - gaps**2 / (2 * noise**2), LOG_WILD)))


def _labels(
    template: DenseGraph, scene: DenseGraph, node: int, other: int, incoming: bool
) -> tuple[float, float]:
    """What an edge's labels add to its node's, as the anchor and otherwise.

    Each count leaves out the edge that would match, and takes in one with independent labels.
    """
    arcs = np.array(
        [
            (scene.node_labels[b], scene.node_labels[a], way, scene.edge_labels[_ends(a, b, way)])
            for a in range(len(scene.edges))
            for b, way in scene.arcs(a)
        ]
    )
    own = template.edge_labels[_ends(node, other, incoming)]
    equal = arcs == (template.node_labels[other], template.node_labels[node], incoming, own)
    from_far, between, alike = (max(equal[:, :k].all(axis=1).sum() - 1, 0) for k in (1, 3, 4))
    edge_share = (equal[:, 3].sum() + 1) / (len(arcs) + 1)
    node_share = (scene.node_labels == template.node_labels[node]).mean()
    as_anchor = (alike + edge_share * node_share / (1 + scene.directed)) / (from_far + 1)
    as_closing = (alike + edge_share) / (between + 1)
    return math.log(node_share / as_anchor), max(-math.log(as_closing), 0.0)
