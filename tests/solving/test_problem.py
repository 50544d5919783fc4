"""Problems: costs worked by hand, the forms that input takes, and what is refused."""

import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from problems import BANDS
from scipy.spatial.distance import pdist

import fastmatch as fm
from fastmatch.dispatch import SOLVERS
from fastmatch.generators import planted_points, planted_segments
from fastmatch.model import covariance
from fastmatch.solvers import costs

Problem = fm.Problem
CASE = planted_points(6, 15, 1, rng=0)
TRIANGLE = [[0, 0], [3, 0], [0, 4]]


def test_point_costs_use_the_variance_of_the_scenes_distances():
    problem = Problem.from_points([[0, 0], [0, 1]], TRIANGLE)  # 3, 4, 5 have a variance of 2/3
    inf = np.inf
    assert_allclose(problem.pairwise(0, 1), [[inf, 3, 6.75], [3, inf, 12], [6.75, 12, inf]])
    assert not problem.unary.any()


def test_segment_costs_by_hand():
    template = [[0, 0, 2, 0], [0, 0, 2, 0]]  # every pair attribute is 0, but the largest is 2
    scene = [[[0, 0], [6, 0]], [[3, 8], [3, 0]]]  # 90 degrees; centres 4, ends 3 to sqrt(73) apart
    problem = Problem.from_segments(template, scene, covariance=[8100, 16, 1, 9])
    assert problem.pairwise(0, 1)[0, 1] == pytest.approx((3 + (73**0.5 - 2) ** 2) / 2)
    assert_allclose(problem.unary, [[8, 18], [8, 18]])  # lengths 6 and 8 have a variance of 1


def test_directed_attributes_cost_the_mean_of_both_directions():
    problem = Problem.from_attributes([[np.nan, 1], [5, 0]], [[0, 2], [8, np.inf]], covariance=1)
    assert problem.energy([0, 1]) == pytest.approx((1 + 9) / 4)
    assert problem.energy([1, 0]) == pytest.approx((49 + 9) / 4)


def test_attribute_costs_are_mahalanobis_distances():
    rng = np.random.default_rng(0)
    template, scene = (rng.normal(size=(n, n, 2)) @ [[1, 5], [0, 2]] for n in (2, 6))
    template, scene = template + template.swapaxes(0, 1), scene + scene.swapaxes(0, 1)
    precision = np.linalg.inv(np.cov(scene[~np.eye(6, dtype=bool)].T, bias=True))
    error = scene[4, 2] - template[0, 1]
    energy = Problem.from_attributes(template, scene).energy([4, 2])
    assert energy == pytest.approx(error @ precision @ error / 2)


def test_graph_costs_by_hand():
    template, scene = nx.Graph([(0, 1, {"w": 1.0})]), nx.Graph([(0, 1, {"w": 3.0})])
    template.add_node(2)
    scene.add_node(2)
    options = {"edge_attrs": ["w"], "covariance": 1, "missing_cost": 7}
    assert Problem.from_graphs(template, scene, **options).energy([1, 0, 2]) == pytest.approx(2)
    assert Problem.from_graphs(template, scene, **options).energy([0, 2, 1]) == 7
    assert Problem.from_graphs(template, scene, induced=True, **options).energy([0, 2, 1]) == 14


def test_a_table_counts_once_however_it_is_given():
    table, unary = np.arange(9.0).reshape(3, 3), np.zeros((2, 3))
    upper, both = np.zeros((2, 2, 2, 3, 3))
    upper[0, 1] = both[0, 1] = table
    both[1, 0] = table.T
    for pairwise in ({(0, 1): table}, {(1, 0): table.T}, upper, both, upper.transpose(1, 0, 3, 2)):
        assert Problem.from_costs(unary, pairwise).energy([1, 2]) == 5


@pytest.mark.parametrize(("method", "backend"), SOLVERS)
def test_constant_attributes_cost_nothing(method, backend):
    angles = np.arange(3) * 2 * np.pi / 3
    equilateral = 1e7 + np.c_[np.cos(angles), np.sin(angles)]
    for problem in (
        Problem.from_points(TRIANGLE, equilateral),
        Problem.from_segments(np.arange(12).reshape(3, 4), np.ones((4, 4))),
        Problem.from_attributes(np.eye(3), np.full((4, 4), 0.1)),
    ):
        assert fm.solve(problem, method, backend=backend).energy == 0


def test_a_large_scene_has_one_sampled_covariance(monkeypatch):
    for module in (covariance, costs):
        monkeypatch.setattr(module, "MAX_EXACT_NODES", 100)
    case = planted_points(5, 300, 1, rng=1)
    problem = Problem.from_points(*case[:2])
    found = fm.solve(problem)
    assert found.energy == pytest.approx(problem.energy(found.assignment), rel=1e-9)
    exact = Problem.from_points(*case[:2], covariance=pdist(case.scene).var())
    assert 1e-6 < abs(found.energy / exact.energy(found.assignment) - 1) < 0.2


