"""The first call in a process, imports included, with and without compiled kernels on disk."""

import subprocess
import sys

LISTS = """fm.Problem.from_sparse(
    (20, 20), np.argwhere(np.ones((20, 20))), -rng.random(400),
    rng.integers(400, size=(5000, 2)), -rng.random(5000), 0
)"""
CALLS = {
    "match_points": "fm.match_points(template, scene)",
    "match_graphs": "fm.match_graphs(*fm.generators.planted_network(300, 300, 0.02, rng=0)[:2])",
    "solve": "fm.solve(fm.Problem.from_points(template, scene))",
    "from_qap": "fm.solve(fm.Problem.from_qap(*rng.random((2, 30, 30))), budget=1e7)",
    "solve_jointly": f"fm.solve_jointly({{pair: {LISTS} for pair in [(0, 1), (0, 2), (1, 2)]}})",
}


def script(call):
    planted = "template, scene, _ = fm.generators.planted_points(15, 200, 1, missing=0.2, rng=0)"
    imports = "import numpy as np, fastmatch as fm; rng = np.random.default_rng(0)"
    return f"{imports}\n{planted}\n{CALLS[call]}"


class Start:
    params = (list(CALLS),)
    param_names = ("call",)
    number, repeat, rounds = 1, 3, 1

    def setup(self, call):
        subprocess.run([sys.executable, "-c", script(call)], check=True)

    def timeraw_later_process(self, call):
        return script(call)

    def timeraw_first_ever(self, call):
        empty_cache = """
        import os, tempfile
        folder = tempfile.TemporaryDirectory()
        os.environ["NUMBA_CACHE_DIR"] = folder.name
        """
        return script(call), empty_cache


def timeraw_import_numba_and_scipy():
    """The yardstick for the others."""
    return "import numba, scipy.spatial"
