"""Scenes with a structure of their own, which chance alone can then match."""

import numpy as np
import pytest
from scipy.spatial import KDTree

import fastmatch as fm
from fastmatch import patterns
from fastmatch.generators import planted_points

SLOW = {"curves in 3-D", "strokes in 3-D", "spheres", "molecules", "walls"}


def plot(rng, points, count):
    """The rows of the nodes nearest to one of them."""
    return KDTree(points).query(points[rng.integers(len(points))], count)[1]


def match(case, **options):
    call = fm.match_points if case.scene.ndim == 2 else fm.match_segments
    return call(case.template, case.scene, **options)


def test_patterns_of_one_kind_are_seldom_taken_for_copies():
    found = [
        match(patterns.unrelated(kind, seed)).found
        for kind in patterns.KINDS
        for seed in range(1 if kind in SLOW else 6)
    ]
    assert np.mean(found) < 0.03


def test_sides_that_share_their_corners_are_not_separate_coincidences():
    assert not any(match(patterns.unrelated("boxes", seed)).found for seed in range(20))


@pytest.mark.parametrize("kind", patterns.KINDS)
def test_true_copies_are_found_in_them(kind):
    cases = [patterns.copied(kind, rng=seed) for seed in range(8)]
    accuracy = np.mean([case.accuracy(match(case).assignment) for case in cases])
    assert accuracy > (0.45 if kind == "crossings" else 0.85)


def test_a_plot_is_found_in_an_orchard_that_it_fits_loosely_anywhere():
    right = 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        scene = 10.0 * np.indices((30, 30)).reshape(2, -1).T + rng.normal(0, 0.7, (900, 2))
        truth = plot(rng, scene, 30)
        found = fm.match_points(scene[truth] + rng.normal(0, 0.1, (30, 2)), scene)
        right += found.assignment.tolist() == truth.tolist() and not found.ambiguous
    assert right >= 9


def test_four_exact_pixels_convince_in_a_sparse_scene_only():
    found = np.zeros(2)
    for seed in range(20):
        rng = np.random.default_rng(seed)
        sparse, dense, other = (rng.integers(0, 100, (count, 2)) for count in (30, 500, 500))
        found[0] += fm.match_points(sparse[plot(rng, sparse, 4)] + 7, sparse).found
        found[1] += fm.match_points(other[plot(rng, other, 4)], dense).found
    assert found[0] >= 18
    assert found[1] <= 2


@pytest.mark.parametrize("count", [30, 70])
def test_placeholder_rows_on_both_sides_are_one_coincidence(count):
    rng = np.random.default_rng(0)
    template, scene = rng.uniform(0, 1000, (count, 2)), rng.uniform(0, 1000, (600, 2))
    template[20:], scene[500:] = 0, 0
    assert not fm.match_points(template, scene).found


@pytest.mark.parametrize("columns", [4, 16])
def test_features_that_follow_one_another_count_once(columns):
    rng = np.random.default_rng(0)
    sizes = rng.normal(size=(500, 1)) + rng.normal(0, 0.01, (500, columns))
    template, scene = rng.uniform(0, 250, (20, 2)), rng.uniform(0, 1000, (500, 2))
    features = {"template_features": sizes[:20], "scene_features": sizes}
    assert not fm.match_points(template, scene, **features).found


def test_long_descriptors_do_not_overflow():
    template, scene, truth = planted_points(15, 200, 1, rng=0)
    rng = np.random.default_rng(0)
    codes = rng.normal(size=(200, 512))
    own = codes[truth] + rng.normal(0, 0.1, (15, 512))
    with np.errstate(over="raise"):
        found = fm.match_points(template, scene, template_features=own, scene_features=codes)
    assert found.assignment.tolist() == truth.tolist()


def test_a_label_may_be_unknown_for_a_whole_side():
    template, scene, truth = planted_points(15, 100, 1, rng=0)
    for own, other in (([None] * 15, ["oak"] * 100), (["oak"] * 15, [None] * 100)):
        found = fm.match_points(template, scene, template_features=own, scene_features=other)
        assert found.assignment.tolist() == truth.tolist()


def test_a_mirror_image_is_refused_and_named():
    cases = [planted_points(30, 30, 0.1, dims=3, rng=seed) for seed in range(40)]
    reasons = [fm.match_points(case.template[:, ::-1], case.scene).reason for case in cases]
    assert np.mean(["reflection=True to allow" in reason for reason in reasons]) > 0.95


def test_a_nearly_flat_set_is_not_mirrored():
    mirrored = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        scene = rng.random((40, 3)) * [1, 1, 0.02]
        found = fm.match_points(rng.normal(scene[:20], 3e-4), scene, reflection=True)
        mirrored += found.transform.reflected
    assert mirrored <= 1


