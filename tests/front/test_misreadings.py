"""Files and tables that could be read without an error, and wrongly."""

import gzip

import geopandas
import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from astropy import units
from astropy.table import QTable

import fastmatch as fm
from fastmatch import plot
from fastmatch.cli import search
from fastmatch.cli.main import main
from fastmatch.cli.nodes import read_nodes
from fastmatch.model.features import as_columns, check_columns
from fastmatch.model.inputs import as_points, as_sky


@pytest.fixture
def save(tmp_path):
    def save_text(text, name="a.csv"):
        (path := tmp_path / name).write_text(text, "utf-8")
        return path

    return save_text


@pytest.mark.parametrize(
    ("text", "edges"),
    [
        ("source, target, w\na, b, 1.5\nb, c, 2\n", [("a", "b"), ("b", "c")]),
        ('source,target\n"(0, 0)","(0, 1)"\nhub,x\n', [("(0, 0)", "(0, 1)"), ("hub", "x")]),
        ("source,target\nm,cm\na,b\n", [("m", "cm"), ("a", "b")]),
        ("source,target,length\n-,-,m\na,b,2\n", [("a", "b")]),
        ("a b {'colour': '#f00'}\n#c #d {}\n", [("a", "b"), ("#c", "#d")]),
    ],
)
def test_an_edge_list_keeps_every_edge(save, text, edges):
    assert list(fm.read(save(text)).edges()) == edges


@pytest.mark.parametrize(
    ("text", "nodes"),
    [
        ("gene1,gene2\nA,B\nB,C\n", ["A", "B", "C"]),
        ("user,item\n1,2\n2,3\n", ["1", "2", "3"]),
        ("tail,head,score\nA,B,1\nB,C,2\n", ["A", "B", "C"]),
        ("node1a,node1b\nnode2a,node2b\n", ["node1a", "node1b", "node2a", "node2b"]),
        ("gene1,gene2\ngene3,gene4\n", ["gene1", "gene2", "gene3", "gene4"]),
        ("A,B,inf\nB,C,2\n", ["A", "B", "C"]),
        ("Karate club of 1977\n1 2\n2 3\n", ["1", "2", "3"]),
    ],
)
def test_a_header_is_no_edge_and_an_edge_is_no_header(save, text, nodes):
    assert list(fm.read(save(text), kind="graphs")) == nodes


@pytest.mark.parametrize("text", ["a b 1\nb c\nc d\n", "a b\nb c 1\nc d 2\n"])
def test_a_first_edge_of_another_length_is_no_title(save, text):
    with pytest.raises(ValueError, match="line 1: this row has"):
        fm.read(save(text, "a.edges"))


def test_a_typo_that_makes_weights_labels_is_pointed_out(save, capsys, monkeypatch):
    monkeypatch.setattr(search, "_match", lambda *_: None)
    edges = read_nodes(save("source,target,w\na,b,1.5\nb,c,2\nc,d,3O\n"))
    search.find(edges, edges, {"method": None, "edge_attrs": ["w"]})
    assert "line 4: column 'w' has '3O'" in capsys.readouterr().err


def test_gml_keeps_the_names_of_its_nodes(tmp_path):
    nx.write_gml(nx.path_graph([2, 0, 1]), path := tmp_path / "a.gml")
    assert list(fm.read(path).edges()) == [("2", "0"), ("0", "1")]
    path.write_text('graph [ node [ id 4 label "C" ] node [ id 5 label "C" ] ]')
    assert list(fm.read(path)) == ["4", "5"]


def test_a_decimal_comma_leaves_a_workbook_s_numbers_alone(tmp_path):
    frame = pd.DataFrame({"x": [1.234, 2.345], "y": [4.567, "6,251"]})
    frame.to_excel(path := tmp_path / "a.xlsx", index=False)
    assert as_points("", fm.read(path, decimal=",")).tolist() == [[1.234, 4.567], [2.345, 6.251]]


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("ra,dec\nhours,deg", None),
        ("RA,Dec\n[h],[deg]", ["RA", "Dec"]),
        ("ra_hr,dec", None),
        ("s_ra (h),s_dec", ["1", "2"]),
    ],
)
def test_hours_are_not_degrees(save, header, columns):
    stars = fm.read(save(header + "\n1.5,20\n2,30\n"), columns=columns)
    assert as_sky("", stars).tolist() == [[22.5, 20], [30, 30]]


@pytest.mark.parametrize("name", ["a.vot", "a.ecsv.gz"])
def test_a_catalogue_keeps_its_units(tmp_path, name):
    stars = QTable({"ra": [1.0, 2] * units.hourangle, "dec": [0, np.pi / 4] * units.rad})
    stars.write(tmp_path / "a.vot", format="votable")
    stars.write(plain := tmp_path / "a.ecsv")
    (tmp_path / "a.ecsv.gz").write_bytes(gzip.compress(plain.read_bytes()))
    np.testing.assert_allclose(as_sky("", fm.read(tmp_path / name)), [[15, 0], [30, 45]])


