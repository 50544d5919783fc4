"""Inputs that break other matchers."""

import multiprocessing
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import fastmatch as fm
from fastmatch.generators import planted_points
from fastmatch.matching.geometry import call
from fastmatch.matching.geometry.refinement import Refiner

CASE = planted_points(15, 100, 0.5, rng=0)
TRUTH = CASE.truth.tolist()


def lattice(side, dims=2):
    return np.indices([side] * dims).reshape(dims, -1).T.astype(float)


def hopeless():
    rng = np.random.default_rng(0)
    return rng.random((40, 3)), rng.random((20_000, 3))


def test_a_far_larger_scene_is_searched_whole():
    rng = np.random.default_rng(0)
    scene = rng.uniform(0, 1e4, (200_000, 2))
    rows = np.argsort(np.linalg.norm(scene - [9900, 9900], axis=1))[:40:2]
    match = fm.match_points(scene[rows] + rng.normal(0, 0.1, (20, 2)), scene)
    assert match.assignment.tolist() == rows.tolist()


def test_work_on_equal_sets_grows_with_their_size():
    rng, work = np.random.default_rng(0), []
    for count in (10_000, 100_000):
        scene = rng.uniform(0, count**0.5, (count, 2))
        match = fm.match_points(rng.normal(scene, 0.01), scene)
        assert np.mean(match.assignment == np.arange(count)) > 0.99
        work.append(match.work)
    assert work[1] < 15 * work[0]


def test_work_on_an_absent_template_grows_no_faster_than_the_scene():
    rng = np.random.default_rng(0)
    template, scenes = rng.uniform(0, 20**0.5, (20, 2)), (4000, 40_000)
    small, large = (fm.match_points(template, rng.uniform(0, n**0.5, (n, 2))) for n in scenes)
    assert (large.found, large.finished) == (False, True)
    assert large.work < 10 * small.work


@pytest.mark.parametrize("far", [1e5, -1e12])
def test_stray_nodes_and_distant_clumps_cost_little(far):
    clump = np.random.default_rng(0).uniform(0, 1000, (50, 2)) + far
    template = np.vstack([CASE.template, [[far, 0]]])
    match = fm.match_points(template, np.vstack([CASE.scene, clump, [[0, 3 * far]]]))
    assert match.assignment.tolist() == [*TRUTH, -1]
    assert match.work < 30 * fm.match_points(CASE.template, CASE.scene).work


@pytest.mark.parametrize("options", [{}, {"scale": True}, {"noise": 0.5}, {"known": {TRUTH[0]: 0}}])
def test_the_template_may_be_the_larger(options):
    match = fm.match_points(CASE.scene, CASE.template, **options)
    assert match.mapping == {partner: node for node, partner in enumerate(TRUTH)}
    assert np.abs(match.transform(CASE.scene[TRUTH]) - CASE.template).max() < 3


@pytest.mark.parametrize("count", [0, 1, 2])
def test_too_few_nodes_decide_nothing(count):
    for template, scene in [
        (CASE.template[:count], CASE.scene),
        (CASE.template, CASE.scene[:count]),
    ]:
        match = fm.match_points(template, scene)
        assert match.assignment.tolist() == [-1] * len(template)
        assert "too few nodes" in match.reason


@pytest.mark.parametrize("count", [3, 4])
def test_a_few_nodes_convince_only_when_precise(count):
    assert fm.match_points(CASE.scene[:count], CASE.scene).mapping == {k: k for k in range(count)}
    rough = planted_points(count, 1000, 5, rng=0)
    assert "few nodes" in fm.match_points(rough.template, rough.scene).reason


@pytest.mark.parametrize("dims", [2, 3])
def test_mirror_images_need_reflection(dims):
    template, scene, truth = planted_points(15, 100, 0.5, dims=dims, rng=0)
    mirrored = template[:, ::-1]
    refused = fm.match_points(mirrored, scene)
    assert not refused.found
    assert "mirror image; pass reflection=True" in refused.reason
    match = fm.match_points(mirrored, scene, reflection=True)
    assert match.assignment.tolist() == truth.tolist()
    assert match.transform.reflected
    assert np.abs(match.transform(mirrored) - scene[truth]).max() < 3
    assert not fm.match_points(template, scene, reflection=True).transform.reflected


@pytest.mark.parametrize("dims", [2, 3])
def test_the_nodes_on_a_mirror_do_not_pass_for_the_template(dims):
    scene = np.random.default_rng(0).uniform(-100, 100, (150, dims))
    scene[:20, 0] = 0
    template = scene[:60] * [-1, 1, 1][:dims]
    match = fm.match_points(template, scene)
    assert not match.found
    assert "pass reflection=True" in match.reason


@pytest.mark.parametrize(("count", "dims"), [(30, 2), (30, 3), (100, 3)])
def test_a_slice_of_a_mirror_image_is_not_a_rough_match(count, dims):
    for seed in range(10):
        template, scene, _ = planted_points(count, count, 0.1, dims=dims, rng=seed)
        assert not fm.match_points(template[:, ::-1], scene).found


