"""The schedule that every local search keeps: its slices of work, and its cooling.

No search is told a temperature. It is given a rate, the share of its steps that are to go uphill,
and steers its own temperature to that. So the unit of cost does not matter.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np

from fastmatch.model.limits import Budget
from fastmatch.solvers.incumbent import Slices
from fastmatch.solvers.job import SLICE

Step: TypeAlias = Callable[[float, int], Slices]
"""Searches at a rate for about a quota of look-ups, and charges its work to the budget."""


class Cooling(NamedTuple):
    hottest: float
    coldest: float
    n_rates: int


def quota(wanted: float, budget: Budget) -> int:
    """The work of the next kernel call."""
    return int(max(1, min(wanted, SLICE, budget.limit - budget.work)))


def hold(step: Step, rate: float, length: float, budget: Budget) -> Slices:
    """Step at one rate, for `length` look-ups."""
    end = budget.work + length
    while budget.work < end:
        yield from step(rate, quota(end - budget.work, budget))


def cool(step: Step, cooling: Cooling, length: float, budget: Budget) -> Slices:
    """One annealing of `length` look-ups, shared equally among falling rates."""
    for rate in _rates(cooling):
        yield from hold(step, rate, length / cooling.n_rates, budget)


@cache
def _rates(cooling: Cooling) -> list[float]:
    return list(map(float, np.geomspace(cooling.hottest, cooling.coldest, cooling.n_rates)))
