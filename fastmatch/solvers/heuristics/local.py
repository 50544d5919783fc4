"""Local search on one problem: rounds of ruin and recreate and of annealing, ever longer."""

from collections.abc import Callable
from functools import partial

import numpy as np

from fastmatch.kernels.heuristics.moves import IDLE, RUIN, STATUS, UNCHANGED, Walk
from fastmatch.kernels.heuristics.search import anneal, rebuild
from fastmatch.model.candidates import Candidates
from fastmatch.model.inputs import Ints
from fastmatch.solvers.assignment import assign_candidates
from fastmatch.solvers.costs import largest_cost
from fastmatch.solvers.heuristics.landscape import landscape_of
from fastmatch.solvers.heuristics.schedule import Cooling, cool, hold, quota
from fastmatch.solvers.incumbent import Incumbent, Slices
from fastmatch.solvers.job import SLICE

FIRST_ROUND = 64
"""The work of the first round's annealing, for each candidate."""
CALL_WORK = 2**10
"""Look-ups' worth of time that Python takes around a call."""
REBUILD_RATE = 0.1
"""The share of the rebuilt assignments that are worse and yet kept."""
COOLING = Cooling(0.6, 0.02, 16)
"""The share of the visits to a node that move it uphill, in the course of one annealing."""
COOLING_WITH_GAPS = Cooling(0.24, 0.008, 128)
"""The same, and twice the share of the nodes that are to lack a partner."""
BY_NODE = ("held", "wanted", "best", "before", "changed", "waiting")


def local_search(best: Incumbent, listed: Candidates | None = None) -> Slices:
    largest = largest_cost(best.job.problem) if listed is None else listed.largest
    yield from best.under_ceiling(_Rounds(best, listed).rounds, largest)


class _Rounds:
    def __init__(self, best: Incumbent, listed: Candidates | None) -> None:
        self.best, self.budget, self.listed = best, best.job.budget, listed

    def rounds(self, ceiling: float) -> Slices:
        self.land = land = landscape_of(self.best, self.listed, ceiling)
        count, status = len(land.starts) - 1, np.zeros(1, STATUS)
        status["tolerance"], status["random"] = land.tolerance, self.best.job.seed
        self.walk = Walk(
            land.starts,
            land.labels,
            land.link_starts,
            land.links,
            np.empty(len(land.unary)),
            np.empty(land.n_labels, np.int64),
            is_waiting=np.zeros(count, bool),
            status=status,
            **{name: np.empty(count, np.int64) for name in BY_NODE},
        )
        self.status, self.matched, before = status[0], np.inf, self.budget.work
        yield from self.restart()
        length = max(FIRST_ROUND * len(land.unary), 2 * (self.budget.work - before))
        while True:
            yield from self.ruin_and_recreate(REBUILD_RATE, length // 2)
            yield from self.restart()
            yield from self.ruin_and_recreate(0.0, length // 8)
            if land.listed is not None and len(land.costly):
                yield from self.cool_with_gaps(land.listed, length)
            else:
                yield from cool(partial(self.step, anneal), COOLING, length, self.budget)
                yield from self.descend(self.walk.best.copy())
            length *= 2

    def ruin_and_recreate(self, rate: float, length: int) -> Slices:
        yield from hold(partial(self.step, rebuild), rate, length, self.budget)
        yield from self.finish()

    def cool_with_gaps(self, listed: Candidates, length: int) -> Slices:
        """Where every node needs a partner and lists are short, few moves or swaps are feasible.

        So nodes may go without for a while, at a price that is steered to keep few of them so. The
        gaps wander along alternating paths, and a linear assignment closes the last ones.
        """
        walk, land, status, count = self.walk, self.land, self.status, len(self.walk.held)
        true_costs, price = land.unary[land.costly], np.median(walk.field[walk.held])
        status["lowest"] = -np.inf  # these energies are not the problem's, so none is recorded

        def step(rate: float, work: int) -> Slices:
            nonlocal price
            walk.field[land.costly] = np.minimum(true_costs, price)
            anneal(land.couplings, walk, rate, work)
            self.budget.work += int(status["work"]) + 4 * CALL_WORK + count
            n_gaps = np.isin(walk.held, land.costly, kind="table").sum()
            price += status["anneal_heat"] * np.log((2 * n_gaps + 1) / (rate * count + 1))
            yield

        yield from cool(step, COOLING_WITH_GAPS, length, self.budget)
        walk.field[land.costly] = listed.unary[land.costly]
        costs = np.where(listed.unary < np.inf, walk.field, np.inf)
        chosen = yield from assign_candidates(listed, costs, self.budget)
        self.best.hint = None if chosen is None else land.assignment_of(chosen)
        yield from self.restart()

    def restart(self) -> Slices:
        """From the incumbent, in a fresh field, which sheds the rounding that has built up."""
        walk, best = self.walk, self.best
        walk.field[:], walk.owners[:], walk.held[:] = self.land.unary, -1, -1
        walk.before[:], walk.wanted[:] = UNCHANGED, -1
        self.status["energy"], self.status["lowest"] = 0.0, np.inf
        start, best.hint = best.assignment if best.hint is None else best.hint, None
        self.matched, self.offered = best.energy, np.inf
        yield from self.descend(-1 if start is None else self.land.candidates_of(start))

    def descend(self, wanted: Ints | int) -> Slices:
        """Take these candidates, the cheapest where there is none, then every move that gains."""
        walk, status = self.walk, self.status
        walk.wanted[:], walk.waiting[:], walk.is_waiting[:] = wanted, self.best.nodes, True
        status["phase"], status["cursor"], status["n_waiting"] = RUIN, 0, len(walk.held)
        status["before"] = np.inf
        yield from self.finish()

    def finish(self) -> Slices:
        """End the step that is under way. A short one is no slice of its own."""
        while self.status["phase"] != IDLE:
            rebuild(self.land.couplings, self.walk, -1.0, quota(SLICE, self.budget))
            self.report()
            if self.status["phase"] != IDLE:
                yield

    def step(self, search: Callable[..., None], rate: float, work: int) -> Slices:
        """One call of a kernel, from the incumbent if another method has improved that."""
        if self.best.energy < self.matched or self.best.hint is not None:
            yield from self.finish()
            yield from self.restart()
        search(self.land.couplings, self.walk, rate, work)
        self.report()
        yield

    def report(self) -> None:
        """Charge the last call's work, and offer what it found."""
        work, lowest = int(self.status["work"]), self.status["lowest"]
        self.budget.work += work + CALL_WORK
        if lowest < self.offered:
            in_step, self.offered = self.matched == self.best.energy, lowest
            self.best.offer(self.land.assignment_of(self.walk.best))
            self.matched = self.best.energy if in_step else self.matched
