"""Which seeds to grow next, at one assumed level of noise."""

import math
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastmatch.matching.graphs.evidence import Scales
from fastmatch.matching.graphs.forecast import Forecast
from fastmatch.matching.verdict import CONVINCING
from fastmatch.model.inputs import Floats, Ints

#: The work for one level of noise: so much, and so many looks at the graphs. The first part is
#: for a template that is all there, and the second for one from which much is missing.
FIRST, FIRST_PASSES = 12_000_000, 60
SECOND, SECOND_PASSES = 4_000_000, 20
#: The headroom that earns the second part once over.
SPARE = 40.0
#: The log odds of a node being in the scene, when few are missing and when many are.
FEW_MISSING, MANY_MISSING = 2.2, 0.2
#: Slack past the forecast dip, in the first part.
RISING = (-1.0, 0.5, 1.5, 2.5)
#: The sum of the restarts' chances at which a level has had a fair search, and at which it stops.
FAIR, AMPLE = 5.0, 9.0
#: With edges between this share of a template's pairs, every plan opens with the same nodes.
DENSE = 0.75
#: By how much, for each node, a placement may be luckier than its forecast.
LUCK = 0.25


class Trial(NamedTuple):
    """Growth from every candidate of one template node."""

    root: int
    slack: float  # how far the evidence may sink below that of a bare root
    bonus: float
    rank: Ints | None = None  # breaks ties in the order; None plans for short cycles


class Restart(NamedTuple):
    """A kind of trial for a template from which much is missing."""

    margin: float  # slack past the forecast dip
    bonus: float
    planned: bool  # short cycles first, once from each root; otherwise in a random order
    share: float  # of the work
    chance: float  # roughly, that one trial sees a template of which half is missing


#: Slack buys chances dearly, so most of the work goes to many trials with little of it.
RESTARTS = (
    Restart(0.5, FEW_MISSING, True, 1.0, 0.02),
    Restart(2.0, MANY_MISSING, True, 1.0, 0.05),
    Restart(3.5, MANY_MISSING, True, 1.0, 0.12),
    Restart(3.0, FEW_MISSING, True, 0.7, 0.05),
    Restart(2.0, MANY_MISSING, False, 0.6, 0.05),
    Restart(3.5, MANY_MISSING, False, 1.0, 0.15),
    Restart(5.0, MANY_MISSING, False, 0.5, 0.25),
    Restart(6.5, MANY_MISSING, False, 0.2, 0.3),
)
#: Without numbers, evidence comes from cycles alone, and one lost edge costs much slack.
STRUCTURAL = tuple(Restart(margin, FEW_MISSING, True, 1.0, 0.1) for margin in (3.5, 5.0, 6.5))


class Rung:
    """One assumed level of noise: its forecast, its trials, and its best seed so far."""

    def __init__(self, scales: Scales, forecast: Forecast, estimate: Floats) -> None:
        self.noise = scales.noise(estimate)
        self.weights = scales.weights(self.noise)
        self.size, self.n_template = scales.query.size, scales.query.n_template
        levels = forecast.levels(self.weights)
        lowest = levels[: levels.argmax() + 1].min()
        #: How far below a bare root's the evidence of a true placement should sink.
        self.dip = max(-lowest - math.log(scales.query.n_scene), 0.0)
        #: How much of its evidence a true placement could lose, and still convince.
        self.headroom = levels.max() + LUCK * len(levels) - CONVINCING
        #: Whether a placement could lose much, and still convince.
        self.survives_losses = forecast.with_half_missing(self.weights, levels[-1]) > CONVINCING
        #: The work so far, and that of the first part.
        self.work = self.hard = 0
        self.allowance: float = FIRST + FIRST_PASSES * self.size
        #: Whether a true placement with nothing missing would probably have been seen by now.
        self.covered = False
        #: How many times one with half missing would have been.
        self.chances = 0.0
        self.counts: Counter[Restart] = Counter()
        #: Chances fall with the dip, and in a large template, which convinces on thinner evidence.
        self.ease = math.exp(-self.dip / 4) * min(30 / self.n_template, 1.0) ** 0.4
        dense = len(forecast.links) > DENSE * self.n_template**2 / 2
        self.kinds = [kind for kind in RESTARTS if not (kind.planned and dense)]
        if not len(self.noise):
            self.kinds = [
                *(kind._replace(chance=kind.chance / 8) for kind in self.kinds),
                *STRUCTURAL,
            ]
            self.survives_losses |= bool(self.headroom > SPARE / 4)
        #: The best seed that was not worth polishing at once, and its level.
        self.seed: Ints | None = None
        self.peak = -math.inf

    @property
    def doubtful(self) -> bool:
        """Whether a convincing placement, whole or not, could well have been overlooked."""
        return not self.covered or (self.survives_losses and self.chances < FAIR)

    def trials(self, roots: list[int]) -> Iterator[Trial]:
        """The first round. The caller adds each trial's work to `work` before it asks for more."""
        yield from self._rising(roots)
        if self.covered:
            self.hard = self.work
            # The more evidence a template has to spare, the more of it can be missing.
            worth = min(max(self.headroom / SPARE, 0.5), 6.0)
            self.allowance = 2 * self.hard + int(worth * SECOND) + SECOND_PASSES * self.size
            yield from self._restarts(roots, AMPLE if len(self.noise) else math.inf)

    def further_trials(self, roots: list[int]) -> Iterator[Trial]:
        """The second round, which lasts until the level is no longer doubtful."""
        self.allowance = math.inf
        if not self.covered:
            yield from self._rising(roots)
            self.hard = self.work
        if self.doubtful:
            yield from self._restarts(roots, FAIR)

    def _rising(self, roots: list[int]) -> Iterator[Trial]:
        for margin in RISING:
            for root in roots[: 1 + (margin > 0)]:
                yield Trial(root, self.dip + margin, FEW_MISSING)
                if self.work >= self.allowance:
                    return
                self.covered |= margin == RISING[-1]

    def _restarts(self, roots: list[int], enough: float) -> Iterator[Trial]:
        """Any root may be missing, or its first neighbours, so try many in many orders."""
        spent = {
            kind: self.hard * math.exp(kind.margin - 2) / 16 / kind.share
            for kind in self.kinds
            if kind.margin <= 2 + self.headroom / 2
        }
        while spent and self.work < self.allowance and self.chances < enough:
            kind, before = min(spent, key=spent.__getitem__), self.work
            number = self.counts[kind]
            if number >= len(roots) * (1 if kind.planned else 3):
                del spent[kind]
                continue
            root = roots[number if kind.planned else int(len(roots) * self.rng.random() ** 2)]
            rank = None if kind.planned else self.rng.permutation(self.n_template)
            yield Trial(root, self.dip + kind.margin, kind.bonus, rank)
            spent[kind] += (self.work - before) / kind.share
            if self.work < self.allowance:
                self.counts[kind] += 1
                self.chances += kind.chance * self.ease

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(0)
