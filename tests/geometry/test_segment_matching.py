"""What is particular to segments."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation

import fastmatch as fm
from fastmatch.generators import planted_segments

CASE = planted_segments(12, 100, 0.5, rng=0)
TRUTH = CASE.truth.tolist()


def edges(rng, count, dims=2):
    """Short segments along the axes, as in a photograph of a building."""
    centres = rng.uniform(0, 800, (count, 1, dims))
    halves = np.eye(dims)[rng.integers(dims, size=count)] * rng.uniform(10, 40, (count, 1))
    return centres + np.stack([-halves, halves], axis=1)


@pytest.mark.parametrize(
    ("planting", "options"),
    [({}, {}), ({}, {"noise": 1}), ({"missing": 0.5}, {}), ({"scale": 30}, {"scale": True})],
)
def test_planted_segments_are_recovered(planting, options):
    for seed in range(5):
        case = planted_segments(20, 200, 1, **planting, rng=seed)
        match = fm.match_segments(case.template, case.scene, **options)
        assert match.assignment.tolist() == case.truth.tolist()
        assert match.noise == pytest.approx(1, rel=0.5)


@pytest.mark.parametrize("dims", [2, 3])
def test_ends_may_slide_and_swap(dims):
    rng = np.random.default_rng(0)
    scene = edges(rng, 300, dims)
    slid = scene[:20] + rng.normal(0, 0.12, (20, 2, 1)) * np.diff(scene[:20], axis=1)
    slid[::2] = slid[::2, ::-1]
    turn = Rotation.from_rotvec([dims - 2, 0, 1]).as_matrix()[:dims, :dims]
    match = fm.match_segments((slid + rng.normal(0, 0.3, slid.shape)) @ turn, scene)
    assert match.assignment.tolist() == list(range(20))
    assert np.allclose(match.transform.rotation, turn, atol=0.003)
    assert match.rmsd < 0.6


def test_segments_may_be_broken_up_or_merged():
    right = 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        scene = planted_segments(5, 200, rng=seed).scene
        places = np.tile([0.0, 1.0], (20, 1))
        places[:9] = [[0.6, 0.9], [-1, 2.5], [0.3, 1.8]] * 3  # a piece, a longer one, and both
        template = scene[:20, :1] + places[..., None] * np.diff(scene[:20], axis=1)
        match = fm.match_segments(rng.normal(template, 0.5), scene)
        right += (match.assignment == np.arange(20)).sum()
    assert right >= 195


def test_unrelated_parallel_segments_are_not_found():
    rng = np.random.default_rng(0)
    assert sum(fm.match_segments(edges(rng, 15), edges(rng, 150)).found for _ in range(15)) <= 1


def test_rows_of_four_and_data_frames():
    template = pd.DataFrame(CASE.template.reshape(-1, 4), columns=["x1", "y1", "x2", "y2"])
    match = fm.match_segments(template, fm.SegmentScene(CASE.scene.reshape(-1, 4)))
    assert match.assignment.tolist() == TRUTH
    assert match.transform(template).shape == (12, 4)


def test_zero_length_and_duplicate_segments():
    template, scene = CASE.template.copy(), CASE.scene.copy()
    template[:4, 1], scene[TRUTH[:4], 1] = template[:4, 0], scene[TRUTH[:4], 0]
    template[:4] = fm.match_segments(*CASE[:2]).transform.inverse(scene[TRUTH[:4]])
    match = fm.match_segments(np.vstack([template, template[-1:]]), np.vstack([scene, scene]))
    assert (match.assignment % 100).tolist() == [*TRUTH, TRUTH[-1]]
    assert len(set(match.assignment)) == 13
    assert np.isfinite(match.transform.matrix).all()


def test_segments_that_are_all_points():
    scene = np.repeat(CASE.scene[:, :1], 2, axis=1)
    assert fm.match_segments(scene[:10], scene).assignment.tolist() == list(range(10))


def test_mirror_images_need_reflection():
    mirrored = CASE.template * [1, -1]
    assert "pass reflection=True" in fm.match_segments(mirrored, CASE.scene).reason
    match = fm.match_segments(mirrored, CASE.scene, reflection=True)
    assert match.assignment.tolist() == TRUTH
    assert match.transform.reflected


@pytest.mark.parametrize("factor", [0.5, 1.2])
def test_a_fixed_scale_stays_fixed(factor):
    assert not fm.match_segments(CASE.template * factor, CASE.scene).found


def test_a_square_is_ambiguous_until_a_pair_or_a_label_is_known():
    corners = np.array([[0, 0], [100, 0], [100, 100], [0, 100]])
    square = np.stack([corners, np.roll(corners, 1, axis=0)], axis=1)
    scene = np.vstack([square + 300, CASE.scene])
    assert len(fm.match_segments(square, scene).alternatives) == 3
    assert fm.match_segments(square, scene, known={0: 2}).assignment.tolist() == [2, 3, 0, 1]
    labels = {"template_features": list("bcda"), "scene_features": list("abcd") * 26}
    assert fm.match_segments(square, scene, **labels).assignment.tolist() == [1, 2, 3, 0]


def test_the_template_may_be_the_larger():
    match = fm.match_segments(CASE.scene, CASE.template)
    assert match.mapping == {partner: node for node, partner in enumerate(TRUTH)}


def test_too_few_and_misshapen_segments():
    assert "too few nodes" in fm.match_segments(CASE.template[:1], CASE.scene).reason
    with pytest.raises(ValueError, match=r"template has shape \(12, 2\)"):
        fm.match_segments(CASE.template[:, 0], CASE.scene)


def test_a_slight_perspective_does_not_trade_an_edge_for_the_one_beside_it():
    right = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        edges = rng.uniform(-500, 500, (100, 1, 2)) + rng.normal(0, 30, (100, 2, 2))
        along = np.diff(edges, axis=1)
        beside = edges + 4 * along[..., ::-1] * [1, -1] / np.linalg.norm(along, axis=2)[..., None]
        template = edges[:15] / (1 + 2e-5 * edges[:15, :, :1])
        scene = rng.normal(np.vstack([edges, beside]), 0.3)
        right.append(fm.match_segments(template, scene).assignment == np.arange(15))
    assert np.mean(right) > 0.97
