"""The complete model (equation 1 of the paper), by trying every one-to-one assignment."""

import numpy as np

from fastmatch.reference.chain import Floats, Ints, Pairwise


def exhaustive(unary: Floats, pairwise: Pairwise) -> tuple[Ints, float]:
    """The best labels and their energy, from the list of all S! / (S - T)! assignments."""
    labels, energy = np.empty((1, 0), np.int64), np.zeros(1)
    for j, costs in enumerate(unary):
        extended = energy[:, None] + costs
        for i in range(j):
            extended += pairwise(i, j)[labels[:, i]]
        rows, label = np.nonzero(np.isfinite(extended))
        labels, energy = np.column_stack([labels[rows], label]), extended[rows, label]
    if len(energy) == 0:
        return np.zeros(len(unary), np.int64), np.inf
    return labels[energy.argmin()], float(energy.min())
