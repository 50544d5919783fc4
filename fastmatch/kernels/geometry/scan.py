"""One pass over the scene: lay a base on every set of nodes that fits it, and test each pose.

Both tests are sequential. They multiply the odds that the pose is right by one witness after
another and stop when the odds are poor, so a wrong pose costs a handful of look-ups.
"""

import math

import numpy as np

from fastmatch.kernels.geometry.bases import base_frame
from fastmatch.kernels.geometry.grid import nearest, ring
from fastmatch.kernels.geometry.layout import (
    HALF_LENGTH,
    SEGMENT_WIDTH,
    WEIGHT,
    Floats,
    Grid,
    Model,
    Record,
    Scratch,
    Trial,
    Vector,
)
from fastmatch.kernels.geometry.likelihood import best_partner, density, feature_likeness
from fastmatch.kernels.geometry.pose import (
    copy_pose,
    direction,
    forget,
    moved,
    observe,
    take_step,
    turned,
)
from fastmatch.kernels.geometry.vectors import along, dot, load, row, squared_distance, store
from fastmatch.kernels.jit import inline, inner, kernel

#: A side of the base may be off by this many standard deviations of one coordinate.
SIDE_TOLERANCE = 3.6
#: A segment's midpoint may slide by this share of its half length.
SLIDE = 0.5
#: The odds at which the quick test hands a pose to the careful one.
PROMISING = 40.0
#: Work, in quotas, after which the rest of one scene node's poses is skipped.
OVERRUN = 8


@inline
def _screen(
    model: Model,
    trial: Trial,
    template: Floats,
    grid: Grid,
    state: Record,
    partners: tuple[int, int, int],
    centre: Vector,
    axes: tuple[Vector, Vector, Vector],
    scale: float,
) -> bool:
    """The quick test of points, under the pose that the base alone gives."""
    base, odds = state.base, 1.0
    for k in range(base.size, base.count):
        variance = trial.variance * base.lever[k]
        if variance > 0.15:
            return odds >= 1.0
        x, y, z = row(base.local, k)
        place = along(
            along(along(centre, axes[0], scale * x), axes[1], scale * y), axes[2], scale * z
        )
        found, squared, looked = nearest(grid, place, math.sqrt(9.0 * variance))
        state.fit.work += 8 + looked
        ratio = 0.0
        if found >= 0 and found != partners[0] and found != partners[1] and found != partners[2]:
            ratio = density(squared, variance, model.dims) / grid.nodes[found, WEIGHT]
            if template.shape[1] > model.first_label:
                ratio *= feature_likeness(model, template, base.nodes[k], grid.nodes, found)
        odds *= 1.0 - trial.presence + trial.presence * ratio
        if odds < trial.give_up or odds > PROMISING:
            break
    return odds >= 1.0


@inner
def _grow(
    model: Model,
    trial: Trial,
    template: Floats,
    grid: Grid,
    scratch: Scratch,
    state: Record,
    seed: Record,
) -> float:
    """The careful test, which refits the pose after each partner. Returns the best odds reached."""
    base, fit, absence = state.base, state.fit, 1.0 - trial.presence
    fit.variance, fit.slack = trial.variance, 0.5 * SLIDE
    forget(model, fit, moved(fit, load(base.centre)))
    odds, peak, reached = 1.0, 1.0, 0
    while reached < base.count and odds * odds > 0.1 * trial.give_up**2 * math.sqrt(peak):
        node, partner = base.nodes[reached], seed.partners[reached]
        if reached >= base.size:
            place = moved(fit, row(template, node))
            prior = trial.presence / absence
            partner, worth, _ = best_partner(
                model, fit, template, node, grid, scratch, place, prior
            )
            odds *= absence * (1.0 + worth)
            partner = partner if worth > 1.0 else -1
        else:
            odds *= feature_likeness(model, template, node, grid.nodes, partner)
        seed.partners[reached], peak = partner, max(peak, odds)
        reached += 1
        if partner >= 0:
            scratch.price[partner] = math.inf
            observe(model, fit, template, node, grid.nodes, partner, 1.0 * (reached > base.size))
            fit.work += 60
            if reached >= base.size:
                take_step(model, fit)
        if reached == base.size and fit.misfit > 16.0:
            odds = peak = 0.0
    for k in range(base.count):
        if k >= reached:
            seed.partners[k] = -1
        elif seed.partners[k] >= 0:
            scratch.price[seed.partners[k]] = 0.0
    return peak


