"""The maps from template coordinates to scene coordinates."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastmatch.extras import require
from fastmatch.model.inputs import Floats, as_coordinates
from fastmatch.model.tables import as_table

MODELS = ("rigid", "affine", "projective", "smooth")
TOLERANCE = 1e-9


def rows_of(coordinates: object, dims: int) -> tuple[Floats, tuple[int, ...]]:
    """Points, or the ends of segments, as (n, dims); and the shape that they came in."""
    values = as_coordinates("coordinates", coordinates)
    if values.shape[-1:] != (dims,) and values.shape[1:] != (2 * dims,):
        raise ValueError(f"coordinates has shape {values.shape}; expected (..., {dims}).")
    from_table = values.ndim == 3 and as_table(coordinates) is not None
    return values.reshape(-1, dims), (len(values), 2 * dims) if from_table else values.shape


@dataclass(frozen=True, eq=False, repr=False)
class Transform:
    """A rigid, similarity, affine or projective transform.

    A similarity is ``x -> scale * rotation @ x + translation``. For the wider models, `scale`
    and `rotation` are those of the similarity nearest to the transform at the template's origin.

    Attributes
    ----------
    matrix : (dims + 1, dims + 1) ndarray
        Homogeneous, acting on column vectors, as in scikit-image.
    underdetermined : bool
        The matched nodes leave the transform free to move, as collinear points in 3-D do.

    Examples
    --------
    >>> quarter_turn = Transform(np.array([[0.0, -2, 1], [2, 0, 0], [0, 0, 1]]))
    >>> quarter_turn([[1, 0]]).tolist(), quarter_turn.scale
    ([[1.0, 2.0]], 2.0)
    """

    matrix: Floats
    underdetermined: bool = False

    def __call__(self, coordinates: ArrayLike) -> Floats:
        """Move points ``(..., dims)``, segments in rows or a table's nodes; the shape is kept."""
        rows, shape = rows_of(coordinates, len(self.matrix) - 1)
        moved: Floats = rows @ self.matrix[:, :-1].T + self.matrix[:, -1]
        return (moved[:, :-1] / moved[:, -1:]).reshape(shape)

    @property
    def _linear(self) -> Floats:
        matrix: Floats = self.matrix / self.matrix[-1, -1]
        return matrix[:-1, :-1] - np.outer(matrix[:-1, -1], matrix[-1, :-1])

    @property
    def model(self) -> str:
        """The narrowest of "rigid", "similarity", "affine" and "projective" that describes it."""
        if self.matrix[-1, :-1].any():
            return "projective"
        if abs(self._linear / self.scale - self.rotation).max() > TOLERANCE:
            return "affine"
        return "rigid" if self.scale == 1 else "similarity"

    @property
    def scale(self) -> float:
        """Scene units per template unit."""
        logarithm = np.linalg.slogdet(self._linear)[1] / (len(self.matrix) - 1)
        return float(f"{np.exp(logarithm):.12g}")  # a rigid motion gives 1.0

    @property
    def rotation(self) -> Floats:
        """The orthogonal ``(dims, dims)`` matrix; its determinant is -1 when `reflected`."""
        left, _, right = np.linalg.svd(self._linear)
        rotation: Floats = left @ right
        return rotation

    @property
    def translation(self) -> Floats:
        """Where the template's origin lands in the scene."""
        translation: Floats = self.matrix[:-1, -1] / self.matrix[-1, -1]
        return translation

    @property
    def reflected(self) -> bool:
        """Whether the template is mirrored."""
        return bool(np.linalg.slogdet(self.matrix)[0] < 0)

    @property
    def inverse(self) -> Transform:
        """The map from scene coordinates to template coordinates."""
        matrix = np.asarray(np.linalg.inv(self.matrix), np.float64)
        if not self.matrix[-1, :-1].any():
            matrix[-1, :-1] = 0
        return Transform(matrix, self.underdetermined)

    def to_skimage(self) -> Any:
        """Return scikit-image's transform of the same `model`."""
        name = "Euclidean" if self.model == "rigid" else self.model.title()
        name = "Affine" if self.reflected and name != "Projective" else name
        classes = require("skimage.transform", "images")
        return getattr(classes, f"{name}Transform")(matrix=self.matrix / self.matrix[-1, -1])

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes as lists and numbers."""
        keys = "model", "matrix", "rotation", "translation", "scale", "reflected", "underdetermined"
        return {key: np.asarray(getattr(self, key)).tolist() for key in keys}

    def __repr__(self) -> str:
        parts = [self.model] if self.model in ("affine", "projective") else []
        parts += [f"scale={self.scale:.6g}", _turn(self.rotation)]
        parts.append(f"translation={_tuple(self.translation)}")
        parts += [
            f"{flag}=True" for flag in ("reflected", "underdetermined") if getattr(self, flag)
        ]
        return f"Transform({', '.join(parts)})"


def _tuple(values: Floats, form: str = ".6g") -> str:
    return f"({', '.join(format(value, form) for value in values)})"


def _turn(rotation: Floats) -> str:
    """In 3-D, a mirror image's turn is that which follows negating z."""
    if len(rotation) == 2:
        return f"angle={np.degrees(np.arctan2(rotation[1, 0], rotation[0, 0])):.2f} degrees"
    from scipy.spatial.transform import Rotation

    vector = Rotation.from_matrix(rotation * [1, 1, np.linalg.det(rotation)]).as_rotvec(True)
    angle = float(np.linalg.norm(vector))
    return f"angle={angle:.2f} degrees, axis={_tuple(vector / (angle or 1), '.3f')}"


