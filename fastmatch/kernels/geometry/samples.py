"""Choosing a minimal sample of the template, and the nodes that will verify it."""

import math
from typing import NamedTuple

from fastmatch.kernels.geometry.frames import Guess, Sample, dual, frame, volume
from fastmatch.kernels.geometry.nodes import SLIDE, Checks, Nodes, half_of
from fastmatch.kernels.geometry.raster import REACH, Raster
from fastmatch.kernels.geometry.tree import within
from fastmatch.kernels.geometry.vectors import (
    ZERO,
    Axes,
    Rows,
    Vector,
    combine,
    direction,
    distance,
    dot,
    int64,
    load,
    minus,
    plus,
    store,
)
from fastmatch.kernels.jit import inline, inner
from fastmatch.model.inputs import Floats, Ints

GOLDEN = (math.sqrt(5.0) - 1.0) / 2.0
RESOLVED = 10.0
"""A sample's sides should be this many times the noise."""
REUSE = 0.8
"""Each earlier use of a node counts as much against it as this error in a side's log length."""
DRAW, LEAF, SAMPLE = 0, 1, 2


class Sampler(NamedTuple):
    """Where a sequence of samples has got to."""

    progress: Ints  # the DRAW, the next LEAF of the scene, and from SAMPLE on the sample's rows
    anchors: Rows  # the rows that a sample may start from
    uses: Floats  # how often each row has been in a sample
    span: float  # few pairs fit a sample this long, which spans the scene; 0 if none is tried
    n_tries: int  # of which the best sample is taken
    n_checks: int


class Pattern(NamedTuple):
    """A sample, measured once for a whole scan."""

    sample: Sample
    origin: Vector  # its first node
    inverse: Axes  # the dual of its frame
    n_checks: int
    leeway: float  # in the length of a side
    sides: tuple[float, float, float, float]  # from the first node to each other, then from 1 to 2
    near: float  # the least and the greatest length of those first sides in the scene
    far: float  # 0 if the sample is degenerate


@inline
def scattered(draw: int, count: int) -> int:
    """A row for each draw, spread evenly and without a period."""
    return int(draw * GOLDEN % 1.0 * count)


@inner
def _neighbours(nodes: Nodes, row: int, reach: float, wanted: int, out: Rows) -> int:
    """List at least `wanted` rows round one, if there are as many, and all within `reach`."""
    tree, count = nodes.tree, int64(0)
    far = max(reach**2, 0.3 * wanted ** (2.0 / tree.dims) * float(tree.spacing[row]) ** 2, 1e-12)
    while count < min(wanted, len(tree.points)):
        count, far = within(tree, load(tree.points, row), -1.0, far, out)[0], 2.0 * far
    return count


@inner
def _choose_sample(nodes: Nodes, guess: Guess, sampler: Sampler, rows: Rows) -> None:
    """Prefer nodes that are little used, and that make a regular triangle of a useful size.

    The hypotheses of a sample grow with a power of its size, and their precision only with it.
    """
    tree, progress, uses, best = nodes.tree, sampler.progress, sampler.uses, math.inf
    scale = math.sqrt(guess.low * guess.high)
    for attempt in range(sampler.n_tries):
        draw = progress[DRAW] * sampler.n_tries + attempt
        spanning = sampler.span > 0.0 and draw % 2 == 0
        a = int64(sampler.anchors[scattered(draw, len(sampler.anchors))])
        for ahead in range(1, 4):
            other = sampler.anchors[scattered(draw + 17 * ahead, len(sampler.anchors))]
            a = int64(other) if uses[other] < uses[a] else a
        half, side = half_of(nodes, a), (0.45 if guess.stretch > 1.0 else 0.8) * tree.spacing[a]
        least_side = max(side, RESOLVED * guess.noise / scale, 1e-300)
        side = max(least_side, 2.0 * math.sqrt(dot(half, half)))
        reach = math.inf if spanning else 1.5 * side
        count, total = _neighbours(nodes, a, reach, 3 * guess.size + 2, rows), REUSE * uses[a]
        total += 2.0 * math.log(side / least_side)
        side, first, second = sampler.span if spanning else side, ZERO, ZERO
        b = c = d = a
        for k in range(1, guess.size):
            least, offset, chosen = math.inf, ZERO, a
            for n in range(count):
                row = int64(rows[n])
                apart = minus(load(tree.points, row), load(tree.points, a))
                aside = plus(plus(apart, first, -dot(apart, first)), second, -dot(apart, second))
                length = 0.5 * math.log(dot(apart, apart) / side**2 + 1e-30)
                cost = max(-length, (1.6 if guess.stretch > 1.0 else 1.0) * length)
                cost = max(-8.0 * length, -0.5) if spanning else cost
                cost -= 0.7 * math.log(dot(aside, aside) / (dot(apart, apart) + 1e-300) + 1e-4)
                half = half_of(nodes, row)  # a long segment slides far, so it fits many
                cost += 0.5 * math.log1p(4.0 * dot(half, half) / side**2)
                cost += REUSE * uses[row] + 0.5 * ((row + 1) * (draw + k) * GOLDEN % 1.0)
                if cost < least and row != a and row != b and row != c:
                    least, offset, chosen = cost, aside, row
            first, second = (direction(offset), ZERO) if k == 1 else (first, direction(offset))
            b, c, d = chosen if k == 1 else b, chosen if k == 2 else c, chosen if k == 3 else d
            total += least + 0.7 * math.log(side) * (guess.size > 2)
        if total < best or not attempt:
            best, progress[SAMPLE], progress[SAMPLE + 1] = total, a, b
            progress[SAMPLE + 2], progress[SAMPLE + 3] = c, d
    for k in range(guess.size):
        uses[progress[SAMPLE + k]] += 1.0


