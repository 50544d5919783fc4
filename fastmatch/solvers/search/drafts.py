"""Assignments that come without search: a greedy one, the unaries' own best, and polished ones."""

import numpy as np

from fastmatch.kernels.search.explore import TIE
from fastmatch.kernels.search.improve import Draft, improve
from fastmatch.model.inputs import Ints
from fastmatch.solvers.search.search import SAFE, Search

CALL_WORK = 2**20
MAX_ASSIGNMENT_CELLS = 2**22


def _draft(search: Search, labels: Ints) -> Draft:
    job = search.job
    return Draft(job.order, job.band, search.arrays.unary, labels, np.zeros(1, np.int64))


def _offer(search: Search, labels: Ints) -> float:
    energy = search.arrays.energy(search.job.order, search.job.band, labels)
    search.best.offer(energy, labels)
    return energy


def start_greedily(search: Search, allowance: float) -> None:
    """Give each level its cheapest label in turn; or, once out of work or time, any that it can."""
    labels = np.full(len(search.job.order), -1)
    labels[0] = search.roots[0]
    draft, row, level, hurry = _draft(search, labels), search.arrays.row(), 1, False
    while 0 < level < len(labels):
        level = improve(search.arrays.costs, draft, level, CALL_WORK, hurry, row)
        search.work += draft.work.item()
        hurry = search.work > allowance or search.job.deadline.passed
    if level > 0:
        _offer(search, labels)


def assign_by_unaries(search: Search) -> None:
    """The best one-to-one labels for the unary costs alone: a candidate, and a bound on those."""
    unary = search.arrays.unary
    if not (
        search.is_complete and 0 < unary.size <= MAX_ASSIGNMENT_CELLS and len(unary) <= len(unary.T)
    ):
        return
    from scipy.optimize import linear_sum_assignment  # slow to import, and easy problems do without

    try:
        nodes, labels = linear_sum_assignment(unary)
    except ValueError:
        search.proven = True  # infeasible
        return
    lowest = float(unary[nodes, labels].sum())
    search.unary_bound = lowest * SAFE
    _offer(search, labels[search.job.order].astype(np.int64))
    search.proven = search.best.energy <= lowest / TIE


class Polish:
    """Moves and swaps nodes of each new best assignment until nothing is gained."""

    def __init__(self, search: Search) -> None:
        self.search, self.work = search, 0
        self.labels, self.level, self.energy, self.settled = np.empty(0, np.int64), 0, np.inf, True

    def run(self, allowance: float) -> None:
        """Until it has done `allowance` of work in all; a later call goes on from there."""
        search, best = self.search, self.search.best
        if best.labels is not None and best.energy < self.energy and len(best.labels) > 1:
            self.labels, self.level, self.energy = best.labels.copy(), 0, best.energy
            self.settled = False
        while not (self.settled or self.work >= allowance or search.job.deadline.passed):
            draft, row = _draft(search, self.labels), search.arrays.row()
            self.level = improve(search.arrays.costs, draft, self.level, CALL_WORK, False, row)
            self.work, search.work = self.work + draft.work.item(), search.work + draft.work.item()
            if self.level == len(self.labels):
                before, self.energy, self.level = self.energy, _offer(search, self.labels), 0
                self.settled = not self.energy < before
