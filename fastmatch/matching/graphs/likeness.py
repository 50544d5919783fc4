"""Profiles of the nodes of two whole networks, from whose likeness relaxation sets off."""

import math
from itertools import count
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fastmatch.kernels.graphs.null import N_CONTEXTS
from fastmatch.matching.graphs.null import contexts_of
from fastmatch.matching.graphs.query import Query
from fastmatch.model.graphs import Adjacency
from fastmatch.model.inputs import Floats

#: The nodes of highest degree, up to this many at once, are compared with each other in full.
N_COMPARED = 1500
#: The bins of a histogram in a profile.
N_BINS = 7
#: Likeness is halved at this many times the typical squared distance to the nearest profile.
TOLERANCE = 5.0
#: How far a blurred profile moves, in units of the tolerance.
BLUR = 2.0


class View(NamedTuple):
    """What goes into a profile. A `correction` of 1 suits edges or nodes that are lost evenly."""

    with_attributes: bool
    correction: float
    with_triangles: bool = False
    blur: int = 0  # unless 0, it seeds noise on the profiles, so that relaxation sets off elsewhere


FIRST_VIEW = View(True, 0.5)


class Likeness:
    """The views of one query."""

    def __init__(self, query: Query) -> None:
        self.query, self._blurs = query, count(1)
        self._views: dict[View, tuple[Floats, Floats]] = {}

    @property
    def other_views(self) -> list[View]:
        """A useless attribute may hide the likeness, and so may degrees that are unlike or even."""
        ours, theirs = self.query.template, self.query.pair.scene
        has_attributes = bool(ours.columns or ours.node_labels.any() or ours.arc_labels.any())
        ratio = (ours.degrees.mean() + 1) / (theirs.degrees.mean() + 1)
        views = [View(False, 0.5)] * has_attributes + [View(True, 1.0)] * bool(abs(ratio - 1) > 0.1)
        return [*views, View(True, 0.5, with_triangles=True)]

    def blurred(self) -> View:
        """A view that has not been taken yet."""
        return FIRST_VIEW._replace(blur=next(self._blurs))

    def is_regular(self, with_attributes: bool) -> bool:
        """Whether most nodes have the profile of another, as in a lattice."""
        profiles = self.profiles(FIRST_VIEW._replace(with_attributes=with_attributes))[0]
        hashes = profiles @ np.sqrt(np.arange(2, 2 + profiles.shape[1]))
        return 2 * len(np.unique(hashes.round(9))) < len(hashes)

    def profiles(self, view: View) -> tuple[Floats, Floats]:
        """Each side's profiles, in units of their tolerance."""
        query, sharp = self.query, view._replace(blur=0)
        if not query.whole:
            return np.zeros((query.n_template, 0)), np.zeros((query.n_scene, 0))
        if sharp not in self._views:
            blocks = _blocks(query.template, query.pair.scene, query.pair.directed, view)
            self._views[sharp] = _scaled(*np.split(np.hstack(blocks), [query.n_template]))
        ours, theirs = self._views[sharp]
        if view.blur:
            ours = np.random.default_rng(view.blur).normal(ours, BLUR / ours.shape[1] ** 0.5)
        return ours, theirs


def _scaled(ours: Floats, theirs: Floats) -> tuple[Floats, Floats]:
    """The tolerance follows from how near the hubs' profiles are to their nearest in the scene."""
    hubs = ours[np.argsort(-ours[:, 0])[:N_COMPARED][:: 1 + min(len(ours), N_COMPARED) // 64]]
    squares = (theirs**2).sum(axis=1) - 2 * hubs @ theirs.T
    nearest = np.median(squares.min(axis=1) + (hubs**2).sum(axis=1))
    unit = math.sqrt(TOLERANCE * max(nearest, 1e-3))
    return ours / unit, theirs / unit


def _blocks(template: Adjacency, scene: Adjacency, directed: bool, view: View) -> list[Floats]:
    """Features of the template's nodes and then the scene's, in blocks of like variance.

    They are the log degree, and the shares of a node's arcs that pass each quantile of the degree
    at the far end, that come in, that lie in triangles, that pass each quantile of a value, and
    that have each label. Degrees are divided by their side's mean, to the power `view.correction`.
    """
    sides, sizes = (template, scene), [len(template.node_labels), len(scene.node_labels)]
    scales = [max(side.degrees.mean(), 1) for side in sides]
    logs = [
        np.log(np.maximum(side.degrees, 1) / scale**view.correction)
        for side, scale in zip(sides, scales, strict=True)
    ]
    own, degrees = np.concatenate(logs), np.r_[template.degrees, scene.degrees]
    ends = np.r_[template.keys >> 1, sizes[0] + (scene.keys >> 1)]
    starts = np.r_[0, degrees.cumsum()]
    shares = np.repeat(1 / np.maximum(degrees, 1), degrees)
    over_ends = sparse.csr_array((shares, ends, starts), (len(own), len(own)))
    over_arcs = sparse.csr_array((shares, np.arange(len(ends)), starts), (len(own), len(ends)))
    blocks = [own[:, None], over_ends @ _thresholds(own, own[ends])]
    if directed:
        blocks.append(over_arcs @ (np.r_[template.keys, scene.keys][:, None] & 1))
    if view.with_triangles:
        contexts = np.concatenate([contexts_of(side) for side in sides])
        blocks.append(over_arcs @ (contexts[:, None] % N_CONTEXTS > np.arange(N_CONTEXTS - 1)))
        blocks.append(over_ends @ blocks[-1])
    on_nodes = [(side.node_values, side.node_labels) for side in sides]
    on_arcs = [(side.arc_values[side.first_rows], side.arc_labels) for side in sides]
    for over, both in ((over_ends, on_nodes), (over_arcs, on_arcs)) if view.with_attributes else ():
        values, labels = map(np.concatenate, zip(*both, strict=True))
        blocks += [over @ _thresholds(column, column) for column in values.T[:2]]
        if labels.any():
            blocks.append(over @ np.eye(N_BINS)[labels % N_BINS])
    return [
        block * min(block.shape[1], 4) ** 0.5 / max(math.sqrt(block.var(axis=0).sum()), 1e-9)
        for block in blocks
    ]


def _thresholds(values: Floats, population: Floats) -> Floats:
    """(n, N_BINS): how far each value has passed each quantile, from 0 to 1; 1/2 if unknown."""
    ranked = np.sort(population[population == population])
    if not len(ranked):
        return np.zeros((len(values), N_BINS))
    quantiles = ranked[(np.arange(1, 2 * N_BINS, 2) * len(ranked)) // (2 * N_BINS)]
    widths = np.maximum(np.gradient(quantiles), (quantiles[-1] - quantiles[0] or 1) / (4 * N_BINS))
    passed: Floats = np.nan_to_num((values[:, None] - quantiles) / (2 * widths)).clip(-0.5, 0.5)
    return passed + 0.5
