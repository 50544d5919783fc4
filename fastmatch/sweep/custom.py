"""Trials of the user's own function."""

import dis
import inspect
import pkgutil
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from numbers import Real
from pathlib import Path
from time import perf_counter
from types import CodeType, ModuleType
from typing import Any

import numpy as np

from fastmatch.sweep.trial import Method, Results, Setting, Variant
from fastmatch.sweep.values import Axes, check_known, digest, plain


def look_first_in(folder: Path, name: str) -> None:
    """Let the module of "module:function" come from `folder`, as beside a script.

    A loose module of that name that came from elsewhere, such as another spec's, is forgotten.
    """
    sys.path[:] = dict.fromkeys([str(folder), *sys.path])
    module = name.partition(":")[0]
    beside, earlier = folder / f"{module}.py", sys.modules.get(module)
    if beside.is_file() and is_loose(earlier) and getattr(earlier, "__file__", "") != str(beside):
        del sys.modules[module]


def is_installed(module: ModuleType) -> bool:
    """Whether it came with Python or from pip, and so is not the user's own."""
    return module.__name__ in sys.stdlib_module_names or "-packages" in str(
        getattr(module, "__file__", "")
    )


def is_loose(module: ModuleType | None) -> bool:
    """Whether it is a single file of the user's, which other machines will not have."""
    return module is not None and not module.__package__ and not is_installed(module)


def imported(name: str) -> Any:
    """The function that "module:function" names."""
    try:
        return pkgutil.resolve_name(name)
    except Exception as error:
        raise ValueError(
            f'trial is {name!r}; expected "module:function", but importing it gave '
            f"{type(error).__name__}: {error}"
        ) from error


def unwrapped(function: Any) -> Any:
    """What lies under partials and decorators."""
    return unwrapped(function.func) if isinstance(function, partial) else inspect.unwrap(function)


def _described(value: Any) -> str:
    """Text for a constant or compiled code that is the same in every process."""
    if isinstance(value, CodeType):
        steps = (step for step in dis.get_instructions(value) if step.opname != "NOP")
        return ";".join(f"{step.opname} {_described(step.argval)}" for step in steps)
    if isinstance(value, partial):
        return _described((value.args, sorted(value.keywords.items())))
    if isinstance(value, set | frozenset):
        return str(sorted(map(_described, value)))
    return re.sub(r" at 0x\w+", "", repr(value))


def _globals(code: CodeType) -> Iterator[str]:
    """`inspect.getclosurevars` takes attributes for globals, and misses those in inner code."""
    for step in dis.get_instructions(code):
        if step.opname == "LOAD_GLOBAL":
            yield step.argval
        elif isinstance(step.argval, CodeType):
            yield from _globals(step.argval)


def _numbers_in_reach(function: Any) -> dict[str, str]:
    """The numbers that a function reads from outside, and those that its object holds."""
    owner = getattr(function, "__self__", function)
    named = dict(getattr(owner, "__dict__", {}))
    if hasattr(function, "__globals__"):
        named |= {name: function.__globals__.get(name) for name in _globals(function.__code__)}
        named |= inspect.getclosurevars(function).nonlocals
    return {name: str(value) for name, value in named.items() if isinstance(value, Real)}


@dataclass(frozen=True)
class CustomTrial:
    """Calls ``function(**setting, method=..., **options, rng=rng)``."""

    function: Callable[..., Any]
    taken: frozenset[str]
    """The columns that no result may overwrite."""

    def check(self, grid: Axes, methods: list[Method]) -> None:
        signature = inspect.signature(self.function)
        kinds = {parameter.kind for parameter in signature.parameters.values()}
        for method in methods:
            where = f"methods.{method.label}."
            if inspect.Parameter.VAR_KEYWORD not in kinds:
                check_known("grid.", grid, signature.parameters, "an argument of the trial")
                check_known(where, method.options, signature.parameters, "an argument of the trial")
            if shared := grid.keys() & method.options.keys():
                raise ValueError(f"{where}{min(shared)} is in the grid too; keep one of the two.")
            names = [*grid, *method.options, *(["method"] if method.label else []), "rng"]
            try:
                signature.bind(**dict.fromkeys(names))
            except TypeError as error:
                raise ValueError(
                    f"trial cannot be called with {', '.join(names)}: {error}."
                ) from None

    def identity(self, grid: Axes, methods: list[Method]) -> dict[str, Any]:
        function = unwrapped(self.function)
        code = getattr(
            function if inspect.isroutine(function) else function.__call__, "__code__", 0
        )
        bound = self.function if isinstance(self.function, partial) else None
        defaults = [getattr(function, name, None) for name in ("__defaults__", "__kwdefaults__")]
        labelled = [each for each in methods if each.label is not None]
        # Bytecode ignores comments and layout, and exists for lambdas and notebook cells.
        code_key = f"trial (a digest of its code, on {sys.implementation.cache_tag})"
        return {
            "generator": None,
            "trial": getattr(function, "__name__", type(function).__name__),
            code_key: f"{digest(*map(_described, (code, bound, defaults))):x}",
            **{f"the trial's {name}": value for name, value in _numbers_in_reach(function).items()},
            "grid (its keys)": sorted(grid),
            "methods (whether there are any)": bool(labelled),
            **{f"methods.{each.label} (its keys)": sorted(each.options) for each in labelled},
        }

    def constants(self) -> Setting:
        return {}

    def parameter_defaults(self) -> Setting:
        return {}

    def option_defaults(self, method: str | None) -> Setting:
        return {}

    def option_column(self, option: str) -> str:
        return option

    def warm_up(self, variant: Variant) -> None:
        """The user's function is called once a row, and never besides."""

    def prepare(self, setting: Setting, seed: int) -> Callable[[Variant], tuple[Results, float]]:
        return partial(self._call, setting, seed)

    def _call(self, setting: Setting, seed: int, variant: Variant) -> tuple[Results, float]:
        arguments = setting | variant.options
        if variant.label is not None:
            arguments["method"] = variant.method
        rng = np.random.default_rng(seed)
        start = perf_counter()
        returned = self.function(**arguments, rng=rng)
        seconds = perf_counter() - start
        return self._results(returned, arguments), seconds

    def _results(self, returned: Any, arguments: Setting) -> Results:
        """A trial may echo its arguments. Any other result whose name is taken gets a prefix."""
        if not isinstance(returned, dict | Mapping):
            returned = returned._asdict() if hasattr(returned, "_asdict") else {"value": returned}
        results = {}
        for name, raw in returned.items():
            value = plain(f"The result {name}", raw)
            if name not in arguments or value != arguments[name]:
                results[f"trial_{name}" if name in self.taken else str(name)] = value
        return results
