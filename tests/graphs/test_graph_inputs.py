"""Odd input, bad input, known pairs, limits and threads."""

import _thread
import multiprocessing
import operator
import pickle
import threading
import time
import tracemalloc
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations, product

import networkx as nx
import numpy as np
import pytest
from scipy import sparse

import fastmatch as fm
from fastmatch.generators import planted_graph, planted_network
from fastmatch.matching.graphs import exact
from fastmatch.model import limits


@pytest.fixture
def case():
    return planted_graph(12, 50, 0.02, degree=20, rng=0)


def match(template, scene, **options):
    return fm.match_graphs(template, scene, edge_attrs=["weight"], **options)


def converted(graph, convert):
    copy = graph.copy()
    for *_, data in copy.edges(data=True):
        data["weight"] = convert(data["weight"])
    return copy


def hopeless():
    """Whether a 24-clique hides in this graph takes very long to settle."""
    return nx.complete_graph(24), nx.gnp_random_graph(200, 0.75, seed=0)


def test_any_node_names(case):
    names = [f"n{k}" if k % 3 else (k, frozenset([k])) for k in range(50)]
    scene = nx.relabel_nodes(case.scene, dict(enumerate(names)))
    found = match(nx.relabel_nodes(case.template, lambda node: -node - 0.5), scene)
    assert found.mapping == {-k - 0.5: names[partner] for k, partner in enumerate(case.truth)}
    assert (found.assignment == case.truth).all()


@pytest.mark.parametrize(
    "convert",
    [
        np.float32,
        lambda w: round(w * 1000),
        lambda w: np.uint8(w * 200 + 20),
        lambda w: w + 1e7,
        lambda w: w * 1e-30,
        lambda w: w * -1e30,
        lambda w: [w],
        lambda w: np.array([w, 1.0], ">f8"),
    ],
)
def test_any_number_type_units_and_offset(case, convert):
    found = match(converted(case.template, convert), converted(case.scene, convert))
    assert (found.assignment == case.truth).all()


def test_graphs_are_not_changed_and_views_work(case):
    before = [graph.copy() for graph in case[:2]]
    view = nx.subgraph_view(case.scene, filter_node=lambda _: True)
    assert (match(nx.freeze(case.template), view).assignment == case.truth).all()
    assert all(map(nx.utils.graphs_equal, before, case[:2]))


@pytest.mark.parametrize("noise", [None, 0, 0.1])
def test_no_noise_at_all(noise):
    template, scene, truth = planted_graph(12, 50, degree=20, rng=0)
    found = match(template, scene, noise=noise)
    assert (found.assignment == truth).all()
    assert (found.rmsd, found.noise) == (0, noise or 0)
    scene.remove_node(truth[0])
    assert match(template, scene, noise=noise).mapping == dict(list(enumerate(truth))[1:])


def test_constant_weights(case):
    found = match(*(converted(graph, lambda _: 1) for graph in case[:2]))
    assert found.found
    assert np.isfinite([found.rmsd, found.noise, found.false_alarms]).all()


def test_the_arguments_swapped(case):
    found = match(case.scene, case.template, known={case.truth[3]: 3})
    assert found.mapping == {partner: node for node, partner in enumerate(case.truth)}
    assert len(found.assignment) == 50
    assert not fm.match_graphs(nx.path_graph(5), nx.path_graph(3), exact=True).found


@pytest.mark.parametrize(("n_template", "n_scene", "side"), [(0, 3, "template"), (3, 0, "scene")])
def test_an_empty_graph(n_template, n_scene, side):
    found = match(nx.empty_graph(n_template), nx.empty_graph(n_scene))
    assert (found.found, found.reason) == (False, f"The {side} has no nodes.")


def test_tiny_graphs_and_graphs_without_edges(case):
    assert fm.match_graphs(nx.empty_graph(1), nx.empty_graph(1)).mapping == {0: 0}
    assert match(nx.empty_graph(3), case.scene).ambiguous
    assert not match(case.template, nx.empty_graph(50)).found
    assert not match(nx.empty_graph(60), case.template).found
    assert "too few" in fm.match_graphs(nx.complete_graph(3), nx.path_graph(9)).reason


