"""The model behind match_points and match_segments, with every pair of nodes in a dense table.

Under a transform, each template node is present with some probability, and then one scene node is
a noisy copy of it. The other scene nodes are clutter, of a density that is measured round each.
The evidence is the log Bayes factor of that against clutter alone. The kernels compute the same,
but drop negligible pairs, and reach the optimum by growing a region.
"""

from itertools import combinations
from math import gamma, lgamma, log, pi
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Flags = NDArray[np.bool_]
SLIDE, BROKEN, NOISE_RANGE, CAUTION = 0.15, 0.2, 6.0, 1.15
N_NEIGHBOURS, N_CLOSE = 8, 24


class Refined(NamedTuple):
    matrix: Floats
    beliefs: Floats  # (T, S): the probability of each pair
    noise: float
    evidence: float


def room(points: Floats) -> Floats:
    """1 over the density round each point, from its eight nearest neighbours.

    In a small clump, the ball is cut to 12 times the volume of that which holds three. The part of
    it that is outside the points' bounding box is taken off.
    """
    dims = points.shape[1]
    distances = np.sort(np.linalg.norm(points[:, None] - points, axis=2))
    radius = np.minimum(distances[:, 8], 12 ** (1 / dims) * distances[:, 3])
    margins = np.minimum(points - points.min(0), points.max(0) - points)
    inside = np.minimum(0.5 + 0.6 * margins / radius[:, None], 1).prod(1)
    return np.asarray(pi ** (dims / 2) / gamma(dims / 2 + 1) * radius**dims * inside / 8)


def student(squares: Floats, variance: float, dims: int) -> Floats:
    """The density of a residual: Student's t, with 8 - dims degrees of freedom."""
    freedom = 8 - dims
    peak = gamma(4) / gamma(freedom / 2) / (freedom * pi * variance) ** (dims / 2)
    return np.asarray(peak * (1 + squares / (freedom * variance)) ** -4)


def point_ratios(moved: Floats, scene: Floats, variance: float) -> Floats:
    """(T, S): the density of a scene node as a copy of a template node, over that as clutter."""
    squares = ((moved[:, None] - scene) ** 2).sum(2)
    return student(squares, variance, scene.shape[1]) * room(scene)


def segment_ratios(moved: Floats, scene: Floats, variance: float) -> Floats:
    """The same for (n, 2, dims) segments. An end is noisy across the line, and may slide along it.

    Or a detector has broken the segment up or merged it with others. The copy's length is then
    like any in the scene, and it is as likely at a place as it overlaps the original there.
    In clutter, a segment's centre follows the scene's density, and its log length the other
    segments'. Its direction is uniform, unless clearly more of them than that lie within 3 degrees.
    A third of the density of the two is measured on its six nearest neighbours alone.
    """
    dims, span = scene.shape[2], moved[:, 0] - moved[:, 1]
    axis = (span / np.linalg.norm(span, axis=1, keepdims=True))[:, None, None]
    aligned = (span @ (scene[:, 0] - scene[:, 1]).T >= 0)[:, :, None, None]
    offsets = np.where(aligned, scene, scene[:, ::-1]) - moved[:, None]
    along = (offsets * axis).sum(3)
    width = variance + (SLIDE / 2) ** 2 * (span**2).sum(1)[:, None, None]
    slides = (student(along**2, variance, 1) + width**0.5 / (pi * (width + along**2))) / 2
    lengths = np.linalg.norm(scene[:, 0] - scene[:, 1], axis=1)
    own = np.sqrt((span**2).sum(1)[:, None] + 4 * variance)
    other = np.sqrt(lengths**2 + 4 * variance)
    density = (abs(np.log(lengths[:, None] / lengths)) < log(1.5)).mean(1) / (2 * log(1.5))
    overlap = ((own + other) / 2 - abs(along.mean(2))).clip(0, np.minimum(own, other))
    broken = density / other * overlap / (own * other)
    copy = student((offsets**2).sum(3) - along**2, variance, dims - 1).prod(2)
    copy *= (1 - BROKEN) * slides.prod(2) + BROKEN * broken
    axes, angle = (scene[:, 0] - scene[:, 1]) / lengths[:, None], np.radians(3)
    expected = len(scene) * (2 * angle / pi if dims == 2 else 1 - np.cos(angle))
    parallel = abs(axes @ axes.T) > np.cos(angle)
    density *= np.maximum((parallel.sum(1) - 2 - expected**0.5) / (expected + 0.1), 1)
    nearest = np.linalg.norm(scene.mean(1)[:, None] - scene.mean(1), axis=2).argsort()[:, 1:7]
    repeats = parallel & (abs(np.log(lengths[:, None] / lengths)) < log(1.15))
    local = (
        np.take_along_axis(repeats, nearest, 1).mean(1) * len(scene) / (expected * 2 * log(1.15))
    )
    density = (2 * density + local) / 3
    half_sphere = (dims - 1) * pi * other**dims
    return np.asarray(copy * room(scene.mean(1)) * half_sphere / density)


def associate(odds: Floats) -> tuple[Floats, float]:
    """Sum over the one-to-one matchings, each weighed by the product of its pairs' odds.

    Returns each pair's probability and the log of the sum, by belief propagation.
    """
    free = np.ones_like(odds)
    for _ in range(200):
        offers = odds * free
        claims = odds / np.maximum(1 + offers.sum(1, keepdims=True) - offers, 1)
        free = 1 / np.maximum(1 + claims.sum(0) - claims, 1)
    rows = 1 + (odds * free).sum(1, keepdims=True)
    total = np.log(rows).sum() + np.log1p(claims.sum(0)).sum() - np.log1p(claims * free).sum()
    return odds * free / rows, float(total)


