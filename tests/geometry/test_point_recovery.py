"""Planted templates are found, absent ones are not, and the numbers reported are true."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

import fastmatch as fm
from fastmatch.generators import planted_points, planted_segments


def clustered(rng, count, clusters=25, spread=15.0):
    centres = rng.uniform(0, 1000, (clusters, 2))
    return centres[rng.integers(clusters, size=count)] + rng.normal(0, spread, (count, 2))


def nearest_rows(scene, row, count):
    return np.argsort(np.linalg.norm(scene - scene[row], axis=1))[:count]


def test_a_case_worked_by_hand():
    scene = [[9, 9], [0, 0], [4, 0], [-3, 7], [0, 3], [5, 6], [7, -2]]
    template = [[10, 24], [10, 20], [7, 20], [4, 25]]  # rows 2, 1, 4, 5, a quarter turn on
    match = fm.match_points(template, scene)
    assert match.mapping == {0: 2, 1: 1, 2: 4, 3: 5}
    assert np.allclose(match.transform.matrix, [[0, 1, -20], [-1, 0, 10], [0, 0, 1]])
    assert match.rmsd < 1e-9
    assert (match.found, match.finished, match.ambiguous, match.reason) == (True, True, False, "")


@pytest.mark.parametrize(
    ("n_template", "n_scene", "noise", "planting", "options"),
    [
        (4, 50, 0.05, {}, {}),
        (10, 30, 2, {}, {}),
        (20, 300, 4, {}, {}),
        (20, 300, 4, {}, {"noise": 4}),
        (30, 300, 1, {"missing": 0.6}, {}),
        (500, 3000, 0.5, {"missing": 0.3}, {}),
        (20, 500, 2, {"missing": 0.25, "dims": 3}, {}),
        (20, 200, 1, {"missing": 0.25, "scale": 1e-3}, {"scale": True}),
        (20, 200, 1, {"scale": 4}, {"scale": (0.2, 0.3)}),
        (20, 200, 1, {"scale": 4}, {"scale": 0.25}),
        (15, 60, 2, {"dims": 3, "scale": 50}, {"scale": True}),
    ],
)
def test_planted_templates_are_recovered(n_template, n_scene, noise, planting, options):
    cases = [planted_points(n_template, n_scene, noise, **planting, rng=k) for k in range(10)]
    matches = [fm.match_points(case.template, case.scene, **options) for case in cases]
    assert np.mean([c.accuracy(m.assignment) for c, m in zip(cases, matches, strict=True)]) > 0.95
    for case, match in zip(cases, matches, strict=True):
        assert len(set(match.mapping.values())) == len(match.mapping)
        assert (match.assignment[case.truth < 0] >= 0).sum() <= 0.1 * n_template
        assert match.transform.scale == pytest.approx(1 / planting.get("scale", 1), rel=0.02)


@pytest.mark.parametrize("dims", [2, 3])
def test_the_transform_is_the_least_squares_fit_of_the_pairs(dims):
    case = planted_points(40, 200, 2, missing=0.2, dims=dims, rng=1)
    match = fm.match_points(case.template, case.scene)
    source, target = case.template[list(match.mapping)], case.scene[list(match.mapping.values())]
    centred = [np.pad(side - side.mean(0), [(0, 0), (0, 3 - dims)]) for side in (target, source)]
    rotation, residual = Rotation.align_vectors(*centred)
    assert np.allclose(match.transform.rotation, rotation.as_matrix()[:dims, :dims], atol=1e-6)
    assert match.rmsd == pytest.approx(residual / len(source) ** 0.5, rel=1e-4)
    squares = ((match.transform(source) - target) ** 2).sum(axis=1)
    assert match.rmsd**2 == pytest.approx(squares.mean(), rel=1e-4)
    assert match.noise == pytest.approx(2, rel=0.25)
    assert match.transform.scale == 1
    assert not match.transform.underdetermined


def test_given_noise_is_reported_as_given():
    case = planted_points(15, 100, 1, rng=0)
    assert fm.match_points(case.template, case.scene, noise=1.5).noise == 1.5


def test_contested_partners_are_shared_out_optimally():
    rng = np.random.default_rng(0)
    scene = np.repeat(rng.uniform(0, 1000, (30, 2)), 2, axis=0) + rng.normal(0, 1.5, (60, 2))
    template = scene + rng.normal(0, 1, scene.shape)
    match = fm.match_points(template, scene, noise=1.0)
    costs = np.log1p(cdist(match.transform(template), scene, "sqeuclidean") / 6)
    assert len(set(costs.argmin(axis=1))) < 60  # nearest neighbours would collide
    assert sorted(match.assignment) == list(range(60))
    best = costs[linear_sum_assignment(costs)].sum()
    assert costs[np.arange(60), match.assignment].sum() < 1.01 * best


def test_smooth_distortion_is_followed():
    rng = np.random.default_rng(0)
    scene = rng.uniform(-1, 1, (300, 2))
    x, y = scene[:80].T
    template = np.c_[x + 0.08 * y + 0.05 * x * y, y + 0.06 * x * x] + rng.normal(0, 0.002, (80, 2))
    match = fm.match_points(template, scene)
    assert (match.assignment == np.arange(80)).mean() > 0.97
    assert cdist(match.transform(template), scene).argmin(1).tolist() != list(range(80))


def test_a_local_template_in_a_clustered_scene():
    rng = np.random.default_rng(0)
    scene = clustered(rng, 2000)
    for start in range(10):
        rows = nearest_rows(scene, start, 30)[::-1][:20]
        match = fm.match_points(scene[rows] + rng.normal(0, 0.1, (20, 2)), scene)
        assert (match.assignment == rows).mean() >= 0.9


@pytest.mark.parametrize(
    ("core", "start", "noise", "scale"),
    [(3000, 0, 2, False), (3000, 0, 2, True), (500, -1, 0.005, False)],
)
def test_a_template_in_the_part_of_the_scene_that_is_unlike_the_rest(
    core, start, noise, scale, monkeypatch
):
    monkeypatch.setattr("fastmatch.matching.geometry.call.BUDGET", 2 * 10**8)
    rng = np.random.default_rng(0)
    scene = np.vstack([rng.uniform(0, 1e4, (1000, 2)), rng.uniform(5000, 5020, (core, 2))])
    rows = nearest_rows(scene, start, 30)[::-1][:20]
    match = fm.match_points(scene[rows] + rng.normal(0, noise, (20, 2)), scene, scale=scale)
    assert match.assignment.tolist() == rows.tolist()


def test_a_deep_survey_of_a_small_part_of_a_shallow_one():
    rng = np.random.default_rng(0)
    scene = rng.uniform(0, 1000, (700, 2))
    rows = np.flatnonzero(scene.max(axis=1) < 250)
    shared = scene[rows] + rng.normal(0, 0.05, (len(rows), 2))
    match = fm.match_points(np.vstack([shared, rng.uniform(0, 250, (600, 2))]), scene)
    assert len(rows) < 0.1 * 600
    assert match.assignment[: len(rows)].tolist() == rows.tolist()


def unrelated(kind, rng):
    if kind == "clustered":
        other = clustered(rng, 400)
        return other[nearest_rows(other, 0, 20)], clustered(rng, 400)
    if kind in ("in twos", "duplicated"):
        twins = (np.repeat(rng.random((count, 2)), 2, axis=0) for count in (8, 40))
        return [side + rng.normal(0, 0.002 * (kind == "in twos"), side.shape) for side in twins]
    if kind == "pixels":
        return rng.integers(0, 100, (15, 2)), rng.integers(0, 100, (200, 2))
    flat = {"uniform": [1, 1], "on a line": [1, 0], "in a plane": [1, 1, 0]}[kind]
    return rng.random((12, len(flat))) * flat, rng.random((80, len(flat))) * flat


@pytest.mark.parametrize(
    "kind", ["uniform", "clustered", "pixels", "on a line", "in a plane", "in twos", "duplicated"]
)
def test_unrelated_templates_are_not_found(kind):
    rng = np.random.default_rng(0)
    matches = [
        fm.match_points(*unrelated(kind, rng)) for _ in range(12 if kind == "in a plane" else 30)
    ]
    refused = [match for match in matches if not match.found]
    assert len(refused) >= 0.9 * len(matches)
    for match in refused:
        assert (match.finished, match.transform) == (True, None)
        assert (match.assignment == -1).all()
        assert match.false_alarms > 0.1
    assert np.mean(["better than chance" in match.reason for match in refused]) > 0.9


def test_a_template_that_hangs_mostly_outside_the_scene_gains_nothing_by_it():
    rng = np.random.default_rng(0)
    for _ in range(5):
        template, scene = rng.uniform(0, 100, (300, 2)), rng.normal(0, 1, (300, 2))
        assert not fm.match_points(template, scene * np.abs(scene) * 4).found


def test_two_surveys_that_overlap_in_part():
    rng = np.random.default_rng(0)
    points = rng.uniform(0, [1700, 1000], (500, 2))
    west, east = np.flatnonzero(points[:, 0] < 1000), np.flatnonzero(points[:, 0] > 700)
    match = fm.match_points(points[west] + rng.normal(0, 1, (len(west), 2)), points[east])
    shared = [west[node] for node, partner in match.mapping.items() if west[node] == east[partner]]
    assert len(shared) >= 0.97 * max(len(np.intersect1d(west, east)), len(match.mapping))


@pytest.mark.parametrize(
    ("call", "plant"), [(fm.match_points, planted_points), (fm.match_segments, planted_segments)]
)
@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 10**6), st.floats(0, 6.3), st.integers(-60, 60), st.floats(-1e7, 1e7))
def test_order_pose_and_units_do_not_matter(call, plant, seed, angle, exponent, offset):
    rng = np.random.default_rng(seed)
    template, scene, _ = plant(15, 100, 0.5, rng=rng)
    rows, columns = rng.permutation(15), rng.permutation(100)
    turn = [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
    moved = [
        side * 10.0**exponent for side in (template[rows] @ turn - offset, scene[columns] + offset)
    ]
    expected = call(template, scene)
    assert expected.found
    assert (columns[call(*moved).assignment] == expected.assignment[rows]).all()


def test_a_half_missing_copy_costs_far_less_than_an_absent_one():
    work = [
        [
            fm.match_points(*planted_points(30, 300, 1, missing=share, rng=seed)[:2]).work
            for seed in range(5)
        ]
        for share in (0.5, 1)
    ]
    assert 4 * np.median(work[0]) < np.median(work[1])
