"""match_graphs: check the input, search for exact embeddings, then for inexact ones, and judge."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from numbers import Real
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from fastmatch.matching.graphs import parallel
from fastmatch.matching.graphs.evidence import Scales
from fastmatch.matching.graphs.exact import exact_embeddings
from fastmatch.matching.graphs.inexact import LEAST_SHARE, InexactSearch
from fastmatch.matching.graphs.query import Query
from fastmatch.matching.graphs.scene import GraphScene, Index
from fastmatch.matching.known import Known, known_partners
from fastmatch.matching.verdict import MAX_ALTERNATIVES, Outcome, Placement, decide
from fastmatch.model.graphs import Attributes, Graph, listed, read_template
from fastmatch.model.inputs import Floats, Ints
from fastmatch.model.limits import Deadline
from fastmatch.model.match import Match, Names

if TYPE_CHECKING:
    from fastmatch.model.graphs import Network

Noise: TypeAlias = float | Mapping[Hashable, float] | None

#: With all_occurrences, the most that are listed: occurrences, and matched nodes over them all.
MAX_OCCURRENCES, MAX_PAIRS = 100_000, 20_000_000
#: Up to this size a template seldom convinces unless it is exact.
TINY = 4


def match_graphs(
    template: Network,
    scene: Network | GraphScene,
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
    """Find a template graph inside a scene graph, or say that it is not there.

    An exact embedding is sought first, by a complete search, and always counts as found. Failing
    that, a heuristic search allows for noisy numbers, missing edges, and up to 60% missing nodes;
    its best placement is found only if chance, in a scene like this one, does not explain it.

    Parameters
    ----------
    template : networkx graph
    scene : networkx graph or GraphScene
        Both directed or both undirected. If the template has more nodes, the scene is sought
        inside it, unless `exact`. Parallel edges match one-to-one, in exact embeddings only.
    node_attrs, edge_attrs : str or sequence of str, optional
        The attributes to compare, which every node or edge must have; by default, none. Numbers,
        and sequences of numbers, are noisy. Text and booleans must be equal.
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
    deadline = Deadline(time_limit)
    is_multiple = parallel.has_parallel_edges(template)
    if not isinstance(scene, GraphScene) and (is_multiple or parallel.has_parallel_edges(scene)):
        if is_multiple or induced or listed(edge_attrs):
            attributes = listed(node_attrs), listed(edge_attrs)
            options = {"known": known, "all_occurrences": all_occurrences, "time_limit": time_limit}
            return _match_multigraphs(template, scene, attributes, bool(induced), exact, options)
        scene = parallel.merged(scene)  # any of the parallel edges would do
    prepared = _prepared(scene, node_attrs, edge_attrs)
    scene_graph = prepared._graph
    graph = read_template(template, scene_graph)
    names = Names(graph.names, scene_graph.names)
    n_template, n_scene = len(graph.names), len(scene_graph.names)
    partners = known_partners(known, n_template, n_scene, names)
    given = _column_noise(noise, scene_graph)
    if exact and not n_template:  # the empty graph is a subgraph of any other
        return Match(found=True, assignment=np.empty(0, np.intp), names=names)
    if not (n_template and n_scene):
        empty = "scene" if n_template else "template"
        return decide([], Outcome(n_template, names, reason=f"The {empty} has no nodes."))
    _check_known(partners, graph, scene_graph)

    queries, placements = [], []
    if n_template > n_scene and not exact:
        index = Index(graph.adjacency, graph.directed)
        inverse = _inverse(partners, n_scene)
        queries.append(Query(scene_graph.adjacency, index, bool(induced), inverse, deadline))
        placements = [
            one._replace(assignment=_inverse(one.assignment, n_template))
            for one in _placements(queries[-1], given, exact, all_occurrences)
        ]
    could_hold = exact or n_scene >= LEAST_SHARE * n_template
    if could_hold and not any(one.convincing for one in placements):
        queries.append(Query(graph.adjacency, prepared._index, bool(induced), partners, deadline))
        placements += _placements(queries[-1], given, exact, all_occurrences)

    finished = all(query.finished for query in queries)
    work = sum(query.work for query in queries)
    reason = _reason(queries[0], exact) if finished else ""
    outcome = Outcome(n_template, names, finished, work, reason)
    return decide(placements, outcome, all_occurrences=all_occurrences)


def _match_multigraphs(
    template: Network,
    scene: Network,
    attributes: tuple[list[Hashable], list[Hashable]],
    induced: bool,
    exact: bool,
    options: dict[str, Any],
) -> Match:
    ours, theirs = (parallel.unfolded(side, *attributes, induced) for side in (template, scene))
    match = match_graphs(
        ours, theirs, node_attrs=parallel.LABEL, induced=induced, exact=True, **options
    )
    if not (match.found or exact):
        raise ValueError(
            "No exact embedding was found, and inexact ones cannot be sought among parallel edges. "
            "Merge those, as networkx.Graph(graph) does, or pass exact=True."
        )
    return parallel.folded(match, Names(list(template), list(scene)))


def _placements(query: Query, given: Floats, exact: bool, all_occurrences: bool) -> list[Placement]:
    most = MAX_ALTERNATIVES + 1
    if all_occurrences:
        most = max(min(MAX_OCCURRENCES, MAX_PAIRS // query.n_template), most)
    scales = Scales(query, given)
    pair, share = (query.pair, 1.0) if exact else (scales.snapped(), 0.5)
    embeddings = exact_embeddings(query, pair, most, share, exhaustive=all_occurrences)
    placements = scales.exact_placements(embeddings) if embeddings else []
    if not exact and (not placements or (all_occurrences and (given > 0).any())):
        placements += map(scales.placement, InexactSearch(scales, most).run())
    return placements


def _prepared(
    scene: Network | GraphScene, node_attrs: Attributes, edge_attrs: Attributes
) -> GraphScene:
    if not isinstance(scene, GraphScene):
        return GraphScene(scene, node_attrs=node_attrs, edge_attrs=edge_attrs)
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


def _column_noise(noise: Noise, scene: Graph) -> Floats:
    """The noise of each numeric column, the nodes' and then the edges'; NaN where not given."""
    widths = [*scene.node_schema.numbers.items(), *scene.edge_schema.numbers.items()]
    numeric = [attribute for attribute, _ in widths]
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
    return np.array(
        [by_name.get(key, default) for key, width in widths for _ in range(width)], float
    )


def _check_known(partners: Ints, template: Graph, scene: Graph) -> None:
    """Labels must be equal on the known nodes, and on the edges between them."""
    ours, theirs = template.adjacency, scene.adjacency
    for node in (partners >= 0).nonzero()[0].tolist():
        partner = partners[node]
        labels = theirs.labels_by_key(partner)
        if ours.node_labels[node] != theirs.node_labels[partner] or any(
            labels.get(2 * partners[key >> 1] + (key & 1), label) != label
            for key, label in ours.labels_by_key(node).items()
        ):
            raise ValueError(
                f"known pairs template node {template.names[node]!r} with scene node "
                f"{scene.names[partner]!r}, but their labels differ, or those of their edges to "
                "other known nodes."
            )


def _inverse(assignment: Ints, n_targets: int) -> Ints:
    inverse = np.full(n_targets, -1)
    placed = np.flatnonzero(assignment >= 0)
    inverse[assignment[placed]] = placed
    return inverse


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
        return f"{reason}; it gave up on noise of about {query.reach:.2g} or more."
    return f"{reason}."
