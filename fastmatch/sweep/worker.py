"""What a worker does: run a batch of rows. It touches no file."""

import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, lru_cache
from time import perf_counter
from typing import Any, NamedTuple

import fastmatch
from fastmatch.extras import require
from fastmatch.model.inputs import Ints
from fastmatch.sweep.custom import CustomTrial, is_loose, unwrapped
from fastmatch.sweep.plan import Plan
from fastmatch.sweep.trial import Results
from fastmatch.sweep.values import Value


class Batch(NamedTuple):
    """Finished rows, their results by column, and the seconds that they took."""

    rows: Ints
    columns: dict[str, list[Value]]
    seconds: float


def as_batch(rows: Ints, results: list[Results], seconds: float) -> Batch:
    names = {name for row in results for name in row}
    return Batch(rows, {name: [row.get(name) for row in results] for name in names}, seconds)


def one_thread() -> Any:
    """A context without BLAS or OpenMP threads, whose number changes how sums are rounded."""
    return require("threadpoolctl", "sweep").threadpool_limits(1)


class Job:
    """A plan on its way to workers. It is pickled once, and unpickled once in each process."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.warm: set[int] = set()

    @cached_property
    def pickled(self) -> bytes:
        """With the source module of the user's trial inside, if that is a loose script."""
        cloudpickle = require("cloudpickle", "sweep")
        if script := self._script():
            cloudpickle.register_pickle_by_value(script)
            try:
                with suppress(TypeError, pickle.PicklingError):
                    return bytes(cloudpickle.dumps(self.plan))
            finally:
                cloudpickle.unregister_pickle_by_value(script)
        try:
            return bytes(cloudpickle.dumps(self.plan))
        except (TypeError, pickle.PicklingError) as error:
            raise ValueError(f"trial cannot be sent to workers: {error}. Try workers=1.") from error

    def _script(self) -> Any:
        if not isinstance(self.plan.trial, CustomTrial):
            return None
        module = sys.modules.get(getattr(unwrapped(self.plan.trial.function), "__module__", ""))
        return module if is_loose(module) else None

    def __reduce__(self) -> tuple[Callable[..., "Job"], tuple[bytes]]:
        return _unpickled, (self.pickled,)


@lru_cache(maxsize=4)
def _unpickled(pickled: bytes) -> Job:
    job = Job(pickle.loads(pickled))
    job.pickled = pickled
    return job


def run_batch(job: Job, rows: Ints, patience: float, version: str) -> Batch:
    """Run `rows` in order, but hand back what is done once `patience` seconds have passed."""
    if version != fastmatch.__version__:
        raise ImportError(
            f"A worker has fastmatch {fastmatch.__version__}; expected {version}, as on the driver."
        )
    plan, results, drawn = job.plan, [], None
    for number in set((rows % plan.n_variants).tolist()) - job.warm:
        plan.trial.warm_up(plan.variants[number])
        job.warm.add(number)
    with one_thread():
        start = now = perf_counter()
        for setting, seed, number in plan.trials(rows):
            try:
                if seed != drawn:
                    call, drawn = plan.trial.prepare(setting, seed), seed
                result, seconds = call(plan.variants[number])
            except (Exception, SystemExit) as error:
                result, seconds = {"error": _message(error)}, perf_counter() - now
            result["seconds"] = seconds
            results.append(result)
            now = perf_counter()
            if now - start > patience:
                break
    return as_batch(rows[: len(results)], results, now - start)


def _message(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".encode(errors="backslashreplace").decode()
