"""Growth from single pairs, and from the border of a placement."""

import math
from typing import NamedTuple

from fastmatch.kernels.graphs.arcs import NOBODY, ZERO, Pair
from fastmatch.kernels.graphs.gain import Placed, Weights, load, prospect_of, put, shortfall
from fastmatch.kernels.graphs.grow import LISTED, N_PLACED, QUEUE, SIZE, Limits, Trail, enlist, grow
from fastmatch.kernels.jit import inline, kernel
from fastmatch.model.inputs import Ints


class Workspace(NamedTuple):
    """Scratch arrays of one call."""

    placed: Placed
    trail: Trail
    best: Ints  # (2 n_template + 1,), for `grow`
    result: Ints  # (n_template,): the assignment that a growth arrived at


class Root(NamedTuple):
    """Candidates for one template node, the root. A growth that reaches `enough` ends the call."""

    root: int
    candidates: Ints
    enough: float


@inline
def _begin(pair: Pair, space: Workspace, fixed: Ints) -> int:
    """Place an assignment, and return its size. Only the other nodes may join a frontier."""
    for node in range(len(fixed)):
        space.result[node], space.trail.nodes[node, LISTED] = fixed[node], fixed[node] >= 0
    return load(pair, space.placed, fixed)


@inline
def _keep(space: Workspace) -> None:
    """Write the placement and its best extension to the result."""
    for node in range(len(space.result)):
        space.result[node] = space.placed.partner[node]
    for place in range(space.best[0]):
        space.result[space.best[1 + 2 * place]] = space.best[2 + 2 * place]


@kernel
def grow_from(
    pair: Pair, weights: Weights, space: Workspace, fixed: Ints, seeds: Root, limits: Limits
) -> tuple[int, float, int]:
    """Grow from the root at each candidate in turn, or with a root of -1 from all that is `fixed`.

    The result is the best growth, added to `fixed`. Returns how many candidates were tried, the
    highest level that any reached, and the work.
    """
    placed, trail, root = space.placed, space.trail, seeds.root
    n_placed, size = _begin(pair, space, fixed), 0
    if root >= 0:
        trail.nodes[root, LISTED] = 1
        size = enlist(pair, trail.nodes, root, ZERO)
    for node in range(len(fixed) if root < 0 else 0):
        if fixed[node] < 0 < placed.n_links[node]:
            trail.nodes[size, QUEUE], trail.nodes[node, LISTED] = node, 1
            size += 1
    trail.frames[0, SIZE], trail.frames[0, N_PLACED] = size, n_placed + (root >= 0)
    best, peak, n_tried, work = -math.inf, -math.inf, 0, len(fixed)
    for candidate in seeds.candidates:
        if work >= limits.allowance and n_tried:
            break
        n_tried, worth = n_tried + 1, 0.0
        if root >= 0:
            prospect = prospect_of(pair, weights, placed, root, n_placed)
            top = prospect.ceiling + weights.bonus - limits.toll
            top -= math.log(max(len(placed.holder) - n_placed, 1))
            loss, cost = shortfall(
                pair, weights, placed, prospect, candidate, NOBODY, top - limits.floor
            )
            work, worth = work + cost + 4, top - loss
            if placed.holder[candidate] or worth < limits.floor:
                continue
            put(pair, placed, root, candidate)
        worth, level, cost = grow(pair, weights, placed, trail, worth, limits, space.best)
        work, peak = work + cost, max(peak, level)
        if worth > best or level > seeds.enough:
            best = worth
            _keep(space)
        if root >= 0:
            put(pair, placed, root, NOBODY)
        if level > seeds.enough:
            break
    return n_tried, peak, work
