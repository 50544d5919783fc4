"""Problems that come as tables: of whitened attributes, of affinities, or of costs."""

from typing import NamedTuple

import numpy as np

from fastmatch.kernels.costs.protocol import Row
from fastmatch.kernels.jit import inline
from fastmatch.model.inputs import Floats, Ints


@inline
def list_all(n_scene: int, cost: float, row: Row) -> int:
    """Put every scene node in `row`, at one cost."""
    for b in range(n_scene):
        row.labels[b], row.costs[b] = b, cost
    return n_scene


class AttributeCosts(NamedTuple):
    template: Floats  # (T, k, T)
    scene: Floats  # (S, k, S)

    def clash(self, a: int, b: int) -> bool:
        return a == b

    def edge(self, i: int, j: int) -> tuple[int, int]:
        return np.int64(i), np.int64(j)  # type: ignore[return-value]

    def cost(self, edge: tuple[int, int], a: int, b: int) -> float:
        total = 0.0
        for k in range(self.scene.shape[1]):
            total += (self.scene[a, k, b] - self.template[edge[0], k, edge[1]]) ** 2
        return total

    def survey(self, edge: tuple[int, int], a: int, limit: float, row: Row) -> int:
        count = list_all(len(self.scene), 0.0, row)
        for k in range(self.scene.shape[1]):
            seen, wanted = self.scene[a, k], self.template[edge[0], k, edge[1]]
            for b in range(count):
                row.costs[b] += (seen[b] - wanted) ** 2
        return count


class AffinityCosts(NamedTuple):
    """As `fastmatch.model.pairs.affinities.AffinityPairs`."""

    costs: Floats  # (T, S, T, S)
    floors: Floats  # (T, T): subtracted from each pair's costs

    def clash(self, a: int, b: int) -> bool:
        return a == b

    def edge(self, i: int, j: int) -> tuple[int, int]:
        return np.int64(i), np.int64(j)  # type: ignore[return-value]

    def cost(self, edge: tuple[int, int], a: int, b: int) -> float:
        value: float = self.costs[edge[0], a, edge[1], b] - self.floors[edge[0], edge[1]]
        return value

    def survey(self, edge: tuple[int, int], a: int, limit: float, row: Row) -> int:
        costs, floor = self.costs[edge[0], a, edge[1]], self.floors[edge[0], edge[1]]
        for b in range(len(costs)):
            row.labels[b], row.costs[b] = b, costs[b] - floor
        return len(costs)


class TableCosts(NamedTuple):
    tables: Floats  # (n_links, S, S), each for i < j
    slots: Ints  # at [i, j - i], the table of i < j, or -1
    floors: Floats  # (n_links,): subtracted from each table

    def clash(self, a: int, b: int) -> bool:
        return a == b

    def edge(self, i: int, j: int) -> tuple[int, bool]:
        """The slot, and whether its table is to be read transposed."""
        step = abs(j - i)
        return (self.slots[min(i, j), step] if step < self.slots.shape[1] else -1), i > j

    def cost(self, edge: tuple[int, bool], a: int, b: int) -> float:
        slot, transposed = edge
        if slot < 0:
            return 0.0
        value: float = self.tables[slot, b, a] if transposed else self.tables[slot, a, b]
        return value - float(self.floors[slot])

    def survey(self, edge: tuple[int, bool], a: int, limit: float, row: Row) -> int:
        (slot, transposed), count = edge, list_all(self.tables.shape[1], 0.0, row)
        if slot >= 0:
            table, floor = self.tables[slot], self.floors[slot]
            for b in range(count if transposed else 0):
                row.costs[b] = table[b, np.uint64(a)] - floor
            for b in range(0 if transposed else count):
                row.costs[b] = table[np.uint64(a), b] - floor
        return count
