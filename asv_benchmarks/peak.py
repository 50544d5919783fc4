"""Dense JT4's inner loop against what this core can add and compare with no memory in the way."""

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from fastmatch.kernels.dense import tile
from fastmatch.kernels.dense.band import tetragram_step
from fastmatch.solvers.dense import aligned

from .solving import fastest

N_CHAINS = 3 * tile.LANES  # enough to hide latency, and few enough for the registers


@intrinsic
def add_and_min(_, count, value):
    """`count` rounds of x = min(x + value, value) in each of N_CHAINS vector registers."""

    def generate(context, builder, signature, arguments):
        add, step = tile.adder(builder, arguments[0]), tile.splat(builder, arguments[1])
        starts = [builder.fadd(step, step.type([float(k)] * tile.LANES)) for k in range(N_CHAINS)]
        slots = [cgutils.alloca_once_value(builder, start) for start in starts]
        with cgutils.for_range(builder, arguments[0]):
            for slot in slots:
                builder.store(tile.lesser(builder, add(builder.load(slot), step), step), slot)
        total = ir.DoubleType()(0)
        for slot in slots:
            for lane in range(tile.LANES):
                part = builder.extract_element(builder.load(slot), ir.IntType(32)(lane))
                total = builder.fadd(total, part)
        return total

    return numba.float64(count, value), generate


def track_share_of_peak():
    spin, rounds, n = numba.njit(lambda count, value: add_and_min(count, value)), 10**6, 64
    message, tables, out = aligned(n, n, n), aligned(3, n, n), aligned(n, n, n)
    message[:], tables[:] = np.random.default_rng(0).random((n, n, n)), 1.0
    step = fastest(lambda: tetragram_step(message, tables, np.zeros(n), out, 0, n), 30)
    peak = rounds * N_CHAINS * tile.LANES / fastest(lambda: spin(rounds, -1.0), 9)
    return n**4 / step / peak
