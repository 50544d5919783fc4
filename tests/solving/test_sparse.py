"""Sparse and quadratic assignment problems: their energies, their refusals, and the heuristics."""

import tracemalloc
from itertools import combinations, permutations, product

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from problems import KINDS, affinity, held_sparse, qap, qap_arguments, sparse_arguments, sparse_qap
from scipy.optimize import linear_sum_assignment, quadratic_assignment
from scipy.sparse import csr_array, diags_array

import fastmatch as fm
from fastmatch.model.limits import Budget
from fastmatch.solvers import assignment, portfolio
from fastmatch.solvers.heuristics.local import local_search
from fastmatch.solvers.heuristics.memetic import memetic_search
from fastmatch.solvers.incumbent import Incumbent
from fastmatch.solvers.job import SolveJob


def energy_by_definition(arguments, assignment):
    (n_template, _), pairs, unary, edges, pairwise, unassigned = arguments
    assignment = np.array(assignment)
    used, chosen = assignment[assignment >= 0], assignment[pairs[:, 0]] == pairs[:, 1]
    if not len(used) == len(set(used)) == chosen.sum():
        return np.inf
    alone = np.broadcast_to(np.inf if unassigned is None else unassigned, n_template)
    paid = chosen[edges].all(axis=1) & (edges[:, 0] != edges[:, 1])
    return unary[chosen].sum() + pairwise[paid].sum() + alone[assignment < 0].sum()


@pytest.mark.parametrize("shape", [(1, 1), (2, 4), (3, 3), (4, 2)])
def test_sparse_energies_follow_the_definition(shape):
    rng = np.random.default_rng(0)
    for _ in range(8):
        arguments = sparse_arguments(rng, *shape)
        problem, lowest = fm.Problem.from_sparse(*arguments), np.inf
        for labels in product(range(-1, shape[1]), repeat=shape[0]):
            expected = energy_by_definition(arguments, labels)
            assert problem.energy(labels) == pytest.approx(expected)
            lowest = min(lowest, expected)
        if lowest < np.inf:
            assert fm.solve(problem).energy == pytest.approx(lowest)


def test_tables_with_unassigned_nodes_may_have_the_larger_template():
    pairwise = {(0, 2): [[0, -5], [0, 0]]}
    problem = fm.Problem.from_costs([[1, 2], [0, 0], [2, 1]], pairwise, unassigned=[9, 1, 9])
    found = fm.solve(problem)
    assert (found.assignment.tolist(), found.energy, found.optimal) == ([0, -1, 1], -2, True)


@pytest.mark.parametrize("as_matrix", [np.asarray, csr_array])
def test_qap_energies_follow_the_definition(as_matrix):
    rng = np.random.default_rng(1)
    a, b, linear = rng.normal(size=(3, 3)), rng.normal(size=(4, 4)), rng.normal(size=(3, 4))
    problem = fm.Problem.from_qap(as_matrix(a), as_matrix(b), linear)
    for p in map(list, permutations(range(4), 3)):
        expected = (a * b[np.ix_(p, p)]).sum() + linear[range(3), p].sum()
        assert problem.energy(p) == pytest.approx(expected)


def test_sparse_matrices_have_the_energies_of_dense_ones():
    rng = np.random.default_rng(1)
    for _ in range(50):
        arguments = qap_arguments(rng, 5, 6, 0.4)
        problems, order = (
            (fm.Problem.from_qap(*arguments), held_sparse(*arguments)),
            rng.permutation(5),
        )
        for method in ("spdp", "jt3", "complete"):
            labels = rng.choice(6, 5, replace=method != "complete")
            dense, sparse = (one.energy(labels, method, order=order) for one in problems)
            assert sparse == pytest.approx(dense)


