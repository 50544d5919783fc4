"""Bounds that take one linear assignment, which is also offered as an answer."""

from collections.abc import Generator

import numpy as np

from fastmatch.model.inputs import Floats
from fastmatch.model.limits import Budget
from fastmatch.model.pairs.flows import FlowPairs
from fastmatch.model.solution import TIE
from fastmatch.solvers.assignment import assign_candidates, assign_in_slices
from fastmatch.solvers.incumbent import Incumbent, Slices
from fastmatch.solvers.job import PRODUCTS_A_LOOKUP, row_slices


def assign_linearly(best: Incumbent) -> Slices:
    """The best assignment for the unary costs alone, with every link at its cheapest."""
    listed, budget = best.job.problem.listed(), best.job.budget
    chosen = yield from assign_candidates(listed, listed.unary, budget)
    if chosen is None:
        best.bound(np.inf)
    else:
        terms = np.append(listed.unary[chosen], listed.arcs.floors / 2)
        best.offer(listed.partners[chosen])
        if not budget.expired:
            best.bound(float(terms.sum()), TIE * float(abs(terms).sum()))
    yield


def gilmore_lawler(best: Incumbent, pairs: FlowPairs) -> Slices:
    """Node i at a costs at least its flows, ascending, times a's distances, descending."""
    costs, budget, rounding = best.job.problem.unary.copy(), best.job.budget, 0.0
    for flows, distances in zip(pairs.template, pairs.scene, strict=True):
        rising = yield from _sorted_rows(flows, pairs.n_scene, budget)
        falling = (yield from _sorted_rows(distances, pairs.n_scene, budget))[:, ::-1].copy()
        for rows in row_slices(len(rising), falling.size // PRODUCTS_A_LOOKUP, budget):
            costs[rows] += rising[rows] @ falling.T / 2
            yield
        rounding += TIE * float(abs(rising).sum(axis=0) @ abs(falling).max(axis=0))
    if (least := costs.min(axis=1)).max() < np.inf:
        best.bound(float(least.sum()), rounding + TIE * float(abs(least).sum()))
    labels = yield from assign_in_slices(costs, budget)
    if labels is None:
        best.bound(np.inf)
    else:
        terms = costs[best.nodes, labels]
        best.offer(labels)
        best.bound(float(terms.sum()), rounding + TIE * float(abs(terms).sum()))
    yield


def _sorted_rows(matrix: Floats, width: int, budget: Budget) -> Generator[None, None, Floats]:
    """Each row off the diagonal, filled with 0 to `width` - 1 entries."""
    padded = np.pad(matrix, [(0, 0), (0, width - len(matrix))])
    np.fill_diagonal(padded, np.inf)
    for rows in row_slices(len(padded), 2 * width, budget):
        padded[rows].sort()
        yield
    return padded[:, :-1]
