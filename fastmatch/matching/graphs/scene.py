"""A scene graph, prepared once for any number of templates."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from fastmatch.kernels.graphs.profile import PROFILE, Profiles, fill_profiles
from fastmatch.matching.graphs.chance import Chance
from fastmatch.model.graphs import Adjacency, Attributes, read_scene
from fastmatch.model.inputs import Ints

if TYPE_CHECKING:
    from fastmatch.model.graphs import Network

#: A graph is dense when it has an arc for every so many pairs of nodes.
TABLE_CELLS = 20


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


class Index:
    """A graph's arrays, with what the searches need in order to look for others in it."""

    def __init__(self, graph: Adjacency, directed: bool) -> None:
        self.graph, self.directed = graph, directed
        self.profiles = profiles_of(graph)
        self.by_label = graph.node_labels.argsort(kind="stable")
        self._sorted_labels = graph.node_labels[self.by_label]
        self.table = _arc_table(graph)
        self.chance = Chance(graph, directed)

    def spans(self, labels: Ints) -> Ints:
        """(n, 2): the part of `by_label` that holds each label."""
        return self._sorted_labels.searchsorted(labels[:, None] + (0, 1))

    @cached_property
    def places(self) -> Ints:
        """Where each node is in `by_label`."""
        return self.by_label.argsort()


class GraphScene:
    """A graph prepared for `match_graphs`, to match many templates against.

    It holds a copy of what it needs, so later changes to the graph do not reach it. Any number of
    threads may use it at once. Time and memory grow with the nodes and edges.

    Parameters
    ----------
    graph : networkx graph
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
        self, graph: Network, *, node_attrs: Attributes = None, edge_attrs: Attributes = None
    ) -> None:
        self._graph = read_scene(graph, node_attrs, edge_attrs)
        self._index = Index(self._graph.adjacency, self._graph.directed)

    def __len__(self) -> int:
        return len(self._graph.names)

    def __repr__(self) -> str:
        return f"GraphScene({len(self)} nodes)"
