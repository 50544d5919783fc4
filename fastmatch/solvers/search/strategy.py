"""Which pass runs when: limited discrepancy search, beams, Russian dolls, and the proof."""

from collections import deque
from collections.abc import Iterator
from itertools import count, islice
from typing import TypeAlias, TypeVar

import numpy as np

from fastmatch.kernels.costs.graphs import GraphCosts
from fastmatch.solvers.job import Answer, Map, SolveJob, serial_map, thread_map
from fastmatch.solvers.order import is_rarer_backwards
from fastmatch.solvers.search.beam import Beam
from fastmatch.solvers.search.conclusion import conclude
from fastmatch.solvers.search.passes import MAX_ALIVE, SPLIT_AT, Pass
from fastmatch.solvers.search.search import PROOF_SPAN, Search
from fastmatch.solvers.search.starts import GREEDY_SHARE, assign_by_unaries, start_greedily

FIRST_SLICE = 2**15
LARGEST_SLICE = 2**24
TURN_WORK = 2**11
"""Look-ups' worth of time that Python takes between two slices."""
PROBE = 16
"""While the proof looks dear, it gets one part in this many of the work, to see if it still is."""
PATIENCE = 3
"""The proof takes over when it should need less than this many times what preparing it costs."""
DEAR_PASS = 2**23
"""Below this much work, a limited pass is not worth narrowing."""
MAX_BEAM_STATES = 2**24
DEFAULT_WORK = 4.4e9
"""A band's search is polynomial, so it is worth a longer wait than the complete model's."""
WORK_A_CANDIDATE = 300
"""What each candidate adds to either default budget."""

Turn: TypeAlias = tuple[Pass | Beam, int]
"""A pass, and into how many parts a slice is divided to give it one."""
Sliced = TypeVar("Sliced", Pass, Beam)


def memory(n_template: int, n_scene: int, band: int) -> float:
    """The workers' lists and rows. Their stacks grow as needed, to at most half of the limit."""
    return MAX_ALIVE * (24.0 * n_template * min(band, PROOF_SPAN) + 20.0 * n_scene)


def solve(job: SolveJob) -> Answer:
    """A band is the same model from either end, so the search starts where fewer pairs fit."""
    backwards, budget, problem = is_rarer_backwards(job), job.budget, job.problem
    schedule = PassSchedule(job._replace(order=job.order[::-1].copy()) if backwards else job)
    default = DEFAULT_WORK + WORK_A_CANDIDATE * problem.n_template * problem.n_scene
    with budget.at_most(default if job.by_default else np.inf):
        schedule.start(budget.limit * GREEDY_SHARE)
        schedule.run()
    found = conclude(schedule.search)
    if backwards and found.labels is not None:
        return found._replace(labels=found.labels[::-1])
    return found


class PassSchedule:
    """A search that can be run a turn at a time."""

    def __init__(self, job: SolveJob) -> None:
        self.job, self.search, self.is_long = job, Search(job), False
        self.turns = _turns(self.search)

    def start(self, allowance: float) -> None:
        if self.job.start is not None:
            self.search.adopt(self.job.start)
        start_greedily(self.search, allowance)

    @property
    def has_hope(self) -> bool:
        """Whether the proof, at its present pace, ends within the budget and its extension."""
        budget = self.job.budget
        return budget.work + self.search.proof.work_left < budget.limit + self.job.extension

    def may_go_on(self) -> bool:
        budget = self.job.budget
        if self.search.proven or budget.expired:
            return False
        return budget.work < budget.limit or self.has_hope

    def run(self) -> None:
        """To the proof or to the end of the budget. A short search starts no thread."""
        while self.search.work < SPLIT_AT and self.may_go_on():
            self.take_turn(serial_map)
        if self.may_go_on():
            with thread_map(self.job.threads) as each:
                while self.may_go_on():
                    self.take_turn(each)
                    if self.job.progress is not None:
                        found = conclude(self.search)
                        self.job.report(found.energy, found.lower_bound)

    def take_turn(self, each: Map) -> None:
        search, budget = self.search, self.job.budget
        if search.work >= SPLIT_AT and not self.is_long:
            self.is_long = True
            assign_by_unaries(search)
            search.find_twins()
            return
        search.tabulate_when_due()
        chosen, parts = next(self.turns)
        quota = min(max(FIRST_SLICE, search.work), LARGEST_SLICE) // parts
        left = budget.limit - budget.work
        left += self.job.extension if left <= 0 else 0
        search.spend(chosen.advance(search.arrays, int(max(1, min(quota, left))), each) + TURN_WORK)
        search.proven = chosen.proves and (chosen is search.proof or isinstance(chosen, Beam))


