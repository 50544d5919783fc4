"""Assignments that come without search: a greedy one, and the unary costs' own best."""

import numpy as np

from fastmatch.kernels.search.greedy import Partial, place
from fastmatch.model.solution import TIE
from fastmatch.solvers.assignment import assign_in_slices
from fastmatch.solvers.search.search import SAFE, Search

CALL_WORK = 2**20
MAX_ASSIGNMENT_CELLS = 2**22
GREEDY_SHARE = 1 / 8
"""The part of the budget that either start may take."""


def start_greedily(search: Search, allowance: float) -> None:
    """Give each level its cheapest label in turn; or, once out of work or time, any that it can."""
    job, labels = search.job, np.full(len(search.job.order), -1)
    labels[0] = search.roots[0]
    partial = Partial(job.order, job.band, search.arrays.unary, labels, np.zeros(1, np.int64))
    row, level, hurry = search.arrays.row(), 1, False
    while 0 < level < len(labels):
        level = place(search.arrays.costs, partial, level, CALL_WORK, hurry, row)
        search.spend(partial.work.item())
        hurry = search.work > allowance or job.budget.expired
    if level > 0:
        search.offer(labels)


def assign_by_unaries(search: Search) -> None:
    """The best one-to-one labels for the unary costs alone: a candidate, and a bound on those."""
    unary, exclusive = search.arrays.unary, search.job.problem.pairs.exclusive
    if not (exclusive and search.is_complete and 0 < unary.size <= MAX_ASSIGNMENT_CELLS):
        return
    if search.job.problem.pairs.kind == "qap":  # the Gilmore-Lawler bound includes these costs
        return
    budget = search.job.budget
    steps = assign_in_slices(unary, budget)
    with budget.at_most(budget.limit * GREEDY_SHARE):
        try:
            while not budget.exhausted:
                next(steps)
            return
        except StopIteration as end:
            labels = end.value
    if labels is None:
        search.proven = True  # infeasible
        return
    lowest = float(unary[np.arange(len(labels)), labels].sum())
    search.unary_bound = lowest * SAFE
    search.offer(labels[search.job.order])
    search.proven = search.best.energy * (1 - TIE) <= lowest
