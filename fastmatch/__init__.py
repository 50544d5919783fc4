"""Find a template of points, line segments or attributed nodes inside a cluttered scene."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.2.0"

# Names load on first use, so that `fastmatch --help` never waits for NumPy or Numba.
_HOMES = {
    "BACKENDS": "dispatch",
    "GraphScene": "matching.graphs",
    "METHODS": "dispatch",
    "Match": "model.match",
    "PointScene": "matching.points",
    "Problem": "model.problem",
    "SegmentScene": "matching.segments",
    "SkyScene": "matching.points",
    "SkyTransform": "model.sky",
    "SmoothTransform": "model.transform",
    "Solution": "model.solution",
    "Table": "model.tables",
    "Transform": "model.transform",
    "match_graphs": "matching.graphs",
    "match_points": "matching.points",
    "match_segments": "matching.segments",
    "max_marginals": "dispatch",
    "read": "io.files",
    "read_problem": "io.problems",
    "solve": "dispatch",
    "solve_jointly": "joint.search",
}
_SUBMODULES = ("dropin", "generators", "plot", "sweep")

if TYPE_CHECKING:
    from fastmatch.dispatch import BACKENDS as BACKENDS
    from fastmatch.dispatch import METHODS as METHODS
    from fastmatch.dispatch import max_marginals as max_marginals
    from fastmatch.dispatch import solve as solve
    from fastmatch.io.files import read as read
    from fastmatch.io.problems import read_problem as read_problem
    from fastmatch.joint.search import solve_jointly as solve_jointly
    from fastmatch.matching.graphs import GraphScene as GraphScene
    from fastmatch.matching.graphs import match_graphs as match_graphs
    from fastmatch.matching.points import PointScene as PointScene
    from fastmatch.matching.points import SkyScene as SkyScene
    from fastmatch.matching.points import match_points as match_points
    from fastmatch.matching.segments import SegmentScene as SegmentScene
    from fastmatch.matching.segments import match_segments as match_segments
    from fastmatch.model.match import Match as Match
    from fastmatch.model.problem import Problem as Problem
    from fastmatch.model.sky import SkyTransform as SkyTransform
    from fastmatch.model.solution import Solution as Solution
    from fastmatch.model.tables import Table as Table
    from fastmatch.model.transform import SmoothTransform as SmoothTransform
    from fastmatch.model.transform import Transform as Transform
else:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name in _SUBMODULES:
            return import_module(f"fastmatch.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'fastmatch' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"fastmatch.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted([*_HOMES, *_SUBMODULES, "__version__"])
