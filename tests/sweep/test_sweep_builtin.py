"""Sweeps over the built-in generators and methods, their specs, and the paper's experiments."""

import functools
import re
import time

import numpy as np
import pytest
from sweep_trials import assert_same_rows, draw, swept

import fastmatch as fm
from fastmatch import sweep
from fastmatch.cli.main import main
from fastmatch.generators import planted_points, planted_segments
from fastmatch.sweep import calls, paper

GRID = {"n_template": 6, "n_scene": 12, "noise": [1, 30]}
SPEC = {"generator": "points", "grid": GRID, "methods": ["jt3", "complete"], "runs": 3}


def test_a_rows_instance_gives_the_rows_results(tmp_path):
    rows = swept(SPEC | {"grid": GRID | {"dims": 3, "missing": 0.2}}, tmp_path)
    assert rows["seed"].nunique() == len(rows) / 2 == 6
    for row in rows.itertuples():
        case = sweep.instance(row)
        solution = fm.solve(fm.Problem.from_points(case.template, case.scene), row.method)
        assert (row.energy, row.optimal) == (solution.energy, solution.optimal)
        assert row.accuracy == case.accuracy(solution.assignment)


@pytest.mark.parametrize("generator", ["points", "segments", "graph"])
def test_every_method_runs_on_every_generator(tmp_path, generator):
    grid = {"n_template": 8, "n_scene": 14, "noise": 0.001}
    spec = {"generator": generator, "grid": grid, "methods": [*fm.METHODS, "match"]}
    rows = swept(spec, tmp_path).set_index("method")
    assert rows["error"].isna().all()
    assert rows.loc[["complete", "match"], "accuracy"].tolist() == [1, 1]
    assert rows.loc["match", "found"]


def test_networks(tmp_path):
    grid = {"n_template": 90, "n_scene": 100, "noise": [0, 0.05], "hubs": 0.5}
    rows = swept({"generator": "network", "grid": grid, "methods": ["match"]}, tmp_path)
    assert (rows["accuracy"] > 0.9).all()
    assert sweep.instance(rows.iloc[0]).template.shape == (90, 90)


def test_models_candidates_and_the_sky(tmp_path):
    grid = {"n_template": 60, "n_scene": 80, "noise": 0.5, "model": "affine"}
    methods = {"match": {"model": ["rigid", "affine"], "candidates": 0.5}}
    rows = swept({"generator": "points", "grid": grid, "methods": methods}, tmp_path / "a")
    accuracy = rows.set_index("match_model")["accuracy"]
    assert accuracy["rigid"] < 0.35 < accuracy["affine"] < 0.7
    grid, methods = {"n_template": 15, "n_scene": 2000}, {"match": {"scale": 0.02}}
    rows = swept({"generator": "sky", "grid": grid, "methods": methods}, tmp_path / "b")
    assert rows["accuracy"].tolist() == [1]


def test_processes_give_the_serial_rows(tmp_path):
    spec = SPEC | {"methods": {"jt4": {"order": "sampled", "threads": [1, 2]}, "prl": {}}}
    rows = swept(spec, tmp_path / "serial")
    assert_same_rows(swept(spec, tmp_path / "parallel", workers=2), rows)
    assert (rows.query("method == 'jt4'").groupby("seed")["energy"].nunique() == 1).all()


def test_options_reach_their_calls(tmp_path):
    methods = {
        "jt3": {"covariance": [1, 4]},
        "match": {"scale": [False, [0.1, 10]], "noise": "planted", "known": 1},
    }
    grid = {"n_template": 10, "n_scene": 20, "noise": 1, "scale": 3}
    rows = swept({"generator": "points", "grid": grid, "methods": methods}, tmp_path)
    assert rows["energy"][0] == pytest.approx(4 * rows["energy"][1])
    assert rows["match_scale"].tolist() == [None, None, False, (0.1, 10)]
    assert rows["found"][2:].tolist() == [False, True]


@pytest.mark.parametrize("generator", [planted_points, planted_segments])
def test_the_planted_covariance_is_that_of_the_noise(generator):
    """Then the truth costs a half for each attribute, as far as no other assignment is cheaper."""
    name, ratios = generator.__name__.removeprefix("planted_"), []
    for seed in range(40):
        setting = {"n_template": 5, "n_scene": 5, "noise": 0.5, "side": 256}
        drawn = calls.Drawn(name, setting, seed, generator(**setting, rng=seed))
        options = {"covariance": calls.PLANTED}
        results, _ = calls.call(drawn, calls.Variant("", "complete", options))
        ratios.append(results["energy"] / (10 * {"points": 1, "segments": 4}[name] / 2))
    assert 0.7 < np.median(ratios) < 1.3


def test_spelling_out_a_default_adds_no_row(tmp_path):
    swept(SPEC, tmp_path)
    methods = {"jt3": {"backend": ["auto", "numpy"]}, "complete": {"threads": 1}}
    grown = SPEC | {"grid": GRID | {"missing": 0.0, "side": 1000.0}, "methods": methods}
    assert sweep.run(grown, tmp_path, workers=1).computed == 6
    assert_same_rows(sweep.load(tmp_path), swept(grown, tmp_path / "fresh"))


@pytest.mark.parametrize(
    "change", [{"generator": "segments"}, {"methods": {"jt3": {"method": "prl"}}}], ids=str
)
def test_a_label_or_generator_cannot_change_its_meaning(tmp_path, change):
    swept(SPEC, tmp_path)
    with pytest.raises(ValueError, match="choose another folder"):
        swept(SPEC | change, tmp_path)


