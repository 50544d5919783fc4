"""The complete model: primal heuristics and proofs take turns on one incumbent."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from fastmatch.model.limits import require_memory
from fastmatch.model.pairs.affinities import SPARSE, AffinityPairs
from fastmatch.model.pairs.flows import FlowPairs, SparseFlowPairs
from fastmatch.model.pairs.tables import TablePairs
from fastmatch.model.solution import TIE
from fastmatch.solvers.dual.branching import branch_and_bound
from fastmatch.solvers.dual.linear import assign_linearly, gilmore_lawler
from fastmatch.solvers.heuristics.frank_wolfe import frank_wolfe, iterated_frank_wolfe
from fastmatch.solvers.heuristics.local import local_search
from fastmatch.solvers.heuristics.memetic import memetic_search
from fastmatch.solvers.incumbent import Incumbent, Slices
from fastmatch.solvers.job import Answer, Map, SolveJob, thread_map
from fastmatch.solvers.search.conclusion import conclude
from fastmatch.solvers.search.starts import GREEDY_SHARE
from fastmatch.solvers.search.strategy import WORK_A_CANDIDATE, PassSchedule

DEFAULT_WORK = 4e8
PATIENCE = 1e8
"""In look-ups: the default budget, and how long the answer must stand still to stop sooner.

