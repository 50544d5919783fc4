"""A second look at a placement that convinces, for what the scene's overall statistics miss."""

import math

import numpy as np

from fastmatch.kernels.graphs.weigh import UNTESTED
from fastmatch.matching.graphs.evidence import Fit, Scales, log_choose
from fastmatch.matching.verdict import CONVINCING

#: The shares of its pairs that have edges, from which a placement is a community, and a clique.
COMMUNITY, CLIQUE = 0.3, 0.92
#: Two numbers agree within this share of the noise; two independent residuals do so this often.
ALIKE, BY_CHANCE = 0.35, 0.2


def audited(scales: Scales, fit: Fit) -> Fit:
    """The same placement, with less evidence if that was not to be believed."""
    if fit.evidence <= CONVINCING:
        return fit
    local = _evidence_in_community(scales, fit)
    evidence = (fit.evidence if local > CONVINCING else local) - _echoes(scales, fit)
    return fit if evidence > CONVINCING else fit._replace(evidence=evidence)


def _evidence_in_community(scales: Scales, fit: Fit) -> float:
    """The evidence against the other ways to lay the template on the same scene nodes.

    Any dense template fits a dense community far better than it fits the scene at large. A clique
    is exempt: every way to lay it is the same.
    """
    query, n_matched, odds = scales.query, fit.n_matched, fit.weights.odds
    ends = 1 if query.pair.directed else 2
    n_pairs = n_matched * (n_matched - 1) // ends
    n_edges = int(np.count_nonzero(fit.ledger.images != UNTESTED))
    if len(query.known_nodes) or not COMMUNITY * n_pairs < n_edges < CLIQUE * n_pairs:
        return math.inf
    scene, images = query.index.graph, fit.assignment[fit.assignment >= 0]
    near = np.concatenate([scene.keys[scene.starts[a] : scene.starts[a + 1]] for a in images])
    n_there = min(int(np.isin(near >> 1, images, kind="table").sum()) // 2, n_pairs)
    if n_there <= math.exp(odds.log_closure) * n_pairs:
        return math.inf
    n_kept = min(int(np.count_nonzero(fit.ledger.images >= 0)), n_there)
    n_lost = min(n_edges - n_kept, n_pairs - n_there)
    ways = log_choose(n_there, n_kept) + log_choose(n_pairs - n_there, n_lost)
    subsets = log_choose(query.n_template, n_matched)  # as many again in a community of that size
    by_edges = log_choose(n_pairs, n_edges) - ways - math.lgamma(n_matched + 1) - 2 * subsets
    if by_edges > CONVINCING:
        return by_edges
    local_odds = odds._replace(log_closure=math.log(n_there / n_pairs))
    local = scales.weigh(fit.assignment, fit.noise, fit.weights._replace(odds=local_odds))
    fewer_choices = scales.chance.log_degrees[images] - local_odds.log_closure
    refund = fewer_choices.sum() - math.lgamma(n_matched + 1) + math.log(query.n_scene)
    return local.evidence + float(refund) - subsets


def _echoes(scales: Scales, fit: Fit) -> float:
    """The evidence from edges that repeat another's value and error, as parallel streets do."""
    template, scene = scales.query.template, scales.query.index.graph
    arcs, total = np.flatnonzero(fit.ledger.images >= 0), 0.0
    for column, noise in enumerate(fit.noise[template.node_values.shape[1] :]):
        theirs = scene.arc_values[fit.ledger.images[arcs], column]
        order = theirs.argsort(kind="stable")
        residuals = (template.arc_values[arcs, column] - theirs)[order]
        close = (np.diff(theirs[order]) < ALIKE * noise) & (residuals[1:] != 0)
        excess = (abs(np.diff(residuals)) < ALIKE * noise) - BY_CHANCE
        n_close = np.count_nonzero(close)
        if excess[close].sum() > 2 * math.sqrt(BY_CHANCE * n_close):
            peaks = fit.weights.arc_peaks[arcs[order[1:]], column]
            total += float(peaks[close] @ excess[close]) / (1 - BY_CHANCE)
    return total * scales.chance.arcs.share
