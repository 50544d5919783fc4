"""Every engine, and every way of being interrupted, must end with the serial rows."""

import errno
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
import types
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager, suppress

import numpy as np
import psutil
import pytest
from sweep_trials import assert_same_rows, draw, swept

from fastmatch import sweep
from fastmatch.cli.main import main
from fastmatch.sweep import feeder, runner, worker

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and terminals")

SPEC = {"trial": draw, "grid": {"size": [1, 7, 50]}, "runs": 40}
TRIAL = """
import os, time

def trial(size, rng):
    time.sleep(float(os.environ.get("PAUSE", 0)))
    return {"total": rng.random(size).sum()}
"""


@pytest.fixture(scope="module")
def serial(tmp_path_factory):
    return swept(SPEC, tmp_path_factory.mktemp("serial"))


@pytest.fixture
def spec_file(tmp_path, monkeypatch):
    """A spec beside a trial whose pace is set by the environment of the process that runs it."""
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "paced.py").write_text(TRIAL)
    (tmp_path / "spec.toml").write_text('trial = "paced:trial"\nruns = 200\ngrid.size = [1, 7, 50]')
    yield tmp_path / "spec.toml"
    sys.modules.pop("paced", None)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_rows(out):
    return any(out.glob("rows/part-*"))


def is_over(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@contextmanager
def command(spec, out, *options, pause=0.0, **popen):
    arguments = [sys.executable, "-m", "fastmatch", "sweep", spec, "--out", out, *options]
    popen = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE} | popen
    environment = os.environ | {"PAUSE": str(pause)}
    with subprocess.Popen(arguments, env=environment, start_new_session=True, **popen) as process:
        try:
            yield process
        finally:
            process.kill()


def test_local_processes_run_a_closure(tmp_path, serial):
    here = os.getpid()

    def trial(size, rng):
        assert os.getpid() != here
        return {"total": rng.random(size).sum(), "first": int(rng.integers(100))}

    assert_same_rows(swept(SPEC | {"trial": trial}, tmp_path, workers=None), serial)


@pytest.mark.parametrize("kind", ["threads", "processes"])
def test_any_executor_serves_and_stays_open(tmp_path, serial, kind):
    spawn = multiprocessing.get_context("spawn")
    with ThreadPoolExecutor(3) if kind == "threads" else ProcessPoolExecutor(2, spawn) as executor:
        assert_same_rows(swept(SPEC, tmp_path, executor=executor), serial)
        assert executor.submit(abs, -1).result() == 1


def test_trials_get_one_blas_thread_in_this_process_too(tmp_path):
    import threadpoolctl

    def trial(rng):
        return max([1] + [pool["num_threads"] for pool in threadpoolctl.threadpool_info()])

    with threadpoolctl.threadpool_limits(2):
        assert swept({"trial": trial}, tmp_path)["value"].tolist() == [1]


def test_a_batch_that_turns_slow_hands_back_the_rest(tmp_path, monkeypatch):
    spec = {"trial": draw, "grid": {"size": range(1, 30), "pause": [0.0, 0.001]}}
    job = worker.PackedPlan(sweep.Spec(**spec).plan)
    assert len(worker.run_batch(job, np.arange(58), 0.005, worker.fastmatch.__version__).rows) < 58
    whole = swept(spec, tmp_path / "whole")
    monkeypatch.setattr(feeder, "run_batch", lambda j, r, _, v: worker.run_batch(j, r, 0.002, v))
    assert_same_rows(swept(spec, tmp_path / "cut"), whole)


def test_a_worker_of_another_version_is_refused():
    with pytest.raises(ImportError, match=r"expected 0\.0\.0"):
        worker.run_batch(worker.PackedPlan(sweep.Spec(**SPEC).plan), np.arange(1), 1.0, "0.0.0")


def test_a_trial_that_cannot_travel_is_refused(tmp_path):
    lock = threading.Lock()
    with pytest.raises(ValueError, match="cannot be sent to workers"):
        sweep.run({"trial": lambda rng: lock.locked()}, tmp_path, workers=2)


def test_a_trial_that_kills_its_process_is_a_row(tmp_path):
    spec = {"trial": lambda x, rng: os._exit(1) if x == 2 else x, "grid": {"x": range(6)}}
    rows = swept(spec, tmp_path, workers=2)
    assert rows["value"].dropna().tolist() == [0, 1, 3, 4, 5]
    assert rows["error"].dropna().to_dict() == {2: feeder.DIED}


def test_a_trial_that_kills_its_dask_worker_is_a_row(tmp_path):
    from distributed import LocalCluster

    spec = {"trial": lambda x, rng: os._exit(1) if x == 2 else x, "grid": {"x": range(4)}}
    local = {"host": "127.0.0.1", "dashboard_address": None, "processes": True}
    impatient = {"allowed_failures": 0}
    with LocalCluster(n_workers=1, threads_per_worker=1, scheduler_kwargs=impatient, **local) as on:
        rows = swept(spec, tmp_path, scheduler=on.scheduler_address)
    assert rows["value"].dropna().tolist() == [0, 1, 3]
    assert rows["error"].dropna().to_dict() == {2: feeder.DIED}


