"""From a seed to a placement: assign one-to-one, refit, estimate the noise, weigh the evidence."""

import math

import numpy as np

from fastmatch.kernels.geometry.grid import ring
from fastmatch.kernels.geometry.layout import (
    HALF_LENGTH,
    SEGMENT_WIDTH,
    WEIGHT,
    Floats,
    Grid,
    Ints,
    Model,
    Record,
    Scratch,
    Vector,
)
from fastmatch.kernels.geometry.likelihood import best_partner, compare
from fastmatch.kernels.geometry.pose import (
    SHIFT_PRIOR,
    copy_pose,
    direction,
    forget,
    moved,
    observe,
    take_step,
    turned,
)
from fastmatch.kernels.geometry.vectors import along, cross, dot, minus, row, times
from fastmatch.kernels.jit import inner, kernel

MAX_ROUNDS = 25
#: Each bid overpays by this factor, which ends ties; no pair is worse than the best by more.
OVERBID = 1.02
#: Scene nodes from which the local density is measured.
NEIGHBOURHOOD = 10.0
#: The log of the number of noise levels that estimating the noise amounts to trying.
NOISE_CHOICES = 2.0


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
    """The likeliest one-to-one assignment under the pose, by auction, into `pairs[0]`."""
    assignment, pinned, price, owner = pairs[0], pairs[1], scratch.price, scratch.owner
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
    """Fit the pose to the assignment; return the number of pairs and a checksum of them."""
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
                slid = abs(dot(offset, turned(fit, direction(template, node))))
                slides += math.log(slid / (scene[partner, HALF_LENGTH] + 1e-9) + 0.01)
    fit.slack = min(1.5 * math.exp(slides / max(count, 1)), 0.5)
    fit.work += 60 * count
    take_step(model, fit)
    return count, checksum


@inner
def _local_density(
    model: Model, fit: Record, grid: Grid, partner: int, nearby: Ints
) -> tuple[float, int]:
    """The density of the scene round a node, and the number of neighbours listed in `nearby`.

    The volume is that of the neighbours' own ellipsoid, thickened by the noise: nodes on a line
    or a surface are much easier to hit by chance than their number suggests.
    """
    centre, flat = row(grid.nodes, partner), model.dims == 2
    ball = math.pi if flat else 4.0 / 3.0 * math.pi
    reach = (NEIGHBOURHOOD / (ball * grid.nodes[partner, WEIGHT])) ** (1.0 / model.dims)
    count, change = 0, 1.0
    for _ in range(12):
        reach *= change
        count, looked = ring(grid, centre, 0.0, reach, nearby)
        fit.work += 30 + looked
        if count > 2.4 * NEIGHBOURHOOD and change <= 1.0 and reach * reach > 9.0 * fit.variance:
            change = 0.65
        elif count < min(0.6 * NEIGHBOURHOOD, len(grid.nodes)) and change >= 1.0:
            change = 1.4
        else:
            break
    mean = x = y = z = (0.0, 0.0, 0.0)
    for k in range(count):
        mean = along(mean, row(grid.nodes, np.int64(nearby[k])), 1.0 / count)
    for k in range(count):
        arm = minus(row(grid.nodes, np.int64(nearby[k])), mean)
        x, y, z = along(x, arm, arm[0]), along(y, arm, arm[1]), along(z, arm, arm[2])
    others = max(count - 1.0, 1.0)
    thickness = 0.5 * fit.variance * others
    x, y = (x[0] + thickness, x[1], x[2]), (y[0], y[1] + thickness, y[2])
    z = (z[0], z[1], z[2] + (others if flat else thickness))
    volume = (4.0 * math.pi if flat else 46.8) * math.sqrt(
        max(dot(x, cross(y, z)), 1e-300) / others**3
    )
    return others / (volume if count > 1 else ball * reach**model.dims), count


@inner
def _in_view(grid: Grid, place: Vector) -> bool:
    inside = True
    for axis in range(3):
        inside &= grid.low[axis] - 0.5 <= place[axis] <= grid.high[axis] + 0.5
    return inside


