"""What every generator returns, and the rules for its parameters."""

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from fastmatch.model.inputs import Ints
from fastmatch.model.transform import MODELS

Seed: TypeAlias = int | np.random.SeedSequence | np.random.Generator | None
Rule: TypeAlias = tuple[tuple[type, ...], Callable[[Any], bool], str]

COUNT: Rule = (int, Integral), lambda count: count >= 1, "a whole number from 1 up"
SIZE: Rule = (float, int, Real), lambda size: 0 < size < math.inf, "a finite number above 0"
FRACTION: Rule = SIZE[0], lambda share: 0 <= share <= 1, "a fraction from 0 to 1"
RULES: dict[str, Rule] = {
    **dict.fromkeys(["n_template", "n_scene", "dims"], COUNT),
    **dict.fromkeys(["side", "scale", "degree", "width"], SIZE),
    "noise": (SIZE[0], lambda noise: 0 <= noise < math.inf, "a standard deviation from 0 up"),
    "pointing": ((tuple, list, type(None)), lambda at: at is None or len(at) == 2, "(ra, dec)"),
    "model": ((str,), MODELS.__contains__, f"one of {', '.join(map(repr, MODELS))}"),
    **dict.fromkeys(["missing", "hubs"], FRACTION),
}


class Instance(NamedTuple):
    """A template, a scene, and in `truth` each template node's scene row, or -1 if it has none."""

    template: Any
    scene: Any
    truth: Ints

    def accuracy(self, assignment: ArrayLike) -> float:
        """The fraction of right labels, among the template nodes that the scene holds.

        When the scene holds none of them, it is the fraction rightly left at -1.

        Examples
        --------
        >>> Instance(None, None, np.array([4, 2, -1])).accuracy([4, 0, 1])
        0.5
        """
        labels = np.asarray(assignment)
        if labels.shape != self.truth.shape:
            raise ValueError(f"assignment has shape {labels.shape}; expected {self.truth.shape}.")
        present = self.truth >= 0
        right = (labels == self.truth)[present] if present.any() else labels < 0
        return int(np.count_nonzero(right)) / len(right) if len(right) else 1.0


def check_parameters(**parameters: Any) -> None:
    """Raise a ValueError naming the first of these that a generator would refuse.

    Examples
    --------
    >>> check_parameters(n_template=10, noise=-1)
    Traceback (most recent call last):
    ValueError: noise is -1; expected a standard deviation from 0 up.
    """
    for name, value in parameters.items():
        kinds, holds, expected = RULES[name]
        if isinstance(value, bool) or not isinstance(value, kinds) or not holds(value):
            raise ValueError(f"{name} is {value!r}; expected {expected}.")
    if "n_template" in parameters and "n_scene" in parameters:
        n_template, n_scene = parameters["n_template"], parameters["n_scene"]
        n_planted = n_template - round(parameters.get("missing", 0) * n_template)
        if n_planted > n_scene:
            raise ValueError(
                f"n_scene is {n_scene}; expected room for the {n_planted} nodes "
                f"that n_template = {n_template} plants in it."
            )
