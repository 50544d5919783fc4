"""An assignment that can be changed a node at a time, and taken back."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmatch.kernels.costs.choices import Indices, U, locate
from fastmatch.kernels.heuristics.couplings import Couplings, coupling, spread, spread_swap
from fastmatch.kernels.jit import inline
from fastmatch.model.inputs import Floats, Ints

STATUS = np.dtype(
    [
        ("energy", np.float64),
        ("lowest", np.float64),  # the energy of `best`
        ("before", np.float64),  # the energy before this step; inf if it is to be kept anyway
        ("rebuild_heat", np.float64),  # the two searches' temperatures
        ("anneal_heat", np.float64),
        ("tolerance", np.float64),  # a smaller change may be rounding
        ("random", np.uint64),
        ("work", np.int64),  # of the last call
        ("n_changed", np.int64),
        ("n_waiting", np.int64),
        ("phase", np.int64),
        ("cursor", np.int64),  # how many of the waiting nodes this phase has done
        ("undoing", np.int64),
        ("node", np.int64),  # the last that annealing visited
    ]
)
IDLE, RUIN, RECREATE, DESCEND = range(4)
UNCHANGED = -2


class Walk(NamedTuple):
    """The candidates of a problem, and the state of a local search among them."""

    starts: Ints  # (T + 1,): of each node's candidates
    labels: Indices  # (m,): ascending within a node
    link_starts: Ints  # the template's adjacency lists; empty if all pairs are linked
    links: Ints
    field: Floats  # (m,)
    owners: Ints  # (n_labels,): each label's node, or -1
    held: Ints  # (T,): each node's candidate, or -1
    wanted: Ints  # (T,): what it is to take when it is placed; -1 for the cheapest
    best: Ints  # (T,)
    before: Ints  # (T,): what a node held before this step, or UNCHANGED
    changed: Ints  # the nodes for which that is set
    waiting: Ints  # the nodes that are yet to be placed or looked at
    is_waiting: NDArray[np.bool_]
    status: NDArray[Any]  # (1,) STATUS


@inline
def uniform(walk: Walk) -> float:
    """A random number above 0 and below 1, from Knuth's 64-bit congruential generator."""
    status = walk.status[0]
    status.random = status.random * U(6364136223846793005) + U(1442695040888963407)
    return float((np.int64(status.random >> U(12)) + 0.5) * 2.0**-52)


@inline
def below(walk: Walk, count: int) -> int:
    return int(uniform(walk) * count)


@inline
def wake(walk: Walk, i: int) -> None:
    if not walk.is_waiting[i]:
        status = walk.status[0]
        walk.is_waiting[i], walk.waiting[status.n_waiting] = True, i
        status.n_waiting += 1


@inline
def _record(walk: Walk, i: int) -> None:
    if walk.before[i] == UNCHANGED:
        status = walk.status[0]
        walk.before[i], walk.changed[status.n_changed] = walk.held[i], i
        status.n_changed += 1


@inline
def put(couplings: Couplings, walk: Walk, i: int, new: int) -> None:
    """Have node i hold a candidate whose label is free, or -1 for none."""
    status, old = walk.status[0], walk.held[i]
    _record(walk, i)
    for c, sign in ((old, -1.0), (new, 1.0)):
        if c >= 0:
            status.energy += sign * walk.field[c]
            status.work += spread(couplings, i, c, sign, walk.field)
            walk.owners[walk.labels[c]] = i if sign > 0 else -1
    walk.held[i] = new


@inline
def find(walk: Walk, i: int, label: int) -> int:
    """Node i's candidate with this label, or -1. Where it has all labels, no search is needed."""
    start, stop = walk.starts[U(i)], walk.starts[U(i + 1)]
    if start + label < stop and walk.labels[U(start + label)] == label:
        return int(start + label)
    return locate(walk.labels, start, stop, label)


@inline
def cheapest_free(walk: Walk, i: int) -> int:
    """Node i's cheapest candidate whose label is free. There is always one."""
    best, lowest = -1, np.inf
    for c in range(walk.starts[i], walk.starts[i + 1]):
        if walk.field[U(c)] < lowest and walk.owners[walk.labels[U(c)]] < 0:
            best, lowest = c, walk.field[U(c)]
    walk.status[0].work += (walk.starts[i + 1] - walk.starts[i]) // 3 + 3
    return best


@inline
def try_moves(couplings: Couplings, walk: Walk, i: int, allowed: float) -> int:
    """Move node i, if some move changes the energy by less than `allowed`.

    A node that holds the wanted label takes i's in exchange, or failing that its cheapest free one.
    Returns that node, or i if there was none, or -1 if nothing moved.
    """
    status, field, old = walk.status[0], walk.field, walk.held[i]
    start, count, label = walk.starts[i], walk.starts[i + 1] - walk.starts[i], walk.labels[old]
    first, here, work = below(walk, count), field[old], count // 4 + 5
    # In a swap, one of the two nodes bears at most half of the change, and tries it in its turn.
    worth = here + max(allowed / 2, allowed * (len(walk.owners) > len(walk.held)))
    for n in range(first, first + count):
        c = start + (n if n < count else n - count)
        if field[U(c)] >= worth or c == old:
            continue
        change, j = field[U(c)] - here, walk.owners[walk.labels[U(c)]]
        if j < 0:
            if change < allowed:
                status.work += work
                put(couplings, walk, i, c)
                return i
            continue
        theirs, d = walk.held[U(j)], find(walk, j, label)
        swaps, work = d >= 0, work + 2
        d = d if swaps else cheapest_free(walk, j)
        change += field[U(d)] - field[U(theirs)]
        change += coupling(couplings, i, old, j, theirs) + coupling(couplings, i, c, j, d)
        if not swaps:
            change -= coupling(couplings, i, old, j, d)
        if change < allowed:
            done = spread_swap(couplings, i, old, j, theirs, field) if swaps else 0
            status.work += work + done
            if done:
                _record(walk, i)
                _record(walk, j)
                walk.held[i], walk.held[j], status.energy = c, d, status.energy + change
                walk.owners[walk.labels[c]], walk.owners[label] = i, j
            else:
                for node, new in ((j, np.int64(-1)), (i, c), (j, d)):
                    put(couplings, walk, node, new)  # type: ignore[arg-type]
            return int(j)
    status.work += work
    return -1


@inline
def commit(walk: Walk) -> None:
    """End a step, whose changes can then no longer be taken back."""
    status = walk.status[0]
    for i in walk.changed[: status.n_changed]:
        walk.before[i] = UNCHANGED
    status.n_changed = 0
    if status.energy < status.lowest - status.tolerance:
        status.lowest = status.energy
        for i in range(len(walk.held)):
            walk.best[i] = walk.held[i]
        status.work += len(walk.held) // 16
