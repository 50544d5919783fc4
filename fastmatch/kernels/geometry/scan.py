"""Lay a minimal sample on every set of scene nodes that fits it, and keep the best hypotheses.

Each hypothesis meets a sequential probability ratio test on a few verification points, as in
randomised RANSAC (Matas and Chum, 2005). Nearly all are dropped after four look-ups.
"""

import math
from typing import NamedTuple

import numpy as np

from fastmatch.kernels.geometry.association import Pairing
from fastmatch.kernels.geometry.frames import Guess, Sample, Seeds, frame, sow, volume
from fastmatch.kernels.geometry.nodes import (
    SLIDE,
    Nodes,
    agrees,
    half_of,
    likeness,
    room_of,
    support,
)
from fastmatch.kernels.geometry.raster import Raster
from fastmatch.kernels.geometry.samples import (
    DRAW,
    LEAF,
    SAMPLE,
    Checks,
    Sampler,
    choose_checks,
    choose_sample,
)
from fastmatch.kernels.geometry.tree import first_row, within
from fastmatch.kernels.geometry.vectors import (
    ZERO,
    Axes,
    Rows,
    Vector,
    combine,
    distance,
    dot,
    int64,
    load,
    minus,
    plus,
    squared_distance,
    times,
)
from fastmatch.kernels.jit import inline, inner, kernel

QUOTA = 20_000_000
"""The work after which a call returns, so that Python can look at the clock."""
REJECT = 0.04
"""The likelihood ratio at which a hypothesis is dropped."""
CROWDED = 0.4
"""Where the noise is more than this share of the spacing, a hypothesis can show nothing."""


class Zone(NamedTuple):
    """Where the caller allows a template node at x: near `target` + `scale` (x - `centre`)."""

    centre: Vector
    target: Vector
    scale: float
    radius: float
    slope: float  # the growth of that radius with the distance from the centre
    angle: float  # the greatest turn


class Scratch(NamedTuple):
    checks: Checks
    nearby: Rows  # round a leaf
    queried: Rows
    rings: Rows  # (3, S + 1): the partners that may suit each further node of the sample


class Pattern(NamedTuple):
    """A sample, measured once for a whole scan."""

    sample: Sample
    inverse: Axes
    n_checks: int
    leeway: float  # in the length of a side
    sides: tuple[float, float, float, float]  # from the first node to each other, then from 1 to 2


@inline
def _likeness(pairing: Pairing, node: int, row: int) -> float:
    start = pairing.starts[node]
    if start < pairing.starts[node + 1]:  # a known pair
        return 1.0 if pairing.listed[start] == row else 0.0
    own, other = pairing.template.features, pairing.scene.features
    return likeness(own, node, other, row) if own.table.shape[1] else 1.0


@inline
def _scales(
    scales: tuple[float, float], a: Vector, b: Vector, side: float, leeway: float, stretch: float
) -> tuple[float, float]:
    """Narrow a range of scales to those at which a side of the sample fits between two nodes."""
    length = distance(a, b)
    low, high = (length - leeway) / (side * stretch), (length + leeway) * stretch / side
    return max(scales[0], low), min(scales[1], high) if length else 0.0


@inline
def _verify(
    scene: Nodes,
    raster: Raster,
    scratch: Scratch,
    count: int,
    presence: float,
    anchor: int,
    axes: Axes,
) -> tuple[float, int]:
    """The likelihood ratio of the verification points, or 0 once it is too low; and the work."""
    checks, origin, room = (
        scratch.checks,
        load(scene.tree.points, anchor),
        room_of(scene.tree, anchor),
    )
    odds, work = 1.0, 10
    for k in range(count):
        centre, half = (
            combine(origin, axes, load(checks.centres, k)),
            combine(ZERO, axes, load(checks.halves, k)),
        )
        ratio, cost = support(
            scene, raster, scratch.queried, centre, half, checks.variances[np.uint64(k)], room
        )
        odds, work = odds * (1.0 - presence + presence * ratio), work + cost
        if k >= 3 and odds < REJECT:
            return 0.0, work
    return odds, work


