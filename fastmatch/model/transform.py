"""The map from template coordinates to scene coordinates."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True, eq=False, repr=False)
class Transform:
    """A similarity transform: ``x -> scale * rotation @ x + translation``.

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

    matrix: NDArray[np.float64]
    underdetermined: bool = False

    def __call__(self, coordinates: ArrayLike) -> NDArray[np.float64]:
        """Move points ``(..., dims)``, or segments given as ``(n, 4)``; the shape is kept."""
        values = np.asarray(coordinates, dtype=np.float64)
        dims = len(self.matrix) - 1
        flat_segments = dims == 2 and values.shape[1:] == (4,)
        if values.shape[-1:] != (dims,) and not flat_segments:
            raise ValueError(f"coordinates has shape {values.shape}; expected (..., {dims}).")
        moved = values.reshape(-1, dims) @ self.matrix[:-1, :-1].T + self.translation
        return moved.reshape(values.shape)

    @property
    def scale(self) -> float:
        """Scene units per template unit."""
        return float(f"{np.hypot.reduce(self.matrix[:-1, 0]):.14g}")  # a rigid motion gives 1.0

    @property
    def rotation(self) -> NDArray[np.float64]:
        """The orthogonal ``(dims, dims)`` matrix; its determinant is -1 when `reflected`."""
        return self.matrix[:-1, :-1] / self.scale

    @property
    def translation(self) -> NDArray[np.float64]:
        """Where the template's origin lands in the scene."""
        return self.matrix[:-1, -1]

    @property
    def reflected(self) -> bool:
        """Whether the template is mirrored."""
        return bool(np.linalg.det(self.rotation) < 0)

    @property
    def inverse(self) -> Transform:
        """The map from scene coordinates to template coordinates."""
        matrix = np.eye(len(self.matrix))
        matrix[:-1, :-1] = self.rotation.T / self.scale
        matrix[:-1, -1] = -matrix[:-1, :-1] @ self.translation
        return Transform(matrix, self.underdetermined)

    def __repr__(self) -> str:
        parts = [f"scale={self.scale:.6g}"]
        if len(self.matrix) == 3:
            angle = np.degrees(np.arctan2(self.matrix[1, 0], self.matrix[0, 0]))
            parts.append(f"angle={angle:.2f} degrees")
        parts.append(f"translation=({', '.join(f'{x:.6g}' for x in self.translation)})")
        parts += [
            f"{flag}=True" for flag in ("reflected", "underdetermined") if getattr(self, flag)
        ]
        return f"Transform({', '.join(parts)})"
