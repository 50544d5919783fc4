"""Linear assignment by shortest augmenting paths, as in Jonker and Volgenant's method.

SciPy's cannot be interrupted, and takes n³ steps on the costs of low rank that flows give.
"""

from typing import NamedTuple

import numpy as np

from fastmatch.kernels.costs.choices import U
from fastmatch.kernels.jit import inline, kernel
from fastmatch.model.inputs import Floats, Ints

CELLS_A_LOOKUP = 6


class PricedMatching(NamedTuple):
    """Each row that has a column has its cheapest one, after the prices are added."""

    prices: Floats  # (S,)
    columns: Ints  # (T,): or -1
    rows: Ints  # (S,): or -1
    distances: Floats  # (S,): from the row being added; inf once a column is reached
    reached: Floats  # (S,): the distance at which each column was, or else inf
    previous: Ints  # (S,): the row before each column on its path


@inline
def _relax(costs: Floats, state: PricedMatching, i: int, offset: float) -> int:
    """Extend the paths through row i; -> the nearest open column, a free one if tied, or -1."""
    row, distances, previous = costs[i], state.distances, state.previous
    for b in range(len(row)):
        through = offset + row[b] + state.prices[b]
        is_shorter = (through < distances[b]) & (state.reached[b] == np.inf)
        distances[b] = through if is_shorter else distances[b]
        previous[b] = i if is_shorter else previous[b]
    nearest, least = -1, np.inf
    for b in range(len(row)):
        if distances[b] <= least and (distances[b] < least or state.rows[b] < 0):
            nearest, least = b, distances[b]
    return nearest if least < np.inf else -1


@kernel
def augment(costs: Floats, state: PricedMatching, first: int, quota: int) -> tuple[int, int]:
    """Add the rows from `first` on, for about `quota` look-ups.

    Returns the next row, or -1 if inf forbids an assignment; and the work done.
    """
    prices, work = state.prices, 0
    for row in range(first, len(costs)):
        if work >= quota:
            return row, work
        state.distances[:], state.reached[:] = np.inf, np.inf
        i, offset, b, distance = row, 0.0, -1, 0.0
        while i >= 0:
            b, work = _relax(costs, state, i, offset), work + len(prices) // CELLS_A_LOOKUP + 1
            if b < 0:
                return -1, work
            i, distance = state.rows[b], state.distances[b]
            state.reached[b], state.distances[b] = distance, np.inf
            offset = distance - costs[i, b] - prices[b]
        for a in range(len(prices)):
            prices[a] += max(distance - state.reached[a], 0.0)
        while b >= 0:
            i = state.rows[b] = state.previous[U(b)]
            state.columns[i], b = b, state.columns[i]
    return len(costs), work
