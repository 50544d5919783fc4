"""Exact embeddings of a disconnected template, as a set packing.

Depth-first search tries equal pieces in every order, and learns late that an early one took a place
that another needs. Here each kind of piece lists its places, and an integer program packs them.
"""

import math
import time
from collections.abc import Callable

import numpy as np
from scipy import sparse

from fastmatch.matching.graphs.query import Query
from fastmatch.matching.known import inverted
from fastmatch.model.graphs import Adjacency
from fastmatch.model.inputs import Ints

#: The most matched nodes that are listed for one kind of piece, and the most nodes of the program.
MAX_LISTED, MAX_BRANCHES = 1_000_000, 1000

Lister = Callable[[Query, int], tuple[Ints, bool]]
"""Up to so many embeddings of a query, and whether those are all."""


def packed(query: Query, template: Adjacency, listed: Lister) -> tuple[Ints | None, bool]:
    """An embedding if one is found, and whether a failure proves that there is none."""
    piece_of = components(template.ends, query.n_template)
    if not piece_of.any():
        return None, False
    kinds: list[tuple[list[Ints], Ints]] = []  # the pieces of one kind, and its places
    numbers: dict[bytes, int] = {}
    is_complete = True
    for nodes in np.split(piece_of.argsort(kind="stable"), np.bincount(piece_of).cumsum()[:-1]):
        nodes = nodes[query.first_plan[1, nodes].argsort()]
        piece, known = _part(template, nodes), query.known[nodes]
        key = b"".join(array.tobytes() for array in (*piece, known))
        if key not in numbers:
            one = Query(piece, query.index, query.pair.induced, known, query.budget)
            rows, is_all = listed(one, MAX_LISTED // len(nodes))
            if not len(rows) or query.budget.exhausted:
                return None, is_all and not len(rows)
            rows = rows[np.unique(np.sort(rows, axis=1), axis=0, return_index=True)[1]]
            numbers[key], is_complete = len(kinds), is_complete and is_all
            kinds.append(([], rows))
        kinds[numbers[key]][0].append(nodes)
    chosen, is_infeasible = _solved(query, kinds)
    if chosen is None:
        return None, is_infeasible and is_complete
    assignment = np.empty(query.n_template, np.int64)
    for (pieces, rows), taken in zip(kinds, chosen, strict=True):
        assignment[np.array(pieces)] = rows[taken]
    return assignment, False


def _solved(query: Query, kinds: list[tuple[list[Ints], Ints]]) -> tuple[list[Ints] | None, bool]:
    """For each kind the places taken, or else whether the program is infeasible."""
    from scipy import optimize  # slow to import

    counts = [len(rows) for _, rows in kinds]
    columns = np.arange(sum(counts))
    nodes = np.concatenate([rows.ravel() for _, rows in kinds])
    owners = columns.repeat(np.repeat([rows.shape[1] for _, rows in kinds], counts))
    covers = sparse.csr_array((np.ones(len(nodes)), (nodes, owners)), (query.n_scene, len(columns)))
    if query.pair.induced:  # nor may two pieces touch the same edge
        scene = query.pair.scene
        covers = sparse.vstack([covers, (covers[scene.sources] + covers[scene.keys >> 1]).sign()])
    by_kind = sparse.csr_array(
        (np.ones(len(columns)), (np.arange(len(kinds)).repeat(counts), columns))
    )
    wanted = [len(pieces) for pieces, _ in kinds]
    seconds = max(query.budget.end - time.perf_counter(), 0.0)
    result = optimize.milp(
        np.zeros(len(columns)),
        integrality=np.ones_like(columns),
        bounds=optimize.Bounds(0, 1),
        constraints=[(covers, 0, 1), (by_kind, wanted, wanted)],
        options={"time_limit": seconds / 2} if seconds < math.inf else {"node_limit": MAX_BRANCHES},
    )
    query.budget.work += 100 * covers.nnz
    if result.x is None:
        return None, result.status == 2
    return [
        np.flatnonzero(part) for part in np.split(result.x > 0.5, np.cumsum(counts)[:-1])
    ], False


def components(ends: Ints, count: int) -> Ints:
    """The connected component of each of `count` nodes, given the (2, n_edges) ends of edges."""
    links = sparse.coo_array((np.ones(ends.shape[1]), (ends[0], ends[1])), (count, count))
    return sparse.csgraph.connected_components(links, directed=False)[1].astype(np.int64)


def differences(query: Query, ours: Ints, theirs: Ints) -> Ints:
    """A number for each node. Where two placements differ, each part can change sides by itself."""
    nodes, ends, holder = np.arange(len(ours)), query.template.ends, inverted(ours, query.n_scene)
    clashes = np.array([nodes, holder[theirs]])[:, (theirs >= 0) & (holder[theirs] >= 0)]
    linked = ends[:, (ours != theirs)[ends].all(axis=0)]
    return components(np.hstack([linked, clashes]), len(ours))


def _part(graph: Adjacency, nodes: Ints) -> Adjacency:
    """A connected component, with its nodes in this order."""
    place = np.empty(len(graph.node_labels), np.int64)
    place[nodes] = np.arange(len(nodes))
    degrees = graph.starts[nodes + 1] - graph.starts[nodes]
    arcs = _ranges(graph.starts[nodes], degrees)
    keys = 2 * place[graph.keys[arcs] >> 1] + (graph.keys[arcs] & 1)
    order = np.lexsort((keys, np.arange(len(nodes)).repeat(degrees)))
    arcs, bundles = arcs[order], graph.bundles
    rows = arcs
    if len(bundles):
        sizes = bundles[arcs + 1] - bundles[arcs]
        rows, bundles = _ranges(bundles[arcs], sizes), np.r_[0, sizes.cumsum()]
    attributes = graph.node_labels[nodes], graph.arc_labels[arcs], graph.node_values[nodes]
    return Adjacency(
        np.r_[0, degrees.cumsum()], keys[order], *attributes, graph.arc_values[rows], bundles
    )


def _ranges(firsts: Ints, counts: Ints) -> Ints:
    """The numbers of several ranges, one after another."""
    numbers: Ints = np.arange(counts.sum()) + (firsts + counts - counts.cumsum()).repeat(counts)
    return numbers
