"""Sorting a scene into cells, and looking places up in them."""

import math

import numpy as np

from fastmatch.kernels.geometry.layout import WEIGHT, Floats, Grid, Ints, Rows, Vector
from fastmatch.kernels.geometry.vectors import row, squared_distance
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
def _cells(grid: Grid, axis: int, centre: float, reach: float) -> tuple[int, int]:
    """The first and last cell within reach on one axis; none if the scene is out of reach."""
    low, high = max(centre - reach, grid.low[axis]), min(centre + reach, grid.high[axis])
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
    return grid.starts[begin], grid.starts[end]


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
        x0, x1 = _cells(grid, 0, nodes[node, 0], 1.0)
        y0, y1 = _cells(grid, 1, nodes[node, 1], 1.0)
        z0, z1 = _cells(grid, 2, nodes[node, 2], 1.0)
        x0, x1 = max(x0, x1 & ~grid.mask[0]), x1
        crowd = 0.0
        for k in range(z0, z1 + 1):
            for j in range(y0, y1 + 1):
                begin, end = _span(grid, _line(grid, j, k), x0, x1)
                crowd += end - begin
        nodes[node, WEIGHT] = max(crowd / ((x1 - x0 + 1) * (y1 - y0 + 1) * (z1 - z0 + 1)), 0.4)


@inline
def nearest(grid: Grid, place: Vector, reach: float) -> tuple[int, float, int]:
    """The nearest row within reach or -1, its squared distance, and the rows looked at."""
    best, least, looked = -1, reach * reach, 0
    x0, x1 = _cells(grid, 0, place[0], reach)
    y0, y1 = _cells(grid, 1, place[1], reach)
    z0, z1 = _cells(grid, 2, place[2], reach)
    if x0 <= x1:
        for z in range(z0, z1 + 1):
            for y in range(y0, y1 + 1):
                begin, end = _span(grid, _line(grid, y, z), x0, x1)
                looked += np.int64(end - begin)  # type: ignore[assignment]
                for node in range(np.int64(begin), np.int64(end)):
                    squared = squared_distance(row(grid.nodes, node), place)
                    best = node if squared < least else best
                    least = min(least, squared)
    return best, least, looked


@inner
def ring(grid: Grid, centre: Vector, near: float, far: float, out: Rows) -> tuple[int, int]:
    """List the rows from `near` to `far` away; return their number and the rows looked at.

    On each line of cells only the one or two chords that cross the ring are read.
    """
    y0, y1 = _cells(grid, 1, centre[1], far)
    z0, z1 = _cells(grid, 2, centre[2], far)
    wrapped = y1 - y0 > grid.mask[1] or z1 - z0 > grid.mask[2]
    count, looked = 0, 0
    for z in range(z0, min(z1, z0 + grid.mask[2]) + 1):
        for y in range(y0, min(y1, y0 + grid.mask[1]) + 1):
            dy, dz = abs(y + 0.5 - centre[1]), abs(z + 0.5 - centre[2])
            outer, hole = far * far, 0.0
            if not wrapped:
                gap_y, gap_z = max(dy - 0.5, 0.0), max(dz - 0.5, 0.0)
                dz = min(dz + 0.5, grid.high[2] - grid.low[2] + abs(centre[2] - grid.low[2]))
                outer -= gap_y * gap_y + gap_z * gap_z
                hole = near * near - (dy + 0.5) * (dy + 0.5) - dz * dz
            looked += 2
            if outer < 0.0:
                continue
            x0, x1 = _cells(grid, 0, centre[0], math.sqrt(outer))
            left, right = x1, x1 + 1
            if hole > 4.0 and x1 <= (x0 | grid.mask[0]):
                left = min(math.floor(centre[0] - math.sqrt(hole)), x1)
                right = max(math.floor(centre[0] + math.sqrt(hole)), x0)
            for first, last in ((x0, left), (right, x1)):
                if first <= last:
                    begin, end = _span(grid, _line(grid, y, z), first, last)
                    looked += np.int64(end - begin)  # type: ignore[assignment]
                    for node in range(np.int64(begin), np.int64(end)):
                        squared = squared_distance(row(grid.nodes, node), centre)
                        out[count] = node
                        count += (squared >= near * near) & (squared <= far * far)
    return count, looked
