"""A table of the distance to the nearest node, which answers in one look-up.

Pixel numbers wrap round, so the table's size follows the number of nodes and not their extent.
Wrapping can only make a place seem nearer to a node than it is.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmatch.kernels.geometry.vectors import Vector, int64, load, plus
from fastmatch.kernels.jit import inline, kernel
from fastmatch.model.inputs import Floats

REACH = 3
"""Distances are kept up to this many pixels."""
FAR = 255
ORIGIN = 2.0**40
"""Added to pixel coordinates, so that truncation rounds down."""


class Raster(NamedTuple):
    squares: NDArray[np.uint8]  # FAR * (distance / REACH)**2, or else FAR
    sides: tuple[int, int, int]  # powers of two
    resolution: float  # pixels to the unit
    phantoms: float  # the density of the nodes that wrapping brings from elsewhere


@inline
def _index(raster: Raster, x: int, y: int, z: int) -> int:
    width, height, depth = raster.sides
    return (x & (width - 1)) + width * ((y & (height - 1)) + height * (z & (depth - 1)))


@inline
def _pixels(raster: Raster, place: Vector) -> Vector:
    return plus((ORIGIN, ORIGIN, ORIGIN), place, raster.resolution)


@inline
def pixel_of(raster: Raster, place: Vector) -> int:
    x, y, z = _pixels(raster, place)
    return _index(raster, int64(x), int64(y), int64(z))


@kernel
def paint(points: Floats, raster: Raster) -> None:
    """Enter the points in a table that is FAR everywhere."""
    layers, squares = REACH if raster.sides[2] > 1 else 0, raster.squares
    for row in range(len(points)):
        x, y, z = _pixels(raster, load(points, row))
        for k in range(int(z) - layers, int(z) + layers + 1):
            for j in range(int(y) - REACH, int(y) + REACH + 1):
                aside = (j + 0.5 - y) ** 2 + ((k + 0.5 - z) ** 2 if layers else 0.0)
                if aside < REACH**2:
                    for step in range(-REACH, REACH + 1):
                        at = np.uint64(_index(raster, int(x) + step, j, k))
                        square = (aside + (int(x) + step + 0.5 - x) ** 2) * (FAR / REACH**2)
                        squares[at] = min(int64(squares[at]), int(square))
