"""Choosing a placement's pairs under a wider model, where that explains it far better.

A model that is too narrow fits a part of a copy, and takes near misses for pairs beyond it. So
unless a placement is whole and tight, with no pattern in its residuals or its missing nodes, it is
grown again under the wider models, and the marginal likelihoods are compared.

Segments often have a parallel neighbour, which hides a slight distortion from those tests. So a
placement of segments that passes them is still compared with a slightly distorted one.
"""

import math
from operator import attrgetter

import numpy as np

from fastmatch.matching.geometry.refinement import Refiner
from fastmatch.matching.verdict import Placement

DEPENDENT = 0.5
NEAR_MISS, N_ANCHORS = 0.15, 4
"""With an rmsd of more spacings than this, pairs may be near misses, so more starts are tried."""
DECISIVE = math.log(20)
"""The log Bayes factor at which a wider model is taken."""


def widen(refiner: Refiner, one: Placement) -> Placement:
    """The placement, with the pairs of a wider model if one is decisively better.

    The evidence stays that of the caller's model, under which the runners-up are weighed.
    """
    given, job = refiner.options.model, refiner.job
    dependent = one.dependence > 1 + max(DEPENDENT, 5 / one.n_pairs**0.5)  # past its own scatter
    plain = one.faithful and not (one.patchy or dependent)
    if plain and not job.segments:
        return one
    linear = "projective" if job.scene.dims == 2 and not job.sky else "affine"
    best, name = one, ""
    for model in [linear] * (given != linear) + ["smooth"] * (not plain):
        other = regrown(refiner.free(model, plain), best, job.segments)
        if other and other.evidence > best.evidence + DECISIVE:
            best, name = other, model
        if name == model == linear:  # a pattern in the residuals that this removes is distortion
            one = one._replace(dependence=min(one.dependence, best.dependence))
    # A warp can stop short at near misses, but mends enough of them for the stiffer model to start.
    if name == "smooth" and (other := regrown(refiner.free(linear), best)):
        best, name = (other, linear) if other.evidence > best.evidence else (best, name)
    if not name:
        return one
    name = linear if job.segments else name
    return one._replace(
        assignment=best.assignment,
        confidence=best.confidence,
        n_pairs=best.n_pairs,
        patchy=best.patchy,
        pose=one.pose._replace(wider=name, wider_rmsd=best.rmsd, share=best.pose.share),
    )


def is_loose(one: Placement) -> bool:
    return not one.faithful and (one.pose.wider_rmsd or one.rmsd) > NEAR_MISS * one.spacing


def polished(refiner: Refiner, one: Placement) -> Placement:
    """Grow it again from several places while that helps, as a few wrong pairs can hold it."""
    while (other := regrown(refiner, one, True)) and other.evidence > one.evidence + DECISIVE:
        one = other
    return one


def regrown(refiner: Refiner, one: Placement, widely: bool = False) -> Placement | None:
    """The placement under this refiner's model. Its noise includes its misfit, so less is tried."""
    less = refiner.noise or one.noise / 2.5
    starts = {(one.pose.anchor, one.noise), (one.pose.anchor, less)}
    if widely or is_loose(one):
        parts = np.array_split((one.assignment >= 0).nonzero()[0], min(N_ANCHORS, one.n_pairs))
        starts |= {(int(part[len(part) // 2]), less) for part in parts}
    fits = (refiner.regrow(one, *start) for start in sorted(starts))
    return max(filter(None, fits), key=attrgetter("evidence"), default=None)
