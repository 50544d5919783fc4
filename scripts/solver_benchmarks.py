"""Measure `solve` on the benchmarks of graph matching and of QAPLIB, beside the best peers.

Needs pylibmgm and pytoulbar2, and Linux. Takes about five minutes, on one core. FOLDER holds:

graph_matching/best.csv              family, name, best
graph_matching/FAMILY/NAME.dd.xz     car, motor, house, opengm, outliers, worms, joint
qaplib/best.csv                      name, best
qaplib/NAME.dat
"""

import argparse
import csv
import lzma
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pylibmgm
import pytoulbar2
from reports import PAGE, duration, figure, rewrite_block, setup, table
from scipy.optimize import quadratic_assignment
from scipy.spatial import Delaunay
from threadpoolctl import threadpool_limits

import fastmatch as fm
from fastmatch.dropin import pygmtools

ROUNDING = 0.006
"""Optima are published to two decimals."""
PROOF_LIMIT = 5
PEAK = """
import sys, fastmatch as fm
fm.solve(fm.read_problem(sys.argv[1]))
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
METHOD = (
    "Reading and building a problem is off both clocks, and so is compilation. The time to the "
    "optimum is that of the least effort that reaches it, among doubling budgets and pylibmgm's "
    "shortest steps, at the best of three runs. Times are medians of CPU time, and a ratio is "
    "the median of the instances' ratios. toulbar2 has 5 s, and must assign every node. The "
    "affinity matrices compare the edge lengths of 30 random points and of a noisy copy; there, "
    "converting K is on fastmatch's clock only, and a win is a strictly better score."
)
CREDITS = (
    "The data is not part of fastmatch. Car, motor, house and opengm are instances of Haller et "
    "al. (ECCV 2022), with the optima of vislearn/gmbench; most were rebuilt by the published "
    "recipes, and the outlier instances add up to 20 of the data's own outliers a side. The worms "
    "(Kainmueller et al.) and the multi-graph problems are test files of pylibmgm. QAPLIB is by "
    "Burkard, Karisch and Rendl."
)


def timed(call, repeat=1):
    times = []
    for _ in range(repeat):
        start = time.thread_time()
        result = call()
        times.append(time.thread_time() - start)
    return result, min(times)


def listed(folder, *families):
    """Each instance's file, and its best known energy."""
    with (folder / "graph_matching/best.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["family"] in families]
    name = "graph_matching/{family}/{name}.dd.xz"
    return [(folder / name.format(**row), float(row["best"])) for row in rows]


def instances(folder, *families):
    return [(fm.read_problem(path), best + ROUNDING) for path, best in listed(folder, *families)]


def peer_model(problem):
    lists = problem.listed()
    real, (edges, pairwise) = lists.partners >= 0, lists.edges
    sides = pylibmgm.Graph(0, problem.n_template), pylibmgm.Graph(1, problem.n_scene)
    model = pylibmgm.GmModel(*sides, int(real.sum()), len(edges))
    for c in np.flatnonzero(real):
        model.add_assignment(lists.nodes[c], lists.partners[c], lists.unary[c])
    for edge, cost in zip((real.cumsum() - 1)[edges].tolist(), pairwise.tolist(), strict=True):
        model.add_edge(*edge, cost)
    return model


def fusion_moves(model, batches=None):
    """pylibmgm at its defaults, or in the shortest steps that it offers."""
    solver = pylibmgm.QAPSolver(model)
    if batches:
        solver.run_settings.batch_size, solver.run_settings.greedy_generations = 1, 3
        solver.stopping_criteria.max_batches, solver.stopping_criteria.k = batches, 10**6
    return solver.run().labeling()


def compared(ours, theirs):
    """Two cells of times. A side that never finished has a time of inf."""
    ours, theirs = np.array(ours), np.array(theirs)
    ratio = np.median(np.where(ours < np.inf, theirs, 0) / ours)
    return duration(np.median(ours)), f"{duration(np.median(theirs))} ({figure(ratio)}x)"


def optima(folder):
    for title, families in (
        ("Car, motor, house and opengm", ("car", "motor", "house", "opengm")),
        ("With outliers", ("outliers",)),
    ):
        rows = []
        for problem, goal in instances(folder, *families):
            found, theirs = fm.solve(problem), problem.energy(fusion_moves(peer_model(problem)))
            rows.append((found.energy <= goal, found.optimal, theirs <= goal))
        reached, proven, theirs = np.sum(rows, axis=0)
        title = f"{title}: best known reached by the default call, of {len(rows)}"
        yield title, f"{reached}, and {proven} proven", f"pylibmgm: {theirs}"


def time_to_reach(problem, goal, run, efforts):
    for effort in efforts:
        if problem.energy(run(effort)) <= goal:
            return timed(partial(run, effort), repeat=3)[1]
    return np.inf


def with_budget(problem, budget):
    return fm.solve(problem, budget=budget).assignment


def speed(folder):
    for family in ("car", "motor", "house"):
        ours, theirs = [], []
        for problem, goal in instances(folder, family):
            reach = partial(time_to_reach, problem, goal)
            ours.append(reach(partial(with_budget, problem), [2**k for k in range(12, 31)]))
            theirs.append(
                reach(partial(fusion_moves, peer_model(problem)), [2**k for k in range(9)])
            )
        ours, theirs = compared(ours, theirs)
        yield f"Time to the optimum: {family}", ours, f"pylibmgm: {theirs}"


def toulbar2_time(problem):
    network, size = pytoulbar2.CFN(resolution=6, verbose=-1), problem.n_scene
    for i, costs in enumerate(problem.unary):
        network.AddVariable(f"x{i}", range(size))
        network.AddFunction([i], costs.tolist())
    links = problem.listed().arcs
    for i, j in zip(links.near.tolist(), links.far.tolist(), strict=True):
        if i < j:
            network.AddFunction([i, j], problem.pairs.table(i, j).ravel().tolist())
    network.AddAllDifferent(list(range(problem.n_template)), encoding="hungarian")
    seconds = timed(lambda: network.Solve(timeLimit=PROOF_LIMIT))[1]
    return seconds if seconds < 0.95 * PROOF_LIMIT else np.inf


def proofs(folder):
    ours, theirs = [], []
    for problem, _ in instances(folder, "car", "motor"):
        found, seconds = timed(partial(fm.solve, problem, time_limit=PROOF_LIMIT))
        ours.append(seconds if found.optimal else np.inf)
        theirs.append(toulbar2_time(problem))
    counts = [np.isfinite(times).sum() for times in (ours, theirs)]
    title, (ours, theirs) = f"Proofs of car and motor, of {len(ours)}", compared(ours, theirs)
    yield title, f"{counts[0]} in {ours}", f"toulbar2: {counts[1]} in {theirs}"


def worms(folder):
    for number, (path, _) in enumerate(listed(folder, "worms"), 1):
        problem = fm.read_problem(path)
        theirs, seconds = timed(partial(fusion_moves, peer_model(problem)))
        found = fm.solve(problem, time_limit=seconds / 2)
        peak = int(subprocess.check_output([sys.executable, "-c", PEAK, path])) * 1024 / 1e6
        yield (
            f"Worms {number}, {problem.n_template} nodes: energy, and our peak memory",
            f"{found.energy:,.0f} in {duration(seconds / 2)}; {figure(peak)} MB",
            f"pylibmgm: {problem.energy(theirs):,.0f} in {duration(seconds)}",
        )


def restarted_faq(a, b, seconds):
    options, end = {"rng": np.random.default_rng(0)}, time.perf_counter() + seconds
    lowest = quadratic_assignment(a, b, options=options).fun
    while time.perf_counter() < end:
        lowest = min(lowest, quadratic_assignment(a, b, options=options | {"P0": "randomized"}).fun)
    return lowest


def qaplib(folder):
    gaps = []
    for row in csv.DictReader((folder / "qaplib/best.csv").read_text().splitlines()):
        path = folder / f"qaplib/{row['name']}.dat"
        problem = fm.read_problem(path)
        size = problem.n_scene
        a, b = np.array(path.read_text().split()[-2 * size**2 :], float).reshape(2, size, size)
        energies = fm.solve(problem, time_limit=1).energy, restarted_faq(a, b, 1)
        gaps.append(100 * (np.array(energies) / float(row["best"]) - 1))
    ours, theirs = (f"{figure(g.mean())}%; {(g <= 0).sum()}" for g in np.transpose(gaps))
    title = f"QAPLIB, 1 s each: mean above the best known; reached, of {len(gaps)}"
    yield title, ours, f"SciPy's FAQ with restarts: {theirs}"


def jointly(folder):
    """pylibmgm's answer varies from run to run, so its best of five counts."""
    for path, _ in listed(folder, "joint"):
        problems = fm.read_problem(path)
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, "joint.dd").write_bytes(lzma.decompress(path.read_bytes()))
            model = pylibmgm.io.parse_dd_file(str(Path(scratch, "joint.dd")))
        theirs = [timed(partial(pylibmgm.solver.solve_mgm, model)) for _ in range(5)]
        ours = [timed(partial(fm.solve_jointly, problems)) for _ in range(5)]
        times = compared(*([seconds for _, seconds in runs] for runs in (ours, theirs)))
        yield (
            f"{len(set().union(*problems))} graphs jointly: energy",
            f"{sum(one.energy for one in ours[0][0].values()):.2f} in {times[0]}",
            f"pylibmgm, best of 5: {min(one.evaluate() for one, _ in theirs):.2f} in {times[1]}",
        )


