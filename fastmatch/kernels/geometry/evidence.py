"""The evidence for a placement: a log Bayes factor against a template unrelated to the scene.

evidence = sum over pairs of log(closeness * likeness / local density)
           + the other assignments that the same pose allows
           - log of the number of ways to choose which nodes are present
           - log of the number of distinguishable poses and noise levels
"""

import math

from fastmatch.kernels.geometry.grid import keep_smallest, ring
from fastmatch.kernels.geometry.layout import (
    ASSIGNED,
    PINNED,
    POINT_WIDTH,
    WEIGHT,
    Floats,
    Grid,
    Ints,
    Model,
    Record,
    Rows,
    Scratch,
    Vector,
    signed,
)
from fastmatch.kernels.geometry.likelihood import best_partner, compare
from fastmatch.kernels.geometry.pose import SHIFT_PRIOR, moved
from fastmatch.kernels.geometry.vectors import along, cross, dot, minus, row, squared_distance
from fastmatch.kernels.jit import inner

#: Scene nodes from which the local density is measured.
NEIGHBOURHOOD = 16.0
#: The nearest of them, which show whether a node is in a small clump.
CLUMP = 6
#: The nearest of them, which show whether it is in a row or on a curve.
IN_LINE = 4
#: By chance, so few nodes seem up to this many times as thin as a ball, or as dense as their cell.
THIN, CROWDED = 2.5, 11.0
#: The ball out to the nearest of those over that out to the last averages 1/4 for random nodes.
#: Nodes count as random up to the first of these averages, and as packed from the second on.
LOOSE, PACKED = 0.35, 0.55
#: The log of the number of noise levels that estimating the noise amounts to trying.
NOISE_CHOICES = 2.5
#: The share of present nodes has a beta prior with these parameters: most nodes, as a rule.
PRESENT, ABSENT = 3.0, 0.7
#: A pose under which a known pair has a smaller likelihood ratio than this contradicts it.
CONTRADICTED = 1e-3


@inner
def count_missing(fit: Record, template: Floats, grid: Grid, assignment: Ints) -> int:
    """The nodes with no partner, but for those that land outside the scene and could have none."""
    missing = 0
    for node in range(len(template)):
        if assignment[node] < 0:
            x, y, z = moved(fit, row(template, node))
            low, high = grid.low, grid.high
            missing += (
                max(low[0] - x, x - high[0], low[1] - y, y - high[1], low[2] - z, z - high[2]) < 0.5
            )
    return missing


@inner
def presence_odds(matched: int, missing: int) -> float:
    """The odds that a node is present, given how many of the others are."""
    return (matched + PRESENT) / (max(missing - 1, 0) + ABSENT)


@inner
def _ball(dims: int, squared: float) -> float:
    """The volume of a ball, from its squared radius."""
    return math.pi * squared * (1.0 if dims == 2 else 4.0 / 3.0 * math.sqrt(squared))


@inner
def _sure(ratio: float, usual: float) -> float:
    """From 0 for a ratio that chance often gives to 1 for one well over the `usual` limit."""
    share = usual / ratio if ratio > 0.0 else 1e9
    return 1.0 / (1.0 + share * share * share)


@inner
def _neighbourhood(model: Model, fit: Record, grid: Grid, node: int, out: Rows) -> int:
    """List about NEIGHBOURHOOD scene rows round one, and return their number."""
    reach = (NEIGHBOURHOOD / (_ball(model.dims, 1.0) * grid.nodes[node, WEIGHT])) ** (
        1.0 / model.dims
    )
    count, change = 0, 1.0
    for _ in range(60):
        reach *= change
        count, looked = ring(grid, row(grid.nodes, node), 0.0, reach, signed(0), out)
        fit.work += 30 + looked
        if count > 2.0 * NEIGHBOURHOOD and change <= 1.0 and reach * reach > 36.0 * fit.variance:
            change = 0.7
        elif count < min(0.35 * NEIGHBOURHOOD, len(grid.nodes)) and change >= 1.0:
            change = 1.4
        else:
            break
    return count


