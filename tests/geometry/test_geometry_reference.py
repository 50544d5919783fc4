"""The reference against brute force, and the kernels against the reference."""

import itertools
import math

import numba
import numpy as np
import pytest
from scipy.integrate import quad
from scipy.optimize import least_squares

import fastmatch as fm
from fastmatch.generators import planted_frame, planted_points, planted_segments
from fastmatch.kernels.geometry.coherence import discounted
from fastmatch.matching.geometry import refinement, sampling
from fastmatch.matching.geometry.job import Job
from fastmatch.matching.geometry.options import Options
from fastmatch.matching.geometry.refinement import Refiner
from fastmatch.matching.geometry.side import Side
from fastmatch.matching.pool import Pool
from fastmatch.matching.verdict import Placement
from fastmatch.model.limits import Budget
from fastmatch.reference import geometry, verdict


@pytest.mark.parametrize(("dims", "shell"), [(1, 2), (2, 2 * np.pi), (3, 4 * np.pi)])
def test_the_residual_has_a_density(dims, shell):
    total = quad(lambda r: shell * r ** (dims - 1) * geometry.student(r * r, 0.3, dims), 0, np.inf)
    assert total[0] == pytest.approx(1)


@pytest.mark.parametrize("dims", [2, 3])
def test_the_ratio_of_a_stranger_averages_one(dims):
    rng = np.random.default_rng(0)
    ratios = geometry.point_ratios(
        rng.uniform(0.2, 0.8, (400, dims)), rng.random((900, dims)), 1e-3
    )
    assert ratios.sum(1).mean() == pytest.approx(1, rel=0.1)


def test_belief_propagation_is_near_the_sum_over_all_matchings():
    rng = np.random.default_rng(0)
    for _ in range(20):
        odds = np.c_[rng.exponential(3, (4, 5)) * (rng.random((4, 5)) < 0.4), np.ones(4)]
        weights = np.zeros((4, 6))
        for labels in itertools.product(range(6), repeat=4):
            taken = [label for label in labels if label < 5]
            weights[range(4), labels] += odds[range(4), labels].prod() * (
                len(set(taken)) == len(taken)
            )
        beliefs, log_sum = geometry.associate(odds[:, :5])
        assert log_sum == pytest.approx(np.log(weights[0].sum()), abs=0.25)
        assert np.allclose(beliefs, weights[:, :5] / weights[0].sum(), atol=0.08)


@pytest.mark.parametrize("dims", [2, 3])
def test_the_index_measures_the_reference_s_density(dims):
    rng = np.random.default_rng(0)
    points = np.vstack([rng.random((300, dims)), rng.normal(0.5, 1e-3, (5, dims))])
    index = Side(points, None, {}).index()
    rooms = (index.tree.spacing * index.unit) ** dims
    assert np.allclose(rooms, geometry.room(points)[index.order[:-1]], rtol=1e-5)


@pytest.mark.parametrize(("dims", "scale"), list(itertools.product([2, 3], [False, (0.5, 2)])))
def test_the_evidence_and_the_confidence_are_the_reference_s(dims, scale):
    log_prior = -math.log([2 * np.pi, 8 * np.pi**2][dims - 2] * (math.log(4) if scale else 1))
    errors = []
    for seed in range(10):
        template, scene, _ = planted_points(25, 80, 5 * dims - 6, missing=0.2, dims=dims, rng=seed)
        scene = np.vstack([scene, np.eye(dims) * 1500, np.eye(dims) * -500])  # all land inside
        match = fm.match_points(template, scene, scale=scale)
        model = "similarity" if scale else "rigid"
        exact = geometry.refine(template, scene, match.transform.matrix, 5, model, log_prior)
        nodes = np.flatnonzero(match.assignment >= 0)
        beliefs = exact.beliefs[nodes, match.assignment[nodes]]
        assert np.median(abs(match.confidence[nodes] - beliefs)) < 0.005
        assert (match.confidence[nodes] < beliefs + 0.1).all()  # swaps of close nodes lower it
        assert exact.beliefs[match.assignment < 0].max(initial=0) < 0.6
        errors.append(-math.log(match.false_alarms) - exact.evidence)
    assert np.median(np.abs(errors)) < 0.3


@pytest.mark.parametrize(("dims", "model"), [(2, "affine"), (3, "affine"), (2, "projective")])
def test_wider_transforms_are_the_least_squares_fit_and_near_the_reference_s(dims, model):
    template, scene, truth = planted_points(60, 80, 1, dims=dims, rng=0)
    template = template * [1, 1.3, 0.9][:dims]
    match = fm.match_points(template, scene, model=model)
    assert match.assignment.tolist() == truth.tolist()
    matrix, changes = match.transform.matrix, geometry.generators(dims, model)

    def residuals(weights):
        moved = fm.Transform(matrix + np.tensordot(weights, changes, 1))(template)
        return (moved - scene[truth]).ravel()

    best = least_squares(residuals, np.zeros(len(changes)), x_scale="jac")
    assert match.rmsd**2 * 60 == pytest.approx(2 * best.cost, rel=1e-3)
    exact = fm.Transform(geometry.refine(template, scene, matrix, 1, model, 0).matrix)
    assert abs(exact(template) - match.transform(template)).max() < 0.5


