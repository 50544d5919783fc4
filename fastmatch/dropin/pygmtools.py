"""pygmtools' two-graph solvers: an affinity matrix in, a matching matrix out."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

import fastmatch as fm
from fastmatch.model.inputs import Ints

__all__ = ["ipfp", "rrwm", "sm", "solve"]

TUNING = {"max_iter", "sk_iter", "alpha", "beta"}
BACKENDS = ("numpy", "pytorch", "paddle", "jittor", "tensorflow", "mindspore")
CONSTRUCTORS = {
    "paddle": "to_tensor",
    "jittor": "array",
    "tensorflow": "convert_to_tensor",
    "mindspore": "Tensor",
}
LEAST_WORK, WORK_A_DENSE_ENTRY, WORK_A_SPARSE_ENTRY, MOST_WORK = 2e6, 1, 15, 1e8
"""A problem's budget."""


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
) -> Any:
    """Maximise ``vec(X).T @ K @ vec(X)`` over matchings X that cover the smaller graph.

    `rrwm`, `ipfp` and `sm` are this function. It calls `fastmatch.solve` with a budget that grows
    with K, so the answer to a hard problem is not proven best.

    Parameters
    ----------
    K : (n1max * n2max, n1max * n2max) array or tensor, with or without a leading batch axis
        ``K[a * n1max + i, b * n1max + j]`` rewards matching i to a and j to b. Any sign; it need
        not be symmetric.
    n1, n2 : int or (batch,) array_like, optional
        The nodes in each graph, where fewer than `n1max` and `n2max`.
    n1max, n2max : int, optional
        The sizes to which K is padded; by default the largest of `n1` and of `n2`.
    x0, max_iter, sk_iter, alpha, beta
        Accepted and ignored: they tune pygmtools' iterations.
    backend : str, optional
        One of pygmtools'. It is not needed, since K tells.

    Returns
    -------
    (n1max, n2max) or (batch, n1max, n2max) array or tensor
        Zeros and ones, of K's library, device and floating-point type, with no gradient.

    Examples
    --------
    >>> solve(np.diag([1.0, 5.0, 4.0, 1.0]), 2, 2).tolist()
    [[0.0, 1.0], [1.0, 0.0]]
    """
    if unknown := sorted(set(named_tuning) - TUNING):
        raise TypeError(f"solve() got an unexpected keyword argument {unknown[0]!r}")
    if backend not in (None, *BACKENDS):
        raise ValueError(f"backend is {backend!r}; expected one of {', '.join(BACKENDS)}.")
    given, as_callers = _as_numpy(K)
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
            affinity = padded.reshape(n2max, n1max, n2max, n1max)[:a, :i, :a, :i]
            if i <= a:
                matching[np.arange(i), _best_partners(affinity)] = 1
            else:
                matching[_best_partners(affinity.transpose(1, 0, 3, 2)), np.arange(a)] = 1
    return as_callers(matchings if given.ndim == 3 else matchings[0])


rrwm = ipfp = sm = solve


def _sizes(name: str, sizes: Any, padded: Any, n_problems: int) -> tuple[list[int], int]:
    """One graph's size in each problem, and the size it is padded to."""
    if sizes is None and padded is None:
        raise ValueError(f"at least one of {name} and {name}max is required.")
    each = np.ravel(_as_numpy(padded if sizes is None else sizes)[0])
    largest = int(each.max(initial=0) if padded is None else padded)
    if len(each) not in (1, n_problems) or not np.isin(each, range(largest + 1)).all():
        raise ValueError(
            f"{name} is {each.tolist()}; expected a size from 0 to {largest} "
            f"for each of {n_problems} problems."
        )
    return np.resize(each, n_problems).astype(int).tolist(), largest


def _as_numpy(values: Any) -> tuple[NDArray[Any], Callable[[NDArray[Any]], Any]]:
    """The caller's array, and a way back to its type and device."""
    libraries = [kind.__module__.partition(".")[0] for kind in type(values).__mro__]
    if "torch" in libraries:
        tensor = values.detach().cpu()
        tensor = tensor.float() if tensor.element_size() < 4 else tensor  # NumPy has no bfloat16
        like = values if values.is_floating_point() else values.new_empty(0).double()
        return tensor.numpy(), like.new_tensor
    for library in CONSTRUCTORS.keys() & libraries:
        return values.numpy(), getattr(sys.modules[library], CONSTRUCTORS[library])
    if hasattr(values, "__array_namespace__"):
        back = partial(values.__array_namespace__().asarray, device=values.device)
        return np.asarray(values), back
    return np.asarray(values), np.asarray


def _best_partners(affinity: NDArray[Any]) -> Ints:
    """``affinity[a, i, b, j]`` rewards i at a with j at b, for i and j of the smaller graph."""
    problem = fm.Problem.from_affinity(affinity)
    if problem.candidates is None:
        work = WORK_A_DENSE_ENTRY * affinity.size
    else:
        work = WORK_A_SPARSE_ENTRY * len(problem.candidates.weights)
    return fm.solve(problem, budget=min(MOST_WORK, LEAST_WORK + work)).assignment
