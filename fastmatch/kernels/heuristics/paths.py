"""Linear assignment over lists of candidates: shortest augmenting paths by Dijkstra's method.

A path costs only the candidates that it reaches, however many nodes there are.
"""

from typing import NamedTuple

import numpy as np

from fastmatch.kernels.costs.choices import Indices, U
from fastmatch.kernels.jit import inline, kernel
from fastmatch.model.inputs import Floats, Ints


class PricedLists(NamedTuple):
    """Each node that holds a candidate holds its cheapest, after the labels' prices are added."""

    starts: Ints  # (T + 1,): as in `fastmatch.model.candidates`
    nodes: Ints  # (m,)
    labels: Indices  # (m,)
    costs: Floats  # (m,)
    held: Ints  # (T,): each node's candidate, or -1
    owners: Ints  # (n_labels,): each label's node, or -1
    prices: Floats  # (n_labels,)
    distances: Floats  # (n_labels,): from the node being added; inf between two paths
    arrivals: Ints  # (n_labels,): the last candidate on the shortest path to each label
    places: Ints  # (n_labels,): in the heap; UNSEEN or SETTLED if not there
    heap: Ints  # the labels that are reached and owned, nearest first
    settled: Ints


UNSEEN, SETTLED = -1, -2


@inline
def _sift_up(state: PricedLists, place: int, label: int) -> None:
    heap, distance = state.heap, state.distances[U(label)]
    while place > 0 and state.distances[U(heap[U((place - 1) >> 1)])] > distance:
        heap[U(place)] = parent = heap[U((place - 1) >> 1)]
        state.places[U(parent)], place = place, (place - 1) >> 1
    heap[U(place)], state.places[U(label)] = label, place


@inline
def _pop(state: PricedLists, size: int) -> int:
    """The nearest label, from a heap that is left with `size` entries."""
    heap, nearest, place = state.heap, state.heap[0], 0
    while 2 * place + 1 < size:
        left = 2 * place + 1
        child = left + (state.distances[heap[U(left + 1)]] < state.distances[heap[U(left)]])
        if child == size:
            break
        heap[U(place)] = heap[U(child)]
        state.places[U(heap[U(place)])], place = place, child
    _sift_up(state, place, heap[U(size)])
    state.places[U(nearest)] = SETTLED
    return int(nearest)


@inline
def _shortest_path(state: PricedLists, node: int) -> tuple[int, int]:
    """To a free label, with the prices updated; -> its last candidate or -1, and the work."""
    distances, prices, places = state.distances, state.prices, state.places
    last, shortest, offset, size, n_settled, work = -1, np.inf, 0.0, 0, 0, 0
    while True:
        for c in range(state.starts[node], state.starts[node + 1]):
            label = U(state.labels[U(c)])
            through = offset + state.costs[U(c)] + prices[label]
            if through < min(shortest, distances[label]) and places[label] != SETTLED:
                if state.owners[label] < 0:
                    last, shortest = c, through
                    continue
                distances[label], state.arrivals[label] = through, c
                is_new = places[label] == UNSEEN
                _sift_up(state, size if is_new else places[label], np.int64(label))  # type: ignore[arg-type]
                size, work = size + is_new, work + 2
        work += 8 + (state.starts[node + 1] - state.starts[node]) // 3
        if size == 0 or distances[state.heap[0]] >= shortest:
            break
        size -= 1
        state.settled[n_settled] = nearest = _pop(state, size)
        node, n_settled = state.owners[nearest], n_settled + 1
        offset = distances[nearest] - state.costs[state.held[node]] - prices[nearest]
    for reached in state.settled[:n_settled]:
        prices[reached] += max(shortest - distances[reached], 0.0)
        distances[reached], places[reached] = np.inf, UNSEEN
    for reached in state.heap[:size]:
        distances[reached], places[reached] = np.inf, UNSEEN
    return last, work


@kernel
def augment_lists(state: PricedLists, first: int, quota: int) -> tuple[int, int]:
    """Add the nodes from `first` on, for about `quota` look-ups.

    Returns the next node, or -1 if inf forbids an assignment; and the work done.
    """
    work = 0
    for added in range(first, len(state.held)):
        if work >= quota:
            return added, work
        c, spent = _shortest_path(state, added)
        work += spent
        if c < 0:
            return -1, work
        while c >= 0:
            node = state.nodes[c]
            old, state.held[node], state.owners[state.labels[c]] = state.held[node], c, node
            c = state.arrivals[state.labels[old]] if old >= 0 else -1
    return len(state.held), work
