"""Depth-first branch and bound on the dual bound."""

import math
from collections.abc import Generator
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmatch.kernels.dual.ascent import AscentBuffers, Dual, FactorGraph, ascend
from fastmatch.model.candidates import Candidates
from fastmatch.model.inputs import Floats
from fastmatch.model.limits import MEMORY_LIMIT
from fastmatch.model.solution import TIE
from fastmatch.solvers.incumbent import Incumbent, Slices

HEAT = 2.0
"""The temperature of the prices, in gaps per node, times a node's mean number of links."""
PROGRESS = 0.12
ROOT_PROGRESS = 0.02
"""Ascent has stalled when a call closes less than this part of the gap."""
CALLS_A_HEAT = 4
"""Or after this many calls: a gap that shrinks by a steady share never closes."""
ROOT_COOLINGS = 3
"""The root then goes on at half the temperature, this many times."""
CALL_WORK = 2**11
BRANCH_WORK = 2**13
"""Look-ups' worth of time that Python takes around a call, and to branch."""
KEPT_BYTES = 2**27
"""Branches that wait keep their messages up to this size in all; others start afresh."""
BYTES_A_SLOT = 24


class Branch(NamedTuple):
    bound: float
    left: NDArray[np.bool_]  # the candidates that it allows
    messages: Floats | None
    prices: Floats


def graph_of(listed: Candidates) -> FactorGraph:
    arcs, runs, n = listed.arcs, listed.runs, listed.n_template
    sizes = np.diff(listed.starts)[arcs.near]
    slots, sources = sizes.cumsum() - sizes, listed.sources[runs]
    spans = np.zeros((sizes.sum(), 2), np.uint32)
    spans[slots[arcs.of_run] + sources - listed.starts[listed.nodes[sources]]] = np.column_stack(
        [runs, np.append(runs, len(listed.others))[1:]]
    )
    back = (arcs.near * n + arcs.far).searchsorted(arcs.far * n + arcs.near)
    lists = arcs.starts, arcs.far, arcs.floors, slots, slots[back]
    return FactorGraph(listed.starts, listed.labels, *lists, spans, listed.others, listed.weights)


def scratch_for(listed: Candidates) -> AscentBuffers:
    longest, n_labels = np.diff(listed.starts).max(), int(listed.labels[-1]) + 1
    (offer, row), (demand, momentum) = np.empty((2, longest)), np.zeros((2, n_labels))
    return AscentBuffers(offer, row, demand, momentum, np.full(n_labels, -1), np.zeros(1, np.int64))


def branch_and_bound(best: Incumbent) -> Slices:
    """Does nothing where the messages would not fit in memory."""
    listed = best.job.problem.listed()
    best.job.budget.work += 4 * len(listed.weights)
    n_slots = np.diff(listed.starts)[listed.arcs.near].sum()
    if BYTES_A_SLOT * n_slots < min(MEMORY_LIMIT / 2, KEPT_BYTES + 1000 * len(listed.weights)):
        yield from _Brancher(best, listed).explore()


