"""Symmetries of two aligned networks.

Lost edges break them on either side. But the union of the two has most edges that either has lost.
"""

import numpy as np

from fastmatch.matching.graphs.exact import exact_embeddings
from fastmatch.matching.graphs.query import SLICE, Query
from fastmatch.matching.graphs.scene import GraphIndex
from fastmatch.matching.known import inverted
from fastmatch.model.graphs import Adjacency
from fastmatch.model.inputs import Ints

#: The most automorphisms that are sought, and the looks at the graph that this may take.
N_SYMMETRIES, PASSES = 6, 8
#: In a graph that may be symmetric, this share of the arcs belongs to nodes that are like another.
REPEATED = 0.7


def union_of(query: Query, assignment: Ints) -> Adjacency:
    """The template's nodes and labels, with its edges and those between their partners."""
    template, scene, count = query.template, query.index.graph, query.n_template
    near, far = inverted(assignment, query.n_scene)[scene.ends]
    theirs = (2 * (near * count + far) + (scene.keys & 1))[(near >= 0) & (far >= 0)]
    codes = np.sort(np.r_[2 * count * template.sources + template.keys, theirs])
    codes = codes[np.diff(codes, prepend=-1) > 0]
    starts, keys = codes.searchsorted(2 * count * np.arange(count + 1)), codes % (2 * count)
    no_values = np.empty((count, 0)), np.empty((len(keys), 0))
    return Adjacency(starts, keys, template.node_labels, 0 * keys, *no_values)


def may_be_symmetric(graph: Adjacency) -> bool:
    """Whether most nodes have the label and the neighbours' degrees of another."""
    (sources, ends), degrees = graph.ends, graph.degrees
    hashes = np.bincount(sources, np.sin(degrees + 0.5)[ends], len(degrees)) + graph.node_labels
    _, classes, sizes = np.unique(hashes.round(9), return_inverse=True, return_counts=True)
    return bool(degrees[sizes[classes] > 1].sum() > REPEATED * len(ends))


def automorphisms(query: Query, graph: Adjacency) -> list[Ints]:
    """A few that keep the known nodes where they are."""
    fixed = np.where(query.known >= 0, np.arange(query.n_template), -1)
    index = GraphIndex(graph, query.pair.directed, (0, 0))
    itself = Query(graph, index, False, fixed, query.budget)
    with query.budget.at_most(SLICE + PASSES * itself.size):
        return exact_embeddings(itself, itself.pair, N_SYMMETRIES, 0.5, exhaustive=False)[0]
