"""One pass of the search over the roots, run a slice at a time."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from fastmatch.kernels.search.explore import explore
from fastmatch.kernels.search.state import (
    CURSOR,
    FINISHED,
    LEVEL,
    LIST,
    OUT_OF_ROOM,
    SEEN,
    UNLIMITED,
    PassPlan,
    Worker,
)
from fastmatch.model.inputs import Ints
from fastmatch.model.limits import MEMORY_LIMIT
from fastmatch.solvers.costs import Compiled
from fastmatch.solvers.job import Map

N_WORKERS = 8
"""A long pass splits its roots this many ways on any number of threads, so the result is one."""
SPLIT_AT = 2**20
"""The slice of work from which that is worth it."""
MAX_ALIVE = 3 * N_WORKERS
"""The most workers that are alive at once."""
MAX_STACK = min(2**23, MEMORY_LIMIT // (2 * 12 * MAX_ALIVE))
"""Candidates that one worker may hold, at 12 bytes each."""
FIRST_SEEN = 2**9
MAX_SEEN = 2**18


@dataclass(slots=True)
class Best:
    """The cheapest labels so far."""

    energy: float = np.inf
    labels: Ints | None = None

    def offer(self, energy: float, labels: Ints) -> None:
        if energy < self.energy:
            self.energy, self.labels = energy, labels.copy()


class _Explorer:
    """A worker, with the memory that it has grown into."""

    __slots__ = ("n_seen", "root", "status", "stride", "worker")

    def __init__(
        self, arrays: Compiled, plan: PassPlan, width: int, root: int, stride: int
    ) -> None:
        count = len(plan.steps)
        room = min(count * width, 8) * (arrays.n_scene + 64) + 64 * count
        merges = plan.band < count - 1 and plan.max_discrepancies == UNLIMITED
        cursor = np.array([(0, root, stride, 0, 0, 0.0)], CURSOR)
        self.worker = Worker(
            cursor,
            np.empty(count, LEVEL),
            np.empty((count, width), LIST),
            np.empty(room, np.uint32),
            np.empty(room),
            np.zeros(FIRST_SEEN if merges else 0, SEEN),
            np.empty(count, np.int64),
            arrays.row(),
        )
        self.status, self.n_seen, self.root, self.stride = -1, 0, root, stride

    def advance(
        self, arrays: Compiled, plan: PassPlan, best: float, quota: int
    ) -> tuple[float, int]:
        """-> the best energy now, and the work done."""
        if self.n_seen > len(self.worker.seen) // 2:
            size = min(MAX_SEEN, 8 << self.n_seen.bit_length())
            if size > len(self.worker.seen):
                self.worker = self.worker._replace(seen=np.zeros(size, SEEN))
        spent = 0
        while True:
            self.status = explore(arrays.costs, plan, self.worker, best, quota - spent)
            _, self.root, _, work, self.n_seen, best = self.worker.cursor.item()
            spent += work
            if self.status != OUT_OF_ROOM or not self.grow():
                return best, spent

    def grow(self) -> bool:
        worker = self.worker
        size = min(MAX_STACK, 4 * len(worker.labels))
        if size <= len(worker.labels):
            return False
        labels, costs = np.empty(size, np.uint32), np.empty(size)
        labels[: len(worker.labels)], costs[: len(worker.labels)] = worker.labels, worker.costs
        # The node that ran out of room is on record as seen, and must be taken again.
        seen = np.zeros(len(worker.seen), SEEN)
        self.worker = worker._replace(labels=labels, costs=costs, seen=seen)
        return True


class Pass:
    """A search for labels cheaper than `best` and than `ceiling`."""

    def __init__(
        self, arrays: Compiled, plan: PassPlan, width: int, best: Best, ceiling: float = np.inf
    ) -> None:
        self.plan, self.width, self.best = plan, width, best
        self.ceiling = ceiling
        self.stacks = [_Explorer(arrays, plan, width, 0, 1)]
        self.roots_left, self.work_per_root, self.stalled = len(plan.roots), 0.0, 0
        self.complete = True  # False once a worker has had to give up its roots

    @property
    def over(self) -> bool:
        return not self.stacks

    @property
    def proves(self) -> bool:
        """Whether it has seen all that its plan allows."""
        return not self.stacks and self.complete

    @property
    def work_left(self) -> float:
        """An estimate, from the pace of the last roots."""
        return self.work_per_root * (self.roots_left + len(self.stacks))

    def advance(self, arrays: Compiled, quota: int, each: Map) -> int:
        """Search for about `quota` look-ups, or until the best leaps; -> the work done."""
        stacks, energy = self.stacks, min(self.best.energy, self.ceiling)
        if quota >= SPLIT_AT and stacks[0].stride == 1:
            self._split(arrays)
        if len(stacks) == 1:
            results = [stacks[0].advance(arrays, self.plan, energy, quota)]
        else:
            step = partial(
                _Explorer.advance,
                arrays=arrays,
                plan=self.plan,
                best=energy,
                quota=quota // len(stacks),
            )
            results = each(step, stacks) if quota >= SPLIT_AT else list(map(step, stacks))
        work = 0
        for stack, (found, spent) in zip(stacks, results, strict=True):
            work += spent
            if found < energy:
                self.best.offer(found, stack.worker.best)
            self.complete &= stack.status != OUT_OF_ROOM
        self.stacks = [stack for stack in stacks if stack.status not in (FINISHED, OUT_OF_ROOM)]
        if self.stacks:
            self._time_roots(work)
        return work

    def _split(self, arrays: Compiled) -> None:
        first = self.stacks[0]
        first.stride = first.worker.cursor["stride"] = N_WORKERS
        for root in range(first.root + 1, min(first.root + N_WORKERS, len(self.plan.roots))):
            self.stacks.append(_Explorer(arrays, self.plan, self.width, root, N_WORKERS))

    def _time_roots(self, work: int) -> None:
        n_roots = len(self.plan.roots)
        left = sum([len(range(stack.root, n_roots, stack.stride)) for stack in self.stacks])
        taken, self.roots_left = self.roots_left - left, left
        self.stalled = work if taken > len(self.stacks) else self.stalled + work
        pace = self.stalled / max(taken, 1)
        self.work_per_root = pace if taken else max(pace, self.work_per_root)
        self.stalled = 0 if taken else self.stalled
