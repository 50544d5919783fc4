"""Smooth distortion, such as a lens or a change of viewpoint leaves in the residuals of a fit."""

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from fastmatch.kernels.geometry.layout import DIRECTION, HALF_LENGTH, Record
from fastmatch.model.inputs import Floats, Ints

#: The priors among which the likeliest is chosen: the variance of the linear terms over that of
#: the noise, and the factor by which it falls with each further degree.
STRENGTHS, DECAYS = np.geomspace(0.03, 1e6, 8), np.array([0.1, 1e-4])


class Residuals(NamedTuple):
    """Of the `matched` template rows, in the template's frame: one a point, two a segment."""

    matched: Ints
    sites: Floats  # (pairs, ends, dims): where each is measured
    values: Floats  # (pairs, ends, dims)
    seen: Floats  # (pairs, dims, dims): projects on the directions in which it can be measured


def point_residuals(
    template: Floats, scene: Floats, assignment: Ints, fit: Record, dims: int
) -> Residuals:
    """From each matched point to its partner."""
    matched = np.flatnonzero(assignment >= 0)
    partners = (scene[assignment[matched], :3] - fit["shift"]) @ fit["rotation"] / fit["scale"]
    sites, seen = template[matched, None, :dims], np.tile(np.eye(dims), (len(matched), 1, 1))
    return Residuals(matched, sites, partners[:, None, :dims] - sites, seen)


def segment_residuals(
    template: Floats, scene: Floats, assignment: Ints, fit: Record, dims: int
) -> Residuals:
    """From each matched segment's line to the ends of its partner, cut to the shorter length."""
    matched, centres, offsets, identity = point_residuals(template, scene, assignment, fit, dims)
    own, other = template[matched], scene[assignment[matched]]
    halves = np.minimum(own[:, HALF_LENGTH], other[:, HALF_LENGTH] / fit["scale"])
    reach = (other[:, DIRECTION:HALF_LENGTH] @ fit["rotation"])[:, :dims] * halves[:, None]
    offsets = offsets + np.stack([-reach, reach], axis=1)
    axes = own[:, DIRECTION : DIRECTION + dims]
    seen = identity - axes[:, :, None] * axes[:, None, :]
    return Residuals(matched, centres + offsets, offsets @ seen, seen)


class Distortion:
    """A polynomial displacement field with a Gaussian prior. `evidence` is its log Bayes factor."""

    def __init__(self, residuals: Residuals) -> None:
        self.matched, sites, values, seen = _without_twins(residuals)
        self.centre = sites.mean(axis=(0, 1))
        self.radius = np.sqrt(((sites - self.centre) ** 2).sum(axis=2).mean()) or 1.0
        design = self._terms(sites)[:, :, None, :, None] * seen[:, None, :, None, :]
        self._design = design.reshape(len(sites), values[0].size, -1)
        self._values = values.reshape(len(sites), -1, 1)
        self.evidence, self._weights, self._covariance = _regress(
            self._design.reshape(values.size, -1),
            values.ravel(),
            sites.shape[1] * np.trace(seen.sum(axis=0)),
            _priors(sites.shape[-1]),
        )

    @property
    def strain(self) -> float:
        """The size of the linear part: 0.1 for a stretch by a tenth, and 2 for a reflection."""
        dims = len(self.centre)
        linear = self._weights.reshape(-1, dims)[_powers(dims).sum(axis=1) == 1]
        return float(np.linalg.norm(linear) / self.radius)

    def _terms(self, places: Floats) -> Floats:
        scaled = (places - self.centre)[..., None, :] / self.radius
        return np.asarray((scaled ** _powers(places.shape[-1])).prod(axis=-1))

    def displace(self, places: Floats) -> Floats:
        """Move the (n_template, ends, dims) places of the nodes.

        A matched node is moved as the others alone predict, so a wrong pair cannot justify itself.
        """
        design, gain = self._design, self._design @ self._covariance
        keep = np.eye(design.shape[1]) - gain @ design.transpose(0, 2, 1)
        left_out = np.linalg.solve(keep, self._values - design @ self._weights[:, None])
        weights = np.tile(self._weights, (len(places), 1))
        weights[self.matched] -= (gain * left_out).sum(axis=1)
        shifts: Floats = self._terms(places) @ weights.reshape(len(places), -1, places.shape[-1])
        return places + shifts

    def bend(self, template: Floats, segments: bool) -> Floats:
        """A distorted copy of the template's table."""
        bent, dims = template.copy(), len(self.centre)
        centres, axes = bent[:, :dims], bent[:, DIRECTION : DIRECTION + dims]
        if not segments:
            centres[:] = self.displace(centres[:, None])[:, 0]
            return bent
        probe = 1e-3 * self.radius + bent[:, HALF_LENGTH, None]  # never zero
        ends = self.displace(np.stack([centres - probe * axes, centres + probe * axes], axis=1))
        spans = ends[:, 1] - ends[:, 0]
        lengths = np.linalg.norm(spans, axis=1, keepdims=True)
        centres[:], axes[:] = ends.mean(axis=1), spans / lengths
        bent[:, HALF_LENGTH] *= (lengths / (2 * probe))[:, 0]
        return bent


def _regress(
    design: Floats, values: Floats, count: float, priors: Floats
) -> tuple[float, Floats, Floats]:
    """The log Bayes factor, weights and covariance under the best of several prior variances.

    With the `count` independent values as its last column, one Cholesky factor holds both the
    determinant and the share of the values that is left unexplained.
    """
    total = np.linalg.norm(values) or 1.0
    rows = np.column_stack([design, values / total])
    ridges = np.column_stack([1 / priors, np.full(len(priors), 1e-6)])
    gram = np.einsum("ij,ik->jk", rows, rows)  # BLAS would wake its threads, at far greater cost
    systems = gram + np.eye(rows.shape[1]) * ridges[:, None]
    pivots = np.log(np.linalg.cholesky(systems).diagonal(axis1=1, axis2=2))
    gains = -count * pivots[:, -1] - (pivots[:, :-1] + np.log(priors) / 2).sum(axis=1)
    best = systems[gains.argmax()]
    covariance = np.linalg.inv(best[:-1, :-1])
    return float(gains.max() - np.log(len(priors))), covariance @ best[:-1, -1] * total, covariance


@cache
def _priors(dims: int) -> Floats:
    degrees = np.repeat(np.maximum(_powers(dims).sum(axis=1) - 1, 0), dims)
    return np.array([strength * decay**degrees for strength, decay in product(STRENGTHS, DECAYS)])


def _without_twins(residuals: Residuals) -> Residuals:
    """Keep one of the pairs at each place: duplicates predict each other, which proves nothing."""
    cells = residuals.sites.mean(axis=1) // (0.5 * residuals.values.std() + 1e-12)
    rows = list({tuple(cell): row for row, cell in enumerate(cells.tolist())}.values())
    matched, sites, values, seen = residuals
    return Residuals(matched[rows], sites[rows], values[rows], seen[rows])


@cache
def _powers(dims: int) -> Ints:
    """Cubic in the plane; quadratic in space, where a cubic has too many terms to learn."""
    degrees = range(4 if dims == 2 else 3)
    return np.array([row for row in product(degrees, repeat=dims) if sum(row) in degrees])
