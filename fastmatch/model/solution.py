"""What `solve` returns."""

from dataclasses import dataclass

import numpy as np

from fastmatch.model.inputs import Floats, Ints

TIE = 1e-13
"""Energies that differ by less than this part of the size of their terms count as tied."""


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """An assignment of the template's nodes, and what is known about it.

    Attributes
    ----------
    assignment : (T,) int array
        The scene node of each template node, or -1; all -1 when nothing feasible was found.
    energy : float
        Its energy under the method's model; inf when nothing feasible was found.
    optimal : bool
        Whether it is proven that no assignment has a lower energy under that model.
    lower_bound : float
        No assignment has a lower energy than this. It equals `energy` when `optimal`.
    method, backend : str
        The model, and the code that produced the answer.
    order : (T,) int array
        The order along which the band models join nodes.
    work : int
        The cost look-ups that the searches made; 0 if none ran.
    beliefs : (T, S) array or None
        For ``prl``: the final probability of each scene node, for each template node.
    iterations : int or None
        For ``prl``: the number of updates.
    converged : bool or None
        For ``prl``: whether the beliefs had stopped changing.
    """

    assignment: Ints
    energy: float
    optimal: bool
    lower_bound: float
    method: str
    backend: str
    order: Ints
    work: int = 0
    beliefs: Floats | None = None
    iterations: int | None = None
    converged: bool | None = None

    def __repr__(self) -> str:
        shown = np.array2string(self.assignment, separator=", ", threshold=30, max_line_width=999)
        bound = "" if self.optimal else f", lower_bound={self.lower_bound:.6g}"
        return (
            f"Solution(assignment={shown}, energy={self.energy:.6g}, "
            f"optimal={self.optimal}{bound}, method={self.method!r}, backend={self.backend!r})"
        )
