"""networkx graphs as arrays. The graphs are only read, so networkx itself is never imported."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from decimal import Decimal
from itertools import chain, count, repeat
from numbers import Real
from operator import itemgetter, methodcaller
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from fastmatch.model.inputs import LARGEST, Floats, Ints

if TYPE_CHECKING:
    import networkx as nx

    Network: TypeAlias = nx.Graph[Any]

Attributes: TypeAlias = str | Iterable[Hashable] | None
Records: TypeAlias = list[Mapping[Any, Any]]


class Adjacency(NamedTuple):
    """Compressed sparse rows, in which an edge is an arc at each of its ends, and a loop is one.

    The arcs of node a are ``starts[a]:starts[a + 1]``, sorted by key. A key is twice the node at
    the other end, plus 1 where a directed edge comes in to a.
    """

    starts: Ints
    keys: Ints
    node_labels: Ints  # (n_nodes,): one code for all of a node's text and booleans
    arc_labels: Ints  # (n_arcs,)
    node_values: Floats  # (n_nodes, n_numbers)
    arc_values: Floats  # (n_arcs, n_numbers)

    @property
    def sources(self) -> Ints:
        """The node that each arc belongs to."""
        return np.repeat(np.arange(len(self.node_labels)), np.diff(self.starts))

    def labels_by_key(self, node: int) -> dict[int, int]:
        """The labels on one node's arcs."""
        arcs = slice(self.starts[node], self.starts[node + 1])
        return dict(zip(self.keys[arcs].tolist(), self.arc_labels[arcs].tolist(), strict=True))


class Schema(NamedTuple):
    """How the scene's node or edge attributes were read, so that a template's are read alike."""

    attributes: tuple[Hashable, ...]
    labels: tuple[Hashable, ...]
    numbers: dict[Hashable, int]  # the columns that each numeric attribute takes
    codes: dict[Hashable, int]  # a label that the scene lacks gets len(codes)


class Graph(NamedTuple):
    """A graph's arrays, with what is needed to read another like it and to name its nodes."""

    names: list[Hashable]
    directed: bool
    adjacency: Adjacency
    node_schema: Schema
    edge_schema: Schema


class _Table(NamedTuple):
    """The attribute dicts of a graph's nodes or edges, and what to call them in an error."""

    records: Records
    owner: str
    name_of: Callable[[int], object]

    def describe(self, row: int) -> str:
        return f"{self.owner} {self.name_of(row)!r}"


def read_scene(
    scene: Network,
    node_attrs: Attributes = None,
    edge_attrs: Attributes = None,
    name: str = "scene",
) -> Graph:
    """Numbers, and sequences of numbers, become values; all other attributes become labels."""
    return _read(name, scene, listed(node_attrs), listed(edge_attrs))


def read_template(template: Network, scene: Graph, name: str = "template") -> Graph:
    """Read the attributes that `scene` has, with its label codes and its columns."""
    graph = _read(name, template, scene.node_schema, scene.edge_schema)
    if graph.directed != scene.directed:
        raise ValueError(
            "One of template and scene is directed and the other is not; "
            "convert one with to_directed() or to_undirected()."
        )
    return graph


def listed(attributes: Attributes) -> list[Hashable]:
    """The names in a `node_attrs` or `edge_attrs` argument."""
    if attributes is None:
        return []
    return [attributes] if isinstance(attributes, str) else list(dict.fromkeys(attributes))


