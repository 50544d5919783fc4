"""A search's result, in the problem's own labels and energies."""

import numpy as np

from fastmatch.model.solution import TIE
from fastmatch.solvers.costs import compiled, cost_sizes
from fastmatch.solvers.job import Answer
from fastmatch.solvers.search.search import SAFE, Search

VISIBLE = 1e-9
"""Rounding above this part of a typical cost could hide a real difference."""


def conclude(search: Search) -> Answer:
    job, labels, proven = search.job, search.best.labels, search.proven
    energy, lowest = np.inf, search.edge_bound + search.unary_bound
    if labels is not None:
        labels = labels if search.space.scene_order is None else search.space.scene_order[labels]
        energy = compiled(job.problem).energy(job.order, job.band, labels)
        if proven and _was_blurred(search, energy):
            proven, lowest = False, search.best.energy * SAFE
    bound = energy if proven else lowest + search.floor[0] - (1 - SAFE) * search.floor[1]
    return Answer(labels, energy, proven, bound, job.budget.work)


def _was_blurred(search: Search, energy: float) -> bool:
    """Whether a hugely negative cost, which the answer does not use, rounded the others away."""
    rounding = TIE * search.best.energy
    if rounding <= VISIBLE * abs(energy):
        return False
    problem = search.job.problem
    sizes = np.append(abs(compiled(problem).unary), cost_sizes(problem))
    sizes = sizes[(sizes > 0) & (sizes < np.inf)]
    return len(sizes) > 0 and bool(rounding > VISIBLE * np.quantile(sizes, 0.25, method="lower"))
