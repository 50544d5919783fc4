"""Whether a wider transform or another scale explains a placement far better.

A model that is too narrow fits a part of a copy, and takes near misses for pairs beyond it. The
signs are many missing nodes, or residuals with a pattern. Where there is one, the placement is
grown again under the wider models, and the marginal likelihoods are compared.
"""

import math
from operator import attrgetter
from typing import Any

from fastmatch.matching.geometry.options import FREE
from fastmatch.matching.geometry.refinement import Refiner
from fastmatch.matching.verdict import Placement

LEAST_SHARE, DEPENDENT, MOST_DILATION = 0.5, 0.5, 0.3
DECISIVE = math.log(20)
"""The log Bayes factor at which a wider model is taken."""
USELESS = 1.0
"""A transform that misses its pairs by this many spacings does not describe them."""
PLAIN = 1.5
"""A copy is plainly at another scale when that divides the rmsd by this."""


def widen(refiner: Refiner, one: Placement) -> Placement:
    """The placement, with the pairs of a wider model if one is decisively better.

    The evidence stays that of the caller's model, under which the runners-up are weighed.
    """
    options, job, best, least = refiner.options, refiner.job, one, one.evidence + DECISIVE
    dependent = one.dependence > 1 + max(DEPENDENT, 5 / one.n_pairs**0.5)  # past its own scatter
    if options.model == "smooth" or not (one.pose.share < LEAST_SHARE or one.patchy or dependent):
        return one
    linear = "projective" if job.scene.dims == 2 and not job.sky else "affine"
    for model in (linear, "smooth")[options.model == linear :]:
        if (other := _regrown(_free(refiner, model), one)) and other.evidence > least:
            name, share = linear if job.segments else model, other.pose.share
            least, pose = (
                other.evidence,
                one.pose._replace(wider=name, wider_rmsd=other.rmsd, share=share),
            )
            pairs = {
                key: getattr(other, key)
                for key in ("assignment", "confidence", "n_pairs", "patchy")
            }
            best = one._replace(**pairs, pose=pose)
    return best


def is_partial(refiner: Refiner, one: Placement) -> bool:
    """Whether a copy that lacks too many nodes explains far better than pairs forced on them."""
    if refiner.options.max_missing is None:
        return False
    other = _regrown(refiner.under(refiner.options._replace(max_missing=None)), one)
    least = refiner.least_share * refiner.job.n_template
    return bool(other and other.n_pairs < least and other.evidence > one.evidence + DECISIVE)


def missing_option(refiner: Refiner, one: Placement) -> str:
    """ "scale" or a model, if the caller's transform plainly cannot describe these pairs."""
    (low, high), pose, is_sky = refiner.options.scales, one.pose, refiner.job.sky
    if not (pose.wider or pose.dilation > MOST_DILATION):
        return ""
    rmsd, free = refiner.least_squares(one).rmsd, _free(refiner, refiner.options.model)
    free_rmsd = free.least_squares(one).rmsd
    ratio = max(PLAIN, math.exp(2 * DECISIVE / (refiner.job.scene.dims * (one.n_pairs - 1.9))))
    plain = low < high or rmsd > ratio * free_rmsd
    rescaled = plain and not refiner.family.allows_scale(free.fit.matrix)
    if is_sky or not (pose.wider and free_rmsd > PLAIN * pose.wider_rmsd):
        return "scale" * rescaled
    if not (rescaled or rmsd > USELESS * pose.spacing):
        return ""
    is_affine = _free(refiner, "affine").least_squares(one).rmsd < PLAIN * pose.wider_rmsd
    return "affine" if is_affine else pose.wider


def _regrown(refiner: Refiner, one: Placement) -> Placement | None:
    """The narrow model's noise includes its misfit, so less is tried too."""
    levels = (one.noise,) if refiner.noise else (one.noise, one.noise / 2.5)
    fits = (refiner.regrow(one, noise) for noise in levels)
    return max(filter(None, fits), key=attrgetter("evidence"), default=None)


def _free(refiner: Refiner, model: str) -> Refiner:
    limits: dict[str, Any] = {"scales": FREE, "max_shift": None, "max_angle": None}
    return refiner.under(refiner.options._replace(model=model, **limits))