def _read(
    name: str, graph: Any, on_nodes: Schema | list[Hashable], on_edges: Schema | list[Hashable]
) -> Graph:
    if not hasattr(graph, "adjacency"):
        raise TypeError(f"{name} is a {type(graph).__name__}; expected a networkx graph.")
    names = list(graph)
    rows = _neighbours(name, graph, names)
    sources = np.arange(len(names)).repeat(np.fromiter(map(len, rows), np.int64, len(rows)))
    targets = np.fromiter(_rows_of(chain.from_iterable(rows), names), np.int64, len(sources))

    values = dict.values if set(map(type, rows)) == {dict} else methodcaller("values")
    edges = list(chain.from_iterable(map(values, rows))) if on_edges else []
    nodes = list(map(itemgetter(1), graph.nodes(data=True)))
    node_table = _Table(nodes, f"{name} node", names.__getitem__)
    edge_table = _Table(edges, f"{name} edge", lambda k: (names[sources[k]], names[targets[k]]))
    node_schema, node_labels, node_values = _encode(node_table, len(names), on_nodes)
    edge_schema, edge_labels, edge_values = _encode(edge_table, len(sources), on_edges)
    starts, keys, arcs = _sorted_arcs(len(names), sources, targets, graph.is_directed())
    adjacency = Adjacency(
        starts, keys, node_labels, edge_labels[arcs], node_values, edge_values.take(arcs, axis=0)
    )
    return Graph(names, graph.is_directed(), adjacency, node_schema, edge_schema)


def _neighbours(name: str, graph: Any, names: list[Hashable]) -> list[Any]:
    """For each node, its edges' attribute dicts by the node at the other end."""
    if list(map(itemgetter(0), graph.adjacency())) == names:
        rows = list(map(itemgetter(1), graph.adjacency()))
    else:  # a view may list them in another order
        rows = [graph.adj[node] for node in names]
    if graph.is_multigraph():
        return [_single_edges(name, node, row) for node, row in zip(names, rows, strict=True)]
    return rows


def _rows_of(nodes: Iterable[Any], names: list[Hashable]) -> Iterable[Any]:
    rows = range(len(names))
    if names == list(rows):
        return nodes
    return map(dict(zip(names, rows, strict=True)).__getitem__, nodes)


def _single_edges(name: str, node: Hashable, row: Mapping[Any, Any]) -> dict[Any, Any]:
    """A multigraph's row as a plain graph's."""
    for other, parallel in row.items():
        if len(parallel) > 1:
            raise ValueError(
                f"{name} has {len(parallel)} parallel edges from {node!r} to {other!r}; expected "
                f"at most one. Merge them, for example with networkx.Graph({name})."
            )
    return {other: data for other, parallel in row.items() for data in parallel.values()}


def _sorted_arcs(
    n_nodes: int, sources: Ints, targets: Ints, directed: bool
) -> tuple[Ints, Ints, Ints]:
    """The starts and keys of an Adjacency, and for each arc the edge that it came from."""
    keys, edges = 2 * targets, np.arange(len(sources))
    if directed:
        proper = np.flatnonzero(sources != targets)
        keys = np.concatenate([keys, 2 * sources[proper] + 1])
        sources = np.concatenate([sources, targets[proper]])
        edges = np.concatenate([edges, proper])
    order = (sources * (2 * n_nodes) + keys).argsort(kind="stable")
    starts = np.bincount(sources + 1, minlength=n_nodes + 1).cumsum()
    return starts, keys[order], edges[order]


def _encode(
    table: _Table, n_rows: int, wanted: Schema | list[Hashable]
) -> tuple[Schema, Ints, Floats]:
    """Label codes and values, under the scene's schema or, given attribute names, a new one."""
    attributes = [*wanted.labels, *wanted.numbers] if isinstance(wanted, Schema) else wanted
    columns = {attribute: _column(table, attribute) for attribute in attributes}
    schema = wanted if isinstance(wanted, Schema) else _new_schema(columns)
    codes = np.zeros(n_rows, np.int64)
    if schema.labels:
        labels = _joint_labels([columns[attribute] for attribute in schema.labels])
        if schema is wanted:
            _check_labels(table, schema, columns)
        try:
            codes = _label_codes(labels, schema.codes, extend=schema is not wanted)
        except TypeError as error:
            raise ValueError(
                f"{table.owner} labels {list(schema.labels)} cannot be compared ({error}); "
                "expected text, booleans, numbers, or flat sequences of them."
            ) from None
    blocks = [_numbers(table, key, columns[key], width) for key, width in schema.numbers.items()]
    return schema, codes, np.hstack(blocks) if blocks else np.empty((n_rows, 0))


