"""A container's limit and a ulimit count as the machine's memory does."""

import subprocess
import sys

import pytest

from fastmatch.model.limits import available_memory

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs cgroups and RLIMIT_AS")


@pytest.mark.parametrize(
    ("groups", "limits"),
    [
        ("0::/", {"memory.max": 10**8}),
        ("0::/jobs/7", {"jobs/7/memory.max": "max", "jobs/memory.max": 10**8}),
        ("5:cpu:/\n4:memory:/docker/abc", {"memory/memory.limit_in_bytes": 10**8}),
    ],
)
def test_a_containers_limit_is_seen(tmp_path, groups, limits):
    files = {f"sys/fs/cgroup/{name}": limit for name, limit in limits.items()}
    for name, text in (files | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert available_memory(tmp_path) == 10**8


CAPPED = """
import resource, numba, scipy.spatial, psutil
cap = psutil.Process().memory_info().vms + 2**30
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
import fastmatch as fm
problem = fm.Problem.from_points(*fm.generators.planted_points(12, 300, 1, rng=0)[:2])
try:
    fm.solve(problem, "jt4", backend="dense")
except MemoryError as error:
    print(error)
print(fm.solve(problem, "jt4", threads=1).backend)
"""


def test_under_a_ulimit_dense_is_refused_and_auto_searches():
    printed = subprocess.check_output([sys.executable, "-c", CAPPED], text=True)
    assert "the limit is 0.5 GB" in printed
    assert printed.endswith("pruned\n")
