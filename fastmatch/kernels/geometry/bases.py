"""Choosing a base: the two or three template nodes whose partners fix a pose."""

import math

from fastmatch.kernels.geometry.grid import keep_smallest
from fastmatch.kernels.geometry.layout import (
    HALF_LENGTH,
    PINNED,
    SEGMENT_WIDTH,
    SETTLED,
    WITNESSES,
    Axes,
    Floats,
    Ints,
    Model,
    Record,
    Vector,
)
from fastmatch.kernels.geometry.pose import direction
from fastmatch.kernels.geometry.vectors import (
    along,
    cross,
    dot,
    frame,
    minus,
    row,
    squared_distance,
    store,
    times,
)
from fastmatch.kernels.jit import inline, inner, kernel

#: Pairs already tried are remembered in a table of this many entries, after one for each node.
PAIR_SLOTS = 1021


@inline
def _jitter(node: int, draw: int) -> float:
    """A repeatable number from 0 to 1."""
    mixed = (node * 7919 + draw * 104729 + 12345) & 0xFFFFF
    return ((mixed * mixed * 40503 + mixed * 9973) >> 8 & 0xFFFF) / 65536.0


@inline
def _pair_slot(count: int, first: int, second: int) -> int:
    return count + (max(first, second) * 45 + min(first, second)) % PAIR_SLOTS


@inner
def _companion(
    model: Model, template: Floats, uses: Floats, first: int, second: int, length: float
) -> int:
    """A little-used node about `length` from `first`, and off its line to `second`, if another."""
    start = row(template, first)
    side = minus(row(template, second), start)
    best, least = first, math.inf
    for node in range(len(template)):
        arm = minus(row(template, node), start)
        distance = math.sqrt(dot(arm, arm)) + 1e-9 * length
        cost = max(distance / length, length / distance) + 0.4 * uses[node]
        cost += 4.0 * uses[_pair_slot(len(template), first, node)]
        if second != first:
            normal = cross(arm, side)
            cost += 0.7 / math.sqrt(
                dot(normal, normal) / (dot(side, side) * length**2 + 1e-300) + 1e-3
            )
        elif model.first_label == SEGMENT_WIDTH:
            cost += 3.0 * dot(direction(template, first), direction(template, node)) ** 4
        if cost < least and node != first and node != second:
            best, least = node, cost
    return best


@inline
def base_frame(
    model: Model, nodes: Floats, first: int, second: int, third: int, sign: float
) -> tuple[Vector, Axes]:
    """The centre and axes of a base. For segments, `sign` says which way the first one runs."""
    start = row(nodes, first)
    side, other = minus(row(nodes, second), start), minus(row(nodes, third), start)
    centre = along(start, along(side, other, 1.0), 0.5 if third == first else 1.0 / 3.0)
    if model.first_label == SEGMENT_WIDTH and sign != 0.0:
        side, other = times(direction(nodes, first), sign), times(side, model.dims - 2.0)
    return centre, frame(side, other)


@inner
def _list_witnesses(model: Model, template: Floats, base: Record) -> None:
    """After the base itself, the nodes whose places it predicts best."""
    first, second, third = base.nodes[0], base.nodes[1], base.nodes[2]
    centre, axes = base_frame(model, template, first, second, third, base.sign)
    height = dot(minus(row(template, third), row(template, first)), axes[1])
    swing = (2.0 if model.min_scale < model.max_scale else 1.2) / (base.sides[0] ** 2 + 1e-30)
    roll = 0.6 * (base.size - 2) / (height * height + 1e-4 * base.sides[0] ** 2 + 1e-30)
    nodes, levers, count = base.nodes, base.lever, base.size
    for k in range(count):
        levers[k] = 0.0
    for node in range(len(template)):
        arm = minus(row(template, node), centre)
        lever = 1.5 + swing * dot(arm, arm) + roll * (dot(arm, arm) - dot(arm, axes[0]) ** 2)
        if node in (first, second, third) or (count == WITNESSES and lever >= levers[count - 1]):
            continue
        count = min(count + 1, WITNESSES)
        place = keep_smallest(levers[:count], lever)
        for k in range(count - 1, place, -1):
            nodes[k] = nodes[k - 1]
        nodes[place] = node
    for k in range(count):
        arm = minus(row(template, nodes[k]), centre)
        store(base.local[k], (dot(arm, axes[0]), dot(arm, axes[1]), dot(arm, axes[2])))
    for k in range(3):
        store(base.axes[k], axes[k])
    store(base.centre, centre)
    base.count = count


@kernel
def choose_base(
    model: Model,
    template: Floats,
    pairs: Ints,
    uses: Floats,
    draw: int,
    length: float,
    outermost: bool,
    state: Record,
) -> None:
    """Fill the state's base with little-used nodes about `length` apart, and count them in `uses`.

    The first is a pinned node if there is one, or else at the rim if `outermost`.
    """
    base, pinned, first, least = state[0].base, pairs[PINNED], 0, math.inf
    for node in range(len(template)):
        cost = uses[node] + _jitter(node, draw) - 1e6 * (pinned[node] >= 0)
        if cost < least:
            first, least = node, cost
    if outermost and pinned[first] < 0:
        first = _companion(model, template, uses, first, first, length)
    second, third = _companion(model, template, uses, first, first, length), first
    base.sides[0] = math.sqrt(squared_distance(row(template, first), row(template, second)))
    base.size, base.sign, base.cursor, base.poses, base.cut = 2, 0.0, 0, 0, 0
    if model.first_label == SEGMENT_WIDTH:
        base.sign = 1.0 * (template[first, HALF_LENGTH] > 0.0)
    elif model.dims == 3:
        third = _companion(model, template, uses, first, second, base.sides[0] + 1e-9 * length)
        base.size = 3
        uses[third] += 1.0
    base.sides[1] = math.sqrt(squared_distance(row(template, first), row(template, third)))
    base.sides[2] = math.sqrt(squared_distance(row(template, second), row(template, third)))
    base.nodes[0], base.nodes[1], base.nodes[2] = first, second, third
    for k in range(3):
        base.pins[k], base.settled[k] = pinned[base.nodes[k]], pairs[SETTLED, base.nodes[k]]
    uses[first] += 1.0
    uses[second] += 1.0
    uses[_pair_slot(len(template), first, second)] += 1.0
    _list_witnesses(model, template, base)
