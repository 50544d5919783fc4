"""Large files, through pyarrow's CSV parser or NumPy's. The first rows give the columns' types.

Whatever would need a decision is a ValueError, and is left to the reader that goes cell by cell.
"""

import csv
import io
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from fastmatch.io import grid
from fastmatch.io.grid import Layout, Row
from fastmatch.io.request import Request
from fastmatch.model.inputs import Ints
from fastmatch.model.tables import Table, as_array

NEWLINE, SPACE, QUOTE = b'\n "'
BLOCK = 2**18
GAPS = ["", "NA", "N/A", "n/a", "#N/A", "nan", "NaN", "null", "NULL", "None", "INDEF", "-"]


def read_regular(
    request: Request, content: bytes, delimiter: str, layout: Layout, sample: Sequence[Row]
) -> Table:
    """The whole table, from UTF-8 text."""
    head = grid.as_table(request, layout, sample, delimiter)
    names, mark = head.columns, grid.decimal_mark(request, layout, sample, delimiter)
    numeric = grid.numeric_columns(request, layout, sample)
    places = [name for name in request.places(names) or names if name in numeric]
    if delimiter == " " and b'"' not in content:
        content = _single_spaced(content)
    body = _Body(content, delimiter, layout, grid.row_test(request, layout))
    # Among semicolons, only a mark in the first rows tells what 1.234 means further down.
    number = "int64" if mark is None and delimiter == ";" else "float64"
    clean = [
        name for name in numeric if head[name].dtype != object and np.isfinite(head[name]).any()
    ]
    # Ids such as 007, in a first column with no name.
    is_padded = any(cell[:1] == "0" and cell[1:].isdigit() for cell in map(str, head.index or ()))
    attempts = [set(typed) - ({names[0]} if is_padded else set()) for typed in (clean, places)]
    for typed in attempts[: 1 + (attempts[0] != attempts[1])]:
        with suppress(ValueError):
            types = [number if name in typed else "str" for name in names]
            arrays = body.columns(types, mark or ".")
            break
    else:
        raise ValueError("some rows are irregular")
    lines, index = body.lines(len(arrays[0])), arrays[0] if is_padded else None
    faults: dict[str, str] = {}
    for k, name in enumerate(names):
        if name in numeric and name not in typed:
            cells, firsts, codes = _distinct(arrays[k])
            own = mark if name in places else grid.own_mark(request, cells, delimiter) or mark
            values, fault = grid.numbers(request, name, cells, lines[firsts], own, delimiter)
            arrays[k] = values[codes]
            faults |= {name: fault} if fault else {}
            continue
        if name in typed and not np.isfinite(arrays[k]).all():
            if name in places or np.isinf(arrays[k]).any():
                raise ValueError("a number is missing")
            gap = body.row(lines[np.isnan(arrays[k]).argmax()] - 1)
            cells = gap.cells[k : k + 1] or [""]
            faults[name] = grid.numbers(request, name, cells, [gap.line], mark, delimiter)[1]
        if _texts(as_array(arrays[k][: len(sample)])) != _texts(head[name]):
            raise ValueError("the parsers disagree on the first rows")
    return Table(names, arrays, index=index, faults=faults)


def _texts(values: Any) -> Any:
    return values.astype(str).tolist()


def _single_spaced(content: bytes) -> bytes:
    """Aligned columns, with one space between cells and none around them."""
    text = np.frombuffer(content.replace(b"\t", b" ").replace(b"\r\n", b"\n") + b"\n", np.uint8)
    for space, neighbour in ((np.s_[:-1], np.s_[1:]), (np.s_[1:], np.s_[:-1])):
        is_spare = np.zeros(len(text), bool)
        is_spare[space] = (text[space] == SPACE) & (text[neighbour] <= SPACE)
        text = text[~is_spare] if is_spare.any() else text
    return text.tobytes().lstrip(b" ")


