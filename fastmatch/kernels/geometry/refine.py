"""From a seed to a placement: assign one-to-one, refit, estimate the noise, weigh the evidence."""

import math

from fastmatch.kernels.geometry.evidence import count_missing, presence_odds, weigh
from fastmatch.kernels.geometry.layout import (
    ASSIGNED,
    HALF_LENGTH,
    PINNED,
    SEGMENT_WIDTH,
    Floats,
    Grid,
    Ints,
    Model,
    Record,
    Refining,
    Scratch,
)
from fastmatch.kernels.geometry.likelihood import best_partner
from fastmatch.kernels.geometry.pose import (
    copy_pose,
    direction,
    forget,
    moved,
    observe,
    take_step,
    turned,
)
from fastmatch.kernels.geometry.vectors import (
    along,
    cross,
    dot,
    minus,
    row,
    squared_distance,
    times,
)
from fastmatch.kernels.jit import inner, kernel

MAX_ROUNDS = 30
#: Each bid overpays by this factor, which ends ties; no pair is worse than the best by more.
OVERBID = 1.02
#: Pairs on which distortion is looked for.
SAMPLE = 64


@inner
def _assign(
    model: Model,
    fit: Record,
    template: Floats,
    grid: Grid,
    scratch: Scratch,
    pairs: Ints,
    odds: float,
) -> None:
    """The likeliest one-to-one assignment under the pose, by auction, into its row of `pairs`."""
    assignment, pinned = pairs[ASSIGNED], pairs[PINNED]
    price, owner = scratch.price, scratch.owner
    for node in range(len(template)):
        assignment[node] = pinned[node]
        if pinned[node] >= 0:
            price[pinned[node]] = math.inf
    for node in range(len(template)):
        bidder = node if pinned[node] < 0 else -1
        while bidder >= 0:
            place = moved(fit, row(template, bidder))
            partner, worth, second = best_partner(
                model, fit, template, bidder, grid, scratch, place, odds
            )
            if worth <= 1.0:
                assignment[bidder] = -1
                break
            price[partner] = (1.0 + price[partner]) * OVERBID * worth / max(second, 1.0) - 1.0
            assignment[bidder] = partner
            bidder, owner[partner] = owner[partner] - 1, bidder + 1
    for node in range(len(template)):
        if assignment[node] >= 0:
            price[assignment[node]], owner[assignment[node]] = 0.0, 0


@inner
def _refit(
    model: Model, fit: Record, template: Floats, scene: Floats, assignment: Ints, tail: float
) -> tuple[int, int]:
    """Fit the pose to the assignment; return its number of pairs and a checksum."""
    total, count, checksum = (0.0, 0.0, 0.0), 0, 0
    for node in range(len(template)):
        if assignment[node] >= 0:
            total, count = along(total, row(template, node), 1.0), count + 1
            checksum += (assignment[node] + 1) * (node * node + 7)
    forget(model, fit, moved(fit, times(total, 1.0 / max(count, 1))))
    slides = 0.0
    for node in range(len(template)):
        partner = assignment[node]
        if partner >= 0:
            observe(model, fit, template, node, scene, partner, tail)
            if model.first_label == SEGMENT_WIDTH:
                offset = minus(row(scene, partner), moved(fit, row(template, node)))
                slid = dot(offset, turned(fit, direction(template, node)))
                own, other = template[node, HALF_LENGTH] * fit.scale, scene[partner, HALF_LENGTH]
                ends = abs(slid * slid - (own - other) ** 2) / (max(own, other) ** 2 + 1e-30)
                slides += 0.5 * math.log(ends + 1e-4)
    fit.slack = min(math.exp(slides / max(count, 1)), 0.4)
    fit.work += 60 * count
    take_step(model, fit)
    return count, checksum


