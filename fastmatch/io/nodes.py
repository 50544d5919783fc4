"""What a file's table stands for: its coordinates, and the ids of its rows."""

import re
from dataclasses import replace

import numpy as np

from fastmatch.io.formats import read_wkt
from fastmatch.io.ids import with_ids
from fastmatch.io.request import MOST_AXES, WKT, Request
from fastmatch.model.columns import UnclearColumnsError, choose, is_id, key_of, named
from fastmatch.model.inputs import Floats, as_coordinates, as_sky
from fastmatch.model.tables import Table, as_array

ADVICE = "Choose them by name or number, as in columns=['2', '3']."
SUMMARY = re.compile(r"(?:(grand |sub)?(totals?|sum)|mean|average):?", re.IGNORECASE)
WIDTHS = {None: (2, 3), "points": (2, 3), "segments": (4, 6)}


def as_nodes(request: Request, table: Table) -> Table:
    """The table with its `axes` and its `index` settled, and its coordinates checked."""
    places = request.places(table.columns)
    shapes = [name for name in places or table.columns if key_of(name) in WKT]
    if shapes and not table.axes:
        table = read_wkt(request, table, shapes[0])
    elif request.columns or not table.axes:
        table = replace(table, axes=places if request.columns else _axes(request, table))
    axes, name = table.axes or [], str(request.path)
    widths = WIDTHS[request.kind] if request.kind else (2, 3, 4, 6)
    if len(set(axes)) < len(axes) or len(axes) not in widths:
        raise request.error(f"the columns {', '.join(axes)} are not {request.kind or 'points'}.")
    if as_sky(name, table) is None:
        _check_no_summary(request, table, as_coordinates(name, table))
    elif len(axes) > 2:
        raise request.error(f"a place on the sky has two columns, not {', '.join(axes)}.")
    return with_ids(request, table)


def _axes(request: Request, table: Table) -> list[str]:
    taken = [request.find(table.columns, request.id)] if request.id else []
    columns = [name for name in table.columns if name not in taken]
    try:
        axes = choose("", columns, request.kind).columns
    except UnclearColumnsError as error:
        doubt = error.args[2]
    else:
        if named(axes):
            return axes
        arrays = dict(zip(table.columns, table.arrays, strict=True))
        axes = [name for name in axes if _holds_numbers(arrays[name], name in table.faults)]
        if len(axes) > MOST_AXES + 1:
            hint = " If each column is a node, save the transpose." * (len(table) <= MOST_AXES)
            raise UnclearColumnsError(request.path, table.columns, _too_many(axes), ADVICE + hint)
        values = as_coordinates(str(request.path), replace(table, axes=axes))
        values = values.reshape(len(table), -1)
        if len(axes) == WIDTHS[request.kind][0] + 1 and _counts_rows(values[:, 0]):
            axes, values = axes[1:], values[:, 1:]
        if not (doubt := _doubt_about(axes, values, request.kind)):
            return axes
    raise UnclearColumnsError(request.path, table.columns, doubt, ADVICE)


def _too_many(axes: list[str]) -> str:
    return f"{len(axes)} columns hold numbers, and none are called x and y"


def _holds_numbers(array: object, has_fault: bool) -> bool:
    values = as_array(array)
    return has_fault if values.dtype == object else not np.isnan(values).all()


def _counts_rows(column: Floats) -> bool:
    """Whether the column numbers the rows from 0 or 1, in any order."""
    if len(column) <= 3 or (first := column.min()) not in (0, 1):
        return False
    return np.array_equal(np.sort(column, kind="stable"), first + np.arange(len(column)))


def _doubt_about(axes: list[str], values: Floats, kind: str | None) -> str:
    """Why these columns of numbers, which have no names, may not all be coordinates."""
    if len(axes) == 4 and kind is None:
        return "four numbers may be a segment (kind='segments'), or a point and more"
    if len(axes) not in WIDTHS[kind]:
        return _too_many(axes)
    whole = np.array(
        [column[0] % 1 == 0 and (column == column.round()).all() for column in values.T]
    )
    for name, column, is_whole in zip(axes, values.T, whole, strict=True):
        is_distinct = is_whole and len(np.unique(column)) == len(column)
        if len(axes) == 3:
            is_suspect = is_distinct or (is_whole and not whole.all())
        else:
            is_suspect = is_distinct and not whole.all() and bool((np.diff(column) > 0).all())
            is_suspect = (is_suspect and len(column) > 3) or (_counts_rows(column) > whole.all())
        if is_suspect:
            return f"column {name} holds whole numbers, which may be ids"
    return ""


def _check_no_summary(request: Request, table: Table, values: Floats) -> None:
    """A tree of "average" health or "total" damage is a node, unless its numbers sum up others."""
    first = max(len(table) - 5, 1)
    for row in range(first, len(table)):
        for name, array in zip(table.columns, table.arrays, strict=True):
            cell = as_array(array[row : row + 1])[0]
            if not (isinstance(cell, str) and (word := SUMMARY.fullmatch(cell.strip()))):
                continue
            is_title = word[1] or (word[2] and (is_id(name) or name == table.columns[0]))
            of = np.sum if word[2] else np.mean
            totals = [of(values[:end], axis=0) for end in range(first, row + 1)]
            slack = 0.01 * np.ptp(values[:first], axis=0)
            if is_title or any((abs(values[row] - total) <= slack).all() for total in totals):
                raise request.error(f"the row {cell!r} at its end is a summary; remove it.")
