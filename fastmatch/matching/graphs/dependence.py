"""The correction for dependence: what structure and other values foretell is not evidence again.

Each figure is a mutual information, that of a Gaussian copula, less what chance would show.
"""

import math
from statistics import NormalDist

import numpy as np

from fastmatch.model.graphs import Adjacency
from fastmatch.model.inputs import Floats, Ints

#: Normal scores are interpolated between these quantiles.
SHARES = (np.arange(256) + 0.5) / 256
SCORES = np.array(list(map(NormalDist().inv_cdf, SHARES)))
#: Scores are measured against about this many values, and a regression takes as many.
N_SAMPLED = 2048
#: The dependence between neighbours is measured on this many pairs of them.
N_PAIRS = 512
#: Cycles are sought through this many arcs, along this many others at each end.
N_SQUARES, N_SIDES = 128, 4
#: A regression needs this many values for each predictor.
LEAST_ROWS = 4
#: The least share of a variance that is left unexplained.
UNEXPLAINED = 1e-12


def by_structure(graph: Adjacency) -> Floats:
    """For each column of the nodes, what the degrees at and around a node say of its value."""
    values, degrees = graph.node_values, graph.degrees
    if not values.shape[1] or len(degrees) < LEAST_ROWS * 4:
        return np.zeros(values.shape[1])
    sources, ends = graph.sources, graph.keys >> 1
    counts = [
        degrees,
        np.bincount(sources, graph.keys & 1, len(degrees)),
        np.bincount(sources, 1 - (graph.keys & 1), len(degrees)),
    ][: 3 if (graph.keys & 1).any() else 1]
    counts += [np.bincount(sources, degrees[ends] ** power, len(degrees)) for power in (1.0, -1.0)]
    predictors = np.array([_scores(one + 0.0) for one in counts])
    return np.array([_explained(_scores(column), predictors) for column in values.T])


def degree_by_labels(graph: Adjacency) -> float:
    """What a node's labels say of the square root of its degree."""
    labels, roots = graph.node_labels, np.sqrt(graph.degrees)
    counts = np.bincount(labels)
    left = roots - np.bincount(labels, roots)[labels] / counts[labels]
    return _information(roots, left, int(np.count_nonzero(counts)))


def by_neighbours(values: Floats, rows: Ints, neighbours: Ints) -> Floats:
    """For each column, what the neighbour's columns and the row's earlier ones say of it."""
    count, stride = values.shape[1], 1 + len(rows) // N_PAIRS
    if not count or len(rows) < LEAST_ROWS * (count + 1):
        return np.zeros(count)
    table = np.hstack([values[neighbours[::stride]], values[rows[::stride]]]).T
    ranks = np.empty(table.shape)
    for column, row, order in zip(table, ranks, table.argsort(), strict=True):
        row[order] = column[order].searchsorted(column[order])
    centred = ranks - ranks.mean(axis=1, keepdims=True)
    unit = centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-9)
    correlations = unit @ unit.T
    np.fill_diagonal(correlations, 1 + 1e-6)
    left = np.linalg.cholesky(correlations).diagonal()[count:]
    by_chance = np.sqrt(np.maximum(1 - np.arange(count, 2 * count) / (table.shape[1] / 2), 0))
    information: Floats = np.log(np.maximum(by_chance / left, 1.0))
    return information


