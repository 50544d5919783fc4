"""From a hypothesis to a weighed placement, and from that to a least-squares fit."""

import math
from typing import NamedTuple

import numpy as np

from fastmatch.kernels.geometry.association import N_LINKS, Links, list_pairs
from fastmatch.kernels.geometry.coherence import discounted
from fastmatch.kernels.geometry.growth import Start, grow
from fastmatch.kernels.geometry.regression import N_TERMS
from fastmatch.kernels.geometry.residuals import describe
from fastmatch.kernels.geometry.transform import Fit
from fastmatch.kernels.geometry.vectors import Rows
from fastmatch.matching.geometry.camera import Camera
from fastmatch.matching.geometry.job import Job
from fastmatch.matching.geometry.models import Family
from fastmatch.matching.geometry.options import FREE, Options
from fastmatch.matching.pool import FLOOR
from fastmatch.matching.verdict import Placement
from fastmatch.model.inputs import Floats
from fastmatch.model.limits import Budget

EXACT, COARSEST = 1e-6, 0.04
"""The least and the most that rounding is taken to be, in spacings."""
NOISE_RANGE = 6.0
"""The width of the prior on the logarithm of the noise."""
WHOLE, MOST, TIGHT = 0.4, 0.6, 0.14
"""A placement with less than the first share of the nodes is a fragment. A faithful copy has the
second, and residuals within the third share of their gaps; or nearly all, and uncorrelated
residuals within twice that."""
UNDETERMINED = 0.3
"""A standard error, for one pair, at which a turn or a stretch is not determined."""
MOSTLY_WRONG = 0.5, 2.0
"""The beta prior on the share of candidates that are right. That on nodes present is uniform."""
N_PINNED = 8


class Pose(NamedTuple):
    """What a geometric placement keeps for being refined further."""

    matrix: Floats
    parameters: Floats
    anchor: int  # the template node that it was grown from
    level: float  # the noise that was guessed
    share: float  # of the nodes that land in the scene, those with partners
    dilation: float  # the share of the residuals that a change of scale would explain
    mirrored: bool
    wider: str = ""  # the model that the pairs were chosen under, if not the caller's
    wider_rmsd: float = 0.0


class Fitted(NamedTuple):
    rmsd: float
    noise: float
    underdetermined: bool


