"""Which guesses at the scale, the noise and the overlap are worth a stream of hypotheses.

The figures here decide only the order and the length of the search, never the evidence.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any, NamedTuple

from fastmatch.kernels.geometry.frames import Guess
from fastmatch.kernels.geometry.samples import RESOLVED
from fastmatch.kernels.geometry.scan import CROWDED
from fastmatch.matching.driver import EXTRA_WORK, Stream, draws_needed
from fastmatch.matching.geometry.refinement import Refiner
from fastmatch.matching.geometry.side import Index
from fastmatch.matching.verdict import Placement

USUAL_NOISE, NOISE_STEP = 0.04, 2.5
"""Levels of noise, in spacings, are the first times a power of the second."""
FINEST, REQUIRED_NOISE, NOISIEST = 0.002, 0.12, 0.3
LISTED_NOISE = 0.01, 0.05, 0.003
"""With candidates, the levels are these shares of the scene's radius."""
MOST_DRAWS, FIRST_WORK = 1000, 220_000
Scales = tuple[float, float]


class Overlap(NamedTuple):
    """A guess that a `part` of the sampled side lies over the other, with this `presence` there."""

    presence: float
    part: float
    prior: float
    required: bool


WHOLE = Overlap(0.8, 1.0, 1.0, True)
OVERLAPS = (
    WHOLE,
    Overlap(0.4, 1.0, 0.4, True),
    Overlap(0.15, 1.0, 0.1, False),
    Overlap(0.6, 0.1, 0.1, False),
)
LISTED_OVERLAPS = (
    Overlap(0.2, 1.0, 1.0, True),
    Overlap(0.03, 1.0, 1.0, True),
    Overlap(0.008, 1.0, 0.3, False),
)


@dataclass(slots=True, eq=False, kw_only=True)
class Tier(Stream):
    """A stream of minimal samples. If `reverse`, they are the scene's, sought in the template."""

    guess: Guess
    overlap: Overlap
    reverse: bool
    level: float  # the noise that its raster suits
    batch: int  # the draws to make at first
    brief: bool = False  # only its best few hypotheses are refined
    base: Placement | None = None  # if the samples are of the template as this moves it
    state: Any = None

    @property
    def scale(self) -> float:
        return math.sqrt(self.guess.low * self.guess.high)

    @property
    def noise_in_scene(self) -> float:
        return self.guess.noise / self.scale if self.reverse else self.guess.noise


def facing(scales: Scales, reverse: bool) -> Scales:
    return (1 / scales[1], 1 / scales[0]) if reverse else scales


