"""The pruned search: exact, pruning, honest when cut short, and the same on any threads."""

import _thread
import threading
import time

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from problems import BANDS, KINDS, distances, lattice, points, segments, tables, tiny_problems
from scipy.optimize import linear_sum_assignment

import fastmatch as fm
from fastmatch.generators import planted_graph, planted_points, planted_segments
from fastmatch.solvers.search import passes, space, strategy

MODELS = [*BANDS, "complete"]


@pytest.fixture
def every_stage(monkeypatch):
    """Slices so short that tiny problems go through every pass, twins, workers and trees."""
    monkeypatch.setattr(strategy, "FIRST_SLICE", 64)
    monkeypatch.setattr(strategy, "TURN_WORK", 1)
    monkeypatch.setattr(strategy, "DEAR_PASS", 0)
    monkeypatch.setattr(strategy, "PATIENCE", 0)
    monkeypatch.setattr(strategy, "PROBE", 64)
    monkeypatch.setattr(strategy, "LARGEST_SLICE", 2048)
    monkeypatch.setattr(strategy, "SPLIT_AT", 128)
    monkeypatch.setattr(passes, "SPLIT_AT", 16)
    monkeypatch.setattr(space, "TREE_FROM", 0)
    monkeypatch.setattr(space, "LEAF_SIZE", 2)


@pytest.mark.parametrize("method", BANDS)
@pytest.mark.parametrize("kind", KINDS)
def test_pruned_equals_dense_from_no_noise_to_pure_noise(kind, method):
    rng = np.random.default_rng(0)
    for noise in [0, *np.geomspace(0.01, 3000, 9)]:
        problem = kind(rng, int(rng.integers(4, 15)), int(rng.integers(15, 36)), noise)
        pruned, dense = (fm.solve(problem, method, backend=name) for name in ("pruned", "dense"))
        assert pruned.optimal
        assert pruned.energy == pytest.approx(dense.energy, rel=1e-10, abs=1e-20)


@pytest.mark.usefixtures("every_stage")
@pytest.mark.parametrize("method", MODELS)
@pytest.mark.parametrize("kind", KINDS)
def test_every_stage_keeps_the_optimum_and_a_true_bound(kind, method):
    rng, cut_short = np.random.default_rng(1), 0
    for noise in (0, 5, 50, 200, 1000):
        problem = kind(rng, 7, 9, noise)
        optimum = fm.solve(problem, method, backend="numpy").energy
        for budget in (1, 1000, 10_000, 40_000, None):
            found = fm.solve(problem, method, backend="pruned", budget=budget, threads=1)
            assert found.lower_bound <= optimum + 1e-12 * (1 + abs(optimum))
            assert found.energy == pytest.approx(
                problem.energy(found.assignment, method, order=found.order), rel=1e-10, abs=1e-12
            )
            assert not found.optimal or found.energy == pytest.approx(optimum, rel=1e-10, abs=1e-12)
            cut_short += not found.optimal
        assert found.optimal
    assert cut_short


@pytest.mark.usefixtures("every_stage")
@pytest.mark.parametrize("kind", KINDS)
def test_tiny_problems_pass_through_every_stage(kind):
    for problem, _ in tiny_problems(kind, 15, seed=2):
        optimum = fm.solve(problem, backend="numpy").energy
        assert fm.solve(problem, threads=1).energy == pytest.approx(optimum, rel=1e-10, abs=1e-12)


@pytest.mark.parametrize("method", ["jt4", "complete"])
@pytest.mark.parametrize("kind", [points, segments, distances])
def test_low_noise_takes_about_one_look_at_each_pair(kind, method):
    found = fm.solve(kind(np.random.default_rng(3), 20, 400, 0.3), method)
    assert found.optimal
    assert found.backend == "pruned"
    assert 0 < found.work < 30 * 400**2


@pytest.mark.parametrize("method", ["jt4", "complete"])
@pytest.mark.parametrize("plant", [planted_points, planted_segments])
def test_a_large_scene_is_searched_locally(plant, method):
    rng = np.random.default_rng(4)
    piece = plant(12, 30, 0.05, rng=rng)
    shifts = 1500.0 * np.indices((25, 25)).reshape(2, -1).T
    scene = np.concatenate([piece.scene, *(plant(1, 30, rng=rng).scene + s for s in shifts[1:])])
    build = fm.Problem.from_points if plant is planted_points else fm.Problem.from_segments
    found = fm.solve(build(piece.template, scene), method)
    assert found.optimal
    assert_array_equal(found.assignment, piece.truth)
    assert found.work < len(scene) ** 2 / 2


def test_a_sparse_graph_is_searched_along_its_edges():
    case = planted_graph(15, 5000, 0.001, degree=6, rng=5)
    found = fm.solve(fm.Problem.from_graphs(case.template, case.scene, edge_attrs=["weight"]))
    assert found.optimal
    assert case.accuracy(found.assignment) == 1
    assert found.work < 5000**2 / 4


def test_a_grid_graph_embeds_despite_its_ties():
    found = fm.solve(fm.Problem.from_graphs(nx.grid_2d_graph(5, 6), nx.grid_2d_graph(30, 30)))
    assert (found.energy, found.optimal) == (0, True)


