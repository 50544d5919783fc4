"""The order in which template nodes are placed: cycles close early, since they prune."""

from typing import NamedTuple

import numpy as np

from fastmatch.kernels.graphs.arcs import ZERO
from fastmatch.kernels.jit import inner, kernel
from fastmatch.model.inputs import Ints

#: Nodes looked at for one choice, so that planning stays linear in a huge template.
HORIZON = 512
#: The first nodes are worth the search for a clique.
OPENING = 8


class Plan(NamedTuple):
    """Rows of one (7, n_template) array."""

    order: Ints  # the nodes planned so far, followed by their neighbours: the frontier
    rank: Ints  # a node's place in the order; -1 until it is planned
    links: Ints  # planned neighbours
    joined: Ints  # how many nodes were planned when it joined the frontier
    queue: Ints
    parent: Ints
    visit: Ints


@kernel
def fill_plan(starts: Ints, keys: Ints, preference: Ints, n_first: int, rows: Ints) -> None:
    """Write an order to rows[0] and each node's place in it to rows[1].

    `preference` lists all nodes, most selective first. Its first `n_first` open the order, and it
    breaks ties and starts each further component.
    """
    plan = Plan(rows[0], rows[1], rows[2], rows[3], rows[4], rows[5], rows[6])
    n_nodes = len(preference)
    for node in range(n_nodes):
        plan.rank[node], plan.links[node], plan.visit[node] = -1, 0, -1
    size = root = ZERO
    has_cycles = True
    for depth in range(n_nodes):
        if depth < n_first or depth == size:
            while plan.rank[preference[root]] >= 0:
                root += 1
            node, has_cycles = preference[root], True
            if plan.links[node] == 0:
                plan.order[size] = node
                size += 1
        else:
            node = _most_linked(starts, keys, plan, depth, size)
            if has_cycles and plan.links[node] == 1 and not _in_triangle(starts, keys, plan, node):
                ear = _shortest_ear(starts, keys, plan, depth, size)
                has_cycles = ear >= 0
                node = ear if has_cycles else node
        size = _append(starts, keys, plan, node, depth, size)


@inner
def _append(starts: Ints, keys: Ints, plan: Plan, node: int, depth: int, size: int) -> int:
    """Move `node` from the frontier to the order; return where the frontier now ends."""
    place = size - 1
    while plan.order[place] != node:
        place -= 1
    plan.order[place] = plan.order[depth]
    plan.order[depth] = node
    plan.rank[node] = depth
    for arc in range(starts[node], starts[node + 1]):
        other = keys[arc] >> 1
        if plan.rank[other] < 0 and (arc == starts[node] or keys[arc - 1] >> 1 != other):
            if plan.links[other] == 0:
                plan.order[size], plan.joined[other] = other, depth
                size += 1
            plan.links[other] += 1
    return size


@inner
def _most_linked(starts: Ints, keys: Ints, plan: Plan, depth: int, size: int) -> int:
    """Ties go to cliques, then to all but leaves, then to the newest branch, then to hubs."""
    best, best_merit = -1, (-1, 0, 0, 0)
    for place in range(max(depth, size - HORIZON), size):
        node = plan.order[place]
        degree = starts[node + 1] - starts[node]
        closes = np.int64(degree > 1)
        if depth < OPENING:
            for arc in range(starts[node], starts[node + 1]):
                other = keys[arc] >> 1
                closes += (plan.rank[other] < 0) * plan.links[other] ** 2
        merit = (plan.links[node], int(closes), plan.joined[node], degree)
        if merit > best_merit:
            best, best_merit = node, merit
    return best


@inner
def _shortest_ear(starts: Ints, keys: Ints, plan: Plan, depth: int, size: int) -> int:
    """The frontier node that leads soonest to a cycle, by breadth-first search; -1 if none does."""
    tail = min(size - depth, HORIZON)
    for place in range(tail):
        node = plan.order[size - 1 - place]
        plan.queue[place], plan.parent[node], plan.visit[node] = node, -1, depth
    head = 0
    while head < min(tail, 2 * HORIZON):
        node = plan.queue[head]
        head += 1
        for arc in range(starts[node], starts[node + 1]):
            other = keys[arc] >> 1
            if plan.rank[other] >= 0 or other == node or other == plan.parent[node]:
                continue
            if plan.visit[other] != depth:
                plan.queue[tail], plan.parent[other], plan.visit[other] = other, node, depth
                tail += 1
            elif plan.parent[other] != node:
                while plan.parent[node] >= 0:
                    node = plan.parent[node]
                return int(node)
    return -1


@inner
def _in_triangle(starts: Ints, keys: Ints, plan: Plan, node: int) -> bool:
    """Whether a frontier node has a neighbour in the frontier."""
    found = False
    for arc in range(starts[node], starts[node + 1]):
        other = keys[arc] >> 1
        found |= other != node and plan.rank[other] < 0 and plan.links[other] > 0
    return found
