"""Relaxation labelling on sparse beliefs: each template node keeps its few likeliest partners.

    belief[u, a] ~ support[u, a] ** sharpness * likeness[u, a] ** trust
    support[u, a] = sum of belief[v, b] over arcs (u, v) and (a, b) / sqrt(degree u * degree a)

Sinkhorn's scaling then makes the rows sum to 1, and the columns to at most 1.
"""

import math
from typing import NamedTuple

import numpy as np

from fastmatch.kernels.graphs.arcs import Pair, prefetch, prefetch_row
from fastmatch.kernels.graphs.gain import Weights, arc_loss, node_loss
from fastmatch.kernels.jit import inline, kernel
from fastmatch.model.inputs import Floats, Ints

#: Weaker beliefs lend no support, and a smaller change in one leaves its neighbours as they are.
LEAST, STILL = 0.1, 0.03
#: Candidates this far behind a row's best, in logs, are dropped.
REACH = 12.0
N_SCALINGS = 5
#: Unsigned indices spare Numba a test for negative ones.
ONE = np.uint64(1)
#: Columns of Beliefs.terms.
SUPPORT, UNLIKENESS, WEIGHT = range(3)


class Beliefs(NamedTuple):
    """Rows of candidates, which `update` rewrites, and the beliefs that `normalise` publishes."""

    counts: Ints  # (n_template,)
    candidates: Ints  # (n_template, width)
    terms: Floats  # (n_template, width, 3)
    partners: Ints  # (n_template, width): the published candidates, -1 past their end
    mass: Floats  # (n_template, width)
    stale: Ints  # (n_template,): 1 where the row should be updated, and -1 where it is known
    shunned: Ints  # (n_template,): a partner that is ruled out, or -1
    prices: Floats  # (n_scene,): the log of each column's scale
    totals: Floats  # (n_scene,), zero between kernels
    touched: Ints  # (n_scene + 1,)


class Schedule(NamedTuple):
    """Profiles are (n_nodes, n_features). Two at a distance d have a likeness of 1 / (1 + d**2)."""

    template_profiles: Floats
    scene_profiles: Floats
    sharpness: float
    trust: float


@kernel
def update(
    pair: Pair, weights: Weights, beliefs: Beliefs, schedule: Schedule, nodes: Ints, pool: Ints
) -> int:
    """Rewrite the rows of `nodes` from their neighbours' beliefs, or from `pool` by likeness."""
    template, scene, totals, work = pair.template, pair.scene, beliefs.totals, 0
    for turn, node in enumerate(nodes):
        _look_ahead(pair, beliefs, nodes[turn + 1 : turn + 3])
        n_touched, candidates, top = len(pool), pool, 0.0
        if not len(pool):
            n_touched, cost = _gather(pair, weights, beliefs, node)
            candidates, work = beliefs.touched[:n_touched], work + cost
        degree = max(template.starts[node + 1] - template.starts[node], 1)
        for candidate in candidates[: n_touched * (not len(pool))]:
            a = np.uint64(candidate)
            totals[a] *= totals[a] / ((scene.starts[a + ONE] - scene.starts[a]) * degree)
            top = max(top, totals[a])
        beliefs.counts[node], beliefs.stale[node] = 0, 0
        needed, least, reach = -math.inf, top * math.exp(-2 * REACH / schedule.sharpness), math.inf
        for candidate in candidates:
            square = 1.0 if len(pool) else totals[np.uint64(candidate)]
            totals[np.uint64(candidate)] = 0.0
            distance = _distance(schedule, node, candidate) if square > least else math.inf
            if distance < reach:
                terms = 0.5 * math.log(square), math.log(distance)
                raised = _offer(pair, weights, beliefs, schedule, node, candidate, terms, needed)
                if raised > needed:
                    needed, least = raised, max(least, math.exp(2 * raised / schedule.sharpness))
                    reach = math.exp(-needed / schedule.trust)
        work += n_touched
    return work


@inline
def _look_ahead(pair: Pair, beliefs: Beliefs, coming: Ints) -> None:
    """Fetch the beliefs around the node after next, and the scene's arcs around the next."""
    template, width = pair.template, beliefs.mass.shape[1]
    for turn, node in enumerate(coming):
        for key in template.keys[template.starts[node] : template.starts[node + 1]]:
            if turn:
                prefetch(beliefs.partners, width * (key >> 1))
                prefetch(beliefs.mass, width * (key >> 1))
            else:
                prefetch_row(pair.scene, max(beliefs.partners[key >> 1, 0], 0))


@inline
def _distance(schedule: Schedule, node: int, candidate: int) -> float:
    ours, theirs = schedule.template_profiles[node], schedule.scene_profiles[np.uint64(candidate)]
    distance = 1.0
    for column in range(len(ours)):
        distance += (ours[column] - theirs[column]) ** 2
    return distance


