"""What the passes of one search share: the problem, the best answer so far, and the work done."""

from itertools import chain

import numpy as np

from fastmatch.kernels.costs.queries import total_energy
from fastmatch.kernels.costs.segments import Segments
from fastmatch.kernels.costs.tables import Tables
from fastmatch.kernels.search.improve import Draft, improve
from fastmatch.kernels.search.state import UNLIMITED, Plan
from fastmatch.model.inputs import Ints
from fastmatch.solvers.costs import NO_UNARY, compiled
from fastmatch.solvers.job import Answer, Job
from fastmatch.solvers.search.passes import Best, Pass
from fastmatch.solvers.search.space import previous_twins, search_space, tabulated, twin_classes
from fastmatch.solvers.search.steps import links_by_level, make_steps

SCOUT_SPAN = 3
PROOF_SPAN = 256
"""How many levels ahead a scout and an exact pass list candidates."""
SWEEP_CELLS = 2**20
MAX_TABLE_CELLS = 2**19
SAFE = 1 - 1e-12
"""A bound is lowered by this much, to stay one after rounding."""
NO_TWINS = np.empty(0, np.int64)


class Search:
    def __init__(self, job: Job) -> None:
        self.job, self.space = job, search_space(job.problem)
        self.arrays = self.space.arrays
        self.is_complete = job.band >= len(job.order) - 1
        self.best, self.work, self.lower_bound, self.proven = Best(), 0, 0.0, False
        self.polished = np.inf
        self.scene_twins, self.template_classes = NO_TWINS, NO_TWINS
        unary, self.all_nodes = self.arrays.unary, np.arange(job.problem.n_scene)
        self.roots = unary[job.order[0]].argsort(kind="stable") if len(unary) else self.all_nodes
        self.proof = self.new_pass()

    def new_pass(self, pace: float | None = None, strays: int = UNLIMITED) -> Pass:
        """An exact pass; or a scout, which keeps to a `pace` and takes few but the best choices."""
        plan, width = self._plan(0, pace, strays)
        return Pass(self.arrays, plan, width, self.best)

    def new_tail_pass(self, first: int) -> Pass:
        """An exact pass over the levels from `first` on, for their edges alone."""
        plan, width = self._plan(first, None, UNLIMITED)
        plan.steps["rest"] = self.proof.plan.steps["rest"][first:]
        best = Best()
        if self.best.labels is not None:
            order, labels = self.job.order[first:], self.best.labels[first:]
            best.offer(total_energy(self.arrays.costs, NO_UNARY, order, plan.band, labels), labels)
        return Pass(self.arrays, plan, width, best)

    def bound_tail(self, first: int, energy: float) -> None:
        """Tell the proof that the edges among the levels from `first` on cost at least `energy`."""
        self.proof.plan.steps["rest"][:first] = self.lower_bound = energy * SAFE

    def _plan(self, first: int, pace: float | None, strays: int) -> tuple[Plan, int]:
        order, band, pairs = self.job.order[first:], self.job.band, self.job.problem.pairs
        unary, roots = (NO_UNARY, self.all_nodes) if first else (self.arrays.unary, self.roots)
        links = None
        if (
            pairs.links is not None
            and 2 * len(pairs.links) < pairs.n_template**2 - pairs.n_template
        ):
            links = links_by_level(pairs.links, order, band)
        span = min(band, PROOF_SPAN if pace is None else SCOUT_SPAN)
        steps, width = make_steps(order, band, span, links, pace, len(unary) > 0)
        if len(self.template_classes) and pace is None:
            steps["twin"] = previous_twins(self.template_classes[order])
        twins = self.scene_twins if pace is None else NO_TWINS
        seconds = UNLIMITED if pace is None else 8 << 2 * min(strays, 16)
        return Plan(steps, band, seconds, strays, unary, roots, twins), width

    def find_twins(self) -> None:
        """Have every exact pass from now on skip arrangements of interchangeable nodes."""
        problem, order = self.job.problem, self.job.order
        unary = [] if problem.node_costs is None else [problem.node_costs]
        traits = chain((costs.T for costs in unary), problem.pairs.scene_traits())
        classes = twin_classes(problem.n_scene, traits)
        if self.space.scene_order is not None:
            classes = classes[self.space.scene_order]
        self.scene_twins = previous_twins(classes)
        self.proof.plan = self.proof.plan._replace(scene_twins=self.scene_twins)
        if self.is_complete:
            traits = chain(unary, problem.pairs.template_traits())
            self.template_classes = twin_classes(len(order), traits)
            self.proof.plan.steps["twin"] = previous_twins(self.template_classes[order])

    def tabulate_when_due(self) -> None:
        """Look segments' costs up in tables, once the search has cost more than filling them."""
        if isinstance(self.arrays.costs, Segments) and self.is_complete:
            n_cells = (len(self.job.order) * self.arrays.n_scene) ** 2 // 2
            if n_cells <= min(MAX_TABLE_CELLS, self.work // 4):
                self.arrays = tabulated(self.arrays, len(self.job.order))

    def start_greedily(self) -> None:
        labels = np.full(len(self.job.order), -1)
        labels[0] = self.roots[0]
        self._sweep(labels, 1)

    def polish(self) -> None:
        """Move and swap nodes of a new best assignment until nothing is gained."""
        while self.best.labels is not None and self.best.energy < self.polished:
            if self.job.deadline.passed or len(self.best.labels) == 1:
                return
            self.polished = self.best.energy
            self._sweep(self.best.labels.copy(), 0)

    def _sweep(self, labels: Ints, start: int) -> None:
        """`improve` from level `start` on, in calls short enough for Ctrl-C."""
        arrays, order, band = self.arrays, self.job.order, self.job.band
        draft, row = Draft(order, band, arrays.unary, labels, np.zeros(1, np.int64)), arrays.row()
        size = 1 + SWEEP_CELLS // (arrays.n_scene + len(order))
        for k in range(start, len(order), size):
            if not improve(arrays.costs, draft, k, min(k + size, len(order)), row):
                return
        self.work += draft.work.item()
        self.best.offer(arrays.energy(order, band, labels), labels)

    def _floor(self) -> float:
        """What the search's costs lack of the problem's, in every assignment."""
        costs, order, pairs = self.space.arrays.costs, self.job.order, self.job.problem.pairs
        floors = self.space.unary_floors
        if isinstance(costs, Tables):
            steps = np.diff(order.argsort()[pairs.links], axis=1).ravel()
            floors = np.r_[floors, costs.floors[abs(steps) <= self.job.band]]
        return float(floors.sum() - (1 - SAFE) * abs(floors).sum())

    def answer(self) -> Answer:
        labels = self.best.labels
        bound = -np.inf if self.proven else self.lower_bound + self._floor()
        if labels is None:
            return Answer(None, np.inf, self.proven, bound, self.work)
        if self.space.scene_order is not None:
            labels = self.space.scene_order[labels]
        energy = compiled(self.job.problem).energy(self.job.order, self.job.band, labels)
        return Answer(labels, energy, self.proven, bound, self.work)
