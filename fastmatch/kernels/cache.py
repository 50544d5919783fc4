"""A disk cache for kernels that never serves stale code.

Numba's own cache misses an edit to a callee in another file, and numbers its files through an index
that concurrent processes race to write. Here a file's name is a digest of all that went into it.
"""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile

IMPORTED_FOLDER = re.compile(rb"^from fastmatch\.kernels\.(\w+)\.", re.MULTILINE)


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


@cache
def source_stamp(folder: Path) -> str:
    """A digest of what a kernel in `folder` may call: its folder, this one, those it imports."""
    root = Path(__file__).parent
    sources = [file.read_bytes() for file in sorted({*folder.glob("*.py"), *root.glob("*.py")})]
    imported = {root / name.decode() for name in IMPORTED_FOLDER.findall(b"\n".join(sources))}
    return _digest([numba.__version__, *sources, *map(source_stamp, sorted(imported - {folder}))])


class _Files(IndexDataCacheFile):  # type: ignore[misc]
    def __init__(self, folder: str, function: str, stamp: str) -> None:
        super().__init__(folder, function, stamp)
        self.folder, self.function, self.stamp = Path(folder), function, stamp

    def name(self, key: object) -> str:
        return f"{self.function}.{self.stamp}.{_digest((key, numba.config.BOUNDSCHECK))}.nbc"

    def load(self, key: object) -> Any:
        with suppress(OSError):
            return self._load_data(self.name(key))

    def save(self, key: object, data: object) -> None:
        with suppress(OSError):  # a full disk costs a later compilation, not this result
            self._save_data(self.name(key), data)
            for file in self.folder.glob(f"{self.function}.*.nbc"):
                if self.stamp not in file.name:
                    file.unlink()


class KernelCache(FunctionCache):  # type: ignore[misc]
    """Raises RuntimeError where no cache folder is writable."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        source = Path(function.__code__.co_filename)
        name = f"{source.stem}.{function.__name__}.{self._impl.filename_base.rpartition('.')[2]}"
        self._cache_file = _Files(self.cache_path, name, source_stamp(source.parent))

    def load_overload(self, sig: object, target_context: object) -> Any:
        """Numba would first import all that it can compile, which loading has no need of."""
        return self._load_overload(sig, target_context)
