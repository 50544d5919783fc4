"""One side of a match as the caller gave it, and the same sorted into a grid."""

import math
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fastmatch.kernels.geometry.grid import NEIGHBOUR, SAMPLES, fill_grid, survey
from fastmatch.kernels.geometry.layout import (
    BLOCK,
    DIRECTION,
    HALF_LENGTH,
    POINT_WIDTH,
    SEGMENT_WIDTH,
    Grid,
    Raster,
    Vector,
)
from fastmatch.kernels.geometry.raster import fill_raster
from fastmatch.matching.geometry.features import Codebook
from fastmatch.model import limits
from fastmatch.model.features import Columns
from fastmatch.model.inputs import Floats, Ints

#: The volume of the unit ball.
BALL = {2: math.pi, 3: 4 / 3 * math.pi}
#: Past this many cells for each node, cell numbers wrap round.
CELLS_PER_NODE = 12
#: Spacings that differ by this factor need different grids.
UNEVEN = 4
#: What the index and one search's buffers take, as a rule.
BYTES_PER_NODE = 200
#: The raster's pixels to the unit, by dimension, and the numbers past which they wrap round.
RESOLUTION, PIXELS_PER_NODE, MAX_PIXELS = {2: 8.0, 3: 4.0}, 512, 2**28
#: The midpoints of segments are too unsure for a raster to help.
NO_RASTER = Raster(np.zeros(1, np.uint8), (0.0, 0.0, 0.0), (1, 1, 1), (0, 0, 0), (0, 0), 1.0)


class Extent(NamedTuple):
    """Where some nodes lie. `spacing` is the side of the cell that typically holds one."""

    low: list[float]
    high: list[float]
    spacing: float
    diagonal: float


class Side:
    """The points or segments of a template or scene, with their names and features."""

    def __init__(self, shapes: Floats, names: Sequence[Hashable] | None, columns: Columns) -> None:
        self.shapes, self.names, self.columns = shapes, names, columns
        self.segments = shapes.ndim == 3
        self.centres: Floats = shapes.mean(axis=1) if self.segments else shapes
        self.count, self.dims = self.centres.shape
        self._extent: Extent | None = None
        self._pixel: float | None = None
        self._indexes: dict[int, Index] = {}

    def extent(self) -> Extent:
        """Measured on first use. There must be at least one node."""
        if self._extent is None:
            self._extent = self._measure()
        return self._extent

    def _measure(self) -> Extent:
        box = np.zeros((2, 3))
        reach = math.sqrt(survey(self.centres, box, np.empty(NEIGHBOUR + SAMPLES)))
        low, high = box.tolist()
        diagonal = math.dist(low, high)
        spacing = reach * (BALL[self.dims] / NEIGHBOUR) ** (1 / self.dims)
        if self.segments:  # segments that share a midpoint still have a size
            spacing = max(spacing, 0.02 * float(np.median(np.ptp(self.shapes, axis=1))))
        return Extent(low, high, max(spacing, 1e-15 * diagonal) or 1.0, diagonal)

    def pixel(self) -> float:
        """The step of the grid on which the coordinates lie, or 0 if they lie on none."""
        if self._pixel is None:
            gaps = np.diff(np.sort(self.centres[:1000], axis=0), axis=0)
            gaps = gaps[gaps > 1e-7 * self.extent().spacing]
            steps = gaps / gaps.min(initial=math.inf)
            on_grid = len(gaps) and abs(steps - steps.round()).max() < 1e-3
            self._pixel = float(gaps.min()) if on_grid else 0.0
        return self._pixel

    def index(self, zoom: int = 0) -> "Index":
        """The grid of these nodes in cells of 2**zoom spacings, built on first use."""
        if zoom not in self._indexes:
            self._indexes[zoom] = _build_index(self, self.extent().spacing * 2.0**zoom)
        return self._indexes[zoom]

    def table(self, unit: float, features: Floats | None, order: Ints | slice) -> Floats:
        """The kernels' table of these nodes, but for the positions and weights."""
        width = SEGMENT_WIDTH if self.segments else POINT_WIDTH
        table = np.zeros((self.count, width + (0 if features is None else features.shape[1])))
        if self.segments:
            spans = (self.shapes[order, 1] - self.shapes[order, 0]) / unit
            lengths = np.linalg.norm(spans, axis=1)
            spans[lengths == 0, 0] = 1.0
            spans /= np.where(lengths == 0, 1.0, lengths)[:, None]
            table[:, DIRECTION : DIRECTION + self.dims], table[:, HALF_LENGTH] = spans, lengths / 2
        if features is not None:
            table[:, width:] = features[order]
        return table