def test_rows_cut_short_by_the_clock_are_marked(tmp_path):
    with pytest.warns(UserWarning, match="6 rows reached their time_limit"):
        rows = swept(SPEC | {"methods": {"complete": {"time_limit": [1e-9, 1000]}}}, tmp_path)
    assert rows["timed_out"].tolist() == (rows["time_limit"] < 1).tolist()


def test_compiling_is_off_the_clock(tmp_path, monkeypatch):
    from numba.core import event

    solve, compiled = fm.solve, []

    @functools.wraps(solve)
    def compiles_late(problem, *arguments, **options):
        if problem.n_scene == 12 and not compiled:
            with event.trigger_event("numba:compile"):
                compiled.append(time.sleep(1))
        return solve(problem, *arguments, **options)

    monkeypatch.setattr(fm, "solve", compiles_late)
    assert swept(SPEC, tmp_path)["seconds"].max() < 1
    assert compiled


def test_an_impossible_corner_of_the_grid_gives_error_rows(tmp_path):
    rows = swept(SPEC | {"grid": {"n_template": [4, 6], "n_scene": [5, 7]}}, tmp_path)
    assert rows["error"].notna().equals(rows["n_template"] > rows["n_scene"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"run": 3}, "run is not a key of a spec.*Did you mean runs"),
        ({"runs": 0}, "runs is 0"),
        ({"runs": True}, "runs is True"),
        ({"runs": 10**12}, "the limit is"),
        ({"seed": 0.5}, "seed is 0.5"),
        ({"generator": "point"}, "generator: point .*Did you mean points"),
        ({"trial": draw}, "exactly one of generator"),
        ({"grid": [1]}, r"grid is \[1\]"),
        ({"grid": {"n_template": 5}}, "grid.n_scene is missing"),
        ({"grid": GRID | {"nois": 1}}, "grid.nois .*Did you mean noise"),
        ({"grid": GRID | {"noise": []}}, "grid.noise is empty"),
        ({"grid": GRID | {"noise": [1, 1.0]}}, "grid.noise lists 1 2 times"),
        ({"grid": GRID | {"noise": [1, -1]}}, "grid.noise is -1"),
        ({"grid": GRID | {"noise": {"from": 1}}}, "grid.noise holds a dict"),
        ({"grid": GRID | {"n_template": [6, 13]}}, "grid.n_scene is 12"),
        ({"grid": GRID | {"method": "jt3"}}, "grid.method"),
        ({"grid": GRID | {"runs": 5}}, "grid.runs .*move it above"),
        ({"grid": GRID | {"seed": [1, 2]}}, "grid.seed"),
        ({"methods": []}, "methods is missing"),
        ({"methods": ["jt5"]}, "methods: jt5 is not a method"),
        ({"methods": [{"name": "jt4"}]}, "methods holds a dict"),
        ({"methods": {"jt4": {"ordre": "sampled"}}}, "methods.jt4.ordre"),
        ({"methods": {"jt4": {"order": [[1, 0]]}}}, "methods.jt4.order has 2 nodes"),
        ({"methods": {"jt4": {"backend": ["auto", "gpu"]}}}, "methods.jt4.backend: "),
        ({"methods": {"prl": {"backend": "pruned"}}}, "methods.prl.backend: "),
        ({"methods": {"match": {"time_limit": -1}}}, "methods.match.time_limit: "),
        ({"generator": None, "trial": "nowhere:f"}, "trial is 'nowhere:f'"),
        ({"generator": None, "trial": draw}, "grid.n_template is not an argument"),
        ({"generator": None, "trial": lambda: 0, "grid": {}, "methods": []}, "called with rng"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(tmp_path, change, message):
    with pytest.raises(ValueError, match=message):
        sweep.run(SPEC | change, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_bad_toml_gets_one_line_with_its_place(tmp_path, capsys):
    (tmp_path / "spec.toml").write_text("runs = 3\ngenerator = points")
    assert main(["sweep", str(tmp_path / "spec.toml"), "--out", str(tmp_path)]) == 2
    assert re.fullmatch(r"fastmatch: .*spec\.toml: .*line 2.*\n", capsys.readouterr().err)


def test_runs_may_be_written_as_a_power_of_ten():
    assert sweep.Spec(**SPEC | {"runs": 1e6}).n_rows == 4_000_000


def test_a_picture_that_cannot_be_saved_is_refused_before_anything_runs(tmp_path, capsys):
    spec, out = tmp_path / "spec.toml", tmp_path / "out"
    spec.write_text('generator = "points"\nmethods = "jt3"\ngrid = {n_template = 4, n_scene = 5}')
    command = ["sweep", str(spec), "--out", str(out), "--workers", "1", "--plot"]
    assert main([*command, str(tmp_path / "means.foo")]) == 2
    assert "--plot" in capsys.readouterr().err
    assert not out.exists()
    assert main([*command, str(out / "means.png")]) == 0
    assert (out / "means.png").exists()


def test_the_papers_figures(tmp_path):
    assert main(["paper", "--out", str(tmp_path), "--runs", "3", "--workers", "1"]) == 0
    assert sorted(path.stem for path in tmp_path.glob("*.png")) == list(paper.EXPERIMENTS)
    rows = sweep.load(tmp_path)
    assert rows["error"].isna().all()
    for name, part in rows.groupby("experiment"):
        assert part[paper.EXPERIMENTS[name].x].nunique() >= 6
        assert {"jt4", "prl", "prl_planted", "complete"} <= set(part["method"])
    assert set(rows.query("method == 'jt4'")["order"]) == {"sampled"}
    assert (rows.query("noise == 0 and method == 'complete'")["accuracy"] == 1).all()
    assert sweep.instance(rows.iloc[0]).scene.shape == (10, 2, 2)
