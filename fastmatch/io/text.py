"""Delimited text. The csv module reads any of it, and knows the line of a bad cell."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice

from fastmatch.io import bulk, grid
from fastmatch.io.grid import N_SAMPLED, Layout, TextRow
from fastmatch.io.numerals import is_number
from fastmatch.io.request import Request
from fastmatch.model.tables import Table

#: Commas also occur within numbers, and spaces within text, so the rarer delimiters go first.
DELIMITERS = "\t;| ,"
SPACED_UNIT = re.compile(r"(?<=[^\W\d]) (?=[(\[][^\W\d])")
#: From this many bytes on, a regular file is read in bulk.
LARGE = 200_000


def read_text(request: Request) -> Table:
    """The table in a file of delimited text."""
    content = _as_utf8(request, request.content())
    if re.search(rb"\r[^\n]", content[:65536]):  # lines end as in Excel for Macintosh
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    delimiter, layout, sample = _find_table(request, content)
    if len(content) >= LARGE and len(sample) >= N_SAMPLED:
        with suppress(ValueError):  # something is irregular, and the slow way can tell what
            rows = grid.body(request, layout, sample)
            return bulk.read_regular(request, content, delimiter, layout, rows)
    rows = grid.body(request, layout, _rows(request, content, delimiter))
    return grid.as_table(request, layout, rows, delimiter)


def _as_utf8(request: Request, content: bytes) -> bytes:
    if not request.encoding and content.isascii():
        return content
    try:
        return content.decode(request.encoding or "utf-8").removeprefix("\ufeff").encode()
    except UnicodeError as error:
        raise request.error(
            f"this is not {request.encoding or 'UTF-8'} text ({error}). Save the file as "
            "'CSV UTF-8', or name its encoding, as in encoding='cp1252' or encoding='utf-16'."
        ) from error
    except LookupError as error:
        raise request.error(f"{error}.") from error


def _lines(content: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(content), "utf-8")


def _rows(request: Request, content: bytes, delimiter: str) -> Iterator[TextRow]:
    """The rows that are not blank. A comment ends with its line, even within quotes."""
    lines = _lines(content)
    if delimiter == " ":  # any run of spaces and tabs, but for the one in `x [px]`
        lines = (SPACED_UNIT.sub("", line.replace("\t", " ").strip()) + "\n" for line in lines)
    dialect = csv.reader((), delimiter=delimiter, skipinitialspace=True).dialect
    number = 1
    for line in lines:
        marked = grid.is_marked(line)
        reader = csv.reader((line,) if marked else chain((line,), lines), dialect)
        try:
            cells = next(reader)
        except csv.Error as error:
            raise request.error(f"{error}; is a quote left open?", number) from error
        if reader.line_num > 1 and _swallows_rows(cells, delimiter):
            raise request.error("a quote is left open, and swallows the rows below.", number)
        if any(cells := list(map(str.strip, cells))):
            yield TextRow(number, cells, marked)
        number += reader.line_num


def _swallows_rows(cells: list[str], delimiter: str) -> bool:
    lines = (line for cell in cells for line in cell.split("\n")[1:])
    return grid.holds_rows(lines, delimiter, len(cells))


def _sample(request: Request, content: bytes, delimiter: str) -> list[TextRow]:
    """The first rows, up to one that this delimiter cannot split, and the comments among them."""
    sample: list[TextRow] = []
    n_rows = 0
    with suppress(ValueError):
        for row in _rows(request, content, delimiter):
            sample.append(row)
            if (n_rows := n_rows + (not row.marked)) == N_SAMPLED or len(sample) > 10 * N_SAMPLED:
                break
    return sample


def _find_table(request: Request, content: bytes) -> tuple[str, Layout, list[TextRow]]:
    """The delimiter is one that gives a header its names, or else splits most rows into numbers."""
    samples = {delimiter: _sample(request, content, delimiter) for delimiter in DELIMITERS}
    counts = {key: _count_split(request, key, sample) for key, sample in samples.items()}
    likely = [key for key in DELIMITERS if 2 * counts[key] > max(counts.values())]
    for delimiter in likely or DELIMITERS:
        layout = grid.named_layout(request, samples[delimiter])
        if layout and delimiter == " " and not likely and layout.header[0].endswith(","):
            continue  # as in "source, target"
        if layout and (likely or len(layout.header) == layout.width):
            return delimiter, _with_row_names(content, layout), samples[delimiter]
    for delimiter in [key for key in DELIMITERS if key not in likely and key != " "]:
        layout = grid.named_layout(request, samples[delimiter])  # as for 12 30 49.4,+12 23 28
        if layout and len(layout.header) == layout.width > 1:
            return delimiter, layout, samples[delimiter]
    if likely and (layout := grid.unnamed_layout(request, samples[likely[0]])):
        return likely[0], _with_row_names(content, layout), samples[likely[0]]
    list(islice(_rows(request, content, ","), N_SAMPLED))  # raises if a quote is the cause
    raise request.error(
        "no line has two or more numbers in separate columns; expected a row for each node."
    )


def _count_split(request: Request, delimiter: str, sample: list[TextRow]) -> int:
    """How many rows come apart into numbers, or into the two ends of an edge."""
    if delimiter == " ":  # a comma in text means that commas separate
        sample = [row for row in sample if not any(map(_is_text_with_comma, row.cells))]
    if request.kind == "graphs":
        return sum(len(row.cells) > 1 and not row.marked for row in sample)
    return sum(map(grid.has_numbers, sample))


def _is_text_with_comma(cell: str) -> bool:
    return "," in cell and not is_number(cell)


def _with_row_names(content: bytes, layout: Layout) -> Layout:
    """R's write.table quotes the names of the rows, and leaves their column out of the header."""
    if len(layout.header) != layout.width - 1:
        return layout
    lines = islice(_lines(content), layout.start)
    is_quoted = all(line.startswith('"') and '",' not in line for line in lines)
    return layout._replace(header=["", *layout.header]) if is_quoted else layout
