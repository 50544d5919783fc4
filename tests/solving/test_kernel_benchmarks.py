"""One benchmark for each kernel. They run once as tests; --benchmark-enable times them."""

import pytest

import fastmatch as fm
from fastmatch.generators import planted_points


@pytest.mark.parametrize(
    ("method", "backend", "n_scene"),
    [
        pytest.param("spdp", "dense", 1000, id="viterbi"),
        pytest.param("jt3", "dense", 200, id="trigram"),
        pytest.param("jt4", "dense", 60, id="tetragram"),
        pytest.param("prl", "dense", 100, id="relaxation"),
        pytest.param("jt4", "pruned", 1000, id="band-search"),
        pytest.param("complete", "pruned", 1000, id="complete-search"),
    ],
)
def test_kernel(benchmark, method, backend, n_scene):
    case = planted_points(10, n_scene, 1e-6, rng=0)

    def run():
        problem = fm.Problem.from_points(case.template, case.scene, covariance=1)
        return fm.solve(problem, method, backend=backend, threads=1)

    assert case.accuracy(benchmark(run).assignment) == 1
