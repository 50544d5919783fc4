"""Frank-Wolfe descent over doubly stochastic matrices, as in Vogelstein et al.'s FAQ.

Where one matrix is nearly a shuffled copy of the other, single moves feel no pull towards the
answer until they are close to it, and this relaxation does.
"""

import numpy as np

from fastmatch.model.inputs import Floats
from fastmatch.model.pairs.flows import FlowPairs, SparseFlowPairs, as_dense
from fastmatch.solvers.assignment import assign_in_slices
from fastmatch.solvers.incumbent import Incumbent, Slices
from fastmatch.solvers.job import PRODUCTS_A_LOOKUP, row_slices

N_STEPS = 30
SMALLEST_STEP = 1e-3
STEP_WORK = 10_000
"""Look-ups' worth of time that Python takes for a step."""


def frank_wolfe(best: Incumbent, pairs: FlowPairs | SparseFlowPairs) -> Slices:
    """From the barycentre, offering each vertex that it heads for and the one nearest its end."""
    unary, budget = best.job.problem.unary, best.job.budget
    terms = list(zip(pairs.template, pairs.scene, strict=True))
    linear = np.where(unary < np.inf, unary, 0.0)
    soft = np.full(unary.shape, 1 / pairs.n_scene)
    pull: Floats = np.zeros(unary.shape)
    for flows, distances in terms:
        pull += np.outer(flows.sum(axis=1), distances.sum(axis=1) / pairs.n_scene)
    for _ in range(N_STEPS):
        labels = yield from assign_in_slices(pull + unary, budget)
        if labels is None:
            return
        best.offer(labels)
        direction, turn = -soft, -pull
        direction[best.nodes, labels] += 1
        for flows, distances in terms:
            moved = distances.T[labels]
            work_a_row = flows.size * moved.size // pairs.n_template**2
            for rows in row_slices(len(turn), work_a_row // PRODUCTS_A_LOOKUP, budget):
                turn[rows] += as_dense(flows[rows] @ moved)
                yield
        # Along the direction, the energy changes by slope * t + curvature * t**2 / 2.
        slope, curvature = np.vdot(pull + linear, direction), np.vdot(turn, direction)
        step = min(1.0, -slope / curvature) if curvature > 0 else float(slope + curvature / 2 < 0)
        soft += step * direction
        pull += step * turn
        budget.work += STEP_WORK + soft.size * 3
        yield
        if step < SMALLEST_STEP:
            break
    labels = yield from assign_in_slices(-soft, budget)
    if labels is not None:
        best.offer(labels)
        best.hint = labels
