"""The quadratic assignment problem: a pair costs a flow times a distance."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from fastmatch.model.inputs import LARGEST, Floats, Ints, as_floats
from fastmatch.model.limits import require_memory
from fastmatch.model.methods import shares_a_label
from fastmatch.model.pairs.base import Pairs

BYTES_A_CELL = 100
"""Of a dense matrix, while a problem is built."""
BYTES_AN_ENTRY = 200
"""And for each row and each entry of a sparse matrix."""
LARGEST_ENTRY = LARGEST**0.5
DENSE_UP_TO = 256
"""A sparse matrix of at most this side is held dense, which tabu search needs."""


def is_sparse(matrix: Any) -> bool:
    return hasattr(matrix, "tocsr")


def as_square(name: str, matrix: Any) -> Any:
    """A checked float64 matrix: a CSR array if it came sparse. It may share the caller's memory."""
    if not is_sparse(matrix):
        matrix = values = as_floats(name, matrix)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"{name} has shape {matrix.shape}; expected a square matrix.")
    if is_sparse(matrix):
        from scipy.sparse import csr_array  # slow to import, and dense problems do without

        require_memory(BYTES_AN_ENTRY * (matrix.shape[0] + matrix.nnz), name, "Use fewer nodes.")
        matrix = csr_array(matrix, copy=True)
        matrix.data = values = as_floats(f"{name}.data", matrix.data)
    if (largest := max(values.max(initial=0), -values.min(initial=0))) >= LARGEST_ENTRY:
        raise ValueError(f"{name} has {largest:g}; expected sizes below {LARGEST_ENTRY:g}.")
    return matrix


def unary_costs(flows: Any, distances: Any, linear: Any) -> Floats | None:
    """`linear` and the product of the diagonals; None for sparse matrices that have neither."""
    own, seen = flows.diagonal(), distances.diagonal()
    if linear is None and is_sparse(distances) and not (own.any() and seen.any()):
        return None
    advice = "They come from `linear`, and from the diagonals unless one of the two is 0."
    require_memory(24 * len(own) * len(seen), "The table of unary costs", advice)
    costs: Floats = np.outer(own, seen)
    if linear is not None:
        linear = linear if is_sparse(linear) else as_floats("linear", linear, allow_inf=True)
        if linear.shape != costs.shape:
            raise ValueError(f"linear has shape {linear.shape}; expected {costs.shape}.")
        costs += as_floats("linear", as_dense(linear), allow_inf=True)
    return costs


def as_dense(matrix: Any) -> Floats:
    return np.asarray(matrix.toarray() if is_sparse(matrix) else matrix)


def flow_pairs(flows: Any, distances: Any) -> "FlowPairs | SparseFlowPairs":
    """Sparse if the distances are, unless the problem is small or a dense copy is no larger."""
    side = max(flows.shape[0], distances.shape[0])
    if is_sparse(distances) and side > DENSE_UP_TO and 4 * distances.nnz < side**2:
        return SparseFlowPairs(flows, distances)
    advice = "If b is mostly 0, pass it as a SciPy sparse array."
    require_memory(BYTES_A_CELL * side**2, "A dense problem of this size", advice)
    return FlowPairs(as_dense(flows), as_dense(distances))


def _terms(flows: Any, distances: Any) -> tuple[list[Any], list[Any]]:
    """Both directions of a pair, as a sum of products. One does where a matrix is symmetric."""
    if not (distances != distances.T).sum():
        return [flows + flows.T], [distances]
    if not (flows != flows.T).sum():
        return [flows], [distances + distances.T]
    return [flows, flows.T], [distances, distances.T]


class FlowPairs(Pairs):
    """The sum over k of template[k, i, j] scene[k, a, b]. The diagonals, which are unary, are 0."""

    kind = "qap"

    def __init__(self, flows: Floats, distances: Floats) -> None:
        self.n_template, self.n_scene = len(flows), len(distances)
        self.template, self.scene = (np.array(side, order="C") for side in _terms(flows, distances))
        for matrix in (*self.template, *self.scene):
            np.fill_diagonal(matrix, 0.0)

    def cost(self, i: Ints | int, j: Ints | int, a: Ints, b: Ints) -> Floats:
        terms = zip(self.template, self.scene, strict=True)
        return np.asarray(sum(flows[i, j] * distances[a, b] for flows, distances in terms))

    def scene_traits(self) -> Iterable[Floats]:
        return self.scene

    def template_traits(self) -> Iterable[Floats]:
        return self.template


class SparseStack:
    """Sparse matrices on one pattern, off the diagonal. A last entry of 0 stands for no entry."""

    def __init__(self, matrices: list[Any]) -> None:
        from scipy.sparse import coo_array

        entries, self.side = [coo_array(matrix) for matrix in matrices], matrices[0].shape[0]
        keys = [one.row.astype(np.int64) * self.side + one.col for one in entries]
        joined = np.unique(np.concatenate(keys))
        self.keys = np.append(joined[joined % (self.side + 1) > 0], self.side**2)
        self.rows, self.columns = np.divmod(self.keys[:-1], self.side)
        self.starts = self.rows.searchsorted(np.arange(self.side + 1))
        self.values = np.zeros((len(entries), len(self.keys)))
        for values, one, own in zip(self.values, entries, keys, strict=True):
            np.add.at(values, self.find(*np.divmod(own, self.side)), one.data)
        self.values[:, -1] = 0.0

    def find(self, rows: Ints | int, columns: Ints | int) -> Ints:
        keys = rows * self.side + columns
        found = self.keys.searchsorted(keys)
        return np.where(self.keys[found] == keys, found, -1)

    def __iter__(self) -> Any:
        from scipy.sparse import csr_array

        shape = self.side, self.side
        return (csr_array((one[:-1], self.columns, self.starts), shape) for one in self.values)


class SparseFlowPairs(Pairs):
    """As `FlowPairs`, in memory that follows the entries."""

    kind = "qap"
    links: Ints

    def __init__(self, flows: Any, distances: Any) -> None:
        self.n_template, self.n_scene = flows.shape[0], distances.shape[0]
        self.template, self.scene = map(SparseStack, _terms(flows, distances))
        ends = np.column_stack([self.template.rows, self.template.columns])
        self.links = np.unique(np.sort(ends, axis=1), axis=0)

    def cost(self, i: Ints | int, j: Ints | int, a: Ints, b: Ints) -> Floats:
        wanted, seen = self.template.find(i, j), self.scene.find(a, b)
        terms = zip(self.template.values, self.scene.values, strict=True)
        return np.asarray(sum(flows[wanted] * distances[seen] for flows, distances in terms))

    def total(self, labels: Ints, path: Ints, band: int) -> float:
        places = path.argsort()
        if shares_a_label(labels, places, band):
            return np.inf
        i, j = self.links[abs(np.diff(places[self.links]).ravel()) <= band].T
        return float(self.cost(i, j, labels[i], labels[j]).sum())
