"""The best assignment of the complete model so far, and the best bound."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from fastmatch.kernels.costs.choices import sum_chosen
from fastmatch.model.candidates import ceiling_of
from fastmatch.model.inputs import Ints
from fastmatch.model.solution import TIE
from fastmatch.solvers.costs import choices_of, compiled
from fastmatch.solvers.job import SolveJob

Slices: TypeAlias = Iterator[None]
"""A method that runs a slice of work at each step, and charges it to the job's budget."""


class Incumbent:
    def __init__(self, job: SolveJob) -> None:
        self.job, self.nodes = job, np.arange(job.problem.n_template)
        self.assignment: Ints | None = None
        self.hint = job.start  # an assignment, maybe partial, for the local search to go on from
        self.energy, self.found_at, self.lower_bound, self.proven = np.inf, 0, -np.inf, False
        self.highest = -np.inf, 0.0  # the highest bound so far, and its rounding
        self.floor_size = np.inf  # the sum of the sizes of all terms, each at its cheapest

    def evaluate(self, assignment: Ints) -> float:
        problem = self.job.problem
        if problem.candidates is not None:
            return self.terms(assignment)[0]
        if assignment.min() < 0:
            return np.inf
        return compiled(problem).energy(self.job.order, self.job.band, assignment[self.job.order])

    def terms(self, assignment: Ints) -> tuple[float, float]:
        """The energy from the problem's lists, and the sum of the sizes of its terms."""
        listed = self.job.problem.listed()
        marks, chosen = np.zeros((2, len(listed.unary)), bool), listed.find(self.nodes, assignment)
        return sum_chosen(choices_of(listed), listed.unary, chosen, marks)

    def offer(self, assignment: Ints) -> None:
        energy = self.evaluate(assignment)
        if energy < self.energy:
            self.assignment, self.energy = assignment.copy(), energy
            self.found_at = self.job.budget.work
            self.bound(*self.highest)

    def under_ceiling(self, search: Callable[[float], Slices], largest: float) -> Slices:
        """Run `search(inf)`, and start it again whenever the incumbent gives a lower ceiling."""
        steps = search(np.inf)
        while next(steps, self) is None:
            yield
            if (ceiling := ceiling_of(self.energy, self.floor_size, largest)) < largest:
                steps, largest = search(ceiling), ceiling

    def bound(self, value: float, rounding: float = 0.0) -> None:
        """Nothing is cheaper than both the incumbent and `value`, give or take `rounding`."""
        self.highest = max(self.highest, (value, rounding))
        self.lower_bound = max(self.lower_bound, value - rounding)
        is_sharp = rounding <= 100 * TIE * abs(self.energy)  # unless huge costs lie unused
        is_met = is_sharp and value + rounding >= self.energy
        self.proven |= is_met or self.lower_bound >= self.energy