class Index(NamedTuple):
    """A scene ready for searching. `order` maps grid rows to the caller's, and -1 to -1."""

    grid: Grid
    raster: Raster
    order: Ints
    origin: Vector
    unit: float
    codebook: Codebook | None


def origin_of(side: Side, extent: Extent) -> Vector:
    """The low corner, unless a stray node puts that so far off that precision would be lost."""
    x, y, z = extent.low
    if extent.diagonal > 1e6 * extent.spacing:
        x, y, z = [*np.median(side.centres, axis=0).tolist(), 0.0][:3]
    return x, y, z


def _build_index(side: Side, unit: float) -> Index:
    if side.count * BYTES_PER_NODE > limits.MEMORY_LIMIT:
        advice = (
            f"About {limits.MEMORY_LIMIT // BYTES_PER_NODE:,} nodes would fit: split the scene."
        )
        limits.require_memory(
            side.count * BYTES_PER_NODE, f"A scene of {side.count:,} nodes", advice
        )
    extent = side.extent()
    origin = origin_of(side, extent)
    low, high = _from(origin, unit, extent.low), _from(origin, unit, extent.high)
    x, y, z = _wrapped(
        [high[0] - low[0], high[1] - low[1], high[2] - low[2]], CELLS_PER_NODE * side.count + 64
    )
    mask, starts = (x - 1, y - 1, z - 1), np.zeros(x * y * z + 1, dtype=np.uint32)
    order = np.empty(side.count + 1, dtype=np.int64)
    order[-1] = -1
    columns = np.zeros((3, side.count + BLOCK))
    grid = Grid(np.empty((side.count, POINT_WIDTH)), columns, starts, low, high, mask)
    fill_grid(side.centres, origin, unit, grid, order)
    codebook = Codebook(side.columns) if side.columns else None
    if codebook or side.segments:
        nodes = side.table(unit, codebook.scene if codebook else None, order[:-1])
        nodes[:, :POINT_WIDTH] = grid.nodes
        grid = grid._replace(nodes=nodes)
    raster = NO_RASTER if side.segments else _build_raster(grid, side.dims)
    return Index(grid, raster, order, origin, unit, codebook)


def _wrapped(lengths: list[float], limit: int) -> list[int]:
    """Powers of two above the lengths, the largest halved until their product is within limit."""
    sides = [1 << int(length).bit_length() for length in lengths]
    while math.prod(sides) > limit:
        sides[sides.index(max(sides))] //= 2
    return sides


def _build_raster(grid: Grid, dims: int) -> Raster:
    resolution, low, high = RESOLUTION[dims], grid.low, grid.high
    # The margin of 1.5 units keeps the first pixel, which stands for all that is outside, FAR.
    x, y, z = [int((high[k] - low[k] + 2.5) * resolution) for k in range(3)]
    offset = (1.5 - low[0]) * resolution, (1.5 - low[1]) * resolution, (1.5 - low[2]) * resolution
    size, mask = (x, y, z := z if dims == 3 else 1), (-1, -1, -1)
    if x * y * z > (limit := min(PIXELS_PER_NODE * len(grid.nodes) + 65536, MAX_PIXELS)):
        x, y, z = _wrapped([x - 1, y - 1, z - 1], limit)
        mask = x - 1, y - 1, z - 1
    raster = Raster(np.empty(x * y * z, np.uint8), offset, size, mask, (x, x * y), resolution)
    fill_raster(grid.nodes, dims, raster)
    return raster


def _from(origin: Vector, unit: float, corner: list[float]) -> Vector:
    x, y, z = corner
    return (x - origin[0]) / unit, (y - origin[1]) / unit, (z - origin[2]) / unit


def zooms(template: Side, scene: Side, scale: float | None) -> Iterator[int]:
    """The grids to search in turn; `scale` is None if it is not fixed.

    One serves unless the scene is very uneven. A template much denser than most of the scene gets
    a finer grid. One that may lie in the emptiness between dense clusters gets a coarser one too.
    """
    extent, own = scene.extent(), template.extent().spacing * (scale or math.inf)
    if own < extent.spacing / UNEVEN**2:
        yield round(
            math.log2(max(2 * own, 1e-15 * extent.diagonal, 1e-6 * extent.spacing) / extent.spacing)
        )
        return
    yield 0
    sides = [(extent.high[axis] - extent.low[axis]) / extent.spacing for axis in range(scene.dims)]
    sparse = min(own / extent.spacing, (math.prod(sides) / scene.count) ** (1 / scene.dims))
    if sparse > UNEVEN:
        yield round(math.log2(sparse))
