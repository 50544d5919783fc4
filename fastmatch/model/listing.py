"""Candidates from the caller's lists, or from a problem that has costs for all pairs."""

from numbers import Integral
from typing import Any

import numpy as np

from fastmatch.model.candidates import Candidates, assemble, require_room
from fastmatch.model.inputs import Floats, Ints, as_floats
from fastmatch.model.pairs.base import Pairs

LARGEST_SIDE = 2**31 - 1


def from_lists(
    shape: Any, candidates: Any, unary: Any, edges: Any, pairwise: Any, unassigned: Any
) -> Candidates:
    """Check the arguments of `Problem.from_sparse`."""
    if np.shape(shape) != (2,) or not all(
        isinstance(size, Integral) and 1 <= int(size) <= LARGEST_SIDE for size in shape
    ):
        raise ValueError(
            f"shape is {shape!r}; expected (n_template, n_scene), from 1 to {LARGEST_SIDE:,}."
        )
    n_template, n_scene = map(int, shape)
    pairs = _as_indices("candidates", candidates, (n_template, n_scene))
    ends = _as_indices("edges", edges, (len(pairs), len(pairs)))
    require_room(n_template, len(pairs), len(ends), "The problem")
    return assemble(
        n_scene,
        pairs,
        _as_costs("unary", unary, len(pairs), "candidate"),
        ends,
        _as_costs("pairwise", pairwise, len(ends), "edge"),
        _as_unassigned(unassigned, n_template),
    )


def from_tables(pairs: Pairs, unary: Floats, unassigned: Any = None) -> Candidates:
    """Each pair of finite unary cost is a candidate, and each cost but 0 between two an edge."""
    allowed, n_template = unary < np.inf, len(unary)
    numbers, counts = allowed.cumsum().reshape(unary.shape) - 1, allowed.sum(axis=1)
    n_edges = 0 if pairs.links is not None else (int(counts.sum()) ** 2 - counts @ counts) // 2
    require_room(n_template, counts.sum(), n_edges, "Listing the problem's costs")
    links = np.column_stack(np.triu_indices(n_template, 1)) if pairs.links is None else pairs.links
    edges, costs, n_edges = [np.empty((0, 2), np.int64)], [np.empty(0)], 0
    for i, j in links.tolist():
        a, b = np.flatnonzero(allowed[i]), np.flatnonzero(allowed[j])
        require_room(n_template, counts.sum(), n_edges + a.size * b.size, "Listing its costs")
        table = pairs.cost(i, j, a[:, None], b)
        rows, columns = table.nonzero()
        edges.append(np.column_stack([numbers[i, a[rows]], numbers[j, b[columns]]]))
        costs.append(table[rows, columns])
        n_edges += len(rows)
    return assemble(
        pairs.n_scene,
        np.argwhere(allowed),
        unary[allowed],
        np.concatenate(edges),
        np.concatenate(costs),
        _as_unassigned(unassigned, n_template),
    )


def _as_indices(name: str, values: Any, limits: tuple[int, int]) -> Ints:
    array = np.asarray(values)
    if array.size == 0:
        return np.empty((0, 2), np.int64)
    if array.dtype.kind not in "iuf" or array.shape[1:] != (2,):
        raise ValueError(
            f"{name} is {array.dtype} of shape {array.shape}; expected (n, 2) whole numbers."
        )
    if array.dtype.kind == "f" or array.min() < 0 or array.max() >= min(limits):
        good = ((array >= 0) & (array < limits) & (array == array.round())).all(axis=1)
        if not good.all():
            raise ValueError(
                f"{name} has {array[good.argmin()].tolist()} in row {good.argmin()}; "
                f"expected whole numbers from 0, below {limits[0]} and {limits[1]}."
            )
    return array.astype(np.int64, copy=False)


def _as_costs(name: str, values: Any, count: int, owner: str) -> Floats:
    costs = as_floats(name, values, allow_inf=True)
    if costs.shape != (count,):
        raise ValueError(
            f"{name} has shape {costs.shape}; expected ({count},), a cost for each {owner}."
        )
    return costs


def _as_unassigned(unassigned: Any, n_template: int) -> Floats:
    if unassigned is None or np.ndim(unassigned) == 0:
        unassigned = np.full(n_template, np.inf if unassigned is None else unassigned)
    return _as_costs("unassigned", unassigned, n_template, "template node")
