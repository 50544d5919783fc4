"""Limits on time and memory."""

import math
import os
import sys
import time
from numbers import Real


class Deadline:
    """The moment at which a caller's `time_limit`, in seconds from now, runs out."""

    __slots__ = ("end",)

    def __init__(self, time_limit: float | None) -> None:
        if time_limit is None:
            self.end = math.inf
        elif isinstance(time_limit, Real) and time_limit > 0:
            self.end = time.perf_counter() + time_limit
        else:
            raise ValueError(f"time_limit is {time_limit!r}; expected seconds above 0, or None.")

    @property
    def passed(self) -> bool:
        return time.perf_counter() > self.end


def _physical_memory() -> int:
    if sys.platform == "win32":
        return 16 * 2**30  # the standard library cannot tell
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


MEMORY_LIMIT = _physical_memory() // 2
"""The most that one call may plan to allocate, in bytes."""


def require_memory(n_bytes: float, what: str, advice: str) -> None:
    """Refuse a job that cannot fit, before anything is allocated."""
    if n_bytes > MEMORY_LIMIT:
        raise MemoryError(
            f"{what} needs about {n_bytes / 1e9:,.4g} GB; the limit is "
            f"{MEMORY_LIMIT / 1e9:,.1f} GB, half of this machine's memory. {advice}"
        )
