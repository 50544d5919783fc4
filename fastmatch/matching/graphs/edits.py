"""Near copies, judged by their graph edit distance.

A star, a cycle or a clique is just what its own degrees and triangles predict, so `Scorer` sees no
evidence in a copy of one. Here the null model is a count instead: a kind has at least so many
graphs, of which few lie within a few edits of the scene. All attributes must be equal.
"""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from fastmatch.kernels.graphs.gain import Weights
from fastmatch.kernels.graphs.seeds import Root
from fastmatch.matching.driver import Stream
from fastmatch.matching.graphs.evidence import GraphFit, Scorer, log_choose
from fastmatch.matching.graphs.inexact import GraphMatcher, Task
from fastmatch.matching.graphs.query import SLICE, Query
from fastmatch.matching.verdict import CONVINCING, Placement
from fastmatch.model.inputs import Floats, Ints

#: A kind of graph has at least this entropy for each node; that of trees is log(2.96). And it has
#: this share of the entropy of all graphs with as many nodes and edges.
NODE_ENTROPY, KIND_SHARE = math.log(2), 0.25
#: The search charges this for an edit, and leaves a node out only to save several.
EDIT, BONUS = 3.0, 9.0
N_ROOTS = 6


def near_copies(query: Query, all_occurrences: bool) -> list[Placement]:
    """The best first. Most graphs are dismissed by their values or their sorted degrees."""
    template, scene = query.template, query.index.graph
    if query.n_template > query.n_scene:
        return []
    ours, theirs = np.sort(template.edge_shares), np.sort(scene.edge_shares)
    n_kept = np.minimum(ours, theirs[-len(ours) :]).sum()
    n_theirs = max(theirs[: len(ours)].sum(), n_kept)
    if _evidence(query, len(ours), ours.sum(), n_theirs, n_kept) <= 0:
        return []
    for column, values in zip(query.index.null.columns, template.columns, strict=True):
        if 2 * np.count_nonzero(np.isin(values, column.ranked) | np.isnan(values)) < len(values):
            return []
    return EditMatcher(EditScorer(query)).search(all_occurrences)


def _evidence(query: Query, n_pairs: int, n_ours: float, n_theirs: float, n_kept: float) -> float:
    """The kind's entropy, less the cost of naming the edges that only one side has.

    Twins are interchangeable, so the edits need name only as many of them as they touch.
    """
    n_lost, n_extra, halves = n_ours - n_kept, n_theirs - n_kept, 2 - query.pair.directed
    n_named = int(query.twins.max()) + 1 + 2 * (n_lost + n_extra)
    cost = 0.0
    for n_places, count in ((n_ours, n_lost), (n_pairs**2 / halves - n_kept, n_extra)):
        cost += log_choose(max(min(n_places, n_named**2 / halves), 2 * count), count)
    cost += math.log(query.n_scene / max(n_pairs, 1))
    return float(_entropy(query) * n_pairs / query.n_template - cost)


def _entropy(query: Query) -> float:
    """The log of the least number of graphs of the template's kind."""
    count, n_edges = query.n_template, len(query.template.keys) / 2
    n_places = max(count * (count - 1) / (2 - query.pair.directed), n_edges)
    of_all = log_choose(n_places, n_edges) - math.lgamma(count + 1)
    variety = min(2 * (int(query.twins.max()) + 1) / count, 1.0)  # a graph of twins has less
    return max(NODE_ENTROPY * count, KIND_SHARE * variety * of_all)


class EditScorer(Scorer):
    """Has one set of weights, in which every lost edge costs the same."""

    def __init__(self, query: Query) -> None:
        super().__init__(query, np.zeros(len(query.index.null.columns)), False)
        self.pair = self.pair._replace(induced=True)
        self.floors[:], self.numeric[:] = -math.inf, False
        self.n_edges, self.shares = query.template.edge_shares.sum(), query.index.graph.edge_shares

    def weights(self, noise: Floats, bonus: float, miss: float = 0.0) -> Weights:
        template, free = self.query.template, np.zeros(len(self.query.template.keys))
        tops = np.full(self.query.n_template, NODE_ENTROPY), free, free + EDIT, free, free
        peaks = np.zeros(template.node_values.shape), np.zeros(template.arc_values.shape)
        columns = np.ones(len(noise)), self.floors
        return Weights(*tops, *peaks, *columns, self.null.log_stubs, 0.0, 0.0, -EDIT, BONUS, True)

    def weigh(self, assignment: Ints, noise: Floats, weights: Weights) -> GraphFit:
        fit = super().weigh(assignment, noise, weights)
        if fit.evidence == -math.inf:
            return fit
        n_kept, n_theirs = (fit.images >= 0).sum(), self.shares[assignment[assignment >= 0]].sum()
        evidence = _evidence(self.query, fit.n_pairs, self.n_edges, n_theirs, n_kept)
        return fit._replace(evidence=evidence - NODE_ENTROPY * fit.n_pieces, miss=0.0)

    def placement(self, fit: GraphFit) -> Placement:
        """The evidence is a count, which runners-up do not qualify."""
        return super().placement(fit)._replace(faithful=True, echo=math.inf)


class EditMatcher(GraphMatcher):
    """Tries relaxation, and then growth from a few roots."""

    def first(self) -> list[Stream]:
        return [Task(1.0, 0.5, 1.0, 1, run=self._opening)]

    def everything(self) -> list[Stream]:
        n_draws = N_ROOTS if self.query.whole else N_ROOTS // 2
        return [Task(1.0, 0.5, 1.0, n_draws, run=partial(self._rooted, None))]

    def rivals(self, best: Placement, effort: int) -> list[Stream]:
        n_draws = (2, 0, 2 * N_ROOTS)[effort]
        return [Task(1.0, 0.5, 1.0, n_draws, run=partial(self._rooted, best.assignment))]

    def _rooted(self, shunned: Ints | None, _: int) -> Iterator[GraphFit]:
        query, local, noise = self.query, self.local, self.scorer.level(0.0)
        weights = self.scorer.weights(noise, BONUS)
        for root in self.rng.permutation(self.scorer.roots(weights))[:1].tolist():
            candidates = query.likeliest(root)
            if shunned is not None:
                candidates = candidates[candidates != shunned[root]]
            slack = EDIT * (4 if query.whole else 1.5)
            limits = local.limits(weights, slack, max(SLICE // 8, 20 * query.size))
            rank = self.rng.permutation(query.n_template)
            while len(candidates) and not query.budget.exhausted:
                seeds = Root(root, candidates, math.inf)
                n_tried, peak, grown = local.grow(weights, query.known, seeds, rank, limits)
                # Relaxation has seen all of a whole network, but a part could be anywhere.
                candidates = candidates[len(candidates) if query.whole else n_tried :]
                if peak > (0 if len(candidates) else -math.inf):  # it may be one piece of many
                    yield (fit := local.polish(grown, noise, weights))
                    if fit.evidence > CONVINCING:
                        return
