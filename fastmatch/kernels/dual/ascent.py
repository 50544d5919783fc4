"""Block-coordinate ascent on the dual of the linear relaxation. `reference/dual.py` states it."""

import math
from typing import NamedTuple

import numpy as np

from fastmatch.kernels.costs.choices import Indices, U
from fastmatch.kernels.jit import inline, kernel
from fastmatch.model.inputs import Floats, Ints

ROUNDING = 16 * 2.0**-52
"""A bound is lowered by this part of the size of the numbers that went into it."""
N_SWEEPS = 4
PRICE_STEP = 3.0
MOMENTUM = 0.8
LEAST_DEMAND = 0.2
FAINT = 8.0
"""A candidate this many temperatures above its node's best adds nothing to the demand."""


class FactorGraph(NamedTuple):
    """A sparse problem by its arcs, which are its linked nodes, in both directions.

    An arc has one slot for each candidate of its near node.
    """

    starts: Ints  # (T + 1,): of each node's candidates
    labels: Indices  # (m,)
    arc_starts: Ints  # (T + 1,)
    ends: Ints  # (n_arcs,): the far node
    floors: Floats  # (n_arcs,): the least cost, at most 0
    slots: Ints  # (n_arcs,): the first slot
    opposite: Ints  # (n_arcs,): the first slot of the arc back
    spans: Indices  # (n_slots, 2): the edges of that candidate along that arc
    others: Indices
    weights: Floats


class Dual(NamedTuple):
    """Any values give a true bound."""

    unary: Floats  # (m,): inf for a candidate that has been removed
    messages: Floats  # (n_slots,): from each arc to its near node
    prices: Floats  # (n_labels,): at least 0
    beliefs: Floats  # (m,): how much more than the bound any assignment with it costs, at least


class AscentBuffers(NamedTuple):
    offer: Floats  # (k,)
    row: Floats  # (k,)
    demand: Floats  # (n_labels,): how many nodes want each label, softly counted
    momentum: Floats  # (n_labels,): the last change of its price
    holders: Ints  # (n_labels,): the node that has no other candidate left, or -1
    work: Ints  # (1,)


@inline
def _two_least(values: Floats, count: int) -> tuple[int, int]:
    first, second, low, high = 0, 0, np.inf, np.inf
    for s in range(count):
        if values[s] < high:
            if values[s] < low:
                first, second, low, high = s, first, values[s], low
            else:
                second, high = s, values[s]
    return first, second


@inline
def _send(graph: FactorGraph, i: int, arc: int, out: Floats, scratch: AscentBuffers) -> float:
    """out[t] = min over s of offer[s] + cost(s, t), less its own minimum, which is returned.

    Most pairs cost 0, so the cheapest sources settle most of `out`. The others are read only along
    their edges, and only if these could still lower it.
    """
    offer, row, first = scratch.offer, scratch.row, graph.starts[graph.ends[arc]]
    count, labels = graph.starts[i + 1] - graph.starts[i], graph.labels[first:]
    (best, second), floor = _two_least(offer, count), graph.floors[arc]
    out[:], highest, work = np.inf, np.inf, 0
    for turn in range(-2, count):
        s = U(turn if turn >= 0 else best if turn == -2 else second)
        value = offer[s]
        if not value + floor < highest:
            continue
        offer[s], slot = np.inf, U(graph.slots[arc]) + s
        start, stop = graph.spans[slot, 0], graph.spans[slot, 1]
        work += 4 + np.int64(stop - start)  # type: ignore[assignment]
        if value < highest:
            label = graph.labels[U(graph.starts[i]) + s]
            for t in range(len(out)):
                row[t] = np.inf if labels[t] == label else value
            for n in range(start, stop):
                row[U(graph.others[n] - first)] = value + graph.weights[n]
            for t in range(len(out)):
                out[t] = row[t] if row[t] < out[t] else out[t]
            highest = -_extreme(out, -1.0) if turn > -2 or second == best else np.inf
            work += len(out) // 2
        else:
            for n in range(start, stop):
                u, total = U(graph.others[n] - first), value + graph.weights[n]
                out[u] = total if total < out[u] else out[u]
    least = _extreme(out, 1.0)
    for t in range(len(out) if least < np.inf else 0):
        out[t] -= least
    scratch.work[0] += (work + count + len(out)) // 3 + 8
    return least


@inline
def _extreme(values: Floats, sign: float) -> float:
    """The least of sign * values, in four independent chains."""
    p = q = r = s = np.inf
    last = len(values) - 1
    for n in range(0, last + 1, 4):
        w, x = sign * values[U(n)], sign * values[U(min(n + 1, last))]
        y, z = sign * values[U(min(n + 2, last))], sign * values[U(min(n + 3, last))]
        p, q, r, s = w if w < p else p, x if x < q else q, y if y < r else r, z if z < s else s
    p, r = q if q < p else p, s if s < r else r
    return r if r < p else p


