"""Pairs that the caller knows, and pairs that the caller suspects."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastmatch.model.match import Names

Known: TypeAlias = Mapping[Any, Any] | Iterable[Any]


def known_partners(
    known: Known | None, n_template: int, n_scene: int, names: Names
) -> NDArray[np.intp]:
    """Return the scene row that `known` fixes for each template row, or -1.

    `known` is a dict or (template, scene) pairs, in the keys that ``Match.mapping`` uses.
    """
    partners = np.full(n_template, -1, dtype=np.intp)
    if known is None:
        return partners
    pairs = _as_pairs("known", known)
    rows, columns = pair_rows("known", pairs, n_template, n_scene, names).T.tolist()
    owners: dict[int, int] = {}
    for (node, partner), row, column in zip(pairs, rows, columns, strict=True):
        if partners[row] not in (-1, column):
            raise ValueError(f"known gives template node {node!r} two different partners.")
        if owners.setdefault(column, row) != row:
            raise ValueError(f"known gives scene node {partner!r} two different partners.")
        partners[row] = column
    return partners


def pair_rows(
    name: str, given: Known, n_template: int, n_scene: int, names: Names
) -> NDArray[np.intp]:
    """The argument `name` as (m, 2) rows of the template and the scene."""
    plain = isinstance(given, np.ndarray) and given.dtype.kind in "iu" and given.shape[1:] == (2,)
    if plain and names.template is None and names.scene is None:
        table = np.asarray(given, np.intp)
        if ((table >= 0) & (table < (n_template, n_scene))).all():
            return table
    pairs = _as_pairs(name, given)
    rows = _rows(name, [pair[0] for pair in pairs], names.template, n_template, "template")
    columns = _rows(name, [pair[1] for pair in pairs], names.scene, n_scene, "scene")
    return np.array([rows, columns], np.intp).T


def inverted(assignment: NDArray[Any], count: int) -> NDArray[Any]:
    """For each of the other side's `count` nodes, the node that is assigned to it, or -1."""
    inverse = np.full(count + 1, -1, assignment.dtype)
    inverse[assignment] = np.arange(len(assignment))
    return inverse[:-1]


def _as_pairs(name: str, given: Known) -> list[tuple[Any, Any]]:
    if hasattr(given, "__array__") and len(getattr(given, "shape", ())) == 2:
        given = np.asarray(given, object).tolist()
    try:
        items = given.items() if isinstance(given, Mapping) else given
        return [(node, partner) for node, partner in items]
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be a dict, or a list of (template, scene) pairs.") from None


def _rows(
    name: str, keys: list[Any], names: Sequence[Hashable] | None, count: int, side: str
) -> list[int]:
    row_of = None if names is None else {key: row for row, key in enumerate(names)}
    for key in keys:
        if row_of is None and not (isinstance(key, int | np.integer) and 0 <= key < count):
            raise ValueError(
                f"{name} has {side} row {key!r}; expected a row from 0 to {count - 1}."
            )
        if row_of is not None and not (isinstance(key, Hashable) and key in row_of):
            raise ValueError(f"{name} names the {side} node {key!r}, which is not in the {side}.")
    return [int(key) if row_of is None else row_of[key] for key in keys]
