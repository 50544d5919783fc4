"""What the runner needs of a trial, whether it is built in or the user's own."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeAlias

from fastmatch.sweep.values import Axes, Value

Setting: TypeAlias = dict[str, Any]
Results: TypeAlias = dict[str, Value]

BOOKKEEPING = ("run", "seed", "seconds", "error", "row_id")
"""The columns that every sweep has, which no parameter may be named after."""


class Variant(NamedTuple):
    """A method under its label, with one value for each option. No label: there are no methods."""

    label: str | None
    method: str | None
    options: dict[str, Any]


class Method(NamedTuple):
    """A method under its label, with every value that the spec lists for each option."""

    label: str | None
    method: str | None
    options: Axes

    @property
    def n_variants(self) -> int:
        return math.prod(map(len, self.options.values()))

    def variant(self, number: int) -> Variant:
        """Combinations are numbered with the last option changing fastest."""
        chosen = {}
        for name, values in reversed(self.options.items()):
            number, position = divmod(number, len(values))
            chosen[name] = values[position]
        return Variant(self.label, self.method, {name: chosen[name] for name in self.options})


class Trial(Protocol):
    def check(self, grid: Axes, methods: list[Method]) -> None:
        """Raise a ValueError that names the key of the first mistake."""

    def identity(self, grid: Axes, methods: list[Method]) -> dict[str, Any]:
        """By key of the spec, what must stay the same for rows to share a folder."""

    def constants(self) -> Setting:
        """Columns with one value throughout."""

    def parameter_defaults(self) -> Setting:
        """The parameters that a grid may leave out."""

    def option_defaults(self, method: str | None) -> Setting:
        """The options that a method may leave out."""

    def option_column(self, option: str) -> str:
        """The column that holds an option."""

    def warm_up(self, variant: Variant) -> None:
        """Do, off the clock, the imports and compilation of a first call."""

    def prepare(self, setting: Setting, seed: int) -> Callable[[Variant], tuple[Results, float]]:
        """Draw an instance; the function that gives a variant's results and seconds on it."""
