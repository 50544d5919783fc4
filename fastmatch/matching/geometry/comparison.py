"""Whether a wider transform or another scale explains a placement far better.

A model that is too narrow fits a part of a copy, and takes near misses for pairs beyond it. The
signs are many missing nodes, or residuals with a pattern. Where there is one, the placement is
grown again under the wider models, and the marginal likelihoods are compared.
"""

import math

from fastmatch.matching.geometry.options import FREE
from fastmatch.matching.geometry.refinement import Refiner
from fastmatch.matching.verdict import Placement

LEAST_SHARE, DEPENDENT, MOST_DILATION = 0.5, 0.5, 0.3
DECISIVE = math.log(20)
"""The log Bayes factor at which a wider model is taken."""
PLAIN = 1.5
"""A copy is plainly at another scale when that divides the rmsd by this."""


def widen(refiner: Refiner, one: Placement) -> Placement:
    """The placement, with the pairs of a wider model if one is decisively better.

    The evidence stays that of the caller's model, under which the runners-up are weighed.
    """
    options, job, best, least = refiner.options, refiner.job, one, one.evidence + DECISIVE
    dependent = one.dependence > 1 + max(DEPENDENT, 5 / one.n_pairs**0.5)  # past its own scatter
    if not (one.pose.share < LEAST_SHARE or one.patchy or dependent):
        return one
    models = ["projective" if job.scene.dims == 2 and not job.sky else "affine", "smooth"]
    for model in models[2 if options.model == "smooth" else options.model == models[0] :]:
        loose = options._replace(model=model, scales=FREE, max_shift=None, max_angle=None)
        if (other := refiner.under(loose).regrow(one)) and other.evidence > least:
            least, pose = (
                other.evidence,
                one.pose._replace(
                    wider=models[0] if job.segments else model, share=other.pose.share
                ),
            )
            best = one._replace(
                assignment=other.assignment,
                confidence=other.confidence,
                n_pairs=other.n_pairs,
                patchy=other.patchy,
                pose=pose,
            )
    return best


def is_rescaled(refiner: Refiner, one: Placement) -> bool:
    """Whether the pairs are plainly at a scale that the caller does not allow."""
    low, high = scales = refiner.options.scales
    if scales == FREE or not (one.pose.wider or one.pose.dilation > MOST_DILATION):
        return False
    free = refiner.under(refiner.options._replace(scales=FREE, max_shift=None))
    rmsd = free.least_squares(one).rmsd
    if refiner.family.allows_scale(free.fit.matrix):
        return False
    return low < high or refiner.least_squares(one).rmsd > PLAIN * rmsd
