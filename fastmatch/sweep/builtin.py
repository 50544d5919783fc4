"""Trials that draw an instance from a built-in generator and give it to one of our methods."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import fastmatch as fm
from fastmatch.generators import Instance, check_parameters
from fastmatch.sweep.calls import GENERATORS, MATCH, Drawn, call, option_defaults
from fastmatch.sweep.trial import Method, Results, Setting, Variant
from fastmatch.sweep.values import Axes, check_known, plain

SIZES = ("n_template", "n_scene")
PROBE = {"n_template": 5, "n_scene": 8, "noise": 0.01}
"""A setting on which any method takes no time."""
MAX_PROBES = 64


def instance(row: Any) -> Instance:
    """Rebuild the template, scene and truth that a row's method saw.

    Parameters
    ----------
    row : pandas.Series, named tuple or dict
        A row that `load` gave for a built-in generator. For your own trial, call it with the
        row's parameters and ``rng=numpy.random.default_rng(row["seed"])``.

    Returns
    -------
    fastmatch.generators.Instance

    Examples
    --------
    >>> instance({"generator": "points", "n_template": 4, "n_scene": 9, "seed": 7}).scene.shape
    (9, 2)
    """
    cells = row._asdict() if hasattr(row, "_asdict") else dict(row)
    if cells.get("generator") not in GENERATORS or not {"seed", *SIZES} <= cells.keys():
        raise ValueError("row is not one whole row of a sweep over a built-in generator.")
    draw = GENERATORS[cells["generator"]].draw
    names = inspect.signature(draw).parameters.keys() & cells.keys()
    setting = {name: plain(name, cells[name]) for name in names}
    given = {name: value for name, value in setting.items() if value is not None and value == value}
    return draw(**given, rng=int(cells["seed"]))


@dataclass(frozen=True)
class BuiltinTrial:
    generator: str

    def check(self, grid: Axes, methods: list[Method]) -> None:
        self._check_grid(grid)
        if methods[0].label is None:
            raise ValueError(f"methods is missing; expected some of {', '.join(_method_names())}.")
        for method in methods:
            check_known("methods: ", [str(method.method)], _method_names(), "a method")
            known = self.option_defaults(method.method)
            check_known(f"methods.{method.label}.", method.options, known, "an option")
        for method in methods:
            self._check_options(method, grid)

    def _check_grid(self, grid: Axes) -> None:
        known = [*SIZES, *self.parameter_defaults()]
        check_known("grid.", grid, known, f"a parameter of the generator {self.generator}")
        for name in SIZES:
            if name not in grid:
                raise ValueError(f"grid.{name} is missing; expected a size or a list of sizes.")
        try:
            for name, values in grid.items():
                for value in values:
                    check_parameters(**{name: value})
            # A size that fits nowhere is a mistake; an impossible corner only gives error rows.
            numbers: dict[str, Any] = {"missing": [0]} | grid
            for end in (min, max):
                sizes = {name: end(numbers[name]) for name in SIZES}
                check_parameters(**sizes, missing=max(numbers["missing"]))
        except ValueError as error:
            raise ValueError(f"grid.{error}") from None

    def _check_options(self, method: Method, grid: Axes) -> None:
        """The library judges each value by itself, then combinations, on a tiny instance.

        That also compiles the main kernels once, and not in every worker. Of a long list, only an
        even sample is tried; a mistake among the rest gives error rows.
        """
        key = f"methods.{method.label}"
        for order in method.options.get("order", ()):
            if isinstance(order, tuple) and any(len(order) != n for n in grid["n_template"]):
                raise ValueError(f"{key}.order has {len(order)} nodes; expected n_template.")
        probes = [
            (f"{key}.{name}", Variant(method.label, method.method, {name: values[k]}))
            for name, values in method.options.items()
            for k in _spread(len(values))
        ]
        probes += [(key, method.variant(k)) for k in _spread(method.n_variants)]
        for where, variant in probes:
            try:
                self._probe(variant)
            except (ValueError, TypeError) as error:
                raise ValueError(f"{where}: {error}") from error

    def _probe(self, variant: Variant) -> None:
        order = variant.options.get("order")
        sizes = dict.fromkeys(SIZES, len(order)) if isinstance(order, tuple) else {}
        self.prepare(self.parameter_defaults() | PROBE | sizes, 0)(variant)

    def identity(self, grid: Axes, methods: list[Method]) -> dict[str, Any]:
        return {"generator": self.generator}

    def constants(self) -> Setting:
        return {"generator": self.generator}

    def parameter_defaults(self) -> Setting:
        parameters = inspect.signature(GENERATORS[self.generator].draw).parameters
        return {
            name: parameters[name].default for name in parameters if name not in (*SIZES, "rng")
        }

    def option_defaults(self, method: str | None) -> Setting:
        return option_defaults(self.generator, method == MATCH)

    def option_column(self, option: str) -> str:
        """The generators have a `noise`, a `scale` and a `model` of their own."""
        return f"match_{option}" if option in ("noise", "scale", "model") else option

    def warm_up(self, variant: Variant) -> None:
        with suppress(Exception):  # the rows will report it
            self._probe(variant)

    def prepare(self, setting: Setting, seed: int) -> Callable[[Variant], tuple[Results, float]]:
        drawn = GENERATORS[self.generator].draw(**setting, rng=seed)
        return partial(call, Drawn(self.generator, setting, seed, drawn))


def _spread(count: int) -> list[int]:
    """Up to MAX_PROBES of the numbers below `count`, the first and the last among them."""
    return sorted({k * (count - 1) // (MAX_PROBES - 1) for k in range(MAX_PROBES)})


def _method_names() -> list[str]:
    return [*fm.METHODS, MATCH]
