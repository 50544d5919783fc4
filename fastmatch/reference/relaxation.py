"""PRL: probabilistic relaxation labelling (equations 2 and 3 of the paper), in logarithms."""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from fastmatch.reference.chain import Floats, Pairwise


def log_sum_exp(values: Floats, axis: int) -> Floats:
    """log of the sum of exp along an axis, without underflow."""
    peak = values.max(axis=axis, keepdims=True)
    peak[np.isinf(peak)] = 0
    with np.errstate(divide="ignore"):
        total: Floats = np.log(np.exp(values - peak).sum(axis=axis)) + peak.squeeze(axis)
    return total


def relaxation(unary: Floats, pairwise: Pairwise) -> Callable[[Floats], Floats]:
    """The update of log beliefs, before it is normalised.

    b_i(a) = phi_i(a) * product over j of the sum over c of psi_ij(a, c) b_j(c).
    """
    tables = {edge: pairwise(*edge) for edge in combinations(range(len(unary)), 2)}

    def update(log_beliefs: Floats) -> Floats:
        updated = -unary
        for (i, j), cost in tables.items():
            updated[i] += log_sum_exp(log_beliefs[j] - cost, axis=1)
            updated[j] += log_sum_exp(log_beliefs[i][:, None] - cost, axis=0)
        return updated

    return update