def _after(text: Any, byte: int) -> list[Ints]:
    """The positions that follow each such byte, in blocks that fit the processor's cache."""
    blocks = range(0, len(text), BLOCK)
    return [np.flatnonzero(text[k : k + BLOCK] == byte) + (k + 1) for k in blocks]


class _Body:
    """The lines under the header, less blank rows and comments."""

    def __init__(
        self, content: bytes, delimiter: str, layout: Layout, is_row: Callable[[Row], bool]
    ) -> None:
        self.content, self.delimiter, self.width = content, delimiter, layout.width
        self.text = np.frombuffer(content, np.uint8)
        self.starts = np.concatenate([[0], *_after(self.text[:-1], NEWLINE), [len(content)]])
        self.first = layout.start - 1
        leads = "#%\r\n" + delimiter + " " * (b"#" in content or b"%" in content)
        is_odd = np.isin(np.arange(256), list(leads.encode()))[self.text[self.starts[:-1]]]
        rows = map(self.row, (np.flatnonzero(is_odd[self.first :]) + self.first).tolist())
        self.skipped = [row.line - 1 for row in rows if not (any(row.cells) and is_row(row))]

    def row(self, k: int) -> Row:
        line = self.content[self.starts[k] : self.starts[k + 1]].decode()
        try:
            cells = next(csv.reader((line,), delimiter=self.delimiter, skipinitialspace=True))
        except csv.Error as error:
            raise ValueError(error) from error
        return Row(k + 1, list(map(str.strip, cells)), grid.is_marked(line))

    def columns(self, types: list[str], mark: str) -> list[Any]:
        """An array for each column: of floats, or of text where its type is "str"."""
        skipped = np.array(self.skipped, np.int64)
        begins, ends = self.starts[np.r_[self.first, skipped + 1]], self.starts[np.r_[skipped, -1]]
        view = memoryview(self.content)
        runs = [view[begin:end] for begin, end in zip(begins, ends, strict=True) if begin < end]
        text = runs[0] if len(runs) == 1 else memoryview(b"".join(runs))
        has_quotes = b'"' in self.content
        if find_spec("pyarrow") and not (self.delimiter == " " and has_quotes):
            return _by_arrow(text, self.delimiter, mark, types, has_quotes)
        return _by_numpy(text, self.delimiter, mark, types)

    def lines(self, n_rows: int) -> Ints:
        """The line on which each row starts. An open quote must not have swallowed any."""
        starts_row = np.arange(len(self.starts) - 1) >= self.first
        starts_row[self.skipped] = False
        if np.count_nonzero(starts_row) != n_rows:
            n_quotes = np.concatenate(_after(self.text, QUOTE)).searchsorted(
                self.starts[:-1], "right"
            )
            quoted = (
                np.flatnonzero((n_quotes - n_quotes[self.first])[self.first :] % 2) + self.first
            )
            parts = (self.content[self.starts[k] : self.starts[k + 1]].decode() for k in quoted)
            is_lost = not starts_row[quoted].all()
            starts_row[quoted] = False
            if (
                is_lost
                or np.count_nonzero(starts_row) != n_rows
                or grid.holds_rows(parts, self.delimiter, self.width)
            ):
                raise ValueError("a quote may be left open")
        return np.flatnonzero(starts_row) + 1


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
        import_module("pyarrow.compute").utf8_trim_whitespace(column)
        if kind == "str"
        else column.to_numpy().astype(np.float64, copy=False)
        for column, kind in zip(table.columns, types, strict=True)
    ]


def _by_numpy(text: memoryview, delimiter: str, mark: str, types: list[str]) -> list[Any]:
    if mark != ".":
        raise ValueError("NumPy reads only decimal points")
    fields = [(str(k), object if kind == "str" else kind) for k, kind in enumerate(types)]
    lines = io.TextIOWrapper(io.BytesIO(text), "utf-8")
    records = np.loadtxt(lines, fields, None, delimiter.strip(" ") or None, quotechar='"', ndmin=1)
    return [
        np.frompyfunc(str.strip, 1, 1)(records[name])
        if kind is object
        else records[name].astype(np.float64)
        for name, kind in fields
    ]
