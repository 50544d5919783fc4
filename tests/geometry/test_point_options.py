"""Features, known pairs, prepared scenes, names, and what a Match converts to."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import fastmatch as fm
from fastmatch.generators import planted_points

CASE = planted_points(12, 100, 0.5, rng=0)
TRUTH = CASE.truth.tolist()
ANGLES = np.arange(8) * np.pi / 4
OCTAGON = 200 * np.c_[np.cos(ANGLES), np.sin(ANGLES)]
AROUND_OCTAGON = np.vstack([OCTAGON + 500, CASE.scene[:40]])
TURNED = np.roll(np.arange(8), -3).tolist()
SIZES = np.r_[np.arange(8) * 12.0 + 5, np.random.default_rng(0).uniform(0, 100, 40)]
KINDS = np.array(list("abcdefgh") * 6)


@pytest.mark.parametrize(
    ("own", "scene"),
    [
        (SIZES[TURNED] + 1, SIZES),
        (KINDS[TURNED], KINDS),
        (KINDS[TURNED].tolist(), pd.Series(KINDS, dtype="category")),
        ([None] * 4 + KINDS[TURNED[4:]].tolist(), KINDS),
        (np.r_[np.nan, SIZES[TURNED[1:]]], SIZES.round().astype(int)),
        (np.c_[SIZES, -SIZES][TURNED], np.c_[SIZES, -SIZES]),
        (
            {"kind": KINDS[TURNED], "size": SIZES[TURNED]},
            pd.DataFrame({"size": SIZES, "kind": KINDS}),
        ),
    ],
)
def test_features_break_a_symmetry(own, scene):
    match = fm.match_points(OCTAGON, AROUND_OCTAGON, template_features=own, scene_features=scene)
    assert match.assignment.tolist() == TURNED


def test_labels_must_be_equal():
    labels = np.arange(100) % 2 == 0
    own = labels[TRUTH]
    own[0] = not own[0]
    match = fm.match_points(*CASE[:2], template_features=own, scene_features=labels)
    assert match.assignment.tolist() == [-1, *TRUTH[1:]]


def test_features_rescue_a_template_that_geometry_cannot_confirm():
    template, scene, truth = planted_points(8, 600, 4, rng=0)
    sizes = np.random.default_rng(0).normal(size=(600, 2))
    assert not fm.match_points(template, scene).found
    match = fm.match_points(template, scene, template_features=sizes[truth], scene_features=sizes)
    assert match.assignment.tolist() == truth.tolist()


@pytest.mark.parametrize("value", [1.0, "oak"])
def test_a_constant_feature_is_no_evidence(value):
    plain = fm.match_points(*CASE[:2])
    match = fm.match_points(*CASE[:2], template_features=[value] * 12, scene_features=[value] * 100)
    assert np.log(match.false_alarms) == pytest.approx(np.log(plain.false_alarms), abs=0.5)


@pytest.mark.parametrize(
    ("own", "scene", "message"),
    [
        (np.ones(12), None, "same features on both sides"),
        ({"a": np.ones(12)}, {"b": np.ones(100)}, "same features on both sides"),
        (np.ones(11), np.ones(100), "template_features .* each of the 12 nodes"),
        (np.ones(12), ["a"] * 100, "numbers on one side and labels on the other"),
        (
            np.ones(12),
            np.r_[1, np.inf, np.ones(98)],
            "scene_features has an infinite value in row 1",
        ),
    ],
)
def test_bad_features_are_named(own, scene, message):
    with pytest.raises(ValueError, match=message):
        fm.match_points(*CASE[:2], template_features=own, scene_features=scene)


@pytest.mark.parametrize("known", [{0: 3}, [(5, 0), (0, 3)], np.array([[0, 3], [5, 0], [2, 5]])])
def test_known_pairs_are_honoured(known):
    match = fm.match_points(OCTAGON, AROUND_OCTAGON, known=known)
    assert match.assignment.tolist() == TURNED
    assert not match.ambiguous


def test_known_pairs_rescue_a_template_that_geometry_cannot_confirm():
    template, scene, truth = planted_points(6, 1000, 2, rng=0)
    assert not fm.match_points(template, scene).found
    match = fm.match_points(template, scene, known={0: truth[0], 1: truth[1]})
    assert match.assignment.tolist() == truth.tolist()


def test_known_pairs_that_no_pose_allows_are_not_overruled():
    match = fm.match_points(*CASE[:2], known={0: TRUTH[0], 1: TRUTH[2]})
    assert not match.found
    assert "known pairs" in match.reason


@pytest.mark.parametrize(
    ("known", "message"),
    [
        ([(0, 1), (0, 2)], "template node 0 two different partners"),
        ({0: 1, 2: 1}, "scene node 1 two different partners"),
        ({12: 0}, "template row 12"),
        ({0: -1}, "scene row -1"),
        ([1, 2], "list of .* pairs"),
    ],
)
def test_contradictory_known_pairs_are_refused(known, message):
    with pytest.raises(ValueError, match=message):
        fm.match_points(*CASE[:2], known=known)


def test_a_prepared_scene_serves_many_threads_and_owns_its_data():
    points = CASE.scene.copy()
    scene = pickle.loads(pickle.dumps(fm.PointScene(points, features=np.arange(100) % 3)))
    points[:] = 0

    def match(start, scene=scene, **options):
        rows = np.arange(start, start + 10)
        return fm.match_points(CASE.scene[rows], scene, template_features=rows % 3, **options)

    with ThreadPoolExecutor(4) as pool:
        matches = list(pool.map(match, range(40)))
    assert [one.assignment[0] for one in matches] == list(range(40))
    assert matches[5].to_json() == match(5, CASE.scene, scene_features=np.arange(100) % 3).to_json()
    with pytest.raises(ValueError, match="give its features to PointScene"):
        match(0, scene_features=np.ones(100))
    with pytest.raises(ValueError, match="expected a SegmentScene"):
        fm.match_segments(np.ones((5, 4)), scene)


def named(points, prefix):
    names = [f"{prefix}{row}" for row in range(len(points))]
    return pd.DataFrame({"note": "-", "y": points[:, 1], "x": points[:, 0]}, index=names)


def test_index_names_come_back_and_name_known_pairs():
    template, scene = named(CASE.template, "t"), named(CASE.scene, "s")
    match = fm.match_points(template, scene, known={"t1": f"s{TRUTH[1]}"})
    assert match.assignment.tolist() == TRUTH
    assert match.mapping == {f"t{node}": f"s{partner}" for node, partner in enumerate(TRUTH)}
    assert match.to_frame().set_index("template")["scene"].to_dict() == match.mapping
    with pytest.raises(ValueError, match="'t99', which is not in the template"):
        fm.match_points(template, scene, known={"t99": "s0"})


def test_repeated_index_names_lose_no_pair():
    template = named(CASE.template, "t").set_axis(["same"] * 12)
    assert fm.match_points(template, CASE.scene).mapping == dict(enumerate(TRUTH))


def test_json_is_strict():
    found = json.loads(fm.match_points(*CASE[:2]).to_json(), parse_constant=pytest.fail)
    assert found["assignment"] == TRUTH
    assert np.shape(found["transform"]["matrix"]) == (3, 3)
    absent = fm.match_points(CASE.template[:2], CASE.scene)
    plain = json.loads(absent.to_json(), parse_constant=pytest.fail)
    assert (plain["found"], plain["rmsd"], plain["transform"]) == (False, None, None)
    assert absent.to_frame().shape == (0, 3)


def test_the_matrix_follows_scikit_image_and_inverts():
    from skimage.transform import SimilarityTransform

    template = CASE.template / 3
    transform = fm.match_points(template, CASE.scene, scale=True).transform
    theirs = SimilarityTransform(matrix=transform.matrix)
    assert np.allclose(theirs(template), transform(template))
    assert theirs.scale == pytest.approx(transform.scale)
    assert np.allclose(transform.inverse(transform(template)), template)
