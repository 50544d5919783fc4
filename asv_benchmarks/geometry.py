"""match_points and match_segments: time, memory, accuracy and work."""

import numpy as np

import fastmatch as fm
from fastmatch import patterns
from fastmatch.generators import Instance, planted_frame, planted_points, planted_segments


def local(scene, noise, rng):
    """Twenty of the thirty nodes nearest to one of the scene's."""
    rows = rng.permutation(np.argsort(((scene - scene[0]) ** 2).sum(axis=1))[:30])[:20]
    return Instance(scene[rows] + rng.normal(0, noise, (20, 2)), scene, rows)


def clustered(rng):
    centres = rng.uniform(0, 1000, (30, 2))
    return local(centres[rng.integers(30, size=2000)] + rng.normal(0, 15, (2000, 2)), 0.1, rng)


def lattice(rng):
    return local(rng.permutation(np.indices((40, 40)).reshape(2, -1).T * 10.0), 0.1, rng)


CASES = {
    "tiny": lambda rng: planted_points(10, 30, 2, rng=rng),
    "half missing": lambda rng: planted_points(30, 1000, 1, missing=0.5, rng=rng),
    "high noise": lambda rng: planted_points(20, 300, 6, rng=rng),
    "absent": lambda rng: planted_points(15, 200, 1, missing=1, rng=rng),
    "large template": lambda rng: planted_points(500, 5000, 0.5, missing=0.3, rng=rng),
    "unknown scale": lambda rng: planted_points(20, 300, 1, missing=0.25, scale=7, rng=rng),
    "3-D": lambda rng: planted_points(20, 1000, 2, missing=0.25, dims=3, rng=rng),
    "clustered": clustered,
    "lattice": lattice,
    "elongated": lambda rng: local(rng.random((3000, 2)) * [1e5, 30], 0.3, rng),
    "segments": lambda rng: planted_segments(20, 1000, 1, missing=0.25, rng=rng),
}


class Cases:
    def setup(self, name):
        self.cases = [CASES[name](np.random.default_rng(seed)) for seed in range(5)]
        self.match = fm.match_segments if name == "segments" else fm.match_points
        self.options = {"scale": name == "unknown scale"}
        self.matches = self.run()

    def run(self):
        return [self.match(case.template, case.scene, **self.options) for case in self.cases]


class Speed(Cases):
    params = (tuple(CASES),)
    param_names = ("case",)

    def time_five_matches(self, name):
        self.run()


class Quality(Cases):
    params = (("half missing", "high noise", "segments"),)
    param_names = ("case",)

    def track_accuracy(self, name):
        pairs = zip(self.cases, self.matches, strict=True)
        return float(np.mean([case.accuracy(match.assignment) for case, match in pairs]))

    def track_work(self, name):
        return sum(match.work for match in self.matches)


class MillionPoints:
    def setup(self):
        rng = np.random.default_rng(0)
        self.case = local(rng.uniform(0, 30_000, (1_000_000, 2)), 0.3, rng)
        fm.match_points(self.case.template, self.case.template)

    def time_match(self):
        fm.match_points(self.case.template, self.case.scene)

    def peakmem_match(self):
        self.time_match()


class Models:
    params = (("affine", "projective", "smooth", "candidates", "sky"),)
    param_names = ("job",)

    def setup(self, name):
        if name == "sky":
            self.case = planted_frame(30, 9000, 0.3, rng=0)
            self.scene, self.options = fm.SkyScene(*self.case.scene.T), {"scale": (0.016, 0.024)}
        else:
            model = "projective" if name == "candidates" else name
            self.case = planted_points(1000, 1200, 0.5, missing=0.2, model=model, rng=0)
            self.scene, self.options = self.case.scene, {"model": model}
        if name == "candidates":
            guesses = np.random.default_rng(0).integers(1200, size=(1000, 10))
            guesses[:, 0] = self.case.truth.clip(0)
            self.options["candidates"] = np.c_[np.arange(10_000) // 10, guesses.ravel()]
        self.match = fm.match_points(self.case.template, self.scene, **self.options)

    def time_match(self, name):
        fm.match_points(self.case.template, self.scene, **self.options)

    def track_accuracy(self, name):
        return self.case.accuracy(self.match.assignment)


class EqualSets:
    params = ((20_000, 200_000),)
    param_names = ("count",)

    def setup(self, count):
        self.case = planted_points(count, count, 20 / count**0.5, missing=0.2, rng=0)
        fm.match_points(self.case.scene[:20], self.case.scene[:50])

    def time_match(self, count):
        fm.match_points(self.case.template, self.case.scene)


def track_false_match_rate():
    kinds = ("clusters", "cells", "curves", "rings", "crossings")
    cases = [patterns.unrelated(kind, seed) for kind in kinds for seed in range(6)]
    return float(np.mean([fm.match_points(case.template, case.scene).found for case in cases]))
