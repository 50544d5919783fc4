"""A matching problem: the costs of nodes and of pairs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from fastmatch.model.attributes import Attributes
from fastmatch.model.candidates import Candidates
from fastmatch.model.covariance import check_units, gaussian_costs, given_spread, spread_of
from fastmatch.model.graphs import read_scene, read_template
from fastmatch.model.inputs import (
    Floats,
    as_floats,
    as_points,
    as_segments,
    check_same_dims,
    check_same_units,
)
from fastmatch.model.limits import require_memory
from fastmatch.model.listing import from_lists, from_tables
from fastmatch.model.methods import as_assignment, as_order, band_of, check_method
from fastmatch.model.pairs.affinities import AffinityPairs, as_affinity, as_lists, is_mostly_zero
from fastmatch.model.pairs.attributes import AttributePairs, as_pair_attributes
from fastmatch.model.pairs.base import Pairs
from fastmatch.model.pairs.flows import as_square, flow_pairs, unary_costs
from fastmatch.model.pairs.geometry import PointPairs, SegmentPairs, lengths
from fastmatch.model.pairs.graphs import GraphPairs
from fastmatch.model.pairs.sparse import SparsePairs
from fastmatch.model.pairs.tables import TablePairs

if TYPE_CHECKING:
    from fastmatch.model.graphs import Network


class Problem:
    """The costs of placing T template nodes on S scene nodes. Build one with a ``from_`` method.

    An assignment's energy is the sum of its nodes' `unary` costs and, over the edges of a method's
    model, of its `pairwise` costs. Where costs are Gaussian, each is half the squared Mahalanobis
    distance between attributes, under the covariance of the scene's attributes unless one is given:
    a variance, a variance for each attribute, or a matrix. A problem copies its input.

    Examples
    --------
    >>> problem = Problem.from_points([[0, 0], [0, 3]], [[0, 0], [4, 0], [4, 3]], covariance=1)
    >>> round(problem.energy([0, 1]), 9)  # a distance of 4 for one of 3
    0.5
    """

    def __init__(self, pairs: Pairs, node_costs: Floats | None = None) -> None:
        for name, count in (("template", pairs.n_template), ("scene", pairs.n_scene)):
            if count == 0:
                raise ValueError(f"{name} has no nodes; expected at least 1.")
        self.pairs, self.node_costs = pairs, node_costs
        self.n_template, self.n_scene = pairs.n_template, pairs.n_scene
        self.candidates = pairs.candidates if isinstance(pairs, SparsePairs) else None
        self.prepared: dict[str, Any] = {}  # what solvers derive, kept for the next call

    @classmethod
    def from_points(
        cls, template: ArrayLike, scene: ArrayLike, *, covariance: ArrayLike | None = None
    ) -> Problem:
        """Points, (T, dims) and (S, dims), in any dimension. A pair's attribute is its distance."""
        check_same_units(template, scene)
        template, scene = as_points("template", template), as_points("scene", scene)
        check_same_dims(template, scene)
        return cls(PointPairs(template, scene, covariance))

    @classmethod
    def from_segments(
        cls,
        template: ArrayLike,
        scene: ArrayLike,
        *,
        covariance: ArrayLike | None = None,
        unary_covariance: ArrayLike | None = None,
    ) -> Problem:
        """Segments in the plane, (n, 2, 2) or (n, 4), with their ends in either order.

        A node's attribute is its length. A pair's are the angle (0 to 90 degrees) and the distances
        between the centres, the farthest ends and the nearest ends, in that order.
        """
        check_same_units(template, scene)
        template, scene = as_segments("template", template), as_segments("scene", scene)
        for name, side in (("template", template), ("scene", scene)):
            if side.shape[2] != 2:
                raise ValueError(f"{name} has shape {side.shape}; expected segments in the plane.")
        sides = lengths(template)[:, None], lengths(scene)[:, None]
        node_costs = _node_costs(*sides, unary_covariance, abs(scene).max(initial=0))
        return cls(SegmentPairs(template, scene, covariance), node_costs)

    @classmethod
    def from_attributes(
        cls,
        template_pairs: ArrayLike,
        scene_pairs: ArrayLike,
        *,
        template_nodes: ArrayLike | None = None,
        scene_nodes: ArrayLike | None = None,
        covariance: ArrayLike | None = None,
        unary_covariance: ArrayLike | None = None,
    ) -> Problem:
        """Any numeric attributes: (n, n) or (n, n, k) on pairs, and (n,) or (n, m) on nodes.

        The diagonal of the pair attributes is not used. They may be directed, with ``[i, j]``
        unlike ``[j, i]``; an edge then costs the mean of its two directions.
        """
        template = as_pair_attributes("template_pairs", template_pairs)
        scene = as_pair_attributes("scene_pairs", scene_pairs)
        _check_same_attributes("pairs", template, scene)
        if template_nodes is None and scene_nodes is None and unary_covariance is None:
            return cls(AttributePairs(template, scene, covariance))
        sides = (
            _as_node_attributes("template_nodes", template_nodes, len(template)),
            _as_node_attributes("scene_nodes", scene_nodes, len(scene)),
        )
        _check_same_attributes("nodes", *sides)
        node_costs = _node_costs(*sides, unary_covariance)
        return cls(AttributePairs(template, scene, covariance), node_costs)

    @classmethod
    def from_graphs(
        cls,
        template: Network,
        scene: Network,
        *,
        node_attrs: Attributes = None,
        edge_attrs: Attributes = None,
        induced: bool = False,
        missing_cost: float = 4.0,
        covariance: ArrayLike | None = None,
        unary_covariance: ArrayLike | None = None,
    ) -> Problem:
        """networkx graphs, directed or not, with nodes numbered as in ``list(graph)``.

        Numeric attributes have Gaussian costs; text and booleans must be equal. A template edge
        with no scene edge costs `missing_cost`, and so does an extra scene edge if `induced`.
        """
        whole = read_scene(scene, node_attrs, edge_attrs)
        part = read_template(template, whole)
        pairs = GraphPairs(part, whole, covariance, missing_cost, induced)
        wanted, seen = part.adjacency, whole.adjacency
        node_costs = _node_costs(wanted.node_values, seen.node_values, unary_covariance)
        node_costs[wanted.node_labels[:, None] != seen.node_labels] = np.inf
        return cls(pairs, node_costs + pairs.loop_costs())

    @classmethod
    def from_costs(
        cls,
        unary: ArrayLike,
        pairwise: Mapping[tuple[int, int], ArrayLike] | ArrayLike,
        unassigned: ArrayLike | None = None,
    ) -> Problem:
        """The caller's costs, of any sign, with +inf for forbidden.

        `unary` is (T, S). `pairwise` is ``{(i, j): (S, S)}``, where a pair left out costs nothing,
        or (T, T, S, S). An edge counts once: its table stands at ``(i, j)``, or transposed at
        ``(j, i)``, and the other of the two is absent, all zero or the same. `unassigned` is as in
        `from_sparse`.
        """
        node_costs = as_floats("unary", unary, allow_inf=True).copy()
        if node_costs.ndim != 2:
            raise ValueError(f"unary has shape {node_costs.shape}; expected (n_template, n_scene).")
        problem = cls(TablePairs(pairwise, *node_costs.shape), node_costs)
        if unassigned is None:
            return problem
        return cls(SparsePairs(from_tables(problem.pairs, node_costs, unassigned)))

    @classmethod
    def from_sparse(
        cls,
        shape: tuple[int, int],
        candidates: ArrayLike,
        unary: ArrayLike,
        edges: ArrayLike,
        pairwise: ArrayLike,
        unassigned: ArrayLike | None = None,
    ) -> Problem:
        """Costs on listed pairs only, of any sign, with +inf for forbidden.

        `shape` is (T, S). `candidates` (m, 2) are the template and scene nodes that may be matched,
        at the costs `unary` (m,). `edges` (e, 2) are rows of `candidates`, and `pairwise` (e,) is
        paid when both are chosen. An edge may come in either order, or twice, which adds; one
        between candidates that share a node never counts. `unassigned` is what a template node
        without a partner costs: a number, or (T,). None forbids it.
        """
        return cls(SparsePairs(from_lists(shape, candidates, unary, edges, pairwise, unassigned)))

    @classmethod
    def from_qap(cls, a: Any, b: Any, linear: ArrayLike | None = None) -> Problem:
        """Minimise the sum of ``a[i, j] * b[p[i], p[j]]`` and of ``linear[i, p[i]]``.

        `a` is (T, T) and `b` is (S, S), dense or sparse. If `b` is sparse, memory follows the
        entries. `linear` is (T, S), with +inf for forbidden.
        """
        flows, distances = as_square("a", a), as_square("b", b)
        return cls(flow_pairs(flows, distances), unary_costs(flows, distances, linear))

    @classmethod
    def from_affinity(cls, affinity: ArrayLike) -> Problem:
        """Maximise the sum of ``affinity[p[i], i, p[j], j]`` over all i and j.

        `affinity` is (S, T, S, T): the column-major matrix K of Lawler's form, reshaped. It may be
        asymmetric, and of any sign. The energy is minus that sum.
        """
        rewards = as_affinity(affinity)
        if rewards.size == 0:
            raise ValueError(f"affinity has shape {rewards.shape}; expected at least 1 node.")
        if is_mostly_zero(rewards):
            return cls(SparsePairs(as_lists(rewards)))
        pairs = AffinityPairs(rewards)
        return cls(pairs, pairs.unary)

    def listed(self) -> Candidates:
        """The costs as lists of candidates and of edges, which are built on first use."""
        if self.candidates is None and "listed" not in self.prepared:
            self.prepared["listed"] = from_tables(self.pairs, self.unary)
        return self.candidates or self.prepared["listed"]

    @property
    def unary(self) -> Floats:
        """(T, S), read-only: the cost of each template node at each scene node."""
        costs = 0.0 if self.node_costs is None else self.node_costs
        if self.candidates is not None:
            costs = self.candidates.table(self.candidates.unary, np.inf)
        return np.broadcast_to(costs, (self.n_template, self.n_scene))

    def pairwise(self, i: int, j: int) -> Floats:
        """(S, S): the cost of template nodes i and j at scene nodes a and b; inf where a = b."""
        if i == j or not (0 <= i < self.n_template and 0 <= j < self.n_template):
            raise ValueError(
                f"i and j are {i} and {j}; "
                f"expected two different template nodes from 0 to {self.n_template - 1}."
            )
        require_memory(48 * self.n_scene**2, "A table of all scene pairs", "Use energy instead.")
        table = self.pairs.table(i, j)
        if self.pairs.exclusive:
            np.fill_diagonal(table, np.inf)
        return table

    def energy(
        self, assignment: ArrayLike, method: str = "complete", *, order: ArrayLike | None = None
    ) -> float:
        """The energy of an assignment under a method's model, along `order` (0, 1, ... if None)."""
        check_method(method)
        labels = as_assignment("assignment", assignment, self.n_template, self.n_scene)
        nodes, band = np.arange(self.n_template), band_of(method, self.n_template)
        path = nodes if order is None else as_order(order, self.n_template)
        if self.candidates is not None:
            return self.candidates.energy(labels, path.argsort(), band)
        if labels.min() < 0:
            return np.inf
        return float(self.unary[nodes, labels].sum() + self.pairs.total(labels, path, band))

    def __repr__(self) -> str:
        return f"Problem({self.pairs.kind}, n_template={self.n_template}, n_scene={self.n_scene})"


def _as_node_attributes(name: str, values: object, count: int) -> Floats:
    if values is None:
        raise ValueError(f"{name} is missing; costs on nodes need attributes for both sides.")
    array = as_floats(name, values)
    if array.ndim not in {1, 2} or len(array) != count:
        raise ValueError(f"{name} has shape {array.shape}; expected ({count},) or ({count}, m).")
    return array if array.ndim == 2 else array[:, None]


def _check_same_attributes(suffix: str, template: Floats, scene: Floats) -> None:
    if template.shape[1] != scene.shape[1]:
        raise ValueError(
            f"template_{suffix} has {template.shape[1]} attributes and scene_{suffix} has "
            f"{scene.shape[1]}; expected the same on both sides."
        )


def _node_costs(
    template: Floats, scene: Floats, covariance: object, magnitude: float | None = None
) -> Floats:
    require_memory(24 * len(template) * len(scene), "The unary costs", "Use a smaller template.")
    check_units(template, scene)
    spread = given_spread("unary_covariance", covariance, scene.shape[1])
    return gaussian_costs(template, scene, spread or spread_of(scene.T, magnitude))
