"""Bounds that take one linear assignment, which is also offered as an answer."""

import numpy as np

from fastmatch.model.pairs.flows import FlowPairs
from fastmatch.solvers.assignment import assign_candidates, assign_densely
from fastmatch.solvers.incumbent import TIE, Incumbent, Slices

WORK_A_CELL = 10


def assign_linearly(best: Incumbent) -> Slices:
    """The best assignment for the unary costs alone, with every link at its cheapest."""
    listed = best.job.problem.listed()
    chosen = assign_candidates(listed, listed.unary)
    best.job.budget.work += WORK_A_CELL * len(listed.unary)
    if chosen is None:
        best.bound(np.inf)
    else:
        terms = np.append(listed.unary[chosen], listed.arcs.floors / 2)
        best.offer(listed.partners[chosen])
        best.bound(float(terms.sum()), TIE * float(abs(terms).sum()))
    yield


def gilmore_lawler(best: Incumbent, pairs: FlowPairs) -> Slices:
    """Node i at a costs at least its flows, ascending, times a's distances, descending."""
    unary, rounding = best.job.problem.unary, 0.0
    costs = unary.copy()
    for flows, distances in zip(pairs.template, pairs.scene, strict=True):
        padded = np.pad(flows, [(0, 0), (0, pairs.n_scene - pairs.n_template)])
        rising, falling = (
            np.sort(rows[np.eye(len(rows), pairs.n_scene) == 0].reshape(len(rows), -1))
            for rows in (padded, -distances)
        )
        costs -= rising @ falling.T / 2
        rounding += TIE * float(abs(rising).sum(axis=0) @ abs(falling).max(axis=0))
    labels = assign_densely(costs)
    best.job.budget.work += WORK_A_CELL * costs.size
    if labels is None:
        best.bound(np.inf)
    else:
        terms = costs[best.nodes, labels]
        best.offer(labels)
        best.bound(float(terms.sum()), rounding + TIE * float(abs(terms).sum()))
    yield
