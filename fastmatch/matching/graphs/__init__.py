"""Find one attributed graph inside another."""

from fastmatch.matching.graphs.call import match_graphs
from fastmatch.matching.graphs.scene import GraphScene

__all__ = ["GraphScene", "match_graphs"]
