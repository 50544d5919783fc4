"""Lay a minimal sample on every set of scene nodes that fits it, and keep the best hypotheses."""

import math
from typing import NamedTuple

import numpy as np

from fastmatch.kernels.bits import trailing_zeros
from fastmatch.kernels.geometry.association import Pairing
from fastmatch.kernels.geometry.batch import BATCH, Hypotheses, enter
from fastmatch.kernels.geometry.frames import Guess, Sample, Seeds, frame, volume
from fastmatch.kernels.geometry.nodes import Checks, agrees, half_of, likeness, room_of
from fastmatch.kernels.geometry.raster import Raster
from fastmatch.kernels.geometry.samples import DRAW, LEAF, Pattern, Sampler, next_pattern
from fastmatch.kernels.geometry.tree import Tree, first_row, within
from fastmatch.kernels.geometry.vectors import (
    ZERO,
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
from fastmatch.kernels.geometry.verification import verify
from fastmatch.kernels.jit import frequent, inline

QUOTA = 20_000_000
"""The work after which a call returns, so that Python can look at the clock."""
ALL = np.uint64(2**64 - 1)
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


class Rings(NamedTuple):
    """Lists of scene nodes: those for each further node of a sample, and those NEARBY a leaf."""

    rows: Rows  # (5, S + 1)
    offsets: Singles  # (5, 3, S + 64), from the leaf's middle; only of lists that are sifted again


SECOND, THIRD, FOURTH, NEARBY, BOTH = map(int64, range(5))
"""BOTH has those for the third node that suit the second as well as the first."""


class Buffers(NamedTuple):
    checks: Checks
    rings: Rings
    batch: Hypotheses


@inline
def _likeness(pairing: Pairing, node: int, row: int) -> float:
    start = pairing.starts[node]
    if start < pairing.starts[node + 1]:  # a known pair
        return 1.0 if pairing.listed[start] == row else 0.0
    own, other = pairing.template.features, pairing.scene.features
    return likeness(own, node, other, row) if own.table.shape[1] else 1.0


@inline
def _measure(tree: Tree, rings: Rings, k: int, count: int, middle: Vector) -> None:
    at = rings.offsets[k]
    for n in range(np.uint64(count)):
        at[0, n], at[1, n], at[2, n] = minus(load(tree.points, int64(rings.rows[k, n])), middle)


@inline
def _gather(tree: Tree, leaf: int, pattern: Pattern, rings: Rings) -> tuple[Vector, int, int]:
    """List the rows that may be in a ring round a node of the leaf; -> its middle, count, work."""
    cell = (1 << tree.depth) + leaf
    low, high = load(tree.boxes, 2 * cell), load(tree.boxes, 2 * cell + 1)
    middle, radius = times(plus(low, high, 1.0), 0.5), 0.5 * distance(low, high)
    near, far = pattern.near - radius, pattern.far + radius
    count, work = within(tree, middle, near * abs(near), far * far, rings.rows[NEARBY])
    _measure(tree, rings, NEARBY, count, middle)
    return middle, count, work + count


@inline
def _sift(
    rings: Rings, source: int, target: int, count: int, centre: Vector, least: float, most: float
) -> int:
    """Copy the rows that are this far from a centre from one list to another; -> how many."""
    at, f, size = rings.offsets[source], np.float32, int64(0)
    rounding = 4e-7 * (abs(centre[0]) + abs(centre[1]) + abs(centre[2]) + most)
    low, high = f(max(least - rounding, 0.0) ** 2), f((most + rounding) ** 2)
    x, y, z = f(centre[0]), f(centre[1]), f(centre[2])
    for start in range(0, count, 64):
        bits = np.uint64(0)
        for lane in range(64):  # a loop that vectorises
            n = np.uint64(start + lane)
            squared = (at[0, n] - x) ** 2 + (at[1, n] - y) ** 2 + (at[2, n] - z) ** 2
            bits |= np.uint64((squared > low) & (squared <= high)) << np.uint64(lane)
        left = bits & (ALL >> np.uint64(64 - min(count - start, 64)))
        while left:
            row = rings.rows[source, np.uint64(start) + trailing_zeros(left)]
            rings.rows[target, np.uint64(size)], size = row, size + 1
            left &= left - np.uint64(1)
    return size


@inline
def _scales(
    scales: tuple[float, float], length: float, side: float, leeway: float, stretch: float
) -> tuple[float, float]:
    """Narrow a range of scales to those at which a side of the sample has this length."""
    low, high = (length - leeway) / (side * stretch), (length + leeway) * stretch / side
    return max(scales[0], low), min(scales[1], high) if length else 0.0


@inline
def _lay(
    pairing: Pairing,
    raster: Raster,
    guess: Guess,
    pattern: Pattern,
    space: Buffers,
    seeds: Seeds,
    place: tuple[Sample, Vector, float],
    state: tuple[int, float],
) -> tuple[tuple[int, float], float, int]:
    """Enter the hypotheses that lay the sample's first node on one row, testing each full batch.

    `place` has that row and the rings' counts, the leaf's middle, and the greatest turn. `state`
    has the batch's count and the odds to beat. Returns it anew, the total weight, and the work.
    """
    template, scene, points = pairing.template, pairing.scene, pairing.scene.tree.points
    own, sides, leeway, stretch = pattern.sample, pattern.sides, pattern.leeway, guess.stretch
    (counts, middle, angle), (count, floor), (checks, rings, batch) = place, state, space
    a, total, work = counts[0], 0.0, 0
    origin, room = load(points, a), room_of(scene.tree, a)
    room /= 1.0 + room * raster.phantoms
    first = minus(load(template.tree.points, own[1]), pattern.origin)
    shrink, low, high = volume(pattern.inverse) * guess.handedness, guess.low, guess.high
    turn = leeway / (low * sides[0])
    if guess.size > 2:
        _measure(scene.tree, rings, THIRD, counts[2], middle)
    for second in range(counts[1] if counts[2] and counts[3] else 0):
        b = int64(rings.rows[SECOND, np.uint64(second)])
        end, by_two, n_thirds = load(points, b), (low, high), int64(1)
        if angle + turn < math.pi:
            cosine = dot(first, minus(end, origin)) / (sides[0] * distance(origin, end))
            if cosine < math.cos(min(angle + turn + math.log(stretch), math.pi)):
                continue
        if guess.size > 2:
            by_two = _scales(by_two, distance(origin, end), sides[0], leeway, stretch)
            least = by_two[0] * sides[3] / stretch - leeway
            most = by_two[1] * sides[3] * stretch + leeway
            n_thirds = _sift(rings, THIRD, BOTH, counts[2], minus(end, middle), least, most)
            work += 10 + counts[2] // 8
        for third in range(n_thirds if work < 4 * QUOTA else 0):
            c, fit = a, by_two
            if guess.size > 2:
                c = int64(rings.rows[BOTH, np.uint64(third)])
            if guess.size > 2 and low < high:
                fit = _scales(fit, distance(end, load(points, c)), sides[3], leeway, stretch)
                fit = _scales(fit, distance(origin, load(points, c)), sides[1], leeway, stretch)
                work += 4
            for fourth in range(counts[3] if fit[0] <= fit[1] else 0):
                rows = a, b, c, int64(rings.rows[FOURTH, fourth]) if guess.size > 3 else a
                axes = frame(scene.tree, rows, stretch > 1.0, guess.handedness)
                weight, work = 1.0, work + 4
                if stretch > 1.0:
                    weight *= 0.8 * low**3 < volume(axes) * shrink < 1.25 * high**3
                for k in range(guess.size):
                    half = combine(ZERO, pattern.inverse, half_of(template, own[k]))
                    weight *= agrees(
                        scene, rows[k], combine(ZERO, axes, half), 3 * guess.noise, turn
                    )
                for k in range(guess.size if scene.features.table.shape[1] and weight else 0):
                    weight *= _likeness(pairing, own[k], rows[k])
                enter(batch.values, count, origin, axes, room, weight)
                for k in range(4):
                    batch.samples[np.uint64(count), k] = rows[k]
                count, total = count + (weight > 0.0), total + weight
                if count == BATCH:
                    full = count, floor
                    floor, cost = verify(scene, raster, guess, pattern, checks, batch, seeds, full)
                    count, work = int64(0), work + cost
    return (count, floor), total, work


@frequent
def scan(
    pairing: Pairing,
    raster: Raster,
    guess: Guess,
    zone: Zone,
    sampler: Sampler,
    space: Buffers,
    seeds: Seeds,
    n_samples: int,
) -> tuple[int, int]:
    """Go on with the stream, for `n_samples` or QUOTA; -> the samples finished, and the work.

    The seeds' odds start as 0, and are left 0 where they do not pass the bar.
    """
    tree, progress, done, work = pairing.scene.tree, sampler.progress, 0, 0
    floor, total, n_leaves, scanned = 1e-300, 0.0, 1 << tree.depth, 1e-300
    (checks, rings, batch), count = space, int64(0)
    choosy = pairing.scene.features.table.shape[1] + len(pairing.listed) > 0
    while done < n_samples and work < QUOTA:
        pattern = next_pattern(pairing.template, raster, guess, sampler, checks, batch.found)
        own, work = pattern.sample, work + 1000 + 600 * sampler.n_tries
        offset = minus(pattern.origin, zone.centre)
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
                    middle, n_nearby, cost = _gather(tree, leaf, pattern, rings)
                    work += cost
                b = c = d = int64(1)
                for k in range(guess.size - 1):
                    least = guess.low * pattern.sides[k] / guess.stretch - pattern.leeway
                    most = guess.high * pattern.sides[k] * guess.stretch + pattern.leeway
                    among, centre = n_nearby if b else 0, minus(origin, middle)
                    size = _sift(rings, NEARBY, k, among, centre, least, most)
                    listed, size = (size, int64(0)) if choosy else (int64(0), size)
                    for n in range(listed):
                        row = rings.rows[k, size] = rings.rows[k, n]
                        size += _likeness(pairing, own[k + 1], int64(row)) > 0.0
                    b, c, d = size if k == 0 else b, size if k == 1 else c, size if k == 2 else d
                    work += 8 + n_nearby // 8 + 3 * listed
                place = (a, b, c, d), middle, zone.angle
                (count, floor), weight, cost = _lay(
                    pairing, raster, guess, pattern, space, seeds, place, (count, floor)
                )
                total, work = total + weight, work + cost
            floor = max(floor, 0.3 * guess.bar * total / max(scanned, 1.0))
        floor, cost = verify(
            pairing.scene, raster, guess, pattern, checks, batch, seeds, (count, floor)
        )
        count, work = int64(0), work + cost
        if progress[LEAF] == n_leaves:
            progress[DRAW], progress[LEAF], done = progress[DRAW] + 1, 0, done + 1
    for k in range(len(seeds.odds)):
        seeds.odds[k] *= seeds.odds[k] >= guess.bar * total / scanned
    return done, work