Both grow in proportion with the candidates.
"""
FAVOUR = 16
"""While the local search keeps improving the answer, its weight is this many times as large."""
HEAD_STARTS = {"qap": 2**16, "affinity": 2**17, "tables": 2**20}
LONG_HEAD_START = 2**25
"""The pruned search runs alone for this long: longer on attributes, where it mostly succeeds."""
QAP_BYTES_A_CANDIDATE = 250
MAX_FIELD_CELLS = 2**24
MAX_LISTED_CELLS = 2**22
TABU_LEADS_UP_TO = 128
"""A tabu step prices every swap. In a larger or oblong problem, the local search does better."""
TABU_UP_TO = 400
"""Beyond this, a single step and its tables cost more than the search gains."""
ENUMERABLE = math.factorial(13)
"""The pruned search has little hope on a quadratic assignment problem with more solutions."""


@dataclass
class Contender:
    """The method with the earliest clock runs next, so that work is shared out by weight."""

    slices: Slices
    weight: float
    clock: float = 0.0
    has_hope: Callable[[], bool] = bool  # of a proof within the budget


def solve(job: SolveJob) -> Answer:
    problem, budget = job.problem, job.budget
    listed, best = problem.candidates, Incumbent(job)
    size = problem.n_template * problem.n_scene if listed is None else len(listed.unary)
    if problem.pairs.kind == "qap":
        advice = "Align large networks with match_graphs, or list candidates for from_sparse."
        require_memory(QAP_BYTES_A_CANDIDATE * size, "A search over all pairs of nodes", advice)
    default = DEFAULT_WORK + WORK_A_CANDIDATE * size
    with budget.at_most(default if job.by_default else math.inf):
        if listed is None:
            schedule = PassSchedule(job)
            head_start = HEAD_STARTS.get(problem.pairs.kind, LONG_HEAD_START)
            allowance = min(budget.limit, default) * GREEDY_SHARE
            with budget.at_most(min(head_start, budget.limit * 7 / 8)):
                schedule.start(budget.limit if problem.pairs.kind in HEAD_STARTS else allowance)
                schedule.run()
            if schedule.search.proven and (found := conclude(schedule.search)).optimal:
                return found
            with thread_map(job.threads) as each:
                _share_out(best, _beside_search(schedule, best, each), default)
        else:
            if job.start is not None:
                best.offer(job.start)
            best.bound(listed.floor, abs(listed.floor) * 1e-15)
            best.floor_size, linear = listed.floor_size, assign_linearly(best)
            _share_out(best, _on_lists(best, linear), default)
            if best.assignment is None and not best.proven:
                deque(linear, maxlen=0)
    labels = None if best.assignment is None else best.assignment[job.order]
    return Answer(labels, best.energy, best.proven, min(best.lower_bound, best.energy), budget.work)


def _on_lists(best: Incumbent, linear: Slices) -> list[Contender]:
    """The dual waits for as long as it takes to set up, since the answer often comes sooner."""
    listed = best.job.problem.listed()
    n_edges, n_candidates = len(listed.weights), len(listed.unary)
    methods = [
        Contender(local_search(best, listed), 1),
        Contender(branch_and_bound(best), 2, clock=4 * n_edges + 32 * n_candidates),
    ]
    if n_edges < n_candidates or listed.unassigned.max() == np.inf:
        methods.append(Contender(linear, 1, clock=-1 if n_edges == 0 else 2**20))
    return methods


def _beside_search(schedule: PassSchedule, best: Incumbent, each: Map) -> list[Contender]:
    """A primal heuristic comes first, as in every list of methods."""
    problem = best.job.problem
    pairs, search = problem.pairs, _pruned_search(schedule, best, each)
    next(search)
    proof = partial(Contender, search, has_hope=lambda: schedule.has_hope)
    if isinstance(pairs, FlowPairs | SparseFlowPairs):
        is_small = math.perm(problem.n_scene, min(problem.n_template, 14)) <= ENUMERABLE
        return [*_on_flows(best, pairs), proof(1 if is_small else 1 / 32)]
    if isinstance(pairs, AffinityPairs):
        methods = [Contender(local_search(best), 1), proof(1 / 2)]
        if pairs.costs.size <= 2 * MAX_LISTED_CELLS:
            wait = 2**21 + 16 * pairs.costs.size
            methods.append(Contender(branch_and_bound(best), 1, clock=wait))
        return methods
    if isinstance(pairs, TablePairs) and pairs.tables.size <= MAX_LISTED_CELLS:
        wait = 4 * pairs.tables.size
        is_sparse = np.count_nonzero(pairs.tables != 0) < SPARSE * pairs.tables.size
        return [
            Contender(local_search(best, problem.listed() if is_sparse else None), 1),
            proof(1),
            Contender(branch_and_bound(best), 2, clock=wait),
        ]
    fits = problem.n_template * problem.n_scene <= MAX_FIELD_CELLS
    return [Contender(local_search(best) if fits else iter(()), 1), proof(7)]


def _on_flows(best: Incumbent, pairs: FlowPairs | SparseFlowPairs) -> list[Contender]:
    methods = [Contender(local_search(best), 1), Contender(frank_wolfe(best, pairs), 8, clock=-1)]
    if pairs.n_template > TABU_LEADS_UP_TO:
        wait = 100 * pairs.n_template * pairs.n_scene
        methods.append(Contender(iterated_frank_wolfe(best, pairs), 2, clock=wait))
    if isinstance(pairs, SparseFlowPairs):
        return methods
    if pairs.n_template == pairs.n_scene <= TABU_LEADS_UP_TO:
        methods[0].weight = 1 / 4
        methods.insert(0, Contender(memetic_search(best, pairs), 1))
    elif pairs.n_scene <= TABU_UP_TO:
        methods.append(Contender(memetic_search(best, pairs), 1))
    return [*methods, Contender(gilmore_lawler(best, pairs), 1, clock=-2)]


def _pruned_search(schedule: PassSchedule, best: Incumbent, each: Map) -> Slices:
    """Trade answers with the incumbent around each turn."""
    search, order, known = schedule.search, best.job.order, np.inf
    best.bound(search.floor[0], TIE * search.floor[1])
    best.floor_size = search.floor[1]
    while True:
        answer = conclude(search)
        if answer.labels is not None and answer.energy < best.energy:
            best.offer(answer.labels[order.argsort()])
        best.bound(np.inf if answer.optimal else answer.lower_bound)
        known = min(known, answer.energy)
        yield
        if search.proven:
            return
        if best.assignment is not None and best.energy < known:
            search.adopt(best.assignment)
        schedule.take_turn(each)


def _share_out(best: Incumbent, methods: list[Contender], default: float) -> None:
    """By default, once the answer has long stood still, only a proof within reach goes on."""
    job, budget, heuristic, leader = best.job, best.job.budget, methods[0], None
    patience = PATIENCE * default / DEFAULT_WORK
    while methods and not (best.proven or budget.exhausted):
        still, running = budget.work - best.found_at, methods
        if job.by_default and still > max(patience, 2 * best.found_at):
            running = [one for one in methods if one.has_hope()]
            if not running:
                return
        method, work, energy = min(running, key=lambda one: one.clock), budget.work, best.energy
        if next(method.slices, method) is method:
            methods.remove(method)
        leader = method if best.energy < energy else leader
        favoured = method is heuristic is leader and budget.work < 4 * best.found_at
        method.clock += (budget.work - work) / (method.weight * (FAVOUR if favoured else 1))
        job.report(best.energy, min(best.lower_bound, best.energy))
