"""What chance alone would give, measured on the scene itself."""

import math

from fastmatch.kernels.graphs.arcs import NOBODY, bisect, draw
from fastmatch.kernels.jit import inline, inner, kernel
from fastmatch.model.graphs import Adjacency
from fastmatch.model.inputs import Floats, Ints

#: An edge's context is the bit length of the number of neighbours that its ends share, up to this.
N_CONTEXTS = 6
#: The contexts of a loop, and of an edge whose opposite has been seen.
LOOP, RETURN = N_CONTEXTS, N_CONTEXTS + 1
#: A density is smoothed over at least this many of the scene's values, and at most SAMPLE.
NEAREST, SAMPLE = 8, 12
#: A cycle of four edges is sought along this many others at each end of an edge.
N_SIDES = 4


@inline
def _context(starts: Ints, keys: Ints, a: int, b: int) -> int:
    """Walk along the shorter row of arcs, and search the other."""
    if starts[a + 1] - starts[a] > starts[b + 1] - starts[b]:
        a, b = b, a
    n_shared, context, place, latest = 0, 0, starts[b], -1
    for arc in range(starts[a], starts[a + 1]):
        other = keys[arc] >> 1
        place = bisect(keys, place, starts[b + 1], 2 * other)
        if place < starts[b + 1] and keys[place] >> 1 == other and other not in (a, b, latest):
            n_shared, latest = n_shared + 1, other
            context += n_shared >> context
            if context == N_CONTEXTS - 1:
                break
    return context


@kernel
def fill_contexts(starts: Ints, keys: Ints, contexts: Ints) -> None:
    """Write the context of each arc."""
    for node in range(len(starts) - 1):
        for arc in range(starts[node], starts[node + 1]):
            other = keys[arc] >> 1
            if other == node:
                contexts[arc] = LOOP
            elif arc > starts[node] and keys[arc - 1] >> 1 == other:
                contexts[arc] = RETURN
            elif other < node:
                contexts[arc] = contexts[bisect(keys, starts[other], starts[other + 1], 2 * node)]
            else:
                contexts[arc] = _context(starts, keys, node, other)


@kernel
def count_closures(starts: Ints, keys: Ints, n_walks: int, counts: Ints) -> None:
    """Count the paths along random walks, and those whose ends have an edge.

    `counts` is (2, n_lengths, N_CONTEXTS): paths or closed ones; length less 2; the ends' context.
    """
    state = 1
    for _ in range(n_walks):
        state, arc = draw(state, len(keys))
        first = node = keys[arc] >> 1
        previous = -1
        for length in range(-1, counts.shape[1]):
            degree = starts[node + 1] - starts[node]
            state, step = draw(state, degree)
            if keys[starts[node] + step] >> 1 == previous:
                state, other_step = draw(state, degree - 1)
                step = (step + 1 + other_step) % degree
            following = keys[starts[node] + step] >> 1
            if following in (first, previous, node):
                break
            previous, node = node, following
            if length >= 0:
                context = _context(starts, keys, node, first)
                counts[0, length, context] += 1
                counts[1, length, context] += _between(starts, keys, node, first) >= 0


@kernel
def fill_squares(
    starts: Ints, keys: Ints, values: Floats, sources: Ints, arcs: Ints, table: Floats
) -> None:
    """Write to `table` the values of ab, cd, ad and cb, for each of the `arcs` ab.

    ac and bd are among the least edges at a and b such that cd is an edge. NaN stands for none.
    """
    for row, arc in enumerate(arcs):
        a, b, near = sources[row], keys[arc] >> 1, NOBODY
        table[:, row] = math.nan
        for turn in range(N_SIDES**2):
            if turn % N_SIDES == 0:
                near, far = _next_least(starts, values, a, near), NOBODY
            far = _next_least(starts, values, b, far)
            c, d = keys[near] >> 1, keys[far] >> 1
            if c != b and d != a and _between(starts, keys, c, d) >= 0:
                for place, (u, v) in enumerate(((a, b), (c, d), (a, d), (c, b))):
                    side = _between(starts, keys, u, v)
                    table[place, row] = values[side] if side >= 0 else math.nan
                break


@inner
def _next_least(starts: Ints, values: Floats, node: int, last: int) -> int:
    """The node's arc with the least value above that of the arc `last`, or else any."""
    floor, least, found = values[last] if last >= 0 else -math.inf, math.inf, starts[node]
    for arc in range(starts[node], starts[node + 1]):
        if floor < values[arc] < least:
            least, found = values[arc], arc
    return int(found)


