"""Picking the few cheap entries out of a long row, a block at a time."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from fastmatch.kernels.costs.protocol import BLOCK


@intrinsic  # type: ignore[untyped-decorator]
def bits_below(_: Any, values: Any, start: Any, limit: Any) -> Any:
    """An integer whose bit n says whether values[start + n] < limit, for a BLOCK of values."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        block, index = ir.VectorType(ir.DoubleType(), BLOCK), ir.IntType(32)
        data = context.make_array(values)(context, builder, arguments[0]).data
        pointer = builder.bitcast(builder.gep(data, [arguments[1]]), block.as_pointer())
        single = builder.insert_element(block(ir.Undefined), arguments[2], index(0))
        limits = builder.shuffle_vector(single, single, ir.VectorType(index, BLOCK)(None))
        below = builder.fcmp_ordered("<", builder.load(pointer, align=8), limits)
        return builder.bitcast(below, ir.IntType(BLOCK))

    return types.int64(values, types.int64, types.float64), generate
