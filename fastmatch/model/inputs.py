"""The caller's arrays, checked and converted once, on entry."""

import re
from collections.abc import Hashable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]

POINT_COLUMNS = (("x", "y", "z"), ("x", "y"))
SEGMENT_COLUMNS = (("x1", "y1", "z1", "x2", "y2", "z2"), ("x1", "y1", "x2", "y2"))
ID_COLUMN = re.compile(r"(.*[ _.])?(id|index|idx|name|label)|unnamed: \d+")
LARGEST = 1e150
"""Squares of larger coordinates overflow."""


def as_floats(name: str, values: object, *, allow_inf: bool = False) -> Floats:
    """A C-contiguous, writable float64 array: the caller's own if it is one, so never write to it.

    NaN and masked entries are refused, and so are infinities, but for +inf with `allow_inf`.
    """
    if type(values) is not np.ndarray or values.dtype != np.float64 or not values.flags.carray:
        values = float_copy(name, values)
    array: Floats = values
    if not np.vdot(array, array) < LARGEST**2 / 2:  # one quick pass clears nearly all input
        bad = ~((abs(array) < LARGEST) | ((array == np.inf) & allow_inf))
        if not bad.any():
            return array
        where = np.argwhere(np.atleast_1d(bad))[0]
        raise ValueError(
            f"{name} has {np.atleast_1d(array)[tuple(where)]} in row {where[0]}; expected finite "
            f"numbers{' or +inf' if allow_inf else ''}, below {LARGEST:g} in size."
        )
    return array


def float_copy(name: str, values: Any) -> Floats:
    """A new float64 array, whose values are still to be checked."""
    if hasattr(values, "_mask") and np.ma.is_masked(values):
        row = np.argwhere(np.atleast_1d(np.ma.getmaskarray(values)))[0, 0]
        raise ValueError(f"{name} has a masked value in row {row}; drop or fill that row.")
    try:
        if hasattr(values, "iloc"):
            values = values.to_numpy(na_value=np.nan, dtype=np.float64)
        return np.array(np.asarray(values).astype(np.float64, casting=_casting(values)), order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} is not an array of real numbers: {error}") from error


def _casting(values: Any) -> Any:
    """Complex numbers would silently lose their imaginary part."""
    return "safe" if np.iscomplexobj(values) else "unsafe"


def _coordinate_columns(values: Any, layouts: tuple[tuple[str, ...], ...]) -> Any:
    """Of a DataFrame or record array: the columns named as coordinates, or else all but the ids."""
    fields = values.dtype.names if isinstance(values, np.ndarray) else None
    if not fields and not hasattr(values, "columns"):
        return values
    columns = {str(column).strip().lower(): column for column in fields or values.columns}
    named = next((layout for layout in layouts if set(layout) <= set(columns)), None)
    keys = named or [key for key in columns if not ID_COLUMN.fullmatch(key)]
    if fields:
        return np.ma.column_stack([values[columns[key]] for key in keys])
    return values[[columns[key] for key in keys]]


def as_points(name: str, values: object) -> Floats:
    """(n, dims) coordinates."""
    points = as_floats(name, _coordinate_columns(values, POINT_COLUMNS))
    if points.shape == (0,):
        return points.reshape(0, 2)
    if points.ndim != 2 or points.shape[1] == 0:
        raise ValueError(f"{name} has shape {points.shape}; expected (n_points, n_dimensions).")
    return points


def as_segments(name: str, values: object) -> Floats:
    """(n, 2, dims) endpoints, from that shape or from rows of x1, y1, (z1,) x2, y2, (z2)."""
    segments = as_floats(name, _coordinate_columns(values, SEGMENT_COLUMNS))
    if segments.shape == (0,):
        return segments.reshape(0, 2, 2)
    if segments.shape[1:] not in {(4,), (6,), (2, 2), (2, 3)}:
        hint = f" Try {name}.T." if segments.ndim == 2 and len(segments) == 4 else ""
        raise ValueError(
            f"{name} has shape {segments.shape}; "
            f"expected (n_segments, 2, 2) or (n_segments, 4).{hint}"
        )
    return segments if segments.ndim == 3 else segments.reshape(-1, 2, segments.shape[1] // 2)


def check_same_dims(template: Floats, scene: Floats) -> None:
    """Both sides must live in the same space."""
    if template.shape[-1] == scene.shape[-1]:
        return
    hint = ""
    if scene.ndim == 2 and len(scene) == template.shape[1]:
        hint = " Try scene.T."
    elif template.ndim == 2 and len(template) == scene.shape[1]:
        hint = " Try template.T."
    elif scene.ndim == 2 and len(scene) == len(template) <= 3:
        hint = " Try template.T and scene.T."
    raise ValueError(
        f"template has shape {template.shape} and scene has shape {scene.shape}; "
        f"expected the same number of coordinates on both sides.{hint}"
    )


def row_names(values: Any) -> list[Hashable] | None:
    """The index of a DataFrame; None where rows have only their positions."""
    return values.index.tolist() if hasattr(values, "iloc") else None
