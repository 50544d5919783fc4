"""The attributes of a graph's nodes or edges, as label codes and columns of numbers."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from decimal import Decimal
from itertools import count
from numbers import Real
from operator import itemgetter
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastmatch.model.inputs import LARGEST, Floats, Ints

Attributes: TypeAlias = str | Iterable[Hashable] | None

UNKNOWN = ...
"""Stands for an attribute that a node or an edge lacks. Among numbers it becomes NaN."""


class Schema(NamedTuple):
    """How a graph's node or edge attributes were read. A template's extends its scene's."""

    attributes: tuple[Hashable, ...]
    labels: tuple[Hashable, ...]
    numbers: dict[Hashable, int]  # the columns that each numeric attribute takes
    codes: dict[Hashable, int]  # one for each combination of labels
    has_gaps: bool = False  # among the labels

    def label_columns(self) -> Floats:
        """(n_codes, n_labels): a whole number for each label by itself, or NaN."""
        table = np.empty((max(len(self.codes), 1), len(self.labels)))
        rows: list[Any] = list(self.codes)
        columns = [rows] if len(self.labels) == 1 else zip(*rows, strict=True)
        for place, column in enumerate(columns):
            numbers = defaultdict(count().__next__, {UNKNOWN: np.nan})
            table[:, place] = list(map(numbers.__getitem__, column))
        return table


class Records(NamedTuple):
    """The attributes of a graph's nodes or edges, and what to call those in an error."""

    rows: list[Mapping[Any, Any]]
    owner: str
    name_of: Callable[[int], object]
    partial: bool  # whether some rows may lack an attribute

    def describe(self, row: int) -> str:
        return f"{self.owner} {self.name_of(row)!r}"


def listed(attributes: Attributes) -> list[Hashable]:
    """The names in a `node_attrs` or `edge_attrs` argument."""
    if attributes is None:
        return []
    return [attributes] if isinstance(attributes, str) else list(dict.fromkeys(attributes))


def encode(
    table: Records, n_rows: int, wanted: Schema | list[Hashable]
) -> tuple[Schema, Ints, Floats]:
    """Label codes and values, under the scene's schema or, given attribute names, a new one."""
    attributes = [*wanted.labels, *wanted.numbers] if isinstance(wanted, Schema) else wanted
    columns, with_gaps = {}, set()
    for attribute in attributes:
        try:
            columns[attribute] = list(map(itemgetter(attribute), table.rows))
        except KeyError:
            columns[attribute] = _column_with_gaps(table, attribute, isinstance(wanted, Schema))
            with_gaps.add(attribute)
    schema = wanted if isinstance(wanted, Schema) else _new_schema(columns)
    if schema.labels:
        if schema is wanted:
            _check_labels(table, schema, columns)
        schema, codes = _label_codes(table, schema, [columns[key] for key in schema.labels])
        if with_gaps.intersection(schema.labels):
            schema = schema._replace(has_gaps=True)
    else:
        codes = np.zeros(n_rows, np.int64)
    blocks = [
        _numbers(table, key, columns[key], width, key in with_gaps)
        for key, width in schema.numbers.items()
    ]
    return schema, codes, np.concatenate(blocks, axis=1) if blocks else np.empty((n_rows, 0))


def _column_with_gaps(table: Records, attribute: Hashable, is_in_scene: bool) -> list[Any]:
    """An attribute that no row has is taken to be misspelt, unless the scene has it."""
    lacking = [row for row, record in enumerate(table.rows) if attribute not in record]
    if not table.partial or (len(lacking) == len(table.rows) and not is_in_scene):
        raise ValueError(
            f"{table.describe(lacking[0])} has no attribute {attribute!r}, only "
            f"{list(table.rows[lacking[0]])}; give it a value, or leave that attribute out."
        ) from None
    return [record.get(attribute, UNKNOWN) for record in table.rows]


