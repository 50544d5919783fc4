"""The caller's own tables of costs."""

from collections.abc import Iterable, Mapping
from itertools import permutations
from numbers import Integral
from typing import Any

import numpy as np

from fastmatch.model.inputs import Floats, Ints, as_floats, float_copy
from fastmatch.model.limits import require_memory
from fastmatch.model.pairs.base import Pairs


def _by_edge(pairwise: Any, n_template: int, n_scene: int) -> Mapping[tuple[int, int], Any]:
    if not isinstance(pairwise, Mapping):
        array = pairwise if isinstance(pairwise, np.ndarray) else float_copy("pairwise", pairwise)
        expected = (n_template, n_template, n_scene, n_scene)
        if array.shape != expected:
            raise ValueError(
                f"pairwise has shape {array.shape}; expected {expected}, or a dict of tables."
            )
        return {(i, j): array[i, j] for i, j in permutations(range(n_template), 2)}
    for key in pairwise:
        nodes = set(key) if isinstance(key, tuple) and len(key) == 2 else ()
        if len(nodes) != 2 or not all(
            isinstance(node, Integral) and 0 <= int(node) < n_template for node in nodes
        ):
            raise ValueError(
                f"pairwise has the key {key!r}; "
                f"expected (i, j), two different template nodes from 0 to {n_template - 1}."
            )
    return pairwise


def _table(given: Mapping[tuple[int, int], Any], i: int, j: int, n_scene: int) -> Floats:
    table = as_floats(f"pairwise[{i}, {j}]", given[i, j], allow_inf=True)
    if table.shape != (n_scene, n_scene):
        raise ValueError(
            f"pairwise[{i}, {j}] has shape {table.shape}; expected ({n_scene}, {n_scene})."
        )
    return table


def _edge_table(given: Mapping[tuple[int, int], Any], i: int, j: int, n_scene: int) -> Floats:
    """The one table of edge i < j, which may be given either way round, or both."""
    if (j, i) not in given:
        return _table(given, i, j, n_scene)
    backward = _table(given, j, i, n_scene).T
    forward = _table(given, i, j, n_scene) if (i, j) in given else backward
    if not forward.any():
        return backward
    if backward.any() and not (
        np.array_equal(forward, backward) or np.allclose(forward, backward, rtol=1e-9, atol=0)
    ):
        raise ValueError(
            f"pairwise[{j}, {i}] is not the transpose of pairwise[{i}, {j}]. An edge counts once: "
            "give one table for it (their sum, if both directions cost), and zeros for the other."
        )
    return forward


def slots_of(links: Ints, n_template: int) -> Ints:
    """At [i, j - i], the place of i < j among `links`, or -1. A long chain keeps it narrow."""
    first, second = links.T
    width = (second - first).max(initial=0) + 1
    advice = "Number the template so that linked nodes are close."
    require_memory(8 * n_template * width, "The index of the tables", advice)
    slots = np.full((n_template, width), -1)
    slots[first, second - first] = np.arange(len(links))
    return slots


class TablePairs(Pairs):
    """One (S, S) table for each linked pair i < j, at `tables[slots[i, j - i]]`."""

    kind = "tables"
    links: Ints

    def __init__(self, pairwise: object, n_template: int, n_scene: int) -> None:
        self.n_template, self.n_scene = n_template, n_scene
        given = _by_edge(pairwise, n_template, n_scene)
        edges = sorted({(min(edge), max(edge)) for edge in given})
        require_memory(
            8 * len(edges) * n_scene**2,
            f"A copy of {len(edges)} tables of {n_scene:,} x {n_scene:,} costs",
            "Give tables only for the pairs that have a cost.",
        )
        self.tables = np.empty((len(edges), n_scene, n_scene))
        for table, (i, j) in zip(self.tables, edges, strict=True):
            table[:] = _edge_table(given, i, j, n_scene)
        self.links = np.array(edges, np.int64).reshape(-1, 2)
        self.slots = slots_of(self.links, n_template)

    def cost(self, i: Ints | int, j: Ints | int, a: Ints, b: Ints) -> Floats:
        low, step, width = np.minimum(i, j), np.abs(np.subtract(j, i)), self.slots.shape[1]
        slot = self.slots[low, np.where(step < width, step, 0)]
        a, b = np.where(i < j, a, b), np.where(i < j, b, a)
        return np.where(slot >= 0, self.tables[slot, a, b] if len(self.tables) else a * 0.0, 0.0)

    def scene_traits(self) -> Iterable[Floats]:
        return (side for table in self.tables for side in (table, table.T))
