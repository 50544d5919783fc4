"""Seeded matching problems with known answers: the paper's two experiments, and random graphs."""

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from fastmatch.extras import require
from fastmatch.model.inputs import Floats, Ints
from fastmatch.model.limits import require_memory
from fastmatch.model.sky import SkyTransform, ra_dec, unit_vectors
from fastmatch.model.transform import MODELS

__all__ = [
    "Instance",
    "check_parameters",
    "planted_frame",
    "planted_graph",
    "planted_network",
    "planted_points",
    "planted_segments",
]

Seed: TypeAlias = int | np.random.SeedSequence | np.random.Generator | None
Rule: TypeAlias = tuple[tuple[type, ...], Callable[[Any], bool], str]

COUNT: Rule = (int, Integral), lambda count: count >= 1, "a whole number from 1 up"
SIZE: Rule = (float, int, Real), lambda size: 0 < size < math.inf, "a finite number above 0"
FRACTION: Rule = SIZE[0], lambda share: 0 <= share <= 1, "a fraction from 0 to 1"
RULES: dict[str, Rule] = {
    **dict.fromkeys(["n_template", "n_scene", "dims"], COUNT),
    **dict.fromkeys(["side", "scale", "degree", "width"], SIZE),
    "noise": (SIZE[0], lambda noise: 0 <= noise < math.inf, "a standard deviation from 0 up"),
    "pointing": ((tuple, list, type(None)), lambda at: at is None or len(at) == 2, "(ra, dec)"),
    "model": ((str,), MODELS.__contains__, f"one of {', '.join(map(repr, MODELS))}"),
    **dict.fromkeys(["missing", "hubs"], FRACTION),
}
BYTES_PER_EDGE = 400
"""About what networkx takes for a weighted edge, or for a node."""


class Instance(NamedTuple):
    """A template, a scene, and in `truth` each template node's scene row, or -1 if it has none."""

    template: Any
    scene: Any
    truth: Ints

    def accuracy(self, assignment: ArrayLike) -> float:
        """The fraction of right labels, among the template nodes that the scene holds.

        When the scene holds none of them, it is the fraction rightly left at -1.

        Examples
        --------
        >>> Instance(None, None, np.array([4, 2, -1])).accuracy([4, 0, 1])
        0.5
        """
        labels = np.asarray(assignment)
        if labels.shape != self.truth.shape:
            raise ValueError(f"assignment has shape {labels.shape}; expected {self.truth.shape}.")
        present = self.truth >= 0
        right = (labels == self.truth)[present] if present.any() else labels < 0
        return int(np.count_nonzero(right)) / len(right) if len(right) else 1.0


def planted_points(
    n_template: int,
    n_scene: int,
    noise: float = 0.0,
    *,
    missing: float = 0.0,
    dims: int = 2,
    side: float = 1000.0,
    scale: float = 1.0,
    model: str = "rigid",
    rng: Seed = None,
) -> Instance:
    """Uniform points, and a noisy copy of some of them, shuffled, turned and shifted.

    Parameters
    ----------
    n_template, n_scene : int
        The number of points on each side.
    noise : float
        The standard deviation of the Gaussian jitter on each coordinate, in the scene's units.
    missing : float
        The fraction of the template that is drawn afresh, and so has no partner in the scene.
    dims : int
        The number of coordinates.
    side : float
        The scene fills a square, or cube, of this side.
    scale : float
        The size of the template relative to its copy in the scene.
    model : {"rigid", "affine", "projective", "smooth"}
        The copy is also stretched up to twice, tilted as well, or warped by a tenth of its size.
    rng : int or numpy.random.Generator, optional
        The same seed gives the same instance.

    Returns
    -------
    Instance
        With a template of shape (n_template, dims) and a scene of shape (n_scene, dims).

    Examples
    --------
    >>> template, scene, truth = planted_points(10, 30, noise=2, missing=0.2, rng=0)
    >>> template.shape, scene.shape, int((truth < 0).sum())
    ((10, 2), (30, 2), 2)
    """
    check_parameters(n_template=n_template, n_scene=n_scene, missing=missing)
    check_parameters(noise=noise, dims=dims, side=side, scale=scale, model=model)
    require_memory(8 * dims * (n_scene + dims + 4 * n_template), "This instance", "Ask for less.")
    rng, n_missing = np.random.default_rng(rng), round(missing * n_template)
    pool = side * rng.random((n_scene + n_missing, dims))
    rows, truth = _draw_rows(n_template, n_scene, n_missing, rng)
    template = _distorted(_disguised(pool[rows], noise, side, scale, rng), model, rng)
    return Instance(template, pool[:n_scene], truth)


