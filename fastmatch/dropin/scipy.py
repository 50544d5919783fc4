"""SciPy's `quadratic_assignment`, with its options and its result."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import OptimizeResult, OptimizeWarning, linear_sum_assignment

import fastmatch as fm
from fastmatch.model.inputs import Floats, Ints, as_floats
from fastmatch.model.pairs.flows import as_square

__all__ = ["quadratic_assignment"]

EVERY_METHOD = {"maximize", "partial_match", "rng", "budget", "time_limit"}
OPTIONS = {"faq": {"P0", "shuffle_input", "maxiter", "tol"}, "2opt": {"partial_guess"}}
LEAST_WORK = 2e6
WORK_A_CELL = 2000


def quadratic_assignment(
    A: ArrayLike, B: ArrayLike, method: str = "faq", options: Mapping[str, Any] | None = None
) -> Any:
    """Minimise the sum of ``A[i, j] * B[p[i], p[j]]`` over permutations p.

    Parameters
    ----------
    A, B : (n, n) array_like or sparse matrix
    method : {'faq', '2opt'}
        Which of SciPy's options apply. Both run `fastmatch.solve`.
    options : dict, optional
        ``maximize``, ``partial_match`` and ``rng`` are as in SciPy, but that the default is a fixed
        seed. An array ``P0``, rounded, and ``partial_guess`` give the start. ``shuffle_input``,
        ``maxiter`` and ``tol`` have no effect. ``budget`` and ``time_limit`` are those of `solve`;
        by default the budget grows as n squared, and is some milliseconds' worth for n = 20.

    Returns
    -------
    scipy.optimize.OptimizeResult
        ``col_ind`` is p, ``fun`` its sum, and ``nit`` the look-ups made. ``optimal`` says whether
        it is proven best.

    Examples
    --------
    >>> result = quadratic_assignment([[0, 5], [1, 0]], [[0, 4], [2, 0]])
    >>> result.col_ind.tolist(), result.fun
    ([1, 0], 14.0)
    """
    given = dict(options or {})
    if method.lower() not in OPTIONS:
        raise ValueError(f"method is {method!r}; expected 'faq' or '2opt'.")
    for name in sorted(set(given) - EVERY_METHOD - OPTIONS[method.lower()]):
        warnings.warn(f"Unknown solver options: {name}", OptimizeWarning, stacklevel=2)
        del given[name]
    a, b = (
        as_square(name, m if np.ndim(m) > 1 else np.atleast_2d(m))
        for name, m in (("A", A), ("B", B))
    )
    if a.shape != b.shape:
        raise ValueError(f"A has shape {a.shape} and B {b.shape}; expected equal sizes.")
    count = a.shape[0]
    i, p = _as_pairs("partial_match", given.get("partial_match"), count)
    rows, columns = (np.setdiff1d(np.arange(count), fixed) for fixed in (i, p))
    order, start = np.empty(count, np.int64), _start(given, rows, columns, count)
    order[i], work, optimal = p, 0, True
    if len(rows):
        flows = -a if given.get("maximize") else a
        linear = None
        if len(i):
            linear = flows[:, i][rows] @ b[:, p][columns].T
            linear = linear + flows[i][:, rows].T @ b[p][:, columns]
        free = flows[rows][:, rows], b[columns][:, columns]
        limits: Any = {name: given.get(name) for name in ("budget", "time_limit")}
        if limits["budget"] is limits["time_limit"] is None:
            limits["budget"] = LEAST_WORK + WORK_A_CELL * len(rows) ** 2
        rng: Any = given.get("rng")
        rng = rng.randint(2**31) if hasattr(rng, "randint") else rng  # RandomState, or np.random
        found = fm.solve(fm.Problem.from_qap(*free, linear), start=start, rng=rng, **limits)
        order[rows], work, optimal = columns[found.assignment], found.work, found.optimal
    total = float((a * b[order][:, order]).sum())
    result: Any = OptimizeResult()
    result.update(col_ind=order, fun=total, nit=work, optimal=optimal)
    return result


def _as_pairs(name: str, pairs: Any, count: int) -> Ints:
    """(2, m): the nodes of A, and of B."""
    array = np.empty((0, 2)) if pairs is None else np.atleast_2d(pairs)
    if array.shape[1:] != (2,):
        raise ValueError(f"{name} has shape {array.shape}; expected (m, 2).")
    for column in array.T:
        if not np.isin(column, np.arange(count)).all() or len(set(column)) < len(column):
            raise ValueError(f"{name} must hold nodes from 0 to {count - 1}, each at most once.")
    return array.T.astype(np.int64)


def _start(given: dict[str, Any], rows: Ints, columns: Ints, count: int) -> Ints | None:
    """Among the free `rows` and `columns`."""
    if given.get("partial_guess") is not None:
        i, p = _as_pairs("partial_guess", given["partial_guess"], count)
        start, places = np.full((2, count), -1)
        places[columns] = np.arange(len(columns))
        start[i] = places[p]
        return np.asarray(start[rows])
    first = given.get("P0", "barycenter")
    if isinstance(first, str):
        if first not in ("barycenter", "randomized"):
            raise ValueError(f"P0 is {first!r}; expected 'barycenter', 'randomized' or a matrix.")
        return None
    soft: Floats = as_floats("P0", first)
    if soft.shape != (len(rows),) * 2:
        raise ValueError(f"P0 has shape {soft.shape}; expected {(len(rows),) * 2}.")
    return linear_sum_assignment(soft, maximize=True)[1].astype(np.int64)
