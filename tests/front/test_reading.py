"""Files as people save them give the clean result, or an error that names the cause."""

import math
import re
from contextlib import nullcontext
from unittest import mock

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastmatch as fm
from fastmatch.cli.nodes import read_nodes
from fastmatch.io import bulk, ids, text

POINTS = [[1200.5, 33.25], [-17.125, 4410.0], [5.5, 6.75], [912.25, 1000.5], [3.0, 77.5]]
IDS = ["A", "B", "C", "D", "E"]


def rows(pattern, decimal="."):
    return "".join(
        pattern.format(x=x, y=y, n=k + 1, id=IDS[k], odd=k * 37 % 11 + 20).replace(".", decimal)
        + "\n"
        for k, (x, y) in enumerate(POINTS)
    )


@pytest.fixture
def read(tmp_path):
    def read_content(content, name="points.csv", **options):
        path = tmp_path / name
        if isinstance(content, np.ndarray):
            np.save(path := path.with_suffix(".npy"), content)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_nodes(path, **options)

    return read_content


SAME_POINTS = {
    "bare": rows("{x},{y}"),
    "header": "x,y\n" + rows("{x},{y}"),
    "capitals and units": "X (m), Y (m)\n" + rows("{x}, {y}"),
    "y first": "y,x\n" + rows("{y},{x}"),
    "other names": "u,v\n" + rows("{x},{y}"),
    "photutils": "flux,xcentroid,ycentroid\n" + rows("{odd},{x},{y}"),
    "tabs": "x\ty\tnote\n" + rows("{x}\t{y}\ta b, c"),
    "aligned": "  x [px]   y [px]\n" + rows("{x:10} {y:10}"),
    "savetxt": "# flux x y\n" + rows("{odd} {x:.18e} {y:.18e}"),
    "labelled comment": "# columns: flux x y\n" + rows("{odd} {x} {y}"),
    "column called #": "# x y\n" + rows("{odd} {x} {y}"),
    "SExtractor": "#  1 FLUX_AUTO Flux\n#  2 X_IMAGE [pixel]\n#  3 Y_IMAGE [pixel]\n"
    + rows("{y} {x} {y}"),
    "comment": "# stars of image 7\n" + rows("{x} {y}"),
    "row commented out": "id,x,y\n# 9,1,2\n" + rows("{n},{x},{y}"),
    "point commented out": "x,y\n#1,2\n" + rows("{x},{y}"),
    "quote in a comment": 'x,y\n# a,"b\n' + rows("{x},{y}"),
    "# in every id": "id,x,y\n" + rows("#{n},{x},{y}"),
    "a tree in average health": "x,y,health\n" + rows("{x},{y},average"),
    "a tree with total damage": "x,y,damage\n" + rows("{x},{y},total"),
    "names in brackets": "[dbh],[y],[x]\n" + rows("{odd},{y},{x}"),
    "wrapped header": '"y\n(m)","x\n(m)"\n' + rows("{y},{x}"),
    "notes that look like comments": "x,y,note\n" + rows('{x},{y},"a\n#2 b\n\n"'),
    "TrackMate": "ID,POSITION_X,POSITION_Y\nSpot ID,X,Y\n,(micron),(micron)\n"
    + rows("{n},{x},{y}"),
    "VizieR": "#Title: a\nSeq\tX\tY\n \t \t \n---\t---\t---\n" + rows("{n}\t{x}\t{y}"),
    "DAOPHOT": "#N ID XCENTER YCENTER \\\n#U ## pixels pixels \\\n#\n" + rows("{n} {x} {y}"),
    "units that are dashes": "x,y\n-,-\n" + rows("{x},{y}"),
    "napari": "index,axis-0,axis-1\n" + rows("{n},{y},{x}"),
    "north first": "Name,North,East\n" + rows("{id},{y},{x}"),
    "letters and a brightness": "# u v flux\n" + rows("{x} {y} {x}"),
    "quoted # in an id": "id,x,y\n" + rows('"#{n}",{x},{y}'),
    "R's write.table": '"x" "y"\n' + rows('"{n}" {x} {y}'),
    "ArcGIS": "dbh,POINT_X,POINT_Y\n" + rows("{odd},{x},{y}"),
    "QuPath": "Area\tCentroid X µm\tCentroid Y µm\n" + rows("{odd}\t{x}\t{y}"),
    "regionprops": "area,centroid-0,centroid-1\n" + rows("{odd},{y},{x}"),
    "units after a slash": "x/m,y/m,h/m\n" + rows("{x},{y},{odd}"),
    "row of units": "id,x,y\n-,m,m\n" + rows("{id},{x},{y}"),
    "list in a cell": "neighbours,x,y\n" + rows("1;2;3;4,{x},{y}"),
    "semicolons": "x;y\n" + rows("{x};{y}", ","),
    "bare semicolons": rows("{x};{y}", ","),
    "spaces and decimal commas": rows("{x} {y}", ","),
    "quoted decimal commas": "x,y\n" + rows('"{x}"|"{y}"', ",").replace("|", ","),
    "thousands": "x,y\n" + rows('"{x:,}","{y:,}"'),
    "thousands points": "x;y\n" + rows("{x:_};{y:_}", ",").replace("_", "."),
    "minus sign": rows("{x},{y}").replace("-", "\N{MINUS SIGN}"),
    "byte-order mark and CRLF": "\ufeff" + ("x,y\n" + rows("{x},{y}")).replace("\n", "\r\n"),
    "CR": rows("{x},{y}").replace("\n", "\r"),
    "blank rows and comments": "# survey\n\nx,y\n" + rows("{x},{y}\n,\n  \n# 1,2"),
    "title": "Plot 7, surveyed 2024;;\n;;\nid;x;y\n" + rows("{id};{x};{y}", ","),
    "title of numbers": "Plot 7 of 12\nx y\n" + rows("{x} {y}"),
    "title that says x y": "Stems by x and y\nx y\n" + rows("{x} {y}"),
    "title and no header": "Stems of the north plot\n" + rows("{x},{y}"),
    "trailing delimiter": "x,y\n" + rows("{x},{y},"),
    "dates": "x,y,seen\n" + rows("{x},{y},Tue 02 Jan 2024"),
    "colours": "colour,x,y\n" + rows('"#ff0000",{x},{y}'),
    "line break in a cell": "note,x,y\n" + rows('"two\nlines",{x},{y}'),
    "row counter": rows("{n},{x},{y}"),
    "text ids": rows("{id} {x} {y}"),
    "named ids": "tree_id,east,north\n" + rows("{odd},{x},{y}"),
    "pandas index": pd.DataFrame(POINTS, columns=["x", "y"]).to_csv(),
    "pandas index and no names": pd.DataFrame(POINTS).to_csv(),
    "npy": np.array(POINTS, ">f4"),
    "npy with a counter": np.c_[np.arange(5), POINTS],
    "npy records": np.array(
        [(7, y, x) for x, y in POINTS], [("id", int), ("Y", "f8"), ("X", "f8")]
    ),
}