@inner
def _scan_anchor(
    pairing: Pairing,
    raster: Raster,
    guess: Guess,
    pattern: Pattern,
    scratch: Scratch,
    seeds: Seeds,
    counts: Sample,
    limits: tuple[float, float],
) -> tuple[float, float, int]:
    """Test the hypotheses that lay the sample's first node on row counts[0].

    The other counts are those of the rings. `limits` are the odds to beat and the greatest turn.
    Returns the odds to beat now, the hypotheses' total weight, and the work.
    """
    template, scene, points, rings = (
        pairing.template,
        pairing.scene,
        pairing.scene.tree.points,
        scratch.rings,
    )
    own, sides, leeway, stretch = pattern.sample, pattern.sides, pattern.leeway, guess.stretch
    a, (floor, angle), total, work = counts[0], limits, 0.0, 0
    origin, start = load(points, a), load(template.tree.points, own[0])
    first, turn = minus(load(template.tree.points, own[1]), start), leeway / (guess.low * sides[0])
    shrink = volume(pattern.inverse) * guess.handedness
    for second in range(counts[1]):
        b = int64(rings[0, second])
        by_two = guess.low, guess.high
        if guess.size > 2:
            by_two = _scales(by_two, origin, load(points, b), sides[0], leeway, stretch)
        if angle + turn < math.pi:
            reached = minus(load(points, b), origin)
            if dot(first, reached) < math.cos(angle + turn + math.log(stretch)) * sides[
                0
            ] * math.sqrt(dot(reached, reached)):
                continue
        if work > 4 * QUOTA:
            break
        for third in range(counts[2]):
            c, by_three, work = a, by_two, work + 4
            if guess.size > 2:
                c = int64(rings[1, third])
                by_three = _scales(
                    by_two, load(points, b), load(points, c), sides[3], leeway, stretch
                )
                if by_three[0] > by_three[1]:
                    continue
                by_three = _scales(by_three, origin, load(points, c), sides[1], leeway, stretch)
            for fourth in range(counts[3] if by_three[0] <= by_three[1] else 0):
                d = int64(rings[2, fourth]) if guess.size > 3 else a
                axes = frame(scene.tree, (a, b, c, d), stretch > 1.0, guess.handedness)
                if stretch > 1.0:
                    cube, work = volume(axes) * shrink, work + 8
                    if not (0.8 * guess.low**3 < cube < 1.25 * guess.high**3):
                        continue
                weight = 1.0
                for k in range(guess.size):
                    half = combine(
                        ZERO, axes, combine(ZERO, pattern.inverse, half_of(template, own[k]))
                    )
                    weight *= agrees(scene, (a, b, c, d)[k], half, 3.0 * guess.noise, turn)
                if not weight:
                    continue
                odds, cost = _verify(
                    scene, raster, scratch, pattern.n_checks, guess.presence, a, axes
                )
                for k in range(guess.size if scene.features.table.shape[1] else 0):
                    weight *= _likeness(pairing, own[k], (a, b, c, d)[k])
                total, work = total + weight, work + cost
                if odds * weight > floor:
                    floor, _ = sow(
                        seeds,
                        guess,
                        odds * weight,
                        (own, (a, b, c, d)),
                        (start, origin),
                        pattern.inverse,
                        axes,
                    )
    return floor, total, work


@inner
def _measure(
    template: Nodes, raster: Raster, guess: Guess, sampler: Sampler, scratch: Scratch
) -> Pattern:
    if not sampler.progress[LEAF]:
        choose_sample(template, guess, sampler, scratch.queried)
    rows, blur = sampler.progress, 1.0 / (12.0 * raster.resolution**2)
    sample = rows[SAMPLE], rows[SAMPLE + 1], rows[SAMPLE + 2], rows[SAMPLE + 3]
    count, inverse = choose_checks(
        template, guess, sample, blur, scratch.queried, scratch.checks, sampler.n_checks
    )
    points, slide = template.tree.points, 0.0
    a, b = load(points, sample[0]), load(points, sample[1])
    c, d = load(points, sample[2]), load(points, sample[3])
    sides = distance(a, b), distance(a, c), distance(a, d), distance(b, c)
    for k in range(guess.size):
        slide = max(slide, dot(half_of(template, sample[k]), half_of(template, sample[k])))
    leeway = 3.2 * guess.noise + guess.high * (
        2.0 * SLIDE * math.sqrt(slide) + guess.bend * sides[0]
    )
    return Pattern(sample, inverse, count, leeway, sides)


