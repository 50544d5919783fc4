"""match_graphs: check the input, search for exact embeddings, then for inexact ones, and judge."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import cache
from numbers import Real
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from fastmatch.kernels.graphs.arcs import Pair
from fastmatch.matching.graphs import exact as exact_search
from fastmatch.matching.graphs.edits import near_copies
from fastmatch.matching.graphs.evidence import Scorer
from fastmatch.matching.graphs.inexact import LEAST_SHARE, SMALL, inexact_placements
from fastmatch.matching.graphs.query import Query
from fastmatch.matching.graphs.refine import LocalSearch
from fastmatch.matching.graphs.scene import GraphIndex, GraphScene
from fastmatch.matching.known import Known, inverted, known_partners
from fastmatch.matching.verdict import MAX_ALTERNATIVES, Outcome, Placement, decide
from fastmatch.model.attributes import Attributes, listed
from fastmatch.model.graphs import Edges, Graph, edges_of, read_template
from fastmatch.model.inputs import Floats
from fastmatch.model.limits import Budget
from fastmatch.model.match import Match, Names

if TYPE_CHECKING:
    from fastmatch.model.graphs import Matrix, Network

Noise: TypeAlias = float | Mapping[Hashable, float] | None

#: With all_occurrences, the most that are listed: occurrences, and matched nodes over them all.
MAX_OCCURRENCES, MAX_PAIRS = 100_000, 20_000_000
#: Up to this size a template seldom convinces unless it is exact.
TINY = 4
#: A large network is aligned once the exact search has had this share of its budget.
BRIEF = 0.02
#: Two networks are alike in size down to this ratio of their nodes.
ALIKE = 0.9


def match_graphs(
    template: Network | Matrix,
    scene: Network | Matrix | GraphScene,
    *,
    node_attrs: Attributes = None,
    edge_attrs: Attributes = None,
    noise: Noise = None,
    induced: bool = False,
    exact: bool = False,
    known: Known | None = None,
    all_occurrences: bool = False,
    time_limit: float | None = None,
) -> Match:
    """Find a template graph inside a scene graph, or align two versions of one network.

    An exact embedding is sought first, by a complete search, and always counts as found. Failing
    that, a heuristic search allows for noisy numbers, missing edges, and up to 60% missing nodes;
    its best placement is found only if chance, in a scene like this one, does not explain it.

    Parameters
    ----------
    template : networkx graph, or (n, n) array_like or SciPy sparse matrix
    scene : the same, or GraphScene
        Both directed or both undirected. If the template has more nodes, the scene is sought
        inside it, unless `exact`. Parallel edges match one-to-one. A matrix has an edge wherever it
        is not 0, and is directed unless both sides are symmetric.
    node_attrs, edge_attrs : str or sequence of str, optional
        The attributes to compare; by default none, but for the entries of a scene matrix that holds
        more than 0 and 1, which are called "weight". Numbers, and sequences of numbers, are noisy.
        Text and booleans must be equal. An attribute is unknown where a node or an edge lacks it.
    noise : float or dict, optional
        The standard deviation of the numeric attributes, or of some of them by name. What is not
        given is estimated.
    induced : bool
        Whether a scene edge between matched nodes counts against the match when the template
        lacks it. A template edge that the scene lacks always does.
    exact : bool
        Accept only an exact embedding, as in a substructure search.
    known : dict or sequence of pairs, optional
        Template nodes and the scene nodes that they must match, by name.
    all_occurrences : bool
        List every other occurrence in ``alternatives``, up to 100,000, not just a few rivals.
    time_limit : float, optional
        Seconds after which to stop. It replaces the work budget, so a search that gave up
        (``finished`` is False) can be given longer.

    Returns
    -------
    Match
        ``mapping`` goes by node name, and ``assignment`` by position in ``list(graph)``.
        ``confidence`` is low for the pairs that symmetry or noise leaves open.

    Examples
    --------
    >>> import networkx as nx
    >>> scene = nx.Graph()
    >>> scene.add_weighted_edges_from([("a", "b", 1), ("b", "c", 5), ("c", "a", 9), ("c", "d", 3)])
    >>> template = nx.Graph()
    >>> template.add_weighted_edges_from([(0, 1, 9.02), (1, 2, 0.99), (2, 0, 5.01)])
    >>> match_graphs(template, scene, edge_attrs="weight").mapping
    {0: 'c', 1: 'a', 2: 'b'}
    """
    budget, edges = Budget(time_limit=time_limit), edges_of("template", template)
    prepared = _prepared(scene, edges, node_attrs, edge_attrs)
    scene_graph = prepared._graph
    graph = read_template(edges, scene_graph, plain=False)
    names = Names(graph.names, scene_graph.names)
    n_template, n_scene = len(graph.names), len(scene_graph.names)
    partners = known_partners(known, n_template, n_scene, names)
    form = graph.form[0] or scene_graph.form[0], graph.form[1] or scene_graph.form[1]
    index = prepared._index(form)
    given = _column_noise(noise, scene_graph, index.n_labels)
    if exact and not n_template:  # the empty graph is a subgraph of any other
        return Match(found=True, assignment=np.empty(0, np.intp), names=names)
    if not (n_template and n_scene):
        empty = "scene" if n_template else "template"
        return decide([], Outcome(n_template, names, reason=f"The {empty} has no nodes."))
    forward = Query(graph.comparable(form), index, bool(induced), partners, budget)
    _check_known(forward, given, names)

    @cache
    def turned() -> Query:
        inverse = inverted(partners, n_scene)
        return Query(
            index.graph,
            GraphIndex(forward.template, graph.directed, index.n_labels),
            bool(induced),
            inverse,
            budget,
        )

    placements: list[Placement] = []
    queries = []
    for query, found in _searches(forward, turned, given, exact, all_occurrences):
        queries.append(query)
        found = (
            [_turned(one, n_template) for one in found] if query.template is index.graph else found
        )
        if any(one.convincing for one in found):
            placements = found
            break
        placements += found
    finished = all(query.finished for query in queries)
    reason = _reason(queries[0], exact) if finished else ""
    outcome = Outcome(n_template, names, finished, budget.work, reason)
    return decide(placements, outcome, all_occurrences=all_occurrences)


def _searches(
    forward: Query, turned: Callable[[], Query], given: Floats, exact: bool, all_occurrences: bool
) -> Iterator[tuple[Query, list[Placement]]]:
    """Each search in turn, and what it found. In `turned`, the scene is sought in the template."""
    n_template, n_scene = forward.n_template, forward.n_scene
    # The model lets the scene have more, so of two large networks the sparser is sought.
    is_denser = len(forward.template.keys) > len(forward.index.graph.keys)
    if not exact and is_denser and max(SMALL, ALIKE * n_scene) <= n_template <= n_scene:
        yield turned(), inexact_placements(turned(), given, all_occurrences)
    else:
        if not exact and n_template > n_scene:
            yield turned(), _placements(turned(), given, exact, all_occurrences)
        if exact or n_scene >= LEAST_SHARE * n_template:
            yield forward, _placements(forward, given, exact, all_occurrences)
    if not exact:
        if opposite := forward.complement():
            yield opposite, inexact_placements(opposite, given, all_occurrences)
        yield forward, near_copies(forward, all_occurrences)
        if n_template >= n_scene:
            yield turned(), near_copies(turned(), all_occurrences)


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


def _prepared(
    scene: Network | Matrix | GraphScene,
    template: Edges,
    node_attrs: Attributes,
    edge_attrs: Attributes,
) -> GraphScene:
    if not isinstance(scene, GraphScene):
        edges = edges_of("scene", scene)
        if edges.directed is None:
            edges = edges._replace(directed=template.directed)
        return GraphScene(edges, node_attrs=node_attrs, edge_attrs=edge_attrs)  # type: ignore[arg-type]
    graph = scene._graph
    for name, wanted, schema in (
        ("node_attrs", node_attrs, graph.node_schema),
        ("edge_attrs", edge_attrs, graph.edge_schema),
    ):
        if wanted is not None and set(listed(wanted)) != set(schema.attributes):
            raise ValueError(
                f"{name} is {wanted!r}, but the GraphScene was prepared with "
                f"{list(schema.attributes)}; give {name} to GraphScene."
            )
    return scene


def _column_noise(noise: Noise, scene: Graph, n_labels: tuple[int, int]) -> Floats:
    """The noise of each column, the nodes' and then the edges'; NaN where not given."""
    schemas = scene.node_schema, scene.edge_schema
    numeric = [*schemas[0].numbers, *schemas[1].numbers]
    by_name = noise if isinstance(noise, Mapping) else {}
    for value in by_name.values() if isinstance(noise, Mapping) or noise is None else [noise]:
        if not (isinstance(value, Real) and 0 <= float(value) < math.inf):
            raise ValueError(
                f"noise is {noise!r}; expected a standard deviation from 0 up, "
                "a dict of them by attribute, or None."
            )
    for attribute in by_name:
        if attribute not in numeric:
            raise ValueError(f"noise names {attribute!r}; the numeric attributes are {numeric}.")
    default = math.nan if noise is None or isinstance(noise, Mapping) else noise
    columns: list[float] = []
    for schema, count in zip(schemas, n_labels, strict=True):
        for key, width in schema.numbers.items():
            columns += [by_name.get(key, default)] * width
        columns += [0.0] * count
    return np.array(columns, float)


def _check_known(query: Query, given: Floats, names: Names) -> None:
    """Labels must be equal on the known nodes, and on the edges between them."""
    if not len(query.known_nodes):
        return
    scorer = Scorer(query, given, False)
    noise = scorer.level(1.0)
    if scorer.weigh(query.known, noise, scorer.weights(noise, 0.0)).evidence == -math.inf:
        node = int(np.argmin(scorer.gains))
        ours, theirs = names.template or (), names.scene or ()
        raise ValueError(
            f"known pairs template node {ours[node]!r} with scene node "
            f"{theirs[query.known[node]]!r}, but their labels differ, or those of their edges to "
            "other known nodes."
        )


def _turned(one: Placement, n_template: int) -> Placement:
    """A placement of the scene in the template, as one of the template in the scene."""
    assignment = inverted(one.assignment, n_template)
    if one.confidence is None:
        return one._replace(assignment=assignment)
    return one._replace(
        assignment=assignment, confidence=one.confidence[assignment] * (assignment >= 0)
    )


def _reason(query: Query, exact: bool) -> str:
    """Why a finished search found nothing."""
    if exact:
        return "The scene was searched, and holds no exact embedding of the template."
    if query.n_template <= TINY:
        return (
            f"There is no exact embedding, and {query.n_template} nodes are too few to tell an "
            "inexact one from chance."
        )
    reason = "There is no exact embedding, and a heuristic search saw nothing better than chance"
    if query.reach < math.inf:
        reason += f"; it gave up on noise of about {query.reach:.2g} or more"
    return reason + "."
