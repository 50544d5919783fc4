"""The sweep runner's overhead, scaling and memory, and the paper's experiments."""

import shutil
import tempfile
from dataclasses import replace
from time import perf_counter

from fastmatch import generators, sweep
from fastmatch.sweep import paper


def busy(duration, rng):
    end = perf_counter() + duration
    while perf_counter() < end:
        pass
    return {"value": rng.random()}


def spec(duration, runs):
    return {"trial": busy, "grid": {"duration": duration}, "runs": runs}


def timed(spec, **engine):
    """The seconds that a whole sweep takes, into a new folder."""
    with tempfile.TemporaryDirectory() as out:
        start = perf_counter()
        sweep.run(spec, out, progress=False, **engine)
        return perf_counter() - start


class Generators:
    def time_points(self):
        generators.planted_points(10, 30, 2, rng=0)

    def time_segments(self):
        generators.planted_segments(10, 30, 2, rng=0)


class Runner:
    def setup(self):
        timed(spec(0, 1), workers=1)

    def track_overhead_on_1ms_trials(self):
        return 100 * (timed(spec(0.001, 1000), workers=1) - 1)

    track_overhead_on_1ms_trials.unit = "%"

    def track_speedup_of_two_processes(self):
        """Starting the processes is on the clock."""
        return 6 / timed(spec(0.001, 6000), workers=2)

    track_speedup_of_two_processes.unit = "x"

    def track_speedup_of_two_dask_workers(self):
        from distributed import LocalCluster

        local = {"host": "127.0.0.1", "dashboard_address": None, "processes": True}
        with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster:
            timed(spec(0.001, 100), scheduler=cluster.scheduler_address)
            return 4 / timed(spec(0.001, 4000), scheduler=cluster.scheduler_address)

    track_speedup_of_two_dask_workers.unit = "x"


class LargeSpec:
    """125,000 combinations of options."""

    def setup(self):
        self.time_check()

    def time_check(self):
        options = dict.fromkeys(("covariance", "budget", "time_limit"), range(1, 51))
        grid = {"n_template": 4, "n_scene": 6}
        sweep.Spec(generator="points", grid=grid, methods={"jt3": options})


class TinyTrials:
    params = (50_000, 250_000)
    param_names = ("runs",)

    def peakmem_driver(self, runs):
        timed(spec(0, runs), workers=2)


class FinishedSweep:
    def setup(self):
        self.out = tempfile.mkdtemp()
        sweep.run(spec(0, 100_000), self.out, progress=False)

    def teardown(self):
        shutil.rmtree(self.out)

    def time_resume(self):
        sweep.run(spec(0, 100_000), self.out, progress=False)

    def time_load_and_summarise(self):
        sweep.summary(self.out)


class Paper:
    timeout = 300

    def setup(self):
        self.specs = [paper.spec(name, runs=10) for name in paper.EXPERIMENTS]

    def time_ten_runs_a_setting(self):
        for each in self.specs:
            timed(each, workers=1)

    def track_speedup_over_the_references(self):
        """Without the complete model, whose exhaustive reference cannot reach these sizes."""
        return self.seconds_on("numpy") / self.seconds_on("auto")

    track_speedup_over_the_references.unit = "x"

    def seconds_on(self, backend, runs=2):
        seconds = 0
        for each in self.specs:
            methods = {
                name: {**options, "backend": backend} for name, options in each.methods.items()
            }
            del methods["complete"]
            seconds += timed(replace(each, methods=methods, runs=runs), workers=1)
        return seconds
