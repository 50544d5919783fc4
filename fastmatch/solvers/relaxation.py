"""PRL: one loop to convergence, around the reference's update or the kernels'."""

from collections.abc import Callable
from itertools import combinations
from typing import TypeAlias

import numpy as np

from fastmatch.kernels.costs.queries import fill_table
from fastmatch.kernels.dense.relaxation import NEGLIGIBLE, Beliefs, Potentials, add_messages
from fastmatch.model.inputs import Floats, Ints
from fastmatch.reference.relaxation import log_sum_exp, relaxation
from fastmatch.solvers.costs import Compiled, compiled
from fastmatch.solvers.job import Answer, Job, Map, thread_map
from fastmatch.solvers.references import TABLES_IN_USE, along_order

MAX_ITERATIONS = 100
TOLERANCE = 1e-6
"""The beliefs have converged when none changes by more than this."""
KEPT_BYTES = 600e6
"""Potentials beyond this are computed again in each iteration."""
BATCH_CELLS = 2**20

Update: TypeAlias = Callable[[Floats], Floats]


def reference_memory(n_template: int, n_scene: int, band: int) -> float:
    return 8.0 * n_scene**2 * (n_template * (n_template - 1) / 2 + TABLES_IN_USE)


def kernel_memory(n_template: int, n_scene: int, band: int) -> float:
    return min(KEPT_BYTES, 4.0 * (n_template * n_scene) ** 2) + 8.0 * 8 * n_scene**2


def relax_by_reference(job: Job) -> Answer:
    return _relax(job, relaxation(*along_order(job)), _reference_energy)


def relax_by_kernels(job: Job) -> Answer:
    n_cells = (job.problem.n_template * job.problem.n_scene) ** 2 // 2
    with thread_map(min(job.threads, 1 + n_cells // BATCH_CELLS)) as each:
        return _relax(job, _kernel_update(job, each), _kernel_energy)


def _reference_energy(job: Job, labels: Ints) -> float:
    return job.problem.energy(labels[job.order.argsort()])


def _kernel_energy(job: Job, labels: Ints) -> float:
    return compiled(job.problem).energy(job.order, job.band, labels)


def _relax(job: Job, update: Update, energy: Callable[[Job, Ints], float]) -> Answer:
    logs, iterations, converged = _normalised(-job.problem.unary[job.order]), 0, False
    beliefs = np.exp(logs)
    while iterations < MAX_ITERATIONS and not converged and not job.deadline.passed:
        try:
            logs = _normalised(update(logs))
        except TimeoutError:
            break
        previous, beliefs = beliefs, np.exp(logs)
        iterations, converged = iterations + 1, bool(abs(beliefs - previous).max() <= TOLERANCE)
    labels = _decode(logs)
    found = Answer(labels, np.inf if labels is None else energy(job, labels), optimal=False)
    return found._replace(
        beliefs=beliefs[job.order.argsort()], iterations=iterations, converged=converged
    )


def _normalised(logs: Floats) -> Floats:
    """A node with no feasible label keeps beliefs of 0."""
    totals = log_sum_exp(logs, axis=1)
    return logs - np.where(np.isinf(totals), 0, totals)[:, None]


def _decode(logs: Floats) -> Ints | None:
    """The one-to-one labels of greatest joint belief: each node's own best, where they differ."""
    labels = logs.argmax(axis=1)
    if len(set(labels.tolist())) == len(labels) and logs.max(axis=1).min() > -np.inf:
        return labels
    from scipy.optimize import linear_sum_assignment  # slow to import, and seldom needed

    try:
        return linear_sum_assignment(-logs)[1].astype(np.int64)
    except ValueError:
        return None


def _exp_or_zero(logs: Floats, out: Floats) -> Floats:
    np.exp(np.maximum(logs, np.log(NEGLIGIBLE) - 1, out=out), out=out)
    np.putmask(out, out < NEGLIGIBLE, 0.0)
    return out


def _potentials(arrays: Compiled, edges: Ints) -> Potentials:
    tables, row = np.empty((len(edges), arrays.n_scene, arrays.n_scene)), arrays.row()
    for table, (i, j) in zip(tables, edges.tolist(), strict=True):
        fill_table(arrays.costs, i, j, row, table)
    floors = np.nan_to_num(tables.min(axis=(1, 2)), posinf=0.0)
    np.subtract(floors[:, None, None], tables, out=tables)
    return Potentials(edges, _exp_or_zero(tables, tables), floors)


def _kernel_update(job: Job, each: Map) -> Update:
    """Edges go in fixed batches, so the sums are the same on any number of threads."""
    arrays, n_scene, inverse = compiled(job.problem), job.problem.n_scene, job.order.argsort()
    edges = np.array(list(combinations(range(len(inverse)), 2)), np.int64).reshape(-1, 2)
    size = max(1, BATCH_CELLS // n_scene**2)
    kept: dict[int, Potentials] = {}

    def update(logs_along_order: Floats) -> Floats:
        logs = logs_along_order[inverse]
        beliefs = Beliefs(logs, _exp_or_zero(logs, np.empty_like(logs)))

        def messages(start: int) -> Floats:
            job.check_time()
            potentials = kept.get(start) or _potentials(arrays, edges[start : start + size])
            if 8 * (start + size) * n_scene**2 <= KEPT_BYTES:
                kept[start] = potentials
            sums, out = np.empty((2, n_scene)), np.zeros(logs.shape)
            add_messages(arrays.costs, potentials, beliefs, arrays.row(), sums, out)
            return out

        total, starts = -job.problem.unary, range(0, len(edges), size)
        for first in range(0, len(starts), 64):  # bounds the results that wait to be summed
            total = sum(each(messages, starts[first : first + 64]), total)
        return total[job.order]

    return update
