"""Exact embeddings in a small scene, with each template node's candidates kept as a set of bits.

A step costs far more than in `exact`, but it narrows every node's candidates and then takes the
node with the fewest. That wins where cliques or dense edges leave little to prune locally.
"""

from typing import NamedTuple, TypeAlias

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from fastmatch.kernels.graphs.arcs import Pair, find_arc, scene_arc
from fastmatch.kernels.graphs.exact import DEPTH, N_FOUND, WORK, equal_rows, same_edge
from fastmatch.kernels.graphs.profile import Domains, covers
from fastmatch.kernels.jit import inline, kernel
from fastmatch.model.inputs import Ints

#: Bits of `Sets.relations`: the template has an edge from the row's node, or to it.
OUT, IN = 1, 2
Relations: TypeAlias = NDArray[np.uint8]


class Sets(NamedTuple):
    """A search that can be resumed. All but `order` and `failures` start as zeros."""

    order: Ints  # (n_template,): the placed nodes, then the others
    partner: Ints
    relations: Relations  # (n_template, n_template)
    masks: Ints  # (n_scene, 4, n_words): by relation, the nodes that may go with a scene node
    sets: Ints  # (n_template, n_template, n_words): by depth, each node's candidates
    failures: Ints  # (n_template,): at least 1, and more each time that a node is left with none
    has_attributes: bool  # on the edges
    state: Ints


@intrinsic
def _count_bits(_, word):  # type: ignore[no-untyped-def]
    return types.int64(types.int64), lambda _, builder, __, args: builder.ctpop(args[0])


@kernel
def embed_sets(pair: Pair, domains: Domains, search: Sets, found: Ints, allowance: int) -> None:
    """Go on until `found` is full, the search is over, or its work reaches `allowance`."""
    depth, n_found, work = search.state[DEPTH], search.state[N_FOUND], search.state[WORK]
    n_template, n_words = len(search.order), search.sets.shape[2]
    if work == 0:
        _fill_masks(pair, search)
        _fill_sets(pair, domains, search)
        work = search.masks.size + n_template * len(search.masks)
    while depth >= 0 and n_found < len(found) and work < allowance:
        node = search.order[depth]
        candidate = _pop(search.sets[depth, node])
        work += 2
        if candidate < 0:
            depth -= 1
            continue
        search.partner[node] = candidate
        if not _same_attributes(pair, search, depth):
            continue
        if depth == n_template - 1:
            for row in range(n_template):
                found[n_found, row] = search.partner[row]
            n_found += 1
            continue
        n_narrowed = _narrow(search, depth)
        work += 1 + n_narrowed * (2 + n_words // 4) // 4
        depth += n_narrowed == n_template - depth
    search.state[DEPTH], search.state[N_FOUND], search.state[WORK] = depth, n_found, work


@inline
def _fill_masks(pair: Pair, search: Sets) -> None:
    template, scene, masks = pair.template, pair.scene, search.masks
    for node in range(len(search.order)):
        for arc in range(template.starts[node], template.starts[node + 1]):
            search.relations[node, template.keys[arc] >> 1] |= OUT << (template.keys[arc] & 1)
    for node in range(len(masks)):
        for arc in range(scene.starts[node], scene.starts[node + 1]):
            other = scene.keys[arc] >> 1
            masks[node, OUT << (scene.keys[arc] & 1), other >> 6] |= 1 << (other & 63)
        for word in range(masks.shape[2]):
            out, into = masks[node, OUT, word], masks[node, IN, word]
            no_out, no_into = (~out, ~into) if pair.induced else (-1, -1)
            others = ~(1 << (node & 63)) if word == node >> 6 else -1
            masks[node, 0, word] = no_out & no_into & others
            masks[node, OUT, word] = out & no_into & others
            masks[node, IN, word] = no_out & into & others
            masks[node, OUT | IN, word] = out & into & others


@inline
def _fill_sets(pair: Pair, domains: Domains, search: Sets) -> None:
    """Each node's candidates, on its own attributes, profile and loop."""
    template, scene = pair.template, pair.scene
    for node in range(len(search.order)):
        looped = search.relations[node, node] != 0
        for candidate in domains.pool[domains.spans[node, 0] : domains.spans[node, 1]]:
            has_loop = scene_arc(pair, candidate, 2 * candidate) >= 0
            if (
                covers(domains, node, candidate)
                and equal_rows(template.node_values, node, scene.node_values, candidate)
                and (has_loop == looped or (has_loop and not pair.induced))
            ):
                search.sets[0, node, candidate >> 6] |= 1 << (candidate & 63)


@inline
def _pop(bits: Ints) -> int:
    """Take the lowest member out of a set; -1 if it is empty."""
    for word in range(len(bits)):
        if bits[word]:
            lowest = bits[word] & -bits[word]
            bits[word] ^= lowest
            return int(64 * word + _count_bits(lowest - 1))
    return -1


@inline
def _same_attributes(pair: Pair, search: Sets, depth: int) -> bool:
    """The masks know only where edges are, so check what is on those of the newest node."""
    template, node = pair.template, search.order[depth]
    if not search.has_attributes:
        return True
    for other in search.order[: depth + 1]:
        for incoming in range(2):
            if search.relations[node, other] & OUT << incoming:
                arc = find_arc(template.starts, template.keys, node, 2 * other + incoming)
                key = 2 * search.partner[other] + incoming
                if not same_edge(pair, arc, scene_arc(pair, search.partner[node], key)):
                    return False
    return True


@inline
def _narrow(search: Sets, depth: int) -> int:
    """Narrow the later nodes' sets, and bring forward the tightest of them.

    Returns how many were narrowed before one came out empty, or else one more than all.
    """
    order, sets, node = search.order, search.sets, search.order[depth]
    masks, relations = search.masks[search.partner[node]], search.relations[node]
    tightest, least, most_failures = depth + 1, 1, 0
    for place in range(depth + 1, len(order)):
        other, count = order[place], 0
        relation = relations[other]
        for word in range(sets.shape[2]):
            bits = sets[depth, other, word] & masks[relation, word]
            sets[depth + 1, other, word] = bits
            count += _count_bits(bits)
        if count == 0:
            search.failures[other] += 1
            return place - depth
        if count * most_failures < least * search.failures[other]:
            tightest, least, most_failures = place, count, search.failures[other]
    order[depth + 1], order[tightest] = order[tightest], order[depth + 1]
    return len(order) - depth
