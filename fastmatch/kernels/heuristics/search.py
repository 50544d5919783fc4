"""Two searches over the same moves: ruin and recreate, and simulated annealing.

Each steers its temperature so that a share `rate` of its steps go uphill.
"""

import math

import numpy as np

from fastmatch.kernels.heuristics.couplings import Couplings
from fastmatch.kernels.heuristics.moves import (
    DESCEND,
    IDLE,
    RECREATE,
    RUIN,
    UNCHANGED,
    Walk,
    below,
    cheapest_free,
    commit,
    put,
    try_moves,
    uniform,
    wake,
)
from fastmatch.kernels.jit import inline, kernel

SMALLEST_BALL = 3
LARGEST_BALL = 100
SEED_DRAWS = 3
"""A ball's first node takes the cheapest of this many random candidates."""
REBUILD_GAIN = 0.3
ANNEAL_GAIN = 0.02
"""The part by which one step may change the temperature."""
HOTTEST = 1e16
"""In tolerances: far above every cost. Where few moves exist, the heat would grow without end."""


@inline
def _choose_ball(walk: Walk) -> None:
    """Wake a random number of linked nodes, breadth first from a random one."""
    status, count, taken = walk.status[0], len(walk.held), 0
    size = min(count, SMALLEST_BALL * (min(count, LARGEST_BALL) / SMALLEST_BALL) ** uniform(walk))
    while status.n_waiting < size:
        if taken == status.n_waiting or len(walk.link_starts) == 0:
            wake(walk, below(walk, count))
            continue
        i, taken = walk.waiting[taken], taken + 1
        start, degree = walk.link_starts[i], walk.link_starts[i + 1] - walk.link_starts[i]
        first = below(walk, degree)
        for n in range(first, first + degree):
            if status.n_waiting < size:
                wake(walk, walk.links[start + (n if n < degree else n - degree)])
    status.work += 3 * status.n_waiting


@inline
def _choose_seed(walk: Walk) -> None:
    """Have the ball's first node want another candidate, and wake the node that holds its label."""
    i, seed = walk.waiting[0], -1
    for _ in range(SEED_DRAWS):
        c = walk.starts[i] + below(walk, walk.starts[i + 1] - walk.starts[i])
        if seed < 0 or (walk.field[c] < walk.field[seed] and c != walk.held[i]):
            seed = c
    walk.wanted[i] = seed
    if walk.owners[walk.labels[seed]] >= 0:
        wake(walk, walk.owners[walk.labels[seed]])


@inline
def _wake_around(walk: Walk, i: int) -> None:
    """After i has moved: itself, and those of its neighbours that this step has changed."""
    wake(walk, i)
    near = walk.changed[: walk.status[0].n_changed]
    if len(walk.link_starts):
        near = walk.links[walk.link_starts[i] : walk.link_starts[i + 1]]
    for j in near:
        if walk.before[j] != UNCHANGED:
            wake(walk, j)
    walk.status[0].work += len(near) // 4


@inline
def _judge(walk: Walk, rate: float) -> None:
    """Keep the step as in annealing, or else have each node want its old candidate back."""
    status = walk.status[0]
    change, keep = status.energy - status.before, True
    if change > status.tolerance:
        status.rebuild_heat = status.rebuild_heat or REBUILD_GAIN * change
        keep = rate > 0 and change < -status.rebuild_heat * math.log(uniform(walk))
        status.rebuild_heat *= 1 + REBUILD_GAIN * (max(rate, 0.0) - keep)
    if keep:
        commit(walk)
        status.phase = IDLE
        return
    for i in walk.changed[: status.n_changed]:
        if walk.held[i] != walk.before[i]:
            walk.wanted[i] = walk.before[i]
            wake(walk, i)
    status.phase, status.undoing, status.before = RUIN, True, np.inf


@kernel
def rebuild(couplings: Couplings, walk: Walk, rate: float, quota: int) -> None:
    """Large-neighbourhood search, for about `quota` look-ups.

    A step clears a ball of nodes, seeds it with a random pair, refills it greedily, and descends by
    moves. It can pause at any node. With a `rate` below 0, only the step under way is finished.
    """
    status = walk.status[0]
    status.work = 0
    while status.work < quota:
        status.work += 1
        if status.phase == IDLE:
            if rate < 0:
                return
            _choose_ball(walk)
            _choose_seed(walk)
            status.phase, status.before = RUIN, status.energy
        elif status.phase != DESCEND and status.cursor == status.n_waiting:
            status.phase, status.cursor = status.phase + 1, 0
        elif status.phase != DESCEND:
            i, c = walk.waiting[status.cursor], -1
            if status.phase == RECREATE:
                c, walk.wanted[i] = walk.wanted[i], -1
                if c < 0 or walk.owners[walk.labels[c]] >= 0:
                    c = cheapest_free(walk, i)
            put(couplings, walk, i, c)
            status.cursor += 1
        elif status.n_waiting:
            status.n_waiting -= 1
            i = walk.waiting[status.n_waiting]
            walk.is_waiting[i] = False
            j = -1 if status.undoing else try_moves(couplings, walk, i, -status.tolerance)
            if j >= 0:
                for node in (i, j):
                    _wake_around(walk, node)
        else:
            status.undoing = False
            _judge(walk, rate)


@kernel
def anneal(couplings: Couplings, walk: Walk, rate: float, quota: int) -> None:
    """Visit the nodes in turn for about `quota` look-ups, taking a move that the heat allows."""
    status = walk.status[0]
    status.work, status.anneal_heat = 0, status.anneal_heat or status.rebuild_heat
    while status.work < quota:
        status.anneal_heat = min(
            max(status.anneal_heat, status.tolerance), HOTTEST * status.tolerance
        )
        status.node = status.node + 1 if status.node + 1 < len(walk.held) else 0
        energy, allowed = status.energy, -status.anneal_heat * math.log(uniform(walk))
        moved = try_moves(couplings, walk, status.node, allowed) >= 0
        if not moved or status.energy - energy > status.tolerance:
            status.anneal_heat *= 1 + ANNEAL_GAIN * (rate - moved)
        if moved:
            commit(walk)
