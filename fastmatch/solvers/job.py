"""What every solver is given, and what it hands back."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastmatch.model.inputs import Floats, Ints
from fastmatch.model.limits import Deadline
from fastmatch.model.problem import Problem

Map: TypeAlias = Callable[[Callable[[Any], Any], Sequence[Any]], list[Any]]


class Job(NamedTuple):
    problem: Problem
    band: int
    order: Ints
    threads: int
    deadline: Deadline
    budget: float | None

    def check_time(self) -> None:
        if self.deadline.passed:
            raise TimeoutError


class Answer(NamedTuple):
    labels: Ints | None  # along the order; None if nothing feasible was found
    energy: float
    optimal: bool = True
    lower_bound: float = -np.inf  # read only when not optimal
    work: int = 0
    beliefs: Floats | None = None
    iterations: int | None = None
    converged: bool | None = None


def serial_map(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    return [function(item) for item in items]


@contextmanager
def thread_map(threads: int) -> Iterator[Map]:
    """A `map` over threads that live only as long as the block, so that a fork inherits none."""
    if threads == 1:
        yield serial_map
        return
    with ThreadPoolExecutor(threads) as pool:
        yield lambda function, items: list(pool.map(function, items))
