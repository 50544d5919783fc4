"""Which columns of a table are coordinates, and which holds the ids."""

import re
from collections.abc import Sequence

import numpy as np

from fastmatch.cli.files.tables import Table
from fastmatch.model.columns import ID, LAYOUTS
from fastmatch.model.inputs import Floats

UNITS = r"[(\[].*[)\]]|[ckmnuµμ]?m|ft|px|pix|pixels?"
UNIT = re.compile(rf"[(\[].*[)\]]|[\s_/]({UNITS})$")
NAMES = {kind: LAYOUTS[kind] for kind in ("points", "segments")}
ANGLE = re.compile(r"(ra|dec?|lon|long|lng|lat|longitude|latitude)(deg|j2000)?")
BRIGHTNESS = re.compile(r".?mag|magnitude|flux")
WIDTHS = {None: (2, 3), "points": (2, 3), "segments": (4, 6)}


def _key(name: str) -> str:
    """`X (m)`, `x_px` and `x` are one name."""
    return re.sub(r"[\W_]", "", UNIT.sub("", name.lower()))


def coordinate_sets(header: Sequence[str], kind: str | None = None) -> list[list[int]]:
    """The columns that the header names as coordinates: a list for points, one for segments."""
    keys = [_key(name) for name in header]
    found = []
    for each in [kind] if kind else NAMES:
        named = [axes for axes in NAMES[each] if set(axes) <= set(keys)]
        if named:
            found.append([k for axis in named[0] for k, key in enumerate(keys) if key == axis])
    return found


def is_familiar(name: str) -> bool:
    """Whether the word is a usual name for numbers that would pass for coordinates in space."""
    return any(pattern.fullmatch(_key(name)) for pattern in (ANGLE, BRIGHTNESS))


def find_column(table: Table, wanted: str) -> int:
    """The column with this name, in any letter case, or else with this number, counted from 1."""
    for spell in (str, str.lower, _key):
        found = [k for k, name in enumerate(table.header) if spell(name) == spell(wanted)]
        if len(found) > 1:
            raise ValueError(f"{table.path} has {len(found)} columns {wanted!r}; give its number.")
        if found:
            return found[0]
    if wanted.isdecimal() and 1 <= int(wanted) <= table.width:
        return int(wanted) - 1
    raise ValueError(f"{table.path} has no column {wanted!r}; it has {_listing(table)}.")


def coordinate_columns(table: Table, kind: str | None, taken: Sequence[int]) -> list[int]:
    """The coordinates, if the table leaves no doubt. The columns `taken` have other uses."""
    named = coordinate_sets(table.header, kind)
    if len(named) > 1:
        doubt = "it names both points and segments, so --kind must say which to match"
    elif named and len({_key(table.header[k]) for k in named[0]}) < len(named[0]):
        doubt = "a coordinate's name is there twice"
    elif named:
        return named[0]
    elif any(ANGLE.fullmatch(_key(name)) for name in table.header):
        doubt = "angles on a sphere need projecting to a plane first, unless the field is tiny"
    else:
        columns = _unnamed_candidates(table, kind, taken)
        doubt = _doubt_about(table, columns, kind)
        if not doubt:
            return columns
    raise ValueError(
        f"{table.where()}: cannot tell the coordinates among {_listing(table)}: {doubt}. "
        "Choose them by name or number with --columns, --template-columns or --scene-columns."
    )


def _unnamed_candidates(table: Table, kind: str | None, taken: Sequence[int]) -> list[int]:
    """The columns of numbers, less the ids. A row counter is dropped only where what remains can
    be nothing but coordinates."""
    columns = [k for k in table.numeric_columns() if k not in taken and not _named_as_id(table, k)]
    if len(columns) == WIDTHS[kind][0] + 1 and _counts_rows(table.numbers(columns[:1])[:, 0]):
        return columns[1:]
    return columns


def _doubt_about(table: Table, columns: list[int], kind: str | None) -> str:
    """Why these columns of numbers, which no header names as coordinates, may be something else."""
    if len(columns) == 4 and kind is None:
        unnamed = "none are called x and y, and " * any(table.header)
        return f"{unnamed}four numbers may be a segment (--kind segments), or a point and more"
    if len(columns) not in WIDTHS[kind]:
        return f"{len(columns)} columns hold numbers, and none are called x and y"
    if len(columns) > WIDTHS[kind][0] and any(table.header):
        return "none are called x and y"
    values = table.numbers(columns)
    whole = (values == values.round()).all(axis=0)
    if len(columns) == 2:
        rising = (np.diff(values, axis=0) > 0).all(axis=0) & (len(values) > 3)
        counting = [_counts_rows(column) for column in values.T]
        suspects = list((whole & rising | counting) & ~whole.all())
    elif kind == "segments":
        suspects = [_counts_rows(column) for column in values.T]
    else:
        suspects = [
            is_whole and (not whole.all() or len(np.unique(column)) == len(column))
            for is_whole, column in zip(whole, values.T, strict=True)
        ]
    if any(suspects):
        return f"column {columns[suspects.index(True)] + 1} holds whole numbers, which may be ids"
    return ""


def _counts_rows(column: Floats) -> bool:
    """Whether the column numbers the rows from 0 or 1, in any order."""
    first = column.min()
    numbers = first + np.arange(len(column))
    return len(column) > 3 and first in (0, 1) and np.array_equal(np.sort(column), numbers)


def _named_as_id(table: Table, column: int) -> bool:
    if not table.header:
        return False
    name = table.header[column].lower()
    return bool(ID.fullmatch(name)) or (column == 0 and name in ("#", "no", "nr"))


def id_candidates(table: Table, taken: Sequence[int]) -> list[int]:
    """The columns that may hold ids: those so named, or else a first column with no name."""
    free = [k for k in range(table.width) if k not in taken]
    named = [k for k in free if _named_as_id(table, k)]
    return named or [k for k in free[:1] if k == 0 and not any(table.header[:1])]


def _listing(table: Table) -> str:
    if not any(table.header):
        return f"{table.width} columns with no header"
    return "the columns " + ", ".join(map(repr, table.header))
