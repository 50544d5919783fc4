"""The steps of a pass: where each level's candidates come from, and how much energy it may use."""

from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastmatch.kernels.search.state import STEP
from fastmatch.model.inputs import Ints

Steps: TypeAlias = NDArray[Any]


def make_steps(
    order: Ints, band: int, span: int, links: Ints | None, pace: float | None, has_unary: bool
) -> tuple[Steps, int]:
    """The steps, and the most lists that one level holds.

    Candidates are listed `span` levels at a time, or where only `links` (pairs of levels) have
    costs, from each level's first linked one. `pace` is how fast, against an even rate, a
    limited pass may use up the best energy; None lets it all be used at any level.
    """
    if links is None:
        steps, width = _all_linked(len(order), band, span, pace, has_unary)
        steps = steps.copy()
    else:
        steps, width = _outline(len(order), band, span, links, pace, has_unary)
    steps["node"] = order
    return steps, width


@lru_cache(maxsize=512)
def _all_linked(
    count: int, band: int, span: int, pace: float | None, has_unary: bool
) -> tuple[Steps, int]:
    return _outline(count, band, span, None, pace, has_unary)


def _outline(
    count: int, band: int, span: int, links: Ints | None, pace: float | None, has_unary: bool
) -> tuple[Steps, int]:
    steps, levels = np.zeros(count, STEP), np.arange(count)
    if links is None:
        anchors, n_edges = (levels - 1) // span * span, np.minimum(levels, band)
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
