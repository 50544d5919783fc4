"""The axes that a minimal sample spans. Two such frames give a first transform."""

import math
from typing import NamedTuple

import numpy as np

from fastmatch.kernels.geometry.tree import Tree
from fastmatch.kernels.geometry.vectors import (
    ZERO,
    Axes,
    Rows,
    Vector,
    combine,
    cross,
    direction,
    dot,
    load,
    minus,
    plus,
    times,
)
from fastmatch.kernels.jit import inline, inner
from fastmatch.model.inputs import Floats

Sample = tuple[int, int, int, int]
"""Rows of one side. Those past the sample's size repeat the first."""


class Guess(NamedTuple):
    """What one stream of minimal samples expects. Lengths are those of the side searched."""

    size: int  # nodes in a sample
    noise: float
    presence: float  # the share of the nodes round a sample that have partners
    low: float  # scale
    high: float
    stretch: float  # a length's greatest ratio to that scale; 1 for a similarity
    handedness: float  # -1 for mirror images
    bend: float  # the error of a first transform, for each unit of distance from its sample
    bar: float  # hypotheses are kept whose odds pass this share of their number


class Seeds(NamedTuple):
    """The best hypotheses so far, and those that need not be tried again."""

    odds: Floats  # 0 for a free place
    sizes: Rows
    pairs: Rows  # (n, 4 or more, 2), of which each has that many
    matrices: Floats  # (n, 4, 4)
    settled: Rows  # (k, n_nodes): assignments


@inline
def frame(tree: Tree, sample: Sample, affine: bool, handedness: float) -> Axes:
    """The first axis runs to the second node. Unless `affine`, all are square and as long."""
    origin = load(tree.points, sample[0])
    first = minus(load(tree.points, sample[1]), origin)
    second = minus(load(tree.points, sample[2]), origin)
    if affine and tree.dims == 3:
        return first, second, minus(load(tree.points, sample[3]), origin)
    if affine:
        return first, second, (0.0, 0.0, math.sqrt(abs(cross(first, second)[2])))
    length = math.sqrt(dot(first, first))
    if tree.dims == 3:  # collinear nodes leave the turn about their line to rounding
        normal = direction(cross(first, plus(second, (0.3, 0.5, 0.8), 1e-7 * length)))
        return first, cross(normal, first), times(normal, handedness * length)
    normal = direction(plus(origin, first, 0.5)) if tree.sphere else (0.0, 0.0, 1.0)
    return first, times(cross(normal, first), handedness), times(normal, length)


@inline
def volume(axes: Axes) -> float:
    return dot(axes[0], cross(axes[1], axes[2]))


@inner
def dual(axes: Axes) -> Axes:
    """The axes that, combined with a vector as weights, give its coordinates in these."""
    (u, v, w), scale = axes, 1.0 / volume(axes)
    a, b, c = times(cross(v, w), scale), times(cross(w, u), scale), times(cross(u, v), scale)
    return (a[0], b[0], c[0]), (a[1], b[1], c[1]), (a[2], b[2], c[2])


@inner
def sow(
    seeds: Seeds,
    guess: Guess,
    odds: float,
    samples: tuple[Sample, Sample],
    origins: tuple[Vector, Vector],
    inverse: Axes,
    axes: Axes,
) -> tuple[float, int]:
    """Keep a hypothesis in place of the worst; -> the worst odds then, and its place or -1."""
    own, other = samples
    for k in range(len(seeds.settled)):
        same = True
        for n in range(guess.size):
            same &= seeds.settled[k, own[n]] == other[n]
        odds *= not same
    worst, second = 0, math.inf
    for k in range(1, len(seeds.odds)):
        second = min(second, max(seeds.odds[k], seeds.odds[worst]))
        worst = k if seeds.odds[k] < seeds.odds[worst] else worst
    if odds <= seeds.odds[worst]:
        return float(seeds.odds[worst]), -1
    seeds.odds[worst], seeds.sizes[worst], out = odds, guess.size, seeds.matrices[worst]
    scale = abs(volume(axes) * volume(inverse)) ** (1.0 / 3.0)
    clamp, shift = min(max(scale, guess.low), guess.high) / scale, origins[1]
    for n in range(4):
        seeds.pairs[worst, n, 0], seeds.pairs[worst, n, 1] = own[n], other[n]
        column = shift if n == 3 else times(combine(ZERO, axes, inverse[n]), clamp)
        shift = plus(shift, column, -origins[0][min(n, 2)])
        out[0, n], out[1, n], out[2, n] = column
        out[3, n] = np.float64(n == 3)
    return min(second, odds), worst
