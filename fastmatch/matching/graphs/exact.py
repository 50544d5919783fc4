"""Exact embeddings: all nodes and edges present, and all attributes equal."""

import math
import time
from functools import partial
from itertools import count

import numpy as np

from fastmatch.kernels.graphs.arcs import Pair
from fastmatch.kernels.graphs.bitsets import Sets, embed_sets
from fastmatch.kernels.graphs.exact import DEPTH, N_FOUND, WORK, Stack, embed, scatter
from fastmatch.matching.graphs.query import SLICE, Query
from fastmatch.model.inputs import Ints

#: The default work budget: this much, and PASSES looks at every node and edge.
BUDGET = 200_000_000
PASSES = 50
#: The work of the first attempt, in the same terms. Each further one gets GROWTH times more.
FIRST_ATTEMPT, FIRST_PASSES, GROWTH = 200_000, 4, 1.4
#: After this attempt, a disconnected template is packed piece by piece.
PACKING = 1
#: Bytes for the record of which depths are to blame.
BLAME_BYTES = 2**24
#: The most words that a search by sets of bits may take.
SET_WORDS = 2**24


def exact_embeddings(
    query: Query, pair: Pair, most: int, share: float, *, exhaustive: bool
) -> tuple[list[Ints], bool]:
    """Up to `most` embeddings, perhaps with repeats; and whether the search was finished.

    How long a search takes depends wildly on where it starts, so it restarts from other nodes with
    growing allowances, until one attempt finds an embedding or shows that there is none. Unless
    `exhaustive`, the search for further ones gets only a few times the work of the first.

    The first embedding may take `share` of the time left.
    """
    if not _has_room(query):
        return [], True
    budget, now = query.budget, time.perf_counter()
    give_up = now + share * (budget.end - now)
    allowance = FIRST_ATTEMPT + FIRST_PASSES * query.size
    try_induced, shortcuts = not pair.induced, []
    for number in count():
        attempt = Attempt(query, pair, number, most)
        attempt.run(allowance, give_up)
        if attempt.found or attempt.over or budget.exhausted or time.perf_counter() > give_up:
            break
        if try_induced:  # most templates are cut out whole, and then their non-edges prune too
            shortcut = Attempt(query, pair._replace(induced=True), number, most)
            shortcut.run(allowance, give_up)
            try_induced, shortcuts = not shortcut.over, shortcut.found
        if number == PACKING and not shortcuts:
            from fastmatch.matching.graphs.pieces import packed  # SciPy is slow to import

            embedding, is_absent = packed(query, pair.template, partial(_listed, work=allowance))
            if is_absent:
                return [], True
            shortcuts = [] if embedding is None else [embedding]
        if shortcuts:
            break
        allowance = int(allowance * GROWTH)
    if attempt.found or shortcuts:
        attempt.run(math.inf if exhaustive else 4 * allowance, budget.end)
    found = attempt.found + shortcuts
    if len(found) >= most and not exhaustive:
        rows = [found[0], *_scattered(query, pair, most - 1, allowance), *found[1:]]
        return list({row.tobytes(): row for row in rows}.values())[:most], True
    return found, attempt.over


def _scattered(query: Query, pair: Pair, count: int, work: int) -> list[Ints]:
    """Embeddings from shuffled searches. Those that one search meets in a row differ but little."""
    rows, stack = np.empty((count, query.n_template), np.int64), _stack(query, *query.first_plan)
    n_found, spent = scatter(pair, query.domains, stack, rows, min(work, 4 * SLICE) // 4)
    query.budget.work += spent
    return list(rows[:n_found])


def _listed(query: Query, most: int, work: int) -> tuple[Ints, bool]:
    attempt = Attempt(query, query.pair, 0, most)
    attempt.run(10 * work, query.budget.end)
    return attempt.rows[: attempt.state[N_FOUND]], attempt.over


def _has_room(query: Query) -> bool:
    """Whether the scene has enough edges, nodes of every label, and nodes of every degree."""
    template, scene = query.template, query.index.graph
    wanted, there = np.bincount(template.node_labels), query.index.null.node_counts
    if len(template.keys) > len(scene.keys) or len(wanted) > len(there):
        return False
    if (wanted > there[: len(wanted)]).any():
        return False
    return not query.whole or bool(
        (np.sort(template.degrees) <= np.sort(scene.degrees)[-query.n_template :]).all()
    )


def _stack(query: Query, order: Ints, rank: Ints) -> Stack:
    n_template = query.n_template
    shift = (n_template**2 // BLAME_BYTES).bit_length()
    return Stack(
        order,
        rank,
        partner=np.zeros(n_template, np.int64),
        holder=np.zeros(query.n_scene, np.int64),
        frames=np.zeros((n_template, 4), np.int64),
        blame=np.zeros((n_template, (n_template >> shift) + 1), np.uint8),
        shift=shift,
        state=np.zeros(4, np.int64),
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
            scene.arc_values.size
            or query.pair.scratch.size
            or scene.arc_labels.any()
            or template.arc_labels.any()
        ),
        state=np.zeros(3, np.int64),
    )


class Attempt:
    """A complete search from one first node, which can be paused."""

    def __init__(self, query: Query, pair: Pair, number: int, most: int) -> None:
        self.query = query
        self.rows = np.empty((most, query.n_template), np.int64)
        place = int(query.n_template * (number * 0.618 % 1) ** 2)  # spread out, mostly selective
        order, rank = query.plan(query.by_rarity[place : place + 1]) if number else query.first_plan
        sets = _sets(query, order.copy()) if wants_sets(number) else None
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

    def run(self, work: float, end: float) -> None:
        """Go on until the search ends, or has done so much more work, or the clock is at `end`."""
        budget, state = self.query.budget, self.state
        until = min(budget.work + work, budget.limit)
        while not self.over and state[N_FOUND] < len(self.rows) and budget.work < until:
            before = int(state[WORK])
            self.step(before + int(min(SLICE, until - budget.work)))
            budget.work += int(state[WORK]) - before
            if time.perf_counter() > end:
                break
