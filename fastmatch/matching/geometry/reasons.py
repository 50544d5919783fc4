"""Why nothing was found: what was searched for, and which option would widen the search."""

from fastmatch.matching.geometry.options import FREE
from fastmatch.matching.geometry.plan import Tier, facing
from fastmatch.matching.geometry.proposals import Geometric

ONLY = "The template is in the scene only {}; pass {} to allow that."
MIRRORED = ONLY.format("as its mirror image", "reflection=True")
RESCALED = ONLY.format("at another scale", "scale=True")
PARTIAL = ONLY.format("in part", "max_missing=None")
DENSE = 2000
"""Two sides of this many points in space are likely to be scans."""


def distorted(model: str) -> str:
    return ONLY.format("as a distorted copy", f"model={model!r}")


def too_few(side: str, count: int, needed: int) -> str:
    return (
        f"The {side} has too few nodes to decide anything: {count}, where at least {needed} "
        "are needed."
    )


def not_found(matcher: Geometric, finished: bool, repeated: bool) -> str:
    """`repeated` says that the best placement lost to its runners-up."""
    options, job = matcher.refiner.options, matcher.refiner.job
    if not finished:
        reason = (
            "The search ran out of its work budget or time limit before it found the template, "
            "which may still be in the scene"
        )
    else:
        reason = f"No placement with {_coverage(matcher)} is better than chance"
        reason += " and agrees with the known pairs" * (job.known is not None)
        if repeated:
            reason += ", as many fit about as well"
        elif job.template.count <= matcher.planner.size + 3:
            reason += f", which is hard to beat with so few nodes ({job.template.count})"
    scans = job.scene.dims == 3 and min(job.template.count, job.scene.count) > DENSE
    if scans and not len(job.owners):
        return (
            f"{reason}; two scans share no exact points, so pass descriptor matches as candidates."
        )
    untried = ["scale=True"] * (options.scales != FREE)
    untried += ["reflection=True"] * (not options.reflection)
    untried += ["model='affine'"] * (options.model == "rigid" and not job.sky)
    limits = "noise", "max_missing", "max_shift", "max_angle"
    untried += [f"{name}=None" for name in limits if getattr(options, name) is not None]
    untried += ["leaving out the features"] * bool(job.scene.codebook)
    if not (finished and untried):
        return f"{reason}."
    return f"{reason}; {' or '.join(untried)} would widen the search."


def _coverage(matcher: Geometric) -> str:
    """The least overlap and the most noise of the streams that every search must finish."""
    job, planner = matcher.refiner.job, matcher.planner
    tiers = [tier for tier in matcher.tiers if tier.required]
    if not tiers:
        return "these few nodes"

    def most_noise(tiers: list[Tier]) -> str:
        noise = max(tier.noise_in_scene for tier in tiers)
        return f"noise up to {noise * matcher.refiner.family.unit:.2g}"

    least = min(tier.overlap.presence for tier in tiers)
    subject = "candidates right" if len(job.owners) else "smaller side's nodes present"
    text = f"at least {least:.0%} of the {subject}"
    text += f" and {most_noise([tier for tier in tiers if tier.overlap.presence == least])}"
    if planner.scales[0] < planner.scales[1]:
        ends = [
            scale
            for tier in tiers
            for scale in facing((tier.guess.low, tier.guess.high), tier.reverse)
        ]
        ratio = 1 / matcher.refiner.family.ratio
        text += f", at scales from {min(ends) * ratio:.2g} to {max(ends) * ratio:.2g},"
    return text
