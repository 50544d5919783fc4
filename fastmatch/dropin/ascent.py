"""Good matchings under a dense affinity matrix, found without copying it into cost tables.

Each start is a soft matching, which climbs by Frank-Wolfe steps (Leordeanu, Hebert and Sukthankar's
IPFP). A step moves towards a one-to-one matching, so its gradient is a sum of a few rows of the
matrix, and only the starts need products with all of it.
"""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from fastmatch.model.inputs import Ints

Array: TypeAlias = NDArray[Any]

N_STARTS = 80
N_STEPS = 50
N_ANCHORED_STEPS = 12
"""A start near a good matching reaches it soon, so many short climbs beat a few long ones."""
N_PROBED = 32
SHARPNESS = 3


def climbed_matchings(affinity: Array, pairs: Ints) -> Iterator[Ints]:
    """A local maximum from each start, as rows of `affinity`.

    ``pairs[i, a]`` is the row for matching node i of the smaller graph to node a of the larger.
    """
    affinity = _symmetric(affinity)
    uniform = np.full(len(affinity), 1 / pairs.shape[1], affinity.dtype)
    gradient = uniform @ affinity
    starts = _anchored_starts(affinity, pairs, gradient)
    yield _climb(affinity, pairs, uniform, gradient, N_STEPS)
    for start, gradient in zip(starts, starts @ affinity, strict=True):
        yield _climb(affinity, pairs, start, gradient, N_ANCHORED_STEPS)


def _symmetric(affinity: Array) -> Array:
    """Only the steering relies on symmetry, so a few rows are evidence enough of it."""
    rows = np.linspace(0, len(affinity) - 1, N_PROBED).astype(int)
    is_symmetric = np.allclose(affinity[rows], affinity[:, rows].T, rtol=1e-3, atol=0)
    return affinity if is_symmetric else affinity + affinity.T


def _anchored_starts(affinity: Array, pairs: Ints, gradient: Array) -> Array:
    """Each start holds one promising pair, and spreads the other nodes over what agrees with it."""
    support = _from_0_to_1(gradient)
    promise = _from_0_to_1(support * _from_0_to_1(support**SHARPNESS @ affinity))
    ranked = np.take_along_axis(pairs, np.argsort(-promise[pairs], kind="stable"), axis=1)
    anchors = ranked.T.ravel()[:N_STARTS]
    starts: Array = _from_0_to_1(affinity[anchors]) * promise**SHARPNESS + np.float32(1e-9)
    starts[np.arange(len(anchors)), anchors] = pairs.size
    starts[:, pairs] /= starts[:, pairs].sum(axis=2, keepdims=True)
    return starts


def _from_0_to_1(values: Array) -> Array:
    return np.asarray((values - values.min()) / (np.ptp(values) or 1))


def _climb(affinity: Array, pairs: Ints, soft: Array, gradient: Array, n_steps: int) -> Ints:
    """The best matching met on the way up from `soft`, where `gradient` is affinity @ soft."""
    best, highest = pairs.diagonal(), -np.inf
    for _ in range(n_steps):
        matching = pairs[linear_sum_assignment(gradient[pairs], maximize=True)]
        pull = affinity[matching].sum(axis=0)
        here = float(soft @ gradient)
        between, there = sum(gradient[matching].tolist()), sum(pull[matching].tolist())
        if there > highest:
            best, highest = matching, there
        # The score along the step is here + 2 * slope * t + curvature * t**2.
        slope, curvature = between - here, there - 2 * between + here
        if abs(slope) <= 1e-5 * abs(here):
            break
        step = min(1.0, -slope / curvature) if curvature < 0 < slope else 1.0
        soft *= 1 - step
        soft[matching] += step
        gradient = pull if step == 1 else gradient + step * (pull - gradient)
    return best
