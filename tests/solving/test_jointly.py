"""`solve_jointly`: consistent, as good as brute force on small cases, and right on planted ones."""

from itertools import combinations, product

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from problems import sparse

import fastmatch as fm
from fastmatch.joint.annealing import Annealer
from fastmatch.joint.collection import Collection
from fastmatch.kernels.heuristics import cliques as kernels
from fastmatch.model.limits import Budget


def is_consistent(to):
    """Whatever a chain of pairs joins is a pair, wherever its two graphs have a problem."""
    clique = {}
    for (g, h), assignment in to.items():
        for i, a in enumerate(assignment):
            joined = clique.get((g, i), {(g, i)}) | (
                clique.get((h, a), {(h, a)}) if a >= 0 else set()
            )
            clique |= dict.fromkeys(joined, joined)
    members = (sorted(joined) for joined in clique.values())
    pairs = (pair for joined in members for pair in combinations(joined, 2))
    return all(g != h and ((g, h) not in to or to[g, h][i] == a) for (g, i), (h, a) in pairs)


def random_problems(rng, sizes, share=1.0):
    pairs = [pair for pair in combinations(range(len(sizes)), 2) if rng.random() < share]
    return {(g, h): sparse(rng, sizes[g], sizes[h], 0) for g, h in pairs}


def assignments(solutions):
    return {pair: solution.assignment for pair, solution in solutions.items()}


def test_small_problems_reach_the_optimum_of_brute_force():
    rng, reached = np.random.default_rng(0), []
    for _ in range(60):
        problems = random_problems(rng, [2, 2, 3])
        options = [
            [
                (p, e)
                for p in product(range(-1, one.n_scene), repeat=2)
                if (e := one.energy(p)) < np.inf
            ]
            for one in problems.values()
        ]
        energies = [
            sum(energy for _, energy in choice)
            for choice in product(*options)
            if is_consistent(dict(zip(problems, (p for p, _ in choice), strict=True)))
        ]
        found = sum(one.energy for one in fm.solve_jointly(problems).values())
        reached.append(found == pytest.approx(min(energies, default=np.inf)))
    assert np.mean(reached) >= 0.95


@pytest.mark.parametrize("limits", [{}, {"budget": 1}, {"budget": 1e6}, {"time_limit": 0.01}])
def test_any_problems_get_consistent_answers_with_their_own_energies(limits):
    rng = np.random.default_rng(1)
    for _ in range(10):
        problems = random_problems(rng, np.sort(rng.integers(1, 7, 5)).tolist(), share=0.7)
        solutions = fm.solve_jointly(problems, **limits)
        assert solutions.keys() == problems.keys()
        assert is_consistent(assignments(solutions))
        for pair, found in solutions.items():
            assert found.energy == problems[pair].energy(found.assignment)
            assert found.lower_bound <= fm.solve(problems[pair]).energy + 1e-12


def test_annealing_keeps_count_of_the_true_energy():
    rng = np.random.default_rng(2)
    for _ in range(20):
        shapes = {pair: rng.normal(size=(4, 4, 4, 4)) for pair in combinations(range(5), 2)}
        problems = {
            pair: fm.Problem.from_costs(
                np.where(costs[0, 0] > 1, np.inf, costs[1, 1]),
                {(i, j): costs[i, j] for i, j in combinations(range(4), 2)},
                unassigned=costs[2, 2, 0],
            )
            for pair, costs in shapes.items()
            if pair != (1, 3)
        }
        graphs = Collection(problems, dict.fromkeys(range(5), 4))
        annealer = Annealer(graphs, rng, Budget())
        start = annealer.anneal(np.arange(20))
        state, picks = annealer.state_of(start), rng.choice(annealer.real, (300, 2))
        kernels.anneal(annealer.union, state, picks, rng.exponential(size=300), 0.3)
        change = graphs.energy(state.of_node) - graphs.energy(start)
        assert state.status["energy"].item() == pytest.approx(change, abs=1e-9)


