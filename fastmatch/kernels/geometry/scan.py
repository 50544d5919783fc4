"""One pass over the scene: lay a base on every set of nodes that fits it, and test each pose."""

import math

from fastmatch.kernels.geometry.bases import base_frame
from fastmatch.kernels.geometry.grid import ring
from fastmatch.kernels.geometry.layout import (
    HALF_LENGTH,
    SEGMENT_WIDTH,
    WEIGHT,
    Axes,
    Floats,
    Grid,
    Model,
    Raster,
    Record,
    Scratch,
    Trial,
    Vector,
    signed,
)
from fastmatch.kernels.geometry.likelihood import feature_likeness
from fastmatch.kernels.geometry.pose import (
    copy_pose,
    direction,
    turned,
)
from fastmatch.kernels.geometry.raster import glance, prepare_glance
from fastmatch.kernels.geometry.vectors import along, dot, load, row, squared_distance, store, times
from fastmatch.kernels.geometry.witnesses import grow, screen
from fastmatch.kernels.jit import inline, inner, kernel

#: Work after which a pass returns, so that Python can look at the clock: hundredths of a second.
QUOTA = 10_000_000
#: Work after which the rest of one scene node's poses is skipped.
OVERRUN = 8 * QUOTA


@inner
def _lay(fit: Record, base: Record, centre: Vector, axes: Axes, scale: float) -> None:
    """Set the pose that takes the base's own centre and axes to these."""
    for i in range(3):
        turn = along((0.0, 0.0, 0.0), load(base.axes[0]), axes[0][i])
        turn = along(along(turn, load(base.axes[1]), axes[1][i]), load(base.axes[2]), axes[2][i])
        store(fit.rotation[i], turn)
    fit.scale = scale
    store(fit.shift, along(centre, turned(fit, load(base.centre)), -scale))


@inner
def _segments_agree(
    trial: Trial, template: Floats, base: Record, scene: Floats, a: int, b: int, scale: float
) -> bool:
    """Whether two scene segments have about the lengths of the base's, and the angle between."""
    i, j, leeway = base.nodes[0], base.nodes[1], 3.0 * math.sqrt(trial.variance)
    tolerance = 0.0
    for node, partner in ((i, a), (j, b)):
        own, other = template[node, HALF_LENGTH] * scale, scene[partner, HALF_LENGTH]
        if max(own, other) > (1.0 + 5.0 * trial.slack) * min(own, other) + leeway:
            return False
        tolerance += 0.7 * leeway / (min(own, other) + 1e-30)
    wanted = min(abs(dot(direction(template, i), direction(template, j))), 1.0)
    seen = min(abs(dot(direction(scene, a), direction(scene, b))), 1.0)
    gap = wanted * math.sqrt(1.0 - seen * seen) - seen * math.sqrt(1.0 - wanted * wanted)
    return bool(abs(gap) < tolerance)


@inline
def _allowed(model: Model, template: Floats, base: Record, k: int, scene: Floats, to: int) -> bool:
    """Whether known pairs and labels let the base's node `k` take a scene row."""
    if base.pins[k] >= 0:
        return bool(base.pins[k] == to)
    return model.first_label == model.first_number or (
        feature_likeness(model, template, base.nodes[k], scene, to) > 0.0
    )


@inline
def _apart(a: Vector, b: Vector, distance: float, leeway: float) -> bool:
    squared = squared_distance(a, b)
    return (squared <= (distance + leeway) ** 2) & (squared >= max(distance - leeway, 0.0) ** 2)


@inline
def _closes_triangle(
    base: Record, scene: Floats, a: int, b: int, c: int, scale: float, leeway: float
) -> bool:
    corner = row(scene, c)
    return (
        _apart(row(scene, b), corner, scale * base.sides[2], leeway)
        and _apart(row(scene, a), corner, scale * base.sides[1], leeway)
        and c != a
        and c != b
    )


@inline
def _scale_of(trial: Trial, base: Record, start: Vector, end: Vector) -> float:
    if trial.min_scale == trial.max_scale:
        return trial.min_scale
    scale: float = math.sqrt(squared_distance(start, end)) / (base.sides[0] + 1e-30)
    return min(max(scale, trial.min_scale), trial.max_scale)


@inline
def _first_lands(
    base: Record, centre: Vector, axes: Axes, scale: float, target: Vector, leeway: float
) -> bool:
    """Whether a pose that runs along the first segment's partner also puts it there."""
    x, y, z = times(load(base.local[0]), scale)
    place = along(along(along(centre, axes[0], x), axes[1], y), axes[2], z)
    return squared_distance(place, target) < 0.3 * leeway * leeway