@inner
def next_pattern(
    nodes: Nodes, raster: Raster, guess: Guess, sampler: Sampler, checks: Checks, rows: Rows
) -> Pattern:
    """Measure the sample in hand, or a new one, and fill `checks`.

    The sample's own noise counts by each verification point's leverage.
    """
    if not sampler.progress[LEAF]:
        _choose_sample(nodes, guess, sampler, rows)
    tree, at, scale = nodes.tree, sampler.progress, math.sqrt(guess.low * guess.high)
    sample, wanted = (at[SAMPLE], at[SAMPLE + 1], at[SAMPLE + 2], at[SAMPLE + 3]), sampler.n_checks
    a, b = load(tree.points, sample[0]), load(tree.points, sample[1])
    c, d = load(tree.points, sample[2]), load(tree.points, sample[3])
    sides = distance(a, b), distance(a, c), distance(a, d), distance(b, c)
    inverse, noise, lever = dual(frame(tree, sample, guess.stretch > 1.0, 1.0)), guess.noise**2, 1.0
    shortest, longest, slide = math.inf, 0.0, 0.0
    for k in range(guess.size):
        half, side = half_of(nodes, sample[k]), sides[k - (k > 0)]
        noise += (0.5 * SLIDE * scale) ** 2 * dot(half, half) / guess.size
        shortest, longest, slide = (
            min(shortest, side),
            max(longest, side),
            max(slide, dot(half, half)),
        )
    if guess.stretch == 1.0 and tree.dims == 3:  # a thin triangle leaves the turn about it unsure
        lever = 1.0 / (
            combine(ZERO, inverse, minus(c, a))[1] ** 2 + noise / (scale * sides[0]) ** 2
        )
    count, pixel, variances = int64(0), 1.0 / raster.resolution, checks.spreads[:, 0]
    for n in range(_neighbours(nodes, sample[0], 0.0, 2 * wanted + guess.size, rows)):
        row = int64(rows[n])
        apart = minus(load(tree.points, row), a)
        x, y, z = combine(ZERO, inverse, apart)
        aside = y * y + (z * z if tree.dims == 3 else 0.0)
        variance = noise * (x * x + (1.0 - x) ** 2 + 2.0 * lever * aside) + pixel * pixel / 12.0
        variance += guess.noise**2 + (guess.bend * scale) ** 2 * dot(apart, apart)
        taken = row == sample[0] or row == sample[1] or row == sample[2] or row == sample[3]
        if taken or not variance < (variances[count - 1] if count == wanted else math.inf):
            continue
        k, count = min(count, wanted - 1), min(count + 1, wanted)
        while k and variances[k - 1] > variance:
            store(checks.centres, k, load(checks.centres, k - 1))
            store(checks.halves, k, load(checks.halves, k - 1))
            variances[k], k = variances[k - 1], k - 1
        store(checks.centres, k, (x, y, z))
        store(checks.halves, k, combine(ZERO, inverse, half_of(nodes, row)))
        variances[k] = variance
    for k in range(count):  # the bell is (1 - squared / width)**4, and no wider than the raster's
        width = min(14.0 * variances[k], (REACH * pixel) ** 2)
        peak = 1.59 / width if tree.dims == 2 else 2.16 / (width * math.sqrt(width))
        store(checks.spreads, k, (variances[k], peak, (REACH * pixel) ** 2 / width))
    leeway = 3.2 * guess.noise + guess.high * (
        2.0 * SLIDE * math.sqrt(slide) + guess.bend * sides[0]
    )
    sound = shortest > 0.0 and abs(volume(inverse)) * longest**3 < 1e3
    far = guess.high * longest * guess.stretch + leeway if sound else 0.0
    near = guess.low * shortest / guess.stretch - leeway
    return Pattern(sample, a, inverse, count, leeway, sides, near, far)
