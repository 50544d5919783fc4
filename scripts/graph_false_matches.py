"""How often match_graphs finds a graph in an unrelated one of the same kind, and a true copy.

    python scripts/graph_false_matches.py [--trials 20] [--seed 0] [KIND ...]

A copy has lost 3% of its edges on each side if it is a whole network, and otherwise one edge, with
noise on its numbers. A stranger that embeds exactly is really there, so it is drawn again.
"""

import argparse
from itertools import combinations, count

import networkx as nx
import numpy as np
from scipy.spatial.distance import cdist

import fastmatch as fm


def seeded(draw, *arguments):
    return lambda rng: draw(*arguments, seed=int(rng.integers(2**31)))


def with_weights(draw, weight=lambda rng, u, v: rng.random()):
    def drawn(rng):
        graph = draw(rng)
        nx.set_edge_attributes(graph, {e: weight(rng, *e) for e in graph.edges}, "weight")
        return graph

    return drawn


def teams(rng):
    graph = nx.empty_graph(200)
    for size in rng.integers(2, 8, 90):
        graph.add_edges_from(combinations(rng.choice(200, size, replace=False).tolist(), 2))
    return graph


def distances(rng):
    points = rng.random((40, 2))
    return nx.from_numpy_array(cdist(points, points))


def grid(rng):
    graph = nx.grid_2d_graph(17, 17)
    graph.remove_edges_from([edge for edge in graph.edges if rng.random() < 0.1])
    return graph


def parallel_streets(rng):
    blocks = rng.uniform(50, 200, (2, 17))

    def length(rng, u, v):
        axis = int(u[0] == v[0])
        return rng.normal(blocks[axis, min(u[axis], v[axis])], 0.5)

    return with_weights(grid, length)(rng)


def places(rng):
    return seeded(nx.random_geometric_graph, 300, 0.1)(rng)


def labelled(rng):
    graph = seeded(nx.gnp_random_graph, 150, 0.08)(rng)
    nx.set_node_attributes(graph, dict(enumerate(rng.choice(list("abcdefgh"), 150))), "label")
    return graph


def two_way(rng):
    return with_weights(seeded(nx.gnm_random_graph, 200, 500))(rng).to_directed()


WEIGHTS = {"edge_attrs": "weight"}
#: How to draw a scene; the template's size, or None for all of it; what to compare; the noise.
KINDS = {
    "random": (seeded(nx.gnm_random_graph, 200, 800), None, {}, 0),
    "hubs": (seeded(nx.barabasi_albert_graph, 200, 3), None, {}, 0),
    "clustered hubs": (seeded(nx.powerlaw_cluster_graph, 200, 3, 0.8), None, {}, 0),
    "communities": (seeded(nx.planted_partition_graph, 10, 20, 0.5, 0.005), None, {}, 0),
    "overlapping cliques": (teams, None, {}, 0),
    "small world": (seeded(nx.watts_strogatz_graph, 200, 6, 0.2), None, {}, 0),
    "geometric": (seeded(nx.random_geometric_graph, 200, 0.12), None, {}, 0),
    "trees": (seeded(nx.random_labeled_tree, 200), None, {}, 0),
    "regular": (seeded(nx.random_regular_graph, 4, 200), None, {}, 0),
    "dense weights": (with_weights(seeded(nx.gnp_random_graph, 50, 0.5)), 10, WEIGHTS, 0.02),
    "clustered weights": (with_weights(places), 15, WEIGHTS, 0.02),
    "two-way weights": (two_way, 20, WEIGHTS, 0.002),
    "distances": (distances, 12, WEIGHTS, 0.005),
    "two block lengths": (
        with_weights(grid, lambda rng, u, v: rng.normal(80 if u[0] == v[0] else 200, 2)),
        20,
        WEIGHTS,
        0.1,
    ),
    "parallel streets": (parallel_streets, 30, WEIGHTS, 1.0),
    "positions": (places, 20, {"node_attrs": "pos"}, 0.002),
    "labels": (labelled, 30, {"node_attrs": "label"}, 0),
}


def part_of(graph, size, rng):
    """A connected part, or all of the graph, with its nodes in a new order."""
    nodes = list(graph)
    if size:
        plain = graph.to_undirected(as_view=True)
        largest = sorted(max(nx.connected_components(plain), key=len))
        nodes = [largest[rng.integers(len(largest))]]
        while len(nodes) < size:
            border = sorted(nx.node_boundary(plain, nodes))
            nodes.append(border[rng.integers(len(border))])
    part = graph.__class__()
    part.add_nodes_from((nodes[k], graph.nodes[nodes[k]]) for k in rng.permutation(len(nodes)))
    part.add_edges_from(graph.subgraph(nodes).edges(data=True))
    return part


def stranger(kind, rng):
    draw, size, options, _ = KINDS[kind]
    for _ in count():
        template, scene = part_of(draw(rng), size, rng), draw(rng)
        if not size or not fm.match_graphs(template, scene, exact=True, **options).found:
            return template, scene


def copy(kind, rng):
    draw, size, _, noise = KINDS[kind]
    scene = draw(rng)
    template = part_of(scene, size, rng)
    edges = list(template.edges)
    if size:
        scene.remove_edge(*edges[rng.integers(len(edges))])
    for graph in () if size else (template, scene):
        graph.remove_edges_from([edge for edge in graph.edges if rng.random() < 0.03])
    for *_, data in (*template.nodes(data=True), *template.edges(data=True)):
        data.update({key: rng.normal(data[key], noise) for key in data.keys() & {"weight", "pos"}})
    return template, scene


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kinds", nargs="*", metavar="KIND")
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    print("| Kind | Nodes | Strangers found | and unambiguous | Copies found | Their pairs right |")
    print("|---|---|---|---|---|---|")
    for kind in arguments.kinds or KINDS:
        (_, size, options, _), rng = KINDS[kind], np.random.default_rng(arguments.seed)
        strangers, copies = (
            [fm.match_graphs(*draw(kind, rng), **options) for _ in range(arguments.trials)]
            for draw in (stranger, copy)
        )
        right = [node == partner for one in copies for node, partner in one.mapping.items()]
        cells = (
            kind,
            f"{size or 'all'} of {len(copies[0].names.scene)}",
            sum(one.found for one in strangers),
            sum(one.found and not one.ambiguous for one in strangers),
            sum(one.found for one in copies),
            f"{sum(right) / max(len(right), 1):.2f}",
        )
        print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main()
