"""Testing a proposed pose on the template nodes near its base.

Both tests are sequential. They multiply the odds that the pose is right by one witness after
another and stop when the odds are poor, so a wrong pose costs a handful of look-ups.
"""

import math

from fastmatch.kernels.geometry.grid import ring
from fastmatch.kernels.geometry.layout import (
    WEIGHT,
    Floats,
    Grid,
    Model,
    Record,
    Rows,
    Scratch,
    Trial,
    signed,
)
from fastmatch.kernels.geometry.likelihood import best_partner, density, feature_likeness
from fastmatch.kernels.geometry.pose import (
    forget,
    moved,
    observe,
    take_step,
)
from fastmatch.kernels.geometry.vectors import load, row, squared_distance
from fastmatch.kernels.jit import inner

#: The odds at which a pose is dropped, and at which the quick test hands it to the careful one.
GIVE_UP, PROMISING = 0.04, 60.0


@inner
def screen(
    model: Model,
    trial: Trial,
    template: Floats,
    grid: Grid,
    nearby: Rows,
    state: Record,
    seed: tuple[int, int, int],
) -> bool:
    """The quick test of points, under the pose that the base's partners `seed` alone give."""
    base, scene, odds = state.base, grid.nodes, 1.0
    for k in range(base.size, base.count):
        variance = trial.variance * base.lever[k]
        if variance > 0.15:
            return odds >= 1.0
        place = moved(state.fit, row(template, base.nodes[k]))
        count, work = ring(grid, place, 0.0, math.sqrt(9.0 * variance), signed(0), nearby)
        state.fit.work += 8 + work
        ratio = 0.0
        for hit in range(count):
            found = signed(nearby[hit])
            if found != seed[0] and found != seed[1] and found != seed[2]:
                closeness = density(
                    squared_distance(row(scene, found), place), variance, model.dims
                )
                likeness = feature_likeness(model, template, base.nodes[k], scene, found)
                ratio = max(ratio, closeness * likeness / scene[found, WEIGHT])
        odds *= 1.0 - trial.presence + trial.presence * ratio
        if odds < GIVE_UP or odds > PROMISING:
            break
    return odds >= 1.0


@inner
def grow(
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
    fit.variance, fit.slack = trial.variance, trial.slack
    forget(model, fit, moved(fit, load(base.centre)))
    odds, peak, floor, reached = 1.0, 1.0, 0.2 * GIVE_UP, 0
    drift = 1.0 + 0.35 * trial.presence**2  # the odds of a true pose grow faster than this
    while reached < base.count and odds > floor:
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
        floor, reached = max(drift * floor, 1e-5 * peak), reached + 1
        if partner >= 0:
            scratch.price[partner] = math.inf
            observe(model, fit, template, node, grid.nodes, partner, 1.0 * (reached > base.size))
            fit.work += 100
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
