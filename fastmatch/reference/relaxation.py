"""PRL: probabilistic relaxation labelling (equations 2 and 3 of the paper), in logarithms."""

from collections.abc import Iterator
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


def normalised(logs: Floats) -> Floats:
    """Each row sums to 1; but a node with no feasible label keeps beliefs of 0."""
    totals = log_sum_exp(logs, axis=1)
    return logs - np.where(np.isinf(totals), 0, totals)[:, None]


def relaxation(unary: Floats, pairwise: Pairwise) -> Iterator[tuple[Floats, float]]:
    """The log beliefs, at the start and after each update, with the most that a belief changed.

    b_i(a) is proportional to phi_i(a) * product over j of the sum over c of psi_ij(a, c) b_j(c).
    """
    logs = normalised(-unary)
    yield logs, np.inf
    tables = {edge: pairwise(*edge) for edge in combinations(range(len(unary)), 2)}
    while True:
        updated = -unary
        for (i, j), cost in tables.items():
            updated[i] += log_sum_exp(logs[j] - cost, axis=1)
            updated[j] += log_sum_exp(logs[i][:, None] - cost, axis=0)
        previous, logs = logs, normalised(updated)
        yield logs, float(abs(np.exp(logs) - np.exp(previous)).max())