def edge_lengths(points, complete):
    """NaN where there is no edge: in a Delaunay triangulation, unless the graph is complete."""
    linked = np.full((len(points),) * 2, complete)
    for corners in Delaunay(points).simplices:
        linked[np.ix_(corners, corners)] = True
    np.fill_diagonal(linked, False)
    return np.where(linked, np.linalg.norm(points[:, None] - points, axis=2), np.nan)


def affinities(_):
    rng, rows = np.random.default_rng(0), np.arange(900)
    pairs = np.column_stack([rows % 30, rows // 30])
    for title, count, complete in (("1,000 Delaunay", 1000, False), ("30 complete", 30, True)):
        results = []
        for _ in range(count):
            points = rng.random((30, 2))
            copy = rng.permutation(rng.normal(points, 0.02))
            first, second = edge_lengths(points, complete), edge_lengths(copy, complete)
            gaps = (second[:, None, :, None] - first[:, None]).reshape(900, 900)
            affinity = np.nan_to_num(np.exp(-np.minimum((gaps / 0.05) ** 2, 50)))
            edges = np.argwhere(np.triu(affinity))
            lists = pairs, np.zeros(900), edges, -2 * affinity[*edges.T]
            problem = fm.Problem.from_sparse((30, 30), *lists, unassigned=0)
            ours, our_time = timed(partial(pygmtools.solve, affinity, 30, 30))
            theirs, their_time = timed(partial(fusion_moves, peer_model(problem)))
            lead = problem.energy(theirs) - problem.energy(ours.argmax(axis=1))
            results.append((lead > 1e-6, lead < -1e-6, our_time, their_time))
        wins, losses, ours, theirs = np.sum(results, axis=0)
        yield (
            f"The pygmtools drop-in, {title} graphs of 30 nodes: wins, ties apart; total time",
            f"{wins:.0f}; {duration(ours)}",
            f"pylibmgm: {losses:.0f}; {duration(theirs)} ({figure(theirs / ours)}x)",
        )


PARTS = {
    part.__name__: part for part in (optima, speed, proofs, worms, qaplib, jointly, affinities)
}


def compile_kernels():
    a, b = np.random.default_rng(0).random((2, 30, 30))
    fm.solve(fm.Problem.from_qap(a, b), budget=1e7)
    dense = np.random.default_rng(0).random((400, 400))
    for affinity in (dense, dense * (dense < 0.1)):
        pygmtools.solve(affinity, 20, 20)
    fm.solve_jointly({(0, 1): fm.Problem.from_costs(-a, {}, unassigned=0)})


def paragraphs(rows):
    command = "Written by `python scripts/solver_benchmarks.py FOLDER --write`, on one core"
    machine = setup("pylibmgm", "pytoulbar2")
    opening = f"{command}; its `--help` gives the folder's layout. {machine}"
    return [opening, table(["", "fastmatch", "Peer"], rows), METHOD, CREDITS]


def main():
    style = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=style)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="run these parts")
    choice.add_argument("--write", action="store_true", help=f"put the table in {PAGE.name}")
    arguments, rows = parser.parse_args(), []
    for name in ("graph_matching/best.csv", "qaplib/best.csv"):
        if not (arguments.folder / name).is_file():
            parser.error(f"{arguments.folder} has no {name}")
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    with threadpool_limits(1):
        compile_kernels()
        for name in arguments.only:
            for row in PARTS[name](arguments.folder):
                print(*row, sep=" | ", flush=True)
                rows.append(row)
    if arguments.write:
        rewrite_block(PAGE, "solver", paragraphs(rows))


if __name__ == "__main__":
    main()
