"""`solve_jointly`: add the graphs one by one, then anneal and rematch them while that gains."""

from collections.abc import Iterator, Mapping
from itertools import cycle
from numbers import Integral

import numpy as np

from fastmatch.dispatch import Rng, budget_of, check_sizes
from fastmatch.joint.annealing import Annealer
from fastmatch.joint.graphs import Graphs, Pair
from fastmatch.joint.rematching import Rematcher
from fastmatch.model.candidates import require_room
from fastmatch.model.inputs import Ints
from fastmatch.model.limits import Budget
from fastmatch.model.problem import Problem
from fastmatch.model.solution import Solution
from fastmatch.solvers.incumbent import TIE
from fastmatch.solvers.job import Progress

N_COOLINGS = 3
"""In each round."""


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
        on from ever new starts. A first matching of every graph is made whatever the limit.

    Returns
    -------
    dict
        A `Solution` for each pair. Its `energy`, `lower_bound` and `optimal` speak of that pair's
        problem alone. The energy is inf if a node that needs a partner was left without one.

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
    graphs, generator = Graphs(problems, sizes), np.random.default_rng(0 if rng is None else rng)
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
    graphs: Graphs, rng: np.random.Generator, budget: Budget, by_default: bool
) -> Iterator[Ints]:
    """Ever better cliques. A restart takes some graphs out of the best, and adds them anew."""
    rematcher, annealer = Rematcher(graphs, rng, budget), Annealer(graphs, rng, budget)
    best, lowest, count = np.arange(len(graphs.of_node)), np.inf, graphs.count
    while True:
        start, last = rematcher.add(best, rng.choice(graphs.count, count, replace=False))
        for cliques, energy in _descend(start, last, rematcher, annealer):
            if energy < lowest:
                best, lowest = cliques, energy
                yield best
        if by_default or budget.exhausted:
            return
        count = int(rng.integers(2, graphs.count + 1))


def _descend(
    cliques: Ints, last: int, rematcher: Rematcher, annealer: Annealer
) -> Iterator[tuple[Ints, float]]:
    """Annealing mends a few cliques across many graphs, and rematching one graph in all cliques.

    They take turns until a whole round is idle. The `last` graph has only just been matched.
    """
    graphs, idle = rematcher.graphs, 1
    places, energy = np.arange(graphs.count), graphs.energy(cliques)
    yield cliques, energy
    for graph in cycle([None] * N_COOLINGS + np.roll(places, -1 - last).tolist()):
        if idle == N_COOLINGS + graphs.count or rematcher.budget.exhausted:
            return
        found: Ints | None = (
            annealer.anneal(cliques)
            if graph is None
            else rematcher.rematch(cliques, graph, places != graph)
        )
        idle += 1
        if found is not None and (lower := graphs.energy(found)) < energy - TIE * abs(energy):
            cliques, energy, idle = found, lower, int(graph is not None)
            yield cliques, energy
