"""The evidence for a placement, at the noise and the rates of loss that fit it best."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmatch.kernels.graphs.gain import Placed, Weights
from fastmatch.kernels.graphs.null import RETURN
from fastmatch.kernels.graphs.weigh import LOST, UNTESTED, Ledger, weigh
from fastmatch.matching.graphs.dependence import by_structure, degree_by_labels
from fastmatch.matching.graphs.null import Column, contexts_of
from fastmatch.matching.graphs.query import Query
from fastmatch.matching.verdict import Placement
from fastmatch.model.inputs import Floats, Ints

#: The prior on the share of edges lost is worth one lost edge among so many.
PRIOR_EDGES = 15
#: The log of the share of values that are wild. It bounds what one value can cost.
LOG_WILD = -4.0
#: The peak at which a true value gains nothing on average: one that is foretold is not a cost.
NEUTRAL = 0.5
#: The evidence that pays for estimating one column's noise.
FIT_PENALTY = 2.0
#: Residuals past this many standard deviations are wild.
GATE = 4.0
#: The least noise, as a share of a column's spread; and in the square root of a degree.
LEAST_NOISE, LEAST_DEGREE_NOISE = 1e-9, 0.05
#: A faithful copy has this share of the nodes, and at most this much `miss`, and tight noise.
MOST_NODES, FEW_LOST = 0.9, 0.1
#: A faithful copy's own shifted parts have this many times less evidence.
CLEAR = 1.5
#: What a call from Python costs, in the units of work.
OVERHEAD = 5000


class GraphFit(NamedTuple):
    """A placement, weighed."""

    assignment: Ints
    evidence: float
    noise: Floats  # for each column: the nodes', then the edges'
    weights: Weights
    images: Ints  # for each row of the template's arc values, the scene's, LOST or UNTESTED
    gains: Floats  # what each node adds to the evidence
    miss: float  # the share of its edges that are lost, of those that chance would not supply
    n_pairs: int
    n_pieces: int
    n_bordering: int


class Scorer:
    """Weighs the placements of one query. `given` holds each column's noise, or NaN.

    Between whole networks, the square root of the degree is one more column, the first. Its noise
    is infinite where it does not count.
    """

    def __init__(self, query: Query, given: Floats, with_degrees: bool) -> None:
        self.query, self.null, self.pair = query, query.index.null, query.pair
        null, template, scene = self.null, query.template, query.pair.scene
        self.columns, self.given = null.columns, given
        self.foretold = np.maximum(null.foretold.nodes, by_structure(template))
        self.with_degrees = with_degrees
        if with_degrees:
            ours, theirs = np.sqrt(template.degrees), np.sqrt(scene.degrees)
            ours *= theirs.mean() / max(ours.mean(), LEAST_NOISE)
            self.pair = self.pair._replace(
                template=template._replace(node_values=np.c_[ours, template.node_values]),
                scene=scene._replace(node_values=np.c_[theirs, scene.node_values]),
            )
            self.columns, self.given = [Column(theirs), *self.columns], np.r_[np.nan, given]
            self.foretold = np.r_[degree_by_labels(template), self.foretold]
        self.split = self.pair.template.node_values.shape[1]
        self.spread = np.array([column.spread for column in self.columns])
        self.floors = np.array([-math.inf if one.is_label else LOG_WILD for one in self.columns])
        self.unknown = np.isnan(self.given)
        #: The columns that the caller knows as numbers.
        self.numeric = self.floors > -math.inf
        self.numeric[:with_degrees], self.floors[:with_degrees] = False, LOG_WILD / 2

        contexts = contexts_of(template)
        self.chances, self.returns = null.edge_chances(query.whole)[contexts], contexts == RETURN
        self.node_gains, self.arc_gains = null.label_gains(template)
        self.arc_gains[1, self.returns] = 0.0
        self.sizes = template.multiplicities
        # All edges are lost alike, but a loss tells less where chance seldom leaves a gap.
        gaps = 1 + 1e-12 - self.chances
        self._telling, self._exposure = gaps.repeat(self.sizes), gaps.sum() / (len(gaps) * gaps)
        self.order, self.rank = query.first_plan
        n_template = query.n_template
        #: All edges but those of a spanning tree close cycles.
        self.closing_share = max(1 - 2 * (n_template - 1) / max(len(template.keys), 1), 0.0)
        self.placed = Placed(
            partner=np.full(n_template, -1),
            holder=np.zeros(query.n_scene, np.int64),
            n_links=np.zeros(n_template, np.int64),
            links=np.empty(2 * n_template + 1, np.int64),
        )
        self._queue = np.empty(n_template, np.int64), np.empty(n_template, np.int64)

    def noise(self, estimate: Floats) -> Floats:
        """The noise as given, or else the estimate; never 0."""
        least = np.maximum(LEAST_NOISE * self.spread, 1e-300)
        noise: Floats = np.maximum(np.where(self.unknown, estimate, self.given), least)
        return noise

    def level(self, share: float, degree_noise: float = math.inf) -> Floats:
        """The noise that is this share of each attribute's spread, where it is not given."""
        noise = self.noise(share * self.spread)
        noise[: self.with_degrees] = degree_noise
        return noise

    def weights(self, noise: Floats, bonus: float, miss: float = 1 / PRIOR_EDGES) -> Weights:
        template, split, others = self.pair.template, self.split, self.null.foretold
        misses = np.minimum(miss * self._exposure, 1.0)
        closings = np.log((1 - misses) / self.chances + misses)
        node_peaks, arc_peaks = (np.empty(one.shape) for one in template[4:6])
        node_tops, arc_tops = self.node_gains, closings + self.arc_gains[1]
        for k, column in enumerate(self.columns[:split]):
            peaks = column.peaks(template.node_values[:, k], noise[k]) - self.foretold[k]
            node_tops = node_tops + np.maximum(peaks, 0.0, out=node_peaks[:, k])
        for k, column in enumerate(self.columns[split:]):
            peaks = column.peaks(template.arc_values[:, k], noise[split + k])
            foretold = np.where(self.returns, others.returns[k], others.arcs[k]).repeat(self.sizes)
            by_cycles = self.closing_share * np.clip(peaks - NEUTRAL, 0.0, others.closings[k])
            peaks -= np.maximum(foretold, by_cycles)
            np.maximum(peaks, 0.0, out=arc_peaks[:, k])
        if len(template.bundles):
            arc_tops += np.add.reduceat(arc_peaks.sum(axis=1), template.first_rows)
            arc_tops += (self.sizes - 1) * self.null.repeat
        elif arc_peaks.size:
            arc_tops += arc_peaks.sum(axis=1)
        return Weights(
            node_tops,
            arc_tops,
            arc_tops - np.log(misses),
            closings,
            closings + self.arc_gains[1] - self.arc_gains[0],
            node_peaks,
            arc_peaks,
            0.5**0.5 / noise,
            self.floors,
            self.null.log_stubs,
            self.null.density,
            self.null.repeat,
            math.log(miss),
            bonus,
        )

    def weigh(self, assignment: Ints, noise: Floats, weights: Weights) -> GraphFit:
        query, n_known = self.query, len(self.query.known_nodes)
        ledger = Ledger(
            np.empty(len(weights.arc_peaks), np.int64), np.empty(len(assignment)), *self._queue
        )
        counts = weigh(self.pair, weights, self.placed, assignment, self.order, n_known, ledger)
        query.budget.work += 2 * len(ledger.images) + len(assignment) + OVERHEAD
        n_pairs = int(np.count_nonzero(assignment >= 0))
        gain = ledger.gains.sum() - FIT_PENALTY * np.count_nonzero(
            self.unknown & (noise < math.inf)
        )
        gain -= (
            _missing_penalty(len(assignment), n_pairs, n_known, *counts) if n_pairs else math.inf
        )
        if self.with_degrees and len(self.columns) == 1:
            gain += _twins(query.twins, ledger.gains, (assignment >= 0) & (query.known < 0))
        could_tell = float(self._telling @ (ledger.images != UNTESTED)) + PRIOR_EDGES
        miss = min((int(np.count_nonzero(ledger.images == LOST)) + 1) / could_tell, 0.5)
        return GraphFit(
            assignment, float(gain), noise, weights, *ledger[:2], miss, n_pairs, *counts
        )

    def refit(self, fit: GraphFit) -> GraphFit:
        """Weigh a placement again, at the noise and rates of loss that it shows."""
        residuals = self._residuals(fit)
        noise = self.noise(np.array(list(map(_deviation, residuals, fit.noise))))
        if self.with_degrees:
            noise[0] = max(_rms(residuals[0]), LEAST_DEGREE_NOISE)
            ours = self.pair.template.node_values[fit.assignment >= 0, 0]
            peaks = np.maximum(self.columns[0].peaks(ours, noise[0]) - self.foretold[0], 0.0)
            gains = peaks - (residuals[0] / noise[0]) ** 2 / 2
            if np.maximum(gains, self.floors[0]).sum() < FIT_PENALTY:
                noise[0] = math.inf
        bonus = math.log((fit.n_pairs + 1) / (fit.n_bordering + 1))
        return self.weigh(fit.assignment, noise, self.weights(noise, bonus, fit.miss))

    def _residuals(self, fit: GraphFit) -> list[Floats]:
        """For each column, the template's known values less the scene's, in the order of those."""
        template, scene, columns = self.pair.template, self.pair.scene, []
        for ours, theirs, images in (
            (template.node_values, scene.node_values, fit.assignment),
            (template.arc_values, scene.arc_values, fit.images),
        ):
            if not ours.shape[1]:
                continue
            rows = (images >= 0).nonzero()[0]
            for one, other in zip(ours[rows].T, theirs[images[rows]].T, strict=True):
                residuals = (one - other)[other.argsort()]
                columns.append(residuals[residuals == residuals])
        return columns

    def placement(self, fit: GraphFit) -> Placement:
        residuals = self._residuals(fit)
        columns = self.numeric.nonzero()[0].tolist()
        noise = np.array([_deviation(residuals[k], fit.noise[k]) for k in columns])
        whole = fit.n_pairs >= MOST_NODES * len(fit.assignment) and fit.miss <= FEW_LOST
        tight = bool((noise <= [self.columns[k].tight for k in columns]).all())
        effects = [_dependence(residuals[k]) for k in columns]
        dependence, echo = max(effects, default=1.0), -math.inf
        if whole and tight:  # without numbers to be wrong, nothing speaks against it
            echo = fit.evidence / (CLEAR * dependence) if columns else math.inf
        return Placement(
            fit.assignment,
            fit.evidence,
            _rms(np.concatenate([residuals[k] for k in columns])) if columns else 0.0,
            _rms(np.where(self.unknown[columns], noise, self.given[columns])) if columns else 0.0,
            n_pairs=fit.n_pairs,
            whole=whole,
            faithful=whole and tight,
            echo=echo,
            dependence=dependence,
            pose=fit,
        )

    def roots(self, weights: Weights) -> list[int]:
        """The nodes to grow from: the well connected first, and those with rare attributes."""
        query = self.query
        order = np.argsort(-query.template.degrees - weights.node_tops, kind="stable")
        usable = (query.spans[:, 1] > query.spans[:, 0]) & (query.known < 0)
        return list(order[usable[order]].tolist())