class Refiner:
    """Refines hypotheses under one model. Rows and lengths are those of the two indexes."""

    def __init__(
        self, job: Job, options: Options, budget: Budget, links: Links | None = None
    ) -> None:
        self.job, self.options, self.budget, scene = job, options, budget, job.scene
        self.family = (Camera if job.sky else Family)(job.template, scene, options)
        self.links = links or _new_links(job.template.count, scene.count)
        size, shape = len(self.family.model.deviations), self.family.model.generators.shape
        rows, squares = np.empty((size + 7, size)), np.empty((4 + shape[0], 4, 4))
        equations = rows[3:7], np.empty((size, N_TERMS)), rows[7:], rows[2]
        self.fit = Fit(squares[0], rows[0], rows[1], squares[4:], *equations, squares[1:4])
        # Rounded coordinates coincide by chance, so no fit counts as closer than their rounding.
        least = EXACT * scene.densest + 1e-14 * max(map(abs, scene.centre)) / scene.unit
        least = (least + min(scene.resolution / 12**0.5, COARSEST * scene.densest)) ** 2
        given, self.least = options.noise, least
        self.noise = None if given is None else max(given / self.family.unit, least**0.5)
        self.variances = (least, math.inf) if self.noise is None else (self.noise**2,) * 2
        self.least_share = 0.0 if options.max_missing is None else 1 - options.max_missing
        self._others: dict[Options, Refiner] = {}

    def under(self, options: Options) -> "Refiner":
        """A refiner for the same job under other options."""
        if options not in self._others:
            self._others[options] = Refiner(self.job, options, self.budget, self.links)
        return self._others[options]

    def free(self, model: str, slight: bool = False) -> "Refiner":
        """A refiner under this model, with no limit on the pose."""
        limitless = self.options._replace(scales=FREE, max_shift=None, max_angle=None)
        return self.under(limitless._replace(model=model, slight=slight))

    def refine(
        self, matrix: Floats, pairs: Rows, noise: float, presence: float, mirrored: bool
    ) -> Placement | None:
        """Grow the pairs, for which `matrix` is near right; None if that comes to nothing."""
        fit, pairing, family, known = self.fit, self.job.pairing, self.family, self.job.known
        fit.matrix[:], count = matrix, len(pairing.weights)
        fit.parameters.fill(0.0)
        least = min(self.least_share, 1 - 0.02 / count)
        start = Start(
            max(noise**2, self.variances[0]), max(presence, least), self.variances, least, False
        )
        log_ratio, variance, expected, n_visible, freedom, n_under, work = grow(
            pairing, family.model, fit, self.links, pairs, start
        )
        self.budget.work += work + 5000
        if not log_ratio > -math.inf:
            return None
        assignment, confidence = np.empty(count, np.int32), np.empty(count)
        n_pairs, landmarks, statistics = describe(
            pairing, self.links, assignment, confidence, variance
        )
        self.budget.work += 10_000 + 100 * n_pairs
        if n_pairs < max(self.least_share * self.job.n_template - 1e-9, 2):
            return None
        squares, dependence, dilation, spacing, gap, n_landed, n_paired, repeats = statistics
        evidence = log_ratio + family.log_prior(spacing)
        evidence += self._log_priors(expected, n_visible, n_under, freedom)
        # A point or an end that repeats another is no new coincidence.
        worth = family.scene.dims * max(math.log(spacing / (4 * variance**0.5)), 0)
        evidence -= (repeated := max(repeats, 0) * n_pairs * worth)
        if len(owners := self.job.owners) and evidence > FLOOR:
            summary = n_pairs, variance**0.5 / spacing, evidence
            evidence = discounted(pairing, owners, assignment, summary, self.links.nearby)
            self.budget.work += 50_000
        ends = n_pairs * (1 + self.job.segments)
        if self.noise and (excess := squares * ends / (freedom * variance)) > 1:
            # Heavy tails excuse a few pairs, but together they must be as close as the caller says.
            evidence -= freedom / 2 * (excess - 1 - math.log(excess))
        # A pose may pass the caller's limits by the noise, but pays for being brought back.
        beyond = self._overshoot() ** 2 / variance if evidence > FLOOR else 0.0
        evidence -= n_pairs * beyond / 2
        if not (evidence > FLOOR and beyond <= 1):
            return None
        if known is not None and (assignment[known[:, 0]] != known[:, 1]).any():
            return None
        if squares < self.least:  # rounding has patterns of its own
            dependence = dilation = 0.0
        dependence, copies = max(dependence, 1.0), (fit.matrix.copy(), fit.parameters.copy())
        coverage = n_pairs / min(count, family.scene.count)
        share = n_pairs / min(n_visible, family.scene.count)
        complete = share > 0.9 and squares < (2 * TIGHT * gap) ** 2
        complete &= dependence < 1 + 3 / n_pairs**0.5
        return Placement(
            assignment,
            evidence,
            squares**0.5,
            variance**0.5,
            confidence=confidence,
            n_pairs=n_pairs,
            faithful=coverage >= MOST
            and (squares * dependence**2 < (TIGHT * gap) ** 2 or complete),
            dependence=dependence,
            shared=repeated * self.job.segments,
            whole=coverage >= WHOLE,
            landmarks=landmarks,
            spacing=spacing,
            patchy=n_visible > n_pairs + 2
            and _is_patchy((n_pairs - 1) / (n_visible - 1), n_landed, n_paired),
            pose=Pose(*copies, int(pairs[0, 0]), noise, share, dilation, mirrored),
        )

    def _overshoot(self) -> float:
        """A warp may turn and shift the template too, so its nearest affine map is what counts."""
        matrix, options, links = self.fit.matrix, self.options, self.links
        if options.model == "smooth" and (options.max_angle or options.max_shift):
            points, matrix = self.job.template.tree.points[links.nodes[:-1]], np.eye(4)
            design = np.c_[points, np.ones(len(points))]
            matrix[:3] += np.linalg.lstsq(design, links.centres - points)[0].T
        return self.family.overshoot(matrix)

    def regrow(self, one: Placement, anchor: int, noise: float) -> Placement | None:
        """Grow a placement of another model again, from the pairs nearest to a node.

        None once the time is up. The limit on work does not stop it, as the pairs depend on it.
        """
        if self.budget.expired:
            return None
        pairs, points, pose = pairs_of(one), self.job.template.tree.points, one.pose
        nearest = ((points[pairs[:, 0]] - points[anchor]) ** 2).sum(1).argsort()[:N_PINNED]
        presence = min(max(pose.share, 0.1 if len(self.job.owners) else 0.5), 0.85)
        return self.refine(pose.matrix, pairs[nearest], noise, presence, pose.mirrored)

    def _log_priors(self, n_pairs: float, n_visible: int, n_scene: float, freedom: float) -> float:
        """For which nodes are present, their taking different partners, the noise and the hand."""
        lgamma = math.lgamma
        n_pairs = min(n_pairs, n_scene, n_visible)
        a, b = MOSTLY_WRONG if len(self.job.owners) else (1, 1)
        total = lgamma(n_pairs + a) + lgamma(n_visible - n_pairs + b) - lgamma(n_visible + a + b)
        total -= lgamma(a) + lgamma(b) - lgamma(a + b)
        total -= math.log(min(1 - self.least_share + 1 / (n_visible + 1), 1))
        total += n_pairs * math.log(n_scene) - lgamma(n_scene + 1) + lgamma(n_scene - n_pairs + 1)
        if self.noise is None:
            total += math.log(math.sqrt(math.pi / freedom) / NOISE_RANGE)
        return total - math.log(2) * self.options.reflection

    def least_squares(self, one: Placement) -> Fitted:
        """Fit the placement's pairs, all with the same weight. The transform is left in `fit`."""
        fit, pose, start = self.fit, one.pose, len(self.fit.generators)
        fit.matrix[:] = pose.matrix
        fit.parameters.fill(0.0)
        if start < len(fit.parameters) == len(pose.parameters):
            fit.parameters[start:] = pose.parameters[start:]
        pairs, guess = pairs_of(one), Start(one.noise**2, 0.5, self.variances, 0.0, True)
        _, square, seen, count, freedom, *_ = grow(
            self.job.pairing, self.family.model, fit, self.links, pairs, guess
        )
        firmness = min(fit.hessian.diagonal()[:start].tolist(), default=math.inf)
        rmsd = math.sqrt(square * (self.job.scene.dims - self.job.segments))
        noise = math.sqrt(square * seen / max(freedom, 1e-9))
        return Fitted(rmsd, noise, UNDETERMINED * firmness < math.sqrt(count))


def _is_patchy(share: float, n_neighbours: float, n_paired: float) -> bool:
    """The join count test: whether the neighbours of paired nodes are paired more than others."""
    excess, room = n_paired - share * n_neighbours, (1 - share) * n_neighbours
    deviation = (1 - share) * math.sqrt(2 * share * n_neighbours)
    return share < 0.95 and excess > max(0.25 * room, 2.5 * deviation)


def pairs_of(one: Placement) -> Rows:
    pairs = np.empty((one.n_pairs, 2), np.int32)
    list_pairs(one.assignment, pairs)
    return pairs


def _new_links(n_template: int, n_scene: int) -> Links:
    """Pages that are never written take no memory, so a search pays only for what it reaches."""
    rows, vectors = np.empty((3, n_template + 1), np.int32), np.empty((2, n_template, 3))
    values = np.empty((2, n_template, N_LINKS))
    return Links(
        rows[0], rows[1], rows[2], np.empty((n_template, N_LINKS), np.int32), values[0], values[1],
        np.empty(n_template), vectors[0], vectors[1], np.empty(n_scene),
        np.empty(max(n_template, n_scene) + 1, np.int32),
    )  # fmt: skip
