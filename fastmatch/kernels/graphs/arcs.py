"""Looking up arcs, and what the two searches both need to know of a pair of graphs."""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from fastmatch.kernels.jit import inline
from fastmatch.model.graphs import Adjacency
from fastmatch.model.inputs import Floats, Ints

#: Numba compiles a function once more for each literal that it is passed. These are not literals.
ZERO: Any = np.int64(0)
NOBODY: Any = np.int64(-1)


class Pair(NamedTuple):
    """A template and a scene. With `induced`, a scene edge that the template lacks counts."""

    template: Adjacency
    scene: Adjacency
    directed: bool
    induced: bool
    table: NDArray[np.int32]  # each scene arc by node and key, or -1; empty in a sparse scene
    scratch: Ints  # (4, the most parallel edges on either side); empty between simple graphs


@intrinsic
def prefetch(_, array, index):  # type: ignore[no-untyped-def]
    """Start loading `array.flat[index]` into the cache. Any index is safe."""

    def emit(context, builder, _, args):  # type: ignore[no-untyped-def]
        place = builder.gep(context.make_array(array)(context, builder, args[0]).data, args[1:])
        values = [
            builder.bitcast(place, ir.IntType(8).as_pointer()),
            *map(ir.IntType(32), (0, 3, 1)),
        ]
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in values])
        builder.call(builder.module.declare_intrinsic("llvm.prefetch", kind.args[:1], kind), values)

    return types.void(array, types.int64), emit


@inline
def prefetch_row(graph: Adjacency, node: int) -> None:
    """In a large graph, most of the time goes to waiting for the arcs of one node after another."""
    for arc in (graph.starts[node], graph.starts[node + 1] - 1):
        prefetch(graph.keys, arc)
        prefetch(graph.arc_labels, arc)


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
