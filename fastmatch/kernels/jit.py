"""How every kernel is compiled.

Kernels loop over arrays that the caller owns, so Numba's allocator is off. That removes all
reference counting, which makes named tuples of arrays free to pass and shortens compilation. The
price: no `np.empty`, array expression or `a[:] = b` inside a kernel. Views and `a[:] = 0` work.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import overload

from fastmatch.kernels.cache import attach_cache
from fastmatch.kernels.compiler import if_known, pipeline

Function = TypeVar("Function", bound=Callable[..., Any])

OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    **if_known(no_cfunc_wrapper=True, no_rewrites=True, _nrt=False),
    **pipeline(),
}
INNER_OPTIONS = {**OPTIONS, **if_known(no_cpython_wrapper=True)}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep it on disk where a folder is writable."""
    compiled = numba.njit(**OPTIONS)(function)
    attach_cache(compiled, function)
    return cast(Function, compiled)


def frequent(function: Function) -> Function:
    """As `kernel`, for one whose argument types all follow from the class of `first[0]`.

    Numba takes 10 microseconds to type a few nested tuples, so that is done once for each class.
    """
    compiled: Any = kernel(function)
    entries: dict[type, Any] = {}

    @wraps(compiled, updated=())
    def call(first: Any, *others: Any) -> Any:
        if (entry := entries.get(type(first[0]))) is None:
            types = tuple(map(numba.typeof, (first, *others)))
            entry = entries[type(first[0])] = compiled.compile(types)
        return entry(first, *others)

    return cast(Function, call)


def inner(function: Function) -> Function:
    """Compile a function that only kernels call. Python cannot call it."""
    return cast(Function, numba.njit(**INNER_OPTIONS)(function))


def inline(function: Function) -> Function:
    """As `inner`, for a small function in a hot loop, which LLVM must inline."""
    compiled = numba.njit(**INNER_OPTIONS, forceinline=True)(function)
    return cast(Function, compiled)


def summing(function: Function) -> Function:
    """As `inner`, for a sum whose terms may be regrouped, which lets it vectorise."""
    flags = {"reassoc", "contract"}
    return cast(Function, numba.njit(**INNER_OPTIONS, fastmath=flags)(function))


def generic(declaration: Function, *, inlined: bool = True) -> Function:
    """Turn a protocol's method into a function for kernels: `f(x, ...)` runs `x.f(...)`.

    `x` is a named tuple, and the method of its class is chosen at compile time. Overloading the
    method itself would claim its name on every named tuple in the process, other people's too.
    """

    @wraps(declaration)
    def implementation(self: Any, *_: Any) -> Any:
        return getattr(self.instance_class, declaration.__name__)

    options = {**INNER_OPTIONS, "forceinline": inlined}
    overload(declaration, jit_options=options, strict=False)(implementation)
    return declaration


class _FirstCompile(event.Listener):  # type: ignore[misc]
    def __init__(self, callback: Callable[[], object]) -> None:
        self.pending = [callback]

    def on_start(self, _: object) -> None:
        if self.pending:
            self.pending.pop()()

    def on_end(self, _: object) -> None:
        pass


@contextmanager
def on_compile(callback: Callable[[], object]) -> Iterator[None]:
    """Within the block, call `callback` once, if a kernel has to be compiled."""
    with event.install_listener("numba:compile", _FirstCompile(callback)):
        yield
