"""The quadratic assignment problem: a pair costs a flow times a distance."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from fastmatch.model.inputs import LARGEST, Floats, Ints, as_floats
from fastmatch.model.limits import require_memory
from fastmatch.model.pairs.base import Pairs

BYTES_A_CELL = 100
"""Of one matrix, while a problem is built and solved."""
LARGEST_ENTRY = LARGEST**0.5


def as_square(name: str, matrix: Any) -> Floats:
    """A dense copy of a dense or sparse matrix."""
    if hasattr(matrix, "toarray"):
        advice = "Align large networks with match_graphs, or list candidates for from_sparse."
        require_memory(BYTES_A_CELL * max(matrix.shape) ** 2, f"{name}, held dense,", advice)
        matrix = matrix.toarray()
    array = as_floats(name, matrix)
    if array.ndim != 2 or array.shape[0] != array.shape[1]:
        raise ValueError(f"{name} has shape {array.shape}; expected a square matrix.")
    if abs(array).max(initial=0) >= LARGEST_ENTRY:
        raise ValueError(
            f"{name} has {abs(array).max():g}; expected sizes below {LARGEST_ENTRY:g}."
        )
    require_memory(BYTES_A_CELL * array.size, f"{name}, with the search's tables,", "Use less.")
    return array.copy()


class FlowPairs(Pairs):
    """Both directions of a pair, as the sum over k of template[k, i, j] scene[k, a, b].

    One term does where either matrix is symmetric. The diagonals, which are unary, are 0.
    """

    kind = "qap"

    def __init__(self, flows: Floats, distances: Floats) -> None:
        self.n_template, self.n_scene = len(flows), len(distances)
        if np.array_equal(distances, distances.T):
            terms = [flows + flows.T], [distances]
        elif np.array_equal(flows, flows.T):
            terms = [flows], [distances + distances.T]
        else:
            terms = [flows, flows.T], [distances, distances.T]
        self.template, self.scene = (np.array(side, order="C") for side in terms)
        for matrix in (*self.template, *self.scene):
            np.fill_diagonal(matrix, 0.0)

    def cost(self, i: Ints | int, j: Ints | int, a: Ints, b: Ints) -> Floats:
        terms = zip(self.template, self.scene, strict=True)
        return np.asarray(sum(flows[i, j] * distances[a, b] for flows, distances in terms))

    def scene_traits(self) -> Iterable[Floats]:
        return self.scene

    def template_traits(self) -> Iterable[Floats]:
        return self.template
