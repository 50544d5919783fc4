"""Tables in CSV, TSV and whitespace-separated files."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain, filterfalse, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmatch.cli.files import numerals
from fastmatch.cli.files.layout import BLANK, COMMENT, N_SAMPLED, find_layout, is_row, split
from fastmatch.model.inputs import Floats

SUMMARY = re.compile(r"(grand |sub)?(totals?|sum|mean|average):?", re.IGNORECASE)


def read_lines(path: Path, encoding: str) -> list[str]:
    """The file's lines, whatever ends them."""
    try:
        return path.read_text(encoding).split("\n")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"{path}, line {line}: this is not {error.encoding} text. Save the file as "
            "'CSV UTF-8', or name its encoding, as in --encoding cp1252 or --encoding utf-16."
        ) from error
    except LookupError as error:
        raise ValueError(f"--encoding: {error}.") from error


class TextTable:
    """NumPy reads regular columns at speed. The csv module reads the others cell by cell, and
    knows the line of a bad one."""

    def __init__(self, path: Path, lines: list[str], decimal: str | None) -> None:
        self.path, self._lines, self._decimal = path, lines, decimal
        self._numbers: dict[tuple[int, ...], Floats] = {}
        try:
            layout = find_layout(lines)
        except csv.Error as error:
            raise ValueError(f"{path} is not a table: {error}.") from error
        if layout is None:
            raise ValueError(
                f"{path} has no line with two or more numbers in separate columns "
                "(lines that start with # or % are comments)."
            )
        self._delimiter, names, self._start, self.width = layout
        self.header = (names + [""] * self.width)[: self.width] if names else []
        self._sample = [cells for _, cells in islice(self._walk(), N_SAMPLED)]
        self._check_header(names)
        self._check_last_row()
        self._check_comments()

    def where(self) -> str:
        return f"{self.path}, line {self._start + (not self.header)}"

    def numeric_columns(self) -> list[int]:
        columns = zip(*self._sample, strict=True)
        filled = (list(filterfalse(numerals.is_missing, cells)) for cells in columns)
        return [
            k
            for k, cells in enumerate(filled)
            if cells and 2 * sum(map(numerals.is_number, cells)) >= len(cells)
        ]

    def numbers(self, columns: Sequence[int]) -> Floats:
        key = tuple(columns)
        if key not in self._numbers:
            try:
                self._numbers[key] = self._regular_numbers(columns)
            except ValueError:
                self._numbers[key] = self._numbers_cell_by_cell(columns)
        return self._numbers[key]

    def measurements(self, column: int) -> Floats:
        try:
            return self._regular_numbers([column])[:, 0]
        except ValueError:
            return self._numbers_cell_by_cell([column], has_gaps=True)[:, 0]

    def text(self, column: int) -> list[str]:
        with suppress(ValueError):
            cells = [cell.strip() for cell in self._load([column], object)[0].tolist()]
            if cells[:N_SAMPLED] == [row[column] for row in self._sample]:
                return cells
        return [row[column] for _, row in self._walk()]

    @cached_property
    def _data_lines(self) -> list[str]:
        """Most rows are told from comments and blank lines by their first character alone."""
        unusual, lines = BLANK + COMMENT, self._lines[self._start :]
        return [line for line in lines if line[:1] not in unusual or is_row(line)]

    def _regular_numbers(self, columns: Sequence[int]) -> Floats:
        """Raises ValueError unless every cell is a plain number in the style of the first rows."""
        sample = [row[k] for row in self._sample for k in columns]
        decimal = self._decimal or numerals.decimal_mark(sample, self._delimiter)
        converters = dict.fromkeys(columns, numerals.from_comma) if decimal == "," else None
        values = np.column_stack(self._load(columns, np.float64, converters))
        if not decimal or not np.isfinite(values).all():
            raise ValueError("a cell is in doubt")
        return values

    def _numbers_cell_by_cell(self, columns: Sequence[int], *, has_gaps: bool = False) -> Floats:
        cells = list(chain.from_iterable(zip(*map(self.text, columns), strict=True)))
        decimal = self._decimal or numerals.decimal_mark(cells, self._delimiter)
        if decimal is None:
            position, problem = numerals.worst_ambiguity(cells)
        else:
            values = np.array([numerals.to_float(cell, decimal) for cell in cells])
            bad = np.flatnonzero(~np.isfinite(values)).tolist()
            bad = [k for k in bad if not (has_gaps and numerals.is_missing(cells[k]))]
            if not bad:
                return values.reshape(-1, len(columns))
            position = bad[0]
            problem = self._bad_cell(columns[position % len(columns)], cells[position], decimal)
        line, _ = next(islice(self._walk(), position // len(columns), None))
        raise self._error(line, problem)

    def _load(self, columns: Sequence[int], kind: type, convert: Any = None) -> list[NDArray[Any]]:
        """These columns by NumPy. Raises ValueError unless every line is a regular row."""
        lines = self._data_lines
        fields = [(str(k), kind if k in columns else "U1") for k in range(self.width)]
        records = np.loadtxt(lines, fields, None, self._delimiter, convert, quotechar='"', ndmin=1)
        if len(records) != len(lines):
            raise ValueError("a quoted cell spans lines")
        return [records[str(k)] for k in columns]

    def _walk(self) -> Iterator[tuple[int, list[str]]]:
        """Each row's line number and its cells."""
        read: list[int] = []

        def lines() -> Iterator[str]:
            for number, line in islice(enumerate(self._lines, 1), self._start, None):
                if is_row(line):
                    read.append(number)
                    yield line + "\n"

        try:
            for cells in split(lines(), self._delimiter):
                if len(cells) != self.width or len(read) > 1:
                    self._check_row(read, cells)
                yield read[0], cells
                read.clear()
        except csv.Error as error:
            raise self._error(read[0], f"{error}; is a quote left open?") from error

    def _check_row(self, lines: list[int], cells: list[str]) -> None:
        delimiter = self._delimiter or " "
        if len(lines) > 1 and any(cell.count(delimiter) >= self.width - 1 for cell in cells):
            raise self._error(lines[0], "a quote is left open, and swallows the rows below.")
        if len(cells) != self.width:
            hint = " Has a number a comma in it?" * (len(cells) > self.width and delimiter == ",")
            found = self._lines[lines[0] - 1].strip()[:60]
            problem = f"{found!r} has {len(cells)} cells where most rows have {self.width}."
            raise self._error(lines[0], problem + hint)

    def _check_header(self, names: list[str]) -> None:
        """A header that is out of step with the rows would name the wrong columns."""
        is_short = names and any(any(row[len(names) :]) for row in self._sample)
        if is_short or any(names[self.width :]):
            problem = f"the header has {len(names)} names but the rows have {self.width} cells."
            raise self._error(self._start, problem)
        first, *others = self._sample
        numbered = first == [str(k) for k in range(self.width)]
        if numbered and not names and not any(cell.isdigit() for row in others for cell in row):
            problem = (
                "this may be a point or pandas' column numbers. Put a header such as x,y first"
            )
            raise self._error(self._start + 1, problem + ", in its place if it is no point.")

    def _check_last_row(self) -> None:
        last = next(k for k in reversed(range(len(self._lines))) if is_row(self._lines[k]))
        for cell in next(split([self._lines[last]], self._delimiter)):
            if SUMMARY.fullmatch(cell):
                raise self._error(last + 1, f"the row {cell!r} looks like a summary; remove it.")

    def _check_comments(self) -> None:
        """Where the first column is text, a line such as #12,3,4 may be a row."""
        if 0 in self.numeric_columns():
            return
        for number, line in islice(enumerate(self._lines, 1), self._start, None):
            if line[:1] in COMMENT and line[1:2].strip() and not is_row(line):
                cells = next(split([line], self._delimiter))
                if len(cells) == self.width and sum(map(numerals.is_number, cells)) >= 2:
                    raise self._error(
                        number,
                        f"{cells[0]!r} may start a row or a comment. Put it in quotes if it is "
                        f"a row, or else put a space after the {line[0]}.",
                    )

    def _bad_cell(self, column: int, cell: str, decimal: str) -> str:
        name = repr(self.header[column]) if any(self.header) else column + 1
        found = f"has {cell[:40]!r}" if cell else "is empty"
        has_other_mark = numerals.is_number(cell) and numerals.OTHER_MARK[decimal] in cell
        expected = (
            f"the decimal mark {decimal!r} throughout" if has_other_mark else "a finite number"
        )
        return f"column {name} {found}; expected {expected}."

    def _error(self, line: int, problem: str) -> ValueError:
        return ValueError(f"{self.path}, line {line}: {problem}")
