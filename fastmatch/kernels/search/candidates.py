"""Forward checking: after each placement, which labels are left to the levels ahead."""

import numpy as np

from fastmatch.kernels.bits import trailing_zeros
from fastmatch.kernels.costs.protocol import BLOCK, Costs, clash, cost_of, edge_of, survey
from fastmatch.kernels.costs.queries import node_cost
from fastmatch.kernels.jit import inline
from fastmatch.kernels.search.bits import bits_below
from fastmatch.kernels.search.state import PassPlan, Worker

ROW_SPEED = 8
"""Entries of a row that are surveyed in the time of one look-up."""
LIST_WORK = 10
"""Look-ups' worth of time that it takes to start on a list."""


@inline
def _push(worker: Worker, top: int, label: int, cost: float, room: float) -> int:
    """Written in any case and kept only if it fits, which spares an unpredictable branch."""
    worker.labels[np.uint64(top)], worker.costs[np.uint64(top)] = label, cost
    return top + (cost < room)


@inline
def _list_from_anchor(
    costs: Costs, plan: PassPlan, worker: Worker, depth: int, j: int, room: float, top: int
) -> tuple[int, float]:
    """Write at `top` the labels of level j whose unary and edge to `depth` fit in `room`.

    Returns where they end, and their lowest cost.
    """
    lowest = np.inf
    node, a, row = plan.steps[j].node, worker.levels[depth].label, worker.row
    count = survey(costs, edge_of(costs, plan.steps[depth].node, node), a, room, row)
    worker.cursor[0].work += count // ROW_SPEED + LIST_WORK
    for start in range(0, count, BLOCK):
        bits = bits_below(row.costs, start, room)
        if count - start < BLOCK:
            bits &= (1 << (count - start)) - 1
        while bits:
            n = np.uint64(start + trailing_zeros(bits))
            bits &= bits - 1
            b = row.labels[n]
            cost = np.inf if clash(costs, a, b) else row.costs[n] + node_cost(plan.unary, node, b)
            top, lowest = _push(worker, top, b, cost, room), cost if cost < lowest else lowest
    return top, lowest


@inline
def _add_edge(
    costs: Costs, worker: Worker, nodes: tuple[int, int], a: int, room: float, span: tuple[int, ...]
) -> tuple[int, float]:
    """Add an edge from label a to the list at span[0]:span[1], and write what fits at span[2]."""
    edge, (start, stop, top) = edge_of(costs, nodes[0], nodes[1]), span
    worker.cursor[0].work += stop - start + LIST_WORK
    lowest = np.inf
    for n in range(np.uint64(start), np.uint64(stop)):
        b = worker.labels[n]
        cost = np.inf if clash(costs, a, b) else worker.costs[n] + cost_of(costs, edge, a, b)
        top, lowest = _push(worker, top, b, cost, room), cost if cost < lowest else lowest
    return top, lowest


@inline
def look_ahead(
    costs: Costs, plan: PassPlan, worker: Worker, depth: int, best: float, top: int
) -> int:
    """Rewrite the lists for the label just placed at `depth`; -> their end.

    That is -1 if nothing cheaper than `best` can follow, and -2 if the stack is full.
    bound = energy so far + the lowest cost in each list + the rest: three disjoint sets of terms.
    """
    steps, level = plan.steps, worker.levels[depth]
    bound = level.energy + steps[depth].rest
    for j in range(depth + 1, steps[depth].horizon + 1):
        if steps[j].anchor < depth:
            bound += worker.lists[depth - 1, j - depth].lowest
    for j in range(depth + 1, steps[depth].horizon + 1):
        if steps[j].anchor > depth:
            continue
        is_new, start, stop = steps[j].anchor == depth, top, top + len(worker.row.labels)
        if not is_new:
            old = worker.lists[depth - 1, j - depth]
            start, stop, bound = old.start, old.stop, bound - old.lowest
        if top + stop - start >= len(worker.labels):
            return -2
        room = min(best - bound, best * steps[j].share - level.energy)
        if not room > 0:
            return -1
        lowest = 0.0
        if is_new:
            stop, lowest = _list_from_anchor(costs, plan, worker, depth, j, room, top)
            worker.cursor[0].work += stop - start
        for p in range(max(0, j - plan.band), depth) if is_new else range(depth, depth + 1):
            if stop == start:
                break
            nodes = steps[p].node, steps[j].node
            span = start, stop, top
            stop, lowest = _add_edge(costs, worker, nodes, worker.levels[p].label, room, span)
            start = top
        if stop == start:
            return -1
        new = worker.lists[depth, j - depth - 1]
        new.start, new.stop, new.lowest = top, stop, lowest
        bound, top = bound + lowest, stop
    level.bound = bound
    return top