def planted_segments(
    n_template: int,
    n_scene: int,
    noise: float = 0.0,
    *,
    missing: float = 0.0,
    side: float = 1000.0,
    scale: float = 1.0,
    model: str = "rigid",
    rng: Seed = None,
) -> Instance:
    """Segments of normally distributed position, length and angle, and a noisy copy of some.

    Centres have a standard deviation of ``side / 4``, lengths are ``side / 6`` with a standard
    deviation of ``side / 18``, and angles have one of 90 degrees. The copy is shuffled, turned
    and shifted, and its ends come in random order.

    Parameters
    ----------
    n_template, n_scene, missing, side, scale, model, rng
        As in `planted_points`.
    noise : float
        The standard deviation of the Gaussian jitter on each coordinate of each end.

    Returns
    -------
    Instance
        With a template of shape (n_template, 2, 2) and a scene of shape (n_scene, 2, 2).

    Examples
    --------
    >>> planted_segments(10, 20, noise=1, rng=0).scene.shape
    (20, 2, 2)
    """
    check_parameters(n_template=n_template, n_scene=n_scene, missing=missing)
    check_parameters(noise=noise, side=side, scale=scale, model=model)
    require_memory(128 * (n_scene + n_template), "This instance", "Ask for less.")
    rng, n_missing = np.random.default_rng(rng), round(missing * n_template)
    draws = rng.standard_normal((n_scene + n_missing, 4))
    centres = side / 2 + side / 4 * (draws[:, 0] + 1j * draws[:, 1])
    halves = (side / 12 + side / 36 * draws[:, 2]) * np.exp(0.5j * np.pi * draws[:, 3])
    pool = np.column_stack([centres - halves, centres + halves]).view(float).reshape(-1, 2, 2)
    rows, truth = _draw_rows(n_template, n_scene, n_missing, rng)
    copy = np.where(rng.random((n_template, 1, 1)) < 0.5, pool[rows], pool[rows, ::-1])
    template = _distorted(_disguised(copy, noise, side, scale, rng), model, rng)
    return Instance(template, pool[:n_scene], truth)


def planted_frame(
    n_template: int,
    n_scene: int,
    noise: float = 0.0,
    *,
    width: float = 20.0,
    pointing: tuple[float, float] | None = None,
    rng: Seed = None,
) -> Instance:
    """Stars all over the sphere, and some that a camera of 1,000 by 1,000 pixels sees.

    Parameters
    ----------
    n_template, n_scene, rng
        As in `planted_points`. The template has fewer stars if the frame holds fewer.
    noise : float
        In pixels.
    width : float
        A thousand times the degrees that the middle pixel spans.
    pointing : (ra, dec), optional
        Of the frame's middle, in degrees. Anywhere, by default.

    Returns
    -------
    Instance
        With a template of pixels, and a scene whose columns are ra and dec in degrees.

    Examples
    --------
    >>> planted_frame(20, 5000, rng=0).template.shape
    (20, 2)
    """
    check_parameters(n_template=n_template, n_scene=n_scene, noise=noise, width=width)
    check_parameters(pointing=pointing)
    require_memory(128 * n_scene, "This instance", "Ask for less.")
    rng = np.random.default_rng(rng)
    stars = ra_dec(rng.standard_normal((n_scene + 1, 3)))
    ra, dec = stars[-1] if pointing is None else pointing
    axes = unit_vectors(np.array([[ra + 90, 0], [ra, dec + 90], [ra, dec]])).T
    axes[:, :2] = axes[:, :2] @ _rotation(2, rng)
    pixels = SkyTransform(axes, width / 1000, np.array([500.0, 500.0])).inverse(stars[:-1])
    truth = rng.permutation(np.flatnonzero((abs(pixels - 500) < 500).all(1)))[:n_template]
    return Instance(rng.normal(pixels[truth], noise), stars[:-1], truth)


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


