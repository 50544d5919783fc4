"""The problems among many graphs, with nodes numbered across all of them."""

from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

from fastmatch.model.inputs import Floats, Ints
from fastmatch.model.problem import Problem
from fastmatch.model.solution import Solution

Pair: TypeAlias = tuple[int, int]


class Costs(NamedTuple):
    """One problem, less a constant: a node without a partner costs nothing."""

    pairs: Ints  # (m, 2)
    unary: Floats
    edges: Ints  # (e, 2)
    pairwise: Floats


class Graphs:
    """Graphs go by their places in `sizes`."""

    def __init__(self, problems: Mapping[Pair, Problem], sizes: dict[int, int]) -> None:
        self.problems, self.count = problems, len(sizes)
        self.places = {graph: place for place, graph in enumerate(sizes)}
        self.firsts = np.cumsum([0, *sizes.values()])
        self.of_node = np.repeat(np.arange(self.count), list(sizes.values()))
        self.listed = {
            (self.places[g], self.places[h]): problems[g, h].listed() for g, h in sorted(problems)
        }
        self.linked = np.zeros((self.count, self.count))
        for g, h in self.listed:
            self.linked[g, h] = self.linked[h, g] = 1
        self.largest = max(listed.largest for listed in self.listed.values())
        n_terms = sum(one.n_template + len(one.arcs.far) for one in self.listed.values())
        self.penalty = 2 * self.largest * n_terms  # stands for inf: no other costs make up for it
        self.costs = {pair: self._costs(*pair) for pair in self.listed}

    def _costs(self, g: int, h: int) -> Costs:
        listed = self.listed[g, h]
        real, (edges, pairwise) = listed.partners >= 0, listed.edges
        unary = listed.unary - np.minimum(listed.unassigned, self.penalty)[listed.nodes]
        pairs = np.column_stack([listed.nodes, listed.partners]) + self.firsts[[g, h]]
        return Costs(pairs[real], unary[real], (real.cumsum() - 1)[edges], pairwise)

    def energy(self, cliques: Ints) -> float:
        total = 0.0
        for pairs, unary, edges, pairwise in self.costs.values():
            chosen = cliques[pairs[:, 0]] == cliques[pairs[:, 1]]
            total += unary[chosen].sum() + pairwise[chosen[edges[:, 0]] & chosen[edges[:, 1]]].sum()
        return total

    def solutions(self, cliques: Ints, work: int) -> dict[Pair, Solution]:
        by_graph = np.split(np.unique(cliques, return_inverse=True)[1], self.firsts[1:-1])
        found = {}
        for pair, problem in self.problems.items():
            template, scene = (by_graph[self.places[graph]] for graph in pair)
            node_in = np.full(len(cliques), -1)
            node_in[scene] = np.arange(len(scene))
            assignment, order = node_in[template], np.arange(len(template))
            energy = problem.energy(assignment)
            bound = min(energy, problem.listed().floor)
            how = "complete", "pruned", order, work
            found[pair] = Solution(assignment, energy, bound == energy, bound, *how)
        return found
