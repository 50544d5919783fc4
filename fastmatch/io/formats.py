"""Tables in the formats that have a library of their own."""

import re
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from fastmatch.extras import require
from fastmatch.io import grid
from fastmatch.io.request import Request
from fastmatch.model.columns import LAYOUTS
from fastmatch.model.inputs import geometry_coordinates
from fastmatch.model.tables import Table, as_array, as_table

Part = TypeVar("Part")

MAX_DEGREES = 10
"""Wider maps in longitude and latitude are too distorted by any one UTM zone."""


def _one_part(
    request: Request, parts: Mapping[str, Part], has_nodes: Callable[[Part], Any]
) -> Part:
    """The sheet, layer or extension asked for, or else the only one that holds nodes."""
    if request.sheet is not None:
        names = [name for name in parts if name.lower() == request.sheet.lower()]
    else:
        names = [name for name in parts if has_nodes(parts[name])] or list(parts)
    if not parts:
        raise request.error("there is no table in it.")
    if len(names) != 1:
        choices = ", ".join(map(repr, names or parts))
        raise request.error(f"choose one of {choices}, as in sheet={next(iter(names or parts))!r}.")
    return parts[names[0]]


def _of(values: Any) -> Table:
    """The columns that have one value in a row."""
    table = as_table(values)
    assert table is not None
    flat = [k for k, array in enumerate(table.arrays) if getattr(array, "ndim", 1) == 1]
    return Table([str(table.columns[k]) for k in flat], [table.arrays[k] for k in flat])


def read_npy(request: Request) -> Table:
    """Rows, records with named fields, or (2, dims) segments. Nothing is unpickled."""
    array = np.array(np.lib.format.open_memmap(request.path, mode="r"))
    if array.dtype.names and array.ndim == 1:
        return _of(array)
    names = [str(k + 1) for k in range(array.shape[-1] if array.ndim else 0)]
    for layout in LAYOUTS["segments"][:2]:
        if array.shape[1:] == (2, len(layout) // 2):
            names, array = list(layout), array.reshape(-1, len(layout))
    if array.ndim != 2 or not array.size:
        raise request.error(f"the array has shape {array.shape}; expected a row for each node.")
    if len(array) <= 3 and array.shape[1] > 6:
        raise request.error(f"the array has shape {array.shape}; save its transpose instead.")
    return Table(names, list(array.T))


def read_workbook(request: Request) -> Table:
    """Excel and OpenDocument. A sheet is read as its text would be."""
    with require("python_calamine", "tables").CalamineWorkbook.from_path(request.path) as book:
        cells = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                skip_empty_area=False
            )
            for name in book.sheet_names
        }
    sheets = {name: _sheet_rows(rows, request.decimal or ".") for name, rows in cells.items()}
    named = {name: grid.named_layout(request, sheets[name][: grid.N_SAMPLED]) for name in sheets}
    name = _one_part(
        request,
        {name: name for name in sheets},
        named.get if any(named.values()) else lambda name: any(map(grid.has_numbers, sheets[name])),
    )
    layout = named[name] or grid.unnamed_layout(request, sheets[name][: grid.N_SAMPLED])
    if layout is None:
        raise request.error(f"no row of the sheet {name!r} has two or more numbers.")
    table = grid.as_table(request, layout, grid.body(request, layout, sheets[name]), "\t")
    return replace(table, notes=(f"sheet {name}",) * (len(sheets) > 1))


def _sheet_rows(rows: list[list[Any]], mark: str) -> list[grid.TextRow]:
    """A cell that holds a number is that number, whatever mark the cells of text have."""
    texts = (
        [cell_text(cell).replace(".", mark if isinstance(cell, float) else ".") for cell in row]
        for row in rows
    )
    return [grid.TextRow(line, cells) for line, cells in enumerate(texts, 1) if any(cells)]


def cell_text(cell: object) -> str:
    """A value as a spreadsheet shows it: 7.0 is 7, and a gap is empty."""
    if isinstance(cell, float):
        return "" if cell != cell else str(int(cell) if cell.is_integer() else cell)
    return "" if cell is None else str(cell).strip()


def read_parquet(request: Request) -> Table:
    """Parquet, and GeoParquet."""
    parquet = require("pyarrow.parquet", "tables")
    if b"geo" in (parquet.read_schema(request.path).metadata or {}):
        return _of_map(request, require("geopandas", "geo").read_parquet(request.path))
    return _of(parquet.ParquetFile(request.path).read())


def read_feather(request: Request) -> Table:
    """Arrow's own files."""
    table = require("pyarrow.feather", "tables").read_table(request.path)
    if b"geo" in (table.schema.metadata or {}):
        return _of_map(request, require("geopandas", "geo").read_feather(request.path))
    return _of(table)


def read_catalogue(request: Request, form: str) -> Table:
    """One of astropy's formats, with its units and masks."""
    tables = require("astropy.table", "astro")
    with warnings.catch_warnings(action="ignore"):  # about units and keywords that are not used
        if form != "fits":
            return _of(tables.Table.read(request.path, format=form))
        fits = require("astropy.io.fits", "astro")
        with fits.open(request.path, memmap=False) as units:
            found = [(k, one) for k, one in enumerate(units) if hasattr(one, "columns")]
            is_named = len({one.name for _, one in found} - {""}) == len(found)
            parts = {one.name if is_named else str(k): one for k, one in found}
            part = _one_part(request, parts, lambda one: request.is_header(one.columns.names))
            return _of(tables.Table.read(part))


