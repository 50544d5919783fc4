"""A good order for a template that has positions."""

import numpy as np

from fastmatch.kernels.jit import inline, kernel
from fastmatch.model.inputs import Floats, Ints

MAX_SPREAD = 2048


@inline
def _distance_squared(first: Floats, second: Floats) -> float:
    total = 0.0
    for axis in range(len(first)):
        total += (first[axis] - second[axis]) ** 2
    return total


@kernel
def farthest_first(positions: Floats, gaps: Floats, order: Ints) -> None:
    """Start farthest from the centroid, and go on to the node farthest from all before it.

    After MAX_SPREAD nodes the others follow as they come, or a long chain would take minutes.
    """
    count, best = len(positions), 0
    gaps[:] = 0.0
    for axis in range(positions.shape[1]):
        mean = 0.0
        for i in range(count):
            mean += positions[i, axis] / count
        for i in range(count):
            gaps[i] += (positions[i, axis] - mean) ** 2
    for k in range(min(count, MAX_SPREAD)):
        for i in range(count):
            best = i if gaps[i] > gaps[best] else best
        if k == 0:
            gaps[:] = np.inf
        order[k], gaps[best] = best, -1.0
        for i in range(count):
            gaps[i] = min(gaps[i], _distance_squared(positions[i], positions[best]))
    k = min(count, MAX_SPREAD)
    for i in range(count):
        if gaps[i] >= 0:
            order[k], k = i, k + 1
