"""From a seed to a placement in the caller's units."""

import math
from typing import NamedTuple

import numpy as np

from fastmatch.kernels.geometry.layout import ASSIGNED, Refining
from fastmatch.kernels.geometry.pose import write_matrix
from fastmatch.kernels.geometry.refine import refine
from fastmatch.matching.geometry.distortion import fit_distortion
from fastmatch.matching.geometry.schedule import OVERHEAD, Stream
from fastmatch.matching.geometry.workspace import SEEDS, Workspace
from fastmatch.matching.verdict import Placement, rival_floor
from fastmatch.model.inputs import Floats
from fastmatch.model.transform import Transform

#: Estimated noise is at most this many spacings.
MAX_NOISE = 1.0
#: Distortion is fitted when residuals are this coherent, and the placement has this evidence.
COHERENT, HOPEFUL = 2.0, -15.0
MAX_BENDS = 8
#: A partial placement with more noise than this, in spacings, is tried again this much wider.
ROUGH, WIDER = 0.04, 2.5
#: Distortion may change the size by this share; past it, the copy is at another scale.
STRETCH = 0.03
#: Placements with less evidence than this can never be reported.
NEGLIGIBLE = rival_floor(0.0)
#: In place of a seed: go on from the last result.
RESUME = SEEDS


class Refined(NamedTuple):
    """What the refining kernel says of the pairs and pose that it leaves in the workspace."""

    evidence: float
    count: int
    rmsd: float
    noise: float
    underdetermined: bool
    coherence: float
    stretch: float


class Placed(NamedTuple):
    """A placement, and whether it is really a copy at a scale that is not allowed."""

    placement: Placement
    rescaled: bool


def place(space: Workspace, seed: int, stream: Stream) -> Placed:
    """Refine one of the seeds of the pass that is under way."""
    nodes, least = space.template(stream.mirrored), space.least_noise
    refining = Refining(stream.noise**2, least**2, max(MAX_NOISE, stream.noise) ** 2, True)
    if space.noise is not None:
        refining = Refining(space.noise**2, space.noise**2, space.noise**2, True)
    result = _refine(space, nodes, seed, refining)
    if result.noise < least and result.count < len(nodes):
        rounding = _rounding(space) ** 2
        if rounding > refining.least:
            coarse = Refining(rounding, rounding, max(refining.greatest, rounding), True)
            result = _refine(space, nodes, seed, coarse)
    best = _straightened(space, stream, result, refining)
    if result.count < len(nodes) and result.noise > ROUGH and best.placement.evidence > 0:
        # A tight fit to a part of a distorted template can hide a looser fit to all of it.
        variance = max(WIDER * result.noise, best.placement.noise / space.unit) ** 2
        wide = Refining(variance, variance, math.inf, True)
        if _refine(space, nodes, RESUME, wide).count > result.count:
            result = _refine(space, nodes, RESUME, refining._replace(variance=variance))
            other = _straightened(space, stream, result, refining)
            best = max(best, other, key=lambda placed: placed.placement.evidence)
    return best


def _straightened(space: Workspace, stream: Stream, result: Refined, refining: Refining) -> Placed:
    """The last result, or what it becomes when its distortion is followed, if that is better."""
    nodes, placed = space.template(stream.mirrored), _placed(space, result, stream.mirrored)
    if (
        result.coherence > COHERENT
        and result.evidence > HOPEFUL
        and result.noise > space.least_noise
    ):
        result = _bend(space, nodes, result, refining)
        if result.evidence > placed.placement.evidence:
            return _placed(space, result, stream.mirrored)
    return placed


def _refine(space: Workspace, nodes: Floats, seed: int, refining: Refining) -> Refined:
    grid, seeds = space.index.grid, space.seeds[seed:]
    outcome = refine(
        space.model, refining, nodes, grid, space.scratch, space.state, seeds, space.pairs
    )
    space.work += outcome[-1] + 2 * OVERHEAD
    return Refined(*outcome[:-1])


def _bend(space: Workspace, nodes: Floats, result: Refined, refining: Refining) -> Refined:
    """Follow a smooth distortion to the pairs that it implies, then fit the true pose to those."""
    dims, assignment, bent = space.shape.dims, space.pairs[ASSIGNED], nodes.copy()
    distortion = fit_distortion(nodes[:, :dims], *_residuals(space, nodes))
    for _ in range(MAX_BENDS):
        before = assignment.copy()
        bent[:, :dims] = nodes[:, :dims] + distortion.shifts
        variance = min(max(result.noise**2, refining.least), refining.greatest)
        result = _refine(space, bent, RESUME, refining._replace(variance=variance))
        if result.count < 2 * dims + 2:
            return result._replace(evidence=-math.inf)
        distortion = fit_distortion(nodes[:, :dims], *_residuals(space, nodes))
        space.work += 20 * OVERHEAD
        if (before == assignment).all() or space.exhausted():
            break
    result = _refine(space, nodes, RESUME, Refining(variance, refining.least, math.inf, False))
    gain = fit_distortion(nodes[:, :dims], *_residuals(space, nodes)).evidence
    return result._replace(evidence=result.evidence + gain)


def _residuals(space: Workspace, nodes: Floats) -> tuple[np.ndarray, Floats]:
    """The matched rows, and their residuals in the template's own frame."""
    fit, assignment = space.state[0]["fit"], space.pairs[ASSIGNED]
    matched = np.flatnonzero(assignment >= 0)
    partners = space.index.grid.nodes[assignment[matched], :3]
    residuals = (partners - fit["shift"]) @ fit["rotation"] / fit["scale"] - nodes[matched, :3]
    return matched, residuals[:, : space.shape.dims]


def _rounding(space: Workspace) -> float:
    """The noise of rounding the scene's coordinates, if they lie on a grid such as pixels.

    On a grid a few nodes can coincide exactly by chance, so exactness proves no more than this.
    """
    gaps = np.diff(np.sort(space.scene.centres[:1000], axis=0), axis=0) / space.unit
    gaps = gaps[gaps > 1e-7]
    steps = gaps / gaps.min(initial=math.inf)
    on_grid = len(gaps) and abs(steps - steps.round()).max() < 1e-3
    return min(0.3 * float(gaps.min()), 0.05) if on_grid else 0.0


def _placed(space: Workspace, result: Refined, mirrored: bool) -> Placed:
    transform = None
    if result.evidence > NEGLIGIBLE:
        transform = Transform(_matrix(space, mirrored), result.underdetermined)
    assignment = space.index.order[space.pairs[ASSIGNED]]
    rmsd, noise = result.rmsd * space.unit, result.noise * space.unit
    placement = Placement(assignment, result.evidence, rmsd, noise, transform)
    return Placed(placement, abs(result.stretch) > STRETCH)


def _matrix(space: Workspace, mirrored: bool) -> Floats:
    matrix, unit = np.zeros((space.shape.dims + 1,) * 2), space.template_unit
    units = -unit if mirrored else unit, unit, space.unit
    write_matrix(space.state, space.origin, space.index.origin, units, matrix)
    return matrix
