"""The search that every matcher runs: draw hypotheses, refine them, and stop when sure.

A matcher offers streams of hypotheses, each under one guess at what is unknown. The next draw comes
from the stream with the best chance of a find for its cost, as in the theory of optimal search.
"""

import heapq
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol, TypeVar

from fastmatch.matching.pool import Pool
from fastmatch.matching.verdict import CONVINCING, MAX_ALTERNATIVES, Placement, is_rival
from fastmatch.model.limits import Budget

SUFFICIENT, CERTAIN = 7.0, 10.0
"""Evidence that ends the search; and, if the inputs have structure, what must be left of it."""
OVERWHELMING, LOOK_WORK = 45.0, 500_000
"""With less, and no faithful copy, as much work again and this much more go to a look for
structure. If that is what made the best, its like turn up about as often as it did."""
MISS = 0.02
"""A stream ends when it would have found what it looks for, but for this chance."""
EXTRA_SHARE, EXTRA_WORK = 0.5, 80_000_000
"""Optional streams may add this share to the work of the others, and this much more."""


@dataclass(slots=True, eq=False)
class Stream:
    """Draws under one guess. The matcher keeps `drawn` up to date."""

    prior: float  # that the guess is right
    success: float  # of one draw, if it is
    cost: float  # of one draw, as expected
    needed: int  # draws
    required: bool = True
    drawn: int = 0
    spent: float = 0.0

    @property
    def done(self) -> bool:
        return self.drawn >= self.needed

    @property
    def promise(self) -> float:
        """The chance of a find in the next draw, for its cost. Draws are not independent."""
        cost = max(self.spent / (self.drawn + 0.5), self.cost / (1 + self.drawn))
        return float(self.prior * self.success * (1 - self.success) ** (0.5 * self.drawn) / cost)


def draws_needed(success: float, miss: float = MISS) -> int:
    return math.ceil(math.log(miss) / math.log1p(-success))


S = TypeVar("S", bound=Stream)


class Matcher(Protocol[S]):
    def first(self) -> list[S]:
        """A few draws under the likeliest guess. Planning the rest would slow a small job."""

    def everything(self) -> list[S]:
        """A stream for each guess."""

    def rivals(self, best: Placement, effort: int) -> list[S]:
        """Streams that would meet another placement as good as this one.

        An `effort` of 1 or 2 seeks weaker ones too, and 2 every occurrence.
        """

    def draw(self, stream: S, pool: Pool) -> Iterator[Placement]:
        """Make a few draws, or a part of a long one."""


def search(matcher: Matcher[S], budget: Budget, all_occurrences: bool) -> tuple[Pool, bool]:
    """Returns the placements, and whether the search was finished rather than cut short."""
    pool = Pool(math.inf if all_occurrences else MAX_ALTERNATIVES + 1)
    examined, patience = 0.0, math.inf
    for plan in (matcher.first, matcher.everything):
        streams = plan()
        for stream in _in_turn(streams, budget):
            _advance(matcher, stream, pool, budget)
            while (certain := _is_certain(pool)) and pool.kept[0].evidence > 1.25 * examined:
                examined = pool.kept[0].evidence
                _seek_rivals(matcher, pool, budget, all_occurrences)
            if certain:
                if not _is_crowded(pool):
                    return pool, not budget.exhausted
                # A closer copy may hide among so many, as in an orchard.
                patience = min(patience, 2 * budget.work + EXTRA_WORK)
            if budget.work > patience:
                return pool, True
    if not examined and pool.kept and pool.judged(pool.kept[0]).convincing:
        _seek_rivals(matcher, pool, budget, all_occurrences)
    return pool, all(stream.done for stream in streams if stream.required)


def probe(matcher: Matcher[S], budget: Budget, work: float) -> Placement | None:
    """The best that a search of this much work meets."""
    with budget.at_most(work):
        pool, _ = search(matcher, budget, False)
    return pool.judged(pool.kept[0]) if pool.kept else None


def _is_certain(pool: Pool) -> bool:
    """A fragment is what structure gives most often, so it needs more."""
    if not pool.kept or (best := pool.kept[0]).evidence < SUFFICIENT * (1 if best.whole else 3):
        return False
    least = CERTAIN if pool.shows_structure and not best.faithful else CONVINCING
    return best.evidence - pool.penalty(best) > least


def _is_crowded(pool: Pool) -> bool:
    best, others = pool.kept[0], pool.kept[1:]
    many = len(others) >= MAX_ALTERNATIVES
    return many and sum([is_rival(one, best) for one in others]) >= MAX_ALTERNATIVES


def _seek_rivals(matcher: Matcher[S], pool: Pool, budget: Budget, thorough: bool) -> None:
    """Look for copies of the best. Then look for weaker ones, for long if there is structure."""
    long = math.inf if thorough else 9 * budget.work + 4 * EXTRA_WORK
    short = long
    for effort in (2,) if thorough else (0, 1):
        streams = matcher.rivals(pool.kept[0], effort)
        for stream in _in_turn(streams, budget) if streams else ():
            _advance(matcher, stream, pool, budget)
            if budget.work > (long if pool.shows_structure else short):
                return
            if not thorough and _is_crowded(pool):
                return
        best, short = pool.kept[0], 2 * budget.work + LOOK_WORK
        doubtful = best.evidence < OVERWHELMING * best.dependence and not best.faithful
        if not (pool.shows_structure or doubtful):
            return


def _advance(matcher: Matcher[S], stream: S, pool: Pool, budget: Budget) -> None:
    before = budget.work
    for placement in matcher.draw(stream, pool):
        pool.add(placement)
        budget.work += 500 * len(pool.kept)
    stream.spent += budget.work - before


def _in_turn(streams: list[S], budget: Budget) -> Iterator[S]:
    """Yield the most promising stream, until all have ended or the budget has."""
    many, optional = len(streams) > 1, 0
    queue = sorted([(many and -one.promise, k) for k, one in enumerate(streams) if not one.done])
    while queue and not budget.exhausted:
        stream, before = streams[k := heapq.heappop(queue)[1]], budget.work
        allowed = math.inf if budget.timed else EXTRA_SHARE * (before - optional) + EXTRA_WORK
        if stream.required or optional + stream.cost <= allowed:
            yield stream
            optional += (budget.work - before) * (not stream.required)
            if not stream.done:
                heapq.heappush(queue, (-stream.promise, k))
