"""A fine picture of the scene, in which one byte tells how far off the nearest node is.

It lets most wrong poses be dropped after a few look-ups with no branch among them.
"""

import math

import numpy as np

from fastmatch.kernels.geometry.layout import (
    FAR,
    GLANCE,
    LEVELS,
    Axes,
    Floats,
    Raster,
    Record,
    Trial,
    Vector,
)
from fastmatch.kernels.geometry.likelihood import density
from fastmatch.kernels.geometry.vectors import along, load, row, times
from fastmatch.kernels.jit import inline, inner, kernel


@inline
def _pixel(raster: Raster, x: int, y: int, z: int) -> int:
    mask, stride = raster.mask, raster.stride
    return (x & mask[0]) + (y & mask[1]) * stride[0] + (z & mask[2]) * stride[1]


@kernel
def fill_raster(nodes: Floats, dims: int, raster: Raster) -> None:
    """Clear the raster and stamp every node on it."""
    pixels, side = raster.pixels, int(raster.resolution)
    gain, depth = LEVELS / raster.resolution**2, dims - 2
    for at in range(len(pixels)):
        pixels[at] = FAR
    for node in range(len(nodes)):
        x, y, z = along(raster.offset, row(nodes, node), raster.resolution)
        x0, y0, z0 = int(x + 0.5) - side // 2, int(y + 0.5) - side // 2, int(z + 0.5) - side // 2
        for k in range(z0 * depth, (z0 + side - 1) * depth + 1):
            for j in range(y0, y0 + side):
                rest = (j + 0.5 - y) ** 2 + depth * (k + 0.5 - z) ** 2
                for i in range(x0, x0 + side):
                    pixel = np.uint64(_pixel(raster, i, j, k))
                    pixels[pixel] = min(int(gain * (rest + (i + 0.5 - x) ** 2)), pixels[pixel])


@inner
def prepare_glance(trial: Trial, dims: int, raster: Raster, base: Record) -> None:
    """Tabulate each witness's log likelihood ratio, and what a true pose nearly always reaches."""
    presence, blur = trial.presence, 1.0 / (12.0 * raster.resolution**2)
    miss, mean, spread = math.log(1.0 - presence), 0.0, 0.0
    base.glanced, base.bars[0], base.bars[1] = base.size, -math.inf, -math.inf
    for k in range(base.size, min(base.count, base.size + 2 * GLANCE)):
        variance = trial.variance * base.lever[k] + blur
        peak = math.log(1.0 - presence + presence * density(0.0, variance, dims))
        height, slope, scores = peak - miss, 0.45 / (variance * LEVELS), base.scores[k]
        top, floor, fall = np.float32(peak - 0.4 * slope), np.float32(miss), np.float32(slope)
        for pixel in range(FAR + 1):
            score = top - fall * np.float32(np.int32(pixel))
            scores[pixel] = score if score > floor else floor
        if height < 1.0:
            break
        gain = max(height - 0.45 * dims, 0.35 * height)
        mean += miss + presence * gain
        spread += presence * ((1.0 - presence) * gain * gain + min(0.1 * height * height, 0.8))
        block = (k - base.size) // GLANCE
        # Where the witnesses say little, a lenient bar would let every pose through.
        bar = max(mean - 1.4 * math.sqrt(spread), min(mean - 0.6 * math.sqrt(spread), block - 0.5))
        base.glanced, base.bars[block] = k + 1, min(bar, 2.0 + 3.0 * block)


@inline
def glance(raster: Raster, base: Record, centre: Vector, axes: Axes, scale: float) -> bool:
    """Whether a pose puts its first witnesses near enough to scene nodes to deserve a test."""
    origin, zoom = along(raster.offset, centre, raster.resolution), scale * raster.resolution
    width, height, depth = raster.size
    score, first, (cos, sin, _) = 0.0, base.size, times(axes[0], zoom)
    for block in range(2):
        for k in range(np.uint64(first), np.uint64(min(first + GLANCE, base.glanced))):
            u, v, w = load(base.local[k])
            x, y, z = origin[0] + u * cos - v * sin, origin[1] + u * sin + v * cos, 0.0
            if depth > 1:
                x, y, z = along(along(origin, axes[0], zoom * u), axes[1], zoom * v)
                x, y, z = along((x, y, z), axes[2], zoom * w)
            i, j, level = int(x), int(y), int(z)
            outside = (
                i | j | level | (width - 1 - i) | (height - 1 - j) | (depth - 1 - level)
            ) >> 63
            pixel = raster.pixels[np.uint64(_pixel(raster, i, j, level) & ~outside)]
            score += base.scores[k, pixel]
        if score < base.bars[block]:
            return False
        first += GLANCE
    return True
