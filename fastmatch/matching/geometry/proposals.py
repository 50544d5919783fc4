"""The geometric matcher: streams of minimal samples, and their hypotheses refined."""

import math
from collections.abc import Iterator

from fastmatch.matching.driver import CERTAIN, OVERWHELMING
from fastmatch.matching.geometry.plan import Planner, Tier
from fastmatch.matching.geometry.refinement import Refiner
from fastmatch.matching.geometry.rivals import rival_tiers
from fastmatch.matching.geometry.sampling import CandidateSampling, PositionSampling
from fastmatch.matching.geometry.widening import polished, widen
from fastmatch.matching.pool import Pool
from fastmatch.matching.verdict import CONVINCING, Placement
from fastmatch.model.inputs import Floats

SAME_TURN = 0.25
"""Linear maps that differ by less than this share, and agree on a pair, grow into one placement."""
SAME_FIT = 0.2
"""Growth ends within about this much evidence of an optimum."""


class Geometric:
    """The `Matcher` for points and segments. `hands` are 1, and -1 for mirror images."""

    def __init__(self, refiner: Refiner, hands: tuple[float, ...] = ()) -> None:
        self.refiner, self.job = refiner, refiner.job
        self.tiers: list[Tier] = []
        self.planner = Planner(refiner, hands or (1.0, -1.0)[: 1 + refiner.options.reflection])
        self.listed = len(self.job.owners) > 0
        self.sampling = (CandidateSampling if self.listed else PositionSampling)(self.planner)
        self.refiners, options = [refiner], refiner.options
        if options.model == "smooth":  # no warp at all is a part of that model, and easily missed
            spread, (low, high) = refiner.family.leeway.spread, options.scales
            stiff = options._replace(model="affine", scales=(low / spread, high * spread))
            self.refiners.append(refiner.under(stiff))
        # Until there is a sign of structure, hypotheses with far lower odds than a find's are idle.
        self.thorough, self.floor = False, 0.0

    def first(self) -> list[Tier]:
        self.tiers = self.planner.first()
        return self.tiers

    def everything(self) -> list[Tier]:
        self.tiers = self.planner.everything()
        return self.tiers

    def rivals(self, best: Placement, effort: int) -> list[Tier]:
        if effort:
            self.thorough, self.floor = True, 0.0
        drawn = min([tier.drawn for tier in self.tiers]) if len(self.tiers) <= 2 else 0
        tiers = list(rival_tiers(self.planner, best, effort, drawn))
        for tier in tiers:
            self.sampling.start_near(tier, best, effort)
        return tiers

    def draw(self, tier: Tier, pool: Pool) -> Iterator[Placement]:
        refiner, guess = self.refiner, tier.guess
        mirrored = (guess.handedness < 0) != bool(tier.base and tier.base.pose.mirrored)
        if pool.shows_structure:
            self.floor = 0.0
        # Among candidates, another start in the same place may reach a better optimum.
        settles = not (self.listed and self.thorough)
        settled = [x for x in pool.kept if x.evidence > CERTAIN and x.pose.mirrored == mirrored]
        settled *= settles
        seeds, work = self.sampling.draw(tier, settled, self.thorough)
        refiner.budget.work += work + 10_000
        odds = seeds.odds.tolist()
        for k in sorted(range(len(odds)), key=odds.__getitem__, reverse=True):
            if odds[k] <= self.floor or refiner.budget.exhausted:
                break
            matrix, pairs, presence = self.sampling.hypothesis(tier, k)
            if settled and _is_among(pairs.tolist(), matrix, settled, guess.size):
                continue
            matrix = refiner.family.start(matrix, pairs)
            noise, one = refiner.noise or tier.noise_in_scene, None
            for model in self.refiners:
                fit = model.refine(matrix, pairs, noise, presence, mirrored)
                one = fit if fit and not (one and one.evidence >= fit.evidence) else one
            if one:
                if _is_repeat(one, pool):
                    settled += [one] * settles
                    continue
                if one.evidence > CONVINCING and _matters(one, pool):
                    one = self._improved(one)
                if not self.thorough and one.evidence > (CERTAIN if one.faithful else OVERWHELMING):
                    self.floor = max(self.floor, odds[k] ** (1 / 3))
                settled += [one] * settles
                yield one

    def _improved(self, one: Placement) -> Placement:
        """Among candidates or under a warp, growth may end in a poor optimum of the right model."""
        refiner = self.refiner
        if not (self.listed or refiner.options.model == "smooth"):
            return widen(refiner, one)
        flawed = not self.listed and (one.patchy or not one.faithful)
        return polished(refiner, one) if flawed or one.evidence < OVERWHELMING else one


def _is_among(pairs: list[list[int]], matrix: Floats, settled: list[Placement], size: int) -> bool:
    """Whether a placement has half of these pairs, and a whole sample of them or the same turn."""
    for one in settled:
        shared = sum([one.assignment.item(i) == j for i, j in pairs])
        if shared >= max(size, len(pairs) / 2):
            return True
        if shared >= len(pairs) // 2 and one.faithful:
            own, other = matrix[:3, :2].ravel().tolist(), one.pose.matrix[:3, :2].ravel().tolist()
            if math.dist(own, other) < SAME_TURN * math.hypot(*own):
                return True
    return False


def _is_repeat(one: Placement, pool: Pool) -> bool:
    """Whether growth has only reached a kept placement again, which has been improved already."""
    if not pool.kept or (evidence := one.evidence - SAME_FIT) <= CONVINCING:
        return False
    return pool.others(one._replace(evidence=evidence)) is None


def _matters(one: Placement, pool: Pool) -> bool:
    """Whether the placement may be reported, rather than only stand for chance."""
    if not pool.kept or one.evidence > pool.kept[0].evidence:
        return True
    near = 3 * one.evidence > pool.kept[0].evidence
    return near and pool.judged(one).convincing
