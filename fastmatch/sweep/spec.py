"""What to sweep: the spec, read from TOML or Python, and checked key by key."""

import tomllib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from fastmatch.sweep.builtin import BuiltinTrial
from fastmatch.sweep.calls import GENERATORS
from fastmatch.sweep.custom import CustomTrial, imported, look_first_in
from fastmatch.sweep.plan import SweepPlan
from fastmatch.sweep.trial import BOOKKEEPING, Method, Trial
from fastmatch.sweep.values import Axes, Value, canonical, check_known, plain

StrPath: TypeAlias = str | PathLike[str]


@dataclass(frozen=True, kw_only=True)
class Spec:
    """A grid of settings, the methods to run on each, and how many times.

    A mistake raises a ValueError that names its key, here and not during the sweep.

    Parameters
    ----------
    generator : {"points", "segments", "graph", "network"}, optional
        The built-in generator whose instances are solved.
    trial : callable or str, optional
        In place of `generator`: your own function, or its name as ``"module:function"``. It
        takes the grid's keys and ``rng``, and returns a dict of results.
    grid : dict
        A value, or a list of values, for each parameter. Every combination is a setting.
    methods : list or dict
        Names, or a table of options for each name. An option that holds a list is swept too.
        The option ``method`` lets a table's name be a label of your choice.
    runs : int
        Instances drawn for each setting. All methods see the same ones.
    seed : int
        With a setting and a run, it decides the instance.

    Examples
    --------
    >>> grid = {"n_template": 6, "n_scene": [10, 20], "noise": [1, 2, 4]}
    >>> Spec(generator="points", grid=grid, methods=["jt3", "jt4"], runs=100).n_rows
    1200
    """

    generator: str | None = None
    trial: Callable[..., Any] | str | None = None
    grid: Mapping[str, Any] = field(default_factory=dict)
    methods: Sequence[str] | Mapping[str, Mapping[str, Any]] = ()
    runs: int = 1
    seed: int = 0
    plan: SweepPlan = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        runs, seed = whole_number("runs", self.runs, 1), whole_number("seed", self.seed, 0)
        grid, methods = _axes("grid", self.grid), _methods(self.methods)
        if "method" in grid:
            raise ValueError("grid.method: list methods under `methods`, so they share instances.")
        if self.generator and (misplaced := grid.keys() & {"runs", "methods"}):
            raise ValueError(f"grid.{min(misplaced)} is no parameter; move it above [grid].")
        trial = self._trial(grid, methods)
        trial.check(grid, methods)
        object.__setattr__(self, "plan", SweepPlan(trial, grid, methods, runs, seed))

    def _trial(self, grid: Axes, methods: list[Method]) -> Trial:
        if (self.generator is None) == (self.trial is None):
            raise ValueError(
                f"The spec needs exactly one of generator ({', '.join(GENERATORS)}) and trial."
            )
        if self.generator is not None:
            check_known("generator: ", [str(self.generator)], GENERATORS, "a generator")
            return BuiltinTrial(self.generator)
        function = imported(self.trial) if isinstance(self.trial, str) else self.trial
        if not callable(function):
            raise ValueError(f"trial is {self.trial!r}; expected a function.")
        options = [name for each in methods if each.label for name in ("method", *each.options)]
        return CustomTrial(function, frozenset([*BOOKKEEPING, *grid, *options]))

    @property
    def n_rows(self) -> int:
        """Settings times methods times runs."""
        return self.plan.n_rows


def as_spec(spec: Spec | Mapping[str, Any] | StrPath) -> Spec:
    """From a dict of the same keys, or the path of a TOML file."""
    if isinstance(spec, Spec):
        return spec
    if isinstance(spec, Mapping):
        check_known("", spec, [key.name for key in fields(Spec) if key.init], "a key of a spec")
        return Spec(**spec)
    path = Path(spec)
    try:
        keys = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        if "trial" in keys:
            look_first_in(path.resolve().parent, str(keys["trial"]))
        return as_spec(keys)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
    except RecursionError:
        raise ValueError(f"{path}: its lists or tables are nested too deeply.") from None


def whole_number(key: str, value: object, least: int) -> int:
    number = plain(key, value)
    if type(number) is float and number.is_integer():  # as in runs = 1e6
        number = int(number)
    if type(number) is not int or number < least:
        raise ValueError(f"{key} is {value!r}; expected a whole number from {least} up.")
    return number


def _axis(key: str, listed: object) -> tuple[Value, ...]:
    values = plain(key, listed)
    if not isinstance(values, tuple):
        return (values,)
    if not values:
        raise ValueError(f"{key} is empty; expected at least one value.")
    text, count = Counter(map(canonical, values)).most_common(1)[0]
    if count > 1:
        raise ValueError(f"{key} lists {text} {count} times; expected each value once.")
    return values


def _axes(key: str, table: object) -> Axes:
    if not isinstance(table, Mapping):
        raise ValueError(f"{key} is {table!r}; expected a table of names and values.")
    for name in table:
        if name in (*BOOKKEEPING, "rng") or not isinstance(name, str):
            raise ValueError(f"{key}.{name} is a name that the sweep keeps for itself.")
    return {name: _axis(f"{key}.{name}", values) for name, values in table.items()}


def _methods(methods: Any) -> list[Method]:
    if isinstance(methods, list | tuple | Mapping) and not methods:
        return [Method(None, None, {})]
    tables = methods if isinstance(methods, Mapping) else {n: {} for n in _axis("methods", methods)}
    return [_method(label, table) for label, table in tables.items()]


def _method(label: object, table: object) -> Method:
    options = _axes(f"methods.{label}", table)
    method, *others = options.pop("method", (label,))
    if others or not (label and isinstance(label, str) and isinstance(method, str)):
        raise ValueError(f"methods.{label} must name one method, as text.")
    return Method(label, method, options)
