"""Three-vectors as tuples, which live in registers."""

import math

from fastmatch.kernels.geometry.layout import Axes, Floats, Vector
from fastmatch.kernels.jit import inline


@inline
def row(table: Floats, index: int) -> Vector:
    return table[index, 0], table[index, 1], table[index, 2]


@inline
def load(values: Floats) -> Vector:
    return values[0], values[1], values[2]


@inline
def store(values: Floats, a: Vector) -> None:
    values[0], values[1], values[2] = a


@inline
def minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inline
def times(a: Vector, factor: float) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@inline
def along(a: Vector, b: Vector, factor: float) -> Vector:
    """a + factor b."""
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]


@inline
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inline
def squared_distance(a: Vector, b: Vector) -> float:
    x, y, z = a[0] - b[0], a[1] - b[1], a[2] - b[2]
    return x * x + y * y + z * z


@inline
def frame(first: Vector, second: Vector) -> Axes:
    """Right-handed axes: x along `first`, y towards `second`, or level if that adds nothing."""
    size = dot(first, first)
    x = times(first, 1.0 / math.sqrt(size)) if size > 0.0 else (1.0, 0.0, 0.0)
    y = along(second, x, -dot(second, x))
    if dot(y, y) <= 1e-12 * dot(second, second):
        if x[2] == 0.0:
            return x, (-x[1], x[0], 0.0), (0.0, 0.0, 1.0)
        y = (0.0, x[2], -x[1])
    y = times(y, 1.0 / math.sqrt(dot(y, y)))
    return x, y, cross(x, y)