def test_a_sparse_qap_takes_the_memory_of_its_entries_or_is_refused():
    def path(count):
        return diags_array([np.ones(count - 1)] * 2, offsets=[-1, 1])

    fm.solve(fm.Problem.from_qap(-path(5), path(300)))
    tracemalloc.start()
    whole = fm.Problem.from_qap(-path(10**5), path(10**5))
    assert whole.energy(np.arange(10**5)) == -2 * (10**5 - 1)
    with pytest.raises(MemoryError, match="needs about"):
        fm.solve(whole)
    found = fm.solve(fm.Problem.from_qap(-path(5), path(10**5)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (found.energy, found.optimal) == (-8, True)
    assert peak < 2e8


@pytest.mark.parametrize("share", [0.05, 1])
def test_affinity_energies_follow_the_definition(share):
    rng, nodes = np.random.default_rng(1), np.arange(14)
    rewards = rng.normal(size=(15, 14, 15, 14)) * (rng.random((15, 14, 15, 14)) < share)
    problem, p = fm.Problem.from_affinity(rewards), rng.permutation(15)[:14]
    assert problem.energy(p) == pytest.approx(-rewards[p, nodes][:, p, nodes].sum())
    rewards[3, 2, 3, 2] = -np.inf
    with pytest.raises(ValueError, match="infinite"):
        fm.Problem.from_affinity(rewards)


def test_assignment_in_slices_equals_scipys(monkeypatch):
    monkeypatch.setattr(assignment, "UNINTERRUPTED", 0)
    monkeypatch.setattr(assignment, "COARSEST", 3)
    monkeypatch.setattr(assignment, "SLICE", 20)
    rng = np.random.default_rng(1)

    def result(costs):
        yield (yield from assignment.assign_in_slices(costs, Budget()))

    for _ in range(300):
        rows, rank = np.arange(rng.integers(1, 30)), rng.choice([1, 30])
        width = len(rows) + rng.choice([0, 0, 5])
        costs = rng.normal(size=(len(rows), rank)) @ rng.normal(size=(rank, width))
        costs = costs.round(rng.choice([0, 9]))
        costs[rng.random(costs.shape) < rng.choice([0, 0.8])] = np.inf
        *_, found = result(costs)
        best = costs[linear_sum_assignment(np.minimum(costs, 1e6))].sum()
        assert (found is None) == (best == np.inf)
        if found is not None:
            assert len(set(found)) == len(rows)
            assert costs[rows, found].sum() == pytest.approx(best)


@pytest.mark.parametrize("huge", [1e3, 1e14, 1e18])
def test_huge_costs_that_cancel_prove_nothing_false(huge):
    pairwise = {(0, 1): [[0, 0, np.inf], [0, 0, -5], [0, 0, 0]]}
    solution = fm.solve(fm.Problem.from_costs([[-huge, 0, 9], [9, huge, 0]], pairwise))
    assert solution.lower_bound <= -5
    assert solution.energy == -5 or not solution.optimal


@pytest.mark.parametrize("forbidden", [1e14, 1e30])
def test_huge_costs_for_forbidden_pairs_prove_nothing_false(forbidden):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        costs = np.where(rng.random((400, 400)) < 0.02, rng.random((400, 400)), np.inf)
        costs[range(400), rng.permutation(400)] = 1
        solution = fm.solve(fm.Problem.from_costs(np.minimum(costs, forbidden), {}))
        assert solution.optimal
        assert solution.energy == pytest.approx(
            costs[linear_sum_assignment(costs)].sum(), rel=1e-10
        )


def test_affinities_between_pairs_that_share_a_node_do_not_matter():
    rewards = np.random.default_rng(0).random((12,) * 4)
    a, i, b, j = np.indices(rewards.shape)
    problems = (
        fm.Problem.from_affinity(np.where((a == b) != (i == j), x, rewards)) for x in (0, -1e15)
    )
    plain, penalised = (fm.solve(problem, budget=1e6) for problem in problems)
    assert_array_equal(plain.assignment, penalised.assignment)


def test_a_large_qap_keeps_to_its_budget():
    """So no step is too long for a time limit, which is read as often."""
    problem, work = fm.Problem.from_qap(*np.random.default_rng(1).random((2, 600, 600))), []
    budget = Budget(3e7)
    job = SolveJob(problem, 599, np.arange(600), 1, budget, False)
    portfolio.solve(job._replace(progress=lambda *_: work.append(budget.work)))
    assert len(work) > 20
    assert np.diff(work).max() < 1e7


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"shape": (0, 2)}, r"shape is \(0, 2\)"),
        ({"candidates": [[0, 0], [1, 2]]}, r"\[1, 2\] in row 1"),
        ({"candidates": [[0, 0], [0.5, 1]]}, "in row 1"),
        ({"candidates": [[1, 1], [1, 1]]}, "candidates 0 and 1 are both"),
        ({"edges": [[0, -1]]}, r"edges has \[0, -1\] in row 0"),
        ({"unary": [0, np.nan]}, "unary has"),
        ({"pairwise": [-np.inf]}, "pairwise has"),
        ({"pairwise": [1, 2]}, "a cost for each edge"),
        ({"unassigned": [0, 0, 0]}, "a cost for each template node"),
    ],
)
def test_a_bad_list_is_refused(change, cause):
    good = {"shape": (2, 2), "candidates": [[0, 0], [1, 1]], "unary": [0, 0], "edges": [[0, 1]]}
    with pytest.raises(ValueError, match=cause):
        fm.Problem.from_sparse(**good | {"pairwise": [1]} | change)