@inner
def _between(starts: Ints, keys: Ints, a: int, b: int) -> int:
    """An arc of a that leads to b or comes from it, or -1."""
    arc = bisect(keys, starts[a], starts[a + 1], 2 * b)
    return arc if arc < starts[a + 1] and keys[arc] >> 1 == b else -1


@kernel
def fill_peaks(
    values: Floats, ranked: Floats, noise: float, grain: float, step: float, peaks: Floats
) -> None:
    """Write the log likelihood ratio that each of the template's values has with an equal value.

    That is minus the log of the mean of exp(-(value - other)**2 / (2 noise**2)) over the scene's
    values, `ranked`. Where they are sparse, the mean is taken over a wider Gaussian and scaled
    back, but not to below the `grain` to which they are rounded, nor for a value that the scene
    has to below their least `step`: whole numbers are often equal by chance.
    """
    count = len(ranked)
    for row in range(len(values)):
        value = values[row]
        if math.isnan(value):
            continue
        nearest = min(bisect(ranked, 0, count, value), count - 1)
        sharp = max(noise, 0.4 * (step if ranked[nearest] == value else grain))
        width = max(noise, 0.5 * _reach(ranked, value, nearest))
        first = min(bisect(ranked, 0, count, value - 3.5 * width), count - 1)
        stop = max(bisect(ranked, first, count, value + 3.5 * width), first + 1)
        n_terms, total = min(stop - first, SAMPLE), 0.0
        for term in range(n_terms):
            other = ranked[first + (2 * term + 1) * (stop - first) // (2 * n_terms)]
            total += math.exp(-0.5 * ((value - other) / width) ** 2)
        mass = max(total * (stop - first) / n_terms, 0.5) / count
        peaks[row] = -math.log(mass * min(sharp / width, 1.0))


@inline
def _reach(ranked: Floats, value: float, high: int) -> float:
    """How far `value` is from its NEAREST-th nearest in `ranked`, where it belongs at `high`."""
    low, reach = high - 1, 0.0
    for _ in range(min(NEAREST, len(ranked))):
        if low < 0 or (high < len(ranked) and ranked[high] - value < value - ranked[low]):
            reach, high = max(reach, abs(ranked[high] - value)), high + 1
        else:
            reach, low = value - ranked[low], low - 1
    return reach


@kernel
def fill_label_gains(
    template: Adjacency,
    directed: bool,
    node_counts: Ints,
    arc_counts: Ints,
    kinds: Ints,
    node_gains: Floats,
    arc_gains: Floats,
) -> None:
    """Write minus the log of the chance that labels agree, given those of the placed neighbour.

    `arc_gains` has a row for an arc as its node's anchor, and one for it as any other link.
    `kinds` is sorted, with a number for each scene arc in which the digits are its far label, its
    near label, its direction and its own label. Each count leaves out the arc that would match and
    takes in one arc with independent labels, so that a label which occurs once is not a certainty.
    """
    n_labels, n_arc_labels, n_nodes = len(node_counts), len(arc_counts), 0
    for count in node_counts:
        n_nodes += count
    for node in range(len(node_gains)):
        label = template.node_labels[node]
        node_share = max(node_counts[label] if label < n_labels else 0, 1) / n_nodes
        node_gains[node] = -math.log(node_share)
        for arc in range(template.starts[node], template.starts[node + 1]):
            key, own = template.keys[arc], template.arc_labels[arc]
            share = (arc_counts[own] + 1 if own < n_arc_labels else 1) / (len(kinds) + 1)
            far = template.node_labels[key >> 1] * n_labels * 2 * n_arc_labels
            ends = far + (2 * label + (key & 1)) * n_arc_labels
            alike = _others(kinds, ends + own, 1)
            from_far = _others(kinds, far, n_labels * 2 * n_arc_labels)
            as_anchor = (alike + share * node_share / (1 + directed)) / (from_far + 1)
            as_closing = (alike + share) / (_others(kinds, ends, n_arc_labels) + 1)
            arc_gains[0, arc] = math.log(node_share / as_anchor)
            arc_gains[1, arc] = max(-math.log(as_closing), 0.0)


@inline
def _others(kinds: Ints, low: int, width: int) -> int:
    """How many kinds lie in a range, less one."""
    first = bisect(kinds, 0, len(kinds), low)
    return max(bisect(kinds, first, len(kinds), low + width) - first - 1, 0)
