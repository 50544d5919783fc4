"""Annealing over the cliques, on the schedule of `solve`'s local search."""

from itertools import chain

import numpy as np

from fastmatch.joint.collection import Collection
from fastmatch.kernels.heuristics import cliques as kernels
from fastmatch.kernels.heuristics.couplings import Listed
from fastmatch.model.inputs import Ints
from fastmatch.model.limits import Budget
from fastmatch.solvers.heuristics.landscape import ROUNDING
from fastmatch.solvers.heuristics.schedule import Cooling, cool, hold
from fastmatch.solvers.incumbent import Slices

TRIES = 70
MOST_GRAPHS = 12
"""One annealing makes this many tries for each node of at most this many graphs.

A try prices every problem, so the time then grows as their number does.
"""
COOLING = Cooling(0.2, 0.015, 7)
"""The share of the tries that go uphill."""
N_PICKS = 12
"""A try is the cheapest of this many random candidates."""


class Annealer:
    def __init__(self, graphs: Collection, rng: np.random.Generator, budget: Budget) -> None:
        self.graphs, self.rng, self.budget = graphs, rng, budget
        self.union, self.heat = _union(graphs), graphs.largest
        unary = np.concatenate([listed.unary for listed in graphs.listed.values()])
        self.unary = np.minimum(unary, graphs.penalty)
        self.real = np.flatnonzero((self.union.partners != kernels.NO_PARTNER) & (unary < np.inf))

    def anneal(self, cliques: Ints) -> Ints:
        """The best cliques that one cooling from these meets."""
        state, count, budget = self.state_of(cliques), self.graphs.count, self.budget
        n_nodes, try_work = len(cliques) * min(count, MOST_GRAPHS) // count, 20 + 5 * count**2

        def step(rate: float, work: int) -> Slices:
            picks = self.rng.integers(len(self.real), size=(-(-work // try_work), N_PICKS))
            draws = self.rng.exponential(size=len(picks)) * (rate > 0)
            state.status["work"] = len(picks) * try_work
            kernels.anneal(self.union, state, self.real[picks], draws, rate)
            budget.work += state.status["work"].item()
            yield

        length = TRIES * n_nodes * try_work if len(self.real) else 0
        quench = hold(step, 0.0, length / COOLING.n_rates, budget)
        steps = chain(cool(step, COOLING, length, budget), quench)
        while not budget.exhausted and next(steps, self) is None:
            pass
        return state.best

    def state_of(self, cliques: Ints) -> kernels.Cliques:
        n_nodes, count = len(cliques), self.graphs.count
        cliques, members = (
            np.unique(cliques, return_inverse=True)[1],
            np.full((n_nodes + 1, count), -1),
        )
        members[cliques, self.graphs.of_node] = np.arange(n_nodes)
        status = np.zeros(1, kernels.STATUS)
        status["heat"], status["tolerance"] = self.heat, ROUNDING * self.graphs.largest
        status["n_spare"] = n_nodes - cliques.max()
        lists = cliques, cliques.copy(), members, np.arange(n_nodes, -1, -1)
        scratch = np.zeros((count, count)), np.empty(count), np.empty(count, np.int64)
        state = kernels.Cliques(*lists, self.unary.copy(), *scratch, status)
        kernels.hold(self.union, state)
        return state


def _union(graphs: Collection) -> kernels.Union:
    rows = np.full((graphs.count, graphs.count), kernels.NO_ROW)
    parts, n_rows, n_candidates, n_edges = [], 0, 0, 0
    for (g, h), one in graphs.listed.items():
        rows[g, h] = n_rows - graphs.firsts[g]
        partners = np.where(one.partners < 0, kernels.NO_PARTNER, one.partners + graphs.firsts[h])
        lists = one.starts[1:] + n_candidates, one.nodes + graphs.firsts[g], partners
        parts.append((*lists, one.offsets[1:] + n_edges, one.others + n_candidates, one.weights))
        n_rows, n_candidates = n_rows + one.n_template, n_candidates + len(one.unary)
        n_edges += len(one.weights)
    stops, nodes, partners, ends, others, weights = map(np.concatenate, zip(*parts, strict=True))
    couplings = Listed(np.append(0, ends), others, np.minimum(weights, graphs.penalty), rows[0, :0])
    lists = np.append(0, stops), nodes, partners.astype(np.uint32)
    return kernels.Union(rows, *lists, graphs.of_node, couplings, graphs.penalty * graphs.count**2)
