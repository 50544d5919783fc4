"""Lawler's form of the quadratic assignment problem: a reward for every two pairs of nodes."""

from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmatch.model.candidates import Candidates
from fastmatch.model.inputs import LARGEST, Floats, Ints
from fastmatch.model.limits import require_memory
from fastmatch.model.listing import from_lists
from fastmatch.model.pairs.base import Pairs

SPARSE = 1 / 8
"""Costs of which a smaller share are not 0 are quicker to search as lists."""
BLOCK = 180
"""The side of the blocks in which a matrix is transposed, so that they stay in the cache."""


def as_affinity(affinity: Any) -> NDArray[Any]:
    """Checked, but neither copied nor converted."""
    array = np.asarray(affinity)
    if array.dtype.kind not in "biuf" or array.shape != array.shape[:2] * 2 or array.ndim != 4:
        raise ValueError(
            f"affinity is {array.dtype} of shape {array.shape}; expected numbers of shape "
            "(n_scene, n_template, n_scene, n_template). Reshape a matrix K to that."
        )
    if np.ma.is_masked(affinity):
        raise ValueError("affinity has masked values; fill them.")
    return array


def as_costs(rewards: NDArray[Any]) -> Floats:
    costs: Floats = np.negative(rewards, dtype=np.float64)
    _check_size(costs.min(initial=0), costs.max(initial=0))
    return costs


def _check_size(least: float, most: float) -> None:
    if not -LARGEST < least <= most < LARGEST:
        raise ValueError(
            f"The affinity K has NaN, infinite or huge entries; expected sizes below {LARGEST:g}."
        )


def is_mostly_zero(affinity: NDArray[Any]) -> bool:
    """Stops counting once the answer is no."""
    allowed = SPARSE * affinity.size
    return all((allowed := allowed - np.count_nonzero(rows != 0)) > 0 for rows in affinity)


def as_lists(affinity: NDArray[Any]) -> Candidates:
    n_scene, n_template = affinity.shape[:2]
    matrix = affinity.reshape(n_scene * n_template, -1)
    rows, columns = np.divmod(np.flatnonzero(matrix != 0), len(matrix))
    pairs = np.column_stack(np.divmod(np.arange(len(matrix)), n_template)[::-1])
    unary, pairwise = as_costs(matrix.diagonal()), as_costs(matrix[rows, columns])
    edges = np.column_stack([rows, columns])
    return from_lists((n_template, n_scene), pairs, unary, edges, pairwise, None)


class AffinityPairs(Pairs):
    """costs[i, a, j, b] is the cost of i at a with j at b, and 0 where the two share a node."""

    kind = "affinity"

    def __init__(self, affinity: NDArray[Any]) -> None:
        self.n_scene, self.n_template = affinity.shape[:2]
        require_memory(8 * affinity.size, "A copy of the affinity", "Use from_sparse.")
        self.costs = costs = np.empty((self.n_template, self.n_scene) * 2)
        np.negative(affinity.transpose(1, 0, 3, 2), out=costs, dtype=np.float64)
        side = self.n_template * self.n_scene
        matrix, blocks = costs.reshape(side, side), range(0, side, BLOCK)
        self.largest, diagonal = 0.0, matrix.diagonal().copy()
        np.einsum("iaja->iaj", costs)[:] = np.einsum("iaib->iab", costs)[:] = 0.0
        np.fill_diagonal(matrix, diagonal)
        for row, column in combinations_with_replacement(blocks, 2):
            rows, columns = slice(row, row + BLOCK), slice(column, column + BLOCK)
            with np.errstate(invalid="ignore", over="ignore"):
                both = matrix[rows, columns] + matrix[columns, rows].T
            _check_size(least := both.min(), most := both.max())
            self.largest = max(self.largest, -least, most)
            matrix[rows, columns], matrix[columns, rows] = both, both.T
        self.unary: Floats = matrix.diagonal().reshape(costs.shape[:2]) / 2
        np.einsum("iaja->iaj", costs)[:] = np.inf
        self.floors: Floats = np.nan_to_num(costs.min(axis=1, initial=np.inf).min(axis=2), posinf=0)
        np.einsum("iaja->iaj", costs)[:] = np.einsum("iaib->iab", costs)[:] = 0.0
        np.fill_diagonal(self.floors, 0.0)

    def cost(self, i: Ints | int, j: Ints | int, a: Ints, b: Ints) -> Floats:
        return np.array(self.costs[i, a, j, b])