@pytest.mark.parametrize("content", SAME_POINTS.values(), ids=SAME_POINTS)
def test_every_spelling_gives_the_same_points(read, content):
    assert read(content).values.tolist() == POINTS


REFUSED = {
    "empty": ("", "no line has two or more numbers"),
    "four bare columns": (rows("{x},{y},{y},{x}"), "kind='segments'"),
    "counter and three numbers": (rows("{n},{x},{y},{x}"), "kind='segments'"),
    "bare ids": (rows("{odd},{x},{y}"), "column 1 holds whole numbers"),
    "bare ids last": (rows("{x},{y},{odd}"), "column 3 holds whole numbers"),
    "ids among pixels": ("17,10,20\n4,10,35\n99,70,20\n", "column 1 holds whole numbers"),
    "counter and one number": (rows("{n},{x}"), "column 1 holds whole numbers"),
    "ids and one number": (rows("{n}07,{x}"), "column 1 holds whole numbers"),
    "commented names": ("# dbh height\n" + rows("{x} {y}"), "none are called x and y"),
    "other things": ("dbh,height\n" + rows("{x},{y}"), "none are called x and y"),
    "magnitudes": ("name,B,V\n" + rows("{id},{x},{y}"), "none are called x and y"),
    "numbers above the header": ("1,2\nx,y\n" + rows("{x},{y}"), "line 1: .*above the header"),
    "averages": ("id,x,y\na,1,2\nb,3,6\nAverage,2,4\n", "'Average'.* summary"),
    "1.234 in every cell": (
        "x;y\n1.234;5.678\n2.345;6.789\n",
        "line 2: column 'x' has '1.234', which may be",
    ),
    "id and one number": ("id,x\n" + rows("{odd},{x}"), "cannot tell the coordinates"),
    "x twice": ("x,y,x\n" + rows("{x},{y},{y}"), "twice"),
    "angles": ("lon,lat\n" + rows("{x},{y}"), "not flat"),
    "points and segments": ("x,y,x1,y1,x2,y2\n1,2,3,4,5,6\n", "both points and segments"),
    "1,234 with tabs": (
        "x\ty\n987\t20\n1,234\t5\n",
        "line 3: column 'x' has '1,234', which may be 1.234 .* or 1234",
    ),
    "1,234 in quotes": ('x,y\n"1,234","5,678"\n', "line 2: column 'x' has '1,234', which may be"),
    "1.234 with semicolons": (
        "x;y\n987;20\n1.234;5\n",
        "line 3: column 'x' has '1.234', which may be",
    ),
    "1,234 among points": (
        "x\ty\n9.5\t2.5\n1,234\t5.5\n",
        "line 3: column 'x' has '1,234', which may be",
    ),
    "1,234 far down": (
        "x\ty\n" + "1\t2\n" * 500 + "1,234\t5\n",
        "line 502: column 'x' has '1,234', which may be",
    ),
    "1,234 unquoted": ("x,y\n" + rows("{x},{y}") + "1,234.5,6\n", "line 7: .*comma"),
    "1,234 in every row": ("x,y\n1,234.5,6\n2,345.5,7\n", "line 2: .*the header has 2"),
    "mixed marks": ("x;y\n1,5;2,5\n3.5;4,5\n", "line 3: .*decimal mark"),
    "tab in a number": ("x,y\n1,2\n3,4\t410\n5,6\n", "line 3: column 'y'"),
    "short row": ("id x y\n1 2.5 3.5\n2 4.5\n3 1.5 2.5\n", "line 3: .*2 cells"),
    "empty cell": ("x,y\n1,2\n\n3,\n4,5\n", "line 4: column 'y' is empty"),
    "nan": (rows("{x},{y}") + "nan,2\n", "line 6: column '1' has 'nan'"),
    "overflow": (rows("{x},{y}") + "1e999,2\n", "line 6: column '1' has '1e999'"),
    "bad first row": ("NA,NA\n" + rows("{x},{y}"), "line 1: column '1' has 'NA'"),
    "failed formula": (rows("{x},{y}") + "#DIV/0!,2\n", "line 6: column '1' has '#DIV/0!'"),
    "open quote": ("x,y,note\n" + rows("{x},{y},a").replace("a", '"a', 1), "line 2: a quote"),
    "totals": ("id,x,y\n" + rows("{id},{x},{y}") + "Total,1,2\n", "'Total'.* summary"),
    "sums": ("x,y,note\n1,2,a\n3,6,b\n4,8,Sum\n", "'Sum'.* summary"),
    "words in the first row": ("id,x,y\n1,lost,lost\n" + rows("{n},{x},{y}"), "line 2: .*'lost'"),
    "masked row near the top": ("id,x,y\na,1,2\n--,--,--\nb,3,4\n", "line 3: .*'--'"),
    "long row with a # id": ("id,x,y,note\n#1,1,2,a\n#2,3,4,b,c\n#3,5,6,d\n", "line 3: .*5 cells"),
    "short first row": ("F 1.5 2.5\n" + rows("{id} {x} {y} ok"), "line 1: .*3 cells"),
    "filters": ("F606,F814\n" + rows("{x},{y}"), "none are called x and y"),
    "part of a segment": ("x1,y1,x2\n" + rows("{x},{y},{x}"), "none are called x and y"),
    "axes in two units": ("x [px],y [px],z [um]\n" + rows("{x},{y},{x}"), "different units"),
    "second header": (("x,y\n" + rows("{x},{y}")) * 2, "line 7: column 'x' has 'x'"),
    "pandas' column numbers": ("0,1\n" + rows("{x},{y}"), "line 1: .*pandas"),
    "not UTF-8": ("x,y,name\n1,2,é\n".encode("cp1252"), "not UTF-8.*encoding='cp1252'"),
    "pickle": (np.array([[1, 2], [3, None]]), "not a valid .npy file"),
    "npy with nan": (np.array([[1, 2.5], [3, np.nan]]), "nan in row 1"),
    "npy with a vector field": (np.ones(5, [("p", "f8", 2), ("q", "f8")]), "cannot tell"),
    "npy transposed": (np.ones((2, 40)), "transpose"),
    "npy of four columns": (np.full((5, 4), 0.5), "kind='segments'"),
}


