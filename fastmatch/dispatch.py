"""`solve` and `max_marginals`: one table of (method, backend), and the rule that picks from it."""

import os
from bisect import bisect
from collections.abc import Callable, Sequence
from numbers import Integral, Real
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from fastmatch.model.inputs import Floats, Ints
from fastmatch.model.limits import MEMORY_LIMIT, Budget, require_memory
from fastmatch.model.methods import BANDS, as_assignment, band_of, check_method
from fastmatch.model.methods import METHODS as METHODS
from fastmatch.model.problem import Problem
from fastmatch.model.solution import Solution
from fastmatch.solvers import choices, dense, portfolio, references, relaxation
from fastmatch.solvers.job import Answer, Progress, SolveJob
from fastmatch.solvers.order import choose_order, default_order
from fastmatch.solvers.search import strategy

Order: TypeAlias = Sequence[int] | Ints | Literal["sampled"] | None
Rng: TypeAlias = np.random.Generator | int | None
Memory: TypeAlias = Callable[[int, int, int], float]

BACKENDS = ("auto", "numpy", "dense", "pruned")


class Solver(NamedTuple):
    run: Callable[[SolveJob], Answer]
    memory: Memory  # bytes, from T, S and the band


class Marginaliser(NamedTuple):
    run: Callable[[SolveJob], Floats]
    memory: Memory


_PRUNED = Solver(strategy.solve, strategy.memory)
SOLVERS = {
    ("prl", "numpy"): Solver(relaxation.relax_by_reference, relaxation.reference_memory),
    ("prl", "dense"): Solver(relaxation.relax_by_kernels, relaxation.kernel_memory),
    **{(name, "numpy"): Solver(references.solve_band, references.band_memory) for name in BANDS},
    **{(name, "dense"): Solver(dense.solve, dense.memory) for name in BANDS},
    **{(name, "pruned"): _PRUNED for name in BANDS},
    ("complete", "numpy"): Solver(references.solve_exhaustively, references.exhaustive_memory),
    ("complete", "pruned"): Solver(portfolio.solve, strategy.memory),
}
MARGINALISERS = {
    "numpy": Marginaliser(references.min_marginals, references.band_memory),
    "dense": Marginaliser(dense.min_marginals, dense.marginals_memory),
}

DENSE_CELLS_PER_LOOKUP = {1: 6, 2: 80, 3: 90}
"""By band: the cells that the dense kernels do in the time of one of the search's look-ups."""
DENSE_STEP_LOOKUPS = {1: 1500, 2: 2500, 3: 3000}
"""And what a dense step takes besides its cells."""
SEARCH_TRIAL = 0.3
"""The part of the dense kernels' time that `auto` first gives to the search."""
EXTENSION = 0.7
"""And the further part, if the search expects to finish within it."""
SEGMENT_LOOKUP = 2.5
"""A look-up among segments takes as long as this many among points."""
SHORTEST_SEARCH = 40_000
"""In look-ups: a dense run shorter than this is over before a search has well begun."""
LONGEST_DENSE = 3e10
"""In look-ups: `auto` starts no dense run that would take minutes."""


