"""The kernels' evidence against the NumPy reference."""

import math

import networkx as nx
import numpy as np
import pytest

import fastmatch as fm
from fastmatch.matching.graphs.edits import EditScorer
from fastmatch.matching.graphs.evidence import Scorer
from fastmatch.matching.graphs.null import Column
from fastmatch.matching.graphs.query import Query
from fastmatch.model.graphs import read_template
from fastmatch.model.limits import Budget
from fastmatch.reference import graphs as reference

ATTRIBUTES = {"node_attrs": ["label", "value"], "edge_attrs": ["label", "value"]}


def dense(graph):
    count = len(graph)
    nodes = [graph.nodes[node] for node in graph]
    labels, values = np.zeros((count, count), "U1"), np.full((count, count, 1), np.nan)
    for u, v in np.argwhere(nx.to_numpy_array(graph)).tolist():
        labels[u, v], values[u, v] = graph[u][v]["label"], graph[u][v].get("value", np.nan)
    return reference.DenseGraph(
        labels != "",
        np.array([ord(node["label"]) for node in nodes]),
        labels.view(np.int32),
        np.array([[node.get("value", np.nan)] for node in nodes]),
        values,
        graph.is_directed(),
    )


def noisy_pair(rng, directed):
    """With loops, hubs, lost edges, and values that are wild or unknown."""
    scene = nx.empty_graph(24, nx.DiGraph if directed else nx.Graph)
    chances = 1 / np.arange(1, 25) ** 0.7
    scene.add_edges_from(rng.choice(24, (90, 2), p=chances / chances.sum()).tolist())
    for *_, data in (*scene.nodes(data=True), *scene.edges(data=True)):
        data.update(label="ab"[rng.integers(2)], value=rng.random())
    template = nx.empty_graph(12, type(scene))
    template.update(scene.subgraph(range(12)))
    scene.remove_edges_from([edge for edge in template.edges if rng.random() < 0.2])
    for graph in (template, scene):
        for *_, data in (*graph.nodes(data=True), *graph.edges(data=True)):
            data["value"] += rng.normal(0, 0.5 if rng.random() < 0.1 else 0.02)
            if rng.random() < 0.1:
                del data["value"]
    return template, scene


def plain(graph):
    edges = nx.to_numpy_array(graph) > 0
    empty = np.zeros((*edges.shape, 0))
    return reference.DenseGraph(
        edges, 0 * edges[0], 0 * edges, empty[0], empty, graph.is_directed()
    )


def test_a_triangle_by_hand():
    template, scene = (
        plain(nx.cycle_graph(3)),
        plain(nx.disjoint_union_all([nx.cycle_graph(3)] * 9)),
    )
    peaks = np.zeros((3, 0)), np.zeros((3, 3, 2, 0))
    model = reference.GraphModel(*peaks, np.zeros(0), np.zeros(0), np.full(8, 0.25), 0.1)
    # 27 roots, 2 neighbours and then 1, a closed cycle, and the prior that no node is missing.
    expected = math.log(0.9 / 0.25 / 27 / 2 / 2)
    rows = np.arange(3)
    assert reference.evidence(template, scene, rows, rows, 0, model) == pytest.approx(expected)


@pytest.mark.parametrize("n_known", [0, 3])
@pytest.mark.parametrize("directed", [False, True])
def test_the_kernels_give_the_reference_evidence(directed, n_known):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        template, scene = noisy_pair(rng, directed)
        assignment = np.where(rng.random(12) < 0.3 * (seed % 2), -1, np.arange(12))
        assignment[:n_known] = np.arange(n_known)
        prepared = fm.GraphScene(scene, **ATTRIBUTES)
        graph = read_template(template, prepared._graph, plain=False).adjacency
        known = np.where(np.arange(12) < n_known, assignment, -1)
        query = Query(graph, prepared._index((False, False)), False, known, Budget())
        scorer, noise = Scorer(query, np.array([0.03, 0.02]), False), np.array([0.03, 0.02])
        weights = scorer.weights(noise, 0.0, 0.15)
        # What the opposite edge foretells depends on the end from which an edge is seen.
        peaks = np.zeros((12, 12, 2, 1))
        peaks[graph.sources, graph.keys >> 1, graph.keys & 1] = weights.arc_peaks
        chances = scorer.null.edge_chances(query.whole)
        miss = 0.15 * np.mean(1 - scorer.chances)
        model = reference.GraphModel(weights.node_peaks, peaks, noise[:1], noise[1:], chances, miss)
        sides = dense(template), dense(scene)
        expected = reference.evidence(*sides, assignment, scorer.order, n_known, model)
        assert scorer.weigh(assignment, noise, weights).evidence == pytest.approx(expected)


def plain_query(template, scene):
    prepared = fm.GraphScene(scene)
    graph = read_template(template, prepared._graph, plain=False).adjacency
    return Query(
        graph, prepared._index((False, False)), False, np.full(len(template), -1), Budget()
    )


@pytest.mark.parametrize("directed", [False, True])
def test_twins_are_those_of_the_reference(directed):
    totals = []
    for seed in range(20):
        graph = nx.gnp_random_graph(9, (0.1, 0.9)[seed % 2], seed, directed)
        totals.append(sum(map(math.lgamma, np.bincount(plain_query(graph, graph).twins) + 1)))
        assert totals[-1] == pytest.approx(reference.twin_evidence(plain(graph), list(graph)))
    assert sum(totals) > 5


@pytest.mark.parametrize("directed", [False, True])
def test_edits_are_weighed_as_in_the_reference(directed):
    for seed in range(5):
        template, rows = nx.gnp_random_graph(20, 0.5, seed, directed), np.arange(20)
        scene = template.copy()
        scene.add_edges_from(list(nx.non_edges(template))[: seed % 3])
        scene.remove_edges_from(list(template.edges)[:seed])
        scorer, noise = EditScorer(plain_query(template, scene)), np.empty(0)
        fit = scorer.weigh(rows, noise, scorer.weights(noise, 0.0))
        expected = reference.edit_evidence(plain(template), plain(scene), rows)
        assert fit.evidence == pytest.approx(expected)


@pytest.mark.parametrize("draw", ["random", "standard_normal", "standard_exponential"])
@pytest.mark.parametrize("noise", [0.01, 0.1, 0.5])
def test_peaks_approximate_the_reference(draw, noise):
    population, values = np.split(getattr(np.random.default_rng(0), draw)(2100), [2000])
    errors = Column(population).peaks(values, noise) - [
        reference.peak(value, population, noise) for value in values
    ]
    assert np.median(abs(errors)) < 0.1


def test_closure_is_the_transitivity():
    graph = nx.watts_strogatz_graph(2000, 8, 0.2, seed=0)
    chances = fm.GraphScene(graph)._index((False, False)).null.edge_chances(False)
    assert chances[1] == pytest.approx(nx.transitivity(graph), abs=0.04)
