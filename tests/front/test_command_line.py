"""`fastmatch match` and `fastmatch demo`, from arguments to output and exit status."""

import csv
import inspect
import json
import os
import subprocess
import sys
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import fastmatch as fm
from fastmatch.cli import search
from fastmatch.cli.main import build_parser, main
from fastmatch.cli.options import with_flags
from fastmatch.generators import planted_graph, planted_points, planted_segments

MATCH = ("match", "template.csv", "scene.csv")
SQUARE = np.array([[0, 0], [10, 0], [10, 10], [0, 10], [5, -9], [19, 5], [5, 19], [-9, 5.0]])


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command(capsys):
    def run(*arguments):
        try:
            status = main(arguments)
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def result(command):
    return lambda *options, files=MATCH: json.loads(command(*files, "--json", *options)[1])


def save(template, scene, template_columns=None, scene_columns=None):
    sides = (("template", template, template_columns), ("scene", scene, scene_columns))
    for side, values, others in sides:
        names = ["x1", "y1", "x2", "y2"] if values.ndim == 3 else list("xyz")[: values.shape[1]]
        frame = pd.DataFrame(values.reshape(len(values), -1), columns=names)
        frame.assign(**others or {}).to_csv(f"{side}.csv", index=False)


@pytest.fixture
def planted():
    instance = planted_points(12, 60, 0.5, missing=0.25, rng=0)
    save(instance.template, instance.scene)
    return instance


@pytest.mark.parametrize(
    "instance",
    [
        planted_points(12, 60, 0.5, missing=0.25, rng=1),
        planted_points(12, 60, 0.5, dims=3, rng=2),
        planted_segments(10, 30, 0.5, rng=3),
    ],
    ids=["2-D", "3-D", "segments"],
)
def test_json_has_the_assignment(result, instance):
    save(instance.template, instance.scene)
    assert result()["assignment"] == instance.truth.tolist()


def test_summary_says_what_was_read_and_found(command, planted):
    status, printed, _ = command(*MATCH)
    assert status == 0
    assert "12 points in 2-D from template.csv (columns x, y)" in printed
    assert "Found 9 of 12" in printed
    partners = [line.split()[1] for line in printed.splitlines()[-12:]]
    assert partners == [str(row) if row >= 0 else "-" for row in planted.truth]


@pytest.mark.parametrize("method", ["complete", "jt4", "jt3", "spdp", "prl"])
@pytest.mark.parametrize("plant", [planted_points, planted_segments])
def test_method_gives_what_solve_gives(result, plant, method):
    template, scene, _ = plant(6, 12, 10, rng=0)
    save(template, scene)
    build = fm.Problem.from_points if template.ndim == 2 else fm.Problem.from_segments
    expected = fm.solve(build(template, scene), method, order="sampled", rng=4)
    found = result("--method", method, "--order", "sampled", "--seed", "4")
    assert found["assignment"] == expected.assignment.tolist()
    assert found["order"] == list(expected.order)
    assert found["energy"] == pytest.approx(expected.energy)


def test_solver_options_reach_solve(result):
    template, scene, _ = planted_points(4, 9, 10, rng=0)
    save(template, scene)
    problem = fm.Problem.from_points(template, scene, covariance=4)
    options = ("--backend", "numpy", "--order", "3,1,0,2", "--covariance", "4", "--threads", "1")
    found = result("--method", "jt3", *options)
    assert (found["backend"], found["order"]) == ("numpy", [3, 1, 0, 2])
    assert found["energy"] == pytest.approx(fm.solve(problem, "jt3", order=[3, 1, 0, 2]).energy)


def test_a_mirror_image_needs_its_option(command, result, planted):
    save(planted.template * [1, -1], planted.scene)
    status, printed, _ = command(*MATCH)
    assert status == 1
    assert "Not found" in printed
    assert "--reflection" in printed
    assert result("--reflection")["assignment"] == planted.truth.tolist()


def test_scale_options(result, planted):
    save(planted.template / 4, planted.scene)
    assert result("--scale")["transform"]["scale"] == pytest.approx(4, rel=0.01)
    assert result("--scale-range", "3", "5", "--noise", "0.5")["noise"] == 0.5
    assert not result("--scale-range", "1", "2")["found"]


