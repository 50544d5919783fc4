"""SPDP: Viterbi's algorithm along one path through the template (section 3.2 of the paper).

Here and in the other references, `unary` is (T, S) and `pairwise(i, j)` is (S, S), both along the
order. They are minus the log of the paper's potentials, so its products are sums and its maxima
are minima.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Pairwise: TypeAlias = Callable[[int, int], Floats]


def recursion(unary: Floats, pairwise: Pairwise) -> tuple[Floats, Ints]:
    """delta_i(b) = min over a of delta_{i-1}(a) + psi(a, b) + phi_i(b); zeta_i(b) is that a."""
    delta, zeta = unary.copy(), np.zeros(unary.shape, np.int64)
    for i in range(1, len(unary)):
        arrivals = pairwise(i, i - 1) + delta[i - 1]
        zeta[i] = arrivals.argmin(axis=1)
        delta[i] += arrivals[np.arange(len(arrivals)), zeta[i]]
    return delta, zeta


def viterbi(unary: Floats, pairwise: Pairwise) -> tuple[Ints, float]:
    """The best labels and their energy."""
    delta, zeta = recursion(unary, pairwise)
    labels = np.full(len(unary), delta[-1].argmin())
    for i in range(len(unary) - 1, 0, -1):
        labels[i - 1] = zeta[i, labels[i]]
    return labels, float(delta[-1].min())


def min_marginals(unary: Floats, pairwise: Pairwise) -> Floats:
    """(T, S): the lowest energy with i at a, which is delta_i(a) plus the best way onwards."""
    delta, _ = recursion(unary, pairwise)
    onwards = np.zeros(unary.shape)
    for i in range(len(unary) - 1, 0, -1):
        onwards[i - 1] = (pairwise(i - 1, i) + (unary[i] + onwards[i])).min(axis=1)
    return delta + onwards
