"""Scenes with a structure of their own. Two of one kind are unrelated, yet alike in the small.

They measure how often chance passes for a match: see `unrelated`, and `copied` for the converse.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import Delaunay, KDTree
from scipy.stats import special_ortho_group

from fastmatch.generators.instance import Instance, Seed
from fastmatch.model.inputs import Floats, Ints

__all__ = ["KINDS", "copied", "unrelated"]


def _plane(z: Any) -> Floats:
    return np.stack([z.real, z.imag], -1)


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))


def _uniform(rng: Generator) -> Floats:
    return rng.random((200, 2))


def _clusters(rng: Generator) -> Any:
    widths = rng.choice([0.002, 0.01, 0.03], (20, 1, 1))
    return (rng.random((20, 1, 2)) + widths * rng.normal(size=(20, 12, 2))).reshape(-1, 2)


def _rows(rng: Generator) -> Any:
    return rng.normal(np.c_[rng.uniform(0, 10, 300), rng.integers(10, size=300)], 0.005)


def _cells(rng: Generator) -> Floats:
    """Points that keep their distance."""
    points, kept = rng.random((1500, 2)), np.ones(1500, bool)
    for first, second in sorted(KDTree(points).query_pairs(0.045)):
        kept[second] &= not kept[first]
    return points[kept]


def _pixels(rng: Generator) -> Floats:
    return np.argwhere(rng.random((35, 35)) < 0.2).astype(float)


def _twins(rng: Generator) -> Any:
    """Pairs, all as far apart."""
    centres, halves = rng.random((80, 2)), 0.01 * _unit(rng.normal(size=(80, 2)))
    return rng.normal(np.r_[centres + halves, centres - halves], 2e-4)


def _curve(rng: Generator, dims: int = 2) -> Floats:
    """Even steps along a path that turns slowly."""
    steps = _unit(gaussian_filter1d(rng.normal(size=(150, dims)), 6, axis=0))
    return rng.normal(steps.cumsum(0), 0.02)


def _rings(rng: Generator) -> Floats:
    turns = np.exp(2j * np.pi * rng.random((10, 16)))
    return rng.normal(_plane(rng.uniform(0, 15, (10, 1, 2)) @ [1, 1j] + turns), 0.01).reshape(-1, 2)


def _crossings(rng: Generator) -> Floats:
    lines = rng.uniform(0.6, 1.4, (2, 15)).cumsum(1)
    return rng.normal(np.stack(np.meshgrid(*lines), -1).reshape(-1, 2), 0.01)


def _spheres(rng: Generator) -> Floats:
    points = rng.uniform(0, 8, (5, 1, 3)) + _unit(rng.normal(size=(5, 30, 3)))
    return rng.normal(points, 0.005).reshape(-1, 3)


def _walls(rng: Generator) -> Floats:
    points = rng.random((150, 3))
    points[np.arange(150), rng.integers(3, size=150)] = 0
    return rng.normal(points * rng.uniform(1, 2, 3), 0.002)


def _molecules(rng: Generator) -> Any:
    """One small rigid group, many times over."""
    group = np.array([[0, 0, 0], [1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 2]])
    turned = group @ special_ortho_group.rvs(3, 25, random_state=rng)
    return rng.normal(turned + rng.uniform(0, 18, (25, 1, 3)), 0.02).reshape(-1, 3)


def _strokes(rng: Generator, dims: int = 2) -> Floats:
    """Segments along the axes, as on a facade."""
    halves = np.eye(dims)[rng.integers(dims, size=150)] * rng.uniform(0.015, 0.05, (150, 1))
    return rng.normal(rng.random((150, 1, dims)) + np.stack([-halves, halves], 1), 5e-4)


def _boxes(rng: Generator) -> Floats:
    sizes = rng.uniform(0.3, 1, (35, 1, 2))
    corners = rng.uniform(0, 10, (35, 1, 2)) + sizes * [[0, 0], [1, 0], [1, 1], [0, 1]]
    return rng.normal(np.stack([corners, np.roll(corners, 1, 1)], 2).reshape(-1, 2, 2), 0.005)


def _polyline(rng: Generator) -> Floats:
    points = _curve(rng)[::2]
    return np.stack([points[:-1], points[1:]], 1)


def _mesh(rng: Generator) -> Floats:
    points = rng.random((50, 2))
    edges = np.sort(Delaunay(points).simplices[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2))
    return np.asarray(points[np.unique(edges, axis=0)])


class Kind(NamedTuple):
    draw: Callable[[Generator], Floats]
    n_template: int


KINDS = {
    "uniform": Kind(_uniform, 20),
    "clusters": Kind(_clusters, 20),
    "rows": Kind(_rows, 30),
    "cells": Kind(_cells, 40),
    "pixels": Kind(_pixels, 30),
    "twins": Kind(_twins, 16),
    "curves": Kind(_curve, 50),
    "rings": Kind(_rings, 25),
    "crossings": Kind(_crossings, 30),
    "curves in 3-D": Kind(lambda rng: _curve(rng, 3), 50),
    "spheres": Kind(_spheres, 25),
    "walls": Kind(_walls, 25),
    "molecules": Kind(_molecules, 20),
    "strokes": Kind(_strokes, 15),
    "strokes in 3-D": Kind(lambda rng: _strokes(rng, 3), 12),
    "boxes": Kind(_boxes, 14),
    "polylines": Kind(_polyline, 25),
    "meshes": Kind(_mesh, 15),
}
"""Points in 2-D, points in 3-D from "curves in 3-D" on, and segments from "strokes" on."""


def _part(kind: str, rng: Generator) -> tuple[Floats, Ints, float]:
    """A scene, the rows round one of its nodes, and their distance from the nearest others."""
    scene = KINDS[kind].draw(rng)
    centres = scene if scene.ndim == 2 else scene.mean(1)
    tree = KDTree(centres)
    rows = rng.permutation(tree.query(rng.choice(centres), KINDS[kind].n_template)[1])
    return scene, rows, float(np.median(np.asarray(tree.query(centres[rows], 2)[0])[:, 1]))


def _moved(nodes: Floats, rng: Generator) -> Floats:
    return np.asarray(nodes @ special_ortho_group.rvs(nodes.shape[-1], random_state=rng))


def unrelated(kind: str, rng: Seed = None) -> Instance:
    """A part of one scene of this kind, and another such scene.

    Examples
    --------
    >>> unrelated("rings", rng=0).template.shape
    (25, 2)
    """
    rng = np.random.default_rng(rng)
    other, rows, _ = _part(kind, rng)
    return Instance(_moved(other[rows], rng), KINDS[kind].draw(rng), np.full(len(rows), -1))


def copied(kind: str, noise: float = 0.03, missing: float = 0.2, rng: Seed = None) -> Instance:
    """A noisy part of a scene, which then loses some of it. Noise is in neighbours' distances."""
    rng = np.random.default_rng(rng)
    scene, rows, step = _part(kind, rng)
    kept = rng.permutation(np.setdiff1d(np.arange(len(scene)), rows[: round(missing * len(rows))]))
    places = np.full(len(scene), -1)
    places[kept] = np.arange(len(kept))
    return Instance(_moved(rng.normal(scene[rows], noise * step), rng), scene[kept], places[rows])
