"""Quadratic assignment, on dense matrices and on sparse ones."""

from typing import NamedTuple, TypeAlias

from fastmatch.kernels.costs.choices import locate
from fastmatch.kernels.costs.protocol import Row, cost_of
from fastmatch.kernels.costs.tables import list_all
from fastmatch.kernels.jit import inline
from fastmatch.model.inputs import Floats, Ints

Flow: TypeAlias = tuple[float, float, float]
"""The flow of the first term and of the second, and the floor."""


class FlowCosts(NamedTuple):
    """As `fastmatch.model.pairs.flows.FlowPairs`."""

    template: Floats  # (k, T, T)
    scene: Floats  # (k, S, S)
    floors: Floats  # (T, T): subtracted from each pair's costs

    def clash(self, a: int, b: int) -> bool:
        return a == b

    def edge(self, i: int, j: int) -> Flow:
        back = self.template[-1, i, j] if len(self.template) > 1 else 0.0
        return self.template[0, i, j], back, self.floors[i, j]

    def cost(self, edge: Flow, a: int, b: int) -> float:
        total: float = edge[0] * self.scene[0, a, b] + edge[1] * self.scene[-1, a, b]
        return total - edge[2]

    def survey(self, edge: Flow, a: int, limit: float, row: Row) -> int:
        count = list_all(self.scene.shape[1], 0.0, row)
        for b in range(count):
            row.costs[b] = cost_of(self, edge, a, b)
        return count


class Entries(NamedTuple):
    """The arrays of `fastmatch.model.pairs.flows.SparseStack`."""

    starts: Ints
    columns: Ints
    values: Floats  # (k, n + 1)


@inline
def entry(side: Entries, row: int, column: int) -> int:
    """The place of an entry among the values; -1, where they are 0, if there is none."""
    return locate(side.columns, side.starts[row], side.starts[row + 1], column)


class SparseFlowCosts(NamedTuple):
    """As `fastmatch.model.pairs.flows.SparseFlowPairs`."""

    template: Entries
    scene: Entries
    floors: Floats  # subtracted from the costs of each of the template's entries

    def clash(self, a: int, b: int) -> bool:
        return a == b

    def edge(self, i: int, j: int) -> Flow:
        n, flows = entry(self.template, i, j), self.template.values
        return flows[0, n], flows[-1, n] if len(flows) > 1 else 0.0, self.floors[n]

    def cost(self, edge: Flow, a: int, b: int) -> float:
        n, distances = entry(self.scene, a, b), self.scene.values
        total: float = edge[0] * distances[0, n] + edge[1] * distances[-1, n]
        return total - edge[2]

    def survey(self, edge: Flow, a: int, limit: float, row: Row) -> int:
        starts, columns, distances = self.scene
        count = list_all(len(starts) - 1, -edge[2], row)
        for n in range(starts[a], starts[a + 1]):
            row.costs[columns[n]] += edge[0] * distances[0, n] + edge[1] * distances[-1, n]
        return count
