"""A disk cache for kernels that serves neither stale nor damaged code.

Numba's own cache misses an edit to a callee in another file, loads files without a checksum, and
numbers them through an index that concurrent processes race to write. Here a file's name is a
digest of all that went into it, and its contents follow their own checksum.

Numba has no public way to store compiled code. Whatever goes wrong in its private one, as it may
in a later release, costs a compilation and never a result.
"""

import hashlib
import inspect
import os
import pickle
import re
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba

PACKAGE = Path(__file__).parent.parent
IMPORT = re.compile(rb"^(?:from|import) fastmatch\.([\w.]+)", re.MULTILINE)
CHECKSUM_BYTES = 32


def _digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]


@cache
def _source(file: Path) -> tuple[str, list[Path]]:
    """The file's digest, and the files of this package that it imports."""
    code, imported = file.read_bytes(), []
    for name in IMPORT.findall(code):
        path = PACKAGE.joinpath(*name.decode().split("."))
        imported += list(path.glob("*.py")) if path.is_dir() else [path.with_suffix(".py")]
    return hashlib.sha256(code).hexdigest(), imported


@cache
def source_stamp(folder: Path) -> str:
    """A digest of what a kernel in `folder` may read or call: its folder, and their imports."""
    digests: dict[Path, str] = {}
    waiting = list(folder.glob("*.py"))
    while waiting:
        if (file := waiting.pop()) not in digests:
            digests[file], imported = _source(file)
            waiting += imported
    return _digest(numba.__version__, llvmlite.__version__, " ".join(sorted(digests.values())))


def _layout(kind: Any) -> str:
    """Numba's name for a named tuple omits its fields. Its class may also bring methods."""
    members = "".join(map(_layout, getattr(kind, "types", ())))
    home = getattr(getattr(kind, "instance_class", None), "__module__", "").split(".")
    has_kernels = home[:2] == ["fastmatch", "kernels"]
    stamp = source_stamp(PACKAGE.joinpath(*home[1:-1])) if has_kernels else ""
    return f"{kind}{getattr(kind, 'fields', '')}{stamp}({members})"


class KernelCache:
    """What a dispatcher asks of its cache. Raises where no folder is writable."""

    def __init__(self, function: Callable[..., Any]) -> None:
        from numba.core.caching import CompileResultCacheImpl

        self._function, self._codec = function, CompileResultCacheImpl(function)
        self.cache_path = self._codec.locator.get_cache_path()
        source, python = Path(function.__code__.co_filename), self._codec.filename_base
        if (parent := Path(self.cache_path).parent) == Path(numba.config.CACHE_DIR):
            self.cache_path = str(parent / source.parent.name)  # installs of one source share it
        self._name = f"{source.stem}.{function.__name__}.{python.rpartition('.')[2]}"
        self._stamp = source_stamp(source.parent)

    def _path(self, signature: Any, codegen: Any) -> Path:
        closure = [cell.cell_contents for cell in self._function.__closure__ or ()]
        key = _digest(
            self._function.__code__.co_firstlineno,
            list(map(_layout, signature)),
            codegen.magic_tuple(),
            numba.config.BOUNDSCHECK,
            numba.core.serialize.dumps(closure) if closure else None,
        )
        return Path(self.cache_path, f"{self._name}.{self._stamp}.{key}.nbc")

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(Exception):
            stored = self._path(signature, context.codegen()).read_bytes()
            checksum, code = stored[:CHECKSUM_BYTES], stored[CHECKSUM_BYTES:]
            if hashlib.sha256(code).digest() == checksum:
                return self._codec.rebuild(context, pickle.loads(code))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        draft = Path(self.cache_path, f"{uuid.uuid4().hex}.tmp")
        with suppress(Exception):
            if self._codec.check_cachable(compiled):
                code = numba.core.serialize.dumps(self._codec.reduce(compiled))
                draft.parent.mkdir(parents=True, exist_ok=True)
                draft.write_bytes(hashlib.sha256(code).digest() + code)
                os.replace(draft, self._path(signature, compiled.codegen))
                for file in draft.parent.glob(f"{self._name}.*.nbc"):
                    if self._stamp not in file.name:
                        file.unlink()
        with suppress(OSError):
            draft.unlink()

    def flush(self) -> None:
        """Nothing that is stored can be stale."""


def _arguments(method: Any) -> int:
    return int(method.__code__.co_argcount)


def attach_cache(dispatcher: Any, function: Callable[..., Any]) -> None:
    """Cache the kernel, if a folder is writable and this Numba asks only what ours can do."""
    with suppress(Exception):
        methods = dict(inspect.getmembers(type(dispatcher._cache), inspect.isfunction))
        asked = {name for name in methods if name[0] != "_"} - {"enable", "disable"}
        if all(
            _arguments(getattr(KernelCache, name)) == _arguments(methods[name]) for name in asked
        ):
            dispatcher._cache = KernelCache(function)
