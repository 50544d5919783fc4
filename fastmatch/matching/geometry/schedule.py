"""Which pass over the scene comes next.

The noise, the scale and the handedness are unknown, so the search keeps a stream of bases for each
guess at them. Streams share the work, the likelier ones getting more, and each ends once its bases
would almost surely have hit a template that the evidence could confirm.
"""

import heapq
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fastmatch.kernels.geometry.bases import PAIR_SLOTS
from fastmatch.matching.geometry.scene import BALL
from fastmatch.model.inputs import Floats

#: The accepted chance that a stream misses a template at the very limit of what it seeks.
MISS = 0.02


class Level(NamedTuple):
    """A guess at the noise, in spacings, and the least share of present nodes sought at it."""

    noise: float
    presence: float
    weight: float
    miss: float = MISS


USUAL = Level(0.025, 0.4, 1.0)
LEVELS = (Level(0.15, 0.5, 0.25, 0.15), Level(0.065, 0.4, 0.6, 0.05), USUAL, Level(0.005, 0.4, 1.0))
#: A segment says more than a point, so it can be recognised through more noise.
ROUGH = Level(0.35, 0.8, 0.15, 0.1)
#: Tiny templates in huge scenes can only be recognised when all but exact.
FINE = Level(0.001, 0.4, 0.5)
#: With the scale unknown the two sides were seldom surveyed alike, so fewer nodes are shared.
SCALED_PRESENCE = 0.6
MAX_BASES = 150
#: The work that Python adds to every pass.
OVERHEAD = 3000


class Shape(NamedTuple):
    """What the plan depends on. Lengths are in the kernels' units."""

    n_template: int
    n_scene: int
    dims: int
    base_size: int
    segments: bool
    spacing: float  # of the template
    diagonal: float
    scene_diagonal: float
    feature_gain: float  # the log likelihood ratio that a node's features add
    n_known: int


@dataclass(slots=True)
class Stream:
    """A sequence of bases, all tried under one guess."""

    noise: float
    low: float
    high: float
    mirrored: bool
    presence: float
    weight: float
    remaining: int
    uses: Floats = field(repr=False)
    drawn: int = 0
    duds: int = 0  # seeds that came to nothing
    spent: int = 0
    cost: float = 0.0  # of the next pass

    @property
    def due(self) -> float:
        """Low when the next pass is worth its work. Each failure makes the guess less likely."""
        return (self.spent + self.cost + OVERHEAD) * (1 + self.drawn / 12) / self.weight


def new_stream(
    shape: Shape, level: Level, scales: tuple[float, float], mirrored: bool, count: int
) -> Stream:
    """A stream of `count` bases; `level.noise` is in the kernels' units."""
    uses = np.zeros(shape.n_template + PAIR_SLOTS)
    return Stream(level.noise, *scales, mirrored, level.presence, level.weight, count, uses)


def octaves(shape: Shape, scales: tuple[float, float]) -> list[tuple[float, float]]:
    """Split a range of scales into parts that span a factor of 2; less when bases are triples."""
    low, high = scales
    count = max(math.ceil(math.log2(high / low) * (3 if shape.base_size == 3 else 1)), 1)
    edges = [low * (high / low) ** (k / count) for k in range(count + 1)]
    return list(pairwise(edges))


def plan(
    shape: Shape, scales: tuple[float, float], noise: float | None, mirrors: tuple[bool, ...]
) -> list[Stream]:
    """The streams of a full search. `noise`, if given, is in the kernels' units."""
    streams = []
    for part in octaves(shape, scales):
        for level in _levels(shape, part, noise):
            count = bases_needed(shape, level.presence, level.miss)
            if part[0] < part[1]:
                level = level._replace(weight=level.weight * _plausibility(shape, part))
            streams += [new_stream(shape, level, part, mirrored, count) for mirrored in mirrors]
    return streams


def _plausibility(shape: Shape, scales: tuple[float, float]) -> float:
    """A template is seldom much denser than its scene, or wider; often it is just as wide."""
    low, high = (scale * shape.diagonal / shape.scene_diagonal for scale in scales)
    if low < 1.1 and high > 0.8:
        return 3.0
    return min(shape.spacing * scales[1], 1.0) ** 2 * (0.2 if low > 1 else 1.0)


