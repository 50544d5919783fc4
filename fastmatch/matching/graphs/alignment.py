"""Whole networks: relaxation from the likeness of nodes, and again from the parts that fit best."""

import math
from functools import partial
from typing import TypeAlias

import numpy as np

from fastmatch.kernels.graphs.beliefs import Beliefs, Schedule, normalise, update
from fastmatch.kernels.graphs.gain import Weights
from fastmatch.matching.graphs.evidence import FEW_LOST, OVERHEAD, GraphFit
from fastmatch.matching.graphs.likeness import FIRST_VIEW, N_COMPARED, Likeness, View
from fastmatch.matching.graphs.pieces import components, differences
from fastmatch.matching.graphs.query import SLICE
from fastmatch.matching.graphs.refine import HOPE, LocalSearch, Mask
from fastmatch.model.inputs import Floats, Ints

#: The candidates kept for each node.
WIDTH = 8
#: Over so many steps, support counts for more and likeness for less.
N_STEPS = 12
SHARPNESS, TRUST = np.geomspace(8, 32, N_STEPS), np.geomspace(4, 1, N_STEPS)
#: The noise that is assumed at first, as a share of each attribute's spread.
FIRST_NOISE = 0.3
#: Relaxation starts again, at most so often, while that adds this share of evidence.
MAX_RESTARTS, PROGRESS = 6, 0.02
#: There is no need, if edges fit as in a copy and the core has this share of what fits best.
ONE_PART = 0.6
#: Nor once a restart has left this share of the edges unmatched, and twice that of the nodes.
LITTLE = 0.015
#: Weaker beliefs are not rounded to pairs.
FAINT = 0.02
#: Nodes that are not this sure after so many steps, as along chains, are also placed by growth.
SURE, EARLY = 0.7, 2
NO_POOL = np.empty(0, np.int64)
#: A placement, and the belief in each of its pairs.
Alignment: TypeAlias = tuple[GraphFit, Floats]


