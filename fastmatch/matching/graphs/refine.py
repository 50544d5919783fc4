"""Local search: from a seed to the best placement near it."""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from fastmatch.kernels.graphs.gain import Weights
from fastmatch.kernels.graphs.grow import RANK, SHUNNED, Limits, Trail
from fastmatch.kernels.graphs.moves import Sweep, sweep
from fastmatch.kernels.graphs.seeds import Root, Workspace, grow_from
from fastmatch.kernels.graphs.weigh import LOST
from fastmatch.matching.graphs.evidence import OVERHEAD, GraphFit, Scorer
from fastmatch.matching.graphs.query import SLICE
from fastmatch.model.inputs import Floats, Ints

#: The most candidates that a growth keeps for one node.
WIDTH = 32
#: Evidence that a branch may fall behind the best.
DROP = 9.0
#: Work without progress after which a promising growth ends, and more for each node still open.
PATIENCE, STAMINA = 3000, 400
#: The most rounds of revising and refitting, and the most visits to one node in a round.
MAX_ROUNDS, MAX_VISITS = 8, 4
#: Fruitless roots after which the search for further pieces ends.
N_TRIES = 8
#: The part found first fits best, so growth is also tried at these log odds, and this much noise.
HOPE, WIDER = 2.5, 1.7
#: Tries at ruin and recreate.
N_REGROWTHS = 4
#: What a node pays for keeping its partner, in a growth that seeks variants.
AVERSION = 0.2
#: A pendant branch is up to this many nodes deep.
N_LAYERS = 12
Mask = NDArray[np.bool_]
ANYWHERE = np.zeros(1, np.int64)


