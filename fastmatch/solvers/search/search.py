"""What the passes of one search share: the problem, the best answer so far, and the work done."""

import math
from functools import cached_property
from itertools import chain

import numpy as np

from fastmatch.kernels.costs.queries import total_energy
from fastmatch.kernels.costs.segments import SegmentCosts
from fastmatch.kernels.search.state import UNLIMITED, PassPlan
from fastmatch.model.inputs import Ints
from fastmatch.model.solution import TIE
from fastmatch.solvers.costs import NO_UNARY
from fastmatch.solvers.job import SolveJob
from fastmatch.solvers.search.passes import Best, Pass
from fastmatch.solvers.search.space import (
    band_floors,
    previous_twins,
    search_space,
    tabulated,
    twin_classes,
)
from fastmatch.solvers.search.steps import PassShape, links_by_level, make_steps

LIMITED_SPAN = 3
PROOF_SPAN = 256
"""How many levels ahead a limited and an exact pass list candidates."""
STEP_WORK = 20
"""Look-ups' worth of time that it takes to plan one level of a pass."""
MAX_TABLE_CELLS = 2**19
SAFE = 1 - 10 * TIE
"""A bound is lowered by this much, to stay one after rounding."""
NO_TWINS = np.empty(0, np.int64)


class Search:
    def __init__(self, job: SolveJob) -> None:
        self.job, self.space = job, search_space(job.problem)
        self.arrays = self.space.arrays
        self.is_complete = job.band >= len(job.order) - 1
        self.best, self.work, self.proven = Best(), 0, False
        self.edge_bound = self.unary_bound = 0.0
        self.scene_twins, self.template_classes = NO_TWINS, NO_TWINS
        unary, self.all_nodes = self.arrays.unary, np.arange(job.problem.n_scene)
        self.roots = unary[job.order[0]].argsort(kind="stable") if len(unary) else self.all_nodes
        self.proof = self.new_pass()

    def spend(self, work: int) -> None:
        self.work += work
        self.job.budget.work += work

    def offer(self, labels: Ints) -> None:
        self.best.offer(self.arrays.energy(self.job.order, self.job.band, labels), labels)

    def adopt(self, assignment: Ints) -> None:
        """Offer a scene node for each template node, as found elsewhere."""
        labels, scene_order = assignment[self.job.order], self.space.scene_order
        if labels.min() >= 0:
            self.offer(labels if scene_order is None else scene_order.argsort()[labels])

    @cached_property
    def floor(self) -> tuple[float, float]:
        """What the search's costs lack of the problem's, and the sum of the sizes of its terms."""
        job = self.job
        floors = band_floors(job.problem, self.space.arrays.costs, job.order, job.band)
        floors = np.append(self.space.unary_floors, floors)
        return float(floors.sum()), float(abs(floors).sum())

    def new_pass(
        self, pace: float | None = None, discrepancies: int = UNLIMITED, ceiling: float = np.inf
    ) -> Pass:
        """An exact pass; or a limited discrepancy search, which also keeps to a `pace`."""
        plan, width = self._plan(0, pace, discrepancies)
        return Pass(self.arrays, plan, width, self.best, ceiling)

    def new_doll(self, first: int) -> Pass:
        """A step of Russian doll search: the levels from `first` on, for their edges alone."""
        plan, width = self._plan(first, None, UNLIMITED)
        plan.steps["rest"] = self.proof.plan.steps["rest"][first:]
        best = Best()
        if self.best.labels is not None:
            order, labels = self.job.order[first:], self.best.labels[first:]
            best.offer(total_energy(self.arrays.costs, NO_UNARY, order, plan.band, labels), labels)
        return Pass(self.arrays, plan, width, best)

    def bound_doll(self, first: int, energy: float) -> None:
        """Tell the proof that the edges among the levels from `first` on cost at least `energy`."""
        self.proof.plan.steps["rest"][:first] = self.edge_bound = energy * SAFE

    def _plan(self, first: int, pace: float | None, discrepancies: int) -> tuple[PassPlan, int]:
        order, band, pairs = self.job.order[first:], self.job.band, self.job.problem.pairs
        unary, roots = (NO_UNARY, self.all_nodes) if first else (self.arrays.unary, self.roots)
        links, n_pairs = None, math.comb(pairs.n_template, 2)
        self.spend(STEP_WORK * len(order))
        if pairs.links is not None and len(pairs.links) < n_pairs:
            links = links_by_level(pairs.links, order, band)
        span = min(band, PROOF_SPAN if pace is None else LIMITED_SPAN)
        shape = PassShape(band, span, pace, len(unary) > 0, self.space.scene_order is not None)
        steps, width = make_steps(order, links, shape)
        if len(self.template_classes) and pace is None:
            steps["twin"] = previous_twins(self.template_classes[order])
        twins = self.scene_twins if pace is None else NO_TWINS
        seconds = UNLIMITED if pace is None else 8 << 2 * min(discrepancies, 16)
        return PassPlan(steps, band, seconds, discrepancies, unary, roots, twins), width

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
        if isinstance(self.arrays.costs, SegmentCosts) and self.is_complete:
            n_cells = (len(self.job.order) * self.arrays.n_scene) ** 2 // 2
            if n_cells <= min(MAX_TABLE_CELLS, self.work // 4):
                self.arrays = tabulated(self.arrays, len(self.job.order))
