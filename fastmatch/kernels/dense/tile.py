"""The innermost tile of a min-plus product, held in vector registers.

LLVM will not vectorise a running minimum of floats without assuming that there is no infinity, and
our costs have them. So the tile is written with explicit vectors.
"""

from typing import Any

import numba
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_FEATURES = numba.config.CPU_FEATURES
_FEATURES = binding.get_host_cpu_features().flatten() if _FEATURES is None else _FEATURES
_WIDE, _FUSED = "+avx512f" in _FEATURES, "+fma" in _FEATURES

# A tile's sums and one row of operands must fit the registers: 32 with AVX-512, else 16.
LANES = 8 if _WIDE else 4
ROWS = 4
VECTORS = 4 if _WIDE else 2

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


def splat(builder: Any, value: Any) -> Any:
    single = builder.insert_element(_VECTOR(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(single, single, ir.VectorType(ir.IntType(32), LANES)(None))


def lesser(builder: Any, x: Any, y: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", x, y), x, y)


def adder(builder: Any, count: Any) -> Any:
    """A function that adds two vectors; `count` is any integer above 0 that LLVM cannot know.

    x * 1 + y is exactly x + y, and on AMD's cores it runs on the multipliers, which leaves the
    adders free for the minima. The 1 is count / count, since a constant would be folded away.
    """
    if not _FUSED:
        return builder.fadd
    count = builder.sitofp(count, ir.DoubleType())
    one = splat(builder, builder.fdiv(count, count))
    kind = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
    fused = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fma.v{LANES}f64")
    return lambda x, y: builder.call(fused, [x, one, y])


def prefetch(builder: Any, pointer: Any, offset: Any, *, to_write: bool) -> None:
    """Ask for the cache line at `offset` bytes from `pointer`. Any address is harmless."""
    word, address = ir.IntType(32), builder.bitcast(pointer, cgutils.voidptr_t)
    kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
    function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
    builder.call(function, [builder.gep(address, [offset]), word(int(to_write)), word(2), word(1)])


def _tile(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    def cell(argument: int, *index: Any) -> Any:
        kind = signature.args[argument]
        array = context.make_array(kind)(context, builder, arguments[argument])
        return cgutils.get_item_pointer(context, builder, kind, array, index, wraparound=False)

    def vector(argument: int, *index: Any) -> Any:
        return builder.bitcast(cell(argument, *index), _VECTOR.as_pointer())

    message, far, near, extra, out = range(5)
    first_row, last_row, first_column = cgutils.unpack_tuple(builder, arguments[5])
    index = first_row.type
    rows = [builder.add(first_row, index(r)) for r in range(ROWS)]
    rows = [builder.select(builder.icmp_signed("<", c, last_row), c, last_row) for c in rows]
    n_vectors = signature.args[6].literal_value
    columns = [builder.add(first_column, index(v * LANES)) for v in range(n_vectors)]
    infinite = _VECTOR([float("inf")] * LANES)
    best = [[cgutils.alloca_once_value(builder, infinite) for _ in columns] for _ in rows]

    source = context.make_array(signature.args[message])(context, builder, arguments[message])
    n_eliminated = builder.extract_value(source.shape, 0)
    # A strided `out` means one of a stack of products. It and the next message are then accessed
    # down columns, which the processor does not foresee. A lone product has no next message.
    is_stacked = signature.args[out].layout != "C"
    next_message = builder.mul(source.nitems, source.itemsize)
    for c in rows if is_stacked else ():
        for d in columns:
            prefetch(builder, cell(out, c, d), index(0), to_write=True)
    add = adder(builder, n_eliminated)
    with cgutils.for_range(builder, n_eliminated) as loop:
        if is_stacked:
            prefetch(builder, cell(message, loop.index, first_row), next_message, to_write=False)
        right = [builder.load(vector(far, loop.index, d), align=8) for d in columns]
        for c, slots in zip(rows, best, strict=True):
            left = splat(builder, builder.load(cell(message, loop.index, c)))
            for operand, slot in zip(right, slots, strict=True):
                builder.store(lesser(builder, builder.load(slot), add(left, operand)), slot)

    for c, slots in zip(rows, best, strict=True):
        for d, slot in zip(columns, slots, strict=True):
            total = builder.fadd(builder.load(slot), builder.load(vector(near, c, d), align=8))
            total = builder.fadd(total, builder.load(vector(extra, d), align=8))
            builder.store(total, vector(out, c, d), align=8)
    return context.get_dummy_value()


@intrinsic(prefer_literal=True)  # type: ignore[untyped-decorator]
def min_plus_tile(
    _: Any, message: Any, far: Any, near: Any, extra: Any, out: Any, corner: Any, n_vectors: Any
) -> Any:
    """out[c, d] = near[c, d] + extra[d] + min over a of message[a, c] + far[a, d].

    `corner` is the first c, the last c that exists, and the first d. The tile has ROWS rows, of
    which any past the last repeat it, and `n_vectors` (a constant) vectors of columns.
    """
    return types.void(message, far, near, extra, out, corner, n_vectors), _tile
