"""Two versions of one network, and two strangers."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import fastmatch as fm
from fastmatch.generators import Instance, planted_network
from fastmatch.matching.graphs import inexact

FAMILIES = {
    "hubs": lambda seed: nx.barabasi_albert_graph(200, 3, seed=seed),
    "clustered": lambda seed: nx.powerlaw_cluster_graph(200, 4, 0.8, seed=seed),
    "small world": lambda seed: nx.watts_strogatz_graph(300, 8, 0.1, seed=seed),
    "geometric": lambda seed: nx.random_geometric_graph(200, 0.15, seed=seed),
    "dense": lambda seed: nx.gnp_random_graph(100, 0.5, seed=seed),
    "nearly complete": lambda seed: nx.gnp_random_graph(60, 0.8, seed=seed),
    "directed": lambda seed: nx.gnm_random_graph(200, 800, seed=seed, directed=True),
}


def versions(graph, lost, rng):
    sides = [graph.copy(), graph.copy()]
    for side in sides:
        side.remove_edges_from([edge for edge in graph.edges if rng.random() < lost])
    order = rng.permutation(len(graph))
    template = nx.to_scipy_sparse_array(sides[0], weight=None)
    scene = nx.to_scipy_sparse_array(sides[1], weight=None)[order][:, order]
    return Instance(template, scene, order.argsort())


def mean_accuracy(cases, **options):
    return np.mean([one.accuracy(fm.match_graphs(*one[:2], **options).assignment) for one in cases])


@pytest.mark.parametrize("family", FAMILIES)
def test_versions_align_and_strangers_do_not(family):
    draw, rng = FAMILIES[family], np.random.default_rng(0)
    assert mean_accuracy(versions(draw(seed), 0.03, rng) for seed in range(5)) > 0.88
    for seed in range(2):
        stranger = fm.match_graphs(draw(seed), draw(seed + 100))
        assert (stranger.found, stranger.finished) == (False, True)


@pytest.mark.parametrize(
    "graph",
    [
        nx.karate_club_graph(),
        nx.les_miserables_graph(),
        nx.grid_2d_graph(9, 9),
        nx.random_regular_graph(3, 60, seed=0),
        nx.random_labeled_tree(80, seed=0),
    ],
    ids=["karate", "novel", "grid", "regular", "tree"],
)
def test_a_graph_is_found_in_itself_less_one_edge(graph):
    edges, kept = list(graph.edges), []
    for edge in edges[:: len(edges) // 4]:
        scene = nx.restricted_view(graph, [], [edge])
        image = fm.match_graphs(graph, scene).mapping
        kept.append(np.mean([scene.has_edge(image.get(u), image.get(v)) for u, v in edges]))
    assert min(kept) > 0.9
    assert np.mean(kept) > 0.96


SYMMETRIC = {
    "wheel": nx.wheel_graph(40),
    "star": nx.star_graph(60),
    "cycle": nx.cycle_graph(100),
    "clique": nx.complete_graph(20),
    "barbell": nx.barbell_graph(15, 10),
    "Hoffman-Singleton": nx.hoffman_singleton_graph(),
    "dodecahedron": nx.dodecahedral_graph(),
}


@pytest.mark.parametrize("n_added", [0, 1])
@pytest.mark.parametrize("name", SYMMETRIC)
def test_a_near_copy_is_found_though_its_structure_foretells_it(name, n_added):
    graph = SYMMETRIC[name]
    for rng in map(np.random.default_rng, range(2)):
        scene = graph.copy()
        scene.add_edges_from(rng.permutation(list(nx.non_edges(graph)))[:n_added].tolist())
        scene.remove_edge(*rng.choice(list(graph.edges)))
        match = fm.match_graphs(graph, scene)
        image = match.mapping
        assert sum(not scene.has_edge(image.get(u), image.get(v)) for u, v in graph.edges) <= 2
        assert match.ambiguous
        assert np.median(match.confidence) < 0.6


@pytest.mark.parametrize("name", ["star", "wheel"])
def test_a_near_copy_is_found_in_a_much_larger_scene(name):
    graph = SYMMETRIC[name]
    for seed in range(3):
        scene = nx.disjoint_union(graph, nx.gnm_random_graph(200, 300, seed=seed))
        scene.remove_edge(0, 1 + seed)
        scene.add_edge(10, 100)
        assert fm.match_graphs(graph, scene).mapping[0] == 0


@pytest.mark.parametrize(
    "graph",
    [nx.DiGraph(list(nx.complete_graph(30).edges)), nx.disjoint_union_all([nx.cycle_graph(7)] * 8)],
    ids=["ranking", "rings"],
)
def test_a_near_copy_whose_nodes_all_have_one_degree(graph):
    for seed in range(3):
        scene = nx.disjoint_union(graph, type(graph)(nx.gn_graph(250, seed=seed)))
        scene.remove_edge(*np.random.default_rng(seed).choice(list(graph.edges)))
        assert set(fm.match_graphs(graph, scene).mapping.values()) == set(graph)


@pytest.mark.parametrize(
    "graph",
    [nx.barbell_graph(15, 10), nx.connected_caveman_graph(10, 6), nx.complete_graph(20)],
    ids=["barbell", "caves", "clique"],
)
def test_a_near_copy_may_differ_more_where_it_has_more_edges(graph):
    cases = (versions(graph, 0.03, np.random.default_rng(seed)) for seed in range(4))
    assert sum(fm.match_graphs(*case[:2]).found for case in cases) >= 3


@pytest.mark.parametrize(("size", "n_bridges"), [(4, 0), (5, 10)])
def test_pieces_that_convince_only_together(size, n_bridges):
    cliques = nx.disjoint_union_all([nx.complete_graph(size)] * 8)
    for seed in range(3):
        scene = nx.disjoint_union(cliques, nx.gnm_random_graph(400, 600, seed=seed))
        scene.add_edges_from((3 * k, 100 + k) for k in range(n_bridges))
        scene.remove_edge(0, 1)
        assert set(fm.match_graphs(cliques, scene).mapping.values()) == set(cliques)


def test_nearly_complete_graphs_align_by_the_edges_that_they_lack(monkeypatch):
    monkeypatch.setattr(inexact, "BUDGET", inexact.BUDGET // 10)
    graphs = (nx.gnp_random_graph(40, 0.9, seed=seed) for seed in range(8))
    cases = (versions(graph, 0.03, np.random.default_rng(k)) for k, graph in enumerate(graphs))
    assert sum(fm.match_graphs(*case[:2]).found for case in cases) >= 7


def test_the_budget_holds_around_a_hub(monkeypatch):
    """One step of relaxation, or one pass of moves, would take the square of its degree."""
    monkeypatch.setattr(inexact, "BUDGET", 1000)
    monkeypatch.setattr(inexact, "PASSES", 100)
    star = nx.star_graph(20_000)
    match = fm.match_graphs(star, nx.restricted_view(star, [], [(0, 1)]))
    assert match.found or not match.finished
    assert match.work < len(star) ** 2 / 2


@pytest.mark.parametrize("name", ["dimer", "honeycomb"])
def test_a_symmetry_is_seen_though_each_side_has_lost_an_edge(name):
    graph = nx.disjoint_union_all([nx.gnm_random_graph(50, 200, seed=0)] * 2)
    graph.add_edges_from((node, node + 50) for node in range(5))
    graph = graph if name == "dimer" else nx.hexagonal_lattice_graph(5, 6)
    edges, n_ambiguous = list(graph.edges), 0
    for rng in map(np.random.default_rng, range(6)):
        sides = (nx.restricted_view(graph, [], [edges[k]]) for k in rng.permutation(len(edges))[:2])
        n_ambiguous += fm.match_graphs(*sides).ambiguous
    assert n_ambiguous >= 5


def test_twins_are_one_coincidence(monkeypatch):
    monkeypatch.setattr(inexact, "BUDGET", inexact.BUDGET // 20)

    def cliques(rng):
        cuts = np.sort(rng.choice(79, 5, replace=False) + 1)
        return nx.disjoint_union_all(map(nx.complete_graph, np.diff([0, *cuts, 80]).tolist()))

    rngs = map(np.random.default_rng, range(8))
    assert sum(fm.match_graphs(cliques(rng), cliques(rng)).found for rng in rngs) <= 1


def test_graphs_of_little_entropy_are_not_near_copies():
    kinds = nx.random_labeled_tree, nx.gn_graph, lambda n, seed: nx.random_regular_graph(3, n, seed)
    pairs = ((draw(30, seed=s), draw(30, seed=s + 50)) for draw in kinds for s in range(7))
    assert sum(fm.match_graphs(*pair).found for pair in pairs) <= 1


@pytest.mark.parametrize("swapped", [False, True])
def test_unequal_sizes(swapped):
    for seed in range(3):
        part, whole, truth = planted_network(400, 500, 0.02, degree=12, hubs=0.5, rng=seed)
        found = fm.match_graphs(*((whole, part) if swapped else (part, whole)))
        right = found.assignment[truth] == np.arange(400) if swapped else found.assignment == truth
        assert right.mean() > 0.9
        assert ((found.confidence > 0) <= (found.assignment >= 0)).all()


def test_many_components():
    parts = [nx.gnm_random_graph(25, 70, seed=seed) for seed in range(20)]
    cases = (
        versions(nx.disjoint_union_all(parts), 0.02, np.random.default_rng(s)) for s in range(3)
    )
    assert mean_accuracy(cases) > 0.9


def test_more_known_pairs_never_do_worse():
    cases = [planted_network(400, 400, 0.3, degree=12, rng=seed) for seed in range(3)]
    rates = [
        np.mean([mean_accuracy([one], known=dict(enumerate(one.truth[:count]))) for one in cases])
        for count in (0, 20, 100, 400)
    ]
    assert (np.diff(rates) > -0.01).all()
    assert rates[1] > 0.9
    assert rates[-1] == 1


def test_known_pairs_place_a_small_part_of_a_network():
    scene = nx.gnm_random_graph(3000, 30_000, seed=0)
    template = nx.Graph(scene.subgraph(range(700)))
    scene.remove_edges_from(list(template.edges)[::20])
    found = fm.match_graphs(template, scene, known={node: node for node in range(100)})
    assert sum(node == partner for node, partner in found.mapping.items()) > 500


def test_weights_tell_apart_what_structure_cannot():
    for seed in range(3):
        rng = np.random.default_rng(seed)
        scene, noise = (np.triu(draw((120, 120)), 1) for draw in (rng.random, rng.standard_normal))
        order, scene = rng.permutation(120), scene + scene.T
        found = fm.match_graphs((scene + 0.05 * (noise + noise.T))[order][:, order], scene)
        assert (found.assignment == order).all()
        assert found.noise == pytest.approx(0.05, rel=0.1)


def test_labels_help_and_a_useless_attribute_does_no_harm():
    for seed in range(3):
        rng, case = np.random.default_rng(seed), planted_network(300, 300, 0.1, hubs=0.5, rng=seed)
        sides = [nx.from_scipy_sparse_array(side) for side in case[:2]]
        for side, rows in zip(sides, (case.truth, range(300)), strict=True):
            nx.set_node_attributes(side, {k: "abc"[row % 3] for k, row in enumerate(rows)}, "kind")
            nx.set_node_attributes(side, dict(enumerate(rng.random(300))), "junk")
        plain, *others = (
            case.accuracy(fm.match_graphs(*sides, node_attrs=name).assignment)
            for name in (None, "kind", "junk")
        )
        assert min(others) > plain - 0.02 > 0.9


def test_confidence_is_calibrated():
    confidence, right = [], []
    for seed in range(6):
        case = planted_network(500, 500, 0.03, degree=4, hubs=0.7, rng=seed)
        found = fm.match_graphs(*case[:2])
        confidence += found.confidence[found.assignment >= 0].tolist()
        right += (found.assignment == case.truth)[found.assignment >= 0].tolist()
    confidence, right = np.array(confidence), np.array(right)
    assert right[confidence >= 0.9].mean() > 0.97
    for low, high in ((0, 0.4), (0.4, 0.9)):
        some = (low <= confidence) & (confidence < high)
        assert some.sum() > 50
        assert right[some].mean() == pytest.approx(confidence[some].mean(), abs=0.2)


def test_work_grows_with_the_size():
    cases = [planted_network(count, count, 0.02, rng=0) for count in (4000, 16_000)]
    small, large = (fm.match_graphs(*case[:2]) for case in cases)
    assert cases[1].accuracy(large.assignment) > 0.99
    assert large.work < 6 * small.work


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 2**31), st.floats(1e-6, 1e6))
def test_neither_the_order_of_nodes_nor_the_unit_matters(seed, unit):
    rng = np.random.default_rng(seed)
    scene = sparse.random_array((80, 80), density=0.1, format="csr", random_state=rng)
    order = rng.permutation(80)
    template = scene[order][:, order]
    template.data += rng.normal(0, 0.02, template.nnz)
    assert (fm.match_graphs(unit * template, unit * scene).assignment == order).all()
