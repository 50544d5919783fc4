"""The PRL update: sums of plain products, redone in logarithms where they underflow."""

import math
from typing import NamedTuple

import numpy as np

from fastmatch.kernels.costs.protocol import Costs, Row, clash, edge_of, survey
from fastmatch.kernels.jit import inline, inner, kernel, summing
from fastmatch.model.inputs import Floats, Ints

NEGLIGIBLE = 1e-150
"""Potentials and beliefs below this count as 0 in a plain sum, so no product is subnormal."""
TRUSTED = 1e-125
"""A plain sum above this has lost nothing that float64 could show."""
UNSEEN = 50.0
"""A term this far below the largest, in logarithms, does not change a sum."""


class PrlBeliefs(NamedTuple):
    """Each (T, S)."""

    logs: Floats
    values: Floats  # their exponentials, or 0 where NEGLIGIBLE


class EdgeBatch(NamedTuple):
    """Some edges, and the messages along them."""

    edges: Ints  # (n, 2)
    potentials: Floats  # (n, S, S): exp(floor - cost), or 0 where NEGLIGIBLE
    floors: Floats  # (n,): the lowest cost of each edge
    sums: Floats  # (2, S): scratch for one edge
    products: Floats  # (T, S): scratch for the messages whose logarithm is still to be taken
    row: Row


@kernel
def to_log_potentials(costs: Floats, floors: Floats) -> None:
    """Turn each row into floor - cost, or -inf where its exponential is NEGLIGIBLE."""
    lowest = math.log(NEGLIGIBLE)
    for edge in range(len(costs)):
        row, floor = costs[edge], floors[edge]
        for n in range(len(row)):
            row[n] = floor - row[n] if floor - row[n] > lowest else -np.inf


@inner
def _exact_message(costs: Costs, i: int, j: int, a: int, logs: Floats, row: Row) -> float:
    """log of the sum over c of psi_ij(a, c) b_j(c)."""
    count, terms = survey(costs, edge_of(costs, i, j), a, np.inf, row), row.costs
    if clash(costs, a, a):
        terms[a] = np.inf
    peak, total = -np.inf, 0.0
    for c in range(count):
        terms[c] = logs[c] - terms[c]
        peak = terms[c] if terms[c] > peak else peak
    for c in range(count if peak > -np.inf else 0):
        if peak - terms[c] < UNSEEN:
            total += math.exp(terms[c] - peak) if terms[c] < peak else 1.0
    return peak + math.log(total) if total > 1 else peak


@summing
def _sum_both_ways(table: Floats, first: Floats, second: Floats, sums: Floats) -> None:
    """sums[0] = table @ second and sums[1] = first @ table, four rows at a time."""
    last, columns = len(table) - 1, sums[1]
    columns[:] = 0.0
    for a in range(0, last + 1, 4):
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
        weights = first[a], first[b] * (b > a), first[c] * (c > b), first[d] * (d > c)
        p = q = r = s = 0.0
        for n in range(last + 1):
            w, x, y, z = table[a, n], table[b, n], table[c, n], table[d, n]
            p, q = p + w * second[n], q + x * second[n]
            r, s = r + y * second[n], s + z * second[n]
            columns[n] += w * weights[0] + x * weights[1] + y * weights[2] + z * weights[3]
        sums[0, a], sums[0, b], sums[0, c], sums[0, d] = p, q, r, s


@inline
def _take_logarithm(products: Floats, i: int, a: int, out: Floats) -> None:
    out[i, a] += math.log(products[i, a])
    products[i, a] = 1.0


@kernel
def gather_messages(costs: Costs, batch: EdgeBatch, beliefs: PrlBeliefs, out: Floats) -> None:
    """out_i(a) = the sum over the batch's j of log sum_c psi_ij(a, c) b_j(c), plus a constant."""
    products, sums = batch.products, batch.sums
    out[:], products[:] = 0.0, 1.0
    for edge in range(len(batch.edges)):
        ends = batch.edges[edge, 0], batch.edges[edge, 1]
        first, second = beliefs.values[ends[0]], beliefs.values[ends[1]]
        _sum_both_ways(batch.potentials[edge], first, second, sums)
        for way in range(2):
            i, j = ends[way], ends[1 - way]
            for a in range(out.shape[1]):
                if sums[way, a] > TRUSTED:
                    products[i, a] *= sums[way, a]
                    if products[i, a] < NEGLIGIBLE:
                        _take_logarithm(products, i, a, out)
                else:
                    message = _exact_message(costs, i, j, a, beliefs.logs[j], batch.row)
                    out[i, a] += message + batch.floors[edge]
    for i in range(len(out)):
        for a in range(out.shape[1]):
            _take_logarithm(products, i, a, out)


@kernel
def believe(messages: Floats, unary: Floats, beliefs: PrlBeliefs) -> float:
    """b_i = phi_i times the messages, normalised; -> the most that a belief changed.

    `messages` is used up. A node with no feasible label gets beliefs of 0.
    """
    change, lowest = 0.0, math.log(NEGLIGIBLE)
    for i in range(len(messages)):
        logs, new = beliefs.logs[i], messages[i]
        peak, total = -np.inf, 0.0
        for a in range(len(logs)):
            logs[a] = new[a] - unary[i, a]
            peak = logs[a] if logs[a] > peak else peak
        for a in range(len(logs)):
            new[a] = math.exp(logs[a] - peak) if logs[a] - peak > lowest else 0.0
            total += new[a]
        shift, scale = (peak + math.log(total), 1 / total) if total > 0 else (0.0, 0.0)
        for a in range(len(logs)):
            change = max(change, abs(new[a] * scale - beliefs.values[i, a]))
            logs[a], beliefs.values[i, a] = logs[a] - shift, new[a] * scale
    return change
