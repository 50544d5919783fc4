"""Matching one graph to the cliques of the others, which is a sparse problem for `solve`."""

import numpy as np
from numpy.typing import NDArray

from fastmatch.dispatch import solve
from fastmatch.joint.graphs import Graphs
from fastmatch.model.inputs import Floats, Ints
from fastmatch.model.limits import Budget
from fastmatch.model.problem import Problem
from fastmatch.solvers.incumbent import TIE

WORK_A_CANDIDATE = 150
WORK_AN_EDGE = 4
"""The budget of one match, by the size of its problem. Posing it takes as much for each edge."""


class Rematcher:
    def __init__(self, graphs: Graphs, rng: np.random.Generator, budget: Budget) -> None:
        self.graphs, self.rng, self.budget = graphs, rng, budget

    def add(self, cliques: Ints, added: Ints) -> tuple[Ints, int]:
        """Match each graph afresh to those that are in, the most linked first; -> the last, too."""
        is_in, waiting = np.ones(self.graphs.count, bool), added.tolist()
        is_in[added] = False
        cliques = np.where(is_in[self.graphs.of_node], cliques, -1 - np.arange(len(cliques)))
        while waiting:
            graph = waiting.pop(self.graphs.linked[waiting][:, is_in].sum(axis=1).argmax())
            better = self.rematch(cliques, graph, is_in)
            cliques, is_in[graph] = cliques if better is None else better, True
        return cliques, graph

    def rematch(self, cliques: Ints, graph: int, others: NDArray[np.bool_]) -> Ints | None:
        """Better cliques that differ in this graph alone, if any are found."""
        others = others & (self.graphs.linked[graph] > 0)
        if not others.any():
            return None
        cliques, own = np.unique(cliques, return_inverse=True)[1], self.graphs.of_node == graph
        problem = self.pose(cliques, graph, others)
        listed, start = problem.listed(), cliques[own]
        start[listed.find(np.arange(len(start)), start) < 0] = -1
        work = WORK_A_CANDIDATE * len(listed.unary) + WORK_AN_EDGE * len(listed.weights)
        work, warm = 1 if self.budget.exhausted else work, start if start.max() >= 0 else None
        found = solve(problem, budget=work, start=warm, rng=self.rng)
        self.budget.work += found.work
        before = problem.energy(start)
        if not found.energy < before - TIE * abs(before):
            return None
        alone = problem.n_scene + np.arange(len(start))
        cliques[own] = np.where(found.assignment < 0, alone, found.assignment)
        return cliques

    def pose(self, cliques: Ints, graph: int, others: NDArray[np.bool_]) -> Problem:
        """A node may join a clique if it may have each member, and costs what those pairs do."""
        graphs, count = self.graphs, int(cliques.max()) + 1
        first, stop = graphs.firsts[graph : graph + 2]
        parts = [graphs.costs[min(graph, h), max(graph, h)] for h in others.nonzero()[0].tolist()]
        ends = np.concatenate([part.pairs for part in parts])
        nodes, partners = np.where(ends[:, 0] < first, ends.T[::-1], ends.T)
        keys = (nodes - first) * count + cliques[partners]
        keys, merged, n_pairs = np.unique(keys, return_inverse=True, return_counts=True)
        pairs = np.column_stack(np.divmod(keys, count))
        kept = n_pairs == np.bincount(cliques, others[graphs.of_node])[pairs[:, 1]]
        unary = np.bincount(merged, np.concatenate([part.unary for part in parts]))
        n_kept = int(kept.sum())
        numbers = np.where(kept, kept.cumsum() - 1, n_kept)[merged]
        by_part = np.split(numbers, np.cumsum([len(part.unary) for part in parts]))
        edges = np.concatenate([by_part[k].take(part.edges) for k, part in enumerate(parts)])
        self.budget.work += WORK_AN_EDGE * len(edges)
        lists = _among(n_kept, edges, np.concatenate([part.pairwise for part in parts]))
        return Problem.from_sparse((stop - first, count), pairs[kept], unary[kept], *lists, 0)


def _among(count: int, edges: Ints, costs: Floats) -> tuple[Ints, Floats]:
    """The edges that do not end at `count`. Where most come many times, a table sums them first."""
    low, high = np.minimum(*edges.T), np.maximum(*edges.T)
    if count**2 > 8 * len(edges):
        return edges[high < count], costs[high < count]
    table = np.bincount(low * (count + 1) + high, costs, (count + 1) ** 2)
    table = table.reshape(count + 1, -1)[:-1, :-1].ravel()
    places = np.flatnonzero(table != 0)
    return np.column_stack(np.divmod(places, count or 1)), table[places].astype(np.float64)
