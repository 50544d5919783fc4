"""networkx graphs and adjacency matrices as arrays. networkx itself is never imported."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Sequence
from itertools import chain
from operator import itemgetter, methodcaller
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from fastmatch.model.attributes import Attributes, Records, Schema, encode, listed
from fastmatch.model.inputs import Floats, Ints, as_floats
from fastmatch.model.limits import require_memory

if TYPE_CHECKING:
    import networkx as nx
    from numpy.typing import ArrayLike
    from scipy import sparse

    Network: TypeAlias = nx.Graph[Any]
    Matrix: TypeAlias = ArrayLike | sparse.sparray[Any, Any] | sparse.spmatrix[Any]

#: The name of a matrix's entries, as an attribute of its edges.
WEIGHT = "weight"
#: What reading and searching a graph takes at most, for each node, arc, and value on either.
NODE_BYTES, ARC_BYTES, VALUE_BYTES = 1000, 160, 64
NO_BUNDLES = np.empty(0, np.int64)


class Adjacency(NamedTuple):
    """Compressed sparse rows, in which an edge is an arc at each of its ends, and a loop is one.

    The arcs of node a are ``starts[a]:starts[a + 1]``, sorted by key. A key is twice the node at
    the other end, plus 1 where a directed edge comes in to a. Parallel edges share one arc, and
    have the rows ``bundles[arc]:bundles[arc + 1]`` of `arc_values`.
    """

    starts: Ints
    keys: Ints
    node_labels: Ints  # (n_nodes,): one code for all of a node's text and booleans
    arc_labels: Ints  # (n_arcs,)
    node_values: Floats  # (n_nodes, n_numbers), NaN where unknown
    arc_values: Floats
    bundles: Ints = NO_BUNDLES  # empty in a simple graph

    @property
    def degrees(self) -> Ints:
        return self.starts[1:] - self.starts[:-1]

    @property
    def sources(self) -> Ints:
        """The node that each arc belongs to."""
        return np.arange(len(self.node_labels)).repeat(self.degrees)

    @property
    def ends(self) -> Ints:
        """(2, n_arcs): the node that each arc belongs to, and the node at its other end."""
        return np.array([self.sources, self.keys >> 1])

    @property
    def columns(self) -> list[Floats]:
        """Those of the nodes' values, and then those of the arcs'."""
        return [*self.node_values.T, *self.arc_values.T]

    @property
    def multiplicities(self) -> Ints | int:
        """How many parallel edges each arc stands for."""
        return np.diff(self.bundles) if len(self.bundles) else 1

    @property
    def edge_shares(self) -> Floats:
        """For each node, its loops and half of its other edges."""
        ends = self.multiplicities * (1 + (self.sources == self.keys >> 1))
        return np.bincount(self.sources, ends, len(self.node_labels)) / 2

    @property
    def first_rows(self) -> Ints:
        """Each arc's first row of `arc_values`."""
        return self.bundles[:-1] if len(self.bundles) else np.arange(len(self.keys))


class Graph(NamedTuple):
    """A graph's arrays, with what is needed to read another like it and to name its nodes.

    In a multigraph, `arc_labels` has an entry for each parallel edge until `comparable` is called.
    """

    names: Sequence[Hashable]
    directed: bool
    adjacency: Adjacency
    node_schema: Schema
    edge_schema: Schema

    @property
    def form(self) -> tuple[bool, bool]:
        """Whether one code cannot stand for the labels of a node, and for those of an arc."""
        is_multiple = len(self.adjacency.bundles) > 0
        return self.node_schema.has_gaps, self.edge_schema.has_gaps or is_multiple

    def comparable(self, form: tuple[bool, bool]) -> Adjacency:
        """The arrays, with the labels that `form` names as further columns of whole numbers."""
        graph = self.adjacency
        if form[0]:
            columns = self.node_schema.label_columns()[graph.node_labels]
            values = np.hstack([graph.node_values, columns])
            graph = graph._replace(node_labels=0 * graph.node_labels, node_values=values)
        if form[1]:
            columns = self.edge_schema.label_columns()[graph.arc_labels]
            values = np.hstack([graph.arc_values, columns])
            graph = graph._replace(arc_labels=0 * graph.keys, arc_values=values)
        return graph


