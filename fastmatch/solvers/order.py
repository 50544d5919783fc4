"""The order in which template nodes are joined into a band, or placed by the search."""

from typing import Any

import numpy as np

from fastmatch.kernels.costs.order import farthest_first
from fastmatch.kernels.graphs.order import fill_plan
from fastmatch.model.inputs import Ints
from fastmatch.model.methods import as_order
from fastmatch.model.problem import Problem
from fastmatch.solvers.costs import compiled
from fastmatch.solvers.job import SolveJob

PROBED_SCENES = range(400, 2**14)
"""In a smaller scene a probe saves too little, and in a larger one it costs too much."""


def choose_order(problem: Problem, method: str, order: object, rng: Any) -> Ints:
    """The caller's order, the paper's sampled one, or by default a good one."""
    if order is None:
        return default_order(problem, method)
    if isinstance(order, str) and order == "sampled":
        return np.random.default_rng(0 if rng is None else rng).permutation(problem.n_template)
    return as_order(order, problem.n_template)


def default_order(problem: Problem, method: str) -> Ints:
    pairs, count = problem.pairs, problem.n_template
    if method == "prl":
        return np.arange(count)
    if pairs.positions is not None:
        order = np.empty(count, np.int64)
        farthest_first(pairs.positions, np.empty(count), order)
        return order
    # A band over the caller's costs must keep the edges that the caller laid out along 0, 1, ...
    if pairs.links is None or (pairs.kind != "graph" and method != "complete"):
        return np.arange(count)
    return most_linked_first(count, pairs.links)


def most_linked_first(count: int, links: Ints) -> Ints:
    """The order of the subgraph search, which closes cycles early, from the most linked node."""
    if len(links) == count * (count - 1) // 2:
        return np.arange(count)
    (starts, far), rows = adjacency_lists(count, links), np.empty((7, count), np.int64)
    fill_plan(starts, 2 * far, (-np.diff(starts)).argsort(kind="stable"), 0, rows)
    return np.array(rows[0])


def adjacency_lists(count: int, links: Ints) -> tuple[Ints, Ints]:
    """Where each node's neighbours start, and those neighbours, with links taken both ways."""
    near, far = np.unique(np.vstack([links, links[:, ::-1]]), axis=0).T
    return near.searchsorted(np.arange(count + 1)), far.copy()


def is_rarer_backwards(job: SolveJob) -> bool:
    """Whether fewer scene pairs fit a band's last two edges than its first two, by a sample."""
    problem, order = job.problem, job.order
    if not (2 <= job.band < len(order) - 1 and problem.n_scene in PROBED_SCENES):
        return False
    if problem.node_costs is not None:
        return False
    end_edges = order[np.array([(0, 1), (0, 2), (-1, -2), (-1, -3)])]
    tables = compiled(problem).tables(end_edges, n_rows=12)
    sample = tables.ravel()[::17]
    cheap = np.partition(sample, len(sample) // 32)[len(sample) // 32]
    fits = (tables <= cheap).sum(axis=2)
    return bool(fits[2] @ fits[3] < fits[0] @ fits[1])
