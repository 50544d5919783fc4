"""The caller's options, checked."""

import math
from numbers import Real
from typing import NamedTuple, TypeAlias

import numpy as np

Scale: TypeAlias = bool | float | tuple[float, float]


class Options(NamedTuple):
    """`noise` is in scene units, and `scales` bounds the scene units per template unit."""

    noise: float | None
    scales: tuple[float, float]
    reflection: bool
    all_occurrences: bool

    @property
    def rigid(self) -> bool:
        return self.scales[0] == self.scales[1]

    @property
    def fixed_scale(self) -> float | None:
        return self.scales[0] if self.rigid else None


def check_options(
    noise: float | None, scale: Scale, reflection: bool, all_occurrences: bool
) -> Options:
    """Refuse what cannot be meant, naming the argument."""
    if noise is not None:
        if not (isinstance(noise, (float, int, Real)) and 0 <= noise < math.inf):
            raise ValueError(f"noise is {noise!r}; expected a number from 0 up, or None.")
        noise = float(noise)
    return Options(noise, _scales(scale), bool(reflection), bool(all_occurrences))


def _scales(scale: Scale) -> tuple[float, float]:
    if isinstance(scale, (bool, np.bool_)):
        return (0.0, math.inf) if scale else (1.0, 1.0)
    try:
        low, high = np.broadcast_to(np.asarray(scale, dtype=np.float64), 2).tolist()
    except (TypeError, ValueError):
        low = high = math.nan
    if not (0 <= low <= high and high > 0 and low < math.inf):
        raise ValueError(
            f"scale is {scale!r}; expected True, False, a positive number, or (low, high) with "
            "0 <= low <= high."
        )
    return low, high
