"""Depth-first branch and bound over non-negative costs: one search for every model and kind."""

import numpy as np

from fastmatch.kernels.costs.protocol import Costs
from fastmatch.kernels.costs.queries import node_cost
from fastmatch.kernels.jit import inline, kernel
from fastmatch.kernels.search.candidates import LIST_WORK, look_ahead
from fastmatch.kernels.search.state import (
    FINISHED,
    IMPROVED,
    OUT_OF_ROOM,
    PAUSED,
    UNLIMITED,
    PassPlan,
    Worker,
)
from fastmatch.model.solution import TIE

N_RANKED = 8
"""The cheapest candidates are taken in order; the others as they come."""
LEAP = 0.5
"""A limited pass that brings the best energy down to this part of it lets the proof try."""


@inline
def _bring_forward_cheapest(worker: Worker, start: int, stop: int) -> None:
    cheapest = start
    for n in range(start + 1, stop):
        cheapest = n if worker.costs[n] < worker.costs[cheapest] else cheapest
    worker.labels[start], worker.labels[cheapest] = worker.labels[cheapest], worker.labels[start]
    worker.costs[start], worker.costs[cheapest] = worker.costs[cheapest], worker.costs[start]


@inline
def _has_equivalent(plan: PassPlan, worker: Worker, depth: int, label: int) -> bool:
    """Of interchangeable nodes, only the arrangement with the lowest labels first is searched."""
    twin = plan.steps[depth].twin
    if twin >= 0 and label < worker.levels[twin].label:
        return True
    while len(plan.scene_twins) and plan.scene_twins[label] >= 0:
        label, taken = plan.scene_twins[label], False
        for p in range(max(0, depth - plan.band), depth):
            taken |= worker.levels[p].label == label
        if not taken:
            return True
    return False


@inline
def _was_reached(plan: PassPlan, worker: Worker, depth: int) -> bool:
    """In a band, what follows depends on the last labels only, so the cheapest way there wins."""
    if len(worker.seen) == 0 or depth < plan.band:
        return False
    levels = worker.levels
    level = (depth << 32) + levels[depth].label
    labels = 0
    for p in range(depth - plan.band + 1, depth):
        labels = (labels << 32) + levels[p].label
    mixed = (level * 0x2545F4914F6CDD1D + labels) * 0x369DEA0F31A53F85
    mixed = (mixed ^ (mixed >> 31)) * 0x2545F4914F6CDD1D
    entry = worker.seen[(mixed >> 32) & (len(worker.seen) - 1)]
    if entry.level != level or entry.labels != labels:
        worker.cursor[0].n_seen += 1
    elif entry.energy <= levels[depth].energy:
        return True
    entry.level, entry.labels, entry.energy = level, labels, levels[depth].energy
    return False


@kernel
def explore(costs: Costs, plan: PassPlan, worker: Worker, best: float, quota: int) -> int:
    """Search on for an energy below `best`, for about `quota` look-ups; -> why it stopped."""
    cursor, levels, last = worker.cursor[0], worker.levels, len(plan.steps) - 1
    cursor.best, cursor.work = best, 0
    while cursor.work < quota:
        depth, limit = cursor.depth, cursor.best * (1 - TIE)
        level = levels[depth]
        cursor.work += LIST_WORK // 2
        if depth == 0:
            if cursor.root >= len(plan.roots):
                return FINISHED
            label, top = plan.roots[cursor.root], 0
            energy = node_cost(plan.unary, plan.steps[0].node, label)
            bound, level.discrepancies = energy + plan.steps[0].rest, 0
            cursor.root += cursor.stride
        else:
            parent, choices = levels[depth - 1], worker.lists[depth - 1, 0]
            n, top = choices.start + level.tried, parent.top
            level.discrepancies = parent.discrepancies + (level.tried if depth > 1 else 0)
            allowed = (
                plan.max_discrepancies - parent.discrepancies + 1 if depth > 1 else plan.max_seconds
            )
            if n == choices.stop or level.tried >= allowed or parent.bound >= limit:
                cursor.depth -= 1
                continue
            if level.tried < N_RANKED or choices.stop - choices.start > allowed:
                _bring_forward_cheapest(worker, n, choices.stop)
                cursor.work += (choices.stop - n) // 4
            label, energy = np.int64(worker.labels[n]), parent.energy + worker.costs[n]
            bound = parent.bound + (worker.costs[n] - choices.lowest)
            level.tried += 1
        level.label, level.energy = label, energy
        if bound >= limit or energy >= limit * plan.steps[depth].share:
            continue
        if _has_equivalent(plan, worker, depth, label):
            continue
        if depth == last:
            for k in range(depth + 1):
                worker.best[k] = levels[k].label
            cursor.best = energy
            if energy < LEAP * best and plan.max_discrepancies < UNLIMITED:
                return IMPROVED
        elif not _was_reached(plan, worker, depth):
            level.top = look_ahead(costs, plan, worker, depth, limit, top)
            if level.top == -2:
                level.tried -= 1
                cursor.root -= cursor.stride if depth == 0 else 0
                return OUT_OF_ROOM
            if level.top >= 0:
                cursor.depth, levels[depth + 1].tried = depth + 1, 0
    return PAUSED
