"""`quadratic_assignment`, against brute force and against SciPy's."""

from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import optimize

from fastmatch.dropin.scipy import quadratic_assignment


@pytest.mark.parametrize("method", ["faq", "2opt"])
@pytest.mark.parametrize("maximize", [False, True])
@pytest.mark.parametrize("n_fixed", [0, 2, 6])
def test_the_best_permutation_that_keeps_the_partial_match(method, maximize, n_fixed):
    rng = np.random.default_rng(n_fixed)
    (a, b), fixed = rng.normal(size=(2, 6, 6)), rng.permuted([range(6)] * 2, axis=1).T[:n_fixed]
    allowed = [
        p for p in map(np.array, permutations(range(6))) if (p[fixed[:, 0]] == fixed[:, 1]).all()
    ]
    best = (max if maximize else min)(allowed, key=lambda p: (a * b[p][:, p]).sum())
    options = {"maximize": maximize, "partial_match": fixed, "rng": rng}
    found = quadratic_assignment(a, b, method, options)
    assert isinstance(found, optimize.OptimizeResult)
    assert found.keys() >= optimize.quadratic_assignment(a, b, method, options).keys()
    assert_array_equal(found.col_ind, best)
    assert found.fun == pytest.approx((a * b[best][:, best]).sum())


@pytest.mark.parametrize("size", [0, 1, 15, 60])
def test_the_sum_is_no_higher_than_scipys(size):
    for seed in range(3):
        a, b = np.random.default_rng(seed).integers(0, 20, (2, size, size))
        assert quadratic_assignment(a, b).fun <= optimize.quadratic_assignment(a, b).fun


def test_a_guess_is_the_start():
    a, b = np.random.default_rng(0).random((2, 20, 20))
    best = quadratic_assignment(a, b)
    pairs, hurried = np.column_stack([range(20), best.col_ind]), {"budget": 1}
    assert quadratic_assignment(a, b, options=hurried).fun > best.fun
    guess = {"partial_guess": pairs, "partial_match": pairs[3:6]}
    assert quadratic_assignment(a, b, "2opt", hurried | guess).fun <= best.fun
    soft = {"P0": 0.5 * np.eye(20)[best.col_ind] + 0.025}
    assert quadratic_assignment(a, b, "faq", hurried | soft).fun <= best.fun


@pytest.mark.parametrize("function", [quadratic_assignment, optimize.quadratic_assignment])
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"A": np.ones((3, 2))}, "square"),
        ({"B": np.eye(4)}, "equal size"),
        ({"method": "simplex"}, "simplex"),
        ({"options": {"partial_match": [[0, 1, 2]]}}, "partial_match"),
        ({"options": {"partial_match": [[0, 1], [2, 1]]}}, "partial_match"),
        ({"options": {"partial_match": [[0, 3]]}}, "partial_match"),
        ({"options": {"P0": "middle"}}, "P0"),
        ({"options": {"P0": np.eye(2)}}, "P0"),
    ],
)
def test_what_scipy_refuses_is_refused(function, change, cause):
    with pytest.raises(ValueError, match=cause):
        function(**{"A": np.eye(3), "B": np.eye(3)} | change)


def test_an_unknown_option_is_warned_of():
    with pytest.warns(optimize.OptimizeWarning, match="maximise"):
        quadratic_assignment(np.eye(2), np.eye(2), options={"maximise": True})


def test_a_flat_matrix_of_one_entry_and_numpys_global_generator_are_taken():
    assert quadratic_assignment([3], [4], options={"rng": np.random}).fun == 12
