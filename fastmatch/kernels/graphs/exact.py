"""Every exact embedding, by depth-first search with conflict-directed backjumping.

Each rejected candidate blames the earlier depth that ruled it out. A node that runs out of
candidates jumps back to the latest depth that it blames, and hands its other blame over.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmatch.kernels.graphs.arcs import Pair, find_arc, scene_arc
from fastmatch.kernels.graphs.profile import Domains, covers
from fastmatch.kernels.jit import inline, kernel
from fastmatch.model.inputs import Floats, Ints

#: Columns of Stack.frames.
ANCHOR, CURSOR, STOP = range(3)
#: Entries of Stack.state. The search is over when the depth is -1.
DEPTH, N_FOUND, WORK = range(3)
FITS = -1


class Stack(NamedTuple):
    """A search that can be resumed. All but `order` and `rank` start as zeros."""

    order: Ints
    rank: Ints
    partner: Ints  # (n_template,)
    holder: Ints  # (n_scene,): one more than the depth that holds a scene node
    frames: Ints  # (n_template, 3): the arc along which candidates are listed, and their range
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
    stack.frames[depth, ANCHOR] = anchor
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
    for cursor in range(stack.frames[depth, CURSOR], stop):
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
                stack.frames[depth, CURSOR] = cursor + 1
                return int(candidate)
            stack.blame[depth, (stack.holder[candidate] - 1) >> stack.shift] = 1
    stack.frames[depth, CURSOR] = stop
    return -1


@inline
def same_edge(pair: Pair, arc: int, image: int) -> bool:
    """Whether a template arc and a scene arc have equal attributes."""
    template, scene = pair.template, pair.scene
    return template.arc_labels[arc] == scene.arc_labels[image] and equal_rows(
        template.arc_values, arc, scene.arc_values, image
    )


@inline
def equal_rows(values: Floats, row: int, other_values: Floats, other_row: int) -> bool:
    column = 0
    while column < values.shape[1] and values[row, column] == other_values[other_row, column]:
        column += 1
    return bool(column == values.shape[1])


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
