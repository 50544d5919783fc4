"""What a sweep stores, and how it grows."""

import functools
import json
import math
import shutil
import types
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sweep_trials import assert_same_rows, draw, swept

import fastmatch
from fastmatch import sweep
from fastmatch.sweep import feeder, runner
from fastmatch.sweep.store import IdSet, Store
from fastmatch.sweep.worker import PackedPlan, run_batch

SPEC = {"trial": draw, "grid": {"size": [1, 5]}, "runs": 6}
MIXED = [None, True, False, 0, 1, 2.5, -3, "1", "true", "null", "", "=A1", 10**30, math.inf, (1, 2)]


@pytest.fixture
def row_per_part(monkeypatch):
    monkeypatch.setattr(feeder, "MAX_BATCH", 1)
    monkeypatch.setattr(runner, "PART_ROWS", 1)


def echo(x, rng):
    return {"seen": x}


def test_a_row_is_its_trial_under_its_seed(tmp_path):
    rows = swept(SPEC, tmp_path)
    assert list(rows) == ["size", "run", "seed", "first", "total", "seconds", "error"]
    assert rows[["size", "run"]].values.tolist() == [[s, r] for s in (1, 5) for r in range(6)]
    assert rows["seed"].is_unique
    for row in rows.itertuples():
        assert draw(row.size, np.random.default_rng(row.seed))["total"] == row.total


def test_the_seed_changes_every_row(tmp_path):
    first, second = (swept(SPEC | {"seed": seed}, tmp_path / str(seed)) for seed in (0, 1))
    assert not set(first["total"]) & set(second["total"])


def test_methods_share_instances_and_get_their_options(tmp_path):
    def trial(method, rng, power=1):
        return {"drawn": rng.random(), "called": f"{method}^{power}"}

    methods = {"a": {}, "big": {"method": "b", "power": [2, 3]}}
    rows = swept({"trial": trial, "methods": methods, "runs": 2}, tmp_path)
    assert rows.groupby("run")["drawn"].nunique().tolist() == [1, 1]
    assert rows.query("run == 0")[["method", "power", "called"]].values.tolist() == [
        ["a", None, "a^1"],
        ["big", 2, "b^2"],
        ["big", 3, "b^3"],
    ]


@pytest.mark.parametrize("values", [MIXED, [None, 1, 2], [None, "a"], [True, 2], [0.5, 2**60 + 1]])
def test_values_come_back_as_they_went_in(tmp_path, values):
    rows = swept({"trial": echo, "grid": {"x": values}}, tmp_path)
    assert sorted(map(repr, rows["x"])) == sorted(map(repr, values))
    given = rows[rows["x"].notna()]
    assert list(map(repr, given["seen"].tolist())) == list(map(repr, given["x"]))
    assert len(sweep.summary(rows)) == len(values)


@pytest.mark.parametrize("values", [MIXED, [1, 0.5], [None, 1], [None, True], [None, 1, math.nan]])
def test_rows_do_not_depend_on_how_they_were_split(tmp_path, request, values):
    spec = {"trial": echo, "grid": {"x": values}}
    whole = swept(spec, tmp_path / "whole")
    request.getfixturevalue("row_per_part")
    assert_same_rows(swept(spec, tmp_path / "split"), whole)
    for count in range(len(values)):
        grown = swept(spec | {"grid": {"x": values[: count + 1]}}, tmp_path / "grown")
    assert_same_rows(grown, whole)


def test_numpy_values_and_ranges_are_plain_values(tmp_path):
    grid = {"size": range(1, 3), "pause": np.zeros(1, np.float32)}
    rows = swept({"trial": draw, "grid": grid, "runs": np.int64(1)}, tmp_path)
    assert rows[["size", "pause"]].values.tolist() == [[1, 0], [2, 0]]


def test_growth_computes_only_what_is_new(tmp_path):
    calls = []

    def trial(a, b, rng):
        calls.append(a)
        return rng.random()

    sweep.run({"trial": trial, "grid": {"a": [1, 2], "b": 0}, "runs": 3}, tmp_path, workers=1)
    grown = {"trial": trial, "grid": {"b": [0], "a": [0.5, 2.0, 1.0]}, "runs": 4}
    assert sweep.run(grown, tmp_path, workers=1) == sweep.Report(computed=6, rows=12, errors=0)
    assert sweep.run(grown | {"runs": 2}, tmp_path, workers=1).computed == 0
    assert len(calls) == 12
    assert_same_rows(sweep.load(tmp_path), swept(grown, tmp_path / "fresh"))


