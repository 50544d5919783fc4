"""The jobs that race.py times: how their instances are drawn, and who takes part."""

from collections.abc import Callable
from typing import NamedTuple

import networkx as nx
import numpy as np
import peers
from scipy.linalg import orthogonal_procrustes

import fastmatch as fm
from fastmatch.generators import Instance, planted_graph, planted_points

NOISE = 1.0
MISSING = 0.25
WEIGHT_NOISE = 0.003
LABELS = {"node_attrs": ["element"], "edge_attrs": ["bond"]}


class Entrant(NamedTuple):
    """`run` maps a template and a scene to an assignment, up to a scene of `largest`."""

    run: Callable
    largest: float = np.inf
    prepare: Callable = lambda template, scene: (template, scene)
    """Work that is off the clock."""


class Contest(NamedTuple):
    """`cases` gives the number of instances at each size. The first entrant is the yardstick."""

    title: str
    about: str
    draw: Callable
    cases: dict[int, int]
    entrants: dict[str, Entrant]
    score: Callable = Instance.accuracy


def exact(method):
    def run(template, scene):
        problem, order = fm.Problem.from_points(template, scene), np.arange(len(template))
        return fm.solve(problem, method, order=order, threads=1).assignment

    return Entrant(run)


def matched(call, **options):
    return lambda template, scene: getattr(fm, call)(template, scene, **options).assignment


def on(tables, solver, *settings):
    return lambda template, scene: solver(*tables(template, scene), *settings)


def told(solver, *settings):
    return lambda template, scene: solver(template, scene, NOISE, *settings)


