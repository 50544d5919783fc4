"""A pose and its uncertainty, improved one pair at a time by recursive least squares.

One scheme serves points and segments, in the plane and in space, with or without scale: a pair
is a few scalar residuals, and a parameter that must not move has no prior variance.
"""

import math

from fastmatch.kernels.geometry.layout import (
    DIRECTION,
    HALF_LENGTH,
    PARAMETERS,
    SEGMENT_WIDTH,
    Floats,
    Model,
    Record,
    Vector,
)
from fastmatch.kernels.geometry.vectors import along, cross, dot, frame, load, minus, row, store
from fastmatch.kernels.jit import inline, inner, kernel

#: The prior variance of the shift, in variances of the noise: vague, but safe from rounding.
SHIFT_PRIOR = 1e6


@inline
def direction(nodes: Floats, node: int) -> Vector:
    """The unit vector along a segment."""
    return nodes[node, DIRECTION], nodes[node, DIRECTION + 1], nodes[node, DIRECTION + 2]


@inline
def turned(fit: Record, a: Vector) -> Vector:
    rotation = fit.rotation
    return dot(load(rotation[0]), a), dot(load(rotation[1]), a), dot(load(rotation[2]), a)


@inline
def moved(fit: Record, a: Vector) -> Vector:
    return along(load(fit.shift), turned(fit, a), fit.scale)


@inner
def copy_pose(source: Record, target: Record) -> None:
    for i in range(3):
        target.shift[i] = source.shift[i]
        for j in range(3):
            target.rotation[i, j] = source.rotation[i, j]
    target.scale = source.scale


@inner
def forget(model: Model, fit: Record, pivot: Vector) -> None:
    """Keep the pose, but return to a vague belief about it. Turns are about `pivot`."""
    covariance = fit.covariance
    for i in range(PARAMETERS):
        fit.step[i] = 0.0
        for j in range(PARAMETERS):
            covariance[i, j] = 0.0
    radius, depth = model.radius * fit.scale, model.dims - 2.0
    turn = min(1.0, 1e9 * fit.variance / (radius * radius))
    covariance[0, 0] = covariance[1, 1] = SHIFT_PRIOR * fit.variance
    covariance[2, 2] = SHIFT_PRIOR * fit.variance * depth
    covariance[3, 3] = covariance[4, 4] = turn * depth
    covariance[5, 5] = turn
    covariance[6, 6] = turn * (model.min_scale < model.max_scale)
    store(fit.pivot, pivot)
    fit.turn_prior, fit.misfit, fit.rows, fit.sharpness = turn, 0.0, 0.0, 0.0


@inner
def _project(fit: Record, place: Vector, axis: Vector) -> tuple[float, float]:
    """The step's effect on a place along an axis, and its variance. Leaves C J in `fit.gain`."""
    arm = minus(place, load(fit.pivot))
    turn, stretch = cross(arm, axis), dot(arm, axis)
    c, gain, step = fit.covariance, fit.gain, fit.step
    for k in range(PARAMETERS):
        shifted = c[0, k] * axis[0] + c[1, k] * axis[1] + c[2, k] * axis[2] + c[6, k] * stretch
        gain[k] = shifted + (c[3, k] * turn[0] + c[4, k] * turn[1] + c[5, k] * turn[2])
    effect = dot(load(step), axis) + dot((step[3], step[4], step[5]), turn) + step[6] * stretch
    doubt = dot(load(gain), axis) + dot((gain[3], gain[4], gain[5]), turn) + gain[6] * stretch
    return effect, max(doubt, 0.0)


@inner
def doubt_at(model: Model, fit: Record, place: Vector) -> float:
    """The variance that the pose's uncertainty adds to one coordinate of a moved node."""
    total = 0.0
    for k in range(model.dims):
        total += _project(fit, place, (1.0 * (k == 0), 1.0 * (k == 1), 1.0 * (k == 2)))[1]
    return total / model.dims


