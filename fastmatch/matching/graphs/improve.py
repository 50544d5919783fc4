"""From a seed to the best placement near it, and the variants that tie with that."""

import math
from collections.abc import Iterator

import numpy as np

from fastmatch.kernels.graphs.gain import Weights
from fastmatch.kernels.graphs.grow import RANK, Limits, Trail
from fastmatch.kernels.graphs.moves import (
    TIE,
    Revision,
    Sowing,
    Workspace,
    find_doubts,
    revise,
    sow,
)
from fastmatch.matching.graphs.evidence import Fit, Scales
from fastmatch.matching.graphs.query import SLICE
from fastmatch.model.inputs import Floats, Ints

#: The most candidates that the search keeps for one node.
WIDTH = 128
#: Evidence that a branch may fall behind the best, and the toll for each node decided.
DROP, TOLL = 9.0, 1.1
#: Work without progress after which a promising growth ends, and one of a patch.
PATIENCE = 3000
#: And more of it for each node still to place, to cross stretches that say little.
STAMINA = 400
#: The sizes of the patches that are redone.
PATCH_SIZES = (1, 12)
MAX_SWEEPS = 8
#: Fruitless roots after which the search for further pieces ends, unless there is evidence already.
N_TRIES = 8
#: A placement of this many nodes is worth growing in several orders.
FOOTHOLD = 14
#: A node whose partner beats every other by this much evidence is left alone.
SURE = 6.0
#: In a hopeful growth: the log odds of a node, and the factor on the noise.
HOPE, WIDER = 2.5, 1.7
#: A variant that moves less of a placement than this is a rival only if it ties exactly.
NOTABLE = 0.2
#: In place of centres: one patch of all the nodes that have no partner.
EVERYWHERE = np.array([-1])


