"""Placements with noisy values, missing nodes and missing edges.

Several levels of noise take turns to grow seeds, until a polished seed convinces or their work is
used up. Levels that are still in doubt then get the rest of the budget, the lowest first. One more
pass, at the noise that is then known, looks for rivals.
"""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np

from fastmatch.kernels.graphs.moves import Sowing
from fastmatch.matching.graphs.audit import audited
from fastmatch.matching.graphs.evidence import Fit, Scales
from fastmatch.matching.graphs.forecast import Forecast
from fastmatch.matching.graphs.improve import Grower
from fastmatch.matching.graphs.query import SLICE
from fastmatch.matching.graphs.trials import FEW_MISSING, Rung, Trial
from fastmatch.matching.verdict import CONVINCING, MAX_ALTERNATIVES
from fastmatch.model.inputs import Floats, Ints

#: The levels of noise that are tried, as shares of each attribute's spread. The last gets only
#: the first round: it would use up any budget.
LADDER = (0.004, 0.02, 0.06, 0.14, 0.3)
#: The work budget: so much, and so many looks at the graphs.
BUDGET, PASSES = 300_000_000, 1500
#: A seed that reaches this level is polished at once.
PROMISING = 2.0
#: A placement must hold this share of the template, or a third of that if that is MANY nodes: what
#: is left of a large sparse template lies in pieces, of which only the largest convince.
LEAST_SHARE, MANY = 0.3, 25
#: When turns are given, the work of a level that is covered counts this many times over.
HANDICAP = 6
#: Slack added in the search for rivals, root by root: of a whole placement, of one with nodes
#: missing, and for every occurrence.
WHOLE, PARTIAL, EVERY = (1.0, -1.5), (1.0, 0.0, 0.0, 0.0, 0.0, 0.0), (2.5,) * 8


