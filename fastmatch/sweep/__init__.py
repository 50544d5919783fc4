"""Repeatable, crash-safe parameter sweeps, on one core, all cores or a cluster.

Needs the ``sweep`` extra.
"""

from fastmatch.sweep.analysis import plot, summary
from fastmatch.sweep.builtin import instance
from fastmatch.sweep.results import load
from fastmatch.sweep.runner import Report, run
from fastmatch.sweep.spec import Spec

__all__ = ["Report", "Spec", "instance", "load", "plot", "run", "summary"]