def two_views(n_scene, rng):
    """Most of one field, seen again at another scale."""
    scale = 2 ** rng.uniform(-1, 1)
    return planted_points(n_scene * 9 // 10, n_scene, NOISE, missing=0.1, scale=scale, rng=rng)


def putative(wrong, **planting):
    """Pairs row by row, of which this share is wrong."""

    def draw(count, rng):
        template, scene, truth = planted_points(count, count, NOISE, **planting, rng=rng)
        right = rng.random(count) > wrong
        partners = np.where(right, truth, rng.permutation(truth))
        return Instance(template, scene[partners], np.where(right, np.arange(count), -1))

    return draw


def row_by_row(**options):
    def run(template, scene):
        pairs = np.c_[: len(scene), : len(scene)]
        return fm.match_points(template, scene, candidates=pairs, **options).assignment

    return Entrant(run)


def warped(n_scene, rng):
    """A warped copy, laid roughly over the scene, as a local method needs."""
    planting = {"missing": 0.1, "model": "smooth"}
    template, scene, truth = planted_points(n_scene * 9 // 10, n_scene, NOISE, **planting, rng=rng)
    source, target = template[truth >= 0], scene[truth[truth >= 0]]
    turn, _ = orthogonal_procrustes(source - source.mean(0), target - target.mean(0))
    return Instance((template - source.mean(0)) @ turn + target.mean(0), scene, truth)


def labelled_graph(n_scene, rng):
    """Sparse, with few and unevenly common labels, as molecules are."""
    template, scene, truth = planted_graph(15, n_scene, degree=2.5, rng=rng)
    elements = rng.choice(["C", "N", "O", "S"], n_scene, p=[0.7, 0.15, 0.1, 0.05])
    for graph, rows in ((scene, slice(None)), (template, truth)):
        nx.set_node_attributes(graph, dict(enumerate(elements[rows].tolist())), "element")
        for *_, data in graph.edges(data=True):
            data["bond"] = "single" if data.pop("weight") < 0.75 else "double"
    return Instance(template, scene, truth)


def embeds(instance, assignment):
    """1 for any exact embedding, planted or not."""
    template, scene, _ = instance
    image = np.asarray(assignment).tolist()
    return float(
        len(set(image) - {-1}) == len(template)
        and all(scene.nodes[image[u]] == data for u, data in template.nodes(data=True))
        and all(scene[image[u]].get(image[v]) == data for u, v, data in template.edges(data=True))
    )


def both_as_rustworkx(template, scene):
    return peers.as_rustworkx(template), peers.as_rustworkx(scene)


# The multiples of the noise are the widths that served each peer best, of 0.7, 1, 1.5 and 2.5.
CONTESTS = {
    "jt4": Contest(
        "The exact optimum of JT4",
        "20 points with a jitter of 1 in a square of 1,000, in the same order for all. "
        "toulbar2 stops after 30 s of search, and what it has not solved by then counts as wrong.",
        lambda n_scene, rng: planted_points(20, n_scene, NOISE, rng=rng),
        {30: 9, 100: 3, 300: 3, 1000: 5},
        {
            "fastmatch": exact("jt4"),
            "toulbar2": Entrant(told(peers.toulbar2, 3)),
            "dense NumPy": Entrant(peers.numpy_jt4, 100),
        },
    ),
    "complete": Contest(
        "The exact optimum of the complete model",
        "The same points, with all pairs in the energy.",
        lambda n_scene, rng: planted_points(20, n_scene, NOISE, rng=rng),
        {30: 9, 100: 5, 300: 3, 1000: 3},
        {"fastmatch": exact("complete"), "toulbar2": Entrant(told(peers.toulbar2), 300)},
    ),
    "clutter": Contest(
        "Points in clutter",
        "`match_points` on the same points, with a quarter of the template missing.",
        lambda n_scene, rng: planted_points(20, n_scene, NOISE, missing=MISSING, rng=rng),
        {30: 9, 100: 7, 300: 5, 1000: 3},
        {
            "fastmatch": Entrant(matched("match_points")),
            "fastmatch, told the noise": Entrant(matched("match_points", noise=NOISE)),
            "pair alignment": Entrant(told(peers.pair_alignment, MISSING)),
            "pylibmgm": Entrant(on(peers.distances, peers.fusion_moves, NOISE)),
            "pygmtools IPFP": Entrant(on(peers.distances, peers.pygmtools, 1.5 * NOISE), 300),
            "pygmtools RRWM": Entrant(
                on(peers.distances, peers.pygmtools, 2.5 * NOISE, "rrwm"), 300
            ),
            "astroalign": Entrant(told(peers.astroalign), 300),
        },
    ),
    "views": Contest(
        "Two views of one field",
        "`match_points(scale=True)`: the template has 0.9 S points, a tenth of them missing.",
        two_views,
        {30: 9, 100: 7, 300: 5, 1000: 3},
        {
            "fastmatch": Entrant(matched("match_points", scale=True)),
            "astroalign": Entrant(told(peers.astroalign), 300),
        },
    ),
    "homography": Contest(
        "A homography from putative pairs",
        '`match_points(model="projective", candidates=...)`: S pairs, 90% of them wrong.',
        putative(0.9, model="projective"),
        {300: 9, 1000: 9, 10_000: 5},
        {"fastmatch": row_by_row(model="projective"), "OpenCV MAGSAC": Entrant(told(peers.magsac))},
    ),
    "scans": Contest(
        "A rigid motion from putative pairs",
        "`match_points(candidates=...)` in 3-D: S pairs, 95% of them wrong.",
        putative(0.95, dims=3),
        {300: 9, 1000: 9, 10_000: 3},
        {"fastmatch": row_by_row(), "KISS-Matcher": Entrant(told(peers.kiss_matcher))},
    ),
    "warp": Contest(
        "A smooth warp",
        '`match_points(model="smooth")`: 0.9 S points, a tenth of them missing. They start from '
        "the best rigid alignment, which pycpd needs and fastmatch does not use.",
        warped,
        {30: 9, 100: 7, 300: 5, 1000: 3},
        {
            "fastmatch": Entrant(matched("match_points", model="smooth")),
            "pycpd": Entrant(told(peers.coherent_point_drift), 300),
        },
    ),
    "weighted": Contest(
        "Graphs with noisy weights",
        "`match_graphs`: 20 nodes of a graph of mean degree 16, with a noise of 0.003 on weights "
        "between 0 and 1. All start from networkx.",
        lambda n_scene, rng: planted_graph(20, n_scene, WEIGHT_NOISE, degree=16, rng=rng),
        {30: 9, 100: 7, 300: 5, 1000: 5},
        {
            "fastmatch": Entrant(matched("match_graphs", edge_attrs=["weight"])),
            "pylibmgm": Entrant(on(peers.weights, peers.fusion_moves, 2.5 * WEIGHT_NOISE)),
            "pygmtools IPFP": Entrant(on(peers.weights, peers.pygmtools, 1.5 * WEIGHT_NOISE), 300),
            "pygmtools RRWM": Entrant(
                on(peers.weights, peers.pygmtools, 2.5 * WEIGHT_NOISE, "rrwm"), 300
            ),
        },
    ),
    "labelled": Contest(
        "Labelled subgraphs, from networkx",
        "`match_graphs`: 15 nodes of a sparse labelled graph. Any exact embedding is right.",
        labelled_graph,
        {100: 9, 1000: 9, 10_000: 7, 100_000: 3},
        {
            "fastmatch": Entrant(matched("match_graphs", **LABELS)),
            "rustworkx": Entrant(on(both_as_rustworkx, peers.vf2)),
        },
        embeds,
    ),
    "prepared": Contest(
        "Labelled subgraphs, prepared scene",
        "The same graphs. Off the clock, fastmatch builds a `GraphScene`, and rustworkx converts "
        "both graphs.",
        labelled_graph,
        {100: 9, 1000: 9, 10_000: 7, 100_000: 3},
        {
            "fastmatch": Entrant(
                matched("match_graphs"),
                prepare=lambda template, scene: (template, fm.GraphScene(scene, **LABELS)),
            ),
            "rustworkx": Entrant(peers.vf2, prepare=both_as_rustworkx),
        },
        embeds,
    ),
}
