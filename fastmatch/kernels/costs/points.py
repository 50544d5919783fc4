"""Points: a pair's attribute is its distance."""

import math
from collections.abc import Sized
from typing import NamedTuple

import numpy as np

from fastmatch.kernels.costs.protocol import Row
from fastmatch.kernels.costs.space import BoxTree, look_around
from fastmatch.kernels.jit import inline
from fastmatch.model.inputs import Floats


@inline
def distance(coordinates: Floats, axes: Sized, a: int, b: int) -> float:
    """Between columns a and b. Unsigned indices spare the test for negative ones."""
    total = 0.0
    for axis in range(len(axes)):
        step = coordinates[axis, np.uint64(a)] - coordinates[axis, np.uint64(b)]
        total += step * step
    return math.sqrt(total)


class PointCosts(NamedTuple):
    template: Floats  # (dims, T)
    scene: Floats  # (dims, S)
    axes: Sized  # of length dims; as a tuple, that length is compiled in and its loops unroll
    weight: float  # 1 / (2 variance)
    tree: BoxTree

    def clash(self, a: int, b: int) -> bool:
        return a == b

    def edge(self, i: int, j: int) -> float:
        return distance(self.template, self.axes, i, j)

    def cost(self, edge: float, a: int, b: int) -> float:
        error = distance(self.scene, self.axes, a, b) - edge
        return self.weight * error * error

    def measure(self, a: int, start: int, stop: int, out: Floats, at: int) -> None:
        for n in range(stop - start):
            out[0, np.uint64(at + n)] = distance(self.scene, self.axes, a, start + n)

    def survey(self, edge: float, a: int, limit: float, row: Row) -> int:
        reach = edge + math.sqrt(limit / self.weight)
        count = look_around(self, self.tree, self.scene, a, reach, row)
        for n in range(count):
            error = row.attributes[0, n] - edge
            row.costs[n] = self.weight * error * error
        return count
