"""Where the table lies in a text file: its delimiter, its header and its first row."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from fastmatch.cli.files.columns import UNITS, coordinate_sets, is_familiar
from fastmatch.cli.files.numerals import is_missing, is_number

# Commas also occur within numbers, and spaces within text, so the rarer delimiters go first.
# None is any run of whitespace.
DELIMITERS = ("\t", ";", "|", None, ",")
N_SAMPLED = 200
COMMENT = "#%"
BLANK = ' \t\n,;|"'
FAILED_FORMULA = re.compile(r"#(N/A|DIV/0!|[A-Z]+[!?]|#{3,}[,;\t])")
COMMENT_LEAD = re.compile(rf"^ *[{COMMENT}]+ *(\w+: +)?")
NUMBERED_NAME = re.compile(r"# +(\d+) +(\w+)")
SPACED_UNIT = re.compile(r" +(?=[(\[])")


class Layout(NamedTuple):
    delimiter: str | None
    header: list[str]  # empty if the file has none
    start: int  # index of the first line below the title and the header
    width: int  # cells in a row


def is_row(line: str) -> bool:
    """False for comments and for blank lines, which a spreadsheet fills with delimiters."""
    is_comment = line.lstrip(" ")[:1] in COMMENT and not FAILED_FORMULA.match(line)
    return not is_comment and bool(line.lstrip(BLANK))


def split(lines: Iterable[str], delimiter: str | None) -> Iterator[list[str]]:
    """The cells of each row, without their padding."""
    if delimiter is None:
        lines = (line.replace("\t", " ").strip() for line in lines)
    for row in csv.reader(lines, delimiter=delimiter or " ", skipinitialspace=True):
        yield [cell.strip() for cell in row]


def find_layout(lines: list[str]) -> Layout | None:
    """The layout, or None if no line holds coordinates."""
    sample = list(islice((k for k, line in enumerate(lines) if is_row(line)), N_SAMPLED))
    widths = {delimiter: _data_widths(lines, sample, delimiter) for delimiter in DELIMITERS}
    most = max(map(len, widths.values()))
    if not most:
        return None
    bare = [_bare_layout(each, widths[each]) for each in DELIMITERS if 2 * len(widths[each]) > most]
    named = (_named_layout(lines, layout, widths[layout.delimiter]) for layout in bare)
    layout = next(filter(None, named), None) or _unnamed_layout(lines, bare[0])
    return _with_row_names(lines, _below_units(lines, layout)) if layout.header else layout


def _bare_layout(delimiter: str | None, data: dict[int, int]) -> Layout:
    width = Counter(data.values()).most_common(1)[0][0]
    first = next(index for index, cells in data.items() if cells == width)
    return Layout(delimiter, [], first, width)


def _below_units(lines: list[str], layout: Layout) -> Layout:
    """Skip a row of units under the header."""
    cells = _cells(lines[layout.start], layout.delimiter) if layout.start < len(lines) else []
    n_units = sum(bool(re.fullmatch(UNITS, cell)) for cell in cells)
    is_units = n_units >= 2 and not re.search(r"\d", "".join(cells))
    return layout._replace(start=layout.start + is_units)


def _with_row_names(lines: list[str], layout: Layout) -> Layout:
    """R's write.table quotes the names of the rows, and leaves their column out of the header."""
    is_short = len(layout.header) == layout.width - 1 and layout.delimiter != ","
    is_quoted = all(line[:1] == '"' for line in lines[layout.start - 1 : layout.start + 1])
    return layout._replace(header=["", *layout.header]) if is_short and is_quoted else layout


def _cells(line: str, delimiter: str | None) -> list[str]:
    return next(split([line], delimiter), [])


def _data_widths(lines: list[str], sample: list[int], delimiter: str | None) -> dict[int, int]:
    """The number of cells of each sampled line that this delimiter splits into coordinates."""
    rows = {index: _cells(lines[index], delimiter) for index in sample}
    return {index: len(row) for index, row in rows.items() if _holds_coordinates(row, delimiter)}


def _holds_coordinates(row: list[str], delimiter: str | None) -> bool:
    text = [cell for cell in row if not is_number(cell)]
    has_other_delimiter = delimiter is None and any("," in cell for cell in text)
    return len(row) - len(text) >= 2 and not has_other_delimiter


def _names(line: str, delimiter: str | None, width: int) -> list[str]:
    """The line as a header. It may be a comment, as from `np.savetxt`, or call a column '#'."""
    line = line if delimiter else SPACED_UNIT.sub("", line)
    names = _cells(COMMENT_LEAD.sub("", line), delimiter)
    is_column = len(names) == width - 1 and _cells(line, delimiter)[:1] == ["#"] and ":" not in line
    return ["#", *names] if is_column else names


def _named_layout(lines: list[str], layout: Layout, data: dict[int, int]) -> Layout | None:
    """The header is the first line to name coordinates, and by preference one that fits."""
    headers = []
    for index, line in enumerate(lines[: max(data)]):
        names = _names(line, layout.delimiter, layout.width)
        in_place = is_row(line) or (len(names) == layout.width and index < layout.start)
        if in_place and index not in data and coordinate_sets(names):
            headers.append(layout._replace(header=names, start=index + 1))
    return min(headers, key=lambda found: len(found.header) != found.width, default=None)


def _unnamed_layout(lines: list[str], layout: Layout) -> Layout:
    """Where no line names the coordinates: tell a header, a title and damaged rows apart."""
    delimiter, _, start, width = layout
    first = _cells(lines[start], delimiter)
    if first == ["", *map(str, range(width - 1))]:  # pandas' names for an index and an array
        return layout._replace(header=[""] * width, start=start + 1)
    if names := _commented_header(lines[:start], layout):
        return layout._replace(header=names)
    for index in reversed(range(start)):
        if not is_row(lines[index]):
            continue
        cells = _cells(lines[index], delimiter)
        if not _is_damaged_row(cells, width):
            is_header = len(cells) == width and all(cells[1:])
            return layout._replace(header=cells if is_header else [], start=start)
        start = index
    return layout._replace(start=start)


def _commented_header(above: list[str], layout: Layout) -> list[str]:
    """Names in comments: a numbered line for each, as from SExtractor, or all in the last line."""
    if not above or any(map(is_row, above)):
        return []
    numbered = {int(found[1]): found[2] for found in map(NUMBERED_NAME.match, above) if found}
    if list(numbered) == list(range(1, layout.width + 1)):
        return list(numbered.values())
    names = _names(above[-1], layout.delimiter, layout.width)
    return names if len(names) == layout.width and any(map(is_familiar, names)) else []


def _is_damaged_row(cells: list[str], width: int) -> bool:
    """Such a line must be reported as a bad row: to skip it as a title would lose a node."""
    n_numbers = sum(map(is_number, cells))
    if len(cells) == 1 and cells[0].isdigit():  # the count that opens an .xyz file
        return False
    if n_numbers == len(cells) or all(map(is_missing, cells)):
        return True
    return n_numbers > 0 and len(cells) == width
