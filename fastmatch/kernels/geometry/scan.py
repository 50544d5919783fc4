"""One pass over the scene: lay a base on every set of nodes that fits it, and test each pose."""

import math

from fastmatch.kernels.geometry.bases import base_frame
from fastmatch.kernels.geometry.grid import ring
from fastmatch.kernels.geometry.layout import (
    HALF_LENGTH,
    SEGMENT_WIDTH,
    WEIGHT,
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
def _lay(
    fit: Record, base: Record, centre: Vector, axes: tuple[Vector, Vector, Vector], scale: float
) -> None:
    """Set the pose that takes the base's own centre and axes to these."""
    for i in range(3):
        turn = along((0.0, 0.0, 0.0), row(base.axes, 0), axes[0][i])
        turn = along(along(turn, row(base.axes, 1), axes[1][i]), row(base.axes, 2), axes[2][i])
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
    segments, leeway = model.first_label == SEGMENT_WIDTH, trial.leeway
    if segments:
        lengths = template[base.nodes[0], HALF_LENGTH] + template[base.nodes[1], HALF_LENGTH]
        leeway += 1.5 * trial.slack * high * lengths
    else:
        prepare_glance(trial, model.dims, raster, base)
    # A pair is listed once and tried both ways round, unless its first node is special.
    triples, restricted = (
        base.size == 3,
        base.pins[0] >= 0 or model.first_label < model.first_number,
    )
    both_ways = not (triples or restricted)
    # Where nodes are about as close as the noise, a pose can show nothing at this level of it.
    crowded = max(0.4 / (2.0 * math.pi * trial.variance) ** (0.5 * model.dims), 2.5)
    if segments or restricted:
        crowded = math.inf
    n_seeds, fit.work = 0, 0
    while base.cursor < len(scene) and fit.work < QUOTA and 2 * n_seeds < len(seeds):
        anchor = base.cursor
        base.cursor += 1
        if scene[anchor, WEIGHT] > crowded or not _allowed(model, template, base, 0, scene, anchor):
            continue
        start, n_thirds = row(scene, anchor), 2 if base.sign else 1
        near, far = max(low * base.sides[0] - leeway, 0.0), high * base.sides[0] + leeway
        n_seconds, looked = ring(grid, start, near, far, anchor * both_ways, seconds)
        fit.work += 8 + looked
        if triples and n_seconds:
            near, far = max(low * base.sides[1] - leeway, 0.0), high * base.sides[1] + leeway
            n_thirds, looked = ring(grid, start, near, far, signed(0), thirds)
            fit.work += looked
        for second in range(n_seconds << both_ways):
            a, b = anchor, signed(seconds[second >> both_ways])
            if second & both_ways:
                a, b = b, a
            if fit.work > OVERRUN:
                base.cut = 1
                break
            fit.work += 2 + n_thirds
            if b == a or (restricted and not _allowed(model, template, base, 1, scene, b)):
                continue
            scale, end = low, row(scene, b)
            if low < high:
                side = math.sqrt(squared_distance(row(scene, a), end))
                scale = min(max(side / (base.sides[0] + 1e-30), low), high)
            if segments and not _segments_agree(trial, template, base, scene, a, b, scale):
                continue
            for third in range(n_thirds):
                c = signed(thirds[third]) if triples else a
                if triples and not (
                    _apart(end, row(scene, c), scale * base.sides[2], leeway)
                    and _apart(start, row(scene, c), scale * base.sides[1], leeway)
                    and c != a
                    and c != b
                    and _allowed(model, template, base, 2, scene, c)
                ):
                    continue
                centre, axes = base_frame(model, scene, a, b, c, base.sign * (1 - 2 * third))
                base.poses += 1
                fit.work += 8 * model.dims
                if segments:
                    x, y, z = times(row(base.local, 0), scale)
                    place = along(along(along(centre, axes[0], x), axes[1], y), axes[2], z)
                    if squared_distance(place, row(scene, a)) > 0.3 * leeway**2:
                        continue
                elif not glance(raster, base, centre, axes, scale):
                    continue
                _lay(fit, base, centre, axes, scale)
                if _sow(model, trial, template, grid, scratch, state, seeds[n_seeds], (a, b, c)):
                    n_seeds = min(n_seeds + 1, len(seeds) - 1)
    return n_seeds, base.cursor, fit.work, base.cut
