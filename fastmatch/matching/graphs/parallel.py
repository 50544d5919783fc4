"""Parallel edges, by reduction to simple graphs: each edge becomes a node, so they match singly."""

from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

from fastmatch.extras import require
from fastmatch.model.match import Match, Names

LABEL = "label"


def has_parallel_edges(graph: Any) -> bool:
    """Whether this is a multigraph in which two edges join the same nodes."""
    is_multigraph = hasattr(graph, "is_multigraph") and graph.is_multigraph()
    return is_multigraph and any(
        len(keys) > 1 for _, row in graph.adjacency() for keys in row.values()
    )


def merged(graph: Any) -> Any:
    """The graph with one edge for each set of parallel ones."""
    nx = require("networkx", "graphs")
    return nx.DiGraph(graph) if graph.is_directed() else nx.Graph(graph)


def unfolded(
    graph: Any, node_attrs: list[Hashable], edge_attrs: list[Hashable], induced: bool
) -> Any:
    """A simple graph, whose exact embeddings by LABEL are those of `graph`. Its nodes come first.

    Each edge adds a node, joined to both its ends. Equal parallel edges are numbered, so that
    they match in one way only. If `induced`, the label also counts the edges between those ends.
    """
    simple = merged(graph)
    for node, data in graph.nodes(data=True):
        simple.nodes[node][LABEL] = ("node", *_values(f"node {node!r}", data, node_attrs))
    for ends in list(simple.edges):
        between = graph.get_edge_data(*ends)
        edges = list(between.values()) if graph.is_multigraph() else [between]
        counts = Counter(_values(f"edge {ends!r}", data, edge_attrs) for data in edges)
        for values, count in counts.items():
            for number in range(count):
                label = ("edge", ends[0] == ends[1], len(edges) * induced, number, *values)
                simple.add_node(middle := object(), **{LABEL: label})
                simple.add_edges_from([(ends[0], middle), (middle, ends[1])])
    return simple


def _values(owner: str, data: Mapping[Any, Any], attributes: list[Hashable]) -> tuple[Any, ...]:
    for name in attributes:
        if name not in data:
            raise ValueError(f"{owner} has no attribute {name!r}, only {list(data)}.")
    values = (data[name] for name in attributes)
    return tuple(value if isinstance(value, Hashable) else tuple(value) for value in values)


def folded(match: Match, names: Names) -> Match:
    """A match of unfolded graphs, without the nodes that stood for edges."""
    return replace(
        match,
        assignment=match.assignment[: len(names.template or ())],
        alternatives=tuple(folded(other, names) for other in match.alternatives),
        names=names,
    )
