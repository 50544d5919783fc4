"""The evidence for a placement, at the noise and the rates of loss that fit it best."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastmatch.kernels.graphs.arcs import Pair
from fastmatch.kernels.graphs.gain import AS_CLOSING, Placed, Weights
from fastmatch.kernels.graphs.weigh import MISSING, Ledger, weigh
from fastmatch.matching.graphs.query import Query
from fastmatch.matching.verdict import Placement
from fastmatch.model.graphs import Adjacency
from fastmatch.model.inputs import Floats, Ints

#: What is assumed until a placement says more: the share of edges lost, and the log odds of a node.
EDGE_MISS, BONUS = 0.07, 0.7
#: The least noise, as a share of an attribute's spread.
LEAST_NOISE = 1e-9
#: The evidence that pays for estimating one attribute's noise.
FIT_FEE = 2.0
#: Residuals past this many standard deviations are outliers.
GATE = 4.0
NO_TWINS = np.empty((2, 0), np.int64)


class Fit(NamedTuple):
    """A placement, weighed."""

    assignment: Ints
    evidence: float
    noise: Floats  # for each numeric column: the nodes', then the edges'
    weights: Weights
    ledger: Ledger

    @property
    def n_matched(self) -> int:
        return int(np.count_nonzero(self.assignment >= 0))


class Scales:
    """Weighs the placements of one query. `given` holds each column's noise, or NaN."""

    def __init__(self, query: Query, given: Floats) -> None:
        self.query, self.given, self.chance = query, given, query.index.chance
        self.spread = np.concatenate([self.chance.nodes.spread, self.chance.arcs.spread])
        self.unknown = np.isnan(given)
        self.fit_fee = FIT_FEE * np.count_nonzero(self.unknown)
        self.label_gains = self.chance.label_gains(query.template)
        self.order, self.rank = query.plan()
        width = int(np.diff(query.template.starts).max()) + 1
        self.tempers = self.chance.tempers(width)
        self.twins = _opposite_arcs(query.template) if query.pair.directed else NO_TWINS
        if self.twins.size:  # an edge that repeats its opposite is no further evidence
            first, second = query.template.arc_labels[self.twins]
            self.label_gains[1][self.twins[:, first == second], AS_CLOSING] = 0.0
        self.placed = Placed(
            partner=np.full(query.n_template, -1),
            holder=np.zeros(query.n_scene, np.int64),
            links=np.empty(width, np.int64),
            ceilings=np.empty(width),
        )

    def noise(self, estimate: Floats) -> Floats:
        """The noise as given, or else the estimate; never 0."""
        noise: Floats = np.where(self.unknown, estimate, self.given)
        return noise.clip(LEAST_NOISE * self.spread)

    def snapped(self) -> Pair:
        """The pair, without the noise on values that plainly are the scene's rounded ones."""
        pair, template = self.query.pair, self.query.template
        if not len(self.given):
            return pair
        split = template.node_values.shape[1]
        node_values = self.chance.nodes.snapped(template.node_values, self.given[:split])
        arc_values = self.chance.arcs.snapped(template.arc_values, self.given[split:])
        return pair._replace(
            template=template._replace(node_values=node_values, arc_values=arc_values)
        )

    def weights(self, noise: Floats, edge_miss: float = EDGE_MISS, bonus: float = BONUS) -> Weights:
        template, chance = self.query.template, self.chance
        split = template.node_values.shape[1]
        arc_peaks = chance.arcs.peaks(template.arc_values, noise[split:])
        if self.twins.size:
            first, second = template.arc_values[self.twins]
            arc_peaks[self.twins] /= 1 + (abs(first - second) < GATE * noise[split:])
        return Weights(
            *self.label_gains,
            node_peaks=chance.nodes.peaks(template.node_values, noise[:split]),
            arc_peaks=arc_peaks,
            precisions=0.5**0.5 / noise,
            tempers=self.tempers,
            log_degrees=chance.log_degrees,
            odds=chance.odds,
            log_edge_miss=math.log(edge_miss),
            log_edge_kept=math.log1p(-edge_miss * (1 - chance.odds.density)),
            bonus=bonus,
        )

    def weigh(self, assignment: Ints, noise: Floats, weights: Weights) -> Fit:
        query, n_template = self.query, len(assignment)
        ledger = Ledger(
            gains=np.empty(n_template),
            pieces=np.empty(n_template, np.int64),
            images=np.empty(len(query.template.keys), np.int64),
            queue=np.empty(n_template, np.int64),
        )
        n_known = len(query.known_nodes)
        weigh(query.pair, weights, self.placed, assignment, self.order, n_known, ledger)
        query.work += 2 * len(ledger.images) + n_template
        n_missing = int(np.count_nonzero(assignment < 0))
        fees = self._missing_fee(assignment, ledger.pieces, n_missing) + self.fit_fee
        evidence = float(ledger.gains.sum() - fees) if n_missing < n_template else -math.inf
        return Fit(assignment, evidence, noise, weights, ledger)

    def _missing_fee(self, assignment: Ints, pieces: Ints, n_missing: int) -> float:
        """Minus the log chance that just these nodes are missing; half of it is for none.

        They are named outright or, if that is cheaper, by the pieces' roots and borders.
        """
        n_template, n_known = len(assignment), len(self.query.known_nodes)
        n_placed = n_template - n_missing
        if not (n_missing and n_placed):
            return math.log(2)
        n_pieces = int(np.count_nonzero(pieces == np.arange(n_template)))
        roots = (n_pieces - bool(n_known)) * math.log(n_template * n_pieces / n_placed)
        by_border = roots + _subset_fee(n_placed - n_known, self._n_bordering(assignment))
        return math.log(4) + min(_subset_fee(n_placed - n_known, n_missing), by_border)

    def _n_bordering(self, assignment: Ints) -> int:
        """How many nodes have no partner, though a neighbour has one."""
        reached = np.zeros(len(assignment), bool)
        reached[self.query.template.keys[assignment[self.sources] >= 0] >> 1] = True
        return int(np.count_nonzero(reached & (assignment < 0)))

    @cached_property
    def sources(self) -> Ints:
        return self.query.template.sources

    @cached_property
    def by_degree(self) -> Ints:
        """The template's nodes as roots: the well connected first, and those with rare labels."""
        merit = np.diff(self.query.template.starts) + self.label_gains[0] / 2
        order: Ints = np.argsort(-merit, kind="stable")
        return order

    def refit(self, fit: Fit) -> Fit:
        """Weigh a placement again, at the noise and rates of loss that it shows."""
        noise = self.noise(self.estimate(fit))
        n_matched, images = fit.n_matched, fit.ledger.images
        n_lost = np.count_nonzero(images == MISSING)
        could_tell = (n_lost + np.count_nonzero(images >= 0)) * (1 - self.chance.odds.density)
        edge_miss = min((n_lost + 20 * EDGE_MISS) / (could_tell + 20), 0.5)
        bonus = math.log((n_matched + 1) / (self._n_bordering(fit.assignment) + 1))
        return self.weigh(fit.assignment, noise, self.weights(noise, edge_miss, bonus))

    def residuals(self, fit: Fit) -> list[Floats]:
        """For each numeric column, the template's values less the scene's."""
        if not len(self.given):
            return []
        template, scene, images = self.query.template, self.query.index.graph, fit.ledger.images
        nodes, arcs = fit.assignment >= 0, images >= 0
        return [
            *(template.node_values[nodes] - scene.node_values[fit.assignment[nodes]]).T,
            *(template.arc_values[arcs] - scene.arc_values[images[arcs]]).T,
        ]

    def estimate(self, fit: Fit) -> Floats:
        """Each column's noise, from the residuals that are not outliers."""
        return np.array(list(map(_deviation, self.residuals(fit), fit.noise)))

    def placement(self, fit: Fit) -> Placement:
        noise = np.where(self.unknown, self.estimate(fit), self.given)
        residuals = np.concatenate([*self.residuals(fit), []])
        return Placement(fit.assignment, fit.evidence, _rms(residuals), _rms(noise))

    def exact_placements(self, embeddings: list[Ints]) -> list[Placement]:
        """Exact embeddings all fit alike, so the first is weighed for them all."""
        noise = self.noise(0 * self.spread)
        fit = self.weigh(embeddings[0], noise, self.weights(noise))
        first = self.placement(self.refit(fit) if len(noise) else fit)
        return [first._replace(assignment=row, exact=True) for row in embeddings]


def _opposite_arcs(graph: Adjacency) -> Ints:
    """(2, n): the pairs of arcs that join the same two nodes, one in each direction."""
    first = np.flatnonzero((np.diff(graph.keys >> 1) == 0) & (np.diff(graph.sources) == 0))
    return np.array([first, first + 1])


def _rms(values: Floats) -> float:
    return math.sqrt(values @ values / len(values)) if len(values) else 0.0


def _deviation(residuals: Floats, assumed: float) -> float:
    if not len(residuals):
        return assumed
    sizes = np.sort(abs(residuals))
    typical = 1.48 * sizes[len(sizes) // 2]
    return _rms(sizes[sizes <= GATE * max(typical, assumed)])


def _subset_fee(n_in: int, n_out: int) -> float:
    """Minus the log chance of one way to split some nodes, when every count is as likely."""
    return math.log(n_in + n_out + 1) + log_choose(n_in + n_out, n_in)


def log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
