"""`read_problem`."""

import bz2
import gzip
import lzma

import pytest

import fastmatch as fm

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
