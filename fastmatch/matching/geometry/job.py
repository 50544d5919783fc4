"""The two sides of a call as the kernels read them, and the way back to the caller's rows."""

from functools import cached_property

import numpy as np

from fastmatch.kernels.geometry.association import Pairing, weigh_features
from fastmatch.kernels.geometry.putative import N_VERIFYING, Putative
from fastmatch.kernels.geometry.vectors import Rows
from fastmatch.matching.geometry.side import Side
from fastmatch.model.inputs import Floats, Ints

FEATURE_PAIRS = 10**7
"""About this many pairs of nodes are compared, to learn how alike the features are by chance."""
NO_ROWS = np.empty(0, np.int32)


class Job:
    """`known` and `candidates` are (m, 2) in the caller's rows, or None.

    With candidates, the nodes that are in none are left out, so their number costs nothing.
    Here, `known` is in the rows of the indexes, and `owners` has each candidate's template row.
    """

    def __init__(
        self, template: Side, scene: Side, known: Ints | None, candidates: Ints | None
    ) -> None:
        self.n_template, self.segments, self.sky = template.count, scene.segments, scene.sky
        self._used: list[Ints] | None = None
        listed = known if candidates is None else candidates
        if candidates is not None:
            self._used = [np.unique(column, return_counts=True)[0] for column in candidates.T]
            template, scene = template.subset(self._used[0]), scene.subset(self._used[1])
        own, other = self.template, self.scene = template.index(), scene.index()
        sides = own.nodes(other.codebook, template.columns), other.nodes(other.codebook, {})
        weights, self.feature_gain = np.empty(own.count), 0.0
        weights.fill(1.0)
        if other.codebook:
            stride = 1 + other.count // max(256, FEATURE_PAIRS // own.count)
            weigh_features(sides[0].features, sides[1].features, stride, weights)
            self.feature_gain = float(np.log(weights).mean())
        starts, partners, self.owners = np.zeros(own.count + 1, np.int32), NO_ROWS, NO_ROWS
        if listed is not None:
            pairs = self._inside(listed)
            owners, partners = pairs[pairs[:, 0].argsort(kind="stable")].T.copy()
            counts = np.bincount(owners, minlength=own.count)
            starts[1:] = counts.cumsum()
            # By chance, a listed partner is any scene node; one of a node's k is to be right.
            weights[owners] *= other.count / counts[owners]
            self.owners = NO_ROWS if candidates is None else owners
        self.known = None if known is None else self._inside(known)
        self.pairing = Pairing(*sides, weights, starts, partners)

    @cached_property
    def putative(self) -> Putative:
        own, other, count = self.template, self.scene, len(self.owners)
        places = np.empty((7, count), np.float32)
        places[:3] = own.tree.points[self.owners].T
        places[3:6] = other.tree.points[self.pairing.listed].T
        buffers = np.empty(N_VERIFYING + 1, np.int32), np.empty((8, N_VERIFYING), np.float32)
        return Putative(self.owners, places[:6], (own.radius, other.radius), places[6], *buffers)

    def _inside(self, pairs: Ints) -> Rows:
        nodes, partners = pairs.T
        if self._used:
            nodes, partners = (
                self._used[0].searchsorted(nodes),
                self._used[1].searchsorted(partners),
            )
        return np.column_stack([self.template.rows[nodes], self.scene.rows[partners]]).astype("i4")

    def outside(self, assignment: Rows, confidence: Floats) -> tuple[Ints, Floats]:
        """An assignment and its confidence, in the caller's rows."""
        rows = self.template.rows
        partners, confidence = self.scene.order.take(assignment.take(rows)), confidence.take(rows)
        if not self._used:
            return partners.astype(np.intp), confidence
        out, sure = np.full(self.n_template, -1), np.zeros(self.n_template)
        out[self._used[0]], sure[self._used[0]] = np.append(self._used[1], -1)[partners], confidence
        return out, sure
