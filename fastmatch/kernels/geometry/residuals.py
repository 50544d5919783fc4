"""A grown placement's pairs, and what their residuals say about the fit."""

import math

from fastmatch.kernels.geometry.association import Links, Pairing, decode, end_of
from fastmatch.kernels.geometry.nodes import ALONG, half_of, n_ends
from fastmatch.kernels.geometry.regression import residual
from fastmatch.kernels.geometry.tree import within
from fastmatch.kernels.geometry.vectors import ZERO, Rows, dot, int64, load, plus, squared_distance
from fastmatch.kernels.jit import frequent
from fastmatch.model.inputs import Floats

NEAR = 1.7
"""Neighbours are within this squared distance, in spacings."""
JOINED = 0.1
"""Ends of segments meet if they are within this many half-lengths, or within the noise."""
N_PROBED = 200
"""About this many pairs are looked at."""


@frequent
def describe(
    pairing: Pairing, links: Links, assignment: Rows, confidence: Floats, variance: float
) -> tuple[int, tuple[float, ...], tuple[float, ...]]:
    """Decode the pairs; -> how many, where three fixed nodes land, and statistics.

    Those are the mean square; the design effect, which is 1 plus the sum of a residual's
    correlations with its neighbours'; and the share that a change of scale would explain. Then the
    geometric mean of the partners' spacing, and their mean distance to the nearest other node.
    Then how many of the neighbours land in the scene, and how many have partners. Last, how many of
    a pair's ends repeat another's to within the noise, beyond what uniform nodes would.
    """
    tree, scene, ends = pairing.template.tree, pairing.scene, n_ends(pairing.scene)
    n_pairs = decode(links, assignment, confidence)
    stride, last = 1 + n_pairs // N_PROBED, len(assignment) - 1
    squares = products = log_spacing = gaps = outwards = spread = 0.0
    n_landed = n_paired = repeats = 0.0
    count, seen, middle, drift = 0, 0, ZERO, ZERO
    for slot in range(len(assignment)):
        node = int64(links.nodes[slot])
        row = int64(assignment[node])
        seen += row >= 0
        if row < 0 or seen % stride:
            continue
        place, half = load(scene.tree.points, row), half_of(pairing.template, node)
        reach = max(NEAR * float(tree.spacing[node]) ** 2, ALONG * dot(half, half))
        n_near = within(tree, load(tree.points, node), -1.0, reach, links.nearby)[0]
        same = 9 * variance + JOINED**2 * dot(half_of(scene, row), half_of(scene, row))
        expected = (tree.dims + 1) * (3 * variance**0.5 / scene.tree.spacing[row]) ** tree.dims
        for end in range(ends):
            own, _ = residual(scene, links, slot, row, end)
            squares, outwards = squares + dot(own, own), outwards + dot(own, place)
            drift, tip, twins = plus(drift, own, 1.0), end_of(scene, row, end), 0.0
            for n in range(min(n_near, 12)):
                other = int64(links.nearby[n])
                if other == node:
                    continue
                n_landed += (links.counts[links.slots[other]] >= 0) / ends
                if assignment[other] >= 0:
                    n_paired += 1.0 / ends
                    theirs = int64(links.slots[other]), int64(assignment[other])
                    for k in range(ends):
                        twins += squared_distance(end_of(scene, theirs[1], k), tip) < same
                    products += dot(own, residual(scene, links, theirs[0], theirs[1], end)[0])
            repeats += twins / (1.0 + twins) - min(0.5 * ends * expected, 1.0)
        nearest = NEAR * float(scene.tree.spacing[row]) ** 2
        for n in range(within(scene.tree, place, 0.0, nearest, links.nearby)[0]):
            other_place = load(scene.tree.points, int64(links.nearby[n]))
            nearest = min(nearest, squared_distance(other_place, place))
        count, middle, spread = count + 1, plus(middle, place, 1.0), spread + dot(place, place)
        log_spacing, gaps = log_spacing + math.log(scene.tree.spacing[row]), gaps + nearest**0.5
    outwards, spread = outwards - dot(drift, middle) / count, spread - dot(middle, middle) / count
    squares += 1e-300
    at, slots = links.centres, links.slots
    first, second = load(at, int64(slots[0])), load(at, int64(slots[last // 2]))
    statistics = (
        squares / (count * ends),
        1.0 + products / squares,
        outwards**2 / (ends * spread * squares + 1e-300),
        math.exp(log_spacing / count),
        gaps / count,
        n_landed,
        n_paired,
        repeats / count,
    )
    return n_pairs, first + second + load(at, int64(slots[last])), statistics
