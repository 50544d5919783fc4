"""A Problem made ready for the search: no negative costs, and a large scene sorted in space."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from fastmatch.kernels.costs.choices import ChoiceCosts
from fastmatch.kernels.costs.flows import FlowCosts, SparseFlowCosts
from fastmatch.kernels.costs.points import PointCosts
from fastmatch.kernels.costs.protocol import Costs
from fastmatch.kernels.costs.segments import SegmentCosts
from fastmatch.kernels.costs.space import SKIP, BoxTree, fit_boxes
from fastmatch.kernels.costs.tables import AffinityCosts, TableCosts
from fastmatch.model.inputs import Floats, Ints
from fastmatch.model.pairs.affinities import AffinityPairs
from fastmatch.model.pairs.flows import SparseFlowPairs
from fastmatch.model.pairs.sparse import ChoicePairs
from fastmatch.model.pairs.tables import TablePairs, slots_of
from fastmatch.model.problem import Problem
from fastmatch.solvers.costs import Compiled, compiled, flow_values

TREE_FROM = 1500
"""In a smaller scene, scanning every node is as quick as walking a tree."""
LEAF_SIZE = 48
NO_FLOORS = np.empty(0)


class Space(NamedTuple):
    arrays: Compiled  # its costs are the problem's, less each table's and each unary row's floor
    unary_floors: Floats
    scene_order: Ints | None  # the scene node that each label stands for; None: itself


def search_space(problem: Problem) -> Space:
    """Built on first use, and kept with the problem."""
    space: Space | None = problem.prepared.get("space")
    if space is None:
        space = problem.prepared["space"] = _build(problem)
    return space


def _floors(minima: Floats) -> Floats:
    return np.where(minima < np.inf, minima, 0.0)


def _off_diagonal(tables: Floats) -> Floats:
    """What assignments can use. Read as rows of S + 1, a table has its diagonal in one column."""
    count, n, _ = tables.shape
    return tables.reshape(count, n * n)[:, 1:].reshape(count, n - 1, n + 1)[:, :, :n]


def _flow_floors(costs: FlowCosts | SparseFlowCosts) -> Floats:
    """Each flow times the least distance, or the largest if it is negative."""
    floors, (template, scene) = np.zeros_like(costs.floors), flow_values(costs)
    scene = _off_diagonal(scene) if isinstance(costs, FlowCosts) and scene.shape[1] > 1 else scene
    for flows, distances in zip(template, scene, strict=True):
        floors += np.minimum(flows * distances.min(), flows * distances.max())
    return floors


def band_floors(problem: Problem, costs: Costs, order: Ints, band: int) -> Floats:
    """Terms that sum to what the search's `costs` lack of the problem's, over the model's edges."""
    if isinstance(costs, FlowCosts | AffinityCosts):
        rows = enumerate(order.tolist())
        return np.concatenate([costs.floors[i, order[k + 1 : k + 1 + band]] for k, i in rows])
    links, floors = _link_floors(problem, costs)
    return floors[abs(np.diff(order.argsort()[links], axis=1).ravel()) <= band]


def _link_floors(problem: Problem, costs: Costs) -> tuple[Ints, Floats]:
    """(n, 2) template pairs, and the floor of each."""
    if isinstance(problem.pairs, SparseFlowPairs) and isinstance(costs, SparseFlowCosts):
        links = problem.pairs.links
        return links, costs.floors[problem.pairs.template.find(*links.T)]
    if isinstance(problem.pairs, ChoicePairs):
        arcs = problem.pairs.candidates.arcs
        return np.column_stack([arcs.near, arcs.far]), arcs.floors / 2
    if isinstance(problem.pairs, TablePairs) and isinstance(costs, TableCosts):
        return problem.pairs.links, costs.floors
    return np.empty((0, 2), np.int64), NO_FLOORS


def _build(problem: Problem) -> Space:
    arrays = compiled(problem)
    costs, unary, scene_order = arrays.costs, arrays.unary, None
    floors = _floors(unary.min(axis=1)) if len(unary) else NO_FLOORS
    unary = unary - floors[:, None] if len(unary) else unary
    if isinstance(costs, TableCosts):
        least = _off_diagonal(costs.tables).min(axis=(1, 2), initial=np.inf)
        costs = costs._replace(floors=_floors(least))
    elif isinstance(problem.pairs, AffinityPairs) and isinstance(costs, AffinityCosts):
        costs = costs._replace(floors=problem.pairs.floors)
    elif isinstance(costs, FlowCosts | SparseFlowCosts):
        costs = costs._replace(floors=_flow_floors(costs))
    elif isinstance(problem.pairs, ChoicePairs) and isinstance(costs, ChoiceCosts):
        costs = costs._replace(floors=problem.pairs.candidates.arcs.floors)
    elif isinstance(costs, PointCosts | SegmentCosts) and arrays.n_scene >= TREE_FROM:
        dims = len(costs.axes) if isinstance(costs, PointCosts) else 2
        cells, scene_order = _cells(costs.scene[:dims].T)
        tree = BoxTree(cells, np.empty((len(cells), 2, dims)))
        costs = costs._replace(scene=costs.scene.take(scene_order, axis=1), tree=tree)
        fit_boxes(tree, costs.scene[:dims])
        unary = unary.take(scene_order, axis=1) if len(unary) else unary
    return Space(Compiled(costs, unary, arrays.n_scene, arrays.n_attributes), floors, scene_order)


def _cells(positions: Floats) -> tuple[Ints, Ints]:
    """SciPy's k-d tree as the cells of a Tree, and the order in which it holds the nodes."""
    from scipy.spatial import cKDTree  # slow to import, and small scenes do without

    tree = cKDTree(positions, LEAF_SIZE, compact_nodes=False)
    cells: list[list[int]] = []

    def add(node: Any) -> None:
        cell = [node.start_idx, node.end_idx, 0]
        cells.append(cell)
        if node.lesser is not None:
            add(node.lesser)
            add(node.greater)
        cell[SKIP] = len(cells)

    add(tree.tree)
    return np.array(cells, np.int64), tree.indices.astype(np.int64)


def tabulated(arrays: Compiled, n_template: int) -> Compiled:
    """The same costs, with a table for every pair."""
    links = np.column_stack(np.triu_indices(n_template, 1))
    tables = arrays.tables(links)
    return arrays._replace(
        costs=TableCosts(tables, slots_of(links, n_template), np.zeros(len(links)))
    )


def twin_classes(count: int, traits: Iterable[Floats]) -> Ints:
    """A number for each node, the same for those whose rows are equal in all `traits`."""
    classes, alike = np.zeros(count, np.int64), np.arange(count)
    for trait in traits:
        rows = trait.reshape(count, -1)
        for columns in (slice(0, 1), slice(None)):  # one column mostly settles it, and is cheap
            keys = np.column_stack([classes[alike], rows[alike, columns]])
            order = np.lexsort(keys.T)
            is_first = np.r_[True, (keys[order[1:]] != keys[order[:-1]]).any(axis=1)]
            classes[alike[order]] = classes.max() + is_first.cumsum()
            alike = alike[order[~(is_first & np.r_[is_first[1:], True])]]
            if len(alike) == 0:
                return classes
    return classes


def previous_twins(classes: Ints) -> Ints:
    """For each place, the nearest earlier one of the same class, or -1."""
    order, previous = classes.argsort(kind="stable"), np.full(len(classes), -1)
    same = classes[order[1:]] == classes[order[:-1]]
    previous[order[1:][same]] = order[:-1][same]
    return previous