class Edges(NamedTuple):
    """A graph as it was given. An undirected edge is listed from both its ends."""

    name: str
    names: Sequence[Hashable]
    sources: Ints
    targets: Ints
    directed: bool | None  # None for a symmetric matrix, which may be taken either way
    network: Any = None
    rows: list[Any] | None = None  # for each node, the attributes of its edges
    weights: Floats | None = None  # of a matrix that holds more than 0 and 1


def edges_of(name: str, graph: Any) -> Edges:
    """Check a networkx graph or an adjacency matrix, and list its edges."""
    if not hasattr(graph, "adjacency"):
        return _matrix_edges(name, graph)
    names, pairs = list(graph), list(graph.adjacency())
    if list(map(itemgetter(0), pairs)) == names:
        rows = list(map(itemgetter(1), pairs))
    else:  # a view may list them in another order
        rows = [graph.adj[node] for node in names]
    ends: list[Any] = rows
    if graph.is_multigraph():
        ends = [[other for other, keys in row.items() for _ in keys] for row in rows]
    counts, directed = list(map(len, ends)), graph.is_directed()
    _require_room(name, len(names), sum(counts) * (1 + directed))
    sources = np.arange(len(names)).repeat(counts)
    targets = np.fromiter(_rows_of(chain.from_iterable(ends), names), np.int64, len(sources))
    return Edges(name, names, sources, targets, directed, graph, rows)


