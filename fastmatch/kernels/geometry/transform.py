"""Every transform as one formula: a warp, a 4 x 4 matrix, and a projection.

    y = project(M [x + sum of basis_k(x) w_k; 1])

The projection divides by the last coordinate, or onto a sphere. A model says how M may change, by
the generators of a Lie group: M <- exp(motions) M exp(shapes).
"""

import math
from typing import NamedTuple

import numpy as np

from fastmatch.kernels.geometry.vectors import Vector, dot, load, plus, times
from fastmatch.kernels.jit import inline, inner
from fastmatch.model.inputs import Floats


class Model(NamedTuple):
    """The parameters are a weight for each generator, then `dims` for each basis function."""

    generators: Floats  # (g, 4, 4), about the origin
    n_motions: int  # those that act in the scene; the rest act in the template
    deviations: Floats  # of each parameter's Gaussian prior
    basis: Floats  # (ends of all template nodes, k), the smoothest first
    pivot: Vector  # of the generators in the template; NaN for the first node that is paired
    dims: int
    sphere: float


class Fit(NamedTuple):
    """A transform being fitted, and its normal equations."""

    matrix: Floats  # (4, 4)
    parameters: Floats  # the sum of the steps so far
    precisions: Floats  # of their priors
    generators: Floats  # about the pivot
    jacobian: Floats  # (4, parameters): of one end's three coordinates, and a spare row
    terms: Floats  # (parameters, N_TERMS): weighted rows of it, not yet in the Hessian
    hessian: Floats  # its lower triangle, and then its Cholesky factor
    gradient: Floats  # and then the step
    series: Floats  # (3, 4, 4), for the exponential


@inline
def apply(matrix: Floats, point: Vector, last: float) -> tuple[Vector, float]:
    """The product with a column of homogeneous coordinates."""
    x, y, z = point
    return (
        matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2] * z + matrix[0, 3] * last,
        matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2] * z + matrix[1, 3] * last,
        matrix[2, 0] * x + matrix[2, 1] * y + matrix[2, 2] * z + matrix[2, 3] * last,
    ), matrix[3, 0] * x + matrix[3, 1] * y + matrix[3, 2] * z + matrix[3, 3] * last


@inline
def move(model: Model, fit: Fit, point: Vector, end: int) -> tuple[Vector, Vector, float]:
    """-> the point's place in the scene, its warped place, and the divisor of the projection.

    `end` is its row in the basis. A point beyond the horizon goes to NaN.
    """
    x, y, z = point
    for k in range(model.basis.shape[1]):
        at, value = np.uint64(len(model.generators) + k * model.dims), model.basis[end, k]
        x, y = x + value * fit.parameters[at], y + value * fit.parameters[at + np.uint64(1)]
        z += value * fit.parameters[at + np.uint64(2)] if model.dims == 3 else 0.0
    image, divisor = apply(fit.matrix, (x, y, z), 1.0)
    if model.sphere:
        divisor = math.sqrt(dot(image, image)) / model.sphere
    return times(image, 1.0 / divisor if divisor > 0.0 else math.nan), (x, y, z), divisor


@inline
def differentiate(model: Model, fit: Fit, point: Vector, end: int, size: int) -> None:
    """Fill the Jacobian of a point's place in the first `size` parameters."""
    place, warped, divisor = move(model, fit, point, end)
    n_generators, out = len(model.generators), fit.jacobian
    for k in range(n_generators + (model.dims if size > n_generators else 0)):
        if k < model.n_motions:
            change, last = apply(fit.generators[k], times(place, divisor), divisor)
        else:
            axis = k - n_generators
            change, last = (1.0 * (axis == 0), 1.0 * (axis == 1), 1.0 * (axis == 2)), 0.0
            if axis < 0:
                change, last = apply(fit.generators[k], warped, 1.0)
            change, last = apply(fit.matrix, change, last)
        if model.sphere:
            last = dot(place, change) / model.sphere**2
        slope = times(plus(change, place, -last), 1.0 / divisor)
        if k < n_generators:
            out[0, k], out[1, k], out[2, k] = slope
            continue
        for n in range((size - n_generators) // model.dims):
            at = np.uint64(k + n * model.dims)
            out[0, at], out[1, at], out[2, at] = times(slope, model.basis[end, n])


@inner
def centre_generators(model: Model, fit: Fit, pivot: Vector, origin: Vector) -> None:
    """Make shapes act about `pivot` and motions about `origin`, so that priors are met there."""
    for k in range(len(model.generators)):
        centre, out = origin if k < model.n_motions else pivot, fit.generators[k]
        for i in range(4):
            for j in range(4):
                out[i, j] = model.generators[k, i, j]
            out[i, 3] -= dot(load(out, i), centre)
        for i in range(3):
            for j in range(4):
                out[i, j] += centre[i] * out[3, j]


@inner
def take_step(model: Model, fit: Fit, size: int) -> None:
    """Move the first `size` parameters by the step, which is in place of the gradient."""
    for k in range(size):
        fit.parameters[k] += fit.gradient[k]
    exponent, term, product = fit.series[0], fit.series[1], fit.series[2]
    for side in range(1 + (len(model.generators) > model.n_motions)):
        for i in range(4):
            for j in range(4):
                exponent[i, j], term[i, j] = 0.0, fit.matrix[i, j]
                for k in range(
                    side * model.n_motions, len(model.generators) if side else model.n_motions
                ):
                    exponent[i, j] += fit.gradient[k] * fit.generators[k, i, j]
        for power in range(1, 30):
            left, right = (term, exponent) if side else (exponent, term)
            largest = 0.0
            for i in range(4):
                for j in range(4):
                    total = 0.0
                    for k in range(4):
                        total += left[i, k] * right[k, j]
                    product[i, j] = total * (1.0 / power)
                    fit.matrix[i, j] += product[i, j]
                    largest += abs(product[i, j])
            term, product = product, term
            if not largest > 1e-15:
                break
