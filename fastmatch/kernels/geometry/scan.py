"""Lay a minimal sample on every set of scene nodes that fits it, and keep the best hypotheses.

Each hypothesis meets a sequential probability ratio test on a few verification points, as in
randomised RANSAC (Matas and Chum, 2005). Nearly all are dropped after four look-ups.
"""

import math
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from fastmatch.kernels.geometry.association import Pairing
from fastmatch.kernels.geometry.frames import Guess, Sample, Seeds, frame, sow, volume
from fastmatch.kernels.geometry.nodes import (
    Checks,
    Nodes,
    agrees,
    half_of,
    likeness,
    room_of,
    support,
)
from fastmatch.kernels.geometry.raster import Raster
from fastmatch.kernels.geometry.samples import DRAW, LEAF, Pattern, Sampler, next_pattern
from fastmatch.kernels.geometry.tree import Tree, first_row, within
from fastmatch.kernels.geometry.vectors import (
    ZERO,
    Axes,
    Rows,
    Singles,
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
from fastmatch.kernels.jit import frequent, inline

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
    rows: Rows  # (5, S + 1): three RINGS, the rows NEARBY a leaf, and those that a QUERY found
    offsets: Singles  # (3, S + 32): of the nearby rows, from the leaf's middle


NEARBY, QUERY = 3, 4


@inline
def _likeness(pairing: Pairing, node: int, row: int) -> float:
    start = pairing.starts[node]
    if start < pairing.starts[node + 1]:  # a known pair
        return 1.0 if pairing.listed[start] == row else 0.0
    own, other = pairing.template.features, pairing.scene.features
    return likeness(own, node, other, row) if own.table.shape[1] else 1.0


@inline
def _gather(tree: Tree, leaf: int, pattern: Pattern, scratch: Scratch) -> tuple[Vector, int, int]:
    """List the rows that may be in a ring round a node of the leaf; -> its middle, count, work."""
    cell = (1 << tree.depth) + leaf
    low, high = load(tree.boxes, 2 * cell), load(tree.boxes, 2 * cell + 1)
    middle, radius = times(plus(low, high, 1.0), 0.5), 0.5 * distance(low, high)
    near, far = pattern.near - radius, pattern.far + radius
    count, work = within(tree, middle, near * abs(near), far * far, scratch.rows[NEARBY])
    for n in range(count):
        x, y, z = minus(load(tree.points, int64(scratch.rows[NEARBY, n])), middle)
        scratch.offsets[0, n], scratch.offsets[1, n], scratch.offsets[2, n] = x, y, z
    return middle, count, work + 2 * count


@inline
def _ring(scratch: Scratch, k: int, count: int, centre: Vector, least: float, most: float) -> int:
    """List in ring k the nearby rows that are this far from a centre; -> how many."""
    at, f, size = scratch.offsets, np.float32, int64(0)
    rounding = 4e-7 * (abs(centre[0]) + abs(centre[1]) + abs(centre[2]) + most)
    low, high = f(max(least - rounding, 0.0) ** 2), f((most + rounding) ** 2)
    x, y, z = f(centre[0]), f(centre[1]), f(centre[2])
    for start in range(0, count, 32):
        bits = np.uint32(0)
        for lane in range(32):  # a loop that vectorises
            n = np.uint64(start + lane)
            squared = (at[0, n] - x) ** 2 + (at[1, n] - y) ** 2 + (at[2, n] - z) ** 2
            bits = np.uint32(bits | np.uint32(1 << lane) * ((squared > low) & (squared <= high)))
        left = int64(bits) & ((1 << min(count - start, 32)) - 1)
        while left:
            row = scratch.rows[NEARBY, np.uint64(start + trailing_zeros(left))]
            scratch.rows[k, np.uint64(size)], size, left = row, size + 1, left & (left - 1)
    return size


@inline
def _scales(
    scales: tuple[float, float], length: float, side: float, leeway: float, stretch: float
) -> tuple[float, float]:
    """Narrow a range of scales to those at which a side of the sample has this length."""
    low, high = (length - leeway) / (side * stretch), (length + leeway) * stretch / side
    return max(scales[0], low), min(scales[1], high) if length else 0.0


@inline
def _verify(
    scene: Nodes, raster: Raster, scratch: Scratch, count: int, presence: float, a: int, axes: Axes
) -> tuple[float, int]:
    """The likelihood ratio of the verification points, or 0 once it is too low; and the work."""
    checks, origin, room = scratch.checks, load(scene.tree.points, a), room_of(scene.tree, a)
    odds, work, room = 1.0, 10, room / (1.0 + room * raster.phantoms)
    for k in range(count):
        centre = combine(origin, axes, load(checks.centres, k))
        half = combine(ZERO, axes, load(checks.halves, k))
        spread = load(checks.spreads, k)
        ratio, cost = support(scene, raster, scratch.rows[QUERY], centre, half, spread, room)
        odds, work = odds * (1.0 - presence + presence * ratio), work + cost
        if k >= 3 and odds < REJECT:
            return 0.0, work
    return odds, work


@inline
def _test_rings(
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
    template, scene, points = pairing.template, pairing.scene, pairing.scene.tree.points
    own, sides, leeway, stretch = pattern.sample, pattern.sides, pattern.leeway, guess.stretch
    a, (floor, angle), total, work = counts[0], limits, 0.0, 0
    origin, start = load(points, a), load(template.tree.points, own[0])
    first, turn = minus(load(template.tree.points, own[1]), start), leeway / (guess.low * sides[0])
    shrink, low, high = volume(pattern.inverse) * guess.handedness, guess.low, guess.high
    for second in range(counts[1]):
        b = int64(scratch.rows[0, second])
        end, by_two = load(points, b), (low, high)
        if guess.size > 2:
            by_two = _scales(by_two, distance(origin, end), sides[0], leeway, stretch)
        if angle + turn < math.pi:
            cosine = dot(first, minus(end, origin)) / (sides[0] * distance(origin, end))
            if cosine < math.cos(min(angle + turn + math.log(stretch), math.pi)):
                continue
        for third in range(counts[2] if work < 4 * QUOTA else 0):
            c, fit, work = a, by_two, work + 4
            if guess.size > 2:
                c = int64(scratch.rows[1, third])
                fit = _scales(fit, distance(end, load(points, c)), sides[3], leeway, stretch)
                if fit[0] <= fit[1]:
                    fit = _scales(fit, distance(origin, load(points, c)), sides[1], leeway, stretch)
            for fourth in range(counts[3] if fit[0] <= fit[1] else 0):
                rows = a, b, c, int64(scratch.rows[2, fourth]) if guess.size > 3 else a
                axes = frame(scene.tree, rows, stretch > 1.0, guess.handedness)
                weight, work = 1.0, work + 4
                if stretch > 1.0:
                    weight *= 0.8 * low**3 < volume(axes) * shrink < 1.25 * high**3
                for k in range(guess.size):
                    half = combine(ZERO, pattern.inverse, half_of(template, own[k]))
                    weight *= agrees(
                        scene, rows[k], combine(ZERO, axes, half), 3 * guess.noise, turn
                    )
                if not weight:
                    continue
                odds, cost = _verify(
                    scene, raster, scratch, pattern.n_checks, guess.presence, a, axes
                )
                for k in range(guess.size if scene.features.table.shape[1] else 0):
                    weight *= _likeness(pairing, own[k], rows[k])
                total, work, odds = total + weight, work + cost, odds * weight
                if odds > floor:
                    ends = start, origin
                    floor, _ = sow(seeds, guess, odds, (own, rows), ends, pattern.inverse, axes)
    return floor, total, work


@frequent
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
    choosy = pairing.scene.features.table.shape[1] + len(pairing.listed) > 0
    while done < n_samples and work < QUOTA:
        queried = scratch.rows[QUERY]
        pattern = next_pattern(pairing.template, raster, guess, sampler, scratch.checks, queried)
        own, work = pattern.sample, work + 1000 + 600 * sampler.n_tries
        offset = minus(load(pairing.template.tree.points, own[0]), zone.centre)
        expected = plus(zone.target, offset, zone.scale)
        allowed = (zone.radius + zone.slope * math.sqrt(dot(offset, offset)) + pattern.leeway) ** 2
        least_room = (guess.noise / CROWDED) ** tree.dims / pairing.weights[own[0]]
        progress[LEAF] = progress[LEAF] if pattern.far else n_leaves
        while progress[LEAF] < n_leaves and work < QUOTA:
            leaf, n_nearby, middle = progress[LEAF], -1, ZERO
            progress[LEAF], scanned = leaf + 1, scanned + 1.0 / n_leaves
            for a in range(first_row(tree, leaf), first_row(tree, leaf + 1)):
                origin, work = load(tree.points, a), work + 3
                if room_of(tree, a) <= least_room or squared_distance(origin, expected) > allowed:
                    continue
                if choosy and not _likeness(pairing, own[0], a):
                    continue
                if n_nearby < 0:
                    middle, n_nearby, cost = _gather(tree, leaf, pattern, scratch)
                    work += cost
                b = c = d = int64(1)
                for k in range(guess.size - 1):
                    least = guess.low * pattern.sides[k] / guess.stretch - pattern.leeway
                    most = guess.high * pattern.sides[k] * guess.stretch + pattern.leeway
                    size = _ring(
                        scratch, k, n_nearby if b else 0, minus(origin, middle), least, most
                    )
                    listed, size = (size, int64(0)) if choosy else (int64(0), size)
                    for n in range(listed):
                        row = scratch.rows[k, size] = scratch.rows[k, n]
                        size += _likeness(pairing, own[k + 1], int64(row)) > 0.0
                    b, c, d = size if k == 0 else b, size if k == 1 else c, size if k == 2 else d
                    work += 8 + n_nearby // 4 + 3 * listed
                floor, weight, cost = _test_rings(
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
