"""The kinds of node, points and segments, and how likely one is to be a copy of another.

A node has a centre, and a vector `half` from there to one end, which is zero for a point.
"""

import math
from typing import NamedTuple, Protocol

import numpy as np

from fastmatch.kernels.geometry.batch import RATIO, ROOM, Hypotheses, frame_at
from fastmatch.kernels.geometry.raster import FAR, Raster, pixel_of
from fastmatch.kernels.geometry.tree import Tree, within
from fastmatch.kernels.geometry.vectors import (
    ZERO,
    Axes,
    Vector,
    combine,
    direction,
    dot,
    int64,
    load,
    minus,
    plus,
    times,
)
from fastmatch.kernels.jit import generic, inline, inner
from fastmatch.model.inputs import Floats

SLIDE = 0.15
"""The scale of an end's slide along its line, in half-lengths; half of all ends do not slide."""
BROKEN = 0.2
"""The share of copies that a detector has broken up, or merged with others. Such a copy has a
length like any in the scene, and is as likely at a place as it overlaps the original there."""
ALONG = 4.0
"""Centres are sought up to this squared distance, in half-lengths, beyond what noise allows."""
RANK_WIDTH, RANK_FLOOR, MOST_NUMBERS = 0.06, 0.01, 4
"""Numbers are compared by their rank in the scene, from 0 to 1; more than four count as four."""


class Features(NamedTuple):
    table: Floats  # (n, labels + numbers): codes, then ranks; NaN is unknown
    n_labels: int


class Checks(NamedTuple):
    """Verification points in a sample's frame, the most precise first."""

    centres: Floats
    halves: Floats
    spreads: Floats  # (n, 3): the variance, and the height and the narrowness of a bell that has it


class Nodes(Protocol):
    """One side of a match. The methods that take a `row` compare it with a moved template node."""

    @property
    def tree(self) -> Tree: ...

    @property
    def features(self) -> Features: ...

    def n_ends(self) -> int:
        """How many places of a node are measured."""

    def half(self, row: int) -> Vector:
        """From the node's centre to its first end."""

    def ratio(self, row: int, centre: Vector, half: Vector, variance: float) -> float:
        """The density of this node if it is a noisy copy, over its density by chance."""

    def slide_weight(self, slide: float, half: Vector, variance: float) -> float:
        """The weight in the fit of an end's residual along its line."""

    def agrees(self, row: int, half: Vector, leeway: float, turn: float) -> bool:
        """Whether this node has about that length and direction, give or take `turn` radians."""

    def support(self, raster: Raster, batch: Hypotheses, count: int, check: Axes) -> int:
        """Set each hypothesis' RATIO to about the sum of `ratio` over all nodes; -> the work.

        `check` is a row of each of the `Checks`.
        """


@inline
def student(squared: float, variance: float, dims: int) -> float:
    """Student's t density with 8 - dims degrees of freedom, which falls as the eighth power."""
    base = 1.0 / (1.0 + squared / ((8.0 - dims) * variance))
    peak = 0.15915 / variance if dims == 2 else 0.38499 / math.sqrt(variance)
    return peak * (0.18763 / variance if dims == 3 else 1.0) * (base * base) ** 2


@inline
def room_of(tree: Tree, row: int) -> float:
    """The area or volume that holds one node, round this one."""
    spacing = np.float64(tree.spacing[np.uint64(row)])
    return float(spacing * spacing * (spacing if tree.dims == 3 else 1.0))


@inner
def likeness(own: Features, row: int, other: Features, partner: int) -> float:
    """From 0 to about 1: labels must be equal, and numbers close."""
    product, n_numbers = 1.0, own.table.shape[1] - own.n_labels
    for column in range(own.table.shape[1]):
        gap = abs(own.table[row, column] - other.table[partner, column])
        if column < own.n_labels and gap > 0.0:
            return 0.0
        if column >= own.n_labels and gap >= 0.0:
            factor = RANK_FLOOR + 1.0 / (1.0 + (gap / RANK_WIDTH) ** 2)
            product *= factor ** (MOST_NUMBERS / n_numbers) if n_numbers > MOST_NUMBERS else factor
    return product


