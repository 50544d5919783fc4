"""Tables of every library are read by one rule."""

import json
import subprocess
import sys

import astropy.units as u
import geopandas as gpd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from astropy.coordinates import SkyCoord
from astropy.table import MaskedColumn, QTable, Table

import fastmatch as fm
from fastmatch.model.features import as_columns
from fastmatch.model.inputs import (
    as_coordinates,
    as_points,
    as_segments,
    as_sky,
    check_same_units,
    row_names,
)
from fastmatch.model.match import Names

POINTS = np.random.default_rng(0).uniform(0, 80, (12, 2))
X, Y = POINTS.T
OTHER = np.arange(12.0) ** 2
LIBRARIES = {
    "pandas": pd.DataFrame,
    "nullable pandas": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "polars": pl.DataFrame,
    "lazy polars": pl.LazyFrame,
    "pyarrow": pa.table,
    "arrow batch": pa.record_batch,
    "astropy": Table,
    "records": lambda columns: np.rec.fromarrays(list(columns.values()), names=list(columns)),
    "dict": dict,
}
every_library = pytest.mark.parametrize("make", LIBRARIES.values(), ids=LIBRARIES)


@every_library
@pytest.mark.parametrize(
    ("x", "y"),
    [
        ("x", "y"),
        ("xcentroid", "ycentroid"),
        ("X (m)", "Y (m)"),
        ("East", "North"),
        ("col", "row"),
        ("stem_x", "stem_y"),
        ("axis-1", "axis-0"),
    ],
)
def test_names_decide(make, x, y):
    table = make({"flux": OTHER, y: Y, x: X})
    assert np.array_equal(as_points("scene", table), POINTS)
    assert np.array_equal(as_coordinates("points", table), POINTS)
    assert as_sky("scene", table) is None


@every_library
def test_tables_match_as_arrays_do(make):
    scene = make({"dbh": OTHER, "y": Y, "x": X})
    assert fm.match_points(POINTS[3:] + 5, scene).mapping == {k: k + 3 for k in range(9)}


@pytest.mark.parametrize("names", [(0, 1), ("V1", "V2"), ("column_0", "column_1"), ("u", "v")])
def test_names_that_say_nothing_are_taken_in_order(names):
    table = pd.DataFrame(POINTS, columns=names).assign(id=OTHER, flux=OTHER)
    assert np.array_equal(as_points("scene", table), POINTS)


@every_library
@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (("dbh", "height"), "cannot tell the coordinates among the columns 'dbh', 'height'"),
        (("x_err", "y_err"), "none are called x and y"),
        (("source", "target"), "ends of edges"),
        (("Longitude", "Latitude"), "not flat"),
        (("X (longitude)", "Y (latitude)"), "not flat"),
        (("gps_lng", "gps_lat"), "not flat"),
        (("ra", "dec"), "on the sky"),
    ],
)
def test_other_things_are_never_coordinates(make, names, cause):
    with pytest.raises(ValueError, match=f"template.*{cause}"):
        fm.match_points(make(dict(zip(names, POINTS.T, strict=True))), POINTS)


@every_library
def test_segments(make):
    table = make({"x2": Y, "y2": OTHER, "x1": X, "y1": Y})
    expected = np.c_[X, Y, Y, OTHER].reshape(-1, 2, 2)
    assert np.array_equal(as_segments("scene", table), expected)
    assert np.array_equal(as_coordinates("segments", table), expected)


@pytest.mark.parametrize(
    "table",
    [
        pl.DataFrame({"x": [1.0, None], "y": [1, 2]}),
        pa.table({"x": [1, None], "y": [1, 2]}),
        pd.DataFrame({"x": [1, None], "y": [1, 2]}, dtype="Int64"),
        Table({"x": MaskedColumn([1, 2], mask=[0, 1]), "y": [1, 2]}),
    ],
)
def test_a_gap_in_a_coordinate_is_named(table):
    with pytest.raises(ValueError, match="column 'x' has nan in row 1"):
        as_points("scene", table)


def test_geometry_comes_before_other_columns():
    frame = gpd.GeoDataFrame({"x": OTHER, "y": OTHER}, geometry=gpd.points_from_xy(X, Y), crs=32633)
    assert np.array_equal(as_points("scene", frame), POINTS)
    assert np.array_equal(as_points("scene", frame.geometry), POINTS)
    assert row_names(frame[2:4]) == [2, 3]
    lines = gpd.GeoSeries.from_wkt(["LINESTRING (1 2, 3 4)"])
    assert as_segments("scene", lines).tolist() == [[[1, 2], [3, 4]]]
    with pytest.raises(ValueError, match=r"not flat.*to_crs"):
        as_points("scene", frame.to_crs(4326))
    with pytest.raises(ValueError, match="vertices in row 0"):
        as_points("scene", frame.buffer(1))


