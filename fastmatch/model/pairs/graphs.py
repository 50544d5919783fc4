"""Costs on the edges of two sparse graphs."""

from numbers import Real

import numpy as np

from fastmatch.model.covariance import check_units, given_spread, spread_of
from fastmatch.model.graphs import Adjacency, Graph
from fastmatch.model.inputs import Floats, Ints
from fastmatch.model.pairs.base import Pairs


class WhitenedArcs:
    """One side's arcs, with whitened values, and a last entry that stands for no arc."""

    def __init__(self, adjacency: Adjacency, whitening: Floats) -> None:
        self.starts, self.keys = adjacency.starts, adjacency.keys
        self.stride = 2 * len(adjacency.node_labels)
        self.codes = np.append(adjacency.sources * self.stride + self.keys, self.stride**2)
        self.labels = np.append(adjacency.arc_labels, -1)
        self.values = np.vstack([adjacency.arc_values @ whitening.T, np.zeros(len(whitening))])

    def find(self, source: Ints | int, key: Ints | int) -> Ints:
        code = source * self.stride + key
        index = self.codes.searchsorted(code)
        return np.where(self.codes[index] == code, index, -1)


class GraphPairs(Pairs):
    """An edge on an edge costs the Gaussian distance of their numbers, or inf if labels differ.

    An edge on no edge costs `missing_cost`, and no edge on an edge `extra_cost`.
    """

    kind = "graph"
    links: Ints
    template: WhitenedArcs
    scene: WhitenedArcs
    n_directions: int
    missing_cost: float
    extra_cost: float

    def __init__(
        self, template: Graph, scene: Graph, covariance: object, missing_cost: float, induced: bool
    ) -> None:
        if not (isinstance(missing_cost, float | Real) and missing_cost > 0):
            raise ValueError(f"missing_cost is {missing_cost!r}; expected a number above 0.")
        self.n_template, self.n_scene = len(template.names), len(scene.names)
        self.n_directions = 2 if scene.directed else 1
        self.missing_cost = float(missing_cost)
        self.extra_cost = self.missing_cost if induced else 0.0
        values = scene.adjacency.arc_values
        check_units(template.adjacency.arc_values, values)
        spread = given_spread("covariance", covariance, values.shape[1]) or spread_of(values.T)
        self.template = WhitenedArcs(template.adjacency, spread.whitening())
        self.scene = WhitenedArcs(scene.adjacency, spread.whitening())
        ends = np.column_stack([template.adjacency.sources, template.adjacency.keys // 2])
        self.links = np.unique(ends[ends[:, 0] < ends[:, 1]], axis=0)

    def arc_cost(self, wanted: Ints, seen: Ints) -> Floats:
        distance = ((self.template.values[wanted] - self.scene.values[seen]) ** 2).sum(axis=-1)
        both = np.where(self.template.labels[wanted] == self.scene.labels[seen], distance, np.inf)
        return np.where(
            wanted >= 0,
            np.where(seen >= 0, both, self.missing_cost),
            np.where(seen >= 0, self.extra_cost, 0.0),
        )

    def cost(self, i: Ints | int, j: Ints | int, a: Ints, b: Ints) -> Floats:
        return np.asarray(
            sum(
                self.arc_cost(self.template.find(i, 2 * j + way), self.scene.find(a, 2 * b + way))
                for way in range(self.n_directions)
            )
        )

    def loop_costs(self) -> Floats:
        """(T, S): a loop involves one node, so its cost is unary."""
        i, a = np.arange(self.n_template), np.arange(self.n_scene)
        return self.arc_cost(self.template.find(i, 2 * i)[:, None], self.scene.find(a, 2 * a))