def test_known_pairs_settle_symmetry_in_any_order():
    pairs = [(0, (5, 5)), (1, (5, 6)), (3, (4, 5))]
    for known in (pairs, pairs[::-1], dict(pairs)):
        found = fm.match_graphs(nx.cycle_graph(4), nx.grid_2d_graph(9, 9), known=known)
        assert found.mapping == {**dict(pairs), 2: (4, 6)}
        assert not found.ambiguous


def test_known_pairs_hold_with_noise(case):
    assert (match(*case[:2], known={4: case.truth[4]}).assignment == case.truth).all()
    wrong = next(node for node in case.scene if node not in case.truth)
    assert match(*case[:2], known={4: wrong}).mapping[4] == wrong


def test_contradictory_known_pairs_are_refused():
    graph = nx.Graph([(0, 1, {"bond": "single"}), (1, 2, {"bond": "double"})])
    nx.set_node_attributes(graph, dict(enumerate("CCO")), "element")
    for known, attributes, message in [
        ([(0, 1), (0, 2)], {}, "two different partners"),
        ({0: 7}, {}, "not in the scene"),
        ({0: 2}, {"node_attrs": "element"}, "labels differ"),
        ({0: 2, 1: 1}, {"edge_attrs": "bond"}, "labels differ"),
    ]:
        with pytest.raises(ValueError, match=message):
            fm.match_graphs(graph, graph, known=known, **attributes)


@pytest.mark.parametrize("value", [np.nan, np.inf, None, "heavy", "1", [1, 2], 1j])
def test_a_bad_value_is_named(case, value):
    u, v = list(case.template.edges)[3]
    case.template.edges[u, v]["weight"] = value
    with pytest.raises(ValueError, match=rf"template edge \({u}, {v}\) has .* for 'weight'"):
        match(*case[:2])


def test_bad_arguments_are_named(case):
    template, scene, _ = case
    with pytest.raises(ValueError, match=r"scene edge .* no attribute 'wieght', only \['weight'\]"):
        fm.match_graphs(template, scene, edge_attrs="wieght")
    with pytest.raises(ValueError, match="text in the other graph"):
        match(template, converted(scene, str))
    with pytest.raises(ValueError, match="directed"):
        match(template.to_directed(), scene)
    with pytest.raises(TypeError, match="template is a dict"):
        match({0: [1]}, scene)
    with pytest.raises(ValueError, match="prepared with"):
        match(template, fm.GraphScene(scene))
    for noise in (-1, np.nan, "low", {"height": 1}):
        with pytest.raises(ValueError, match="noise"):
            match(template, scene, noise=noise)


def test_numbers_among_text_are_labels():
    scene = nx.Graph([(0, 1, {"bond": 1}), (1, 2, {"bond": "aromatic"}), (2, 3, {"bond": 2})])
    assert fm.match_graphs(scene.subgraph([1, 2, 3]), scene, edge_attrs="bond").mapping[3] == 3


@pytest.mark.parametrize("kind", [nx.MultiGraph, nx.MultiDiGraph])
def test_noisy_parallel_edges_match_one_to_one(kind):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        scene = nx.empty_graph(40, kind)
        for u, v in rng.integers(40, size=(300, 2)).tolist():
            scene.add_weighted_edges_from((u, v, w) for w in rng.random(rng.integers(1, 4)))
        edges = list(scene.subgraph(range(14)).edges(data="weight"))[::-1]
        template = kind()
        template.add_weighted_edges_from((u, v, rng.normal(w, 0.01)) for u, v, w in edges)
        template.add_edge(*edges[0][:2], weight=edges[0][2])  # the scene has this edge only once
        found = fm.match_graphs(template, fm.GraphScene(scene, edge_attrs="weight"))
        assert found.mapping == {node: node for node in template}
        assert found.rmsd == pytest.approx(0.01, rel=0.4)


def test_an_unknown_label_on_a_parallel_edge_gives_way():
    template = nx.MultiGraph([(0, 1, {}), (0, 1, {"line": "bus"})])
    scene = nx.MultiGraph([(0, 1, {"line": "bus"}), (0, 1, {"line": "tram"})])
    assert fm.match_graphs(template, scene, edge_attrs="line", exact=True).found
    template.add_edge(0, 1, line="bus")
    scene.add_edge(0, 1, line="tram")
    assert not fm.match_graphs(template, scene, edge_attrs="line", exact=True).found


