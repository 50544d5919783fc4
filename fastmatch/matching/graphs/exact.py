"""Exact embeddings: all nodes and edges present, and all attributes equal."""

import math

import numpy as np

from fastmatch.kernels.graphs.exact import DEPTH, N_FOUND, WORK, Stack, embed
from fastmatch.matching.graphs.query import SLICE, Query
from fastmatch.model.inputs import Ints

#: The default work budget: this much, and PASSES looks at every node and edge.
BUDGET = 200_000_000
PASSES = 50
#: The work of the first attempt, in the same terms. Each further one gets GROWTH times more.
FIRST_ATTEMPT, FIRST_PASSES, GROWTH = 200_000, 4, 2
#: Bytes for the record of which depths are to blame.
BLAME_BYTES = 2**24


def exact_embeddings(query: Query, most: int, *, exhaustive: bool) -> Ints:
    """Up to `most` embeddings, as rows. A `time_limit` takes the place of the work budget.

    How long a search takes depends wildly on where it starts, so it restarts from other nodes with
    growing allowances, until one attempt finds an embedding or shows that there is none. Unless
    `exhaustive`, the search for further ones gets only a few times the work of the first.
    """
    found = np.empty((most, query.n_template), np.int64)
    if not _has_room(query):
        return found[:0]
    budget = BUDGET + PASSES * query.size if query.deadline.end == math.inf else math.inf
    allowance, attempt = FIRST_ATTEMPT + FIRST_PASSES * query.size, 0
    while True:
        stack = _new_stack(query, attempt)
        _run(query, stack, found, min(query.work + allowance, budget))
        if stack.state[N_FOUND] or stack.state[DEPTH] < 0 or query.must_stop(budget):
            break
        allowance, attempt = allowance * GROWTH, attempt + 1
    if not exhaustive:
        budget = min(budget, query.work + 4 * allowance)
    _run(query, stack, found, budget)
    n_found = stack.state[N_FOUND]
    query.finished &= bool(stack.state[DEPTH] < 0 or (n_found == most and not exhaustive))
    return found[:n_found]


def _has_room(query: Query) -> bool:
    """Whether the scene has enough edges, and enough nodes of every label."""
    wanted, there = np.bincount(query.template.node_labels), query.index.chance.node_counts
    return (
        len(query.template.keys) <= len(query.index.graph.keys)
        and len(wanted) <= len(there)
        and bool((wanted <= there[: len(wanted)]).all())
    )


def _new_stack(query: Query, attempt: int) -> Stack:
    n_template = query.n_template
    place = int(n_template * (attempt * 0.618 % 1) ** 2)  # spread out, and mostly selective
    order, rank = query.plan(query.by_rarity[place] if attempt else -1)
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


def _run(query: Query, stack: Stack, found: Ints, until: float) -> None:
    """Go on with a search until it ends, or time is up, or the query's work reaches `until`."""
    state = stack.state
    while state[DEPTH] >= 0 and state[N_FOUND] < len(found) and query.work < until:
        before = int(state[WORK])
        embed(query.pair, query.domains, stack, found, before + int(min(SLICE, until - query.work)))
        query.work += int(state[WORK]) - before
        if query.deadline.passed:
            break
