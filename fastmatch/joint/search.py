"""`solve_jointly`: add the graphs one by one, then anneal and rematch them while that gains."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from numbers import Integral

import numpy as np

from fastmatch.dispatch import Rng, budget_of, check_sizes
from fastmatch.joint.annealing import Annealer
from fastmatch.joint.collection import Collection, Pair
from fastmatch.joint.groups import misfits
from fastmatch.joint.rematching import Rematcher
from fastmatch.model.candidates import require_room
from fastmatch.model.inputs import Ints
from fastmatch.model.limits import Budget
from fastmatch.model.problem import Problem
from fastmatch.model.solution import TIE, Solution
from fastmatch.solvers.job import Progress

N_COOLINGS = 3
"""In each round."""
N_MISFITS = 3
LEAST_MISFIT = 0.1
EFFORT_A_MISFIT = 30
"""Up to this many groups that fit the rest badly are rematched, with this much more effort."""
N_REPAIRS = 4
"""The descents that are spent, whatever the limits, on finding a feasible answer."""


def solve_jointly(
    problems: Mapping[Pair, Problem],
    *,
    rng: Rng = None,
    time_limit: float | None = None,
    budget: float | None = None,
    progress: Progress | None = None,
) -> dict[Pair, Solution]:
    """Minimise the sum of many problems' energies, over matchings that agree round every cycle.

    If node i goes to a, and a to x, then i goes to x. This is a local search, with no proof.

    Parameters
    ----------
    problems : dict
        ``{(g, h): Problem}`` for graphs g < h, with g as the template. Pairs may be left out. A
        node may be absent from other graphs wherever its problems have an `unassigned` cost.
    rng, time_limit, budget, progress
        As in `solve`. By default the search ends when its moves gain nothing; under a limit it goes
        on from ever new starts. A first feasible matching is sought whatever the limit.

    Returns
    -------
    dict
        A `Solution` for each pair. Its `energy`, `lower_bound` and `optimal` speak of that pair's
        problem alone. Some energy is inf if no feasible matching was found.

    Examples
    --------
    >>> same, crossed = [[-3, 0], [0, -3]], [[0, -1], [-1, 0]]
    >>> costs = {(0, 1): same, (1, 2): same, (0, 2): crossed}
    >>> solutions = solve_jointly({pair: Problem.from_costs(costs[pair], {}) for pair in costs})
    >>> solutions[0, 2].assignment.tolist()
    [0, 1]
    """
    limits, sizes = budget_of(budget, time_limit), _sizes(problems)
    if not problems:
        return {}
    graphs, generator = (
        Collection(problems, sizes),
        np.random.default_rng(0 if rng is None else rng),
    )
    floor = sum(problem.listed().floor for problem in problems.values())
    for cliques in _improvements(graphs, generator, limits, budget is time_limit is None):
        if progress is not None:
            progress(
                sum(one.energy for one in graphs.solutions(cliques, limits.work).values()), floor
            )
    return graphs.solutions(cliques, limits.work)


def _sizes(problems: Mapping[Pair, Problem]) -> dict[int, int]:
    """The number of nodes in each graph, from checked problems."""
    if not isinstance(problems, Mapping):
        raise TypeError(f"problems is a {type(problems).__name__}; expected {{(g, h): Problem}}.")
    sizes: dict[int, int] = {}
    for pair, problem in problems.items():
        is_pair = isinstance(pair, tuple) and [isinstance(g, Integral) for g in pair] == [True] * 2
        if not (is_pair and pair[0] < pair[1]):
            raise ValueError(f"problems has the key {pair!r}; expected whole numbers g < h.")
        if not isinstance(problem, Problem):
            raise TypeError(f"problems[{pair}] is a {type(problem).__name__}; expected a Problem.")
        check_sizes(problem, "complete")
        for graph, size in zip(pair, (problem.n_template, problem.n_scene), strict=True):
            if sizes.setdefault(graph, size) != size:
                raise ValueError(
                    f"problems[{pair}] gives graph {graph} {size} nodes, and an earlier problem "
                    f"{sizes[graph]}. In problems[g, h], g is the template and h the scene."
                )
    require_room(sum(sizes.values()) * (1 + len(sizes) // 20), 0, 0, "Matching all the graphs")
    return dict(sorted(sizes.items()))


def _improvements(
    graphs: Collection,
    rng: np.random.Generator,
    budget: Budget,
    by_default: bool,
    known: Ints | None = None,
) -> Iterator[Ints]:
    """Ever better cliques. A restart takes some graphs out of the best, and adds them anew.

    If the limits end before any cliques are feasible, they are lifted until some are.
    """
    rematcher, annealer = Rematcher(graphs, rng, budget), Annealer(graphs, rng, budget)
    best, lowest, count = np.arange(len(graphs.of_node)), np.inf, graphs.count
    n_repairs, is_first = 0, known is None
    if known is not None:
        best, lowest = known, graphs.energy(known)
    while True:
        start, last = rematcher.add(best, rng.choice(graphs.count, count, replace=False))
        for cliques, energy in _descend(start, last, rematcher, annealer):
            if energy < lowest or is_first:
                best, lowest, is_first = cliques, energy, False
                yield best
            if n_repairs and graphs.is_feasible(lowest):
                return
            if cliques is best and (capped := graphs.capped(best, lowest)) is not graphs:
                yield from _improvements(capped, rng, budget, by_default, best)
                return
        if by_default or n_repairs or budget.exhausted:
            if graphs.is_feasible(lowest) or (n_repairs := n_repairs + 1) > N_REPAIRS:
                return
            budget.limit = budget.end = np.inf
        count = int(rng.integers(2, graphs.count + 1))


def _descend(
    cliques: Ints, last: int, rematcher: Rematcher, annealer: Annealer
) -> Iterator[tuple[Ints, float]]:
    """Annealing mends a few cliques across many graphs, and rematching a few graphs in all cliques.

    They take turns until a whole round is idle. The `last` graph has only just been matched.
    """
    graphs, idle = rematcher.graphs, 1
    alone, energy = np.eye(graphs.count, dtype=bool), graphs.energy(cliques)
    yield cliques, energy

    def rematch_misfits(cliques: Ints) -> Ints | None:
        for misfit, group in misfits(graphs, cliques)[:N_MISFITS]:
            if misfit > LEAST_MISFIT and not rematcher.budget.exhausted:
                effort = EFFORT_A_MISFIT * min(misfit, 0.5)
                if (better := rematcher.rematch(cliques, group, ~group, effort)) is not None:
                    return better
        return None

    moves: list[Callable[[Ints], Ints | None]] = [annealer.anneal] * N_COOLINGS
    for graph in np.roll(alone, -1 - last, axis=0):
        moves.append(partial(rematcher.rematch, group=graph, others=~graph))
    moves.insert(-1, rematch_misfits)
    for move in itertools.cycle(moves):
        if idle == len(moves) or rematcher.budget.exhausted:
            return
        found, idle = move(cliques), idle + 1
        if found is not None and (lower := graphs.energy(found)) < energy - TIE * abs(energy):
            cliques, energy, idle = found, lower, int(isinstance(move, partial))
            yield cliques, energy