def by_ends(graph: Adjacency) -> Floats:
    """For each column of the arcs, what the other edges at both ends say, as in a low rank.

    One edge for each node is not foretold, since it is the first to tell of that node.
    """
    information, n_nodes = np.zeros(graph.arc_values.shape[1]), len(graph.node_labels)
    if not len(information) or len(graph.keys) <= 2 * n_nodes:
        return information
    sources, ends, ways = graph.sources, graph.keys >> 1, graph.keys & 1
    near, far = 2 * sources + ways, 2 * ends + (ways ^ ways.any())
    once = np.flatnonzero(sources < ends)
    once = once[:: 1 + len(once) // N_SAMPLED]
    for k, column in enumerate(graph.arc_values[graph.first_rows].T):
        scores = _scores(column)
        sums = np.bincount(near, np.nan_to_num(scores), 2 * n_nodes)
        counts = np.bincount(near, scores == scores, 2 * n_nodes)
        a, b = (
            (sums[end] - scores[once]) / np.maximum(counts[end] - 1, 1)
            for end in (near[once], far[once])
        )
        information[k] = _explained(scores[once], np.array([a + b, a * b, a * a + b * b]))
    return information * (1 - 2 * n_nodes / len(graph.keys))


def by_squares(graph: Adjacency, column: int) -> float:
    """What the rest of a cycle of four edges says of a value, as in distances or parallel streets.

    The cycle leaves each end by one of its least edges, or else by one of its greatest.
    """
    sources, ends, count = graph.sources, graph.keys >> 1, len(graph.node_labels)
    scores, codes = _scores(graph.arc_values[graph.first_rows, column]), sources * count + ends

    def between(ours: Ints, theirs: Ints) -> Floats:
        found = codes.searchsorted(wanted := ours * count + theirs) % len(codes)
        return np.where(codes[found] == wanted, scores[found], np.nan)

    arcs, information = np.arange(0, len(ends), 1 + len(ends) // N_SQUARES), 0.0
    a, b = both = np.array([sources[arcs], ends[arcs]])[:, None]
    steps = np.indices((N_SIDES, N_SIDES)).reshape(2, -1, 1)
    starts, degrees = graph.starts[both], graph.degrees[both]
    ranked = ends[np.lexsort((scores, sources))]
    for c, d in (ranked[starts + way % degrees] for way in (steps, ~steps)):
        opposite = np.where((c != b) & (d != a), between(c, d), np.nan)
        first = np.isnan(opposite).argmin(axis=0), np.arange(len(arcs))
        rest = np.vstack([opposite[first], between(a, d[first]), between(c[first], b)])
        information = max(information, _explained(scores[arcs] + 0 * rest[0], np.nan_to_num(rest)))
    return information


def _scores(values: Floats) -> Floats:
    """The normal score of each value's rank; NaN where it is unknown."""
    known = values[values == values]
    ranked = np.sort(known[:: 1 + len(known) // N_SAMPLED])
    if not len(ranked):
        return values
    order, scores = values.argsort(), np.empty(len(values))
    rising = values[order]  # sorted keys are found several times sooner
    ranks = ranked.searchsorted(rising) + ranked.searchsorted(rising, "right")
    scores[order] = np.interp(ranks / (2 * len(ranked)), SHARES, SCORES) + 0 * rising
    return scores


def _explained(scores: Floats, predictors: Floats) -> float:
    """The information in a linear regression on the rows of `predictors`."""
    rows = np.flatnonzero(scores == scores)
    rows = rows[:: 1 + len(rows) // N_SAMPLED]
    if len(rows) < LEAST_ROWS * (len(predictors) + 1):
        return 0.0
    design, scores = np.vstack([np.ones(len(rows)), predictors[:, rows]]).T, scores[rows]
    gram = design.T @ design + 1e-9 * np.eye(design.shape[1])
    left = scores - design @ np.linalg.solve(gram, scores @ design)
    return _information(scores, left, design.shape[1])


def _information(values: Floats, residuals: Floats, n_fitted: int) -> float:
    """Each fitted term is charged twice, as in Akaike's criterion."""
    count, variance = len(values), float(values.var())
    if variance < UNEXPLAINED or count <= n_fitted:
        return 0.0
    share = float(residuals @ residuals) / (count * variance)
    share *= (count + n_fitted - 1) / (count - n_fitted + 1)
    return max(-math.log(max(share, UNEXPLAINED)) / 2, 0.0)
