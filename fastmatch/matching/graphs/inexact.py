"""Placements with noisy values, missing nodes and missing edges.

A trial grows seeds from one template node at one assumed level of noise. Rounds of trials lower
the floor and add starting nodes, until a placement convinces or the rounds are over.
"""

import math
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from fastmatch.kernels.graphs.gain import Weights
from fastmatch.kernels.graphs.moves import Sowing
from fastmatch.matching.graphs.evidence import Fit, Scales
from fastmatch.matching.graphs.improve import Grower
from fastmatch.matching.verdict import CONVINCING, MAX_ALTERNATIVES
from fastmatch.model.inputs import Floats, Ints

#: The levels of noise that are tried, as shares of each attribute's spread.
LADDER = (0.004, 0.02, 0.07, 0.18, 0.4)
#: For each round: how far the evidence may sink below that of a bare root, and how many roots.
ROUNDS = ((0.5, 1), (2.0, 2), (3.5, 4), (5.0, 8), (6.5, 12), (8.0, 12), (10.0, 12))
#: The work of one trial, and of them all: so much, and so many looks at every node and edge.
TRIAL, TRIAL_PASSES = 2_000_000, 20
BUDGET, PASSES = 400_000_000, 400
#: A seed that reaches this level is worth polishing.
PROMISING = 0.0
#: A placement must hold this share of the template.
LEAST_SHARE = 0.3


class Rung(NamedTuple):
    """One assumed level of noise."""

    noise: Floats
    weights: Weights


class InexactSearch:
    """Finds the best placement and its rivals. `most` bounds how many are listed."""

    def __init__(self, scales: Scales, most: int) -> None:
        self.scales, self.query, self.most = scales, scales.query, most
        self.grower = Grower(scales, self.query.work + BUDGET + PASSES * self.query.size)
        self.fits: list[Fit] = []
        self.roots = self._roots()

    def run(self) -> list[Fit]:
        slack = self._first_placement()
        if slack is not None:
            self._rivals(slack)
        fits = sorted(self._large_fits(), key=lambda fit: -fit.evidence)
        if slack is None:
            return fits[:1]
        fits = [self.grower.filled(fit) for fit in _distinct(fits)]
        return [*fits, *islice(self.grower.variants(fits[0]), MAX_ALTERNATIVES)]

    def _large_fits(self) -> list[Fit]:
        least = LEAST_SHARE * self.query.n_template
        return [fit for fit in self.fits if fit.n_matched >= least]

    def _convinced(self) -> bool:
        return any(fit.evidence > CONVINCING for fit in self._large_fits())

    def _roots(self) -> list[int]:
        """Template nodes to start from: well connected, with rare labels, and with a candidate."""
        query = self.query
        n_candidates = query.spans[:, 1] - query.spans[:, 0]
        merit = np.diff(query.template.starts) + self.scales.label_gains[0] / 2
        order = np.argsort(-merit, kind="stable")
        return list(order[(n_candidates[order] > 0) & (query.known[order] < 0)].tolist())

    def _rungs(self) -> list[Rung]:
        scales = self.scales
        shares = LADDER if scales.unknown.any() else LADDER[:1]
        noises = [scales.noise(share * scales.spread) for share in shares]
        return [Rung(noise, scales.weights(noise)) for noise in noises]

    def _first_placement(self) -> float | None:
        """Run rounds until a placement convinces; return that round's slack."""
        rungs = self._rungs()
        if len(self.query.known_nodes):
            self.fits += [self.grower.polish(self.query.known, *rung) for rung in rungs]
            if self._convinced():
                return ROUNDS[1][0]
        live = list(range(len(rungs)))
        runner_up = -math.inf
        for slack, n_roots in ROUNDS:
            best = (runner_up, None, None)
            for level in list(live):
                rung, n_cut = rungs[level], 0
                for root in self.roots[:n_roots]:
                    peaks, seed = self._trial(rung, root, slack, 1)
                    peak = peaks.max(initial=-math.inf)
                    if peak > PROMISING:
                        self._polish(seed, rung)
                        if self._convinced():
                            return slack
                    elif peak > best[0]:
                        best = (peak, seed, rung)
                    if self.grower.spent:
                        return None
                    n_cut += len(peaks) < len(self.grower.candidates(root))
                    if n_cut >= 2:
                        live.remove(level)
                        break
            if best[1] is not None:
                runner_up = best[0]
                self._polish(best[1], best[2])
                if self._convinced():
                    return slack
        return None

    def _trial(
        self, rung: Rung, root: int, slack: float, enough: int, first: int = 0, stop=None
    ) -> tuple[Floats, Ints]:
        """The level reached from each of the root's candidates that was tried, and the best seed."""
        query = self.query
        candidates = self.grower.candidates(root)[first:stop]
        sowing = Sowing(root, candidates, np.empty(len(candidates)), enough)
        floor = -math.log(query.n_scene) - slack
        allowance = TRIAL + TRIAL_PASSES * query.size
        n_tried, seed = self.grower.sow(rung.weights, query.known, sowing, floor, allowance)
        return sowing.peaks[:n_tried], seed

    def _polish(self, seed: Ints, rung: Rung) -> None:
        if not any(_overlap(seed, fit.assignment) == 1 for fit in self.fits):
            self.fits.append(self.grower.polish(seed, *rung))

    def _rivals(self, slack: float) -> None:
        """Search again at the noise now known, for better placements and for other occurrences."""
        best = max(self._large_fits(), key=lambda fit: fit.evidence)
        noise = self.scales.noise(np.maximum(1.3 * best.noise, LADDER[0] * self.scales.spread))
        rung = Rung(noise, self.scales.weights(noise))
        n_roots = 2 if best.n_matched == self.query.n_template else 6
        for root in self.roots[:n_roots]:
            for seed in self._seeds(rung, root, slack + 1.5):
                if all(_overlap(seed, fit.assignment) <= 0.5 for fit in self.fits):
                    self._polish(seed, rung)
                if self.grower.spent or len(self.fits) >= 2 * self.most:
                    return

    def _seeds(self, rung: Rung, root: int, slack: float) -> Iterator[Ints]:
        """Every promising seed from one root, best first."""
        peaks, _ = self._trial(rung, root, slack, 4 * self.most)
        promising = np.flatnonzero(peaks > PROMISING)
        for place in promising[np.argsort(-peaks[promising], kind="stable")][: self.most].tolist():
            yield self._trial(rung, root, slack, 1, place, place + 1)[1]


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
