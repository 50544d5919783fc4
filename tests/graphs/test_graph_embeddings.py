"""Exact embeddings, against networkx's VF2 and against planted pieces."""

import operator
from itertools import product

import networkx as nx
import numpy as np
import pytest
from networkx.algorithms.isomorphism import DiGraphMatcher, GraphMatcher

import fastmatch as fm
from fastmatch.matching.graphs import exact

ATTRIBUTES = {"node_attrs": ["kind"], "edge_attrs": ["bond", "length"]}


def random_graph(rng, n_nodes, density, directed, variety):
    """Loops and isolated nodes occur; `variety` is the number of values of each attribute."""
    graph = nx.DiGraph() if directed else nx.Graph()
    for node in range(n_nodes):
        graph.add_node(f"n{node}", kind="abc"[rng.integers(variety)])
    for u, v in product(graph, graph):
        if (directed or u <= v) and rng.random() < density * (0.3 if u == v else 1):
            bond, length = rng.integers(variety, size=2) * (rng.random(2) < 0.3)
            graph.add_edge(u, v, bond=bool(bond), length=float(length))
    return graph


def vf2(template, scene, induced):
    matcher_class = DiGraphMatcher if scene.is_directed() else GraphMatcher
    matcher = matcher_class(scene, template, operator.eq, operator.eq)
    found = matcher.subgraph_isomorphisms_iter if induced else matcher.subgraph_monomorphisms_iter
    return {frozenset((node, image) for image, node in one.items()) for one in found()}


def occurrences(match):
    return [frozenset(one.mapping.items()) for one in (match, *match.alternatives) if one.found]


def embeds(template, scene, mapping):
    return len(set(mapping.values())) == len(template) and all(
        scene.has_edge(mapping[u], mapping[v]) for u, v in template.edges
    )


def cut_piece(scene, size, rng):
    nodes = [int(rng.choice(list(max(nx.connected_components(scene), key=len))))]
    while len(nodes) < size:
        nodes.append(int(rng.choice(sorted(nx.node_boundary(scene, nodes)))))
    piece = nx.empty_graph(rng.permutation(nodes).tolist())
    piece.add_edges_from(scene.subgraph(nodes).edges)
    return piece


@pytest.fixture(params=["backjumping", "coarse blame", "restarts", "bit sets"])
def _any_search(request, monkeypatch):
    """Small graphs are made to take the paths that hard or huge ones do."""
    if request.param == "coarse blame":
        monkeypatch.setattr(exact, "BLAME_BYTES", 8)
    if request.param in {"restarts", "bit sets"}:
        monkeypatch.setattr(exact, "FIRST_ATTEMPT", 3)
        monkeypatch.setattr(exact, "FIRST_PASSES", 0)
        monkeypatch.setattr(exact, "wants_sets", lambda _: request.param == "bit sets")


@pytest.mark.usefixtures("_any_search")
@pytest.mark.parametrize("induced", [False, True])
@pytest.mark.parametrize("directed", [False, True])
def test_every_embedding_that_vf2_finds_and_no_other(directed, induced):
    rng = np.random.default_rng([directed, induced])
    n_present = 0
    for _ in range(80):
        variety, density = rng.integers(1, 3), rng.uniform(0.15, 0.6)
        template = random_graph(rng, rng.integers(1, 6), density * 0.8, directed, variety)
        scene = random_graph(rng, rng.integers(5, 9), density, directed, variety)
        expected = vf2(template, scene, induced)
        match = fm.match_graphs(
            template, scene, induced=induced, all_occurrences=True, **ATTRIBUTES
        )
        assert match.finished
        if expected:
            assert sorted(occurrences(match), key=sorted) == sorted(expected, key=sorted)
            assert match.ambiguous == (len(expected) > 1)
        elif match.found:  # an inexact match, which must be better than chance
            assert match.false_alarms < 0.1
        n_present += bool(expected)
    assert 20 < n_present < 75


@pytest.mark.parametrize(
    ("scene", "size"),
    [
        (nx.convert_node_labels_to_integers(nx.grid_2d_graph(40, 40)), 500),
        (nx.random_regular_graph(3, 500, seed=0), 100),
        (nx.random_regular_graph(3, 200, seed=1), 200),
        (nx.random_labeled_tree(1000, seed=2), 300),
        (nx.random_geometric_graph(300, 0.12, seed=3), 40),
        (nx.gnp_random_graph(60, 0.5, seed=4), 20),
        (nx.barabasi_albert_graph(1000, 3, seed=5), 50),
    ],
    ids=["grid", "regular", "isomorphic", "tree", "geometric", "dense", "hubs"],
)
def test_a_piece_without_attributes_is_found(scene, size):
    template = cut_piece(scene, size, np.random.default_rng(0))
    match = fm.match_graphs(template, scene)
    assert match.found
    assert embeds(template, scene, match.mapping)


