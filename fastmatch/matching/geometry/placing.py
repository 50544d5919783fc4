"""From a seed to a placement in the caller's units."""

import math
from typing import NamedTuple

import numpy as np

from fastmatch.kernels.geometry.layout import ASSIGNED, Model, Refining
from fastmatch.kernels.geometry.pose import write_matrix
from fastmatch.kernels.geometry.refine import refine
from fastmatch.matching.geometry.distortion import Distortion, point_residuals, segment_residuals
from fastmatch.matching.geometry.schedule import OVERHEAD, Stream
from fastmatch.matching.geometry.workspace import SEEDS, Workspace
from fastmatch.matching.verdict import CONVINCING, Placement, rival_floor
from fastmatch.model.inputs import Floats, Ints
from fastmatch.model.transform import Transform

#: Estimated noise is at most this many spacings.
MAX_NOISE = 1.0
#: Distortion is fitted when residuals are this coherent, and the placement has this evidence.
COHERENT, HOPEFUL = 2.0, -15.0
MAX_BENDS = 8
#: A distortion with more strain is no longer the same shape.
MAX_STRAIN = 0.6
#: A partial placement is tried again with this much more noise, at most this many times...
WIDER, MAX_WIDENINGS = 2.5, 3
#: ...if its noise in spacings is over ROUGH, or over FINE with many nodes missing.
ROUGH, FINE = 0.04, 0.01
#: Distortion may change the size by this share; past it, the copy is at another scale.
STRETCH = 0.03
#: With this many pairs, the inner half alone can show the scale.
CORE = 16
#: Pixels this many spacings wide are nearly all taken: the grid is itself the pattern, a lattice,
#: and must stay recognisable. So its rounding counts as only this much noise.
FULL_GRID, LATTICE_NOISE = 0.75, 0.05
#: About the share of the poses under which pixels can coincide exactly.
EXACT_TURNS = 0.003
#: Placements with less evidence than this can never be reported.
NEGLIGIBLE = rival_floor(0.0)
#: In place of a seed: go on from the last result.
RESUME = SEEDS


class Refined(NamedTuple):
    """What the refining kernel says of the pairs and pose that it leaves in the workspace."""

    evidence: float
    matched: int
    rmsd: float
    noise: float
    underdetermined: bool
    coherence: float


class Placed(NamedTuple):
    """A placement, and whether it is really a copy at a scale that is not allowed."""

    placement: Placement
    rescaled: bool = False


def place(space: Workspace, seed: int, stream: Stream) -> Placed:
    """Refine one of the seeds of the pass that is under way."""
    nodes, least = space.template(stream.mirrored), space.least_noise
    refining = Refining(stream.noise**2, least**2, max(MAX_NOISE, stream.noise) ** 2, True)
    if space.noise is not None:
        refining = Refining(space.noise**2, space.noise**2, space.noise**2, True)
    result = _refine(space, nodes, seed, refining)
    best = _straightened(space, stream, result, refining)
    for _ in range(MAX_WIDENINGS):
        if (other := _widened(space, stream, best, refining)) is None:
            break
        best = other
    if rescaled := _rescaled(space, stream, best, refining):
        return Placed(rescaled, rescaled=True)
    return Placed(best)


def _rescaled(
    space: Workspace, stream: Stream, last: Placement, refining: Refining
) -> Placement | None:
    """The placement with its scale set free, if that fits better at a scale that is not allowed."""
    shape, model = space.shape, space.model
    count = _matched(last)
    # The matched nodes may be one cluster, and then span far less than their share.
    span = min(shape.diagonal, 1.5 * shape.spacing * count ** (1 / shape.dims))
    width = stream.low * space.unit * (shape.diagonal if count == shape.n_template else span)
    if last.evidence < NEGLIGIBLE or last.rmsd < 0.12 * STRETCH * width:
        return None  # a stretch would have left larger residuals
    free = model._replace(min_scale=model.min_scale / 2, max_scale=model.max_scale * 2)
    start = refining._replace(variance=max((last.noise / space.unit) ** 2, refining.least))
    nodes = space.template(stream.mirrored)
    if CORE <= count < 0.6 * shape.n_template:
        # A few far pairs, matched by chance, would hold the scale where it is.
        _keep_core(space.pairs[ASSIGNED], nodes[:, :3])
        core = _refine(space, nodes, RESUME, start._replace(reassign=False), free)
        start = start._replace(variance=min(max(core.noise**2, start.least), start.greatest))
    result = _refine(space, nodes, RESUME, start, free)
    scale = space.state[0]["fit"]["scale"]
    allowed = model.min_scale * (1 - STRETCH) <= scale <= model.max_scale * (1 + STRETCH)
    tighter = result.noise * space.unit < 0.6 * last.noise
    explains = tighter or rival_floor(result.evidence) > last.evidence
    if allowed or not explains or result.evidence < max(rival_floor(last.evidence), CONVINCING):
        return None
    return _placement(space, result, stream.mirrored)


def _keep_core(assignment: Ints, places: Floats) -> None:
    """Drop the half of the pairs that lie farthest from their middle."""
    matched = np.flatnonzero(assignment >= 0)
    arms = np.linalg.norm(places[matched] - np.median(places[matched], axis=0), axis=1)
    assignment[matched[arms > np.median(arms)]] = -1


