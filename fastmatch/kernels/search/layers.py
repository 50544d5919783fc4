"""A band's states, extended a level at a time, so that each is reached by its cheapest way only."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmatch.kernels.costs.protocol import Costs, Row, clash, edge_of, survey
from fastmatch.kernels.costs.queries import node_cost, pair_cost
from fastmatch.kernels.jit import inline, kernel
from fastmatch.kernels.search.candidates import LIST_WORK
from fastmatch.model.inputs import Floats, Ints

ARRIVAL = np.dtype([("energy", np.float64), ("parent", np.int32), ("label", np.int32)])
PROGRESS = np.dtype([("state", np.int64), ("n_touched", np.int64), ("n_out", np.int64)])


class Layer(NamedTuple):
    """The states of one level. Those that differ only in their oldest label are adjacent."""

    windows: NDArray[np.int32]  # (n, m): the last labels, oldest first
    energies: Floats
    nodes: Ints  # (m + 1,): their template nodes, and the next one
    merges: bool  # whether the oldest label leaves the window now


class NextLayer(NamedTuple):
    """The next layer, as far as it has come."""

    progress: NDArray[Any]  # (1,) PROGRESS
    cheapest: NDArray[Any]  # (S,) ARRIVAL: the best way to each label, within one group of states
    touched: Ints  # the labels that have one
    out: NDArray[Any]  # ARRIVAL
    row: Row


@inline
def _ends_group(layer: Layer, state: int) -> bool:
    if not layer.merges or state + 1 == len(layer.energies):
        return True
    differs = False
    for p in range(1, layer.windows.shape[1]):
        differs |= layer.windows[state, p] != layer.windows[state + 1, p]
    return differs


@inline
def _flush(costs: Costs, unary: Floats, layer: Layer, growth: NextLayer, limit: float) -> None:
    """Add the terms that the whole group shares, and keep what is still cheap enough."""
    progress, node = growth.progress[0], layer.nodes[-1]
    for label in growth.touched[: progress.n_touched]:
        way = growth.cheapest[label]
        energy, way.energy = way.energy + node_cost(unary, node, label), np.inf
        for p in range(1, layer.windows.shape[1]):
            if energy < limit:
                energy += pair_cost(
                    costs, layer.nodes[p], node, layer.windows[way.parent, p], label
                )
        if energy < limit:
            new = growth.out[progress.n_out]
            new.energy, new.parent, new.label = energy, way.parent, label
            progress.n_out += 1
    progress.n_touched = 0


@kernel
def extend(
    costs: Costs, unary: Floats, layer: Layer, growth: NextLayer, limit: float, quota: int
) -> int:
    """Extend states while `out` has room, for about `quota` look-ups; -> the work done."""
    progress, row, work = growth.progress[0], growth.row, 0
    edge, room = (
        edge_of(costs, layer.nodes[0], layer.nodes[-1]),
        len(growth.out) - len(growth.touched),
    )
    while progress.state < len(layer.energies) and progress.n_out <= room and work < quota:
        state = progress.state
        a, before = layer.windows[state, 0], layer.energies[state]
        count = survey(costs, edge, a, limit - before, row) if before < limit else 0
        for n in range(count):
            energy, label = before + row.costs[n], row.labels[n]
            way = growth.cheapest[label]
            if energy < min(limit, way.energy) and not clash(costs, a, label):
                growth.touched[progress.n_touched] = label
                progress.n_touched += way.energy == np.inf
                way.energy, way.parent = energy, state
        work += count // 2 + LIST_WORK
        if _ends_group(layer, state):
            work += 3 * progress.n_touched
            _flush(costs, unary, layer, growth, limit)
        progress.state += 1
    return work