def _label_codes(table: Records, schema: Schema, columns: list[list[Any]]) -> tuple[Schema, Ints]:
    """The scene's codes are shared between threads, so new labels extend a copy."""
    labels = columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))
    try:
        try:
            distinct = dict.fromkeys(labels)
        except TypeError:
            frozen = [list(map(_frozen, column)) for column in columns]
            labels = frozen[0] if len(columns) == 1 else list(zip(*frozen, strict=True))
            distinct = dict.fromkeys(labels)
    except TypeError as error:
        raise ValueError(
            f"{table.owner} labels {list(schema.labels)} cannot be compared ({error}); "
            "expected text, booleans, numbers, or flat sequences of them."
        ) from None
    if new := [label for label in distinct if label not in schema.codes]:
        schema = schema._replace(codes=schema.codes | dict(zip(new, count(len(schema.codes)))))
    return schema, np.fromiter(map(schema.codes.__getitem__, labels), np.int64, len(labels))


def _is_number(value: object) -> bool:
    return isinstance(value, Real | Decimal) and not isinstance(value, bool)


def _width(value: Any) -> int:
    """How many numbers `value` is; 0 for a label."""
    if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim == 1):
        return len(value) if all(map(_is_number, value)) else 0
    return int(_is_number(value))


def _new_schema(columns: dict[Hashable, list[Any]]) -> Schema:
    """An attribute that no row has, as in a graph without edges, is not read at all."""
    widths = {key: _column_width(column) for key, column in columns.items() if column}
    labels = tuple(key for key, width in widths.items() if not width)
    numbers = {key: width for key, width in widths.items() if width}
    return Schema(tuple(columns), labels, numbers, {})


def _column_width(column: list[Any]) -> int:
    """Numbers among text, as in bond orders 1, 2 and "aromatic", are labels too."""
    given = (value for value in column if value is not None and value is not UNKNOWN)
    width = _width(next(given, None))
    return 0 if width and str in set(map(type, column)) else width


def _frozen(label: Any) -> Any:
    if isinstance(label, set):
        return frozenset(label)
    return tuple(label) if isinstance(label, list | np.ndarray) else label


def _check_labels(table: Records, schema: Schema, columns: dict[Hashable, list[Any]]) -> None:
    """Numbers on one side and text on the other, as 1 and "1", would silently never match."""
    for place, attribute in enumerate(schema.labels):
        column = columns[attribute]
        if not column or isinstance(column[0], str) or not _is_number(column[0]):
            continue
        known: Iterable[Any] = schema.codes
        labels = known if len(schema.labels) == 1 else map(itemgetter(place), known)
        if all(label is UNKNOWN or isinstance(label, str) for label in labels):
            raise ValueError(
                f"{table.describe(0)} has the number {column[0]!r} for {attribute!r}, which is "
                "text in the other graph; use the same type in both."
            )


def _numbers(
    table: Records, attribute: Hashable, column: list[Any], width: int, has_gaps: bool
) -> Floats:
    rows: Any = slice(None)
    if has_gaps:
        rows = [row for row, value in enumerate(column) if value is not UNKNOWN]
    given = _finite([column[row] for row in rows] if has_gaps else column, width)
    if given is None:
        bad = (value is not UNKNOWN and _finite([value], width) is None for value in column)
        row = next((row for row, is_bad in enumerate(bad) if is_bad), 0)
        expected = "a finite number" if width == 1 else f"{width} finite numbers"
        raise ValueError(
            f"{table.describe(row)} has {column[row]!r} for {attribute!r}; expected {expected}."
            + " Delete the attribute where it is unknown." * table.partial
        )
    values = np.full((len(column), width), np.nan)
    values[rows] = given
    return values


def _finite(column: list[Any], width: int) -> Floats | None:
    try:
        values = np.array(column).reshape(len(column), width)
        if values.dtype.kind not in "iufbO":
            return None
        values = values.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError):
        return None
    return values if (abs(values) < LARGEST).all() else None
