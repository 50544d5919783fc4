"""The problems among many graphs, with nodes numbered across all of them."""

from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastmatch.model.candidates import HUGE, ceiling_of
from fastmatch.model.inputs import Floats, Ints
from fastmatch.model.problem import Problem
from fastmatch.model.solution import Solution

Pair: TypeAlias = tuple[int, int]
Mask: TypeAlias = NDArray[np.bool_]


class PairCosts(NamedTuple):
    """One problem, less a constant: a node without a partner costs nothing."""

    pairs: Ints  # (m, 2)
    unary: Floats
    edges: Ints  # (e, 2)
    pairwise: Floats
    constant: float


class Collection:
    """Graphs go by their places in `sizes`. No finite cost is above `ceiling`."""

    def __init__(
        self, problems: Mapping[Pair, Problem], sizes: dict[int, int], ceiling: float = np.inf
    ) -> None:
        self.problems, self.sizes, self.count = problems, sizes, len(sizes)
        self.places = {graph: place for place, graph in enumerate(sizes)}
        self.firsts = np.cumsum([0, *sizes.values()])
        self.of_node = np.repeat(np.arange(self.count), list(sizes.values()))
        self.listed = {
            (self.places[g], self.places[h]): problems[g, h].listed().capped(ceiling)
            for g, h in sorted(problems)
        }
        self.linked = np.zeros((self.count, self.count))
        for g, h in self.listed:
            self.linked[g, h] = self.linked[h, g] = 1
        self.largest = max(listed.largest for listed in self.listed.values())
        self.floor_size = sum(listed.floor_size for listed in self.listed.values())
        n_terms = sum(one.n_template + len(one.arcs.far) for one in self.listed.values())
        self.penalty = 4 * self.largest * n_terms  # stands for inf: no other costs make up for it
        self.costs = {pair: self._costs(*pair) for pair in self.listed}

    def capped(self, cliques: Ints, energy: float) -> "Collection":
        """The same, unless these cliques show that huge costs can be lowered; see `ceiling_of`."""
        size, largest = self.floor_size, self.largest
        if HUGE * (abs(energy) + size) > largest:
            return self
        # Huge costs for lacking a partner have rounded the energy that was given.
        energy = sum(one.energy for one in self.solutions(cliques, 0).values())
        ceiling = ceiling_of(energy, size, largest)
        return Collection(self.problems, self.sizes, ceiling) if ceiling < largest else self

    def _costs(self, g: int, h: int) -> PairCosts:
        listed = self.listed[g, h]
        real, (edges, pairwise) = listed.partners >= 0, listed.edges
        alone = np.minimum(listed.unassigned, self.penalty)
        unary = listed.unary - alone[listed.nodes]
        pairs = np.column_stack([listed.nodes, listed.partners]) + self.firsts[[g, h]]
        return PairCosts(
            pairs[real], unary[real], (real.cumsum() - 1)[edges], pairwise, alone.sum()
        )

    def pair_energies(self, cliques: Ints) -> Floats:
        """(G, G), symmetric. A node that lacks the partner that it needs costs the penalty."""
        energies = np.zeros((self.count, self.count))
        for (g, h), (pairs, unary, edges, pairwise, constant) in self.costs.items():
            chosen = cliques[pairs[:, 0]] == cliques[pairs[:, 1]]
            paid = pairwise[chosen[edges[:, 0]] & chosen[edges[:, 1]]]
            energies[g, h] = energies[h, g] = constant + unary[chosen].sum() + paid.sum()
        return energies

    def energy(self, cliques: Ints) -> float:
        return float(self.pair_energies(cliques).sum() / 2)

    def is_feasible(self, energy: float) -> bool:
        return energy < self.penalty / 2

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
