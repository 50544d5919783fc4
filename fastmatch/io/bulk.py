"""Large files whose rows are all like their first, through pyarrow's CSV parser or NumPy's.

Whatever would need a decision is a ValueError, and is left to the reader that goes cell by cell.
"""

import io
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np

from fastmatch.io import grid
from fastmatch.io.grid import Layout, Row
from fastmatch.io.request import Request
from fastmatch.model.tables import Table, as_array


def read_regular(
    request: Request, content: bytes, delimiter: str, layout: Layout, sample: Sequence[Row]
) -> Table:
    """The whole table, with the types that its first rows have."""
    head = grid.as_table(request, layout, sample, delimiter)
    names, mark = head.columns, grid.decimal_mark(request, layout, sample, delimiter)
    is_numeric = [array.dtype != object for array in head.arrays]
    has_bad_cells = any(head[name].dtype == object for name in head.faults)
    if has_bad_cells or request.encoding or (mark is None and delimiter == ";"):
        raise ValueError("the first rows are in doubt")
    stream = io.BytesIO(content)
    for _ in range(layout.start - 1):
        stream.readline()
    start = stream.tell()
    parse = _by_arrow if delimiter != " " and find_spec("pyarrow") else _by_numpy
    arrays = parse(stream, delimiter, mark or ".", is_numeric)
    table = Table(names, arrays)
    places = [table[name] for name in request.places(names) or names]
    is_whole = all(np.isfinite(values).all() for values in places if values.dtype != object)
    has_comments = any(
        content.find(lead, start) >= 0 and content.find(b"\n" + lead, start - 1) >= 0
        for lead in (b"#", b"%")
    )
    has_quotes = content.find(b'"', start) >= 0
    spans_lines = has_quotes and content.rstrip().count(b"\n", start) + 1 != len(table)
    starts_alike = all(
        as_array(ours[: len(sample)]).astype(str).tolist() == theirs.astype(str).tolist()
        for ours, theirs in zip(arrays, head.arrays, strict=True)
    )
    if has_comments or spans_lines or not (is_whole and starts_alike):
        raise ValueError("some rows are irregular")
    return table


def _by_arrow(stream: io.BytesIO, delimiter: str, mark: str, is_numeric: list[bool]) -> list[Any]:
    import pyarrow as pa
    from pyarrow import csv

    types = {str(k): pa.float64() if flag else pa.string() for k, flag in enumerate(is_numeric)}
    table = csv.read_csv(
        pa.py_buffer(stream.getvalue())[stream.tell() :],
        csv.ReadOptions(column_names=list(types)),
        csv.ParseOptions(delimiter=delimiter),
        csv.ConvertOptions(column_types=types, decimal_point=mark, null_values=["", "NA", "nan"]),
    )
    return [
        column.to_numpy() if flag else column
        for column, flag in zip(table.columns, is_numeric, strict=True)
    ]


def _by_numpy(stream: io.BytesIO, delimiter: str, mark: str, is_numeric: list[bool]) -> list[Any]:
    if mark != ".":
        raise ValueError("NumPy reads only decimal points")
    fields = [(str(k), np.float64 if flag else object) for k, flag in enumerate(is_numeric)]
    text = io.TextIOWrapper(stream, "utf-8-sig")
    records = np.loadtxt(text, fields, None, delimiter.strip(" ") or None, quotechar='"', ndmin=1)
    return [records[name] for name, _ in fields]