def test_extra_scene_edges_count_only_when_induced():
    path, triangle = nx.path_graph(3), nx.complete_graph(3)
    assert fm.match_graphs(path, triangle).found
    assert not fm.match_graphs(path, triangle, induced=True).found


def test_direction_matters():
    cycle = nx.DiGraph([(0, 1), (1, 2), (2, 0)])
    assert not fm.match_graphs(cycle, nx.DiGraph([(0, 1), (1, 2), (0, 2)])).found


def test_a_lattice_is_ambiguous_in_bounded_work():
    match = fm.match_graphs(nx.grid_2d_graph(5, 5), nx.grid_2d_graph(60, 60))
    assert match.ambiguous
    assert len(set(occurrences(match))) == 11
    assert match.work < 100_000


def test_too_many_occurrences_are_cut_off_and_say_so(monkeypatch):
    monkeypatch.setattr("fastmatch.matching.graphs.searches.MAX_OCCURRENCES", 50)
    match = fm.match_graphs(nx.path_graph(6), nx.complete_graph(30), all_occurrences=True)
    assert (match.found, match.finished, len(match.alternatives)) == (True, False, 49)


def test_too_few_like_neighbours_do_not_cause_a_factorial_search():
    template, scene = nx.star_graph(20), nx.disjoint_union(nx.star_graph(25), nx.star_graph(20))
    for graph in (template, scene):
        nx.set_node_attributes(graph, "H", "element")
    nx.set_node_attributes(scene, dict.fromkeys(range(1, 7), "C"), "element")
    match = fm.match_graphs(template, scene, node_attrs="element")
    assert match.mapping[0] == 26
    assert match.work < 100_000


def test_a_huge_template_takes_linear_work():
    match = fm.match_graphs(nx.path_graph(20_000), nx.cycle_graph(30_000))
    assert match.found
    assert match.work < 10_000_000


def shuffled(graph, rng):
    copy = nx.empty_graph(rng.permutation(len(graph)).tolist())
    copy.add_edges_from(graph.edges)
    return copy


PATH, RING, STAR = nx.path_graph, nx.cycle_graph, nx.star_graph


@pytest.mark.parametrize("induced", [False, True])
@pytest.mark.parametrize(
    ("pieces", "scene"),
    [
        ([PATH(2)] * 30, [PATH(5)] * 15),
        ([PATH(3)] * 15 + [STAR(3)] * 15, [STAR(3)] * 15 + [PATH(4)] * 15),
        ([PATH(2)] * 20 + [RING(3)] * 20, [RING(3)] * 20 + [PATH(5)] * 10),
    ],
)
def test_many_equal_pieces_are_found_in_any_order(pieces, scene, induced):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        template, whole = (shuffled(nx.disjoint_union_all(side), rng) for side in (pieces, scene))
        match = fm.match_graphs(template, whole, exact=True, induced=induced)
        assert match.found
        assert embeds(template, whole, match.mapping)
        n_edges = whole.subgraph(match.mapping.values()).number_of_edges()
        assert not induced or n_edges == template.number_of_edges()


def test_pieces_that_tile_a_grid_and_pieces_that_cannot():
    rng, dominoes = np.random.default_rng(0), nx.disjoint_union_all([PATH(2)] * 50)
    board = nx.convert_node_labels_to_integers(nx.grid_2d_graph(10, 10))
    assert embeds(dominoes, board, fm.match_graphs(dominoes, shuffled(board, rng)).mapping)
    absent = fm.match_graphs(dominoes, nx.disjoint_union_all([RING(3)] * 49), exact=True)
    assert (absent.found, absent.finished) == (False, True)


def test_symmetry_lowers_the_confidence_of_the_nodes_that_it_moves():
    broom = nx.Graph([(0, 1), (1, 2), (2, 3), *((3, leaf) for leaf in range(4, 10))])
    confidence = fm.match_graphs(broom, broom).confidence
    assert (confidence[:4] == 1).all()
    assert confidence[4:].mean() < 0.4
    assert fm.match_graphs(nx.grid_2d_graph(3, 3), nx.grid_2d_graph(30, 30)).confidence.max() < 0.3
