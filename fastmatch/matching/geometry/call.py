"""What match_points and match_segments share: from the caller's arguments to a Match."""

import numpy as np

from fastmatch.matching.driver import search
from fastmatch.matching.geometry import reasons
from fastmatch.matching.geometry.comparison import better_explanation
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

BUDGET, BUDGET_PER_NODE = 15 * 10**8, 12_000
"""The work allowed where there is no time limit."""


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
    reason = better_explanation(refiner, best)
    if best and best.convincing and not reason:
        rest = (one for one in pool.kept[1:] if options.all_occurrences or is_rival(one, best))
        finished &= not budget.expired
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
        counts["list of candidates"] = min(len(np.bincount(x).nonzero()[0]) for x in putative.T)
    for side, count in counts.items():
        if count < needed:
            return reasons.too_few(side, count, needed)
    return ""


def _finish(refiner: Refiner, one: Placement) -> Placement:
    """The placement in the caller's rows and units, with the least-squares transform."""
    rmsd, noise, underdetermined = refiner.least_squares(one)
    assignment, confidence = refiner.job.outside(one.assignment, one.confidence)
    family, given = refiner.family, refiner.options.noise
    noise = noise * family.unit if given is None else given
    transform = family.export(refiner.fit, underdetermined)
    return one._replace(
        assignment=assignment,
        confidence=confidence,
        rmsd=rmsd * family.unit,
        noise=noise,
        transform=transform,
    )
