"""Wider transforms, limits on the pose, putative pairs, and the sky."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import fastmatch as fm
from fastmatch.generators import planted_frame, planted_points, planted_segments
from fastmatch.matching.geometry.refinement import Refiner

CASE = planted_points(20, 100, 0.5, rng=0)


def accuracy(cases, call=fm.match_points, **options):
    return np.mean([c.accuracy(call(c.template, c.scene, **options).assignment) for c in cases])


@pytest.mark.parametrize(
    ("model", "dims"),
    [("affine", 2), ("affine", 3), ("projective", 2), ("smooth", 2), ("smooth", 3)],
)
def test_distorted_copies_are_recovered(model, dims):
    cases = [
        planted_points(100, 120, 1, missing=0.15, dims=dims, model=model, rng=k) for k in range(8)
    ]
    assert accuracy(cases, model=model) > 0.92
    template, scene, truth = cases[0]
    transform = fm.match_points(template, scene, model=model).transform
    assert transform.model == model
    assert np.median(abs(transform(template) - scene[truth])[truth >= 0]) < 1.5
    assert np.allclose(transform.inverse(transform(template + 3)), template + 3)
    assert json.loads(json.dumps(transform.to_dict()))["model"] == model
    if model != "smooth":
        assert np.allclose(transform.to_skimage()(template), transform(template))


@pytest.mark.parametrize("model", ["affine", "projective"])
def test_distorted_segments_are_recovered(model):
    cases = [planted_segments(50, 60, 0.5, missing=0.1, model=model, rng=k) for k in range(5)]
    assert accuracy(cases, fm.match_segments, model=model) > 0.9


@pytest.mark.parametrize("model", ["affine", "projective", "smooth"])
def test_unrelated_points_are_not_bent_into_a_match(model):
    rng = np.random.default_rng(0)
    pairs = [(rng.random((12, 2)), rng.random((20, 2))) for _ in range(5)]
    assert sum(fm.match_points(*pair, model=model).found for pair in pairs) <= 1


@pytest.mark.parametrize("model", ["affine", "projective", "smooth"])
def test_too_few_or_collinear_nodes_give_no_wild_transform(model):
    assert "too few nodes" in fm.match_points(CASE.scene[:3], CASE.scene, model=model).reason
    line = np.random.default_rng(0).uniform(0, 1000, (15, 1)) * [1, 0.5]
    match = fm.match_points(line, np.vstack([line, CASE.scene[:20]]), model=model)
    assert not match.found or match.transform.underdetermined


def test_a_shear_inverts():
    shear = fm.Transform(np.array([[1.0, 0.5, 3], [0, 2, 1], [0, 0, 1]]))
    assert np.allclose(shear.inverse(shear([[1, 2]])), [[1, 2]])
    assert shear.model == "affine"


def test_max_missing_refuses_a_partial_copy():
    case = planted_points(20, 100, 0.5, missing=0.3, rng=0)
    assert fm.match_points(*case[:2], max_missing=0.35).found
    assert "max_missing=None" in fm.match_points(*case[:2], max_missing=0.2).reason
    assert fm.match_points(*CASE[:2], max_missing=0).assignment.tolist() == CASE.truth.tolist()


def nearby(seed, count, noise, degrees=5, shift=20):
    """The nodes round the middle of a scene, a little turned and shifted."""
    rng = np.random.default_rng(seed)
    scene = rng.uniform(0, 1000, (1000, 2))
    rows = np.argsort(((scene - 500) ** 2).sum(1))[: 2 * count : 2]
    turn = Rotation.from_euler("z", degrees, degrees=True).as_matrix()[:2, :2]
    middle = scene[rows].mean(0)
    return rng.normal((scene[rows] - middle) @ turn + middle + [shift, 0], noise), scene, rows


def test_limits_on_the_pose_are_kept():
    template, scene, rows = nearby(0, 15, 0.3)
    assert fm.match_points(template, scene, max_shift=25, max_angle=8).mapping == dict(
        enumerate(rows)
    )
    assert not fm.match_points(template, scene, max_shift=15).found
    assert not fm.match_points(template, scene, max_angle=3).found
    template, scene, rows = nearby(0, 15, 0.3, degrees=0)
    assert np.array_equal(
        fm.match_points(template, scene, max_angle=0).transform.rotation, np.eye(2)
    )
    template, scene, rows = nearby(0, 15, 0.3, degrees=70, shift=0)
    moved = fm.match_points(template, scene, max_shift=0).transform(template)
    assert np.allclose(moved.mean(0), template.mean(0))


def test_limits_on_the_pose_let_a_weak_template_convince():
    cases = [nearby(seed, 8, 2.5)[:2] for seed in range(15)]
    free = sum(fm.match_points(*case).found for case in cases)
    assert (
        sum(fm.match_points(*case, max_shift=30, max_angle=10).found for case in cases) > free + 4
    )


@pytest.mark.parametrize(
    ("model", "dims"), [("rigid", 2), ("rigid", 3), ("affine", 3), ("projective", 2), ("smooth", 2)]
)
def test_candidates_that_are_mostly_wrong(model, dims):
    right = []
    for seed in range(6):
        template, scene, truth = planted_points(400, 600, 1, dims=dims, model=model, rng=seed)
        rng = np.random.default_rng(seed)
        guesses = np.where(
            rng.random((400, 2)) < [0.2, 0], truth[:, None], rng.integers(600, size=(400, 2))
        )
        pairs = np.c_[np.arange(800) // 2, guesses.ravel()]
        match = fm.match_points(template, scene, model=model, candidates=pairs)
        assert set(match.mapping.items()) <= set(map(tuple, pairs.tolist()))
        right.append((match.assignment == truth)[guesses[:, 0] == truth].mean())
    assert np.mean(right) > 0.9


def test_random_candidates_are_no_match():
    rng = np.random.default_rng(0)
    cases = [(rng.random((300, 2)), rng.random((300, 2))) for _ in range(15)]
    assert sum(fm.match_points(*c, candidates=np.c_[:300, :300]).found for c in cases) <= 1


def test_wrong_candidates_from_clump_to_clump_are_seldom_a_match():
    found = 0
    for seed in range(30):
        rng = np.random.default_rng(seed)
        sides = rng.uniform(0, 1000, (2, 20, 1, 2)) + rng.normal(0, 8, (2, 20, 15, 2))
        pairs = np.c_[:300, np.arange(300) // 15 * 15 + rng.integers(15, size=300)]
        found += fm.match_points(*sides.reshape(2, 300, 2), candidates=pairs).found
    assert found <= 2


def test_no_sample_of_one_to_many_candidates_repeats_a_node(monkeypatch):
    refine, starts = Refiner.refine, []

    def spy(self, matrix, pairs, *others):
        starts.append(pairs.copy())
        return refine(self, matrix, pairs, *others)

    monkeypatch.setattr(Refiner, "refine", spy)
    for seed in range(40):
        rng = np.random.default_rng(seed)
        scene = rng.uniform(0, 3, (30, 3))
        pairs = np.c_[np.arange(120) // 4, KDTree(scene).query(scene, 4)[1].ravel()]
        fm.match_points(rng.normal(scene, 0.3), scene, candidates=pairs)
    assert len(starts) >= 40
    assert all(len(set(pairs[:, 0])) == len(pairs) for pairs in starts)


def test_candidates_go_by_name_and_with_known_pairs():
    template = pd.DataFrame(CASE.template, columns=["x", "y"]).rename(index="t{}".format)
    pairs = [(f"t{node}", partner) for node, partner in enumerate(CASE.truth[:10])]
    known = {"t19": CASE.truth[19]}
    match = fm.match_points(template, CASE.scene, candidates=pairs * 2, known=known)
    assert match.mapping == dict(pairs) | known
    assert "too few nodes" in fm.match_points(*CASE[:2], candidates=[]).reason


def test_candidates_for_segments():
    template, scene, truth = planted_segments(60, 100, 0.5, rng=0)
    guesses = np.where(np.arange(60) < 15, truth, truth[::-1])
    match = fm.match_segments(template, scene, candidates=np.c_[:60, guesses])
    assert match.mapping == dict(enumerate(truth[:15]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "elastic"}, "model is 'elastic'"),
        ({"max_missing": 2}, "max_missing is 2"),
        ({"max_shift": -1}, "max_shift is -1"),
        ({"max_angle": np.nan}, "max_angle is nan"),
        ({"candidates": np.array([[0, 100]])}, "candidates has scene row 100"),
        ({"candidates": [1, 2, 3]}, "candidates must be"),
        ({"scale": 1e300}, "scale is 1e"),
        ({"reflection": "no"}, "reflection is 'no'"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        fm.match_points(*CASE[:2], **options)


def test_a_model_that_does_not_fit_the_input_is_named():
    with pytest.raises(ValueError, match="'projective', which is for 2-D"):
        fm.match_points(np.eye(3), np.eye(3), model="projective")
    with pytest.raises(ValueError, match="'smooth', which is for points"):
        fm.match_segments(np.eye(4), np.eye(4), model="smooth")
    with pytest.raises(ValueError, match="dec is 100 in row 1"):
        fm.SkyScene([1, 2], [3, 100])
    with pytest.raises(ValueError, match="max_shift does not apply"):
        fm.match_points(CASE.template, fm.SkyScene([1, 2], [3, 4]), max_shift=1)


@pytest.mark.parametrize("pointing", [(0, 90), (123, -89), (359.9, 10), (200, -40)])
@pytest.mark.parametrize(("width", "scale"), [(20, (0.016, 0.025)), (60, (0.05, 0.08)), (25, True)])
def test_a_frame_is_found_anywhere_on_the_sky(pointing, width, scale):
    case = planted_frame(30, 3000, 0.3, width=width, pointing=pointing, rng=width)
    for flip in ([1, 1], [1, -1]):
        match = fm.match_points(case.template * flip, fm.SkyScene(*case.scene.T), scale=scale)
        assert case.accuracy(match.assignment) > 0.9
        pixels = match.transform.inverse(case.scene[case.truth])
        assert abs(pixels - case.template * flip).max() < 2
        assert abs(match.transform.inverse(pointing) - np.multiply(flip, 500)).max() < 2


def test_the_camera_converts_to_a_wcs():
    case = planted_frame(30, 3000, 0.3, width=25, rng=0)
    catalogue = pd.DataFrame(case.scene, columns=["ra", "dec"])
    match = fm.match_points(case.template, catalogue, scale=(0.02, 0.03))
    places = match.transform.to_wcs().wcs_pix2world(case.template, 0)
    assert np.allclose(places, match.transform(case.template))
    assert match.noise == pytest.approx(0.3 * 0.025, rel=0.4)
    assert json.loads(match.to_json())["transform"]["model"] == "sky"


def test_a_frame_of_noise_is_not_on_the_sky():
    rng, sky = np.random.default_rng(0), fm.SkyScene(*planted_frame(5, 2000, rng=0).scene.T)
    frames = rng.uniform(0, 1000, (4, 12, 2))
    assert not any(fm.match_points(frame, sky, scale=(0.018, 0.022)).found for frame in frames)


@pytest.mark.parametrize("count", [8, 13])
def test_a_warp_does_not_spoil_a_small_exact_copy(count):
    cases = [nearby(seed, count, 0) for seed in range(8)]
    matches = [fm.match_points(part, scene, model="smooth") for part, scene, _ in cases]
    assert sum((m.assignment == c[2]).all() for m, c in zip(matches, cases, strict=True)) >= 7


def test_a_small_warped_copy_is_followed_to_its_edge():
    shares = []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        scene = rng.uniform(0, 300**0.5, (300, 2))
        rows = np.linalg.norm(scene - scene.mean(0), axis=1).argsort()[:20]
        radius = scene[rows].std(0).sum() / 2**0.5
        waves = np.sin(scene[rows] @ rng.normal(0, 1 / radius, (2, 2)) + rng.uniform(0, 7, 2))
        template = rng.normal(scene[rows] + 0.12 * radius * waves, 0.02)
        shares.append((fm.match_points(template, scene, model="smooth").assignment == rows).mean())
    assert np.mean(shares) > 0.99


def test_a_warp_does_not_evade_the_limit_on_the_angle():
    template, scene, _ = nearby(0, 20, 0.3, degrees=12)
    limits = {"model": "smooth", "max_shift": 40}
    assert fm.match_points(template, scene, max_angle=15, **limits).found
    assert not fm.match_points(template, scene, max_angle=4, **limits).found