def _matrix_edges(name: str, matrix: Any) -> Edges:
    from scipy import sparse

    if not sparse.issparse(matrix):
        if not (hasattr(matrix, "__array__") or isinstance(matrix, list | tuple)):
            raise TypeError(
                f"{name} is a {type(matrix).__name__}; expected a networkx graph or an "
                "adjacency matrix."
            )
        require_memory(10 * math.prod(getattr(matrix, "shape", ())), name, "Pass a sparse matrix.")
        is_boolean = getattr(matrix, "dtype", None) == np.dtype(bool)
        matrix = as_floats(name, matrix.astype(float) if is_boolean else matrix)
    if len(matrix.shape) != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"{name} has shape {matrix.shape}; expected a square adjacency matrix.")
    n_nodes, n_entries = matrix.shape[0], getattr(matrix, "nnz", None)
    _require_room(name, n_nodes, int(np.count_nonzero(matrix)) if n_entries is None else n_entries)
    matrix = sparse.csr_array(matrix, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    weights = as_floats(name, matrix.data + 0.0)
    sources = np.arange(n_nodes).repeat(np.diff(matrix.indptr))
    turned = matrix.T.tocsr()
    symmetric = (
        np.array_equal(matrix.indptr, turned.indptr)
        and np.array_equal(matrix.indices, turned.indices)
        and np.allclose(
            weights, turned.data, rtol=1e-6, atol=0
        )  # as a product's rounding leaves it
    )
    if symmetric:
        weights = np.maximum(weights, turned.data)
    edges = Edges(name, range(n_nodes), sources, matrix.indices.astype(np.int64), None)
    return edges._replace(
        directed=None if symmetric else True, weights=weights if (weights != 1).any() else None
    )


def _require_room(name: str, n_nodes: int, n_arcs: int, n_values: int = 0) -> None:
    n_bytes = NODE_BYTES * n_nodes + ARC_BYTES * n_arcs + VALUE_BYTES * n_values
    require_memory(n_bytes, f"The {name} of {n_nodes} nodes", "Match a part of it.")


def read_scene(
    scene: Any, node_attrs: Attributes = None, edge_attrs: Attributes = None, *, plain: bool = True
) -> Graph:
    """Numbers, and sequences of numbers, become values; all other attributes become labels.

    A `plain` graph has no parallel edges, and has each attribute everywhere.
    """
    edges = scene if isinstance(scene, Edges) else edges_of("scene", scene)
    if edge_attrs is None and edges.weights is not None:
        edge_attrs = WEIGHT
    return _read(edges, listed(node_attrs), listed(edge_attrs), plain)


def read_template(template: Any, scene: Graph, *, plain: bool = True) -> Graph:
    """Read the attributes that `scene` has, with its label codes and its columns."""
    edges = template if isinstance(template, Edges) else edges_of("template", template)
    if edges.directed is None:
        edges = edges._replace(directed=scene.directed)
    if edges.directed != scene.directed:
        raise ValueError(
            "One of template and scene is directed and the other is not; "
            "convert one with to_directed() or to_undirected()."
        )
    n_arcs = len(scene.adjacency.keys) + len(edges.sources) * (1 + scene.directed)
    _require_room("pair of graphs", len(scene.names) + len(edges.names), n_arcs)
    return _read(edges, scene.node_schema, scene.edge_schema, plain)


def _read(
    edges: Edges, on_nodes: Schema | list[Hashable], on_edges: Schema | list[Hashable], plain: bool
) -> Graph:
    name, names, sources, targets = edges[:4]
    nodes: list[Any] = []
    if _names_any(on_nodes):
        has_data = edges.network is not None
        nodes = [data for _, data in edges.network.nodes(data=True)] if has_data else [{}]
    node_schema, node_labels, node_values = encode(
        Records(nodes, f"{name} node", names.__getitem__, not plain), len(names), on_nodes
    )
    edge_schema, edge_labels, edge_values = _edge_attributes(edges, on_edges, plain)
    n_arcs, directed = len(sources) * (1 + bool(edges.directed)), bool(edges.directed)
    _require_room(name, len(names), n_arcs, node_values.size + n_arcs * edge_values.shape[1])

    codes, rows = sources * (2 * len(names)) + 2 * targets, None
    if directed:
        rows = np.concatenate([np.arange(len(sources)), (sources != targets).nonzero()[0]])
        codes = np.concatenate(
            [codes, (targets * (2 * len(names)) + 2 * sources + 1)[sources != targets]]
        )
    order = codes.argsort(kind="stable")
    codes, rows, bundles = codes[order], order if rows is None else rows[order], NO_BUNDLES
    if (repeats := codes[1:] == codes[:-1]).any():
        if plain:
            first = rows[repeats.argmax()]
            raise ValueError(
                f"{name} has parallel edges from {names[sources[first]]!r} to "
                f"{names[targets[first]]!r}. Merge them, for example with networkx.Graph({name})."
            )
        bundles = np.concatenate([[True], ~repeats, [True]]).nonzero()[0]
        codes = codes[bundles[:-1]]
    starts = codes.searchsorted(np.arange(len(names) + 1) * (2 * len(names)))
    keys, values = codes % (2 * len(names)), edge_values.take(rows, axis=0)
    adjacency = Adjacency(
        starts, keys, node_labels, edge_labels[rows], node_values, values, bundles
    )
    return Graph(names, directed, adjacency, node_schema, edge_schema)


def _names_any(wanted: Schema | list[Hashable]) -> bool:
    return bool(wanted.attributes if isinstance(wanted, Schema) else wanted)


def _edge_attributes(
    edges: Edges, wanted: Schema | list[Hashable], plain: bool
) -> tuple[Schema, Ints, Floats]:
    name, names, sources, targets = edges[:4]
    records: list[Any] = []
    if _names_any(wanted) and edges.rows is None:
        schema = Schema((WEIGHT,), (), {WEIGHT: 1}, {})
        if wanted not in (schema, [WEIGHT]):
            raise ValueError(f"{name} is a matrix, whose edges have only a number, {WEIGHT!r}.")
        unweighted = np.full(len(sources), 1.0 if plain else np.nan)
        weights = unweighted if edges.weights is None else edges.weights
        return schema, np.zeros(len(sources), np.int64), weights[:, None]
    if _names_any(wanted) and edges.rows:
        values = dict.values if set(map(type, edges.rows)) == {dict} else methodcaller("values")
        records = list(chain.from_iterable(map(values, edges.rows)))
        if edges.network.is_multigraph():
            records = [data for parallel in records for data in parallel.values()]
    table = Records(
        records, f"{name} edge", lambda k: (names[sources[k]], names[targets[k]]), not plain
    )
    return encode(table, len(sources), wanted)


def _rows_of(nodes: Iterable[Any], names: list[Hashable]) -> Iterable[Any]:
    rows = range(len(names))
    if names == list(rows):
        return nodes
    return map(dict(zip(names, rows, strict=True)).__getitem__, nodes)
