"""Costs between listed candidates, by scene node or by each node's own choices."""

import numpy as np

from fastmatch.model.candidates import Candidates
from fastmatch.model.inputs import Floats, Ints
from fastmatch.model.limits import require_memory
from fastmatch.model.pairs.base import Pairs


class SparsePairs(Pairs):
    kind = "sparse"

    def __init__(self, candidates: Candidates) -> None:
        self.candidates = candidates
        self.n_template, self.n_scene = candidates.n_template, candidates.n_scene

    def cost(self, i: Ints | int, j: Ints | int, a: Ints, b: Ints) -> Floats:
        return self.candidates.between(self.candidates.find(i, a), self.candidates.find(j, b))


class ChoicePairs(Pairs):
    """The same costs, where label s of a node is its s-th candidate.

    With k candidates a node, the paper's methods then work on tables of k x k.
    """

    kind = "choices"
    exclusive = False

    def __init__(self, candidates: Candidates) -> None:
        self.candidates, self.n_template = candidates, candidates.n_template
        starts = candidates.starts
        usable = np.diff(starts) - (candidates.unassigned == np.inf)
        self.n_scene = max(1, int(usable.max()))
        advice = "Use method='complete', or shorten the longest list of candidates."
        require_memory(40 * self.n_template * self.n_scene, "The table of choices", advice)
        chosen = starts[:-1, None] + np.arange(self.n_scene)
        self.chosen: Ints = np.where(chosen < starts[1:, None], chosen, -1)
        self.unary: Floats = np.append(candidates.unary, np.inf)[self.chosen]

    def cost(self, i: Ints | int, j: Ints | int, a: Ints, b: Ints) -> Floats:
        c, d, labels = self.chosen[i, a], self.chosen[j, b], self.candidates.labels
        forbidden = (c < 0) | (d < 0) | (labels[c] == labels[d])
        return np.where(forbidden, np.inf, self.candidates.between(c, d))
