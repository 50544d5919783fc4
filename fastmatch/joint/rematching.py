"""Matching a group of graphs to the cliques of the others: a sparse problem for `solve`."""

import numpy as np

from fastmatch.dispatch import solve
from fastmatch.joint.collection import Collection, Mask
from fastmatch.model.inputs import Floats, Ints
from fastmatch.model.limits import Budget
from fastmatch.model.problem import Problem
from fastmatch.model.solution import TIE

WORK_A_CANDIDATE = 150
WORK_AN_EDGE = 4
"""The budget of one match, by the size of its problem. Posing it takes as much for each edge."""


class Rematcher:
    def __init__(self, graphs: Collection, rng: np.random.Generator, budget: Budget) -> None:
        self.graphs, self.rng, self.budget = graphs, rng, budget

    def add(self, cliques: Ints, added: Ints) -> tuple[Ints, int]:
        """Match each graph afresh to those that are in, the most linked first; -> the last, too."""
        is_in, waiting = np.ones(self.graphs.count, bool), added.tolist()
        is_in[added] = False
        cliques = np.where(is_in[self.graphs.of_node], cliques, -1 - np.arange(len(cliques)))
        while waiting:
            graph = waiting.pop(self.graphs.linked[waiting][:, is_in].sum(axis=1).argmax())
            better = self.rematch(cliques, np.arange(len(is_in)) == graph, is_in)
            cliques, is_in[graph] = cliques if better is None else better, True
        return cliques, graph

    def rematch(self, cliques: Ints, group: Mask, others: Mask, effort: float = 1) -> Ints | None:
        """Better cliques, if any are found, that differ only between the group and the others."""
        if not self.graphs.linked[group][:, others].any():
            return None
        cliques, own = np.unique(cliques, return_inverse=True)[1], group[self.graphs.of_node]
        start, parts = np.unique(cliques[own], return_inverse=True)
        places = cliques.copy()
        places[own] = parts
        problem = self.pose(places, group, others, (len(start), int(cliques.max()) + 1))
        listed = problem.listed()
        start[listed.find(np.arange(len(start)), start) < 0] = -1
        work = effort * (WORK_A_CANDIDATE * len(listed.unary) + WORK_AN_EDGE * len(listed.weights))
        work, warm = 1 if self.budget.exhausted else work, start if start.max() >= 0 else None
        found = solve(problem, budget=work, start=warm, rng=self.rng)
        self.budget.work += found.work
        before = problem.energy(start)
        if not found.energy < before - TIE * abs(before):
            return None
        alone = problem.n_scene + np.arange(len(start))
        cliques[own] = np.where(found.assignment < 0, alone, found.assignment)[parts]
        return cliques

    def pose(self, places: Ints, group: Mask, others: Mask, shape: tuple[int, int]) -> Problem:
        """The group's parts of the cliques are the template, and the others' the scene.

        `places` has each node's row or column. Two parts may join if all pairs of their nodes may,
        and cost what those pairs do.
        """
        graphs, count = self.graphs, shape[1]
        across = graphs.linked * np.outer(group, others)
        parts = [graphs.costs[min(pair), max(pair)] for pair in np.argwhere(across).tolist()]
        ends = np.concatenate([part.pairs for part in parts])
        nodes, partners = np.where(group[graphs.of_node[ends[:, 0]]], ends.T, ends.T[::-1])
        keys = places[nodes] * count + places[partners]
        keys, merged, n_pairs = np.unique(keys, return_inverse=True, return_counts=True)
        pairs = np.column_stack(np.divmod(keys, count))
        members = np.zeros((max(shape), graphs.count))
        members[places, graphs.of_node] = 1
        kept = n_pairs == ((members @ across)[pairs[:, 0]] * members[pairs[:, 1]]).sum(axis=1)
        unary = np.bincount(merged, np.concatenate([part.unary for part in parts]))
        n_kept = int(kept.sum())
        numbers = np.where(kept, kept.cumsum() - 1, n_kept)[merged]
        by_part = np.split(numbers, np.cumsum([len(part.unary) for part in parts]))
        edges = np.concatenate([by_part[k].take(part.edges) for k, part in enumerate(parts)])
        self.budget.work += WORK_AN_EDGE * len(edges)
        lists = _among(n_kept, edges, np.concatenate([part.pairwise for part in parts]))
        return Problem.from_sparse(shape, pairs[kept], unary[kept], *lists, 0)


def _among(count: int, edges: Ints, costs: Floats) -> tuple[Ints, Floats]:
    """The edges that do not end at `count`. Where most come many times, a table sums them first."""
    low, high = np.minimum(*edges.T), np.maximum(*edges.T)
    if count**2 > 8 * len(edges):
        return edges[high < count], costs[high < count]
    table = np.bincount(low * (count + 1) + high, costs, (count + 1) ** 2)
    table = table.reshape(count + 1, -1)[:-1, :-1].ravel()
    places = np.flatnonzero(table != 0)
    return np.column_stack(np.divmod(places, count or 1)), table[places].astype(np.float64)
