"""Smooth distortion, such as a lens or a change of viewpoint leaves in the residuals of a fit."""

from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from fastmatch.model.inputs import Floats, Ints

#: The prior size of the polynomial's terms, by degree.
TERM_SIZES = (1.0, 1.0, 0.3, 0.1)
#: The ratios of distortion to noise, in variance, among which the likeliest is chosen.
STRENGTHS = np.geomspace(0.03, 1e6, 16)[:, None]


class Distortion(NamedTuple):
    """Each node's displacement as the other nodes predict it, and the log Bayes factor of that."""

    shifts: Floats
    evidence: float


def fit_distortion(places: Floats, matched: Ints, residuals: Floats) -> Distortion:
    """Regress the residuals of the `matched` rows of `places` on a cubic, with a Gaussian prior.

    A matched node's own residual is left out of its shift, so a wrong pair cannot justify itself.
    """
    terms = _terms(places, matched)
    left, sizes, right = np.linalg.svd(terms[matched], full_matrices=False)
    projected, total = left.T @ residuals, (residuals**2).sum()
    kept = 1 - 1 / (1 + STRENGTHS * sizes**2)
    unexplained = 1 - kept @ (projected**2).sum(axis=1) / total
    gains = residuals.shape[1] * np.log1p(-kept).sum(axis=1) / 2
    gains -= residuals.size * np.log(np.maximum(unexplained, 1e-9)) / 2
    best = int(gains.argmax())
    shifts = terms @ (right.T * (sizes / (sizes**2 + 1 / STRENGTHS[best]))) @ projected
    leverage = (left**2 @ kept[best])[:, None]
    shifts[matched] = residuals - (residuals - shifts[matched]) / (1 - leverage)
    return Distortion(shifts, float(gains[best] - np.log(len(STRENGTHS))))


def _terms(places: Floats, matched: Ints) -> Floats:
    centred = places - places[matched].mean(axis=0)
    centred /= np.sqrt((centred[matched] ** 2).sum(axis=1).mean())
    return np.column_stack(
        [
            size * centred[:, list(axes)].prod(axis=1)
            for degree, size in enumerate(TERM_SIZES)
            for axes in combinations_with_replacement(range(places.shape[1]), degree)
        ]
    )
