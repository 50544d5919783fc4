"""The geometric matcher: streams of minimal samples, and their hypotheses refined."""

import math
from collections.abc import Iterator
from operator import attrgetter

import numpy as np

from fastmatch.kernels.geometry.association import Pairing
from fastmatch.kernels.geometry.batch import BATCH, Batch
from fastmatch.kernels.geometry.frames import Seeds
from fastmatch.kernels.geometry.nodes import Checks
from fastmatch.kernels.geometry.putative import sample_pairs
from fastmatch.kernels.geometry.samples import DRAW, Sampler
from fastmatch.kernels.geometry.scan import Rings, Workspace, Zone, scan
from fastmatch.kernels.geometry.vectors import ZERO, Rows
from fastmatch.matching.driver import CERTAIN, OVERWHELMING
from fastmatch.matching.geometry.plan import LOOSE, Planner, Tier
from fastmatch.matching.geometry.refinement import Refiner, pairs_of
from fastmatch.matching.geometry.side import moved
from fastmatch.matching.geometry.widening import widen
from fastmatch.matching.known import inverted
from fastmatch.matching.pool import Pool
from fastmatch.matching.verdict import CONVINCING, Placement
from fastmatch.model.inputs import Floats

MOST_CHECKS, MOST_SEEDS, MOST_PAIRS = 64, 64, 24
SEED_WORK = 40_000
"""One hypothesis is refined for about this much work in drawing them, and a few at least."""
BATCH_WORK = 150_000
TRY_WORK, MOST_TRIES = 20_000, 24
"""A sample is the best of one try for each this much work that it will cost."""
ANYWHERE = Zone(ZERO, ZERO, 0.0, math.inf, 0.0, math.pi)
NONE_SETTLED = np.empty((0, 0), np.int32)


