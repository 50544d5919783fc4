"""How often a scene would agree with an unrelated template, from the scene's own statistics."""

import math

import numpy as np

from fastmatch.kernels.graphs.chance import (
    LONGEST_CYCLE,
    compare_neighbours,
    count_closures,
    fill_label_gains,
    fill_peaks,
)
from fastmatch.kernels.graphs.gain import Odds
from fastmatch.model.graphs import Adjacency
from fastmatch.model.inputs import Floats, Ints

N_PAIRS = 256
#: Correlations are measured on this many rows, and dependence on this many columns.
N_ROWS, N_COLUMNS = 2000, 8


class Values:
    """The distribution of the numeric columns of a scene's nodes, or of its edges."""

    def __init__(self, values: Floats, copies: int) -> None:
        """An edge's values are there twice, once for each of its arcs: 2 `copies`."""
        self.ranked = np.sort(values.T.copy(), axis=1)
        self.spread = np.array([_spread(column) for column in self.ranked])
        self.grain = np.array([_grains(column, copies) for column in self.ranked])
        self.share = _independent_share(values[:: 1 + len(values) // N_ROWS])

    def peaks(self, values: Floats, noise: Floats) -> Floats:
        """The gain of each of a template's values, were it matched exactly."""
        peaks = np.zeros(values.shape)
        if values.size and self.ranked.size:
            fill_peaks(values, self.ranked, noise, self.grain, peaks)
        return peaks


def _spread(ranked: Floats) -> float:
    """A standard deviation that long tails do not inflate, and that is never 0."""
    if not len(ranked):
        return 1.0
    quartiles = (ranked[3 * len(ranked) // 4] - ranked[len(ranked) // 4]) / 1.35
    return float(quartiles or ranked.std() or abs(ranked[0]) or 1.0)


def _grains(ranked: Floats, copies: int) -> tuple[float, float]:
    """The step to which values are rounded, where repeats among them show it; and in any case."""
    steps = np.diff(ranked)
    steps = steps[steps > 0]
    step = float(steps.min()) if len(steps) else 0.0
    return step * (copies * (len(steps) + 1) < 0.9 * len(ranked)), step


def _independent_share(values: Floats) -> float:
    """1 for uncorrelated columns; 1 / k for k copies of one."""
    if values.shape[1] < 2 or len(values) < 2:
        return 1.0
    centred = values - values.mean(axis=0)
    norms = np.linalg.norm(centred, axis=0)
    unit = centred[:, norms > 0] / norms[norms > 0]
    count = unit.shape[1]
    by_chance = count * (count - 1) / (len(values) - 1)
    return float(count / max(np.square(unit.T @ unit).sum() - by_chance, count)) if count else 1.0


class Chance:
    """The statistics of a scene's edges, labels and values."""

    def __init__(self, graph: Adjacency, directed: bool) -> None:
        self.nodes, self.arcs = Values(graph.node_values, 1), Values(graph.arc_values, 2)
        self.log_degrees = np.log(np.maximum(np.diff(graph.starts), 1))
        #: The typical number of ways to go on from a node.
        self.choices = max(
            math.exp(self.log_degrees.sum() / max(len(self.log_degrees), 1)) - 1, 1.0
        )
        self.node_counts = np.bincount(graph.node_labels, minlength=1)
        self.arc_counts = np.bincount(graph.arc_labels, minlength=1)
        sources, ends = graph.sources, graph.keys >> 1
        self.kinds = np.sort(self._kinds(graph, sources))
        self.directed = directed
        n_nodes, n_arcs = max(len(graph.node_labels), 2), max(len(graph.keys), 1)
        n_loops = np.count_nonzero(ends == sources)
        n_returns = np.count_nonzero(np.diff(ends + sources * n_nodes) == 0) if directed else 0
        density = min(n_arcs / (n_nodes * (n_nodes - 1) * (1 + directed)), 1.0)
        self.odds = Odds(
            log_closure=math.log(max(_closure(graph, directed), density)),
            log_return=math.log(max(2 * n_returns / n_arcs, density)),
            log_loop=math.log(max(n_loops, 1) / n_nodes),
            log_pairings=math.log(n_arcs * (1 + directed)),
            density=density,
            node_share=self.nodes.share,
        )
        columns = range(min(graph.arc_values.shape[1], N_COLUMNS) * bool(len(ends)))
        self.dependence = max((_dependence(graph, column) for column in columns), default=0.0)

    def tempers(self, most: int) -> Floats:
        """For 0 to `most` edges at one node, the part of their values that is not redundant."""
        others = np.arange(-1, most)
        redundant = np.maximum(others - 1, 0) + self.dependence * (others > 0)
        return self.arcs.share / (1 + self.dependence * redundant)

    def _kinds(self, graph: Adjacency, sources: Ints) -> Ints:
        """One number for each arc's labels: at its far end, at its own, its direction, its own."""
        n_labels, n_arc_labels = len(self.node_counts), len(self.arc_counts)
        ends = graph.node_labels[graph.keys >> 1] * n_labels + graph.node_labels[sources]
        return (2 * ends + (graph.keys & 1)) * n_arc_labels + graph.arc_labels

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


def _closure(graph: Adjacency, directed: bool) -> float:
    """The chance that a short path closes into a cycle, at the length where that is likeliest."""
    counts = np.zeros((2, LONGEST_CYCLE, 3), np.int64)
    if len(graph.keys):
        count_closures(graph.starts, graph.keys, directed, counts)
    paths, closed = counts[:, 2:, :1], counts[:, 2:, 1:]
    return float(
        ((closed - 0.7 * np.sqrt(closed * (1 - closed / (paths + 1)))) / (paths + 1)).max()
    )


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