class Grower:
    """Runs the moves of the inexact search, within one budget."""

    def __init__(self, scales: Scales, budget: float) -> None:
        self.scales, self.query, self.budget = scales, scales.query, budget
        n_template = self.query.n_template
        rows = n_template + 1
        trail = Trail(
            nodes=np.zeros((n_template, 5), np.int64),
            frames=np.empty((rows, 5), np.int64),
            worths=np.empty(rows),
            options=np.empty((rows, WIDTH), np.int64),
            merits=np.empty((rows, WIDTH)),
        )
        best, patch, result = (np.empty(n, np.int64) for n in (2 * rows, n_template, n_template))
        self.space = Workspace(scales.placed, trail, best, patch, result)
        self.ranks: dict[int, Ints] = {}
        self.patience = int(PATIENCE + 20 * scales.chance.choices**1.5)

    @property
    def spent(self) -> bool:
        return self.query.must_stop(self.budget)

    def candidates(self, root: int) -> Ints:
        """The scene nodes that have the root's label."""
        first, stop = self.query.spans[root]
        return self.query.index.by_label[first:stop]

    def follow(self, root: int, rank: Ints | None = None) -> None:
        """From now on break ties in the order by `rank`, or else by a plan from `root`."""
        if rank is None and root not in self.ranks:
            self.ranks[root] = self.query.plan(np.array([root]))[1]
        self.space.trail.nodes[:, RANK] = self.ranks[root] if rank is None else rank

    def sow(
        self, weights: Weights, fixed: Ints, sowing: Sowing, floor: float, allowance: int
    ) -> tuple[int, Ints]:
        """Try the candidates until the allowance is used; return how many, and the best growth."""
        drop = max(DROP, -floor - math.log(self.query.n_scene) + 1)
        limits = Limits(floor, drop, _toll(weights), self.patience, min(allowance, 4 * SLICE))
        n_tried, work = sow(self.query.pair, weights, self.space, fixed, sowing, limits)
        self.query.work += work
        return n_tried, self.space.result.copy()

    def polish(self, seed: Ints, noise: Floats, weights: Weights) -> Fit:
        """Alternate between refitting the noise and redoing the placement, while that gains."""
        fit = self.scales.weigh(seed, noise, weights)
        fit = self._better(fit, self.scales.refit(fit))
        for _ in range(MAX_SWEEPS):
            before = fit.evidence
            fit = self._pressed_on(self._extended(fit))
            doubtful = self._doubtful(fit)
            for size in PATCH_SIZES:
                fit = self._revised(fit, doubtful, size)
            fit = self._with_pieces(fit)
            if fit.evidence == before or self.spent:
                break
            fit = self._better(fit, self.scales.refit(fit))
        return fit

    def sharpened(self, fit: Fit) -> Fit:
        """Among distances a wrong partner is nearly right, and stays by inflating the noise."""
        while self.scales.unknown.any() and self.scales.chance.dependence > 0.05 and not self.spent:
            noise = self.scales.noise(fit.noise / 3)
            weights = self.scales.weights(noise)
            trial = self.scales.weigh(fit.assignment, noise, weights)
            trial = self._revised(trial, self._doubtful(trial), 1)
            if not 0 < trial.n_matched < fit.n_matched:
                break
            better = self._better(fit, self.polish(trial.assignment, noise, weights))
            if better.evidence < fit.evidence + TIE:
                return better
            fit = better
        return fit

    def variants(self, fit: Fit) -> Iterator[Fit]:
        """Placements that move a few nodes and fit as well."""
        movable = self._doubtful(fit)
        movable = movable[fit.assignment[movable] >= 0]
        evidence = self._weighed(fit, fit.assignment).evidence if len(movable) else 0.0
        for size in PATCH_SIZES:
            for _, assignment in self._proposals(fit, movable, size, rivals=True):
                variant = self._weighed(fit, assignment)
                moved = np.count_nonzero(assignment != fit.assignment)
                margin = TIE if moved >= max(2, NOTABLE * fit.n_matched) else 1e-6
                if variant.evidence > evidence - margin:
                    yield variant._replace(evidence=min(variant.evidence, fit.evidence))

    @staticmethod
    def _better(fit: Fit, other: Fit) -> Fit:
        return other if other.evidence > fit.evidence + 1e-6 else fit

    def _weighed(self, fit: Fit, assignment: Ints) -> Fit:
        return self.scales.weigh(assignment, fit.noise, fit.weights)

    def _proposals(
        self, fit: Fit, centres: Ints, size: int, *, rivals: bool = False
    ) -> Iterator[tuple[int, Ints]]:
        """Each patch that comes out differently: its centre's index, and the new assignment."""
        query, weights, done = self.query, fit.weights, 0
        toll = min(TOLL, _toll(weights))
        n_open = query.n_template - fit.n_matched if centres is EVERYWHERE else 0
        limits = Limits(-DROP, DROP, toll, self.patience + STAMINA * n_open, 4 * SLICE)
        size = min(size, max(fit.n_matched // 2, 1))
        while done < len(centres) and not self.spent:
            revision = Revision(centres[done:], size, query.known >= 0, rivals)
            index, work = revise(query.pair, weights, self.space, fit.assignment, revision, limits)
            query.work += work
            done += index
            if (self.space.result != fit.assignment).any():
                done += 1
                yield done, self.space.result.copy()

    def _extended(self, fit: Fit) -> Fit:
        """Grow into the nodes without a partner: as the placement suggests, and hopefully."""
        if fit.n_matched == self.query.n_template:
            return fit
        scales, best = self.scales, fit
        self.follow(-1, self.query.plan(np.flatnonzero(fit.assignment >= 0))[1])
        for _, assignment in self._proposals(fit, EVERYWHERE, 0):
            best = self._better(best, self._weighed(fit, assignment))
        # The part found first is the part that fits best, so it understates the noise.
        noise = scales.noise(WIDER * fit.noise)
        hopeful = fit._replace(noise=noise, weights=scales.weights(noise, bonus=HOPE))
        for _, assignment in self._proposals(hopeful, EVERYWHERE, 0):
            best = self._better(best, scales.refit(self._weighed(hopeful, assignment)))
        return best

    def _pressed_on(self, fit: Fit) -> Fit:
        """With most nodes missing, a growth along a long border soon stalls; try other orders."""
        n_template, n_tries = self.query.n_template, N_TRIES
        if not FOOTHOLD <= fit.n_matched < n_template / 2:
            return fit
        rng = np.random.default_rng(fit.n_matched)
        while n_tries and not self.spent:
            self.follow(-1, rng.permutation(n_template))
            n_tries -= 1
            eager = fit._replace(weights=fit.weights._replace(bonus=max(fit.weights.bonus, 0.2)))
            for _, assignment in self._proposals(eager, EVERYWHERE, 0):
                if (better := self._better(fit, self._weighed(fit, assignment))) is not fit:
                    fit, n_tries = better, N_TRIES
        return fit

    def _doubtful(self, fit: Fit) -> Ints:
        """The nodes that might do as well elsewhere, or with no partner, or with one."""
        query, doubts = self.query, np.empty_like(fit.assignment)
        query.work += find_doubts(query.pair, fit.weights, self.space, fit.assignment, SURE, doubts)
        return np.flatnonzero(doubts & (query.known < 0))

    def _revised(self, fit: Fit, centres: Ints, size: int) -> Fit:
        while len(centres):
            for done, assignment in self._proposals(fit, centres, size):
                better = self._better(fit, self._weighed(fit, assignment))
                if better is not fit:
                    fit, centres = better, centres[done:]
                    break
            else:
                break
        return fit

    def _with_pieces(self, fit: Fit) -> Fit:
        """Seek the rest of the template anywhere: it may be cut off from what is placed."""
        assignment, floor = fit.assignment, -math.log(self.query.n_scene) - 1.0
        weights = fit.weights._replace(bonus=max(fit.weights.bonus, 0.5))
        best, roots = fit, self.scales.by_degree
        n_tries = N_TRIES * (4 if fit.evidence > 0 else 1)
        for root in roots[assignment[roots] < 0].tolist():
            if assignment[root] >= 0 or n_tries <= 0 or self.spent:
                continue
            candidates = self.candidates(root)
            sowing = Sowing(root, candidates, np.empty(len(candidates)), 4)
            allowance = 8 * self.query.size + 10 * self.patience
            n_tried, grown = self.sow(weights, assignment, sowing, floor, allowance)
            if n_tried and sowing.peaks[:n_tried].max() > -HOPE:
                assignment = grown
                fit = self._weighed(fit, grown)
                n_tries += 2 * (fit.evidence > best.evidence)
                best = self._better(best, fit)
            n_tries -= 1
        return best


def _toll(weights: Weights) -> float:
    """Minus the log of the chance that a node is missing."""
    return math.log1p(math.exp(weights.bonus))
