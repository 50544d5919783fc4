"""Specs that are huge, or nonsense."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastmatch import sweep
from fastmatch.cli.main import main
from fastmatch.sweep.builtin import BuiltinTrial
from fastmatch.sweep.spec import as_spec

GRID = {"n_template": 4, "n_scene": 6}
SCALARS = st.sampled_from(
    [0, 1, -1, 5, 2.5, 1e300, 10**30, float("nan"), float("inf"), True, "", "jt3", "points"]
)
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just("a"), inner),
    max_leaves=4,
)


def tables(*keys):
    return st.dictionaries(st.sampled_from(keys), VALUES, max_size=2)


@settings(derandomize=True, deadline=None, max_examples=400, database=None)
@given(
    top=st.just({}) | tables("generator", "trial", "grid", "methods", "runs", "seed", "other"),
    grid=st.just({}) | tables("n_template", "n_scene", "noise", "missing", "scale", "dims", "run"),
    options=tables("method", "order", "covariance", "budget", "time_limit", "other"),
)
def test_any_spec_is_planned_or_refused_in_one_line(top, grid, options):
    methods = {"jt3": {"backend": "numpy"} | options}
    try:
        spec = as_spec({"generator": "points", "grid": GRID | grid, "methods": methods} | top)
    except ValueError as error:
        outcome = len(str(error).splitlines()) == 1
    else:
        outcome = len(spec.plan.ids(next(spec.plan.blocks()))) > 0
    assert outcome


TOML = [
    b'generator = "points"', b'trial = "a:b"', b'trial = ".:"', b"trial = 3", b"runs = 2",
    b"[grid]", b"[[grid]]", b"n_template = 4", b"n_scene = [6, 7]", b"noise = 1979-05-27",
    b"noise = -inf", b"[methods.jt3]", b"[[methods]]", b'backend = "numpy"', b'"a\\nb" = 1',
    b"seed = {}", b"[", b"\xff",
]  # fmt: skip


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(lines=st.lists(st.sampled_from(TOML) | st.binary(max_size=4), max_size=7, unique=True))
def test_any_file_is_a_spec_or_is_named_in_an_error(tmp_path_factory, lines):
    path = tmp_path_factory.getbasetemp() / "any.toml"
    path.write_bytes(b"\n".join(lines))
    try:
        outcome = as_spec(path).n_rows > 0
    except ValueError as error:
        outcome = str(error).startswith(str(path))
    assert outcome


@pytest.mark.parametrize(
    "text",
    ["runs = " + "[" * 5000 + "]" * 5000, "runs" + ".a" * 5000 + " = 1"],
    ids=["lists", "tables"],
)
def test_deep_nesting_gets_one_line(tmp_path, capsys, text):
    (tmp_path / "spec.toml").write_text(text)
    assert main(["sweep", str(tmp_path / "spec.toml"), "--out", str(tmp_path / "out")]) == 2
    assert capsys.readouterr().err.count("\n") == 1


def test_advice_is_spelled_as_options(capsys, monkeypatch):
    def refuse(*_, **__):
        raise ValueError("methods.a.time_limit is odd. Try workers=1.")

    monkeypatch.setattr("fastmatch.cli.sweep.run", refuse)
    assert main(["sweep", "spec.toml", "--out", "out"]) == 2
    assert capsys.readouterr().err.endswith("methods.a.time_limit is odd. Try --workers 1.\n")


def test_a_huge_table_of_options_is_checked_by_a_sample(monkeypatch):
    probes = []
    monkeypatch.setattr(BuiltinTrial, "_probe", lambda _, variant: probes.append(variant))
    options = dict.fromkeys(("covariance", "budget", "time_limit"), range(1, 51))
    spec = sweep.Spec(generator="points", grid=GRID, methods={"jt3": options})
    assert spec.n_rows == 125_000
    assert len(probes) < 250
    assert probes[-1].options == dict.fromkeys(options, 50)
