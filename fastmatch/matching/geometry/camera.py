"""The model for a frame of the sky: a pinhole camera in the middle of the sphere."""

import math

import numpy as np

from fastmatch.kernels.geometry.association import Pairing
from fastmatch.kernels.geometry.transform import Fit
from fastmatch.kernels.geometry.vectors import Rows
from fastmatch.matching.geometry.models import ROOT_TAU, STRIDE, Family, as_vector
from fastmatch.matching.geometry.options import Options
from fastmatch.matching.geometry.side import Index, unsorted
from fastmatch.model.inputs import Floats
from fastmatch.model.sky import SkyTransform

OFF_CENTRE = 0.3
"""The prior deviation of the optical axis from the middle of the frame, in its radii."""
WIDEST_FRAME = math.radians(140)


class Camera(Family):
    def __init__(self, template: Index, scene: Index, options: Options) -> None:
        super().__init__(template, scene, options)
        self.centre = as_vector(template.tree.boxes[2:4].mean(0))
        table = self.model.generators.copy()
        table[3:5] *= template.radius / STRIDE
        self.model = self.model._replace(generators=table, pivot=self.centre)

    def _scale_range(self, low: float, high: float) -> tuple[float, float]:
        least, most = super()._scale_range(low, high)
        widest = 2 * math.tan(WIDEST_FRAME / 2) * self.scene.tree.sphere
        widest /= self.template.diagonal or 1
        return least, most if high < math.inf else max(min(most, widest), least)

    def _motions(self) -> dict[str, list[float]]:
        return {"point": [1.0] * 3}

    def _shapes(self) -> dict[str, list[float]]:
        return {"shift": [OFF_CENTRE] * 2, **super()._shapes()}

    def sampled(self, pairing: Pairing, scale: float) -> Pairing:
        """The template's points as directions from a camera of this scale, in its own units."""
        rays = self.template.tree.points - self.centre
        rays[:, 2] = focal = self.scene.tree.sphere / scale
        rays *= focal / np.linalg.norm(rays, axis=1, keepdims=True)
        return pairing._replace(template=unsorted(pairing.template, rays, sphere=focal))

    def start(self, matrix: Floats, pairs: Rows) -> Floats:
        """The hypothesis takes those directions to the sphere."""
        axis = matrix[:3, 2] * self.scene.tree.sphere / np.linalg.norm(matrix[:3, 0])
        matrix[:3, 3], matrix[:3, 2] = axis - matrix[:3, :3] @ self.centre, 0
        return matrix

    def _camera(self, matrix: Floats) -> tuple[Floats, float, Floats]:
        """The rotation, the radians a unit, and the optical axis' place in the template."""
        x, y, rest = (matrix[:3, [0, 1, 3]] / np.linalg.norm(matrix[:3, 0])).T
        axis = np.cross(x, y)
        axis *= np.sign(axis @ rest)
        return np.column_stack([x, y, axis]), 1 / float(axis @ rest), -np.array([x, y]) @ rest

    def scale_of(self, matrix: Floats) -> float:
        return self._camera(matrix)[1] * self.scene.tree.sphere

    def log_prior(self, spacing: float) -> float:
        """The pointings are those that put the frame on some of the catalogue."""
        area = (self.scene.count + self.template.count) * (spacing / self.scene.tree.sphere) ** 2
        return 3 * math.log(ROOT_TAU) - math.log(math.tau * area)

    def export(self, fit: Fit, underdetermined: bool) -> SkyTransform:
        (rotation, scale, centre), unit = self._camera(fit.matrix), self.template.unit
        centre = centre * unit + self.template.centre[:2]
        return SkyTransform(rotation, math.degrees(scale / unit), centre)
