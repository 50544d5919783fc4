"""A table of the distance to the nearest node, which answers in one look-up.

Pixel numbers wrap round, so the table's size follows the number of nodes and not their extent.
Wrapping can only make a place seem nearer to a node than it is.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmatch.kernels.geometry.vectors import Vector, int64, load
from fastmatch.kernels.jit import inline, kernel
from fastmatch.model.inputs import Floats

REACH = 3
"""Distances are kept up to this many pixels."""
FAR = 255
ORIGIN = 2.0**40
"""Added to pixel coordinates, so that truncation rounds down."""


class Raster(NamedTuple):
    squares: NDArray[np.uint8]  # (z, y, x), powers of two: FAR * (distance / REACH)**2
    resolution: float  # pixels to the unit
    phantoms: float  # the density of the nodes that wrapping brings from elsewhere


@inline
def look_up(raster: Raster, place: Vector) -> float:
    """The squared distance to the nearest node as a share of REACH squared, or else 1."""
    depth, height, width = raster.squares.shape
    x = int64(place[0] * raster.resolution + ORIGIN) & (width - 1)
    y = int64(place[1] * raster.resolution + ORIGIN) & (height - 1)
    z = int64(place[2] * raster.resolution + ORIGIN) & (depth - 1)
    return float(raster.squares[np.uint64(z), np.uint64(y), np.uint64(x)] * (1.0 / FAR))


@kernel
def paint(points: Floats, raster: Raster) -> None:
    """Enter the points in a table that is FAR everywhere."""
    depth, height, width = raster.squares.shape
    layers, squares = REACH if depth > 1 else 0, raster.squares
    for row in range(len(points)):
        x, y, z = load(points, row)
        x, y, z = (
            x * raster.resolution + ORIGIN,
            y * raster.resolution + ORIGIN,
            z * raster.resolution + ORIGIN,
        )
        for k in range(int(z) - layers, int(z) + layers + 1):
            for j in range(int(y) - REACH, int(y) + REACH + 1):
                aside = (j + 0.5 - y) ** 2 + ((k + 0.5 - z) ** 2 if layers else 0.0)
                if aside < REACH**2:
                    for step in range(-REACH, REACH + 1):
                        i = int(x) + step
                        at = (
                            np.uint64(k & (depth - 1)),
                            np.uint64(j & (height - 1)),
                            np.uint64(i & (width - 1)),
                        )
                        square = int((aside + (i + 0.5 - x) ** 2) * (FAR / REACH**2))
                        squares[at] = min(int64(squares[at]), square)