def generators(dims: int, model: str) -> Floats:
    """The ways that a homogeneous matrix may change, for "rigid", "similarity" and wider models."""
    one = np.eye((dims + 1) ** 2).reshape(dims + 1, dims + 1, dims + 1, dims + 1)
    rigid = [*one[:dims, dims], *(one[j, i] - one[i, j] for i, j in combinations(range(dims), 2))]
    affine = [*one[:dims].reshape(-1, dims + 1, dims + 1)]
    table = {
        "rigid": rigid,
        "similarity": [*rigid, np.diag([1.0] * dims + [0])],
        "affine": affine,
        "projective": [*affine, *one[dims, :dims]],
    }
    return np.array(table[model])


def refine(
    template: Floats, scene: Floats, matrix: Floats, noise: float, model: str, log_prior: float
) -> Refined:
    """Expectation-maximisation for points, from a transform that is near right.

    `log_prior` is the log density of the transform's prior but for its shift: -log(2 pi) for a
    rigid motion of the plane. The template is as likely to be at one node as at another.
    """
    (n_template, dims), changes = template.shape, generators(template.shape[1], model)
    variance, presence, n_pairs = noise**2, 0.8, 0.0
    for _ in range(60):
        images = np.c_[template, np.ones(n_template)] @ matrix.T
        moved = images[:, :-1] / images[:, -1:]
        n_under = min(max(_count_under(moved, scene), CAUTION * n_pairs), len(scene))
        prior = presence / (1 - presence) * n_under / (n_under - n_pairs + 1)
        beliefs, log_sum = associate(prior * point_ratios(moved, scene, variance))

        # One step of Gauss and Newton, with the weights that Student's t gives.
        offsets = scene - moved[:, None]
        squares = (offsets**2).sum(2)
        weights = beliefs * 8 / (8 - dims + squares / variance)
        steps = np.einsum("gab,tb->tag", changes, images / images[:, -1:])
        slopes = steps[:, :-1] - moved[:, :, None] * steps[:, -1:]
        hessian = np.einsum("t,tag,tah->gh", weights.sum(1), slopes, slopes) / variance
        gradient = np.einsum("ts,tsa,tag->g", weights, offsets, slopes) / variance
        matrix = _exponential(np.tensordot(np.linalg.solve(hessian, gradient), changes, 1)) @ matrix

        n_pairs = beliefs.sum()
        freedom = dims * n_pairs - len(changes)
        variance = (weights * squares).sum() / weights.sum() * n_pairs / freedom
        presence = (n_pairs + 0.3) / (n_template + 0.6)

    # Integrate out the presence, which scene nodes are taken, the transform and the noise.
    evidence = log_sum - n_pairs * log(prior)
    evidence += lgamma(n_pairs + 1) + lgamma(n_template - n_pairs + 1) - lgamma(n_template + 2)
    evidence += n_pairs * log(n_under) - lgamma(n_under + 1) + lgamma(n_under - n_pairs + 1)
    evidence += log_prior - 0.5 * np.linalg.slogdet(hessian / (2 * pi))[1]
    evidence -= log(len(scene) + n_template) + beliefs.sum(0) @ np.log(room(scene)) / n_pairs
    evidence += log((pi / freedom) ** 0.5 / NOISE_RANGE)
    return Refined(matrix, beliefs, variance**0.5, float(evidence))


def discounted(
    template: Floats, scene: Floats, pairs: Ints, chosen: Flags, noise: float, evidence: float
) -> float:
    """What is left of the evidence for the `chosen` of the candidate `pairs`, if those clump.

    By chance, a candidate's partner is any scene node or, at a rate that is measured on the
    rejected candidates, one close to the partner of a neighbour's. `noise` is in spacings.
    """
    (nodes, partners), dims = pairs.T, scene.shape[1]
    n_blurred = (dims + 1) * (2 * noise) ** dims
    n_close = max(N_CLOSE, n_blurred)
    chance = min(n_close / len(scene), 0.9)
    neighbours = _among_nearest(template, nodes, N_NEIGHBOURS) & (nodes[:, None] != nodes)
    follows = neighbours & _among_nearest(scene, partners, n_close)
    n_near, n_following, n_chosen = neighbours.sum(1), follows.sum(1), follows[:, chosen].sum(1)
    excess = (n_following - chance * n_near)[~chosen].sum()
    rate = max(excess / ((n_near[~chosen].sum() + 20) * (1 - chance)), 0)

    # A pair is this much likelier by chance than if there were no clumps. A clump's first is not.
    likelier = 1 - rate + rate * n_following / (np.maximum(n_near, N_NEIGHBOURS) * chance)
    later = np.where(n_following > 0, n_chosen / (n_chosen + 1), 0.5)
    evidence -= max((np.log(likelier) * later)[chosen].sum(), 0)
    effect = 1 + rate * n_blurred * n_chosen[chosen].mean() / N_NEIGHBOURS  # the design effect
    return float(min(evidence, evidence / effect) - log(effect))


def _among_nearest(points: Floats, rows: Ints, count: float) -> Flags:
    """[a, b]: whether rows[b] is in the ball round rows[a] that holds about so many points."""
    dims, distances = points.shape[1], np.linalg.norm(points[rows, None] - points[rows], axis=2)
    return np.asarray((dims + 1) * distances**dims < count * room(points)[rows, None])


def _count_under(moved: Floats, scene: Floats) -> int:
    """The scene nodes in the uniform ball that has the template's spread."""
    count, dims = moved.shape
    reach = moved.var(0).sum() * (1 + 2 / dims) * (count + 1) / (count - 1)
    return int((((scene - moved.mean(0)) ** 2).sum(1) <= reach).sum())


def _exponential(matrix: Floats) -> Floats:
    return np.linalg.matrix_power(np.eye(len(matrix)) + matrix / 2**26, 2**26)
