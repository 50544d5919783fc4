"""A search's result, in the problem's own labels and energies."""

import numpy as np

from fastmatch.kernels.costs.tables import Tables
from fastmatch.kernels.search.explore import TIE
from fastmatch.solvers.costs import compiled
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
    return Answer(
        labels, energy, proven, energy if proven else lowest + _floor(search), search.work
    )


def _was_blurred(search: Search, energy: float) -> bool:
    """Whether a hugely negative cost, which the answer does not use, rounded the others away."""
    rounding = (1 - TIE) * search.best.energy
    if rounding <= VISIBLE * abs(energy):
        return False
    costs, unary, *_ = compiled(search.job.problem)
    sizes = abs(np.append(unary, costs.tables if isinstance(costs, Tables) else []))
    sizes = sizes[(sizes > 0) & (sizes < np.inf)]
    return len(sizes) > 0 and bool(rounding > VISIBLE * np.quantile(sizes, 0.25, method="lower"))


def _floor(search: Search) -> float:
    """What the search's costs lack of the problem's, in every assignment."""
    costs, floors, job = search.space.arrays.costs, search.space.unary_floors, search.job
    if isinstance(costs, Tables):
        steps = np.diff(job.order.argsort()[job.problem.pairs.links], axis=1).ravel()
        floors = np.append(floors, costs.floors[abs(steps) <= job.band])
    return float(floors.sum() - (1 - SAFE) * abs(floors).sum())
