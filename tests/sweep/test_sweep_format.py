"""format_1/ was written by the first release. Never write it again: it must open as it is."""

import math
import shutil
from pathlib import Path

import pytest

from fastmatch import sweep

STORED = Path(__file__).parent / "format_1"
POINTS = {
    "generator": "points",
    "grid": {"n_template": 5, "n_scene": 9, "noise": [0.5, 40]},
    "methods": {"jt3": {"order": "sampled"}, "complete": {}},
    "runs": 2,
    "seed": 7,
}


def test_values_of_every_kind_still_load():
    rows = sweep.load(STORED / "mixed")
    expected = [None, True, 1, 2.5, math.inf, "1", (1, "a")]
    assert list(map(repr, rows["x"])) == list(map(repr, expected))
    assert rows["double"].tolist() == [None, 2, 2, 5.0, math.inf, "11", (1, "a", 1, "a")]
    assert rows["error"][0].startswith("TypeError")
    assert rows.attrs["fastmatch_versions"] == ["0.1.0"]


def test_a_stored_rows_instance_is_still_the_one_it_saw():
    import fastmatch as fm

    for row in sweep.load(STORED / "points").query("method == 'complete'").itertuples():
        template, scene, _ = sweep.instance(row)
        assert fm.solve(fm.Problem.from_points(template, scene)).energy == pytest.approx(row.energy)


def test_a_stored_sweep_still_grows(tmp_path):
    out = shutil.copytree(STORED / "points", tmp_path / "points")
    assert sweep.run(POINTS | {"runs": 3}, out, workers=1) == sweep.Report(4, 12, 0)
    assert not sweep.load(out).duplicated(["noise", "method", "run"]).any()
