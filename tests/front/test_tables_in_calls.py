"""Tables and files all the way through a match: names, units and the sky."""

import json

import astropy.units as u
import numpy as np
import pandas as pd
import pytest
from astropy.coordinates import SkyCoord
from astropy.table import Table
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

import fastmatch as fm
from fastmatch.cli.main import main

POINTS = np.random.default_rng(0).uniform(0, 80, (30, 2))
ROWS = np.arange(5, 17)
CENTRE = SkyCoord(359.99, 70, unit="deg")  # where degrees are far from flat
STARS = CENTRE.spherical_offsets_by(*(POINTS.T * 10 * u.arcsec))
RA, DEC = STARS.ra.deg, STARS.dec.deg


@pytest.mark.parametrize(
    "catalogue",
    [
        pd.DataFrame({"ra": RA, "dec": DEC}),
        Table({"DE_ICRS": DEC, "RA_ICRS": RA}),
        {"ALPHA_J2000": RA, "DELTA_J2000": DEC},
        STARS,
    ],
    ids=["pandas", "astropy", "dict", "SkyCoord"],
)
def test_a_catalogue_is_a_scene_on_the_sky(catalogue):
    match = fm.match_points(POINTS[ROWS], catalogue, scale=True)
    assert_array_equal(match.assignment, ROWS)
    assert_allclose(match.transform(POINTS[ROWS])[:, 1], DEC[ROWS], atol=1e-4)


def test_a_file_of_stars_is_on_the_sky(tmp_path, capsys):
    frame, stars = tmp_path / "frame.csv", tmp_path / "stars.csv"
    pd.DataFrame(POINTS[ROWS], columns=["x", "y"]).to_csv(frame, index=False)
    pd.DataFrame({"RA_ICRS": RA, "DE_ICRS": DEC}).to_csv(stars, index=False)
    assert main(["match", str(frame), str(stars), "--scale", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["assignment"] == ROWS.tolist()


@pytest.mark.parametrize("columns", [["y", "x"], ["x", "y", "dbh", "height"]])
def test_a_transform_takes_columns_by_name(columns):
    x, y = POINTS[ROWS].T
    plot = pd.DataFrame({"x": y + 9, "y": -x, "dbh": ROWS, "height": ROWS})[columns]
    assert_allclose(fm.match_points(plot, POINTS).transform(plot), POINTS[ROWS], atol=1e-6)


@pytest.mark.parametrize("prepare", [lambda scene: scene, fm.PointScene])
def test_arcminutes_are_not_matched_to_degrees(prepare):
    with pytest.raises(ValueError, match="arcmin and scene is in deg"):
        fm.match_points(POINTS * u.arcmin, prepare(POINTS * u.deg))


def test_the_inverse_of_a_shear():
    shear = fm.Transform(np.array([[1, 0.5, 3], [0, 1, 4], [0, 0, 1]]))
    assert_allclose(shear.inverse(shear(POINTS)), POINTS)


def test_the_summary_in_space_shows_the_rotation(tmp_path, capsys):
    atoms = np.random.default_rng(0).uniform(0, 80, (12, 3))
    np.save(tmp_path / "a.npy", atoms)
    np.save(tmp_path / "b.npy", Rotation.from_rotvec([0, 24, 32], degrees=True).apply(atoms))
    assert main(["match", str(tmp_path / "a.npy"), str(tmp_path / "b.npy")]) == 0
    assert "angle=40.00 degrees, axis=(0.000, 0.600, 0.800)" in capsys.readouterr().out.replace(
        "-0.000", "0.000"
    )
