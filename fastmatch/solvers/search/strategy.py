"""Which pass runs when: a greedy start, scouts for a good answer, bounds, and the proof."""

from collections.abc import Iterator
from itertools import chain, count, islice

import numpy as np

from fastmatch.kernels.costs.graphs import Graphs
from fastmatch.kernels.costs.queries import total_energy
from fastmatch.kernels.search.improve import Draft, improve
from fastmatch.kernels.search.state import ANY_STRAYS, Plan
from fastmatch.model.inputs import Ints
from fastmatch.solvers.costs import NO_UNARY, compiled
from fastmatch.solvers.job import Answer, Job, Map, serial_map, thread_map
from fastmatch.solvers.search.passes import N_LANES, SPLIT_AT, Best, Pass
from fastmatch.solvers.search.space import previous_twins, search_space, twin_classes
from fastmatch.solvers.search.steps import links_by_level, make_steps

FIRST_SLICE = 2**15
LARGEST_SLICE = 2**24
PROBE = 16
"""While the proof looks dear, it gets one part in this many of the work, to see if it still is."""
PATIENCE = 3
"""The proof takes over when it should need less than this many times what preparing it costs."""
SCOUT_SPAN = 3
PROOF_SPAN = 64
QUICK_SCOUTS = ((0.1, 1), (1.0, 2))
"""(pace, strays) of the passes that run before any bound is sought."""
SAFE = 1 - 1e-12
"""A bound is lowered by this much, to stay one after rounding."""
NO_TWINS = np.empty(0, np.int64)


def default_budget(job: Job) -> float:
    """In look-ups. A band's search is polynomial, so it is more often worth waiting for."""
    if job.deadline.end < np.inf:
        return np.inf
    n_template = job.problem.n_template
    budget = 5e8 + 300.0 * n_template * job.problem.n_scene
    return budget if job.band >= n_template - 1 else budget + 5e9


def memory(n_template: int, n_scene: int, band: int) -> float:
    """The lanes' lists and rows. Their stacks grow as needed, up to a limit of their own."""
    return 3 * N_LANES * (24.0 * n_template * min(band, PROOF_SPAN) + 20.0 * n_scene)


def solve(job: Job) -> Answer:
    search = _Search(job)
    search.run()
    return search.answer()