def _widened(
    space: Workspace, stream: Stream, last: Placement, refining: Refining
) -> Placement | None:
    """Start again from more noise: a tight fit to a part can hide a looser fit to the whole."""
    noise, count = last.noise / space.unit, _matched(last)
    nodes = space.template(stream.mirrored)
    if last.evidence < 0 or count >= len(nodes) * (1.0 if noise > ROUGH else 0.6) or noise < FINE:
        return None
    variance, saved = max(WIDER * noise, 2 * ROUGH) ** 2, space.save()
    if _refine(space, nodes, RESUME, Refining(variance, variance, math.inf, True)).matched > count:
        result = _refine(space, nodes, RESUME, refining._replace(variance=variance))
        wider = _straightened(space, stream, result, refining)
        if wider.evidence >= last.evidence + 1:
            return wider
    space.restore(saved)
    return None


def _straightened(
    space: Workspace, stream: Stream, result: Refined, refining: Refining
) -> Placement:
    """The last result, or what it becomes when its distortion is followed, if that is better."""
    placement = _placement(space, result, stream.mirrored)
    suspect = result.evidence > 0 if space.shape.segments else result.coherence > COHERENT
    if suspect and result.evidence > HOPEFUL and result.noise > space.least_noise:
        saved = space.save()
        bent = _bend(space, space.template(stream.mirrored), result, refining)
        if bent and bent.evidence > result.evidence:
            return _placement(space, bent, stream.mirrored)
        space.restore(saved)
    return placement


def _matched(placement: Placement) -> int:
    partners: list[int] = placement.assignment.tolist()
    return len(partners) - partners.count(-1)


def _refine(
    space: Workspace, nodes: Floats, seed: int, refining: Refining, model: Model | None = None
) -> Refined:
    model, grid, seeds = model or space.model, space.index.grid, space.seeds[seed:]
    outcome = refine(model, refining, nodes, grid, space.scratch, space.state, seeds, space.pairs)
    space.work += outcome[-1] + 2 * OVERHEAD
    result = Refined(*outcome[:-1])
    least = _rounding(space, result) ** 2 if result.noise < space.least_noise else 0.0
    if least > refining.least:
        coarse = Refining(least, least, max(refining.greatest, least), refining.reassign)
        return _refine(space, nodes, seed, coarse, model)
    return result


def _bend(space: Workspace, nodes: Floats, result: Refined, refining: Refining) -> Refined | None:
    """Follow a smooth distortion to the pairs that it implies, then fit the true pose to those."""
    assignment, fewest = space.pairs[ASSIGNED], 2 * space.shape.dims + 2
    if result.matched < fewest or (distortion := _distortion(space, nodes)).evidence < -1:
        return None
    for _ in range(MAX_BENDS):
        if distortion.strain > MAX_STRAIN:
            return None
        before, bent = assignment.copy(), distortion.bend(nodes, space.shape.segments)
        variance = min(max(result.noise**2, refining.least), refining.greatest)
        result = _refine(space, bent, RESUME, refining._replace(variance=variance))
        if result.matched < fewest:
            return None
        if (before == assignment).all() or space.exhausted():
            break
        distortion = _distortion(space, nodes)
    rigid = _refine(space, nodes, RESUME, Refining(variance, refining.least, math.inf, False))
    # Each of these two estimates can flatter the placement, for reasons of its own.
    evidence = min(result.evidence, rigid.evidence + _distortion(space, nodes).evidence)
    return rigid._replace(evidence=evidence)


def _distortion(space: Workspace, nodes: Floats) -> Distortion:
    measure = segment_residuals if space.shape.segments else point_residuals
    fit, scene = space.state[0]["fit"], space.index.grid.nodes
    space.work += 20 * OVERHEAD + 500 * len(nodes)
    return Distortion(measure(nodes, scene, space.pairs[ASSIGNED], fit, space.shape.dims))


def _rounding(space: Workspace, result: Refined) -> float:
    """The noise of rounding the scene's coordinates, if they lie on a grid such as pixels.

    On a grid a few nodes can coincide exactly by chance, so exactness proves no more than this.
    """
    pixel, count = space.scene.pixel() / space.unit, space.shape.n_template
    if result.matched == count:
        # Only a few turns keep a grid on itself, while the evidence charges for all of them.
        return min(0.4 * pixel * EXACT_TURNS ** (1 / max(2 * count - 3, 3)), LATTICE_NOISE)
    return LATTICE_NOISE if pixel > FULL_GRID else 0.4 * pixel


def _placement(space: Workspace, result: Refined, mirrored: bool) -> Placement:
    transform = None
    if result.evidence > NEGLIGIBLE:
        transform = Transform(_matrix(space, mirrored), result.underdetermined)
    assignment = space.index.order[space.pairs[ASSIGNED]]
    rmsd, noise = result.rmsd * space.unit, result.noise * space.unit
    return Placement(assignment, result.evidence, rmsd, noise, transform)


def _matrix(space: Workspace, mirrored: bool) -> Floats:
    matrix, unit = np.zeros((space.shape.dims + 1,) * 2), space.template_unit
    units = -unit if mirrored else unit, unit, space.unit
    write_matrix(space.state, space.origin, space.index.origin, units, matrix)
    return matrix
