"""Large files, through pyarrow's CSV parser or NumPy's. The first rows give the columns' types.

Whatever would need a decision is a ValueError, and is left to the reader that goes cell by cell.
"""

import io
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

import numpy as np

from fastmatch.io import grid
from fastmatch.io.grid import Layout, TextRow
from fastmatch.io.lines import Body
from fastmatch.io.request import Request
from fastmatch.model.inputs import Ints
from fastmatch.model.tables import Table, as_array

GAPS = ["", "NA", "N/A", "n/a", "#N/A", "nan", "NaN", "null", "NULL", "None", "INDEF", "-"]
#: Ids that a float would spoil, in a first column with no name: 007, or 19 digits of Gaia's.
NO_FLOAT = re.compile(r"0\d+|-?\d{16,}")


def read_regular(
    request: Request, content: bytes, delimiter: str, layout: Layout, sample: Sequence[TextRow]
) -> Table:
    """The whole table, from UTF-8 text."""
    head = grid.as_table(request, layout, sample, delimiter)
    names, mark = head.columns, grid.decimal_mark(request, layout, sample, delimiter)
    numeric = grid.numeric_columns(request, layout, sample)
    places = [name for name in request.places(names) or names if name in numeric]
    body = Body(content, delimiter, layout, grid.row_test(request, layout))
    # Among semicolons, only a mark in the first rows tells what 1.234 means further down.
    number = "int64" if mark is None and delimiter == ";" else "float64"
    clean = [
        name for name in numeric if head[name].dtype != object and np.isfinite(head[name]).any()
    ]
    has_ids = any(NO_FLOAT.fullmatch(str(cell)) for cell in head.index or ())
    attempts = [set(typed) - ({names[0]} if has_ids else set()) for typed in (clean, places)]
    for typed in attempts[: 1 + (attempts[0] != attempts[1])]:
        with suppress(ValueError):
            types = [number if name in typed else "str" for name in names]
            arrays = _columns(body, types, mark or ".")
            break
    else:
        raise ValueError("some rows are irregular")
    body.check_quotes(len(arrays[0]))
    index = arrays[0] if has_ids else None
    faults: dict[str, str] = {}
    for k, name in enumerate(names):
        if name in numeric and name not in typed:
            cells, firsts, codes = _distinct(arrays[k])
            own = mark if name in places else grid.own_mark(request, cells, delimiter) or mark
            values, fault = grid.numbers(request, name, cells, body.lines[firsts], own, delimiter)
            arrays[k] = values[codes]
            faults |= {name: fault} if fault else {}
            continue
        if name in typed and not np.isfinite(arrays[k]).all():
            if name in places or np.isinf(arrays[k]).any():
                raise ValueError("a number is missing")
            faults[name] = head.faults.get(name, "")
            if not faults[name]:
                line = body.lines[np.isnan(arrays[k]).argmax()]
                cells = body.row(body.starts[line - 1]).cells[k : k + 1] or [""]
                faults[name] = grid.numbers(request, name, cells, [line], mark, delimiter)[1]
        if _texts(as_array(arrays[k][: len(sample)])) != _texts(head[name]):
            raise ValueError("the parsers disagree on the first rows")
    return Table(names, arrays, index=index, faults=faults)


def _texts(values: Any) -> Any:
    return values.astype(str).tolist()


def _columns(body: Body, types: list[str], mark: str) -> list[Any]:
    """An array for each column: of floats, or of text where its type is "str"."""
    if find_spec("pyarrow") and not (body.delimiter == " " and body.has_quotes):
        return _by_arrow(body.text, body.delimiter, mark, types, body.has_quotes)
    return _by_numpy(body.text, body.delimiter, mark, types)


def _distinct(column: Any) -> tuple[list[str], Ints, Ints]:
    """A text column's distinct cells, the row where each first stands, and each row's cell."""
    if isinstance(column, np.ndarray):
        seen: dict[str, int] = {}
        codes = np.array([seen.setdefault(cell, len(seen)) for cell in column.tolist()])
        cells = list(seen)
    else:
        encoded = column.combine_chunks().dictionary_encode()
        cells, codes = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
    return cells, np.searchsorted(np.maximum.accumulate(codes), np.arange(len(cells))), codes


def _by_arrow(
    text: memoryview, delimiter: str, mark: str, types: list[str], has_quotes: bool
) -> list[Any]:
    import pyarrow as pa
    import pyarrow.csv

    named = {str(k): pa.type_for_alias(kind) for k, kind in enumerate(types)}
    table = pa.csv.read_csv(
        pa.py_buffer(text),
        pa.csv.ReadOptions(column_names=list(named)),
        pa.csv.ParseOptions(delimiter=delimiter, newlines_in_values=has_quotes),
        pa.csv.ConvertOptions(column_types=named, decimal_point=mark, null_values=GAPS),
    )
    return [
        trimmed(column) if kind == "str" else column.to_numpy().astype(np.float64, copy=False)
        for column, kind in zip(table.columns, types, strict=True)
    ]


def trimmed(column: Any) -> Any:
    """Arrow's strings, with no space around them. Most columns hold none, and need no copy."""
    texts = (np.frombuffer(chunk.buffers()[2] or b"", np.int8) for chunk in column.chunks)
    if all(text.min(initial=127) > ord(" ") for text in texts):
        return column
    import pyarrow.compute as pc

    return pc.utf8_trim_whitespace(column)


def _by_numpy(text: memoryview, delimiter: str, mark: str, types: list[str]) -> list[Any]:
    if mark != ".":
        raise ValueError("NumPy reads only decimal points")
    fields = [(str(k), object if kind == "str" else kind) for k, kind in enumerate(types)]
    separator = delimiter.strip(" ") or None
    lines = io.TextIOWrapper(io.BytesIO(text), "utf-8")
    # Older NumPy only warns as it reads 1.234 as the integer 1.
    with warnings.catch_warnings(action="error", category=DeprecationWarning):
        records = np.loadtxt(lines, fields, None, separator, quotechar='"', ndmin=1)
    return [
        np.frompyfunc(str.strip, 1, 1)(records[name])
        if kind is object
        else records[name].astype(np.float64)
        for name, kind in fields
    ]
