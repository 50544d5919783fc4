"""The evidence for a whole placement, node by node."""

import math
from typing import NamedTuple

from fastmatch.kernels.graphs.arcs import (
    NOBODY,
    ZERO,
    Pair,
    prefetch,
    prefetch_row,
    rows_of,
    scene_arc,
)
from fastmatch.kernels.graphs.gain import (
    Placed,
    Weights,
    anchor_penalty,
    arc_loss,
    image_of,
    prospect_of,
    put,
    shortfall,
)
from fastmatch.kernels.jit import inline, kernel
from fastmatch.model.inputs import Floats, Ints

LOST, UNTESTED = -1, -2


class Ledger(NamedTuple):
    """A placement in detail."""

    images: Ints  # for each row of arc values, the scene's, LOST or UNTESTED; an edge counts once
    gains: Floats  # (n_template,)
    queue: Ints  # (n_template,): the nodes in the order in which they were placed
    queued: Ints


@kernel
def weigh(
    pair: Pair,
    weights: Weights,
    placed: Placed,
    assignment: Ints,
    order: Ints,
    n_known: int,
    ledger: Ledger,
) -> tuple[int, int]:
    """Place the nodes breadth first. The first `n_known` of `order` are given.

    Returns the number of pieces that had to be sought, where a piece is a set of nodes joined by
    matched edges; and the number of nodes without a partner that border on one.
    """
    template, queue, queued = pair.template, ledger.queue, ledger.queued
    queued[:], ledger.images[:], ledger.gains[:] = 0, UNTESTED, 0.0
    for node in range(len(order)):
        if placed.partner[node] >= 0:
            put(pair, placed, node, NOBODY)
    for place in range(n_known):
        queue[place], queued[order[place]] = order[place], 1
    n_pieces, head, tail = 0, ZERO, n_known
    for root in order:
        if head == tail and assignment[root] >= 0 and not queued[root]:
            queue[tail], queued[root] = root, 1
            tail, n_pieces = tail + 1, n_pieces + 1
        while head < tail:
            node, coming = queue[head], queue[min(head + 2, tail - 1)]
            _look_ahead(pair, weights, assignment, queue[min(head + 4, tail - 1)], coming, ledger)
            ledger.gains[node] = _replay(
                pair, weights, placed, node, assignment[node], head, n_known, ledger
            )
            put(pair, placed, node, assignment[node])
            head += 1
            for arc in range(template.starts[node], template.starts[node + 1]):
                other = template.keys[arc] >> 1
                if assignment[other] >= 0 and not queued[other]:
                    key = 2 * assignment[other] + (template.keys[arc] & 1)
                    if scene_arc(pair, assignment[node], key) >= 0:
                        queue[tail], queued[other] = other, 1
                        tail += 1
    n_bordering = 0
    for node in range(len(order)):
        n_bordering += assignment[node] < 0 and placed.n_links[node] > 0
    return n_pieces, n_bordering


@inline
def _look_ahead(
    pair: Pair, weights: Weights, assignment: Ints, later: int, coming: int, ledger: Ledger
) -> None:
    """Fetch the arcs of a `later` node, and those of the partners around a `coming` one."""
    template = pair.template
    prefetch_row(template, later)
    prefetch_row(pair.scene, assignment[later])
    for arc in (template.starts[later], template.starts[later + 1] - 1):
        prefetch(weights.arc_tops, arc)
        prefetch(weights.closings, arc)
        prefetch(weights.anchor_penalties, arc)
        prefetch(ledger.images, arc)
    for key in template.keys[template.starts[coming] : template.starts[coming + 1]]:
        prefetch_row(pair.scene, max(assignment[key >> 1], 0))


@inline
def _replay(
    pair: Pair,
    weights: Weights,
    placed: Placed,
    node: int,
    candidate: int,
    n_placed: int,
    n_known: int,
    ledger: Ledger,
) -> float:
    """The gain of a node at a given candidate, anchored on its first matched link."""
    prospect, anchor = prospect_of(pair, weights, placed, node, n_placed), NOBODY
    penalty = 0.0 if n_placed < n_known else math.log(len(placed.holder) - n_placed)
    for link in range(prospect.n_links):
        arc = placed.links[link]
        image = image_of(pair, placed, node, arc, candidate)
        first, count = rows_of(pair.template, arc)
        ledger.images[first : first + count] = LOST
        if image < 0:
            continue
        loss = arc_loss(pair, weights, arc, image)
        for edge in range(count):
            held = pair.scratch[0, edge] if pair.scratch.size else 0
            ledger.images[first + edge] = (
                rows_of(pair.scene, image)[0] + held if held >= 0 else LOST
            )
        if anchor < 0 and n_placed >= n_known and pair.template.keys[arc] >> 1 != node:
            anchor, penalty = link, anchor_penalty(pair, weights, placed, arc) + loss
    loss, _ = shortfall(pair, weights, placed, prospect, candidate, anchor, math.inf)
    return prospect.ceiling - penalty - loss