@inline
def _gather(pair: Pair, weights: Weights, beliefs: Beliefs, node: int) -> tuple[int, int]:
    """Sum each candidate's support; return how many have some, and the work."""
    template, scene, totals, touched = pair.template, pair.scene, beliefs.totals, beliefs.touched
    plain = not (pair.directed or pair.scratch.size or weights.arc_peaks.shape[1])
    n_touched = work = 0
    for arc in range(template.starts[node], template.starts[node + 1]):
        key, label = template.keys[arc], template.arc_labels[arc]
        other, span = key >> 1, weights.arc_tops[arc] - weights.log_miss
        for place in range(beliefs.mass.shape[1] if other != node else 0):
            source, mass = beliefs.partners[other, place], beliefs.mass[other, place]
            if source < 0:
                break
            if mass < LEAST:
                continue
            for image in range(scene.starts[source], scene.starts[source + 1]):
                other_key = scene.keys[np.uint64(image)]
                share = 1.0 * (label == scene.arc_labels[np.uint64(image)])
                if not plain:
                    share = 1.0 * ((key ^ other_key) & 1 == pair.directed)
                    if share:
                        share -= arc_loss(pair, weights, arc, image) / span
                if share > 0:
                    candidate = np.uint64(other_key >> 1)
                    touched[np.uint64(n_touched)] = candidate
                    n_touched += totals[candidate] == 0
                    totals[candidate] += mass * share
            work += scene.starts[source + 1] - scene.starts[source]
    return n_touched, work // 3


@inline
def _offer(
    pair: Pair,
    weights: Weights,
    beliefs: Beliefs,
    schedule: Schedule,
    node: int,
    candidate: int,
    merits: tuple[float, float],
    needed: float,
) -> float:
    """Insert a candidate in order, if it has the merit `needed`; return what the next one needs."""
    support, unlikeness = merits[0], merits[1] + node_loss(pair, weights, node, candidate) / 2
    merit = schedule.sharpness * support - schedule.trust * unlikeness + beliefs.prices[candidate]
    if merit <= needed or candidate == beliefs.shunned[node]:
        return needed
    row, terms = beliefs.candidates[node], beliefs.terms[node]
    place = min(beliefs.counts[node], len(row) - 1)
    beliefs.counts[node] = place + 1
    while place and terms[place - 1, WEIGHT] < merit:
        row[place] = row[place - 1]
        for column in range(3):
            terms[place, column] = terms[place - 1, column]
        place -= 1
    row[place], terms[place, WEIGHT] = candidate, merit
    terms[place, SUPPORT], terms[place, UNLIKENESS] = support, unlikeness
    is_full = beliefs.counts[node] == len(row)
    return float(max(terms[0, WEIGHT] - REACH, terms[-1, WEIGHT] if is_full else -math.inf))


@kernel
def normalise(pair: Pair, beliefs: Beliefs, schedule: Schedule) -> None:
    """Scale the rows and columns, publish the beliefs, and mark the rows that they outdate."""
    counts, candidates, terms = beliefs.counts, beliefs.candidates, beliefs.terms
    scales, totals = beliefs.prices, beliefs.totals
    for node in range(len(counts)):
        for term in terms[node, : counts[node]]:
            merit = schedule.sharpness * term[SUPPORT] - schedule.trust * term[UNLIKENESS]
            term[WEIGHT] = math.exp(max(merit, -300.0))
    for column in range(len(scales)):
        scales[column] = math.exp(scales[column])
    for scaling in range(N_SCALINGS):
        for node in range(len(counts)):
            total = _row_total(beliefs, node)
            for place in range(counts[node]):
                column = candidates[node, place]
                totals[column] += terms[node, place, WEIGHT] * scales[column] / total
        for column in range(len(scales) if scaling < N_SCALINGS - 1 else 0):
            if scales[column]:
                scales[column] = min(scales[column] / max(totals[column], 1e-9), 1.0)
            totals[column] = 0.0
    for node in range(len(counts)):
        if beliefs.stale[node] >= 0 and _publish(beliefs, node) > STILL:
            beliefs.stale[node] = 1
            for arc in range(pair.template.starts[node], pair.template.starts[node + 1]):
                beliefs.stale[pair.template.keys[arc] >> 1] |= 1
    for column in range(len(scales)):
        scales[column] = 0.8 * math.log(scales[column] / max(totals[column], 1.0))
        totals[column] = 0.0


@inline
def _row_total(beliefs: Beliefs, node: int) -> float:
    total = 1e-300
    for place in range(beliefs.counts[node]):
        total += (
            beliefs.terms[node, place, WEIGHT] * beliefs.prices[beliefs.candidates[node, place]]
        )
    return total


@inline
def _publish(beliefs: Beliefs, node: int) -> float:
    """Write a row's beliefs, and return the greatest change in one."""
    partners, mass, terms = beliefs.partners[node], beliefs.mass[node], beliefs.terms[node]
    total, count, change = _row_total(beliefs, node), beliefs.counts[node], 0.0
    for place in range(count):
        column, before = beliefs.candidates[node, place], 0.0
        terms[place, WEIGHT] *= beliefs.prices[column] / total / max(beliefs.totals[column], 1.0)
        for old in range(len(partners)):
            before += mass[old] * (partners[old] == column)
        change = max(change, abs(terms[place, WEIGHT] - before))
    for place in range(len(partners)):
        partners[place] = beliefs.candidates[node, place] if place < count else -1
        mass[place] = terms[place, WEIGHT] if place < count else 0.0
    return change
