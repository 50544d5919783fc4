import networkx as nx
import numpy as np
import pytest
from scipy.spatial.distance import pdist

from fastmatch.generators import (
    Instance,
    planted_graph,
    planted_network,
    planted_points,
    planted_segments,
)

GEOMETRIC = [planted_points, planted_segments]


@pytest.mark.parametrize("dims", [1, 2, 3, 5])
@pytest.mark.parametrize("seed", range(4))
def test_points_are_a_moved_copy_and_never_a_mirror_image(dims, seed):
    template, scene, truth = planted_points(8, 20, dims=dims, scale=3.0, rng=seed)
    np.testing.assert_allclose(pdist(template), 3 * pdist(scene[truth]))
    linear = np.linalg.lstsq(np.c_[scene[truth], np.ones(8)], template)[0][:-1]
    assert np.linalg.det(linear) == pytest.approx(3.0**dims)
    assert not np.allclose(template, 3 * scene[truth])


def test_segments_are_a_moved_copy_with_their_ends_in_any_order():
    template, scene, truth = planted_segments(30, 50, rng=0)
    np.testing.assert_allclose(pdist(template.mean(1)), pdist(scene[truth].mean(1)))
    ours, theirs = ((side[:, 1] - side[:, 0]) @ [1, 1j] for side in (template, scene[truth]))
    turns = ours / theirs
    assert set(np.round(turns / turns[0], 6)) == {1, -1}


def test_noise_is_a_standard_deviation_per_coordinate():
    clean, noisy = (planted_points(5000, 5000, noise, rng=1).template for noise in (0, 2))
    assert np.std(noisy - clean) == pytest.approx(2, rel=0.03)


@pytest.mark.parametrize("generator", GEOMETRIC)
def test_missing_nodes_are_scattered_through_the_template(generator):
    _, scene, truth = generator(40, 30, missing=0.25, rng=0)
    assert len(scene) == 30
    assert sorted(truth) == [-1] * 10 + list(range(30))
    assert np.ptp(np.flatnonzero(truth < 0)) > 10


@pytest.mark.parametrize("generator", GEOMETRIC)
def test_the_seed_decides_the_instance(generator):
    first, again, other = (generator(6, 12, 1.0, missing=0.3, rng=seed) for seed in (5, 5, 6))
    np.testing.assert_equal(first, again)
    assert not np.array_equal(first.scene, other.scene)


@pytest.mark.parametrize(("n_scene", "degree"), [(200, 5), (12, 50)])
def test_a_graph_template_is_a_connected_induced_piece(n_scene, degree):
    template, scene, truth = planted_graph(10, n_scene, degree=degree, rng=2)
    assert list(template) == list(range(10))
    assert nx.is_connected(template)
    assert nx.number_of_selfloops(scene) == 0
    assert scene.number_of_edges() == min(degree, n_scene - 1) * n_scene / 2
    np.testing.assert_equal(nx.to_numpy_array(template), nx.to_numpy_array(scene, truth.tolist()))


def test_networks_lose_their_edges_independently():
    template, scene, truth = planted_network(1500, 2000, 0.2, degree=8, hubs=0.5, rng=0)
    shared = template.multiply(scene[truth][:, truth]).sum()
    assert shared / template.sum() == pytest.approx(0.8, abs=0.03)
    assert scene.sum() / 2000 == pytest.approx(0.8 * 8, rel=0.05)
    assert scene.sum(axis=0).max() > 50
    assert (scene != scene.T).nnz == scene.diagonal().sum() == 0


def test_a_graph_with_small_components_still_gives_a_whole_template():
    template, _, truth = planted_graph(20, 30, 0.1, degree=0.3, rng=0)
    assert len(template) == len(set(truth)) == 20


def test_accuracy_counts_the_nodes_that_are_there():
    assert Instance(None, None, np.array([3, -1, 5, 7, 0])).accuracy([3, 2, 5, -1, 1]) == 0.5
    assert Instance(None, None, np.full(4, -1)).accuracy([-1, -1, -1, 2]) == 0.75
    with pytest.raises(ValueError, match="assignment has shape"):
        planted_points(4, 5).accuracy([1])


@pytest.mark.parametrize(
    "bad",
    [
        {"n_template": 0},
        {"n_template": 2.5},
        {"n_scene": 3},
        {"n_scene": True},
        {"noise": -1},
        {"noise": np.nan},
        {"noise": "2"},
        {"missing": 1.5},
        {"dims": 0},
        {"side": 0},
        {"scale": np.inf},
    ],
    ids=str,
)
def test_bad_parameters_are_named(bad):
    with pytest.raises(ValueError, match=f"^{next(iter(bad))} is "):
        planted_points(**{"n_template": 5, "n_scene": 10} | bad)


@pytest.mark.parametrize("generator", [*GEOMETRIC, planted_graph, planted_network])
def test_a_scene_beyond_memory_is_refused(generator):
    with pytest.raises(MemoryError, match="GB"):
        generator(5, 10**13)
