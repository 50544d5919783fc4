"""A memetic algorithm for quadratic assignment: a population, crossover, and short tabu searches.

A member gives a place to each node, and the places left over to dummy nodes without flows.
"""

from collections.abc import Generator
from itertools import count
from typing import TypeAlias

import numpy as np

from fastmatch.kernels.heuristics.tabu import LANES, Tabu, search
from fastmatch.model.inputs import Ints
from fastmatch.model.pairs.flows import FlowPairs
from fastmatch.solvers.assignment import assign_densely
from fastmatch.solvers.costs import largest_cost
from fastmatch.solvers.dense import aligned
from fastmatch.solvers.heuristics.landscape import ROUNDING
from fastmatch.solvers.heuristics.schedule import quota
from fastmatch.solvers.incumbent import Incumbent, Slices

Member: TypeAlias = tuple[float, Ints]

POPULATION = 10
STEPS_A_NODE = 4.0
GROWTH = 1.5
"""A tabu search's length at first, and its factor from one population to the next."""
PATIENCE = 30
"""A population is given up after this many children in a row that it has no place for."""
ALIKE = 0.15
"""Members that differ in a smaller share of their nodes compete for one place."""
CALL_WORK = 2**13


def memetic_search(best: Incumbent, pairs: FlowPairs) -> Slices:
    def populations(ceiling: float) -> Slices:
        return _Memetic(best, pairs, ceiling).populations()

    return best.under_ceiling(populations, largest_cost(best.job.problem))


class _Memetic:
    def __init__(self, best: Incumbent, pairs: FlowPairs, ceiling: float) -> None:
        self.best, self.rng = best, np.random.default_rng(best.job.seed)
        self.n_nodes, self.n_places = n_nodes, n_places = pairs.n_template, pairs.n_scene
        unary, dummies = best.job.problem.unary, (0, n_places - n_nodes)
        largest = largest_cost(best.job.problem, ceiling)
        self.unary, self.tolerance = np.minimum(unary, 8 * largest * n_nodes), ROUNDING * largest
        padded = -(-n_places // LANES) * LANES
        self.state = state = Tabu(
            np.pad(pairs.template, [(0, 0), dummies, dummies]),
            pairs.scene,
            aligned(n_places, padded),
            aligned(n_nodes, padded),
            np.empty((n_places, n_places), np.int64),
            np.empty(n_places, np.int64),
            np.empty(n_places, np.int64),
            aligned(3, padded),
            np.empty(3),
        )
        state.field[:], state.changes[:], state.rows[:] = 0.0, np.inf, 0.0
        self.step_work = 40 + 4 * n_places + len(pairs.scene) * n_nodes * n_places // 16

    def populations(self) -> Slices:
        best, rng, met = self.best, self.rng, np.inf
        for generation in count():
            n_steps, idle = int(STEPS_A_NODE * GROWTH**generation * self.n_nodes), 0
            members: list[Member] = []
            while idle < PATIENCE:
                if best.hint is not None:
                    start, best.hint = self.completed(best.hint), None
                elif best.assignment is not None and best.energy < met:
                    start = self.completed(best.assignment)
                elif len(members) < POPULATION:
                    start = rng.permutation(self.n_places)
                else:
                    start = self.crossed(*(members[k][1] for k in rng.permutation(POPULATION)[:2]))
                met = best.energy
                child = yield from self.improve(start, n_steps)
                met = min(met, best.evaluate(child[1][: self.n_nodes]))
                idle = 0 if self.admit(members, child) else idle + 1

    def admit(self, members: list[Member], child: Member) -> bool:
        """In place of a worse member: the most alike if it is much like the child, or the worst."""
        if len(members) < POPULATION:
            members.append(child)
            return True
        energies, places = (np.array(column) for column in zip(*members, strict=True))
        unlike = (places != child[1])[:, : self.n_nodes].mean(axis=1)
        rival = unlike.argmin() if unlike.min() <= ALIKE else energies.argmax()
        if child[0] >= energies[rival] - self.tolerance:
            return False
        members[rival] = child
        return True

    def crossed(self, first: Ints, second: Ints) -> Ints:
        """Each node takes its place in one parent, or if that is taken, a random free one."""
        child = np.where((self.rng.random(len(first)) < 0.5) | (first == second), first, -1)
        free = np.ones(len(first) + 1, bool)
        free[child] = False
        child = np.where((child < 0) & free[second], second, child)
        free[child] = False
        child[child < 0] = self.rng.permutation(free[:-1].nonzero()[0])
        return child

    def completed(self, assignment: Ints) -> Ints:
        """The open nodes take the free places that cost least beside the nodes that are placed."""
        places, placed = np.full(self.n_places, -1), np.unique(assignment, return_index=True)[1]
        placed = placed[assignment[placed] >= 0]
        places[placed] = assignment[placed]
        self.fill_field(placed, places[placed])
        nodes, free = (places < 0).nonzero()[0], np.setdiff1d(range(self.n_places), places)
        places[nodes] = free[assign_densely(self.state.field[np.ix_(nodes, free)])]
        return places

    def fill_field(self, nodes: Ints, places: Ints) -> None:
        state = self.state
        field = state.field[: self.n_nodes, : self.n_places]
        field[:] = self.unary
        for flows, distances in zip(state.flows, state.distances, strict=True):
            field += flows[nodes, : self.n_nodes].T @ distances[places]
        self.best.job.budget.work += CALL_WORK + self.step_work * len(nodes) // 16

    def improve(self, start: Ints, n_steps: int) -> Generator[None, None, Member]:
        state, budget, done = self.state, self.best.job.budget, 0
        own = self.best.nodes, start[: self.n_nodes]
        self.fill_field(*own)
        energy = (state.field[own] + self.unary[own]).sum() / 2
        state.places[:], state.best[:], state.until[:] = start, start, 0
        state.energies[:] = energy, energy, self.tolerance
        while done < n_steps:
            size = max(1, quota((n_steps - done) * self.step_work, budget) // self.step_work)
            search(
                state, done, self.rng.integers(2 + self.n_nodes // 10, self.n_nodes + 3, (size, 2))
            )
            done, budget.work = done + size, budget.work + size * self.step_work
            if state.energies[1] < self.best.energy:
                self.best.offer(state.best[: self.n_nodes])
            yield
        return state.energies[1], state.best.copy()
