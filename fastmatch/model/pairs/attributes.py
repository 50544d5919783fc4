"""Gaussian costs on the caller's own pair attributes."""

from collections.abc import Iterable

import numpy as np

from fastmatch.model.covariance import check_units, covariance_nodes, given_spread, spread_of
from fastmatch.model.inputs import Floats, Ints, as_floats, float_copy
from fastmatch.model.limits import require_memory
from fastmatch.model.pairs.base import Pairs
from fastmatch.model.pairs.geometry import squared_distance


def as_pair_attributes(name: str, values: object) -> Floats:
    """(n, k, n), from (n, n) or (n, n, k)."""
    array = float_copy(name, values)
    if array.ndim not in {2, 3} or array.shape[0] != array.shape[1] or 0 in array.shape[2:]:
        raise ValueError(f"{name} has shape {array.shape}; expected (n, n) or (n, n, k).")
    array[np.diag_indices(len(array))] = 0.0  # not used, and often NaN or inf
    return np.atleast_3d(as_floats(name, array)).transpose(0, 2, 1)


def _off_diagonal(table: Floats) -> Floats:
    """(k, n_pairs): the attributes of the ordered pairs a != b."""
    nodes = covariance_nodes(len(table))
    planes = table.transpose(1, 0, 2)
    if len(nodes) < len(table):
        planes = planes[:, nodes[:, None], nodes]
    n = len(nodes)
    flat = planes.reshape(len(planes), n * n)
    return flat[:, 1:].reshape(len(planes), max(n - 1, 0), n + 1)[:, :, :n].reshape(len(planes), -1)


class AttributePairs(Pairs):
    """Holds both sides as (n, k, n) whitened tables.

    Where attributes are directed, an edge costs the mean of its two directions.
    """

    kind = "attributes"

    def __init__(self, template: Floats, scene: Floats, covariance: object) -> None:
        self.n_template, self.n_scene = len(template), len(scene)
        require_memory(4 * scene.nbytes, "scene_pairs", "Use from_graphs for a sparse scene.")
        check_units(template, scene)
        spread = given_spread("covariance", covariance, scene.shape[1])
        whitening = (spread or spread_of(_off_diagonal(scene))).whitening()
        sides = [template, scene]
        if not all(np.array_equal(side, side.T) for side in sides):
            sides = [np.concatenate([side, side.T], axis=1) for side in sides]
            whitening = np.kron(np.eye(2) / np.sqrt(2), whitening)
        self.template, self.scene = (
            np.einsum("lk,akb->alb", whitening, side, order="C") for side in sides
        )
        # Nodes that relate alike to a few others count as close together.
        self.positions = np.hstack(list(self.template[:, :, :16].swapaxes(0, 1)))

    def cost(self, i: Ints | int, j: Ints | int, a: Ints, b: Ints) -> Floats:
        scene, template = self.scene.transpose(1, 0, 2), self.template.transpose(1, 0, 2)
        return squared_distance(scene[:, a, b], template[:, i, j])

    def table(self, i: int, j: int) -> Floats:
        return squared_distance(self.scene.transpose(1, 0, 2), self.template[i, :, j])

    def scene_traits(self) -> Iterable[Floats]:
        return [self.scene]

    def template_traits(self) -> Iterable[Floats]:
        return [self.template]
