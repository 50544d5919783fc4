"""Whole-problem questions, answered for any kind of costs."""

import numpy as np

from fastmatch.kernels.costs.protocol import (
    Costs,
    Geometry,
    Row,
    clash,
    cost_of,
    edge_of,
    measure,
    survey,
)
from fastmatch.kernels.jit import inline, kernel, summing
from fastmatch.model.inputs import Floats, Ints


@summing
def dot(x: Floats, y: Floats, count: int) -> float:
    total = 0.0
    for n in range(count):
        total += x[n] * y[n]
    return total


@summing
def _shift_and_sum(values: Floats, shift: float, count: int) -> float:
    total = 0.0
    for n in range(count):
        values[n] -= shift
        total += values[n]
    return total


@kernel
def pair_covariance(costs: Geometry, n_scene: int, scratch: Floats, out: Floats) -> None:
    """Add the covariance of the scene's pair attributes to `out`; `scratch` is (k, S + 2).

    Moments are taken about the first pair, so that a constant attribute gives exactly 0.
    """
    n_attributes, n_pairs = len(out), n_scene * (n_scene - 1) / 2
    shifts, sums = scratch[:, n_scene], scratch[:, n_scene + 1]
    for a in range(n_scene - 1):
        count = n_scene - a - 1
        measure(costs, a, a + 1, n_scene, scratch, 0)
        for k in range(n_attributes):
            if a == 0:
                shifts[k], sums[k] = scratch[k, 0], 0.0
            sums[k] += _shift_and_sum(scratch[k], shifts[k], count)
            for m in range(k + 1):
                out[k, m] += dot(scratch[k], scratch[m], count)
    for k in range(n_attributes if n_pairs else 0):
        for m in range(k + 1):
            out[k, m] = out[m, k] = (out[k, m] - sums[k] * (sums[m] / n_pairs)) / n_pairs


@inline
def node_cost(unary: Floats, i: int, a: int) -> float:
    """An empty `unary` stands for zeros."""
    return unary[i, a] if len(unary) else 0.0


@inline
def pair_cost(costs: Costs, i: int, j: int, a: int, b: int) -> float:
    return np.inf if clash(costs, a, b) else cost_of(costs, edge_of(costs, i, j), a, b)


@kernel
def total_energy(costs: Costs, unary: Floats, order: Ints, band: int, labels: Ints) -> float:
    """The energy of `labels`, which follow `order`."""
    total = 0.0
    for k in range(len(order)):
        total += node_cost(unary, order[k], labels[k])
        for n in range(k + 1, min(k + band + 1, len(order))):
            total += pair_cost(costs, order[k], order[n], labels[k], labels[n])
    return total


@kernel
def fill_table(costs: Costs, i: int, j: int, row: Row, out: Floats, start: int) -> None:
    """out[a - start, b] = the cost of i at a with j at b. Columns past S are left as they are."""
    edge = edge_of(costs, i, j)
    for n in range(len(out)):
        survey(costs, edge, start + n, np.inf, Row(row.labels, out[n], row.attributes, row.held))
        if clash(costs, start + n, start + n):
            out[n, start + n] = np.inf
