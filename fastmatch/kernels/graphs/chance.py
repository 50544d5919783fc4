"""What chance alone would give, measured on the scene itself."""

import math

from fastmatch.kernels.graphs.arcs import bisect, find_arc
from fastmatch.kernels.graphs.gain import AS_ANCHOR, AS_CLOSING
from fastmatch.kernels.jit import inline, kernel
from fastmatch.model.graphs import Adjacency
from fastmatch.model.inputs import Floats, Ints

N_WALKS = 256
LONGEST_CYCLE = 8
#: A density is smoothed over at least this many of the scene's values, and at most SAMPLE.
NEAREST, SAMPLE = 8, 12
#: The most common neighbours over which two nodes are compared.
N_COMMON = 8


@inline
def _draw(state: int, count: int) -> tuple[int, int]:
    """The next state of a linear congruential generator, and a number below `count`."""
    state = (state * 25214903917 + 11) & (2**48 - 1)
    return state, ((state >> 17) * count) >> 31


@kernel
def count_closures(starts: Ints, keys: Ints, directed: bool, counts: Ints) -> None:
    """Count sampled paths, and those whose last node has an edge out to, or in from, their first.

    `counts` is (2, LONGEST_CYCLE, 3): any path, or along the arrows; length; paths, out, in.
    """
    state = 1
    for walk in range(N_WALKS * (1 + directed)):
        along = walk // N_WALKS
        state, arc = _draw(state, len(keys))
        first = node = keys[arc] >> 1
        previous = -1
        for length in range(1, LONGEST_CYCLE):
            degree = starts[node + 1] - starts[node]
            state, step = _draw(state, degree)
            if keys[starts[node] + step] >> 1 == previous:
                state, other_step = _draw(state, degree - 1)
                step = (step + 1 + other_step) % degree
            key = keys[starts[node] + step]
            if key >> 1 in (first, previous, node) or key & along:
                break
            previous, node = node, key >> 1
            counts[along, length, 0] += 1
            for incoming in range(1 + directed):
                closes = find_arc(starts, keys, node, 2 * first + incoming) >= 0
                counts[along, length, 1 + incoming] += closes


@kernel
def compare_neighbours(graph: Adjacency, column: int, sums: Floats) -> None:
    """For sampled nodes a and b, sum |value(a, c) - value(b, c)| over a few common neighbours c.

    `sums` is (3, n_pairs), and starts as zeros: the count, the sum, and the sum of squares.
    """
    starts, keys, state = graph.starts, graph.keys, 1
    for sample in range(sums.shape[1]):
        state, arc = _draw(state, len(keys))
        middle = keys[arc] >> 1
        state, first = _draw(state, starts[middle + 1] - starts[middle])
        state, second = _draw(state, starts[middle + 1] - starts[middle])
        a, b = keys[starts[middle] + first] >> 1, keys[starts[middle] + second] >> 1
        degree, latest = starts[a + 1] - starts[a], -1
        state, offset = _draw(state, degree)
        for step in range(offset, offset + min(degree, N_COMMON**2) * (a != b)):
            arc = starts[a] + step - degree * (step >= degree)
            twin = find_arc(starts, keys, b, keys[arc])
            if twin >= 0 and keys[arc] >> 1 != latest:
                gap = abs(graph.arc_values[arc, column] - graph.arc_values[twin, column])
                latest = keys[arc] >> 1
                sums[0, sample] += 1
                sums[1, sample] += gap
                sums[2, sample] += gap * gap
                if sums[0, sample] == N_COMMON:
                    break


@kernel
def fill_peaks(values: Floats, ranked: Floats, noise: Floats, grain: Floats, peaks: Floats) -> None:
    """Write the log likelihood ratio that each of the template's values has with an equal value.

    That is minus the log of the mean of exp(-(value - other)**2 / (2 noise**2)) over the scene's
    values, `ranked` by column. Where they are sparse, the mean is taken over a wider Gaussian and
    scaled back, but not to below the `grain` of the data: whole numbers are often equal by chance.
    Each column has two grains: for a value that the scene lacks, and for one that it has.
    """
    count = ranked.shape[1]
    for column in range(values.shape[1]):
        others = ranked[column]
        for row in range(len(values)):
            value = values[row, column]
            nearest = min(bisect(others, 0, count, value), count - 1)
            sharp = max(noise[column], 0.4 * grain[column, int(others[nearest] == value)])
            width = max(noise[column], 0.5 * _reach(others, value, nearest))
            first = bisect(others, 0, count, value - 3.5 * width)
            stop = max(bisect(others, first, count, value + 3.5 * width), first + 1)
            n_terms, total = min(stop - first, SAMPLE), 0.0
            for term in range(n_terms):
                other = others[first + (2 * term + 1) * (stop - first) // (2 * n_terms)]
                total += math.exp(-0.5 * ((value - other) / width) ** 2)
            mass = max(total * (stop - first) / n_terms, 0.5) / count
            peaks[row, column] = -math.log(mass * min(sharp / width, 1.0))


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

    `kinds` is sorted, with a number for each scene arc in which the digits are its far label, its
    near label, its direction and its own label. Each count leaves out the arc that would match and
    takes in one arc with independent labels, so that a label which occurs once is not a certainty.
    """
    n_labels, n_arc_labels, n_nodes = len(node_counts), len(arc_counts), node_counts.sum()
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
            arc_gains[arc, AS_ANCHOR] = math.log(node_share / as_anchor)
            arc_gains[arc, AS_CLOSING] = max(-math.log(as_closing), 0.0)


@inline
def _others(kinds: Ints, low: int, width: int) -> int:
    """How many kinds lie in a range, less one."""
    first = bisect(kinds, 0, len(kinds), low)
    return max(bisect(kinds, first, len(kinds), low + width) - first - 1, 0)
