"""The NumPy references as solvers."""

import math

import numpy as np

from fastmatch.model.inputs import Floats, Ints
from fastmatch.model.limits import require_memory
from fastmatch.reference import chain, exhaustive, junction_tree
from fastmatch.solvers.job import Answer, SolveJob

TABLES_IN_USE = 24
"""(S, S) arrays that may be alive while the references compute one table of costs."""


def along_order(job: SolveJob) -> tuple[Floats, chain.Pairwise]:
    def pairwise(i: int, j: int) -> Floats:
        job.check_time()
        return job.problem.pairwise(job.order[i], job.order[j])

    return job.problem.unary[job.order], pairwise


def _answer(labels: Ints, energy: float) -> Answer:
    return Answer(labels if energy < np.inf else None, energy)


def band_memory(n_template: int, n_scene: int, band: int) -> float:
    n_cliques = n_template - band + 1 if band > 1 else 0
    return 8.0 * (n_cliques * math.pow(n_scene, band + 1) + TABLES_IN_USE * n_scene**2)


def solve_band(job: SolveJob) -> Answer:
    if job.band == 1:
        return _answer(*chain.viterbi(*along_order(job)))
    return _answer(*junction_tree.junction_tree(*along_order(job), job.band))


def min_marginals(job: SolveJob) -> Floats:
    if job.band == 1:
        return chain.min_marginals(*along_order(job))
    return junction_tree.min_marginals(*along_order(job), job.band)


def exhaustive_memory(n_template: int, n_scene: int, band: int) -> float:
    n_rows = min(math.perm(n_scene, min(n_template - 1, 30)) * n_scene, 1e200)
    return 8.0 * (n_rows * (2 * n_template + 5) + TABLES_IN_USE * n_scene**2)


def solve_exhaustively(job: SolveJob) -> Answer:
    if not job.problem.pairs.exclusive:  # then any labels may go together
        counts = (job.problem.unary < np.inf).sum(axis=1).clip(min=1)
        n_rows = math.exp(min(np.log(counts).sum(), 400)) * job.problem.n_scene
        advice = "solve needs no such list on backend='pruned'."
        require_memory(8.0 * n_rows * (2 * len(counts) + 5), "A list of all assignments", advice)
    return _answer(*exhaustive.exhaustive(*along_order(job)))
