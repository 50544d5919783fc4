"""Values that follow the structure, or one another, are not counted twice."""

import networkx as nx
import numpy as np
import pytest
from scipy.spatial.distance import cdist

import fastmatch as fm
from fastmatch.matching.graphs import inexact

MEASURES = {
    "pagerank": nx.pagerank,
    "degree": lambda graph: dict(graph.degree),
    "degree as text": lambda graph: {node: str(degree) for node, degree in graph.degree},
}


def measured(graph, measure):
    nx.set_node_attributes(graph, MEASURES[measure](graph), "x")
    return graph


def hubs(seed):
    return nx.barabasi_albert_graph(80, 2, seed=seed)


def gravity(rng):
    masses = rng.lognormal(size=15)
    upper = np.triu(np.outer(masses, masses) * rng.lognormal(0, 0.1, (15, 15)), 1)
    return upper + upper.T


def one_factor(rng):
    series = rng.normal(size=(20, 50)) + 2 * rng.random((20, 1)) * rng.normal(size=50)
    upper = np.triu(np.corrcoef(series), 1)
    return upper + upper.T


@pytest.mark.parametrize("measure", MEASURES)
def test_a_centrality_does_not_make_strangers_alike(measure):
    pairs = ([measured(hubs(2 * seed + k), measure) for k in (0, 1)] for seed in range(10))
    assert sum(fm.match_graphs(*pair, node_attrs="x").found for pair in pairs) <= 1


@pytest.mark.parametrize("measure", ["pagerank", "degree"])
def test_versions_with_a_centrality_align(measure):
    right = []
    for seed in range(10):
        rng, sides = np.random.default_rng(seed), [hubs(seed), hubs(seed)]
        for side in sides:
            side.remove_edges_from([edge for edge in side.edges if rng.random() < 0.03])
        match = fm.match_graphs(*(measured(side, measure) for side in sides), node_attrs="x")
        right.append(match.assignment == np.arange(80))
    assert np.mean(right) > 0.9


@pytest.mark.parametrize("draw", [gravity, one_factor])
def test_a_low_rank_does_not_make_strangers_alike(draw):
    rngs = map(np.random.default_rng, range(8))
    assert sum(fm.match_graphs(draw(rng), draw(rng)).found for rng in rngs) <= 1


@pytest.mark.parametrize("join", [np.multiply, np.subtract])
def test_values_that_are_made_of_a_term_for_each_end_count_once_for_each_node(join, monkeypatch):
    monkeypatch.setattr(inexact, "BUDGET", inexact.BUDGET // 10)
    found = []
    for rng in map(np.random.default_rng, range(8)):
        sides = (join.outer(terms, terms) for terms in np.split(rng.random(50) + 0.1, [10]))
        found.append(fm.match_graphs(*(side - np.diag(side.diagonal()) for side in sides)).found)
    assert sum(found) <= 1


def test_a_close_copy_of_rank_one_is_found_by_its_terms():
    for rng in map(np.random.default_rng, range(4)):
        terms, noise = rng.lognormal(0, 0.7, 30), np.triu(rng.normal(0, 0.002, (30, 30)), 1)
        scene = np.outer(terms, terms) * (1 - np.eye(30))
        match = fm.match_graphs(scene + noise + noise.T, scene)
        assert np.mean(match.assignment == np.arange(30)) > 0.9


def test_a_symmetric_structure_with_unrelated_values_has_no_sure_pairs(monkeypatch):
    monkeypatch.setattr(inexact, "BUDGET", inexact.BUDGET // 20)
    grid = np.triu(nx.to_numpy_array(nx.grid_2d_graph(8, 8)))
    for rng in map(np.random.default_rng, range(4)):
        match = fm.match_graphs(*(side + side.T for side in grid * rng.random((2, 64, 64))))
        assert match.confidence.max() < 0.9


@pytest.mark.parametrize(("level", "least"), [(0.02, 0.85), (0.1, 0.6)])
@pytest.mark.parametrize("draw", [gravity, one_factor])
def test_noisy_copies_of_low_rank_are_found(draw, level, least):
    right = []
    for rng in map(np.random.default_rng, range(8)):
        scene = draw(rng)
        noise, truth = np.triu(rng.normal(0, level, scene.shape), 1), rng.permutation(len(scene))
        template = (scene * (1 + noise + noise.T))[np.ix_(truth, truth)]
        right.append(fm.match_graphs(template, scene).assignment == truth)
    assert np.mean(right) > least


@pytest.mark.parametrize("value", ["a", 1.5])
@pytest.mark.parametrize("n_scene", [18, 20])
def test_an_attribute_that_the_template_lacks_is_unknown(value, n_scene):
    found = []
    for seed in range(10):
        template = nx.gnm_random_graph(20, 60, seed=seed)
        scene = template.subgraph(range(n_scene)).copy()
        nx.set_node_attributes(scene, value, "x")
        nx.set_edge_attributes(scene, value, "y")
        found.append(fm.match_graphs(template, scene, node_attrs="x", edge_attrs="y").found)
    assert all(found)


def test_an_unweighted_graph_fits_a_weighted_matrix():
    for seed in range(10):
        graph = nx.gnm_random_graph(20, 50, seed=seed)
        upper = np.triu(nx.to_numpy_array(graph) * np.random.default_rng(seed).random((20, 20)))
        assert len(fm.match_graphs(graph, upper + upper.T).mapping) == 20


def distances(rng):
    points = rng.random((12, 2))
    return cdist(points, points)


def closeness(rng):
    return np.exp(-distances(rng)) - np.eye(12)


def streets(rng):
    town, blocks = nx.grid_2d_graph(4, 4), rng.uniform(50, 200, (2, 3))
    for u, v, data in town.edges(data=True):
        axis = int(u[0] == v[0])
        data["weight"] = rng.normal(blocks[axis, min(u[axis], v[axis])], 0.5)
    return nx.to_numpy_array(town)


@pytest.mark.parametrize("draw", [distances, closeness, streets])
def test_values_that_their_cycles_foretell_count_for_less(draw):
    """Against the same values, dealt to the edges at random."""
    shares = []
    for rng in map(np.random.default_rng, range(8)):
        upper, evidence = np.triu(draw(rng)), []
        for _ in range(2):
            noisy = upper * rng.normal(1, 0.005, upper.shape)
            evidence.append(np.log(fm.match_graphs(noisy + noisy.T, upper + upper.T).false_alarms))
            upper[upper > 0] = rng.permutation(upper[upper > 0])
        assert max(evidence) < np.log(0.1)
        shares.append(evidence[0] / evidence[1])
    assert np.median(shares) < 0.85