@inner
def _side_leeway(model: Model, trial: Trial, template: Floats, base: Record) -> float:
    if model.first_label != SEGMENT_WIDTH:
        return trial.leeway
    lengths = template[base.nodes[0], HALF_LENGTH] + template[base.nodes[1], HALF_LENGTH]
    return trial.leeway + 1.5 * trial.slack * trial.max_scale * float(lengths)


@inner
def _sow(
    model: Model,
    trial: Trial,
    template: Floats,
    grid: Grid,
    scratch: Scratch,
    state: Record,
    seed: Record,
    partners: tuple[int, int, int],
) -> bool:
    """Test the pose now in the fit, and keep it in `seed` if it beats what chance would offer."""
    base, repeated = state.base, True
    for k in range(3):
        seed.partners[k] = partners[k]
        repeated &= partners[k] == base.settled[k]
    if repeated or not (
        model.first_label == SEGMENT_WIDTH
        or screen(model, trial, template, grid, scratch.lists[2], state, partners)
    ):
        return False
    seed.odds = grow(model, trial, template, grid, scratch, state, seed)
    copy_pose(state.fit, seed)
    # About one wrong pose in n reaches odds of n, so a pass lets very few through.
    expected = base.poses * (1.0 if base.pins[0] >= 0 else len(grid.nodes) / base.cursor)
    return bool(seed.odds > trial.bar * expected)


@kernel
def scan(
    model: Model,
    trial: Trial,
    template: Floats,
    grid: Grid,
    raster: Raster,
    scratch: Scratch,
    states: Record,
    seeds: Record,
) -> tuple[int, int, int, int]:
    """Go on with the base's pass until about QUOTA work is done or `seeds` is half full.

    Returns the number of seeds, the scene rows done, the work, and 1 if any poses were skipped.
    """
    state, scene, low, high = states[0], grid.nodes, trial.min_scale, trial.max_scale
    base, fit, seconds, thirds = state.base, state.fit, scratch.lists[0], scratch.lists[1]
    segments, leeway = (
        model.first_label == SEGMENT_WIDTH,
        _side_leeway(model, trial, template, base),
    )
    prepare_glance(trial, model.dims, raster, base)
    triples, restricted = (
        base.size == 3,
        base.pins[0] >= 0 or model.first_label < model.first_number,
    )
    both_ways = not (triples or restricted)  # then a pair is listed once and tried both ways round
    # Where nodes are about as close as the noise, a pose can show nothing at this level of it.
    crowded = max(0.4 / (2.0 * math.pi * trial.variance) ** (0.5 * model.dims), 2.5)
    crowded = math.inf if segments or restricted else crowded
    n_seeds, fit.work = 0, 0
    while base.cursor < len(scene) and fit.work < QUOTA and 2 * n_seeds < len(seeds):
        anchor, base.cursor = base.cursor, base.cursor + 1
        if scene[anchor, WEIGHT] > crowded or not _allowed(
            model, template, base, signed(0), scene, anchor
        ):
            continue
        start, n_thirds = row(scene, anchor), 2 if base.sign else 1  # a segment has two directions
        near, far = max(low * base.sides[0] - leeway, 0.0), high * base.sides[0] + leeway
        n_seconds, looked = ring(grid, start, near, far, anchor * both_ways, seconds)
        fit.work += 8 + looked
        if triples and n_seconds:
            near, far = max(low * base.sides[1] - leeway, 0.0), high * base.sides[1] + leeway
            n_thirds, looked = ring(grid, start, near, far, signed(0), thirds)
            fit.work += looked
        for second in range(n_seconds << both_ways):
            if fit.work > OVERRUN:
                base.cut = 1
                break
            fit.work += 2 + n_thirds
            other = signed(seconds[second >> both_ways])
            a, b = (other, anchor) if second & both_ways else (anchor, other)
            if b == a or (restricted and not _allowed(model, template, base, signed(1), scene, b)):
                continue
            scale = _scale_of(trial, base, start, row(scene, other))
            if segments and not _segments_agree(trial, template, base, scene, a, b, scale):
                continue
            for third in range(n_thirds):
                c = signed(thirds[third]) if triples else a
                if triples and not (
                    _closes_triangle(base, scene, a, b, c, scale, leeway)
                    and _allowed(model, template, base, signed(2), scene, c)
                ):
                    continue
                centre, axes = base_frame(model, scene, a, b, c, base.sign * (1 - 2 * third))
                base.poses += 1
                fit.work += 8 * model.dims
                if (
                    _first_lands(base, centre, axes, scale, row(scene, a), leeway)
                    if segments
                    else glance(raster, base, centre, axes, scale)
                ):
                    _lay(fit, base, centre, axes, scale)
                    kept = _sow(
                        model, trial, template, grid, scratch, state, seeds[n_seeds], (a, b, c)
                    )
                    n_seeds = min(n_seeds + kept, len(seeds) - 1)
    return n_seeds, base.cursor, fit.work, base.cut
