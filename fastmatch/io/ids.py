"""The ids of a table's rows. A million of them stay in an array until they are asked for."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from fastmatch.io.bulk import trimmed
from fastmatch.io.formats import cell_text
from fastmatch.io.request import Request
from fastmatch.model.columns import is_id
from fastmatch.model.tables import Table, as_array

#: Arrow's ids are hashed if there are this many, and none has more than so many bytes.
MANY, LONGEST = 10_000, 64
#: One id made into text alone takes as long as this many in a batch.
BATCH_SAVING = 32


def with_ids(request: Request, table: Table) -> Table:
    """Ids are in the column asked for, in one named as ids, or in a first column with no name."""
    free = [name for name in table.columns if name not in (table.axes or ())]
    unnamed = [name for name in free[:1] if name == "1" == table.columns[0]]
    asked = [request.find(table.columns, request.id)] if request.id else []
    for column in asked or list(filter(is_id, free)) or unnamed:
        array = table.index if column == "1" and table.index is not None else table.array(column)
        ids = _distinct_in_arrow(array) or _distinct_numbers(array)
        if ids is None:
            ids = _texts(array)
            if (problem := _problem(ids)) and asked:
                raise request.error(f"the id column {column} has {problem}.")
            if problem:
                continue
        return replace(table, index=ids, notes=(f"ids in {column}", *table.notes))
    return replace(table, index=None)


def _texts(array: Any) -> list[str]:
    if isinstance(array, np.ndarray | list) and set(map(type, array)) == {str}:
        return list(map(str.strip, array))
    return list(map(cell_text, as_array(array).tolist()))


def _problem(ids: Sequence[str]) -> str:
    distinct = set(ids)
    if "" in distinct:
        return "an empty cell"
    if len(distinct) == len(ids):
        return ""
    return "{!r} {} times".format(*Counter(ids).most_common(1)[0])


def _distinct_in_arrow(array: Any) -> Sequence[str] | None:
    """The ids, if they are Arrow's strings and their hashes all differ."""
    if len(array) < MANY or str(getattr(array, "type", "")) != "string" or array.null_count:
        return None
    import pyarrow.compute as pc

    ids = trimmed(array)
    shortest, longest = pc.min_max(pc.binary_length(ids)).as_py().values()
    if not shortest or longest > LONGEST:
        return None
    n_words = -(-longest // 8)
    padded = pc.ascii_rpad(ids, 8 * n_words).combine_chunks().buffers()[2]
    words = np.frombuffer(padded, np.uint64, len(ids) * n_words).reshape(-1, n_words)
    factors = np.random.default_rng(0).integers(2**63, size=n_words, dtype="u8") | 1
    return _LazyIds(ids) if _all_differ(np.einsum("ij,j", words, factors)) else None


def _all_differ(hashes: Any) -> bool:
    """Rows claim slots by their hashes' top bits, so that only those that lose need sorting."""
    bits, rows = len(hashes).bit_length() + 1, np.arange(len(hashes), dtype=np.uint32)
    slots, owners = (hashes >> (64 - bits)).view(np.int64), np.empty(2**bits, np.uint32)
    owners[slots] = rows
    losers = np.flatnonzero(owners[slots] != rows)
    lost = hashes[losers]
    return bool((lost != hashes[owners[slots[losers]]]).all() and np.diff(np.sort(lost)).all())


def _distinct_numbers(array: Any) -> Sequence[str] | None:
    """The ids, if they are numbers that all differ."""
    if len(array) < MANY or np.asarray(array[:1]).dtype.kind not in "fiu":
        return None
    values = as_array(array)
    ordered = values if (values[1:] > values[:-1]).all() else np.sort(values)
    return _LazyIds(values) if (ordered[1:] > ordered[:-1]).all() else None


class _LazyIds(Sequence[str]):
    """An array of Arrow's or of NumPy's, whose items become text when they are asked for.

    Once that has taken as long as converting them all would, they are all converted.
    """

    def __init__(self, array: Any) -> None:
        self._array, self._patience = array, len(array) // BATCH_SAVING

    @cached_property
    def _all(self) -> list[str]:
        return _texts(np.asarray(self._array))

    def __len__(self) -> int:
        return len(self._array)

    def __getitem__(self, key: Any) -> Any:
        if self._patience <= 0:
            return self._all[key]
        if isinstance(key, slice):
            return _texts(np.asarray(self._array[key]))
        row = range(len(self))[key]
        text, self._patience = self[row : row + 1][0], self._patience - 1
        return text

    def __iter__(self) -> Iterator[str]:
        return iter(self._all)
