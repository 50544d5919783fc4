"""Gaussian compatibilities: the covariance of attributes, and the map that whitens it."""

from typing import NamedTuple

import numpy as np

from fastmatch.model.inputs import Floats, Ints, as_floats

MAX_EXACT_NODES = 3000
ROUNDING = 1e-13
"""A spread this small, relative to the numbers it was computed from, is a constant."""
DEPENDENT = 1e-10
"""An eigenvalue of the correlation matrix this small is a linear dependence."""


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
    if matrix.shape in {(), (n_attributes,)}:
        matrix = matrix * np.eye(n_attributes)
    if matrix.shape != (n_attributes, n_attributes):
        raise ValueError(
            f"{name} has shape {matrix.shape}; expected a variance, "
            f"{n_attributes} variances or a ({n_attributes}, {n_attributes}) matrix."
        )
    values = np.linalg.eigvalsh(matrix)
    tolerance = DEPENDENT * abs(values).max(initial=0)
    if not matrix.any() or values[0] < -tolerance or abs(matrix - matrix.T).max() > tolerance:
        raise ValueError(
            f"{name} is {np.asarray(covariance).tolist()}; "
            "expected variances above 0, or a symmetric, positive semi-definite matrix."
        )
    return Spread(matrix.copy())


def gaussian_costs(template: Floats, scene: Floats, spread: Spread) -> Floats:
    """(T, S): half the squared Mahalanobis distance between (T, k) and (S, k) attributes."""
    costs = np.zeros((len(template), len(scene)))
    for direction in spread.whitening():
        costs += np.subtract.outer(template @ direction, scene @ direction) ** 2
    return costs