@inner
def _local_density(dims: int, variance: float, scene: Floats, nearby: Rows, count: int) -> float:
    """The density of the listed nodes in their own ellipsoid, thickened by the noise.

    Nodes on a line or a surface are much easier to hit by chance than their number suggests.
    """
    mean = x = y = z = (0.0, 0.0, 0.0)
    for k in range(count):
        mean = along(mean, row(scene, signed(nearby[k])), 1.0 / count)
    # Dividing by less than the count offsets the way a small sample's ellipsoid falls short.
    share = 1.0 / max(count - 0.5 * dims - 2.0, 1.0)
    for k in range(count):
        arm = minus(row(scene, signed(nearby[k])), mean)
        x, y = along(x, arm, share * arm[0]), along(y, arm, share * arm[1])
        z = along(z, arm, share * arm[2])
    x, y = (x[0] + 0.5 * variance, x[1], x[2]), (y[0], y[1] + 0.5 * variance, y[2])
    z = (z[0], z[1], 1.0 if dims == 2 else z[2] + 0.5 * variance)
    ellipsoid = 4.0 * math.pi if dims == 2 else 4.0 / 3.0 * math.pi * 5.0**1.5
    return max(count - 1.0, 1.0) / (ellipsoid * math.sqrt(max(dot(x, cross(y, z)), 1e-300)))


@inner
def _keep_within(scene: Floats, node: int, reach: float, nearby: Rows, count: int) -> int:
    """Cut the list down to the rows within a squared distance of one; return their number."""
    kept = 0
    for k in range(count):
        nearby[kept] = nearby[k]
        kept += squared_distance(row(scene, signed(nearby[k])), row(scene, node)) <= reach
    return kept


@inner
def _clump_density(
    dims: int, fit: Record, scene: Floats, node: int, scratch: Scratch, count: int
) -> float:
    """The density of a clump that holds a scene node and one already counted, less chance's share.

    Landing on a clump too small to fill a neighbourhood is one coincidence, not several.
    Leaves the squared distances to the nearest neighbours in ``fit.gain``.
    """
    closest, counted, density = fit.gain[:CLUMP], math.inf, 0.0
    for k in range(CLUMP):
        closest[k] = math.inf
    for k in range(count):
        other = signed(scratch.lists[2, k])
        squared = squared_distance(row(scene, other), row(scene, node))
        if other != node and squared < closest[CLUMP - 1]:
            keep_smallest(closest, squared)
        if scratch.owner[other]:
            counted = min(counted, squared)
    for k in range(CLUMP):
        if closest[k] >= counted:
            density = max(density, 0.27 * (k + 1) / _ball(dims, closest[k] + 2.0 * fit.variance))
    return density


@inner
def _surprise(
    model: Model,
    fit: Record,
    template: Floats,
    node: int,
    grid: Grid,
    scratch: Scratch,
    partner: int,
    place: Vector,
) -> tuple[float, float, float, float]:
    """The densities of the scene and of a clump round a pair, its ease, and its scarcity.

    Chance makes a pair `ease` times as often in a clump or row, or where the neighbours look like
    the node too. Where many of them are taken, finding a free one is a surprise: that log is the
    scarcity.
    """
    nearby, scene = scratch.lists[2], grid.nodes
    count = _neighbourhood(model, fit, grid, partner, nearby)
    alike, taken, others = 0.0, 0.0, max(count - 1.0, 1.0)
    for k in range(count):
        other = signed(nearby[k])
        if other != partner:
            taken += scratch.price[other] > 0.0
            if template.shape[1] > POINT_WIDTH:
                alike += compare(model, fit, template, node, scene, other, place, 0.0)[1]
    share = taken / (others + 1.0) + 1e-9
    scarcity = 1.0 + (1.0 - share) / share * math.log(1.0 - share)
    density = _local_density(model.dims, fit.variance, scene, nearby, count)
    clump = _clump_density(model.dims, fit, scene, partner, scratch, count)
    # Two nodes in one row are one coincidence, but far-apart nodes on a curve are not.
    if taken and fit.gain[IN_LINE - 1] > 9.0 * fit.variance:
        count = _keep_within(scene, partner, fit.gain[IN_LINE - 1], nearby, count)
        line = _local_density(model.dims, fit.variance, scene, nearby, count)
        thinness = line / max(density, IN_LINE / _ball(model.dims, fit.gain[IN_LINE - 1]))
        clump = max(clump, line * _sure(thinness, THIN))
    scratch.owner[partner] = node + 1
    return density, clump, max(alike / others, 1.0) * max(clump / density, 1.0), scarcity


