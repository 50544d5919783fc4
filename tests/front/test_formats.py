"""Each format, as its own library writes it."""

import gzip
import json
import os
import sys

import astropy.units as u
import geopandas as gpd
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from astropy.io import fits
from astropy.table import QTable, Table
from plyfile import PlyData, PlyElement

import fastmatch as fm
from fastmatch.cli.main import main
from fastmatch.model.inputs import as_coordinates, as_sky

SPACE = np.random.default_rng(0).uniform(0, 80, (12, 3)).round(3)
POINTS = SPACE[:, :2]
FRAME = pd.DataFrame(
    {"id": [f"T{k}" for k in range(12)], "dbh": SPACE[:, 2], "y": POINTS[:, 1], "x": POINTS[:, 0]}
)
MAP = gpd.GeoDataFrame(FRAME[["id", "dbh"]], geometry=gpd.points_from_xy(*POINTS.T), crs=32633)


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, text):
    with open(name, "w", encoding="utf-8") as file:
        file.write(text)
    return name


def coordinates(name, **options):
    return as_coordinates("table", fm.read(name, **options))


def by_astropy(form):
    return lambda name: Table.from_pandas(FRAME).write(name, format=form)


WRITERS = {
    "a.csv.gz": lambda name: FRAME.to_csv(name, index=False),
    "a.xlsx": lambda name: FRAME.to_excel(name, index=False, startrow=3, startcol=2),
    "text.xls": lambda name: FRAME.to_csv(name, sep="\t", index=False),
    "a.feather": FRAME.to_feather,
    "a.parquet": FRAME.to_parquet,
    "indexed.parquet": FRAME.set_index("id").rename_axis(None).to_parquet,
    "a.fits": by_astropy("fits"),
    "a.fits.gz": by_astropy("fits"),
    "a.ecsv": by_astropy("ascii.ecsv"),
    "a.xml": by_astropy("votable"),
    "a.tbl": by_astropy("ascii.ipac"),
    "mrt.txt": by_astropy("ascii.mrt"),
    "a.gpkg": MAP.to_file,
    "a.geojson": MAP.to_file,
    "a.shp": MAP.to_file,
    "map.parquet": MAP.to_parquet,
}


@pytest.mark.parametrize("name", WRITERS)
def test_tables(name):
    WRITERS[name](name)
    table = fm.read(name)
    np.testing.assert_allclose(as_coordinates("table", table), POINTS)
    np.testing.assert_allclose(table["dbh"], SPACE[:, 2])
    assert table.index == FRAME["id"].tolist()
    part = table[3:]
    match = fm.match_points(
        part, table, template_features=part[["dbh"]], scene_features=table[["dbh"]]
    )
    assert match.mapping == {name: name for name in part.index}


@pytest.mark.parametrize("name", sorted(WRITERS.keys() - {"a.ecsv", "a.tbl", "mrt.txt"}))
def test_a_cut_file_is_named(name, tmp_path):
    WRITERS[name](name)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:90])
    with pytest.raises(ValueError, match=name):
        fm.read(name)


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [
        ("a.xlsx", "python_calamine", "tables"),
        ("a.fits", "astropy.table", "astro"),
        ("a.gpkg", "geopandas", "geo"),
    ],
)
def test_a_missing_extra_is_named(name, module, extra, monkeypatch):
    WRITERS[name](name)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=rf'pip install "fastmatch\[{extra}\]"'):
        fm.read(name)


def test_several_sheets():
    for name, count in (("one.xlsx", 1), ("two.xlsx", 2)):
        with pd.ExcelWriter(name) as book:
            pd.DataFrame({"year": [2024], "plots": [7]}).to_excel(book, sheet_name="Notes")
            for k in range(count):
                FRAME[k:].to_excel(book, sheet_name=f"Plot {k}")
    assert len(fm.read("one.xlsx")) == 12
    assert len(fm.read("two.xlsx", sheet="plot 1")) == 11
    with pytest.raises(ValueError, match="one of 'Plot 0', 'Plot 1'"):
        fm.read("two.xlsx")


