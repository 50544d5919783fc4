"""Hypotheses from putative pairs. Right pairs lie near one another on both sides at once.

So a sample is drawn from the pairs nearest to one of them in the product of the two spaces, as in
NAPSAC (Myatt and others, 2002), and is verified on a wider ring of those.
"""

import math
from typing import NamedTuple

import numpy as np

from fastmatch.kernels.geometry.association import Pairing
from fastmatch.kernels.geometry.frames import Guess, Sample, Seeds, dual, frame, sow, volume
from fastmatch.kernels.geometry.nodes import SLIDE, half_of, room_of
from fastmatch.kernels.geometry.samples import DRAW, Sampler, scattered
from fastmatch.kernels.geometry.vectors import (
    ZERO,
    Axes,
    Rows,
    Singles,
    combine,
    dot,
    int64,
    load,
    times,
)
from fastmatch.kernels.jit import inline, inner, kernel, summing

N_SAMPLED, N_VERIFYING = 40, 160
SURPRISE = 0.02
"""An agreeing pair weighs the log of 1 plus this times the inverse of its chance of agreeing."""
MIXER = np.uint64(6364136223846793005)


class Putative(NamedTuple):
    owners: Rows  # (m,): the template node of each of `Pairing.listed`
    places: Singles  # (6, m): in the template, and then in the scene
    extents: tuple[float, float]  # of the two sides
    keys: Singles  # (m,): squared distances from the anchor, in extents
    near: Rows  # (N_VERIFYING + 1,): the pairs nearest to it
    offsets: (
        Singles  # (8, N_VERIFYING): theirs from it, 1 over their squared tolerances, and weights
    )


@summing
def _measure(pairs: Putative, anchor: int, guess: Guess, leeway: float) -> None:
    """Fill the keys; they are infinite for pairs whose two distances suit no scale."""
    at, keys, f = pairs.places, pairs.keys, np.float32
    low, high, slack = f(guess.low / guess.stretch), f(guess.high * guess.stretch), f(leeway)
    own, other = f(1.0 / pairs.extents[0]), f(1.0 / pairs.extents[1])
    x, y, z = at[0, anchor], at[1, anchor], at[2, anchor]
    u, v, w = at[3, anchor], at[4, anchor], at[5, anchor]
    for n in range(np.uint64(len(keys))):
        a = np.sqrt((at[0, n] - x) ** 2 + (at[1, n] - y) ** 2 + (at[2, n] - z) ** 2)
        b = np.sqrt((at[3, n] - u) ** 2 + (at[4, n] - v) ** 2 + (at[5, n] - w) ** 2)
        fits = (b > low * a - slack) & (b < high * a + slack) & (b > slack) & (a > f(0.0))
        keys[n] = (a * own if a * own > b * other else b * other) if fits else f(math.inf)


@inner
def _gather(pairs: Putative, start: int, below: float, wanted: int) -> tuple[int, float]:
    """Add the pairs with the next keys above `below`, up to about `wanted`; -> both anew."""
    keys, low, high = pairs.keys, np.float32(below), np.float32(8.0)
    for turn in range(14):  # bisect for the key
        middle, count = np.float32(0.5) * (low + high) if turn else high, np.int32(0)
        for n in range(np.uint64(len(keys))):
            count = np.int32(count + np.int32(keys[n] <= middle))
        low, high = (middle, high) if count <= wanted else (low, middle)
        if count <= wanted and (5 * count > 4 * wanted or not turn):
            break
    for n in range(np.uint64(len(keys))):
        pairs.near[np.uint64(start)] = n
        start += (keys[n] > below) & (keys[n] <= low)
    return start, float(low)


@inline
def _misfit(offsets: Singles, n: int, columns: Axes) -> np.float32:
    """A pair's squared residual under a linear map, over its squared tolerance."""
    (u, v, w), f, total = columns, np.float32, np.float32(0.0)
    for k in range(3):
        moved = f(u[k]) * offsets[0, n] + f(v[k]) * offsets[1, n] + f(w[k]) * offsets[2, n]
        total += (moved - offsets[3 + k, n]) ** 2
    return np.float32(total * offsets[6, n])


@summing
def _consensus(offsets: Singles, count: int, columns: Axes) -> float:
    """A smooth count of the pairs that a linear map brings within their tolerances."""
    total = np.float32(0.0)
    for n in range(np.uint64(count)):
        bell = np.float32(1.0) - _misfit(offsets, n, columns)
        total += offsets[7, n] * bell if bell > np.float32(0.0) else np.float32(0.0)
    return float(total)


@inner
def _hypothesis(
    pairing: Pairing, guess: Guess, owners: Rows, chosen: Sample
) -> tuple[tuple[Sample, Sample], Axes, Axes]:
    """The two sides' rows of a sample of pairs, the dual of the one's frame, and the other's."""
    (a, b, c, d), listed, i = chosen, pairing.listed, int64
    nodes = i(owners[a]), i(owners[b]), i(owners[c]), i(owners[d])
    rows = i(listed[a]), i(listed[b]), i(listed[c]), i(listed[d])
    inverse = dual(frame(pairing.template.tree, nodes, guess.stretch > 1.0, 1.0))
    axes = frame(pairing.scene.tree, rows, guess.stretch > 1.0, guess.handedness)
    return (nodes, rows), inverse, axes