def _turns(search: Search) -> Iterator[Turn]:
    proof = search.proof
    yield proof, 4
    spent = search.work
    for preparation in _in_turn(_embeddings(search), _preparations(search)):
        before = search.work
        yield preparation, 1
        spent += search.work - before
        outlay = spent + (preparation.work_left if isinstance(preparation, Pass) else 0)
        if not proof.over:
            yield proof, PROBE
        while not proof.over and proof.work_left < PATIENCE * min(outlay, 8 * spent):
            yield proof, 1


def _in_turn(*queues: Iterator[Pass | Beam]) -> Iterator[Pass | Beam]:
    """A slice of each, for as long as any has some left."""
    waiting = deque(queues)
    while waiting:
        queue = waiting.popleft()
        for chosen in islice(queue, 1):
            yield chosen
            waiting.append(queue)


def _embeddings(search: Search) -> Iterator[Pass]:
    """In a graph, a placement that misses no edge is found along the adjacency lists alone."""
    costs = search.arrays.costs
    if isinstance(costs, GraphCosts):
        for parts in (4096, 256, 16, 1) if costs.scene.values.size else (1,):
            if costs.missing_cost / parts < search.best.energy:
                yield from _slices(search.new_pass(ceiling=costs.missing_cost / parts))


def _preparations(search: Search) -> Iterator[Pass | Beam]:
    """Without end: searches with few discrepancies, then wider ones in turn with bounds."""
    yield from _narrow(search)
    for pace in (0.3, 1.0):
        yield from _slices(search.new_pass(pace, discrepancies=2))
    yield from _in_turn(_wider(search), _russian_dolls(search))


def _narrow(search: Search, ceiling: float = np.inf) -> Iterator[Pass]:
    """One discrepancy; and if it takes many looks at each pair, first one under a lower ceiling."""
    limited, may_narrow = search.new_pass(pace=0.1, discrepancies=1, ceiling=ceiling), True
    dear = DEAR_PASS + 4 * search.arrays.n_scene**2
    for _ in _slices(limited):
        energy = min(ceiling, search.best.energy)
        if (
            may_narrow
            and limited.work_left > dear
            and 0 < energy < np.inf
            and search.work > SPLIT_AT
        ):
            may_narrow = False
            yield from _narrow(search, energy / 16)
        yield limited


def _wider(search: Search) -> Iterator[Pass | Beam]:
    width = 2**9
    while not search.is_complete and width * len(search.job.order) <= MAX_BEAM_STATES:
        yield from _slices(Beam(search.arrays, search.proof.plan, search.best, width))
        width *= 8
    for discrepancies in count(3):
        yield from _slices(search.new_pass(1.5 * (discrepancies - 1), discrepancies))


def _russian_dolls(search: Search) -> Iterator[Pass]:
    """Russian doll search: solve ever longer suffixes of the order, each bounded by the last."""
    n_levels = len(search.job.order)
    stride = 1 + n_levels // 16 if search.is_complete else 4
    for first in reversed(range(1, n_levels - 2, stride)):
        doll = search.new_doll(first)
        yield from _slices(doll)
        if not doll.proves:
            return
        search.bound_doll(first, doll.best.energy)


def _slices(chosen: Sliced) -> Iterator[Sliced]:
    while not chosen.over:
        yield chosen