@pytest.mark.parametrize("factor", [0.5, 0.9, 1.06, 1.2, 3])
@pytest.mark.parametrize("sizes", [(15, 100), (40, 40), (60, 300), (100, 300)])
def test_a_fixed_scale_stays_fixed(factor, sizes):
    template, scene, _ = planted_points(*sizes, 0.5, scale=factor, rng=0)
    match = fm.match_points(template, scene)
    assert not match.found
    assert "scale=True" in match.reason


def test_bounds_on_the_scale_are_kept():
    assert not fm.match_points(CASE.template / 2, CASE.scene, scale=(0.8, 1.5)).found


@pytest.mark.parametrize(("side", "dims"), [(8, 2), (300, 2), (6, 3)])
@pytest.mark.parametrize("noise", [0, 0.02])
def test_a_lattice_is_ambiguous_in_bounded_work(side, dims, noise):
    template, scene = lattice(3, dims), lattice(side, dims)
    template += np.random.default_rng(0).normal(0, noise, template.shape)
    match = fm.match_points(template, scene)
    assert (match.found, match.ambiguous) == (True, True)
    ranked = [match, *match.alternatives]
    assert len({tuple(one.assignment) for one in ranked}) == 11
    assert [one.false_alarms for one in ranked] == sorted(one.false_alarms for one in ranked)
    assert all(one.assignment.min() >= 0 and one.rmsd < 0.1 for one in ranked)
    assert match.work < 3e8


def test_a_symmetric_template_has_a_rival_for_each_turn():
    angles = np.arange(6) * np.pi / 3
    hexagon = 200 * np.c_[np.cos(angles), np.sin(angles)]
    match = fm.match_points(hexagon, np.vstack([hexagon + 500, CASE.scene]))
    assert match.ambiguous
    assert sorted(one.assignment[0] for one in [match, *match.alternatives]) == list(range(6))


def copies(count, dropped=0):
    rng = np.random.default_rng(count)
    template, parts = rng.uniform(0, 100, (15, 2)), [rng.uniform(0, 1000, (300, 2))]
    for k in range(count):
        turned = template @ [[np.cos(k), np.sin(k)], [-np.sin(k), np.cos(k)]]
        copy = turned + rng.uniform(0, 1000, 2) + rng.normal(0, 0.2, (15, 2))
        parts.append(rng.permutation(copy)[dropped:])
    return template, np.vstack(parts)


@pytest.mark.parametrize("dropped", [0, 3])
def test_several_copies_are_ambiguous(dropped):
    match = fm.match_points(*copies(3, dropped))
    assert match.ambiguous
    assert len(match.alternatives) == 2
    assert not fm.match_points(*copies(1, dropped)).ambiguous


