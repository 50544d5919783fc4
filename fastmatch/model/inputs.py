"""The caller's arrays, checked and converted once, on entry."""

import re
from collections.abc import Hashable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastmatch.extras import require
from fastmatch.model.columns import Choice, angles, choose, key_of, named, unit_in
from fastmatch.model.tables import Table, as_array, as_table

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]

LARGEST = 1e150
"""Squares of larger coordinates overflow."""
NOT_FLAT = {
    "sky": "places on the sky, which only the scene of match_points may be; project them first",
    "globe": "longitude and latitude, which are not flat; project them first, as to UTM",
    "graphs": "the ends of edges; make a graph of them, for match_graphs",
}
SEXAGESIMAL = re.compile(r"\s*[-+]?\d+[ :hd°]\s*\d")
#: Degrees in each unit, by a pattern for its names.
DEGREES = {
    "rad(ians?)?": 180 / np.pi,
    "h|hrs?|hour.*": 15.0,
    "arcmin.*": 1 / 60,
    "arcsec.*": 1 / 3600,
    "mas": 1 / 3.6e6,
}


def as_floats(name: str, values: object, *, allow_inf: bool = False) -> Floats:
    """A C-contiguous, writable float64 array: the caller's own if it is one, so never write to it.

    NaN and masked entries are refused, and so are infinities, but for +inf with `allow_inf`.
    """
    if type(values) is not np.ndarray or values.dtype != np.float64 or not values.flags.carray:
        values = float_copy(name, values)
    array: Floats = values
    if not _sum_of_squares(array) < LARGEST**2 / 2:  # one quick pass clears nearly all input
        bad = ~((abs(array) < LARGEST) | ((array == np.inf) & allow_inf))
        if not bad.any():
            return array
        where = np.argwhere(np.atleast_1d(bad))[0]
        raise ValueError(
            f"{name} has {np.atleast_1d(array)[tuple(where)]} in row {where[0]}; expected finite "
            f"numbers{' or +inf' if allow_inf else ''}, below {LARGEST:g} in size."
        )
    return array


def _sum_of_squares(array: Floats) -> Any:
    """BLAS is quickest until it wakes its threads, which then spin and take cores from ours."""
    if array.size < 10_000:
        return np.vdot(array, array)
    return np.einsum("i,i", array.ravel(), array.ravel())


def float_copy(name: str, values: Any) -> Floats:
    """A new float64 array, whose values are still to be checked."""
    if hasattr(values, "_mask") and np.ma.is_masked(values):
        row = np.argwhere(np.atleast_1d(np.ma.getmaskarray(values)))[0, 0]
        raise ValueError(f"{name} has a masked value in row {row}; drop or fill that row.")
    try:
        if hasattr(values, "iloc"):
            values = values.to_numpy(na_value=np.nan, dtype=np.float64)
        return np.asarray(values).astype(np.float64, order="C", casting=_casting(values))
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} is not an array of real numbers: {error}") from error


def _casting(values: Any) -> Any:
    """Complex numbers would silently lose their imaginary part."""
    return "safe" if np.iscomplexobj(values) else "unsafe"


def coordinate_columns(name: str, table: Table, kind: str | None = None) -> Choice:
    """What the table's rows are, and the columns that place them."""
    if table.axes is None:
        return choose(name, table.columns, kind)
    kind = kind or ("segments" if len(table.axes) in (4, 6) else "points")
    return angles(table.axes) or Choice(kind, table.axes)


def _coordinates(name: str, values: Any, kind: str | None) -> Any:
    """The coordinates of a table or of geometries, side by side. Anything else is left as it is."""
    if type(values) is np.ndarray and values.dtype.names is None:
        return values
    if hasattr(type(values), "get_coordinates") and "geometry" in map(str, np.ravel(values.dtypes)):
        return geometry_coordinates(name, values.geometry)
    if _is_sky_coord(values):
        raise ValueError(f"{name} holds {NOT_FLAT['sky']}.")
    table = as_table(values)
    if table is None:
        return values
    kind, columns = coordinate_columns(name, table, kind)
    if kind in NOT_FLAT:
        raise ValueError(f"{name}: {' and '.join(map(repr, columns))} are {NOT_FLAT[kind]}.")
    if not columns:
        return []
    unit = unit_of(table.array(columns[0]))
    return np.column_stack([_numbers(name, table, column, unit) for column in columns])


def _numbers(name: str, table: Table, column: Hashable, unit: Any = None) -> Floats:
    """A column of finite numbers, in `unit` if it has a unit of its own."""
    if column in table.faults:
        raise ValueError(table.faults[column])
    values = table.array(column)
    numbers = as_floats(f"{name}'s column {column!r}", as_array(values))
    own = unit_of(values)
    return numbers if unit is None or own is None or own == unit else own.to(unit, numbers)


