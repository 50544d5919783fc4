"""Sparse, quadratic assignment and multi-graph problems, on one thread."""

import contextlib
import io
import tempfile
import timeit
from itertools import combinations
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

import fastmatch as fm
from fastmatch.generators import planted_network


def lists(template, scene, n_candidates, width):
    """The arguments of `from_sparse`: near scene points, and rewards for keeping short offsets."""
    count = len(template)
    partners = KDTree(scene).query(template, n_candidates)[1]
    pairs = np.column_stack([np.arange(count).repeat(n_candidates), partners.ravel()])
    neighbours = KDTree(template).query(template, 5)[1][:, 1:]
    i, k, s, t = np.indices((count, 4, n_candidates, n_candidates)).reshape(4, -1)
    edges = np.column_stack([i * n_candidates + s, neighbours[i, k] * n_candidates + t])
    shifts = scene[pairs[:, 1]] - template[pairs[:, 0]]
    strain = np.linalg.norm(shifts[edges[:, 0]] - shifts[edges[:, 1]], axis=1) / width
    return (count, len(scene)), pairs, np.zeros(len(pairs)), edges, -np.exp(-(strain**2)), 0


def views(count, n_nodes, noise):
    """Points about 1 apart."""
    rng = np.random.default_rng(0)
    points = rng.uniform(0, n_nodes**0.5, (n_nodes, 2))
    return [rng.permutation(rng.normal(points, noise)) for _ in range(count)]


class Sparse:
    params = ([(30, 30), (500, 12)],)
    param_names = ("nodes and candidates",)

    def setup(self, size):
        self.lists = lists(*views(2, size[0], 0.25), size[1], 0.7)
        self.found = self.solve()

    def solve(self):
        return fm.solve(fm.Problem.from_sparse(*self.lists), budget=3e7, threads=1)

    def time_solve(self, _):
        self.solve()

    def time_restart_from_the_answer(self, _):
        fm.solve(fm.Problem.from_sparse(*self.lists), start=self.found.assignment, budget=1e5)

    def peakmem_solve(self, _):
        self.solve()

    def track_energy(self, _):
        return self.found.energy

    def track_gap(self, _):
        return self.found.energy - self.found.lower_bound

    def track_work(self, _):
        return self.found.work

    track_work.unit = "look-ups"


class QuadraticAssignment:
    params = (40, 200)
    param_names = ("size",)

    def setup(self, size):
        flows = np.random.default_rng(0).poisson(0.5, (size, size))
        self.problem = fm.Problem.from_qap(flows, cdist(*views(1, size, 0) * 2))
        self.energy = self.solve().energy

    def solve(self):
        return fm.solve(self.problem, budget=3e7, threads=1)

    def time_solve(self, _):
        self.solve()

    def track_energy(self, _):
        return self.energy


def track_overshoot_of_a_time_limit():
    """On a dense problem of 1,500 nodes, given half a second."""
    rng = np.random.default_rng(0)
    fm.solve(fm.Problem.from_qap(*rng.random((2, 330, 330))), budget=2e7)
    problem = fm.Problem.from_qap(*rng.random((2, 1500, 1500)))
    return timeit.timeit(lambda: fm.solve(problem, time_limit=0.5), number=1) - 0.5


track_overshoot_of_a_time_limit.unit = "seconds"


class LinearLists:
    """Lists with no edges, which are one linear assignment."""

    def setup(self):
        count, rng = 100_000, np.random.default_rng(0)
        nodes, steps = np.indices((count, 5)).reshape(2, -1)
        pairs = np.column_stack([nodes, (nodes + steps) % count])
        self.lists = (count, count), pairs, -rng.random(len(pairs)), [], [], 0
        self.time_solve()

    def time_solve(self):
        fm.solve(fm.Problem.from_sparse(*self.lists))


class SparseMatrices:
    """Two networks of 600 nodes, aligned as a quadratic assignment problem."""

    def setup(self):
        self.case = planted_network(600, 600, 0.02, hubs=0.5, rng=0)
        self.found = self.solve()

    def solve(self):
        return fm.solve(fm.Problem.from_qap(-self.case.template, self.case.scene), budget=1e8)

    def time_solve(self):
        self.solve()

    def peakmem_solve(self):
        self.solve()

    def track_accuracy(self):
        return self.case.accuracy(self.found.assignment)


class ScipyDropIn:
    def setup(self):
        from fastmatch.dropin.scipy import quadratic_assignment

        self.matrices = np.random.default_rng(0).poisson(0.5, (50, 50)), cdist(*views(1, 50, 0) * 2)
        self.solve = lambda: quadratic_assignment(*self.matrices)
        self.found = self.solve()

    def time_solve(self):
        self.solve()

    def track_cost_over_scipys(self):
        from scipy.optimize import quadratic_assignment

        return self.found.fun / quadratic_assignment(*self.matrices).fun


class Jointly:
    def setup(self):
        graphs = views(8, 20, 0.25)
        self.problems = {
            (g, h): fm.Problem.from_sparse(*lists(graphs[g], graphs[h], 8, 0.7))
            for g, h in combinations(range(8), 2)
        }
        self.found = fm.solve_jointly(self.problems)

    def time_solve(self):
        fm.solve_jointly(self.problems)

    def track_energy(self):
        return sum(one.energy for one in self.found.values())


class ReadProblem:
    """A .dd file of 120,000 edges."""

    def setup(self):
        shape, pairs, _, edges, costs, _ = lists(*views(2, 300, 0.25), 10, 0.7)
        lines = ["p {} {} {} {}".format(*shape, len(pairs), len(edges))]
        lines += [f"a {k} {i} {a} 0" for k, (i, a) in enumerate(pairs.tolist())]
        lines += [f"e {c} {d} {w:.6f}" for (c, d), w in zip(edges.tolist(), costs, strict=True)]
        self.folder = tempfile.TemporaryDirectory()
        self.path = Path(self.folder.name, "problem.dd")
        self.path.write_text("\n".join(lines))

    def teardown(self):
        self.folder.cleanup()

    def time_read(self):
        fm.read_problem(self.path)

    def time_command(self):
        from fastmatch.cli.main import main

        with contextlib.redirect_stdout(io.StringIO()):
            main(["solve", str(self.path), "--budget", "1e6"])
