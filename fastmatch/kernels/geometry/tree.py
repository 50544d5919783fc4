"""A balanced k-d tree, and the spacing of the nodes in it.

Cell 1 is the root, and cell k has the children 2 k and 2 k + 1. Points are sorted so that each
cell holds a run of rows.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmatch.kernels.geometry.vectors import Rows, Vector, int64, load, squared_distance
from fastmatch.kernels.jit import inline, inner, kernel
from fastmatch.model.inputs import Floats

LEAF_SIZE = 16
NEIGHBOURS = 8
"""The density round a node is that of the ball that holds this many others."""
N_CLUMPED, CLUMPED = 3, (12.0, 12.0 ** (2 / 3))
"""In a smaller clump, that ball is cut to 12 times the volume of the one that holds three."""
N_SAMPLED, N_LANES = 31, 4 + NEIGHBOURS


class Tree(NamedTuple):
    points: Floats  # (n, 3)
    boxes: Floats  # (2 * cells, 3): the low and the high corner of each
    spacing: NDArray[np.float32]  # the side of the square or cube that holds one node, round each
    depth: int
    dims: int
    sphere: float  # the radius of the sphere that two-dimensional points lie on; 0 if flat


@inline
def first_row(tree: Tree, leaf: int) -> int:
    return (leaf * len(tree.points)) >> tree.depth


@inline
def distance_to_cell(tree: Tree, cell: int, point: Vector) -> tuple[float, float]:
    """The squares of the least and the greatest distance from a point to a cell's box."""
    least = greatest = 0.0
    for axis in range(3):
        below = tree.boxes[np.uint64(2 * cell), axis] - point[axis]
        above = point[axis] - tree.boxes[np.uint64(2 * cell + 1), axis]
        outside, across = (below, above) if below > above else (above, below)
        least += 0.0 if outside < 0.0 else outside * outside
        greatest += across * across
    return least, greatest


@inner
def within(tree: Tree, centre: Vector, near: float, far: float, out: Rows) -> tuple[int, int]:
    """List the rows whose squared distance is in (near, far]; -> how many, and the work.

    `out` needs room for one more than that.
    """
    leaves, cell, count, work = 1 << tree.depth, int64(1), int64(0), 10
    while cell:
        least, greatest = distance_to_cell(tree, cell, centre)
        work += 3
        if least <= far and greatest > near:
            if cell < leaves:
                cell *= 2
                continue
            for row in range(first_row(tree, cell - leaves), first_row(tree, cell - leaves + 1)):
                squared = squared_distance(load(tree.points, row), centre)
                out[np.uint64(count)] = row
                count += (squared <= far) & (squared > near)
            work += 12
        while cell & 1:
            cell >>= 1
        cell += cell > 0
    return count, work


@inner
def _partition(points: Floats, order: Rows, low: int, high: int, middle: int, axis: int) -> None:
    """Hoare's selection: put rows low to high in order about the row `middle`."""
    while low < high:
        pivot, i, j = points[middle, axis], low, high
        while i <= j:
            while points[np.uint64(i), axis] < pivot:
                i += 1
            while points[np.uint64(j), axis] > pivot:
                j -= 1
            if i <= j:
                for k in range(3):
                    points[i, k], points[j, k] = points[j, k], points[i, k]
                order[i], order[j] = order[j], order[i]
                i, j = i + 1, j - 1
        low, high = (i if j < middle else low), (j if middle < i else high)


