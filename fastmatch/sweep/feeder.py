"""Keeps an executor fed with batches, in constant memory. The executor decides who runs what."""

from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait

import numpy as np

import fastmatch
from fastmatch.model.inputs import Ints
from fastmatch.sweep.engines import Engine, InProcess
from fastmatch.sweep.worker import Batch, MissingModule, PackedPlan, as_batch, run_batch

MAX_BATCH = 2**13
DIED = "The worker process died during this trial, as it may when memory runs out."


class Feeder:
    def __init__(
        self, engine: Engine, job: PackedPlan, pending: Iterator[Ints], n_pending: int
    ) -> None:
        self.engine, self.job, self.pending, self.n_unsent = engine, job, pending, n_pending
        self.running: dict[Future[Batch | MissingModule], tuple[PackedPlan, Ints]] = {}
        self.ready: list[Ints] = []
        self.suspects: list[Ints] = []
        """Rows that were under way when a worker died. They run alone, to find the cause."""
        self.alone = False
        self.size = 1

    def __iter__(self) -> Iterator[list[Batch]]:
        """The batches finished since the last step; steps are at most half a second apart."""
        while self.n_unsent or self.suspects or self.running:
            self._fill()
            done, _ = wait(self.running, timeout=0.5, return_when=FIRST_COMPLETED)
            for future in sorted(done, key=lambda each: each.cancelled() or bool(each.exception())):
                yield self._collect(future)
            yield []

    def _batch_seconds(self) -> float:
        """Long enough to hide a task's cost, and longer where many workers share one driver."""
        return 0.15 + 0.005 * self.engine.width()

    def _fill(self) -> None:
        if self.suspects or (self.alone and self.running):
            if not self.running:
                self.alone = True
                self._submit(self.suspects.pop())
            return
        self.alone = False
        window = 1 if isinstance(self.engine.executor, InProcess) else 2 * self.engine.width()
        while self.n_unsent and len(self.running) < window:
            # Batches shrink towards the end, so that the workers finish together.
            self._submit(self._take(min(self.size, 1 + self.n_unsent // window)))

    def _take(self, count: int) -> Ints:
        rows = np.empty(0, np.int64)
        while len(rows) < count and self.n_unsent > len(rows):
            rows = np.concatenate([rows, self.ready.pop() if self.ready else next(self.pending)])
        if len(rows) > count:
            self.ready.append(rows[count:])
        self.n_unsent -= len(rows[:count])
        return rows[:count].copy()

    def _submit(self, rows: Ints) -> None:
        arguments = self.job, rows, 3 * self._batch_seconds(), fastmatch.__version__
        self.running[self.engine.executor.submit(run_batch, *arguments)] = self.job, rows

    def _collect(self, future: Future[Batch | MissingModule]) -> list[Batch]:
        job, rows = self.running.pop(future)
        if future.cancelled():
            raise ConnectionError("The engine dropped its work; run the sweep again to resume.")
        error = future.exception()
        if error and self.engine.is_death(error):
            return self._after_death(rows)
        batch = future.result()
        if isinstance(batch, MissingModule):
            self.job = job.carrying(batch.name) if job is self.job else self.job
            self._put_back(rows)
            return []
        self._put_back(rows[len(batch.rows) :])
        fitting = len(batch.rows) * self._batch_seconds() / max(batch.seconds, 1e-6)
        self.size = int(max(1, min(fitting, 4 * self.size, MAX_BATCH)))
        return [batch]

    def _put_back(self, rows: Ints) -> None:
        if len(rows):
            self.ready.append(rows)
            self.n_unsent += len(rows)

    def _after_death(self, rows: Ints) -> list[Batch]:
        if self.alone and len(rows) == 1:
            return [as_batch(rows, [{"error": DIED, "seconds": np.nan}], 0.0)]
        self.suspects += np.array_split(rows, min(len(rows), 8))
        return []
