"""Every exact embedding, by depth-first search with conflict-directed backjumping.

Each rejected candidate blames the earlier depth that ruled it out. A node that runs out of
candidates jumps back to the latest depth that it blames, and hands its other blame over.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmatch.kernels.graphs.arcs import Pair, find_arc, rows_of, scene_arc, scrambled
from fastmatch.kernels.graphs.profile import Domains, covers
from fastmatch.kernels.jit import inline, inner, kernel
from fastmatch.model.inputs import Floats, Ints

#: Columns of Stack.frames.
ANCHOR, CURSOR, STOP, FIRST = range(4)
#: Entries of Stack.state. The search is over when the depth is -1. A SALT shuffles candidates.
DEPTH, N_FOUND, WORK, SALT = range(4)
FITS = -1
PRIME = 2**31 - 1


class Stack(NamedTuple):
    """A search that can be resumed. All but `order` and `rank` start as zeros."""

    order: Ints
    rank: Ints
    partner: Ints  # (n_template,)
    holder: Ints  # (n_scene,): one more than the depth that holds a scene node
    frames: Ints  # (n_template, 4): the arc along which candidates are listed, and their range
    blame: NDArray[np.uint8]  # (n_template, blocks): a block is 2**shift depths
    shift: int
    state: Ints


@kernel
def embed(pair: Pair, domains: Domains, stack: Stack, found: Ints, allowance: int) -> None:
    """Go on until `found` is full, the search is over, or its work reaches `allowance`."""
    depth, n_found, work = stack.state[DEPTH], stack.state[N_FOUND], stack.state[WORK]
    frames, last = stack.frames, len(stack.order) - 1
    descended = work == 0
    while depth >= 0 and n_found < len(found) and (descended or work < allowance):
        node = stack.order[depth]
        degree = pair.template.starts[node + 1] - pair.template.starts[node]
        if descended:
            _open(pair, domains, stack, depth)
            work += 2 + degree
        cursor = frames[depth, CURSOR]
        candidate = _next_candidate(pair, domains, stack, depth)
        work += frames[depth, CURSOR] - cursor + 1
        descended = False
        if candidate < 0:
            depth = _jump_back(stack, depth)
            continue
        stack.partner[node], stack.holder[candidate] = candidate, depth + 1
        culprit, checks = _conflict(pair, stack, depth)
        work += checks
        if culprit == FITS and depth < last:
            depth, descended = depth + 1, True
            continue
        stack.holder[candidate] = 0
        if culprit != FITS:
            stack.blame[depth, culprit >> stack.shift] = 1
            continue
        for row in range(last + 1):
            found[n_found, row] = stack.partner[row]
        stack.blame[depth, :] = 1
        n_found += 1
    stack.state[DEPTH], stack.state[N_FOUND], stack.state[WORK] = depth, n_found, work


@kernel
def scatter(
    pair: Pair, domains: Domains, stack: Stack, found: Ints, allowance: int
) -> tuple[int, int]:
    """Fill `found` from searches that are each shuffled anew; return how many, and the work."""
    n_found = work = 0
    for salt in range(len(found)):
        stack.state[:], stack.holder[:] = 0, 0
        stack.state[SALT] = salt + 1
        embed(pair, domains, stack, found[n_found : n_found + 1], allowance)
        n_found, work = n_found + stack.state[N_FOUND], work + stack.state[WORK]
    return n_found, work


@inline
def _open(pair: Pair, domains: Domains, stack: Stack, depth: int) -> None:
    """List candidates from the shortest source: a placed neighbour's arcs, or the domain."""
    template, starts, node = pair.template, pair.scene.starts, stack.order[depth]
    anchor, first, stop = -1, domains.spans[node, 0], domains.spans[node, 1]
    for arc in range(template.starts[node], template.starts[node + 1]):
        other = template.keys[arc] >> 1
        if stack.rank[other] < depth:
            partner = stack.partner[other]
            if starts[partner + 1] - starts[partner] < stop - first:
                anchor, first, stop = arc, starts[partner], starts[partner + 1]
    stack.frames[depth, ANCHOR], stack.frames[depth, FIRST] = anchor, first
    stack.frames[depth, CURSOR], stack.frames[depth, STOP] = first, stop
    for block in range((depth >> stack.shift) + 1):
        stack.blame[depth, block] = 0
    if anchor >= 0:
        stack.blame[depth, stack.rank[template.keys[anchor] >> 1] >> stack.shift] = 1


