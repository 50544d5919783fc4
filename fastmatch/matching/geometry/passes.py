"""A template and a scene in the kernels' units: passes over the scene, and refining their seeds."""

import math
from collections.abc import Iterator

import numpy as np

from fastmatch.kernels.geometry import layout
from fastmatch.kernels.geometry.bases import choose_base
from fastmatch.kernels.geometry.layout import Model, Scratch, Trial
from fastmatch.kernels.geometry.refine import refine
from fastmatch.kernels.geometry.scan import scan
from fastmatch.matching.geometry.options import Options
from fastmatch.matching.geometry.scene import Side, origin_of
from fastmatch.matching.geometry.schedule import OVERHEAD, Shape, Stream
from fastmatch.matching.verdict import Placement
from fastmatch.model.inputs import Floats, Ints
from fastmatch.model.limits import Deadline
from fastmatch.model.transform import Transform

#: Work between two looks at the clock: some hundredths of a second.
QUOTA = 5_000_000
#: The default budget: some seconds, and more for each scene node.
BUDGET, BUDGET_PER_NODE = 1_500_000_000, 3000
#: Noise is taken to lie between these many spacings, so that no evidence is infinite.
MIN_NOISE, MAX_NOISE = 3e-4, 1.0
#: An unknown scale is sought from where the template's spacing is this share of the scene's...
DENSEST = 0.125
#: ...to where the template is this many times as wide as the scene.
WIDEST = 3.0
SEEDS = 32
GIVE_UP = 0.05


