"""Sorting a scene into cells, and looking places up in them."""

import math

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from fastmatch.kernels.geometry.layout import (
    BLOCK,
    WEIGHT,
    Floats,
    Grid,
    Ints,
    Rows,
    Vector,
    signed,
)
from fastmatch.kernels.jit import inline, inner, kernel

#: The spacing comes from the distance to this neighbour, at this many nodes.
NEIGHBOUR, SAMPLES = 4, 15


@inline
def keep_smallest(values: Floats, value: float) -> int:
    """Insert into an ascending array, dropping its last entry; return the place."""
    place = len(values) - 1
    while place > 0 and values[place - 1] > value:
        values[place] = values[place - 1]
        place -= 1
    values[place] = value
    return place


@kernel
def survey(points: Floats, box: Floats, room: Floats) -> float:
    """Fill `box` (2, 3) with the bounds; return the median squared distance to a near neighbour.

    Coincident points are not neighbours. `room` holds NEIGHBOUR + SAMPLES numbers.
    """
    count, dims = points.shape
    for axis in range(dims):
        low = high = points[0, axis]
        for node in range(count):
            low, high = min(low, points[node, axis]), max(high, points[node, axis])
        box[0, axis], box[1, axis] = low, high
    closest, reaches = room[:NEIGHBOUR], room[NEIGHBOUR:]
    samples, depth = min(count, SAMPLES), dims - 2.0
    for sample in range(samples):
        centre = sample * count // samples
        x, y, z = points[centre, 0], points[centre, 1], points[centre, dims - 1]
        for place in range(NEIGHBOUR):
            closest[place] = math.inf
        for node in range(count):
            dx, dy, dz = points[node, 0] - x, points[node, 1] - y, points[node, dims - 1] - z
            squared = dx * dx + dy * dy + depth * dz * dz
            if squared < closest[NEIGHBOUR - 1] and squared > 0.0:
                keep_smallest(closest, squared)
        reach = 0.0
        for place in range(NEIGHBOUR):
            if closest[place] < math.inf:
                reach = closest[place]
        keep_smallest(reaches[: sample + 1], reach)
    return float(reaches[samples // 2])


@inline
def _cells(low: float, high: float, centre: float, reach: float) -> tuple[int, int]:
    """The first and last cell within reach on one axis; none if the scene is out of reach."""
    low, high = max(centre - reach, low), min(centre + reach, high)
    if not low <= high:
        return 1, 0
    return math.floor(low), math.floor(high)


@inline
def _line(grid: Grid, y: int, z: int) -> int:
    """The first cell of a line of cells along x."""
    return ((z & grid.mask[2]) * (grid.mask[1] + 1) + (y & grid.mask[1])) * (grid.mask[0] + 1)


@inline
def _span(grid: Grid, line: int, first: int, last: int) -> tuple[int, int]:
    """The rows in cells `first` to `last` of a line; the whole line where they wrap round."""
    mask = grid.mask[0]
    if last > (first | mask):
        first, last = 0, mask
    begin, end = np.uint64(line + (first & mask)), np.uint64(line + (last & mask) + 1)
    return signed(grid.starts[begin]), signed(grid.starts[end])


@kernel
def write_places(points: Floats, origin: Vector, unit: float, nodes: Floats) -> None:
    """Fill in the positions of a table of zeros, and give every node a weight of 1."""
    for node in range(len(points)):
        nodes[node, WEIGHT] = 1.0
        for axis in range(points.shape[1]):
            nodes[node, axis] = (points[node, axis] - origin[axis]) / unit


@kernel
def fill_grid(points: Floats, origin: Vector, unit: float, grid: Grid, order: Ints) -> None:
    """Sort `points` into `grid`, whose `starts` are zero; `order` gets the row each came from."""
    count, dims = points.shape
    starts, nodes = grid.starts, grid.nodes
    for placing in range(2):
        for node in range(count - 1, -1, -1):
            x, y = (points[node, 0] - origin[0]) / unit, (points[node, 1] - origin[1]) / unit
            z = (points[node, 2] - origin[2]) / unit if dims == 3 else 0.0
            cell = _line(grid, math.floor(y), math.floor(z)) + (math.floor(x) & grid.mask[0])
            if placing:
                starts[cell] -= 1
                place = starts[cell]
                nodes[place, 0], nodes[place, 1], nodes[place, 2], order[place] = x, y, z, node
            else:
                starts[cell] += 1
        if not placing:
            for cell in range(1, len(starts)):
                starts[cell] += starts[cell - 1]
    for node in range(count):
        for axis in range(3):
            grid.columns[axis, node] = nodes[node, axis]
        x0, x1 = _cells(grid.low[0], grid.high[0], nodes[node, 0], 1.0)
        y0, y1 = _cells(grid.low[1], grid.high[1], nodes[node, 1], 1.0)
        z0, z1 = _cells(grid.low[2], grid.high[2], nodes[node, 2], 1.0)
        x0 = max(x0, x1 & ~grid.mask[0])
        crowd = 0.0
        for k in range(z0, z1 + 1):
            for j in range(y0, y1 + 1):
                begin, end = _span(grid, _line(grid, j, k), x0, x1)
                crowd += end - begin
        nodes[node, WEIGHT] = max(crowd / ((x1 - x0 + 1) * (y1 - y0 + 1) * (z1 - z0 + 1)), 0.4)


@inline
def _sift(
    columns: Floats, begin: int, end: int, centre: Vector, near: float, far: float, out: Rows
) -> int:
    """List the rows of a run that lie in a ring. A block is compared at once, in vector lanes."""
    xs, ys, zs, count = columns[0], columns[1], columns[2], np.uint64(0)
    for start in range(begin, end, BLOCK):
        hits = np.uint64(0)
        for lane in range(BLOCK):
            at = np.uint64(start + lane)
            x, y, z = xs[at] - centre[0], ys[at] - centre[1], zs[at] - centre[2]
            squared = x * x + y * y + z * z
            hits |= np.uint64((squared >= near * near) & (squared <= far * far)) << np.uint64(lane)
        hits &= np.uint64((1 << min(end - start, BLOCK)) - 1)
        while hits:
            out[count] = start + signed(trailing_zeros(hits))
            count += np.uint64(1)
            hits &= hits - np.uint64(1)
    return signed(count)


@inner
def ring(
    grid: Grid, centre: Vector, near: float, far: float, skip: int, out: Rows
) -> tuple[int, int]:
    """List the rows, from `skip` on, that are `near` to `far` away; return the count and work."""
    x0, x1 = _cells(grid.low[0], grid.high[0], centre[0], far)
    y0, y1 = _cells(grid.low[1], grid.high[1], centre[1], far)
    z0, z1 = _cells(grid.low[2], grid.high[2], centre[2], far)
    count, work, mask = 0, 4, grid.mask
    if x0 > x1 or y0 > y1:
        return count, work
    if y1 > (y0 | mask[1]) and y1 - y0 >= mask[1]:
        y0, y1 = 0, mask[1]
    for z in range(z0, min(z1, z0 + mask[2]) + 1):
        # Neighbouring lines of cells are neighbours in memory, so short ones are read as one run.
        begin = signed(grid.starts[_line(grid, y0, z)])
        end = signed(grid.starts[_line(grid, y1, z) + mask[0] + 1])
        whole = y1 <= (y0 | mask[1]) and end - begin <= BLOCK * (y1 - y0 + 1)
        for y in range(y0, y0 + 1 if whole else y1 + 1):
            if not whole:
                begin, end = _span(grid, _line(grid, y, z), x0, x1)
            begin = max(begin, skip)
            count += _sift(grid.columns, begin, end, centre, near, far, out[count:])
            work += 2 + max(end - begin, 0) // 8
    return count, work + 2 * count