def planted_chain(rng, n_template, n_scene, k=4):
    """Node i's first candidate is the right one, and is rewarded with those of its neighbours."""
    partners = rng.choice(n_scene, (n_template, k), replace=False)
    pairs = np.column_stack([np.arange(n_template).repeat(k), partners.ravel()])
    ends = [(k * i, k * (i + step)) for step in (1, 2) for i in range(n_template - step)]
    arguments = pairs, rng.random(len(pairs)), ends, np.full(len(ends), -2.0)
    return fm.Problem.from_sparse((n_template, n_scene), *arguments, unassigned=1), partners[:, 0]


@pytest.mark.parametrize("method", ["spdp", "jt3", "jt4", "complete"])
def test_memory_follows_the_lists_and_not_the_scene(method):
    fm.solve(planted_chain(np.random.default_rng(2), 20, 100)[0], method)
    tracemalloc.start()
    problem, truth = planted_chain(np.random.default_rng(2), 1000, 10**9)
    found = fm.solve(problem, method)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.optimal
    assert_array_equal(found.assignment, truth)
    assert peak < 3e7


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("method", ["jt3", "complete"])
def test_the_result_is_never_worse_than_the_start(kind, method):
    rng = np.random.default_rng(3)
    for _ in range(3):
        problem = kind(rng, 8, 11, 200)
        best = fm.solve(problem, method, budget=1e7)
        again = fm.solve(problem, method, budget=1, start=best.assignment)
        assert again.energy <= best.energy + 1e-9 * abs(best.energy)


def test_a_partial_start_is_completed():
    case = fm.generators.planted_points(30, 300, 1, rng=0)
    gaps = (np.linalg.norm(side[:, None] - side, axis=2) for side in case[:2])
    start = np.where(np.arange(30) < 5, case.truth, -1)
    found = fm.solve(fm.Problem.from_attributes(*gaps), start=start, budget=2e5)
    assert case.accuracy(found.assignment) > 0.9


@pytest.mark.parametrize("start", [[0], [0, 9], [0.5, 1]])
def test_a_bad_start_is_refused(start):
    with pytest.raises(ValueError, match="start is"):
        fm.solve(fm.Problem.from_qap(np.eye(2), np.eye(3)), start=start)


def test_a_qap_is_solved_at_least_as_well_as_by_restarts_of_faq():
    rng = np.random.default_rng(4)
    for _ in range(5):
        a, b = rng.integers(0, 10, (2, 25, 25))
        options = {"P0": "randomized", "rng": rng}
        theirs = min(quadratic_assignment(a, b, options=options).fun for _ in range(10))
        found = fm.solve(fm.Problem.from_qap(a, b), budget=1e7)
        assert found.lower_bound < found.energy <= theirs


def test_a_shuffled_matrix_is_recovered():
    rng = np.random.default_rng(5)
    for _ in range(3):
        a, truth = rng.normal(size=(80, 80)), rng.permutation(80)
        a += a.T + 3 * np.add.outer(*[rng.random(80)] * 2)
        b = a[np.ix_(truth.argsort(), truth.argsort())]
        assert_array_equal(fm.solve(fm.Problem.from_qap(-a, b), budget=1e7).assignment, truth)


def test_a_hard_problem_repeats_on_any_threads_and_reports_its_progress():
    problem, seen = qap(np.random.default_rng(6), 20, 20, 0), []
    one = fm.solve(problem, budget=3e7, threads=1, progress=lambda *pair: seen.append(pair))
    three = fm.solve(problem, budget=3e7, threads=3)
    assert_array_equal(one.assignment, three.assignment)
    assert (one.work, one.lower_bound) == (three.work, three.lower_bound)
    assert seen[-1] == (one.energy, one.lower_bound)
    assert all(a[0] >= b[0] and a[1] <= b[1] for a, b in combinations(seen[::10], 2))


def test_the_default_stops_once_the_answer_stands_still():
    a, b = np.random.default_rng(7).integers(0, 10, (2, 18, 18))
    found = fm.solve(fm.Problem.from_qap(a, b))
    assert not found.optimal
    assert found.work < 2e8


@pytest.mark.parametrize(
    ("heuristic", "kind"),
    [("local", qap), ("memetic", qap), ("local", sparse_qap), ("local", affinity)],
)
@pytest.mark.parametrize("n_scene", [6, 9])
def test_a_heuristic_alone_reaches_the_optimum_of_a_small_qap(heuristic, kind, n_scene):
    rng = np.random.default_rng(8)
    for _ in range(12):
        problem = kind(rng, 6, n_scene, 0)
        best = Incumbent(SolveJob(problem, 5, np.arange(6), 1, Budget(1e6)))
        steps = local_search(best) if heuristic == "local" else memetic_search(best, problem.pairs)
        while not best.job.budget.exhausted:
            next(steps)
        assert best.energy == pytest.approx(fm.solve(problem, backend="numpy").energy)


