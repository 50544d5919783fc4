"""One side of a match: as the caller gave it, and as the kernels read it."""

import math
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np

from fastmatch.kernels.geometry import tree as trees
from fastmatch.kernels.geometry.nodes import Features, Nodes, Points, Segments
from fastmatch.kernels.geometry.raster import FAR, REACH, Raster, paint
from fastmatch.matching.geometry.clutter import segment_densities
from fastmatch.matching.geometry.features import Codebook
from fastmatch.model import limits
from fastmatch.model.features import Columns
from fastmatch.model.inputs import Floats, Ints
from fastmatch.model.transform import Transform

BYTES_PER_NODE = 200
"""What the index and one search's buffers take, as a rule."""
PIXEL = 2.5
"""The side of a raster's pixel, in standard deviations of the noise."""
PIXELS_PER_NODE, LEAST_PIXELS, KEPT_PIXELS = 60, 2**21, 2**26
UNEVEN = 4.0
NO_FEATURES = Features(np.empty((0, 0)), 0)


class Side:
    """The points or segments of a template or scene. On the sky, they are unit vectors."""

    def __init__(
        self, shapes: Floats, names: Sequence[Hashable] | None, columns: Columns, sky: bool = False
    ) -> None:
        self.shapes, self.names, self.columns, self.sky = shapes, names, columns, sky
        self.count, self.dims = len(shapes), 2 if sky else shapes.shape[-1]
        self.segments = shapes.ndim == 3
        self._index: Index | None = None

    def index(self) -> "Index":
        """Built on first use. There must be at least one node."""
        if self._index is None:
            self._index = Index(self)
        return self._index

    def subset(self, rows: Ints) -> "Side":
        columns = {key: column[rows] for key, column in self.columns.items()}
        return Side(self.shapes[rows], None, columns, self.sky)


