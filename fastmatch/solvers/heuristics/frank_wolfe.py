"""Frank-Wolfe descent over doubly stochastic matrices, as in Vogelstein et al.'s FAQ.

Where one matrix is nearly a shuffled copy of the other, single moves feel no pull towards the
answer until they are close to it, and this relaxation does. In a large problem it also moves all
nodes at once for the price of a matrix product.
"""

from collections.abc import Generator

import numpy as np

from fastmatch.model.inputs import Floats, Ints
from fastmatch.model.pairs.flows import FlowPairs, SparseFlowPairs, as_dense
from fastmatch.solvers.assignment import assign_in_slices
from fastmatch.solvers.incumbent import Incumbent, Slices
from fastmatch.solvers.job import PRODUCTS_A_LOOKUP, row_slices

N_STEPS = 30
SMALLEST_STEP = 1e-3
STEP_WORK = 10_000
"""Look-ups' worth of time that Python takes for a step."""
KEPT = 0.02, 0.5
"""A restart lies between these parts of the way from the barycentre to the incumbent."""


def frank_wolfe(best: Incumbent, pairs: FlowPairs | SparseFlowPairs) -> Slices:
    """One descent from the barycentre."""
    yield from _Relaxation(best, pairs).descend()


def iterated_frank_wolfe(best: Incumbent, pairs: FlowPairs | SparseFlowPairs) -> Slices:
    """Descents from points between the barycentre and the incumbent, without end."""
    rng = np.random.default_rng(best.job.seed)
    while best.assignment is not None:
        point = _Relaxation(best, pairs)
        direction, turn = yield from point.towards(best.assignment)
        point.move(direction, turn, np.exp(rng.uniform(*np.log(KEPT))))
        yield from point.descend()


class _Relaxation:
    """A soft assignment, at first the barycentre, and the gradient of its pairwise energy."""

    def __init__(self, best: Incumbent, pairs: FlowPairs | SparseFlowPairs) -> None:
        self.best, self.budget, self.unary = best, best.job.budget, best.job.problem.unary
        self.terms = list(zip(pairs.template, pairs.scene, strict=True))
        self.soft = np.full(self.unary.shape, 1 / pairs.n_scene)
        self.pull = np.zeros(self.unary.shape)
        for flows, distances in self.terms:
            self.pull += np.outer(flows.sum(axis=1), distances.sum(axis=1) / pairs.n_scene)

    def towards(self, labels: Ints) -> Generator[None, None, tuple[Floats, Floats]]:
        """How the soft assignment and the gradient change on the way to a vertex."""
        direction, turn = -self.soft, -self.pull
        direction[self.best.nodes, labels] += 1
        for flows, distances in self.terms:
            moved = distances.T[labels]
            work_a_row = flows.size * moved.size // len(labels) ** 2 // PRODUCTS_A_LOOKUP
            for rows in row_slices(len(turn), work_a_row, self.budget):
                turn[rows] += as_dense(flows[rows] @ moved)
                yield
        self.budget.work += STEP_WORK + 3 * direction.size
        return direction, turn

    def move(self, direction: Floats, turn: Floats, step: float) -> None:
        self.soft += step * direction
        self.pull += step * turn

    def descend(self) -> Slices:
        """Offers each vertex that it heads for, and the one nearest its end."""
        best, linear = self.best, np.where(self.unary < np.inf, self.unary, 0.0)
        for _ in range(N_STEPS):
            labels = yield from assign_in_slices(self.pull + self.unary, self.budget)
            if labels is None:
                return
            best.offer(labels)
            direction, turn = yield from self.towards(labels)
            # Along the direction, the energy changes by slope * t + curvature * t**2 / 2.
            slope = float(np.vdot(self.pull + linear, direction))
            curvature = float(np.vdot(turn, direction))
            step = min(1.0, -slope / curvature) if curvature > 0 else float(curvature < -2 * slope)
            self.move(direction, turn, step)
            if step < SMALLEST_STEP:
                break
        labels = yield from assign_in_slices(-self.soft, self.budget)
        if labels is not None:
            best.offer(labels)
            best.hint = labels