@inner
def _coherence(dims: int, fit: Record, template: Floats, scene: Floats, assignment: Ints) -> float:
    """How far neighbours' residuals point the same way, in standard deviations of pure noise."""
    total, count = 0.0, 0
    for node in range(0, len(template), len(template) // SAMPLE + 1):
        here, closest, least = row(template, node), -1, math.inf
        for other in range(len(template) if assignment[node] >= 0 else 0):
            squared = squared_distance(here, row(template, other))
            if squared < least and other != node and assignment[other] >= 0:
                closest, least = other, squared
        if closest >= 0:
            own = minus(row(scene, assignment[node]), moved(fit, here))
            next_door = minus(row(scene, assignment[closest]), moved(fit, row(template, closest)))
            total += dot(own, next_door) / math.sqrt(
                dot(own, own) * dot(next_door, next_door) + 1e-30
            )
            count += 1
    return total / math.sqrt(1.6 * max(count, 1) / dims)


@kernel
def measure_matched(template: Floats, assignment: Ints, dims: int) -> tuple[int, float]:
    """The number of matched nodes, and about their standard deviation where they are thinnest."""
    count = 0
    mean = x = y = z = (0.0, 0.0, 0.0)
    for node in range(len(template)):
        if assignment[node] >= 0:
            count += 1
            arm = minus(row(template, node), mean)
            mean, share = along(mean, arm, 1.0 / count), 1.0 - 1.0 / count
            x, y = along(x, arm, share * arm[0]), along(y, arm, share * arm[1])
            z = along(z, arm, share * arm[2])
    if dims == 2:
        z = (0.0, 0.0, x[0] + y[1])
    minors = cross(y, z)[0] + cross(z, x)[1] + cross(x, y)[2]
    return count, math.sqrt(max(dot(x, cross(y, z)), 0.0) / (minors * count + 1e-300))


@kernel
def refine(
    model: Model,
    refining: Refining,
    template: Floats,
    grid: Grid,
    scratch: Scratch,
    states: Record,
    seeds: Record,
    pairs: Ints,
) -> tuple[float, int, float, float, bool, float, int]:
    """Refine the first seed, or with no seeds the last result, into `pairs` and the state's fit.

    Returns the evidence, the number of pairs, their rmsd, the noise, whether the pose is
    underdetermined, the coherence of the residuals, and the work done.
    """
    base, fit, assignment, scene = states[0].base, states[0].fit, pairs[ASSIGNED], grid.nodes
    if len(seeds):
        copy_pose(seeds[0], fit)
        for node in range(len(template)):
            assignment[node] = -1
        for k in range(base.count):
            assignment[base.nodes[k]] = seeds[0].partners[k]
        fit.slack = 0.2
    free = 3.0 * model.dims - 3.0 + (model.min_scale < model.max_scale)
    fit.variance, fit.work, previous, count, assigned = refining.variance, 0, -1, 0, 0
    for done in range(MAX_ROUNDS):
        count, checksum = _refit(model, fit, template, scene, assignment, 1.0)
        change = fit.misfit / (fit.rows - free) if fit.rows > free else 1.0
        variance = min(max(fit.variance * change, refining.least), refining.greatest)
        shrinking = variance < 0.6 * fit.variance  # the belief must shrink too before it is used
        if done + 1 == MAX_ROUNDS or (checksum == previous and 0.6 < variance / fit.variance < 1.2):
            break
        fit.variance = variance
        if not shrinking:
            odds = presence_odds(count, count_missing(fit, template, grid, assignment))
            previous = checksum
            if refining.reassign:
                _assign(
                    model, fit, template, grid, scratch, pairs, max(odds, 1.0 if assigned else 3.0)
                )
            assigned += 1
    evidence = weigh(model, fit, template, grid, scratch, pairs, count)
    _refit(model, fit, template, scene, assignment, 0.0)
    squares, segments = fit.misfit * fit.variance, model.first_label == SEGMENT_WIDTH
    rmsd = math.sqrt(squares / max(count * (1.0 + segments), 1.0))
    noise = math.sqrt(squares / max(fit.rows - free, 1.0))
    wobble = fit.covariance[3, 3] + fit.covariance[4, 4] + fit.covariance[5, 5]
    coherence = 0.0 if segments else _coherence(model.dims, fit, template, scene, assignment)
    loose = wobble * count > 0.1 * fit.turn_prior
    return evidence, count, rmsd, noise, loose, coherence, fit.work
