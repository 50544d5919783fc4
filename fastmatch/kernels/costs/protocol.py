"""What the dense kernels and the search ask of a problem's costs.

Each kind of problem is a named tuple with these methods, which kernels call through the functions
at the end. Numba compiles a kernel once for each kind that it meets, with the methods inlined.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from fastmatch.kernels.jit import generic
from fastmatch.model.inputs import Floats

BLOCK = 64
"""Rows are read this many entries at a time, and are padded to allow it."""
CENTRE, REACH, COUNT = range(3)


class Row(NamedTuple):
    """The scene as seen from one node: what `survey` fills."""

    labels: NDArray[np.uint32]
    costs: Floats
    attributes: Floats  # (k, n), kept while the centre stays the same
    held: Floats  # the CENTRE, REACH and COUNT of `attributes`


def new_row(n_scene: int, n_attributes: int) -> Row:
    size = n_scene + BLOCK
    return Row(
        np.empty(size, np.uint32),
        np.empty(size),
        np.empty((n_attributes, size)),
        np.array([-1.0, 0.0, 0.0]),
    )


class Costs(Protocol):
    """Pairwise costs. Callers rule out the labels that `clash` themselves."""

    def clash(self, a: int, b: int) -> bool:
        """Whether two nodes' labels are one scene node, where `cost` does not say so."""

    def edge(self, i: int, j: int) -> Any:
        """Whatever `cost` needs to know of template nodes i and j."""

    def cost(self, edge: Any, a: int, b: int) -> float:
        """The cost of the edge's nodes at a and b."""

    def survey(self, edge: Any, a: int, limit: float, row: Row) -> int:
        """Fill `row` with every b that costs less than `limit`, and maybe others; -> how many.

        Under an infinite limit these are all scene nodes, in order.
        """


class Geometry(Costs, Protocol):
    """Costs whose attributes are computed from coordinates."""

    def measure(self, a: int, start: int, stop: int, out: Floats, at: int) -> None:
        """Write the attributes of a with each of start:stop to the columns of `out` from `at`."""


clash = generic(Costs.clash)
edge_of = generic(Costs.edge)
cost_of = generic(Costs.cost)
survey = generic(Costs.survey)
measure = generic(Geometry.measure)
