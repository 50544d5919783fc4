"""From the cells of a text file or a sheet to a table: where it starts, and what is a number.

The header is the row that names the coordinates, or else the row of text above the first numbers.
What is above it is a title. Below it, only further headers, blank rows and comments are skipped.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmatch.io import numerals
from fastmatch.io.request import Request
from fastmatch.model.columns import UNITS, is_id, named
from fastmatch.model.inputs import degrees_in
from fastmatch.model.tables import Table

N_SAMPLED = 200
COMMENT_LEAD = re.compile(r"^#N$|^[#%]+ *(\w+:( +|$))?")
FAILED_FORMULA = re.compile(r"#(N/A|DIV/0!|[A-Z]+[!?]|##+)")
UNIT_CELL = re.compile(rf"-?|[(\[].*|{UNITS}")
RULE = re.compile(r"[-=: ]*")
NUMBERED_ID = re.compile(r"#\w*\d")
#: The names of an edge's two ends, joined by a tab, as in gene1, gene2 or Node A, Node B.
TWO_ENDS = re.compile(r"(\D{2,})(?:1\t\1[2]|A\t\1B|a\t\1b)")


class TextRow(NamedTuple):
    line: int
    cells: list[str]
    marked: bool = False  # its line starts with # or %, as a comment does


class Layout(NamedTuple):
    header: list[str]  # empty if there is none
    start: int  # the line of the first row
    width: int

    @property
    def names(self) -> list[str]:
        """A name of its own for each column. One that has none goes by its number."""
        given = [" ".join(name.split()) for name in self.header] + [""] * self.width
        names = [name or str(k) for k, name in enumerate(given[: self.width], 1)]
        uses = Counter(names)
        return [f"{name} ({k})" if uses[name] > 1 else name for k, name in enumerate(names, 1)]


def has_numbers(row: TextRow) -> bool:
    """Whether the row has the two numbers that a point needs."""
    return not row.marked and sum(_numbers_in(row)) >= 2


def _numbers_in(row: TextRow) -> list[bool]:
    return list(map(numerals.is_number, row.cells))


def is_marked(line: str) -> bool:
    """Whether the line starts as a comment does."""
    return line.lstrip(" ").startswith(("#", "%"))


def holds_rows(quoted_lines: Iterable[str], delimiter: str, width: int) -> bool:
    """Whether lines within quotes are in truth rows, as where a quote was left open."""
    rows = (TextRow(0, line.strip("\r\n").split(delimiter)) for line in quoted_lines)
    return any(len(row.cells) >= width and has_numbers(row) for row in rows)


def _usual_width(rows: Sequence[TextRow]) -> int:
    rows = list(filter(has_numbers, rows)) or [row for row in rows if not row.marked] or rows
    return Counter(len(row.cells) for row in rows).most_common(1)[0][0] if rows else 0


def _as_names(row: TextRow, width: int) -> list[str]:
    """A header may be a comment, as from `np.savetxt` or IRAF, or call its first column '#'."""
    if not row.marked or (row.cells[0] == "#" and len(row.cells) == width):
        return row.cells
    first, *others = (cell for cell in row.cells if cell != "\\")
    names = [first, *others] if (first := COMMENT_LEAD.sub("", first)) else others
    return names[1:] if len(names) == width + 1 and names[0].endswith(":") else names


def named_layout(request: Request, sample: Sequence[TextRow]) -> Layout | None:
    """The table under the row that names the coordinates; of several, the first that fits."""
    found = []
    for k, row in enumerate(sample[:-1]):
        if not request.is_header(row.cells):
            continue
        width = _usual_width(sample[k + 1 :])
        names = _as_names(row, width)
        if not row.marked or (len(names) == width and not any(map(has_numbers, sample[:k]))):
            is_weak = not named(names, ["points", "segments"])  # a title may say "from" and "to"
            found.append((len(names) != width, is_weak, k, Layout(names, 0, width)))
    if not found:
        return None
    *_, k, layout = min(found)
    layout = layout._replace(start=_first_line(request, layout, sample[k + 1 :]))
    return _with_angle_units(layout, [row for row in sample[k + 1 :] if row.line < layout.start])


def _with_angle_units(layout: Layout, headers: Sequence[TextRow]) -> Layout:
    """A row of units may say that `ra` is not in degrees. Its name is then `ra (rad)`."""
    header = list(layout.header)
    for k in [header.index(name) for sky in named(header, ["sky"]) for name in sky.columns]:
        for unit in (cell.strip("()[]") for row in headers for cell in row.cells[k : k + 1]):
            header[k] += f" ({unit})" * (degrees_in(unit.lower()) != 1)
    return layout._replace(header=header)


def _first_line(request: Request, layout: Layout, below: Sequence[TextRow]) -> int:
    """Further headers, such as units, end at a rule or have words where the numbers belong."""
    for k, row in enumerate(below[:3]):
        if has_numbers(row):
            break
        if len(row.cells) > 1 and all(map(RULE.fullmatch, row.cells)) and "--" in row.cells[-1]:
            return below[k + 1].line if below[k + 1 :] else row.line + 1
    names = layout.names
    places = list(map(names.index, request.places(names)))
    for row in below:
        cells = [row.cells[k] for k in places if k < len(row.cells)]
        is_units = all(map(UNIT_CELL.fullmatch, row.cells))
        is_words = not any(re.search(r"\d", cell) or numerals.is_missing(cell) for cell in cells)
        if request.is_edge_list(names):  # a node may be called anything
            is_header = is_units and all(map(RULE.fullmatch, cells))
        else:
            is_header = is_units or bool(cells and is_words and not any(_numbers_in(row)))
        if not is_header:
            return row.line
    return below[0].line


def unnamed_layout(request: Request, sample: Sequence[TextRow]) -> Layout | None:
    """The table that starts at the first numbers, where no row names coordinates."""
    width = _usual_width(sample)
    is_row = (lambda row: not row.marked) if request.kind == "graphs" else has_numbers
    k = next((k for k, row in enumerate(sample) if is_row(row) and len(row.cells) == width), None)
    if k is None:
        return None
    first, below = sample[k], sample[k + 1 :]
    if first.cells == ["", *map(str, range(width - 1))]:  # pandas' names for an index and an array
        return Layout([], first.line + 1, width)
    is_numbered = first.cells == list(map(str, range(width))) and request.kind != "graphs"
    if is_numbered and not k and not any(cell.isdigit() for row in below for cell in row.cells):
        problem = "this may be a point or pandas' column numbers. Put a header such as x,y first"
        raise request.error(problem + ", in its place if it is no point.", first.line)
    if request.kind == "graphs" and _heads_edges(first, below):
        return Layout(first.cells, first.line + 1, width)
    while k and _is_damaged(sample[k - 1], first, request.kind == "graphs"):
        k -= 1
    names = _as_names(sample[k - 1], width) if k else []
    is_header = len(names) == width and all(names[1:]) and not any(map(numerals.is_number, names))
    return Layout(names if is_header else [], sample[k].line, width)


def _heads_edges(first: TextRow, below: Sequence[TextRow]) -> bool:
    """Whether this row is words over numbers, or names the ends as none of the nodes is named."""
    below = [row for row in below if not row.marked]
    if not below or any(_numbers_in(first)) or any(map(numerals.is_missing, first.cells[1:])):
        return False
    if any(cell in first.cells[:2] for row in below for cell in row.cells[:2]):
        return False
    n_numeric = sum(map(all, zip(*map(_numbers_in, below), strict=False)))
    ends = TWO_ENDS.fullmatch("\t".join(first.cells[:2]))
    if ends and not any(cell.startswith(ends[1]) for row in below for cell in row.cells):
        return True
    return n_numeric > (len(first.cells) == 2)


def _is_damaged(row: TextRow, first: TextRow, is_edge: bool) -> bool:
    """Such a row must be reported: to skip it as a title would lose a node or an edge."""
    numbers, usual = _numbers_in(row), _numbers_in(first)
    n_shared = min(len(numbers), len(usual))
    is_alike = n_shared > 1 and numbers[:n_shared] == usual[:n_shared]
    return not row.marked and (
        all(numerals.is_number(cell) or numerals.is_missing(cell) for cell in row.cells)
        or (any(numbers) and len(numbers) == len(usual))
        or (is_alike and (is_edge or sum(numbers[:n_shared]) > 1))
    )


def body(request: Request, layout: Layout, rows: Iterable[TextRow]) -> list[TextRow]:
    """The rows of the table, each as wide as the header."""
    width = layout.width
    if any(layout.header[width:]):
        problem = f"the header has {len(layout.header)} names but the rows have {width} cells."
        raise request.error(problem, layout.start)
    n_named, is_row, kept = len(layout.header) or width, row_test(request, layout), []
    for row in rows:
        line, cells, _ = row
        if line < layout.start:
            if layout.header and len(cells) == width and all(map(numerals.is_number, cells)):
                raise request.error("there are numbers above the header; remove either.", line)
        elif is_row(row):
            if len(cells) < width or any(cells[n_named:]):
                expected = f"the header has {n_named}" if layout.header else f"most have {width}"
                hint = " Has a number a comma in it?" * (len(cells) >= width)
                raise request.error(f"this row has {len(cells)} cells; {expected}.{hint}", line)
            kept.append(row)
    if not kept:
        raise request.error("there are no rows under the header.")
    return kept


def row_test(request: Request, layout: Layout) -> Callable[[TextRow], bool]:
    """Tells rows from comments. A full row may start with an id such as #3, or with #N/A."""
    names = layout.names
    may_be_id = bool(layout.header) and (
        names[0] not in request.places(names) or request.is_edge_list(names)
    )

    def is_row(row: TextRow) -> bool:
        if not row.marked:
            return True
        first = row.cells[0]
        if len(row.cells) != layout.width:  # a row that is damaged, which must be reported
            return may_be_id and bool(NUMBERED_ID.fullmatch(first)) and sum(_numbers_in(row)) > 1
        return bool(FAILED_FORMULA.fullmatch(first) or (may_be_id and first[1:2].strip()))

    return is_row


