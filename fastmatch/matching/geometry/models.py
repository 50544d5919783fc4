"""The models of the transform: what may change, how much is expected, and what the caller gets.

All are one formula in the kernels, so a model is a list of generators with a prior on each. A
uniform prior of width w stands as a Gaussian of the same height, whose deviation is w / ROOT_TAU.
"""

import math
from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from fastmatch.kernels.geometry.association import Pairing
from fastmatch.kernels.geometry.transform import Fit, Model
from fastmatch.kernels.geometry.vectors import Rows, Vector
from fastmatch.matching.geometry.options import FREE, Options
from fastmatch.matching.geometry.side import Index
from fastmatch.model.inputs import Floats
from fastmatch.model.match import AnyTransform
from fastmatch.model.transform import SmoothTransform, Transform, radial

ROOT_TAU = math.sqrt(math.tau)
STRIDE = 1e6
"""The length of a shift's generator: so long that a prior of deviation 1 is flat."""
SHEAR, PERSPECTIVE, WARP = 0.3, 0.3, 0.15
"""Prior deviations: of a log stretch; and, in radii of the template, of the tilt and the warp."""
SLIGHT = 0.02
"""The same, of each part of a slight change of shape."""
MOST_BASIS = 64
WARP_LENGTH = 1.2
"""The distance over which a warp changes, in radii of the template."""
SLACK = 1.03
"""A scale within this factor of those allowed is allowed."""
NO_BASIS, NO_PIVOT = np.empty((0, 0)), (math.nan,) * 3


class Leeway(NamedTuple):
    """What a minimal sample must allow for; see `Guess`. `spread` widens the range of scales."""

    stretch: float
    bend: float
    spread: float


LEEWAY = {
    "rigid": Leeway(1.0, 0.01, 1.0),
    "affine": Leeway(1.6, 0.0, 1.0),
    "projective": Leeway(1.7, 0.025, 1.0),
    "smooth": Leeway(1.25, 0.025, 1.2),
}


@cache
def generators(dims: int, kinds: tuple[str, ...]) -> Floats:
    """The 4 x 4 generators of these kinds of change, in that order."""
    unit, axes = np.eye(4), range(dims)
    one = [[np.outer(row, column) for column in unit] for row in unit]
    planes = list(combinations(axes, 2))
    table = {
        "shift": [STRIDE * one[k][3] for k in axes],
        "turn": [one[j][i] - one[i][j] for i, j in planes],
        "point": [one[j][i] - one[i][j] for i, j in combinations(range(3), 2)],
        "scale": [np.diag([1.0, 1, 1, 0])],
        "shear": [one[i][j] + one[j][i] for i, j in planes]
        + [one[k][k] - one[0][0] for k in axes[1:]],
        "tilt": [one[3][k] for k in axes],
    }
    return np.array([one for kind in kinds for one in table[kind]]).reshape(-1, 4, 4)


