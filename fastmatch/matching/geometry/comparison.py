"""Whether something that the options forbid explains the data far better than the best placement.

The best is refitted with each limit lifted. A mirror image, or an affine copy of which the best
has only near misses, cannot be reached from it, so those get a brief search of their own.
"""

import math

from fastmatch.matching.driver import CERTAIN, OVERWHELMING, probe
from fastmatch.matching.geometry import reasons
from fastmatch.matching.geometry.proposals import Geometric
from fastmatch.matching.geometry.refinement import Refiner
from fastmatch.matching.geometry.widening import DECISIVE, is_loose, regrown
from fastmatch.matching.verdict import Placement

MOST_DILATION = 0.3
USELESS = 1.0
"""A transform that misses its pairs by this many spacings does not describe them."""
PLAIN = 1.5
"""A copy is plainly at another scale when that divides the rmsd by this."""
UNSLICED = 0.65
"""A placement with less than this share of the nodes may be a slice of a mirror image."""
PROBE_SHARE, PROBE_WORK = 0.2, 500_000
"""A brief search takes this share of the work so far, and this much more."""


def better_explanation(refiner: Refiner, best: Placement | None) -> str:
    """The reason to give, or "" if there is none."""
    if not (best and best.convincing):
        return _mirrored(refiner, best)
    if best.faithful and best.n_pairs == refiner.job.n_template and not _is_strained(best):
        return ""
    for alternative in (_rescaled_or_distorted, _partial, _affine, _mirrored):
        if reason := alternative(refiner, best):
            return reason
    return ""


def _is_strained(one: Placement) -> bool:
    return bool(one.pose.wider) or one.pose.dilation > MOST_DILATION


def _rescaled_or_distorted(refiner: Refiner, one: Placement) -> str:
    (low, high), pose, is_sky = refiner.options.scales, one.pose, refiner.job.sky
    if not _is_strained(one):
        return ""
    rmsd, free = refiner.least_squares(one).rmsd, refiner.free(refiner.options.model)
    free_rmsd = free.least_squares(one).rmsd
    ratio = max(PLAIN, math.exp(2 * DECISIVE / (refiner.job.scene.dims * (one.n_pairs - 1.9))))
    plain = low < high or rmsd > ratio * free_rmsd
    rescaled = plain and not refiner.family.allows_scale(free.fit.matrix)
    if is_sky or not (pose.wider and free_rmsd > PLAIN * pose.wider_rmsd):
        return reasons.RESCALED * rescaled
    if not (rescaled or rmsd > USELESS * pose.spacing):
        return ""
    is_affine = refiner.free("affine").least_squares(one).rmsd < PLAIN * pose.wider_rmsd
    return reasons.distorted("affine" if is_affine else pose.wider)


def _partial(refiner: Refiner, one: Placement) -> str:
    if refiner.options.max_missing is None:
        return ""
    other = regrown(refiner.under(refiner.options._replace(max_missing=None)), one)
    least = refiner.least_share * refiner.job.n_template
    better = other and other.n_pairs < least and other.evidence > one.evidence + DECISIVE
    return reasons.PARTIAL * bool(better)


def _affine(refiner: Refiner, one: Placement) -> str:
    options, job, pose = refiner.options, refiner.job, one.pose
    if not is_loose(one) or options.model != "rigid" or job.sky or len(job.owners):
        return ""
    scale = refiner.family.scale_of(pose.matrix) / refiner.family.ratio
    affine = options._replace(model="affine", scales=(scale / 1.3, scale * 1.3), noise=None)
    matcher = Geometric(refiner.under(affine))
    return reasons.distorted("affine") * _outdoes(matcher, one, 20 * PROBE_WORK)


def _mirrored(refiner: Refiner, one: Placement | None) -> str:
    options, job = refiner.options, refiner.job
    if options.reflection or options.max_angle is not None:
        return ""
    if one and one.convincing:
        sure = one.faithful or one.evidence > OVERWHELMING
        whole = one.n_pairs >= UNSLICED * min(job.template.count, job.scene.count)
        if len(job.owners) or (sure and whole):
            return ""
    return reasons.MIRRORED * _outdoes(Geometric(refiner, hands=(-1.0,)), one, PROBE_WORK)


def _outdoes(matcher: Geometric, one: Placement | None, work: float) -> bool:
    budget = matcher.refiner.budget
    other = probe(matcher, budget, PROBE_SHARE * budget.work + work)
    least = max(2 * one.evidence if one else 0, CERTAIN)
    return bool(other and other.convincing and other.evidence > least)
