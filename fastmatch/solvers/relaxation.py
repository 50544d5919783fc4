"""PRL: the reference's updates or the kernels', repeated until the beliefs settle.

PRL joins all pairs, so its jobs come in the template's own order.
"""

from collections.abc import Callable, Iterator
from functools import reduce
from operator import iadd

import numpy as np

from fastmatch.kernels.dense.relaxation import (
    EdgeBatch,
    PrlBeliefs,
    believe,
    gather_messages,
    to_log_potentials,
)
from fastmatch.model.inputs import Floats, Ints
from fastmatch.model.limits import Budget
from fastmatch.model.pairs.base import Pairs
from fastmatch.model.pairs.sparse import ChoicePairs
from fastmatch.reference.relaxation import relaxation
from fastmatch.solvers.assignment import assign_candidates, assign_densely, finished
from fastmatch.solvers.costs import Compiled, compiled
from fastmatch.solvers.job import Answer, Map, SolveJob, thread_map
from fastmatch.solvers.references import TABLES_IN_USE, along_order

MAX_ITERATIONS = 100
DEFAULT_BUDGET = 2e10
"""In pairwise costs, each of which an iteration reads once. There is always one iteration."""
TOLERANCE = 1e-6
"""The beliefs have converged when none changes by more than this."""
KEPT_BYTES = 600e6
"""Potentials beyond this are computed again in each iteration."""
BATCH_CELLS = 2**20
BATCHES_AT_ONCE = 16


def reference_memory(n_template: int, n_scene: int, band: int) -> float:
    return 8.0 * n_scene**2 * (n_template * (n_template - 1) / 2 + TABLES_IN_USE)


def kernel_memory(n_template: int, n_scene: int, band: int) -> float:
    kept = min(KEPT_BYTES, 4.0 * (n_template * n_scene) ** 2)
    return kept + 9.0 * BATCHES_AT_ONCE * n_scene**2 + 18.0 * n_template**2


def relax_by_reference(job: SolveJob) -> Answer:
    return _settle(job, relaxation(*along_order(job)), job.problem.energy)


def relax_by_kernels(job: SolveJob) -> Answer:
    def energy(labels: Ints) -> float:
        return compiled(job.problem).energy(job.order, job.band, labels)

    n_cells = (job.problem.n_template * job.problem.n_scene) ** 2 // 2
    with thread_map(min(job.threads, BATCHES_AT_ONCE, 1 + n_cells // BATCH_CELLS)) as each:
        return _settle(job, _kernel_updates(job, each), energy)


def _settle(
    job: SolveJob, updates: Iterator[tuple[Floats, float]], energy: Callable[[Ints], float]
) -> Answer:
    """`updates` gives the log beliefs and their largest change, at the start and after each."""
    (logs, _), change, iterations = next(updates), np.inf, 0
    n_cells = (job.problem.n_template * job.problem.n_scene) ** 2 / 2
    most = min(MAX_ITERATIONS, (DEFAULT_BUDGET if job.by_default else job.budget.limit) / n_cells)
    try:
        while iterations < most and change > TOLERANCE and not job.budget.expired:
            (logs, change), iterations = next(updates), iterations + 1
    except TimeoutError:
        pass
    labels = _decode(logs, job.problem.pairs, job.budget)
    reached = np.inf if labels is None else energy(labels)
    return Answer(
        labels if reached < np.inf else None,
        reached,
        optimal=False,
        beliefs=np.exp(logs),
        iterations=iterations,
        converged=change <= TOLERANCE,
    )


def _decode(logs: Floats, pairs: Pairs, budget: Budget) -> Ints | None:
    """The one-to-one labels of greatest joint belief: each node's own best, where they differ."""
    if isinstance(pairs, ChoicePairs):
        listed, real = pairs.candidates, pairs.chosen >= 0
        costs = np.full(len(listed.unary), np.inf)
        costs[pairs.chosen[real]] = -logs[real]
        chosen = finished(assign_candidates(listed, costs, budget))
        return None if chosen is None else chosen - listed.starts[:-1]
    labels: Ints = logs.argmax(axis=1)
    if len(set(labels.tolist())) == len(labels) and logs.max(axis=1).min() > -np.inf:
        return labels
    return assign_densely(-logs)


def _batch(arrays: Compiled, n_template: int, edges: Ints) -> EdgeBatch:
    n_scene, tables = arrays.n_scene, arrays.tables(edges)
    floors = tables.min(axis=(1, 2))
    floors[floors == np.inf] = 0.0
    to_log_potentials(tables.reshape(-1, n_scene**2), floors)
    np.exp(tables, out=tables)  # NumPy's is vectorised, and Numba's is not
    scratch = np.empty((2, n_scene)), np.empty((n_template, n_scene))
    return EdgeBatch(edges, tables, floors, *scratch, arrays.row())


def _kernel_updates(job: SolveJob, each: Map) -> Iterator[tuple[Floats, float]]:
    """Edges go in fixed batches, so the sums are the same on any number of threads."""
    arrays, unary = compiled(job.problem), job.problem.unary.copy()
    edges = np.column_stack(np.nonzero(~np.tri(len(unary), dtype=bool)))
    size = max(1, BATCH_CELLS // arrays.n_scene**2)
    starts = range(0, max(len(edges), 1), size)
    groups = [starts[k : k + BATCHES_AT_ONCE] for k in range(0, len(starts), BATCHES_AT_ONCE)]
    beliefs = PrlBeliefs(np.empty(unary.shape), np.zeros(unary.shape))
    kept: dict[int, EdgeBatch] = {}

    def messages(start: int) -> Floats:
        job.check_time()
        batch = kept.get(start)
        if batch is None:
            batch = _batch(arrays, len(unary), edges[start : start + size])
            if 8 * (start + size) * arrays.n_scene**2 <= KEPT_BYTES:
                kept[start] = batch
        out = np.empty(unary.shape)
        gather_messages(arrays.costs, batch, beliefs, out)
        return out

    total = np.zeros(unary.shape)
    while True:
        change = believe(total, unary, beliefs)
        yield beliefs.logs, change
        total = reduce(iadd, (part for group in groups for part in each(messages, group)))
