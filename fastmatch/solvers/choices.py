"""A sparse problem for the paper's methods: label s of a node is its s-th candidate."""

from typing import cast

import numpy as np

from fastmatch.model.inputs import Floats
from fastmatch.model.limits import MEMORY_LIMIT
from fastmatch.model.pairs.sparse import ChoicePairs
from fastmatch.model.problem import Problem
from fastmatch.solvers.job import Answer, SolveJob


def pose(job: SolveJob) -> SolveJob:
    prepared, listed, start = job.problem.prepared, job.problem.listed(), job.start
    if "choices" not in prepared:
        pairs = ChoicePairs(listed)
        prepared["choices"] = Problem(pairs, pairs.unary)
    if start is not None:
        start = listed.find(np.arange(len(start)), start) - listed.starts[:-1]
        start[start >= prepared["choices"].n_scene] = -1
    return job._replace(problem=prepared["choices"], start=start)


def translate(posed: SolveJob, answer: Answer) -> Answer:
    """The answer to a posed job, in scene nodes. Beliefs are left out if (T, S) cannot fit."""
    listed = cast(ChoicePairs, posed.problem.pairs).candidates
    if answer.labels is not None:
        answer = answer._replace(labels=listed.partners[listed.starts[posed.order] + answer.labels])
    if answer.beliefs is None or 8 * listed.n_template * listed.n_scene > MEMORY_LIMIT:
        return answer._replace(beliefs=None)
    return answer._replace(beliefs=by_scene_node(posed, answer.beliefs, 0.0))


def by_scene_node(posed: SolveJob, table: Floats, elsewhere: float) -> Floats:
    """(T, S), from a value for each choice."""
    pairs = cast(ChoicePairs, posed.problem.pairs)
    values = np.empty(len(pairs.candidates.unary) + 1)
    values[pairs.chosen] = table
    return pairs.candidates.table(values[:-1], elsewhere)
