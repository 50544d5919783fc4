"""Placements with noisy values, missing nodes and missing edges.

A trial grows seeds from one template node at one assumed level of noise. Rounds of trials lower
the floor and add starting nodes, until a placement convinces or the rounds are over.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from fastmatch.kernels.graphs.gain import Weights
from fastmatch.kernels.graphs.moves import Sowing
from fastmatch.matching.graphs.evidence import Fit, Scales
from fastmatch.matching.graphs.forecast import Forecast
from fastmatch.matching.graphs.improve import Grower
from fastmatch.matching.graphs.query import SLICE
from fastmatch.matching.verdict import CONVINCING, MAX_ALTERNATIVES
from fastmatch.model.inputs import Floats, Ints

#: The levels of noise that are tried, as shares of each attribute's spread.
LADDER = (0.004, 0.02, 0.06, 0.14, 0.3)
#: For each round: how far the evidence may sink below that of a bare root, and how many roots.
ROUNDS = (
    (0.5, 1),
    (2.0, 3),
    (3.0, 6),
    (4.0, 8),
    (5.0, 8),
    (6.0, 8),
    (7.0, 8),
    (8.5, 8),
    (10.0, 8),
    (12, 8),
)
#: The log odds of a node: the first roots of a round expect few to be missing, the others many.
FEW_MISSING, MANY_MISSING, N_HOPEFUL = 2.2, 0.0, 2
#: The work of one level of noise, and of everything: so much, and so many looks at the graphs.
RUNG, RUNG_PASSES = 12_000_000, 150
BUDGET, PASSES = 300_000_000, 1000
#: A seed that reaches this level is worth polishing.
PROMISING = 2.0
#: A placement must hold this share of the template.
LEAST_SHARE = 0.3
#: By how much, for each node, a placement may be luckier than its forecast.
LUCK = 0.25
#: A level of noise joins the rounds when the slack is within this of the dip in its forecast.
EARLY = 1.0


@dataclass
class Rung:
    """One assumed level of noise, and the work left for it."""

    noise: Floats
    weights: Weights
    allowance: int
    dip: float = 0.0  # how far below a bare root's the evidence is forecast to sink
    peak: float = -math.inf  # the level of the best seed that was not promising
    seed: Ints | None = None  # that seed, until it is polished


class InexactSearch:
    """Finds the best placement and its rivals. `most` bounds how many are listed."""

    def __init__(self, scales: Scales, most: int) -> None:
        self.scales, self.query, self.most = scales, scales.query, most
        self.grower = Grower(scales, self.query.work + BUDGET + PASSES * self.query.size)
        self.fits: list[Fit] = []
        self.roots = self._roots()

    def run(self) -> list[Fit]:
        """The best placement first. It may be unconvincing, and there may be none."""
        slack = self._first_placement()
        if slack is None:
            return self._ranked()[:1]
        self.fits.append(self.grower.sharpened(self._ranked()[0]))
        self._rivals(slack)
        fits = [self.grower.filled(fit) for fit in _distinct(self._ranked())]
        return [*fits, *islice(self.grower.variants(fits[0]), MAX_ALTERNATIVES)]

    def _ranked(self) -> list[Fit]:
        large = [fit for fit in self.fits if fit.n_matched >= LEAST_SHARE * self.query.n_template]
        return sorted(large, key=lambda fit: -fit.evidence)

    def _convinced(self) -> bool:
        return any(fit.evidence > CONVINCING for fit in self._ranked())

    def _roots(self) -> list[int]:
        """Template nodes to start from: well connected, with rare labels, and with a candidate."""
        query = self.query
        n_candidates = query.spans[:, 1] - query.spans[:, 0]
        merit = np.diff(query.template.starts) + self.scales.label_gains[0] / 2
        order = np.argsort(-merit, kind="stable")
        return list(order[(n_candidates[order] > 0) & (query.known[order] < 0)].tolist())

    def _rung(self, estimate: Floats) -> Rung:
        noise = self.scales.noise(estimate)
        return Rung(noise, self.scales.weights(noise), RUNG + RUNG_PASSES * self.query.size)

    def _rungs(self) -> Iterator[Rung]:
        """The levels of noise at which a true placement could be told from chance."""
        scales, forecast = self.scales, Forecast(self.scales)
        for share in LADDER if scales.unknown.any() else LADDER[:1]:
            rung = self._rung(share * scales.spread)
            levels = forecast.levels(rung.weights)
            if levels.max() + LUCK * len(levels) < CONVINCING:
                return
            rung.dip = -levels[: levels.argmax() + 1].min() - math.log(self.query.n_scene)
            yield rung

    def _first_placement(self) -> float | None:
        """Run rounds until a placement convinces; return that round's slack."""
        rungs = list(self._rungs())
        if len(self.query.known_nodes):
            self.fits += [
                self.grower.polish(self.query.known, one.noise, one.weights) for one in rungs
            ]
        for number, (slack, n_roots) in enumerate(ROUNDS):
            if not self._convinced():
                self._round(rungs, slack, self._round_roots(number, n_roots))
            if number % 3 == 0 and number:
                self._polish_leftovers(rungs)
            if self._convinced():
                return slack
        return None

    def _round_roots(self, number: int, n_roots: int) -> list[int]:
        """The best roots, then others in rotation: any of them may be missing."""
        hopeful, others = self.roots[:N_HOPEFUL], self.roots[N_HOPEFUL:]
        turn = sum(count - N_HOPEFUL for _, count in ROUNDS[1:number]) % max(len(others), 1)
        return (hopeful + others[turn:] + others[:turn])[:n_roots]

    def _round(self, rungs: list[Rung], slack: float, roots: list[int]) -> None:
        for place, root in enumerate(roots):
            for rung in rungs:
                if rung.allowance <= 0 or slack < rung.dip - EARLY or self.grower.spent:
                    continue
                bonus = FEW_MISSING if place < N_HOPEFUL else MANY_MISSING
                if place >= N_HOPEFUL and slack < rung.dip:
                    continue
                for peaks, seed in self._trial(rung, root, slack, bonus, 1):
                    peak = peaks.max()
                    if peak > PROMISING:
                        self._polish(seed, rung)
                        if self._convinced():
                            return
                    elif peak > rung.peak:
                        rung.peak, rung.seed = peak, seed

    def _polish_leftovers(self, rungs: list[Rung]) -> None:
        """Pieces of a template may convince together, though none does alone."""
        for rung in rungs:
            if rung.seed is not None and not self._convinced():
                self._polish(rung.seed, rung)
                rung.seed = None

    def _trial(
        self,
        rung: Rung,
        root: int,
        slack: float,
        bonus: float,
        enough: int,
        places: slice = slice(None),
    ) -> Iterator[tuple[Floats, Ints]]:
        """Go through the root's candidates in batches: the level that each reached, and the best seed."""
        query, weights = self.query, rung.weights._replace(bonus=bonus)
        candidates, floor = self.grower.candidates(root)[places], -math.log(query.n_scene) - slack
        peaks = np.empty(len(candidates))
        while len(candidates) and rung.allowance > 0 and not self.grower.spent:
            sowing, before = Sowing(root, candidates, peaks, enough), query.work
            n_tried, seed = self.grower.sow(weights, query.known, sowing, floor, SLICE)
            yield peaks[:n_tried], seed
            rung.allowance -= query.work - before
            candidates, peaks = candidates[n_tried:], peaks[n_tried:]

    def _polish(self, seed: Ints, rung: Rung) -> None:
        if not any(_overlap(seed, fit.assignment) == 1 for fit in self.fits):
            self.fits.append(self.grower.polish(seed, rung.noise, rung.weights))

    def _rivals(self, slack: float) -> None:
        """Search again at the noise now known, for better placements and for other occurrences."""
        best = self._ranked()[0]
        rung = self._rung(np.maximum(1.2 * best.noise, LADDER[0] * self.scales.spread))
        whole = best.n_matched == self.query.n_template
        if self.most > MAX_ALTERNATIVES + 1:
            rung.allowance, slack, whole = BUDGET, slack + 1, False
        for place, root in enumerate(self.roots[: 2 if whole else 6]):
            for seed in self._seeds(
                rung, root, slack + (place == 0), min(best.weights.bonus, FEW_MISSING)
            ):
                if all(_overlap(seed, fit.assignment) <= 0.5 for fit in self.fits):
                    self._polish(seed, rung)
                if self.grower.spent or len(self.fits) >= 2 * self.most:
                    return

    def _seeds(self, rung: Rung, root: int, slack: float, bonus: float) -> Iterator[Ints]:
        """The promising seeds from one root, best first."""
        batches = [peaks for peaks, _ in self._trial(rung, root, slack, bonus, self.most)]
        peaks = np.concatenate([*batches, []])
        rung.allowance = max(rung.allowance, 0) + RUNG // 4
        promising = np.flatnonzero(peaks > PROMISING)
        for place in promising[np.argsort(-peaks[promising], kind="stable")][: self.most].tolist():
            for _, seed in self._trial(rung, root, slack, bonus, 1, slice(place, place + 1)):
                yield seed


def _overlap(assignment: Ints, other: Ints) -> float:
    """The share of an assignment's pairs that the other has too."""
    placed = assignment >= 0
    return np.count_nonzero(placed & (assignment == other)) / max(np.count_nonzero(placed), 1)


def _distinct(ranked: list[Fit]) -> list[Fit]:
    """Leave out each placement that is mostly the same as a better one."""
    kept: list[Fit] = []
    for fit in ranked:
        if all(_overlap(fit.assignment, other.assignment) <= 0.5 for other in kept):
            kept.append(fit)
    return kept