@pytest.mark.parametrize(("content", "cause"), REFUSED.values(), ids=REFUSED)
def test_doubt_is_an_error_that_names_the_file_and_the_cause(read, content, cause):
    with pytest.raises(ValueError, match=r"points\.(csv|npy).*" + cause):
        read(content)


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("x\ty\n1,234\t5\n", {"decimal": ","}, [[1.234, 5]]),
        ("x\ty\n1,234\t5\n", {"decimal": "."}, [[1234, 5]]),
        ("x;y\n1,234;56,789\n", {}, [[1.234, 56.789]]),
        ("x;y\n" + "1;2\n" * 300 + "1,5;2\n", {}, [[1, 2]] * 300 + [[1.5, 2]]),
        ("x,y,é\n1,2,3\n".encode("utf-16"), {"encoding": "utf-16"}, [[1, 2]]),
        ("a,b,c\n1,2,3\n", {"columns": ["C", "1"]}, [[3, 1]]),
        (rows("{odd},{x},{y}"), {"id": "1"}, POINTS),
        ("x, y, z\n1.234, 5.678, 9.012\n", {}, [[1.234, 5.678, 9.012]]),
        ("1.5 2.5 3.5\n", {}, [[1.5, 2.5, 3.5]]),
        ("2\nwater\nO 0.5 0.5 0.1\nH 1.5 0.5 0.2\n", {}, [[0.5, 0.5, 0.1], [1.5, 0.5, 0.2]]),
        ("id,x1,x2,y1,y2\n9,1,3,2,4\n", {}, [[[1, 2], [3, 4]]]),
        ("1,2,3,4\n", {"kind": "segments"}, [[[1, 2], [3, 4]]]),
        (np.array([[[1, 2], [3, 4]]]), {}, [[[1, 2], [3, 4]]]),
    ],
)
def test_options_and_other_shapes(read, content, options, expected):
    assert read(content, **options).values.tolist() == expected