def test_the_fits_extension_with_coordinates_is_read():
    parts = [fits.table_to_hdu(Table(data)) for data in ({"card": ["a"]}, FRAME.to_dict("list"))]
    fits.HDUList([fits.PrimaryHDU(), *parts]).writeto("ldac.cat")
    np.testing.assert_array_equal(coordinates("ldac.cat"), POINTS)


def test_sextractor_vectors_shift_the_columns():
    head = (
        "#   1 NUMBER  count\n#   2 FLUX_APER  vector\n#   4 X_IMAGE  x [pixel]\n#   5 Y_IMAGE  y\n"
    )
    assert coordinates(write("a.cat", head + "1 8.5 9.5 1.5 2.5\n")).tolist() == [[1.5, 2.5]]


def test_daophot_records_of_two_lines():
    def line(text):
        return f"{text:<79}\\\n"

    head = "#K IRAF       = NOAO/IRAFV2.10EXPORT    version    %-23s\n#\n"
    head += line("#N ID    XCENTER   YCENTER") + line("#U ##    pixels    pixels")
    head += line("#F %-9d  %-10.3f   %-10.3f") + "#\n"
    head += line("#N SHARPNESS   CHI") + line("#U ##          ##") + line("#F %-23.3f     %-12.3f")
    record = line("14       138.538   256.405") + f"{'':11}{'-0.032':<12}0.802\n"
    assert coordinates(write("a.als", head + "#\n" + record)).tolist() == [[138.538, 256.405]]


@pytest.mark.parametrize(
    "text",
    [
        "RA_ICRS,DE_ICRS\n22.5,-0.5\n",
        "RAJ2000,DEJ2000\n01 30 00,-00 30 00\n",
        "name ra dec\nA 01:30:00 -00:30:00\n",
        "\\fixlen = T\n|   ra |  dec |\n|double|double|\n   22.5   -0.5\n",
    ],
)
def test_sky_catalogues(text):
    np.testing.assert_allclose(as_sky("scene", fm.read(write("sky.txt", text))), [[22.5, -0.5]])


def test_chosen_angles_are_still_not_flat():
    write("a.csv", "x,y,ra,dec,lon,lat\n1,2,3,4,5,6\n")
    assert as_sky("scene", fm.read("a.csv", columns=["ra", "dec"])).tolist() == [[3, 4]]
    with pytest.raises(ValueError, match="not flat"):
        fm.read("a.csv", columns=["lon", "lat"])


def test_the_command_line_converts_declared_units(capsys):
    QTable(POINTS * 100 * u.cm, names=["x", "y"]).write("a.ecsv")
    QTable(POINTS * u.m, names=["x", "y"]).write("b.fits")
    assert main(["match", "a.ecsv", "b.fits"]) == 0
    assert "converted from cm to m" in capsys.readouterr().out


def test_structures(tmp_path):
    atoms = "".join(
        f"ATOM  {k + 1:5}  CA  ALA A{k + 1:4}    {x:8.3f}{y:8.3f}{z:8.3f}  1.00  0.00\n"
        for k, (x, y, z) in enumerate(SPACE)
    )
    write("a.pdb", f"MODEL        1\n{atoms}ENDMDL\nMODEL        2\n{atoms}ENDMDL\n")
    import gemmi

    text = gemmi.read_structure("a.pdb").make_mmcif_document().as_string()
    (tmp_path / "a.cif.gz").write_bytes(gzip.compress(text.encode()))
    for table in fm.read("a.pdb"), fm.read("a.cif.gz"):
        np.testing.assert_allclose(as_coordinates("table", table), SPACE)
        assert [table[name][0] for name in ("element", "atom", "residue")] == ["C", "CA", "ALA"]


@pytest.mark.parametrize("comment", ["", "-231.4", "1 2 3", "x y z"])
def test_chemists_xyz(comment):
    frame = f"2\n{comment}\nO 0.5 1 0\nH 1.5 1 0\n"
    for text in frame, frame * 2:
        table = fm.read(write("a.xyz", text))
        assert as_coordinates("table", table).tolist() == [[0.5, 1, 0], [1.5, 1, 0]]
        assert table["element"].tolist() == ["O", "H"]
    with pytest.raises(ValueError, match="counts 2 atoms, but 3 lines"):
        fm.read(write("a.xyz", frame + "H 2 2 2\n"))


