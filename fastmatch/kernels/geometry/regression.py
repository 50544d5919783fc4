"""The transform and the noise that suit the linked pairs: the maximisation step."""

import math
from typing import Any

import numpy as np

from fastmatch.kernels.geometry.association import Links, Pairing, end_of, place_node
from fastmatch.kernels.geometry.nodes import Nodes, half_of, n_ends, slide_weight
from fastmatch.kernels.geometry.transform import Fit, Model, differentiate
from fastmatch.kernels.geometry.vectors import (
    ZERO,
    Vector,
    direction,
    dot,
    int64,
    load,
    minus,
    plus,
    times,
)
from fastmatch.kernels.jit import inline, inner, summing
from fastmatch.model.inputs import Floats

N_TERMS = 48
"""The Hessian takes this many rows of the Jacobian at once, in sums long enough to vectorise."""


@inline
def residual(scene: Nodes, links: Links, slot: int, row: int, end: int) -> tuple[Vector, float]:
    """From an end of a moved node to that of a scene node: across the segment, and along it."""
    half, own = load(links.halves, slot), half_of(scene, row)
    offset = minus(load(scene.tree.points, row), load(links.centres, slot))
    if n_ends(scene) == 1:
        return offset, 0.0
    growth = minus(times(own, math.copysign(1.0, dot(own, half))), half)
    offset, axis = plus(offset, growth, 1.0 - 2.0 * end), direction(half)
    return plus(offset, axis, -dot(offset, axis)), dot(offset, axis)


@inline
def free_dims(scene: Nodes) -> int:
    """The coordinates of an end that only noise moves."""
    return scene.tree.dims + 1 - n_ends(scene)


@inline
def _weight(
    scene: Nodes, links: Links, slot: int, k: int, squared: float, variance: float
) -> float:
    """A pair counts by its probability, and less with a large residual, as Student's t has it.

    While its node's place is in doubt, a pair that may be wrong must not settle the transform.
    """
    belief, doubt = links.beliefs[slot, k], links.doubt[slot]
    robust = 8.0 / (8.0 - free_dims(scene) + squared / (variance + doubt))
    return float(belief * robust * variance / (variance + max(1.0 - belief, 0.0) * doubt))


@inline
def _n_axes(model: Model) -> int:
    return 3 if model.sphere else model.dims


@summing
def _inner_product(a: Floats, i: Any, b: Floats, j: Any, size: Any) -> float:
    """The last three are unsigned."""
    total = 0.0
    for k in range(size):
        total += a[i, k] * b[j, k]
    return total


@inner
def _forward(factor: Floats, table: Floats, first: int, count: int, size: int) -> float:
    """Divide `count` rows by the Cholesky factor, in place; -> their sum of squares then."""
    total = 0.0
    for k in range(np.uint64(size)):
        inverse = 1.0 / factor[k, k]
        for row in range(np.uint64(first), np.uint64(first + count)):
            table[row, k] = (table[row, k] - _inner_product(factor, k, table, row, k)) * inverse
            total += table[row, k] ** 2
    return total


@summing
def _add_terms(hessian: Floats, terms: Floats, count: int, size: int) -> None:
    """Add the outer products of the first `count` columns, in blocks of 2 x 2 to save loads."""
    for p in range(size):
        for k in range(count, N_TERMS):
            terms[p, k] = 0.0
    for p in range(size - 1, -1, -2):
        for q in range(p, -1, -2):
            above, left, a, b, c, d = max(p - 1, 0), max(q - 1, 0), 0.0, 0.0, 0.0, 0.0
            for k in range(np.uint64(N_TERMS)):
                a, b = a + terms[p, k] * terms[q, k], b + terms[p, k] * terms[left, k]
                c, d = c + terms[above, k] * terms[q, k], d + terms[above, k] * terms[left, k]
            hessian[p, q] += a
            hessian[p, left] += b * (q > 0)
            hessian[above, q] += c * (q < p)
            hessian[above, left] += d * (q > 0)


