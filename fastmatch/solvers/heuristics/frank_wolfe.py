"""Frank-Wolfe descent over doubly stochastic matrices, as in Vogelstein et al.'s FAQ.

Where one matrix is nearly a shuffled copy of the other, single moves feel no pull towards the
answer until they are close to it, and this relaxation does.
"""

import numpy as np

from fastmatch.model.inputs import Floats
from fastmatch.model.pairs.flows import FlowPairs
from fastmatch.solvers.assignment import assign_densely
from fastmatch.solvers.incumbent import Incumbent, Slices

N_STEPS = 30
SMALLEST_STEP = 1e-3
STEP_WORK = 10_000
"""Look-ups' worth of time that Python takes for a step."""


def frank_wolfe(best: Incumbent, pairs: FlowPairs) -> Slices:
    """From the barycentre, offering each vertex that it heads for and the one nearest its end."""
    unary, budget = best.job.problem.unary, best.job.budget
    terms = list(zip(pairs.template, pairs.scene, strict=True))
    linear = np.where(unary < np.inf, unary, 0.0)
    soft = np.full(unary.shape, 1 / pairs.n_scene)
    pull: Floats = sum(flows @ soft @ distances.T for flows, distances in terms) + 0 * linear
    for _ in range(N_STEPS):
        labels = assign_densely(pull + unary)
        if labels is None:
            return
        best.offer(labels)
        direction, turn = -soft, -pull
        direction[best.nodes, labels] += 1
        for flows, distances in terms:
            turn += flows @ distances.T[labels]
        # Along the direction, the energy changes by slope * t + curvature * t**2 / 2.
        slope, curvature = np.vdot(pull + linear, direction), np.vdot(turn, direction)
        step = min(1.0, -slope / curvature) if curvature > 0 else float(slope + curvature / 2 < 0)
        soft += step * direction
        pull += step * turn
        budget.work += STEP_WORK + soft.size * (10 + len(terms) * pairs.n_template // 200)
        yield
        if step < SMALLEST_STEP:
            break
    labels = assign_densely(-soft)
    if labels is not None:
        best.offer(labels)
        best.hint = labels