def test_huge_flows_and_distances_that_need_not_meet_prove_nothing_false():
    rng = np.random.default_rng(9)
    for _ in range(150):
        a, b = np.where(rng.random((2, 7, 7)) < 0.1, 1e15, rng.random((2, 7, 7)))
        problem = fm.Problem.from_qap(a, b)
        optimum = fm.solve(problem, backend="numpy").energy
        assert fm.solve(problem, budget=3e4).lower_bound <= optimum * (1 + 1e-9)


@pytest.mark.parametrize("unassigned", [None, 1000])
def test_short_lists_in_which_every_node_needs_a_partner(unassigned):
    """Hardly any swap is feasible, and the planted matching is many long cycles away."""
    for seed in range(4):
        rng = np.random.default_rng(seed)
        partners = np.array([rng.choice(np.delete(range(200), i), 4, False) for i in range(200)])
        names = rng.permutation(200)
        partners = names[np.column_stack([range(200), partners])]
        pairs = np.column_stack([np.arange(200).repeat(5), partners.ravel()])
        edges = np.vstack(
            [rng.integers(1000, size=(4000, 2)), 5 * rng.integers(200, size=(250, 2))]
        )
        lists = pairs, rng.random(1000), edges, -np.ones(len(edges))
        problem = fm.Problem.from_sparse((200, 200), *lists, unassigned)
        assert fm.solve(problem, budget=5e6).energy <= problem.energy(names)


def test_assignment_over_lists_equals_scipys(monkeypatch):
    monkeypatch.setattr(assignment, "SLICE", 20)
    rng = np.random.default_rng(2)
    for _ in range(300):
        count, rank = rng.integers(1, 40), rng.choice([1, 30])
        costs = rng.normal(size=(count, rank)) @ rng.normal(size=(rank, count + rng.choice([0, 5])))
        costs = costs.round(rng.choice([0, 9]))
        costs[rng.random(costs.shape) < rng.choice([0, 0.85])] = np.inf
        alone = rng.choice([0, np.inf])
        listed = fm.Problem.from_costs(costs, {}, alone).listed()
        table = np.hstack([costs, np.full((count, count), alone)])
        best = table[linear_sum_assignment(np.minimum(table, 1e6))].sum()
        for budget in (Budget(), Budget(time_limit=1e-9)):
            found = assignment.finished(assignment.assign_candidates(listed, listed.unary, budget))
            assert (found is None) == (best == np.inf)
            if found is not None:
                assert len(set(listed.labels[found])) == count
                energy = listed.unary[found].sum()
                assert energy < np.inf if budget.timed else energy == pytest.approx(best)


def test_a_linear_assignment_that_time_cuts_short_is_feasible_and_claims_nothing():
    costs = -np.outer(*np.random.default_rng(0).random((2, 600)))
    found = fm.solve(fm.Problem.from_costs(costs, {}, np.inf), time_limit=1e-9)
    assert found.lower_bound <= costs[linear_sum_assignment(costs)].sum() < found.energy < np.inf
    assert not found.optimal
    assert found.work < 4 * assignment.SLICE


@pytest.mark.parametrize("kind", ["unary", "pairwise", "unassigned", "tables", "linear"])
def test_huge_costs_forbid_as_well_as_inf(kind):
    def energy(seed, huge):
        rng = np.random.default_rng(seed)

        def costs(name, *shape):
            return np.where((rng.random(shape) < 0.02) & (kind == name), huge, -rng.random(shape))

        if kind == "linear":
            problem = fm.Problem.from_qap(*rng.normal(size=(2, 25, 25)), costs(kind, 25, 25))
        elif kind == "tables":
            tables = {(i, j): costs(kind, 16, 16) - 0.5 for j in range(16) for i in range(j)}
            problem = fm.Problem.from_costs(costs("", 16, 16), tables)
        else:
            pairs, edges = np.argwhere(np.ones((40, 40))), rng.integers(1600, size=(20000, 2))
            lists = pairs, costs("unary", 1600), edges, costs("pairwise", 20000)
            problem = fm.Problem.from_sparse((40, 40), *lists, huge if kind == "unassigned" else 0)
        return fm.solve(problem, budget=4e6).energy

    plain, finite = (np.mean([energy(seed, huge) for seed in range(4)]) for huge in (np.inf, 1e30))
    assert finite <= plain + 0.03 * abs(plain)
