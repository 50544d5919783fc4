"""Planted subgraphs, and correlated networks."""

from typing import Any

import numpy as np

from fastmatch.extras import require
from fastmatch.generators.instance import Instance, Seed, check_parameters
from fastmatch.model.limits import require_memory

BYTES_PER_EDGE = 400
"""About what networkx takes for a weighted edge, or for a node."""


def planted_graph(
    n_template: int, n_scene: int, noise: float = 0.0, *, degree: float = 8.0, rng: Seed = None
) -> Instance:
    """A random graph with uniform weights in [0, 1), and an induced piece with noisy weights.

    The piece is connected whenever a component of the scene is large enough to hold it.

    Parameters
    ----------
    n_template, n_scene, rng
        As in `planted_points`.
    noise : float
        The standard deviation of the Gaussian noise on each of the template's weights.
    degree : float
        The scene's mean degree. From ``n_scene - 1`` up, the scene is a complete graph.

    Returns
    -------
    Instance
        Two networkx graphs whose nodes are 0, 1, 2, ... and whose edges have a ``"weight"``.

    Examples
    --------
    >>> template, scene, truth = planted_graph(5, 40, degree=6, rng=0)
    >>> len(template), len(scene), scene.number_of_edges()
    (5, 40, 120)
    """
    check_parameters(n_template=n_template, n_scene=n_scene, noise=noise, degree=degree)
    n_edges = round(min(degree, n_scene - 1) * n_scene / 2)
    require_memory(BYTES_PER_EDGE * (n_scene + n_edges), "This instance", "Ask for less.")
    nx = require("networkx", "graphs")
    rng = np.random.default_rng(rng)
    scene, template = nx.empty_graph(n_scene), nx.empty_graph(n_template)
    scene.add_weighted_edges_from(_random_edges(n_scene, n_edges, rng))
    components = sorted(nx.connected_components(scene), key=len, reverse=True)
    truth = rng.permutation(_grown_piece(scene, components, n_template, rng))
    index = {node: row for row, node in enumerate(truth.tolist())}
    template.add_weighted_edges_from(
        (index[u], index[v], weight + noise * rng.standard_normal())
        for u, v, weight in scene.edges(index, data="weight")
        if v in index
    )
    return Instance(template, scene, truth)


def planted_network(
    n_template: int,
    n_scene: int,
    noise: float = 0.0,
    *,
    degree: float = 10.0,
    hubs: float = 0.0,
    rng: Seed = None,
) -> Instance:
    """Two correlated networks: versions of one random graph, each of which has lost some edges.

    Parameters
    ----------
    n_template, n_scene, rng
        As in `planted_points`. The template has a random subset of the scene's nodes, shuffled.
    noise : float
        The chance that each side, by itself, lacks an edge of the parent graph.
    degree : float
        The parent's mean degree, before repeated edges are merged.
    hubs : float
        The parent is a Chung-Lu graph, in which the k-th node's expected degree goes as
        ``k ** -hubs``. At 0 it is an Erdős-Rényi graph; 0.5 is like preferential attachment.

    Returns
    -------
    Instance
        Two symmetric adjacency matrices, as SciPy sparse arrays of 0 and 1.

    Examples
    --------
    >>> template, scene, truth = planted_network(80, 100, noise=0.05, rng=0)
    >>> template.shape, scene.shape, truth.shape
    ((80, 80), (100, 100), (80,))
    """
    from scipy import sparse

    check_parameters(n_template=n_template, n_scene=n_scene, noise=noise, degree=degree, hubs=hubs)
    if noise > 1:
        raise ValueError(f"noise is {noise!r}; expected a fraction from 0 to 1.")
    n_edges = round(min(degree, n_scene - 1) * n_scene / 2)
    require_memory(BYTES_PER_EDGE / 2 * (n_scene + n_edges), "This instance", "Ask for less.")
    rng = np.random.default_rng(rng)
    weights = rng.permutation(np.arange(1.0, n_scene + 1) ** -hubs)
    ends = np.sort(rng.choice(n_scene, (n_edges, 2), p=weights / weights.sum()), axis=1)
    parent = np.unique(ends[ends[:, 0] < ends[:, 1]], axis=0)
    sides = []
    for kept in rng.random((2, len(parent))) >= noise:
        upper = sparse.csr_array((np.ones(kept.sum()), tuple(parent[kept].T)), (n_scene, n_scene))
        sides.append(upper + upper.T)
    truth = rng.choice(n_scene, n_template, replace=False)
    return Instance(sides[0][truth][:, truth], sides[1], truth)


def _random_edges(n_nodes: int, n_edges: int, rng: np.random.Generator) -> Any:
    """Distinct (u, v, weight) triples. Pair number u (u - 1) / 2 + v stands for v < u."""
    pairs = np.sort(rng.choice(n_nodes * (n_nodes - 1) // 2, n_edges, replace=False))
    firsts = np.cumsum(np.arange(n_nodes))
    u = np.searchsorted(firsts, pairs, side="right")
    v = pairs - firsts[u - 1]
    return zip(u.tolist(), v.tolist(), rng.random(n_edges).tolist(), strict=True)


def _grown_piece(
    graph: Any, components: list[set[int]], size: int, rng: np.random.Generator
) -> list[int]:
    """Nodes added one random neighbour at a time, going on to the next component if need be."""
    piece: list[int] = []
    for component in components:
        frontier = [sorted(component)[rng.integers(len(component))]]
        seen = set(frontier)
        while frontier and len(piece) < size:
            piece.append(frontier.pop(rng.integers(len(frontier))))
            frontier += [node for node in graph[piece[-1]] if node not in seen]
            seen.update(graph[piece[-1]])
        if len(piece) == size:
            break
    return piece
