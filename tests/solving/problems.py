"""Small problems of every kind, and their energies by brute force."""

import networkx as nx
import numpy as np
from scipy.sparse import coo_array
from scipy.spatial.distance import cdist

import fastmatch as fm
from fastmatch.generators import planted_points, planted_segments
from fastmatch.model.pairs.flows import SparseFlowPairs, as_square, unary_costs

BANDS = {"spdp": 1, "jt3": 2, "jt4": 3}


def all_energies(problem, method, order):
    """An array with one axis per template node. Where a node may be left out, that comes last."""
    unary, extra = problem.unary, problem.candidates is not None
    unary = np.column_stack([unary, problem.candidates.unassigned]) if extra else unary
    labels = np.indices([unary.shape[1]] * problem.n_template, sparse=True)
    energy = sum(costs[label] for costs, label in zip(unary, labels, strict=True))
    for k, j in enumerate(order):
        for i in order[max(0, k - BANDS.get(method, k)) : k]:
            energy = energy + np.pad(problem.pairwise(i, j), (0, int(extra)))[labels[i], labels[j]]
    return energy


def points(rng, n_template, n_scene, noise, dims=2):
    case = planted_points(n_template, n_scene, noise, dims=dims, rng=rng)
    return fm.Problem.from_points(case.template, case.scene)


def points_in_many_dimensions(rng, n_template, n_scene, noise):
    return points(rng, n_template, n_scene, noise, dims=5)


def lattice(rng, n_template, n_scene, noise):
    """Points on a small grid, many of them twice."""
    scene = 100.0 * rng.integers(0, max(2, round(n_scene**0.5)), (n_scene, 2))
    template = rng.permutation(scene)[:n_template] + rng.normal(0, noise, (n_template, 2))
    template[-1] = template[0]
    return fm.Problem.from_points(template, scene)


def segments(rng, n_template, n_scene, noise):
    case = planted_segments(n_template, n_scene, noise, rng=rng)
    clutter = np.setdiff1d(range(n_scene), case.truth)[:1]
    case.scene[clutter, 1] = case.scene[clutter, 0]
    return fm.Problem.from_segments(case.template, case.scene)


def attributes(rng, n_template, n_scene, noise):
    """Directed, with one attribute constant and one a copy."""
    pairs = rng.uniform(0, 1000, (n_scene, n_scene, 1)) * [1, 0, 2] + [0, 7, 1]
    nodes, part = rng.uniform(0, 1000, n_scene), rng.permutation(n_scene)[:n_template]
    return fm.Problem.from_attributes(
        rng.normal(pairs[np.ix_(part, part)], noise),
        pairs,
        template_nodes=rng.normal(nodes[part], noise),
        scene_nodes=nodes,
    )


def tables(rng, n_template, n_scene, noise):
    """Negative, forbidden and often tied costs, on some of the pairs, given either way round."""
    whole = rng.random() < 0.5

    def costs(*shape):
        values = rng.integers(-2, 4, shape).astype(float) if whole else rng.normal(size=shape)
        return np.where(rng.random(shape) < 0.15, np.inf, values)

    density = rng.choice([0.5, 1])
    pairs = [(i, j) for j in range(n_template) for i in range(j) if rng.random() < density]
    pairwise = {pair[:: rng.choice([1, -1])]: costs(n_scene, n_scene) for pair in pairs}
    return fm.Problem.from_costs(costs(n_template, n_scene), pairwise)


def graphs(rng, n_template, n_scene, noise):
    directed, induced = rng.random(2) < 0.5
    scene = nx.gnp_random_graph(n_scene, 0.4, seed=int(rng.integers(999)), directed=directed)
    scene.add_edge(0, 0)
    for *_, data in [*scene.edges(data=True), *scene.nodes(data=True)]:
        data.update(size=rng.uniform(0, 1000), kind=str(rng.random() < 0.8))
    template = nx.relabel_nodes(scene.subgraph(rng.permutation(n_scene)[:n_template]), str)
    template.add_edge(*np.array(template)[[0, -1]], size=500.0, kind="True")
    for *_, data in template.edges(data=True):
        data["size"] += rng.normal(0, noise)
    names = ["size", "kind"]
    return fm.Problem.from_graphs(
        template, scene, node_attrs=names, edge_attrs=names, induced=induced
    )


def distances(rng, n_template, n_scene, noise):
    case = planted_points(n_template, n_scene, noise, rng=rng)
    return fm.Problem.from_attributes(*(cdist(side, side) for side in case[:2]))


def sparse_arguments(rng, n_template, n_scene):
    """Tied, negative and forbidden costs; edges in any order, twice, or sharing a node."""
    whole = rng.random() < 0.5

    def costs(count, forbidden=0.05):
        values = rng.integers(-3, 4, count).astype(float) if whole else rng.normal(0, 2, count)
        return np.where(rng.random(count) < forbidden, np.inf, values)

    pairs = rng.permutation(np.argwhere(rng.random((n_template, n_scene)) < rng.uniform(0.4, 1)))
    n_edges = int(rng.choice([0, 0.1, 0.7, 0.7]) * len(pairs) ** 2)
    edges = rng.integers(0, max(len(pairs), 1), (n_edges, 2))
    unassigned = [None, 0, 1.5, costs(n_template, 0.4)][rng.integers(4)]
    return (n_template, n_scene), pairs, costs(len(pairs)), edges, costs(n_edges), unassigned


def sparse(rng, n_template, n_scene, noise):
    return fm.Problem.from_sparse(*sparse_arguments(rng, n_template, n_scene))


def qap_arguments(rng, n_template, n_scene, share=1.0):
    """Of any sign, with diagonals, and each matrix symmetric or not."""
    a, b = (rng.normal(0, 3, (n, n)).round(rng.choice([0, 3])) for n in (n_template, n_scene))
    a, b = (side * (rng.random(side.shape) < share) for side in (a, b))
    a, b = (side + side.T if rng.random() < 0.5 else side for side in (a, b))
    shape = n_template, n_scene
    linear = np.where(rng.random(shape) < 0.1, np.inf, rng.normal(size=shape))
    return a, b, linear if rng.random() < 0.5 else None


def qap(rng, n_template, n_scene, noise):
    return fm.Problem.from_qap(*qap_arguments(rng, n_template, n_scene))


def held_sparse(a, b, linear):
    """As `from_qap` holds matrices that are larger than these."""
    a, b = as_square("a", a), as_square("b", coo_array(b))
    return fm.Problem(SparseFlowPairs(a, b), unary_costs(a, b, linear))


def sparse_qap(rng, n_template, n_scene, noise):
    return held_sparse(*qap_arguments(rng, n_template, n_scene, 0.4))


def affinity(rng, n_template, n_scene, noise):
    rewards = rng.normal(rng.choice([-5, 0, 5]), 2, (n_scene, n_template) * 2)
    return fm.Problem.from_affinity(rewards.round(rng.choice([0, 3])))


GEOMETRY = [points, points_in_many_dimensions, lattice, segments]
KINDS = [*GEOMETRY, attributes, tables, graphs, sparse, qap, sparse_qap, affinity]


def tiny_problems(kind, count, seed=0):
    """From one node up, and from no noise to nothing else; each with a random order."""
    rng = np.random.default_rng(seed)
    for _ in range(count):
        n_template = int(rng.integers(1, 7))
        n_scene = int(rng.integers(max(n_template, 2), 8))
        noise = rng.choice([0, 1, 30, 1000])
        yield kind(rng, n_template, n_scene, noise), rng.permutation(n_template)
