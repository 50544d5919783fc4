"""Limits on time and memory."""

import math
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Real
from pathlib import Path


class Budget:
    """The work that a search may do. A `time_limit`, in seconds from now, stops it too.

    Work is counted in elementary steps, so a search that only work can stop is repeatable.
    """

    __slots__ = ("end", "limit", "work")

    def __init__(self, limit: float = math.inf, time_limit: float | None = None) -> None:
        if time_limit is not None and not (isinstance(time_limit, Real) and time_limit > 0):
            raise ValueError(f"time_limit is {time_limit!r}; expected seconds above 0, or None.")
        self.end = math.inf if time_limit is None else time.perf_counter() + time_limit
        self.limit, self.work = limit, 0

    @property
    def timed(self) -> bool:
        return self.end < math.inf

    @property
    def expired(self) -> bool:
        return time.perf_counter() > self.end

    @property
    def exhausted(self) -> bool:
        return self.work >= self.limit or self.expired

    @contextmanager
    def at_most(self, work: float) -> Iterator[None]:
        """Within the block, the budget is also exhausted by this much more work."""
        limit, self.limit = self.limit, min(self.limit, self.work + work)
        try:
            yield
        finally:
            self.limit = limit


def available_memory(root: Path = Path("/")) -> int:
    """The machine's memory in bytes, or less under a container's limit or a `ulimit`."""
    if sys.platform == "win32":
        return 16 * 2**30  # the standard library cannot tell
    import resource

    page = os.sysconf("SC_PAGE_SIZE")
    caps = [page * os.sysconf("SC_PHYS_PAGES"), *_cgroup_limits(root)]
    pages = _text(root / "proc/self/statm").split() or ["0"] * 6
    for kind, used in ((resource.RLIMIT_AS, pages[0]), (resource.RLIMIT_DATA, pages[5])):
        if (cap := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            caps.append(max(cap - page * int(used), cap // 16))
    return min(caps)


def _cgroup_limits(root: Path) -> Iterator[int]:
    """Those of this process's control groups and of their ancestors, in versions 2 and 1."""
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        name = "memory.limit_in_bytes" if controllers else "memory.max"
        for folder in (path := Path(group.lstrip("/")), *path.parents):
            if (limit := _text(root / "sys/fs/cgroup" / controllers / folder / name)).isdecimal():
                yield int(limit)


def _text(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""


MEMORY_LIMIT = available_memory() // 2
"""The most that one call may plan to allocate, in bytes."""


def require_memory(n_bytes: float, what: str, advice: str) -> None:
    """Refuse a job that cannot fit, before anything is allocated."""
    if n_bytes > MEMORY_LIMIT:
        raise MemoryError(
            f"{what} needs about {n_bytes / 1e9:,.4g} GB; the limit is "
            f"{MEMORY_LIMIT / 1e9:,.1f} GB, half of the memory that this process may use. {advice}"
        )