@inner
def linearise(
    pairing: Pairing, model: Model, fit: Fit, links: Links, count: int, size: int, variance: float
) -> int:
    """Form and factor the normal equations of Gauss and Newton, and find the step; -> the work."""
    scene, hessian, slopes, work = pairing.scene, fit.hessian, fit.jacobian, 50 + size**3 // 20
    terms, n_terms = fit.terms, int64(0)
    for p in range(size):
        fit.gradient[p] = -fit.precisions[p] * fit.parameters[p]
        for q in range(p + 1):
            hessian[p, q] = fit.precisions[p] * (p == q)
    for slot in range(count):
        node, axis = int64(links.nodes[slot]), direction(load(links.halves, slot))
        for end in range(n_ends(scene) if links.counts[slot] > 0 else 0):
            pull, across, along = ZERO, 0.0, 0.0
            for k in range(links.counts[slot]):
                aside, slide = residual(scene, links, slot, int64(links.partners[slot, k]), end)
                weight = _weight(scene, links, slot, k, dot(aside, aside), variance) / variance
                sliding = weight * slide_weight(scene, slide, load(links.halves, slot), variance)
                pull = plus(plus(pull, aside, weight), axis, sliding * slide)
                across, along = across + weight, along + sliding
            point = end_of(pairing.template, node, end)
            differentiate(model, fit, point, node * n_ends(scene) + end, size)
            work += 30 + 4 * size + size * size // 32
            across, along = math.sqrt(across), math.sqrt(along)
            for p in range(size):
                slope = slopes[0, p], slopes[1, p], slopes[2, p]
                fit.gradient[p] += dot(slope, pull)
                term = plus(times(slope, across), axis, (along - across) * dot(slope, axis))
                at = np.uint64(n_terms)
                terms[p, at], terms[p, at + np.uint64(1)], terms[p, at + np.uint64(2)] = term
            n_terms += _n_axes(model)
            if n_terms + 3 > N_TERMS:
                _add_terms(hessian, terms, n_terms, size)
                n_terms = int64(0)
    _add_terms(hessian, terms, n_terms, size)
    for p in range(size):
        rest = hessian[p, p] - _forward(hessian, hessian, p, int64(1), p)
        hessian[p, p] = math.sqrt(max(rest, fit.precisions[p], 1e-14 * hessian[p, p]))
        slopes[3, p] = fit.gradient[p]
    _forward(hessian, slopes, int64(3), int64(1), size)
    for p in range(size - 1, -1, -1):
        fit.gradient[p] = slopes[3, p] / hessian[p, p]
        for q in range(p):
            slopes[3, q] -= hessian[p, q] * fit.gradient[p]
    return work


@inline
def doubt_of(template: Nodes, model: Model, fit: Fit, node: int, size: int) -> float:
    """The variance of one coordinate of a node's place, under the last normal equations."""
    total = 0.0
    for end in range(n_ends(template)):
        differentiate(model, fit, end_of(template, node, end), node * n_ends(template) + end, size)
        total += _forward(fit.hessian, fit.jacobian, int64(0), _n_axes(model), size)
    return total / (model.dims * n_ends(template))


@inner
def determined(fit: Fit, start: int, stop: int) -> float:
    """About how many of these parameters the pairs fix, rather than the prior."""
    total = 0.0
    for p in range(start, stop):
        total += 1.0 - fit.precisions[p] / fit.hessian[p, p] ** 2
    return total


@inner
def scatter(
    pairing: Pairing, model: Model, fit: Fit, links: Links, count: int, variance: float
) -> tuple[float, float]:
    """Move the linked nodes again; -> the weighted mean square residual, and how many count."""
    scene, squares, weights, seen = pairing.scene, 0.0, 1e-300, 0.0
    for slot in range(count):
        if links.counts[slot] > 0:
            place_node(pairing.template, model, fit, links, slot)
        for k in range(links.counts[slot]):
            for end in range(n_ends(scene)):
                aside, _ = residual(scene, links, slot, int64(links.partners[slot, k]), end)
                weight = _weight(scene, links, slot, k, dot(aside, aside), variance)
                squares, weights = squares + weight * dot(aside, aside), weights + weight
                seen += links.beliefs[slot, k] * free_dims(scene)
    return squares / (weights * free_dims(scene)), seen
