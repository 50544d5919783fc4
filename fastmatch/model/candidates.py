"""A sparse problem: each template node's candidates, and the costs between candidates."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmatch.model.inputs import Floats, Ints
from fastmatch.model.limits import require_memory
from fastmatch.model.methods import shares_a_label

BYTES_A_NODE = 200
BYTES_AN_EDGE = 120
"""While a problem is built and solved."""
HUGE = 1e4
"""Costs this many times a whole energy are worth lowering; see `ceiling_of`."""


class NodeLinks(NamedTuple):
    """The pairs of nodes that some edge links, in both directions, as adjacency lists."""

    starts: Ints  # (T + 1,)
    near: Ints
    far: Ints  # ascending within a node
    floors: Floats  # the least cost of each, at most 0
    of_run: Ints  # the arc of each of `Candidates.runs`


@dataclass(frozen=True, eq=False)
class Candidates:
    """Candidates in the order of their nodes, and a symmetric sparse matrix of costs among them.

    Each node takes exactly one of its candidates, and no two that are taken share a label. A node's
    last candidate stands for no partner: it has a label of its own, and costs inf where forbidden.
    """

    n_scene: int
    starts: Ints  # (T + 1,): where each node's candidates start
    nodes: Ints  # (m,)
    partners: Ints  # (m,): scene nodes, ascending within a node, and then -1
    labels: NDArray[np.uint32]  # (m,): the partners, numbered without gaps, ascending too
    unary: Floats  # (m,)
    offsets: Ints  # (m + 1,): where each candidate's edges start
    others: NDArray[np.uint32]  # (2 e,): the candidates at their far ends, ascending
    weights: Floats  # (2 e,)

    @property
    def n_template(self) -> int:
        return len(self.starts) - 1

    @property
    def unassigned(self) -> Floats:
        """(T,): what each node costs without a partner."""
        return self.unary[self.starts[1:] - 1]

    @cached_property
    def sources(self) -> Ints:
        """(2 e,): the candidates at the edges' near ends."""
        return np.repeat(np.arange(len(self.nodes)), np.diff(self.offsets))

    @cached_property
    def runs(self) -> Ints:
        """Where each run of edges starts that go from one candidate to one node."""
        keys = self.sources * self.n_template + self.nodes[self.others]
        return np.flatnonzero(np.diff(keys, prepend=-1))

    @cached_property
    def arcs(self) -> NodeLinks:
        count = self.n_template
        near, far = self.nodes[self.sources[self.runs]], self.nodes[self.others[self.runs]]
        keys, arc_of_run = np.unique(near * count + far, return_inverse=True)
        floors = np.zeros(len(keys))
        np.minimum.at(floors, arc_of_run, np.minimum.reduceat(self.weights, self.runs))
        starts = keys.searchsorted(np.arange(count + 1) * count)
        return NodeLinks(starts, keys // count, keys % count, floors, arc_of_run)

    @cached_property
    def floor(self) -> float:
        """A lower bound on the energy: every node and every link at its cheapest."""
        return math.fsum(self._cheapest.tolist())

    @property
    def floor_size(self) -> float:
        """The sum of the sizes of that bound's terms."""
        return float(abs(self._cheapest).sum())

    @cached_property
    def _cheapest(self) -> Floats:
        return np.append(np.minimum.reduceat(self.unary, self.starts[:-1]), self.arcs.floors / 2)

    def capped(self, ceiling: float) -> "Candidates":
        """With no finite cost above `ceiling`."""
        if self.largest <= ceiling:
            return self
        return replace(self, unary=cap(self.unary, ceiling), weights=cap(self.weights, ceiling))

    @cached_property
    def largest(self) -> float:
        return largest_size(self.unary, self.weights)

    @cached_property
    def _keys(self) -> Ints:
        return self._key(self.nodes, self.partners)

    def _key(self, nodes: Ints | int, partners: Ints) -> Ints:
        return nodes * (self.n_scene + 1) + partners % (self.n_scene + 1)

    def find(self, nodes: Ints | int, partners: Ints) -> Ints:
        """The candidates that are these pairs, or -1 where there is none."""
        keys = self._key(nodes, partners)
        found = self._keys.searchsorted(keys)
        return np.where(self._keys[found] == keys, found, -1)

    @cached_property
    def _edge_keys(self) -> Ints:
        count = len(self.nodes)
        return np.append(self.sources * count + self.others, count**2)

    def between(self, first: Ints, second: Ints) -> Floats:
        """The costs of the edges between candidates, which broadcast; 0 for a candidate of -1."""
        keys = np.where((first < 0) | (second < 0), -1, first * len(self.nodes) + second)
        found = self._edge_keys.searchsorted(keys)
        costs, there = np.zeros(keys.shape), self._edge_keys[found] == keys
        costs[there] = self.weights[found[there]]
        return costs

    def energy(self, assignment: Ints, places: Ints, band: int) -> float:
        """Under a model that joins the nodes whose `places` are at most `band` apart."""
        chosen = self.find(np.arange(self.n_template), assignment)
        if chosen.min() < 0 or shares_a_label(self.labels[chosen].astype(int), places, band):
            return np.inf
        counts = np.diff(self.offsets)[chosen]
        own = np.repeat(self.offsets[chosen + 1] - counts.cumsum(), counts) + np.arange(
            counts.sum()
        )
        far = self.nodes[self.others[own]]
        steps = places[far] - np.repeat(places, counts)
        paid = own[(self.others[own] == chosen[far]) & (steps > 0) & (steps <= band)]
        return float(self.unary[chosen].sum() + self.weights[paid].sum())

    def table(self, values: Floats, elsewhere: float) -> Floats:
        """(T, S), from a value for each candidate."""
        require_memory(8 * self.n_template * self.n_scene, "A table of all pairs", "Do without.")
        table, real = np.full((self.n_template, self.n_scene), elsewhere), self.partners >= 0
        table[self.nodes[real], self.partners[real]] = values[real]
        return table

    @cached_property
    def edges(self) -> tuple[Ints, Floats]:
        """Each edge once: (e, 2) candidates, and (e,) costs."""
        once = self.sources < self.others
        return np.column_stack([self.sources[once], self.others[once]]), self.weights[once]


def largest_size(*costs: Floats) -> float:
    """Of the finite costs, or 1 if all are 0."""
    return max(float(abs(some[some < np.inf]).max(initial=0)) for some in costs) or 1.0


def cap(costs: Floats, ceiling: float) -> Floats:
    return np.where(costs < np.inf, np.minimum(costs, ceiling), np.inf)


def ceiling_of(energy: float, floor_size: float, largest: float) -> float:
    """A cost that no assignment better than `energy` pays, if far below `largest`; else that.

    A local search keeps running sums, in which huge costs that merely forbid would round the others
    away. Lowered to the ceiling they still forbid, and every better assignment keeps its energy.
    """
    ceiling = 2 * (abs(energy) + floor_size)
    return ceiling if 0 < ceiling < largest / HUGE else largest


def require_room(n_template: int, n_candidates: int, n_edges: int, what: str) -> None:
    n_bytes = BYTES_A_NODE * (n_template + n_candidates) + BYTES_AN_EDGE * n_edges
    require_memory(n_bytes, what, "Keep fewer candidates for each node.")


def assemble(
    n_scene: int, pairs: Ints, unary: Floats, edges: Ints, pairwise: Floats, unassigned: Floats
) -> Candidates:
    """From the checked arguments of `Problem.from_sparse`."""
    from scipy.sparse import coo_array  # slow to import, and other problems do without

    count = len(unassigned)
    used, labels = np.unique(pairs[:, 1], return_inverse=True)
    nodes = np.concatenate([pairs[:, 0], np.arange(count)])
    labels = np.concatenate([labels, len(used) + np.arange(count)])
    order = np.lexsort((labels, nodes))
    nodes, labels, places = nodes[order], labels[order], order.argsort()
    twice = np.flatnonzero((nodes[1:] == nodes[:-1]) & (labels[1:] == labels[:-1]))
    if len(twice):
        first, second = order[twice[0] : twice[0] + 2]
        raise ValueError(
            f"candidates {first} and {second} are both {pairs[first].tolist()}; "
            "expected each pair once."
        )
    c, d = places[edges[:, 0]], places[edges[:, 1]]
    counts = (nodes[c] != nodes[d]) & (labels[c] != labels[d])
    half = coo_array((pairwise[counts], (c[counts], d[counts])), (len(nodes),) * 2).tocsr()
    matrix = half + half.T
    return Candidates(
        n_scene,
        nodes.searchsorted(np.arange(count + 1)),
        nodes,
        np.concatenate([used, np.full(count, -1)])[labels],
        labels.astype(np.uint32),
        np.concatenate([unary, unassigned])[order],
        matrix.indptr.astype(np.int64),
        matrix.indices.astype(np.uint32),
        matrix.data,
    )
