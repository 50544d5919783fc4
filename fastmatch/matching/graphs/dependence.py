"""The correction for dependence: what structure and other values foretell is not evidence again.

Each figure is a mutual information, that of a Gaussian copula, less what chance would show.
"""

from collections.abc import Callable
from statistics import NormalDist
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastmatch.kernels.graphs.null import fill_squares
from fastmatch.model.graphs import Adjacency
from fastmatch.model.inputs import Floats, Ints

#: Normal scores are interpolated between these quantiles.
SHARES = (np.arange(256) + 0.5) / 256
SCORES = np.array(list(map(NormalDist().inv_cdf, SHARES)))
#: A regression takes about this many cases, and needs LEAST_CASES for each predictor.
N_CASES, LEAST_CASES = 512, 4
#: Cycles are sought through about this many edges.
N_SQUARES = 128
#: The least share of a variance that is left unexplained.
UNEXPLAINED = 1e-10
Scale: TypeAlias = Callable[[Floats], Floats]


class Foretold(NamedTuple):
    """For each column of a scene, what other values say of it, in nats."""

    nodes: Floats  # by a neighbour's values
    arcs: Floats  # by those of an adjacent edge
    returns: Floats  # by those of the opposite edge
    closings: Floats  # by all the edges around, where an edge closes a cycle


def foretold(graph: Adjacency) -> Foretold:
    """Measure a scene."""
    (sources, ends), nodes = graph.ends, _scores(graph.node_values.T)
    values = np.ascontiguousarray(graph.arc_values[graph.first_rows].T)
    scales, arcs = list(map(_scale, values)), np.empty(values.shape)
    for row, scale in enumerate(scales):
        arcs[row] = scale(values[row])
    beside, is_return = sources[1:] == sources[:-1], ends[1:] == ends[:-1]
    adjacent, opposite = (_sample(beside & kind) for kind in (~is_return, is_return))
    some = _sample(sources < ends)
    a, b = sources[some], ends[some]
    closings = [
        max(_by_ends(graph, sources, scores, some), _by_squares(graph, sources, row, scale, some))
        for scores, row, scale in zip(arcs, values, scales, strict=True)
    ]
    return Foretold(
        _information(nodes[:, a], nodes[:, b]),
        _information(arcs[:, adjacent], arcs[:, adjacent + 1]),
        _information(arcs[:, opposite], arcs[:, opposite + 1]),
        np.array(closings),
    )


def by_structure(graph: Adjacency) -> Floats:
    """For each column of the nodes, what the degrees at and around a node say of its value."""
    if not graph.node_values.size:
        return np.zeros(graph.node_values.shape[1])
    (sources, ends), degrees, inward = graph.ends, graph.degrees, graph.keys & 1
    terms = [np.ones(len(ends)), degrees[ends], 1 / degrees[ends]]
    terms += [inward, 1 - inward] if inward.any() else []
    counts = np.array([np.bincount(sources, term, len(degrees)) for term in terms], float)
    return _information(_scores(graph.node_values.T), _scores(counts))


def degree_by_labels(graph: Adjacency) -> float:
    """What a node's labels say of the square root of its degree."""
    labels, roots = graph.node_labels, np.sqrt(graph.degrees)
    counts = np.bincount(labels)
    left = roots - np.bincount(labels, roots)[labels] / counts[labels]
    share = (left.var() + UNEXPLAINED**2) / (roots.var() + UNEXPLAINED**2)
    return float(_less_chance(share, len(labels), int(np.count_nonzero(counts)) - 1))


def _by_ends(graph: Adjacency, sources: Ints, scores: Floats, arcs: Ints) -> float:
    """What the means of the other edges at both ends say, as in a matrix of low rank."""
    ends, ways, is_known = graph.keys[arcs] >> 1, graph.keys & 1, scores == scores
    near, size = 2 * sources + ways, 2 * len(graph.node_labels)
    sums, counts = (np.bincount(near, x, size) for x in (np.where(is_known, scores, 0), is_known))
    both, own = np.array([near[arcs], 2 * ends + (ways[arcs] ^ ways.any())]), scores[arcs]
    a, b = (sums[both] - own) / np.maximum(counts[both] - 1, 1)
    return float(_information(own[None], np.array([a + b, a * b, a * a + b * b]))[0])


def _by_squares(graph: Adjacency, sources: Ints, values: Floats, scale: Scale, arcs: Ints) -> float:
    """What the rest of a cycle of four edges says, as in distances or parallel streets.

    The cycle leaves each end by one of its least edges, or else by one of its greatest. If values
    are sums or products of terms for their ends, any three edges of a cycle give the fourth.
    """
    arcs = arcs[:: 1 + len(arcs) // N_SQUARES].copy()
    information, table, sources = 0.0, np.empty((4, len(arcs))), sources[arcs]
    for sign in (1.0, -1.0):
        fill_squares(graph.starts, graph.keys, sign * values, sources, arcs, table)
        ab, cd, ad, cb = sign * table
        with np.errstate(all="ignore"):
            scores = scale(np.array([ab, cd, ad, cb, ad + cb - cd, ad / cd * cb]))
        information = max(information, _information(scores[:1], scores[1:])[0])
    return information


def _sample(mask: NDArray[np.bool_]) -> Ints:
    places = mask.nonzero()[0]
    return places[:: 1 + len(places) // N_CASES].copy()


def _scale(population: Floats) -> Scale:
    """The map from values to the normal scores of their ranks. What is unknown stays NaN."""
    known = population[population == population]
    ranked = np.sort(known[:: 1 + len(known) // (4 * N_CASES)]) if len(known) else np.zeros(1)
    middles = (ranked.searchsorted(ranked) + ranked.searchsorted(ranked, "right")) / 2
    scores = np.interp(middles / len(ranked), SHARES, SCORES)
    return lambda values: np.interp(values, ranked, scores) + 0 * values


def _scores(table: Floats) -> Floats:
    """Each row on its own scale."""
    return np.array([_scale(row)(row) for row in table]).reshape(table.shape)


def _information(targets: Floats, predictors: Floats) -> Floats:
    """What a linear regression on the predictors, and on the targets before it, says of each."""
    if not targets.size:
        return np.zeros(len(targets))
    table = np.concatenate([predictors, targets])[:, (targets == targets).any(axis=0)]
    count, first = table.shape[1], len(predictors)
    if count < LEAST_CASES * (first + 1):
        return np.zeros(len(targets))
    table[table != table] = 0.0
    table -= table.sum(axis=1, keepdims=True) / count
    gram = table @ table.T
    gram.flat[:: len(gram) + 1] = variances = gram.diagonal() * (1 + UNEXPLAINED) + UNEXPLAINED
    shares = np.linalg.cholesky(gram).diagonal() ** 2 / variances
    return _less_chance(shares[first:], count, np.arange(first, len(gram)))


def _less_chance(unexplained: Floats, count: int, n_fitted: Ints | int) -> Floats:
    """Each fitted term is charged twice, as in Akaike's criterion."""
    explained = (count - n_fitted) / ((count + n_fitted) * unexplained)
    information: Floats = np.log(np.maximum(explained, 1.0)) / 2
    return information