def edited():
    def draw(size, rng, pause=0.0):
        return {"total": -1}

    return draw


@pytest.mark.parametrize(
    ("change", "key"),
    [
        ({"seed": 1}, "seed is 1"),
        ({"trial": lambda size, rng: 0}, "trial is '<lambda>'"),
        ({"trial": edited()}, "its code"),
        ({"trial": functools.partial(draw, pause=1e-9)}, "its code"),
        ({"grid": {"size": 1, "pause": 0}}, "grid"),
    ],
)
def test_a_conflicting_spec_changes_nothing(tmp_path, change, key):
    swept(SPEC, tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    with pytest.raises(ValueError, match=key):
        swept(SPEC | change, tmp_path)
    assert before == {path: path.read_bytes() for path in tmp_path.rglob("*.*")}


GAIN = 1


def closed_over(gain):
    return lambda x, rng: gain * x


def set_globally(gain):
    code = (lambda x, rng: sum(GAIN for _ in range(x.real))).__code__
    return types.FunctionType(code, {"GAIN": gain, "real": np.random.default_rng().random()})


class Amplifier:
    def __init__(self, gain):
        self.gain = gain

    def __call__(self, x, rng):
        return self.gain * x


@pytest.mark.parametrize("make", [closed_over, set_globally, Amplifier])
def test_a_trial_with_another_constant_is_another_trial(tmp_path, make):
    swept({"trial": make(1), "grid": {"x": 1}}, tmp_path)
    with pytest.raises(ValueError, match=r"(?i)the trial's gain is '100'"):
        swept({"trial": make(100), "grid": {"x": [1, 2]}}, tmp_path)
    assert swept({"trial": make(1), "grid": {"x": [1, 2]}}, tmp_path)["value"].tolist() == [1, 2]


def test_a_trial_that_raises_is_a_row(tmp_path):
    def trial(x, rng):
        return {"inverse": 1 / x, "count": x, "odd": object() if x == 2 else True}

    spec = {"trial": trial, "grid": {"x": [0, 1, 2]}, "runs": 2}
    assert sweep.run(spec, tmp_path, workers=1).errors == 4
    assert sweep.run(spec, tmp_path, workers=1) == sweep.Report(0, 6, 4)
    rows = sweep.load(tmp_path)
    assert rows["error"][0] == "ZeroDivisionError: division by zero"
    assert "The result odd holds" in rows["error"][4]
    assert sweep.summary(rows)["errors"].tolist() == [2, 0, 2]


def test_results_never_overwrite_columns(tmp_path):
    spec = {"trial": lambda x, y, rng: {"x": x, "y": -y, "error": 0.5}, "grid": {"x": 1, "y": 2}}
    row = swept(spec, tmp_path).iloc[0]
    assert row.dropna().drop(["run", "seed", "seconds"]).to_dict() == {
        "x": 1,
        "y": 2,
        "trial_error": 0.5,
        "trial_y": -2,
    }


@pytest.mark.usefixtures("row_per_part")
def test_a_damaged_part_is_named_and_can_be_recomputed(tmp_path):
    whole = swept(SPEC, tmp_path)
    part = tmp_path / "rows/part-000003.parquet"
    part.write_bytes(part.read_bytes()[:100])
    with pytest.raises(ValueError, match=r"part-000003\.parquet is damaged"):
        sweep.load(tmp_path)
    part.unlink()
    assert_same_rows(swept(SPEC, tmp_path), whole)


@pytest.mark.parametrize("kind", ["pandas", "row_id", "run", "another sweep"])
def test_a_foreign_part_is_named_and_nothing_is_lost(tmp_path, kind):
    out = tmp_path / "ours"
    whole = swept(SPEC, out)
    own, foreign = out / "rows/part-000001.parquet", out / "rows/part-000099.parquet"
    if kind == "pandas":
        pd.read_parquet(own).to_parquet(foreign)
    elif kind == "another sweep":
        swept(SPEC | {"seed": 1}, tmp_path / "theirs")
        shutil.copy(tmp_path / "theirs/rows/part-000001.parquet", foreign)
    else:
        pq.write_table(pq.read_table(own).drop_columns(kind), foreign)
    for call in (sweep.load, functools.partial(swept, SPEC)):
        with pytest.raises(ValueError, match=r"part-000099\.parquet is not a part of this sweep"):
            call(out)
    foreign.rename(tmp_path / "aside")
    assert sweep.run(SPEC, out, workers=1) == sweep.Report(0, 12, 0)
    assert_same_rows(sweep.load(out), whole)


@pytest.mark.parametrize("kind", ["flipped bit", "footer", "name", "not JSON"])
def test_values_that_cannot_be_trusted_are_refused(tmp_path, kind):
    swept(SPEC, tmp_path)
    part = tmp_path / "rows/part-000001.parquet"
    if kind == "flipped bit":
        chunk, content = pq.read_metadata(part).row_group(0).column(0), bytearray(part.read_bytes())
        content[chunk.data_page_offset - 1] ^= 1  # the last byte of the dictionary's values
        part.write_bytes(content)
    elif kind == "name":
        part.write_bytes(part.read_bytes().replace(b"total", b"totam"))
    elif kind == "footer":
        part.write_bytes(part.read_bytes().replace(b"fastmatch_version", b"gastmatch_version"))
    else:
        table, field = pq.read_table(part), pa.field("x", "string", metadata={"encoding": "json"})
        pq.write_table(table.append_column(field, [["{"] * len(table)]), part)
    with pytest.raises(ValueError, match=r"part-000001\.parquet is damaged"):
        sweep.load(tmp_path)


def test_parts_are_plain_parquet_with_their_versions(tmp_path):
    rows = swept(SPEC, tmp_path)
    assert sorted(pd.read_parquet(tmp_path / "rows")["total"]) == sorted(rows["total"])
    assert pq.read_schema(tmp_path / "rows/part-000001.parquet").metadata == {
        b"format_version": b"1",
        b"fastmatch_version": fastmatch.__version__.encode(),
        b"identity": json.dumps(sweep.Spec(**SPEC).plan.identity).encode(),
    }
    assert rows.attrs["fastmatch_versions"] == [fastmatch.__version__]


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        ({"format_version": 2}, "upgrade"),
        ([1], "does not describe"),
        ({"format_version": 1, "parameters": []}, r"sweep\.json .*'identity'"),
        ({"format_version": 1, "identity": {}}, r"sweep\.json .*'parameters'"),
        ({"format_version": 1, "identity": {}, "parameters": [1]}, r"sweep\.json .*'parameters'"),
    ],
)
def test_a_later_format_or_a_stranger_is_refused(tmp_path, manifest, message):
    (tmp_path / "sweep.json").write_text(json.dumps(manifest))
    with pytest.raises(ValueError, match=message):
        sweep.load(tmp_path)
    with pytest.raises(ValueError, match=message):
        swept(SPEC, tmp_path)


