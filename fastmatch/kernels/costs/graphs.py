"""Sparse graphs: costs on the arcs of two compressed adjacency lists."""

from typing import NamedTuple

import numpy as np

from fastmatch.kernels.costs.protocol import Row, cost_of
from fastmatch.kernels.costs.tables import list_all
from fastmatch.kernels.graphs.arcs import find_arc
from fastmatch.kernels.jit import inline
from fastmatch.model.inputs import Floats, Ints


class ArcLists(NamedTuple):
    """As `fastmatch.model.graphs.Adjacency`, with whitened values."""

    starts: Ints
    keys: Ints
    labels: Ints
    values: Floats


@inline
def _find(arcs: ArcLists, node: int, key: int) -> int:
    return find_arc(arcs.starts, arcs.keys, node, key)


@inline
def _distance_squared(template: ArcLists, scene: ArcLists, wanted: int, seen: int) -> float:
    total = 0.0 if template.labels[wanted] == scene.labels[seen] else np.inf
    for k in range(scene.values.shape[1]):
        total += (template.values[wanted, k] - scene.values[seen, k]) ** 2
    return total


class GraphCosts(NamedTuple):
    template: ArcLists
    scene: ArcLists
    n_directions: int
    missing_cost: float
    extra_cost: float

    def clash(self, a: int, b: int) -> bool:
        return a == b

    def edge(self, i: int, j: int) -> tuple[int, int]:
        """The template's arcs from i to j and from j to i, or -1."""
        return _find(self.template, i, 2 * j), _find(self.template, i, 2 * j + 1)

    def cost(self, edge: tuple[int, int], a: int, b: int) -> float:
        total = 0.0
        for way in range(self.n_directions):
            wanted = edge[way]
            seen = _find(self.scene, a, 2 * b + way) if wanted >= 0 or self.extra_cost > 0 else -1
            if wanted >= 0 and seen >= 0:
                total += _distance_squared(self.template, self.scene, wanted, seen)
            elif wanted >= 0:
                total += self.missing_cost
            elif seen >= 0:
                total += self.extra_cost
        return total

    def survey(self, edge: tuple[int, int], a: int, limit: float, row: Row) -> int:
        apart = (self.missing_cost if edge[0] >= 0 else 0.0) + (
            self.missing_cost if edge[1] >= 0 else 0.0
        )
        everyone = apart < limit or limit == np.inf
        count = list_all(len(self.scene.starts) - 1, apart, row) if everyone else 0
        last = -1
        for arc in range(self.scene.starts[a], self.scene.starts[a + 1]):
            b = self.scene.keys[arc] >> 1
            if b != last:
                place = b if everyone else count
                row.labels[place], row.costs[place] = b, cost_of(self, edge, a, b)
                count, last = count + (not everyone), b
        return count
