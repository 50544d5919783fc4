"""`read`: from a file of any kind to what the match_* calls take."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from fastmatch.io import formats
from fastmatch.io.graphs import from_edges, read_edge_dicts, read_graph
from fastmatch.io.nodes import as_nodes
from fastmatch.io.request import Request
from fastmatch.io.text import read_text
from fastmatch.model.tables import Table, as_array

Reader = Callable[[Request], Any]


def _catalogue(form: str) -> Reader:
    return partial(formats.read_catalogue, form=form)


def _read_leading(request: Request, dims: int) -> Table:
    """Text whose suffix says that the coordinates come first, before an angle or a colour."""
    table = read_text(request)
    is_bare = table.columns[: dims + 1] == list("1234"[: dims + 1])
    is_numbers = all(array.dtype != object for array in table.arrays[:dims])
    return replace(table, axes=table.columns[:dims]) if is_bare and is_numbers else table


BY_SUFFIXES: dict[str, Reader] = {
    ".npy": formats.read_npy,
    ".xlsx .xlsm .xlsb .ods": formats.read_workbook,
    ".parquet .pq .geoparquet": formats.read_parquet,
    ".feather .arrow": formats.read_feather,
    ".fits .fit .fts .ldac": _catalogue("fits"),
    ".vot .votable": _catalogue("votable"),
    ".pdb .ent .cif .mmcif": formats.read_structure,
    ".ply": formats.read_mesh,
    ".geojson .json .gpkg .shp .fgb": formats.read_map,
    ".graphml": partial(read_graph, form="graphml"),
    ".gml": partial(read_graph, form="gml"),
    ".gexf": partial(read_graph, form="gexf"),
    ".xyt": partial(_read_leading, dims=2),
    ".xyzrgb .xyzn": partial(_read_leading, dims=3),
    ".extxyz": formats.read_molecule,
}
BY_SUFFIX = {suffix: reader for key, reader in BY_SUFFIXES.items() for suffix in key.split()}
#: Formats with no suffix of their own, by how they begin. DAOPHOT is plain text unless its
#: records take several lines.
BY_START: dict[bytes, Reader] = {
    rb"\xd0\xcf\x11\xe0": formats.read_workbook,  # much that is called .xls is text
    rb"(#.*\n)*[^\s#]\S* \S+ \{('.*)?\}\r?(\n|\Z)": read_edge_dicts,
    rb"SIMPLE  =": _catalogue("fits"),
    rb"# %ECSV": _catalogue("ascii.ecsv"),
    rb"<(?s:.*)<VOTABLE|<VOTABLE": _catalogue("votable"),
    rb"<(?s:.*)<graphml|<graphml": BY_SUFFIX[".graphml"],
    rb"\\.*\n(?s:.*)\||\|.*\|\s*\n\|\s*(double|real|float|int|long|char)": _catalogue("ascii.ipac"),
    rb"(#.*\n)*?#N .*\n#U .*\n#F .*\n#\s*\n#N ": _catalogue("ascii.daophot"),
    rb"# +1 [A-Z]\w+.*\n# +\d+ [A-Z]": _catalogue("ascii.sextractor"),
    rb"(?s:.*)\nByte-by-byte Description": _catalogue("ascii.cds"),
}
EDGE_LISTS = (".edges", ".edgelist", ".el", ".ncol")
UNREAD = (
    ".bz2 .xz .zip .npz .numbers .h5 .hdf5 .mat .pkl .obj .off .stl .pcd .las .laz .sdf .mol .mol2"
)
ATOM_COUNT = re.compile(rb"(\xef\xbb\xbf)? *[1-9]\d*\s*?[\r\n]")


def read(
    path: str | os.PathLike[str],
    *,
    kind: str | None = None,
    columns: Sequence[str] | None = None,
    id: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    directed: bool = False,
) -> Any:
    """Read a table of points or segments, a sky catalogue or a graph, as `fastmatch match` does.

    Delimited text and .npy need no extra. Excel, Parquet and PLY need ``tables``; FITS and other
    catalogues ``astro``; PDB and mmCIF ``molecules``; maps ``geo``; and graphs ``graphs``.

    Parameters
    ----------
    path : str or path
    kind : {"points", "segments", "graphs"}, optional
        What the rows are, if no header says. The rows of a graph are its edges.
    columns : sequence of str, optional
        The coordinates, or the two ends of an edge, by name or by number from 1.
    id : str, optional
        The column that names the rows.
    sheet : str, optional
        The sheet, map layer or FITS extension, where several hold coordinates.
    encoding : str, optional
        Of text that is not UTF-8.
    decimal : {".", ","}, optional
        The decimal mark, where a number such as 1,234 leaves it open.
    directed : bool, default False
        Whether an edge list's edges have a direction.

    Returns
    -------
    Table or networkx graph
        Ready for the match_* calls.

    Raises
    ------
    ValueError
        If the file is damaged or leaves a doubt. The message names the cause.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "plot.csv")
    ...     _ = path.write_text("id;North;East\\nT1;2,5;1\\nT2;4;3\\n")
    ...     plot = read(path)
    >>> plot.axes, plot.index, plot["North"].tolist()
    (['East', 'North'], ['T1', 'T2'], [2.5, 4.0])
    """
    path = Path(path)
    for name, value, choices in (
        ("kind", kind, ("points", "segments", "graphs")),
        ("decimal", decimal, (".", ",")),
    ):
        if value is not None and value not in choices:
            raise ValueError(f"{name} is {value!r}; expected one of {choices}.")
    suffix = _suffix(path)
    kind = kind or ("graphs" if suffix in EDGE_LISTS else None)
    wanted = columns.split(",") if isinstance(columns, str) else list(map(str, columns or ()))
    request = Request(path, kind, wanted, id, sheet, encoding, decimal, directed)
    found = _load(request, suffix)
    if not isinstance(found, Table):
        if any(request[2:]) or kind not in (None, "graphs"):
            raise request.error("this is a graph, and the options for tables do not apply to it.")
        return found
    if request.is_edge_list(found.columns):
        return from_edges(request, found, request.places(found.columns) or found.columns[:2])
    if directed:
        raise request.error("directed=True is for edge lists, and this is a table of nodes.")
    return replace(as_nodes(request, found), from_file=True)


def read_pairs(path: Path, encoding: str | None = None) -> Iterator[tuple[str, str]]:
    """The text in the columns `template` and `scene`, of the rows that have both."""
    request = Request(path, "graphs", ["template", "scene"], encoding=encoding)
    table = _load(request, _suffix(path))
    if not isinstance(table, Table):
        raise request.error("this is a graph; expected a table of template and scene.")
    columns = (as_array(table.array(name)).tolist() for name in request.places(table.columns))
    pairs = zip(*(map(formats.cell_text, column) for column in columns), strict=True)
    return ((node, partner) for node, partner in pairs if node and partner)


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _reader(request: Request, suffix: str) -> Reader:
    start = b"" if request.path.is_fifo() else request.content(2**15)  # a pipe is read only once
    if suffix == ".xyz" and ATOM_COUNT.match(start):
        return formats.read_molecule
    known = (reader for pattern, reader in BY_START.items() if re.match(pattern, start))
    return BY_SUFFIX.get(suffix) or next(known, read_text)


def _load(request: Request, suffix: str) -> Any:
    if suffix in UNREAD.split():
        raise request.error(f"a {suffix} file cannot be read; save its table as CSV or Parquet.")
    try:
        return _reader(request, suffix)(request)
    except (ImportError, MemoryError, FileNotFoundError, IsADirectoryError, PermissionError):
        raise
    except Exception as error:  # each library has errors of its own for a damaged file
        if isinstance(error, ValueError) and str(error).startswith(str(request.path)):
            raise
        cause = f"{type(error).__name__}: {error}"[:300]
        raise request.error(f"this is not a valid {suffix or 'table'} file ({cause}).") from error
