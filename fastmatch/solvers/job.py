"""What every solver is given, and what it hands back."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastmatch.model.inputs import Floats, Ints
from fastmatch.model.limits import Budget
from fastmatch.model.problem import Problem

Map: TypeAlias = Callable[[Callable[[Any], Any], Sequence[Any]], list[Any]]
Progress: TypeAlias = Callable[[float, float], object]

SLICE = 2**22
"""The look-ups that a method makes between two readings of the clock, at most."""
PRODUCTS_A_LOOKUP = 100
"""The terms of a matrix product that BLAS sums in the time of one look-up."""


class SolveJob(NamedTuple):
    problem: Problem
    band: int
    order: Ints
    threads: int
    budget: Budget
    by_default: bool = True  # the caller has set no limit, so each solver sets its own
    start: Ints | None = None  # by node; -1 where open
    seed: int = 0
    progress: Progress | None = None
    extension: float = 0.0  # work past the budget, for a proof that should finish within it

    def check_time(self) -> None:
        if self.budget.expired:
            raise TimeoutError

    def report(self, energy: float, lower_bound: float) -> None:
        if self.progress is not None:
            self.progress(energy, lower_bound)


class Answer(NamedTuple):
    labels: Ints | None  # along the order; None if nothing feasible was found
    energy: float
    optimal: bool = True
    lower_bound: float = -np.inf  # read only when not optimal
    work: int = 0
    beliefs: Floats | None = None
    iterations: int | None = None
    converged: bool | None = None


def row_slices(n_rows: int, work_a_row: int, budget: Budget) -> Iterator[slice]:
    """Parts of a table that are each a slice of work, which is charged to the budget."""
    step = max(1, SLICE // max(work_a_row, 1))
    for first in range(0, n_rows, step):
        budget.work += work_a_row * min(step, n_rows - first)
        yield slice(first, first + step)


def serial_map(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    return [function(item) for item in items]


@contextmanager
def thread_map(threads: int) -> Iterator[Map]:
    """A `map` over threads that live only as long as the block, so that a fork inherits none."""
    if threads == 1:
        yield serial_map
        return
    with ThreadPoolExecutor(threads - 1) as pool:
        yield partial(_shared_map, pool, threads - 1)


def _shared_map(
    pool: ThreadPoolExecutor, n_helpers: int, function: Callable[[Any], Any], items: Sequence[Any]
) -> list[Any]:
    """The caller works too, so no time is lost while a sleeping core wakes up."""
    results, queue = list(items), enumerate(items)

    def take() -> None:
        for place, item in queue:
            results[place] = function(item)

    helpers = [pool.submit(take) for _ in range(min(n_helpers, len(items) - 1))]
    try:
        take()
    finally:
        deque(queue, maxlen=0)  # after an error or Ctrl-C, leave nothing for the helpers
    for helper in helpers:
        helper.result()
    return results