def test_modules_that_workers_lack_travel_or_are_named(tmp_path, monkeypatch):
    for name, code in {
        "lab_tools": "def double(x): return 2 * x",
        "lab": "",
        "lab.trials": "from lab_tools import double\ndef trial(x, rng): return double(x)",
    }.items():
        monkeypatch.setitem(sys.modules, name, module := types.ModuleType(name))
        module.__package__ = name.rpartition(".")[0]
        exec(code, vars(module))
    spec = {"trial": module.trial, "grid": {"x": range(9)}}
    assert swept(spec, tmp_path / "own", workers=2)["value"].tolist() == list(range(0, 18, 2))
    sys.modules["lab_tools"].__file__ = "site-packages/lab_tools.py"
    with pytest.raises(ImportError, match="lab_tools, which workers cannot import"):
        swept(spec, tmp_path / "installed", workers=2)


@pytest.mark.parametrize("address", ["http://127.0.0.1:1", "127.0.0.1"])
def test_a_malformed_scheduler_address_is_refused_unused(tmp_path, monkeypatch, address):
    monkeypatch.setattr("distributed.Client", None)
    with pytest.raises(ValueError, match="expected tcp://HOST:PORT"):
        sweep.run(SPEC, tmp_path, scheduler=address)


@posix
def test_dask_survives_a_killed_worker_and_needs_no_shared_files(tmp_path, spec_file):
    from distributed import Client, LocalCluster

    out = tmp_path / "out"
    local = {"host": "127.0.0.1", "dashboard_address": None, "processes": True}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, env={"PAUSE": "0.01"}, **local) as cluster,
        Client(cluster, set_as_default=False) as client,
        ThreadPoolExecutor(1) as background,
    ):
        victim, _ = client.run(os.getpid).values()
        running = background.submit(sweep.run, spec_file, out, scheduler=cluster.scheduler_address)
        wait_until(lambda: has_rows(out) or running.done())
        assert not running.done(), running.result()
        os.kill(victim, signal.SIGKILL)
        assert running.result(timeout=60).errors == 0
    assert_same_rows(sweep.load(out), swept(spec_file, tmp_path / "serial"))


@posix
@pytest.mark.parametrize("how", ["SIGKILL", "SIGINT"])
def test_the_command_resumes_after_a_signal(tmp_path, spec_file, how):
    out = tmp_path / "out"
    with command(spec_file, out, "--workers", "2", pause=0.05) as process:
        wait_until(lambda: has_rows(out))
        with pytest.raises(OSError, match="Another sweep is writing"):
            sweep.run(spec_file, out, workers=1)
        workers = psutil.Process(process.pid).children()
        if how == "SIGINT":
            os.killpg(process.pid, signal.SIGINT)  # a terminal interrupts the workers too
            assert (process.wait(10), process.stderr.read()) == (130, b"")
        else:
            process.kill()
        wait_until(lambda: all(map(is_over, workers)))
    n_kept = len(sweep.load(out))
    assert 0 < n_kept < 600
    assert sweep.run(spec_file, out, workers=1).computed == 600 - n_kept
    assert_same_rows(sweep.load(out), swept(spec_file, tmp_path / "serial"))


@pytest.mark.parametrize("call", ["fsync", "replace"])
@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_fault_in_the_middle_of_a_commit(tmp_path, monkeypatch, serial, call, fault):
    real, calls = getattr(os, call), []

    def faulty(*arguments):
        calls.append(real(*arguments))
        if len(calls) == 4:
            raise fault

    with monkeypatch.context() as patch:
        patch.setattr(runner, "PART_ROWS", 1)
        patch.setattr(os, call, faulty)
        with pytest.raises(type(fault)):
            swept(SPEC, tmp_path)
    assert 0 < len(sweep.load(tmp_path)) < len(serial)
    assert_same_rows(swept(SPEC, tmp_path), serial)


def test_half_a_file_left_by_a_crash_is_ignored(tmp_path, serial):
    swept(SPEC | {"runs": 3}, tmp_path)
    (tmp_path / "rows/.part-000002.parquet").write_bytes(b"PAR1")
    assert len(sweep.load(tmp_path)) == 9
    assert_same_rows(swept(SPEC, tmp_path), serial)


@posix
def test_the_progress_bar_shows_on_a_terminal(tmp_path, spec_file):
    import pty
    import termios

    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 100))
    with command(spec_file, tmp_path / "out", "--workers", "1", stderr=terminal) as process:
        assert process.wait(60) == 0
    shown = os.read(screen, 10_000).decode()
    os.close(screen)
    os.close(terminal)
    assert "600/600" in shown
    assert "<00:00" in shown
    assert "rows/s" in shown


def test_each_spec_gets_the_module_beside_it(tmp_path, spec_file):
    assert "total" in swept(spec_file, tmp_path / "first")
    (other := tmp_path / "other").mkdir()
    (other / "paced.py").write_text("def trial(rng): return 7")
    (other / "spec.toml").write_text('trial = "paced:trial"')
    assert swept(other / "spec.toml", tmp_path / "second")["value"].tolist() == [7]


def test_the_command_prints_a_summary_and_nothing_else(tmp_path, capsys, spec_file):
    spec, image = spec_file, tmp_path / "means.png"
    spec.write_text('trial = "paced:trial"\nruns = 3\ngrid.size = [-1, 2]', "utf-8-sig")
    options = ["--out", str(tmp_path / "out"), "--workers", "1", "--plot", str(image)]
    assert main(["sweep", str(spec), *options]) == 0
    printed = capsys.readouterr()
    assert "6 rows, 6 of them new; 3 with an error" in printed.out
    assert "total_high" in printed.out
    assert "3 x ValueError: negative dimensions" in printed.out
    assert printed.err == ""
    assert image.read_bytes().startswith(b"\x89PNG")