class Index:
    """A side in a k-d tree's order, about its own `centre`, and in a `unit` of its median spacing.

    `order` gives the caller's row for each of the tree's, and -1 for -1. `densest` and `sparsest`
    are the extremes of the spacing, and `strata` its rough values with their shares, ascending.
    """

    def __init__(self, side: Side) -> None:
        self.count, self.dims, count = side.count, side.dims, side.count
        if count * BYTES_PER_NODE > limits.MEMORY_LIMIT:
            advice = f"About {limits.MEMORY_LIMIT // BYTES_PER_NODE:,} nodes would fit: split it."
            limits.require_memory(count * BYTES_PER_NODE, f"A set of {count:,} nodes", advice)
        depth, self.order = (
            ((count - 1) // trees.LEAF_SIZE).bit_length(),
            np.empty(count + 1, np.int32),
        )
        arrays = np.empty((count, 3)), np.empty((4 << depth, 3)), np.empty(count, np.float32)
        tree = trees.Tree(*arrays, depth, side.dims, float(side.sky))
        centres = side.shapes.mean(axis=1) if side.segments else side.shapes
        measures = trees.build(centres, tree, self.order, np.empty(trees.N_LANES * trees.LEAF_SIZE))
        self.unit, self.centre = measures[0], measures[1:4]
        self.densest, self.sparsest, self.diagonal, self.resolution = measures[4:]
        self.tree, self.order[-1] = tree._replace(sphere=1 / self.unit) if side.sky else tree, -1
        self.strata = [(1.0, 1.0)] if self.sparsest < UNEVEN * self.densest else self._strata()
        self.codebook = Codebook(side.columns) if side.columns else None
        self._halves = None
        if side.segments:
            self._halves = np.zeros((count, 3))
            self._halves[:, : side.dims] = (side.shapes[:, 0] - centres)[
                self.order[:-1]
            ] / self.unit
        self._rasters: dict[float, Raster] = {}

    def _strata(self) -> list[tuple[float, float]]:
        spacings = self.tree.spacing[:: 1 + self.count // 1000].clip(self.densest, self.sparsest)
        powers, counts = np.unique(np.rint(np.log(spacings) / math.log(UNEVEN)), return_counts=True)
        return list(zip((UNEVEN**powers).tolist(), (counts / len(spacings)).tolist(), strict=True))

    def nodes(self, codebook: Codebook | None, columns: Columns) -> Nodes:
        """What the kernels read, with features in the scene's codes."""
        features = NO_FEATURES
        if codebook:
            table = codebook.scene if codebook is self.codebook else codebook.encode(columns)
            features = Features(np.ascontiguousarray(table[self.order[:-1]]), len(codebook.codes))
        if self._halves is None:
            return Points(self.tree, features)
        return Segments(self.tree, features, self._halves, self._chance)

    def ends(self) -> Floats:
        """The points, or both ends of each segment in turn."""
        if self._halves is None:
            return self.tree.points
        return np.hstack(
            [self.tree.points + self._halves, self.tree.points - self._halves]
        ).reshape(-1, 3)

    @cached_property
    def _chance(self) -> Floats:
        assert self._halves is not None
        return segment_densities(self.tree.points, self._halves, self.dims)

    @cached_property
    def rows(self) -> Ints:
        """The inverse of `order`."""
        return self.order[:-1].argsort()

    @cached_property
    def radius(self) -> float:
        """The median distance from the median place, which a stray node does not move."""
        points = self.tree.points[:: 1 + self.count // 1000]
        return float(np.median(np.linalg.norm(points - np.median(points, axis=0), axis=1))) or 1.0

    def raster(self, noise: float) -> Raster:
        """One whose pixels suit this noise, unless so many would crowd the table by wrapping."""
        if self._halves is not None:  # segments are verified in the tree
            return Raster(np.empty(1, np.uint8), (1, 1, 1), 1e9, 0.0)
        axes, thickness = (3, REACH / 2) if self.tree.sphere else (self.dims, 1)
        most = PIXELS_PER_NODE * self.count
        most = 1 << max(LEAST_PIXELS, min(8 * most, 4 * LEAST_PIXELS), most).bit_length() - 1
        finest = (most / (self.count * thickness)) ** (1 / self.dims) / self.strata[0][0]
        resolution = min(1 / (PIXEL * max(noise, 1e-3 * self.densest)), finest)
        if (raster := self._rasters.get(resolution)) is None:
            (low, high), spans, sides = self.tree.boxes[2:4].tolist(), [1, 1, 1], [1, 1, 1]
            for k in range(axes):
                spans[k] = int((high[k] - low[k]) * resolution + REACH)
                sides[k] = 1 << spans[k].bit_length()
            folded = 0.0
            while (size := math.prod(sides)) > most:
                sides[sides.index(max(sides))] //= 2
                folded = 1 / math.prod(map(min, sides, spans)) - 1 / math.prod(spans)
            phantoms = self.count * folded * resolution**self.dims * thickness
            shape = sides[0], sides[1], sides[2]
            raster = Raster(np.empty(size, np.uint8), shape, resolution, phantoms)
            raster.squares.fill(FAR)
            paint(self.tree.points, raster)
            kept = self._rasters  # never changed in place, as threads share it
            if kept and sum(one.squares.size for one in kept.values()) > KEPT_PIXELS:
                kept = {}
            self._rasters = {**kept, resolution: raster}
        return raster


def unsorted(nodes: Any, points: Floats, stretch: float = 1.0, **changes: Any) -> Nodes:
    """The nodes at other places, in a tree of one leaf."""
    spacing, everywhere = nodes.tree.spacing * stretch, np.array([[-1e100] * 3, [1e100] * 3] * 2)
    tree = nodes.tree._replace(points=points, boxes=everywhere, spacing=spacing, depth=0, **changes)
    return cast(Nodes, nodes._replace(tree=tree))


def moved(nodes: Nodes, matrix: Floats) -> Nodes:
    """The nodes under a homogeneous matrix."""
    move, points = Transform(matrix), nodes.tree.points
    if isinstance(nodes, Segments):
        nodes = nodes._replace(
            halves=(move(points + nodes.halves) - move(points - nodes.halves)) / 2
        )
    return unsorted(nodes, move(points), float(move(points).std(0).sum() / points.std(0).sum()))
