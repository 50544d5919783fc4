"""One call's template and scene in the kernels' units, with its buffers and its budget."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from fastmatch.kernels.geometry import layout
from fastmatch.kernels.geometry.grid import write_places
from fastmatch.kernels.geometry.likelihood import weigh_features
from fastmatch.kernels.geometry.scan import QUOTA
from fastmatch.matching.geometry.options import Options
from fastmatch.matching.geometry.scene import Side, origin_of
from fastmatch.matching.geometry.schedule import Shape
from fastmatch.model.inputs import Floats, Ints
from fastmatch.model.limits import Deadline

#: The default budget of work: some seconds, and more for each scene node.
BUDGET, BUDGET_PER_NODE = 2_500_000_000, 3000
#: Noise is taken to be at least this many spacings, so that no evidence is infinite.
MIN_NOISE = 3e-4
#: An unknown scale is sought from where the template's spacing is this share of the scene's...
DENSEST = 0.125
#: ...to where the template is this many times as wide as the scene.
WIDEST = 3.0
#: Seeds that one call of the scanning kernel can return.
SEEDS = 32
#: This many scene nodes show how common a node's features are, unless there are many features.
SAMPLE, FEW_FEATURES = 2048, 6

Range = tuple[float, float]


class Job(NamedTuple):
    """What is to be searched for, and where."""

    template: Side
    scene: Side
    options: Options
    known: Ints | None
    deadline: Deadline


class Workspace:
    """Lengths here are in `unit`, the side of a cell, and a fixed scale is always 1.

    `zoom` chooses the scene's grid, and `work` is what the call has already spent.
    """

    def __init__(self, job: Job, zoom: int, work: int) -> None:
        template, scene, options, known, deadline = job
        self.scene, self.index, self.options = scene, scene.index(zoom), options
        self.deadline, self.work, self.draws, self.finished = deadline, work, 0, True
        extent, self.unit = template.extent(), self.index.unit
        self.origin = origin_of(template, extent)
        self.template_unit = self.unit / options.scales[0] if options.rigid else extent.spacing
        self._tables = {False: self._template_table(template)}
        self.pairs = np.empty((3, template.count), dtype=np.int64)
        self.pairs.fill(-1)
        if known is not None:
            self.pairs[layout.PINNED] = self.grid_rows(known)
        spacing = extent.spacing / self.template_unit
        self.shape = self._shape(spacing, extent.diagonal / self.template_unit, known)
        self.scales, bounds = ((1.0, 1.0), (1.0, 1.0)) if options.rigid else self._scales()
        radius = min(self.shape.diagonal, spacing * template.count)
        self.model = self._model(bounds, radius)
        self.least_noise = MIN_NOISE * min(spacing * self.scales[1], 1.0)
        given = options.noise
        self.noise = None if given is None else max(given / self.unit, self.least_noise)
        self.scratch = layout.Scratch(
            np.empty((3, scene.count + 1), dtype=np.uint32),
            np.zeros(scene.count),
            np.zeros(scene.count, dtype=np.int64),
        )
        self.state, self.seeds = np.empty(1, layout.STATE), np.empty(SEEDS, layout.SEED)
        timed = deadline.end < math.inf
        self.budget = math.inf if timed else work + BUDGET + BUDGET_PER_NODE * scene.count

    def template(self, mirrored: bool) -> Floats:
        """The template's table. A mirror image is matched like any other template."""
        if mirrored not in self._tables:
            image = self._tables[mirrored] = self._tables[False].copy()
            image[:, [0, layout.DIRECTION] if self.shape.segments else 0] *= -1
        return self._tables[mirrored]

    def grid_rows(self, rows: Ints) -> Ints:
        """The caller's scene rows in the grid's numbering; -1 stays -1."""
        grid_row = np.empty_like(self.index.order)
        grid_row[self.index.order] = np.arange(len(grid_row))
        grid_row[-1] = -1
        return grid_row[rows]

    def save(self) -> tuple[bytes, Ints]:
        """The pose and pairs of the last result, for `restore` after a trial that fails."""
        return self.state.tobytes(), self.pairs.copy()

    def restore(self, saved: tuple[bytes, Ints]) -> None:
        """Make a saved result the last one again."""
        self.state.view(np.uint8)[:], self.pairs[:] = np.frombuffer(saved[0], np.uint8), saved[1]

    @contextmanager
    def briefly(self, work: float) -> Iterator[None]:
        """Allow a look aside only this much work. Using it up leaves `finished` as it was."""
        budget, finished = self.budget, self.finished
        self.budget = min(budget, self.work + work)
        yield
        self.budget, self.finished = budget, finished

    def exhausted(self) -> bool:
        """Whether the budget or the time has run out, which leaves the search unfinished."""
        over = self.work > self.budget or self.deadline.passed
        self.finished &= not over
        return over

    def _template_table(self, template: Side) -> Floats:
        codebook = self.index.codebook
        features = codebook.encode(template.columns) if codebook else None
        nodes = template.table(self.template_unit, features, slice(None))
        write_places(template.centres, self.origin, self.template_unit, nodes)
        if features is not None:
            self._weigh_features(nodes, features.shape[1])
        return nodes

    def _weigh_features(self, nodes: Floats, n_features: int) -> None:
        scene = self.index.grid.nodes
        if n_features <= FEW_FEATURES:
            scene = np.ascontiguousarray(scene[:: len(scene) // SAMPLE + 1])
        step = QUOTA // scene.size + 1
        for start in range(0, len(nodes), step):
            if not self.deadline.passed:
                weigh_features(self._model(), nodes[start : start + step], scene)

    def _shape(self, spacing: float, diagonal: float, known: Ints | None) -> Shape:
        scene, nodes = self.scene, self._tables[False]
        return Shape(
            len(nodes),
            scene.count,
            scene.dims,
            2 if scene.segments else scene.dims,
            scene.segments,
            spacing,
            max(diagonal, spacing),
            max(scene.extent().diagonal / self.unit, 1.0),
            float(np.log(nodes[:, layout.WEIGHT].clip(max=scene.count)).mean())
            if scene.columns
            else 0.0,
            0 if known is None else int(np.count_nonzero(known >= 0)),
        )

    def _scales(self) -> tuple[Range, Range]:
        """The scales at which poses are proposed, and the wider range that refining may use."""
        low, high = (bound * self.template_unit / self.unit for bound in self.options.scales)
        widest = max(WIDEST * self.shape.scene_diagonal / self.shape.diagonal, 2.0)
        first, last = max(low, min(DENSEST, high / 2)), min(high, max(widest, 2 * low))
        return (first, last), (max(low, first / 2), min(high, last * 2))

    def _model(self, scales: Range = (1.0, 1.0), radius: float = 1.0) -> layout.Model:
        scene, codebook = self.scene, self.index.codebook
        first_label = layout.SEGMENT_WIDTH if scene.segments else layout.POINT_WIDTH
        first_number = first_label + (len(codebook.codes) if codebook else 0)
        return layout.Model(scene.dims, first_label, first_number, *scales, radius)
