"""Points and segments: pair attributes that follow from coordinates."""

from abc import abstractmethod
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from fastmatch.model.covariance import (
    ROUNDING,
    Spread,
    check_units,
    covariance_nodes,
    covariance_of,
    given_spread,
)
from fastmatch.model.inputs import Floats, Ints
from fastmatch.model.pairs.base import Pairs

BLOCK = 1024
"""Rows of attributes that are computed at a time."""


class GeometricPairs(Pairs):
    """Gaussian costs on attributes that are computed when asked for."""

    n_attributes: int

    def __init__(self, template: Floats, scene: Floats, covariance: object) -> None:
        self.template, self.scene = template.copy(), scene.copy()
        self.n_template, self.n_scene = len(template), len(scene)
        self.magnitude = check_units(template, scene)
        self.given = given_spread("covariance", covariance, self.n_attributes)

    @staticmethod
    @abstractmethod
    def attributes(first: Floats, second: Floats) -> Floats:
        """(k, ...): the attributes of pairs of nodes, given as two arrays that broadcast."""

    @abstractmethod
    def resolution(self) -> Floats | float:
        """The rounding error of each of the scene's attributes."""

    @cached_property
    def whitening(self) -> Floats:
        if self.given:
            return self.given.whitening()
        nodes = self.scene[covariance_nodes(self.n_scene)]
        later = ~np.tri(len(nodes), dtype=bool)  # (a, b) has the attributes of (b, a)
        blocks = [
            self.attributes(nodes[a : a + BLOCK, None], nodes)[:, later[a : a + BLOCK]]
            for a in range(0, len(nodes), BLOCK)
        ]
        return Spread(covariance_of(np.hstack(blocks)), self.resolution()).whitening()

    def whitened(self, first: Floats, second: Floats) -> Floats:
        return np.tensordot(self.whitening, self.attributes(first, second), 1)

    @cached_property
    def scene_table(self) -> Floats:
        return self.whitened(self.scene[:, None], self.scene)

    def cost(self, i: Ints | int, j: Ints | int, a: Ints, b: Ints) -> Floats:
        wanted = self.whitened(self.template[i], self.template[j])
        return squared_distance(self.whitened(self.scene[a], self.scene[b]), wanted)

    def table(self, i: int, j: int) -> Floats:
        return squared_distance(self.scene_table, self.whitened(self.template[i], self.template[j]))

    def scene_traits(self) -> Iterable[Floats]:
        return [self.scene]

    def template_traits(self) -> Iterable[Floats]:
        return [self.template]


def squared_distance(seen: Floats, wanted: Floats) -> Floats:
    """Between (k, ...) attributes and one (k,) vector."""
    total: Floats = (seen[0] - wanted[0]) ** 2
    for values, value in zip(seen[1:], wanted[1:], strict=True):
        total += (values - value) ** 2
    return total


def distance(first: Floats, second: Floats) -> Floats:
    """Between points along the last axis."""
    squares = sum((first[..., axis] - second[..., axis]) ** 2 for axis in range(first.shape[-1]))
    return np.asarray(np.sqrt(squares))


class PointPairs(GeometricPairs):
    """One attribute: the distance."""

    kind = "points"
    n_attributes = 1

    def __init__(self, template: Floats, scene: Floats, covariance: object) -> None:
        super().__init__(template, scene, covariance)
        self.positions = self.template

    @staticmethod
    def attributes(first: Floats, second: Floats) -> Floats:
        return distance(first, second)[None]

    def resolution(self) -> float:
        return ROUNDING * self.magnitude


def lengths(segments: Floats) -> Floats:
    return distance(segments[..., 0, :], segments[..., 1, :])


def headings(segments: Floats) -> Floats:
    """The direction of each segment's line, from 0 to 180 degrees."""
    step = segments[..., 1, :] - segments[..., 0, :]
    return np.degrees(np.arctan2(step[..., 1], step[..., 0])) % 180


class SegmentPairs(GeometricPairs):
    """The angle, and the distances between the centres, the farthest and the nearest ends.

    A segment of no length has no direction, and makes an angle of 0 with any other.
    """

    kind = "segments"
    n_attributes = 4

    def __init__(self, template: Floats, scene: Floats, covariance: object) -> None:
        super().__init__(template, scene, covariance)
        self.positions = self.template.mean(axis=1)

    @staticmethod
    def attributes(first: Floats, second: Floats) -> Floats:
        turn = abs(headings(first) - headings(second))
        angle = np.minimum(turn, 180 - turn) * (lengths(first) > 0) * (lengths(second) > 0)
        centres = distance(first.mean(axis=-2), second.mean(axis=-2))
        ends = [distance(first[..., p, :], second[..., q, :]) for p in (0, 1) for q in (0, 1)]
        return np.array([angle, centres, np.max(ends, axis=0), np.min(ends, axis=0)])

    def resolution(self) -> Floats:
        error = ROUNDING * self.magnitude
        longest = lengths(self.scene).max(initial=0)
        return np.array([90 * error / longest if longest else 0, error, error, error])
