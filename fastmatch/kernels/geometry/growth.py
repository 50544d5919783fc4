"""From a few pairs to a whole placement and its evidence.

Expectation-maximisation runs on a region that grows outwards from the first pair, as in
dual-bootstrap ICP (Stewart, Tsai and Roysam, 2003). The nodes that each round adds were not used
in the fit, so their likelihood ratios give a sequential test, which ends most wrong starts early.
"""

import math
from typing import NamedTuple

from fastmatch.kernels.geometry.association import Links, Pairing, link, place_node, propagate
from fastmatch.kernels.geometry.nodes import n_ends, room_of
from fastmatch.kernels.geometry.regression import (
    determined,
    doubt_of,
    linearise,
    scatter,
)
from fastmatch.kernels.geometry.transform import Fit, Model, centre_generators, move, take_step
from fastmatch.kernels.geometry.tree import Tree, within
from fastmatch.kernels.geometry.vectors import (
    ZERO,
    Rows,
    dot,
    int64,
    load,
    minus,
    plus,
)
from fastmatch.kernels.jit import frequent, inline, inner

GROWTH = 0.5
"""Each round adds at least this share to the region; thrice that, once a linear fit holds."""
WARP_GROWTH = 0.2
"""Under a warp it adds this share, or less to a large region."""
ABANDON = -3.5
"""The log likelihood ratio at which the sequential test gives up."""
GUESS_WEIGHT = 5.0
"""While the region grows, the guesses at the noise and the presence count as this many data."""
MOST_SAMPLED = 5
"""First pairs beyond this many have verified the others, and count in the test."""
MOST_ROUNDS = 15
CAUTION = 1.15
"""At least this many scene nodes for each pair are taken to lie under the template."""


class Start(NamedTuple):
    """What is guessed, and what is known, of the noise and of the share of nodes present."""

    variance: float
    presence: float
    variances: tuple[float, float]  # the least and the greatest allowed
    least_presence: float
    fixed: bool  # the first pairs are the only ones, and all weigh the same


@inline
def _has_slot(links: Links, node: int, count: int) -> bool:
    slot = links.slots[node]
    return bool(0 <= slot < count and links.nodes[slot] == node)


@inner
def _pin(pairing: Pairing, model: Model, fit: Fit, links: Links, pairs: Rows, doubt: float) -> None:
    """Start a fit, with these pairs as certain."""
    for p in range(len(fit.parameters)):
        fit.precisions[p] = 1.0 / model.deviations[p] ** 2
    for slot in range(len(pairs)):
        links.nodes[slot], links.slots[pairs[slot, 0]] = pairs[slot, 0], slot
        links.counts[slot], links.partners[slot, 0] = 1, pairs[slot, 1]
        links.beliefs[slot, 0], links.doubt[slot] = 1.0, doubt
        place_node(pairing.template, model, fit, links, slot)
    first = load(pairing.template.tree.points, int64(pairs[0, 0]))
    pivot = first if math.isnan(model.pivot[0]) else model.pivot
    origin = move(model, fit, pivot, int64(pairs[0, 0]) * n_ends(pairing.template))[0]
    centre_generators(model, fit, pivot, ZERO if model.sphere else origin)


@inner
def _extend(
    tree: Tree, links: Links, count: int, reach: float, growth: float
) -> tuple[int, float, int]:
    """Add the next nodes outwards, beyond the squared distance `reach`; -> both anew, and work."""
    first, work = int64(links.nodes[0]), 0
    goal = min(count + max(2, int(growth * count)), len(tree.points))
    while count < goal:
        wider = max((1.0 + 0.6 * growth) * reach, 0.8 * float(tree.spacing[first]) ** 2, 1e-12)
        n_found, cost = within(tree, load(tree.points, first), reach, wider, links.nearby)
        reach, work = wider, work + cost
        for node in links.nearby[:n_found]:
            if not _has_slot(links, int64(node), count):
                links.nodes[count], links.slots[node], links.doubt[count] = node, count, math.inf
                count += 1
    return count, reach, work


@inner
def _adapt_warp(model: Model, fit: Fit, size: int, least: float) -> None:
    """Set the prior on the warp to the amplitude that the pairs suggest (MacKay, 1992)."""
    start, squares = len(model.generators), 0.1
    for p in range(start, size):
        squares += (fit.parameters[p] / model.deviations[p]) ** 2
    amplitude = squares / (0.1 + determined(fit, start, size))
    for p in range(start, len(fit.parameters)):
        fit.precisions[p] = 1.0 / (min(max(amplitude, least), 4.0) * model.deviations[p] ** 2)


@inner
def _underneath(tree: Tree, links: Links, count: int) -> tuple[int, int]:
    """Count the scene nodes in the ball whose spread is that of the moved nodes; and the work."""
    total, squares, seen = ZERO, 0.0, 1e-300
    for slot in range(count):
        if links.counts[slot] >= 0:
            offset = minus(load(links.centres, slot), load(links.centres, int64(0)))
            total, squares, seen = plus(total, offset, 1.0), squares + dot(offset, offset), seen + 1
    reach = (squares / seen - dot(total, total) / seen**2) * (1.0 + 2.0 / tree.dims)
    centre = plus(load(links.centres, int64(0)), total, 1.0 / seen)
    return within(tree, centre, -1.0, reach * (seen + 1.0) / max(seen - 1.0, 1.0), links.nearby)