@inner
def _log_poses(model: Model, fit: Record, log_volume: float) -> float:
    """The log of the number of poses that the pairs can tell apart, in a scene of that volume."""
    shifts = log_volume - 0.5 * model.dims * math.log(2.0 * math.pi * SHIFT_PRIOR * fit.variance)
    per_turn = -0.5 * math.log(2.0 * math.pi * fit.turn_prior)
    turns = per_turn + math.log(2.0 * math.pi)
    if model.dims == 3:
        turns += 2.0 * per_turn + math.log(4.0 * math.pi)
    if model.min_scale < model.max_scale:
        turns += per_turn + math.log(math.log(model.max_scale / model.min_scale))
    return float(max(fit.sharpness + shifts + turns, 0.0))


@inner
def _log_beta(a: float, b: float) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)


@inner
def weigh(
    model: Model,
    fit: Record,
    template: Floats,
    grid: Grid,
    scratch: Scratch,
    pairs: Ints,
    matched: int,
) -> float:
    """The evidence for the assigned pairs, to which `fit` has just been fitted."""
    scene, assignment = grid.nodes, pairs[ASSIGNED]
    missing = count_missing(fit, template, grid, assignment)
    odds = presence_odds(matched, missing)
    for node in range(len(template)):
        if assignment[node] >= 0:
            scratch.price[assignment[node]] = math.inf
    total, log_density, scarcity, evenness = 0.0, 0.0, 0.0, 0.0
    for node in range(len(template)):
        partner, place = assignment[node], moved(fit, row(template, node))
        _, free, second = best_partner(model, fit, template, node, grid, scratch, place, odds)
        if partner < 0:
            total += math.log(1.0 + free + second)
            continue
        density, clump, ease, scarce = _surprise(
            model, fit, template, node, grid, scratch, partner, place
        )
        evenness += (min(fit.gain[0], 1e30) / (fit.gain[IN_LINE - 1] + 1e-30)) ** (0.5 * model.dims)
        closeness, likeness = compare(model, fit, template, node, scene, partner, place, 0.0)
        log_density += math.log(density)
        if pairs[PINNED, node] >= 0:
            ratio = closeness / density * len(scene)
            total += math.log(ratio) if ratio > CONTRADICTED else -math.inf
        else:
            # The two other partners were valued against the cell, whose density misses a clump.
            excess = min(clump, density) / scene[partner, WEIGHT]
            others = (free + second) / max(2.0 * excess * _sure(excess, CROWDED), 1.0)
            total += math.log((closeness * likeness / density + (1.0 + others) / odds) / ease)
            scarcity += scarce
    for node in range(len(template)):
        if assignment[node] >= 0:
            scratch.price[assignment[node]], scratch.owner[assignment[node]] = 0.0, 0
    # Nodes that keep their distance, as packed cells do, seldom want the same partner anyway.
    total += scarcity * min(max((PACKED - evenness / max(matched, 1)) / (PACKED - LOOSE), 0.0), 1.0)
    total += _log_beta(matched + PRESENT, missing + ABSENT) - _log_beta(PRESENT, ABSENT)
    log_volume = math.log(len(scene)) - log_density / max(matched, 1)
    return total - _log_poses(model, fit, log_volume) - NOISE_CHOICES
