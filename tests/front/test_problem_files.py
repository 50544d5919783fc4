"""`read_problem` and `fastmatch solve`."""

import bz2
import gzip
import json
import lzma
import re
import sys
from pathlib import Path

import numpy as np
import pytest

import fastmatch as fm
from fastmatch.cli import solve
from fastmatch.cli.main import main

DD = "c a remark\np 3 2 3 2\na 2 2 1 -1\na 0 0 0 -2\na 1 1 1 -1.5\ne 0 2 -3\ne 1 0 1e0\ni0 0 1 1\n"
QAPLIB = "3\n\n0 1 2\n1 0 3\n2 3 0\n\n0 5 1\n5 0\n2 1 2 0\n"
SAVED_AS = [
    str.encode,
    lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    lambda text: text.replace(" ", "\t").replace("\n", " \n ").encode("utf-16"),
    lambda text: text.rstrip().encode(),
    *(lambda text, kind=kind: kind.compress(text.encode()) for kind in (gzip, lzma, bz2)),
]


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "input").write_bytes(content.encode() if isinstance(content, str) else content)
        return fm.read_problem(tmp_path / "input")

    return read


@pytest.mark.parametrize("save", SAVED_AS)
def test_both_formats_are_read_however_they_are_saved(read, save):
    problem = read(save(DD))
    assert [problem.energy(p) for p in ([0, -1, 1], [0, 1, -1], [-1] * 3)] == [-6, -2.5, 0]
    assert read(save(QAPLIB)).energy([1, 0, 2]) == 2 * (1 * 5 + 2 * 2 + 3 * 1)


def test_a_qaplib_header_may_hold_the_best_value(read):
    assert read(QAPLIB.replace("3", "3 24", 1)).energy([1, 0, 2]) == 24


def test_a_multi_graph_file_gives_a_problem_for_each_pair(read):
    problems = read(f"gm 0 1\n{DD}gm 1 4\np 2 2 0 0\n")
    assert {pair: one.n_template for pair, one in problems.items()} == {(0, 1): 3, (1, 4): 2}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no line 'p "),
        (DD.replace("e 1 0 1e0\n", ""), "line 2 announces 2 'e' lines, and there are 1"),
        (DD.replace("e 1 0 1e0", "e 1 0"), "line 7 is 'e 1 0'; expected 'e CANDIDATE"),
        (DD.replace("-1.5", "-1,5"), "line 5 is"),
        (DD.replace("-1.5", "nan"), "line 5 is 'a 1 1 1 nan'; expected a cost"),
        (DD.replace("e 0 2", "e 0 3"), "line 6 .* below 3 and 3"),
        (DD.replace("a 0 0 0", "a 0 0 2"), "line 4 .* below 3 and 3 and 2"),
        (DD.replace("a 0 0 0", "a 2 0 0"), "line 4 .* number once"),
        (DD.replace("a 0 0 0", "a 0 2 1"), "line 4 .* pair of nodes once"),
        (DD.replace("p 3", "p -3"), "line 2 is"),
        (DD + DD, "line 10 .* one 'p' line"),
        (f"gm 0 1\n{DD}gm 0 1\n{DD}", "line 10 .* each pair of graphs once"),
        (f"gm 0 1\n{DD}gm 0 2\n", "after line 10"),
        (QAPLIB[:-3], "18 numbers, and there are 17 up to line 9"),
        (QAPLIB.replace("5 0", "5 x"), "line 8 is '5 x'"),
        (QAPLIB.replace("5 0", "5 nan"), "line 8 .* finite"),
        (lzma.compress(DD.encode())[:-20], "cut or damaged"),
        (gzip.compress(DD.encode(), mtime=0)[:-5], "cut or damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_fault_is_named(read, content, cause):
    with pytest.raises(ValueError, match=f"input: .*{cause}"):
        read(content)


@pytest.mark.parametrize("content", ["p 9 9 9 99999999999999", "p 999999999999 9 0 0", "9999999 1"])
def test_a_header_beyond_memory_is_refused(read, content):
    with pytest.raises(MemoryError, match="line 1"):
        read(content)


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    def command(content, *options):
        Path("input").write_text(content)
        return main(["solve", "input", *options]), *capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    return command


def test_the_command_prints_and_writes_the_solution(command):
    status, printed, _ = command(DD, "--out", "pairs.csv")
    assert status == 0
    assert "Energy -6, proven optimal.\nAssignment: 0 - 1\n" in printed
    assert Path("pairs.csv").read_text().split() == ["template,scene", "0,0", "1,", "2,1"]
    plain = json.loads(command(DD, "--json", "--method", "jt3")[1])
    assert (plain["assignment"], plain["lower_bound"], plain["method"]) == ([0, -1, 1], -6, "jt3")


def test_the_command_solves_many_graphs_jointly(command):
    content = f"gm 0 1\n{DD}gm 1 4\np 2 1 1 0\na 0 1 0 -1\n"
    assert "Graph 1 in graph 4: - 0" in command(content)[1]
    plain = json.loads(command(content, "--json", "--out", "pairs.csv")[1])
    assert (plain["energy"], [pair["graphs"] for pair in plain["pairs"]]) == (-7, [[0, 1], [1, 4]])
    assert Path("pairs.csv").read_text().split()[-1] == "1,4,1,0"
    assert command(content, "--method", "jt4")[0] == 2


def test_progress_is_shown_on_a_terminal_only(command, monkeypatch):
    content = " ".join(map(str, [15, *np.random.default_rng(0).integers(9, size=450)]))
    monkeypatch.setattr(solve, "REFRESH", 1e-6)
    assert "energy" not in command(content, "--budget", "1e6")[2]
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    _, printed, shown = command(content, "--budget", "1e6")
    assert re.search(r"\r\d\.\d s: energy \d+, lower bound \d+", shown)
    assert "not proven optimal (lower bound" in printed


@pytest.mark.parametrize("options", [(), ("--out", "input"), ("--out", "no/pairs.csv")])
def test_the_command_refuses_bad_input_in_one_line(command, options):
    status, _, error = command(DD if options else DD[:40], *options)
    assert (status, error.count("\n")) == (2, 1)
