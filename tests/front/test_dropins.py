"""The drop-in calls, against the packages that they stand in for."""

from itertools import permutations

import array_api_strict as library
import astroalign
import numpy as np
import pygmtools
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from fastmatch.dropin import astroalign as our_astroalign
from fastmatch.dropin import pygmtools as our_pygmtools
from fastmatch.generators import planted_points


@pytest.mark.parametrize("has_skimage", [True, False])
def test_find_transform_agrees_with_astroalign(has_skimage, monkeypatch):
    if not has_skimage:
        monkeypatch.setattr(our_astroalign, "find_spec", lambda _: None)
    source, target, truth = planted_points(30, 33, 0.05, scale=0.7, rng=0)
    expected, expected_pairs = astroalign.find_transform(source, target)
    found, pairs = our_astroalign.find_transform(map(tuple, source), target.tolist())
    assert (type(found) is type(expected)) == has_skimage
    for name in ("params", "translation"):
        assert_allclose(getattr(found, name), getattr(expected, name), atol=0.3)
    assert_allclose([found.rotation, found.scale], [expected.rotation, expected.scale], atol=1e-3)
    assert_array_equal(pairs, (source, target[truth]))
    assert set(map(tuple, np.hstack(expected_pairs))) <= set(map(tuple, np.hstack(pairs)))
    assert_allclose(found.inverse(found(source)), source)
    assert_allclose(
        our_astroalign.matrix_transform(source[0], found.params),
        astroalign.matrix_transform(source[0], found.params),
    )


def test_find_transform_reads_past_the_first_rows():
    source, target, truth = planted_points(15, 300, 0.1, scale=2, rng=0)
    assert_array_equal(our_astroalign.find_transform(source, target)[1][1], target[truth])
    with pytest.raises(our_astroalign.MaxIterError):
        our_astroalign.find_transform(source, target, max_control_points=10)


@pytest.mark.parametrize(("n_source", "n_target"), [(3, 3), (4, 4), (3, 6), (6, 3), (5, 5)])
def test_a_few_stars_are_matched_and_unrelated_ones_are_not(n_source, n_target):
    def matched(source, target):
        try:
            return our_astroalign.find_transform(source, target)[1]
        except our_astroalign.MaxIterError:
            return None

    n_right = n_false = 0
    for seed in range(30):
        stars, others = np.random.default_rng(seed).uniform(0, 500, (2, 6, 2))
        moved = stars @ [[0.8, 0.6], [-0.6, 0.8]] + 40
        pairs = matched(stars[:n_source].round(), moved[:n_target][::-1].round())
        n = min(n_source, n_target)
        n_right += np.array_equal(pairs, (stars[:n].round(), moved[:n].round()))
        n_false += matched(stars[:n_source], others[:n_target]) is not None
    assert n_right >= 26
    assert n_false <= 3


@pytest.mark.parametrize("package", [astroalign, our_astroalign], ids=["theirs", "ours"])
def test_find_transform_raises_as_astroalign_does(package):
    source, target, _ = planted_points(30, 30, missing=1, rng=0)
    with pytest.raises(package.MaxIterError) as raised:
        package.find_transform(source, target)
    assert isinstance(raised.value, RuntimeError)
    with pytest.raises(ValueError, match=r"minimum.*\(3\)"):
        package.find_transform(source[:2], target)


def score(matching, affinity):
    return pygmtools.utils.compute_affinity_score(matching, affinity)


def every_matching(n1, n2):
    if n1 > n2:
        return every_matching(n2, n1).transpose(0, 2, 1)
    return np.eye(n2)[list(permutations(range(n2), int(n1)))]


@pytest.mark.parametrize(("n1", "n2"), [(1, 1), (1, 4), (3, 5), (4, 4), (5, 3)])
def test_any_small_affinity_is_maximised(n1, n2):
    affinity = np.random.default_rng(n1).normal(size=(n1 * n2, n1 * n2))
    best = max(every_matching(n1, n2), key=lambda matching: score(matching, affinity))
    assert_array_equal(our_pygmtools.rrwm(affinity, n1, n2), best)


@pytest.mark.parametrize(("n1", "n2"), [(4, 6), (6, 4)])
def test_a_sparse_affinity_is_maximised(n1, n2):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        affinity = rng.normal(size=(24, 24)) * (rng.random((24, 24)) < 0.08)
        best = max(score(matching, affinity) for matching in every_matching(n1, n2))
        found = our_pygmtools.rrwm(affinity, n1, n2)
        assert (found.sum(), score(found, affinity)) == (4, pytest.approx(best))