@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize("convert", [float, "{:.1f}".format])
@pytest.mark.parametrize("noise", [0, 0.02])
def test_an_attribute_that_some_lack_is_unknown_there(side, convert, noise):
    template, scene, truth = case = planted_graph(12, 50, noise, degree=20, rng=0)
    for graph, rows in ((template, truth), (scene, range(50))):
        nx.set_node_attributes(graph, {k: convert(row % 7) for k, row in enumerate(rows)}, "tag")
    for node in list(case[side])[::3]:
        del case[side].nodes[node]["tag"]
    for *_, data in list(case[side].edges(data=True))[::5]:
        del data["weight"]
    prepared = fm.GraphScene(scene, node_attrs="tag", edge_attrs="weight")
    assert (fm.match_graphs(template, prepared).assignment == truth).all()
    assert fm.match_graphs(template, prepared, exact=True).found == (not noise)
    node = next(k for k in template if template.nodes[k] and scene.nodes[truth[k]])
    template.nodes[node]["tag"] = convert(9)
    assert not fm.match_graphs(template, prepared, exact=True).found
    if convert is not float:
        assert node not in fm.match_graphs(template, prepared).mapping


@pytest.mark.parametrize(
    "convert", [np.array, np.ndarray.tolist, sparse.csr_array, sparse.coo_matrix, np.float32]
)
def test_a_matrix_has_weights(case, convert):
    sides = [convert(nx.to_numpy_array(graph)) for graph in case[:2]]
    for pair in (sides, (case.template, sides[1]), (sides[0], case.scene)):
        assert match(*pair).mapping == dict(enumerate(case.truth))
    assert fm.match_graphs(*sides).rmsd == pytest.approx(0.02, rel=0.3)
    assert fm.match_graphs(*sides, edge_attrs=[]).rmsd == 0


def test_a_matrix_is_directed_unless_both_are_symmetric():
    arrow, both_ways = np.array([[0, 1], [0, 0]], bool), 1 - np.eye(2)
    assert fm.match_graphs(arrow, arrow.T).mapping == {0: 1, 1: 0}
    assert fm.match_graphs(arrow, 5 * both_ways, exact=True).ambiguous  # it has no weight to differ
    assert not fm.match_graphs(both_ways, arrow, exact=True).found


def test_stored_zeros_and_repeats_in_a_sparse_matrix():
    matrix = sparse.csr_array(([0.0, 0.5, 0.5, 1.0], [0, 1, 1, 0], [0, 3, 4]))
    assert fm.match_graphs(matrix, nx.path_graph(2), exact=True).found
    assert matrix.nnz == 4


@pytest.mark.parametrize("convert", [np.array, sparse.csr_array])
@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (np.ones((2, 3)), r"shape \(2, 3\); expected a square"),
        (np.array([[0, np.nan], [1, 0]]), "nan"),
        (np.array([[0, np.inf], [1, 0]]), "inf"),
        (np.array([[0, 1j], [1, 0]]), "real numbers"),
    ],
)
def test_a_bad_matrix_is_refused(convert, matrix, message):
    with pytest.raises(ValueError, match=f"scene .*{message}"):
        fm.match_graphs(np.eye(2), convert(matrix))


def test_what_cannot_fit_is_refused_first(case, monkeypatch):
    for huge in (sparse.coo_array((10**11, 10**11)), np.broadcast_to(1.0, (10**7, 10**7))):
        with pytest.raises(MemoryError, match="needs about"):
            fm.match_graphs(np.eye(2), huge)
    monkeypatch.setattr(limits, "MEMORY_LIMIT", 100_000)
    with pytest.raises(MemoryError, match="scene of 50 nodes"):
        match(*case[:2])


def test_the_estimate_of_memory_is_an_upper_bound(monkeypatch):
    sides = planted_network(5000, 5000, 0.05, rng=0)[:2]
    fm.match_graphs(*planted_network(100, 100, 0.05, rng=0)[:2])
    tracemalloc.start()
    fm.match_graphs(*sides)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    monkeypatch.setattr(limits, "MEMORY_LIMIT", 4 * peak)
    fm.match_graphs(*sides)
    monkeypatch.setattr(limits, "MEMORY_LIMIT", peak)
    with pytest.raises(MemoryError):
        fm.match_graphs(*sides)


