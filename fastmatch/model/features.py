"""Per-node features, as columns of numbers or of labels."""

import unicodedata
from collections.abc import Hashable
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmatch.model.tables import as_array, as_table, is_categorical

Columns = dict[Hashable, NDArray[Any]]


def as_columns(name: str, features: Any, count: int) -> Columns:
    """Split into float columns (numbers) and object columns (labels); a gap is NaN or None."""
    if features is None:
        return {}
    if (table := as_table(features)) is not None:
        columns = dict(zip(table.columns, table.arrays, strict=True))
        for key in columns.keys() & table.faults.keys():
            if columns[key].dtype == object:  # numbers with a typo would pass for labels
                raise ValueError(table.faults[key])
    else:
        array = features if hasattr(features, "__array__") else np.array(features, dtype=object)
        columns = dict(enumerate(np.asanyarray(array).T)) if np.ndim(array) == 2 else {0: array}
    return {key: _as_column(name, values, count) for key, values in columns.items()}


def _as_column(name: str, values: Any, count: int) -> NDArray[Any]:
    if tuple(np.shape(values)) != (count,):
        raise ValueError(
            f"{name} has a column of shape {np.shape(values)}; expected one value for each of "
            f"the {count} nodes."
        )
    column = as_array(values)
    if column.dtype == object and (is_categorical(values) or not all(map(_is_number, column))):
        return column
    column = column.astype(np.float64)
    if np.isinf(column).any():
        raise ValueError(f"{name} has an infinite value in row {np.isinf(column).argmax()}.")
    return column


def _is_number(item: object) -> bool:
    is_real = isinstance(item, int | float | np.number | Decimal) and type(item) is not bool
    return item is None or is_real


def check_columns(template: Columns, scene: Columns) -> Columns:
    """Both sides must have the same features. Returns the template's under the scene's keys."""
    if (
        len(template) == len(scene)
        and (0 in template or 0 in scene)
        and set(template) != set(scene)
    ):
        template = dict(zip(scene, template.values(), strict=True))
    if set(template) != set(scene):
        raise ValueError(
            f"template_features has the columns {list(template)} and scene_features has "
            f"{list(scene)}; expected the same features on both sides."
        )
    for key, column in template.items():
        if column.dtype == scene[key].dtype:
            continue
        if not np.isnan(scene[key] if column.dtype == object else column).all():
            raise ValueError(f"Feature {key!r} holds numbers on one side and labels on the other.")
        template[key] = np.full(len(column), None, scene[key].dtype)  # one side knows none of it
    return template


def folded(label: str) -> str:
    """The same for `Oak` and `oak `, and for an accent saved with its letter or apart from it."""
    return unicodedata.normalize("NFC", " ".join(label.split()).casefold())
