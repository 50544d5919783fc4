"""Which pass runs when: a greedy start, scouts for a good answer, bounds, and the proof."""

from collections import deque
from collections.abc import Iterator
from itertools import count, islice
from typing import TypeAlias, TypeVar

import numpy as np

from fastmatch.kernels.costs.graphs import Graphs
from fastmatch.solvers.job import Answer, Job, Map, serial_map, thread_map
from fastmatch.solvers.order import is_rarer_backwards
from fastmatch.solvers.search.beam import Beam
from fastmatch.solvers.search.conclusion import conclude
from fastmatch.solvers.search.drafts import Polish, assign_by_unaries, start_greedily
from fastmatch.solvers.search.passes import N_WALKS, SPLIT_AT, Pass
from fastmatch.solvers.search.search import PROOF_SPAN, Search

FIRST_SLICE = 2**15
LARGEST_SLICE = 2**24
TURN_WORK = 2**11
"""Look-ups' worth of time that Python takes between two slices."""
PROBE = 16
"""While the proof looks dear, it gets one part in this many of the work, to see if it still is."""
PATIENCE = 3
"""The proof takes over when it should need less than this many times what preparing it costs."""
DEAR_SCOUT = 2**23
"""Below this much work, a scout is not worth narrowing."""
MAX_BEAM_STATES = 2**24
DRAFTING = 1 / 8
"""The part of the work that the greedy start, and polishing, may each take."""

Turn: TypeAlias = tuple[Pass | Beam, int]
"""A pass, and into how many parts a slice is divided to give it one."""
Sliced = TypeVar("Sliced", Pass, Beam)


def default_budget(job: Job) -> float:
    """In look-ups. A band's search is polynomial, so it is more often worth waiting for."""
    if job.deadline.end < np.inf:
        return np.inf
    n_template = job.problem.n_template
    budget = 4e8 + 300.0 * n_template * job.problem.n_scene
    return budget if job.band >= n_template - 1 else budget + 4e9


def memory(n_template: int, n_scene: int, band: int) -> float:
    """The lanes' lists and rows. Their stacks grow as needed, to at most half of the limit."""
    return N_WALKS * (24.0 * n_template * min(band, PROOF_SPAN) + 20.0 * n_scene)


def solve(job: Job) -> Answer:
    """A band is the same model from either end, so the search starts at the more telling one."""
    if not is_rarer_backwards(job):
        return _search(job)
    found = _search(job._replace(order=job.order[::-1].copy()))
    return found._replace(labels=None if found.labels is None else found.labels[::-1])


def _search(job: Job) -> Answer:
    search, budget = Search(job), job.budget or default_budget(job)
    turns, limit = _turns(search), budget + job.overdraft

    def may_go_on() -> bool:
        if search.proven or job.deadline.passed:
            return False
        return search.work < budget or search.work + search.proof.work_left < limit

    def take_turn(each: Map) -> None:
        search.tabulate_when_due()
        chosen, parts = next(turns)
        quota = min(max(FIRST_SLICE, search.work), LARGEST_SLICE) // parts
        left = (budget if search.work < budget else limit) - search.work
        work = chosen.advance(search.arrays, int(max(1, min(quota, left))), each)
        search.work += work + TURN_WORK
        search.proven = chosen.proves and (chosen is search.proof or isinstance(chosen, Beam))

    start_greedily(search, budget * DRAFTING)
    while search.work < SPLIT_AT and may_go_on():
        take_turn(serial_map)
    if search.proven:
        return conclude(search)
    polish = Polish(search)
    if may_go_on():
        assign_by_unaries(search)
        search.find_twins()
        with thread_map(job.threads) as each:
            while may_go_on():
                take_turn(each)
                polish.run(0 if search.proven else search.work * DRAFTING)
    polish.run(0 if search.proven else polish.work + budget * DRAFTING)
    return conclude(search)


def _turns(search: Search) -> Iterator[Turn]:
    proof = search.proof
    yield proof, 4
    spent = search.work
    for preparation in _in_turn(_embeddings(search), _scouts(search)):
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
    if isinstance(costs, Graphs):
        for parts in (4096, 256, 16, 1) if costs.scene.values.size else (1,):
            if costs.missing_cost / parts < search.best.energy:
                yield from _slices(search.new_pass(ceiling=costs.missing_cost / parts))


def _scouts(search: Search) -> Iterator[Pass | Beam]:
    """Without end: quick scouts, then wider ones in turn with bounds."""
    yield from _first_scouts(search)
    for pace in (0.3, 1.0):
        yield from _slices(search.new_pass(pace, strays=2))
    yield from _in_turn(_wider(search), _bounds(search))


def _first_scouts(search: Search, ceiling: float = np.inf) -> Iterator[Pass]:
    """A narrow scout; and if it takes many looks at each pair, first one that hopes for more."""
    scout, may_narrow = search.new_pass(pace=0.1, strays=1, ceiling=ceiling), True
    dear = DEAR_SCOUT + 4 * search.arrays.n_scene**2
    for _ in _slices(scout):
        energy = min(ceiling, search.best.energy)
        if may_narrow and scout.work_left > dear and 0 < energy < np.inf and search.work > SPLIT_AT:
            may_narrow = False
            yield from _first_scouts(search, energy / 16)
        yield scout


def _wider(search: Search) -> Iterator[Pass | Beam]:
    width = 2**9
    while not search.is_complete and width * len(search.job.order) <= MAX_BEAM_STATES:
        yield from _slices(Beam(search.arrays, search.proof.plan, search.best, width))
        width *= 8
    for strays in count(3):
        yield from _slices(search.new_pass(1.5 * (strays - 1), strays))


def _bounds(search: Search) -> Iterator[Pass]:
    """Solve ever longer tails of the order, each with the help of the last (Russian dolls)."""
    n_levels = len(search.job.order)
    stride = 1 + n_levels // 16 if search.is_complete else 4
    for first in reversed(range(1, n_levels - 2, stride)):
        tail = search.new_tail_pass(first)
        yield from _slices(tail)
        if not tail.proves:
            return
        search.bound_tail(first, tail.best.energy)


def _slices(chosen: Sliced) -> Iterator[Sliced]:
    while not chosen.over:
        yield chosen
