"""What the local search asks of pairwise costs, and the ways of holding them.

The search keeps a field: each candidate's cost, given the candidates that the other nodes hold. Two
candidates that share a node or a label are never held together, and count 0 in each other's field.
"""

from typing import NamedTuple, Protocol

import numpy as np

from fastmatch.kernels.costs.choices import Indices, U, locate
from fastmatch.kernels.costs.flows import SparseFlowCosts
from fastmatch.kernels.costs.protocol import Costs, Row, cost_of, edge_of, survey
from fastmatch.kernels.jit import generic, inline
from fastmatch.model.inputs import Floats, Ints

CELLS_A_LOOKUP = 12
"""Cells of a field that a vectorised loop updates in the time of one look-up."""


class Couplings(Protocol):
    def coupling(self, i: int, c: int, j: int, d: int) -> float:
        """The cost between node i's candidate c and node j's candidate d."""

    def spread(self, i: int, c: int, sign: float, field: Floats) -> int:
        """Add `sign` times the costs between c and all other candidates; -> the work done."""

    def spread_swap(self, i: int, c: int, j: int, d: int, field: Floats) -> int:
        """Update the field as c and d exchange labels; -> the work, or 0 to let `spread` do it."""


coupling = generic(Couplings.coupling)
spread = generic(Couplings.spread)
spread_swap = generic(Couplings.spread_swap)


class Listed(NamedTuple):
    """A sparse matrix, as in `fastmatch.model.candidates`."""

    offsets: Ints
    others: Indices
    weights: Floats
    neighbours: Ints  # (T,): bit j % 64 is set for each linked node j, which spares most searches

    def coupling(self, i: int, c: int, j: int, d: int) -> float:
        if not (self.neighbours[U(i)] >> (j & 63)) & 1:
            return 0.0
        n = locate(self.others, self.offsets[c], self.offsets[c + 1], d)
        return self.weights[n] if n >= 0 else 0.0

    def spread(self, i: int, c: int, sign: float, field: Floats) -> int:
        start, stop = self.offsets[c], self.offsets[c + 1]
        for n in range(U(start), U(stop)):
            field[self.others[n]] += sign * self.weights[n]
        return int(stop - start) // 4 + 3

    def spread_swap(self, i: int, c: int, j: int, d: int, field: Floats) -> int:
        return 0


class Surveyed(NamedTuple):
    """Any kind of costs, where node i's candidate for scene node a is number i S + a."""

    costs: Costs
    n_scene: int
    link_starts: Ints  # the template's adjacency lists; empty if all pairs are linked
    links: Ints
    penalty: float  # stands for inf, and for any cost above it
    row: Row

    def coupling(self, i: int, c: int, j: int, d: int) -> float:
        a, b = c - i * self.n_scene, d - j * self.n_scene
        cost = cost_of(self.costs, edge_of(self.costs, i, j), a, b)
        return cost if cost < self.penalty else self.penalty

    def spread(self, i: int, c: int, sign: float, field: Floats) -> int:
        count, a, costs = self.n_scene, c - i * self.n_scene, self.row.costs
        start, stop = 0, len(field) // count
        if len(self.link_starts):
            start, stop = self.link_starts[i], self.link_starts[i + 1]
        for n in range(start, stop):
            j = self.links[n] if len(self.link_starts) else n
            if j != i:
                survey(self.costs, edge_of(self.costs, i, j), a, np.inf, self.row)
                costs[a], out = 0.0, field[j * count :]
                for b in range(count):
                    out[b] += sign * (costs[b] if costs[b] < self.penalty else self.penalty)
        return (stop - start) * (2 * count // CELLS_A_LOOKUP + 4) + 3

    def spread_swap(self, i: int, c: int, j: int, d: int, field: Floats) -> int:
        return 0


@inline
def _add_outer(field: Floats, j: int, factor: float, row: Floats) -> int:
    if factor == 0:
        return 0
    out = field[j * len(row) :]
    for b in range(len(row)):
        out[b] += factor * row[b]
    return len(row) // (2 * CELLS_A_LOOKUP) + 1


class Products(NamedTuple):
    """The sum over k of template[k, i, j] scene[k, a, b], numbered as in `Surveyed`."""

    template: Floats  # (k, T, T), with a diagonal of 0
    scene: Floats  # (k, S, S), too
    row: Floats  # (S,)

    def coupling(self, i: int, c: int, j: int, d: int) -> float:
        a, b, total = U(c - i * len(self.row)), U(d - j * len(self.row)), 0.0
        for k in range(len(self.scene)):
            total += self.template[k, U(i), U(j)] * self.scene[k, a, b]
        return total

    def spread(self, i: int, c: int, sign: float, field: Floats) -> int:
        work = 3
        for k in range(len(self.scene)):
            flows, row = self.template[k, i], self.scene[k, c - i * len(self.row)]
            for n in range(len(flows)):
                work += _add_outer(field, n, sign * flows[n], row)
        return work + len(self.template[0]) // 4

    def spread_swap(self, i: int, c: int, j: int, d: int, field: Floats) -> int:
        a, b, work = c - i * len(self.row), d - j * len(self.row), 3
        for k in range(len(self.scene)):
            for n in range(len(self.row)):
                self.row[n] = self.scene[k, b, n] - self.scene[k, a, n]
            for n in range(self.template.shape[1]):
                factor = self.template[k, i, n] - self.template[k, j, n]
                work += _add_outer(field, n, factor, self.row)
        return work + len(self.template[0]) // 4


class SparseProducts(NamedTuple):
    """As `Products`, where a candidate is coupled only to those of neighbours on both sides."""

    costs: SparseFlowCosts
    n_scene: int

    def coupling(self, i: int, c: int, j: int, d: int) -> float:
        edge = edge_of(self.costs, i, j)
        if edge[0] == 0 and edge[1] == 0:
            return 0.0
        return cost_of(self.costs, edge, c - i * self.n_scene, d - j * self.n_scene)

    def spread(self, i: int, c: int, sign: float, field: Floats) -> int:
        (template, scene, _), a, work = self.costs, c - i * self.n_scene, 3
        for k in range(len(scene.values)):
            for m in range(template.starts[i], template.starts[i + 1]):
                out, flow = field[template.columns[m] * self.n_scene :], template.values[k, m]
                for n in range(scene.starts[a], scene.starts[a + 1]):
                    out[U(scene.columns[U(n)])] += sign * flow * scene.values[k, U(n)]
                work += scene.starts[a + 1] - scene.starts[a] + 1
        return work

    def spread_swap(self, i: int, c: int, j: int, d: int, field: Floats) -> int:
        return 0


class DenseMatrix(NamedTuple):
    """A symmetric matrix over all candidates."""

    costs: Floats

    def coupling(self, i: int, c: int, j: int, d: int) -> float:
        value: float = self.costs[U(c), U(d)]
        return value

    def spread(self, i: int, c: int, sign: float, field: Floats) -> int:
        return _add_outer(field, 0, sign, self.costs[c]) * 2 + 3

    def spread_swap(self, i: int, c: int, j: int, d: int, field: Floats) -> int:
        return 0
