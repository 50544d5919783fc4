"""Columns of plain values, to Arrow and back, with nothing lost on the way.

A column of one kind of value has that Arrow type. Any other is JSON text, and says so.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from fastmatch.extras import require
from fastmatch.model.inputs import Ints
from fastmatch.sweep.values import Value, plain, sort_key

JSON = {b"encoding": b"json"}
ARROW_TYPES = {bool: "bool", int: "int64", float: "double", str: "string"}
NULLABLE = {"bool": "boolean", "int64": "Int64"}


def encoded(name: str, values: Sequence[Value]) -> tuple[Any, Any]:
    """An Arrow field and its array."""
    pa = require("pyarrow", "sweep")
    kinds = set(map(type, values)) - {type(None)}
    if len(kinds) <= 1 and tuple not in kinds:
        with suppress(OverflowError, UnicodeError):
            array = pa.array(values, ARROW_TYPES[kinds.pop()] if kinds else "null")
            return pa.field(name, array.type), array
    texts = [None if value is None else json.dumps(value) for value in values]
    return pa.field(name, "string", metadata=JSON), pa.array(texts, "string")


def _kind(table: Any, name: str) -> str:
    if name not in table.schema.names:
        return "null"
    return "json" if table.field(name).metadata == JSON else str(table.field(name).type)


def _values(table: Any, name: str) -> list[Value]:
    kind = _kind(table, name)
    values: list[Any] = [None] * len(table) if kind == "null" else table[name].to_pylist()
    if kind != "json":
        return values
    parsed = {text: plain(name, json.loads(text or "null")) for text in set(values)}
    return [parsed[text] for text in values]


def check_decodable(table: Any) -> None:
    """Raise now what `decoded` would raise later, when the table's file is no longer known."""
    table.validate(full=True)
    for field in table.schema:
        if field.metadata == JSON:
            for text in table[field.name].unique().to_pylist():
                plain(field.name, json.loads(text or "null"))


def decoded(tables: list[Any], name: str, *, keep_none: bool) -> Any:
    """One pandas Series from the column `name` of all `tables`, some of which may lack it.

    Its dtype depends on the values alone, not on how they were split over the tables. A gap is
    None with `keep_none`, and otherwise pandas' own missing value.
    """
    pa, pd = require("pyarrow", "sweep"), require("pandas", "sweep")
    kinds = {_kind(table, name) for table in tables}
    if len(kinds - {"null"}) == 1 and "json" not in kinds:
        parts = [table.select([name] if name in table.schema.names else []) for table in tables]
        column = pa.concat_tables(parts, promote_options="default")[name]
        if not column.null_count:
            return column.to_pandas()
        if not keep_none:
            dtypes = {
                pa.type_for_alias(k): pd.api.types.pandas_dtype(v) for k, v in NULLABLE.items()
            }
            return column.to_pandas(types_mapper=dtypes.get)
    values = [value for table in tables for value in _values(table, name)]
    return pd.Series(values, dtype=float if _fit_floats(values, keep_none) else object)


def _fit_floats(values: list[Any], keep_none: bool) -> bool:
    """Whether whole numbers stand among floats, and none would change by becoming one."""
    kinds = set(map(type, values)) - (set() if keep_none else {type(None)})
    return kinds == {int, float} and all(abs(v) <= 2**53 for v in values if type(v) is int)


def ranks(column: Any) -> Ints:
    """Each value's place among a Series' distinct values. Unlike pandas, True is not 1."""
    if column.dtype != object:
        return np.asarray(column.factorize(sort=True, use_na_sentinel=False)[0])
    keys = [sort_key(value) for value in column]
    places = {key: place for place, key in enumerate(sorted(set(keys)))}
    return np.array([places[key] for key in keys], dtype=np.int64)
