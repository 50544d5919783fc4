"""A problem as the local search sees it: candidates with finite costs, and their couplings."""

from typing import NamedTuple

import numpy as np

from fastmatch.kernels.costs.choices import Indices
from fastmatch.kernels.costs.flows import SparseFlowCosts
from fastmatch.kernels.heuristics.couplings import (
    Couplings,
    DenseMatrix,
    Listed,
    Products,
    SparseProducts,
    Surveyed,
)
from fastmatch.model.candidates import Candidates, largest_size
from fastmatch.model.inputs import Floats, Ints
from fastmatch.model.pairs.affinities import AffinityPairs
from fastmatch.model.pairs.flows import FlowPairs
from fastmatch.model.problem import Problem
from fastmatch.solvers.costs import compiled, largest_cost
from fastmatch.solvers.incumbent import Incumbent
from fastmatch.solvers.order import adjacency_lists

ROUNDING = 1e-12
ALL_LINKED = np.empty(0, np.int64)


class Landscape(NamedTuple):
    couplings: Couplings
    starts: Ints
    labels: Indices
    n_labels: int
    unary: Floats
    link_starts: Ints
    links: Ints
    tolerance: float
    listed: Candidates | None  # None: every pair is a candidate, and its label is its scene node
    costly: Ints  # the candidates for no partner that block moves; see `cool_with_gaps`

    def candidates_of(self, assignment: Ints) -> Ints:
        """-1 for a pair that is no candidate."""
        if self.listed is not None:
            return self.listed.find(np.arange(len(assignment)), assignment)
        return np.where(assignment >= 0, self.starts[:-1] + assignment, -1)

    def assignment_of(self, chosen: Ints) -> Ints:
        return chosen - self.starts[:-1] if self.listed is None else self.listed.partners[chosen]


def landscape_of(best: Incumbent, listed: Candidates | None, ceiling: float) -> Landscape:
    """With no finite cost above `ceiling`, but for products of flows and distances."""
    problem = best.job.problem
    if listed is None:
        return _all_pairs(problem, abs(best.energy) if best.energy < np.inf else 0.0, ceiling)
    if ceiling < np.inf:
        return _from_lists(listed.capped(ceiling))
    if "landscape" not in problem.prepared:
        problem.prepared["landscape"] = _from_lists(listed)
    landscape: Landscape = problem.prepared["landscape"]
    return landscape


def _finite(costs: Floats, penalty: float) -> Floats:
    return np.minimum(costs, penalty) if costs.max(initial=0) > penalty else costs


def _from_lists(listed: Candidates) -> Landscape:
    """What is forbidden costs more than a node could gain by it."""
    arcs, largest = listed.arcs, listed.largest
    penalty = 4 * largest * (2 + np.diff(arcs.starts).max())
    neighbours = np.zeros(listed.n_template, np.int64)
    np.bitwise_or.at(neighbours, arcs.near, 1 << (arcs.far & 63))
    return Landscape(
        Listed(listed.offsets, listed.others, _finite(listed.weights, penalty), neighbours),
        listed.starts,
        listed.labels,
        int(listed.labels[-1]) + 1,
        _finite(listed.unary, penalty),
        arcs.starts,
        arcs.far,
        ROUNDING * largest,
        listed,
        _costly(listed),
    )


def _costly(listed: Candidates) -> Ints:
    """Those dearer than any one other cost; but none if most pairs of nodes could swap."""
    real, last = listed.partners >= 0, listed.starts[1:] - 1
    n_partners = int(listed.labels[-1]) + 1 - listed.n_template
    if 2 * real.sum() > listed.n_template * n_partners:
        return last[:0]
    return last[listed.unassigned > largest_size(listed.unary[real], listed.weights)]


def _all_pairs(problem: Problem, energy: float, ceiling: float) -> Landscape:
    pairs, n_template, n_scene = problem.pairs, problem.n_template, problem.n_scene
    largest = max(largest_cost(problem, ceiling), energy / n_template)
    penalty, link_starts, links = 4 * largest * (1 + n_template), ALL_LINKED, ALL_LINKED
    # An induced graph has costs on the pairs that it does not link, too.
    if pairs.links is not None and not getattr(pairs, "extra_cost", 0):
        link_starts, links = adjacency_lists(n_template, pairs.links)
    arrays = compiled(problem)
    couplings: Couplings
    if isinstance(pairs, FlowPairs):
        couplings = Products(pairs.template, pairs.scene, np.empty(n_scene))
    elif isinstance(pairs, AffinityPairs):
        costs = pairs.costs if pairs.largest <= ceiling else np.minimum(pairs.costs, ceiling)
        couplings = DenseMatrix(costs.reshape(n_template * n_scene, -1))
    elif isinstance(arrays.costs, SparseFlowCosts):
        couplings = SparseProducts(arrays.costs, n_scene)
    else:
        couplings = Surveyed(arrays.costs, n_scene, link_starts, links, penalty, arrays.row())
    return Landscape(
        couplings,
        np.arange(n_template + 1) * n_scene,
        np.tile(np.arange(n_scene, dtype=np.uint32), n_template),
        n_scene,
        _finite(problem.unary.ravel(), penalty),
        link_starts,
        links,
        ROUNDING * largest,
        None,
        np.empty(0, np.int64),
    )