def radial(points: Floats, centres: Floats, length: float, weights: Floats) -> Floats:
    """Sums of inverse multiquadrics, ``(1 + (distance / length)**2) ** -0.5``, at the points."""
    middle, out = centres.mean(0), np.empty((len(points), weights.shape[1]))
    anchors = (centres - middle) / length
    for start in range(0, len(points), 4096):
        block = (points[start : start + 4096] - middle) / length
        squares = (block**2).sum(1)[:, None] - 2 * block @ anchors.T + (1 + (anchors**2).sum(1))
        out[start : start + 4096] = 1 / np.sqrt(squares) @ weights
    return out


@dataclass(frozen=True, eq=False, repr=False)
class SmoothTransform:
    """A smooth warp of the template, followed by the affine transform `linear`.

    The warp is a sum of radial basis functions, and fades with the distance from the template.

    Examples
    --------
    >>> bump = SmoothTransform(Transform(np.eye(3)), np.zeros((1, 2)), np.array([[0.5, 0]]), 1.0)
    >>> bump([0, 0]).tolist(), bump.inverse(bump([1, 2])).round(9).tolist()
    ([0.5, 0.0], [1.0, 2.0])
    """

    linear: Transform
    centres: Floats
    weights: Floats
    length: float
    inverted: bool = False
    model = "smooth"

    def __call__(self, coordinates: ArrayLike) -> Floats:
        """Move points ``(..., dims)``, or a table's nodes; the shape is kept."""
        rows, shape = rows_of(coordinates, self.centres.shape[1])
        if not self.inverted:
            return self.linear(self._warp(rows)).reshape(shape)
        goal = self.linear.inverse(rows)
        points, steps = goal.copy(), 1e-6 * self.length * np.eye(rows.shape[1])
        for _ in range(50):  # Newton's method, in steps short enough for the warp to be linear
            here = self._warp(points)
            slopes = np.stack([self._warp(points + step) - here for step in steps], -1)
            change = 1e-6 * np.linalg.solve(slopes, (goal - here)[..., None])[..., 0]
            points += self.length * change.clip(-0.2, 0.2)
            if not (abs(change) > 1e-10).any():
                break
        return points.reshape(shape)

    def _warp(self, points: Floats) -> Floats:
        return points + radial(points, self.centres, self.length, self.weights)

    @property
    def inverse(self) -> SmoothTransform:
        """The map back, which is solved for numerically."""
        return SmoothTransform(
            self.linear, self.centres, self.weights, self.length, not self.inverted
        )

    @property
    def scale(self) -> float:
        """Scene units per template unit, apart from the warp."""
        return self.linear.scale ** (-1 if self.inverted else 1)

    @property
    def reflected(self) -> bool:
        return self.linear.reflected

    @property
    def underdetermined(self) -> bool:
        return self.linear.underdetermined

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes as lists and numbers."""
        keys = "model", "centres", "weights", "length", "scale", "reflected", "underdetermined"
        plain = {key: np.asarray(getattr(self, key)).tolist() for key in keys}
        return plain | {"linear": self.linear.to_dict()}

    def __repr__(self) -> str:
        inverse = ".inverse" * self.inverted
        return f"SmoothTransform({len(self.centres)} centres, then {self.linear}){inverse}"
