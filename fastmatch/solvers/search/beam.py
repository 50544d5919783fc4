"""A breadth-first pass along a band, which is exact when it is wide enough."""

from collections.abc import Iterator

import numpy as np

from fastmatch.kernels.search.layers import ARRIVAL, PROGRESS, Layer, NextLayer, extend
from fastmatch.kernels.search.state import PassPlan
from fastmatch.model.solution import TIE
from fastmatch.solvers.costs import Compiled
from fastmatch.solvers.job import Map
from fastmatch.solvers.search.passes import Best

SORT_WORK = 12
"""Look-ups' worth of time that it takes to put one state in its place."""
LEVEL_WORK = 10_000


class Beam:
    """Keeps up to twice `width` states a level, the cheapest, and none dearer than `best`.

    Where noise is high, a depth-first pass reaches a state again and again by ever cheaper ways.
    This one expands each state once, so it is never worse than polynomial.
    """

    def __init__(self, arrays: Compiled, plan: PassPlan, best: Best, width: int) -> None:
        self.arrays, self.plan, self.best, self.width = arrays, plan, best, width
        self.over, self.quota = False, 0
        self.lowest_dropped = np.inf  # a bound on all that was dropped for want of width
        self.slices = self._run()

    @property
    def proves(self) -> bool:
        return self.over and self.lowest_dropped >= self.best.energy

    def advance(self, arrays: Compiled, quota: int, each: Map) -> int:
        self.arrays, self.quota = arrays, quota
        for work in self.slices:
            self.quota -= work
            if self.quota <= 0:
                break
        else:
            self.over = True
        return quota - self.quota

    def _run(self) -> Iterator[int]:
        """Yields the work of each step."""
        (_, unary, n_scene, _), band = self.arrays, self.plan.band
        nodes = self.plan.steps["node"].copy()
        growth = NextLayer(
            np.zeros(1, PROGRESS),
            np.full(n_scene, np.array((np.inf, 0, 0), ARRIVAL)),
            np.empty(n_scene + 1, np.int64),
            np.empty(2 * self.width + n_scene + 1, ARRIVAL),
            self.arrays.row(),
        )
        windows = np.arange(n_scene, dtype=np.int32)[:, None]
        energies, history = (unary[nodes[0]] if len(unary) else np.zeros(n_scene)), []
        for k in range(1, len(nodes)):
            layer = Layer(windows, energies, nodes[max(0, k - band) : k + 1], k >= band)
            yield from self._grow(layer, growth, self.plan.steps["rest"][k])
            states = growth.out[: growth.progress["n_out"].item()]
            if len(states) == 0:
                return
            windows = np.column_stack(
                [windows[states["parent"], int(k >= band) :], states["label"]]
            )
            keys = windows[:, 1:] @ n_scene ** np.arange(windows.shape[1] - 1)
            order = keys.argsort(kind="stable")
            windows, energies = windows[order], states["energy"][order]
            history.append((states["parent"][order], states["label"][order]))
            yield SORT_WORK * len(states) + LEVEL_WORK
        labels = np.full(len(nodes), energies.argmin())
        for k, (parents, own) in reversed(list(enumerate(history))):
            labels[k : k + 2] = parents[labels[k + 1]], own[labels[k + 1]]
        self.best.offer(float(energies.min()), labels)

    def _grow(self, layer: Layer, growth: NextLayer, rest: float) -> Iterator[int]:
        growth.progress[0], cutoff = (0, 0, 0), np.inf
        while growth.progress["state"] < len(layer.energies):
            limit = min(cutoff, self.best.energy * (1 - TIE) - rest) if rest < np.inf else 0.0
            yield extend(self.arrays.costs, self.arrays.unary, layer, growth, limit, self.quota)
            states = growth.out[: growth.progress["n_out"].item()]
            if len(states) > 2 * self.width:
                order = states["energy"].argpartition(self.width)
                cutoff = float(states["energy"][order[self.width]])
                self.lowest_dropped = min(self.lowest_dropped, cutoff + rest)
                states[: self.width] = states[order[: self.width]]
                growth.progress["n_out"] = self.width
                yield SORT_WORK * len(states) // 2
