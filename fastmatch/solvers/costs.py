"""A Problem's costs in the form that kernels read."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastmatch.kernels.costs.choices import ChoiceCosts
from fastmatch.kernels.costs.flows import Entries, FlowCosts, SparseFlowCosts
from fastmatch.kernels.costs.graphs import ArcLists, GraphCosts
from fastmatch.kernels.costs.points import PointCosts
from fastmatch.kernels.costs.protocol import Costs, Geometry, Row, new_row
from fastmatch.kernels.costs.queries import fill_table, pair_covariance, total_energy
from fastmatch.kernels.costs.segments import SegmentCosts
from fastmatch.kernels.costs.space import NO_TREE
from fastmatch.kernels.costs.tables import AffinityCosts, AttributeCosts, TableCosts
from fastmatch.model.candidates import Candidates, largest_size
from fastmatch.model.covariance import MAX_EXACT_NODES, Spread, covariance_nodes
from fastmatch.model.inputs import Floats, Ints
from fastmatch.model.pairs.affinities import AffinityPairs
from fastmatch.model.pairs.attributes import AttributePairs
from fastmatch.model.pairs.flows import FlowPairs, SparseFlowPairs
from fastmatch.model.pairs.geometry import PointPairs, SegmentPairs, headings, lengths
from fastmatch.model.pairs.graphs import GraphPairs
from fastmatch.model.pairs.sparse import ChoicePairs
from fastmatch.model.pairs.tables import TablePairs
from fastmatch.model.problem import Problem

NO_UNARY = np.empty((0, 0))


class Compiled(NamedTuple):
    costs: Costs
    unary: Floats  # (T, S), or NO_UNARY
    n_scene: int
    n_attributes: int  # that a Row must hold

    def row(self) -> Row:
        return new_row(self.n_scene, self.n_attributes)

    def tables(self, pairs: Ints, n_rows: int | None = None) -> Floats:
        """(n, S, S): the costs of (n, 2) template pairs, or the first `n_rows` rows of each."""
        tables, row = np.empty((len(pairs), n_rows or self.n_scene, self.n_scene)), self.row()
        for table, (i, j) in zip(tables, pairs.tolist(), strict=True):
            fill_table(self.costs, i, j, row, table, 0)
        return tables

    def energy(self, order: Ints, band: int, labels: Ints) -> float:
        return total_energy(self.costs, self.unary, order, band, labels)


def compiled(problem: Problem) -> Compiled:
    """Built on first use, and kept with the problem."""
    found: Compiled | None = problem.prepared.get("costs")
    if found is None:
        costs, n_attributes = _BUILDERS[type(problem.pairs)](problem.pairs)
        unary = NO_UNARY if problem.node_costs is None else problem.node_costs
        found = problem.prepared["costs"] = Compiled(costs, unary, problem.n_scene, n_attributes)
    return found


def _scene_covariance(raw: Any, n_attributes: int) -> Floats:
    if raw.scene.shape[1] > MAX_EXACT_NODES:
        raw = raw._replace(scene=raw.scene.take(covariance_nodes(raw.scene.shape[1]), axis=1))
    sample: Geometry = raw
    n_scene, covariance = raw.scene.shape[1], np.zeros((n_attributes, n_attributes))
    pair_covariance(sample, n_scene, np.empty((n_attributes, n_scene + 2)), covariance)
    return covariance


def _points(pairs: PointPairs) -> tuple[Costs, int]:
    dims = pairs.scene.shape[1]
    axes = (0,) * dims if dims <= 3 else np.empty(dims)
    sides = pairs.template.T.copy(), pairs.scene.T.copy()
    if pairs.given:
        weight = 0.5 / pairs.given.covariance.item()
    else:
        variance = _scene_covariance(PointCosts(*sides, axes, 1.0, NO_TREE), 1).item()
        weight = 0.5 / variance if variance > pairs.resolution() ** 2 else 0.0
    return PointCosts(*sides, axes, weight, NO_TREE), 1


def _segment_rows(segments: Floats) -> Floats:
    centres, halves = (segments[:, 1] + segments[:, 0]) / 2, (segments[:, 1] - segments[:, 0]) / 2
    return np.array([*centres.T, *halves.T, headings(segments), lengths(segments) > 0])


def _nested(matrix: Floats) -> Any:
    return tuple(map(tuple, matrix.tolist()))


def _segments(pairs: SegmentPairs) -> tuple[Costs, int]:
    sides = _segment_rows(pairs.template), _segment_rows(pairs.scene)
    raw = SegmentCosts(*sides, _nested(np.eye(4)), np.inf, NO_TREE)
    spread = pairs.given or Spread(_scene_covariance(raw, 4), pairs.resolution())
    whitening = spread.whitening()
    # If W'u is the centre distance's unit vector, a cost c keeps that distance within |u| sqrt(c).
    u = np.linalg.lstsq(whitening.T, np.eye(4)[1])[0]
    bounded = abs(whitening.T @ u - np.eye(4)[1]).max() < 1e-9
    give = math.sqrt(u @ u) * (1 + 1e-6) if bounded else np.inf
    return raw._replace(whitening=_nested(whitening), give=give), 4


def _attributes(pairs: AttributePairs) -> tuple[Costs, int]:
    return AttributeCosts(pairs.template, pairs.scene), 0


def _tables(pairs: TablePairs) -> tuple[Costs, int]:
    return TableCosts(pairs.tables, pairs.slots, np.zeros(len(pairs.tables))), 0


def _graphs(pairs: GraphPairs) -> tuple[Costs, int]:
    template, scene = (
        ArcLists(side.starts, side.keys, side.labels, side.values)
        for side in (pairs.template, pairs.scene)
    )
    return GraphCosts(template, scene, pairs.n_directions, pairs.missing_cost, pairs.extra_cost), 0


def _flows(pairs: FlowPairs) -> tuple[Costs, int]:
    return FlowCosts(pairs.template, pairs.scene, np.zeros(pairs.template.shape[1:])), 0


def _sparse_flows(pairs: SparseFlowPairs) -> tuple[Costs, int]:
    template, scene = (
        Entries(side.starts, side.columns, side.values) for side in (pairs.template, pairs.scene)
    )
    return SparseFlowCosts(template, scene, np.zeros(template.values.shape[1])), 0


def _affinities(pairs: AffinityPairs) -> tuple[Costs, int]:
    return AffinityCosts(pairs.costs, np.zeros_like(pairs.floors)), 0


def choices_of(listed: Candidates, n_labels: int = 0) -> ChoiceCosts:
    matrix, arcs = (listed.offsets, listed.others, listed.weights), listed.arcs
    floors = np.zeros(len(arcs.far))
    return ChoiceCosts(
        listed.starts, listed.labels, *matrix, arcs.starts, arcs.far, floors, n_labels
    )


def _choices(pairs: ChoicePairs) -> tuple[Costs, int]:
    return choices_of(pairs.candidates, pairs.n_scene), 0


def flow_values(costs: FlowCosts | SparseFlowCosts) -> tuple[Floats, Floats]:
    """The flows and the distances, each with a first axis for the terms."""
    if isinstance(costs, FlowCosts):
        return costs.template, costs.scene
    return costs.template.values, costs.scene.values


def largest_cost(problem: Problem, ceiling: float = math.inf) -> float:
    """About the largest finite size of the caller's own costs, or 1 if all are 0.

    The `ceiling` caps all costs but products of flows and distances, which are not stored.
    """
    costs, unary = compiled(problem).costs, compiled(problem).unary
    if isinstance(costs, FlowCosts | SparseFlowCosts):
        product = math.prod(max(side.max(), -side.min()) for side in flow_values(costs))
        return max(min(largest_size(unary, np.array([product])), ceiling), float(product))
    if isinstance(problem.pairs, AffinityPairs):
        return min(largest_size(unary, np.array([problem.pairs.largest])), ceiling)
    return min(largest_size(unary, cost_sizes(problem)), ceiling)


def cost_sizes(problem: Problem) -> Floats:
    """The sizes of the caller's own pairwise costs, or numbers that range as these do."""
    costs = compiled(problem).costs
    if isinstance(costs, FlowCosts | SparseFlowCosts):
        sides = (abs(side[side != 0]) for side in flow_values(costs))
        ranges = [np.quantile(side, np.linspace(0, 1, 9)) if len(side) else side for side in sides]
        return np.ravel(np.outer(ranges[0], ranges[1]))
    if isinstance(costs, TableCosts | ChoiceCosts):
        return abs(costs.tables if isinstance(costs, TableCosts) else costs.weights).ravel()
    if isinstance(costs, AffinityCosts):
        return abs(costs.costs).ravel()
    return np.array([costs.missing_cost] if isinstance(costs, GraphCosts) else [])


_BUILDERS: dict[type, Callable[[Any], tuple[Costs, int]]] = {
    PointPairs: _points,
    SegmentPairs: _segments,
    AttributePairs: _attributes,
    TablePairs: _tables,
    GraphPairs: _graphs,
    FlowPairs: _flows,
    SparseFlowPairs: _sparse_flows,
    AffinityPairs: _affinities,
    ChoicePairs: _choices,
}