class Planner:
    """Lengths are in the units of the side that is searched."""

    def __init__(self, refiner: Refiner, hands: tuple[float, ...]) -> None:
        job, family = self.job, self.family = refiner.job, refiner.family
        self.noise, self.hands, self.least_share = refiner.noise, hands, refiner.least_share
        self.dims, self.listed = job.scene.dims, len(job.owners)
        self.size, spread = self.dims + (family.leeway.stretch > 1), family.leeway.spread
        self.scales = family.scales[0] / spread, family.scales[1] * spread
        limited = family.max_shift is not None or refiner.options.max_angle is not None
        self.one_way = limited or job.sky or len(job.pairing.listed) > 0
        self.reverse = job.template.count > job.scene.count and not self.one_way

    def sides(self, reverse: bool) -> tuple[Index, Index]:
        """The side that samples are drawn from, and the side that is searched."""
        job = self.job
        return (job.scene, job.template) if reverse else (job.template, job.scene)

    def first(self) -> list[Tier]:
        if self.scales[0] < self.scales[1] or self.listed:
            return []
        scales, reverse = facing(self.scales, self.reverse), self.reverse
        noise = self._given(scales[0], reverse) or rung(USUAL_NOISE * min(scales[0], 1.0))
        tiers = [self.tier(scales, noise, WHOLE, hand, reverse, 4) for hand in self.hands]
        for tier in tiers:  # cheap draws are made at once, and then count towards the rivals
            tier.batch = min(
                int(FIRST_WORK / tier.cost), int(0.8 * self.sides(reverse)[0].count) - 6, 10
            )
            tier.needed = max(tier.needed, tier.batch)
        return tiers

    def everything(self) -> list[Tier]:
        tiers: list[Tier] = []
        own, other = self.sides(self.reverse)
        for scales in self.octaves():
            if self.listed:
                tiers += self._listed_tiers(scales)
                continue
            tiers += self._tiers(scales, OVERLAPS, self.reverse)
            if not self.one_way and scales[0] < 0.7:
                # The sampled side may be a deeper survey, so that few of its nodes have partners.
                # Where the two overlap, the other side's nodes then mostly have.
                part = min(own.count * scales[1] ** self.dims / other.count, 1.0)
                deeper = Overlap(0.5, part, 1.0, False)
                tiers += self._tiers(facing(scales, True), (deeper,), not self.reverse)
        return tiers

    def step(self, scale: float) -> float:
        """A factor of 2; less where a sample's cost, or a wide frame's shape, changes faster."""
        width = self.job.template.diagonal * scale / (self.job.scene.tree.sphere or math.inf)
        return min(max(1 + 0.2 / (width**2 + 1e-9), 1.12), 1.5 if self.size > self.dims else 2.0)

    def octaves(self) -> list[Scales]:
        """The scales allowed, in the ranges that one stream can cover."""
        low, high = self.scales
        if self.listed and not self.job.sky:
            return [(low, high)]
        edges = [low]
        step = self.step(0.0)
        if 4 * low < high and low * step**0.5 < 1 / 1.2:  # one part is then round equal densities
            edges.append(step ** (0.5 - math.floor(math.log(step**0.5 / low / 1.2, step))))
        while len(edges) < 2 or edges[-1] < high:
            edge = edges[-1] * self.step(edges[-1])
            edges.append(edge if edge * 1.05 < high else high)
        return [facing(scales, self.reverse) for scales in pairwise(edges)]

    def _given(self, scale: float, reverse: bool) -> float | None:
        return self.noise and self.noise * (scale if reverse else 1.0)

    def _listed_tiers(self, scales: Scales) -> Iterator[Tier]:
        levels = [self.noise] if self.noise else [x * self.job.scene.radius for x in LISTED_NOISE]
        for overlap, noise, hand in product(LISTED_OVERLAPS, levels, self.hands):
            if overlap.presence * self.listed > self.size or overlap is LISTED_OVERLAPS[0]:
                tier = self.tier(scales, noise, overlap, hand, False)
                tier.prior *= 0.2 if noise < levels[0] else 1.0
                yield tier

    def _tiers(
        self, scales: Scales, overlaps: tuple[Overlap, ...], reverse: bool
    ) -> Iterator[Tier]:
        """Each level of noise, with each overlap that could convince at it and no coarser one."""
        (own, other), scale = self.sides(reverse), math.sqrt(scales[0] * scales[1])
        given, prior = self._given(scale, reverse), self._scale_prior(scales, own, other)
        usual, widest = min(scale, 1.0), min(scale * own.sparsest, other.sparsest)
        reach = math.exp(self.job.feature_gain / self.dims) * min(widest, 1.2 * scale)
        top = rung(NOISIEST * min(reach, 1.5 * scale), math.floor)
        n_levels = int(math.log(top / (FINEST * min(usual, 3 * other.densest)), NOISE_STEP)) + 1
        levels = [given] if given else [rung(top / NOISE_STEP**k) for k in range(max(n_levels, 1))]
        for overlap in overlaps:
            share = overlap.presence * overlap.part
            hopeless = not overlap.required and own.count * share < self.size + 3
            if overlap is not WHOLE and (hopeless or share < 0.9 * self.least_share):
                continue
            coarser, forecast = -math.inf, self._forecast(own, other, overlap)
            for noise in levels:
                spacing = min(max(usual, noise / 0.1), widest if scale < 1 else other.sparsest)
                finest = noise == levels[-1] and not given
                margin = forecast(noise / spacing / (100 if finest else 1.7))
                # A level is needed if a copy convinces at it, unless a coarser one finds that too.
                plain = forecast(noise / spacing)
                needed = noise < REQUIRED_NOISE * spacing and (
                    overlap is WHOLE or (plain > -2 and (coarser < 3 or noise > 0.03 * usual))
                )
                if margin < (-6 if given or needed else 4) and not (
                    overlap is WHOLE and (given or noise < 0.05 * usual)
                ):
                    continue
                coarser = plain if noise < REQUIRED_NOISE * spacing else -math.inf
                weight = 1.0 if given else _noise_prior(noise, scale, other)
                for hand in self.hands:
                    tier = self.tier(scales, noise, overlap, hand, reverse)
                    tier.prior *= prior * weight * (1.0 if margin > 0 else 0.3)
                    tier.required &= prior > 0.05 and bool(given or needed)
                    if tier.required or plain > 0 or tier.cost < EXTRA_WORK:  # or only luck pays
                        yield tier
                if margin > 15 and noise < 0.06 * min(usual, 3 * other.densest) * overlap.presence:
                    break  # a finer level would find nothing that this one misses

    def _scale_prior(self, scales: Scales, own: Index, other: Index) -> float:
        """A template is seldom much denser or wider than its scene; often as dense or wide."""
        if self.scales[1] < 2.5 * self.scales[0]:
            return 1.0
        low, high = (scale * own.diagonal / (other.diagonal or 1) for scale in scales)
        as_dense = any(scales[0] < 1.3 * spacing < 1.45 * scales[1] for spacing, _ in other.strata)
        alike = 4.0 if as_dense or (low < 1.1 and high > 0.8) else 1.0
        return float(
            alike * min(scales[1] / other.densest**0.5, 1.0) ** 3 * (0.2 if low > 1 else 1)
        )

    def _forecast(self, own: Index, other: Index, overlap: Overlap) -> Callable[[float], float]:
        """The evidence expected of such a copy, as a function of its noise in spacings."""
        job, count, max_shift = self.job, own.count * overlap.part, self.family.max_shift
        share = 1.0 if overlap is WHOLE else min(1.3 * overlap.presence, 0.95)
        entropy = -share * math.log(share) - (1 - share) * math.log(1 - share + 1e-12)
        places = other.count if job.known is None else 1.0
        places = places if max_shift is None else min(places, 1 + (2 * max_shift) ** self.dims)
        n_checks, dims = count * share - self.size, self.dims
        rest = n_checks * (0.5 * min(count * share / other.count, 1.0) + 0.3)
        rest += self.size * job.feature_gain - count * entropy - math.log(places) - 4
        gain = job.feature_gain + 3.0 * job.segments
        return lambda noise: rest + n_checks * max(gain - dims * math.log(4.13 * noise), 0.0)

    def tier(
        self,
        scales: Scales,
        noise: float,
        overlap: Overlap,
        hand: float,
        reverse: bool,
        draws: int = 0,
    ) -> Tier:
        (own, other), size, (stretch, bend, _) = (
            self.sides(reverse),
            self.size,
            self.family.leeway,
        )
        presence, bar = overlap.presence, 0.2 / (1 + (noise / (0.05 * other.strata[-1][0])) ** 5)
        bend, bar = bend * (1.6 if self.listed else 1.0), bar / stretch**3
        guess = Guess(size, noise, presence, scales[0], scales[1], stretch, hand, bend, bar)
        if self.listed:
            success, cost = 0.5 * presence, 3.0 * self.listed + 200 * 4**size
        else:
            success = overlap.part * (0.8 if stretch == 1 else 0.6)
            success /= 1 + 3 * min(noise / min(scales[1], other.strata[-1][0]), 0.3)
            present, known = max(presence * own.count, size), self.job.known is not None
            for k in range(known, size):
                success *= (present - k) / (own.count - k)
            cost = 5000 + (1 if known else other.count) * cost_of_anchor(guess, other)
        needed = draws or min(draws_needed(success), MOST_DRAWS)
        return Tier(
            overlap.prior, success, cost, needed, overlap.required,
            guess=guess, overlap=overlap, reverse=reverse, level=noise * stretch,
            batch=24 if self.listed else 1,
        )  # fmt: skip


