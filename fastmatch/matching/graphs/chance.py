"""How often a scene would agree with an unrelated template, from the scene's own statistics."""

import math

import numpy as np

from fastmatch.kernels.graphs.chance import (
    LONGEST_CYCLE,
    compare_neighbours,
    count_closures,
    fill_label_gains,
)
from fastmatch.kernels.graphs.gain import Odds
from fastmatch.matching.graphs.values import Values
from fastmatch.model.graphs import Adjacency
from fastmatch.model.inputs import Floats, Ints

#: Dependence is measured on this many pairs of nodes, and this many columns.
N_PAIRS, N_COLUMNS = 256, 8


class Chance:
    """The statistics of a scene's edges, labels and values."""

    def __init__(self, graph: Adjacency, directed: bool) -> None:
        self.directed, sources = directed, graph.sources
        nodes, arcs = _touching(graph, sources)
        self.nodes, self.arcs = (
            Values(graph.node_values, 1, nodes),
            Values(graph.arc_values, 2, arcs),
        )
        self.node_counts = np.bincount(graph.node_labels, minlength=1)
        self.arc_counts = np.bincount(graph.arc_labels, minlength=1)
        self.kinds = np.sort(self._kinds(graph, sources))
        self.log_degrees = np.log(np.maximum(np.diff(graph.starts), 1))
        mean_log_degree = self.log_degrees.sum() / max(len(self.log_degrees), 1)
        #: The typical number of ways to go on from a node.
        self.choices = max(math.exp(mean_log_degree) - 1, 1.0)
        self.odds = _odds(graph, sources, directed, self.nodes.share)
        columns = range(min(graph.arc_values.shape[1], N_COLUMNS) if len(sources) else 0)
        self.dependence = max((_dependence(graph, column) for column in columns), default=0.0)

    def tempers(self, most: int) -> Floats:
        """For 0 to `most` edges at one node, the part of their values that is not redundant."""
        others = np.arange(-1, most)
        redundant = np.maximum(others - 1, 0) + self.dependence * (others > 0)
        tempers: Floats = self.arcs.share / (1 + self.dependence * redundant)
        return tempers

    def _kinds(self, graph: Adjacency, sources: Ints) -> Ints:
        """One number for each arc's labels: at its far end, at its own, its direction, its own."""
        n_labels, n_arc_labels = len(self.node_counts), len(self.arc_counts)
        ends = graph.node_labels[graph.keys >> 1] * n_labels + graph.node_labels[sources]
        kinds: Ints = (2 * ends + (graph.keys & 1)) * n_arc_labels + graph.arc_labels
        return kinds

    def label_gains(self, template: Adjacency) -> tuple[Floats, Floats]:
        """What equal labels gain, for each node and arc of a template."""
        node_gains = np.empty(len(template.node_labels))
        arc_gains = np.empty((len(template.keys), 2))
        fill_label_gains(
            template,
            self.directed,
            self.node_counts,
            self.arc_counts,
            self.kinds,
            node_gains,
            arc_gains,
        )
        return node_gains, arc_gains


def _touching(graph: Adjacency, sources: Ints) -> tuple[Ints, Ints]:
    """Samples, each (2, n), of the nodes that share an edge and of the arcs that share a node."""
    arcs = np.arange(0, len(sources) - 1, 1 + len(sources) // (2 * N_PAIRS))
    nodes = np.array([sources[arcs], graph.keys[arcs] >> 1])
    arcs = arcs[(sources[arcs + 1] == nodes[0]) & (graph.keys[arcs + 1] >> 1 != nodes[1])]
    return nodes, np.array([arcs, arcs + 1])


def _odds(graph: Adjacency, sources: Ints, directed: bool, node_share: float) -> Odds:
    n_nodes, n_arcs, ends = max(len(graph.node_labels), 2), max(len(sources), 1), graph.keys >> 1
    n_loops = int(np.count_nonzero(ends == sources))
    n_returns = int(np.count_nonzero(np.diff(ends + sources * n_nodes) == 0)) if directed else 0
    density = min(n_arcs / (n_nodes * (n_nodes - 1) * (1 + directed)), 1.0)
    return Odds(
        log_closure=math.log(max(_closure(graph, directed), density)),
        log_return=math.log(max(2 * n_returns / n_arcs, density)),
        log_loop=math.log(max(n_loops, 1) / n_nodes),
        log_pairings=math.log(n_arcs * (1 + directed)),
        density=density,
        node_share=node_share,
    )


def _closure(graph: Adjacency, directed: bool) -> float:
    """The chance that a short path closes into a cycle, at the length where that is likeliest."""
    counts = np.zeros((2, LONGEST_CYCLE, 3), np.int64)
    if len(graph.keys):
        count_closures(graph.starts, graph.keys, directed, counts)
    paths, closed = counts[:, 2:, :1] + 1, counts[:, 2:, 1:]
    luck = 0.7 * np.sqrt(closed * (1 - closed / paths))  # the largest of several is too large
    return float(((closed - luck) / paths).max())


def _dependence(graph: Adjacency, column: int) -> float:
    """The correlation, across their common neighbours, of how much two nodes' edges differ.

    It is 0 for independent weights. It is large for distances, where two nodes that agree on a few
    edges agree on all, so that further edges say little.
    """
    sums = np.zeros((3, N_PAIRS))
    compare_neighbours(graph, column, sums)
    counts, totals, squares = sums[:, sums[0] > 1]
    if len(counts) < N_PAIRS // 16:
        return 0.0
    others = counts - 1
    n_pairs = others @ counts
    mean = others @ totals / n_pairs
    variance = others @ squares / n_pairs - mean**2
    if variance <= 1e-9 * mean**2:
        return 0.0
    covariance = (totals @ totals - squares.sum()) / n_pairs - mean**2
    correlation = float(covariance / variance - 2 * math.sqrt(2 / n_pairs))
    # Close agreement is more dependent than gaps in general: distances in a plane correlate by
    # about 0.22, yet a node's many distances are worth only two.
    return max(correlation, min(2.2 * correlation, 0.45), 0.0)