def test_ids_stay_as_written(read):
    assert read('id,x,y\n007,1,2\n"a, b",3,4\n=A1,5,6\n').ids == ["007", "a, b", "=A1"]
    assert read("id;x;y\n1,5;1,5;2\n2.5;3;4\n").ids == ["1,5", "2.5"]


def test_many_ids_are_refused_for_any_one_repeat():
    hashes = np.random.default_rng(0).integers(2**64, size=100, dtype=np.uint64)
    hashes[:50] >>= 10  # these all claim one slot
    assert ids._all_differ(hashes)
    assert not any(ids._all_differ(np.insert(hashes, 7, each)) for each in hashes)


def test_a_repeating_column_is_no_id(read):
    content = "name,x,y\noak,1,2\noak,3,4\n"
    assert read(content).ids is None
    with pytest.raises(ValueError, match="'oak' 2 times"):
        read(content, id="name")


def test_features_are_numbers_or_labels(read):
    content = "x;y;dbh;species;code\n1;2;30,5;e\u0301rable;7\n3;4;12;érable;8\n"
    found = read(content, features=["dbh", "species"], labels=["code"]).features
    expected = {"dbh": [30.5, 12], "species": ["érable"] * 2, "code": ["7", "8"]}
    assert {title: column.tolist() for title, column in found.items()} == expected


