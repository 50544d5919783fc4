"""The null model: how often the scene's edges, labels and values would agree with a stranger's."""

import math
from functools import cached_property
from itertools import accumulate

import numpy as np

from fastmatch.kernels.graphs.null import (
    N_CONTEXTS,
    count_closures,
    fill_contexts,
    fill_label_gains,
    fill_peaks,
)
from fastmatch.matching.graphs.dependence import Foretold, foretold
from fastmatch.model.graphs import Adjacency
from fastmatch.model.inputs import Floats, Ints

#: Closure is sampled on paths of 2 to 5 edges, along a walk for each node, within these bounds.
N_LENGTHS, LEAST_WALKS, MOST_WALKS = 4, 64, 2048
#: A rate of closure is drawn towards the density, as if by this many more paths.
PRIOR_PATHS = 4
#: Values this close to a grid, in its steps, are taken to be on it.
SNAP = 0.35
#: Tight noise is within these shares of the spread, and of the usual width of an eighth of values.
TIGHT, TIGHT_IN_CLUSTER = 0.1, 0.8
#: Values that differ by this share are one value, in single and in double precision.
ROUNDING = 2.0**-23


class Column:
    """The distribution of one number over the scene, where each value has so many `copies`."""

    def __init__(self, values: Floats, copies: int = 1, is_label: bool = False) -> None:
        self.ranked = ranked = np.sort(values[values == values])
        self.is_label, steps = is_label, ranked[1:] - ranked[:-1]
        steps = steps[steps > 0]
        self.step = float(steps.min()) if len(steps) else 0.0
        #: The step to which values are rounded, where repeats among them show it.
        self.grain = self.step * (copies * (len(steps) + 1) < 0.9 * len(ranked))
        #: A standard deviation that long tails do not inflate, and that is never 0.
        self.spread = 1.0
        if len(ranked):
            quartiles = (ranked[3 * len(ranked) // 4] - ranked[len(ranked) // 4]) / 1.35
            self.spread = float(quartiles or ranked.std() or abs(ranked[0]) or 1.0)

    @cached_property
    def tight(self) -> float:
        """The most noise in a faithful copy. It is less where the values lie in narrow clusters."""
        lag = len(self.ranked) // 8
        widths = np.sort(self.ranked[lag:] - self.ranked[:-lag]) if lag else [0.0]
        cluster = max(float(widths[len(widths) // 2]), self.grain) or math.inf
        return min(TIGHT * self.spread, TIGHT_IN_CLUSTER * cluster)

    def peaks(self, values: Floats, noise: float) -> Floats:
        """The gain of each of a template's values, were it matched exactly."""
        peaks, ranked = np.zeros(len(values)), self.ranked
        if self.is_label and len(ranked):
            counts = ranked.searchsorted(values, "right") - ranked.searchsorted(values)
            np.log(len(ranked) / np.maximum(counts, 1), out=peaks, where=values == values)
        elif len(ranked) and noise < math.inf:
            fill_peaks(values.copy(), ranked, noise, self.grain, self.step, peaks)
        return peaks

    def snapped(self, values: Floats, noise: float) -> Floats:
        """A template's values, put on the scene's grid if they all plainly lie on it."""
        if self.is_label or not len(self.ranked):
            return values
        rounding = np.minimum(ROUNDING * abs(values), self.step / 2 or 1)
        reach = np.maximum(np.fmin(SNAP * self.grain, 4 * noise), rounding)
        nearest = self.ranked.take(self.ranked.searchsorted(values - reach), mode="clip")
        return values if (abs(nearest - values) > reach).any() else nearest + 0 * values


class NullModel:
    """A scene's statistics. The last `n_labels` columns of its nodes and its arcs are labels."""

    def __init__(self, graph: Adjacency, directed: bool, n_labels: tuple[int, int]) -> None:
        self.graph, self.directed, sources = graph, directed, graph.sources
        self.node_columns = _columns(graph.node_values, 1, n_labels[0])
        self.arc_columns = _columns(graph.arc_values, 2, n_labels[1])
        self.columns = self.node_columns + self.arc_columns
        self.node_counts = np.bincount(graph.node_labels, minlength=1)
        self.arc_counts = np.bincount(graph.arc_labels, minlength=1)
        ends, n_nodes = graph.keys >> 1, max(len(graph.node_labels), 2)
        pairs = graph.node_labels[ends] * len(self.node_counts) + graph.node_labels[sources]
        self.kinds = np.sort(
            (2 * pairs + (graph.keys & 1)) * len(self.arc_counts) + graph.arc_labels
        )

        n_arcs, log_degrees = max(len(ends), 1), np.log(np.maximum(graph.degrees, 1))
        self.density = min(n_arcs / (n_nodes * (n_nodes - 1) * (1 + directed)), 1.0)
        self.log_stubs = log_degrees - math.log(n_arcs * (1 + directed)) / 2
        #: The typical number of ways to go on from a node.
        self.choices = max(math.exp(log_degrees.sum() / n_nodes) - 1, 1.0)
        n_rows = max(len(graph.arc_values), 1)
        self.repeat = -math.log(max(n_rows - n_arcs, 1) / n_rows)
        self._loop = max(int(np.count_nonzero(ends == sources)), 1) / n_nodes
        is_return = (sources[1:] == sources[:-1]) & (ends[1:] == ends[:-1]) if directed else 0
        self._returns = 2 * int(np.count_nonzero(is_return)) / n_arcs
        self._closures = np.zeros((2, N_LENGTHS, N_CONTEXTS), np.int64)
        n_walks = min(max(n_nodes, LEAST_WALKS), MOST_WALKS) if len(ends) else 0
        count_closures(graph.starts, graph.keys, n_walks, self._closures)
        self._chances: dict[bool, Floats] = {}

    def edge_chances(self, whole: bool) -> Floats:
        """For each context, the chance of an edge, at the length of path where that is likeliest.

        Unless the template is `whole`, the scene's nodes share further neighbours, so only the
        first shared one counts.
        """
        if whole not in self._chances:
            counts = self._closures if whole else self._closures.sum(axis=2, keepdims=True)
            rates = ((counts[1] + PRIOR_PATHS * self.density) / (counts[0] + PRIOR_PATHS)).tolist()
            apart = max(row[0] for row in rates[1:])
            shared = rates[0][1:] if whole else rates[0] * (N_CONTEXTS - 1)
            self._chances[whole] = np.array(
                [*accumulate([apart, *shared], max), self._loop, max(self._returns, apart)]
            )
        return self._chances[whole]

    @cached_property
    def foretold(self) -> Foretold:
        return foretold(self.graph) if self.columns else Foretold(*np.empty((4, 0)))

    def label_gains(self, template: Adjacency) -> tuple[Floats, Floats]:
        """What equal labels gain: on each node, and (2, n) on each arc as an anchor or not."""
        gains = np.empty(len(template.node_labels)), np.empty((2, len(template.keys)))
        counts = self.node_counts, self.arc_counts
        fill_label_gains(template, self.directed, *counts, self.kinds, *gains)
        return gains


def contexts_of(graph: Adjacency) -> Ints:
    """For each arc, the class of the number of triangles that it lies in."""
    contexts = np.empty(len(graph.keys), np.int64)
    fill_contexts(graph.starts, graph.keys, contexts)
    return contexts


def _columns(values: Floats, copies: int, n_labels: int) -> list[Column]:
    first_label = values.shape[1] - n_labels
    return [Column(column, copies, k >= first_label) for k, column in enumerate(values.T)]