def read_structure(request: Request) -> Table:
    """The atoms of the first model in a PDB or mmCIF file, in the file's order."""
    structure = require("gemmi", "molecules").read_structure(
        str(request.path), merge_chain_parts=False
    )
    names = ["id", "x", "y", "z", "element", "atom", "residue", "residue_number", "chain"]
    rows = [
        (
            atom.serial,
            *atom.pos,
            atom.element.name,
            atom.name,
            part.name,
            part.seqid.num,
            chain.name,
        )
        for model in islice(structure, 1)
        for chain in model
        for part in chain
        for atom in part
    ]
    if not rows:
        raise request.error("there are no ATOM or HETATM records in it.")
    notes = (f"model 1 of {len(structure)}",) * (len(structure) > 1)
    return Table(names, list(map(np.array, zip(*rows, strict=True))), notes=notes)


def read_molecule(request: Request) -> Table:
    """The first frame of a chemists' .xyz file: a count, a comment, and a line for each atom."""
    count, _, *lines = request.content().decode(request.encoding or "utf-8-sig").splitlines()
    lines = list(filter(str.strip, lines))
    frame, rest = lines[: int(count)], lines[int(count) :]
    if len(frame) < int(count) or (rest and not rest[0].strip().isdecimal()):
        raise request.error(f"this counts {int(count)} atoms, but {len(lines)} lines follow.", 1)
    names = ["element", "x", "y", "z"][len(frame[0].split()) < 4 :]
    fields = [(name, object if name == "element" else np.float64) for name in names]
    atoms = np.loadtxt(frame, fields, usecols=range(len(names)), ndmin=1)
    return replace(_of(atoms), notes=("the first frame",) * bool(rest))


def read_mesh(request: Request) -> Table:
    """The vertices of a PLY file."""
    mesh = require("plyfile", "tables").PlyData.read(request.path)
    return _of(np.array(mesh["vertex"].data))


def read_map(request: Request) -> Table:
    """GeoJSON, GeoPackage, a shapefile or FlatGeobuf."""
    geopandas = require("geopandas", "geo")
    layers = geopandas.list_layers(request.path)
    shapes = dict(zip(layers["name"], layers["geometry_type"], strict=True))
    layer = _one_part(
        request,
        {name: name for name in shapes},
        lambda name: re.search("Point|Line", str(shapes[name])),
    )
    return _of_map(request, geopandas.read_file(request.path, layer=layer))


def _in_degree_range(shapes: Any) -> bool:
    return bool((abs(shapes.total_bounds) <= [360, 90, 360, 90]).all())


def _of_map(request: Request, frame: Any) -> Table:
    """GeoJSON passes for degrees unless it names a CRS, even where its numbers cannot be."""
    if not hasattr(frame, "set_crs"):
        return _of(frame)
    shapes, table = frame.geometry, _of(frame.drop(columns=frame.geometry.name))
    if shapes.crs is not None and shapes.crs.is_geographic:
        if not _in_degree_range(shapes):
            return with_shapes(request, table, shapes.set_crs(None, allow_override=True))
        west, south, east, north = shapes.total_bounds
        if max(east - west, north - south) > MAX_DEGREES:
            raise request.error(
                f"its longitudes and latitudes span more than {MAX_DEGREES} degrees, which is too "
                "far from flat. Project them, or save the file with its true CRS."
            )
        shapes = shapes.to_crs(shapes.estimate_utm_crs())
        table = replace(table, notes=(f"projected to {shapes.crs.name}",))
    return with_shapes(request, table, shapes)


def read_wkt(request: Request, table: Table, column: str) -> Table:
    """A column of shapes as text, which does not say whether its numbers are degrees."""
    cells = list(map(cell_text, as_array(table.array(column)).tolist()))
    shapes = require("geopandas", "geo").GeoSeries.from_wkt(cells, on_invalid="ignore")
    if (bad := shapes.isna().to_numpy()).any():
        raise request.error(f"{column!r} has {cells[bad.argmax()][:40]!r}; expected POINT (x y).")
    if _in_degree_range(shapes) and not request.columns:
        raise request.error(
            f"the shapes in {column!r} may be in longitude and latitude, which are not flat. "
            f"Export a GeoPackage instead or, if they are flat, say so with columns=[{column!r}]."
        )
    return with_shapes(request, table, shapes)


def with_shapes(request: Request, table: Table, shapes: Any) -> Table:
    """The table, with the shapes' vertices as its coordinates."""
    values = geometry_coordinates(str(request.path), shapes)
    if not len(values):
        raise request.error("there are no shapes in it.")
    layouts = (*LAYOUTS["points"][:2], *LAYOUTS["segments"][:2])
    axes = list(next(layout for layout in layouts if len(layout) == values.shape[1]))
    others = [f"{name} attribute" if name in axes else name for name in table.columns]
    return replace(table, columns=axes + others, arrays=[*values.T, *table.arrays], axes=axes)