@pytest.mark.parametrize("as_text", [False, True])
def test_ply(as_text):
    vertices = np.rec.fromarrays([*SPACE.T, SPACE[:, 0]], names="x,y,z,nx")
    PlyData([PlyElement.describe(vertices, "vertex")], text=as_text).write("a.ply")
    np.testing.assert_allclose(coordinates("a.ply"), SPACE)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/fd")
def test_text_may_come_through_a_pipe():
    source, sink = os.pipe()
    with open(sink, "w") as file:
        FRAME.to_csv(file)
    with open(source):
        assert np.array_equal(coordinates(f"/dev/fd/{source}"), POINTS)


def test_minutiae_have_an_angle():
    assert coordinates(write("a.xyt", "266 130 292 50\n45 36 270 61\n")).tolist() == [
        [266, 130],
        [45, 36],
    ]


def test_maps_in_degrees_are_projected():
    shifted = MAP.set_geometry(MAP.translate(500_000, 6_600_000))
    shifted.to_crs(4326).to_file("a.geojson")
    np.testing.assert_allclose(
        coordinates("a.geojson"), shifted.get_coordinates(), atol=0.01, rtol=0
    )
    MAP.set_crs(4326, allow_override=True).to_file("wide.geojson")
    with pytest.raises(ValueError, match="span more than 10 degrees"):
        fm.read("wide.geojson")


def test_geojson_whose_numbers_cannot_be_degrees_is_flat():
    write("a.geojson", json.dumps({"type": "LineString", "coordinates": [[1, 200], [3, 4]]}))
    assert coordinates("a.geojson").tolist() == [[[1, 200], [3, 4]]]


def test_shapes_as_text():
    table = 'WKT,dbh,height\n"POINT (1 {})",30,12\n'
    assert coordinates(write("a.csv", table.format(200))).tolist() == [[1, 200]]
    with pytest.raises(ValueError, match="may be in longitude and latitude"):
        fm.read(write("a.csv", table.format(20)))
    assert coordinates("a.csv", columns=["WKT"]).tolist() == [[1, 20]]


@pytest.mark.parametrize(
    ("name", "text", "options"),
    [
        ("a.csv", "Source,Target\n1,2\n2,3\n", {}),
        ("a.csv", "source, target\n1, 2.0\n2, 3.0\n", {}),
        ("a.csv", "from;to\n1;2\n2;1\n2;3\n3;2\n", {}),
        ("a.txt", "# Nodes: 3 Edges: 2\n# FromNodeId\tToNodeId\n1\t2\n2\t3\n", {}),
        ("a.edges", "1 2\n2 3\n", {}),
        ("a.txt", "1 2 {}\n2 3 {'weight': 2, 'kind': 'a b'}\n", {}),
        ("a.csv", "u,v,key,length\n1,2,0,3.5\n2,3,0,4\n", {}),
        ("a.csv", "w,p,q\n5,1,2\n5,2,3\n", {"kind": "graphs", "columns": ["p", "q"]}),
    ],
)
def test_edge_lists(name, text, options):
    assert list(fm.read(write(name, text), **options).edges) == [("1", "2"), ("2", "3")]


def test_edge_lists_keep_names_attributes_directions_and_parallel_edges():
    write("a.csv", "source,target,length\n007,b,1.5\nb,007,1.5\n007,b,2\n")
    assert list(fm.read("a.csv").edges(data="length")) == [("007", "b", 1.5), ("007", "b", 2)]
    assert fm.read("a.csv", directed=True).number_of_edges() == 3


def test_edge_lists_as_networkx_saves_them():
    graph = nx.Graph([("a", "b", {"weight": 1.5, "kind": "main road"}), ("b", "c", {})])
    nx.write_edgelist(graph, "a.edgelist")
    assert list(fm.read("a.edgelist").edges(data=True)) == list(graph.edges(data=True))


def test_graphml_numbers_stored_as_text():
    nx.write_graphml(nx.Graph([(0, 1, {"length": "240.67", "ref": "007", "lanes": "2"})]), "a.xml")
    assert fm.read("a.xml").edges["0", "1"] == {"length": 240.67, "ref": "007", "lanes": 2}