class _Brancher:
    def __init__(self, best: Incumbent, listed: Candidates) -> None:
        self.best, self.listed, self.budget = best, listed, best.job.budget
        self.graph, self.scratch = graph_of(listed), scratch_for(listed)
        self.waiting: list[Branch] = []
        costs = np.append(listed.unary, listed.weights)
        sizes = abs(costs[(costs != 0) & (costs < np.inf)])
        self.least = float(sizes.min()) if len(sizes) else 1.0
        self.usual = float(np.median(sizes[:: 1 + len(sizes) // 256])) if len(sizes) else 1.0
        total = float(sizes.sum())
        self.is_whole = total < 2.0**52 and bool((sizes == sizes.round()).all())
        self.energy, self._cutoff = np.inf, 2 * total + self.least

    @property
    def cutoff(self) -> float:
        """A branch whose bound reaches this holds nothing better than the incumbent."""
        best = self.best
        if best.assignment is not None and best.energy < self.energy:
            self.energy, size = best.terms(best.assignment)
            tie = TIE * (size + self.least * self.listed.n_template)
            self._cutoff = self.energy - (0.99 if self.is_whole else tie)
        return self._cutoff

    def explore(self) -> Slices:
        """The root is taken again once the incumbent has halved its gap, which sets its heat."""
        listed, waiting, is_root = self.listed, self.waiting, True
        floor, halfway = listed.floor - TIE * abs(listed.floor), -np.inf
        root = Branch(floor, listed.unary < np.inf, None, self.scratch.demand.copy())
        waiting.append(root)
        while waiting:
            if self.cutoff < halfway:
                waiting[:], is_root = [root], True
            bound, left, messages, prices = waiting.pop()
            messages = np.zeros(len(self.graph.spans)) if messages is None else messages
            unary = np.where(left, listed.unary, np.inf)
            dual, cutoff = Dual(unary, messages, prices.copy(), np.empty(len(left))), self.cutoff
            bound = yield from self.tighten(dual, bound, is_root)
            if is_root and bound < self.cutoff:
                root, halfway = root._replace(bound=bound), (bound + cutoff) / 2
            if bound < self.cutoff:
                self.branch(dual, bound)
            is_root = False
        # Where huge terms cancel, what counts as a tie could hide a real improvement.
        slack = self.best.energy - self.cutoff
        is_sharp = self.is_whole or slack <= 1e4 * TIE * max(abs(self.best.energy), self.usual)
        self.best.bound(np.inf if is_sharp or self.best.assignment is None else self.cutoff)

    def tighten(self, dual: Dual, bound: float, is_root: bool) -> Generator[None, None, float]:
        """Ascend until the bound stalls or reaches the cutoff."""
        scratch, heat = self.scratch, HEAT / max(2, len(self.graph.ends) / self.listed.n_template)
        scratch.holders[:], scratch.momentum[:] = -1, 0.0
        progress, coolings = (ROOT_PROGRESS, ROOT_COOLINGS) if is_root else (PROGRESS, 0)
        calls = count(1)
        while coolings >= 0 and bound < (cutoff := self.cutoff):
            scratch.work[0], before = CALL_WORK, bound
            bound = ascend(self.graph, dual, bound, cutoff, heat, scratch)
            self.budget.work += scratch.work.item()
            if bound - before <= progress * (cutoff - bound) or next(calls) % CALLS_A_HEAT == 0:
                heat, coolings = heat / 2, coolings - 1
            # Bounds only rise down the stack, so its first is the least.
            lowest = min(self.waiting[0].bound if self.waiting else bound, cutoff)
            self.best.bound(math.ceil(lowest) if self.is_whole else lowest)
            yield
        return bound

    def branch(self, dual: Dual, bound: float) -> None:
        """One node takes its most believed candidate, or else loses it.

        Of the nodes in doubt, it is the one with the most links for each candidate in question.
        """
        listed, beliefs, firsts = self.listed, dual.beliefs, self.listed.starts[:-1]
        self.budget.work += BRANCH_WORK + 4 * len(beliefs) + len(dual.messages) // 8
        favourites = np.flatnonzero(beliefs == 0)
        favourites = favourites[favourites.searchsorted(firsts)]
        self.best.offer(listed.partners[favourites])
        left = beliefs < np.inf
        is_open = np.add.reduceat(left, firsts) > 1
        if not (is_open.any() and bound < self.cutoff):
            return
        width = 3 * (self.cutoff - bound) / listed.n_template
        in_question = np.add.reduceat(np.exp(-beliefs.clip(max=50 * width) / width), firsts)
        merit = np.diff(listed.arcs.starts) / in_question * (in_question > 1.2) + in_question / 1000
        i = np.where(is_open, merit, -1).argmax()
        only, without = left.copy(), left
        only[firsts[i] : listed.starts[i + 1]] = False
        only[favourites[i]], without[favourites[i]] = True, False
        keeps = len(self.waiting) * dual.messages.nbytes < KEPT_BYTES
        self.waiting += [
            Branch(bound, without, dual.messages.copy() if keeps else None, dual.prices),
            Branch(bound, only, dual.messages, dual.prices),
        ]
