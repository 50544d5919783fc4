"""Models, limits and confidence: on the command line and in pictures."""

import csv
import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import fastmatch as fm
from fastmatch import plot
from fastmatch.cli.main import main
from fastmatch.generators import planted_frame, planted_points


def save(folder, case, columns=("x", "y")):
    pd.DataFrame(case.template, columns=["x", "y"]).to_csv(folder / "t.csv", index=False)
    pd.DataFrame(case.scene, columns=columns).to_csv(folder / "s.csv", index=False)
    return ["match", str(folder / "t.csv"), str(folder / "s.csv")]


def test_a_model_and_candidates_from_a_file(tmp_path, capsys):
    case = planted_points(40, 60, 0.5, model="projective", rng=0)
    pairs, out = tmp_path / "pairs.csv", tmp_path / "out.csv"
    pd.DataFrame({"template": range(30), "scene": case.truth[:30]}).to_csv(pairs, index=False)
    command = [*save(tmp_path, case), "--model", "projective", "--candidates", str(pairs)]
    assert main([*command, "--json", "--out", str(out), "--plot", str(tmp_path / "a.png")]) == 0
    assert json.loads(capsys.readouterr().out)["transform"]["model"] == "projective"
    rows = list(csv.DictReader(out.read_text().splitlines()))
    assert [row["scene"] for row in rows] == [*map(str, case.truth[:30]), *[""] * 10]
    assert [round(float(row["confidence"])) for row in rows] == [1] * 30 + [0] * 10
    pairs.write_text("template,scene\n0,60\n")
    assert main(command) == 2
    assert "the node '60'" in capsys.readouterr().err


@pytest.mark.parametrize("limit", ["--max-missing", "--max-shift", "--max-angle"])
def test_limits_reach_the_search(tmp_path, capsys, limit):
    command = save(tmp_path, planted_points(20, 40, 0.5, missing=0.3, rng=0))
    assert main(command) == 0
    assert main([*command, limit, "0.01"]) == 1
    assert f"leaving out {limit}" in capsys.readouterr().out


def test_a_frame_against_a_catalogue(tmp_path, capsys):
    command = save(tmp_path, planted_frame(20, 2000, 0.3, width=30, rng=0), ("ra", "dec"))
    assert main([*command, "--scale-range", "0.02", "0.04", "--plot", str(tmp_path / "a.png")]) == 0
    assert "SkyTransform(ra=" in capsys.readouterr().out


def test_the_sky_is_drawn_in_pixels():
    case = planted_frame(20, 2000, 0.3, width=30, rng=0)
    sky = fm.SkyScene(*case.scene.T)
    match = fm.match_points(case.template, sky, scale=0.03)
    ax = plot.overlay(case.template, sky, match, ax=Figure().subplots())
    drawn = {line.get_label(): line.get_xydata() for line in ax.lines}
    assert abs(np.sort(drawn["scene, matched"], 0) - np.sort(case.template, 0)).max() < 2
    assert np.ptp(ax.get_xlim()) < 2000


def test_the_picture_shows_the_warp_and_the_unsure_pairs():
    template, scene, _ = planted_points(60, 80, 8, model="smooth", rng=0)
    match = fm.match_points(template, scene, model="smooth")
    ax = plot.overlay(template, scene, match, ax=Figure().subplots())
    unsure = next(line for line in ax.lines if line.get_label() == "template, unsure")
    assert len(unsure.get_xydata()) == ((match.confidence > 0) & (match.confidence < 0.9)).sum()
    grid = next(lines for lines in ax.collections if lines.get_zorder() == 0).get_segments()
    assert np.allclose(grid[0][0], match.transform(template.min(0)))