def text_columns(request: Request, layout: Layout) -> set[str]:
    """The columns that name things, where 007 is not 7."""
    names = layout.names
    ids = {request.find(names, request.id)} if request.id else set(filter(is_id, names))
    if request.is_edge_list(names):
        return ids | set(request.places(names) or names[:2])
    return ids - set(request.places(names))


def decimal_mark(
    request: Request, layout: Layout, rows: Sequence[TextRow], delimiter: str
) -> str | None:
    """The mark of the coordinates; None if it is in doubt, or if they have none."""
    names = layout.names
    places = list(map(names.index, request.places(names))) or range(layout.width)
    cells = [row.cells[k] for row in rows for k in places]
    has_marks = any("." in cell or "," in cell for cell in cells)
    return request.decimal or (numerals.decimal_mark(cells, delimiter) if has_marks else None)


def numeric_columns(request: Request, layout: Layout, rows: Sequence[TextRow]) -> list[str]:
    """The coordinates, and the columns whose first cells are mostly numbers."""
    text, places, found = text_columns(request, layout), request.places(layout.names), []
    for k, name in enumerate(layout.names):
        cells = [row.cells[k] for row in rows[:N_SAMPLED] if not numerals.is_missing(row.cells[k])]
        if name in places or 2 * sum(map(numerals.is_number, cells)) >= len(cells):
            found.append(name)
    return [name for name in found if name not in text]


