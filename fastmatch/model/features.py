"""Per-node features, as columns of numbers or of labels."""

import re
import unicodedata
from collections.abc import Hashable
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmatch.model.tables import as_array, as_table, file_text, is_categorical, is_file_text

Columns = dict[Hashable, NDArray[Any]]

NO_LABEL = ("", "NA", "N/A", "n/a", "#N/A", "nan", "NaN", "NULL")


def as_columns(name: str, features: Any, count: int) -> Columns:
    """Split into float columns (numbers) and object columns (labels); a gap is NaN or None."""
    if features is None:
        return {}
    if (table := as_table(features)) is not None:
        columns = dict(zip(table.columns, table.arrays, strict=True))
        if table.from_file:
            columns |= {key: table[key] for key in table if not is_categorical(columns[key])}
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
    if is_file_text(values) and (fault := values.dtype.metadata["file_text"]):
        raise ValueError(fault)  # numbers with a typo would pass for labels
    column = as_array(values)
    if column.dtype == object and (is_categorical(values) or not all(map(_is_number, column))):
        return folded(column) if is_file_text(values) else column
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
            template[key] = _spelled_as(key, column, scene[key])
            continue
        if not np.isnan(scene[key] if column.dtype == object else column).all():
            raise ValueError(f"Feature {key!r} holds numbers on one side and labels on the other.")
        template[key] = np.full(len(column), None, scene[key].dtype)  # one side knows none of it
    return template


def _spelled_as(key: Hashable, labels: NDArray[Any], scene: NDArray[Any]) -> NDArray[Any]:
    """The template's labels in the scene's spelling, where just one side is from a file."""
    if is_file_text(labels) == is_file_text(scene):
        return labels
    if is_file_text(scene):
        return folded(labels)
    spellings: dict[Hashable, Hashable] = {None: None}
    for label in dict.fromkeys(scene.tolist()):
        if (plain := _fold(label)) is not None and spellings.setdefault(plain, label) != label:
            raise ValueError(
                f"The scene's feature {key!r} has {spellings[plain]!r} and {label!r}, which are "
                "one label in the template's file. Spell them alike, or pass the template's "
                "as a list."
            )
    return np.fromiter((spellings.get(label, label) for label in labels), object, len(labels))


def folded(cells: NDArray[Any]) -> NDArray[Any]:
    """A file's labels, each in one spelling however it was typed, and None for a gap."""
    labels = {cell: _fold(cell) for cell in set(cells.tolist())}
    return np.fromiter(map(labels.get, cells), object, len(cells)).astype(file_text())


def _fold(cell: Hashable) -> Hashable:
    """`Oak` is `oak `, 7.0 is 7, and an accent may be saved with its letter or apart from it."""
    if not isinstance(cell, str):
        return cell
    text = re.sub(r"^([-+]?\d+)[.,]0$", r"\1", " ".join(cell.split()))
    return None if text in NO_LABEL else unicodedata.normalize("NFC", text.casefold())