@inline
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
        if max(own, other) > 2.0 * min(own, other) + leeway:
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


@kernel
def scan(
    model: Model,
    trial: Trial,
    template: Floats,
    grid: Grid,
    scratch: Scratch,
    states: Record,
    seeds: Record,
    quota: int,
) -> tuple[int, int, int, int]:
    """Go on with the base's pass until about `quota` work is done or `seeds` is half full.

    Returns the number of seeds, the scene rows done, the work, and 1 if any poses were skipped.
    """
    state, scene = states[0], grid.nodes
    base, fit, seconds, thirds = state.base, state.fit, scratch.lists[0], scratch.lists[1]
    segments, tolerance = (
        model.first_label == SEGMENT_WIDTH,
        SIDE_TOLERANCE * math.sqrt(trial.variance),
    )
    n_seeds, fit.work = 0, 0
    while base.cursor < len(scene) and fit.work < quota and 2 * n_seeds < len(seeds):
        a = base.cursor
        base.cursor += 1
        if not _allowed(model, template, base, 0, scene, a):
            continue
        start, low, high, leeway = row(scene, a), trial.min_scale, trial.max_scale, tolerance
        if segments:
            lengths = template[base.nodes[0], HALF_LENGTH] + template[base.nodes[1], HALF_LENGTH]
            leeway += SLIDE * high * lengths
        near, far = max(low * base.sides[0] - leeway, 0.0), high * base.sides[0] + leeway
        n_seconds, looked = ring(grid, start, near, far, seconds)
        n_thirds = 2 if segments and base.sign else 1
        fit.work += 8 + looked
        if base.size == 3 and n_seconds:
            near, far = max(low * base.sides[1] - leeway, 0.0), high * base.sides[1] + leeway
            n_thirds, looked = ring(grid, start, near, far, thirds)
            fit.work += looked
        for second in range(n_seconds):
            b = np.int64(seconds[second])
            if fit.work > OVERRUN * quota:
                base.cut = 1
                break
            fit.work += 4 + n_thirds
            if b == a or not _allowed(model, template, base, 1, scene, b):
                continue
            scale = low
            if low < high:
                side = math.sqrt(squared_distance(start, row(scene, b)))
                scale = min(max(side / (base.sides[0] + 1e-30), low), high)
            if segments and not _segments_agree(trial, template, base, scene, a, b, scale):
                continue
            for third in range(n_thirds):
                c = np.int64(thirds[third]) if base.size == 3 else a
                if base.size == 3 and not (
                    _apart(row(scene, b), row(scene, c), scale * base.sides[2], leeway)
                    and _apart(start, row(scene, c), scale * base.sides[1], leeway)
                    and c != a
                    and c != b
                    and _allowed(model, template, base, 2, scene, c)
                ):
                    continue
                centre, axes = base_frame(model, scene, a, b, c, base.sign * (1 - 2 * third))
                base.poses += 1
                if not segments and not _screen(
                    model, trial, template, grid, state, (a, b, c), centre, axes, scale
                ):
                    continue
                _lay(fit, base, centre, axes, scale)
                if squared_distance(moved(fit, row(template, base.nodes[0])), start) > leeway**2:
                    continue
                seed = seeds[n_seeds]
                seed.partners[0], seed.partners[1], seed.partners[2] = a, b, c
                seed.odds = _grow(model, trial, template, grid, scratch, state, seed)
                # About one wrong pose in n reaches odds of n, so a pass lets very few through.
                expected = base.poses * (1.0 if base.pins[0] >= 0 else len(scene) / base.cursor)
                if seed.odds > 0.3 * expected and n_seeds + 1 < len(seeds):
                    copy_pose(fit, seed)
                    n_seeds += 1
    return n_seeds, base.cursor, fit.work, base.cut
