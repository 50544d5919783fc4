"""How sure each pair of the best placement is, and the variants of it that fit as well."""

import math
from collections.abc import Iterator

import numpy as np

from fastmatch.matching.graphs.evidence import GraphFit
from fastmatch.matching.graphs.query import SLICE
from fastmatch.matching.graphs.refine import DROP, MAX_ROUNDS, STAMINA, LocalSearch
from fastmatch.matching.verdict import RIVAL_MARGIN, Placement
from fastmatch.model.inputs import Floats, Ints

#: So many swaps of tied nodes are tried, and growths from so many nodes, spread over the template.
N_VARIANTS = 5
#: A variant that moves less of a placement than this is a rival only if it ties exactly.
NOTABLE = 0.2


def with_variants(local: LocalSearch, best: Placement, belief: Floats | None) -> list[Placement]:
    """The placement less its improbable branches, and then its variants, with their confidence.

    `belief` is that of the relaxation that led to it, if one did.
    """
    fit, support = _pruned(local, best.pose)
    if fit is not best.pose:
        best = local.scorer.placement(fit)._replace(evidence=best.evidence, penalty=best.penalty)
    confidence, runners_up = local.doubts(fit)
    listed = [best]
    for variant in _variants(local, fit, confidence, runners_up):
        moved, loss = variant.assignment != fit.assignment, fit.evidence - variant.evidence
        confidence[moved] = np.minimum(confidence[moved], 1 / (1 + math.exp(-max(loss, 0))))
        if loss < 1e-6 or np.count_nonzero(moved) >= max(2, NOTABLE * fit.n_pairs):
            evidence = best.evidence - abs(loss)
            listed.append(local.scorer.placement(variant)._replace(evidence=evidence))
    # Relaxation sees symmetries that move many nodes, and the local odds see what it missed.
    if belief is not None:
        confidence = np.minimum((confidence + belief) / 2, np.maximum(belief, confidence / 2))
    confidence = np.minimum(confidence, support)
    return [
        one._replace(penalty=best.penalty, confidence=confidence * (one.assignment >= 0))
        for one in listed
    ]


def _pruned(local: LocalSearch, fit: GraphFit) -> tuple[GraphFit, Floats]:
    """The placement less its improbable branches, and the probability of each node's branch."""
    support, scorer = np.ones(len(fit.assignment)), local.scorer
    for _ in range(MAX_ROUNDS if fit.n_bordering and scorer.numeric.any() else 0):
        support = _support(local, fit)
        if local.budget.expired:
            break
        less = local.weighed(fit, np.where(support > 0.5, fit.assignment, -1))
        if less is fit or (less := scorer.refit(less)).evidence < fit.evidence - DROP:
            break
        fit = less
    return fit, support


def _support(local: LocalSearch, fit: GraphFit) -> Floats:
    """Belief propagation on the pendant trees of the matched edges."""
    (near, far), is_placed = local.query.template.ends, fit.assignment >= 0
    count, toll = len(is_placed), np.logaddexp(fit.weights.bonus, 0)
    # A neighbour that only this node could have revealed, and did not, counts against it.
    n_links = np.bincount(far, is_placed[near], count)
    n_unseen = np.bincount(near, ~is_placed[far] & (n_links[far] == 1), count)
    odds, layers = fit.gains + fit.weights.bonus - toll * n_unseen, list(local.layers(fit))
    for leaves, parents in layers:
        odds += np.bincount(parents, np.logaddexp(odds[leaves], 0) - toll, count)
    support = np.ones(count)
    for leaves, parents in reversed(layers):
        support[leaves] = support[parents] * np.exp(-np.logaddexp(-odds[leaves], 0))
    return support


def _variants(
    local: LocalSearch, fit: GraphFit, confidence: Floats, runners_up: Ints
) -> Iterator[GraphFit]:
    """Placements that move some nodes and fit about as well, perhaps with repeats."""
    assignment, placed = fit.assignment, np.flatnonzero(fit.assignment >= 0)
    is_tied = (confidence[placed] < 0.5 + 1e-9) & (runners_up[placed] >= 0)
    trials = []
    for node in placed[is_tied][:N_VARIANTS].tolist():
        trials.append(np.where(assignment == runners_up[node], assignment[node], assignment))
        trials[-1][node] = runners_up[node]
    order = local.scorer.order[assignment[local.scorer.order] >= 0]
    for turn in range(N_VARIANTS if len(placed) * STAMINA < SLICE // 40 else 0):
        node = order[turn * (len(order) - 1) // (N_VARIANTS - 1)]
        trials += _branches(local, assignment, local.averted(fit, node))
    for trial in {trial.tobytes(): trial for trial in trials}.values():
        if local.budget.expired:
            return
        variant = local.weighed(fit, trial)
        is_whole = variant is not fit and variant.n_pairs >= fit.n_pairs
        if is_whole and variant.evidence > fit.evidence - RIVAL_MARGIN:
            yield variant


def _branches(local: LocalSearch, ours: Ints, theirs: Ints) -> list[Ints]:
    """The other placement, and ours with each of its parts that move several nodes."""
    if not ((ours != theirs) & (theirs >= 0))[local.query.template.ends].all(axis=0).any():
        return []
    from fastmatch.matching.graphs.pieces import differences  # SciPy is slow to import

    parts = differences(local.query, ours, theirs)
    several = np.flatnonzero(np.bincount(parts) > 1)
    return [theirs, *(np.where(parts == part, theirs, ours) for part in several)]
