"""Brute force against the references, and the references against every other backend."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import BANDS, KINDS, all_energies, points, segments, tables, tiny_problems
from scipy.special import logsumexp

import fastmatch as fm
from fastmatch.dispatch import MARGINALISERS, SOLVERS
from fastmatch.solvers import dense, relaxation

EXACT = [entry for entry in SOLVERS if entry[0] != "prl"] + [(name, "auto") for name in BANDS]


@pytest.mark.parametrize(("method", "backend"), EXACT)
@pytest.mark.parametrize("kind", KINDS)
def test_optimum_equals_brute_force(kind, method, backend):
    for problem, order in tiny_problems(kind, 25):
        energies = all_energies(problem, method, order)
        found = fm.solve(problem, method, backend=backend, order=order)
        assert found.optimal
        assert (
            found.lower_bound == found.energy == pytest.approx(energies.min(), rel=1e-10, abs=1e-12)
        )
        assert_array_equal(found.order, order)
        if energies.min() == np.inf:
            assert (found.assignment == -1).all()
        else:
            assert energies[tuple(found.assignment)] == pytest.approx(
                found.energy, rel=1e-10, abs=1e-12
            )
            energy = problem.energy(found.assignment, method, order=order)
            assert energy == pytest.approx(found.energy, rel=1e-10, abs=1e-12)


@pytest.mark.parametrize("backend", MARGINALISERS)
@pytest.mark.parametrize("method", BANDS)
@pytest.mark.parametrize("kind", KINDS)
def test_max_marginals_equal_brute_force(kind, method, backend):
    for problem, order in tiny_problems(kind, 12):
        energies, axes = all_energies(problem, method, order), set(range(len(order)))
        expected = [-energies.min(tuple(axes - {i}))[: problem.n_scene] for i in sorted(axes)]
        found = fm.max_marginals(problem, method, backend=backend, order=order)
        assert_allclose(found, expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("n_scene", [8, 9, 15, 17, 26, 33, 41])
@pytest.mark.parametrize("method", BANDS)
def test_dense_equals_reference_at_awkward_sizes(method, n_scene):
    problem = segments(np.random.default_rng(n_scene), 6, n_scene, 20)
    ours, reference = (fm.solve(problem, method, backend=name) for name in ("dense", "numpy"))
    assert_array_equal(ours.assignment, reference.assignment)
    assert ours.energy == pytest.approx(reference.energy)
    assert_allclose(*(fm.max_marginals(problem, method, backend=name) for name in MARGINALISERS))


@pytest.mark.parametrize("method", BANDS)
def test_dense_is_the_same_in_pieces_and_on_threads(method, monkeypatch):
    problem = tables(np.random.default_rng(1), 7, 19, 0)
    whole = fm.max_marginals(problem, method, threads=1)
    monkeypatch.setitem(dense.THREAD_CELLS, BANDS[method], 1)
    monkeypatch.setitem(dense.CALL_CELLS, BANDS[method], 19 ** BANDS[method] * 4)
    assert_array_equal(fm.max_marginals(problem, method, threads=3), whole)


@pytest.mark.parametrize(("method", "backend"), [e for e in EXACT if e[0] in BANDS])
def test_a_band_may_reuse_scene_nodes(method, backend):
    rng = np.random.default_rng(2)
    for n_scene in range(1, 5):
        problem = fm.Problem.from_points(rng.random((6, 2)), rng.random((n_scene, 2)))
        found = fm.solve(problem, method, backend=backend, order=range(6))
        assert np.isfinite(found.energy) == (n_scene > BANDS[method])
        assert found.energy == pytest.approx(all_energies(problem, method, range(6)).min())


def test_prl_reference_follows_the_equations(monkeypatch):
    monkeypatch.setattr(relaxation, "MAX_ITERATIONS", 3)
    problem = segments(np.random.default_rng(3), 4, 6, 10)
    phi = np.exp(-problem.unary)
    beliefs = phi / phi.sum(1, keepdims=True)
    for _ in range(3):
        new = phi.copy()
        for i, j, a in np.ndindex(4, 4, 6):
            new[i, a] *= 1 if i == j else np.exp(-problem.pairwise(i, j)[a]) @ beliefs[j]
        beliefs = new / new.sum(1, keepdims=True)
    found = fm.solve(problem, "prl", backend="numpy")
    assert_allclose(found.beliefs, beliefs)
    assert (found.iterations, found.converged, found.optimal) == (3, False, False)


@pytest.mark.parametrize("kind", KINDS)
def test_prl_kernels_equal_the_reference(kind, monkeypatch):
    monkeypatch.setattr(relaxation, "MAX_ITERATIONS", 6)  # on a tie, more would amplify rounding
    for problem, _ in tiny_problems(kind, 20):
        ours, reference = (fm.solve(problem, "prl", backend=name) for name in ("dense", "numpy"))
        assert_allclose(ours.beliefs, reference.beliefs, atol=1e-7)
        assert ours.iterations == reference.iterations
        assert ours.energy == pytest.approx(problem.energy(ours.assignment), rel=1e-10, abs=1e-12)


@pytest.mark.parametrize("backend", ["numpy", "dense"])
def test_prl_survives_costs_that_underflow(backend):
    rng = np.random.default_rng(4)
    scene = rng.uniform(0, 1000, (12, 2))
    problem = fm.Problem.from_points(rng.normal(scene[:6], 5), scene, covariance=1e-3)
    found = fm.solve(problem, "prl", backend=backend)
    assert found.converged
    assert_array_equal(found.assignment, range(6))
    assert_allclose(logsumexp(np.log(found.beliefs.clip(1e-300)), axis=1), 0, atol=1e-9)


def test_prl_is_the_same_when_potentials_are_not_kept(monkeypatch):
    problem = points(np.random.default_rng(5), 6, 20, 2)
    kept = fm.solve(problem, "prl", threads=1)
    monkeypatch.setattr(relaxation, "BATCH_CELLS", 800)
    monkeypatch.setattr(relaxation, "KEPT_BYTES", 15_000)
    one, three = (fm.solve(problem, "prl", threads=threads) for threads in (1, 3))
    assert_array_equal(one.beliefs, three.beliefs)
    assert_allclose(one.beliefs, kept.beliefs, atol=1e-9)
    assert len(set(kept.assignment)) == 6
