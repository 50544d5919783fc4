"""What a table offers, whatever its file, and the tables that NumPy saves."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import numpy as np

from fastmatch.model.columns import LAYOUTS
from fastmatch.model.inputs import Floats, as_floats


class Table(Protocol):
    path: Path
    header: list[str]  # empty if there is none
    width: int

    def where(self) -> str:
        """The file and, if it has lines, the one on which the table starts."""

    def numeric_columns(self) -> list[int]:
        """The columns that hold numbers rather than text."""

    def numbers(self, columns: Sequence[int]) -> Floats:
        """(n_rows, n_columns) finite numbers."""

    def measurements(self, column: int) -> Floats:
        """The column's numbers, with NaN for a gap."""

    def text(self, column: int) -> list[str]:
        """The column's cells."""


class ArrayTable:
    """A .npy file of rows, of records with named fields, or of (2, dims) segments."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            array = np.asarray(np.lib.format.open_memmap(path, mode="r"))  # never unpickles
        except ValueError as error:
            raise ValueError(f"{path} is not a .npy file of numbers: {error}") from error
        self.header = list(array.dtype.names or ())
        for names in LAYOUTS["segments"][:2]:
            if array.shape[1:] == (2, len(names) // 2):
                self.header, array = list(names), array.reshape(-1, len(names))
        if array.ndim != (1 if array.dtype.names else 2) or not array.size:
            raise ValueError(f"{path} has shape {array.shape}; expected a row for each node.")
        if array.ndim == 2 and len(array) <= 3 and array.shape[1] > 6:
            raise ValueError(f"{path} has shape {array.shape}; save its transpose instead.")
        self._columns = [array[name] for name in array.dtype.names or ()] or list(array.T)
        self.width = len(self._columns)
        if any(column.ndim > 1 for column in self._columns):
            raise ValueError(f"{path} has the fields {array.dtype}; expected one value in each.")

    def where(self) -> str:
        return str(self.path)

    def numeric_columns(self) -> list[int]:
        return [k for k, column in enumerate(self._columns) if column.dtype.kind in "iuf"]

    def numbers(self, columns: Sequence[int]) -> Floats:
        return as_floats(str(self.path), np.column_stack([self._columns[k] for k in columns]))

    def measurements(self, column: int) -> Floats:
        return np.array(self._columns[column], np.float64)

    def text(self, column: int) -> list[str]:
        values = self._columns[column]
        if values.dtype.kind == "f" and (values == values.round()).all():
            values = values.astype(np.int64)
        cells: list[str] = values.astype(str).tolist()
        return cells