def test_known_pairs_and_features_settle_a_symmetry(result):
    names = list("abcdefgh")
    kinds = {"kind": ["oak"] + ["elm"] * 7, "name": names}
    save(SQUARE, SQUARE + 100, kinds, kinds | {"name": [f"{name}=1" for name in names]})
    assert result()["ambiguous"]
    assert ["a", "c=1"] in result("--known", "a=c=1")["mapping"]
    assert result("--features", "kind")["mapping"] == [[name, f"{name}=1"] for name in names]


def test_every_occurrence_is_written(command, planted):
    save(planted.template, np.concatenate([planted.template + 5000, planted.template - 5000]))
    command(*MATCH, "--all-occurrences", "--out", "pairs.csv")
    placements = pd.read_csv("pairs.csv").groupby("occurrence").scene.agg(list)
    assert sorted(placements) == [list(range(12)), list(range(12, 24))]


def test_ids_that_a_spreadsheet_would_run_stay_text(command, planted):
    ids = ["=A1", "+B2", "-C3", "@D4", "-1.2.3", "-5", "007", 'a,"b"', "é", *"xyz"]
    save(planted.template, planted.scene, {"id": ids})
    command(*MATCH, "--out", "pairs.csv")
    header, *rows = csv.reader(Path("pairs.csv").read_text("utf-8").splitlines())
    assert header == ["template", "scene", "confidence"]
    assert [row[0] for row in rows] == ["'=A1", "'+B2", "'-C3", "'@D4", "'-1.2.3", *ids[5:]]
    assert [int(row[1] or -1) for row in rows] == planted.truth.tolist()


def test_each_file_has_its_own_options(result, planted):
    frame = pd.DataFrame(planted.scene, columns=["xi", "eta"]).assign(hr=np.arange(60) + 100)
    frame.to_csv("scene.csv", index=False, encoding="utf-16")
    found = result("--scene-columns", "xi,eta", "--scene-id", "hr", "--scene-encoding", "utf-16")
    assert found["mapping"] == [[k, str(a + 100)] for k, a in enumerate(planted.truth) if a >= 0]