@inner
def _evidence(
    model: Model, fit: Record, template: Floats, grid: Grid, scratch: Scratch, pairs: Ints
) -> float:
    """The log likelihood ratio of the assignment, less the log of the number of hypotheses."""
    scene, nearby = grid.nodes, scratch.lists[2]
    total, log_density, matched, visible = 0.0, 0.0, 0, 0
    for node in range(len(template)):
        partner, place = pairs[0, node], moved(fit, row(template, node))
        visible += partner >= 0 or _in_view(grid, place)
        if partner < 0:
            continue
        crowd, count = _local_density(model, fit, grid, partner, nearby)
        closeness, likeness = compare(model, fit, template, node, scene, partner, place, 0.0)
        alike = 0.0  # where the neighbours look the same, looking right is no surprise
        for k in range(count if template.shape[1] > WEIGHT + 1 else 0):
            if nearby[k] != partner:
                alike += compare(
                    model, fit, template, node, scene, np.int64(nearby[k]), place, 0.0
                )[1]
        ratio = closeness * likeness / (crowd * max(alike / max(count - 1, 1), 1.0))
        if pairs[1, node] >= 0:
            ratio = closeness / crowd * len(scene)
            if ratio < 1e-3:
                return -math.inf
        total, log_density, matched = (
            total + math.log(ratio + 1e-9),
            log_density + math.log(crowd),
            matched + 1,
        )
    which = (
        math.lgamma(visible + 2.0)
        - math.lgamma(matched + 1.0)
        - math.lgamma(visible - matched + 1.0)
    )
    shifts = math.log(len(scene)) - log_density / max(matched, 1)
    shifts -= 0.5 * model.dims * math.log(2.0 * math.pi * SHIFT_PRIOR * fit.variance)
    turn = -0.5 * math.log(2.0 * math.pi * fit.turn_prior)
    turns = (
        turn + math.log(2.0 * math.pi)
        if model.dims == 2
        else 3.0 * turn + math.log(8.0 * math.pi**2)
    )
    if model.min_scale < model.max_scale:
        turns += turn + math.log(math.log(model.max_scale / model.min_scale))
    return float(total - which - max(fit.sharpness + shifts + turns, 0.0) - NOISE_CHOICES)


@kernel
def refine(
    model: Model,
    variances: Vector,
    template: Floats,
    grid: Grid,
    scratch: Scratch,
    states: Record,
    seeds: Record,
    pairs: Ints,
) -> tuple[float, int, float, float, bool, int]:
    """Refine `seeds[0]`, leaving the assignment in `pairs[0]` and the pose in the state's fit.

    `pairs[1]` holds the known partners, and `variances` the noise's least, first and greatest.
    Returns the evidence, the number of pairs, their rmsd, the noise, whether the pose is
    underdetermined, and the work done.
    """
    base, fit, seed, assignment = states[0].base, states[0].fit, seeds[0], pairs[0]
    least, fit.variance, greatest = variances
    copy_pose(seed, fit)
    for node in range(len(template)):
        assignment[node] = -1
    for k in range(base.count):
        assignment[base.nodes[k]] = seed.partners[k]
    free = 3.0 * model.dims - 3.0 + (model.min_scale < model.max_scale)
    fit.work, previous, count = 0, -1, 0
    for done in range(MAX_ROUNDS):
        count, checksum = _refit(model, fit, template, grid.nodes, assignment, 1.0)
        change = fit.misfit / (fit.rows - free) if fit.rows > free else 1.0
        variance = min(max(fit.variance * change, least), greatest)
        if (checksum == previous and variance > 0.7 * fit.variance) or done + 1 == MAX_ROUNDS:
            break
        if variance < 0.7 * fit.variance:  # the belief must shrink with the noise
            fit.variance = variance
            _refit(model, fit, template, grid.nodes, assignment, 1.0)
        fit.variance, previous = variance, checksum
        odds = (count + 1.0) / (len(template) - count + 1.0)
        _assign(
            model, fit, template, grid, scratch, pairs, min(max(odds, 1.0 if done else 3.0), 20.0)
        )
    evidence = _evidence(model, fit, template, grid, scratch, pairs)
    _refit(model, fit, template, grid.nodes, assignment, 0.0)
    squares = fit.misfit * fit.variance
    rmsd = math.sqrt(squares / max(count * (1.0 + (model.first_label == SEGMENT_WIDTH)), 1.0))
    wobble = fit.covariance[3, 3] + fit.covariance[4, 4] + fit.covariance[5, 5]
    loose = wobble * count > 0.1 * fit.turn_prior
    return evidence, count, rmsd, math.sqrt(squares / max(fit.rows - free, 1.0)), loose, fit.work
