"""The evidence for a whole placement, node by node."""

import math
from typing import NamedTuple

from fastmatch.kernels.graphs.arcs import Pair, scene_arc
from fastmatch.kernels.graphs.gain import (
    Placed,
    Prospect,
    Weights,
    arc_loss,
    entry_fee,
    image_of,
    prospect_of,
    shortfall,
)
from fastmatch.kernels.jit import inline, kernel
from fastmatch.model.inputs import Floats, Ints

MISSING, UNTESTED = -1, -2


class Ledger(NamedTuple):
    """A placement's evidence in detail. A piece is a set of nodes joined by matched edges."""

    gains: Floats  # (n_template,)
    pieces: Ints  # (n_template,): the first node of each node's piece, or -1
    images: Ints  # (n_template_arcs,): a scene arc, MISSING or UNTESTED; one arc of an edge has it
    queue: Ints


@kernel
def weigh(
    pair: Pair,
    weights: Weights,
    placed: Placed,
    assignment: Ints,
    order: Ints,
    n_known: int,
    ledger: Ledger,
) -> None:
    """Place the nodes piece by piece, breadth first. The first `n_known` of `order` are given.

    `placed` is empty before and after.
    """
    template, queue, pieces = pair.template, ledger.queue, ledger.pieces
    pieces[:], ledger.images[:], ledger.gains[:] = -1, UNTESTED, 0.0
    for place in range(n_known):
        queue[place], pieces[order[place]] = order[place], order[0]
    head, tail = 0, n_known
    for root in order:
        if head == tail and assignment[root] >= 0 and pieces[root] < 0:
            queue[tail], pieces[root] = root, root
            tail += 1
        while head < tail:
            node = queue[head]
            prospect = prospect_of(pair, weights, placed, node, head)
            gain = _replay(pair, weights, placed, prospect, assignment[node], ledger.images)
            ledger.gains[node] = gain if head >= n_known else 0.0
            placed.partner[node], placed.holder[assignment[node]] = assignment[node], node + 1
            head += 1
            for arc in range(template.starts[node], template.starts[node + 1]):
                other = template.keys[arc] >> 1
                if assignment[other] >= 0 and pieces[other] < 0:
                    key = 2 * assignment[other] + (template.keys[arc] & 1)
                    if scene_arc(pair, assignment[node], key) >= 0:
                        queue[tail], pieces[other] = other, pieces[node]
                        tail += 1
    for node in queue[:tail]:
        placed.partner[node], placed.holder[assignment[node]] = -1, 0


@inline
def _replay(
    pair: Pair, weights: Weights, placed: Placed, prospect: Prospect, candidate: int, images: Ints
) -> float:
    """The gain of a node at a given candidate, anchored on its first matched link."""
    node, anchor = prospect.node, -1
    for link in range(prospect.n_links):
        arc = placed.links[link]
        images[arc] = image_of(pair, placed, node, arc, candidate)
        if anchor < 0 and images[arc] >= 0 and pair.template.keys[arc] >> 1 != node:
            anchor = link
    fee = math.log(len(placed.holder))
    if anchor >= 0:
        arc = placed.links[anchor]
        fee = entry_fee(pair, weights, placed, node, anchor)
        fee += prospect.temper * arc_loss(pair, weights, arc, images[arc])
    loss, _ = shortfall(pair, weights, placed, prospect, candidate, anchor, math.inf)
    return prospect.ceiling - fee - loss