class _Search:
    def __init__(self, job: Job) -> None:
        self.job, self.space = job, search_space(job.problem)
        self.arrays = self.space.arrays
        self.budget = default_budget(job) if job.budget is None else job.budget
        self.best, self.work, self.lower_bound = Best(), 0, 0.0
        self.polished = np.inf
        self.scene_twins, self.template_classes = NO_TWINS, NO_TWINS
        unary = self.arrays.unary
        self.all_nodes = np.arange(job.problem.n_scene)
        self.roots = unary[job.order[0]].argsort(kind="stable") if len(unary) else self.all_nodes
        self.proof = self.new_pass(self.best)

    def new_pass(
        self,
        best: Best,
        first: int = 0,
        pace: float | None = None,
        strays: int = ANY_STRAYS,
        ceiling: float = np.inf,
    ) -> Pass:
        """A pass over all levels, or over the edges alone of those from `first` on."""
        order, band, links = self.job.order[first:], self.job.band, self.job.problem.pairs.links
        unary, roots = (NO_UNARY, self.all_nodes) if first else (self.arrays.unary, self.roots)
        n_template = self.job.problem.n_template
        if links is not None:
            is_sparse = len(links) < n_template * (n_template - 1) // 2
            links = links_by_level(links, order, band) if is_sparse else None
        span = min(band, PROOF_SPAN if pace is None else SCOUT_SPAN)
        steps, width = make_steps(order, band, span, links, pace, len(unary) > 0)
        if first:
            steps["rest"] = self.proof.plan.steps["rest"][first:]
        if len(self.template_classes) and pace is None:
            steps["twin"] = previous_twins(self.template_classes[order])
        twins = self.scene_twins if pace is None else NO_TWINS
        plan = Plan(steps, band, strays, unary, roots, twins)
        return Pass(self.arrays, plan, width, best, ceiling)

    @property
    def may_go_on(self) -> bool:
        return not (self.proof.over or self.work >= self.budget or self.job.deadline.passed)

    def advance(self, chosen: Pass, quota: int, each: Map) -> int:
        work = chosen.advance(int(min(quota, max(self.budget - self.work, 1))), each)
        self.work += work
        return work

    def run(self) -> None:
        self.start_greedily()
        schedule = self.schedule()
        while self.may_go_on and self.work < SPLIT_AT:
            chosen, part = next(schedule)
            self.advance(chosen, max(FIRST_SLICE, self.work) // part, serial_map)
        if self.may_go_on:
            self.find_twins()
            with thread_map(self.job.threads) as each:
                while self.may_go_on:
                    self.polish()
                    chosen, part = next(schedule)
                    self.advance(chosen, min(self.work, LARGEST_SLICE) // part, each)
        if not self.proof.over:
            self.polish()

    def schedule(self) -> Iterator[tuple[Pass, int]]:
        """The pass to run next, and for what part of a slice."""
        yield self.proof, 4
        spent = self.work
        for preparation in self.preparations():
            before = self.work
            yield preparation, 1
            spent += self.work - before
            yield self.proof, PROBE
            outlay = spent + (preparation.work_left if preparation.roots_left > 30 else 0)
            while self.proof.work_left < PATIENCE * outlay:
                yield self.proof, 1

    def preparations(self) -> Iterator[Pass]:
        """Without end, the next slice's pass: quick scouts, then wider ones in turn with bounds."""
        if isinstance(self.arrays.costs, Graphs):
            # A placement that misses no edge is found along the adjacency lists alone.
            yield from _slices(self.new_pass(self.best, ceiling=self.arrays.costs.missing_cost))
        for pace, strays in QUICK_SCOUTS:
            yield from _slices(self.new_pass(self.best, pace=pace, strays=strays))
        bounds = self.bounds()
        for width in count(2):
            for scout in _slices(self.new_pass(self.best, pace=1.5 * width, strays=width + 1)):
                yield from islice(bounds, 2)
                yield scout

    def bounds(self) -> Iterator[Pass]:
        """Solve ever longer tails of the order, each with the help of the last (Russian dolls)."""
        order, band, rest = self.job.order, self.job.band, self.proof.plan.steps["rest"]
        stride = 4 if band < len(order) - 1 else 1 + len(order) // 16
        for first in reversed(range(1, len(order) - 2, stride)):
            best = Best()
            if self.best.labels is not None:
                tail = self.best.labels[first:]
                best.offer(
                    total_energy(self.arrays.costs, NO_UNARY, order[first:], band, tail), tail
                )
            doll = self.new_pass(best, first)
            yield from _slices(doll)
            if not doll.complete:
                return
            rest[:first] = self.lower_bound = best.energy * SAFE

    def draft(self, labels: Ints) -> Draft:
        return Draft(
            self.job.order, self.job.band, self.arrays.unary, labels, np.zeros(1, np.int64)
        )

    def sweep(self, draft: Draft, start: int) -> int:
        """`improve` from level `start` on, in calls short enough for Ctrl-C."""
        n_levels, changes, row = len(draft.labels), 0, self.arrays.row()
        size = 1 + SPLIT_AT // self.arrays.n_scene
        for k in range(start, n_levels, size):
            changed = improve(self.arrays.costs, draft, k, min(k + size, n_levels), row)
            if changed < 0:
                return -1
            changes += changed
        self.work += draft.work.item()
        self.best.offer(self.arrays.energy(draft.order, draft.band, draft.labels), draft.labels)
        return changes

    def start_greedily(self) -> None:
        labels = np.full(len(self.job.order), -1)
        labels[0] = self.roots[0]
        self.sweep(self.draft(labels), 1)

    def polish(self) -> None:
        """Move and swap nodes of a new best assignment until nothing is gained."""
        while self.best.labels is not None and self.best.energy < self.polished:
            if self.job.deadline.passed or len(self.best.labels) == 1:
                return
            self.polished = self.best.energy
            self.sweep(self.draft(self.best.labels.copy()), 0)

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
        if self.job.band >= len(order) - 1:
            traits = chain(unary, problem.pairs.template_traits())
            self.template_classes = twin_classes(len(order), traits)
            self.proof.plan.steps["twin"] = previous_twins(self.template_classes[order])

    def answer(self) -> Answer:
        optimal, labels = self.proof.over and self.proof.complete, self.best.labels
        if labels is None:
            return Answer(None, np.inf, optimal, -np.inf, self.work)
        if self.space.scene_order is not None:
            labels = self.space.scene_order[labels]
        energy = compiled(self.job.problem).energy(self.job.order, self.job.band, labels)
        gap = self.best.energy - self.lower_bound
        return Answer(labels, energy, optimal, energy - gap - (1 - SAFE) * gap, self.work)


def _slices(chosen: Pass) -> Iterator[Pass]:
    while not chosen.over:
        yield chosen
