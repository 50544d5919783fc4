"""Segments: the angle of a pair, and its centre, largest and smallest endpoint distances."""

import math
from typing import NamedTuple, TypeAlias

import numpy as np

from fastmatch.kernels.costs.protocol import Row
from fastmatch.kernels.costs.space import BoxTree, look_around
from fastmatch.kernels.jit import inline
from fastmatch.model.inputs import Floats

Four: TypeAlias = tuple[float, float, float, float]
X, Y, HALF_X, HALF_Y, HEADING, HAS_LENGTH = range(6)


@inline
def _attributes(segments: Floats, a: int, b: int) -> Four:
    p, q = np.uint64(a), np.uint64(b)
    turn = abs(segments[HEADING, p] - segments[HEADING, q])
    angle = min(turn, 180 - turn) * segments[HAS_LENGTH, p] * segments[HAS_LENGTH, q]
    x, y = segments[X, p] - segments[X, q], segments[Y, p] - segments[Y, q]
    u, v = segments[HALF_X, p] + segments[HALF_X, q], segments[HALF_Y, p] + segments[HALF_Y, q]
    s, t = segments[HALF_X, p] - segments[HALF_X, q], segments[HALF_Y, p] - segments[HALF_Y, q]
    e, f = (x + u) ** 2 + (y + v) ** 2, (x - u) ** 2 + (y - v) ** 2
    g, h = (x + s) ** 2 + (y + t) ** 2, (x - s) ** 2 + (y - t) ** 2
    return angle, math.sqrt(x * x + y * y), math.sqrt(max(e, f, g, h)), math.sqrt(min(e, f, g, h))


@inline
def _dot(u: Four, v: Four) -> float:
    return (u[0] * v[0] + u[1] * v[1]) + (u[2] * v[2] + u[3] * v[3])


@inline
def _whitened(whitening: tuple[Four, ...], v: Four) -> Four:
    first, second, third, fourth = whitening
    return _dot(first, v), _dot(second, v), _dot(third, v), _dot(fourth, v)


@inline
def _distance_squared(u: Four, v: Four) -> float:
    error = u[0] - v[0], u[1] - v[1], u[2] - v[2], u[3] - v[3]
    return _dot(error, error)


class SegmentCosts(NamedTuple):
    template: Floats  # (6, T): the centre, the step from it to an end, the heading, and 1 or 0
    scene: Floats  # (6, S)
    whitening: tuple[Four, ...]  # a tuple stays in registers, where an array would be read again
    give: float  # how far a cost of 1 lets the centre distance differ; inf if without bound
    tree: BoxTree

    def clash(self, a: int, b: int) -> bool:
        return a == b

    def edge(self, i: int, j: int) -> tuple[Four, float]:
        attributes = _attributes(self.template, i, j)
        return _whitened(self.whitening, attributes), attributes[1]

    def cost(self, edge: tuple[Four, float], a: int, b: int) -> float:
        return _distance_squared(_whitened(self.whitening, _attributes(self.scene, a, b)), edge[0])

    def measure(self, a: int, start: int, stop: int, out: Floats, at: int) -> None:
        for n in range(stop - start):
            k = np.uint64(at + n)
            seen = _whitened(self.whitening, _attributes(self.scene, a, start + n))
            out[0, k], out[1, k], out[2, k], out[3, k] = seen

    def survey(self, edge: tuple[Four, float], a: int, limit: float, row: Row) -> int:
        wanted, centres = edge
        reach = centres + self.give * math.sqrt(limit)
        count = look_around(self, self.tree, self.scene, a, reach, row)
        seen = row.attributes
        for n in range(count):
            row.costs[n] = _distance_squared(
                (seen[0, n], seen[1, n], seen[2, n], seen[3, n]), wanted
            )
        return count