class Family:
    """Rigid, similarity, affine, projective or smooth transforms, in the units of two indexes.

    The search uses only the public attributes and methods, so another kind of transform is a
    subclass, as the camera is.
    """

    def __init__(self, template: Index, scene: Index, options: Options) -> None:
        self.template, self.scene, self.options = template, scene, options
        self.unit = math.degrees(scene.unit) if scene.tree.sphere else scene.unit  # the caller's
        self.leeway, self.ratio = LEEWAY[options.model], template.unit / self.unit
        if options.model == "projective":  # a small template is bent more for each unit
            bend = min(max(self.leeway.bend, 0.15 / template.radius), 0.06)
            self.leeway = self.leeway._replace(bend=bend)
        self.scales = self._scale_range(*options.scales)
        self.max_shift = None if options.max_shift is None else options.max_shift / scene.unit
        self.centre, self.target, self._shift_width = NO_PIVOT, NO_PIVOT, ROOT_TAU * STRIDE
        if self.max_shift is not None:
            self._place_centre(self.max_shift)
        motions, shapes, basis = self._motions(), self._shapes(), NO_BASIS
        deviations = [one for part in (*motions.values(), *shapes.values()) for one in part]
        table = generators(scene.dims, (*motions, *shapes))
        if "tilt" in shapes:
            table = np.concatenate([table[: -scene.dims], table[-scene.dims :] / template.radius])
        if options.model == "smooth":
            basis = self._basis()
            deviations += [WARP * template.radius] * (scene.dims * basis.shape[1])
        n_motions = sum(map(len, motions.values()))
        pivot = self.centre
        self.model = Model(
            table, n_motions, np.array(deviations), basis, pivot, scene.dims, scene.tree.sphere
        )

    def _scale_range(self, low: float, high: float) -> tuple[float, float]:
        """An open end stops at a template 8 times closer-spaced than the scene, or 3 as wide."""
        low, high = low * self.ratio, high * self.ratio
        least = self.scene.densest / 8
        most = 3 * (self.scene.diagonal or 1) / (self.template.diagonal or 1)
        low = low or min(least, most / 8, high / 8)
        return low, high if high < math.inf else max(most, 3.0, 8 * low)

    def _place_centre(self, radius: float) -> None:
        template, scene, dims = self.template, self.scene, self.scene.dims
        centre = template.tree.points.mean(0)
        target = (centre * template.unit + template.centre - scene.centre) / scene.unit
        self.centre, self.target = as_vector(centre), as_vector(target)
        width = radius * (math.pi if dims == 2 else 4 / 3 * math.pi) ** (1 / dims)
        self._shift_width = min(self._shift_width, width)

    def _motions(self) -> dict[str, list[float]]:
        dims, angle, motions = self.scene.dims, self.options.max_angle, {}
        if self.max_shift != 0:
            motions["shift"] = [self._shift_width / (ROOT_TAU * STRIDE)] * dims
        if angle != 0:
            angle = angle or math.pi
            width = 2 * angle if dims == 2 else (8 * math.pi * (angle - math.sin(angle))) ** (1 / 3)
            motions["turn"] = [(width or angle) / ROOT_TAU] * (2 * dims - 3)
        return motions

    def _shapes(self) -> dict[str, list[float]]:
        (low, high), model, dims, shapes = self.scales, self.options.model, self.scene.dims, {}
        if (width := math.log(high / low * self.leeway.spread**2)) > 0:
            shapes["scale"] = [width / ROOT_TAU]
        if model != "rigid":
            shapes["shear"] = [SHEAR * math.log(self.leeway.stretch) / 0.5] * (3 * dims - 4)
        if model == "projective":
            shapes["tilt"] = [PERSPECTIVE] * dims
        if self.options.slight:
            return {kind: [SLIGHT] * len(part) for kind, part in shapes.items()}
        return shapes

    def _basis(self) -> Floats:
        """The leading eigenfunctions of a Gaussian process, by Nystrom's method, at every end."""
        template = self.template
        size = min(
            int(template.count**0.5 * (template.dims - 1.4)) + 12, template.count, MOST_BASIS
        )
        rows = np.linspace(0, template.count - 1, min(2 * size, template.count)).astype(int)
        self._centres, self._length = template.tree.points[rows], WARP_LENGTH * template.radius
        values, vectors = np.linalg.eigh(
            radial(self._centres, self._centres, self._length, np.eye(len(rows)))
        )
        self._whitening = (vectors / np.sqrt(np.maximum(values, 1e-9)))[:, ::-1][:, :size]
        return radial(template.ends(), self._centres, self._length, self._whitening)

    def sampled(self, pairing: Pairing, scale: float) -> Pairing:
        """With the template as a similarity of about this scale would take it to the scene."""
        return pairing

    def start(self, matrix: Floats, pairs: Rows) -> Floats:
        """A transform of this model that is near a hypothesis, round its first pair."""
        if self.options.max_angle == 0:
            point, scale = (
                self.template.tree.points[pairs[0, 0]],
                abs(np.linalg.det(matrix)) ** (1 / 3),
            )
            matrix[:3, 3] += matrix[:3, :3] @ point - scale * point
            matrix[:3, :3] = scale * np.eye(3)
        if self.max_shift == 0:
            matrix[:3, 3] = self.target - matrix[:3, :3] @ self.centre
        return matrix

    def _at_centre(self, matrix: Floats) -> Transform:
        centred, axes = matrix.copy(), [*range(self.scene.dims), 3]
        centred[:, 3] = matrix @ [*self.template.tree.points.mean(0), 1]
        return Transform(centred[np.ix_(axes, axes)])

    def scale_of(self, matrix: Floats) -> float:
        if self.options.model == "rigid":
            return math.hypot(*matrix[:3, 0].tolist())
        return self._at_centre(matrix).scale

    def allows_scale(self, matrix: Floats) -> bool:
        (low, high), slack = self.options.scales, SLACK * self.leeway.spread**2
        if self.options.scales == FREE:
            return True
        return low / slack <= self.scale_of(matrix) / self.ratio <= high * slack

    def overshoot(self, matrix: Floats) -> float:
        """How far the nodes must move to be within the caller's limits; inf at a wrong scale."""
        angle, dims = self.options.max_angle, self.scene.dims
        if len(self.model.generators) > self.model.n_motions and not self.allows_scale(matrix):
            return math.inf
        if not (angle or self.max_shift):
            return 0.0
        local = self._at_centre(matrix)
        turn = math.acos(min(max((np.trace(local.rotation) + 2 - dims) / 2, -1), 1))
        shift = math.dist(local.translation, self.target[:dims])
        return max(
            (turn - (angle or math.inf)) * local.scale * self.template.radius,
            shift - (self.max_shift or math.inf),
            0.0,
        )

    def log_prior(self, spacing: float) -> float:
        """What the kernels' priors leave out: any scene node is as likely a place as another."""
        dims, places = self.scene.dims, self.scene.count + self.template.count
        if self.max_shift == 0:
            return 0.0
        return max(dims * math.log(self._shift_width / spacing) - math.log(places), 0.0)

    def export(self, fit: Fit, underdetermined: bool) -> AnyTransform:
        """The transform in the caller's units."""
        template, scene, dims = self.template, self.scene, self.scene.dims
        (a, b, c), (x, y, z), u, v = template.centre, scene.centre, template.unit, scene.unit
        w = 1 / u
        inwards = [w, 0, 0, -a * w, 0, w, 0, -b * w, 0, 0, w, -c * w, 0, 0, 0, 1]
        outwards = [v, 0, 0, x, 0, v, 0, y, 0, 0, v, z, 0, 0, 0, 1]
        sides = np.array(inwards + outwards, float).reshape(2, 4, 4)
        matrix = sides[1].dot(fit.matrix).dot(sides[0])
        linear = Transform(matrix if dims == 3 else matrix.take(PLANE), underdetermined)
        if self.options.model != "smooth":
            return linear
        weights = self._whitening @ fit.parameters[len(fit.generators) :].reshape(-1, dims)
        centres = (self._centres * u + template.centre)[:, :dims]
        return SmoothTransform(linear, centres, weights * u, self._length * u)


PLANE = np.arange(16).reshape(4, 4)[np.ix_([0, 1, 3], [0, 1, 3])]


def as_vector(values: Floats) -> Vector:
    x, y, z = values.tolist()
    return x, y, z