def cost_of_anchor(guess: Guess, searched: Index) -> float:
    """The mean work of laying a sample's first node on one node."""
    side, dims, total = max(0.7 * guess.high, RESOLVED * guess.noise), searched.dims, 3.0
    far = side * guess.stretch + 3 * guess.noise
    near = max(side * guess.low / guess.high / guess.stretch - 3 * guess.noise, 0.0)
    for spacing, share in searched.strata:
        if guess.noise < CROWDED * spacing or spacing == searched.strata[-1][0]:
            ring = min((dims + 1) * (far**dims - near**dims) / spacing**dims, searched.count)
            around = min((dims + 1) * (far / spacing + 2) ** dims, searched.count)
            total += share * (
                20 + around / 3 + (ring + ring ** (guess.size - 1) / 4) * 30 / guess.presence
            )
    return total


def _noise_prior(noise: float, scale: float, searched: Index) -> float:
    """Cauchy in its logarithm, about the usual share of the spacing."""
    return sum(
        share / (1 + (math.log(noise / (USUAL_NOISE * min(scale, spacing))) / 1.2) ** 2)
        for spacing, share in searched.strata
    )


def rung(noise: float, whole: Callable[[float], int] = round) -> float:
    """The nearest level, so that tiers share their rasters."""
    return float(USUAL_NOISE * NOISE_STEP ** whole(math.log(noise / USUAL_NOISE, NOISE_STEP)))
