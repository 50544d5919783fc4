"""Any content gives `read_problem` a problem that can be solved, or an error of one line."""

import bz2
import gzip
import lzma
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastmatch as fm

DD = "c a remark\np 3 2 3 2\na 2 2 1 -1\na 0 0 0 -2\na 1 1 1 -1.5\ne 0 2 -3\ne 1 0 1e0\n"
FILES = {
    "dd": DD,
    "many": f"gm 0 1\n{DD}gm 1 4\np 2 1 1 0\na 0 1 0 -1\n",
    "qaplib": "3\n\n0 1 2\n1 0 3\n2 3 0\n\n0 5 1\n5 0\n2 1 2 0\n",
}
WORDS = st.sampled_from(
    [
        *map(str, [0, 1, 2, 3, -1, 0.5, 1e12, 1e20, 1e99, 9e149, -9e149]),
        *["1e999", "inf", "-inf", "nan", "1_0", "p", "a", "e", "gm", "c", "#"],
        *["", "\n", "\r", "\0", "\f", "\x85", "\N{ARABIC-INDIC DIGIT THREE}", "9" * 400],
    ]
) | st.text(max_size=3)
seeded = settings(max_examples=300, derandomize=True, deadline=None, database=None)


@pytest.fixture(scope="module")
def check(tmp_path_factory):
    path = tmp_path_factory.mktemp("fuzz") / "input"

    def check(content):
        path.write_bytes(content)
        try:
            read = fm.read_problem(path)
        except (ValueError, MemoryError) as error:
            message = str(error)
        else:
            for problem in read.values() if isinstance(read, dict) else [read]:
                found = fm.solve(problem)
                assert found.lower_bound <= found.energy
                assert found.energy == pytest.approx(problem.energy(found.assignment))
            return
        assert re.fullmatch(rf"{re.escape(str(path))}: .*(line|cut or damaged).*", message)
        assert len(message) < len(str(path)) + 1000

    return check


@pytest.mark.parametrize("kind", FILES)
@seeded
@given(edits=st.lists(st.tuples(st.integers(0, 200), WORDS), min_size=1, max_size=3))
def test_words_are_replaced(check, kind, edits):
    parts = re.split(r"(\s+)", FILES[kind])
    for place, word in edits:
        parts[place % len(parts)] = word
    check("".join(parts).encode())


@pytest.mark.parametrize("kind", FILES)
@seeded
@given(
    save=st.sampled_from([bytes, lambda data: gzip.compress(data, mtime=0), bz2.compress])
    | st.just(lambda data: lzma.compress(data, preset=0)),
    start=st.integers(0, 150),
    length=st.integers(0, 150),
    patch=st.binary(max_size=4),
)
def test_bytes_are_cut_or_replaced(check, kind, save, start, length, patch):
    content = save(FILES[kind].encode())
    check(content[:start] + patch + content[start + length :])


@pytest.mark.parametrize("kind", FILES)
def test_each_word_is_made_extreme(check, kind):
    for word in re.finditer(r"\S+", FILES[kind]):
        for extreme in ("1e12", "1e99", "-9e149"):
            check((FILES[kind][: word.start()] + extreme + FILES[kind][word.end() :]).encode())
