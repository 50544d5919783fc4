"""Vectors as tuples, which stay in registers. Those of the plane have a third coordinate of 0."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from fastmatch.kernels.jit import inline
from fastmatch.model.inputs import Floats

Vector: TypeAlias = tuple[float, float, float]
Axes: TypeAlias = tuple[Vector, Vector, Vector]
Rows: TypeAlias = NDArray[np.int32]
Singles: TypeAlias = NDArray[np.float32]
int64 = cast(Callable[[Any], int], np.int64)
"""Widens a row number or a literal, so that a kernel that takes it is compiled only once."""
ZERO: Vector = (0.0, 0.0, 0.0)


@inline
def load(table: Floats, row: int) -> Vector:
    """The first three columns of a row. An unsigned index spares the test for a negative one."""
    at = np.uint64(row)
    return table[at, 0], table[at, 1], table[at, 2]


@inline
def store(table: Floats, row: int, a: Vector) -> None:
    table[row, 0], table[row, 1], table[row, 2] = a


@inline
def plus(a: Vector, b: Vector, factor: float) -> Vector:
    """a + factor * b."""
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]


@inline
def minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inline
def times(a: Vector, factor: float) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@inline
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inline
def squared_distance(a: Vector, b: Vector) -> float:
    return (a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2 + (a[2] - b[2]) ** 2


@inline
def distance(a: Vector, b: Vector) -> float:
    return math.sqrt(squared_distance(a, b))


@inline
def direction(a: Vector) -> Vector:
    """The unit vector along `a`, or zero if that is."""
    return times(a, 1.0 / math.sqrt(dot(a, a) + 1e-300))


@inline
def combine(start: Vector, axes: Axes, weights: Vector) -> Vector:
    """`start` plus the weighted sum of the axes."""
    (x, y, z), (u, v, w), (a, b, c) = start, axes, weights
    return (
        x + a * u[0] + b * v[0] + c * w[0],
        y + a * u[1] + b * v[1] + c * w[1],
        z + a * u[2] + b * v[2] + c * w[2],
    )
