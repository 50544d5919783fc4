"""The caller's options, checked."""

import math
from numbers import Real
from typing import NamedTuple, TypeAlias

import numpy as np

from fastmatch.model.transform import MODELS

Scale: TypeAlias = bool | float | tuple[float, float]
FREE = (0.0, math.inf)


class Options(NamedTuple):
    """In the caller's units, but for `max_angle`, which is in radians."""

    model: str
    noise: float | None
    scales: tuple[float, float]
    reflection: bool
    max_missing: float | None
    max_shift: float | None
    max_angle: float | None
    all_occurrences: bool
    slight: bool = False  # the shape may change only a little from where a fit starts


def check_options(given: Options, scale: Scale, dims: int, segments: bool, sky: bool) -> Options:
    """Refuse what cannot be meant, naming the argument. `given` has degrees, and no `scales`."""
    model, noise, _, reflection, max_missing, max_shift, max_angle, all_occurrences, _ = given
    if not isinstance(model, str) or model not in MODELS:
        raise ValueError(f"model is {model!r}; expected one of {', '.join(map(repr, MODELS))}.")
    if model == "projective" and dims != 2:
        raise ValueError("model is 'projective', which is for 2-D; in 3-D, try 'affine'.")
    if model == "smooth" and segments:
        raise ValueError("model is 'smooth', which is for points; a warp would bend segments.")
    if sky and (model != "rigid" or max_shift is not None or max_angle is not None):
        name = "model" if model != "rigid" else "max_angle" if max_shift is None else "max_shift"
        raise ValueError(f"{name} does not apply to a SkyScene, whose transform is a camera.")
    if reflection not in (True, False, None):
        raise ValueError(f"reflection is {reflection!r}; expected True or False.")
    if max_angle is not None:
        if reflection:
            raise ValueError("max_angle cannot go with reflection: a mirror image has no angle.")
        max_angle = math.radians(_number("max_angle", max_angle))
    return Options(
        model,
        None if noise is None else _number("noise", noise),
        FREE if scale is False and (sky or model in ("affine", "projective")) else _scales(scale),
        bool(reflection) or sky,
        None if max_missing is None else _number("max_missing", max_missing, 1),
        None if max_shift is None else _number("max_shift", max_shift),
        max_angle if max_angle is not None and max_angle < math.pi else None,
        bool(all_occurrences),
    )


def _number(name: str, value: object, most: float = 1e150) -> float:
    if isinstance(value, bool) or not (
        isinstance(value, (float, int, Real)) and 0 <= float(value) <= most
    ):
        raise ValueError(f"{name} is {value!r}; expected a number from 0 to {most:g}, or None.")
    return float(value)


def _scales(scale: Scale) -> tuple[float, float]:
    if isinstance(scale, (bool, np.bool_)):
        return FREE if scale else (1.0, 1.0)
    try:
        low, high = np.broadcast_to(np.asarray(scale, dtype=np.float64), 2).tolist()
    except (TypeError, ValueError):
        low = high = math.nan
    finite = [one for one in (low, high) if 0 < one < math.inf]
    if any(abs(math.log10(one)) > 150 for one in finite):
        raise ValueError(f"scale is {scale!r}; expected numbers from 1e-150 to 1e150, or 0 or inf.")
    if not (0 <= low <= high and high > 0 and low < math.inf):
        raise ValueError(
            f"scale is {scale!r}; expected True, False, a positive number, or (low, high) with "
            "0 <= low <= high."
        )
    return low, high
