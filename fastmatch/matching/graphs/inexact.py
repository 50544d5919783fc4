"""Placements with noisy values and missing nodes or edges: the driver's matcher for graphs."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from fastmatch.kernels.graphs.seeds import Root
from fastmatch.matching.driver import Stream, search
from fastmatch.matching.graphs.confidence import with_variants
from fastmatch.matching.graphs.evidence import CLEAR, LEAST_DEGREE_NOISE, GraphFit, Scorer
from fastmatch.matching.graphs.growth import FEW_MISSING, WHOLE, Growths, Level, LossModel
from fastmatch.matching.graphs.query import SLICE, Query
from fastmatch.matching.graphs.refine import LocalSearch
from fastmatch.matching.graphs.symmetry import automorphisms, may_be_symmetric, union_of
from fastmatch.matching.pool import FLOOR, N_RUNNERS_UP, Pool
from fastmatch.matching.verdict import CONVINCING, MAX_ALTERNATIVES, Placement, rival_floor
from fastmatch.model.graphs import Adjacency
from fastmatch.model.inputs import Floats, Ints

if TYPE_CHECKING:
    from fastmatch.matching.graphs.alignment import Aligner
    from fastmatch.matching.graphs.likeness import View

#: The levels of noise, as shares of each attribute's spread. The last would use up any budget.
LADDER = (0.004, 0.015, 0.035, 0.07, 0.14, 0.3)
#: The work budget: so much, and so many looks at the graphs.
BUDGET, PASSES = 300_000_000, 1500
#: A placement must hold this share of the template, or a third of that if that is MANY nodes: what
#: is left of a large sparse template lies in pieces, of which only the largest convince.
LEAST_SHARE, MANY = 0.3, 25
#: Up to this size, a template with numbers is sooner grown than aligned.
SMALL = 50
#: Growth is quick while the choices at a node times the level, and the dip, are below these.
QUICK_CHOICES, QUICK_DIP = 4.0, 2.5
#: Below this evidence, what is not a faithful copy earns a harder search for rivals.
DOUBTFUL = 50.0
#: Networks that have lost so few edges are not alike by chance, unless they are regular.
NO_DECOYS = 0.15


@dataclass(slots=True, eq=False, kw_only=True)
class Task(Stream):
    """A stream whose draws are calls, given their number."""

    run: Callable[[int], Iterator[GraphFit]]


class GraphMatcher:
    """Grows small templates from single pairs, and aligns large ones by relaxation."""

    def __init__(self, scorer: Scorer) -> None:
        self.scorer, self.query, self.local = scorer, scorer.query, LocalSearch(scorer)
        share, self.has_known = LEAST_SHARE * self.query.n_template, len(self.query.known_nodes) > 0
        self.least = min(share, max(share / 3, MANY))
        self.ladder = LADDER if (scorer.unknown & scorer.numeric).any() else LADDER[:1]
        self.is_large = _is_large(self.query)
        self.beliefs: dict[bytes, Floats] = {}
        self.levels: dict[float, Level] = {}
        self.widest: Growths | None = None
        self.has_look_alike = False  # the last relaxation that shunned the best did about as well

    @cached_property
    def aligner(self) -> "Aligner":
        from fastmatch.matching.graphs.alignment import Aligner  # SciPy is slow to import

        return Aligner(self.local)

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(0)

    def first(self) -> list[Stream]:
        if self.has_known or (self.query.whole and self.is_large):
            return [Task(1.0, 0.9, 1.0, 1, run=self._opening)]
        # A level also finds what has less noise, so add the highest at which growth is quick.
        quick = [one for one in self.ladder[:4] if one * self.scorer.null.choices < QUICK_CHOICES]
        levels = map(self._level, {*self.ladder[:2][-1:], *quick[-1:]})
        return [
            level.stream(WHOLE[1], False, 2)
            for level in levels
            if level.roots and level.dip < QUICK_DIP and level.headroom > self.query.n_template
        ]

    def _level(self, share: float) -> Level:
        if share not in self.levels:
            self.levels[share] = Level(self.scorer, self.scorer.level(share))
        return self.levels[share]

    def everything(self) -> list[Stream]:
        scorer, query = self.scorer, self.query
        streams: list[Stream] = []
        for share in self.ladder:
            growths = self._level(share).streams(share < LADDER[-1])
            streams += growths
            if share == LADDER[-1] and growths:
                self.widest = growths[len(WHOLE) - 1]
        if scorer.with_degrees:
            streams += Level(scorer, scorer.level(LADDER[1], 3 * LEAST_DEGREE_NOISE)).streams(False)
        if query.whole:
            streams.append(Task(1.0, 0.3, 200.0 * query.size, 4, run=self._aligned))
        if query.n_template > max(SMALL, query.n_scene / 2):  # relaxation sees what growth could
            for stream in streams:
                stream.required = isinstance(stream, Task)
        return streams

    def rivals(self, best: Placement, effort: int) -> list[Stream]:
        """Growths at the noise now known; for a large network, relaxations from other starts."""
        query, fit = self.query, best.pose
        if not fit.n_pieces or (effort == 1 and best.echo == math.inf):
            return []
        streams: list[Stream] = []
        is_network = query.whole and query.n_template > SMALL
        if is_network:
            streams, has_repeats = self._network_rivals(fit, effort)
            if not (has_repeats or effort > 1):
                return streams
        least = LADDER[0] * self.scorer.spread
        level = Level(self.scorer, self.scorer.noise(np.maximum(1.2 * fit.noise, least)))
        effort = max(effort, best.evidence < DOUBTFUL and not best.faithful)
        is_whole = best.n_pairs == query.n_template
        guess = LossModel(
            min(fit.weights.bonus, FEW_MISSING), (0.5, 3.0, 4.0)[effort], 1.0, 0.5, True
        )
        stream = level.stream(guess, not is_network, (2 if is_whole else 6) * (1, 3, 4)[effort])
        stream.shunned, stream.offset = fit.assignment, effort
        stream.promising = FLOOR / 2 if effort else 0.0
        return [*streams, stream]

    def _network_rivals(self, best: GraphFit, effort: int) -> tuple[list[Stream], bool]:
        """Their streams, and whether the network repeats itself, so that growth is worth a try."""
        tells = (2 * best.noise < self.scorer.spread)[self.scorer.numeric]  # numbers that fit well
        is_regular = self.aligner.likeness.is_regular(bool(tells.any() or not tells.size))
        streams: list[Stream] = []
        if best.miss > NO_DECOYS or is_regular or not self.beliefs:
            streams.append(Task(1.0, 0.5, 1.0, 2, run=partial(self._decoys, best)))
        if not effort and (is_regular or not tells.any()):
            union = union_of(self.query, best.assignment)
            if may_be_symmetric(union):
                streams.append(Task(1.0, 0.9, 1.0, 1, run=partial(self._symmetric, best, union)))
                return streams, True
        return streams, is_regular

    def draw(self, stream: Stream, pool: Pool) -> Iterator[Placement]:
        if isinstance(stream, Task):
            fits, stream.drawn = stream.run(stream.drawn), stream.drawn + 1
        else:
            assert isinstance(stream, Growths)
            fits = self._grown(stream, pool)
        for fit in fits:
            if fit.n_pairs >= self.least and fit.evidence > FLOOR:
                yield self.scorer.placement(fit)

    def _opening(self, _: int) -> Iterator[GraphFit]:
        """Known pairs may convince by themselves, so all that could extend them comes at once."""
        query, scorer = self.query, self.scorer
        is_network = self.is_large and (query.whole or query.n_template > SMALL)
        if is_network:
            yield self._align(query.known)
        for share in self.ladder if self.has_known else ():
            noise = scorer.level(share)
            fit = self.local.polish(query.known, noise, scorer.weights(noise, FEW_MISSING))
            if is_network and query.whole:  # complete it, as relaxation's result has been
                fit = self.local.settle(fit.assignment, fit.assignment < 0, fit.noise, fit.weights)
            yield fit

    def _aligned(self, number: int) -> Iterator[GraphFit]:
        """The first view, unless the opening has had it; the other views; then blurred ones."""
        if number:
            views = self.aligner.likeness.other_views[number - 1 :]
            yield self._align(
                self.query.known, views[0] if views else self.aligner.likeness.blurred()
            )
        elif not self.is_large:
            yield self._align(self.query.known)

    def _align(self, start: Ints, view: "View | None" = None) -> GraphFit:
        fit, belief = self.aligner.align(start, view) if view else self.aligner.align(start)
        self.beliefs[fit.assignment.tobytes()] = belief
        return fit

    def _symmetric(self, best: GraphFit, union: Adjacency, _: int) -> Iterator[GraphFit]:
        for moved in automorphisms(self.query, union):
            if _is_apart(best.assignment[moved], best):
                yield self.scorer.refit(self.local.weighed(best, best.assignment[moved]))

    def _decoys(self, best: GraphFit, number: int) -> Iterator[GraphFit]:
        """Relaxation that shuns the best's pairs. Among look-alikes it ends as well, elsewhere."""
        if best.assignment.tobytes() not in self.beliefs and not number:
            yield self._align(best.assignment)
        if not number or self.has_look_alike:
            budget, view = self.query.budget, self.aligner.likeness.blurred()
            with budget.at_most(budget.work / 2 + SLICE):  # a relaxation that fails is slow
                fit, belief = self.aligner.align(self.query.known, view, best.assignment)
            is_apart = _is_apart(fit.assignment, best)
            if is_apart:  # or else it came back to the best, in which it was not free to believe
                self.beliefs[fit.assignment.tobytes()] = belief
            self.has_look_alike = is_apart and fit.evidence > best.evidence / 2 - DOUBTFUL
            yield fit

    def _grown(self, stream: Growths, pool: Pool) -> Iterator[GraphFit]:
        """Grow from the next of the root's candidates, until one convinces or a slice is done.

        Each root is taken once with its short cycles first, and then in random orders.
        """
        query, local, roots = self.query, self.local, stream.roots
        turn, place = divmod(stream.drawn + stream.offset, len(roots))
        root = roots[place]
        if stream.rank is None:
            is_dense = len(query.template.keys) > query.n_template**2 / 2  # all plans open alike
            if not (turn or is_dense) and (stream.weights.bonus > 1 or place % 2):
                stream.rank = query.plan(np.array([root]))[1]
            else:
                stream.rank = self.rng.permutation(query.n_template)
        candidates = query.candidates(root)
        if stream.shunned is not None:
            candidates = candidates[candidates != stream.shunned[root]]
        runners_up = [one.evidence for one in pool.kept if not one.faithful]
        enough = max(CONVINCING, runners_up[-1] if len(runners_up) > N_RUNNERS_UP else FLOOR)
        limits = local.limits(stream.weights, stream.slack, max(SLICE // 4, query.size))
        seeds = Root(root, candidates[stream.cursor :], enough)
        n_tried, peak, seed = local.grow(stream.weights, query.known, seeds, stream.rank, limits)
        stream.cursor += n_tried
        if peak <= enough and 0 < n_tried < len(seeds.candidates):  # the slice was used up
            stream.cost = limits.allowance * len(candidates) / n_tried
        if stream.cursor >= len(candidates):
            stream.drawn, stream.cursor, stream.rank = stream.drawn + 1, 0, None
        if peak > stream.promising and _is_new(seed, pool):
            yield local.polish(seed, stream.noise, stream.weights, _bar(pool))
        elif stream.promising >= peak > stream.record:
            stream.record, stream.seed = peak, seed
        # Pieces may convince together, though none does alone.
        if stream.done and stream.required and stream.shunned is None and stream.seed is not None:
            yield local.polish(stream.seed, stream.noise, stream.weights)

    def search(self, all_occurrences: bool) -> list[Placement]:
        """What the verdict needs: the best, its rivals and its variants, with their confidence."""
        query, scorer = self.query, self.scorer
        with query.allowing(BUDGET, PASSES):
            pool, finished = search(self, query.budget, all_occurrences)
        query.finished &= finished
        if self.widest and not self.widest.done:
            query.reach = float(self.widest.noise[scorer.unknown & scorer.numeric].max())
        if not pool.kept or not (best := pool.judged(pool.kept[0])).convincing:
            return [best] if pool.kept else []
        # Without numbers every rmsd is 0, so only its evidence tells a copy from a shifted part.
        floor, copies = rival_floor(best.evidence), FLOOR if best.rmsd else best.evidence / CLEAR
        others = [
            one
            for one in pool.kept[1:]
            if all_occurrences or one.evidence >= min(floor, copies if one.faithful else floor)
        ]
        listed = [
            pool.judged(one)._replace(confidence=self.local.doubts(one.pose)[0])
            for one in others[: None if all_occurrences else MAX_ALTERNATIVES]
        ]
        return listed + with_variants(self.local, best, self.beliefs.get(best.assignment.tobytes()))


def _is_large(query: Query) -> bool:
    """Whether the structure as a whole says more than a few nodes' numbers."""
    return query.n_template > SMALL or all(one.is_label for one in query.index.null.columns)


def _is_apart(assignment: Ints, best: GraphFit) -> bool:
    """Whether it moves most of the best's nodes."""
    return bool(2 * np.count_nonzero(assignment != best.assignment) > best.n_pairs)


def _is_new(seed: Ints, pool: Pool) -> bool:
    """Whether a growth is neither part of a kept placement nor a variant of a convincing one."""
    count = np.count_nonzero(placed := seed >= 0)
    for one in pool.kept:
        shared = np.count_nonzero(one.assignment[placed] == seed[placed])
        if shared == count or (one.convincing and shared > count / 2 and one.n_pairs >= count):
            return False
    return bool(count)


def _bar(pool: Pool) -> float:
    """The evidence from which a growth earns the costlier moves. Far behind the best, none does."""
    if not pool.kept or not (best := pool.kept[0]).convincing:
        return -math.inf
    is_clear = best.faithful and best.evidence > DOUBTFUL
    return min(best.evidence / 2, DOUBTFUL) if is_clear else min(best.evidence / 2 + 2 * FLOOR, 0.0)


def inexact_placements(query: Query, given: Floats, all_occurrences: bool) -> list[Placement]:
    """The best placement first. It may be unconvincing, and there may be none."""
    scorer = Scorer(query, given, query.whole and _is_large(query))
    return GraphMatcher(scorer).search(all_occurrences)