def _twins(classes: Ints, gains: Floats, is_placed: NDArray[np.bool_]) -> float:
    """k twins give k! equal placements; but as they foretell each other, no more than one gains."""
    classes, gains = classes[is_placed], gains[is_placed]
    sizes, totals = np.bincount(classes), np.bincount(classes, gains)
    np.maximum.at(most := np.zeros(len(sizes)), classes, gains)
    several = (sizes > 1) & (totals > -math.inf)
    swaps = list(map(math.lgamma, (sizes[several] + 1).tolist()))
    return float(np.minimum(swaps, (most - totals)[several]).sum())


def _missing_penalty(
    n_template: int, n_pairs: int, n_known: int, n_pieces: int, n_bordering: int
) -> float:
    """Minus the log chance that just these nodes are missing; half of that chance is for none.

    They are named outright or, if that is cheaper, by the pieces' roots and borders.
    """
    if n_pairs == n_template:
        return math.log(2)
    roots = n_pieces * math.log(n_template * max(n_pieces, 1) / n_pairs)
    outright = _split_penalty(n_pairs - n_known, n_template - n_pairs)
    return math.log(4) + min(outright, roots + _split_penalty(n_pairs - n_known, n_bordering))


def _split_penalty(n_in: int, n_out: int) -> float:
    """Minus the log chance of one way to split some nodes, when every count is as likely."""
    return math.log(n_in + n_out + 1) + log_choose(n_in + n_out, n_in)


def log_choose(n: float, k: float) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def _rms(values: Floats) -> float:
    return math.sqrt(values @ values / len(values)) if len(values) else 0.0


def _dependence(residuals: Floats) -> float:
    """The design effect of residuals that follow one another, beyond what chance would show."""
    signs, count = np.sign(residuals), max(len(residuals), 1)
    correlation = max(float(signs[1:] @ signs[:-1]) / count - count**-0.5, 0.0)
    return (1 + correlation) / (1 - correlation)


def _deviation(residuals: Floats, assumed: float) -> float:
    """The noise, from the residuals that are not wild."""
    if not len(residuals):
        return assumed
    sizes = np.sort(abs(residuals))
    typical = 1.48 * sizes[len(sizes) // 2]
    return _rms(sizes[sizes <= GATE * max(typical, assumed)])
