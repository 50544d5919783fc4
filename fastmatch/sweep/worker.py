"""What a worker does: run a batch of rows. It touches no file."""

import pickle
import sys
from contextlib import ExitStack, suppress
from functools import cached_property, lru_cache
from time import perf_counter
from typing import Any, NamedTuple

import fastmatch
from fastmatch.extras import require
from fastmatch.model.inputs import Ints
from fastmatch.sweep.custom import CustomTrial, is_installed, is_loose, unwrapped
from fastmatch.sweep.plan import SweepPlan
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


class MissingModule(NamedTuple):
    """A worker's request for a module that the trial refers to. Dask would log an exception."""

    name: str


class PackedPlan:
    """A plan on its way to workers. It is pickled once, and unpickled once in each process.

    The modules `carried` travel inside it, as does the trial's own if that is a loose script.
    """

    def __init__(self, plan: SweepPlan, carried: frozenset[str] = frozenset()) -> None:
        self.plan, self.carried = plan, carried
        self.warm: set[int] = set()

    @cached_property
    def pickled(self) -> bytes:
        try:
            with suppress(TypeError, pickle.PicklingError):
                return self._dumps(self.carried | self._script())
            return self._dumps(self.carried)
        except (TypeError, pickle.PicklingError) as error:
            raise ValueError(f"trial cannot be sent to workers: {error}. Try workers=1.") from error

    def _dumps(self, by_value: frozenset[str]) -> bytes:
        cloudpickle = require("cloudpickle", "sweep")
        with ExitStack() as stack:
            for name in by_value - cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(sys.modules[name])
                stack.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
            return bytes(cloudpickle.dumps(self.plan))

    def _script(self) -> set[str]:
        if not isinstance(self.plan.trial, CustomTrial):
            return set()
        name = getattr(unwrapped(self.plan.trial.function), "__module__", "")
        return {name} if is_loose(sys.modules.get(name)) else set()

    def carrying(self, name: str) -> "PackedPlan":
        """The same job with this module of the user's inside, for workers that lack it."""
        if name in self.carried or name not in sys.modules or is_installed(sys.modules[name]):
            raise ImportError(
                f"The trial needs the module {name}, which workers cannot import. Install it where "
                "they run, or try workers=1."
            )
        job = PackedPlan(self.plan, self.carried | {name})
        _ = job.pickled  # fails now, and clearly, if it cannot travel
        return job

    def __reduce__(self) -> tuple[type[bytes], tuple[bytes]]:
        """It arrives as bytes, since a task that fails to unpickle would break the whole pool."""
        return bytes, (self.pickled,)


@lru_cache(maxsize=4)
def _unpickled(pickled: bytes) -> PackedPlan:
    return PackedPlan(pickle.loads(pickled))


def run_batch(
    job: PackedPlan | bytes, rows: Ints, patience: float, version: str
) -> Batch | MissingModule:
    """Run `rows` in order, but hand back what is done once `patience` seconds have passed."""
    if version != fastmatch.__version__:
        raise ImportError(
            f"A worker has fastmatch {fastmatch.__version__}; expected {version}, as on the driver."
        )
    try:
        job = _unpickled(job) if isinstance(job, bytes) else job
    except ModuleNotFoundError as error:
        return MissingModule(str(error.name))
    plan, results, drawn = job.plan, [], None
    variants = {number: plan.variant(number) for number in set((rows % plan.n_variants).tolist())}
    for number in variants.keys() - job.warm:
        plan.trial.warm_up(variants[number])
        job.warm.add(number)
    with one_thread():
        start = now = perf_counter()
        for setting, seed, number in plan.trials(rows):
            try:
                if seed != drawn:
                    call, drawn = plan.trial.prepare(setting, seed), seed
                result, seconds = call(variants[number])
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
