"""Numba's compiler, less the work that kernels do not need.

Numba optimises every function and turns it into machine code, and then does both again for its
copy in each caller. Here a function that only kernels call stays in LLVM's intermediate form.

All of this leans on private parts of Numba, and only saves time. So a release outside the tested
range gets the stock compiler, and no release gets an option that it lacks.
"""

import gc
from contextlib import suppress
from typing import Any

import numba

OLDEST, NEWEST = (0, 62), (0, 68)


class _Entry:
    """The code of a kernel that Python calls, optimised once with all its callees."""

    def _optimize_functions(self: Any, module: Any) -> None:
        """Numba's passes over single functions prepare for pruning reference counts."""
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self: Any) -> None:
        """So does the first of its two runs over the whole module."""
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _Callee(_Entry):
    """Code that is only ever linked into its callers, and so has no address of its own."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self: Any, name: str) -> int:
        self._ensure_finalized()
        return 0

    @property
    def codegen(self) -> "_Callee":
        """Numba asks this only to `set_env`."""
        return self

    def set_env(self, name: str, environment: object) -> None:
        """An environment holds Python objects, of which a callee has none."""


def pipeline() -> dict[str, type]:
    """The option that selects this compiler, on a tested Numba."""
    if not OLDEST <= numba.version_info.short <= NEWEST:
        return {}
    from numba.core import codegen, compiler

    entry, callee = (
        type(kind.__name__, (kind, codegen.JITCodeLibrary), {}) for kind in (_Entry, _Callee)
    )

    class Compiler(compiler.Compiler):  # type: ignore[misc]
        def compile_extra(self, function: Any) -> Any:
            state = self.state
            library = callee if state.flags.no_cpython_wrapper else entry
            state.library = library(state.targetctx.codegen(), function.__qualname__)
            state.library.enable_object_caching()
            collecting = gc.isenabled()
            gc.disable()  # compiling makes millions of objects, and frees few until it ends
            try:
                return super().compile_extra(function)
            finally:
                if collecting:
                    gc.enable()

    return {"pipeline_class": Compiler}


def if_known(**options: bool) -> dict[str, bool]:
    """Those of these undocumented options that this Numba has."""
    with suppress(ImportError):
        from numba.core.cpu import CPUTargetOptions

        return {name: value for name, value in options.items() if hasattr(CPUTargetOptions, name)}
    return {}