@inline
def _are_distinct(sample: Sample, guess: Guess) -> bool:
    a, b, c, d = sample
    third, fourth = a != c and b != c, a != d and b != d and c != d
    return a != b and (third or guess.size < 3) and (fourth or guess.size < 4)


@inline
def _columns(inverse: Axes, axes: Axes) -> Axes:
    u, v, w = inverse
    return combine(ZERO, axes, u), combine(ZERO, axes, v), combine(ZERO, axes, w)


@kernel
def sample_pairs(
    pairing: Pairing, guess: Guess, sampler: Sampler, pairs: Putative, seeds: Seeds, n_anchors: int
) -> tuple[int, int]:
    """Keep the best hypothesis of each anchor, if it is among the best; -> anchors, and work."""
    offsets, near, tree, work = pairs.offsets, pairs.near, pairing.scene.tree, 0
    for _ in range(n_anchors):
        sampler.progress[DRAW] += 1
        state = np.uint64(sampler.progress[DRAW])
        anchor = int64(sampler.anchors[scattered(sampler.progress[DRAW], len(sampler.anchors))])
        half = half_of(pairing.scene, int64(pairing.listed[anchor]))
        leeway = 3.2 * guess.noise + 2.0 * SLIDE * math.sqrt(dot(half, half))
        _measure(pairs, anchor, guess, 0.8 * leeway)
        n_sampled, key = _gather(pairs, int64(0), 0.0, int64(N_SAMPLED))
        count, _ = _gather(pairs, n_sampled, key, int64(N_VERIFYING))
        work += 3 * len(pairs.keys) + 3000
        for n in range(count):
            for k in range(6):
                offsets[k, n] = pairs.places[k, near[n]] - pairs.places[k, anchor]
            squared = offsets[3, n] ** 2 + offsets[4, n] ** 2 + offsets[5, n] ** 2
            offsets[6, n] = 1.0 / (1.5 * leeway**2 + 9.0 * guess.bend**2 * squared)
            room = room_of(tree, int64(pairing.listed[near[n]])) * len(tree.points)
            room *= offsets[6, n] * (math.sqrt(offsets[6, n]) if tree.dims == 3 else 1.0)
            offsets[7, n] = math.log1p(SURPRISE * room)
        best, kept = 0.0, (anchor, anchor, anchor, anchor)
        for _ in range(min(10 << (2 * guess.size - 2), 2 * n_sampled ** (guess.size - 1))):
            b = c = d = anchor
            for k in range(1, guess.size):
                state = state * MIXER + np.uint64(1442695040888963407)
                pair = int64(
                    near[((state >> np.uint64(32)) * np.uint64(n_sampled)) >> np.uint64(32)]
                )
                b, c, d = pair if k == 1 else b, pair if k == 2 else c, pair if k == 3 else d
            (nodes, rows), inverse, axes = _hypothesis(
                pairing, guess, pairs.owners, (anchor, b, c, d)
            )
            cube, work = volume(axes) * volume(inverse) * guess.handedness, work + 25
            u, v, w = columns = _columns(inverse, axes)
            size = (dot(u, u) + dot(v, v) + dot(w, w)) / 3.0
            if (
                0.3 * (guess.low / guess.stretch) ** 3
                < cube
                < 3.0 * (guess.high * guess.stretch) ** 3
                and size**3 < 1.2 * guess.stretch**9 * cube**2
            ):
                if guess.stretch == 1.0:  # a short sample says little about the scale
                    scale = min(max(math.sqrt(size), guess.low), guess.high) / math.sqrt(size)
                    columns = times(u, scale), times(v, scale), times(w, scale)
                score, work = _consensus(offsets, count, columns), work + 10 + count // 4
                if score > best and _are_distinct(nodes, guess) and _are_distinct(rows, guess):
                    best, kept = score, (anchor, b, c, d)
        samples, inverse, axes = _hypothesis(pairing, guess, pairs.owners, kept)
        origins = (
            load(pairing.template.tree.points, samples[0][0]),
            load(pairing.scene.tree.points, samples[1][0]),
        )
        place = sow(seeds, guess, math.expm1(min(best, 700.0)), samples, origins, inverse, axes)[1]
        if place >= 0:  # the pairs that agree go with the sample
            at, matrix = guess.size, seeds.matrices[place].T
            columns = load(matrix, int64(0)), load(matrix, int64(1)), load(matrix, int64(2))
            for n in range(count):
                node, fresh = pairs.owners[near[n]], at < seeds.pairs.shape[1]
                for k in range(at):
                    fresh &= seeds.pairs[place, k, 0] != node
                if fresh and _misfit(offsets, n, columns) < 1.0:
                    seeds.pairs[place, at, 0] = node
                    seeds.pairs[place, at, 1], at = pairing.listed[near[n]], at + 1
            seeds.sizes[place] = at
    return n_anchors, work