@pytest.mark.parametrize("method", MODELS)
@pytest.mark.parametrize("noise", [0, 0.5])
def test_ties_do_not_blow_the_search_up(method, noise):
    rng = np.random.default_rng(6)
    grid = 10.0 * np.indices((12, 12)).reshape(2, -1).T
    cloud = rng.uniform(0, 1000, (40, 2))
    for template, scene in [
        (rng.normal(grid[(grid < 50).all(axis=1)], noise), grid),
        (rng.normal(cloud[:30], noise), np.tile(cloud, (4, 1))),
        (np.tile(rng.normal(cloud[:12], noise), (3, 1)), rng.normal(np.tile(cloud, (3, 1)), 0)),
        (rng.normal(cloud[:20], noise), np.zeros((50, 2))),
    ]:
        found = fm.solve(fm.Problem.from_points(template, scene), method, backend="pruned")
        assert found.optimal
        assert found.work < 1e8


def test_a_long_template_is_proven_piece_by_piece():
    case = planted_points(200, 300, 1, rng=7)
    found = fm.solve(fm.Problem.from_points(*case[:2]), "jt4", backend="pruned")
    assert found.optimal
    assert case.accuracy(found.assignment) > 0.95


def test_the_anytime_answer_is_the_planted_one_where_proof_is_out_of_reach():
    case = planted_points(150, 400, 3, rng=8)
    problem = fm.Problem.from_points(*case[:2])
    found = fm.solve(problem, budget=5e8)
    assert not found.optimal
    assert 0 < found.lower_bound < found.energy <= problem.energy(case.truth) + 1e-9


@pytest.mark.parametrize("method", ["jt4", "complete"])
@pytest.mark.parametrize("kind", [points, lattice, tables])
def test_the_result_is_the_same_on_any_number_of_threads(kind, method):
    problem = kind(np.random.default_rng(9), 14, 70, 100)
    one, *others = (
        fm.solve(problem, method, backend="pruned", budget=3e7, threads=n) for n in (1, 2, 5)
    )
    for other in others:
        assert_array_equal(other.assignment, one.assignment)
        assert (other.work, other.lower_bound) == (one.work, one.lower_bound)


def test_auto_moves_to_the_dense_kernels_when_pruning_fails():
    found = fm.solve(tables(np.random.default_rng(10), 12, 30, 0), "jt4")
    assert (found.backend, found.optimal) == ("dense", True)
    assert found.work > 0


@pytest.mark.parametrize(
    ("method", "backend", "n_scene"),
    [("complete", "auto", 400), ("jt4", "dense", 150), ("jt3", "numpy", 150), ("prl", "auto", 400)],
)
def test_a_time_limit_gives_the_best_so_far(method, backend, n_scene):
    problem = points(np.random.default_rng(11), 40, n_scene, 300)
    found = fm.solve(problem, method, backend=backend, time_limit=0.01)
    assert not found.optimal
    assert not found.converged
    assert found.lower_bound < found.energy < np.inf


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_stops_a_search_without_a_budget(threads):
    problem = points(np.random.default_rng(12), 40, 400, 300)
    fm.solve(problem, budget=1e6)
    threading.Timer(0.3, _thread.interrupt_main).start()
    start = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        fm.solve(problem, time_limit=60, threads=threads)
    assert time.monotonic() - start < 30


def test_polishing_a_poor_start_leaves_the_search_its_budget():
    case = planted_points(400, 400, 0, rng=0)
    problem = fm.Problem.from_points(*case[:2])
    assert_array_equal(fm.solve(problem).assignment, case.truth)
    assert fm.solve(problem, budget=1).work < 1e7


def test_a_large_weighted_template_is_found():
    case = planted_graph(50, 2000, 0, degree=6, rng=0)
    found = fm.solve(fm.Problem.from_graphs(case.template, case.scene, edge_attrs=["weight"]))
    assert found.optimal
    assert_array_equal(found.assignment, case.truth)


def test_a_huge_reward_that_cannot_be_had_proves_nothing_false():
    table = [[0, -1e17, 5], [5, 0, 5], [5, 1, 0]]
    found = fm.solve(fm.Problem.from_costs([[np.inf, 0, 0], [0, 0, 0]], {(0, 1): table}))
    assert found.lower_bound <= 1
    assert found.energy == 1 or not found.optimal


def test_unary_costs_alone_are_solved_as_an_assignment_problem():
    unary = np.random.default_rng(13).random((80, 80))
    found = fm.solve(fm.Problem.from_costs(unary, {}))
    assert found.optimal
    assert_array_equal(found.assignment, linear_sum_assignment(unary)[1])
    unary[:, 0] = np.inf
    found = fm.solve(fm.Problem.from_costs(unary, {}))
    assert (found.optimal, found.energy) == (True, np.inf)


def test_prl_keeps_to_a_budget():
    found = fm.solve(points(np.random.default_rng(14), 10, 30, 2), "prl", budget=3 * 45_000)
    assert (found.iterations, found.converged) == (3, False)


def test_the_default_order_of_a_long_chain_holds_every_node():
    problem = fm.Problem.from_points(*(np.random.default_rng(15).random((n, 2)) for n in (3000, 4)))
    assert sorted(fm.solve(problem, "spdp").order) == list(range(3000))


def test_a_band_has_one_optimum_from_either_end():
    problem = points(np.random.default_rng(16), 10, 500, 3)
    order = np.arange(10)
    forward, backward = (fm.solve(problem, "jt3", order=path) for path in (order, order[::-1]))
    assert forward.backend == backward.backend == "pruned"
    assert forward.work == backward.work
    assert_array_equal(forward.assignment, backward.assignment)
    dense = fm.solve(problem, "jt3", backend="dense", order=order)
    assert_array_equal(forward.assignment, dense.assignment)
