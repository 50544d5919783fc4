"""How the evidence would rise along a true placement, which says what is worth searching for."""

import math

import numpy as np

from fastmatch.kernels.graphs.gain import Weights
from fastmatch.matching.graphs.evidence import Scales
from fastmatch.model.inputs import Floats

#: What a true value loses to its peak: 1/2 on average, and less where the noise is overrated.
MISFIT = 0.35


class Forecast:
    """The mean of what `weigh` would find, were nothing missing and the scene's degrees typical."""

    def __init__(self, scales: Scales) -> None:
        query, chance, rank = scales.query, scales.chance, scales.rank
        sources = scales.sources
        self.links = np.flatnonzero(rank[query.template.keys >> 1] < rank[sources])
        self.depths = rank[sources[self.links]]
        self.order, self.n_known = scales.order, len(query.known_nodes)
        n_links = np.bincount(self.depths, minlength=len(rank))
        self.tempers = scales.tempers[n_links]

        node_gains, arc_gains = scales.label_gains
        anchor, closing = (self._by_depth(gains) / np.maximum(n_links, 1) for gains in arc_gains.T)
        linked = (
            anchor - math.log(chance.choices) + (n_links - 1) * (closing - chance.odds.log_closure)
        )
        self.closings = n_links * (closing - chance.odds.log_closure)
        apart = query.pair.induced * (np.arange(len(rank)) - n_links) * chance.odds.density
        self.fixed = (
            node_gains[self.order] + apart + np.where(n_links, linked, -math.log(query.n_scene))
        )

    def _by_depth(self, arc_gains: Floats) -> Floats:
        return np.bincount(self.depths, arc_gains[self.links], len(self.order)).astype(float)

    def _arc_values(self, weights: Weights) -> Floats:
        return self.tempers * self._by_depth((weights.arc_peaks - MISFIT).sum(axis=1))

    def levels(self, weights: Weights) -> Floats:
        """The evidence to expect after each node, at one level of noise."""
        gains = self.fixed + self._arc_values(weights)
        gains += weights.odds.node_share * (weights.node_peaks - MISFIT).sum(axis=1)[self.order]
        gains[: self.n_known] = 0.0
        levels: Floats = gains.cumsum()
        return levels

    def with_half_missing(self, weights: Weights, whole: float) -> float:
        """What is left of the `whole` evidence with half the nodes: a quarter of the edges."""
        edges = float((self.closings + self._arc_values(weights)).sum())
        return (whole - edges) / 2 + edges / 4 - len(self.order) * math.log(2)