def test_features_may_have_gaps(read):
    content = "x,y,dbh,species,code\n1,2,NA,,7.0\n3,4,12.5,Na,\n5,6,NA,NA,7\n7,8,,oak,8\n"
    found = read(content, features=["dbh", "species"], labels=["code"]).features
    np.testing.assert_equal(found["dbh"], [np.nan, 12.5, np.nan, np.nan])
    assert found["species"].tolist() == [None, "na", None, "oak"]
    assert found["code"].tolist() == ["7", None, "7", "8"]
    with pytest.raises(ValueError, match="line 5: column 'dbh' has 'dead'"):
        read(content.replace("8,,", "8,dead,"), features=["dbh"])


def test_an_unknown_column_lists_the_known(read):
    with pytest.raises(ValueError, match=re.escape("no column 'dbh' among the columns 'x', 'y'")):
        read("x,y\n1,2\n", features=["dbh"])


def test_graphml_defaults_reach_the_nodes(read):
    graph = nx.Graph([("a", "b")], node_default={"element": "C"})
    graph.nodes["a"]["element"] = "N"
    nodes = read("\n".join(nx.generate_graphml(graph)), "part.GraphML")
    assert dict(nodes.values.nodes(data="element")) == {"a": "N", "b": "C"}
    with pytest.raises(ValueError, match=r"part\.graphml: .*not a valid.*line 1"):
        read("<graphml", "part.graphml")
    empty_default = '<key id="k" attr.name="n" attr.type="int"><default/></key>'
    with pytest.raises(ValueError, match="not a valid"):
        read(f"<graphml>{empty_default}<graph/></graphml>", "part.graphml")


def long_file(pattern, header, last="", decimal="."):
    values = np.random.default_rng(0).uniform(0, 999, (12_000, 2)).round(4).tolist()
    lines = (pattern.format(x=x, y=y, n=k).replace(".", decimal) for k, (x, y) in enumerate(values))
    return "\n".join([header, *lines, last])


LONG = {
    "plain": ("{x},{y}", "x,y"),
    "ids and a title": ("tree number {n};{x};{y}", "Survey;;\nid;x;y", "", ","),
    "repeated id": ("{n},{x},{y}", "id,x,y", " 7,1,2"),
    "aligned": ("{n:07} {x:10} {y:10}", "# id x y"),
    "late comment": ("{n},{x},{y}", "id,x,y", "# 5,1,2"),
    "late #": ("{n},{x},{y}", "id,x,y", "#5,1,2"),
    "late blank row": ("{n},{x},{y}", "id,x,y", ",,"),
    "late gap": ("{n},{x},{y}", "id,x,y", "a,1,"),
    "late infinity": ("{x},{y}", "x,y", "inf,1"),
    "late open quote": ("{x},{y},a", "x,y,note", '1,2,"a\n3,4,b\n5,6,c"'),
    "late total": ("{n},{x},{y}", "id,x,y", "Total,1,2"),
    "late note": ("{x},{y},", "x,y,note", "1,2,leaning"),
    "late typo": ("{x},{y},{n}", "x,y,age", "1,2,1O"),
    "late line break": ("{x},{y},a", "x,y,note", '1,2,"a\nb"'),
    "padded row names": ("{n:07},{x},{y}", ",x,y"),
    "row names of 19 digits": ("42958067200{n:08},{x},{y}", ",x,y"),
    "spaces after commas": ("{x}, {y}, oak", "x, y, species"),
    "whole numbers": ("{n};{n}", "x;y", "1;2\n" * 30_000),
    "late thousands": ("{n};{n}", "x;y", "1.234;5\n" + "1;2\n" * 30_000),
}
IRREGULAR = ("late gap", "late infinity", "late open quote", "late thousands")


@pytest.mark.parametrize("has_arrow", [True, False])
@pytest.mark.parametrize("name", LONG)
def test_long_files_are_read_as_short_ones_are(read, monkeypatch, name, has_arrow):
    def outcome():
        try:
            nodes = read(content)
        except ValueError as error:
            return str(error)
        by_row = [nodes.name(row) for row in range(len(nodes.values))]
        return nodes.values.tolist(), by_row, nodes.ids and list(nodes.ids)

    content = long_file(*LONG[name])
    assert len(content) > text.LARGE
    monkeypatch.setattr(bulk, "find_spec", lambda _: has_arrow)
    with monkeypatch.context() as patch:
        if name not in IRREGULAR and (has_arrow or name != "ids and a title"):
            patch.setattr(text, "suppress", lambda _: nullcontext())  # these need no second try
        quick = outcome()
    monkeypatch.setattr(text, "LARGE", math.inf)
    assert quick == outcome()