class Passes:
    """Runs the kernels for one call, within its budget and its deadline."""

    def __init__(
        self, template: Side, scene: Side, options: Options, known: Ints | None, deadline: Deadline
    ) -> None:
        self.index = index = scene.index()
        self.scene, self.deadline = scene, deadline
        extent, self.unit = template.extent(), index.extent.spacing
        self.origin = origin_of(template, extent)
        self.template_unit = self.unit / options.scales[0] if options.rigid else extent.spacing
        self.nodes, feature_gain = self._template_table(template)
        self._mirror_image: Floats | None = None
        self.pairs = np.full((2, template.count), -1)
        n_known = 0 if known is None else self._pin(known)
        spacing, diagonal = (
            extent.spacing / self.template_unit,
            extent.diagonal / self.template_unit,
        )
        self.shape = Shape(
            template.count,
            scene.count,
            scene.dims,
            2 if scene.segments else scene.dims,
            scene.segments,
            spacing,
            max(diagonal, spacing),
            max(index.extent.diagonal / self.unit, 1.0),
            feature_gain,
            n_known,
        )
        self.scales, bounds = ((1.0, 1.0),) * 2 if options.rigid else self._scales(options.scales)
        first_label = layout.SEGMENT_WIDTH if scene.segments else layout.POINT_WIDTH
        first_number = first_label + (len(index.codebook.codes) if index.codebook else 0)
        radius = min(self.shape.diagonal, spacing * template.count)
        self.model = Model(scene.dims, first_label, first_number, *bounds, radius)
        self.least_noise = MIN_NOISE * min(spacing * self.scales[1], 1.0)
        self.noise = options.noise
        if options.noise is not None:
            self.noise = max(options.noise / self.unit, self.least_noise)
        self.scratch = Scratch(
            np.empty((3, scene.count + 1), dtype=np.uint32),
            np.zeros(scene.count),
            np.zeros(scene.count, dtype=np.int64),
        )
        self.state, self.seeds = np.zeros(1, layout.STATE), np.empty(SEEDS, layout.SEED)
        self.work, self.draws, self.finished = 0, 0, True
        limited = deadline.end < math.inf
        self.budget = math.inf if limited else BUDGET + BUDGET_PER_NODE * scene.count

    def _template_table(self, template: Side) -> tuple[Floats, float]:
        codebook = self.index.codebook
        features, weights = codebook.encode(template.columns) if codebook else (None, 1.0)
        nodes = template.table(self.template_unit, features, slice(None))
        dims = template.dims
        nodes[:, :dims] = (template.centres - self.origin[:dims]) / self.template_unit
        nodes[:, layout.WEIGHT] = weights
        return nodes, float(np.log(weights).mean()) if codebook else 0.0

    def _pin(self, known: Ints) -> int:
        grid_row = np.full(self.scene.count + 1, -1)
        grid_row[self.index.order[:-1]] = np.arange(self.scene.count)
        self.pairs[1] = grid_row[known]
        return int(np.count_nonzero(known >= 0))

    def _scales(self, given: tuple[float, float]) -> tuple[tuple[float, float], ...]:
        """The scales at which poses are proposed, and the wider range that refining may use."""
        low, high = (bound * self.template_unit / self.unit for bound in given)
        widest = max(WIDEST * self.shape.scene_diagonal / self.shape.diagonal, 2.0)
        first, last = max(low, min(DENSEST, high / 2)), min(high, max(widest, 2 * low))
        return (first, last), (max(low, first / 2), min(high, last * 2))

    def _template(self, mirrored: bool) -> Floats:
        if not mirrored:
            return self.nodes
        if self._mirror_image is None:
            self._mirror_image = self.nodes.copy()
            self._mirror_image[:, [0, layout.DIRECTION] if self.shape.segments else 0] *= -1
        return self._mirror_image

    def exhausted(self) -> bool:
        """Whether the budget or the time has run out, which leaves the search unfinished."""
        over = self.work > self.budget or self.deadline.passed
        self.finished &= not over
        return over

    def run(self, stream: Stream) -> Iterator[int]:
        """Pass the stream's next base over the scene; yield its seeds' numbers, best first."""
        nodes, start, shape = self._template(stream.mirrored), self.work, self.shape
        length, outermost = self._base_length(stream)
        choose_base(
            self.model, nodes, self.pairs[1], stream.uses, self.draws, length, outermost, self.state
        )
        presence = min(max(stream.presence + 0.1, 0.7 - 0.04 * stream.drawn), 0.8)
        trial = Trial(stream.noise**2, stream.low, stream.high, presence, GIVE_UP)
        self.draws, stream.drawn = self.draws + 1, stream.drawn + 1
        stream.remaining -= 1
        self.work += OVERHEAD + 10 * shape.n_template
        cursor = 0
        while cursor < shape.n_scene and not self.exhausted():
            count, cursor, work, cut = scan(
                self.model,
                trial,
                nodes,
                self.index.grid,
                self.scratch,
                self.state,
                self.seeds,
                QUOTA,
            )
            self.work += work
            self.finished &= not cut
            yield from (
                range(count) if count < 2 else np.argsort(-self.seeds["odds"][:count]).tolist()
            )
        stream.spent += self.work - start
        stream.cost = stream.spent / stream.drawn

    def _base_length(self, stream: Stream) -> tuple[float, bool]:
        """Short bases fit few pairs of scene nodes; so do those that nearly span the scene."""
        shape = self.shape
        spans_scene = shape.diagonal * stream.high > 0.75 * shape.scene_diagonal
        if spans_scene and stream.drawn % 2 == 0:
            return min(shape.diagonal, shape.scene_diagonal / stream.low), True
        return max(
            shape.spacing * (1.0 + 0.25 * (self.draws % 3)), 12 * stream.noise / stream.high
        ), False

    def refine(self, seed: int, stream: Stream) -> Placement:
        """Turn a seed of the pass that is under way into a placement, in the caller's units."""
        least = self.least_noise
        variances = (least**2, stream.noise**2, max(MAX_NOISE, stream.noise) ** 2)
        if self.noise is not None:
            variances = (self.noise**2,) * 3
        evidence, count, rmsd, noise, loose = self._refined(seed, stream, variances)
        exact = noise < least and count == self.shape.n_template
        if noise < least and not exact and (rounding := self._rounding()) ** 2 > variances[0]:
            variances = (rounding**2, rounding**2, max(variances[2], rounding**2))
            evidence, count, rmsd, noise, loose = self._refined(seed, stream, variances)
        return Placement(
            self.index.order[self.pairs[0]],
            evidence,
            rmsd * self.unit,
            noise * self.unit,
            Transform(self._matrix(stream.mirrored), loose),
        )

    def _refined(
        self, seed: int, stream: Stream, variances: layout.Vector
    ) -> tuple[float, int, float, float, bool]:
        nodes, grid = self._template(stream.mirrored), self.index.grid
        evidence, count, rmsd, noise, loose, work = refine(
            self.model,
            variances,
            nodes,
            grid,
            self.scratch,
            self.state,
            self.seeds[seed:],
            self.pairs,
        )
        self.work += work + 2 * OVERHEAD
        return evidence, count, rmsd, noise, loose

    def _rounding(self) -> float:
        """The noise of rounding the scene's coordinates, if they lie on a grid such as pixels.

        On a grid a few nodes can coincide exactly by chance, so exactness proves no more than this.
        """
        gaps = np.diff(np.sort(self.scene.centres[:1000], axis=0), axis=0) / self.unit
        gaps = gaps[gaps > 1e-7]
        steps = gaps / gaps.min(initial=math.inf)
        on_grid = len(gaps) and np.allclose(steps, steps.round(), rtol=0, atol=1e-3)
        return min(0.3 * float(gaps.min()), 0.05) if on_grid else 0.0

    def _matrix(self, mirrored: bool) -> Floats:
        fit, dims = self.state[0]["fit"], self.shape.dims
        linear = fit["rotation"] * (fit["scale"] * self.unit / self.template_unit)
        if mirrored:
            linear[:, 0] *= -1
        matrix = np.zeros((dims + 1, dims + 1))
        matrix[:dims, :dims], matrix[dims, dims] = linear[:dims, :dims], 1.0
        shift = fit["shift"] * self.unit + self.index.origin - linear @ self.origin
        matrix[:dims, dims] = shift[:dims]
        return matrix