@frequent
def grow(
    pairing: Pairing, model: Model, fit: Fit, links: Links, pairs: Rows, start: Start
) -> tuple[float, float, float, int, float, float, int]:
    """Fit the whole template from `pairs`, and a transform in `fit` that is near right for them.

    Returns the log likelihood ratio, integrated over the transform by Laplace's method, or -inf;
    the variance; the expected number of pairs; the number of nodes that land in the scene; the
    residuals' degrees of freedom; the scene nodes under the template; and the work.
    Unless it gives up, every node has its links.
    For fixed pairs, the variance is the mean square of a coordinate, and the next is their number.
    """
    template, n_template = pairing.template, len(pairing.weights)
    variance, presence, room = (
        start.variance,
        start.presence,
        room_of(pairing.scene.tree, int64(pairs[0, 1])),
    )
    count, reach, work, rounds = len(pairs), -1.0, 0, -2
    n_inside, n_under, prior, before = len(pairing.scene.tree.points), 0.0, 1.0, math.inf
    score = peak = n_pairs = freedom = log_sum = 0.0
    peak_count, n_visible, settled = count, count, False
    _pin(pairing, model, fit, links, pairs, (1e30 if start.fixed else 1e6) * variance)
    while True:
        size = len(model.generators) + model.dims * min(
            model.basis.shape[1], count if count > 7 or count == n_template or start.fixed else 0
        )
        work += linearise(pairing, model, fit, links, count, size, variance)
        if settled:
            break
        take_step(model, fit, size)
        mean_square, seen = scatter(pairing, model, fit, links, count, variance)
        growing, fitted = count < n_template or rounds < 0, determined(fit, int64(0), size)
        freedom, guess = seen - fitted / n_ends(template), GUESS_WEIGHT * growing + 1e-9
        if rounds >= 0 or start.fixed:
            _adapt_warp(model, fit, size, 1.0 if growing and not start.fixed else 1e-4)
        if start.fixed:
            if not mean_square < 0.9999 * before or rounds == MOST_ROUNDS:
                return 0.0, mean_square, seen, count, freedom, 0.0, work
            before, rounds = mean_square, rounds + 1
            continue
        if rounds < -1:  # a second step on the first pairs, as the transform is not linear
            rounds += 1
            continue
        estimate = (mean_square * seen + guess * start.variance) / (max(freedom, 0.0) + guess)
        estimate = min(max(estimate, start.variances[0]), start.variances[1], 1e3 * start.variance)
        if rounds >= 0:
            chosen = len(pairs) * growing  # for being pairs, so they say nothing of the presence
            share = max(n_pairs - chosen, 0.0) + 0.8 * guess + 0.3
            share /= (
                max(n_visible - chosen, n_pairs - chosen, 0.0) + 0.8 * guess / start.presence + 0.6
            )
            settled = (
                not growing
                and abs(estimate / variance - 1.0) + abs(share - presence) * 5.0 < 0.08
                and rounds > 0
            )
            presence = max(share, start.least_presence)
        if rounds == 1:
            n_inside, cost = _underneath(pairing.scene.tree, links, count)
            work += cost
        n_under = min(max(n_inside, CAUTION * n_pairs), len(pairing.scene.tree.points))
        # Scene nodes that have partners are no longer clutter.
        prior = presence / (1.0 - presence) * n_under / max(n_under - n_pairs + 1.0, 1.0)
        variance, old = estimate, count if rounds >= 0 else min(count, MOST_SAMPLED)
        rounds = max(rounds + (not growing), 0)
        settled |= rounds == MOST_ROUNDS
        growth = GROWTH * (3.0 if score > -ABANDON else 1.0)
        if model.basis.shape[1]:  # chance pairs would hold a warp that has been carried too far
            growth = min(max(3.0 / math.sqrt(count), 0.15), WARP_GROWTH)
        count, reach, cost = _extend(template.tree, links, count, reach, growth)
        work, n_new = work + cost + 200, 0
        for slot in range(count):
            place_node(template, model, fit, links, slot)
            if rounds > 1 or settled:
                links.doubt[slot] = 0.0
            elif links.doubt[slot] > 0.3 * variance:
                links.doubt[slot] = doubt_of(template, model, fit, int64(links.nodes[slot]), size)
                work += 30 + 6 * size + size * size // 4
            odds, cost = link(pairing, links, slot, variance, prior, room)
            work += cost
            if slot >= old and links.counts[slot] >= 0:
                score, n_new = score + math.log((1.0 - presence) * (1.0 + odds)), n_new + 1
        n_pairs, n_visible, log_sum = propagate(links, count, settled)
        if score > peak:
            peak, peak_count = score, count
        # If nothing more is found, each pair so far pays for the nodes that are still to come.
        to_come = (n_template - count) * n_new / max(count - old, 1)
        stalled = (count - 3 * peak_count) * start.presence > 6.0 and score < n_pairs * math.log1p(
            to_come / max(n_visible, 1)
        )
        if score < ABANDON or stalled or not n_pairs > 0.5 or (rounds > 0 and freedom < 1.2):
            return -math.inf, variance, n_pairs, n_visible, freedom, n_under, work
    log_sum -= n_pairs * math.log(prior)
    for p in range(size):
        log_sum -= 0.5 * fit.precisions[p] * fit.parameters[p] ** 2
        log_sum -= math.log(fit.hessian[p, p] / math.sqrt(fit.precisions[p]))
    return log_sum, variance, n_pairs, n_visible, freedom, n_under, work
