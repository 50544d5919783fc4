"""Inexact placements, and the verdict on them."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import fastmatch as fm
from fastmatch.generators import planted_graph
from fastmatch.matching.graphs import inexact


def match(template, scene, **options):
    return fm.match_graphs(template, scene, edge_attrs=["weight"], **options)


def weighted(graph, rng):
    nx.set_edge_attributes(graph, {edge: rng.random() for edge in graph.edges}, "weight")
    return graph


def disturbed(graph, noise, rng):
    copy = graph.copy()
    for *_, data in copy.edges(data=True):
        data["weight"] += rng.normal(0, noise)
    return copy


def distances(points):
    return nx.from_numpy_array(cdist(points, points))


@pytest.mark.parametrize(
    ("n_template", "n_scene", "degree", "noise"),
    [
        (8, 20, 8, 0.01),
        (15, 60, 30, 0.03),
        (20, 100, 50, 0.08),
        (20, 1000, 8, 0.003),
        (500, 3000, 8, 0.005),
    ],
)
@pytest.mark.parametrize("told", [False, True])
def test_noisy_weights(n_template, n_scene, degree, noise, told):
    for seed in range(3):
        case = planted_graph(n_template, n_scene, noise, degree=degree, rng=seed)
        found = match(case.template, case.scene, noise=noise if told else None)
        assert case.accuracy(found.assignment) >= 0.85
        assert found.noise == pytest.approx(noise, rel=1e-9 if told else 0.5)
        assert found.rmsd == pytest.approx(noise, rel=0.5)
        assert found.false_alarms < 1e-3
        assert found.transform is None


@pytest.mark.parametrize("n_missing", [5, 18])
def test_missing_nodes_get_no_partner(n_missing):
    for seed in range(3):
        template, scene, truth = planted_graph(30, 100, 0.01, degree=40, rng=seed)
        scene.remove_nodes_from(truth[:n_missing].tolist())
        pairs = set(match(template, scene).mapping.items())
        right = len(pairs & set(enumerate(truth)))
        assert right >= 30 - n_missing - 1  # one may have lost all its neighbours
        assert len(pairs) <= right + 1


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 2**31), st.floats(1e-6, 1e6), st.floats(-100, 100))
def test_the_order_of_nodes_and_the_unit_and_origin_of_weights_do_not_matter(seed, unit, origin):
    rng, sides = np.random.default_rng(seed), []
    case = planted_graph(12, 60, 0.005, degree=40, rng=seed)
    for graph in case[:2]:
        sides.append(nx.empty_graph(rng.permutation(len(graph)).tolist()))
        edges = graph.edges(data="weight")
        sides[-1].add_weighted_edges_from((u, v, unit * (w + origin)) for u, v, w in edges)
    before, after = match(*case[:2]), match(*sides)
    assert after.mapping == before.mapping == dict(enumerate(case.truth))
    assert after.noise == pytest.approx(unit * before.noise, rel=1e-3)


def test_missing_edges_and_wild_weights_are_only_a_cost():
    template, scene, truth = planted_graph(20, 100, 0.02, degree=40, rng=0)
    edges = list(template.edges)
    scene.remove_edges_from((truth[u], truth[v]) for u, v in edges[::6])
    template.edges[edges[1]]["weight"] = 1e6
    found = match(template, scene)
    assert (found.assignment == truth).all()
    assert found.noise == pytest.approx(0.02, rel=0.3)


def test_induced_prefers_the_copy_without_extra_edges():
    rng = np.random.default_rng(0)
    piece = weighted(nx.gnp_random_graph(12, 0.4, seed=0), rng)
    scene = nx.disjoint_union_all([piece, piece, weighted(nx.gnp_random_graph(50, 0.1, 1), rng)])
    scene.add_edges_from(list(nx.non_edges(piece))[::2], weight=0.5)
    template = disturbed(piece, 0.01, rng)
    assert match(template, scene).ambiguous
    found = match(template, scene, induced=True)
    assert (found.assignment == np.arange(12, 24)).all()
    assert not found.ambiguous


def test_directed_graphs_with_loops():
    rng = np.random.default_rng(0)
    scene = nx.gnp_random_graph(60, 0.25, seed=0, directed=True)
    scene.add_edges_from((node, node) for node in range(0, 60, 3))
    template = disturbed(weighted(scene, rng).subgraph(range(12)), 0.02, rng)
    assert match(template, scene).mapping == {node: node for node in range(12)}
    assert not match(template.reverse(), scene).found


def test_a_template_in_several_pieces():
    rng = np.random.default_rng(0)
    scene = weighted(nx.grid_2d_graph(20, 20), rng)
    nodes = [(x + 7 * block, y) for block in range(3) for x in range(3) for y in range(3)]
    template = disturbed(scene.subgraph(nodes), 0.01, rng)
    assert match(template, scene).mapping == {node: node for node in nodes}


def test_nodes_with_vectors_and_no_edges():
    rng = np.random.default_rng(0)
    scene, template = nx.empty_graph(200), nx.empty_graph(10)
    vectors = rng.random((200, 3))
    nx.set_node_attributes(scene, dict(enumerate(vectors)), "colour")
    nx.set_node_attributes(template, dict(enumerate(rng.normal(vectors[:10], 0.005))), "colour")
    found = fm.match_graphs(template, scene, node_attrs="colour")
    assert (found.assignment == np.arange(10)).all()


def test_attributes_have_their_own_noise_and_units():
    template, scene, truth = planted_graph(15, 200, 0.002, degree=8, rng=0)
    rng = np.random.default_rng(0)
    mass = 1e7 + rng.normal(0, 1e3, 200)
    nx.set_node_attributes(scene, dict(enumerate(mass)), "mass")
    nx.set_node_attributes(template, dict(enumerate(rng.normal(mass[truth], 100))), "mass")
    for noise in (None, {"mass": 100}, {"mass": 100, "weight": 0.002}):
        assert (match(template, scene, node_attrs="mass", noise=noise).assignment == truth).all()


def test_labels_are_never_traded():
    template, scene, truth = planted_graph(15, 60, 0.02, degree=30, rng=0)
    for graph in (template, scene):
        nx.set_node_attributes(graph, True, "alive")
        nx.set_edge_attributes(graph, "single", "bond")
    template.nodes[0]["alive"] = False
    u, v = next(edge for edge in template.edges if 0 not in edge)
    template.edges[u, v]["bond"] = "double"
    found = fm.match_graphs(template, scene, node_attrs="alive", edge_attrs=["bond", "weight"])
    assert set(np.flatnonzero(found.assignment != truth)) in ({0, u}, {0, v})
    assert len(found.mapping) == 13


def test_labels_alone_with_a_node_and_an_edge_missing():
    template, scene, truth = planted_graph(30, 150, degree=12, rng=0)
    labels = np.random.default_rng(0).choice(list("abcdefgh"), 150)
    nx.set_node_attributes(scene, dict(enumerate(labels)), "kind")
    nx.set_node_attributes(template, dict(enumerate(labels[truth])), "kind")
    scene.remove_edge(*truth[list(nx.find_cycle(template)[0])])
    scene.remove_node(truth[0])
    mapping = fm.match_graphs(template, scene, node_attrs="kind").mapping
    assert sum(truth[node] == partner for node, partner in mapping.items()) >= 25


def test_several_noisy_copies():
    rng = np.random.default_rng(0)
    template = weighted(nx.gnp_random_graph(10, 0.6, seed=0), rng)
    copies = [disturbed(template, 0.01, rng) for _ in range(14)]
    scene = nx.disjoint_union_all([*copies, weighted(nx.gnp_random_graph(100, 0.06, 1), rng)])
    found = match(template, scene)
    assert found.ambiguous
    chances = [one.false_alarms for one in (found, *found.alternatives)]
    assert chances == sorted(chances)
    every = match(template, scene, all_occurrences=True)
    listed = sorted(one.assignment.tolist() for one in (every, *every.alternatives))
    assert listed == np.arange(140).reshape(14, 10).tolist()


def test_symmetry_is_ambiguous_and_a_single_copy_is_not():
    template, scene, truth = planted_graph(15, 60, 0.02, degree=30, rng=0)
    assert not match(template, scene).ambiguous
    scene.add_edges_from([("twin", *edge[1:]) for edge in scene.edges(truth[0], data=True)])
    found = match(template, scene)
    assert {one.mapping[0] for one in (found, *found.alternatives)} == {truth[0], "twin"}


def unrelated_pairs(rng):
    seeds = iter(rng.integers(2**31, size=9).tolist())
    dense = [weighted(nx.gnp_random_graph(n, 0.5, next(seeds)), rng) for n in (10, 30)]
    clustered = [
        weighted(nx.random_geometric_graph(n, n**-0.5 * 1.6, seed=next(seeds)), rng)
        for n in (15, 100)
    ]
    trees = [weighted(nx.random_labeled_tree(n, seed=next(seeds)), rng) for n in (15, 200)]
    rounded = [graph.copy() for graph in dense]
    for *_, data in (edge for graph in rounded for edge in graph.edges(data=True)):
        data["weight"] = round(data["weight"] * 100)
    return {
        "dense": dense,
        "clustered": clustered,
        "two-way": [graph.to_directed() for graph in trees],
        "whole numbers": rounded,
        "distances": [distances(rng.random((n, 2))) for n in (12, 40)],
    }


@pytest.mark.parametrize("kind", ["dense", "clustered", "two-way", "whole numbers", "distances"])
def test_unrelated_graphs_are_not_found(kind):
    for seed in range(2):
        found = match(*unrelated_pairs(np.random.default_rng(seed))[kind])
        assert (found.found, found.finished) == (False, True)
        assert (found.assignment == -1).all()
        assert "chance" in found.reason


def test_distances_between_noisy_points():
    rng = np.random.default_rng(0)
    points = rng.random((50, 2))
    template = np.vstack([rng.normal(points[:12], 0.003), rng.random((3, 2))])
    found = match(distances(template), distances(points))
    assert found.mapping == {node: node for node in range(12)}


@pytest.mark.parametrize("attribute", ["pos", "height"])
def test_values_that_vary_smoothly_do_not_make_strangers_match(attribute):
    scene, stranger = (nx.random_geometric_graph(300, 0.1, seed=seed) for seed in (0, 1))
    for graph in (scene, stranger):
        for _, data in graph.nodes(data=True):
            data["height"] = np.sin(5 * data["pos"][0]) + np.cos(4 * data["pos"][1])
    assert not fm.match_graphs(nx.ego_graph(stranger, 0, 2), scene, node_attrs=attribute).found
    template, rng = nx.ego_graph(scene, 0, 2), np.random.default_rng(0)
    for _, data in template.nodes(data=True):
        data[attribute] = rng.normal(data[attribute], 0.002)
    mapping = fm.match_graphs(template, scene, node_attrs=attribute).mapping
    assert sum(node == partner for node, partner in mapping.items()) >= 0.9 * len(template)


def test_slight_noise_on_whole_numbers_leaves_an_embedding_exact():
    scene = nx.karate_club_graph()
    template = disturbed(scene.subgraph([0, 4, 5, 10, 11]), 0.03, np.random.default_rng(0))
    found = match(template, scene)
    assert len(found.mapping) == 5
    assert found.false_alarms > 0.1
    assert 0 < found.rmsd < 0.1
    assert not match(template, scene, exact=True).found


def test_exact_refuses_a_near_match():
    template, scene, truth = planted_graph(15, 60, degree=30, rng=0)
    assert match(template, scene, exact=True).found
    scene.remove_edge(*truth[list(next(iter(template.edges)))])
    assert match(template, scene).found
    assert "no exact embedding" in match(template, scene, exact=True).reason


def test_a_search_that_gives_up_says_so(monkeypatch):
    monkeypatch.setattr(inexact, "BUDGET", 1000)
    monkeypatch.setattr(inexact, "PASSES", 0)
    found = match(planted_graph(14, 60, rng=1).template, planted_graph(14, 60, rng=0).scene)
    assert not found.finished
    assert "may still be in the scene" in found.reason


def test_a_scene_of_very_high_degree():
    for seed in range(2):
        case = planted_graph(20, 400, 0.01, degree=360, rng=seed)
        assert case.accuracy(match(*case[:2]).assignment) == 1


def test_confidence_is_calibrated_where_leaves_are_in_doubt():
    confidence, right = [], []
    for seed in range(10):
        template, scene, truth = planted_graph(200, 1000, 0.008, degree=8, rng=seed)
        found = match(template, scene)
        assert (found.confidence[found.assignment < 0] == 0).all()
        confidence += found.confidence[found.assignment >= 0].tolist()
        right += (found.assignment == truth)[found.assignment >= 0].tolist()
    confidence, right = np.array(confidence), np.array(right)
    assert right[confidence > 0.9].mean() > 0.98
    assert right[confidence < 0.9].mean() == pytest.approx(
        confidence[confidence < 0.9].mean(), abs=0.15
    )


def test_the_highest_noise_is_named_when_it_was_out_of_reach():
    found = match(
        planted_graph(14, 60, degree=59, rng=1).template,
        planted_graph(14, 60, degree=59, rng=0).scene,
    )
    assert found.finished
    assert "gave up on noise" in found.reason


def with_missing(n_missing, *sizes, **options):
    template, scene, truth = planted_graph(*sizes, **options)
    scene.remove_nodes_from(truth[:n_missing].tolist())
    return template, scene, set(enumerate(truth.tolist()))


def test_half_missing_from_a_complete_graph():
    for seed in range(3):
        template, scene, pairs = with_missing(12, 24, 60, 0.04, degree=59, rng=seed)
        assert len(pairs & set(match(template, scene).mapping.items())) >= 11


def test_time_limit_replaces_the_work_budget(monkeypatch):
    template, scene, pairs = with_missing(12, 24, 60, 0.04, degree=59, rng=0)
    monkeypatch.setattr(inexact, "BUDGET", 1000)
    monkeypatch.setattr(inexact, "PASSES", 0)
    assert not match(template, scene).finished
    assert len(pairs & set(match(template, scene, time_limit=60).mapping.items())) >= 11


def test_a_branch_led_astray_by_one_value_is_grown_again():
    """In a near tree, some leaves cannot be told from their scene's other neighbours."""
    cases = [planted_graph(40, 2000, 0.01, degree=8, rng=seed) for seed in range(12)]
    assert np.mean([case.accuracy(match(*case[:2]).assignment) for case in cases]) > 0.9