def geometry_coordinates(name: str, geometry: Any) -> Floats:
    """A row for each shape of a GeoSeries: a point, or both ends of a straight line."""
    if geometry.crs is not None and geometry.crs.is_geographic:
        raise ValueError(
            f"{name} is in {NOT_FLAT['globe']}: {name}.to_crs({name}.estimate_utm_crs())."
        )
    counts = geometry.count_coordinates().to_numpy()
    odd = (counts != counts[:1]) | ~np.isin(counts, (1, 2))
    if odd.any():
        raise ValueError(
            f"{name} has a shape of {counts[odd][0]} vertices in row {odd.argmax()}; expected "
            "points throughout, or lines of two vertices. Take centroids, or split the lines."
        )
    vertices = float_copy(name, geometry.get_coordinates(include_z=bool(geometry.has_z.all())))
    if vertices.shape[1] == 3 and not vertices[:, 2].any():  # GIS programs pad with z = 0
        vertices = vertices[:, :2]
    return vertices.reshape(len(counts), -1) if len(counts) else np.empty(0)


def as_coordinates(name: str, values: object) -> Floats:
    """An array of any shape, or a table's points (n, dims) or segments (n, 2, dims), as floats.

    It may be the caller's own array. NaN passes in arrays, so that a transform carries gaps along.
    """
    found = _coordinates(name, values, None)
    array = found if type(found) is np.ndarray and found.dtype == float else float_copy(name, found)
    is_segments = found is not values and array.shape[1:] in {(4,), (6,)}
    return array.reshape(-1, 2, array.shape[1] // 2) if is_segments else array


def _is_sky_coord(values: object) -> bool:
    return hasattr(type(values), "transform_to")


def as_sky(name: str, values: Any) -> Floats | None:
    """(n, 2) right ascension and declination in degrees; None unless `values` is a sky catalogue.

    A table that also has x and y is not one, unless it came with other columns chosen.
    """
    if _is_sky_coord(values):
        icrs = require("astropy.coordinates", "astro").SkyCoord(values).icrs.spherical
        return as_floats(name, np.column_stack([icrs.lon.deg.ravel(), icrs.lat.deg.ravel()]))
    table = None if type(values) is np.ndarray and not values.dtype.names else as_table(values)
    if table is None:
        return None
    found = angles(table.axes) if table.axes else next(iter(named(table.columns)), None)
    if found is None or found.kind != "sky":
        return None
    ra, dec = coordinate_columns(name, table).columns
    return np.column_stack([_degrees(name, table, ra, "hourangle"), _degrees(name, table, dec)])


def _degrees(name: str, table: Table, column: Hashable, sexagesimal: str = "deg") -> Floats:
    """Numbers are degrees unless a unit says otherwise; 12:30:49.4 is in `sexagesimal` units."""
    cells = as_array(table.array(column))
    if len(cells) and all(isinstance(cell, str) and SEXAGESIMAL.match(cell) for cell in cells):
        parsed = require("astropy.coordinates", "astro").Angle(cells.tolist(), sexagesimal)
        return as_floats(name, parsed.deg)
    unit = unit_of(table.array(column))
    if unit is not None and unit.is_equivalent("deg"):
        return as_floats(name, unit.to("deg", _numbers(name, table, column)))
    in_name = unit_in(column) or key_of(column)[2:][-3:]
    return _numbers(name, table, column) * degrees_in(str(unit or in_name))


def degrees_in(unit: str) -> float:
    """The size of a unit of angle; 1 for any other word."""
    return next((size for names, size in DEGREES.items() if re.fullmatch(names, unit)), 1.0)


def unit_of(values: Any) -> Any:
    """The astropy unit of a Quantity, or of a table's coordinates; None if there is none."""
    if type(values) is np.ndarray:
        return None
    if hasattr(values, "colnames") or isinstance(values, Table | dict):
        table = as_table(values)
        found = named(table.axes or table.columns) if table is not None else []
        return unit_of(table.array(found[0].columns[0])) if table is not None and found else None
    unit = getattr(values, "unit", None)
    return unit if hasattr(unit, "is_equivalent") else None


def check_same_units(template: object, scene: object) -> None:
    """Refuse arcminutes against degrees. Pixels against degrees are a matter for `scale`.

    They are not converted, since the match's transform would then misread the caller's template.
    A prepared scene takes part through a `unit` attribute.
    """
    ours, theirs = unit_of(template), unit_of(scene)
    if ours is not None and theirs is not None and ours != theirs and ours.is_equivalent(theirs):
        raise ValueError(
            f"template is in {ours} and scene is in {theirs}; expected one unit. "
            f"Convert the template's coordinates with .to('{theirs}')."
        )


def as_points(name: str, values: object) -> Floats:
    """(n, dims) coordinates."""
    points = as_floats(name, _coordinates(name, values, "points"))
    if points.shape == (0,):
        return points.reshape(0, 2)
    if points.ndim != 2 or points.shape[1] == 0:
        raise ValueError(f"{name} has shape {points.shape}; expected (n_points, n_dimensions).")
    return points


def as_segments(name: str, values: object) -> Floats:
    """(n, 2, dims) endpoints, from that shape or from rows of x1, y1, (z1,) x2, y2, (z2)."""
    segments = as_floats(name, _coordinates(name, values, "segments"))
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
    """The index of a pandas DataFrame or of a Table; None where rows have only their positions."""
    if isinstance(values, Table):
        return None if values.index is None else list(values.index)
    return values.index.tolist() if hasattr(getattr(values, "index", None), "tolist") else None
