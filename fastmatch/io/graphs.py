"""Graphs, through networkx."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from fastmatch.extras import require
from fastmatch.io.formats import cell_text
from fastmatch.io.grid import FAILED_FORMULA
from fastmatch.io.request import Request
from fastmatch.model.tables import Table, as_array

#: Text that is a number. A code such as 007 is not.
NUMBER = re.compile(r"-?(0|[1-9]\d{0,17})(\.\d+)?([eE][-+]?\d{1,2})?")
EDGE_OF_TAG = re.compile(r"#\S+ \S+ \{")


def read_graph(request: Request, form: str) -> Any:
    """GraphML, GML or GEXF. Some programs, such as OSMnx, store every number as text."""
    nx = require("networkx", "graphs")
    options = {"label": "id"} if form == "gml" else {}
    graph = getattr(nx, f"read_{form}")(request.path, **options)
    labels = {node: str(label) for node, label in graph.nodes(data="label") if label is not None}
    is_named = form == "gml" and len(set(labels.values())) == len(graph)  # its ids only count
    graph = nx.relabel_nodes(graph, labels if is_named else str)
    for part, items in (("node", graph.nodes(data=True)), ("edge", graph.edges(data=True))):
        defaults = graph.graph.get(f"{part}_default", {})  # networkx does not hand these out
        for *_, attributes in items:
            attributes.update(
                {key: _typed(value) for key, value in (defaults | attributes).items()}
            )
    return graph


def read_edge_dicts(request: Request) -> Table:
    """What networkx's `write_edgelist` saves: two nodes, and a dict of attributes."""
    nx = require("networkx", "graphs")
    lines = request.content().decode(request.encoding or "utf-8-sig").splitlines()
    # A # within a line, as in a colour, starts no comment.
    lines = [line for line in lines if not line.startswith("#") or EDGE_OF_TAG.match(line)]
    edges = nx.parse_edgelist(lines, None, create_using=nx.MultiDiGraph).edges(data=True)
    names = list(dict.fromkeys(key for *_, attributes in edges for key in attributes))
    rows = [(source, target, *map(found.get, names)) for source, target, found in edges]
    return Table(["source", "target", *names], list(zip(*rows, strict=True)))


def _typed(value: object) -> object:
    if not (isinstance(value, str) and NUMBER.fullmatch(value)):
        return value
    return int(value) if value.lstrip("-").isdecimal() else float(value)


def _node(cell: object) -> str:
    """7.0 is node 7, as where a column has passed through floats. A gap is empty."""
    text = cell_text(cell)
    is_gap = text.lower() in ("nan", "n/a") or FAILED_FORMULA.fullmatch(text)
    return "" if is_gap else text[:-2] if text[-2:] == ".0" and text[:-2].isdecimal() else text


def from_edges(request: Request, table: Table, ends: Sequence[str]) -> Any:
    """A graph with an edge for each row, and the other columns as its attributes."""
    nx = require("networkx", "graphs")
    if len(ends) != 2:
        raise request.error(f"expected two columns for the ends of an edge, not {list(ends)}.")
    others = {name: as_array(table.array(name)).tolist() for name in table if name not in ends}
    sources, targets = ([*map(_node, as_array(table.array(end)).tolist())] for end in ends)
    graph = nx.MultiDiGraph() if request.directed else nx.MultiGraph()
    one_way: Counter[tuple[str, str, str]] = Counter()
    for row, (source, target, *values) in enumerate(
        zip(sources, targets, *others.values(), strict=True)
    ):
        if not (source and target):
            raise request.error(f"edge {row + 1} lacks one of its ends.")
        if one_way[target, source, repr(values)]:  # many lists give each edge in both directions
            one_way[target, source, repr(values)] -= 1
            continue
        one_way[source, target, repr(values)] += not request.directed and source != target
        known = {key: value for key, value in zip(others, values, strict=True) if value is not None}
        graph.add_edges_from([(source, target, known)])
    simple = nx.DiGraph(graph) if request.directed else nx.Graph(graph)
    graph = simple if simple.number_of_edges() == graph.number_of_edges() else graph
    graph.graph["columns"] = list(ends)
    graph.graph["faults"] = {
        name: fault for name, fault in table.faults.items() if table[name].dtype == object
    }
    return graph
