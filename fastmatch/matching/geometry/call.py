"""What match_points and match_segments share: from the caller's arguments to a Match."""

import numpy as np

from fastmatch.matching.driver import CERTAIN, probe, search
from fastmatch.matching.geometry import reasons
from fastmatch.matching.geometry.comparison import is_partial, missing_option
from fastmatch.matching.geometry.job import Job
from fastmatch.matching.geometry.options import Options
from fastmatch.matching.geometry.proposals import Geometric
from fastmatch.matching.geometry.refinement import Refiner
from fastmatch.matching.geometry.side import Side
from fastmatch.matching.known import Known, known_partners, pair_rows
from fastmatch.matching.verdict import Outcome, Placement, decide, is_rival
from fastmatch.model.features import check_columns
from fastmatch.model.inputs import Ints, check_same_dims
from fastmatch.model.limits import Budget
from fastmatch.model.match import Match, Names

BUDGET, BUDGET_PER_NODE = 3 * 10**9, 12_000
"""The work allowed where there is no time limit."""
PROBE_WORK, LOOSE = 500_000, 0.17
UNSLICED = 0.65
"""A placement with less than this share of the nodes may be a slice of a mirror image."""


def match_sides(
    template: Side,
    scene: Side,
    options: Options,
    known: Known | None,
    candidates: Known | None,
    budget: Budget,
) -> Match:
    """Search for the template, and judge what turns up."""
    _check_sides(template, scene)
    names = Names(template.names, scene.names)
    fixed, putative = _pairs(known, candidates, template.count, scene.count, names)
    if reason := _shortage(template, scene, putative, options):
        return decide([], Outcome(template.count, names, reason=reason))
    if not budget.timed:
        size = template.count + scene.count if putative is None else len(putative)
        budget.limit = BUDGET + BUDGET_PER_NODE * size
    refiner = Refiner(Job(template, scene, fixed, putative), options, budget)
    matcher = Geometric(refiner)
    pool, finished = search(matcher, budget, options.all_occurrences)
    best = pool.judged(pool.kept[0]) if pool.kept else None
    reason = _better_explanation(refiner, best)
    if best and best.convincing and not reason:
        rest = (one for one in pool.kept[1:] if options.all_occurrences or is_rival(one, best))
        placements = [_finish(refiner, one) for one in (best, *map(pool.judged, rest))]
    else:
        placements = [best] if best and not reason else []
        repeated = bool(best and best._replace(penalty=0.0).convincing)
        reason = reason or reasons.not_found(matcher, finished, repeated)
    outcome = Outcome(template.count, names, finished, budget.work, reason)
    return decide(placements, outcome, all_occurrences=options.all_occurrences)


def _check_sides(template: Side, scene: Side) -> None:
    if template.count and scene.count:
        if not scene.sky:
            check_same_dims(template.shapes, scene.shapes)
        elif template.dims != 2:
            raise ValueError(f"template has shape {template.shapes.shape}; expected (n, 2) pixels.")
        if scene.dims not in (2, 3):
            hint = " Try template.T and scene.T." if scene.count in (2, 3) else ""
            raise ValueError(
                f"template has shape {template.shapes.shape} and scene has shape "
                f"{scene.shapes.shape}; expected 2 or 3 coordinates for each point.{hint}"
            )
    if template.columns or scene.columns:
        template.columns = check_columns(template.columns, scene.columns)


def _pairs(
    known: Known | None, candidates: Known | None, n_template: int, n_scene: int, names: Names
) -> tuple[Ints | None, Ints | None]:
    """Both as (m, 2) rows, each pair once. A known pair is its template node's only candidate."""
    fixed = None
    if known is not None:
        partners = known_partners(known, n_template, n_scene, names)
        nodes = np.flatnonzero(partners >= 0)
        fixed = np.column_stack([nodes, partners[nodes]]) if len(nodes) else None
    if candidates is None:
        return fixed, None
    pairs = pair_rows("candidates", candidates, n_template, n_scene, names)
    if fixed is not None:
        pairs = np.vstack([fixed, pairs[partners[pairs[:, 0]] < 0]])
    codes = np.sort(pairs[:, 0] * n_scene + pairs[:, 1])
    return fixed, np.column_stack(np.divmod(codes[np.diff(codes, prepend=-1) > 0], n_scene or 1))


def _shortage(template: Side, scene: Side, putative: Ints | None, options: Options) -> str:
    """A reason, if there are too few nodes to fix the model and then to check it."""
    needed = {"rigid": 3, "projective": 5}.get(options.model, scene.dims + 2)
    needed = max(needed - scene.segments, 2)
    counts = {"template": template.count, "scene": scene.count}
    if putative is not None:
        counts["list of candidates"] = min(len(set(column)) for column in putative[:99].T.tolist())
        if counts["list of candidates"] < needed:
            counts["list of candidates"] = min(len(np.unique(column)) for column in putative.T)
    for side, count in counts.items():
        if count < needed:
            return reasons.too_few(side, count, needed)
    return ""


def _better_explanation(refiner: Refiner, best: Placement | None) -> str:
    """A reason, if the data are far better explained by something that the options forbid."""
    options, job, convincing = refiner.options, refiner.job, bool(best and best.convincing)
    if best and convincing:
        if option := missing_option(refiner, best):
            return reasons.RESCALED if option == "scale" else reasons.distorted(option)
        if is_partial(refiner, best):
            return reasons.PARTIAL
        if _is_loose(best) and options.model == "rigid" and not (job.sky or len(job.owners)):
            scale = refiner.family.scale_of(best.pose.matrix) / refiner.family.ratio
            affine = options._replace(model="affine", scales=(scale / 1.3, scale * 1.3), noise=None)
            if _outdoes(Geometric(refiner.under(affine)), best, 0.3, 20 * PROBE_WORK):
                return reasons.distorted("affine")
        if len(job.owners) or best.n_pairs >= UNSLICED * min(job.template.count, job.scene.count):
            return ""
    if options.reflection or options.max_angle is not None:
        return ""
    mirror = Geometric(refiner, hands=(-1.0,))
    return reasons.MIRRORED * _outdoes(mirror, best, 1 if convincing else 0.15, PROBE_WORK)


def _is_loose(one: Placement) -> bool:
    """Whether its pairs may be near misses, from which no wider model could be grown."""
    rmsd = one.pose.wider_rmsd or one.rmsd
    return not one.faithful and rmsd > LOOSE * one.pose.spacing


def _outdoes(matcher: Geometric, best: Placement | None, share: float, work: float) -> bool:
    """Whether a brief search finds far better. It takes a share of the work so far, and more."""
    budget = matcher.refiner.budget
    other = probe(matcher, budget, share * budget.work + work)
    least = max(2 * best.evidence if best else 0, CERTAIN)
    return bool(other and other.convincing and other.evidence > least)


def _finish(refiner: Refiner, one: Placement) -> Placement:
    """The placement in the caller's rows and units, with the least-squares transform."""
    rmsd, noise, underdetermined = refiner.least_squares(one)
    assignment, confidence = refiner.job.outside(one.assignment, one.confidence)
    family, given = refiner.family, refiner.options.noise
    noise = noise * family.unit if given is None else given
    transform = family.export(refiner.fit, underdetermined)
    return Placement(
        assignment, one.evidence, rmsd * family.unit, noise, transform, False, confidence, *one[7:]
    )