@pytest.mark.parametrize("kind", [nx.MultiGraph, nx.MultiDiGraph])
@pytest.mark.parametrize("induced", [False, True])
@pytest.mark.parametrize("edge_attrs", [None, "weight"])
def test_parallel_edges_match_one_to_one(kind, induced, edge_attrs):
    def weights(graph, a, b):
        edges = graph.get_edge_data(a, b, default={}).values()
        return Counter(edge_attrs and edge["weight"] for edge in edges)

    def embeds(partners):
        fits = operator.eq if induced else operator.le
        pairs = product(range(3), repeat=2)
        return all(
            fits(weights(template, a, b), weights(scene, partners[a], partners[b]))
            for a, b in pairs
        )

    outcomes = set()
    for seed in range(25):
        rng = np.random.default_rng(seed)
        template, scene = nx.empty_graph(3, kind), nx.empty_graph(5, kind)
        for graph, n_edges in ((template, 3), (scene, 12)):
            graph.add_weighted_edges_from(
                rng.integers([len(graph)] * 2 + [2], size=(n_edges, 3)).tolist()
            )
        if seed % 3 == 0:
            template = scene.subgraph(range(3))
        found = fm.match_graphs(template, scene, edge_attrs=edge_attrs, induced=induced, exact=True)
        assert found.found == any(map(embeds, permutations(range(5), 3)))
        assert not found.found or embeds(found.mapping)
        outcomes.add(found.found)
    assert outcomes == {False, True}


@pytest.mark.parametrize("n_scene", [0, 3])
def test_the_empty_graph_is_an_exact_subgraph_as_in_networkx(n_scene):
    scene = nx.path_graph(n_scene)
    expected = nx.isomorphism.GraphMatcher(scene, nx.Graph()).subgraph_is_monomorphic()
    found = fm.match_graphs(nx.Graph(), scene, exact=True)
    assert (found.found, found.mapping) == (expected, {})


def test_a_large_sparse_scene_stays_sparse():
    case = planted_graph(20, 30_000, 0.001, degree=4, rng=0)
    scene = fm.GraphScene(case.scene, edge_attrs="weight")
    fm.match_graphs(case.template, scene)
    tracemalloc.start()
    found = fm.match_graphs(case.template, scene)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert case.accuracy(found.assignment) >= 0.95
    assert peak < 200 * 30_000


def test_a_hopeless_search_ends_at_its_budget(monkeypatch):
    monkeypatch.setattr(exact, "BUDGET", 5_000_000)
    found = fm.match_graphs(*hopeless())
    assert (found.found, found.finished) == (False, False)
    assert "budget" in found.reason


def test_time_limit_and_ctrl_c(monkeypatch):
    monkeypatch.setattr(exact, "BUDGET", 5_000_000)
    graphs = hopeless()
    fm.match_graphs(*graphs)  # compiles
    start = time.perf_counter()
    assert not fm.match_graphs(*graphs, time_limit=0.1).finished
    threading.Timer(0.1, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        fm.match_graphs(*graphs, time_limit=60)
    assert time.perf_counter() - start < 10


def summary(template, scene):
    found = fm.match_graphs(template, scene)
    return found.mapping, found.false_alarms, found.work


def test_a_prepared_scene_serves_threads_and_processes(case):
    scene = fm.GraphScene(case.scene, edge_attrs="weight")
    templates = [case.template.subgraph(range(size)) for size in (9, 10, 11, 12)] * 4
    expected = [summary(template, scene) for template in templates]
    assert expected[3][0] == match(*case[:2]).mapping
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(summary, templates, [scene] * 16)) == expected
    assert summary(case.template, pickle.loads(pickle.dumps(scene))) == expected[3]
    if "fork" in multiprocessing.get_all_start_methods():
        with multiprocessing.get_context("fork").Pool(1) as pool:
            assert pool.apply(summary, (case.template, scene)) == expected[3]


def test_labels_that_are_collections():
    graph = nx.path_graph(3)
    nx.set_node_attributes(graph, {0: ["a"], 1: None, 2: {"b", "c"}}, "tags")
    assert fm.match_graphs(graph, graph, node_attrs="tags").mapping == {0: 0, 1: 1, 2: 2}
    graph.nodes[1]["tags"] = {"a": 1}
    with pytest.raises(ValueError, match=r"scene node labels \['tags'\] cannot be compared"):
        fm.match_graphs(graph, graph, node_attrs="tags")
