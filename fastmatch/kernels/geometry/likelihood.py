"""How much better than chance a scene node fits a template node.

Residuals follow Student's t with density (1 + r^2 / v)^-4, v = 8 - dims, since real errors have
longer tails than a Gaussian's. A pair's likelihood ratio is

    closeness * likeness / local density of the scene

where closeness is a density over position, and likeness, which covers features and a segment's
direction and length, averages 1 over unrelated nodes.
"""

import math

from fastmatch.kernels.geometry.grid import ring
from fastmatch.kernels.geometry.layout import (
    HALF_LENGTH,
    SEGMENT_WIDTH,
    WEIGHT,
    Floats,
    Grid,
    Model,
    Record,
    Scratch,
    Vector,
    signed,
)
from fastmatch.kernels.geometry.pose import direction, doubt_at, turned
from fastmatch.kernels.geometry.vectors import dot, minus, row
from fastmatch.kernels.jit import inline, inner, kernel

#: Numbers are compared by their rank in the scene, from 0 to 1. These shape the comparison.
RANK_WIDTH, RANK_FLOOR = 0.06, 0.01


@inline
def density(squared: float, variance: float, dims: int) -> float:
    """Student's t in 1, 2 or 3 dimensions."""
    base = 1.0 / (1.0 + squared / ((8.0 - dims) * variance))
    peak = 0.159 / variance if dims == 2 else 0.385 / math.sqrt(variance)
    if dims == 3:
        peak *= 0.188 / variance
    return peak * (base * base) * (base * base)


@inner
def feature_likeness(
    model: Model, template: Floats, node: int, scene: Floats, partner: int
) -> float:
    """Labels must be equal, and numbers close. NaN, on either side, says nothing."""
    likeness: float = template[node, WEIGHT]
    for column in range(model.first_label, template.shape[1]):
        gap = abs(template[node, column] - scene[partner, column])
        if column < model.first_number:
            if gap > 0.0:
                return 0.0
        elif gap >= 0.0:
            likeness *= RANK_FLOOR + 1.0 / (1.0 + (gap / RANK_WIDTH) ** 2)
    return likeness


@kernel
def weigh_features(model: Model, template: Floats, scene: Floats) -> None:
    """Turn the template's weights of 1 into those that make each node's likeness average 1.

    The features are averaged together: several that follow one another say no more than one does.
    """
    for node in range(len(template)):
        total = 0.0
        for partner in range(len(scene)):
            total += feature_likeness(model, template, node, scene, partner)
        template[node, WEIGHT] = len(scene) / (total if total > 1e-290 else 1.0)


@inner
def compare(
    model: Model,
    fit: Record,
    template: Floats,
    node: int,
    scene: Floats,
    partner: int,
    place: Vector,
    doubt: float,
) -> tuple[float, float]:
    """The closeness and likeness of a partner for a node that the pose moves to `place`."""
    offset, dims = minus(row(scene, partner), place), model.dims
    likeness = feature_likeness(model, template, node, scene, partner)
    if model.first_label != SEGMENT_WIDTH:
        return density(dot(offset, offset), fit.variance + doubt, dims), likeness
    axis = turned(fit, direction(template, node))
    own, other = template[node, HALF_LENGTH] * fit.scale, scene[partner, HALF_LENGTH]
    variance, slid = 0.5 * fit.variance + doubt, dot(offset, axis)
    closeness = density(max(dot(offset, offset) - slid * slid, 0.0), variance, dims - 1)
    # Each end slides by itself, following Cauchy's law. Their mean moves the midpoint, and half
    # their difference, which follows the same law, changes the length.
    slide, grown = 0.5 * variance + (fit.slack * max(own, other)) ** 2, other - own
    ends = (slide + (slid + grown) ** 2) * (slide + (slid - grown) ** 2)
    closeness *= 2.0 / math.pi * math.sqrt(slide) * (slide + grown * grown) / ends
    likeness *= (slide + 0.4 * own * math.sqrt(slide)) / (slide + grown * grown)
    tilt = 0.5 * fit.variance / (min(own, other) ** 2 + 1e-30)
    tilt += fit.covariance[5, 5] if doubt > 0.0 else 0.0
    if tilt < 0.5:
        sine = max(1.0 - dot(axis, direction(scene, partner)) ** 2, 0.0)
        likeness *= density(sine, tilt, dims - 1) * math.pi * (dims - 1)
    return closeness, likeness


@inner
def best_partner(
    model: Model,
    fit: Record,
    template: Floats,
    node: int,
    grid: Grid,
    scratch: Scratch,
    place: Vector,
    odds: float,
) -> tuple[int, float, float]:
    """The scene row worth most to a node after its price, its worth, and the runner-up's.

    Worth is the odds of that pair against the node having no partner, given the prior `odds`.
    """
    doubt = doubt_at(model, fit, place) + 1e-30
    variance, nearby = fit.variance + doubt, scratch.lists[2]
    likest = min(template[node, WEIGHT], 1.0 * len(grid.nodes))
    peak = 3.0 * odds * likest * density(0.0, variance, model.dims)
    reach = math.sqrt(6.0 * variance * max(math.sqrt(math.sqrt(peak)) - 1.0, 1.0))
    segments, axis, least_cosine = model.first_label == SEGMENT_WIDTH, place, 0.0
    if segments:
        axis = turned(fit, direction(template, node))
        least_cosine = 0.97 - 100.0 * variance / (template[node, HALF_LENGTH] * fit.scale) ** 2
        reach += min(0.1 + 10.0 * fit.slack, 1.2) * template[node, HALF_LENGTH] * fit.scale
    count, looked = ring(grid, place, 0.0, reach, signed(0), nearby)
    fit.work += 40 + looked + count
    best, most, second = -1, 0.0, 0.0
    for k in range(count):
        partner = signed(nearby[k])
        if segments and dot(axis, direction(grid.nodes, partner)) ** 2 < least_cosine:
            continue
        fit.work += 10
        closeness, likeness = compare(model, fit, template, node, grid.nodes, partner, place, doubt)
        crowd = grid.nodes[nearby[0], WEIGHT] * (1.0 + scratch.price[partner])
        worth = odds * closeness * likeness / crowd
        second = max(second, min(worth, most))
        if worth > most:
            best, most = partner, worth
    return best, most, second