def test_a_copy_in_a_crowd_is_a_rival_of_one_in_the_open():
    flagged = 0
    for seed in range(30):
        rng = np.random.default_rng(seed)
        template = rng.uniform(0, 200, (10, 2))
        copies = np.vstack([template + 400, 4000 - template]) + rng.normal(0, 0.5, (20, 2))
        scene = np.vstack([copies, rng.uniform(0, 1000, (500, 2))])
        flagged += fm.match_points(template, scene).ambiguous
    assert flagged >= 27


@pytest.mark.parametrize(("noise", "least"), [(0.02, 47), (0.06, 35)])
def test_copies_that_lack_different_nodes_are_ambiguous(noise, least):
    flagged = 0
    for seed in range(50):
        rng = np.random.default_rng(seed)
        template = rng.uniform(0, 5.5, (30, 2))
        copies = [rng.normal(rng.permutation(template)[:22], noise) + at for at in (2, 12)]
        scene = np.vstack([*copies, rng.uniform(0, 20, (200, 2))])
        flagged += fm.match_points(template, scene).ambiguous
    assert flagged >= least


@pytest.mark.parametrize(("dims", "count"), [(2, 3), (3, 2), (3, 4)])
def test_copies_of_different_halves_do_not_hide_one_another(dims, count):
    flagged = 0
    for seed in range(15):
        rng = np.random.default_rng(seed)
        template = rng.uniform(0, 200, (30, dims))
        copies = [rng.permutation(template)[:15] + 250 * k for k in range(count)]
        scene = np.vstack([rng.normal(np.vstack(copies), 0.1), rng.uniform(0, 1000, (500, dims))])
        flagged += fm.match_points(template, scene).ambiguous
    assert flagged >= 13


def test_a_stretched_copy_gives_no_near_misses_as_pairs():
    for seed, stretch in enumerate(np.linspace(1.05, 1.5, 8)):
        rng = np.random.default_rng(seed)
        scene = rng.uniform(0, 17, (300, 2))
        truth = plot(rng, scene, 120)
        got = fm.match_points(rng.normal(scene[truth], 0.01) * [1, stretch], scene, scale=True)
        assert ((got.assignment == truth) | (got.assignment < 0)).mean() > 0.92


def test_a_bent_copy_gives_few_near_misses_as_pairs():
    right = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        scene = rng.uniform(0, 100, (400, 2))
        truth = plot(rng, scene, 40)
        flat = scene[truth] - scene[truth].mean(0)
        got = fm.match_points(rng.normal(flat + 0.01 * flat[:, ::-1] ** 2, 0.1), scene).assignment
        right += (got == truth)[got >= 0].tolist()
    assert len(right) > 700
    assert np.mean(right) > 0.985


def test_one_cluster_of_a_scaled_copy_is_not_a_match():
    found = 0
    for seed in range(5):
        rng = np.random.default_rng(seed)
        scene = rng.normal(rng.uniform(0, 1000, (12, 2))[rng.integers(12, size=400)], 25)
        template = scene[plot(rng, scene, 200)] + rng.normal(0, 0.3, (200, 2))
        found += fm.match_points(1.06 * template, scene).found
    assert not found


def test_the_reason_says_what_was_sought_and_what_may_be_at_fault():
    template, scene, _ = planted_points(15, 100, 1, rng=0)
    reason = fm.match_points(template, scene, noise=0.01).reason
    assert "at least 40% of" in reason
    assert "noise up to 0.01" in reason
    assert "noise=None" in reason
    labels = {"template_features": ["Oak"] * 15, "scene_features": ["Elm"] * 100}
    assert "features" in fm.match_points(template, scene, **labels).reason


def test_repeated_rows_are_one_coincidence():
    found = 0
    for seed in range(15):
        rng = np.random.default_rng(seed)
        sides = rng.uniform(0, 30, (3, 2)), rng.uniform(0, 100, (70, 2))
        found += fm.match_points(*(side.repeat(3, axis=0) for side in sides)).found
    assert found <= 1


@pytest.mark.parametrize("noise", [0.05, 0.1])
def test_a_noisy_part_of_a_lattice_is_ambiguous_and_no_pair_is_sure(noise):
    scene, flagged = np.indices((12, 12)).reshape(2, -1).T, 0
    for seed in range(8):
        rng = np.random.default_rng(seed)
        found = fm.match_points(rng.normal(scene[plot(rng, scene, 30)], noise), scene)
        flagged += found.ambiguous
        assert all(one.confidence.max() < 0.6 for one in (found, *found.alternatives))
    assert flagged >= 7


def test_a_stretched_copy_is_not_called_a_scaled_one():
    cases = [planted_points(40, 60, 0.5, rng=seed) for seed in range(8)]
    reasons = [fm.match_points(case.template * [1, 1.15], case.scene).reason for case in cases]
    assert not any("scale=True to allow" in reason for reason in reasons)
    assert any("model='affine' to allow" in reason for reason in reasons)
