"""Linear assignment. SciPy is imported late, since easy problems do without it."""

from collections.abc import Generator
from typing import cast

import numpy as np

from fastmatch.kernels.heuristics.augmenting import PricedMatching, augment
from fastmatch.kernels.heuristics.paths import PricedLists, augment_lists
from fastmatch.model.candidates import Candidates
from fastmatch.model.inputs import Floats, Ints
from fastmatch.model.limits import Budget
from fastmatch.solvers.job import SLICE

CALL_WORK = 2**12
WORK_A_CELL = 10
UNINTERRUPTED = 2**25
"""SciPy gets the tables on which it takes at most this many steps, T² S."""
COARSEST = 64
MOST_PRICE = 1e3
"""Starting prices this far above the costs that are paid would round those away."""


def assign_densely(costs: Floats) -> Ints | None:
    """The cheapest column of its own for each row; None if inf forbids that."""
    from scipy.optimize import linear_sum_assignment

    try:
        columns: Ints = linear_sum_assignment(costs)[1].astype(np.int64)
    except ValueError:
        return None
    return columns if len(columns) == len(costs) else None


def assign_in_slices(costs: Floats, budget: Budget) -> Generator[None, None, Ints | None]:
    """As `assign_densely`, for a search that must be able to stop."""
    if len(costs) * costs.size <= UNINTERRUPTED:
        budget.work += WORK_A_CELL * costs.size
        return assign_densely(costs)
    prices = yield from _coarse_prices(costs, budget)
    dearest = abs(prices).max()
    matching = yield from _match(costs, prices, budget)
    if matching and dearest > MOST_PRICE * abs(costs[range(len(costs)), matching.columns]).mean():
        matching = yield from _match(costs, np.zeros(len(prices)), budget)
    return None if matching is None else matching.columns


def _coarse_prices(costs: Floats, budget: Budget) -> Generator[None, None, Floats]:
    """A square table starts from the prices of every other row and column, which shortens paths."""
    if len(costs) == costs.shape[1] > COARSEST:
        sample = costs[::2, ::2].copy()
        start = yield from _coarse_prices(sample, budget)
        coarse = yield from _match(sample, start, budget)
        yield
        if coarse:
            paid = sample[np.arange(len(sample)), coarse.columns] + coarse.prices[coarse.columns]
            budget.work += costs.size
            return np.asarray(np.nan_to_num((paid[:, None] - costs[::2]).max(axis=0), neginf=0.0))
    return np.zeros(costs.shape[1])


def _match(
    costs: Floats, prices: Floats, budget: Budget
) -> Generator[None, None, PricedMatching | None]:
    (n_rows, n_columns), row = costs.shape, 0
    columns, rows = np.full(n_rows, -1), np.full(n_columns, -1)
    distances, reached = np.empty((2, n_columns))
    matching = PricedMatching(prices, columns, rows, distances, reached, np.empty_like(rows))
    while 0 <= row < n_rows:
        row, work = augment(costs, matching, row, SLICE)
        budget.work += work
        if 0 <= row < n_rows:
            yield
    return matching if row > 0 else None


def assign_candidates(
    listed: Candidates, costs: Floats, budget: Budget
) -> Generator[None, None, Ints | None]:
    """The cheapest candidate for each node with no label twice; None if inf forbids that.

    If it is resumed after the time is up, the remaining nodes take any feasible candidates.
    """
    n_labels, held, node = int(listed.labels[-1]) + 1, np.full(listed.n_template, -1), 0
    owners, arrivals, places, heap, settled = np.full((5, n_labels), -1)
    prices, distances = np.zeros(n_labels), np.full(n_labels, np.inf)
    lists = listed.starts, listed.nodes, listed.labels, costs.copy()
    state = PricedLists(*lists, held, owners, prices, distances, arrivals, places, heap, settled)
    while True:
        node, work = augment_lists(state, node, SLICE)
        budget.work += work + CALL_WORK
        if not 0 <= node < len(held):
            return held if node > 0 else None
        yield
        if budget.expired:
            state.costs[costs < np.inf] = prices[:] = 0.0


def finished(steps: Generator[None, None, Ints | None]) -> Ints | None:
    """Run all the slices of an assignment."""
    while True:
        try:
            next(steps)
        except StopIteration as end:
            return cast("Ints | None", end.value)