@pytest.mark.parametrize("options", [(), ("--method", "complete")])
def test_graphml(result, options):
    template, scene, truth = planted_graph(8, 30, 0.002, rng=0)
    nx.write_graphml(template, "a.graphml")
    nx.write_graphml(nx.relabel_nodes(scene, "n{}".format), "b.graphml")
    files = ("match", "a.graphml", "b.graphml")
    found = result("--edge-attrs", "weight", "--plot", "graphs.svg", *options, files=files)
    assert found["mapping"] == [[str(k), f"n{a}"] for k, a in enumerate(truth)]
    assert "8 of 8 matched" in Path("graphs.svg").read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "required: COMMAND"),
        (("match", "absent.csv", "scene.csv"), "absent.csv: No such file"),
        (("match", ".", "scene.csv"), "directory"),
        (("match", "table.zip", "scene.csv"), "a .zip file cannot be read"),
        ((*MATCH, "--directed"), "--directed is for edge lists"),
        ((*MATCH, "--noise", "1e300"), "noise"),
        ((*MATCH, "--noise", "x=1"), "by attribute does not apply to points"),
        ((*MATCH, "--out", "a.png", "--plot", "a.png"), "two files"),
        ((*MATCH, "--noise", "loud"), "--noise"),
        ((*MATCH, "--noise", "-1"), "noise"),
        ((*MATCH, "--method", "jt9"), "jt9"),
        ((*MATCH, "--method", "jt4", "--scale"), "--scale cannot be used with --method"),
        ((*MATCH, "--backend", "dense"), "--backend needs --method"),
        ((*MATCH, "--induced"), "--induced does not apply to points"),
        ((*MATCH, "--known", "0=60"), "names no pair"),
        ((*MATCH, "--columns", "x,x"), "are not points"),
        ((*MATCH, "--scene-features", "x"), "0 features"),
        ((*MATCH, "--encoding", "runes"), "unknown encoding"),
        ((*MATCH, "--out", "./scene.csv"), "is an input file"),
        ((*MATCH, "--out", "nowhere/pairs.csv"), "cannot write"),
        ((*MATCH, "--plot", "match.csv"), "match.png"),
        (("demo", "--n-template", "30"), "--n-scene is 20"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(command, planted, arguments, cause):
    status, printed, errors = command(*arguments)
    assert (status, printed) == (2, "")
    assert errors.count("\n") == 1
    assert cause in errors


def test_graph_options_reach_their_calls(result):
    template, scene, truth = planted_graph(8, 30, 0.002, rng=0)
    nx.write_graphml(template, "a.graphml")
    nx.write_graphml(scene, "b.graphml")
    nx.write_graphml(nx.empty_graph(8), "bare.graphml")
    files = ("match", "a.graphml", "b.graphml", "--edge-attrs", "weight")
    assert not result("--exact", files=files)["found"]
    found = result("--noise", "weight=0.003", files=files)
    assert (found["assignment"], found["noise"]) == (truth.tolist(), pytest.approx(0.003))
    files = ("match", "a.graphml", "bare.graphml", "--method", "complete")
    assert result("--missing-cost", "7", files=files)["energy"] == 7 * template.number_of_edges()


@pytest.mark.parametrize("kind", search.MATCH_OPTIONS)
def test_every_keyword_of_the_library_is_an_option(kind):
    calls = getattr(fm, f"match_{kind}"), getattr(fm.Problem, f"from_{kind}"), fm.solve
    options = search.MATCH_OPTIONS[kind], search.PROBLEM_OPTIONS[kind], search.SOLVE_OPTIONS
    flags = vars(build_parser().parse_args(MATCH))
    for call, names in zip(calls, options, strict=True):
        parameters = inspect.signature(call).parameters.values()
        keywords = {each.name for each in parameters if each.kind is each.KEYWORD_ONLY}
        assert (
            keywords - {"rng", "start", "progress"}
            <= {*names, "template_features", "scene_features"}
            <= set(flags)
        )


def test_a_gap_in_a_feature_loses_no_pair(result, planted):
    species = ["", "NA"] + ["oak"] * 10
    save(planted.template, planted.scene, {"species": species}, {"species": "oak"})
    assert result("--features", "species")["assignment"] == planted.truth.tolist()


def test_a_feature_is_called_by_its_title(command, planted):
    save(planted.template, planted.scene, {"species": "oak"}, {"species": 7})
    assert "'species' holds numbers on one side" in command(*MATCH, "--features", "species")[2]


def test_json_says_which_columns_were_read(result, planted):
    pd.DataFrame(planted.scene[:, ::-1], columns=["North", "East"]).to_csv("scene.csv")
    found = result()
    assert found["columns"] == {"template": ["x", "y"], "scene": ["East", "North"]}
    assert found["assignment"] == planted.truth.tolist()


def test_labels_are_the_same_however_they_were_typed(result, planted):
    typed = {"species": ["Red oak", "RED  OAK ", "red oak"] * 20}
    save(planted.template, planted.scene, {"species": "Red Oak"}, typed)
    assert result("--features", "species")["assignment"] == planted.truth.tolist()


@pytest.mark.parametrize(
    ("advice", "spelled"),
    [
        ("pass `scale=True` or noise=None.", "pass --scale or leaving out --noise."),
        ("try scale=(0.5, 2), or a time_limit", "try --scale-range 0.5 2, or a --time-limit"),
        ("as in columns=['2', '3'].", "as in --columns 2,3."),
        ("(decimal=',') or sheet='Plot 7'", "(--decimal ',') or --sheet 'Plot 7'"),
        ("time_limit.csv has 'scale=True' and a=b", "time_limit.csv has 'scale=True' and a=b"),
    ],
)
def test_advice_is_spelled_as_options(advice, spelled):
    assert with_flags(advice) == spelled


@pytest.mark.parametrize(("option", "name"), [("--out", "pairs.csv"), ("--plot", "match.png")])
def test_a_full_disk_leaves_the_earlier_result(command, planted, option, name):
    resource = pytest.importorskip("resource")
    command(*MATCH, option, name)
    earlier, files = Path(name).read_bytes(), set(Path().iterdir())
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20, limits[1]))
    try:
        status, _, errors = command(*MATCH, option, name)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (status, errors) == (2, f"fastmatch: {name}: File too large.\n")
    assert (Path(name).read_bytes(), set(Path().iterdir())) == (earlier, files)


