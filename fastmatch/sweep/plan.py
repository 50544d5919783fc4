"""Every row of a spec, numbered, with its parameters, its seed and its lasting id.

Rows are numbered by run, then setting, then variant, so an unfinished sweep covers all settings
evenly. A row's key is the sum of the digests of its values. That does not depend on what else the
grid holds, which lets a sweep grow, and it is computed for a block of rows at a time.
"""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from fastmatch.model.inputs import Ints
from fastmatch.sweep.trial import Method, Setting, Trial, Variant
from fastmatch.sweep.values import KEY_MASK, Axes, Value, canonical, digest

MAX_ROWS = 10**10
BLOCK = 2**15


def _key(name: str, value: Value, defaults: Setting) -> int:
    """Spelling out a default changes nothing."""
    is_default = name in defaults and canonical(value) == canonical(defaults[name])
    return 0 if is_default else digest(name, value)


def _positions(axes: Axes, numbers: Ints) -> Iterator[tuple[str, Ints]]:
    for name, values in reversed(axes.items()):
        numbers, position = np.divmod(numbers, len(values))
        yield name, position


class SweepPlan:
    def __init__(self, trial: Trial, grid: Axes, methods: list[Method], runs: int, seed: int):
        self.trial, self.methods, self.seed = trial, methods, seed
        self.n_settings = math.prod(map(len, grid.values()))
        self.n_variants = sum(each.n_variants for each in methods)
        self.n_rows = runs * self.n_settings * self.n_variants
        if self.n_rows > MAX_ROWS:
            raise ValueError(
                f"runs, grid and methods make {self.n_rows:,} rows; the limit is {MAX_ROWS:,}."
            )
        defaults = trial.parameter_defaults()
        self.axes = {name: (value,) for name, value in defaults.items()} | grid
        self.keys = {
            name: np.array([_key(name, value, defaults) for value in values])
            for name, values in self.axes.items()
        }
        labelled = [each for each in methods if each.label is not None]
        self.identity = {"seed": seed} | trial.identity(grid, methods)
        self.identity |= {f"methods.{each.label}.method": each.method for each in labelled}
        options = [trial.option_column(name) for each in methods for name in each.options]
        self.named = [*trial.constants(), *grid, *(["method"] if labelled else []), *options]

    def __getstate__(self) -> dict[str, Any]:
        """Workers have no use for what is cached about every variant."""
        return {key: value for key, value in vars(self).items() if not key.startswith("variant_")}

    def variant(self, number: int) -> Variant:
        for method in self.methods:
            if number < method.n_variants:
                break
            number -= method.n_variants
        return method.variant(number)

    @cached_property
    def variant_keys(self) -> Ints:
        keys = []
        for label, method, options in self.methods:
            defaults = self.trial.option_defaults(method)
            axes = [[_key(name, value, defaults) for value in options[name]] for name in options]
            keys += [digest(label, total) for total in map(sum, product(*axes))]
        return np.array(keys)

    @cached_property
    def variant_columns(self) -> dict[str, tuple[list[Value], Ints]]:
        """Each option's values, and each variant's position among them.

        Defaults are stored too, for the day that a grown spec names them.
        """
        columns: dict[str, tuple[list[Value], Ints]] = {}
        start = 0
        for each in self.methods:
            defaults = self.trial.option_defaults(each.method)
            axes = {name: (value,) for name, value in defaults.items()} | each.options
            numbers = np.arange(each.n_variants)
            at = dict(_positions(each.options, numbers))
            for name, values in (axes | ({"method": (each.label,)} if each.label else {})).items():
                blank: tuple[list[Value], Ints] = [None], np.zeros(self.n_variants, np.int64)
                known, positions = columns.setdefault(self.trial.option_column(name), blank)
                positions[start + numbers] = len(known) + at.get(name, 0)
                known += values
            start += each.n_variants
        return columns

    def blocks(self) -> Iterator[Ints]:
        for start in range(0, self.n_rows, BLOCK):
            yield np.arange(start, min(start + BLOCK, self.n_rows))

    def runs(self, rows: Ints) -> Ints:
        return rows // (self.n_variants * self.n_settings)

    def positions(self, rows: Ints) -> Iterator[tuple[str, Ints]]:
        """Where along each axis the rows lie."""
        return _positions(self.axes, rows // self.n_variants)

    def seeds(self, rows: Ints) -> Ints:
        """Consecutive runs have consecutive seeds, which NumPy turns into unrelated streams."""
        keys: Ints = np.full(len(rows), digest(self.seed))
        for name, position in self.positions(rows):
            keys = (keys + self.keys[name][position]) & KEY_MASK
        return keys + self.runs(rows)

    def ids(self, rows: Ints) -> Ints:
        keys: Ints = self.variant_keys[rows % self.n_variants]
        return (self.seeds(rows) + keys) & KEY_MASK

    def trials(self, rows: Ints) -> Iterator[tuple[Setting, int, int]]:
        """Each row's setting, seed and variant number."""
        names = list(self.axes)[::-1]
        columns = [[self.axes[name][k] for k in at.tolist()] for name, at in self.positions(rows)]
        variants = (rows % self.n_variants).tolist()
        for seed, variant, *values in zip(
            self.seeds(rows).tolist(), variants, *columns, strict=True
        ):
            yield dict(zip(names, values, strict=True)), seed, variant

    def parameters(self, rows: Ints) -> Iterator[tuple[str, Any, Ints]]:
        """Each parameter column, as its possible values and the rows' positions among them."""
        for name, value in self.trial.constants().items():
            yield name, [value], np.zeros_like(rows)
        for name, position in reversed(list(self.positions(rows))):
            yield name, self.axes[name], position
        for name, (values, positions) in self.variant_columns.items():
            yield name, values, positions[rows % self.n_variants]
