"""From a file and the options for it to the nodes that are matched."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import ParseError

import numpy as np

from fastmatch.cli.files.columns import coordinate_columns, find_column, id_candidates
from fastmatch.cli.files.tables import ArrayTable, Table
from fastmatch.cli.files.text import TextTable, read_lines
from fastmatch.extras import require

WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")
UNREAD = (".gz", ".bz2", ".xz", ".zip", ".npz", ".parquet", ".fits", ".json", ".gml", ".gexf")
NO_LABEL = ("", "NA", "N/A", "#N/A", "nan")
WHOLE_FLOAT = re.compile(r"(\d+)[.,]0")


class Reading(NamedTuple):
    """How to read one file; None leaves it to the file."""

    kind: str | None = None
    columns: list[str] | None = None
    id: str | None = None
    features: list[str] | None = None
    labels: list[str] | None = None
    encoding: str | None = None
    decimal: str | None = None


class Nodes(NamedTuple):
    kind: str  # points, segments or graphs
    values: Any  # coordinates, or a networkx graph
    source: str  # the file and its columns, in words
    ids: Sequence[str] | None = None
    features: dict[str, Any] | None = None  # by the column's title

    def name(self, row: int) -> str | int:
        return row if self.ids is None else self.ids[row]

    def __str__(self) -> str:
        if self.kind == "graphs":
            size = f"{len(self.values):,} nodes and {self.values.number_of_edges():,} edges"
        else:
            size = f"{len(self.values):,} {self.kind} in {self.values.shape[-1]}-D"
        return f"{size} from {self.source}"


def read_nodes(path: Path, reading: Reading) -> Nodes:
    """Read a GraphML file, a .npy file or a text table."""
    suffix = path.suffix.lower()
    if suffix in WORKBOOKS:
        raise ValueError(f"{path} is a workbook; save the sheet as 'CSV UTF-8'.")
    if suffix in UNREAD:
        raise ValueError(f"{path} is a {suffix} file; expected a text table, .npy or .graphml.")
    if suffix in (".graphml", ".xml"):
        return _graph_nodes(path, reading)
    if suffix == ".npy":
        return _table_nodes(ArrayTable(path), reading)
    lines = read_lines(path, reading.encoding or "utf-8-sig")
    return _table_nodes(TextTable(path, lines, reading.decimal), reading)


def _table_nodes(table: Table, reading: Reading) -> Nodes:
    id_column = [find_column(table, reading.id)] if reading.id else []
    features, labels = (
        [find_column(table, name) for name in names or ()]
        for names in (reading.features, reading.labels)
    )
    taken = id_column + features + labels
    if reading.columns:
        columns = [find_column(table, name) for name in reading.columns]
    else:
        columns = coordinate_columns(table, reading.kind, taken)
    kind = reading.kind or ("segments" if len(columns) in (4, 6) else "points")
    if len(set(columns)) < len(columns) or (kind == "segments" and len(columns) not in (4, 6)):
        raise ValueError(f"{table.path}: the columns {_titles(table, columns)} are not {kind}.")
    values = table.numbers(columns)
    if kind == "segments":
        values = values.reshape(len(values), 2, -1)
    source = f"{table.path} (columns {_titles(table, columns)}"
    ids = None
    for column in id_column or id_candidates(table, columns + taken):
        if ids := _ids(table, column, required=bool(id_column)):
            source += f"; ids in {_titles(table, [column])}"
            break
    numeric = set(table.numeric_columns()) - set(labels)
    found = {
        _titles(table, [k]): table.measurements(k) if k in numeric else _labels(table, k)
        for k in features + labels
    }
    return Nodes(kind, values, source + ")", ids, found)


def _titles(table: Table, columns: list[int]) -> str:
    return ", ".join((table.header and table.header[k]) or str(k + 1) for k in columns)


def _ids(table: Table, column: int, *, required: bool) -> list[str] | None:
    """The column's cells, if each names one row."""
    cells = table.text(column)
    distinct = set(cells)
    if len(distinct) == len(cells) and "" not in distinct:
        return cells
    if not required:
        return None
    cell, count = Counter(cells).most_common(1)[0]
    problem = "an empty cell" if "" in distinct else f"{cell!r} {count} times"
    raise ValueError(f"{table.path}: the id column {_titles(table, [column])} has {problem}.")


def _labels(table: Table, column: int) -> Any:
    cells = table.text(column)
    labels = {cell: _label(cell) for cell in set(cells)}
    return np.array([labels[cell] for cell in cells], object)


def _label(cell: str) -> str | None:
    """7.0 is 7, and an accent is the same whether or not it was saved apart from its letter."""
    if whole := WHOLE_FLOAT.fullmatch(cell):
        return whole[1]
    return None if cell in NO_LABEL else unicodedata.normalize("NFC", cell)


def _graph_nodes(path: Path, reading: Reading) -> Nodes:
    for option, value in reading._asdict().items():
        if value:
            raise ValueError(f"--{option} is for tables, and {path} is a graph.")
    nx = require("networkx", "graphs")
    try:
        graph = nx.read_graphml(path)
    except (ParseError, nx.NetworkXError, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is not valid GraphML: {error}") from error
    # networkx keeps a key's default on the graph, and does not hand it to nodes and edges.
    for part, items in (("node", graph.nodes(data=True)), ("edge", graph.edges(data=True))):
        for key, default in graph.graph.get(f"{part}_default", {}).items():
            for *_, attributes in items:
                attributes.setdefault(key, default)
    return Nodes("graphs", graph, str(path), list(graph))
