"""`solve` and `max_marginals`, with problem building, on one thread unless threads are timed."""

import timeit
from functools import partial

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

import fastmatch as fm
from fastmatch.generators import Instance, planted_graph, planted_points, planted_segments


def fastest(call, repeat=3):
    return min(timeit.repeat(call, number=1, repeat=repeat))


def solver(case, method, build=fm.Problem.from_points, **options):
    """A call that builds and solves the problem, compiled by one use."""

    def run(**more):
        return fm.solve(build(*case[:2]), method, **{"threads": 1, **options, **more})

    run()
    return run


def part_of(scene, rows, noise):
    return Instance(np.random.default_rng(1).normal(scene[rows], noise), scene, rows)


def local_template(n_scene):
    scene = np.random.default_rng(0).uniform(0, 30 * n_scene**0.5, (n_scene, 2))
    return part_of(scene, np.argsort(np.hypot(*(scene - scene.mean(0)).T))[:30][::-1][:20], 0.3)


def as_distances(case):
    return case._replace(template=cdist(*[case.template] * 2), scene=cdist(*[case.scene] * 2))


def as_tables(case):
    template, scene, truth = as_distances(case)
    pairs = zip(*np.triu_indices(len(template), 1), strict=True)
    tables = {pair: (scene - template[pair]) ** 2 - 1 for pair in pairs}
    return Instance(np.zeros((len(template), len(scene))), tables, truth)


def shaped(shape):
    rng = np.random.default_rng(0)
    scene = {
        "clustered": rng.normal(rng.uniform(0, 1000, (20, 2)).repeat(25, axis=0), 20),
        "lattice": 40.0 * np.indices((22, 22)).reshape(2, -1).T,
        "elongated": rng.uniform(0, [10_000, 100], (500, 2)),
    }[shape]
    return part_of(scene, rng.choice(len(scene), 20, replace=False), 0.5), fm.Problem.from_points


POINTS = fm.Problem.from_points
INPUTS = {
    "points": lambda: (planted_points(20, 1000, 1, rng=0), POINTS),
    "3-D": lambda: (planted_points(20, 1000, 1, dims=3, rng=0), POINTS),
    "segments": lambda: (planted_segments(20, 1000, 1, rng=0), fm.Problem.from_segments),
    "attributes": lambda: (
        as_distances(planted_points(20, 1000, 1, rng=0)),
        fm.Problem.from_attributes,
    ),
    "tables": lambda: (as_tables(planted_points(20, 100, 1, rng=0)), fm.Problem.from_costs),
    "graph": lambda: (
        planted_graph(20, 1000, 0.003, degree=8, rng=0),
        partial(fm.Problem.from_graphs, edge_attrs="weight"),
    ),
    **{shape: partial(shaped, shape) for shape in ("clustered", "lattice", "elongated")},
    "high noise": lambda: (planted_points(20, 100, 30, rng=0), POINTS),
    "absent": lambda: (planted_points(10, 100, missing=1, rng=0), POINTS),
    "T = 500": lambda: (planted_points(500, 1000, 1, rng=0), POINTS),
}


class Complete:
    params = (list(INPUTS),)
    param_names = ("input",)

    def setup(self, name):
        self.case, build = INPUTS[name]()
        self.run = solver(self.case, "complete", build, budget=1e8)

    def time_solve(self, _):
        self.run()

    def track_work(self, _):
        return self.run().work

    track_work.unit = "look-ups"


class Bands:
    """What `auto` makes of a band, where the search wins and where it does not."""

    params = (["spdp", "jt3", "jt4"],)
    param_names = ("method",)

    def setup(self, method):
        n_scene = {"spdp": 1000, "jt3": 200, "jt4": 60}[method]
        self.planted = solver(planted_points(20, 1000, 1, rng=0), method)
        self.noise = solver(planted_points(10, n_scene, missing=1, rng=0), method)

    def time_low_noise(self, _):
        self.planted()

    def track_speed_of_auto_over_dense_on_pure_noise(self, _):
        return fastest(partial(self.noise, backend="dense")) / fastest(self.noise)


class Dense:
    params = ([("spdp", 1000), ("jt3", 200), ("jt4", 60), ("prl", 100)],)
    param_names = ("method and S",)

    def setup(self, job):
        self.run = solver(planted_points(10, job[1], 2, rng=0), job[0], backend="dense")

    def time_solve(self, _):
        self.run()

    def track_speed_over_reference(self, _):
        return fastest(partial(self.run, backend="numpy"), 1) / fastest(self.run)


class Tetragram:
    def setup(self):
        self.case = planted_points(10, 100, 2, rng=0)
        self.run = solver(self.case, "jt4", backend="dense")

    def peakmem_solve(self):
        self.run()

    def time_max_marginals(self):
        fm.max_marginals(POINTS(*self.case[:2]), threads=1)

    def track_two_threads(self):
        return fastest(self.run, 9) / fastest(partial(self.run, threads=2), 9)

    def track_accuracy(self):
        cases = [planted_points(10, 35, 4, side=256, rng=seed) for seed in range(400)]
        return np.mean([c.accuracy(fm.solve(POINTS(*c[:2]), "jt4").assignment) for c in cases])


class LargeScene:
    params = (["jt4", "complete"],)
    param_names = ("method",)

    def setup(self, method):
        self.case = local_template(100_000)
        self.run = solver(self.case, method)

    def peakmem_solve(self, _):
        self.run()

    def track_tree_builds(self, _):
        return fastest(self.run, 1) / fastest(partial(cKDTree, self.case.scene))

    def track_cost_of_ten_times_the_scene(self, method):
        return fastest(self.run, 1) / fastest(solver(local_template(10_000), method))


def track_two_threads_on_a_search():
    run = solver(planted_points(20, 3000, 1, rng=0), "complete")
    return fastest(run) / fastest(partial(run, threads=2))


def track_accuracy_of_complete_under_distortion():
    """30 landmarks, sheared and bent by about half of their spacing."""
    scores = []
    for seed in range(5):
        scene = np.random.default_rng(seed).uniform(0, 300, (30, 2))
        template = scene + 0.1 * scene[:, ::-1] + 8 * np.sin(scene[:, ::-1] / 50)
        scores.append((fm.solve(POINTS(template, scene)).assignment == range(30)).mean())
    return np.mean(scores)


def peakmem_prl():
    """The first iteration keeps all the potentials that it ever will."""
    solver(planted_points(5, 10, rng=0), "prl")
    fm.solve(POINTS(*planted_points(20, 1000, 1, rng=0)[:2]), "prl", time_limit=1.5)


class Tiny:
    def setup(self):
        self.problem = POINTS(*planted_points(5, 10, 1, rng=0)[:2])
        fm.solve(self.problem)

    def time_solve(self):
        fm.solve(self.problem)
