"""Which scene nodes each template node may be, and how probably: the expectation step."""

import math
from typing import NamedTuple

from fastmatch.kernels.geometry.nodes import (
    ALONG,
    Features,
    Nodes,
    half_of,
    likeness,
    n_ends,
    ratio_of,
)
from fastmatch.kernels.geometry.transform import Fit, Model, move
from fastmatch.kernels.geometry.tree import distance_to_cell, within
from fastmatch.kernels.geometry.vectors import (
    Rows,
    Vector,
    dot,
    int64,
    load,
    minus,
    plus,
    store,
    times,
)
from fastmatch.kernels.jit import inline, inner, kernel
from fastmatch.model.inputs import Floats

N_LINKS = 4
"""A template node keeps its likeliest partners only."""
NEGLIGIBLE = 0.02
"""Odds below this are taken as 0."""
WIDEST_GATE = 150.0
"""No partner is sought beyond this squared distance, in variances."""
N_MESSAGES = 4


class Pairing(NamedTuple):
    """The two sides, and which pairs are allowed."""

    template: Nodes
    scene: Nodes
    weights: Floats  # (T,): what makes each node's likeness average 1 over the scene
    starts: Rows  # (T + 1,) into `listed`; a node with an empty list may take any partner
    listed: Rows


class Links(NamedTuple):
    """The template nodes that have been reached, a slot for each in the order of reaching."""

    nodes: Rows  # (T + 1,)
    slots: Rows  # (T,): the inverse, valid where the two agree
    counts: Rows  # (T,) of partners; -1 for a node that says nothing, as one outside the scene
    partners: Rows  # (T, N_LINKS)
    odds: Floats  # of each pair, against the node's having no partner
    beliefs: Floats  # the probability of each pair
    doubt: Floats  # (T,): the variance of the node's place, from that of the transform
    centres: Floats  # (T, 3), as moved
    halves: Floats
    load: Floats  # (S,): a sum or a maximum over each scene node's links
    nearby: Rows  # the rows that a query found


@kernel
def weigh_features(own: Features, other: Features, stride: int, weights: Floats) -> None:
    """1 over each node's mean likeness to the other side's, of which every `stride`-th is seen.

    The features are averaged together: several that follow one another say no more than one does.
    """
    for node in range(len(weights)):
        total = 1e-9 if stride == 1 else 0.5
        for partner in range(0, len(other.table), stride):
            total += likeness(own, node, other, partner)
        weights[node] = len(other.table) / (stride * total) if total > 1e-9 else 1.0


@inline
def end_of(nodes: Nodes, row: int, end: int) -> Vector:
    return plus(load(nodes.tree.points, row), half_of(nodes, row), 1.0 - 2.0 * end)


@inline
def place_node(template: Nodes, model: Model, fit: Fit, links: Links, slot: int) -> Vector:
    """Move a slot's node; -> its centre."""
    node, count = int64(links.nodes[slot]), n_ends(template)
    first = last = (0.0, 0.0, 0.0)
    for end in range(count):
        last = move(model, fit, end_of(template, node, end), node * count + end)[0]
        first = first if end else last
    store(links.centres, slot, times(plus(first, last, 1.0), 0.5))
    store(links.halves, slot, times(minus(first, last), 0.5))
    return load(links.centres, slot)


@inline
def link(
    pairing: Pairing, links: Links, slot: int, variance: float, prior: float, room: float
) -> tuple[float, int]:
    """Find a moved node's partners; -> the sum of their odds, and the work.

    `prior` is the odds that the node is present, and `room` about that of a scene node.
    """
    node, scene, tree = int64(links.nodes[slot]), pairing.scene, pairing.scene.tree
    centre, half = load(links.centres, slot), load(links.halves, slot)
    variance, weight = variance + links.doubt[slot], prior * pairing.weights[node]
    peak = room * pairing.weights[node] / (2.0 * math.pi * variance) ** (0.5 * tree.dims)
    rows, work = pairing.listed[pairing.starts[node] : pairing.starts[node + 1]], 30
    links.counts[slot] = -1
    outside = distance_to_cell(tree, int64(1), centre)[0] - 0.1 * dot(half, half)
    if not outside <= WIDEST_GATE * variance:
        return 0.0, work
    if not len(rows):
        if peak < 0.5 and links.doubt[slot] > 0.5 * variance:  # it could be anywhere
            return 0.0, work
        gate = min(
            max(6.0 * math.sqrt(math.sqrt(prior * peak / NEGLIGIBLE)) - 6.0, 12.0), WIDEST_GATE
        )
        reach = gate * variance + ALONG * dot(half, half)
        count, work = within(tree, centre, -1.0, reach, links.nearby)
        rows = links.nearby[:count]
    kept, total = 0, 0.0
    for row in rows:
        odds = weight * ratio_of(scene, int64(row), centre, half, variance)
        if scene.features.table.shape[1]:
            odds *= likeness(pairing.template.features, node, scene.features, int64(row))
        if odds > NEGLIGIBLE * min(prior, 1.0) and (kept < N_LINKS or odds > links.odds[slot, -1]):
            at, kept = min(kept, N_LINKS - 1), min(kept + 1, N_LINKS)
            while at and links.odds[slot, at - 1] < odds:
                links.odds[slot, at], links.partners[slot, at] = (
                    links.odds[slot, at - 1],
                    links.partners[slot, at - 1],
                )
                at -= 1
            links.odds[slot, at], links.partners[slot, at] = odds, row
            total += odds
    links.counts[slot] = kept if kept or outside <= 9.0 * variance else -1
    return total, work + 30 + 8 * n_ends(scene) ** 2 * len(rows)