@pytest.mark.parametrize("dims", [2, 3])
def test_the_odds_of_segments_are_the_reference_s(dims):
    rng = np.random.default_rng(0)
    scene = np.pad(planted_segments(5, 60, rng=0).scene, [(0, 0), (0, 0), (0, dims - 2)])
    scene[..., 2:] += rng.normal(0, 50, (60, 2, dims - 2))
    scene[40:50] = scene[:10] + 15  # neighbours that repeat them
    template = scene[:20] + rng.normal(0, 0.1, (20, 2, 1)) * np.diff(scene[:20], axis=1)
    template += rng.normal(0, 1, template.shape)
    job = Job(Side(template, None, {}), Side(scene, None, {}), None, None)
    options = Options("rigid", 1.0, (1.0, 1.0), False, None, None, None, False)
    refiner, own, other = Refiner(job, options, Budget()), job.template, job.scene
    matrix = np.diag([own.unit / other.unit] * 3 + [1])
    matrix[:3, 3] = np.subtract(own.centre, other.centre) / other.unit
    pairs = np.c_[own.rows[:8], other.rows[:8]].astype(np.int32)
    assert refiner.refine(matrix, pairs, refiner.noise, 0.8, False).n_pairs == 20
    moved, links = refiner.family.export(refiner.fit, False)(template), refiner.links
    ratios = geometry.segment_ratios(moved, scene, 1.0)
    priors = (
        links.odds[:, 0] / ratios[own.order[links.nodes[:20]], other.order[links.partners[:, 0]]]
    )
    count = 20 + 1 - 20 / 1.15  # all are present, and bound the count of nodes underneath
    assert priors.std() < 1e-3 * priors.mean()
    assert 20.3 / 0.3 / 1.2 < priors.mean() < 20.3 / 0.3 * 23 / count * 1.2


@pytest.mark.parametrize(("dims", "noise"), [(2, 0.05), (2, 2.0), (3, 0.3)])
def test_the_discount_for_clumped_candidates_is_the_reference_s(dims, noise):
    losses = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        sides = rng.uniform(0, 1000, (2, 15, 1, dims)) + rng.normal(0, 20, (2, 15, 6, dims))
        template, scene = sides.reshape(2, 90, dims)
        pairs, chosen = np.c_[:90, :90], rng.random(90) < 0.3
        job = Job(Side(template, None, {}), Side(scene, None, {}), None, pairs)
        assignment, found = np.empty(90, np.int32), np.empty(91, np.int32)
        assignment[job.template.rows] = np.where(chosen, job.scene.rows, -1)
        left = discounted(
            job.pairing, job.owners, assignment, (int(chosen.sum()), noise, 99.0), found
        )
        exact = geometry.discounted(template, scene, pairs, chosen, noise, 99.0)
        assert left == pytest.approx(exact, abs=0.1)
        losses.append(99 - left)
    assert np.mean(losses) > 3


@pytest.mark.parametrize(("count", "tail"), [(0, 1), (3, 1), (20, 1), (20, 4), (60, 6)])
def test_the_pool_applies_the_reference_s_rule_for_chance(count, tail):
    scores = (np.random.default_rng(0).exponential(tail, count) - 8).tolist()
    best = 2.5 * max([*scores, 4])
    pool = Pool(11)
    for k, score in enumerate([best, *scores]):
        pool.add(Placement(np.array([k]), score, n_pairs=1))
    judged = pool.judged(pool.kept[0])
    expected = verdict.false_alarms(best, scores)
    assert math.exp(judged.penalty - judged.evidence) == pytest.approx(expected, rel=1e-3)


def test_fragments_count_against_a_fragment_but_not_against_a_whole_copy():
    pool = Pool(11)
    for k, score in enumerate([40, *range(16, 0, -1)]):
        pool.add(Placement(np.array([k]), score, n_pairs=2 if k == 0 else 1))
    assert not pool.judged(pool.kept[0]).convincing
    pool.kept[0] = pool.kept[0]._replace(whole=True)
    assert pool.penalty(pool.kept[0]) == 0


@pytest.mark.parametrize(("shift", "counts"), [(0.2, False), (1.0, True)])
def test_a_near_miss_of_a_placement_does_not_count_against_it(shift, counts):
    pool = Pool(11)
    for k, (score, place) in enumerate([(30, 0), (20, shift)]):
        one = Placement(np.array([k]), score, noise=0.01, n_pairs=1, spacing=1.0)
        pool.add(one._replace(landmarks=[place] * 3))
    assert len(pool.kept) == 2
    assert (pool.penalty(pool.kept[0]) > 0) == counts


def test_every_path_gives_a_kernel_the_same_types(monkeypatch):
    """Calls to these skip Numba's check of types."""
    seen = set()

    def spy(module, name):
        function = getattr(module, name)

        def call(*arguments):
            seen.add((name, *map(numba.typeof, arguments)))
            return function(*arguments)

        monkeypatch.setattr(module, name, call)

    for module, name in ((sampling, "scan"), (refinement, "grow"), (refinement, "describe")):
        spy(module, name)
    template, scene, truth = planted_points(12, 30, 1, missing=0.3, rng=0)
    sizes, pairs = np.arange(30), np.c_[:12, truth][truth >= 0]
    for options in (
        {"noise": 1, "scale": 1, "max_missing": 1, "all_occurrences": True},
        {"scale": True, "reflection": True},
        {"max_shift": 10**4, "max_angle": 179},
        {"max_shift": 0, "max_angle": 0},
        {"known": pairs[:1]},
        {"candidates": pairs, "known": pairs[:1]},
        {"template_features": sizes[truth], "scene_features": sizes},
        *({"model": model} for model in ("affine", "projective", "smooth")),
    ):
        fm.match_points(template, scene, **options)
    fm.match_points(scene, template)
    frame, stars, _ = planted_frame(10, 500, width=40, rng=0)
    fm.match_points(frame, fm.SkyScene(*stars.T), scale=0.04)
    assert len(seen) == 3