def check_parameters(**parameters: Any) -> None:
    """Raise a ValueError naming the first of these that a generator would refuse.

    Examples
    --------
    >>> check_parameters(n_template=10, noise=-1)
    Traceback (most recent call last):
    ValueError: noise is -1; expected a standard deviation from 0 up.
    """
    for name, value in parameters.items():
        kinds, holds, expected = RULES[name]
        if isinstance(value, bool) or not isinstance(value, kinds) or not holds(value):
            raise ValueError(f"{name} is {value!r}; expected {expected}.")
    if "n_template" in parameters and "n_scene" in parameters:
        n_template, n_scene = parameters["n_template"], parameters["n_scene"]
        n_planted = n_template - round(parameters.get("missing", 0) * n_template)
        if n_planted > n_scene:
            raise ValueError(
                f"n_scene is {n_scene}; expected room for the {n_planted} nodes "
                f"that n_template = {n_template} plants in it."
            )


def _draw_rows(
    n_template: int, n_scene: int, n_missing: int, rng: np.random.Generator
) -> tuple[Ints, Ints]:
    """The template's rows in a pool of the scene followed by the missing nodes, and the truth."""
    rows = rng.choice(n_scene, n_template - n_missing, replace=False)
    if not n_missing:
        return rows, rows
    rows = rng.permutation(np.concatenate([rows, n_scene + np.arange(n_missing)]))
    return rows, np.where(rows < n_scene, rows, -1)


def _disguised(
    coordinates: Floats, noise: float, side: float, scale: float, rng: np.random.Generator
) -> Floats:
    """Jittered, then moved. The draws do not depend on `noise`, so noise levels share a pose."""
    dims = coordinates.shape[-1]
    jittered = coordinates + noise * rng.standard_normal(coordinates.shape)
    # Not `@`: BLAS rounds differently from one processor to the next.
    turned = (jittered[..., None] * _rotation(dims, rng)).sum(axis=-2)
    moved: Floats = scale * (turned + side * rng.standard_normal(dims))
    return moved


def _distorted(coordinates: Floats, model: str, rng: np.random.Generator) -> Floats:
    if model == "rigid":
        return coordinates
    dims = coordinates.shape[-1]
    points = coordinates.reshape(-1, dims) - coordinates.reshape(-1, dims).mean(0)
    radius = math.sqrt(dims * points.var()) or 1.0
    if model == "smooth":
        waves = np.sin(points @ rng.normal(0, 1 / radius, (dims, 6)) + rng.uniform(0, math.tau, 6))
        points = points + waves @ rng.normal(0, 0.04 * radius, (6, dims))
    else:
        tilt = 0.15 / radius * _rotation(dims, rng)[0] * (model == "projective")
        points = points / (1 + points @ tilt)[:, None] @ _rotation(dims, rng)
        points[:, 0] *= rng.uniform(1.2, 2)
    return np.asarray(points.reshape(coordinates.shape))


def _rotation(dims: int, rng: np.random.Generator) -> Floats:
    """Uniform over the rotations, which exclude mirror images."""
    if dims == 2:
        x, y = rng.standard_normal(2).tolist()
        length = math.hypot(x, y)
        return np.array([[x / length, y / length], [-y / length, x / length]])
    axes = rng.standard_normal((dims, dims))
    for k, axis in enumerate(axes):  # Gram-Schmidt, again without BLAS
        axis /= math.hypot(*axis)
        axes[k + 1 :] -= (axes[k + 1 :] * axis).sum(axis=1, keepdims=True) * axis
    axes[0] *= np.sign(np.linalg.det(axes))
    return axes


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
