"""The command line, file reading, the drop-in calls and pictures."""

import contextlib
import io
import tempfile
import timeit
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist

import fastmatch as fm
from fastmatch.generators import planted_points


def save_rows(path, points, pattern="{x:.3f},{y:.3f}", header="x,y", decimal="."):
    rows = (pattern.format(k=k, x=x, y=y) for k, (x, y) in enumerate(points.tolist()))
    path.write_text("\n".join([header, *rows]).replace(".", decimal))
    return path


class InFolder:
    def make_folder(self):
        self.folder = tempfile.TemporaryDirectory()
        return Path(self.folder.name)

    def teardown(self, *_):
        self.folder.cleanup()


class Reading(InFolder):
    """A million rows."""

    params = ("plain", "ids and decimal commas", "whitespace")
    param_names = ("style",)

    def setup(self, style):
        import pandas as pd

        layout, options = {
            "plain": ((), {}),
            "ids and decimal commas": (
                ("T{k};{x:.3f};{y:.3f}", "Survey;;\nid;x;y", ","),
                {"sep": ";", "decimal": ",", "skiprows": 1},
            ),
            "whitespace": (("{x:12.4f} {y:12.4f}", "x y"), {"sep": r"\s+"}),
        }[style]
        points = np.random.default_rng(0).uniform(0, 30_000, (1_000_000, 2))
        path = save_rows(self.make_folder() / "scene.csv", points, *layout)
        self.readers = lambda: fm.read(path), lambda: pd.read_csv(path, **options)

    def time_read(self, _):
        self.readers[0]()

    def track_time_over_pandas(self, _):
        ours, theirs = (min(timeit.repeat(read, number=1, repeat=3)) for read in self.readers)
        return ours / theirs

    track_time_over_pandas.unit = "x"


class CommandLine(InFolder):
    def setup(self):
        from fastmatch.cli.main import main

        template, scene, _ = planted_points(20, 1000, 1, missing=0.25, rng=0)
        folder = self.make_folder()
        files = save_rows(folder / "template.csv", template), save_rows(folder / "scene.csv", scene)
        self.arguments = ["match", *map(str, files)]
        with contextlib.redirect_stdout(io.StringIO()):
            main(self.arguments)

    def timeraw_match(self):
        return f"""
        import contextlib, io
        from fastmatch.cli.main import main
        with contextlib.redirect_stdout(io.StringIO()):
            main({self.arguments!r})
        """


class ManyPairs(InFolder):
    """The command line on two files of 20,000 named points, writing every pair."""

    def setup(self):
        from fastmatch.cli.main import main

        folder, sides = self.make_folder(), planted_points(20_000, 20_000, 0.05, rng=0)[:2]
        files = [
            str(save_rows(folder / f"{name}.csv", side, "T{k},{x:.3f},{y:.3f}", "id,x,y"))
            for name, side in zip("ab", sides, strict=True)
        ]
        self.run = lambda: main(["match", *files, "--json", "--out", str(folder / "pairs.csv")])
        self.time_match()

    def time_match(self):
        with contextlib.redirect_stdout(io.StringIO()):
            self.run()


def timeraw_help():
    return "from fastmatch.cli.main import build_parser; build_parser().format_help()"


class Astroalign:
    params = (40, 1000)
    param_names = ("n_stars",)

    def setup(self, n_stars):
        from fastmatch.dropin.astroalign import find_transform

        source, target, _ = planted_points(30, n_stars, 0.3, missing=0.2, scale=0.8, rng=0)
        self.find = lambda: find_transform(source, target)
        self.find()

    def time_find_transform(self, _):
        self.find()


def track_astroalign_false_match_rate():
    """On short lists, which the drop-in also accepts by a rule of its own."""
    from fastmatch.dropin.astroalign import MaxIterError, find_transform

    rng, n_found = np.random.default_rng(0), 0
    for _ in range(20):
        with contextlib.suppress(MaxIterError):
            find_transform(*rng.uniform(0, 1000, (2, 6, 2)))
            n_found += 1
    return n_found / 20


class AstroalignImages:
    """300 stars on a million pixels."""

    def setup(self):
        from scipy import ndimage

        from fastmatch.dropin.astroalign import register

        rng, sky = np.random.default_rng(0), np.zeros((1000, 1000))
        sky[*rng.integers(1000, size=(2, 300))] = 2000 * (1 + rng.pareto(2, 300))
        sky = ndimage.gaussian_filter(sky, 1.5)
        frames = [rng.normal(frame, 3) for frame in (sky, ndimage.rotate(sky, 20, reshape=False))]
        self.register = lambda: register(*frames)
        self.register()

    def time_register(self):
        self.register()


class Pygmtools:
    params = ([(12, 30, 2), (12, 300, 2), (40, 40, 15)],)
    param_names = ("T, S and noise",)

    def setup(self, job):
        from fastmatch.dropin.pygmtools import solve

        n_template, n_scene, noise = job
        self.planted = template, scene, _ = planted_points(*job, rng=0)
        wanted, present = (np.float32(cdist(side, side) / 3 / noise) for side in (template, scene))
        gaps = (present[:, None, :, None] - wanted[:, None, :]).reshape(n_template * n_scene, -1)
        affinity = np.exp(-np.minimum(gaps**2, 20))
        self.solve = lambda: solve(affinity, n_template, n_scene)
        self.matching = self.solve()

    def time_solve(self, _):
        self.solve()

    def track_accuracy(self, _):
        return self.planted.accuracy(self.matching.argmax(1))


class Picture:
    """A small match in a million points."""

    def setup(self):
        from fastmatch import plot

        scene = np.random.default_rng(0).uniform(0, 30_000, (1_000_000, 2))
        rows = np.argpartition(np.hypot(*(scene - 15_000).T), 20)[:20]
        self.draw = lambda: plot.figure(scene[rows], scene, rows).savefig(io.BytesIO())

    def time_figure(self):
        self.draw()
