"""Max-marginalisation along a band: Viterbi, trigram and tetragram steps, and the way back.

Only the cost between the oldest and the newest node of a clique involves the node that is being
eliminated, so a step is a min-plus matrix product, and no table of a whole clique exists. Rows are
padded with inf to a whole number of vectors.
"""

import numpy as np

from fastmatch.kernels.costs.protocol import Costs, Row, clash, edge_of, survey
from fastmatch.kernels.costs.queries import pair_cost
from fastmatch.kernels.dense.tile import LANES, ROWS, VECTORS, min_plus_tile
from fastmatch.kernels.jit import inline, kernel
from fastmatch.model.inputs import Floats, Ints


@kernel
def chain_step(
    costs: Costs, nodes: tuple[int, int], message: Floats, start: int, rows: Row, out: Floats
) -> None:
    """out[b] = min(out[b], min over a of message[a - start] + cost(a, b)).

    `rows` is a stack, which keeps each a's attributes for the next step if it is tall enough.
    """
    edge = edge_of(costs, nodes[0], nodes[1])
    for n in range(len(message)):
        slot = min(n, len(rows.held) - 1)
        row = Row(rows.labels, rows.costs, rows.attributes[slot], rows.held[slot])
        count, before = survey(costs, edge, start + n, np.inf, row), message[n]
        if clash(costs, start + n, start + n):
            row.costs[start + n] = np.inf
        for b in range(count):
            total = before + row.costs[b]
            out[b] = total if total < out[b] else out[b]


@inline
def _product(
    message: Floats, far: Floats, near: Floats, extra: Floats, out: Floats, rows: tuple[int, int]
) -> None:
    """Column by column, so that one panel of `far` stays in the nearest cache."""
    for d in range(0, far.shape[1], VECTORS * LANES):
        n_vectors = (far.shape[1] - d) // LANES
        for c in range(rows[0], rows[1], ROWS):
            corner = c, rows[1] - 1, d
            if n_vectors >= VECTORS:
                min_plus_tile(message, far, near, extra, out, corner, VECTORS)
            elif n_vectors == 3:
                min_plus_tile(message, far, near, extra, out, corner, 3)
            elif n_vectors == 2:
                min_plus_tile(message, far, near, extra, out, corner, 2)
            else:
                min_plus_tile(message, far, near, extra, out, corner, 1)


@kernel
def trigram_step(
    message: Floats, tables: Floats, unary: Floats, out: Floats, start: int, stop: int
) -> None:
    """out[c, d] = near[c, d] + unary[d] + min over a of message[a, c] + far[a, d], for some c."""
    _product(message, tables[1], tables[0], unary, out, (start, stop))


@kernel
def tetragram_step(
    message: Floats, tables: Floats, unary: Floats, out: Floats, start: int, stop: int
) -> None:
    """out[c, b, d] = near[c, d] + middle[b, d] + unary[d] + min_a message[b, a, c] + far[a, d].

    For b from start to stop. A message has its second node first, which makes each b one product.
    """
    near, middle, far = tables[0], tables[1], tables[2]
    for b in range(start, stop):
        for d in range(len(unary)):
            middle[b, d] += unary[d]
        _product(message[b], far, near, middle[b], out[:, b], (0, len(out)))


@kernel
def backtrack(costs: Costs, messages: Floats, order: Ints, band: int, labels: Ints) -> None:
    """Fill in the labels before the last `band`, by repeating each step for the one cell it used.

    `messages[k]` is (b, a, c) for the nodes up to k + band - 1, with one row for a node it lacks.
    """
    for k in range(len(order) - band - 1, -1, -1):
        b, c, d = labels[k + 1] if band == 3 else 0, labels[k + band - 1], labels[k + band]
        lowest = np.inf
        for a in range(messages.shape[3] if band == 1 else messages.shape[2]):
            total = messages[k, 0, 0, a] if band == 1 else messages[k, b, a, c]
            if total < np.inf:
                total += pair_cost(costs, order[k], order[k + band], a, d)
                if total < lowest:
                    lowest, labels[k] = total, a


@kernel
def meet(forward: Floats, backward: Floats, shared: Floats, lowest: Floats) -> None:
    """lowest[axis] = the minimum of forward + backward - shared over the other two axes.

    All three are (b, a, c), and the rows of `lowest`, which start at inf, are for a, b and c.
    """
    for b in range(forward.shape[0]):
        for a in range(forward.shape[1]):
            least = np.inf
            for c in range(lowest.shape[1]):
                # Where `shared` is inf this is NaN, which is lower than nothing.
                total = forward[b, a, c] - shared[b, a, c] + backward[b, a, c]
                least = total if total < least else least
                lowest[2, c] = total if total < lowest[2, c] else lowest[2, c]
            lowest[0, a], lowest[1, b] = min(lowest[0, a], least), min(lowest[1, b], least)