def test_views_that_each_lack_some_points_are_matched():
    accuracies = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        points, names = rng.random((10, 2)), [rng.permutation(10)[:8] for _ in range(6)]
        views = [rng.normal(points[some], 0.005) for some in names]
        gaps = [np.linalg.norm(view[:, None] - view, axis=2) for view in views]
        problems = {}
        for g, h in combinations(range(6), 2):
            costs = np.minimum(((gaps[g][:, :, None, None] - gaps[h]) / 0.03) ** 2 - 1, 1)
            pairwise = {pair: costs[pair] for pair in combinations(range(8), 2)}
            problems[g, h] = fm.Problem.from_costs(np.zeros((8, 8)), pairwise, unassigned=0)
        for (g, h), found in assignments(fm.solve_jointly(problems)).items():
            same = names[g][:, None] == names[h]
            accuracies.append((found == np.where(same.any(axis=1), same.argmax(axis=1), -1)).mean())
    assert np.mean(accuracies) > 0.97


def test_problems_on_points_give_every_node_its_partner():
    rng = np.random.default_rng(3)
    points, names = rng.random((9, 2)), {graph: rng.permutation(9) for graph in (2, 5, 7, 11)}
    problems = {
        (g, h): fm.Problem.from_points(rng.normal(points[names[g]], 0.002), points[names[h]])
        for g, h in combinations(names, 2)
    }
    seen = []
    solutions = fm.solve_jointly(problems, progress=lambda energy, _: seen.append(energy))
    for (g, h), found in assignments(solutions).items():
        assert_array_equal(names[h][found], names[g])
    assert seen[-1] == sum(one.energy for one in solutions.values())


def test_noisy_views_are_matched_as_cheaply_as_by_the_truth():
    """Here two groups of views often agree among themselves, and not with each other."""
    reached = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        views = rng.normal(rng.random((12, 2)), 0.05, (8, 12, 2))
        problems = {
            (g, h): fm.Problem.from_points(views[g], views[h], covariance=1)
            for g, h in combinations(range(8), 2)
        }
        found = sum(one.energy for one in fm.solve_jointly(problems).values())
        reached.append(found <= 1.01 * sum(one.energy(range(12)) for one in problems.values()))
    assert np.mean(reached) >= 0.9


def test_the_least_budget_gives_a_partner_to_every_node_that_needs_one():
    rng, sizes = np.random.default_rng(4), [1, 2, 2, 3]
    for _ in range(30):
        problems = {
            (g, h): fm.Problem.from_costs(rng.integers(-3, 3, (sizes[g], sizes[h])), {})
            for g, h in product((0, 1), (2, 3))
        }
        solutions = fm.solve_jointly(problems, budget=1, rng=rng)
        assert min(found.min() for found in assignments(solutions).values()) >= 0


@pytest.mark.parametrize(
    ("sizes", "cause"),
    [
        ({(1, 0): (2, 2)}, r"key \(1, 0\)"),
        ({"ab": (2, 2)}, "key 'ab'"),
        ({(0, 1): (2, 3), (1, 2): (2, 3)}, "gives graph 1 2 nodes, and an earlier problem 3"),
        ({(0, 1): (3, 2)}, "one-to-one assignment is impossible"),
    ],
)
def test_bad_problems_are_refused(sizes, cause):
    with pytest.raises(ValueError, match=cause):
        fm.solve_jointly({key: fm.Problem.from_costs(np.ones(sizes[key]), {}) for key in sizes})


@pytest.mark.parametrize("kind", ["unary", "pairwise", "unassigned"])
def test_huge_costs_forbid_as_well_as_inf(kind):
    def energy(seed, huge):
        rng, problems = np.random.default_rng(seed), {}
        for pair in combinations(range(4), 2):
            costs = {
                "unary": -rng.random(100),
                "pairwise": -rng.random(600),
                "unassigned": [0] * 10,
            }
            costs[kind] = np.where(rng.random(len(costs[kind])) < 0.1, huge, costs[kind])
            pairs, edges = np.argwhere(np.ones((10, 10))), rng.integers(100, size=(600, 2))
            problems[pair] = fm.Problem.from_sparse((10, 10), pairs, edges=edges, **costs)
        return sum(one.energy for one in fm.solve_jointly(problems).values())

    plain, finite = (np.mean([energy(seed, huge) for seed in range(6)]) for huge in (np.inf, 1e30))
    assert finite <= 0.96 * plain