class Points(NamedTuple):
    tree: Tree
    features: Features

    def n_ends(self) -> int:
        return 1

    def half(self, row: int) -> Vector:
        return ZERO

    def ratio(self, row: int, centre: Vector, half: Vector, variance: float) -> float:
        offset = minus(load(self.tree.points, row), centre)
        return student(dot(offset, offset), variance, self.tree.dims) * room_of(self.tree, row)

    def slide_weight(self, slide: float, half: Vector, variance: float) -> float:
        return 0.0

    def agrees(self, row: int, half: Vector, leeway: float, turn: float) -> bool:
        return True

    def support(self, raster: Raster, batch: Hypotheses, count: int, check: Axes) -> int:
        """The nearest node alone, under a bell of finite width that needs no division."""
        (place, _, (_, peak, narrowness)), values = check, batch.values
        squares = raster.squares
        for n in range(np.uint64(count)):
            origin, axes = frame_at(values, n)
            batch.indexes[n] = pixel_of(raster, combine(origin, axes, place))
        for n in range(np.uint64(count)):
            values[n + RATIO] = squares[np.uint64(batch.indexes[n])]
        for n in range(np.uint64(count)):
            bell = 1.0 - values[n + RATIO] * (narrowness / FAR)
            bell = bell * bell if bell > 0.0 else 0.0
            values[n + RATIO] = (1.0 + values[n + ROOM] * peak) * bell * bell
        return 10 + count


@inline
def _slide_densities(slide: float, half: Vector, variance: float) -> tuple[float, float, float]:
    """Of an end that stays, and of one that slides by Cauchy's law; and the latter's spread."""
    width = variance + SLIDE**2 * dot(half, half)
    spread = width + slide * slide
    return (
        student(slide * slide, variance, int64(1)),
        math.sqrt(width) / (math.pi * spread),
        spread,
    )


class Segments(NamedTuple):
    tree: Tree
    features: Features
    halves: Floats  # (n, 3)
    chance: Floats  # (2, n): the density of each one's log length, and its direction's excess

    def n_ends(self) -> int:
        return 2

    def half(self, row: int) -> Vector:
        return load(self.halves, row)

    def ratio(self, row: int, centre: Vector, half: Vector, variance: float) -> float:
        """By chance, the centre, the length and the direction follow the scene's."""
        own, dims, axis = load(self.halves, row), self.tree.dims, direction(half)
        shift = minus(load(self.tree.points, row), centre)
        growth = minus(times(own, math.copysign(1.0, dot(own, half))), half)
        size = 4.0 * (dot(own, own) + variance)
        ratio = room_of(self.tree, row) * math.pi * size / float(self.chance[1, row])
        ratio *= 2.0 * math.sqrt(size) if dims == 3 else 1.0
        mine, other = math.sqrt(size), 2.0 * math.sqrt(dot(half, half) + variance)
        overlap = max(min(0.5 * (mine + other) - abs(dot(shift, axis)), min(mine, other)), 0.0)
        whole, broken = 1.0 - BROKEN, BROKEN * overlap / (size * other)
        for sign in (1.0, -1.0):
            offset = plus(shift, growth, sign)
            slide = dot(offset, axis)
            stays, slides, _ = _slide_densities(slide, half, variance)
            aside = max(dot(offset, offset) - slide * slide, 0.0)
            ratio *= student(aside, variance, dims - 1)
            whole *= 0.5 * (stays + slides)
        return ratio * (whole / float(self.chance[0, row]) + broken)

    def slide_weight(self, slide: float, half: Vector, variance: float) -> float:
        stays, slides, spread = _slide_densities(slide, half, variance)
        staying = stays * 8.0 / (7.0 + slide * slide / variance)
        return (staying + slides * 2.0 * variance / spread) / (stays + slides)

    def agrees(self, row: int, half: Vector, leeway: float, turn: float) -> bool:
        own = load(self.halves, row)
        mine, other = dot(own, own), dot(half, half)
        longer, shorter = math.sqrt(max(mine, other)), math.sqrt(min(mine, other))
        aside = (mine * other - dot(own, half) ** 2) / (longer * longer + 1e-300)
        return longer < 1.6 * shorter + leeway and aside < (leeway + turn * shorter) ** 2

    def support(self, raster: Raster, batch: Hypotheses, count: int, check: Axes) -> int:
        (place, extent, (variance, _, _)), work = check, 0
        for n in range(np.uint64(count)):
            origin, axes = frame_at(batch.values, n)
            centre, half = combine(origin, axes, place), combine(ZERO, axes, extent)
            reach, total = 9.0 * variance + 0.1 * dot(half, half), 0.0
            n_found, cost = within(self.tree, centre, -1.0, reach, batch.found)
            for row in batch.found[:n_found]:
                total += ratio_of(self, int64(row), centre, half, variance)
            batch.values[n + RATIO], work = total, work + cost + 25 * n_found
        return work


n_ends = generic(Nodes.n_ends)
half_of = generic(Nodes.half)
ratio_of = generic(Nodes.ratio)
slide_weight = generic(Nodes.slide_weight)
agrees = generic(Nodes.agrees)
support = generic(Nodes.support)
