"""`fastmatch solve`: a problem in a file, its progress, and its solution."""

import argparse
import csv
import json
import math
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import fastmatch as fm
from fastmatch.cli.options import check_outputs, count
from fastmatch.cli.saving import replacing

Solutions: TypeAlias = "dict[tuple[int, ...], fm.Solution]"
"""By pair of graphs. A single problem has the key ()."""

DESCRIPTION = """\
Minimise the energy of the problem in FILE: a .dd file of two graphs or of many, or a
QAPLIB file, plain or compressed. Nodes are numbered from 0.
"""
EXAMPLES = """\
examples:
  fastmatch solve car1.dd
  fastmatch solve tai50a.dat --time-limit 10 --out pairs.csv

exit status: 0 solved, with or without proof, 1 no assignment has a finite energy, 2 bad input
"""
FOR_TWO_GRAPHS = ("method", "backend", "threads")
N_LISTED = 100
REFRESH = 0.1
"""Seconds between two lines of progress."""


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "solve",
        help="solve a .dd or QAPLIB file",
        description=DESCRIPTION,
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("file", type=Path, metavar="FILE")
    add("--json", action="store_true", help="print the whole result as JSON")
    add("--out", type=Path, metavar="FILE.csv", help="write the pairs")
    add("--time-limit", type=float, metavar="SECONDS", help="search this long, or to the proof")
    add("--budget", type=count, metavar="N", help="stop after this many cost look-ups")
    add("--seed", type=count, metavar="N", help="of the local search")
    add("--method", metavar="NAME", help="complete (default), jt4, jt3, spdp or prl")
    add("--backend", metavar="NAME", help="auto (default), dense, pruned or numpy")
    add("--threads", type=count, metavar="N", help="at most this many (default: all cores)")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    from fastmatch.cli.search import compile_notice

    out, given = arguments.out, vars(arguments)
    if out and out.exists() and os.path.samefile(out, arguments.file):
        raise ValueError(f"{out} is the input file; write the result elsewhere.")
    check_outputs(out, None)
    problem = fm.read_problem(arguments.file)
    options = {name: given[name] for name in FOR_TWO_GRAPHS if given[name] is not None}
    if options and isinstance(problem, dict):
        raise ValueError(f"--{next(iter(options))} does not apply to a file of many graphs.")
    options |= {"rng": arguments.seed, "time_limit": given["time_limit"], "budget": given["budget"]}
    with compile_notice(), _progress_line() as show:
        solver: Any = fm.solve_jointly if isinstance(problem, dict) else fm.solve
        found = solver(problem, progress=show, **options)
    solutions: Solutions = found if isinstance(found, dict) else {(): found}
    if out:
        _write_pairs(out, solutions)
    print(json.dumps(_plain(solutions)) if arguments.json else _summary(problem, solutions))
    return 0 if _totals(solutions)[0] < math.inf else 1


@contextmanager
def _progress_line() -> Iterator[Callable[[float, float], None] | None]:
    """On a terminal, one line that is rewritten, and wiped at the end."""
    start, shown_at = time.monotonic(), 0.0

    def show(energy: float, bound: float) -> None:
        nonlocal shown_at
        if (seconds := time.monotonic() - start) >= shown_at + REFRESH:
            line = f"{seconds:.1f} s: energy {energy:.10g}, lower bound {bound:.10g}"
            print(f"\r{line:<72}", end="", file=sys.stderr, flush=True)
            shown_at = seconds or REFRESH

    try:
        yield show if sys.stderr.isatty() else None
    finally:
        if shown_at:
            print(f"\r{'':<72}\r", end="", file=sys.stderr, flush=True)


def _totals(solutions: Solutions) -> tuple[float, float, bool]:
    """The energy, the lower bound, and whether they are proven to meet."""
    each = solutions.values()
    energy, bound = sum(one.energy for one in each), sum(one.lower_bound for one in each)
    return energy, bound, all(one.optimal for one in each)


def _counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _summary(problem: Any, solutions: Solutions) -> str:
    energy, bound, optimal = _totals(solutions)
    if () in solutions:
        read = _counted(problem.n_template, "template node")
        read += f" and {_counted(problem.n_scene, 'scene node')}"
    else:
        read = _counted(len(set().union(*solutions)), "graph")
        read += f" in {_counted(len(solutions), 'pair')}"
    if energy == math.inf:
        verdict = "No assignment has a finite energy." if optimal else "No assignment was found."
        return f"Problem: {read}.\n{verdict}"
    proof = "proven optimal" if optimal else f"not proven optimal (lower bound {bound:.10g})"
    lines = [f"Problem: {read}.", f"Energy {energy:.10g}, {proof}."]
    if sum(len(one.assignment) for one in solutions.values()) > N_LISTED:
        return "\n".join([*lines, "--out and --json give the pairs."])
    for pair, solution in solutions.items():
        title = "Graph {} in graph {}".format(*pair) if pair else "Assignment"
        lines.append(f"{title}: {' '.join(str(a) if a >= 0 else '-' for a in solution.assignment)}")
    return "\n".join(lines)


def _plain(solutions: Solutions) -> dict[str, Any]:
    from fastmatch.cli.report import plain_solution, plain_value

    if () in solutions:
        return plain_solution(solutions[()])
    totals = zip(("energy", "lower_bound", "optimal"), _totals(solutions), strict=True)
    pairs = [{"graphs": pair} | plain_solution(one) for pair, one in solutions.items()]
    return {name: plain_value(value) for name, value in totals} | {"pairs": pairs}


def _write_pairs(path: Path, solutions: Solutions) -> None:
    graphs = [] if () in solutions else ["template_graph", "scene_graph"]
    with replacing(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow([*graphs, "template", "scene"])
        for pair, solution in solutions.items():
            for node, partner in enumerate(solution.assignment.tolist()):
                writer.writerow([*pair, node, partner if partner >= 0 else None])