def solve(
    problem: Problem,
    method: str = "complete",
    *,
    backend: str = "auto",
    order: Order = None,
    rng: Rng = None,
    threads: int | None = None,
    time_limit: float | None = None,
    budget: float | None = None,
    start: ArrayLike | None = None,
    progress: Progress | None = None,
) -> Solution:
    """Assign the template's nodes to the scene's, so that the energy of a model is lowest.

    Parameters
    ----------
    problem : Problem
    method : {'complete', 'jt4', 'jt3', 'spdp', 'prl'}
        The model. ``complete`` joins all pairs, and is one-to-one. ``jt4``, ``jt3`` and ``spdp``
        join each node to the 3, 2 or 1 before it in `order`. These four are solved exactly. ``prl``
        approximates the complete model by relaxation.
    backend : {'auto', 'pruned', 'dense', 'numpy'}
        The code, which never changes the optimum. ``dense`` takes T S^(band + 1) steps whatever the
        data; ``pruned`` takes few where the template fits well; ``auto`` tries it first.
    order : sequence of int, 'sampled' or None
        The template's nodes in the caller's order, in a random one as in the paper, or by default
        in a good one.
    rng : Generator or int, optional
        For ``order='sampled'`` and the local search; the default is a fixed seed.
    threads : int, optional
        The most to use; all cores by default. The result does not depend on it.
    time_limit : float, optional
        Seconds, after which the best assignment so far is returned.
    budget : float, optional
        The same for the search and ``prl``, counted in cost look-ups, so that results repeat. For
        ``complete`` the default is about a second's worth, or less once the answer has long stood
        still. Under a `time_limit` there is no default.
    start : (T,) array_like of int, optional
        An assignment to improve on, with -1 for no partner; the result is never worse. Nodes that
        it leaves open, or places where they may not be, are filled in. Not for ``prl``.
    progress : callable, optional
        A long search calls it now and then with the energy and the lower bound so far.

    Returns
    -------
    Solution
        With ``optimal=False`` and a `lower_bound` if a limit was reached before the proof.

    Examples
    --------
    >>> scene = [[0, 0], [5, 1], [9, 9], [1, 7], [4, 4]]
    >>> solution = solve(Problem.from_points([[11, 17], [15, 11], [10, 10]], scene))
    >>> solution.assignment.tolist(), solution.optimal
    ([3, 1, 0], True)
    """
    job = _job(problem, method, order, rng, threads, time_limit, budget)
    check_sizes(problem, method)
    if start is not None:
        if method == "prl":
            raise ValueError("start is given; prl starts from the unary costs, and takes none.")
        start = as_assignment("start", start, problem.n_template, problem.n_scene)
    path, job = job.order, job._replace(start=start, progress=progress)
    if method not in BANDS:
        seed = 0 if rng is None else int(np.random.default_rng(rng).integers(2**63))
        job = job._replace(
            order=path if order is None else default_order(problem, method), seed=seed
        )
    by_choice = problem.candidates is not None and (method != "complete" or backend == "numpy")
    posed = choices.pose(job) if by_choice else job
    backend, found = _auto(posed, method) if backend == "auto" else _run(posed, method, backend)
    found = choices.translate(posed, found) if by_choice else found
    if problem.candidates is not None and not found.optimal:
        none_assigned = float(problem.candidates.unassigned.sum())
        if none_assigned < found.energy:
            found = found._replace(labels=None, energy=none_assigned)
    assignment = np.empty(problem.n_template, np.int64)
    assignment[job.order] = -1 if found.labels is None else found.labels
    bound = found.energy if found.optimal else found.lower_bound
    return Solution(
        assignment, found.energy, found.optimal, bound, method, backend, path, *found[4:]
    )


def check_sizes(problem: Problem, method: str) -> None:
    if method in BANDS or problem.n_template <= problem.n_scene:
        return
    if problem.candidates is None or problem.candidates.unassigned.min() == np.inf:
        raise ValueError(
            f"A one-to-one assignment is impossible: the template has {problem.n_template} nodes "
            f"and the scene only {problem.n_scene}. Are the two swapped? If nodes are missing "
            "from the scene, give costs an `unassigned`, or use match_points, match_segments or "
            "match_graphs."
        )


def _auto(job: SolveJob, method: str) -> tuple[str, Answer]:
    """Search first; where the dense kernels fit, only for a part of the time that they need."""
    if method not in BANDS:
        return _run(job, method, "dense" if method == "prl" else "pruned")
    n_template, n_scene = job.problem.n_template, job.problem.n_scene
    step = (
        n_scene ** (job.band + 1) / DENSE_CELLS_PER_LOOKUP[job.band] + DENSE_STEP_LOOKUPS[job.band]
    )
    lookups = max(1, n_template - job.band) * step
    if lookups > LONGEST_DENSE or dense.memory(n_template, n_scene, job.band) > MEMORY_LIMIT:
        return _run(job, method, "pruned")
    if job.budget.limit < lookups:
        return _run(job, method, "pruned")
    if lookups < SHORTEST_SEARCH:
        return _run(job, method, "dense")
    lookups /= SEGMENT_LOOKUP if job.problem.pairs.kind == "segments" else 1
    with job.budget.at_most(max(SEARCH_TRIAL * lookups, SHORTEST_SEARCH / 2)):
        _, trial = _run(job._replace(extension=EXTENSION * lookups), method, "pruned")
    if trial.optimal:
        return "pruned", trial
    try:
        return "dense", dense.solve(job)._replace(work=trial.work)
    except TimeoutError:
        return "pruned", trial


