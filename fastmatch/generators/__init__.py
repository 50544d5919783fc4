"""Seeded matching problems with known answers: the paper's two experiments, and random graphs."""

from fastmatch.generators.geometry import planted_frame, planted_points, planted_segments
from fastmatch.generators.graphs import planted_graph, planted_network
from fastmatch.generators.instance import Instance, check_parameters

__all__ = [
    "Instance",
    "check_parameters",
    "planted_frame",
    "planted_graph",
    "planted_network",
    "planted_points",
    "planted_segments",
]
