"""How a scene's numeric attributes are distributed, and so how much an equal value says."""

import math

import numpy as np

from fastmatch.kernels.graphs.chance import fill_peaks
from fastmatch.model.inputs import Floats, Ints

#: Correlations are measured on about this many rows.
N_ROWS = 1000
#: Values this close to a grid, in its steps, are taken to be on it.
SNAP = 0.35
#: Values that differ by this share are one value, in single and in double precision.
ROUNDING = 2.0**-23


class Values:
    """The numeric columns of a scene's nodes, or of its arcs, where each edge has 2 `copies`.

    `neighbours` is (2, n): a sample of the pairs of rows that touch in the graph.
    """

    def __init__(self, values: Floats, copies: int, neighbours: Ints) -> None:
        self.ranked = np.sort(values.T.copy(), axis=1)
        self.spread = np.array([_spread(column) for column in self.ranked])
        self.grain = np.array([_grains(column, copies) for column in self.ranked])
        self.share = _independent_share(values[:: 1 + len(values) // N_ROWS])
        self.foretold = np.array(list(map(_foretold, self.ranked, values[neighbours].T)))

    def peaks(self, values: Floats, noise: Floats) -> Floats:
        """The gain of each of a template's values, were it matched exactly."""
        peaks = np.zeros(values.shape)
        if values.size and self.ranked.size:
            fill_peaks(values, self.ranked, noise, self.grain, peaks)
            peaks = np.maximum(peaks - self.foretold, 0.0)
        return peaks

    def snapped(self, values: Floats, noise: Floats) -> Floats:
        """A template's values, with each column that plainly lies on the scene's grid put on it."""
        snapped = values.copy()
        for column, ranked in enumerate(self.ranked if self.ranked.size else ()):
            step = self.grain[column, 0]
            rounding = np.minimum(ROUNDING * abs(values[:, column]), self.grain[column, 1] / 2 or 1)
            reach = np.maximum(np.fmin(SNAP * step, 4 * noise[column]), rounding)
            nearest = ranked.take(ranked.searchsorted(values[:, column] - reach), mode="clip")
            if (abs(nearest - values[:, column]) <= reach).all():
                snapped[:, column] = nearest
        return snapped


def _foretold(ranked: Floats, pairs: Floats) -> float:
    """How much a value says about its neighbours', as where they are positions or smooth.

    It is the log of how much closer in rank neighbours are than strangers.
    """
    if len(pairs) < 8:
        return 0.0
    first, second = ranked.searchsorted(pairs.T)
    strangers = abs(first - np.roll(second, len(second) // 2)).mean()
    ratio = (strangers + 0.5) / (abs(first - second).mean() + 0.5)
    return max(1.2 * math.log(ratio) - 2.5 / math.sqrt(len(pairs)), 0.0)


def _spread(ranked: Floats) -> float:
    """A standard deviation that long tails do not inflate, and that is never 0."""
    if not len(ranked):
        return 1.0
    quartiles = (ranked[3 * len(ranked) // 4] - ranked[len(ranked) // 4]) / 1.35
    return float(quartiles or ranked.std() or abs(ranked[0]) or 1.0)


def _grains(ranked: Floats, copies: int) -> tuple[float, float]:
    """The step to which values are rounded, where repeats among them show it; and in any case."""
    steps = np.diff(ranked)
    steps = steps[steps > 0]
    step = float(steps.min()) if len(steps) else 0.0
    return step * (copies * (len(steps) + 1) < 0.9 * len(ranked)), step


def _independent_share(values: Floats) -> float:
    """1 for uncorrelated columns; 1 / k for k copies of one."""
    if values.shape[1] < 2 or len(values) < 2:
        return 1.0
    centred = values - values.mean(axis=0)
    norms = np.linalg.norm(centred, axis=0)
    unit = centred[:, norms > 0] / norms[norms > 0]
    count = unit.shape[1]
    by_chance = count * (count - 1) / (len(values) - 1)
    return float(count / max(np.square(unit.T @ unit).sum() - by_chance, count)) if count else 1.0
