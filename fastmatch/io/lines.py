"""The lines of a large file that a bulk parser may see, found without splitting the file."""

import csv
import io
from collections.abc import Callable
from functools import cached_property

import numpy as np

from fastmatch.io import grid
from fastmatch.io.grid import Layout, TextRow
from fastmatch.model.inputs import Ints

NEWLINE, SPACE = b"\n "
BLOCK = 2**18
"""Bytes are scanned in blocks that fit the processor's cache."""


def single_spaced(content: bytes) -> bytes:
    """Aligned columns, with one space between cells and none around them."""
    stream, blocks = io.BytesIO(content), []
    while block := stream.read(BLOCK) + stream.readline():
        text = np.frombuffer(b"\n" + block.replace(b"\t", b" ") + b"\n", np.uint8)
        for space, neighbour in ((np.s_[:-1], np.s_[1:]), (np.s_[1:], np.s_[:-1])):
            is_kept = np.ones(len(text), bool)
            is_kept[space] = (text[space] != SPACE) | (text[neighbour] > SPACE)
            text = text if is_kept.all() else text[is_kept]
        blocks.append(text[1:-1].data)
    return b"".join(blocks)


def _after(content: bytes, byte: bytes, followers: bytes = b"") -> Ints:
    """The positions after each such byte; with `followers`, only those that hold one of them."""
    text, found = np.frombuffer(content, np.uint8), []
    for start in range(0, len(text), BLOCK):
        block = text[start : start + BLOCK + 1]
        is_hit = block[:-1] == byte[0]
        if followers:
            is_hit &= np.logical_or.reduce([block[1:] == each for each in followers])
        found.append(np.flatnonzero(is_hit) + (start + 1))
    return np.concatenate(found)


class Body:
    """`text` is what stands under the header, less blank rows and comments."""

    def __init__(
        self, content: bytes, delimiter: str, layout: Layout, is_row: Callable[[TextRow], bool]
    ) -> None:
        self.has_quotes = b'"' in content
        self.content = content if delimiter != " " or self.has_quotes else single_spaced(content)
        self.delimiter, self.width, self.top = delimiter, layout.width, 0
        for _ in range(layout.start - 1):
            self.top = self._end(self.top)
        marks = bytes(mark for mark in b"#%" if self.content.find(mark, self.top) >= 0)
        leads = delimiter.encode() + marks + b" " * bool(marks)
        odd = _after(self.content, b"\n", leads)
        rows = ((start, self.row(start)) for start in odd[odd >= self.top].tolist())
        self.skipped = [start for start, row in rows if not (any(row.cells) and is_row(row))]
        bounds = zip([self.top, *map(self._end, self.skipped)], [*self.skipped, None], strict=True)
        runs = [run for begin, end in bounds if (run := memoryview(self.content)[begin:end])]
        self.text = runs[0] if len(runs) == 1 else memoryview(b"".join(runs))

    def _end(self, start: int) -> int:
        return self.content.find(b"\n", start) + 1 or len(self.content)

    def _line(self, start: int) -> str:
        return self.content[start : self._end(start)].decode()

    def row(self, start: int) -> TextRow:
        """The cells of the one line that starts at this byte."""
        line = self._line(start)
        try:
            cells = next(csv.reader((line,), delimiter=self.delimiter, skipinitialspace=True))
        except csv.Error as error:
            raise ValueError(error) from error
        return TextRow(0, list(map(str.strip, cells)), grid.is_marked(line))

    @cached_property
    def starts(self) -> Ints:
        """The first byte of each of the file's lines."""
        return np.concatenate([[0], _after(self.content, b"\n")])

    @cached_property
    def lines(self) -> Ints:
        """The line, from 1, on which each row starts."""
        leads = np.frombuffer(self.content, np.uint8)[self.starts]
        is_row = (self.starts >= self.top) & (leads != NEWLINE) & (leads != ord("\r"))
        is_row[self.starts.searchsorted(self.skipped)] = False
        return np.flatnonzero(is_row) + 1

    def check_quotes(self, n_rows: int) -> None:
        """A cell may take several lines, but an open quote must not have swallowed rows."""
        if not self.has_quotes or len(self.lines) == n_rows:
            return
        quotes = _after(self.content, b'"')
        n_before = quotes[quotes > self.top].searchsorted(self.starts, "right")
        is_quoted = n_before % 2 == 1
        self.lines = self.lines[~is_quoted[self.lines - 1]]
        quoted = map(self._line, self.starts[is_quoted].tolist())
        if (
            len(self.lines) != n_rows
            or is_quoted[self.starts.searchsorted(self.skipped)].any()
            or grid.holds_rows(quoted, self.delimiter, self.width)
        ):
            raise ValueError("a quote may be left open")
