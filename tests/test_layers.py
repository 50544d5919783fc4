"""Imports run one way, and kernels are cached safely."""

import ast
import collections
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import pytest

import fastmatch
from fastmatch.kernels import cache

PACKAGE = Path(fastmatch.__file__).parent
BASE = {"model", "extras", "generators"}
FRONT = {"cli", "plot", "sweep", "dropin"}
MAY_IMPORT = {
    "model": {"extras"},
    "extras": set(),
    "generators": BASE,
    "patterns": BASE,
    "reference": set(),
    "kernels": {"model"},
    "solvers": {"model", "kernels", "reference"},
    "dispatch": {"model", "solvers"},
    "joint": {"model", "kernels", "solvers", "dispatch"},
    "matching": {"model", "kernels", "extras"},
    "io": {"model", "extras"},
    **dict.fromkeys([*FRONT, "__main__"], BASE | FRONT | {"io"}),
}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("layer", sorted(MAY_IMPORT))
def test_imports_run_downwards(layer):
    files = [*PACKAGE.glob(f"{layer}.py"), *PACKAGE.glob(f"{layer}/**/*.py")]
    assert files
    public = {*fastmatch.__all__, "__version__"} if layer in FRONT else set()
    allowed = {layer, *MAY_IMPORT[layer], *public}
    for file in files:
        for name in set(imports(file)) - {"fastmatch.kernels.jit.on_compile"}:
            top, second, *_ = [*name.split("."), layer]
            assert top not in {"numba", "llvmlite"} or layer == "kernels", (file, name)
            assert top != "fastmatch" or second in allowed, (file, name)


def test_every_layer_has_a_rule():
    found = {path.stem for path in PACKAGE.iterdir()} - {"__init__", "__pycache__", "py"}
    assert found == set(MAY_IMPORT)


def test_the_cache_sees_every_import_of_every_kernel():
    """An import that it missed would leave stale code; one that it misread, no cache at all."""
    for file in PACKAGE.glob("kernels/**/*.py"):
        assert cache.source_stamp(file.parent)
        seen = tuple(
            f"fastmatch.{name.decode()}" for name in cache.IMPORT.findall(file.read_bytes())
        )
        assert all(name.startswith(seen) for name in imports(file) if name.startswith("fastmatch"))


def run_kernel(folder, before="", **environment):
    script = before + (
        "from fastmatch.kernels.jit import on_compile\nfrom caller import outer\n"
        "with on_compile(lambda: print('compiled')):\n    print(outer())"
    )
    variables = {**os.environ, "NUMBA_CACHE_DIR": str(folder / "cache"), **environment}
    command = [sys.executable, "-B", "-c", script]
    return subprocess.check_output(command, cwd=folder, env=variables, text=True).split()


def write_kernels(folder, value):
    header = "from fastmatch.kernels.jit import inner, kernel\n"
    (folder / "callee.py").write_text(f"{header}@inner\ndef value():\n    return {value}\n")
    caller = f"{header}from callee import value\n@kernel\ndef outer():\n    return value()\n"
    (folder / "caller.py").write_text(caller)


def test_the_cache_notices_an_edit_to_a_callee_in_another_file(tmp_path):
    write_kernels(tmp_path, 1)
    assert run_kernel(tmp_path) == ["compiled", "1"]
    assert run_kernel(tmp_path) == ["1"]
    write_kernels(tmp_path, 2)
    assert run_kernel(tmp_path) == ["compiled", "2"]
    assert len(list(tmp_path.rglob("*.nbc"))) == 1


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda code: code[:-99], lambda code: code[:999] + b"\xff" * 99 + code[1098:]],
    ids=["empty", "cut", "corrupted"],
)
def test_a_damaged_file_in_the_cache_is_compiled_again(tmp_path, damage):
    write_kernels(tmp_path, 1)
    run_kernel(tmp_path)
    (file,) = tmp_path.rglob("*.nbc")
    file.write_bytes(damage(file.read_bytes()))
    assert [run_kernel(tmp_path), run_kernel(tmp_path)] == [["compiled", "1"], ["1"]]


def test_the_cache_notices_edits_to_what_kernels_read_from_the_model(tmp_path):
    copy = tmp_path / "fastmatch"
    shutil.copytree(PACKAGE, copy, ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "caller.py").write_text(
        "from fastmatch.kernels.jit import kernel\nfrom fastmatch.model.step import STEP\n"
        "import fastmatch.model.pair as pair\n"
        "@kernel\ndef first(values):\n    return values.a + STEP\n"
        "outer = lambda: first(pair.Pair(a=1, b=2))"
    )
    for fields, step in (("a b", 10), ("b a", 10), ("b a", 20)):
        (copy / "model/step.py").write_text(f"STEP = {step}")
        pair = f"import collections\nPair = collections.namedtuple('Pair', '{fields}')"
        (copy / "model/pair.py").write_text(pair)
        assert run_kernel(tmp_path) == ["compiled", str(1 + step)]


@pytest.mark.parametrize(
    "change",
    [
        "del caching.CompileResultCacheImpl",
        "caching.CompileResultCacheImpl.reduce = None",
        "caching.NullCache.load_overload = lambda self, sig, context, more=0: None",
    ],
)
def test_kernels_run_on_a_numba_whose_private_parts_differ(tmp_path, change):
    write_kernels(tmp_path, 1)
    callee = tmp_path / "callee.py"
    callee.write_text(f"from numba.core import caching\n{change}\n{callee.read_text()}")
    assert run_kernel(tmp_path) == ["compiled", "1"]
    assert not list(tmp_path.rglob("*.nbc"))


def test_an_untested_numba_needs_no_private_compiler_parts_or_options(tmp_path):
    write_kernels(tmp_path, 1)
    later = """
import numba
from numba.core import codegen, cpu
numba.version_info = numba.version_info._replace(short=(9, 0))
del codegen.JITCodeLibrary
options = {name: getattr(cpu.CPUTargetOptions, name) for name in ("nogil", "error_model")}
cpu.CPUTargetOptions = type("Options", (), options)
from fastmatch.kernels.jit import INNER_OPTIONS
assert set(INNER_OPTIONS) == set(options)
"""
    assert run_kernel(tmp_path, before=later) == ["compiled", "1"]


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    write_kernels(tmp_path, 1)
    for name in ("cache", "__pycache__"):
        (tmp_path / name).touch()  # a file in the folder's place stops even root
    blocked = str(tmp_path / "cache")
    assert run_kernel(tmp_path, XDG_CACHE_HOME=blocked, HOME=blocked) == ["compiled", "1"]


def test_other_peoples_named_tuples_keep_their_fields():
    arc = collections.namedtuple("Arc", ["edge", "cost", "survey", "measure"])
    fastmatch.solve(fastmatch.Problem.from_points([[0, 0], [1, 0]], [[0, 0], [0, 1], [5, 5]]))
    total = numba.njit(lambda one: one.edge + one.cost + one.survey + one.measure)
    assert total(arc(1, 2, 3, 4)) == 10