def test_a_folder_with_no_sweep_says_so():
    with pytest.raises(FileNotFoundError, match="holds no sweep"):
        sweep.load(Path(__file__).parent / "nowhere")


def test_stored_ids_shrink_to_ranges():
    ids = np.r_[5:60_000, 70_000:70_010, 2**61 : 2**61 + 3]
    stored = IdSet()
    for part in np.array_split(np.random.default_rng(0).permutation(ids), 7):
        stored.add(part)
    asked = np.r_[0:80_000, 2**61 - 2 : 2**61 + 5]
    np.testing.assert_array_equal(stored.lacks(asked), ~np.isin(asked, ids))
    assert len(stored.starts) == 4


def test_a_copied_part_counts_once(tmp_path):
    whole = swept(SPEC, tmp_path)
    shutil.copy(tmp_path / "rows/part-000001.parquet", tmp_path / "rows/part-000001 (copy).parquet")
    assert sweep.run(SPEC, tmp_path, workers=1) == sweep.Report(0, 12, 0)
    assert_same_rows(sweep.load(tmp_path), whole)


def test_two_writers_that_share_no_lock_give_each_row_once(tmp_path, row_per_part):
    plan = sweep.Spec(**SPEC).plan
    unaware = Store(tmp_path, plan)
    whole = swept(SPEC, tmp_path)
    unaware.append([run_batch(PackedPlan(plan), np.arange(3, 9), math.inf, fastmatch.__version__)])
    assert len(list(tmp_path.glob("rows/*"))) == 13
    assert_same_rows(sweep.load(tmp_path), whole)
