"""Finding the scene nodes in reach of one, through a k-d tree laid out in arrays."""

from typing import NamedTuple

import numpy as np

from fastmatch.kernels.costs.protocol import CENTRE, COUNT, REACH, Geometry, Row, measure
from fastmatch.kernels.jit import inline, kernel
from fastmatch.model.inputs import Floats, Ints

START, STOP, SKIP = range(3)
MARGIN = 1 + 1e-9
"""A reach is widened by this much, so that rounding never hides a node."""


class BoxTree(NamedTuple):
    """Cells in depth-first order, over scene nodes sorted to match. With none, all are in reach."""

    cells: Ints  # (n_cells, 3): nodes START:STOP, and the cell to SKIP to, past its descendants
    boxes: Floats  # (n_cells, 2, dims): the lowest and highest coordinates


NO_TREE = BoxTree(np.empty((0, 3), np.int64), np.empty((0, 2, 0)))


@kernel
def fit_boxes(tree: BoxTree, positions: Floats) -> None:
    """Fill the boxes from (dims, S) positions, children before their parents."""
    cells, boxes = tree
    for cell in range(len(cells) - 1, -1, -1):
        for axis in range(len(positions)):
            low, high = np.inf, -np.inf
            if cells[cell, SKIP] == cell + 1:
                for node in range(cells[cell, START], cells[cell, STOP]):
                    low, high = min(low, positions[axis, node]), max(high, positions[axis, node])
            else:
                for child in (cell + 1, cells[cell + 1, SKIP]):
                    low, high = min(low, boxes[child, 0, axis]), max(high, boxes[child, 1, axis])
            boxes[cell, 0, axis], boxes[cell, 1, axis] = low, high


@inline
def _gap_squared(boxes: Floats, cell: int, positions: Floats, a: int) -> float:
    total = 0.0
    for axis in range(boxes.shape[2]):
        x = positions[axis, a]
        gap = max(boxes[cell, 0, axis] - x, x - boxes[cell, 1, axis], 0.0)
        total += gap * gap
    return total


@inline
def _next_span(
    tree: BoxTree, positions: Floats, a: int, reach: float, cell: int
) -> tuple[int, ...]:
    """The next run of nodes whose leaves are in reach, and the cell at which to go on."""
    cells, start, stop = tree.cells, 0, 0
    if len(cells) == 0:
        return 0, positions.shape[1], 1
    while cell < len(cells):
        if _gap_squared(tree.boxes, cell, positions, a) > reach * reach:
            cell = cells[cell, SKIP]
            if stop > start:
                break
        else:
            if cells[cell, SKIP] == cell + 1:
                start, stop = (start if stop > start else cells[cell, START]), cells[cell, STOP]
            cell += 1
    return start, stop, cell


@inline
def look_around(
    costs: Geometry, tree: BoxTree, positions: Floats, a: int, reach: float, row: Row
) -> int:
    """Put the labels and attributes of all nodes within `reach` of a in `row`; -> how many."""
    reach = reach * MARGIN if len(tree.cells) else np.inf
    if row.held[CENTRE] == a and row.held[REACH] >= reach:
        return int(row.held[COUNT])
    count = cell = 0
    while cell < max(len(tree.cells), 1):
        start, stop, cell = _next_span(tree, positions, a, reach, cell)
        measure(costs, a, start, stop, row.attributes, count)
        labels = row.labels[count:]
        for n in range(stop - start):
            labels[n] = start + n
        count += stop - start
    row.held[CENTRE], row.held[REACH], row.held[COUNT] = a, reach, count
    return count
