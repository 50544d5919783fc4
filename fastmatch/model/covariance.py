"""Gaussian compatibilities: the covariance of attributes, and the map that whitens it."""

from typing import NamedTuple

import numpy as np

from fastmatch.model.inputs import Floats, Ints, as_floats

MAX_EXACT_NODES = 3000
ROUNDING = 1e-13
"""A spread this small, relative to the numbers it was computed from, is a constant."""
DEPENDENT = 1e-10
"""An eigenvalue of the correlation matrix this small is a linear dependence."""
EXTREME = 1e60


class Spread(NamedTuple):
    """The covariance of some attributes, and for each the standard deviation that is rounding."""

    covariance: Floats
    resolution: Floats | float = 0.0

    def whitening(self) -> Floats:
        """(k, k) W such that |W d|^2 is half the squared Mahalanobis length of d.

        A direction in which the scene does not vary tells no nodes apart, and gets no weight.
        """
        deviation = np.sqrt(self.covariance.diagonal().clip(0))
        scale = 1 / np.where(deviation > self.resolution, deviation, np.inf)
        values, vectors = np.linalg.eigh(self.covariance * scale * scale[:, None])
        weights = 1 / np.sqrt(2 * np.where(values > DEPENDENT, values, np.inf))
        return np.ascontiguousarray(weights[:, None] * vectors.T * scale)


def check_units(template: Floats, scene: Floats) -> float:
    """Refuse numbers whose squared ratios could leave float64; -> the scene's largest size."""
    size = float(abs(scene).max(initial=0))
    largest = max(size, abs(template).max(initial=0))
    if 0 < size < 1 / EXTREME or largest > EXTREME:
        raise ValueError(
            f"template and scene reach {largest if largest > 1 else size:g} in size; expected "
            f"{1 / EXTREME:g} to {EXTREME:g}. Use other units."
        )
    return size


def covariance_nodes(n_scene: int) -> Ints:
    """The scene nodes whose pairs give the covariance: all, or a fixed sample of a large scene."""
    if n_scene <= MAX_EXACT_NODES:
        return np.arange(n_scene)
    return np.random.default_rng(0).choice(n_scene, MAX_EXACT_NODES, replace=False)


def covariance_of(rows: Floats) -> Floats:
    """(k, k) population covariance of (k, n) samples."""
    if rows.shape[1] == 0:
        return np.zeros((len(rows), len(rows)))
    centred = rows - rows.mean(axis=1, keepdims=True)
    covariance: Floats = centred @ centred.T / rows.shape[1]
    return covariance


def spread_of(rows: Floats, magnitude: float | None = None) -> Spread:
    """The spread of (k, n) samples, computed from numbers of about `magnitude` or their own."""
    size = abs(rows[:, :1]).sum(axis=1) if magnitude is None else magnitude
    return Spread(covariance_of(rows), ROUNDING * size)


def given_spread(name: str, covariance: object, n_attributes: int) -> Spread | None:
    """The caller's covariance: one variance, a variance for each attribute, or a matrix."""
    if covariance is None:
        return None
    matrix = as_floats(name, covariance)
    if n_attributes == 0:
        raise ValueError(f"{name} is given, but there are no numeric attributes for it.")
    is_diagonal = matrix.shape in {(), (n_attributes,)}
    if is_diagonal:
        matrix = matrix * np.eye(n_attributes)
    if matrix.shape != (n_attributes, n_attributes):
        raise ValueError(
            f"{name} has shape {matrix.shape}; expected a variance, "
            f"{n_attributes} variances or a ({n_attributes}, {n_attributes}) matrix."
        )
    values = np.linalg.eigvalsh(matrix)
    tolerance = DEPENDENT * abs(values).max(initial=0)
    variances = matrix.diagonal()  # a matrix may hold a 0, as that of a constant attribute does
    usable = variances if is_diagonal or not variances.any() else variances[variances != 0]
    lopsided = abs(matrix - matrix.T).max() > tolerance
    if usable.min() < EXTREME**-2 or values[0] < -tolerance or lopsided:
        raise ValueError(
            f"{name} is {np.asarray(covariance).tolist()}; "
            f"expected variances of {EXTREME**-2:g} or more, "
            "or a symmetric, positive semi-definite matrix."
        )
    return Spread(matrix.copy())


def gaussian_costs(template: Floats, scene: Floats, spread: Spread) -> Floats:
    """(T, S): half the squared Mahalanobis distance between (T, k) and (S, k) attributes."""
    costs = np.zeros((len(template), len(scene)))
    for direction in spread.whitening():
        costs += np.subtract.outer(template @ direction, scene @ direction) ** 2
    return costs
