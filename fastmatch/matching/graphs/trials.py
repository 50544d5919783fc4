"""Which seeds to grow next, at one assumed level of noise."""

import math
from collections.abc import Iterator
from itertools import count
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
#: Slack past the forecast dip. In the first part it rises; in the second each gets equal work.
RISING = (-1.0, 0.5, 1.5, 2.5)
LEVELS = (2.0, 3.5, 5.0, 6.5)
#: The most trials at one of LEVELS, for each template node and in all.
PER_NODE, MOST = 3, 150
#: The log odds of a node being in the scene, when few are missing and when many are.
FEW_MISSING, MANY_MISSING = 2.2, 0.2
#: By how much, for each node, a placement may be luckier than its forecast.
LUCK = 0.25


class Trial(NamedTuple):
    """Growth from every candidate of one template node."""

    root: int
    slack: float  # how far the evidence may sink below that of a bare root
    bonus: float
    rank: Ints | None = None  # breaks ties in the order; None plans for short cycles


class Rung:
    """One assumed level of noise: its forecast, its trials, and its best seed so far."""

    def __init__(self, scales: Scales, forecast: Forecast, estimate: Floats) -> None:
        self.noise = scales.noise(estimate)
        self.weights = scales.weights(self.noise)
        self.size = scales.query.size
        levels = forecast.levels(self.weights)
        lowest = levels[: levels.argmax() + 1].min()
        #: How far below a bare root's the evidence of a true placement should sink.
        self.dip = max(-lowest - math.log(scales.query.n_scene), 0.0)
        #: How much of its evidence a true placement could lose, and still convince.
        self.headroom = levels.max() + LUCK * len(levels) - CONVINCING
        self.work, self.allowance = 0, FIRST + FIRST_PASSES * self.size
        #: Whether a true placement with nothing missing would probably have been seen by now.
        self.covered = False
        #: The best seed that was not worth polishing at once, and its level.
        self.seed: Ints | None = None
        self.peak = -math.inf

    def trials(self, roots: list[int], n_template: int) -> Iterator[Trial]:
        """The caller adds each trial's work to `work` before it asks for the next."""
        for margin in RISING:
            for root in roots[: 1 + (margin > 0)]:
                yield Trial(root, self.dip + margin, FEW_MISSING)
                if self.work >= self.allowance:
                    return
                self.covered |= margin == RISING[-1]
        hard = self.work
        # The more evidence a template has to spare, the more of it can be missing and yet be found.
        worth = min(max(self.headroom / SPARE, 0.5), 6.0)
        self.allowance = 2 * hard + int(worth * SECOND) + SECOND_PASSES * self.size
        yield from self._restarts(roots, n_template, hard / 4)

    def _restarts(self, roots: list[int], n_template: int, cost: float) -> Iterator[Trial]:
        """Any root may be missing, or its first neighbours, so try many in many orders."""
        rng = np.random.default_rng(0)
        margins = [one for one in LEVELS if one <= LEVELS[0] + self.headroom / 2]
        spent = {margin: cost * math.exp(margin - LEVELS[0]) / 4 for margin in margins}
        counters = {margin: count() for margin in margins}
        while spent and self.work < self.allowance:
            margin = min(spent, key=spent.__getitem__)
            number, before = next(counters[margin]), self.work
            root = roots[int(len(roots) * rng.random() ** 2)]
            rank = rng.permutation(n_template) if number % 2 else None
            yield Trial(root, self.dip + margin, MANY_MISSING if number % 4 else FEW_MISSING, rank)
            spent[margin] += self.work - before
            if number >= min(PER_NODE * n_template, MOST):
                del spent[margin]