@pytest.mark.parametrize("method", [*BANDS, "complete"])
@settings(max_examples=15, deadline=None, derandomize=True)
@given(seed=st.integers(0, 999), angle=st.floats(0, 7), power=st.integers(-9, 9))
def test_shuffling_moving_and_rescaling_change_nothing(method, seed, angle, power):
    case, rng = planted_segments(7, 20, 3, rng=seed), np.random.default_rng(seed)
    rows, columns = rng.permutation(7), rng.permutation(20)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    template, scene = case.template[rows, ::-1] @ turn, case.scene[columns] + 1e7
    before = fm.solve(Problem.from_segments(*case[:2]), method)
    after = fm.solve(Problem.from_segments(template * 10.0**power, scene * 10.0**power), method)
    assert_array_equal(columns[after.assignment], before.assignment[rows])
    assert after.energy == pytest.approx(before.energy, rel=1e-6)


def read_only(array):
    array.setflags(write=False)
    return array


@pytest.mark.parametrize(
    "form",
    [
        lambda x: x.astype(int),
        lambda x: x.astype(np.float32),
        lambda x: x.astype(">f8"),
        lambda x: np.repeat(x, 2, axis=1)[:, ::2],
        lambda x: np.ma.masked_array(x),
        lambda x: x.tolist(),
        lambda x: read_only(x.copy()),
        lambda x: pd.DataFrame({"id": range(len(x)), "Y": x[:, 1], "X": x[:, 0], "note": "a"}),
        lambda x: np.rec.fromarrays(x.T, names="x,y"),
    ],
)
def test_any_form_of_array_gives_the_same_result(form):
    sides = CASE.template.round(), CASE.scene.round()
    expected = fm.solve(Problem.from_points(*sides))
    found = fm.solve(Problem.from_points(*map(form, sides)))
    assert_array_equal(found.assignment, expected.assignment)
    assert found.energy == expected.energy


def test_a_problem_is_its_own_copy_and_can_be_pickled():
    template, scene = CASE.template.copy(), CASE.scene.copy()
    problem = Problem.from_points(template, scene)
    template[:] = scene[:] = 0
    assert_array_equal(fm.solve(problem).assignment, CASE.truth)
    assert_array_equal(fm.solve(pickle.loads(pickle.dumps(problem))).assignment, CASE.truth)
    assert repr(problem) == "Problem(points, n_template=6, n_scene=15)"


def noisy_result(_=None):
    problem = Problem.from_points(*planted_points(8, 70, 50, rng=2)[:2])
    return [fm.solve(problem, "jt4", backend=name, threads=2).energy for name in ("dense", "auto")]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_the_same_result_from_threads_and_after_a_fork():
    expected = noisy_result()
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(noisy_result, range(3))) == [expected] * 3
    if "fork" in multiprocessing.get_all_start_methods():
        with multiprocessing.get_context("fork").Pool(1) as pool:
            assert pool.apply_async(noisy_result).get(60) == expected


def test_the_default_order_goes_farthest_first_and_the_sampled_one_is_seeded():
    problem = Problem.from_points([[0, 0], [1, 0], [4, 0], [10, 0]], CASE.scene)
    assert fm.solve(problem, "jt3").order.tolist() == [3, 0, 2, 1]
    orders = [fm.solve(problem, "jt3", order="sampled", rng=k).order.tolist() for k in (0, 0, 1)]
    assert orders[0] == orders[1] != orders[2]


def test_bands_over_tables_keep_the_callers_chain():
    chain = {(k, k + 1): np.ones((5, 5)) for k in range(4)}
    assert fm.solve(Problem.from_costs(np.zeros((5, 5)), chain), "spdp").energy == 4


