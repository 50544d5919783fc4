"""Whether something that the options forbid explains the data far better than the best placement.

A limit that the best placement strains against is lifted, and the two are compared. Where the best
can be refitted without the limit, the new fit must be decisively better. A mirror image, or an
affine copy of which the best has only near misses, cannot be reached from it. Those get a brief
search of their own, and must have twice the evidence.
"""

import math
from collections.abc import Iterator

from fastmatch.matching.driver import CERTAIN, OVERWHELMING, probe
from fastmatch.matching.geometry import reasons
from fastmatch.matching.geometry.proposals import Geometric
from fastmatch.matching.geometry.refinement import MOST, Refiner
from fastmatch.matching.geometry.widening import DECISIVE, is_loose, regrown
from fastmatch.matching.verdict import Placement

MOST_DILATION = 0.3
USELESS = 1.0
"""A transform that misses its pairs by this many spacings does not describe them."""
PLAIN = 1.5
"""A copy is plainly at another scale when that divides the rmsd by this."""
PROBE_SHARE, MOST_PROBED, PROBE_WORK = 0.2, 6e8, 500_000
"""A brief search takes a share of the work so far, up to a limit, and this much more."""


def better_explanation(refiner: Refiner, best: Placement | None) -> str:
    """The reason to give, or "" if there is none."""
    found = best if best and best.convincing else None
    if found and (reason := _rescaled_or_distorted(refiner, found) or _partial(refiner, found)):
        return reason
    for reason, matcher, work in _other_searches(refiner, found):
        share = min(PROBE_SHARE * refiner.budget.work, MOST_PROBED)
        other = probe(matcher, refiner.budget, share + work)
        least = max(2 * best.evidence if best else 0, CERTAIN)
        if other and other.convincing and other.evidence > least:
            return reason
    return ""


def _rescaled_or_distorted(refiner: Refiner, one: Placement) -> str:
    (low, high), pose, is_sky = refiner.options.scales, one.pose, refiner.job.sky
    if not pose.wider and pose.dilation <= MOST_DILATION:
        return ""
    rmsd, free = refiner.least_squares(one).rmsd, refiner.free(refiner.options.model)
    free_rmsd = free.least_squares(one).rmsd
    ratio = max(PLAIN, math.exp(2 * DECISIVE / (refiner.job.scene.dims * (one.n_pairs - 1.9))))
    plain = low < high or rmsd > ratio * free_rmsd
    rescaled = plain and not refiner.family.allows_scale(free.fit.matrix)
    if is_sky or not (pose.wider and free_rmsd > PLAIN * pose.wider_rmsd):
        return reasons.RESCALED * rescaled
    if not (rescaled or rmsd > USELESS * one.spacing):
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


def _other_searches(
    refiner: Refiner, one: Placement | None
) -> Iterator[tuple[str, Geometric, int]]:
    """Each search that could outdo the placement, if there is one, with its reason and its work."""
    options, job = refiner.options, refiner.job
    if one and (one.faithful or len(job.owners)):
        return
    if one and is_loose(one) and options.model == "rigid" and not job.sky:
        scale = refiner.family.scale_of(one.pose.matrix) / refiner.family.ratio
        affine = options._replace(model="affine", scales=(scale / 1.3, scale * 1.3), noise=None)
        yield reasons.distorted("affine"), Geometric(refiner.under(affine)), 20 * PROBE_WORK
    # What is weak, or has few of the nodes, may be a slice of a mirror image.
    most = MOST * min(job.template.count, job.scene.count)
    sure = one and one.evidence > OVERWHELMING and one.n_pairs >= most
    if not (sure or options.reflection) and options.max_angle is None:
        yield reasons.MIRRORED, Geometric(refiner, hands=(-1.0,)), PROBE_WORK