def test_an_array_of_the_standard_api_comes_back_as_one():
    found = our_pygmtools.rrwm(library.eye(4) * library.asarray([1.0, 5, 4, 1]), 2, 2)
    assert library.all(found == library.asarray([[0.0, 1], [1, 0]]))


@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16"])
def test_a_torch_tensor_comes_back_as_one(dtype):
    torch = pytest.importorskip("torch")
    batch, sizes = torch.rand(2, 9, 9, dtype=getattr(torch, dtype)), torch.tensor([3, 3])
    found = our_pygmtools.rrwm(batch.requires_grad_(), sizes, sizes, backend="pytorch")
    assert (found.dtype, found.device) == (batch.dtype, batch.device)
    assert pygmtools.hungarian(found.float(), backend="pytorch").equal(found.float())


def test_padding_in_a_batch_is_never_matched():
    n1, n2 = np.array([2, 4, 3, 0]), np.array([5, 3, 3, 2])
    batch = np.random.default_rng(0).random((4, 20, 20), np.float32)
    found = our_pygmtools.ipfp(batch, n1, n2, max_iter=10)
    assert (found.shape, found.dtype) == ((4, 4, 5), np.float32)
    for matching, affinity, rows, columns in zip(found[:3], batch, n1, n2, strict=False):
        padded = np.pad(every_matching(rows, columns), [(0, 0), (0, 4 - rows), (0, 5 - columns)])
        assert_array_equal(matching, max(padded, key=lambda each: score(each, affinity)))
    assert not found[3].any()


@pytest.mark.parametrize("disguise", [np.triu, np.tril, lambda k: k - 5, lambda k: k > 0.5])
@pytest.mark.parametrize("swapped", [False, True])
def test_a_large_affinity_may_be_asymmetric_negative_or_boolean(disguise, swapped):
    template, scene, truth = planted_points(12, 50, 0.5, rng=0)
    first, second = (scene, template) if swapped else (template, scene)
    gaps = cdist(second, second)[:, None, :, None] - cdist(first, first)[:, None, :]
    affinity = disguise(np.exp(-(gaps.reshape(600, 600) ** 2) / 20))
    found = our_pygmtools.solve(affinity, len(first), len(second))
    assert_array_equal(found.T if swapped else found, np.eye(50)[truth])


@pytest.mark.filterwarnings("ignore::RuntimeWarning:pygmtools.numpy_backend")
@pytest.mark.parametrize(
    ("n1", "n2", "noise", "width"),
    [(8, 8, 2, 20), (10, 30, 2, 4), (10, 40, 10, 50), (15, 60, 2, 8)],
)
def test_planted_problems_score_at_least_as_well_as_pygmtools(n1, n2, noise, width):
    template, scene, _ = planted_points(n1, n2, noise, rng=n2)
    graphs = [pygmtools.utils.dense_to_sparse(cdist(side, side)) for side in (template, scene)]
    (pairs1, lengths1), (pairs2, lengths2) = (graph[:2] for graph in graphs)
    affinity = pygmtools.utils.build_aff_mat(
        *(None, lengths1, pairs1, None, lengths2, pairs2),
        edge_aff_fn=lambda a, b: pygmtools.utils.gaussian_aff_fn(a, b, sigma=width**2),
    )
    found = our_pygmtools.solve(affinity, n1, n2)
    assert_array_equal(pygmtools.hungarian(found), found)
    for solver in (pygmtools.rrwm, pygmtools.ipfp):
        theirs = pygmtools.hungarian(solver(affinity, n1, n2))
        assert score(found, affinity) >= score(theirs, affinity) - 1e-9


@pytest.mark.parametrize(
    ("affinity", "sizes", "cause"),
    [
        (np.ones((6, 6)), (2, None), "n2 and n2max"),
        (np.ones((6, 6)), (2, 4), "expected sides of 2 \\* 4"),
        (np.ones((6, 6)), (3, 3, 2), "n1 is \\[3\\]"),
        (np.ones((3, 6, 6)), ([2, 2], 3), "each of 3 problems"),
        (np.ones(6), (2, 3), "2-D or 3-D"),
        (np.full((6, 6), np.nan), (2, 3), "K has"),
    ],
)
def test_a_bad_affinity_is_refused(affinity, sizes, cause):
    with pytest.raises(ValueError, match=cause):
        our_pygmtools.solve(affinity, *sizes)
