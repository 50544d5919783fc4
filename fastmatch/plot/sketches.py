"""Points, segments and graphs reduced to one thing to draw: marks and lines in a plane."""

from collections.abc import Hashable, Mapping
from itertools import islice
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import orthogonal_procrustes

from fastmatch.extras import require
from fastmatch.model.inputs import (
    Floats,
    Ints,
    as_coordinates,
    as_floats,
    as_points,
    as_segments,
    as_sky,
    check_same_dims,
)
from fastmatch.model.transform import Transform

Positions: TypeAlias = Mapping[Hashable, ArrayLike]
Mask: TypeAlias = NDArray[np.bool_]

SURE = 0.9
N_LAID_OUT = 80
"""The most unmatched nodes of a scene graph that are drawn where the caller gives no positions."""


class Sketch(NamedTuple):
    """One side. Nodes that are left out are at NaN."""

    nodes: Floats  # (n, 2): points, centres of segments, or places of graph nodes
    lines: Floats  # (m, 2, 2): segments or edges
    owners: Ints  # (m, 2): the nodes that each line belongs to
    has_marks: bool = True

    def moved(self, factor: float, shift: Floats) -> "Sketch":
        return self._replace(nodes=self.nodes * factor + shift, lines=self.lines * factor + shift)

    def bounds(self) -> Floats:
        """The lower left and upper right corners."""
        corners = np.concatenate([self.nodes, self.lines.reshape(-1, 2)])
        corners = corners[~np.isnan(corners[:, 0])]
        return np.array([corners.min(0), corners.max(0)]) if len(corners) else np.zeros((2, 2))


class Picture(NamedTuple):
    template: Sketch  # where the caller has it
    placed: Sketch | None  # the template where the match puts it; None if it was not found
    scene: Sketch
    assignment: Ints
    has_axes: bool = False  # whether the plane is the caller's own x and y
    is_directed: bool = False
    caveat: str = ""  # what keeps the result from being the last word
    unsure: Mask | None = None  # the template's nodes whose pairs may well be wrong
    warp: Floats | None = None  # (lines, points, 2): a grid over the template, as it is moved

    def matched_lines(self) -> tuple[Mask, Mask]:
        """The template's lines that have a partner in the scene, and those partners."""
        wanted, present = (
            (owners if self.is_directed else np.sort(owners, axis=1)) @ [len(self.scene.nodes), 1]
            for owners in (self.assignment[self.template.owners], self.scene.owners)
        )
        return np.isin(wanted, present), np.isin(present, wanted)


def picture_of(template: Any, scene: Any, result: Any, positions: Positions | None) -> Picture:
    """`result` is a Match, a Solution or an assignment."""
    assignment = np.asarray(getattr(result, "assignment", result))
    transform = getattr(result, "transform", None)
    is_graph = hasattr(type(template), "edges")  # a data frame's columns are attributes too
    if not is_graph:
        scene, transform = _in_plane(scene, transform)
        template, scene = _shapes("template", template), _shapes("scene", scene)
    fits = assignment.shape == (len(template),) and assignment.dtype.kind in "iu"
    if not fits or assignment.max(initial=-1) >= len(scene):
        raise ValueError(
            f"result does not assign {len(template)} template nodes to {len(scene)} scene rows; "
            "pass the template and scene that were matched."
        )
    if is_graph:
        picture = _graph_picture(template, scene, assignment, positions)
    else:
        picture = _shape_picture(template, scene, assignment, transform)
    caveats = {
        "; ambiguous": getattr(result, "ambiguous", False),
        "; search cut short": not getattr(result, "finished", True),
    }
    caveat = "".join(text for text, holds in caveats.items() if holds)
    unsure = (assignment >= 0) & (np.asarray(getattr(result, "confidence", 1.0)) < SURE)
    return picture._replace(caveat=caveat, unsure=unsure)


def _in_plane(scene: Any, transform: Any) -> tuple[Any, Any]:
    """The sky is drawn as the camera sees it, where the template needs no moving."""
    places = getattr(scene, "__dict__", {}).get("places")  # a SkyScene's, and not a column
    places = as_sky("scene", scene) if places is None else places
    if getattr(transform, "model", "") != "sky":
        return scene if places is None else places, transform
    pixels, reach = transform.inverse(scene if places is None else places), 100 / transform.scale
    hidden = transform.centre + 2 * reach  # behind the camera
    return np.nan_to_num(pixels - hidden).clip(-3 * reach, 0) + hidden, Transform(np.eye(3))


def _warp(template: Floats, transform: Any) -> Floats | None:
    """A grid, moved, if the transform is more than a similarity."""
    if getattr(transform, "model", "rigid") in ("rigid", "similarity"):
        return None
    steps = np.stack(np.meshgrid(np.linspace(0, 1, 33), np.linspace(0, 1, 9)), -1)
    corners = template.reshape(-1, 2)
    grid = corners.min(0) + np.ptp(corners, axis=0) * np.concatenate([steps, steps[..., ::-1]])
    return np.asarray(transform(grid))


def _shape_picture(template: Any, scene: Any, assignment: Ints, transform: Any) -> Picture:
    check_same_dims(template, scene)
    placed = transform(template) if transform else _aligned(template, scene, assignment)
    if scene.shape[-1] > 2:
        return _projected_picture(template, placed, scene, assignment)
    placed_sketch = None if placed is None else _sketch(placed)
    sketches = _sketch(template), placed_sketch, _sketch(scene)
    return Picture(*sketches, assignment, has_axes=True, warp=_warp(template, transform))


