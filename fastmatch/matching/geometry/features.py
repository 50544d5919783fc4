"""Per-node features, as the columns of numbers that the kernels compare."""

from collections.abc import Hashable

import numpy as np

from fastmatch.model.features import Columns
from fastmatch.model.inputs import Floats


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


def _ranks(column: Floats, values: Floats) -> Floats:
    if not len(values):
        return np.full(len(column), np.nan)
    distinct, first, counts = np.unique(values, return_index=True, return_counts=True)
    ranks = np.interp(column, distinct, (first + counts / 2) / len(values))
    return np.where(np.isnan(column), np.nan, ranks)
