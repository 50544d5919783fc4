"""Sparse problems: label s of a node is its s-th candidate."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastmatch.kernels.costs.protocol import Row
from fastmatch.kernels.costs.tables import list_all
from fastmatch.kernels.jit import inline, kernel
from fastmatch.model.inputs import Floats, Ints

Indices: TypeAlias = NDArray[np.uint32]
Link: TypeAlias = tuple[int, int, int, int, float]
U = np.uint64
"""An unsigned index spares the test for a negative one."""


@inline
def locate(values: Indices | Ints, start: int, stop: int, wanted: int) -> int:
    """The place of `wanted` among the ascending values[start:stop], or -1."""
    count = stop - start
    while count > 1:
        half = count >> 1
        start += half * (values[U(start + half)] <= wanted)
        count -= half
    return start if count and values[U(start)] == wanted else -1


class ChoiceCosts(NamedTuple):
    """The arrays of `fastmatch.model.candidates.Candidates`."""

    starts: Ints
    labels: Indices
    offsets: Ints
    others: Indices
    weights: Floats
    link_starts: Ints
    links: Ints
    floors: Floats  # subtracted from each link's costs
    n_labels: int

    def clash(self, a: int, b: int) -> bool:
        return False

    def edge(self, i: int, j: int) -> Link:
        """Where the two nodes' candidates start and stop, and the floor."""
        link = locate(self.links, self.link_starts[i], self.link_starts[i + 1], j)
        floor = self.floors[link] if link >= 0 else 0.0
        return self.starts[i], self.starts[i + 1], self.starts[j], self.starts[j + 1], floor

    def cost(self, edge: Link, a: int, b: int) -> float:
        c, d = edge[0] + np.int64(a), edge[2] + np.int64(b)
        if c >= edge[1] or d >= edge[3] or self.labels[c] == self.labels[d]:
            return np.inf
        n = locate(self.others, self.offsets[c], self.offsets[c + 1], int(d))
        return (self.weights[n] if n >= 0 else 0.0) - edge[4]

    def survey(self, edge: Link, a: int, limit: float, row: Row) -> int:
        c, first, stop = edge[0] + np.int64(a), edge[2], min(edge[3], edge[2] + self.n_labels)
        list_all(self.n_labels, np.inf, row)
        if c < edge[1]:
            for d in range(first, stop):
                row.costs[d - first] = np.inf if self.labels[c] == self.labels[d] else -edge[4]
            for n in range(self.offsets[c], self.offsets[c + 1]):
                if first <= self.others[n] < stop:
                    row.costs[self.others[n] - first] += self.weights[n]
        return self.n_labels


@kernel
def sum_chosen(
    costs: ChoiceCosts, unary: Floats, chosen: Ints, marks: NDArray[np.bool_]
) -> tuple[float, float]:
    """The complete model's energy of a candidate for each node, and the size of its terms.

    `marks` is (2, m), and comes all False.
    """
    total = size = 0.0
    for c in chosen:
        if c < 0 or marks[1, costs.labels[c]]:
            return np.inf, np.inf
        marks[0, c] = marks[1, costs.labels[c]] = True
        total, size = total + unary[c], size + abs(unary[c])
        for n in range(costs.offsets[c], costs.offsets[c + 1]):
            if marks[0, costs.others[n]]:
                total, size = total + costs.weights[n], size + abs(costs.weights[n])
    return total, size
