"""Streams of growths from single pairs, each under a guess at the noise and at what is missing."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastmatch.kernels.graphs.gain import Weights
from fastmatch.matching.driver import Stream, draws_needed
from fastmatch.matching.graphs.evidence import Scorer
from fastmatch.matching.verdict import CONVINCING
from fastmatch.model.inputs import Floats, Ints

#: What a true value loses to its peak: 1/2 on average, and less where the noise is overrated.
MISFIT = 0.35
#: By how much, for each node, a placement may be luckier than expected.
LUCK = 0.25
#: The log odds of a node being in the scene, when a tenth are missing and when nearly half are.
FEW_MISSING, MANY_MISSING = 2.2, 0.2


class LossModel(NamedTuple):
    """What is missing, and how far a growth may therefore sink below the expected evidence."""

    bonus: float
    margin: float
    prior: float
    success: float  # of one draw
    required: bool


WHOLE = (
    LossModel(FEW_MISSING, -1.0, 1.0, 0.35, False),
    LossModel(FEW_MISSING, 0.5, 1.0, 0.6, False),
    LossModel(FEW_MISSING, 2.5, 1.0, 0.87, True),
)
HALF_MISSING = (
    LossModel(MANY_MISSING, 2.0, 0.3, 0.05, False),
    LossModel(MANY_MISSING, 3.5, 0.3, 0.15, True),
    LossModel(MANY_MISSING, 5.0, 0.3, 0.25, False),
)
EDGES_LOST = (
    LossModel(FEW_MISSING, 4.5, 0.3, 0.4, True),
    LossModel(FEW_MISSING, 6.5, 0.3, 0.6, False),
)


@dataclass(slots=True, eq=False, kw_only=True)
class Growths(Stream):
    """A draw grows from every candidate of one template node."""

    noise: Floats
    weights: Weights
    slack: float
    roots: list[int]
    shunned: Ints | None = None  # a placement that need not be found again
    promising: float = 0.0  # the level from which a growth is polished at once
    offset: int = 0  # of the first draw among the roots
    cursor: int = 0  # in the present draw's candidates
    rank: Ints | None = None  # the present draw's order
    record: float = -math.inf  # the highest level of a growth that was not worth polishing at once
    seed: Ints | None = None  # that growth


class Level:
    """One level of noise, and how the evidence would rise along a true placement at it."""

    def __init__(self, scorer: Scorer, noise: Floats) -> None:
        self.scorer, self.noise, query = scorer, noise, scorer.query
        self.weights = weights = scorer.weights(noise, FEW_MISSING)
        self.roots = scorer.roots(weights)
        count, sources = query.n_template, query.template.sources
        is_link = scorer.rank[query.template.keys >> 1] < scorer.rank[sources]
        counted = (noise < math.inf) & (scorer.floors > -math.inf)
        on_nodes, on_arcs = (
            MISFIT * counted[: scorer.split].sum(),
            MISFIT * counted[scorer.split :].sum(),
        )
        n_links, edges, anchors = (
            np.bincount(sources, is_link * terms, count)
            for terms in (1, weights.arc_tops - on_arcs, weights.anchor_penalties)
        )
        penalties = anchors / np.maximum(n_links, 1) + math.log(scorer.null.choices)
        gains = weights.node_tops - on_nodes + edges
        gains -= np.where(n_links, penalties, math.log(query.n_scene)) * (query.known < 0)
        if query.pair.induced:
            gains += (scorer.rank - n_links) * weights.density
        levels = gains[scorer.order].cumsum()
        #: How far below a bare root's the evidence should sink.
        self.dip = max(-levels[: levels.argmax() + 1].min() - math.log(query.n_scene), 0.0)
        #: How much of its evidence a true placement could lose, and still convince.
        self.headroom = levels.max() + LUCK * count - CONVINCING
        #: Half the nodes have a quarter of the edges.
        self.survives_losses = levels[-1] / 2 - edges.sum() / 4 - count * math.log(2) > CONVINCING

    def streams(self, required: bool) -> list[Growths]:
        """Without numbers, evidence comes from cycles alone, and one lost edge costs much of it."""
        if self.headroom <= 0 or not self.roots:
            return []
        # Success falls with the dip, and in a large template, which convinces on thinner evidence.
        ease = math.exp(-self.dip / 4) * min(30 / self.scorer.query.n_template, 1.0) ** 0.4
        streams = [self.stream(guess, required) for guess in WHOLE]
        is_structural = not self.scorer.numeric.any()
        for guess in HALF_MISSING + EDGES_LOST * is_structural:
            if guess.margin <= 2 + self.headroom / 2:
                matters = guess in EDGES_LOST or (self.survives_losses and not is_structural)
                success = guess.success * (1 if guess in EDGES_LOST else max(ease, 0.01))
                streams.append(self.stream(guess._replace(success=success), required and matters))
        return streams

    def stream(self, guess: LossModel, required: bool, needed: int | None = None) -> Growths:
        scorer, slack = self.scorer, self.dip + guess.margin
        n_candidates = len(scorer.query.candidates(self.roots[0]))
        return Growths(
            guess.prior,
            guess.success,
            n_candidates * (8 + min(scorer.null.choices, 64)) * math.exp(min(slack / 2, 20.0)),
            needed or min(draws_needed(guess.success), 3 * len(self.roots)),
            bool(required and guess.required),
            noise=self.noise,
            weights=self.weights._replace(bonus=guess.bonus),
            slack=slack,
            roots=self.roots,
        )
