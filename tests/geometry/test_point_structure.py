"""Scenes with a structure of their own, which chance alone can then match."""

import numpy as np
import pytest
from scipy.spatial import KDTree

import fastmatch as fm
from fastmatch.generators import planted_points


def plot(rng, points, count):
    """The rows of the nodes nearest to one of them."""
    return KDTree(points).query(points[rng.integers(len(points))], count)[1]


def rows(rng):
    places = np.column_stack([rng.uniform(0, 1000, 400), 100.0 * rng.integers(0, 10, 400)])
    return places + rng.normal(0, 0.5, (400, 2))


def packed(rng):
    """Nodes that keep their distance, as cells do."""
    points, kept = rng.uniform(0, 1000, (3000, 2)), np.ones(3000, bool)
    for first, second in sorted(KDTree(points).query_pairs(700 / 500**0.5)):
        kept[second] &= not kept[first]
    return points[kept]


@pytest.mark.parametrize(
    ("draw", "count", "seeds"), [(rows, 30, (0, 8)), (packed, 40, (11, 13, 14))]
)
def test_patterns_of_one_kind_are_not_copies(draw, count, seeds):
    for seed in seeds:
        rng = np.random.default_rng(7000 + seed)
        other = draw(rng)
        assert not fm.match_points(other[plot(rng, other, count)], draw(rng)).found


def test_a_plot_is_found_among_rows():
    for seed in range(15):
        rng = np.random.default_rng(seed)
        scene = rows(rng)
        truth = plot(rng, scene, 100)
        match = fm.match_points(scene[truth] + rng.normal(0, 0.5, (100, 2)), scene)
        assert (match.assignment == truth).mean() > 0.9


def test_a_plot_is_found_in_an_orchard_that_it_fits_loosely_anywhere():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        scene = 10.0 * np.indices((30, 30)).reshape(2, -1).T + rng.normal(0, 0.7, (900, 2))
        truth = plot(rng, scene, 30)
        match = fm.match_points(scene[truth] + rng.normal(0, 0.1, (30, 2)), scene)
        assert match.assignment.tolist() == truth.tolist()
        assert not match.ambiguous


@pytest.mark.parametrize(
    ("count", "side", "n_scene", "width"), [(30, 30, 500, 100), (50, 20, 400, 40)]
)
def test_pixels_that_coincide_by_chance_are_no_match(count, side, n_scene, width):
    rng = np.random.default_rng(7000)
    template, scene = rng.integers(0, side, (count, 2)), rng.integers(0, width, (n_scene, 2))
    assert not fm.match_points(template, scene).found


def test_four_exact_pixels_convince_in_a_sparse_scene_only():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        sparse, dense, other = (rng.integers(0, 100, (count, 2)) for count in (30, 500, 500))
        assert fm.match_points(sparse[plot(rng, sparse, 4)] + 7, sparse).found
        assert not fm.match_points(other[plot(rng, other, 4)], dense).found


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
        match = fm.match_points(template, scene, template_features=own, scene_features=codes)
    assert match.assignment.tolist() == truth.tolist()


def test_a_label_may_be_unknown_for_a_whole_side():
    template, scene, truth = planted_points(15, 100, 1, rng=0)
    for own, other in (([None] * 15, ["oak"] * 100), (["oak"] * 15, [None] * 100)):
        match = fm.match_points(template, scene, template_features=own, scene_features=other)
        assert match.assignment.tolist() == truth.tolist()


@pytest.mark.parametrize("seed", [20, 23, 43, 149])
def test_pairs_that_a_mirror_swaps_do_not_make_a_match(seed):
    template, scene, _ = planted_points(30, 30, 0.1, dims=3, rng=seed)
    assert "reflection=True to allow" in fm.match_points(template[:, ::-1], scene).reason


def test_a_copy_in_a_crowd_is_a_rival_of_one_in_the_open():
    rng = np.random.default_rng(3)
    template = rng.uniform(0, 200, (10, 2))
    copies = np.vstack([template + 400, 4000 - template]) + rng.normal(0, 0.5, (20, 2))
    match = fm.match_points(template, np.vstack([copies, rng.uniform(0, 1000, (500, 2))]))
    assert match.ambiguous
    assert {one.assignment[0] for one in (match, *match.alternatives)} == {0, 10}


def test_one_cluster_of_a_scaled_copy_is_not_a_match():
    rng = np.random.default_rng(7001)
    scene = rng.uniform(0, 1000, (12, 2))[rng.integers(12, size=400)] + rng.normal(0, 25, (400, 2))
    template = scene[plot(rng, scene, 200)] + rng.normal(0, 0.3, (200, 2))
    assert "scale=True to allow" in fm.match_points(1.06 * template, scene).reason


def test_the_reason_names_a_noise_and_features_that_may_be_at_fault():
    template, scene, _ = planted_points(15, 100, 1, rng=0)
    assert "noise=None" in fm.match_points(template, scene, noise=0).reason
    labels = {"template_features": ["Oak"] * 15, "scene_features": ["oak"] * 100}
    assert "features" in fm.match_points(template, scene, **labels).reason
