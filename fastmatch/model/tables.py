"""Any library's table, seen as named columns."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """Named columns of equal length, as `fastmatch.read` returns them.

    ``table["dbh"]`` is a column as an array, ``table[["dbh", "species"]]`` a table of those
    columns, and ``table[rows]`` a table of the rows that a mask, a slice or numbers select.
    ``pandas.DataFrame(dict(table), table.index)`` converts it.

    Attributes
    ----------
    columns : list
        The names. A column that a file leaves unnamed goes by its number, counted from 1.
    index : sequence or None
        What each row is called in ``Match.mapping``; None where rows go by their numbers.
    axes : list
        The columns that are the coordinates.

    Examples
    --------
    >>> table = Table(["x", "y"], [np.array([1, 2]), np.array([3, 4])], index=["a", "b"])
    >>> table[table["x"] > 1].index
    ['b']
    """

    columns: list[Any]
    arrays: list[Any]  # as their library holds them, with their masks and units
    index: Sequence[Hashable] | None = None
    axes: list[Any] | None = None  # the columns chosen as coordinates, whatever their names
    faults: Mapping[Any, str] = field(default_factory=dict)  # where a file's column is no number
    notes: tuple[str, ...] = ()  # what else a summary should say of how the file was read
    from_file: bool = False

    def __len__(self) -> int:
        return len(self.arrays[0]) if self.arrays else 0

    def __iter__(self) -> Iterator[Any]:
        return iter(self.columns)

    def keys(self) -> list[Any]:
        """The names of the columns."""
        return self.columns

    def array(self, column: Hashable) -> Any:
        """The column as its library holds it."""
        if column not in self.columns:
            raise KeyError(f"There is no column {column!r}, only {self.columns}.")
        return self.arrays[self.columns.index(column)]

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, Hashable) and not isinstance(key, slice):
            array = self.array(key)
            array = array if isinstance(array, np.ndarray) else as_array(array)
            if self.from_file and array.dtype.kind in "OSU":
                return as_array(array).astype(file_text(self.faults.get(key, "")))
            return array
        if isinstance(key, list) and key and isinstance(key[0], str):
            axes = self.axes if set(self.axes or ()) <= set(key) else None
            return replace(self, columns=key, arrays=list(map(self.array, key)), axes=axes)
        index = self.index and [self.index[row] for row in np.arange(len(self))[key]]
        return replace(self, arrays=[self[name][key] for name in self], index=index)

    def __repr__(self) -> str:
        return f"Table({len(self)} rows of {', '.join(map(str, self.columns))})"


def file_text(fault: str = "") -> np.dtype[np.object_]:
    """NumPy's `object`, with a note that the cells are a file's, and why they are no numbers."""
    return np.dtype(object, metadata={"file_text": fault})


def is_file_text(values: Any) -> bool:
    """Whether this is a column of text from `fastmatch.read`, or some of its rows."""
    return "file_text" in (getattr(getattr(values, "dtype", None), "metadata", None) or {})


def as_table(values: Any) -> Table | None:
    """The columns of a data frame, astropy table, structured array or dict; else None."""
    if isinstance(values, Table):
        return values
    if isinstance(values, Mapping):
        return Table(list(values), list(values.values()))
    if fields := getattr(getattr(values, "dtype", None), "names", None):
        return Table(list(fields), [values[name] for name in fields])
    if not hasattr(type(values), "columns"):
        return None
    if hasattr(type(values), "column_names"):  # Arrow's batches are unknown to narwhals
        return Table(values.column_names, values.columns)
    import narwhals.stable.v2 as nw

    frame = nw.from_native(values, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame):
        return None
    return Table(frame.columns, [series.to_native() for series in frame.iter_columns()])


def is_categorical(values: Any) -> bool:
    """Whether the column's own type says that it holds labels."""
    kind = getattr(values, "dtype", getattr(values, "type", ""))
    return str(kind).lower().startswith(("categor", "enum", "dictionary"))


def as_array(values: Any) -> NDArray[Any]:
    """A column as plain numbers with NaN for a gap, or else as objects with None for a gap."""
    if isinstance(values, Sequence):
        return _with_gaps(values)
    array = np.asarray(values)
    if hasattr(values, "to_numpy") and (is_categorical(values) or array.dtype.kind not in "fiu"):
        return _with_gaps(_items(values))
    if array.dtype.kind == "S":
        array = np.char.decode(array, errors="replace")
    gaps = np.ma.getmask(values)
    if array.dtype.kind in "fiu":
        return np.where(gaps, np.nan, array) if np.any(gaps) else array
    return _with_gaps(np.where(gaps, None, array).tolist())  # type: ignore[call-overload]


def _items(values: Any) -> Sequence[Any]:
    """Each library has a missing value of its own, which narwhals knows."""
    import narwhals.stable.v2 as nw

    series = nw.from_native(values, series_only=True, pass_through=True)
    if not isinstance(series, nw.Series):  # an array that belongs to no frame
        return [item if isinstance(item == item, bool) else None for item in values.tolist()]
    gaps = series.is_null().to_list()
    return [None if gap else item for item, gap in zip(series.to_list(), gaps, strict=True)]


def _with_gaps(items: Sequence[Any]) -> NDArray[np.object_]:
    is_gap = (isinstance(item, float | np.floating) and item != item for item in items)
    known = (None if gap else item for item, gap in zip(items, is_gap, strict=True))
    return np.fromiter(known, object, len(items))
