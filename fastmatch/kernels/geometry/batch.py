"""Hypotheses that wait for their test, laid out so that loops over them vectorise."""

from typing import Any, NamedTuple

import numpy as np

from fastmatch.kernels.geometry.vectors import Axes, Rows, Vector
from fastmatch.kernels.jit import inline
from fastmatch.model.inputs import Floats, Ints

BATCH = 192
STEP, FIRST, SECOND, THIRD, ROOM, WEIGHT, ENTRY, ODDS, RATIO = (
    np.uint64(field * BATCH) for field in (1, 3, 6, 9, 12, 13, 14, 15, 16)
)
"""Where the fields start that follow the origin: three axes, the room of a scene node there, the
sample's own weight, its row in `samples`, the likelihood ratio so far, and one point's."""


class Hypotheses(NamedTuple):
    values: Floats  # (17 * BATCH,): one field after another
    samples: Rows  # (BATCH, 4), in the scene
    indexes: Ints  # (BATCH,)
    found: Rows  # (S + 1,): for queries of the scene


@inline
def enter(values: Floats, n: int, origin: Vector, axes: Axes, room: float, weight: float) -> None:
    at, (u, v, w) = np.uint64(n), axes
    for k in range(3):
        values[at + np.uint64(k * BATCH)] = origin[k]
        values[at + np.uint64((3 + k) * BATCH)] = u[k]
        values[at + np.uint64((6 + k) * BATCH)] = v[k]
        values[at + np.uint64((9 + k) * BATCH)] = w[k]
    values[at + ROOM], values[at + WEIGHT], values[at + ENTRY] = room, weight, n
    values[at + ODDS] = 1.0


@inline
def _vector(values: Floats, at: np.uint64) -> Vector:
    return values[at], values[at + STEP], values[at + STEP + STEP]


@inline
def frame_at(values: Floats, n: Any) -> tuple[Vector, Axes]:
    """The origin and the axes of hypothesis n, which is unsigned."""
    axes = _vector(values, n + FIRST), _vector(values, n + SECOND), _vector(values, n + THIRD)
    return _vector(values, n), axes