@inner
def propagate(links: Links, count: int, weigh: bool) -> tuple[float, int, float]:
    """Belief propagation for a one-to-one matching (Williams and Lau, 2014).

    Fills the beliefs, which first hold the messages to the scene. Returns the expected number of
    pairs, the number of nodes that say something and, if `weigh`, Bethe's approximation to the log
    of the sum over all matchings of the product of their odds.
    """
    odds, sent, total, n_pairs, n_visible = links.odds, links.beliefs, 0.0, 0.0, 0
    for slot in range(count):
        n_visible += links.counts[slot] >= 0
        for k in range(links.counts[slot]):
            links.load[links.partners[slot, k]], sent[slot, k] = 0.0, 0.0
    for turn in range(N_MESSAGES + 1):
        for slot in range(count):
            offers = 1.0
            for k in range(links.counts[slot]):
                others = max(links.load[links.partners[slot, k]] - sent[slot, k], 0.0)
                offers += odds[slot, k] / (1.0 + others)
            for k in range(links.counts[slot]):
                partner = links.partners[slot, k]
                others = max(links.load[partner] - sent[slot, k], 0.0)
                offer = odds[slot, k] / (1.0 + others)
                if turn < N_MESSAGES:
                    sent[slot, k] = odds[slot, k] / max(offers - offer, 1.0)
                    links.load[partner] = others + sent[slot, k]
                    continue
                if weigh:  # a scene node's term is shared among its links
                    share = sent[slot, k] / links.load[partner]
                    total += share * math.log1p(links.load[partner])
                    total -= math.log1p(sent[slot, k] / (1.0 + others))
                sent[slot, k] = offer / offers
                n_pairs += offer / offers
            if weigh and turn == N_MESSAGES:
                total += math.log(offers)
    return n_pairs, n_visible, total


@inner
def _swap_odds(links: Links, slot: int, own: int, assignment: Rows) -> float:
    """The odds of trading partners with another node, which belief propagation overlooks."""
    total = 0.0
    for k in range(links.counts[slot]):
        other = int(-links.load[links.partners[slot, k]]) - 1
        if k != own and other >= 0:
            held = offered = 0.0
            for n in range(links.counts[other]):
                partner, odds = links.partners[other, n], links.odds[other, n]
                held += odds * (partner == assignment[links.nodes[other]])
                offered += odds * (partner == links.partners[slot, own])
            total += links.odds[slot, k] / links.odds[slot, own] * offered / held
    return total


@inner
def decode(links: Links, assignment: Rows, confidence: Floats) -> int:
    """Take the most probable pairs first, of those that are likelier than not; -> how many.

    A scene node's load is its best offer, or -1 - the slot that has taken it.
    """
    count, n_pairs, before = len(assignment), 0, -1
    for slot in range(count):
        assignment[slot], confidence[slot] = -1, 0.0
        for k in range(links.counts[slot]):
            links.load[links.partners[slot, k]] = 0.0
    while n_pairs > before:
        before = n_pairs
        for phase in range(3):  # clear the offers, make them, and accept the best
            for slot in range(count):
                node, best = links.nodes[slot], -1
                for k in range(links.counts[slot] if assignment[node] < 0 else 0):
                    free = links.odds[slot, k] > 1.0 and links.load[links.partners[slot, k]] >= 0.0
                    if free and (best < 0 or links.beliefs[slot, k] > links.beliefs[slot, best]):
                        best = k
                if best >= 0:
                    partner, belief = links.partners[slot, best], links.beliefs[slot, best]
                    if phase < 2:
                        links.load[partner] = phase * max(links.load[partner], belief)
                    elif links.load[partner] == belief:
                        assignment[node], links.load[partner] = partner, -1.0 - slot
                        n_pairs += 1
    for slot in range(count):
        for k in range(links.counts[slot]):
            if links.partners[slot, k] == assignment[links.nodes[slot]]:
                unswapped = 1.0 / (1.0 + _swap_odds(links, slot, k, assignment))
                confidence[links.nodes[slot]] = min(links.beliefs[slot, k], unswapped)
    return n_pairs


@kernel
def list_pairs(assignment: Rows, pairs: Rows) -> None:
    """Fill (n_pairs, 2) with the nodes that have partners, and those partners."""
    count = 0
    for node in range(len(assignment)):
        if assignment[node] >= 0:
            pairs[count, 0], pairs[count, 1], count = node, assignment[node], count + 1