class Geometric:
    """The `Matcher` for points and segments. `hands` are 1, and -1 for mirror images."""

    def __init__(self, refiner: Refiner, hands: tuple[float, ...] = ()) -> None:
        self.refiner, self.job, self.tiers = refiner, refiner.job, list[Tier]()
        self.planner = Planner(refiner, hands or (1.0, -1.0)[: 1 + refiner.options.reflection])
        self.refiners, options = [refiner], refiner.options
        if options.model == "smooth":  # no warp at all is a part of that model, and easily missed
            spread, (low, high) = refiner.family.sampling.spread, options.scales
            stiff = options._replace(model="affine", scales=(low / spread, high * spread))
            self.refiners.append(refiner.under(stiff))
        self.space = _workspace(max(self.job.template.count, self.job.scene.count))
        pairs = np.empty((MOST_SEEDS, MOST_PAIRS, 2), np.int32)
        self.seeds = np.empty(MOST_SEEDS, np.int32), pairs, np.empty((MOST_SEEDS, 4, 4))
        self.uses: dict[tuple[bool, float, float], Floats] = {}
        self.zone, self.n_streams = self._zone(), 0
        # Until there is a sign of structure, hypotheses with far lower odds than a find's are idle.
        self.brief, self.floor = True, 0.0

    def _zone(self) -> Zone:
        family, angle = self.refiner.family, self.refiner.options.max_angle
        if family.max_shift is None:
            return ANYWHERE if angle is None else ANYWHERE._replace(angle=angle)
        (low, high), turn = self.planner.scales, math.pi if angle is None else angle
        slope = high * (2 * math.sin(turn / 2) + family.sampling.stretch - 1) + (high - low) / 2
        return Zone(family.centre, family.target, (low + high) / 2, family.max_shift, slope, turn)

    def first(self) -> list[Tier]:
        self.tiers = self.planner.first()
        return self.tiers

    def everything(self) -> list[Tier]:
        self.tiers = self.planner.everything()
        return self.tiers

    def rivals(self, best: Placement, effort: int) -> list[Tier]:
        """Their samples are of the best's nodes, which a copy is likeliest to have."""
        if effort:
            self.brief, self.floor = False, 0.0
        drawn = min(tier.drawn for tier in self.tiers) if len(self.tiers) <= 2 else 0
        if not (tiers := self.planner.rivals(best, effort, drawn)):
            return []
        reverse = self.planner.reverse
        nodes = pairs_of(best.assignment)[:, int(reverse)].copy()
        free = self.job.known is None and not len(self.job.owners)
        for tier in tiers:
            uses = np.empty(self.planner.sides(reverse)[0].count)
            uses.fill(0.0 if tier.overlap is LOOSE else 0.5 if effort else 3.0)
            uses[nodes] = 0.0
            self._start(
                tier, nodes if free and tier.overlap is not LOOSE else self._anchors(reverse), uses
            )
        return tiers

    def _anchors(self, reverse: bool) -> Rows:
        """What a sample may start from: nodes, or else candidates."""
        known, owners = self.job.known, self.job.owners
        if known is not None:
            return self.job.pairing.starts[known[:, 0]] if len(owners) else known[:, 0].copy()
        return np.arange(len(owners) or self.planner.sides(reverse)[0].count, dtype=np.int32)

    def _start(self, tier: Tier, anchors: Rows, uses: Floats) -> None:
        pairing, guess, (own, other) = (
            self.job.pairing,
            tier.guess,
            self.planner.sides(tier.reverse),
        )
        if tier.reverse:
            weights, starts = (
                np.full(own.count, pairing.weights.max()),
                np.zeros(own.count + 1, "i4"),
            )
            pairing = Pairing(pairing.scene, pairing.template, weights, starts, pairing.listed)
        elif tier.base:
            pairing = pairing._replace(template=moved(pairing.template, tier.base.pose.matrix))
        elif (
            nodes := self.refiner.family.sampled(pairing.template, tier.scale)
        ) is not pairing.template:
            pairing = pairing._replace(template=nodes)
        progress, self.n_streams = np.zeros(6, np.int64), self.n_streams + 1
        progress[DRAW] = 1000 * self.n_streams
        spans = own.diagonal * guess.low > 0.7 * other.diagonal and own.count * 3 < other.count
        spans &= guess.size == 2 and own.count <= 64 and guess.low == guess.high
        n_checks = 7 + 60 * min(guess.noise, 0.2) + 1.5 * math.log1p(other.count / 2000)
        n_checks = min(int(n_checks / guess.presence), MOST_CHECKS)
        n_tries = min(1 + int(tier.cost / TRY_WORK), MOST_TRIES)
        tier.state = pairing, Sampler(progress, anchors, uses, spans, n_tries, n_checks)

    def draw(self, tier: Tier, pool: Pool) -> Iterator[Placement]:
        refiner, guess, listed = self.refiner, tier.guess, len(self.job.owners)
        mirrored = (guess.handedness < 0) != bool(tier.base and tier.base.pose.mirrored)
        if pool.shows_structure:
            self.floor = 0.0
        settled = [
            one.assignment
            for one in pool.kept
            if one.evidence > CERTAIN and one.pose.mirrored == mirrored
        ]
        seeds = self._hypotheses(tier, settled if self.brief or not listed else [])
        odds, settled = seeds.odds.tolist(), settled if listed and self.brief else []
        for k in sorted(range(len(odds)), key=odds.__getitem__, reverse=True):
            if odds[k] <= self.floor or refiner.budget.exhausted:
                break
            pairs = seeds.pairs[k, : seeds.sizes[k], :: -1 if tier.reverse else 1]
            if settled and _is_among(pairs.tolist(), settled, guess.size):
                continue
            matrix, presence = seeds.matrices[k], guess.presence
            if tier.reverse:
                pairs, matrix = pairs.copy(), np.linalg.inv(matrix)
                presence = min(presence * tier.scale**-self.job.scene.dims, 0.85)
            elif tier.base:
                matrix = matrix @ tier.base.pose.matrix
            matrix, noise = (
                refiner.family.start(matrix, pairs),
                refiner.noise or tier.noise_in_scene,
            )
            start = matrix, pairs, noise, presence, mirrored
            fits = (model.refine(*start) for model in self.refiners)
            if one := max(filter(None, fits), key=attrgetter("evidence"), default=None):
                if one.evidence > CONVINCING and not listed and _matters(one, pool):
                    one = widen(refiner, one)
                if self.brief and one.evidence > (CERTAIN if one.faithful else OVERWHELMING):
                    self.floor = max(self.floor, odds[k] ** (1 / 3))
                if self.brief or not listed:  # else other starts may reach a better optimum
                    settled.append(one.assignment)
                yield one

    def _hypotheses(self, tier: Tier, settled: list[Rows]) -> Seeds:
        """Make the stream's next draws. Batches grow, as a first draw often succeeds."""
        if tier.state is None:
            # A sample that has failed at one scale is still fresh for another.
            key = tier.reverse, tier.guess.low, tier.guess.handedness
            uses = self.uses.setdefault(key, np.zeros(self.planner.sides(tier.reverse)[0].count))
            self._start(tier, self._anchors(tier.reverse), uses)
        (pairing, sampler), (own, other) = tier.state, self.planner.sides(tier.reverse)
        owners, guess = self.job.owners, tier.guess
        batch = min(BATCH_WORK * (4 if len(owners) else 1) / tier.cost, tier.batch + tier.drawn)
        count = int(min(max(batch, 1), tier.needed - tier.drawn))
        n_seeds = (
            1 + count // (16 if self.brief else 3)
            if len(owners)
            else int(count * (2 + tier.cost / SEED_WORK)) + 2
        )
        n_seeds = min(n_seeds, 1 + count) if tier.brief else n_seeds
        if tier.reverse:
            settled = [inverted(one, own.count) for one in settled]
        table = np.array(settled) if settled else NONE_SETTLED
        seeds = Seeds(np.zeros(min(n_seeds, MOST_SEEDS)), *self.seeds, table)
        if len(owners):
            done, work = sample_pairs(pairing, guess, sampler, self.job.putative, seeds, count)
        else:
            raster = other.raster(tier.level)
            done, work = scan(pairing, raster, guess, self.zone, sampler, self.space, seeds, count)
        tier.drawn += done
        self.refiner.budget.work += work + 10_000
        return seeds


def _workspace(count: int) -> Workspace:
    checks, rows = np.empty((3, MOST_CHECKS, 3)), np.empty((6, count + 1), np.int32)
    samples, indexes = np.empty((BATCH, 4), np.int32), np.empty(BATCH, np.intp)
    batch = Batch(np.empty(17 * BATCH), samples, indexes, rows[5])
    rings = Rings(rows[:5], np.zeros((5, 3, count + 64), np.float32))
    return Workspace(Checks(checks[0], checks[1], checks[2]), rings, batch)


def _is_among(pairs: list[list[int]], assignments: list[Rows], size: int) -> bool:
    """Whether one of the assignments has a whole sample of these pairs, and half of them all."""
    least = max(size, len(pairs) / 2)
    return any(sum([one.item(i) == j for i, j in pairs]) >= least for one in assignments)


def _matters(one: Placement, pool: Pool) -> bool:
    """Whether the placement may be reported, rather than only stand for chance."""
    if not pool.kept or one.evidence > pool.kept[0].evidence:
        return True
    near = 3 * one.evidence > pool.kept[0].evidence
    return near and pool.others(one) is not None and pool.judged(one).convincing
