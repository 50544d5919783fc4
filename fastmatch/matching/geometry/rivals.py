"""Which streams of hypotheses would meet another placement like the best.

At an `effort` of 0 they seek copies of the best's own size and shape, at 1 weaker placements too,
and at 2 every occurrence.
"""

import math
from collections.abc import Iterator
from itertools import product

from fastmatch.matching.driver import draws_needed
from fastmatch.matching.geometry.plan import (
    NOISE_STEP,
    NOISIEST,
    Overlap,
    Planner,
    Scales,
    Tier,
    cost_of_anchor,
    facing,
    rung,
)
from fastmatch.matching.verdict import Placement

RIVAL_MISS = 0.005
LOOSE = Overlap(0.8, 1.0, 0.1, False)
LOOSE_WORK = 3_000_000


def rival_tiers(planner: Planner, best: Placement, effort: int, drawn: int) -> Iterator[Tier]:
    """`drawn` samples have been tried already, at the level of noise that found the best."""
    reverse, level, estimated = planner.reverse, best.pose.level, not planner.noise
    shaped = planner.family.leeway.stretch > 1.5 and not (effort or reverse or planner.one_way)
    presence = min(best.n_pairs / planner.sides(reverse)[0].count, 0.4 if effort else 1.0)
    draws = _draws(planner, best, effort, presence, planner.size - shaped)
    if estimated and not (0.25 * (effort > 0) * level < best.noise < 1.5 * level):
        level = rung(max(best.noise, 0.16 * level))
    elif not effort:  # few of those samples passed if they expected less noise
        draws -= int(drawn * min(level / best.noise, 1.0) ** 4)
    if draws <= 0 and not best.patchy:
        return
    finer = min(max(1.25 * best.noise / level, 0.25), 1.0) if estimated and not effort else 1.0
    presence = max(presence, best.pose.share * (not effort), 0.1 if planner.listed else 0.3)
    overlap, hands = Overlap(min(presence, 0.85), 1, 1, True), planner.hands
    if planner.job.sky and not effort:  # the two hands are two cameras, not two kinds of copy
        hands = (-1.0,) if best.pose.mirrored else (1.0,)
    anywhere = effort > 1 or (effort and planner.listed)
    ranges = planner.octaves() if anywhere else [_near(planner, best, 1.25 if effort else 1.02)]
    for scales, hand in product(ranges, hands):
        noise = level * math.sqrt(scales[0] * scales[1]) if reverse else level
        tier = planner.tier(scales, noise * finer, overlap, hand, reverse, draws)
        tier.batch, tier.level, tier.brief = 1 if effort == 1 else draws, noise, not effort
        tier.guess = tier.guess._replace(bar=0.0 if effort else tier.guess.bar / 5)
        if shaped:  # the template as the best moves it needs only a rigid motion more
            scene, tier.base = planner.job.scene, best
            tier.guess = tier.guess._replace(size=scene.dims, low=1.0, high=1.0, stretch=1.0)
            tier.cost = scene.count * cost_of_anchor(tier.guess, scene)
        yield tier
        if estimated and effort and not best.faithful:  # a closer fit may hide behind it
            closer = overlap._replace(prior=0.05)
            yield planner.tier(scales, noise / NOISE_STEP**2, closer, hand, reverse, draws)
        if estimated and best.patchy and not (effort or planner.listed):
            yield from _looser(planner, best, level, noise, hand)


def _draws(planner: Planner, best: Placement, effort: int, presence: float, size: int) -> int:
    """Enough samples for one to be whole in a copy that lacks a few more nodes than the best."""
    if planner.listed:
        return 96 if effort else 16
    passing = 0.78 / (1 + min(best.noise / (0.08 * best.spacing), 1.2) ** 4)
    draws = draws_needed(passing * max(presence, 0.5) ** size, RIVAL_MISS)
    if effort:
        return int(1.5 * draws)
    # Of so many samples with no node in common, one has no missing node.
    disjoint = 1 + planner.sides(planner.reverse)[0].count - int(0.9 * best.n_pairs)
    enough = disjoint * planner.size < 1.2 * best.n_pairs
    return min(draws, int(1.15 * disjoint / passing**0.35)) if enough else draws


def _looser(
    planner: Planner, best: Placement, level: float, noise: float, hand: float
) -> Iterator[Tier]:
    """A tight fit to one patch may hide a looser fit to the whole."""
    for step in (NOISE_STEP, NOISE_STEP**2):
        if level * step < NOISIEST * best.spacing:
            scales = _near(planner, best, 1.25)
            tier = planner.tier(scales, noise * step, LOOSE, hand, planner.reverse)
            tier.needed = min(16, 1 + int(LOOSE_WORK / tier.cost))
            yield tier


def _near(planner: Planner, best: Placement, width: float) -> Scales:
    """The scales that are allowed within this factor of the best's."""
    (low, high), family = planner.scales, planner.family
    if low < high:
        scale = min(max(family.scale_of(best.pose.matrix), low), high)
        width = min(width, planner.step(scale) ** 0.5) * family.leeway.spread
        low, high = max(low, scale / width), min(high, scale * width)
    return facing((low, high), planner.reverse)