def _shapes(name: str, values: Any) -> Floats:
    """(n, 1, dims) points or (n, 2, dims) segments."""
    if as_coordinates(name, values).shape[1:] not in {(), (1,), (2,), (3,)}:
        return as_segments(name, values)
    points = as_points(name, values)
    if points.shape[1] == 1:
        raise ValueError(f"{name} has one coordinate; a picture needs two or three.")
    return points[:, None]


def _aligned(template: Floats, scene: Floats, assignment: Ints) -> Floats | None:
    """The template, rigidly moved onto its partners, for results that have no transform."""
    matched = assignment >= 0
    if not matched.any():
        return None
    source, target = template[matched].mean(1), scene[assignment[matched]].mean(1)
    turn, _ = orthogonal_procrustes(source - source.mean(0), target - target.mean(0))
    return np.asarray((template - source.mean(0)) @ turn + target.mean(0))


def _sketch(shapes: Floats) -> Sketch:
    if shapes.shape[1] == 1:
        return Sketch(shapes[:, 0], np.empty((0, 2, 2)), np.empty((0, 2), np.int64))
    rows = np.arange(len(shapes))
    return Sketch(shapes.mean(1), shapes, np.column_stack([rows, rows]), has_marks=False)


def _projected_picture(
    template: Floats, placed: Floats | None, scene: Floats, assignment: Ints
) -> Picture:
    """Look along the direction in which the template is thinnest, and leave out the clutter that
    lies farther along it than the template is wide."""
    seen = template if placed is None else placed
    corners = seen.reshape(-1, seen.shape[-1])
    axes = np.linalg.eigh(np.cov(corners.T, bias=True))[1][:, ::-1]
    flat, scene_axes = _sketch(seen @ axes[:, :2]), scene @ axes
    if placed is None:
        return Picture(flat, None, _sketch(scene_axes[..., :2]), assignment)
    depth = abs(scene_axes.mean(1) - corners.mean(0) @ axes)[:, 2:].max(1)
    is_far = depth > np.ptp(corners @ axes[:, 0])
    is_far[assignment[assignment >= 0]] = False
    scene_axes[is_far] = np.nan
    return Picture(flat, flat, _sketch(scene_axes[..., :2]), assignment)


def _graph_picture(
    template: Any, scene: Any, assignment: Ints, positions: Positions | None
) -> Picture:
    nx = require("networkx", "graphs")
    scene_nodes = list(scene)
    partners = {
        node: scene_nodes[row] for node, row in zip(template, assignment, strict=True) if row >= 0
    }
    has_axes = positions is not None
    if positions is None:
        positions = _layout(nx, scene.subgraph(_surroundings(nx, scene, list(partners.values()))))
    elif unplaced := [node for node in partners.values() if node not in positions]:
        raise ValueError(f"positions lacks the scene node {unplaced[0]!r}.")
    places: Positions = {node: positions[partner] for node, partner in partners.items()}
    places = _placed_near(template, places) if places else _layout(nx, template)
    sketch = _graph_sketch(template, places)
    scene_sketch = _graph_sketch(scene, positions)
    placed = sketch if partners else None
    return Picture(sketch, placed, scene_sketch, assignment, has_axes, template.is_directed())


def _surroundings(nx: Any, graph: Any, nodes: list[Hashable]) -> list[Hashable]:
    """The nodes, and the nearest others."""
    if len(graph) <= len(nodes) + N_LAID_OUT:
        return list(graph)
    layers = nx.bfs_layers(graph.to_undirected(as_view=True), nodes or [next(iter(graph))])
    return list(islice((node for layer in layers for node in layer), len(nodes) + N_LAID_OUT))


def _layout(nx: Any, graph: Any) -> Positions:
    plain = nx.Graph(graph.edges())
    plain.add_nodes_from(graph)
    if 2 < len(plain) < 300 and nx.is_connected(plain):
        return dict(nx.kamada_kawai_layout(plain))
    return dict(nx.spring_layout(plain, seed=0))


def _placed_near(graph: Any, places: Positions) -> Positions:
    """Add the nodes that have no partner, each a little way from its matched neighbours."""
    known = as_floats("positions", list(places.values()))
    step = 0.1 * (np.ptp(known, axis=0).max() or 1)
    neighbours = graph.to_undirected(as_view=True)
    every = dict(places)
    for turn, node in enumerate(node for node in graph if node not in places):
        near = [places[other] for other in neighbours[node] if other in places]
        direction = np.array([np.cos(2.4 * turn), np.sin(2.4 * turn)])
        every[node] = np.mean(np.array(near) if near else known, axis=0) + step * direction
    return every


def _graph_sketch(graph: Any, positions: Positions) -> Sketch:
    nodes = np.array([positions.get(node, (np.nan, np.nan)) for node in graph], float)
    row = {node: k for k, node in enumerate(graph)}
    edges = [(row[u], row[v]) for u, v in graph.edges(list(positions)) if v in positions]
    owners = np.array(edges, np.int64).reshape(-1, 2)
    nodes = nodes.reshape(-1, 2)
    return Sketch(nodes, nodes[owners], owners)
