"""A stream's draws: minimal samples laid on the scene by position, or taken from candidates."""

import math
from abc import ABC, abstractmethod

import numpy as np

from fastmatch.kernels.geometry.association import Pairing
from fastmatch.kernels.geometry.batch import BATCH, Hypotheses
from fastmatch.kernels.geometry.frames import Seeds
from fastmatch.kernels.geometry.nodes import Checks
from fastmatch.kernels.geometry.putative import sample_pairs
from fastmatch.kernels.geometry.samples import DRAW, Sampler
from fastmatch.kernels.geometry.scan import Buffers, Rings, Zone, scan
from fastmatch.kernels.geometry.vectors import ZERO, Rows
from fastmatch.matching.geometry.plan import Planner, Tier
from fastmatch.matching.geometry.refinement import pairs_of
from fastmatch.matching.geometry.rivals import LOOSE
from fastmatch.matching.geometry.side import moved
from fastmatch.matching.known import inverted
from fastmatch.matching.verdict import Placement
from fastmatch.model.inputs import Floats

MOST_CHECKS, MOST_SEEDS, MOST_PAIRS = 64, 64, 24
SEED_WORK = 40_000
"""One hypothesis is refined for about this much work in drawing them, and a few at least."""
BATCH_WORK = 600_000
TRY_WORK, MOST_TRIES = 20_000, 24
"""A sample is the best of one try for each this much work that it will cost."""
SPAN = 0.65
"""A sample longer than this share of the scene's diagonal fits fewer pairs than a short one."""
ANYWHERE = Zone(ZERO, ZERO, 0.0, math.inf, 0.0, math.pi)
NONE_SETTLED = np.empty((0, 0), np.int32)


class Sampling(ABC):
    def __init__(self, planner: Planner) -> None:
        self.planner, self.job, self.n_streams = planner, planner.job, 0
        self.sizes, self.matrices = np.empty(MOST_SEEDS, np.int32), np.empty((MOST_SEEDS, 4, 4))
        self.pairs = np.empty((MOST_SEEDS, MOST_PAIRS, 2), np.int32)

    @abstractmethod
    def start(self, tier: Tier) -> None:
        """Give a stream its state."""

    def start_near(self, tier: Tier, best: Placement, effort: int) -> None:
        """The same, for a stream that seeks the rivals of a placement."""
        self.start(tier)

    @abstractmethod
    def n_seeds(self, tier: Tier, count: int, thorough: bool) -> int:
        """How many hypotheses of so many draws are worth refining."""

    @abstractmethod
    def run(self, tier: Tier, seeds: Seeds, count: int) -> tuple[int, int]:
        """Call the kernel; -> the draws that it finished, and its work."""

    def draw(self, tier: Tier, settled: list[Placement], thorough: bool) -> tuple[Seeds, int]:
        """The best hypotheses of the next draws, and the work. Batches grow from a small one."""
        if tier.state is None:
            self.start(tier)
        batch = min(BATCH_WORK / tier.cost, tier.batch + tier.drawn)
        count = int(min(max(batch, 1), tier.needed - tier.drawn))
        n_seeds = min(self.n_seeds(tier, count, thorough), 1 + count if tier.brief else MOST_SEEDS)
        rows = [one.assignment for one in settled]
        if tier.reverse:
            rows = [inverted(row, self.job.scene.count) for row in rows]
        table = np.array(rows) if rows else NONE_SETTLED
        seeds = Seeds(
            np.zeros(min(n_seeds, MOST_SEEDS)), self.sizes, self.pairs, self.matrices, table
        )
        done, work = self.run(tier, seeds, count)
        tier.drawn += done
        return seeds, work

    def hypothesis(self, tier: Tier, k: int) -> tuple[Floats, Rows, float]:
        """A seed's matrix, pairs and presence, from the template as it was given to the scene."""
        matrix, pairs = self.matrices[k], self.pairs[k, : self.sizes[k]]
        if tier.reverse:
            presence = min(tier.guess.presence * tier.scale**-self.job.scene.dims, 0.85)
            return np.linalg.inv(matrix), pairs[:, ::-1].copy(), presence
        return matrix @ tier.base.pose.matrix if tier.base else matrix, pairs, tier.guess.presence

    def _begin(self, tier: Tier, anchors: Rows, uses: Floats) -> None:
        pairing, guess = self.job.pairing, tier.guess
        own, other = self.planner.sides(tier.reverse)
        if tier.reverse:
            weights = np.full(own.count, pairing.weights.max())
            starts = np.zeros(own.count + 1, np.int32)
            pairing = Pairing(pairing.scene, pairing.template, weights, starts, pairing.listed)
        elif tier.base:
            pairing = pairing._replace(template=moved(pairing.template, tier.base.pose.matrix))
        else:
            pairing = self.planner.family.sampled(pairing, tier.scale)
        progress, self.n_streams = np.zeros(6, np.int64), self.n_streams + 1
        progress[DRAW] = 1000 * self.n_streams
        span = SPAN * other.diagonal / guess.low
        spans = own.diagonal > span and own.count * 3 < other.count
        spans &= guess.size == 2 and own.count <= 64 and guess.low == guess.high
        n_checks = 7 + 60 * min(guess.noise, 0.2) + 1.5 * math.log1p(other.count / 2000)
        n_checks = min(int(n_checks / guess.presence), MOST_CHECKS)
        n_tries = min(1 + int(tier.cost / TRY_WORK), MOST_TRIES)
        tier.state = pairing, Sampler(progress, anchors, uses, span * spans, n_tries, n_checks)