POINTS, TABLE = np.zeros((5, 2)), np.zeros((3, 3))
PROBLEM = Problem.from_points(*CASE[:2])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Problem.from_points([[0, 1], [np.nan, 0]], POINTS), "template has nan in row 1"),
        (lambda: Problem.from_points(POINTS, [[0, np.inf]]), "scene has inf in row 0"),
        (lambda: Problem.from_points(np.ma.masked_equal(TRIANGLE, 4), POINTS), "masked.*row 2"),
        (lambda: Problem.from_points(POINTS, POINTS.T), r"\(2, 5\).*Try scene\.T"),
        (lambda: Problem.from_points(POINTS, [1, 2, 3]), r"scene has shape \(3,\)"),
        (lambda: Problem.from_points([], POINTS), "template has no nodes"),
        (lambda: Problem.from_points(POINTS, [[1, 2], [3]]), "scene is not an array"),
        (lambda: Problem.from_points(POINTS + 1j, POINTS), "template is not an array of real"),
        (lambda: Problem.from_points(POINTS, POINTS, covariance=0), "covariance is 0"),
        (lambda: Problem.from_points(POINTS, POINTS, covariance=[1, 2]), "covariance has shape"),
        (lambda: Problem.from_points(POINTS, POINTS, covariance=1e-310), "covariance is 1e-310"),
        (lambda: Problem.from_points(POINTS, POINTS + 1e-154), "reach 1e-154.*other units"),
        (lambda: Problem.from_points([[10**400, 0]], POINTS), "template is not an array"),
        (lambda: Problem.from_segments(*np.ones((2, 3, 4)), covariance=[0, 0, 0, 1]), "variances"),
        (lambda: Problem.from_attributes(np.ones((0, 0)), TABLE), "template has no nodes"),
        (lambda: Problem.from_attributes(TABLE, TABLE, unary_covariance=1), "template_nodes is"),
        (lambda: Problem.from_costs(TABLE + 1e308, {}), r"unary has 1e\+308"),
        (lambda: Problem.from_costs(TABLE, [[1], [1, 2]]), "pairwise is not an array"),
        (lambda: fm.solve(PROBLEM, "jt4", order=[None] * 6), "order is"),
        (lambda: Problem.from_segments(POINTS, POINTS), r"template has shape \(5, 2\)"),
        (lambda: Problem.from_segments(np.ones((2, 4)), []), "scene has no nodes"),
        (lambda: Problem.from_segments(*np.ones((2, 3, 6))), "in the plane"),
        (lambda: Problem.from_attributes(TABLE, POINTS), "scene_pairs has shape"),
        (lambda: Problem.from_attributes(TABLE, np.ones((3, 3, 2))), "1 attributes"),
        (lambda: Problem.from_attributes(TABLE, np.ones((0, 0))), "scene has no nodes"),
        (lambda: Problem.from_attributes(TABLE, TABLE, scene_nodes=TABLE), "template_nodes is"),
        (lambda: Problem.from_graphs(nx.Graph(), nx.path_graph(2)), "template has no nodes"),
        (lambda: Problem.from_costs(TABLE - np.inf, {}), "unary has -inf"),
        (lambda: Problem.from_costs(TABLE, {(0, 3): TABLE}), r"key \(0, 3\)"),
        (lambda: Problem.from_costs(TABLE, {(1, 1): TABLE}), r"key \(1, 1\)"),
        (lambda: Problem.from_costs(TABLE, {(0, 1): POINTS}), r"pairwise\[0, 1\] has shape"),
        (lambda: Problem.from_costs(TABLE, {(0, 1): TABLE + np.nan}), r"\[0, 1\] has nan"),
        (lambda: Problem.from_costs(TABLE, {(0, 1): TABLE + 1, (1, 0): TABLE + 2}), "transpose"),
        (lambda: Problem.from_costs(TABLE, TABLE), r"expected \(3, 3, 3, 3\)"),
        (lambda: fm.solve(Problem.from_points(POINTS, TRIANGLE)), "one-to-one.*impossible"),
        (lambda: fm.solve(PROBLEM, "jt5"), "method is 'jt5'"),
        (lambda: fm.solve(PROBLEM, backend="dense"), "expected auto, numpy, pruned"),
        (lambda: fm.solve(PROBLEM, "jt4", order=[0, 1, 2, 3, 4, 4]), "order is"),
        (lambda: fm.solve(PROBLEM, "jt4", order="best"), "order is"),
        (lambda: fm.solve(PROBLEM, threads=0), "threads is 0"),
        (lambda: fm.solve(PROBLEM, budget=-1), "budget is -1"),
        (lambda: fm.solve(PROBLEM, time_limit=np.nan), "time_limit is nan"),
        (lambda: fm.max_marginals(PROBLEM, "complete"), "max-marginals exist for"),
        (lambda: fm.max_marginals(PROBLEM, backend="pruned"), "backend is 'pruned'"),
        (lambda: PROBLEM.energy([0, 1]), "assignment is"),
        (lambda: PROBLEM.pairwise(2, 2), "two different"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    ("method", "backend"), [e for e in SOLVERS if e[1] != "pruned" and e != ("spdp", "dense")]
)
def test_what_cannot_fit_is_refused_with_the_figure(method, backend):
    problem = Problem.from_points(*planted_points(20, 500_000, rng=0)[:2])
    with pytest.raises(MemoryError, match=r"about [\d,.e+]+ .*nodes would"):
        fm.solve(problem, method, backend=backend)
