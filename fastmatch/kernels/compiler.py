"""Numba's compiler, less the work that kernels do not need.

Numba optimises every function and turns it into machine code, and then does both again for its
copy in each caller. Here a function that only kernels call stays in LLVM's intermediate form.

This leans on private parts of Numba, so releases outside a tested range get the stock compiler.
"""

import gc
from typing import Any

import numba
from numba.core import codegen, compiler

OLDEST, NEWEST = (0, 62), (0, 68)


class _Entry(codegen.JITCodeLibrary):  # type: ignore[misc]
    """The code of a kernel that Python calls, optimised once with all its callees."""

    def _optimize_functions(self, module: Any) -> None:
        """Numba's passes over single functions prepare for pruning reference counts."""
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        """So does the first of its two runs over the whole module."""
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _Callee(_Entry):
    """Code that is only ever linked into its callers, and so has no address of its own."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    @property
    def codegen(self) -> "_Callee":
        """Numba asks this only to `set_env`."""
        return self

    def set_env(self, name: str, environment: object) -> None:
        """An environment holds Python objects, of which a callee has none."""


class _Compiler(compiler.Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        state = self.state
        library = _Callee if state.flags.no_cpython_wrapper else _Entry
        state.library = library(state.targetctx.codegen(), function.__qualname__)
        state.library.enable_object_caching()
        collecting = gc.isenabled()
        gc.disable()  # compiling makes millions of objects, and frees few until it ends
        try:
            return super().compile_extra(function)
        finally:
            if collecting:
                gc.enable()


Compiler = _Compiler if OLDEST <= numba.version_info.short <= NEWEST else compiler.Compiler