def test_chosen_angles_are_never_flat(save):
    path = save("ra_gaia,dec_gaia,GPSLong,GPSLat,ra_offset,dec_offset\n1,2,3,4,5,6\n")
    assert as_sky("", fm.read(path, columns=["2", "1"])).tolist() == [[1, 2]]
    assert as_points("", fm.read(path, columns=["5", "6"])).tolist() == [[5, 6]]
    with pytest.raises(ValueError, match="not flat"):
        fm.read(path, columns=["3", "4"])
    with pytest.raises(ValueError, match="two columns"):
        fm.read(path, columns=["1", "2", "3"])


def test_a_map_saved_as_feather(tmp_path):
    trees = geopandas.GeoDataFrame(geometry=geopandas.points_from_xy([1, 2], [3, 4]), crs=32632)
    trees.to_feather(path := tmp_path / "a.feather")
    assert as_points("", fm.read(path)).tolist() == [[1, 3], [2, 4]]


def test_names_on_two_levels_are_not_blank():
    with pytest.raises(ValueError, match="cannot tell"):
        as_points("", pd.DataFrame({("dbh", "mean"): [1.0], ("height", "mean"): [2.0]}))


def compared(template, scene):
    """For each template label, None if it is unknown, or else the scene rows that it equals."""
    theirs = as_columns("scene", scene, 3)
    (ours,) = check_columns(as_columns("template", template, 3), theirs).values()
    (labels,) = theirs.values()
    return [label and np.flatnonzero(labels == label).tolist() for label in ours]


def test_labels_from_a_file_are_one_however_typed(save):
    stems = fm.read(save("x,y,species\n1,2,Red  Oak\n3,4,NA\n5,6,ash\n"))
    forest = fm.read(save("x,y,species\n1,2,ASH\n3,4,red oak \n5,6,Ash\n7,8,elm\n"))[:3]
    assert stems["species"].tolist() == ["Red  Oak", "NA", "ash"]
    assert compared(stems["species"], forest["species"]) == [[1], None, [0, 2]]
    assert compared(stems[["species"]], {"species": forest["species"]}) == [[1], None, [0, 2]]
    assert compared(["Red Oak", "elm", "ash"], forest["species"]) == [[1], [], [0, 2]]
    assert compared(stems["species"], pd.Series(["Ash", "Red Oak", "Ash"])) == [[1], None, [0, 2]]
    assert compared(["CA", "Ca", "C"], ["Ca", "CA", "N"]) == [[1], [0], []]
    with pytest.raises(ValueError, match="'ASH' and 'Ash'"):
        compared(stems["species"], ["ASH", "Ash", "elm"])


def test_a_file_s_numbers_with_a_typo_are_no_labels(save):
    stems = fm.read(save("x,y,dbh\n1,2,30\n3,4,2O\n5,6,12\n"))
    with pytest.raises(ValueError, match="line 3: column 'dbh'"):
        as_columns("features", stems["dbh"], 3)


def test_candidates_may_be_an_earlier_result(save, monkeypatch, capsys):
    seen = {}
    monkeypatch.setattr(search, "_match", lambda *call: seen.update(call[2]))
    template = read_nodes(save("id,x,y\n#1,1,2\n=A,3,4\n7.0,5,6\nnan,1,1\nT5,2,2\n", "t.csv"))
    scene = read_nodes(save("x,y\n1,2\n3,4\n5,6\n", "s.csv"))
    pairs = save("template,scene,confidence\n#1,2,1\n'=A,0,1\nT5,,0\n7.0,1.0,1\nnan,1,1\n")
    search.find(template, scene, {"method": None, "candidates": pairs})
    assert seen["candidates"] == [(0, 2), (1, 0), (2, 1), (3, 1)]
    save("scene;template\n#1;2\n")
    files = [str(pairs.with_name(name)) for name in ("t.csv", "s.csv")]
    assert main(["match", *files, "--candidates", str(pairs)]) == 2
    assert "'2', which the template lacks; it has ids such as '#1'" in capsys.readouterr().err


@pytest.mark.parametrize("make", [dict, pd.DataFrame, pl.LazyFrame])
def test_a_table_is_drawn_whatever_its_other_columns(make):
    table = make({"y": [1.0, 2, 5], "x": [4.0, 9, 2], "edges": [1, 2, 3], "places": [1, 2, 3]})
    ax = plot.figure(table, table, np.arange(3)).axes[-1]
    assert [[4, 1], [9, 2], [2, 5]] in [line.get_xydata().tolist() for line in ax.lines]


@pytest.mark.parametrize("bad", [np.nan, -np.inf, 1e200])
def test_one_bad_number_among_many_is_found(bad):
    points = np.ones((20_000, 2))
    points[12_345, 1] = bad
    with pytest.raises(ValueError, match="in row 12345"):
        as_points("scene", points)