def test_copies_that_share_a_part_are_unsure_of_the_rest():
    n_unsure = 0
    for seed, rng in enumerate(map(np.random.default_rng, range(20))):
        template = weighted(nx.random_labeled_tree(20, seed=seed), rng)
        copy, apart = disturbed(template, 0.01, rng), list(nx.bfs_tree(template, 0))[10:]
        scene = nx.compose(copy, nx.relabel_nodes(copy, {node: node + 20 for node in apart}))
        found = match(template, scene)
        n_unsure += (
            found.ambiguous
            and np.median([found.confidence[list(template).index(node)] for node in apart]) < 0.6
        )
    assert n_unsure >= 16


def test_the_leaves_of_a_large_star_are_told_apart_by_fine_weights():
    for rng in map(np.random.default_rng, range(2)):
        scene = weighted(nx.star_graph(1000), rng)
        found = match(disturbed(scene, 2e-5, rng), scene)
        assert np.mean([node == partner for node, partner in found.mapping.items()]) > 0.9


def test_most_missing_from_a_large_sparse_template():
    n_right = n_found = 0
    for seed in range(3):
        template, scene, pairs = with_missing(300, 500, 2000, 0.005, degree=20, rng=seed)
        found = set(match(template, scene).mapping.items())
        n_right, n_found = n_right + len(found & pairs), n_found + len(found)
    assert n_right >= max(300, 0.8 * n_found)