@inline
def _collect(graph: FactorGraph, dual: Dual, i: int, scratch: AscentBuffers) -> tuple[float, float]:
    """Node i's beliefs; -> their minimum, and the size of the terms in them."""
    first, stop = graph.starts[i], graph.starts[i + 1]
    beliefs, least, size = dual.beliefs[first:stop], np.inf, 0.0
    beliefs[:] = 0.0
    for arc in range(graph.arc_starts[i], graph.arc_starts[i + 1]):
        messages = dual.messages[graph.slots[arc] :]
        for s in range(len(beliefs)):
            beliefs[s] += messages[s]
    for c in range(U(first), U(stop)):
        label = graph.labels[c]
        if 0 <= scratch.holders[label] != i:
            dual.unary[c] = np.inf
        extra = dual.beliefs[c] + dual.prices[label]
        magnitude = extra + abs(dual.unary[c])
        size = magnitude if size < magnitude < np.inf else size
        dual.beliefs[c] = extra + dual.unary[c]
        least = min(least, dual.beliefs[c])
    return least, size


@inline
def _demand(
    i: int, beliefs: Floats, labels: Indices, sharpness: float, scratch: AscentBuffers
) -> None:
    """Share node i's demand of 1 among its labels, by the softmin of its beliefs."""
    total, n_left, left = 0.0, 0, 0
    for s in range(len(beliefs)):
        x = sharpness * beliefs[s] if beliefs[s] > 0 else 0.0
        scratch.row[s] = math.exp(-x) if x < FAINT else 0.0
        total += scratch.row[s]
        n_left, left = (n_left + 1, s) if beliefs[s] < np.inf else (n_left, left)
    if n_left == 1:
        scratch.holders[labels[left]] = i
    for s in range(len(beliefs)):
        scratch.demand[labels[s]] += scratch.row[s] / total


@kernel
def sweep(
    graph: FactorGraph,
    dual: Dual,
    forward: bool,
    room: float,
    temperature: float,
    scratch: AscentBuffers,
) -> float:
    """One pass over the nodes; -> a lower bound on the energy of the candidates that are left.

    Candidates whose belief reaches `room` are removed.
    """
    count, bound, size = len(graph.starts) - 1, 0.0, 0.0
    scratch.demand[:] = 0.0
    scratch.work[0] += len(dual.unary)
    for step in range(count):
        i = step if forward else count - 1 - step
        first, stop = graph.starts[i], graph.starts[i + 1]
        least, magnitude = _collect(graph, dual, i, scratch)
        if least == np.inf:
            return np.inf
        bound, size = bound + least, size + magnitude
        arcs, n_onward = range(graph.arc_starts[i], graph.arc_starts[i + 1]), 0
        for arc in arcs:
            n_onward += (graph.ends[arc] > i) == forward
        share = 1 / max(n_onward, len(arcs) - n_onward, 1)
        beliefs = dual.beliefs[first:stop]
        for s in range(len(beliefs)):
            beliefs[s] -= least
            if beliefs[s] >= room + ROUNDING * magnitude:
                dual.unary[first + s] = beliefs[s] = np.inf
        _demand(i, beliefs, graph.labels[first:stop], share / temperature, scratch)
        for arc in arcs:
            j = graph.ends[arc]
            if (j > i) == forward:
                messages, back = dual.messages[graph.slots[arc] :], graph.opposite[arc]
                for s in range(len(beliefs)):
                    offer = share * beliefs[s] - messages[s]
                    scratch.offer[s] = offer if beliefs[s] < np.inf else np.inf
                out = dual.messages[back : back + graph.starts[j + 1] - graph.starts[j]]
                least = _send(graph, i, arc, out, scratch)
                bound, size = bound + least, size + abs(least)
    for price in dual.prices:
        bound, size = bound - price, size + price
    return bound - ROUNDING * size if bound < np.inf else np.inf


@kernel
def ascend(
    graph: FactorGraph, dual: Dual, bound: float, cutoff: float, heat: float, scratch: AscentBuffers
) -> float:
    """A few sweeps, with the prices moved between them; -> the best bound, `bound` included.

    Messages alone stall where too many nodes tie for too few labels. So prices follow the demand,
    as in Sinkhorn's algorithm with momentum, at a temperature that falls with the gap. The last
    sweep follows one at the same prices, which is what lets its beliefs remove candidates.
    """
    last, temperature = bound, heat * (cutoff - bound) / (len(graph.starts) - 1)
    for k in range(N_SWEEPS):
        room = cutoff - last if k == N_SWEEPS - 1 else np.inf
        last = sweep(graph, dual, k % 2 == 0, room, temperature, scratch)
        bound = max(bound, last)
        if bound >= cutoff:
            break
        for label in range(0 if k == N_SWEEPS - 2 else len(dual.prices)):
            step = PRICE_STEP * temperature * math.log(max(scratch.demand[label], LEAST_DEMAND))
            step = max(step + MOMENTUM * scratch.momentum[label], -dual.prices[label])
            dual.prices[label], scratch.momentum[label] = dual.prices[label] + step, step
    return bound
