"""Taillard's robust tabu search for the quadratic assignment problem.

Each step makes the best swap that is not tabu, even if it is uphill. A swap is tabu if both nodes
would return to places that they have lately left, unless it gives the lowest energy so far.
"""

from typing import NamedTuple

import numpy as np

from fastmatch.kernels.costs.choices import U
from fastmatch.kernels.jit import inline, kernel
from fastmatch.model.inputs import Floats, Ints

LANES = 8
"""Rows are padded to a multiple of this, so that their loops are whole vectors."""


class Tabu(NamedTuple):
    """T nodes and n - T dummies, in n places."""

    flows: Floats  # (k, n, n): as in `fastmatch.model.pairs.flows`
    distances: Floats  # (k, n, n)
    field: Floats  # (n, padded): the cost of node i at place a, given the others' places
    changes: Floats  # (T, padded): of swapping i with j > i; inf elsewhere
    until: Ints  # (n, n): the step until which node i may not return to place a
    places: Ints  # (n,)
    best: Ints  # (n,)
    rows: Floats  # (3, padded)
    energies: Floats  # now, of `best`, and the least change that is not rounding


@inline
def _price(state: Tabu, first: int, second: int) -> None:
    i, j, field = U(min(first, second)), U(max(first, second)), state.field
    a, b = U(state.places[i]), U(state.places[j])
    change = field[i, b] + field[j, a] - field[i, a] - field[j, b]
    for k in range(len(state.flows)):
        change += state.flows[k, i, j] * (state.distances[k, a, b] + state.distances[k, b, a])
    state.changes[i, j] = change


@inline
def _choose(state: Tabu, step: int) -> tuple[int, int]:
    places, lowest, first, second = state.places, np.inf, -1, -1
    record = state.energies[1] - state.energies[0] - state.energies[2]
    for i in range(len(state.changes)):
        row, n_lower = state.changes[i], 0
        for j in range(U(i // LANES * LANES), U(len(row))):
            n_lower += row[j] < lowest
        for j in range(U(i + 1), U(len(places) if n_lower else 0)):
            if row[j] < lowest:
                wait = min(state.until[i, U(places[j])], state.until[j, U(places[i])])
                if wait <= step or row[j] < record:
                    lowest, first, second = row[j], i, np.int64(j)  # type: ignore[assignment]
    return first, second


@inline
def _swap(state: Tabu, r: int, s: int) -> None:
    places, flow, gap, own_gap = state.places, state.rows[0], state.rows[1], state.rows[2]
    a, b, count = places[r], places[s], len(places)
    for k in range(len(state.flows)):
        for n in range(count):
            flow[n] = state.flows[k, U(r), n] - state.flows[k, U(s), n]
            gap[n] = state.distances[k, U(b), n] - state.distances[k, U(a), n]
        for n in range(count):
            own_gap[n] = gap[U(places[n])]
        for i in range(len(state.changes)):
            f, g, field, changes = flow[i], own_gap[i], state.field[i], state.changes[i]
            for n in range(len(field) if f else 0):
                field[n] += f * gap[n]
            for n in range(U(i // LANES * LANES), U(len(changes))):
                changes[n] += (f - flow[n]) * (own_gap[n] - g)
    places[r], places[s] = b, a
    for n in range(count):
        for moved in (r, s):
            if n != moved and min(n, moved) < len(state.changes):
                _price(state, n, moved)


@kernel
def search(state: Tabu, first_step: int, tenures: Ints) -> None:
    """A step for each row of `tenures`: how long its two nodes are to stay away."""
    places, energies = state.places, state.energies
    for j in range(len(places) if first_step == 0 else 0):
        for i in range(min(j, len(state.changes))):
            _price(state, i, j)
    for step in range(first_step, first_step + len(tenures)):
        i, j = _choose(state, step)
        if i >= 0:
            state.until[i, places[i]] = step + tenures[step - first_step, 0]
            state.until[j, places[j]] = step + tenures[step - first_step, 1]
            energies[0] += state.changes[i, j]
            _swap(state, i, j)
            if energies[0] < energies[1] - energies[2]:
                energies[1] = energies[0]
                for n in range(len(places)):
                    state.best[n] = places[n]
