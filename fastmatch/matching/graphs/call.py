"""match_graphs: check the input, search, and judge."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from numbers import Real
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from fastmatch.matching.graphs.evidence import Scorer
from fastmatch.matching.graphs.query import Query
from fastmatch.matching.graphs.scene import GraphScene
from fastmatch.matching.graphs.searches import first_convincing
from fastmatch.matching.known import Known, known_partners
from fastmatch.matching.verdict import Outcome, decide
from fastmatch.model.attributes import Attributes, listed
from fastmatch.model.graphs import Edges, Graph, edges_of, read_template
from fastmatch.model.inputs import Floats
from fastmatch.model.limits import Budget
from fastmatch.model.match import Match, Names

if TYPE_CHECKING:
    from fastmatch.model.graphs import Matrix, Network

Noise: TypeAlias = float | Mapping[Hashable, float] | None

#: Up to this size a template seldom convinces unless it is exact.
TINY = 4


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
    placements, queries = first_convincing(forward, given, exact, all_occurrences)
    finished = all(query.finished for query in queries)
    reason = _reason(queries[0], exact) if finished else ""
    outcome = Outcome(n_template, names, finished, budget.work, reason)
    return decide(placements, outcome, all_occurrences=all_occurrences)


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
    fit = scorer.weigh(query.known, noise, scorer.weights(noise, 0.0))
    if fit.evidence == -math.inf:
        node = int(np.argmin(fit.gains))
        ours, theirs = names.template or (), names.scene or ()
        raise ValueError(
            f"known pairs template node {ours[node]!r} with scene node "
            f"{theirs[query.known[node]]!r}, but their labels differ, or those of their edges to "
            "other known nodes."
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
