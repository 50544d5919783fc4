"""pygmtools' two-graph solvers: an affinity matrix in, a matching matrix out."""

from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

import fastmatch as fm
from fastmatch.dropin.ascent import climbed_matchings
from fastmatch.model.inputs import Ints

__all__ = ["ipfp", "rrwm", "sm", "solve"]

TUNING = {"max_iter", "sk_iter", "alpha", "beta"}
SEARCHED_UP_TO = 300
"""The side of the largest K that is worth copying into a `Problem` for an exact search."""
BUDGET = 2_000_000


def solve(
    K: ArrayLike,
    n1: ArrayLike | None = None,
    n2: ArrayLike | None = None,
    n1max: int | None = None,
    n2max: int | None = None,
    x0: object = None,
    *tuning: float,
    backend: str | None = None,
    **named_tuning: float,
) -> NDArray[Any]:
    """Maximise ``vec(X).T @ K @ vec(X)`` over matchings X that cover the smaller graph.

    `rrwm`, `ipfp` and `sm` are this function. A small problem goes to `fastmatch.solve` for its
    optimum. Otherwise the answer is the best of many local maxima, and is not proven best.

    Parameters
    ----------
    K : (n1max * n2max, n1max * n2max) array_like, with or without a leading batch axis
        ``K[a * n1max + i, b * n1max + j]`` rewards matching i to a and j to b. Any sign; it need
        not be symmetric.
    n1, n2 : int or (batch,) array_like, optional
        The nodes in each graph, where fewer than `n1max` and `n2max`.
    n1max, n2max : int, optional
        The sizes to which K is padded; by default the largest of `n1` and of `n2`.
    x0, max_iter, sk_iter, alpha, beta
        Accepted and ignored: they tune pygmtools' iterations.
    backend : {None, "numpy"}

    Returns
    -------
    (n1max, n2max) or (batch, n1max, n2max) ndarray
        Zeros and ones, in the floating-point type of K.

    Examples
    --------
    >>> solve(np.diag([1.0, 5.0, 4.0, 1.0]), 2, 2).tolist()
    [[0.0, 1.0], [1.0, 0.0]]
    """
    if unknown := sorted(set(named_tuning) - TUNING):
        raise TypeError(f"solve() got an unexpected keyword argument {unknown[0]!r}")
    if backend not in (None, "numpy"):
        raise ValueError(f"backend is {backend!r}; only 'numpy' is supported.")
    given = np.asarray(K)
    if given.ndim not in (2, 3) or given.dtype.kind not in "biuf":
        raise ValueError(f"K is {given.dtype} of shape {given.shape}; expected 2-D or 3-D numbers.")
    batch = given if given.ndim == 3 else given[None]
    rows, n1max = _sizes("n1", n1, n1max, len(batch))
    columns, n2max = _sizes("n2", n2, n2max, len(batch))
    if batch.shape[1:] != (n1max * n2max,) * 2:
        raise ValueError(f"K has shape {given.shape}; expected sides of {n1max} * {n2max}.")
    dtype = given.dtype if given.dtype.kind == "f" else np.float64
    matchings = np.zeros((len(batch), n1max, n2max), dtype)
    for padded, matching, i, a in zip(batch, matchings, rows, columns, strict=True):
        if i and a:
            affinity = padded.reshape(n2max, n1max, n2max, n1max)[:a, :i, :a, :i].reshape(a * i, -1)
            second, first = np.divmod(_best_matching(affinity, i, a), i)
            matching[first, second] = 1
    return matchings if given.ndim == 3 else matchings[0]


rrwm = ipfp = sm = solve


def _sizes(name: str, sizes: Any, padded: Any, n_problems: int) -> tuple[list[int], int]:
    """One graph's size in each problem, and the size it is padded to."""
    if sizes is None and padded is None:
        raise ValueError(f"at least one of {name} and {name}max is required.")
    each = np.ravel(padded if sizes is None else sizes)
    largest = int(each.max(initial=0) if padded is None else padded)
    if len(each) not in (1, n_problems) or not np.isin(each, range(largest + 1)).all():
        raise ValueError(
            f"{name} is {each.tolist()}; expected a size from 0 to {largest} "
            f"for each of {n_problems} problems."
        )
    return np.resize(each, n_problems).astype(int).tolist(), largest


def _best_matching(affinity: NDArray[Any], n1: int, n2: int) -> Ints:
    """The rows of the affinity matrix that the best matching found is made of."""
    affinity = affinity.astype(np.promote_types(affinity.dtype, np.float32), copy=False)
    if not np.isfinite(affinity @ np.ones(len(affinity), affinity.dtype)).all():
        raise ValueError("K has NaN or infinite entries; expected finite numbers.")
    pairs = np.arange(n1 * n2).reshape(n2, n1)
    pairs = np.ascontiguousarray(pairs.T if n1 <= n2 else pairs)
    found = []
    if len(affinity) <= SEARCHED_UP_TO:
        solution = fm.solve(_as_problem(affinity, pairs), budget=BUDGET)
        found.append(pairs[np.arange(len(pairs)), solution.assignment])
        if solution.optimal:
            return found[0]
    found += climbed_matchings(affinity, pairs)
    return max(found, key=lambda rows: affinity[np.ix_(rows, rows)].sum(dtype=np.float64))


def _as_problem(affinity: NDArray[Any], pairs: Ints) -> "fm.Problem":
    costs = -affinity[np.ix_(pairs.ravel(), pairs.ravel())].astype(np.float64)
    tables = (costs + costs.T).reshape(2 * pairs.shape)
    pairwise = {(i, j): tables[i, :, j] for i, j in combinations(range(len(pairs)), 2)}
    return fm.Problem.from_costs(costs.diagonal().reshape(pairs.shape), pairwise)