@pytest.mark.parametrize("dropped", [0, 5])
def test_every_occurrence_is_listed_once(dropped):
    match = fm.match_points(*copies(25, dropped), all_occurrences=True)
    rows = [np.median(list(one.mapping.values())) for one in [match, *match.alternatives]]
    assert sorted((np.array(rows) - 300) // (15 - dropped)) == list(range(25))


def test_duplicates_stay_one_to_one():
    template, scene = np.repeat(CASE.template, 2, axis=0), np.repeat(CASE.scene, 3, axis=0)
    match = fm.match_points(template, scene)
    assert (match.assignment // 3).tolist() == np.repeat(TRUTH, 2).tolist()
    assert len(set(match.assignment)) == 30
    assert np.isfinite([match.rmsd, match.noise, match.false_alarms]).all()


@pytest.mark.parametrize("options", [{}, {"scale": True}])
@pytest.mark.parametrize("dims", [2, 3])
def test_nodes_that_all_coincide_match_nothing(dims, options):
    spread = np.random.default_rng(0).random((30, dims))
    assert not fm.match_points(np.ones((8, dims)), spread, **options).found
    assert not fm.match_points(spread[:8], np.ones((30, dims)), **options).found


@pytest.mark.parametrize("noise", [0, 0.01])
def test_collinear_points_in_space_leave_the_transform_underdetermined(noise):
    rng = np.random.default_rng(0)
    along = rng.uniform(0, 100, (10, 1))
    scene = np.vstack([along * [0.6, 0, 0.8], rng.uniform(0, 100, (50, 3))])
    template = along * [0, 1, 0] + rng.normal(0, noise, (10, 3))
    match = fm.match_points(template, scene)
    assert match.assignment.tolist() == list(range(10))
    assert match.transform.underdetermined
    assert np.allclose(match.transform(template), scene[:10], atol=0.1)


@pytest.mark.parametrize("noise", [None, 0])
def test_exact_pixel_coordinates(noise):
    scene = np.unique(np.random.default_rng(0).integers(0, 512, (300, 2)), axis=0)
    template = np.vstack([scene[::25] + np.array([7, -3]), [[1000, 1000]]])
    match = fm.match_points(template, scene, noise=noise)
    assert match.assignment.tolist() == [*range(0, len(scene), 25), -1]
    assert match.rmsd < 1e-6


def read_only(values):
    values = values.copy()
    values.flags.writeable = False
    return values


@pytest.mark.parametrize(
    "convert",
    [
        np.array,
        read_only,
        np.asfortranarray,
        np.ndarray.tolist,
        np.ma.array,
        lambda values: values.astype(np.int32),
        lambda values: values.astype(np.float32),
        lambda values: values.astype(">f8"),
        lambda values: np.repeat(values, 2, axis=1)[:, ::2],
        lambda values: pd.DataFrame(values, columns=["x", "y"]),
    ],
)
def test_every_kind_of_array_gives_the_same_and_is_left_alone(convert):
    template, scene = CASE.template.round(), CASE.scene.round()
    given = convert(template), convert(scene)
    match = fm.match_points(*given, reflection=True)
    assert match.assignment.tolist() == TRUTH
    assert match.rmsd == fm.match_points(template, scene, reflection=True).rmsd
    assert np.array_equal(given[0], template)
    assert np.array_equal(given[1], scene)


def spoilt(value):
    scene = CASE.scene.copy()
    scene[7, 1] = value
    return scene


@pytest.mark.parametrize(
    ("template", "scene", "message"),
    [
        (CASE.template, spoilt(np.nan), "scene has nan in row 7"),
        (spoilt(np.inf), CASE.scene, "template has inf in row 7"),
        (CASE.template, np.ma.masked_equal(spoilt(-1), -1), "scene has a masked value in row 7"),
        (CASE.template[:, 0], CASE.scene, r"template has shape \(15,\)"),
        (CASE.template, CASE.scene.T, r"scene has shape \(2, 100\).*scene\.T"),
        (CASE.template, np.ones((9, 3)), r"\(15, 2\) and scene has shape \(9, 3\)"),
        (np.ones((5, 4)), np.ones((9, 4)), "expected 2 or 3 coordinates"),
    ],
)
def test_bad_coordinates_are_named(template, scene, message):
    with pytest.raises(ValueError, match=message):
        fm.match_points(template, scene)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("noise", value) for value in (-1, np.nan, np.inf, "1")],
        *[("scale", value) for value in (0, -2, (2, 1), (1, 2, 3), "any", (np.nan, 1))],
        ("time_limit", 0),
    ],
)
def test_bad_options_are_named(name, value):
    with pytest.raises(ValueError, match=f"{name} is"):
        fm.match_points(CASE.template, CASE.scene, **{name: value})


def test_a_scene_too_large_for_memory_is_refused(monkeypatch):
    monkeypatch.setattr("fastmatch.model.limits.MEMORY_LIMIT", 10**6)
    with pytest.raises(MemoryError, match=r"20,000 nodes needs about .* GB.*would fit"):
        fm.match_points(*hopeless())


def test_a_hopeless_search_ends_at_its_budget(monkeypatch):
    monkeypatch.setattr(call, "BUDGET", 10**6)
    first, second = fm.match_points(*hopeless()), fm.match_points(*hopeless())
    assert (first.found, first.finished) == (False, False)
    assert "ran out" in first.reason
    assert first.work == second.work < 4e8


def test_a_hopeless_search_ends_at_the_time_limit():
    fm.match_points(CASE.template, CASE.scene)
    start = time.perf_counter()
    match = fm.match_points(*hopeless(), scale=True, time_limit=0.1)
    assert time.perf_counter() - start < 2
    assert (match.found, match.finished) == (False, False)
    assert "time limit" in match.reason


@pytest.mark.parametrize("model", ["rigid", "smooth"])
def test_nothing_is_refined_once_the_time_is_up(monkeypatch, model):
    """The clock runs out during the refinement that finds a loose copy."""
    refine, finds = Refiner.refine, []

    def spy(refiner, *arguments):
        one = refine(refiner, *arguments)
        if finds or (one and one.evidence > 30):
            finds.append(one)
            refiner.budget.end = 0.0
        return one

    monkeypatch.setattr(Refiner, "refine", spy)
    rng = np.random.default_rng(0)
    scene = rng.uniform(0, 20, (400, 2))
    match = fm.match_points(rng.normal(scene[:300], 0.12), scene, model=model, time_limit=1000)
    assert (match.found, match.finished) == (True, False)
    assert len(finds) <= 1 + (model == "smooth")  # which refines a hypothesis under two models


def test_ctrl_c_interrupts_a_search():
    fm.match_points(CASE.template, CASE.scene)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer, start = threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]), time.perf_counter()
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            fm.match_points(*hopeless(), scale=True, time_limit=30)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, handler)
    assert time.perf_counter() - start < 2


def summary(seed):
    template, scene, _ = planted_points(20, 300, 2, missing=0.4, rng=seed)
    return fm.match_points(template, scene).to_json()


def test_threads_get_the_same_results():
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(summary, range(24))) == [summary(seed) for seed in range(24)]


@pytest.mark.skipif(sys.platform != "linux", reason="fork is safe only on Linux")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_gets_the_same_result():
    expected = summary(0)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(summary, [0]).get(timeout=60) == expected
