"""Looking up arcs, and what the two searches both need to know of a pair of graphs."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmatch.kernels.jit import inline
from fastmatch.model.graphs import Adjacency
from fastmatch.model.inputs import Floats, Ints


class Pair(NamedTuple):
    """A template and a scene. With `induced`, a scene edge that the template lacks counts."""

    template: Adjacency
    scene: Adjacency
    directed: bool
    induced: bool
    table: NDArray[np.int32]  # each scene arc by node and key, or -1; empty in a sparse scene
    scratch: Ints  # (4, the most parallel edges on either side); empty between simple graphs


@inline
def bisect(values: Ints | Floats, first: int, stop: int, value: float) -> int:
    """The first place in the sorted values[first:stop] that holds `value` or more."""
    count = stop - first
    while count > 0:
        half = count >> 1
        first += (count - half) * (values[first + half] < value)
        count = half
    return first


@inline
def find_arc(starts: Ints, keys: Ints, node: int, key: int) -> int:
    """The arc of `node` that has this key, or -1."""
    arc = bisect(keys, starts[node], starts[node + 1], key)
    return arc if arc < starts[node + 1] and keys[arc] == key else -1


@inline
def scene_arc(pair: Pair, node: int, key: int) -> int:
    """As `find_arc`, in the scene."""
    if len(pair.table):
        return int(pair.table[np.uint64(node), np.uint64(key)])
    return find_arc(pair.scene.starts, pair.scene.keys, node, key)


@inline
def rows_of(graph: Adjacency, arc: int) -> tuple[int, int]:
    """The first of an arc's rows of values, and how many parallel edges it stands for."""
    if len(graph.bundles):
        return graph.bundles[arc], graph.bundles[arc + 1] - graph.bundles[arc]
    return arc, 1


@inline
def draw(state: int, count: int) -> tuple[int, int]:
    """The next state of a linear congruential generator, and a number below `count`."""
    state = (state * 25214903917 + 11) & (2**48 - 1)
    return state, ((state >> 17) * count) >> 31


@inline
def scrambled(first: int, second: int) -> int:
    """A hash of two numbers, from 0 to 2**31."""
    mixed = (first * 2654435761 + second * 40503 + 1) & (2**31 - 1)
    mixed = ((mixed ^ mixed >> 15) * 739982445) & (2**31 - 1)
    return ((mixed ^ mixed >> 12) * 695872825) >> 8 & (2**31 - 1)