@inner
def _sort(tree: Tree, order: Rows) -> None:
    for level in range(tree.depth + 1):
        span = 1 << (tree.depth - level)
        for k in range(1 << level):
            start, stop = first_row(tree, k * span), first_row(tree, (k + 1) * span)
            cell, widest, width = (1 << level) + k, int64(0), -1.0
            for axis in range(3):
                low = high = tree.points[start, axis]
                for row in range(start, stop):
                    value = tree.points[np.uint64(row), axis]
                    low, high = (value if value < low else low), (value if value > high else high)
                tree.boxes[2 * cell, axis], tree.boxes[2 * cell + 1, axis] = low, high
                if high - low > width:
                    widest, width = axis, high - low
            if span > 1:
                middle = first_row(tree, k * span + span // 2)
                _partition(tree.points, order, start, stop - 1, middle, widest)


@inner
def _find_neighbours(tree: Tree, leaf: int, lanes: Floats) -> None:
    """The squared distances from each node of a leaf to its nearest, itself first.

    `lanes` has rows of LEAF_SIZE: the three coordinates, and then those distances. A leaf's nodes
    are treated together, in loops that vectorise. Cells are visited from the leaf's sibling up.
    """
    leaves, start, last = 1 << tree.depth, first_row(tree, leaf), first_row(tree, leaf + 1) - 1
    for lane in range(LEAF_SIZE):
        for k in range(N_LANES):
            value = tree.points[min(start + lane, last), k] if k < 3 else math.inf
            lanes[k * LEAF_SIZE + lane] = value
    root = cell = top = leaves + leaf
    while top:
        low, high, near = load(tree.boxes, 2 * cell), load(tree.boxes, 2 * cell + 1), 0
        for lane in range(LEAF_SIZE):
            least = 0.0
            for axis in range(3):
                place = lanes[axis * LEAF_SIZE + lane]
                gap = low[axis] - place if low[axis] > place else place - high[axis]
                least += gap * gap if gap > 0.0 else 0.0
            near += least < lanes[(N_LANES - 1) * LEAF_SIZE + lane]
        if near and cell < leaves:
            cell *= 2
            continue
        begin = first_row(tree, cell - leaves)
        for row in range(begin, first_row(tree, cell - leaves + 1) if near else begin):
            x, y, z = load(tree.points, row)
            for lane in range(LEAF_SIZE):
                squared = (lanes[lane] - x) ** 2 + (lanes[LEAF_SIZE + lane] - y) ** 2
                squared += (lanes[2 * LEAF_SIZE + lane] - z) ** 2
                for k in range(3, N_LANES):
                    held = lanes[k * LEAF_SIZE + lane]
                    lanes[k * LEAF_SIZE + lane] = squared if squared < held else held
                    squared = held if squared < held else squared
        while cell & 1 and cell != root:
            cell >>= 1
        if cell != root:
            cell += 1
        else:
            root = cell = top ^ 1
            top = top >> 1 if top > 1 else 0


@inner
def _spacing(tree: Tree, point: Vector, radius: float, k: int) -> float:
    """From the ball that holds k other nodes, less the part of it that is outside the scene."""
    volume = (math.pi if tree.dims == 2 else 4.0 / 3.0 * math.pi) / k
    for axis in range(0 if tree.sphere else tree.dims):
        inside = min(point[axis] - tree.boxes[2, axis], tree.boxes[3, axis] - point[axis])
        volume *= min(0.5 + 0.6 * inside / (radius + 1e-300), 1.0)
    return radius * float(math.sqrt(volume) if tree.dims == 2 else volume ** (1.0 / 3.0))


@inner
def _resolution(given: Floats) -> float:
    """The step that the coordinates are rounded to, by Euclid's algorithm; about 0 if none."""
    step, tolerance = 0.0, 0.0
    for row in range(min(len(given), N_SAMPLED)):
        tolerance = max(tolerance, 1e-9 * abs(given[row, 0] - given[0, 0]))
    for row in range(min(len(given), N_SAMPLED)):
        for axis in range(given.shape[1]):
            rest = abs(given[row * len(given) // min(len(given), N_SAMPLED), axis] - given[0, axis])
            while rest > 1e3 * tolerance and not 0.0 < step < 1e4 * tolerance:
                step, rest = rest, abs(step - rest * np.rint(step / rest))
    return step


@kernel
def build(given: Floats, tree: Tree, order: Rows, scratch: Floats) -> tuple[float, ...]:
    """Fill the tree with points that are centred and have a median spacing of 1.

    Returns that spacing and the centre, in the given units; then the spacings of the densest and
    the sparsest leaf, the diagonal and the resolution. `scratch` has N_LANES * LEAF_SIZE places.
    """
    count = len(given)
    for row in range(count):
        order[row] = row
        for axis in range(3):
            tree.points[row, axis] = given[row, axis] if axis < given.shape[1] else 0.0
    _sort(tree, order)
    k = min(NEIGHBOURS, count - 1)
    centre = (0.0, 0.0, 0.0) if tree.sphere else load(tree.points, count // 2)
    diagonal = math.sqrt(squared_distance(load(tree.boxes, int64(2)), load(tree.boxes, int64(3))))
    densest, sparsest = 1.0, 0.0
    for leaf in range(1 << tree.depth):
        start, stop, least, most = first_row(tree, leaf), first_row(tree, leaf + 1), 1.0, 0.0
        _find_neighbours(tree, leaf, scratch)
        for row in range(start, stop):
            point, lane = load(tree.points, row), 3 * LEAF_SIZE + row - start
            reach, clump = scratch[lane + k * LEAF_SIZE], scratch[lane + N_CLUMPED * LEAF_SIZE]
            if k == NEIGHBOURS and clump > 0.0:
                reach = min(reach, CLUMPED[tree.dims - 2] * clump)
            spacing = _spacing(tree, point, math.sqrt(reach), max(k, 1)) / (diagonal + 1e-300)
            tree.spacing[row], least, most = spacing, min(least, spacing), max(most, spacing)
        densest, sparsest = min(densest, most if most > 0.0 else 1.0), max(sparsest, least)
    n_sampled = 0
    for n in range(min(count, N_SAMPLED)):  # an insertion sort of those that are not 0
        spacing, at = tree.spacing[n * count // min(count, N_SAMPLED)], n_sampled
        while spacing > 0.0 and at and scratch[at - 1] > spacing:
            scratch[at], at = scratch[at - 1], at - 1
        scratch[at], n_sampled = spacing, n_sampled + (spacing > 0.0)
    median = scratch[n_sampled // 2] if n_sampled else densest
    unit = median * diagonal if diagonal else 1.0
    for row in range(count):
        tree.spacing[row] /= median
    for table in (tree.points, tree.boxes[2:]):
        for row in range(len(table)):
            for axis in range(3):
                table[row, axis] = (table[row, axis] - centre[axis]) / unit
    extremes = min(densest / median, 1.0), max(sparsest / median, 1.0)
    return (
        unit,
        centre[0],
        centre[1],
        centre[2],
        extremes[0],
        extremes[1],
        diagonal / unit,
        _resolution(given) / unit,
    )