class LocalSearch:
    """Grows and revises the placements of one query."""

    def __init__(self, scorer: Scorer) -> None:
        self.scorer, self.query, self.budget = scorer, scorer.query, scorer.query.budget
        n_template, rows = self.query.n_template, self.query.n_template + 1
        trail = Trail(
            np.zeros((n_template, 4), np.int64),
            np.empty((rows, 5), np.int64),
            np.empty(rows),
            np.empty((rows, WIDTH), np.int64),
            np.empty((rows, WIDTH)),
            *self.query.index.arcs_by_value(self.query.template),
        )
        best, result = np.empty(2 * rows, np.int64), np.empty(n_template, np.int64)
        self.space = Workspace(scorer.placed, trail, best, result)
        self.patience = int(PATIENCE + 20 * scorer.null.choices**1.5)
        self.seen, self.links = np.empty(self.query.n_scene, np.int64), scorer.placed.links.copy()

    def grow(
        self, weights: Weights, fixed: Ints, seeds: Root, rank: Ints, limits: Limits
    ) -> tuple[int, float, Ints]:
        """How many seeds were tried, their highest level, and the best growth; ties go by rank."""
        self.space.trail.nodes[:, RANK] = rank
        n_tried, peak, work = grow_from(self.scorer.pair, weights, self.space, fixed, seeds, limits)
        self.budget.work += work + OVERHEAD
        return n_tried, peak, self.space.result.copy()

    def limits(self, weights: Weights, slack: float, allowance: int) -> Limits:
        """A growth may sink `slack` below a bare root. A node's toll is for its being missing."""
        floor, toll = -math.log(self.query.n_scene) - slack, math.log1p(math.exp(weights.bonus))
        return Limits(floor, max(DROP, slack + 1), toll, self.patience, allowance)

    def settle(self, seed: Ints, doubtful: Mask, noise: Floats, weights: Weights) -> GraphFit:
        """Complete a placement that has most of its nodes, one node at a time."""
        scorer = self.scorer
        fit = scorer.refit(scorer.weigh(seed, noise, weights))
        for _ in range(MAX_ROUNDS):  # as pairs come right the noise falls, and tells more apart
            weights, noise = fit.weights._replace(bonus=max(fit.weights.bonus, DROP)), fit.noise
            fit = scorer.refit(self._revised(fit._replace(weights=weights), doubtful))
            if self.budget.expired or not (WIDER * fit.noise < noise)[scorer.numeric].any():
                break
        return self._with_pieces(fit)

    def polish(
        self, seed: Ints, noise: Floats, weights: Weights, bar: float = -math.inf
    ) -> GraphFit:
        """Alternate between refitting the model and revising the placement, while that gains.

        The costlier moves are kept for a placement whose evidence passes `bar`. The noise is
        refitted even at a loss: where values are foretold, too wide a noise would pay.
        """
        scorer = self.scorer
        fit = scorer.refit(scorer.weigh(seed, noise, weights))
        for _ in range(MAX_ROUNDS):
            start = fit
            fit = self._revised(self._extended(fit))
            for move in (self._rebranched, self._with_pieces, self._regrown):
                fit = move(fit) if fit is start and fit.evidence > bar else fit
            if fit is start or self.budget.exhausted:
                break
            fit = scorer.refit(fit)
        return fit

    def better(self, fit: GraphFit, assignment: Ints) -> GraphFit:
        """Whichever has more evidence, under the model of `fit`."""
        return _better(fit, self.weighed(fit, assignment))

    def weighed(self, fit: GraphFit, assignment: Ints) -> GraphFit:
        if (assignment == fit.assignment).all():
            return fit
        return self.scorer.weigh(assignment, fit.noise, fit.weights)

    def _grown(
        self, weights: Weights, fixed: Ints, rank: Ints, hurry: int = 1, aversion: float = 0.0
    ) -> Ints:
        """The best growth from the border of what is fixed."""
        patience = self.patience + STAMINA * int(np.count_nonzero(fixed < 0))
        toll = math.log1p(math.exp(min(weights.bonus, math.log(2))))
        limits = Limits(-DROP, DROP, toll, patience // hurry, 4 * SLICE, aversion)
        return self.grow(weights, fixed, Root(-1, ANYWHERE, math.inf), rank, limits)[2]

    def averted(self, fit: GraphFit, node: int) -> Ints:
        """Grow again from one node, charging each of the others for the partner that it had."""
        fixed = self.query.known.copy()
        fixed[node], self.space.trail.nodes[:, SHUNNED] = fit.assignment[node], fit.assignment
        return self._grown(fit.weights, fixed, self.scorer.rank, hurry=8, aversion=AVERSION)

    def _extended(self, fit: GraphFit) -> GraphFit:
        if not fit.n_bordering:
            return fit
        scorer, rank = self.scorer, self.query.plan(np.flatnonzero(fit.assignment >= 0))[1]
        best = self.better(fit, self._grown(fit.weights, fit.assignment, rank))
        noise = scorer.noise(WIDER * fit.noise)
        hopeful = fit._replace(noise=noise, weights=scorer.weights(noise, HOPE))
        grown = self.weighed(hopeful, self._grown(hopeful.weights, fit.assignment, rank))
        return best if grown is hopeful else _better(best, scorer.refit(grown))

    def _regrown(self, fit: GraphFit) -> GraphFit:
        """Ruin and recreate: lift the nodes at which edges or neighbours are missing, and grow."""
        template, assignment = self.query.template, fit.assignment
        flawed = (fit.images[template.first_rows] == LOST) | (assignment[template.keys >> 1] < 0)
        if fit.evidence < -DROP or not flawed.any():
            return fit
        rng, n_tries = np.random.default_rng(fit.n_pairs), N_REGROWTHS * (1 + (fit.evidence > 0))
        liftable = np.bincount(template.sources, flawed, len(assignment)) > 0
        liftable &= self.query.known < 0
        for turn in range(n_tries):
            lifted = liftable & (rng.random(len(assignment)) < (0.0, 0.3, 0.0, 0.7)[turn % 4])
            fit = _better(fit, self.regrow(fit, lifted, max(fit.weights.bonus, 0.2), turn))
        if fit.evidence <= 0:
            return fit
        sure = self.weighed(fit, np.where(self.doubts(fit)[0] > 0.99, fit.assignment, -1))
        return _better(fit, self._revised(self._with_pieces(sure)))

    def _rebranched(self, fit: GraphFit) -> GraphFit:
        """Lift each pendant branch in turn, and grow it again from each choice for its first node.

        One value that agrees by chance leads a whole branch astray, and single moves cannot tell.
        """
        if fit.evidence < -DROP or not self.scorer.numeric.any():
            return fit
        count, branches = self.query.n_template, []
        below: dict[int, list[int]] = defaultdict(list)
        for leaves, parents in self.layers(fit):
            for node, parent in zip(leaves.tolist(), parents.tolist(), strict=True):
                below[parent] += (branch := [node, *below[node]])
                branches += [(branch, parent)] * (len(branch) > 1)
        # In a large template, only those that fit worst can be afforded.
        branches.sort(key=lambda one: fit.gains[one[0]].mean())
        with self.budget.at_most(2 * SLICE + 20 * self.query.size):
            for branch, parent in branches:
                with_siblings = list(dict.fromkeys(branch + below[parent]))
                for lifted in (branch, with_siblings)[: 1 + (with_siblings != branch)]:
                    if self.budget.exhausted:
                        return fit
                    fixed, rank = fit.assignment.copy(), np.full(count, count - 1)
                    fixed[lifted], rank[lifted] = -1, np.arange(len(lifted))
                    fit = self.better(fit, self._grown(fit.weights, fixed, rank, hurry=4))
        return fit

    def layers(self, fit: GraphFit) -> Iterator[Ints]:
        """Peel the leaves off the matched edges, again and again; yield them and their parents."""
        template, count = self.query.template, self.query.n_template
        ends = template.ends[:, fit.images[template.first_rows] >= 0]
        for _ in range(N_LAYERS):
            is_leaf = (np.bincount(ends.ravel(), minlength=count) == 1) & (self.query.known < 0)
            ends = np.where(is_leaf[ends[0]], ends, ends[::-1])
            if not (pendant := is_leaf[ends[0]] & ~is_leaf[ends[1]]).any():
                return
            yield ends[:, pendant]
            ends = ends[:, ~pendant]

    def regrow(self, fit: GraphFit, lifted: Mask, bonus: float = DROP, seed: int = 0) -> GraphFit:
        """Grow into the lifted nodes and those without a partner, in a random order."""
        rank = np.random.default_rng([fit.n_pairs, seed]).permutation(len(lifted))
        fixed = np.where(lifted, -1, fit.assignment)
        return self.weighed(fit, self._grown(fit.weights._replace(bonus=bonus), fixed, rank))

    def _sweep(
        self, fit: GraphFit, moving: bool, visited: Mask | bool = True
    ) -> tuple[Ints, Sweep]:
        query, assignment, count = self.query, fit.assignment.copy(), self.query.n_template
        state = Sweep(
            np.where(query.known < 0, visited, -1),
            np.full(count, MAX_VISITS),
            np.ones(count),
            np.full(count, -1),
            self.seen,
            self.links,
            query.index.by_label,
            query.spans,
            moving,
        )
        scorer, at_once = self.scorer, SLICE // 4 + 4 * query.size
        # Doubts must be complete. Moves need not be, and around a hub they are quadratic.
        with query.allowing(8 * SLICE, 80):
            while True:
                work = sweep(scorer.pair, fit.weights, scorer.placed, assignment, state, at_once)
                self.budget.work += work + OVERHEAD
                if work < at_once or (moving and self.budget.exhausted):
                    break
        return assignment, state

    def _revised(self, fit: GraphFit, visited: Mask | bool = True) -> GraphFit:
        return self.better(fit, self._sweep(fit, True, visited)[0])

    def _with_pieces(self, fit: GraphFit) -> GraphFit:
        """Seek the rest of the template anywhere: it may be cut off from what is placed."""
        query, assignment, best = self.query, fit.assignment, fit
        if fit.n_pairs == min(query.n_template, query.n_scene):
            return fit
        weights = fit.weights._replace(bonus=max(fit.weights.bonus, 0.5))
        slack = -2 * weights.log_miss if weights.by_edits else 1.0
        allowance, degrees = 8 * query.size + 10 * self.patience, query.template.degrees
        n_tries = N_TRIES + (fit.evidence > 0) * (2 * SLICE // query.size)
        for root in self.scorer.roots(weights):
            if assignment[root] < 0:
                if n_tries <= 0 or self.budget.exhausted:
                    break
                seeds = Root(root, query.likeliest(root), DROP)
                first_step = math.log(max(degrees[root], 1))
                limits = self.limits(weights, slack + first_step, allowance)
                _, peak, grown = self.grow(weights, assignment, seeds, self.scorer.rank, limits)
                if peak > -HOPE or weights.by_edits:  # there, a piece costs only one bit
                    assignment = grown
                    # In a large placement, weighing costs more than seeking a small piece.
                    if np.count_nonzero(grown >= 0) > 1.001 * fit.n_pairs:
                        fit = self.weighed(fit, grown)
                        n_tries += 2 * (fit.evidence > best.evidence)
                        best = _better(best, fit)
                n_tries -= 1
        return _better(best, self.weighed(fit, assignment))

    def doubts(self, fit: GraphFit) -> tuple[Floats, Ints]:
        """The probability of each pair given all the others, and each node's next best partner."""
        state = self._sweep(fit, False)[1]
        return state.confidence, state.runners_up


def _better(fit: GraphFit, other: GraphFit) -> GraphFit:
    return other if other.evidence > fit.evidence + 1e-6 else fit