@inline
def _next_candidate(pair: Pair, domains: Domains, stack: Stack, depth: int) -> int:
    """The next free scene node that suits the node and its anchor, or -1."""
    template, scene, node = pair.template, pair.scene, stack.order[depth]
    anchor, stop = stack.frames[depth, ANCHOR], stack.frames[depth, STOP]
    first, mix = stack.frames[depth, FIRST], scrambled(stack.state[SALT], depth)
    for turn in range(stack.frames[depth, CURSOR], stop):
        cursor = turn
        if stack.state[SALT]:  # a prime stride visits each candidate once
            cursor = first + (mix // 2 + turn * PRIME * (1 - 2 * (mix & 1))) % (stop - first)
        if anchor < 0:
            candidate = domains.pool[cursor]
        elif (template.keys[anchor] ^ scene.keys[cursor]) & 1 == pair.directed and same_edge(
            pair, anchor, cursor
        ):
            candidate = scene.keys[cursor] >> 1
        else:
            continue
        if (
            template.node_labels[node] == scene.node_labels[candidate]
            and covers(domains, node, candidate)
            and equal_rows(template.node_values, node, scene.node_values, candidate)
        ):
            if stack.holder[candidate] == 0:
                stack.frames[depth, CURSOR] = turn + 1
                return int(candidate)
            stack.blame[depth, (stack.holder[candidate] - 1) >> stack.shift] = 1
    stack.frames[depth, CURSOR] = stop
    return -1


@inline
def same_edge(pair: Pair, arc: int, image: int) -> bool:
    """Whether a template arc and a scene arc have equal attributes."""
    template, scene = pair.template, pair.scene
    if pair.scratch.size:
        return _same_bundle(pair, arc, image)
    return template.arc_labels[arc] == scene.arc_labels[image] and equal_rows(
        template.arc_values, arc, scene.arc_values, image
    )


@inner
def _same_bundle(pair: Pair, arc: int, image: int) -> bool:
    """Whether each parallel edge has an equal one of its own, by Kuhn's augmenting paths."""
    ours, theirs = pair.template.arc_values, pair.scene.arc_values
    (first, count), (other_first, room) = rows_of(pair.template, arc), rows_of(pair.scene, image)
    if count > room or (pair.induced and count < room):
        return False
    held, holder, parent, queue = pair.scratch[0], pair.scratch[1], pair.scratch[2], pair.scratch[3]
    holder[:room] = -1
    for edge in range(count if ours.shape[1] else 0):
        parent[:room], held[edge], queue[0] = -1, -1, edge
        head, tail, free = 0, 1, -1
        while head < tail and free < 0:
            for other in range(room):
                row = first + queue[head]
                if parent[other] < 0 and equal_rows(ours, row, theirs, other_first + other):
                    parent[other] = queue[head]
                    if holder[other] < 0:
                        free = other
                        break
                    queue[tail] = holder[other]
                    tail += 1
            head += 1
        if free < 0:
            return False
        while free >= 0:
            mover = parent[free]
            holder[free], held[mover], free = mover, free, held[mover]
    return True


@inline
def equal_rows(values: Floats, row: int, other_values: Floats, other_row: int) -> bool:
    """An unknown value, NaN, equals any other."""
    for column in range(values.shape[1]):
        if abs(values[row, column] - other_values[other_row, column]) > 0:
            return False
    return True


@inline
def _conflict(pair: Pair, stack: Stack, depth: int) -> tuple[int, int]:
    """A depth whose edges with the newest node do not match, or FITS; and the edges checked."""
    template, scene, node = pair.template, pair.scene, stack.order[depth]
    candidate, checks = stack.partner[node], 0
    for arc in range(template.starts[node], template.starts[node + 1]):
        other = template.keys[arc] >> 1
        if stack.rank[other] <= depth and arc != stack.frames[depth, ANCHOR]:
            key = 2 * stack.partner[other] + (template.keys[arc] & 1)
            image = scene_arc(pair, candidate, key)
            checks += 2
            if image < 0 or not same_edge(pair, arc, image):
                return stack.rank[other], checks
    if pair.induced:
        for image in range(scene.starts[candidate], scene.starts[candidate + 1]):
            held = stack.holder[scene.keys[image] >> 1] - 1
            checks += 1
            if held >= 0:
                key = 2 * stack.order[held] + (scene.keys[image] & 1)
                if find_arc(template.starts, template.keys, node, key) < 0:
                    return held, checks
    return FITS, checks


@inline
def _jump_back(stack: Stack, depth: int) -> int:
    """Undo everything from the latest depth to blame, and return it."""
    target = depth - 1
    while target >= 0:
        stack.holder[stack.partner[stack.order[target]]] = 0
        if stack.blame[depth, target >> stack.shift]:
            break
        target -= 1
    for block in range((target >> stack.shift) + 1):
        stack.blame[target, block] |= stack.blame[depth, block]
    return target