def with_community(community):
    scene = nx.gnm_random_graph(200, 350, seed=0)
    scene.add_edges_from(community.edges)
    return scene


def test_one_dense_community_is_not_another():
    ours, theirs = (nx.gnp_random_graph(18, 0.55, seed=seed) for seed in (1, 2))
    assert not fm.match_graphs(ours, with_community(theirs)).found


@pytest.mark.parametrize("density", [0.55, 1.0])
def test_a_dense_community_is_found_with_edges_lost(density):
    template = nx.gnp_random_graph(14, density, seed=3)
    scene = with_community(template)
    scene.remove_edges_from(list(template.edges)[::30])
    assert set(fm.match_graphs(template, scene).mapping.values()) == set(template)


def streets(side, rng):
    """A grid in which parallel sides of the blocks have nearly the same length."""
    town, lengths = nx.grid_2d_graph(side, side), rng.uniform(50, 200, (2, side))
    for u, v, data in town.edges(data=True):
        axis = int(u[0] == v[0])
        data["weight"] = rng.normal(lengths[axis, min(u[axis], v[axis])], 0.5)
    return town


def test_parallel_streets_count_once():
    rng = np.random.default_rng(0)
    scene = streets(25, rng)
    assert sum(match(streets(5, rng), scene).found for _ in range(3)) <= 1  # the bound is 1 in 10
    template = disturbed(scene.subgraph(nx.grid_2d_graph(5, 5)), 1.0, rng)
    assert match(template, scene).mapping == {node: node for node in template}


def test_values_in_two_clusters_do_not_make_every_part_of_a_grid_a_copy():
    def blocks(side, rng):
        grid = nx.grid_2d_graph(side, side)
        for u, v, data in grid.edges(data=True):
            data["weight"] = rng.normal(80 if u[0] == v[0] else 200, 2)
        return grid

    rngs = map(np.random.default_rng, range(6))
    assert sum(match(blocks(4, rng), blocks(15, rng)).found for rng in rngs) <= 1


def test_single_precision_leaves_an_embedding_exact():
    scene = weighted(nx.path_graph(6), np.random.default_rng(0))
    template = nx.Graph([(0, 1, {"weight": np.float32(scene[2][3]["weight"])})])
    nx.set_node_attributes(scene, 0.1, "charge")
    nx.set_node_attributes(template, np.float32(0.1), "charge")
    assert fm.match_graphs(template, scene, node_attrs="charge").found
    assert set(match(template, scene).mapping.values()) == {2, 3}
