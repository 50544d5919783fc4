"""Sparse, quadratic assignment and multi-graph problems, on one thread."""

import tempfile
from itertools import combinations
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

import fastmatch as fm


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