def _run(job: SolveJob, method: str, backend: str) -> tuple[str, Answer]:
    solver = SOLVERS.get((method, backend))
    if solver is None:
        offered = ", ".join(["auto", *(name for model, name in SOLVERS if model == method)])
        raise ValueError(f"backend is {backend!r}; for method {method!r}, expected {offered}.")
    if job.problem.candidates is None:  # lists were checked as they were built
        _check_memory(job, solver.memory, method, backend)
    try:
        return backend, solver.run(job)
    except TimeoutError:
        # Tables that are half done hold no assignment; the search has one from its first step.
        return "pruned", strategy.solve(job)


def _check_memory(job: SolveJob, memory: Memory, method: str, backend: str) -> None:
    n_template, n_scene = job.problem.n_template, job.problem.n_scene
    needed = memory(n_template, n_scene, job.band)
    if needed > MEMORY_LIMIT:
        fits = bisect(
            range(1, n_scene), float(MEMORY_LIMIT), key=lambda n: memory(n_template, n, job.band)
        )
        has_other = backend != "pruned" and (method, "pruned") in SOLVERS
        other = " solve needs no such tables on backend='pruned'." if has_other else ""
        require_memory(
            needed,
            f"{method} on the {backend} backend, for {n_template:,} nodes in {n_scene:,},",
            (f"A scene of {fits:,} nodes would fit." if fits else "Use a smaller template.")
            + other,
        )


def max_marginals(
    problem: Problem,
    method: str = "jt4",
    *,
    backend: str = "auto",
    order: Order = None,
    rng: Rng = None,
    threads: int | None = None,
) -> Floats:
    """(T, S): minus the lowest energy of any assignment with template node i at scene node a.

    Exact, for ``spdp``, ``jt3`` and ``jt4``, at twice the cost of a dense `solve`, whose options
    these are. -inf marks what is infeasible. Each row's maximum is minus the optimum, unless that
    leaves the node unassigned.

    Examples
    --------
    >>> problem = Problem.from_costs([[0, 2], [1, 0]], {(0, 1): [[0, 1], [3, 0]]})
    >>> max_marginals(problem, "spdp").tolist()
    [[-1.0, -6.0], [-6.0, -1.0]]
    """
    job = _job(problem, method, order, rng, threads, None, None)
    if method not in BANDS:
        raise ValueError(f"method is {method!r}; max-marginals exist for {', '.join(BANDS)}.")
    backend = "dense" if backend == "auto" else backend
    if backend not in MARGINALISERS:
        raise ValueError(f"backend is {backend!r}; for max-marginals, expected auto, numpy, dense.")
    job = job if problem.candidates is None else choices.pose(job)
    _check_memory(job, MARGINALISERS[backend].memory, method, backend)
    found = -MARGINALISERS[backend].run(job)[job.order.argsort()]
    return found if problem.candidates is None else choices.by_scene_node(job, found, -np.inf)


def _job(
    problem: Problem,
    method: str,
    order: Order,
    rng: Rng,
    threads: int | None,
    time_limit: float | None,
    budget: float | None,
) -> SolveJob:
    if not isinstance(problem, Problem):
        raise TypeError(
            f"problem is a {type(problem).__name__}; expected a Problem, "
            "such as Problem.from_points(template, scene)."
        )
    check_method(method)
    if threads is not None and not (isinstance(threads, Integral) and threads >= 1):
        raise ValueError(f"threads is {threads!r}; expected a whole number from 1, or None.")
    limits = budget_of(budget, time_limit)
    band, path = band_of(method, problem.n_template), choose_order(problem, method, order, rng)
    return SolveJob(problem, band, path, threads or _cores(), limits, budget is time_limit is None)


def budget_of(budget: float | None, time_limit: float | None) -> Budget:
    if budget is not None and not (isinstance(budget, Real) and budget > 0):
        raise ValueError(f"budget is {budget!r}; expected a number of look-ups above 0, or None.")
    return Budget(np.inf if budget is None else float(budget), time_limit)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