@inner
def _update(fit: Record, place: Vector, axis: Vector, residual: float, variance: float) -> float:
    """Take in one scalar residual; return what it adds to the misfit."""
    effect, doubt = _project(fit, place, axis)
    surprise, weight = residual - effect, 1.0 / (variance + doubt)
    covariance, gain = fit.covariance, fit.gain
    for i in range(PARAMETERS):
        share = gain[i] * weight
        fit.step[i] += share * surprise
        for j in range(PARAMETERS):
            covariance[i, j] -= share * gain[j]
    fit.sharpness -= 0.5 * math.log(variance * weight)
    return surprise * surprise * weight


@inner
def observe(
    model: Model, fit: Record, template: Floats, node: int, scene: Floats, partner: int, tail: float
) -> None:
    """Take in a pair. With `tail` 1 it weighs less the worse it fits; with 0 all weigh the same.

    A segment gives the distance of its partner's two ends from its line, and a loose residual
    along it.
    """
    place = moved(fit, row(template, node))
    offset = minus(row(scene, partner), place)
    axis, reach, half, slide = (1.0, 0.0, 0.0), (0.0, 0.0, 0.0), 0.0, 0.0
    squared, segments = dot(offset, offset), model.first_label == SEGMENT_WIDTH
    if segments:
        axis = turned(fit, direction(template, node))
        own, other = template[node, HALF_LENGTH] * fit.scale, scene[partner, HALF_LENGTH]
        half, slide = min(own, other), fit.slack * max(own, other)
        reach = along(reach, direction(scene, partner), half)
        squared += half * half - dot(reach, axis) ** 2 - dot(offset, axis) ** 2
    variance = fit.variance + tail * (squared - model.dims * fit.variance) / 8.0
    axes = frame(axis, (0.0, 0.0, 0.0))
    for k in range(model.dims):
        if not segments:
            fit.misfit += _update(fit, place, axes[k], dot(offset, axes[k]), variance)
            fit.rows += 1.0
        elif k == 0:
            residual = dot(offset, axis)
            _update(fit, place, axis, residual, variance + slide * slide + 0.3 * residual**2)
        else:
            for sign in (-1.0, 1.0):
                end = along(offset, reach, sign)
                foot = along(place, axis, dot(end, axis))
                fit.misfit += _update(fit, foot, axes[k], dot(end, axes[k]), variance)
                fit.rows += 1.0


@inline
def _spun(a: Vector, half_turn: Vector) -> Vector:
    """Cayley's rotation: exactly orthogonal, and by twice `half_turn` when that is small."""
    side = cross(half_turn, a)
    return along(
        a, along(side, cross(half_turn, side), 1.0), 2.0 / (1.0 + dot(half_turn, half_turn))
    )


@inner
def take_step(model: Model, fit: Record) -> None:
    """Move the pose to the best estimate."""
    step, rotation, pivot = fit.step, fit.rotation, load(fit.pivot)
    half_turn = (0.5 * step[3], 0.5 * step[4], 0.5 * step[5])
    scale = min(max(fit.scale * max(1.0 + step[6], 0.5), model.min_scale), model.max_scale)
    for k in range(3):
        column = _spun((rotation[0, k], rotation[1, k], rotation[2, k]), half_turn)
        rotation[0, k], rotation[1, k], rotation[2, k] = column
    arm = _spun(minus(load(fit.shift), pivot), half_turn)
    store(fit.shift, along(along(pivot, load(step), 1.0), arm, scale / fit.scale))
    fit.scale = scale
    for k in range(PARAMETERS):
        step[k] = 0.0


@kernel
def write_matrix(
    states: Record, source: Vector, target: Vector, units: Vector, matrix: Floats
) -> None:
    """The fitted pose as a homogeneous matrix in the caller's coordinates, into zeros.

    `source` and `target` are the two origins. `units` holds the template's unit along x, which is
    negative for a mirror image, its unit along the other axes, and the scene's unit.
    """
    fit, dims = states[0].fit, len(matrix) - 1
    for i in range(dims):
        matrix[i, dims] = fit.shift[i] * units[2] + target[i]
        for j in range(dims):
            matrix[i, j] = fit.rotation[i, j] * fit.scale * (units[2] / units[min(j, 1)])
            matrix[i, dims] -= matrix[i, j] * source[j]
    matrix[dims, dims] = 1.0
