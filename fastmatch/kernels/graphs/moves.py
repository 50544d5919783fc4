"""The uses of growth: from a single pair, and to check and redo parts of a placement."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmatch.kernels.graphs.arcs import Pair
from fastmatch.kernels.graphs.gain import Placed, Weights, prospect_of, shortfall
from fastmatch.kernels.graphs.grow import (
    BANNED,
    COUNT,
    LISTED,
    N_LINKED,
    N_PLACED,
    QUEUE,
    SIZE,
    Limits,
    Trail,
    enlist,
    expand,
    grow,
    put,
)
from fastmatch.kernels.jit import inline, kernel
from fastmatch.model.inputs import Floats, Ints

#: A local variant is a rival when it loses less evidence than this.
TIE = 1.0


class Workspace(NamedTuple):
    """Scratch arrays of one call. `placed` is empty between kernels."""

    placed: Placed
    trail: Trail
    best: Ints  # (2 n_template + 1,), for `grow`
    patch: Ints  # (n_template,)
    result: Ints  # (n_template,): the assignment that a move arrived at


class Sowing(NamedTuple):
    """Candidates for one template node, the root; stop after `enough` have convinced."""

    root: int
    candidates: Ints
    peaks: Floats  # receives the highest level reached from each
    enough: int


@inline
def _load(pair: Pair, space: Workspace, assignment: Ints) -> int:
    """Place an assignment, and return its size. Only the other nodes may join a frontier."""
    nodes, n_placed = space.trail.nodes, 0
    nodes[:, N_LINKED], nodes[:, BANNED] = 0, -1
    for node in range(len(assignment)):
        space.result[node], nodes[node, LISTED] = assignment[node], assignment[node] >= 0
        if assignment[node] >= 0:
            put(pair, space.placed, nodes, node, assignment[node])
            n_placed += 1
    return n_placed


@inline
def _unload(placed: Placed) -> None:
    for node in range(len(placed.partner)):
        if placed.partner[node] >= 0:
            placed.holder[placed.partner[node]], placed.partner[node] = 0, -1


@inline
def _apply(best: Ints, result: Ints) -> None:
    for place in range(best[0]):
        result[best[1 + 2 * place]] = best[2 + 2 * place]


@kernel
def sow(
    pair: Pair, weights: Weights, space: Workspace, fixed: Ints, sowing: Sowing, limits: Limits
) -> tuple[int, int]:
    """Grow from the root at each candidate in turn; return how many were tried, and the work.

    The result is the best growth, added to `fixed`.
    """
    placed, trail, root = space.placed, space.trail, sowing.root
    n_placed = _load(pair, space, fixed)
    trail.nodes[root, LISTED] = 1
    trail.frames[0, SIZE], trail.frames[0, N_PLACED] = (
        enlist(pair, trail.nodes, root, 0),
        n_placed + 1,
    )
    fee = math.log(len(placed.holder))
    best_worth, n_tried, n_convincing, work = -math.inf, 0, 0, len(fixed)
    while n_tried < len(sowing.candidates) and work < limits.allowance:
        candidate = sowing.candidates[n_tried]
        sowing.peaks[n_tried] = -math.inf
        n_tried += 1
        prospect = prospect_of(pair, weights, placed, root, n_placed)
        top = prospect.ceiling + weights.bonus - limits.toll - fee
        loss, cost = shortfall(pair, weights, placed, prospect, candidate, -1, top - limits.floor)
        work += cost + 4
        if placed.holder[candidate] or top - loss < limits.floor:
            continue
        put(pair, placed, trail.nodes, root, candidate)
        growth = grow(pair, weights, placed, trail, top - loss, limits, space.best)
        put(pair, placed, trail.nodes, root, -1)
        sowing.peaks[n_tried - 1] = growth.peak
        work += growth.work
        if growth.worth > best_worth:
            best_worth = growth.worth
            for node in range(len(fixed)):
                space.result[node] = fixed[node]
            space.result[root] = candidate
            _apply(space.best, space.result)
        n_convincing += growth.peak > 0
        if n_convincing >= sowing.enough:
            break
    _unload(placed)
    return n_tried, work


@kernel
def find_doubts(
    pair: Pair, weights: Weights, space: Workspace, assignment: Ints, margin: float, doubts: Ints
) -> int:
    """Mark each node whose partner, if any, does not beat every other choice by `margin`.

    The partners of other nodes are choices too, since two nodes might swap. Returns the work.
    """
    placed, trail = space.placed, space.trail
    n_placed, work = _load(pair, space, assignment), 0
    for partner in assignment:
        placed.holder[max(partner, 0)] = 0
    for node in range(len(assignment)):
        placed.partner[node] = -1
        trail.nodes[0, QUEUE], trail.frames[0, SIZE], trail.frames[0, N_PLACED] = node, 1, n_placed
        work += expand(pair, weights, placed, trail, 0, -margin, margin)
        placed.partner[node] = assignment[node]
        doubts[node] = trail.options[0, 0] != assignment[node] or (
            trail.frames[0, COUNT] > 1 and trail.merits[0, 0] - trail.merits[0, 1] < margin
        )
    _unload(placed)
    return work


class Revision(NamedTuple):
    """Patches of up to `size` nodes, one around each centre. Frozen nodes stay out."""

    centres: Ints
    size: int
    frozen: NDArray[np.bool_]
    rivals: bool  # move the centre, where that loses next to nothing


@kernel
def revise(
    pair: Pair,
    weights: Weights,
    space: Workspace,
    assignment: Ints,
    revision: Revision,
    limits: Limits,
) -> tuple[int, int]:
    """Redo each patch in turn, until one comes out differently; return its index, and the work.

    A centre of -1 stands for all nodes without a partner.
    """
    placed, trail, nodes = space.placed, space.trail, space.trail.nodes
    n_placed, work = _load(pair, space, assignment), len(pair.template.keys)
    nodes[:, LISTED] = 1
    index = 0
    while index < len(revision.centres) and work < limits.allowance:
        centre = revision.centres[index]
        patch = space.patch[: _cut_patch(pair, space, revision, centre)]
        _lift(pair, space, patch, n_placed)
        floor = -math.inf
        for attempt in range(1 + revision.rivals):
            if attempt:
                nodes[centre, BANNED] = assignment[centre]
            growth = grow(pair, weights, placed, trail, 0.0, limits, space.best)
            floor = floor if attempt else growth.worth - TIE
            work += growth.work + len(patch)
        nodes[centre, BANNED] = -1
        for node in patch:
            space.result[node], nodes[node, LISTED] = -1, 1
        _apply(space.best, space.result)
        changed = False
        for node in patch:
            changed |= space.result[node] != assignment[node]
        if changed and growth.worth >= floor and (not revision.rivals or space.result[centre] >= 0):
            break
        for node in patch:
            space.result[node] = assignment[node]
            if assignment[node] >= 0:
                put(pair, placed, nodes, node, assignment[node])
        index += 1
    _unload(placed)
    return index, work


@inline
def _cut_patch(pair: Pair, space: Workspace, revision: Revision, centre: int) -> int:
    """Collect the nodes nearest to the centre, breadth first; return how many."""
    template, nodes, patch = pair.template, space.trail.nodes, space.patch
    head = tail = 0
    if centre < 0:
        for node in range(len(patch)):
            if space.placed.partner[node] < 0:
                patch[tail], nodes[node, LISTED] = node, 0
                tail += 1
        return tail
    patch[0], nodes[centre, LISTED], tail = centre, 0, 1
    while head < tail < revision.size:
        for arc in range(template.starts[patch[head]], template.starts[patch[head] + 1]):
            other = template.keys[arc] >> 1
            if nodes[other, LISTED] and not revision.frozen[other] and tail < revision.size:
                patch[tail], nodes[other, LISTED] = other, 0
                tail += 1
        head += 1
    return tail


@inline
def _lift(pair: Pair, space: Workspace, patch: Ints, n_placed: int) -> None:
    """Take the patch's partners away. Its nodes with a placed neighbour are the frontier."""
    nodes, size = space.trail.nodes, 0
    for node in patch:
        if space.placed.partner[node] >= 0:
            put(pair, space.placed, nodes, node, -1)
            n_placed -= 1
    for node in patch:
        if nodes[node, N_LINKED] > 0:
            nodes[size, QUEUE], nodes[node, LISTED] = node, 1
            size += 1
    space.trail.frames[0, SIZE], space.trail.frames[0, N_PLACED] = size, n_placed