class Aligner:
    """Aligns the graphs of one query."""

    def __init__(self, local: LocalSearch) -> None:
        self.local, self.scorer, self.query = local, local.scorer, local.query
        self.likeness, self.noise = Likeness(self.query), self.scorer.level(FIRST_NOISE)
        self.weights = self.scorer.weights(self.noise, HOPE)

    def align(self, start: Ints, view: View = FIRST_VIEW, shunned: Ints | None = None) -> Alignment:
        """The best that is reached from the pairs in `start`, believing none in `shunned`."""
        shunned = np.full(len(start), -1) if shunned is None else shunned
        relaxed = partial(self._relaxed, self.likeness.profiles(view), shunned)
        best = relaxed(start, None)
        if self.query.whole and start is self.query.known and len(self.query.known_nodes):
            # Beliefs that spread from a few known pairs may go astray where likeness would not.
            best = self._merged(best, relaxed(start, None, spreading=False))
        for turn in range(MAX_RESTARTS):
            fit, belief = best
            if self.query.budget.exhausted or not fit.n_pairs:
                break
            core, share = self._core(fit, belief)
            is_mended = turn and fit.miss < LITTLE and fit.n_pairs > (1 - 2 * LITTLE) * len(core)
            if is_mended or (share > ONE_PART and fit.miss <= FEW_LOST):
                break
            # Sure pairs draw a misplaced module back; the core alone frees parts that are shifted.
            start = core if turn % 2 else np.where(belief > SURE, fit.assignment, -1)
            best = self._merged(best, relaxed(start, fit))
            if best[0].evidence - fit.evidence < PROGRESS * abs(fit.evidence) and turn:
                break
        return best

    def _merged(self, old: Alignment, new: Alignment) -> Alignment:
        fit = self._fused(*sorted((old[0], new[0]), key=lambda one: -one.evidence))
        return (fit, new[1]) if fit.evidence > old[0].evidence else old

    def _relaxed(
        self,
        profiles: tuple[Floats, Floats],
        shunned: Ints,
        start: Ints,
        earlier: GraphFit | None,
        spreading: bool = True,
    ) -> Alignment:
        noise, weights = self.noise, self.weights
        if earlier:  # wrong pairs are near misses, so the noise that it shows is not too small
            noise = np.where(self.scorer.numeric, earlier.noise, noise)
            weights = self.scorer.weights(noise, HOPE)
        beliefs = self._beliefs(start, shunned)
        early = self._relax(beliefs, weights, profiles, spreading)
        rounded = _rounded(beliefs)
        fit = self.local.settle(rounded, beliefs.mass.max(axis=1) < 0.99, noise, weights)
        if not self.query.budget.expired:
            fit = self._fused(fit, self.local.regrow(fit, ~early & (self.query.known < 0)))
        belief = (beliefs.mass * (beliefs.partners == fit.assignment[:, None])).sum(axis=1)
        return fit, belief

    def _fused(self, fit: GraphFit, other: GraphFit) -> GraphFit:
        """A fusion move: take each connected difference from the side that keeps more edges."""
        template, ours, theirs = self.query.template, fit.assignment, other.assignment
        count, differs, ends = len(ours), ours != theirs, template.ends
        parts = differences(self.query, ours, theirs)
        kept = [(one.images[template.first_rows] >= 0).astype(int) for one in (fit, other)]
        owners = np.where(differs[ends[0]], *parts[ends])
        is_better = np.bincount(owners, kept[1] - kept[0], count) > 0
        return self.local.better(fit, np.where(is_better[parts], theirs, ours))

    def _beliefs(self, start: Ints, shunned: Ints) -> Beliefs:
        known, n_template, n_scene = self.query.known, len(start), self.query.n_scene
        partners = np.full((n_template, WIDTH), -1)
        partners[:, 0] = np.where(known < 0, start, known)
        beliefs = Beliefs(
            counts=((start >= 0) & (known < 0)).astype(np.int64),
            candidates=partners.copy(),
            terms=np.zeros((n_template, WIDTH, 3)),
            partners=partners,
            mass=(partners >= 0).astype(float),
            stale=np.where(known < 0, 1, -1),
            shunned=shunned,
            prices=np.zeros(n_scene),
            totals=np.zeros(n_scene),
            touched=np.empty(n_scene + 1, np.int64),
        )
        beliefs.prices[known[known >= 0]] = -math.inf
        return beliefs

    def _relax(
        self, beliefs: Beliefs, weights: Weights, profiles: tuple[Floats, Floats], spreading: bool
    ) -> Mask:
        """Run the schedule, and return the nodes that were sure early.

        It waits at its middle while beliefs spread, and seeds the nodes that they cannot reach.
        """
        query, pair, budget = self.query, self.scorer.pair, self.query.budget
        chunk = 1 + int(SLICE / np.mean((1.0 + pair.scene.degrees) ** 2))
        unseeded, reached = np.ones(query.n_template, bool), beliefs.partners[:, 0] >= 0
        step, spreading, early = 0, spreading and bool(reached.any()), reached
        while step < N_STEPS and not budget.exhausted:
            schedule = Schedule(*profiles, SHARPNESS[step], TRUST[step])
            nodes, pool = np.flatnonzero(beliefs.stale == 1), NO_POOL
            if not spreading and query.whole and (waiting := unseeded & ~reached).any():
                nodes, pool = self._unreached(beliefs, waiting)
                unseeded[nodes], step = False, 0
            for first in range(0, len(nodes), chunk):
                if not budget.exhausted:
                    some = nodes[first : first + chunk]
                    budget.work += update(pair, weights, beliefs, schedule, some, pool)
            normalise(pair, beliefs, schedule)
            budget.work += 8 * query.n_template + 2 * query.n_scene + OVERHEAD
            if step == EARLY:
                early = beliefs.mass.max(axis=1) > SURE
            before = np.count_nonzero(reached)
            reached |= beliefs.counts > 0
            spreading = bool(np.count_nonzero(reached) > before)
            step += not len(pool) and not (spreading and step >= N_STEPS // 2)
        return early

    def _unreached(self, beliefs: Beliefs, waiting: Mask) -> tuple[Ints, Ints]:
        """The waiting template nodes and the free scene nodes of highest degree."""
        query, held = self.query, beliefs.partners[beliefs.mass > 0.5]
        ours = np.flatnonzero(waiting)
        theirs = np.flatnonzero(np.bincount(held, minlength=query.n_scene) == 0)
        n_theirs = math.ceil(N_COMPARED * max(len(theirs) / len(ours), 1))
        ours = ours[np.argsort(-query.template.degrees[ours], kind="stable")[:N_COMPARED]]
        theirs = theirs[np.argsort(-query.pair.scene.degrees[theirs], kind="stable")[:n_theirs]]
        return ours, theirs

    def _core(self, fit: GraphFit, belief: Floats) -> tuple[Ints, float]:
        """The largest connected part of the nodes that are sure and fit well, and its share."""
        template, assignment = self.query.template, fit.assignment
        ends = template.ends[:, fit.images[template.first_rows] >= 0]
        degrees = np.maximum(template.degrees, self.query.pair.scene.degrees[assignment])
        quality = np.bincount(ends.ravel(), minlength=len(assignment)) / np.maximum(degrees, 1)
        good = (quality >= np.median(quality)) & (belief > SURE)
        parts = components(ends[:, good[ends].all(axis=0)], len(good))
        sizes = np.bincount(parts, good * template.degrees)
        core = np.where(good & (parts == sizes.argmax()), assignment, -1)
        return core, float(sizes.max() / max(sizes.sum(), 1))


def _rounded(beliefs: Beliefs) -> Ints:
    """Take the pairs one-to-one, in the order of their beliefs."""
    assignment, is_taken = np.full(len(beliefs.mass), -1), np.zeros(len(beliefs.prices), bool)
    rows, places = (beliefs.mass > FAINT).nonzero()
    order = np.argsort(-beliefs.mass[rows, places], kind="stable")
    for row, column in zip(
        rows[order].tolist(), beliefs.partners[rows, places][order].tolist(), strict=True
    ):
        if assignment[row] < 0 and not is_taken[column]:
            assignment[row], is_taken[column] = column, True
    return assignment