def _label_codes(labels: list[Hashable], codes: dict[Hashable, int], *, extend: bool) -> Ints:
    if not extend:
        return np.fromiter(map(codes.get, labels, repeat(len(codes))), np.int64)
    numbering: dict[Hashable, int] = defaultdict(count().__next__)
    numbered = np.fromiter(map(numbering.__getitem__, labels), np.int64, len(labels))
    codes.update(numbering)
    return numbered


def _column(table: _Table, attribute: Hashable) -> list[Any]:
    try:
        return list(map(itemgetter(attribute), table.records))
    except KeyError:
        row = next(row for row, record in enumerate(table.records) if attribute not in record)
        raise ValueError(
            f"{table.describe(row)} has no attribute {attribute!r}, only "
            f"{list(table.records[row])}; give it a value, or leave that attribute out."
        ) from None


def _is_number(value: object) -> bool:
    return isinstance(value, Real | Decimal) and not isinstance(value, bool)


def _width(value: Any) -> int:
    """How many numbers `value` is; 0 for a label."""
    if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim == 1):
        return len(value) if all(map(_is_number, value)) else 0
    return int(_is_number(value))


def _new_schema(columns: dict[Hashable, list[Any]]) -> Schema:
    """An attribute that no row has, as in a graph without edges, is not read at all."""
    widths = {key: _column_width(column) for key, column in columns.items() if column}
    labels = tuple(key for key, width in widths.items() if not width)
    numbers = {key: width for key, width in widths.items() if width}
    return Schema(tuple(columns), labels, numbers, {})


def _column_width(column: list[Any]) -> int:
    """Numbers among text, as in bond orders 1, 2 and "aromatic", are labels too."""
    width = _width(next((value for value in column if value is not None), None))
    return 0 if width and str in set(map(type, column)) else width


def _frozen(label: Any) -> Any:
    if isinstance(label, set):
        return frozenset(label)
    return tuple(label) if isinstance(label, list | np.ndarray) else label


def _joint_labels(columns: list[list[Any]]) -> list[Hashable]:
    columns = [
        list(map(_frozen, column)) if column and not isinstance(column[0], Hashable) else column
        for column in columns
    ]
    return columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))


def _check_labels(table: _Table, schema: Schema, columns: dict[Hashable, list[Any]]) -> None:
    """Numbers on one side and text on the other, as 1 and "1", would silently never match."""
    for place, attribute in enumerate(schema.labels):
        column = columns[attribute]
        if not column or isinstance(column[0], str) or not _is_number(column[0]):
            continue
        known: Iterable[Any] = schema.codes
        labels = known if len(schema.labels) == 1 else map(itemgetter(place), known)
        if all(isinstance(label, str) for label in labels):
            raise ValueError(
                f"{table.describe(0)} has the number {column[0]!r} for {attribute!r}, which is "
                "text in the other graph; use the same type in both."
            )


def _numbers(table: _Table, attribute: Hashable, column: list[Any], width: int) -> Floats:
    values = _finite(column, width)
    if values is None:
        row = next((k for k, value in enumerate(column) if _finite([value], width) is None), 0)
        expected = "a finite number" if width == 1 else f"{width} finite numbers"
        raise ValueError(
            f"{table.describe(row)} has {column[row]!r} for {attribute!r}; expected {expected}."
        )
    return values


def _finite(column: list[Any], width: int) -> Floats | None:
    try:
        values = np.array(column).reshape(len(column), width)
        if values.dtype.kind not in "iufbO":
            return None
        values = values.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError):
        return None
    return values if (abs(values) < LARGEST).all() else None