class CandidateSampling(Sampling):
    def start(self, tier: Tier) -> None:
        job, known = self.job, self.job.known
        anchors = np.arange(len(job.owners)) if known is None else job.pairing.starts[known[:, 0]]
        self._begin(tier, anchors.astype(np.int32), np.empty(0))

    def n_seeds(self, tier: Tier, count: int, thorough: bool) -> int:
        return 1 + count // (3 if thorough else 16)

    def run(self, tier: Tier, seeds: Seeds, count: int) -> tuple[int, int]:
        pairing, sampler = tier.state
        return sample_pairs(pairing, tier.guess, sampler, self.job.putative, seeds, count)


class PositionSampling(Sampling):
    def __init__(self, planner: Planner) -> None:
        super().__init__(planner)
        count = max(self.job.template.count, self.job.scene.count)
        checks, rows = np.empty((3, MOST_CHECKS, 3)), np.empty((6, count + 1), np.int32)
        samples, indexes = np.empty((BATCH, 4), np.int32), np.empty(BATCH, np.intp)
        self.space = Buffers(
            Checks(checks[0], checks[1], checks[2]),
            Rings(rows, np.zeros((5, 3, count + 64), np.float32)),
            Hypotheses(np.empty(17 * BATCH), samples, indexes, rows[5]),
        )
        self.zone = self._zone()
        self.uses: dict[tuple[bool, float, float], Floats] = {}

    def _zone(self) -> Zone:
        family, angle = self.planner.family, self.planner.family.options.max_angle
        if family.max_shift is None:
            return ANYWHERE if angle is None else ANYWHERE._replace(angle=angle)
        (low, high), turn = self.planner.scales, math.pi if angle is None else angle
        slope = high * (2 * math.sin(turn / 2) + family.leeway.stretch - 1) + (high - low) / 2
        return Zone(family.centre, family.target, (low + high) / 2, family.max_shift, slope, turn)

    def start(self, tier: Tier) -> None:
        """A sample that has failed at one scale is still fresh for another."""
        count, known = self.planner.sides(tier.reverse)[0].count, self.job.known
        if (key := (tier.reverse, tier.guess.low, tier.guess.handedness)) not in self.uses:
            self.uses[key] = np.zeros(count)
        anchors = np.arange(count, dtype=np.int32) if known is None else known[:, 0].copy()
        self._begin(tier, anchors, self.uses[key])

    def start_near(self, tier: Tier, best: Placement, effort: int) -> None:
        """Its samples are of the best's nodes, which a copy is likeliest to have."""
        if tier.overlap is LOOSE:
            return self.start(tier)
        nodes, known = pairs_of(best)[:, int(tier.reverse)].copy(), self.job.known
        uses = np.empty(self.planner.sides(tier.reverse)[0].count)
        uses.fill(0.5 if effort else 3.0)
        uses[nodes] = 0.0
        return self._begin(tier, nodes if known is None else known[:, 0].copy(), uses)

    def n_seeds(self, tier: Tier, count: int, thorough: bool) -> int:
        return int(count * (2 + tier.cost / SEED_WORK)) + 2

    def run(self, tier: Tier, seeds: Seeds, count: int) -> tuple[int, int]:
        (pairing, sampler), searched = tier.state, self.planner.sides(tier.reverse)[1]
        raster = searched.raster(tier.level)
        return scan(pairing, raster, tier.guess, self.zone, sampler, self.space, seeds, count)
