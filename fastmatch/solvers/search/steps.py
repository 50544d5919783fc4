"""The steps of a pass: where each level's candidates come from, and how much energy it may use."""

from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastmatch.kernels.search.state import STEP
from fastmatch.model.inputs import Ints

Steps: TypeAlias = NDArray[Any]


PRETEST_LEVELS, PRETEST_DEPTH = 5, 2
"""With a pre-test, a root lists only this many levels, and the others wait for this depth."""


class PassShape(NamedTuple):
    band: int
    span: int  # how many levels' candidates are listed at a time
    pace: float | None  # how fast, against an even rate, the best energy may be used up
    has_unary: bool
    pretests: bool  # worth it in a large scene, where nearly all roots fail within a few levels


def make_steps(order: Ints, links: Ints | None, shape: PassShape) -> tuple[Steps, int]:
    """The steps, and the most lists that one level holds.

    Where only `links` (pairs of levels) have costs, a level's candidates are listed from its first
    linked one. With no `pace`, all of the best energy may be used at any level.
    """
    if links is None:
        steps, width = _all_linked(len(order), shape)
        steps = steps.copy()
    else:
        steps, width = _outline(len(order), links, shape)
    steps["node"] = order
    return steps, width


@lru_cache(maxsize=512)
def _all_linked(count: int, shape: PassShape) -> tuple[Steps, int]:
    return _outline(count, None, shape)


def _outline(count: int, links: Ints | None, shape: PassShape) -> tuple[Steps, int]:
    band, span, pace, has_unary, pretests = shape
    steps, levels = np.zeros(count, STEP), np.arange(count)
    if links is None:
        anchors, n_edges = (levels - 1) // span * span, np.minimum(levels, band)
        if pretests:
            anchors[PRETEST_LEVELS + 1 : span + 1] = PRETEST_DEPTH
    else:
        anchors, n_edges = levels - 1, np.bincount(links[:, 1], minlength=count)
        np.minimum.at(anchors, links[:, 1], links[:, 0])
    horizons = levels.copy()
    np.maximum.at(horizons, anchors[1:], levels[1:])
    steps["anchor"], steps["horizon"] = anchors, np.maximum.accumulate(horizons)
    steps["twin"], steps["share"] = -1, 1.0
    if pace is not None and count > 1:
        terms = (n_edges + has_unary).cumsum()
        done = terms.clip(min=max(terms[1], 1)) / max(terms[-1], 1)
        steps["share"] = np.minimum(1.0, done * (pace + max(0.0, 1 - pace) * done))
        steps["share"][-1] = 1.0
    return steps, max(1, int((steps["horizon"] - levels).max()))


def links_by_level(links: Ints, order: Ints, band: int) -> Ints:
    """Those of the template's links that join two of `order` within the band, as levels i < j."""
    level_of = np.full(max(order.max(), links.max(initial=0)) + 1, -1)
    level_of[order] = np.arange(len(order))
    levels = np.sort(level_of[links], axis=1)
    kept: Ints = levels[(levels[:, 0] >= 0) & (levels[:, 1] - levels[:, 0] <= band)]
    return kept
