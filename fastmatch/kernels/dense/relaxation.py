"""The PRL update: sums of plain products, redone in logarithms where they underflow."""

import math
from typing import NamedTuple

import numpy as np

from fastmatch.kernels.costs.protocol import Costs, Row
from fastmatch.kernels.costs.queries import dot
from fastmatch.kernels.jit import inner, kernel
from fastmatch.model.inputs import Floats, Ints

NEGLIGIBLE = 1e-150
"""Potentials and beliefs below this count as 0 in a plain sum, so no product is subnormal."""
TRUSTED = 1e-125
"""A plain sum above this has lost nothing that float64 could show."""
UNSEEN = 50.0
"""A term this far below the largest, in logarithms, does not change a sum."""


class Beliefs(NamedTuple):
    """Each (T, S)."""

    logs: Floats
    values: Floats  # their exponentials, or 0 where NEGLIGIBLE


class Potentials(NamedTuple):
    """exp(floor - cost) for some edges, or 0 where NEGLIGIBLE."""

    edges: Ints  # (n, 2)
    tables: Floats  # (n, S, S)
    floors: Floats  # (n,): the lowest cost in each table


@inner
def _exact_message(costs: Costs, i: int, j: int, a: int, logs: Floats, row: Row) -> float:
    """log of the sum over c of psi_ij(a, c) b_j(c)."""
    count, terms = costs.survey(costs.edge(i, j), a, np.inf, row), row.costs
    terms[a] = np.inf
    peak, total = -np.inf, 0.0
    for c in range(count):
        terms[c] = logs[c] - terms[c]
    for c in range(count):
        if terms[c] > peak:
            peak = terms[c]
    for c in range(count):
        if terms[c] > peak - UNSEEN or terms[c] == peak:
            total += math.exp(terms[c] - peak)
    return peak if peak == -np.inf else peak + math.log(total)


@kernel
def add_messages(
    costs: Costs, potentials: Potentials, beliefs: Beliefs, row: Row, sums: Floats, out: Floats
) -> None:
    """out_i(a) += log sum_c psi_ij(a, c) b_j(c), both ways along each edge. `sums` is (2, S)."""
    n_scene = out.shape[1]
    forward, backward = sums[0], sums[1]
    for edge in range(len(potentials.edges)):
        i, j = potentials.edges[edge, 0], potentials.edges[edge, 1]
        backward[:] = 0.0
        for a in range(n_scene):
            table_row, belief = potentials.tables[edge, a], beliefs.values[i, a]
            forward[a] = dot(table_row, beliefs.values[j], n_scene)
            for c in range(n_scene if belief > 0 else 0):
                backward[c] += belief * table_row[c]
        for way, (to, source) in enumerate(((i, j), (j, i))):
            for a in range(n_scene):
                if sums[way, a] > TRUSTED:
                    out[to, a] += math.log(sums[way, a]) - potentials.floors[edge]
                else:
                    out[to, a] += _exact_message(costs, to, source, a, beliefs.logs[source], row)
