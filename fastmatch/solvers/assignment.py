"""Linear assignment, by SciPy, which is imported late since easy problems do without it."""

import numpy as np

from fastmatch.model.candidates import Candidates
from fastmatch.model.inputs import Floats, Ints

MAX_DENSE_CELLS = 2**24


def assign_densely(costs: Floats) -> Ints | None:
    """The cheapest column of its own for each row; None if inf forbids that."""
    from scipy.optimize import linear_sum_assignment

    try:
        columns: Ints = linear_sum_assignment(costs)[1].astype(np.int64)
    except ValueError:
        return None
    return columns if len(columns) == len(costs) else None


def assign_candidates(candidates: Candidates, costs: Floats) -> Ints | None:
    """The cheapest candidate for each node with no label twice; None if inf forbids that."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    kept = np.flatnonzero(costs < np.inf)
    nodes, labels, costs = candidates.nodes[kept], candidates.labels[kept], costs[kept]
    shape = candidates.n_template, int(candidates.labels[-1]) + 1
    if shape[0] * shape[1] <= MAX_DENSE_CELLS:
        table = np.full(shape, np.inf)
        table[nodes, labels] = costs
        columns = assign_densely(table)
    else:
        # This solver reads 0 as forbidden, and a sum with the least float changes nothing else.
        weights = costs + np.finfo(float).tiny * (costs == 0)
        try:
            matrix = csr_array((weights, (nodes.astype(np.int32), labels.astype(np.int32))), shape)
            columns = min_weight_full_bipartite_matching(matrix)[1].astype(np.int64)
        except ValueError:
            columns = None
    return None if columns is None else kept[labels == columns[nodes]]