@kernel
def scan(
    pairing: Pairing,
    raster: Raster,
    guess: Guess,
    zone: Zone,
    sampler: Sampler,
    scratch: Scratch,
    seeds: Seeds,
    n_samples: int,
) -> tuple[int, int]:
    """Go on with the stream, for `n_samples` or QUOTA; -> the samples finished, and the work.

    The seeds' odds start as 0, and are left 0 where they do not pass the bar.
    """
    tree, progress, done, work = pairing.scene.tree, sampler.progress, 0, 0
    floor, total, n_leaves, scanned = 1e-300, 0.0, 1 << tree.depth, 1e-300
    while done < n_samples and work < QUOTA:
        pattern = _measure(pairing.template, raster, guess, sampler, scratch)
        own, sides, work = pattern.sample, pattern.sides, work + 1000 + 600 * sampler.n_tries
        offset = minus(load(pairing.template.tree.points, own[0]), zone.centre)
        expected = plus(zone.target, offset, zone.scale)
        allowed = (zone.radius + zone.slope * math.sqrt(dot(offset, offset)) + pattern.leeway) ** 2
        shortest, longest = math.inf, 0.0
        for k in range(guess.size - 1):
            shortest, longest = min(shortest, sides[k]), max(longest, sides[k])
        if not (shortest > 0.0 and abs(volume(pattern.inverse)) * longest**3 < 1e3):
            progress[LEAF] = n_leaves  # the sample is degenerate
        near = guess.low * shortest / guess.stretch - pattern.leeway
        far = guess.high * longest * guess.stretch + pattern.leeway
        least_room = (guess.noise / CROWDED) ** tree.dims / pairing.weights[own[0]]
        while progress[LEAF] < n_leaves and work < QUOTA:
            leaf, n_nearby = progress[LEAF], -1
            progress[LEAF], scanned = leaf + 1, scanned + 1.0 / n_leaves
            for a in range(first_row(tree, leaf), first_row(tree, leaf + 1)):
                origin, work = load(tree.points, a), work + 3
                if (
                    room_of(tree, a) <= least_room
                    or squared_distance(origin, expected) > allowed
                    or not _likeness(pairing, own[0], a)
                ):
                    continue
                if n_nearby < 0:
                    low, high = (
                        load(tree.boxes, 2 * (n_leaves + leaf)),
                        load(tree.boxes, 2 * (n_leaves + leaf) + 1),
                    )
                    radius = 0.5 * distance(low, high)
                    inner_edge = (near - radius) * abs(near - radius)
                    n_nearby, cost = within(
                        tree,
                        times(plus(low, high, 1.0), 0.5),
                        inner_edge,
                        (far + radius) ** 2,
                        scratch.nearby,
                    )
                    work += cost
                b = c = d = int64(1)
                for k in range(guess.size - 1):
                    least = max(guess.low * sides[k] / guess.stretch - pattern.leeway, 0.0) ** 2
                    most, count = (
                        (guess.high * sides[k] * guess.stretch + pattern.leeway) ** 2,
                        int64(0),
                    )
                    for n in range(n_nearby if b else 0):
                        row = int64(scratch.nearby[np.uint64(n)])
                        squared = squared_distance(load(tree.points, row), origin)
                        scratch.rings[k, np.uint64(count)] = row
                        count += (squared > least) & (squared <= most)
                    if pairing.scene.features.table.shape[1] or len(pairing.listed):
                        listed, count = count, int64(0)
                        for n in range(listed):
                            scratch.rings[k, count] = scratch.rings[k, n]
                            count += (
                                _likeness(pairing, own[k + 1], int64(scratch.rings[k, n])) > 0.0
                            )
                    b, c, d, work = (
                        count if k == 0 else b,
                        count if k == 1 else c,
                        count if k == 2 else d,
                        work + 8 + n_nearby,
                    )
                if b:
                    floor, weight, cost = _scan_anchor(
                        pairing,
                        raster,
                        guess,
                        pattern,
                        scratch,
                        seeds,
                        (a, b, c, d),
                        (floor, zone.angle),
                    )
                    total, work = total + weight, work + cost
            floor = max(floor, 0.3 * guess.bar * total / max(scanned, 1.0))
        if progress[LEAF] == n_leaves:
            progress[DRAW], progress[LEAF], done = progress[DRAW] + 1, 0, done + 1
    for k in range(len(seeds.odds)):
        seeds.odds[k] *= seeds.odds[k] >= guess.bar * total / scanned
    return done, work