class InexactSearch:
    """Finds the best placement and its rivals. `most` bounds how many are listed."""

    def __init__(self, scales: Scales, most: int) -> None:
        self.scales, self.query, self.most = scales, scales.query, most
        self.grower = Grower(scales, self.query.budget(BUDGET, PASSES))
        self.forecast = Forecast(scales)
        self.fits: list[Fit] = []
        order, spans = scales.by_degree, self.query.spans
        usable = (spans[order, 1] > spans[order, 0]) & (self.query.known[order] < 0)
        self.roots: list[int] = order[usable].tolist()
        shares = LADDER if scales.unknown.any() else LADDER[:1]
        self.rungs = [Rung(scales, self.forecast, share * scales.spread) for share in shares]

    def run(self) -> list[Fit]:
        """The best placement first. It may be unconvincing, and there may be none."""
        winner = self._first_placement()
        if not self._convinced():
            return self._ranked()[:1]
        self.grower.budget = max(self.grower.budget, self.query.work + BUDGET // 3)
        self.fits.append(self.grower.sharpened(self._ranked()[0]))
        if self.roots:
            self._rivals(winner)
        fits = _distinct(self._ranked())
        return [*fits, *islice(self.grower.variants(fits[0]), MAX_ALTERNATIVES)]

    def _ranked(self) -> list[Fit]:
        share = LEAST_SHARE * self.query.n_template
        large = [fit for fit in self.fits if fit.n_matched >= min(share, max(share / 3, MANY))]
        return sorted(large, key=lambda fit: -fit.evidence)

    def _convinced(self) -> bool:
        return any(fit.evidence > CONVINCING for fit in self._ranked())

    def _first_placement(self) -> Trial | None:
        """Search every level, then the doubtful ones again; return the trial that convinces."""
        for rung in self.rungs * bool(len(self.query.known_nodes)):
            self.fits.append(self.grower.polish(self.query.known, rung.noise, rung.weights))
        rungs = [rung for rung in self.rungs if self.roots and rung.headroom > 0]
        winner = self._take_turns({rung: rung.trials(self.roots) for rung in rungs})
        for rung in rungs:
            if not rung.doubtful or self._convinced():
                continue
            if rung is self.rungs[-1] and len(self.rungs) > 1:
                self.query.reach = float(rung.noise[self.scales.unknown].max())
            else:
                winner = self._take_turns({rung: rung.further_trials(self.roots)})
        return winner

    def _take_turns(self, turns: dict[Rung, Iterator[Trial]]) -> Trial | None:
        """Give each turn to the level with the least work."""
        while turns and not self._convinced() and not self.grower.spent:
            rung = min(turns, key=self._claim)
            trial = next(turns[rung], None)
            if trial is None:
                del turns[rung]
                if rung.seed is not None:  # pieces may convince together, though none does alone
                    self._polish(rung.seed, rung)
            elif self._convinces(rung, trial):
                return trial
        return None

    def _claim(self, rung: Rung) -> float:
        """The work of a level so far, and a guess at that of its first trial."""
        first = self.query.size * math.exp(min(rung.dip, 50.0))
        return (rung.work + first) * (HANDICAP if rung.covered else 1)

    def _convinces(self, rung: Rung, trial: Trial) -> bool:
        for peaks, seed in self._batches(rung, trial, 1):
            peak = peaks.max()
            if peak > PROMISING:
                self._polish(seed, rung)
                if self._convinced():
                    return True
            elif peak > rung.peak:
                rung.peak, rung.seed = peak, seed
        return False

    def _batches(
        self, rung: Rung, trial: Trial, enough: int, places: slice = slice(None)
    ) -> Iterator[tuple[Floats, Ints]]:
        """The level reached from each of some of the root's candidates, and their best seed."""
        query, grower, weights = self.query, self.grower, rung.weights._replace(bonus=trial.bonus)
        candidates, floor = grower.candidates(trial.root)[places], -math.log(query.n_scene)
        peaks = np.empty(len(candidates))
        while len(candidates) and rung.work < rung.allowance and not grower.spent:
            sowing, before = Sowing(trial.root, candidates, peaks, enough), query.work
            grower.follow(trial.root, trial.rank)
            n_tried, seed = grower.sow(weights, query.known, sowing, floor - trial.slack, SLICE)
            yield peaks[:n_tried], seed
            rung.work += query.work - before
            candidates, peaks = candidates[n_tried:], peaks[n_tried:]

    def _polish(self, seed: Ints, rung: Rung) -> None:
        if not any(_overlap(seed, fit.assignment) == 1 for fit in self.fits):
            self.fits.append(
                audited(self.scales, self.grower.polish(seed, rung.noise, rung.weights))
            )

    def _rivals(self, winner: Trial | None) -> None:
        """Search again at the noise now known, for better placements and for other occurrences."""
        best, least = self._ranked()[0], LADDER[0] * self.scales.spread
        rung = Rung(self.scales, self.forecast, np.maximum(1.2 * best.noise, least))
        extras: tuple[float, ...] = WHOLE if best.n_matched == self.query.n_template else PARTIAL
        if self.most > MAX_ALTERNATIVES + 1:
            rung.allowance, extras = BUDGET, EVERY
        first = winner or Trial(self.roots[0], rung.dip + 2, best.weights.bonus)
        slack = max(first.slack, min(rung.dip + 0.5, first.slack + 1))
        bonus = min(best.weights.bonus, FEW_MISSING)
        others = [Trial(root, 0, bonus) for root in self.roots[: len(extras)] if root != first.root]
        for trial, extra in zip([first, *others], extras, strict=False):
            for seed in self._seeds(rung, trial._replace(slack=slack + extra)):
                if all(self._challenges(seed, fit) for fit in self.fits):
                    self._polish(seed, rung)
                if self.grower.spent or len(self.fits) >= 2 * self.most:
                    return

    def _challenges(self, seed: Ints, fit: Fit) -> bool:
        """Whether a seed lies elsewhere than a placement, or in the same place and beats it."""
        if _overlap(seed, fit.assignment) <= 0.5:
            return True
        return self.scales.weigh(seed, fit.noise, fit.weights).evidence > fit.evidence + 1e-6

    def _seeds(self, rung: Rung, trial: Trial) -> Iterator[Ints]:
        """The promising seeds of one trial, best first."""
        peaks = np.concatenate([*(peaks for peaks, _ in self._batches(rung, trial, self.most)), []])
        rung.allowance = max(rung.allowance, rung.work + SLICE)
        promising = np.flatnonzero(peaks > PROMISING)
        for place in promising[np.argsort(-peaks[promising], kind="stable")][: self.most].tolist():
            for _, seed in self._batches(rung, trial, 1, slice(place, place + 1)):
                yield seed


def _overlap(assignment: Ints, other: Ints) -> float:
    """The share of an assignment's pairs that the other has too."""
    placed = assignment >= 0
    return float((placed & (assignment == other)).sum() / max(int(placed.sum()), 1))


def _distinct(ranked: list[Fit]) -> list[Fit]:
    """Leave out each placement that is mostly the same as a better one."""
    kept: list[Fit] = []
    for fit in ranked:
        if all(_overlap(fit.assignment, other.assignment) <= 0.5 for other in kept):
            kept.append(fit)
    return kept
