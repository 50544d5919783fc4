"""Running a sweep: compute the rows that a folder lacks, and commit them as they come."""

import warnings
from collections.abc import Mapping
from concurrent.futures import Executor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from typing import Any

from fastmatch.extras import require
from fastmatch.sweep.engines import LocalPool, engine
from fastmatch.sweep.feeder import Feeder
from fastmatch.sweep.spec import Spec, StrPath, as_spec, whole_number
from fastmatch.sweep.store import Store, opened
from fastmatch.sweep.worker import Batch, PackedPlan, one_thread

PART_ROWS = 50_000


@dataclass(frozen=True)
class Report:
    """How many rows a call `computed`; and of all `rows` in the folder, how many are `errors`."""

    computed: int
    rows: int
    errors: int

    def __str__(self) -> str:
        return f"{self.rows:,} rows, {self.computed:,} of them new; {self.errors:,} with an error."


def run(
    spec: Spec | Mapping[str, Any] | StrPath,
    out: StrPath,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    executor: Executor | None = None,
    progress: bool = True,
) -> Report:
    """Compute the rows of `spec` that the folder `out` lacks.

    The same call resumes an interrupted sweep, and a spec with more runs, values or methods
    extends one. The rows are the same on every engine, but for their ``seconds``.

    Parameters
    ----------
    spec : Spec, dict or path
        A `Spec`, a dict of its keys, or a TOML file of them.
    out : path
        The folder for the results, which `load` reads.
    workers : int, optional
        Local processes; one for each core by default. With 1, trials run in this process.
        With `executor`, the number of its workers, if that is more than this machine's cores.
    scheduler : str, optional
        The address of a Dask scheduler to run on.
    executor : concurrent.futures.Executor, optional
        Your own executor to run on. It is left open.
    progress : bool
        Draw a progress bar if standard error is a terminal.

    Returns
    -------
    Report
        The number of rows computed, in the folder, and with an error.

    Raises
    ------
    ValueError
        The spec has a mistake, or conflicts with the sweep in `out`.
    OSError
        Another process is writing to `out`, or the disk is full.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> spec = {"trial": lambda n, rng: {"top": rng.random(n).max()}, "grid": {"n": [1, 10]}}
    >>> with TemporaryDirectory() as out:
    ...     print(run(spec | {"runs": 50}, out, workers=1))
    ...     print(run(spec | {"runs": 80}, out, workers=1))
    100 rows, 100 of them new; 0 with an error.
    160 rows, 60 of them new; 0 with an error.
    """
    return run_all({Path(out): as_spec(spec)}, workers, scheduler, executor, progress)


def run_all(
    specs: dict[Path, Spec],
    workers: int | None = None,
    scheduler: str | None = None,
    executor: Executor | None = None,
    progress: bool = True,
) -> Report:
    """As `run`, for several folders, on one engine and under one progress bar."""
    if workers is not None:
        workers = whole_number("workers", workers, 1)
    if scheduler is not None and (workers or executor):
        raise ValueError("scheduler brings its own workers; leave out workers and executor.")
    tqdm = require("tqdm", "sweep").tqdm
    require("pyarrow.parquet", "sweep")
    with ExitStack() as stack:
        stores = [stack.enter_context(opened(out, spec.plan)) for out, spec in specs.items()]
        counts = [sum(map(len, store.pending())) for store in stores]
        total = sum(spec.n_rows for spec in specs.values())
        if any(counts):
            stack.enter_context(one_thread())
            chosen = stack.enter_context(engine(workers, scheduler, executor))
            hidden = None if progress else True
            bar = stack.enter_context(
                tqdm(total=total, initial=total - sum(counts), unit=" rows", disable=hidden)
            )
        for store, count in zip(stores, counts, strict=True):
            job = PackedPlan(store.plan)
            if count and (scheduler or isinstance(chosen.executor, LocalPool)):
                _ = job.pickled  # fails now, and clearly, if it cannot travel
            store.declare()
            if count:
                _drain(Feeder(chosen, job, store.pending(), count), store, bar)
    if timed_out := sum(store.n_timed_out for store in stores):
        warnings.warn(
            f"{timed_out:,} rows reached their time_limit, so they depend on the machine and do "
            "not repeat; see the column timed_out. A budget repeats.",
            stacklevel=3,
        )
    return Report(sum(counts), sum(s.n_rows for s in stores), sum(s.n_errors for s in stores))


def _drain(feeder: Feeder, store: Store, bar: Any) -> None:
    """Commit every second at first, and every minute in the end: a crash costs about 5%."""
    held: list[Batch] = []
    n_held, started = 0, monotonic()
    due = started + 1
    try:
        for batches in feeder:
            held += batches
            n_new = sum(len(batch.rows) for batch in batches)
            n_held += n_new
            bar.update(n_new)
            if held and (n_held >= PART_ROWS or monotonic() > due):
                # Let go first: rows that an interrupt catches here are redone, never doubled.
                full, held, n_held = held, [], 0
                store.append(full)
                due = monotonic() + min(60, max(1, (monotonic() - started) / 20))
    finally:
        if not isinstance(feeder.engine.executor, LocalPool):
            for future in feeder.running:
                future.cancel()
        if held:
            store.append(held)