def numbers(
    request: Request, name: str, cells: Sequence[str], lines: Any, mark: str | None, delimiter: str
) -> tuple[NDArray[Any], str]:
    """A column as numbers, or as its text if some cells are words; and an error for its worst."""
    values, bad, problem = numerals.parse(cells, mark, delimiter)
    fault = problem and str(request.error(f"column {name!r} {problem}", int(lines[bad])))
    return np.array(cells, object) if values is None else values, fault


def as_table(request: Request, layout: Layout, rows: Sequence[TextRow], delimiter: str) -> Table:
    """Columns of numbers or of text. One that is mostly numbers says where it is not."""
    names, numeric = layout.names, set(numeric_columns(request, layout, rows))
    places, mark = request.places(names), decimal_mark(request, layout, rows, delimiter)
    arrays, lines = [], [row.line for row in rows]
    faults: dict[str, str] = {}
    for k, name in enumerate(names):
        cells = [row.cells[k] for row in rows]
        if name not in numeric:
            arrays.append(np.array(cells, object))
            continue
        own = mark if name in places or not places else own_mark(request, cells, delimiter) or mark
        values, fault = numbers(request, name, cells, lines, own, delimiter)
        arrays.append(values)
        faults |= {name: fault} if fault else {}
    first: Any = [row.cells[0] for row in rows] if names[0] == "1" else None
    return Table(names, arrays, index=first, faults=faults)


def own_mark(request: Request, cells: Sequence[str], delimiter: str) -> str | None:
    """A column beside the coordinates may have been typed with the other mark."""
    return request.decimal or numerals.decimal_mark(cells, delimiter)
