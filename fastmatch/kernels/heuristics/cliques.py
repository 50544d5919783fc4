"""Simulated annealing over the cliques of many graphs' nodes.

A move takes two cliques and a group of graphs, whose nodes change places between the two. Only the
problems between that group and the other graphs change, each on its own, so the best group is a
minimum cut. It is grown one graph at a time, as in Kernighan and Lin's method.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmatch.kernels.costs.choices import Indices, U, locate
from fastmatch.kernels.heuristics.couplings import Listed, spread
from fastmatch.kernels.jit import inline, kernel
from fastmatch.model.inputs import Floats, Ints

STATUS = np.dtype(
    [
        ("energy", np.float64),  # less that at the start
        ("lowest", np.float64),
        ("heat", np.float64),
        ("tolerance", np.float64),
        ("n_spare", np.int64),
        ("work", np.int64),
    ]
)
GAIN = 0.05
"""The part by which one step may change the temperature."""
NO_PARTNER = 2**32 - 1
NO_ROW = -(2**62)


class Union(NamedTuple):
    """All the problems as one list of candidates. Nodes are numbered across the graphs."""

    rows: Ints  # (G, G): for g < h, what to add to a node of g to get its row, or NO_ROW
    starts: Ints  # of each row's candidates
    nodes: Ints  # (m,)
    partners: Indices  # (m,): ascending within a row, to NO_PARTNER
    graphs: Ints  # (N,)
    couplings: Listed
    forbidding: float  # more than any real change


class Cliques(NamedTuple):
    of_node: Ints  # (N,)
    best: Ints  # (N,)
    members: Ints  # (N + 1, G): nodes, or -1
    spare: Ints  # a stack of the empty cliques
    field: Floats  # (m,): each candidate's cost, given those that are held
    changes: Floats  # (G, G): in each problem, if just one of its graphs is in the group
    pulls: Floats  # (G,): what adding each graph to the group would change
    ranks: Ints  # (G,): when it was added
    status: NDArray[Any]


@inline
def _candidate(union: Union, row: int, node: int, partner: int) -> int:
    """-1 if there is no node, and -2 if the pair is no candidate."""
    if node < 0:
        return -1
    start, stop = union.starts[U(row + node)], union.starts[U(row + node + 1)]
    if partner < 0:
        return int(stop - 1)
    guess = start + partner - union.partners[U(start)]  # right if no candidate is left out
    if start <= guess < stop and union.partners[U(guess)] == partner:
        return int(guess)
    found = locate(union.partners, start, stop, partner)
    return found if found >= 0 else -2


@inline
def _exchange(union: Union, state: Cliques, p: int, q: int, g: int, h: int) -> tuple[int, ...]:
    """The two candidates of problem (g, h) that are held, and the two that would replace them."""
    i, a, row = state.members[U(p), U(g)], state.members[U(p), U(h)], union.rows[U(g), U(h)]
    j, b = state.members[U(q), U(g)], state.members[U(q), U(h)]
    if a == b or row == NO_ROW:
        return -1, -1, -1, -1
    c, d = _candidate(union, row, i, a), _candidate(union, row, j, b)
    return c, d, _candidate(union, row, i, b), _candidate(union, row, j, a)


@inline
def _cost(union: Union, field: Floats, c: int, d: int, sign: float) -> float:
    """Of two candidates. Their own edge is in the field twice if they are held, and else not."""
    total = (field[U(c)] if c >= 0 else 0.0) + (field[U(d)] if d >= 0 else 0.0)
    if c < 0 or d < 0:
        return total
    edges = union.couplings
    n = locate(edges.others, edges.offsets[U(c)], edges.offsets[U(c + 1)], d)
    return total + sign * edges.weights[U(n)] if n >= 0 else total


@inline
def _price(union: Union, state: Cliques, p: int, q: int) -> None:
    for g in range(len(state.pulls)):
        for h in range(g + 1, len(state.pulls)):
            c, d, e, f = _exchange(union, state, p, q, g, h)
            change = union.forbidding
            if min(e, f) > -2:
                change = _cost(union, state.field, e, f, 1.0) - _cost(
                    union, state.field, c, d, -1.0
                )
            state.changes[g, h] = state.changes[h, g] = change


@inline
def _cut(state: Cliques, p: int, q: int, first: int, last: int) -> tuple[int, float]:
    """The best group with `first` and without `last`; -> its highest rank, and the change."""
    changes, pulls, ranks, count = state.changes, state.pulls, state.ranks, len(state.pulls)
    for g in range(count):
        pulls[g], ranks[g] = 0.0, count
        for h in range(count):
            pulls[g] += changes[g, h]
    added, total, lowest, top = first, 0.0, np.inf, 0
    for rank in range(count):
        ranks[added], total, following = rank, total + pulls[added], -1
        if total < lowest:
            lowest, top = total, rank
        for g in range(count):
            pulls[g] -= 2 * changes[added, g]
            is_open = ranks[g] == count and g != last and state.members[p, g] != state.members[q, g]
            if is_open and (following < 0 or pulls[g] < pulls[following]):
                following = g
        if following < 0:
            break
        added = following
    total = 0.0  # summed again, since forbidden changes that cancel leave rounding behind
    for g in range(count):
        for h in range(count if ranks[g] <= top else 0):
            total += changes[g, h] if ranks[h] > top else 0.0
    return top, total


@inline
def _move(union: Union, state: Cliques, p: int, q: int, top: int) -> None:
    status, members, count = state.status[0], state.members, len(state.pulls)
    for g in range(count):
        for h in range(g + 1, count):
            if (state.ranks[g] <= top) != (state.ranks[h] <= top):
                for k, c in enumerate(_exchange(union, state, p, q, g, h)):
                    if c >= 0:
                        sign = -1.0 if k < 2 else 1.0
                        status.work += spread(union.couplings, k, c, sign, state.field)
    for g in range(count):
        if state.ranks[g] <= top:
            members[p, g], members[q, g] = members[q, g], members[p, g]
    status.n_spare -= q == state.spare[status.n_spare - 1]
    for clique in (p, q):
        is_empty = True
        for node in members[clique]:
            if node >= 0:
                state.of_node[node], is_empty = clique, False
        if is_empty:
            state.spare[status.n_spare] = clique
            status.n_spare += 1


@kernel
def hold(union: Union, state: Cliques) -> None:
    """Add the edges of the candidates that the cliques hold to the field."""
    for c in range(len(union.nodes)):
        partner = union.partners[c]
        if partner != NO_PARTNER and state.of_node[partner] == state.of_node[union.nodes[c]]:
            spread(union.couplings, c, c, 1.0, state.field)


@kernel
def anneal(union: Union, state: Cliques, picks: Ints, draws: Floats, rate: float) -> None:
    """Take the cheapest of each row of `picks`, and try to join its nodes, or else to part them.

    `draws` are exponential variates. The heat is steered so that a share `rate` of tries go uphill.
    """
    status = state.status[0]
    for k in range(len(picks)):
        c = picks[k, 0]
        for d in picks[k, 1:]:
            is_held = state.of_node[union.nodes[d]] == state.of_node[union.partners[d]]
            c = d if state.field[d] < state.field[c] and not is_held else c
        node, partner = union.nodes[c], np.int64(union.partners[c])
        p, q = state.of_node[node], state.of_node[partner]
        q = q if q != p else state.spare[status.n_spare - 1]
        _price(union, state, p, q)
        top, change = _cut(state, p, q, union.graphs[node], union.graphs[partner])
        moves = change < min(status.heat * draws[k], union.forbidding / 2)
        if status.tolerance < change < union.forbidding / 2:
            status.heat *= 1 + GAIN * (rate - moves)
        if moves:
            _move(union, state, p, q, top)
            status.energy += change
            if status.energy < status.lowest - status.tolerance:
                status.lowest = status.energy
                for n in range(len(state.best)):
                    state.best[n] = state.of_node[n]
                status.work += len(state.best) // 16