@pytest.mark.parametrize(
    "catalogue",
    [
        pd.DataFrame({"mag": OTHER, "dec": Y, "ra": X}),
        pl.DataFrame({"RA_ICRS": X, "DE_ICRS": Y}),
        pa.table({"ALPHA_J2000": X, "DELTA_J2000": Y}),
        {"_RAJ2000": X, "_DEJ2000": Y, "RAJ2000": OTHER, "DEJ2000": OTHER},
        {"RA_d": X, "DEC_d": Y},
        {"RA (Hipparcos)": X, "dec": Y},
        {"ra_rad": np.radians(X), "dec_rad": np.radians(Y)},
        {"RA (hours)": X / 15, "Dec (rad)": np.radians(Y)},
        QTable({"ra": (X * u.deg).to(u.hourangle), "dec": (Y * u.deg).to(u.rad)}),
        SkyCoord(X, Y, unit="deg").galactic,
    ],
)
def test_sky_catalogues(catalogue):
    np.testing.assert_allclose(as_sky("scene", catalogue), POINTS)


def test_sexagesimal_angles():
    table = {"RAJ2000": ["01 30 00", "12:00:36"], "DEJ2000": ["-00 30 00", "+10:15:00"]}
    np.testing.assert_allclose(as_sky("scene", table), [[22.5, -0.5], [180.15, 10.25]])


def test_pixels_come_before_the_sky():
    assert as_sky("scene", {"x": X, "y": Y, "ra": X, "dec": Y}) is None


def test_units_are_never_dropped():
    mixed = QTable({"x": X * u.m, "y": Y * 100 * u.cm})
    np.testing.assert_allclose(as_points("scene", mixed), POINTS)
    check_same_units(POINTS * u.pix, POINTS * u.deg)
    check_same_units(mixed, POINTS * u.m)
    for template, scene in ((POINTS * u.arcmin, POINTS * u.deg), (mixed, POINTS * u.km)):
        with pytest.raises(ValueError, match="expected one unit"):
            fm.Problem.from_points(template, scene)


class Tensor:
    """As torch's: it converts to an array, but its dtype is not NumPy's."""

    shape, ndim, dtype = (3,), 1, "torch.float32"

    def __array__(self, dtype=None, copy=None):
        return np.array([1, np.nan, 3], np.float32)


@pytest.mark.parametrize(
    "values",
    [
        [1, None, 3],
        pl.Series([1, None, 3]),
        pa.array([1, None, 3]),
        pa.chunked_array([[1.0, None, 3]]),
        pd.Series([1, None, 3], dtype="Int64"),
        pd.array([1, None, 3]),
        MaskedColumn([1, 2, 3], mask=[0, 1, 0]),
        Tensor(),
    ],
)
def test_numeric_features_are_numbers(values):
    np.testing.assert_array_equal(as_columns("f", values, 3)[0], [1, np.nan, 3], strict=True)


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        (pd.Categorical([1, None, 3]), [1, None, 3]),
        (pd.Series([1, None, 3], dtype="category"), [1, None, 3]),
        (pa.array([1, None, 3]).dictionary_encode(), [1, None, 3]),
        (pl.Series(["a", None, "b"], dtype=pl.Categorical), ["a", None, "b"]),
        (pd.array(["a", None, "b"], dtype="string"), ["a", None, "b"]),
        (pl.Series([True, None, False]), [True, None, False]),
        (MaskedColumn([b"a", b"c", b"b"], mask=[0, 1, 0]), ["a", None, "b"]),
    ],
)
def test_categories_and_text_are_labels(values, labels):
    column = as_columns("f", values, 3)[0]
    assert (column.dtype, column.tolist()) == (object, labels)


def test_names_that_are_not_finite_give_strict_json():
    names = Names([np.nan, ("a", np.float32("inf"))], [np.int64(7), pd.Timestamp(0)])
    text = fm.Match(True, np.array([0, 1]), names=names).to_json()
    mapping = json.loads(text, parse_constant=pytest.fail)["mapping"]
    assert mapping == [[None, 7], [["a", None], "1970-01-01 00:00:00"]]


def test_arrays_load_no_table_library():
    script = (
        "import sys, numpy; from fastmatch.model import inputs, features\n"
        "for x in numpy.ones((3, 2)), [[1, 2]] * 3:\n"
        "    inputs.as_points('', x), inputs.as_sky('', x), features.as_columns('', x, 3)\n"
        "assert not {'narwhals', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
