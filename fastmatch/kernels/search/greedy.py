"""A first assignment by greedy choices."""

from typing import NamedTuple

import numpy as np

from fastmatch.kernels.costs.protocol import Costs, Row, edge_of, survey
from fastmatch.kernels.costs.queries import node_cost, pair_cost
from fastmatch.kernels.jit import inline, kernel
from fastmatch.model.inputs import Floats, Ints


class Partial(NamedTuple):
    """Labels along the order; -1 for a level that is still to be placed."""

    order: Ints
    band: int
    unary: Floats
    labels: Ints
    work: Ints  # (1,): of the last call


@inline
def _cost_at(costs: Costs, partial: Partial, k: int, label: int, limit: float) -> float:
    """The terms of level k at `label`; or any sum of at least `limit`, if they reach it."""
    order, labels = partial.order, partial.labels
    total = node_cost(partial.unary, order[k], label)
    for p in range(max(0, k - partial.band), k):
        if total >= limit:
            break
        total += pair_cost(costs, order[p], order[k], labels[p], label)
        partial.work[0] += 2
    return total


@kernel
def place(costs: Costs, partial: Partial, start: int, quota: int, hurry: bool, row: Row) -> int:
    """Give each level from `start` on its cheapest label, or in a hurry the first feasible one.

    Returns the level to go on from after about `quota` look-ups, or -1 if one has no label.
    """
    order, labels = partial.order, partial.labels
    partial.work[0] = 0
    for k in range(start, len(labels)):
        lowest = np.inf
        count = survey(costs, edge_of(costs, order[k - 1], order[k]), labels[k - 1], lowest, row)
        partial.work[0] += count // 3
        first = labels[k - 1] if hurry else 0  # past the labels taken in the same hurry
        for turn in range(first, first + count):
            label = turn if turn < count else turn - count
            if row.costs[label] < lowest:
                cost = _cost_at(costs, partial, k, label, lowest)
                if cost < lowest:
                    lowest, labels[k] = cost, label
                    if hurry:
                        break
        if labels[k] < 0:
            return -1
        if partial.work[0] >= quota:
            return k + 1
    return len(labels)
