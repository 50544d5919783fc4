"""The searches of one call, in their order: exact, inexact, by complements, and for near copies."""

from collections.abc import Iterator

import numpy as np

from fastmatch.kernels.graphs.arcs import Pair
from fastmatch.matching.graphs import exact as exact_search
from fastmatch.matching.graphs.edits import near_copies
from fastmatch.matching.graphs.evidence import Scorer
from fastmatch.matching.graphs.inexact import LEAST_SHARE, SMALL, inexact_placements
from fastmatch.matching.graphs.query import Query
from fastmatch.matching.graphs.refine import LocalSearch
from fastmatch.matching.known import inverted
from fastmatch.matching.verdict import MAX_ALTERNATIVES, Placement
from fastmatch.model.inputs import Floats

#: With all_occurrences, the most that are listed: occurrences, and matched nodes over them all.
MAX_OCCURRENCES, MAX_PAIRS = 100_000, 20_000_000
#: A large network is aligned once the exact search has had this share of its budget.
BRIEF = 0.02
#: Two networks are alike in size down to this ratio of their nodes.
ALIKE = 0.9


def first_convincing(
    forward: Query, given: Floats, exact: bool, all_occurrences: bool
) -> tuple[list[Placement], list[Query]]:
    """What the first search to succeed found, or else what they all did; and those that ran."""
    placements: list[Placement] = []
    queries = []
    for query, found in _searches(forward, given, exact, all_occurrences):
        queries.append(query)
        if query.template is forward.index.graph:
            found = [_turned(one, forward.n_template) for one in found]
        if any(one.convincing for one in found):
            return found, queries
        placements += found
    return placements, queries


def _searches(
    forward: Query, given: Floats, exact: bool, all_occurrences: bool
) -> Iterator[tuple[Query, list[Placement]]]:
    """Each search in turn, and what it found."""
    n_template, n_scene = forward.n_template, forward.n_scene
    # The model lets the scene have more, so of two large networks the sparser is sought.
    is_denser = len(forward.template.keys) > len(forward.index.graph.keys)
    if not exact and is_denser and max(SMALL, ALIKE * n_scene) <= n_template <= n_scene:
        yield forward.turned, inexact_placements(forward.turned, given, all_occurrences)
    else:
        if not exact and n_template > n_scene:
            yield forward.turned, _placements(forward.turned, given, exact, all_occurrences)
        if exact or n_scene >= LEAST_SHARE * n_template:
            yield forward, _placements(forward, given, exact, all_occurrences)
    if not exact:
        if opposite := forward.complement():
            yield opposite, inexact_placements(opposite, given, all_occurrences)
        yield forward, near_copies(forward, all_occurrences)
        if n_template >= n_scene:
            yield forward.turned, near_copies(forward.turned, all_occurrences)


def _placements(query: Query, given: Floats, exact: bool, all_occurrences: bool) -> list[Placement]:
    """Between large networks that differ, an exact search is seldom settled, so it is put off."""
    pair = query.pair if exact else _snapped(query, given)
    is_brief = not exact and query.whole and query.n_template > SMALL and query.differs
    placements = _embeddings(query, pair, given, BRIEF if is_brief else 1.0, exact, all_occurrences)
    if exact or (placements and not (all_occurrences and (given > 0).any())):
        return placements
    is_unsettled = is_brief and not query.finished and not placements
    query.finished |= is_unsettled
    placements += inexact_placements(query, given, all_occurrences)
    if is_unsettled and not any(one.convincing for one in placements):
        placements += _embeddings(query, pair, given, 1.0, True, all_occurrences)
    return placements


def _embeddings(
    query: Query, pair: Pair, given: Floats, share: float, is_last: bool, all_occurrences: bool
) -> list[Placement]:
    """Exact embeddings all fit alike, so the first is weighed for them all."""
    most = MAX_ALTERNATIVES + 1
    if all_occurrences:
        most = max(min(MAX_OCCURRENCES, MAX_PAIRS // query.n_template), most)
    with query.allowing(share * exact_search.BUDGET, share * exact_search.PASSES):
        rows, finished = exact_search.exact_embeddings(
            query, pair, most, share if is_last else share / 2, exhaustive=all_occurrences
        )
    query.finished &= finished
    if not rows:
        return []
    scorer = Scorer(query, given, False)
    noise = scorer.level(0.0)
    fit = scorer.weigh(rows[0], noise, scorer.weights(noise, 0.0))
    first = scorer.placement(scorer.refit(fit) if scorer.numeric.any() else fit)
    # A search that was cut short may have missed the embeddings that differ in a node or two.
    sure = (
        np.ones(query.n_template) if finished else LocalSearch(scorer).doubts(scorer.refit(fit))[0]
    )
    return [Placement(row, *first[1:4], exact=True, confidence=sure) for row in rows]


def _snapped(query: Query, given: Floats) -> Pair:
    """The pair, without the noise on values that plainly are the scene's rounded ones."""
    template, null = query.template, query.index.null
    if not len(given):
        return query.pair
    nodes, arcs = template.node_values.copy(), template.arc_values.copy()
    for column, values, noise in zip(null.columns, [*nodes.T, *arcs.T], given, strict=True):
        values[:] = column.snapped(values, noise)
    return query.pair._replace(template=template._replace(node_values=nodes, arc_values=arcs))


def _turned(one: Placement, n_template: int) -> Placement:
    """A placement of the scene in the template, as one of the template in the scene."""
    assignment = inverted(one.assignment, n_template)
    if one.confidence is None:
        return one._replace(assignment=assignment)
    return one._replace(
        assignment=assignment, confidence=one.confidence[assignment] * (assignment >= 0)
    )
