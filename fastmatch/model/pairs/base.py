"""What every kind of pairwise cost offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

import numpy as np

from fastmatch.model.inputs import Floats, Ints


class Pairs(ABC):
    """Pairwise costs, computed on demand."""

    kind: str
    n_template: int
    n_scene: int

    exclusive = True
    """Whether equal labels are one scene node, and so forbidden to the two ends of an edge."""

    links: Ints | None = None
    """(n, 2): the template pairs that carry a cost. None stands for all of them."""

    positions: Floats | None = None
    """(T, dims): where the template's nodes lie, if anywhere."""

    @abstractmethod
    def cost(self, i: Ints | int, j: Ints | int, a: Ints, b: Ints) -> Floats:
        """The cost of i at a with j at b; all four broadcast. The result is a new array."""

    def table(self, i: int, j: int) -> Floats:
        """(S, S): `cost` for every a and b."""
        nodes = np.arange(self.n_scene)
        return self.cost(i, j, nodes[:, None], nodes)

    def total(self, labels: Ints, path: Ints, band: int) -> float:
        """The costs of all pairs that are at most `band` apart along the `path`."""
        total = 0.0
        for step in range(1, band + 1):
            i, j = path[:-step], path[step:]
            a, b = labels[i], labels[j]
            total += np.where((a == b) & self.exclusive, np.inf, self.cost(i, j, a, b)).sum()
        return total

    def scene_traits(self) -> Iterable[Floats]:
        """Arrays with a row per scene node. Nodes equal in all of them are interchangeable."""
        return [np.arange(self.n_scene, dtype=float)]

    def template_traits(self) -> Iterable[Floats]:
        """As `scene_traits`, for the template."""
        return [np.arange(self.n_template, dtype=float)]
