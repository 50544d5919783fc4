"""A scene graph, prepared once for any number of templates."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from fastmatch.kernels.graphs.profile import PROFILE, Profiles, fill_profiles
from fastmatch.matching.graphs.null import NullModel
from fastmatch.model.attributes import Attributes
from fastmatch.model.graphs import Adjacency, read_scene
from fastmatch.model.inputs import Floats, Ints

if TYPE_CHECKING:
    from fastmatch.model.graphs import Matrix, Network

#: A graph is dense when it has an arc for every so many pairs of nodes.
TABLE_CELLS = 20
#: From this mean degree, a node's arcs are searched by value.
HIGH_DEGREE = 64


def profiles_of(graph: Adjacency) -> Profiles:
    """Counts around each node that an exact embedding can only raise."""
    profiles = np.zeros((len(graph.node_labels), PROFILE), np.uint16)
    fill_profiles(graph, profiles)
    return profiles


def _arc_table(graph: Adjacency) -> NDArray[np.int32]:
    """Every arc by node and key, if that takes little more memory than the arcs do."""
    n_nodes, n_arcs = len(graph.node_labels), len(graph.keys)
    if n_nodes**2 > min(TABLE_CELLS * n_arcs, 2**31):
        return np.empty((0, 0), np.int32)
    table = np.full((n_nodes, 2 * n_nodes), -1, np.int32)
    table[graph.sources, graph.keys] = np.arange(n_arcs)
    return table


class GraphIndex:
    """A graph's arrays, with what the searches need in order to look for others in it."""

    def __init__(self, graph: Adjacency, directed: bool, n_labels: tuple[int, int]) -> None:
        """The last `n_labels` columns of the nodes and of the arcs hold labels."""
        self.graph, self.directed, self.n_labels = graph, directed, n_labels
        self.profiles = profiles_of(graph)
        self.by_label = graph.node_labels.argsort(kind="stable")
        self._sorted_labels = graph.node_labels[self.by_label]
        self.table = _arc_table(graph)
        self.null = NullModel(graph, self.directed, self.n_labels)

    def spans(self, labels: Ints) -> Ints:
        """(n, 2): the part of `by_label` that holds each label."""
        return self._sorted_labels.searchsorted(labels[:, None] + (0, 1))

    @cached_property
    def places(self) -> Ints:
        """Where each node is in `by_label`."""
        return self.by_label.argsort()

    def arcs_by_value(self, template: Adjacency) -> tuple[Ints, Floats]:
        """Each node's arcs in the order of their first value, and those values, if that helps."""
        graph, columns = self.graph, self.null.arc_columns
        helps = (
            len(graph.keys) >= HIGH_DEGREE * len(self.by_label)
            and not (len(graph.bundles) or len(template.bundles))
            and columns
            and len(columns[0].ranked) == len(graph.keys)
            and not np.isnan(template.arc_values[:, 0]).any()
        )
        return self._arcs_by_value if helps else (np.empty(0, np.int64), np.empty(0))

    @cached_property
    def _arcs_by_value(self) -> tuple[Ints, Floats]:
        order = np.lexsort((self.graph.arc_values[:, 0], self.graph.sources))
        return order, self.graph.arc_values[order, 0]


class GraphScene:
    """A graph prepared for `match_graphs`, to match many templates against.

    It holds a copy of what it needs, so later changes to the graph do not reach it. Any number of
    threads may use it at once. Time and memory grow with the nodes and edges.

    Parameters
    ----------
    graph : networkx graph or adjacency matrix
    node_attrs, edge_attrs : str or sequence of str, optional
        The attributes to compare, as in `match_graphs`. Templates must have them too.

    Examples
    --------
    >>> import networkx as nx
    >>> from fastmatch import match_graphs
    >>> scene = GraphScene(nx.petersen_graph())
    >>> [match_graphs(nx.cycle_graph(length), scene).found for length in (4, 5, 6, 7)]
    [False, True, True, False]
    """

    def __init__(
        self,
        graph: Network | Matrix,
        *,
        node_attrs: Attributes = None,
        edge_attrs: Attributes = None,
    ) -> None:
        self._graph = read_scene(graph, node_attrs, edge_attrs, plain=False)
        self._indexes: dict[tuple[bool, bool], GraphIndex] = {}
        self._index(self._graph.form)

    def _index(self, form: tuple[bool, bool]) -> GraphIndex:
        """A template with unknown labels or parallel edges needs the scene in its own form."""
        if form not in self._indexes:
            graph = self._graph
            counts = len(graph.node_schema.labels), len(graph.edge_schema.labels)
            n_labels = form[0] * counts[0], form[1] * counts[1]
            self._indexes[form] = GraphIndex(graph.comparable(form), graph.directed, n_labels)
        return self._indexes[form]

    def __len__(self) -> int:
        return len(self._graph.names)

    def __repr__(self) -> str:
        return f"GraphScene({len(self)} nodes)"
