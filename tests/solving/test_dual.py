"""The dual bound: the reference against brute force, and the kernel against the reference."""

from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from problems import all_energies, sparse

import fastmatch as fm
from fastmatch.kernels.dual import ascent
from fastmatch.reference import dual as reference
from fastmatch.solvers.dual.branching import graph_of, scratch_for


def open_problem(rng, n_template=4, n_scene=4):
    """Nothing is forbidden or forced, so a sweep removes no candidate."""
    pairs = np.argwhere(
        (rng.random((n_template, n_scene)) < 0.7) | np.eye(n_template, n_scene, 0, bool)
    )
    edges = rng.integers(0, len(pairs), (rng.integers(1, len(pairs) ** 2), 2))
    unary, pairwise = rng.normal(size=len(pairs)), rng.normal(size=len(edges))
    return fm.Problem.from_sparse((n_template, n_scene), pairs, unary, edges, pairwise, 0.5)


def fresh_dual(listed, prices):
    graph = graph_of(listed)
    messages, beliefs = np.zeros(len(graph.spans)), np.empty(len(listed.unary))
    return graph, ascent.Dual(listed.unary.copy(), messages, prices, beliefs), scratch_for(listed)


@pytest.mark.parametrize("seed", range(20))
def test_sweeps_equal_the_reference_which_rises_to_a_true_bound(seed):
    rng = np.random.default_rng(seed)
    problem = open_problem(rng)
    listed, optimum = problem.candidates, all_energies(problem, "complete", range(4)).min()
    own, labels = np.split(np.arange(len(listed.unary)), listed.starts[1:-1]), listed.labels
    prices = rng.exponential(0.2, labels[-1] + 1)
    pairwise = {
        (i, j): np.where(labels[c] == labels[d], np.inf, listed.between(c, d))
        for i, j in zip(listed.arcs.near, listed.arcs.far, strict=True)
        for c, d in [np.ix_(own[i], own[j])]
    }
    priced = [listed.unary[c] + prices[labels[c]] for c in own]
    messages = {(i, j): np.zeros(len(own[i])) for i, j in pairwise}
    (graph, dual, scratch), last = fresh_dual(listed, prices), -np.inf
    for forward in (True, False) * 3:
        bound = reference.sweep(priced, pairwise, messages, forward) - prices.sum()
        assert last - 1e-12 <= bound <= optimum + 1e-12
        assert ascent.sweep(graph, dual, forward, np.inf, 1.0, scratch) == pytest.approx(bound)
        assert_allclose(dual.messages, np.concatenate([[], *messages.values()]), atol=1e-12)
        last = bound


def test_ascent_removes_no_candidate_of_an_assignment_below_the_cutoff():
    rng, removed = np.random.default_rng(0), 0
    for _ in range(300):
        problem = sparse(rng, 4, 5, 0)
        listed, energies = problem.candidates, all_energies(problem, "complete", range(4))
        if energies.min() == np.inf:
            continue
        cutoff, bound = energies.min() + rng.choice([1e-9, 0.5, 3]), listed.floor - 1
        graph, dual, scratch = fresh_dual(listed, np.zeros(listed.labels[-1] + 1))
        for _ in range(4):
            bound = ascent.ascend(graph, dual, bound, cutoff, 0.7, scratch)
            assert bound <= energies.min() + 1e-12
        for assignment in np.argwhere(energies < cutoff):
            chosen = listed.find(np.arange(4), np.where(assignment == 5, -1, assignment))
            assert (dual.unary[chosen] < np.inf).all()
        removed += ((dual.unary == np.inf) & (listed.unary < np.inf)).sum()
    assert removed > 300


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_proofs_do_not_depend_on_the_unit_of_cost(scale):
    rng = np.random.default_rng(1)
    pairs, edges = np.argwhere(np.ones((7, 7))), np.argwhere(np.tri(49, k=-1))
    every = np.array(list(permutations(range(7)))) + 7 * np.arange(7)
    for _ in range(10):
        table = np.tril(rng.normal(size=(49, 49))) * scale
        problem = fm.Problem.from_sparse((7, 7), pairs, table.diagonal(), edges, table[*edges.T])
        found = fm.solve(problem)
        assert found.optimal
        optimum = table[every[:, :, None], every[:, None]].sum(axis=(1, 2)).min()
        assert found.energy == pytest.approx(optimum, rel=1e-12, abs=0)
