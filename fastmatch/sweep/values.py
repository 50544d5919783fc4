"""The plain values that a sweep takes as parameters and stores as results."""

import hashlib
import json
from collections.abc import Collection
from difflib import get_close_matches
from typing import Any, TypeAlias

import numpy as np

Value: TypeAlias = "bool | int | float | str | tuple[Value, ...] | None"
Axes: TypeAlias = dict[str, tuple[Value, ...]]

SCALARS = (bool, int, float, str, type(None))
KEY_MASK = 2**62 - 1
"""Keys leave room in an int64 for a run number to be added."""


def plain(key: str, value: Any) -> Value:
    """`value` in Python's own types, with sequences as tuples, which no trial can alter."""
    if type(value) in SCALARS:
        return value  # type: ignore[no-any-return]
    if isinstance(value, np.generic | np.ndarray) and not isinstance(value, np.longdouble):
        return plain(key, value.tolist())
    if isinstance(value, list | tuple | range):
        return tuple(plain(key, item) for item in value)
    raise ValueError(
        f"{key} holds a {type(value).__name__}; expected None, a boolean, a number, text "
        "or a list of those."
    )


def canonical(value: Value) -> str:
    """Text that is equal for equal values: 1 is 1.0, but neither is True or "1"."""
    if isinstance(value, tuple):
        return f"[{','.join(map(canonical, value))}]"
    if type(value) is int:  # as json writes it, but ten times as fast
        return str(value)
    return json.dumps(int(value) if isinstance(value, float) and value.is_integer() else value)


def digest(*values: Value) -> int:
    """A 62-bit key. Stored rows are found by it, so it is part of the storage format."""
    return int.from_bytes(hashlib.sha256(canonical(values).encode()).digest()[:8]) & KEY_MASK


def sort_key(value: Any) -> tuple[int, Any]:
    """One order over all kinds of value."""
    if isinstance(value, tuple):
        return 4, tuple(map(sort_key, value))
    if value is None or value != value:
        return 0, value is not None
    return (1 if isinstance(value, bool) else 3 if isinstance(value, str) else 2), value


def check_known(where: str, names: Collection[str], known: Collection[str], what: str) -> None:
    """Refuse the first of `names` that is not `known`, suggesting what was meant."""
    for name in names:
        if name not in known:
            close = get_close_matches(str(name), list(known), n=1)
            hint = f" Did you mean {close[0]}?" if close else ""
            raise ValueError(
                f"{where}{name} is not {what}; expected one of {', '.join(known)}.{hint}"
            )
