"""Exact embeddings: all nodes and edges present, and all attributes equal."""

import time
from functools import partial
from itertools import count

import numpy as np

from fastmatch.kernels.graphs.arcs import Pair
from fastmatch.kernels.graphs.bitsets import Sets, embed_sets
from fastmatch.kernels.graphs.exact import DEPTH, N_FOUND, WORK, Stack, embed
from fastmatch.matching.graphs.query import SLICE, Query
from fastmatch.model.inputs import Ints

#: The default work budget: this much, and PASSES looks at every node and edge.
BUDGET = 200_000_000
PASSES = 50
#: The work of the first attempt, in the same terms. Each further one gets GROWTH times more.
FIRST_ATTEMPT, FIRST_PASSES, GROWTH = 200_000, 4, 1.4
#: Bytes for the record of which depths are to blame.
BLAME_BYTES = 2**24
#: The most words that a search by sets of bits may take.
SET_WORDS = 2**24


def exact_embeddings(
    query: Query, pair: Pair, most: int, share: float, *, exhaustive: bool
) -> list[Ints]:
    """Up to `most` embeddings, perhaps with repeats.

    How long a search takes depends wildly on where it starts, so it restarts from other nodes with
    growing allowances, until one attempt finds an embedding or shows that there is none. Unless
    `exhaustive`, the search for further ones gets only a few times the work of the first.

    A `time_limit` replaces the work budget; the first embedding may take `share` of the time left.
    """
    if not _has_room(query):
        return []
    budget = query.budget(BUDGET, PASSES)
    now = time.perf_counter()
    give_up = now + share * (query.deadline.end - now)
    allowance = FIRST_ATTEMPT + FIRST_PASSES * query.size
    try_induced, shortcuts = not pair.induced, []
    for number in count():
        attempt = Attempt(query, pair, number, most)
        attempt.run(min(query.work + allowance, budget), give_up)
        if attempt.found or attempt.over or query.work >= budget or time.perf_counter() > give_up:
            break
        if try_induced:  # most templates are cut out whole, and then their non-edges prune too
            shortcut = Attempt(query, pair._replace(induced=True), number, most)
            shortcut.run(min(query.work + allowance, budget), give_up)
            try_induced, shortcuts = not shortcut.over, shortcut.found
            if shortcuts:
                break
        allowance = int(allowance * GROWTH)
    if attempt.found or shortcuts:
        until = budget if exhaustive else min(budget, query.work + 4 * allowance)
        attempt.run(until, query.deadline.end)
    found = attempt.found + shortcuts
    query.finished &= attempt.over or (len(found) >= most and not exhaustive)
    return found


def _has_room(query: Query) -> bool:
    """Whether the scene has enough edges, and enough nodes of every label."""
    wanted, there = np.bincount(query.template.node_labels), query.index.chance.node_counts
    return (
        len(query.template.keys) <= len(query.index.graph.keys)
        and len(wanted) <= len(there)
        and bool((wanted <= there[: len(wanted)]).all())
    )


def _stack(query: Query, order: Ints, rank: Ints) -> Stack:
    n_template = query.n_template
    shift = (n_template**2 // BLAME_BYTES).bit_length()
    return Stack(
        order,
        rank,
        partner=np.zeros(n_template, np.int64),
        holder=np.zeros(query.n_scene, np.int64),
        frames=np.zeros((n_template, 3), np.int64),
        blame=np.zeros((n_template, (n_template >> shift) + 1), np.uint8),
        shift=shift,
        state=np.zeros(3, np.int64),
    )


def wants_sets(number: int) -> bool:
    """Once a problem has proved hard, every other attempt uses sets of bits."""
    return number >= 3 and number % 2 == 1


def _sets(query: Query, order: Ints) -> Sets | None:
    """The state of a search by sets of bits, if the graphs are small enough for one."""
    n_template, n_scene, n_words = query.n_template, query.n_scene, (query.n_scene + 63) // 64
    if (4 * n_scene + n_template**2) * n_words > SET_WORDS:
        return None
    template, scene = query.template, query.index.graph
    return Sets(
        order,
        partner=np.zeros(n_template, np.int64),
        relations=np.zeros((n_template, n_template), np.uint8),
        masks=np.zeros((n_scene, 4, n_words), np.int64),
        sets=np.zeros((n_template, n_template, n_words), np.int64),
        failures=query.failures,
        has_attributes=bool(
            scene.arc_values.size or scene.arc_labels.any() or template.arc_labels.any()
        ),
        state=np.zeros(3, np.int64),
    )


class Attempt:
    """A complete search from one first node, which can be paused."""

    def __init__(self, query: Query, pair: Pair, number: int, most: int) -> None:
        self.query = query
        self.rows = np.empty((most, query.n_template), np.int64)
        place = int(query.n_template * (number * 0.618 % 1) ** 2)  # spread out, mostly selective
        order, rank = query.plan(query.by_rarity[place : place + 1] if number else None)
        sets = _sets(query, order) if wants_sets(number) else None
        if sets:
            self.state = sets.state
            self.step = partial(embed_sets, pair, query.domains, sets, self.rows)
        else:
            stack = _stack(query, order, rank)
            self.state = stack.state
            self.step = partial(embed, pair, query.domains, stack, self.rows)

    @property
    def found(self) -> list[Ints]:
        return list(self.rows[: self.state[N_FOUND]].copy())

    @property
    def over(self) -> bool:
        return bool(self.state[DEPTH] < 0)

    def run(self, until: float, end: float) -> None:
        """Go on until the search ends, or the query's work reaches `until`, or the clock `end`."""
        query, state = self.query, self.state
        while not self.over and state[N_FOUND] < len(self.rows) and query.work < until:
            before = int(state[WORK])
            allowance = before + int(min(SLICE, until - query.work))
            self.step(allowance)
            query.work += int(state[WORK]) - before
            if time.perf_counter() > end:
                break
