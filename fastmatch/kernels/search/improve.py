"""A first assignment by greedy choices, and its improvement by moves and swaps."""

from typing import NamedTuple

import numpy as np

from fastmatch.kernels.costs.protocol import Costs, Row, edge_of, survey
from fastmatch.kernels.costs.queries import node_cost, pair_cost
from fastmatch.kernels.jit import inline, inner, kernel
from fastmatch.model.inputs import Floats, Ints

GAIN = 1 - 1e-12


class Draft(NamedTuple):
    """Labels along the order; -1 for a level that is still to be placed."""

    order: Ints
    band: int
    unary: Floats
    labels: Ints
    work: Ints  # (1,): of the last call


@inner
def _cost_at(costs: Costs, draft: Draft, k: int, label: int, limit: float) -> float:
    """All terms of level k at `label`; or any sum of at least `limit`, if they reach it."""
    order, labels = draft.order, draft.labels
    total = node_cost(draft.unary, order[k], label)
    for p in range(max(0, k - draft.band), min(len(order), k + draft.band + 1)):
        if total >= limit:
            break
        if p != k and labels[p] >= 0:
            total += pair_cost(costs, order[p], order[k], labels[p], label)
            draft.work[0] += 2
    return total


@inline
def _move(costs: Costs, draft: Draft, k: int, lowest: float, hurry: bool, row: Row) -> None:
    """Give level k its cheapest label below `lowest`, if any; in a hurry, the first such."""
    p = k - 1 if k else 1
    count = survey(
        costs, edge_of(costs, draft.order[p], draft.order[k]), draft.labels[p], lowest, row
    )
    draft.work[0] += count // 3
    first = min(draft.labels[p], count) if hurry else 0  # past the labels taken in the same hurry
    for place in range(first, first + count):
        n = place if place < count else place - count
        if row.costs[n] < lowest:
            label = int(np.int64(row.labels[n]))
            cost = _cost_at(costs, draft, k, label, lowest)
            if cost < lowest:
                lowest, draft.labels[k] = cost, label
                if hurry:
                    return


@inline
def _swap(costs: Costs, draft: Draft, k: int, current: float) -> None:
    """Exchange labels with the first level whose label suits k better, if both together gain."""
    labels, a = draft.labels, draft.labels[k]
    for m in range(len(labels)):
        if m == k:
            continue
        b, labels[m] = labels[m], -1
        moved = _cost_at(costs, draft, k, b, current)
        if moved < current:
            labels[k] = -1
            room = current + _cost_at(costs, draft, m, b, np.inf) * GAIN - moved
            labels[k] = b
            if _cost_at(costs, draft, m, a, room) < room:
                labels[m] = a
                return
        labels[k], labels[m] = a, b


@kernel
def improve(costs: Costs, draft: Draft, start: int, quota: int, hurry: bool, row: Row) -> int:
    """Place, move or swap each level from `start` on, for about `quota` look-ups.

    Returns the level to go on from, or -1 if one has no feasible label.
    """
    draft.work[0] = 0
    for k in range(start, len(draft.labels)):
        label = draft.labels[k]
        current = _cost_at(costs, draft, k, label, np.inf) * GAIN if label >= 0 else np.inf
        _move(costs, draft, k, current, hurry, row)
        if draft.labels[k] < 0:
            return -1
        if draft.labels[k] == label and draft.band >= len(draft.order) - 1:
            _swap(costs, draft, k, current)
        if draft.work[0] >= quota:
            return k + 1
    return len(draft.labels)
