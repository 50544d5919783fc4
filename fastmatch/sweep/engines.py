"""Where batches run: in this process, on local cores, on Dask, or on the caller's executor."""

import logging
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import contextmanager
from typing import Any, NamedTuple

from fastmatch.extras import require

THREAD_VARIABLES = ("OMP", "OPENBLAS", "MKL", "NUMBA")


class Engine(NamedTuple):
    """An executor, and how many batches it can run at once just now."""

    executor: Executor
    width: Callable[[], int]
    is_death: Callable[[BaseException], bool] = lambda _: False  # of a worker that is replaced


class InProcess(Executor):
    """Runs a call as it is submitted, where a debugger or profiler can follow it."""

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(fn(*args, **kwargs))
        return future


def _start_worker(driver: int) -> None:
    """Leave Ctrl-C to the driver, and do not outlive one that was killed."""

    def watch() -> None:
        while os.getppid() == driver or os.name == "nt":
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


class LocalPool(Executor):
    """Worker processes that start with the first call, and afresh after one of them died."""

    def __init__(self, workers: int) -> None:
        self.workers = workers
        self.older_threads = set(threading.enumerate())
        self.pool = self._new_pool()

    def _new_pool(self) -> Any:
        return require("loky", "sweep").ProcessPoolExecutor(
            self.workers,
            initializer=_start_worker,
            initargs=(os.getpid(),),
            env={f"{library}_NUM_THREADS": "1" for library in THREAD_VARIABLES},
        )

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        try:
            return self.pool.submit(fn, *args, **kwargs)
        except BrokenExecutor:
            self.shutdown()
            self.pool = self._new_pool()
            return self.pool.submit(fn, *args, **kwargs)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self.pool.shutdown(kill_workers=True)
        # The queue's thread frees its semaphores; if Python exits first, loky warns of a leak.
        for thread in set(threading.enumerate()) - self.older_threads:
            if thread.name == "QueueFeederThread":
                thread.join(0.5)


class _ClusterWidth:
    """A cluster's threads, counted again every second, as its workers come and go."""

    def __init__(self, client: Any) -> None:
        self.client, self.threads, self.expires = client, -1, 0.0

    def __call__(self) -> int:
        if time.monotonic() > self.expires:
            threads = sum(self.client.nthreads().values())
            if self.threads and not threads:
                logging.getLogger("fastmatch.sweep").warning("Waiting for Dask workers to join.")
            self.threads, self.expires = threads, time.monotonic() + 1
        return max(self.threads, 1)


@contextmanager
def _dask(scheduler: str) -> Iterator[Engine]:
    distributed = require("distributed", "sweep")
    # A client that fails on a malformed address takes a minute to close, so look first.
    try:
        distributed.comm.get_address_host_port(scheduler, strict=False)
    except ValueError as error:
        raise ValueError(f"scheduler is {scheduler!r}; expected tcp://HOST:PORT.") from error
    with distributed.Client(scheduler, set_as_default=False) as client:
        yield Engine(
            client.get_executor(pure=False),
            _ClusterWidth(client),
            lambda error: isinstance(error, distributed.KilledWorker),
        )


def _is_local_death(error: BaseException) -> bool:
    """Not a task that failed to unpickle, which breaks a pool too, but is no trial's fault."""
    return isinstance(error, BrokenExecutor) and error.__cause__ is None


@contextmanager
def engine(
    workers: int | None, scheduler: str | None, executor: Executor | None
) -> Iterator[Engine]:
    """The engine that the arguments of `run` ask for. The caller's executor stays open."""
    if scheduler is not None:
        with _dask(scheduler) as cluster:
            yield cluster
        return
    width = workers or getattr(executor, "_max_workers", 0) or require("loky", "sweep").cpu_count()
    if executor is not None:
        yield Engine(executor, lambda: width)
        return
    with InProcess() if workers == 1 else LocalPool(width) as own:
        yield Engine(own, lambda: width, _is_local_death)