ODD_CELLS = [
    "",
    " ",
    "7",
    "007",
    "2.5",
    "2,5",
    '"1,234"',
    "1e999",
    "nan",
    "-",
    "oak",
    " oak ",
    "#3",
    "#",
    "% c",
    '"',
    '5" pipe',
    '"a\nb"',
    '"a\n\n#b"',
    "é",
    "+1",
    "0x1",
    "1_0",
    "inf",
    "NA",
]


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(
    first=st.sampled_from(["id", "age", "note"]),
    changes=st.lists(st.tuples(st.integers(0, 4), st.sampled_from(ODD_CELLS)), max_size=4),
    extra=st.sampled_from([[], [""], ["# c"], ["", "", "", ""], ["  # 5", "1", "2", "3"]]),
    delimiter=st.sampled_from(",;\t "),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    has_arrow=st.booleans(),
)
def test_reading_in_bulk_changes_nothing(
    tmp_path_factory, first, changes, extra, delimiter, newline, has_arrow
):
    def outcome(large):
        with mock.patch.object(text, "LARGE", large):
            try:
                table = fm.read(path)
            except ValueError as error:
                return str(error)
        cells = {name: list(map(str, table[name])) for name in table}
        return cells, table.axes, table.index and list(table.index), table.faults

    lines = [["a" if first == "note" else str(k), f"{k}.5", f"-{k}.25", "1.5"] for k in range(20)]
    for k, (column, cell) in enumerate(changes):
        lines[13 + k][column : column + 1] = [cell]
    lines = [[first, "x", "y", "dbh"], *lines[:15], extra, *lines[15:]]
    path = tmp_path_factory.getbasetemp() / "bulk.csv"
    path.write_bytes("\n".join(map(delimiter.join, lines)).replace("\n", newline).encode())
    with (
        mock.patch.object(text, "N_SAMPLED", 10),
        mock.patch.object(bulk, "find_spec", return_value=has_arrow),
    ):
        assert outcome(0) == outcome(math.inf)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (" (" * 30_000 + ",b\n" + rows("{x},{y}"), "cannot tell the coordinates"),
        (("1.5," * 20_000 + "2\n") * 2, "save the transpose"),
        ("x,y," * 5000 + "z\n" + "1," * 10_000 + "2\n", "there twice"),
    ],
    ids=["brackets", "transposed", "repeated"],
)
def test_a_huge_first_row_is_refused(read, content, cause):
    with pytest.raises(ValueError, match=cause):
        read(content)


CELLS = st.sampled_from(
    ["x", "y", "z", "id", "ra", "dec", "source", "target", "WKT", "0", "1", "-2.5", "1,234",
     "1e999", "", "NA", "#", "#3", '"', "--", "Total", "mean", "(m)", "12:30:00", "\\", "\0", "é"]
) | st.text(st.characters(codec="utf-8"), max_size=3)  # fmt: skip
OPTIONS = [{}, {"kind": "graphs"}, {"kind": "segments"}, {"columns": ["x", "2"]}, {"id": "1"}]


@settings(derandomize=True, deadline=None, max_examples=400, database=None)
@given(
    head=st.sampled_from([[], [["x", "y"]], [["id", "x", "y"]], [["ra", "dec"]], [["1", "2.5"]]]),
    lines=st.lists(st.lists(CELLS, max_size=4), max_size=6),
    delimiter=st.sampled_from(",;\t |"),
    options=st.sampled_from(OPTIONS),
)
def test_any_table_gives_nodes_or_an_error_of_ours(
    tmp_path_factory, head, lines, delimiter, options
):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text("\n".join(map(delimiter.join, head + lines)), "utf-8")
    try:
        message, count = str(path), len(read_nodes(path, **options).values)
    except ValueError as error:
        message, count = str(error), 1
    assert count
    assert message.startswith(str(path))
    assert "not a valid" not in message
    assert "\n" not in message
