"""Per-node features, as the columns of numbers that the kernels compare."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmatch.model.inputs import Floats

Columns = dict[Hashable, NDArray[Any]]


def as_columns(name: str, features: Any, count: int) -> Columns:
    """Split into float columns (numbers) and object columns (labels); a gap is NaN or None."""
    if features is None:
        return {}
    if getattr(getattr(features, "dtype", None), "names", None):
        features = {field: features[field] for field in features.dtype.names}
    if not isinstance(features, Mapping) and not hasattr(features, "columns"):
        table = features if hasattr(features, "dtype") else np.array(features, dtype=object)
        features = dict(enumerate(table.T)) if table.ndim == 2 else {0: table}
    return {key: _as_column(name, features[key], count) for key in features}


def _as_column(name: str, values: Any, count: int) -> NDArray[Any]:
    if np.shape(values) != (count,):
        raise ValueError(
            f"{name} has a column of shape {np.shape(values)}; expected one value for each of "
            f"the {count} nodes."
        )
    categories = hasattr(values, "cat")
    if not categories and getattr(getattr(values, "dtype", None), "kind", "O") in "fiu":
        column: NDArray[Any] = np.ma.filled(values.astype(np.float64), np.nan)
        column = np.asarray(column)
    else:
        items = values.to_numpy(object, na_value=None) if hasattr(values, "iloc") else values
        items = items.tolist() if isinstance(items, np.ndarray) else items
        column = np.fromiter((None if item != item else item for item in items), object, count)
        if categories or not all(map(_is_number, column)):
            return column
        column = column.astype(np.float64)
    if np.isinf(column).any():
        raise ValueError(f"{name} has an infinite value in row {np.isinf(column).argmax()}.")
    return column


def _is_number(item: object) -> bool:
    return item is None or (isinstance(item, int | float | np.number) and type(item) is not bool)


class Codebook:
    """Labels as codes and numbers as ranks, both taken from the scene."""

    def __init__(self, columns: Columns) -> None:
        self.codes: dict[Hashable, dict[Hashable, int]] = {}
        self.values: dict[Hashable, Floats] = {}
        for key, column in columns.items():
            if column.dtype == object:
                labels = dict.fromkeys(label for label in column if label is not None)
                self.codes[key] = {label: code for code, label in enumerate(labels)}
            else:
                self.values[key] = np.sort(column[~np.isnan(column)])
        self.scene = self.encode(columns)

    def encode(self, columns: Columns) -> Floats:
        """Labels, then numbers, a column each, of columns that `check_columns` has passed."""
        labels = [
            [np.nan if label is None else codes.get(label, len(codes)) for label in columns[key]]
            for key, codes in self.codes.items()
        ]
        ranks = [_ranks(columns[key], values) for key, values in self.values.items()]
        return np.array([*labels, *ranks], dtype=np.float64).T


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


def _ranks(column: Floats, values: Floats) -> Floats:
    if not len(values):
        return np.full(len(column), np.nan)
    distinct, first, counts = np.unique(values, return_index=True, return_counts=True)
    ranks = np.interp(column, distinct, (first + counts / 2) / len(values))
    return np.where(np.isnan(column), np.nan, ranks)