def test_deeply_nested_graphml_gets_one_line(command):
    group = '<node id="n" yfiles.foldertype="group"><graph>'
    nested = f"<graphml><graph>{group * 5000}{'</graph></node>' * 5000}</graph></graphml>"
    Path("deep.graphml").write_text(nested)
    status, _, errors = command("match", "deep.graphml", "deep.graphml")
    assert (status, errors.count("\n")) == (2, 1)


def test_a_crash_does_not_pass_for_not_found(command, monkeypatch):
    monkeypatch.setattr(search, "find", None)
    status, _, errors = command("demo")
    assert status == 70
    assert "Traceback" in errors


def test_unlike_files_are_described(command, planted):
    save(planted.template, np.ones((5, 3)))
    assert "but the scene is 5 points in 3-D from scene.csv" in command(*MATCH)[2]


def test_a_missing_extra_gives_its_install_command(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    assert '[plot]"' in command("demo", "--plot", "demo.png")[2]


def test_ctrl_c_is_quiet(command, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(search, "find", interrupt)
    assert command("demo") == (130, "", "")


@pytest.mark.parametrize("options", [(), ("--method", "jt4")])
def test_demo(command, options):
    status, printed, _ = command("demo", "--plot", "demo.png", *options)
    assert status == 0
    assert "10 of 10 segments were matched to the one they were copied from" in printed
    assert Path("demo.png").read_bytes().startswith(b"\x89PNG")


def python(*arguments, **variables):
    environment = os.environ | variables
    return subprocess.run(
        [sys.executable, *arguments], capture_output=True, text=True, check=True, env=environment
    )


def test_help_and_version_do_not_wait_for_numpy():
    run = python("-X", "importtime", "-m", "fastmatch", "--version")
    assert run.stdout == f"fastmatch {fm.__version__}\n"
    assert "numpy" not in run.stderr


def test_a_closed_pipe_is_quiet_and_loses_no_file(planted):
    reader, writer = os.pipe()
    os.close(reader)
    arguments = [sys.executable, "-u", "-m", "fastmatch", *MATCH, "--out", "pairs.csv"]
    run = subprocess.run(arguments, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (run.returncode, len(pd.read_csv("pairs.csv"))) == (141, 12)
    assert b"pipe" not in run.stderr


def test_only_a_first_run_says_that_it_compiles(tmp_path):
    demo = ("-m", "fastmatch", "demo", "--method", "spdp", "--backend", "dense")
    first, second = (python(*demo, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2))
    assert first.stderr.count("compiling") == 1
    assert (second.stdout, second.stderr) == (first.stdout, "")


@pytest.mark.parametrize(
    "arguments",
    [
        ("solve", "one.dd", "--out", "loop"),
        (*MATCH, "--out", "loop"),
        (*MATCH, "--out", "loop", "--plot", "match.png"),
        ("sweep", "spec.toml", "--out", "loop", "--plot", "means.png"),
    ],
)
def test_a_loop_of_links_is_bad_input(command, planted, arguments):
    Path("one.dd").write_text("p 1 1 1 0\na 0 0 0 -1\n")
    Path("loop").symlink_to("loop")
    status, _, error = command(*arguments)
    assert (status, error.count("\n")) == (2, 1)
    assert error.startswith("fastmatch: loop: ")


@pytest.mark.parametrize(
    ("option", "expected"),
    [
        ("--max-angle 1e300", "between 1e-50 and 1e50"),
        ("--noise 1e59", "between 1e-50 and 1e50"),
        ("--noise length=1,2", "length=0.1,angle=2"),
        ("--seed -1", "a whole number, 0 or more"),
        ("--seed many", "a whole number, 0 or more"),
        ("--order a,b", "2,0,1"),
    ],
)
def test_a_refused_value_says_what_is_expected(command, option, expected):
    status, _, error = command(*MATCH, *option.split())
    assert (status, error.count("\n")) == (2, 1)
    assert expected in error


@pytest.mark.parametrize(
    ("header", "read"),
    [("", "1 template node and 1 scene node."), ("gm 0 1\n", "2 graphs in 1 pair.")],
)
def test_one_of_a_thing_is_singular(command, header, read):
    Path("one.dd").write_text(header + "p 1 1 1 0\na 0 0 0 -1\n")
    assert read in command("solve", "one.dd")[1]