def noise_unit(shape: Shape, scale: float) -> float:
    """The scene's spacing, or less for a template so dense that it must lie in a cluster."""
    return min(1.6 * shape.spacing * scale, 1.0)


def _levels(shape: Shape, scales: tuple[float, float], noise: float | None) -> Iterator[Level]:
    """The levels that can show something, each with the least presence worth seeking at it."""
    scaled, unit = scales[0] < scales[1], noise_unit(shape, scales[1])
    # A template that is denser than the scene cannot have all its nodes in it.
    easing = max(min(1.3 * (shape.spacing * scales[1]) ** shape.dims, 1.0), 0.6)
    if noise is not None:
        needed = _presence_needed(shape, scales, noise)
        yield Level(
            noise, min(max(needed, 0.3 * (SCALED_PRESENCE if scaled else easing)), 1.0), 1.0
        )
        return
    covered = math.inf
    for level in (*[ROUGH] * shape.segments, *LEVELS, FINE):
        sought = level.presence * (SCALED_PRESENCE if scaled and level.noise < 0.05 else easing)
        presence = max(_presence_needed(shape, scales, 0.65 * level.noise * unit), sought)
        if level is FINE or level is USUAL:
            presence = min(presence, 1.0)
        if presence <= 1.0 and (presence < 0.9 * covered or level is USUAL):
            covered = presence
            # At an unknown scale a finer level costs as much as the usual one, and finds less.
            weight = level.weight * (0.3 if scaled and level.noise < USUAL.noise else 1.0)
            yield Level(level.noise * unit, presence, weight, level.miss)


def _presence_needed(shape: Shape, scales: tuple[float, float], noise: float) -> float:
    """Roughly the least share of the nodes that would convince at this noise; over 1 if none."""
    n, dims = shape.n_template, shape.dims
    sharpness = -dims * math.log(2.5 * noise)
    gain = sharpness - dims / 2 + shape.feature_gain + 2.5 * shape.segments
    turns = 2 * dims - 3 + (scales[0] < scales[1])
    poses = math.log(shape.n_scene) * (1 - shape.n_known) + sharpness + 4.0
    poses += turns * math.log(1.0 + shape.diagonal * scales[1] / noise)
    for count in range(max(n // 5, 2), n + 1, n // 30 + 1):
        which = math.lgamma(n + 2) - math.lgamma(count + 1) - math.lgamma(n - count + 1)
        if count * gain > which + poses:
            return count / n
    return 1.0 if n * gain > poses else math.inf


def bases_needed(shape: Shape, presence: float, miss: float) -> int:
    """How many bases to try for one of them to work, but for a chance of `miss`."""
    n = shape.n_template
    present = max(presence * n, shape.base_size)
    chance = 0.68 + 0.29 * presence  # that a base of present nodes passes its tests
    for k in range(min(shape.n_known, 1), shape.base_size):
        chance *= (present - k) / (n - k)
    return min(math.ceil(math.log(miss) / math.log1p(-chance)), MAX_BASES)


def first_cost(shape: Shape, stream: Stream) -> float:
    """An estimate of the work of a stream's first pass."""
    length = min(1.2 * shape.spacing * stream.high, 0.5 * shape.scene_diagonal)
    leeway = 3.6 * stream.noise
    near, far = max(length * stream.low / stream.high - leeway, 0.0), length + leeway
    poses = min(BALL[shape.dims] * (far**shape.dims - near**shape.dims), shape.n_scene)
    checks = poses * poses if shape.base_size == 3 else 0.0
    anchors = 1 if shape.n_known else shape.n_scene
    return anchors * (30 + checks + poses * (20 + 500 * stream.noise))


def in_turn(shape: Shape, streams: list[Stream]) -> Iterator[Stream]:
    """Yield the stream that is most due, until all have ended. The caller charges it its work."""
    for stream in streams:
        stream.cost = first_cost(shape, stream)
    queue = [(stream.due, k) for k, stream in enumerate(streams) if stream.remaining > 0]
    heapq.heapify(queue)
    while queue:
        k = heapq.heappop(queue)[1]
        yield streams[k]
        if streams[k].remaining > 0:
            heapq.heappush(queue, (streams[k].due, k))
