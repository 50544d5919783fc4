"""Measure fastmatch on public data sets, and write that table of docs/performance.md."""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import numpy as np
import public_data as data
import reports
from contests import LABELS, embeds, matched

import fastmatch as fm
from fastmatch.generators import Instance


class Job(NamedTuple):
    title: str
    call: str
    instances: Callable
    count: int
    score: Callable = Instance.accuracy


def solved(method):
    return lambda *sides: fm.solve(fm.Problem.from_points(*sides), method).assignment


def house(call, gaps):
    return [
        Job(f"House, {gap} frames apart", call, partial(data.house, gap=gap), 20) for gap in gaps
    ]


CALLS = {
    'solve(problem, "jt4")': solved("jt4"),
    "solve(problem)": solved("complete"),
    "match_points": matched("match_points"),
    "match_points(scale=True)": matched("match_points", scale=True),
    "match_segments": matched("match_segments"),
    "match_segments(scale=True)": matched("match_segments", scale=True),
    "match_graphs": matched("match_graphs", **LABELS),
}
RIGID_SCENES = ("building_rotation", "outdoor_rotation", "outdoor_light")
JOBS = [
    *house('solve(problem, "jt4")', (10, 50, 90)),
    *house("solve(problem)", (50, 70, 90)),
    *house("match_points", (10, 30, 50)),
    Job("Camera frames in the star catalogue", "match_points(scale=True)", data.star_frames, 8),
    Job("M44 in 1975 and in 1910", "match_points(scale=True)", data.m44, 1),
    Job("Ubiquitin, crystal in NMR models", "match_points", data.ubiquitin, 20),
    Job("Simulated plots in the longleaf map", "match_points", data.tree_plots, 40),
    Job("Plots absent from the bei map", "match_points", data.absent_tree_plots, 150),
    Job(
        "Segments in photographs",
        "match_segments",
        partial(data.photographs, scenes=RIGID_SCENES),
        18,
    ),
    Job(
        "Segments in the boat photographs",
        "match_segments(scale=True)",
        partial(data.photographs, scenes=["boat"]),
        6,
    ),
    Job("Fragments in all the molecules", "match_graphs", data.fragments, 20, embeds),
]


def measure(job, folder, count, seed):
    """One row of the table."""
    instances = list(islice(job.instances(folder, np.random.default_rng(seed)), count))
    run, scores, times = CALLS[job.call], [], []
    run(instances[0].template, instances[0].scene)  # loads the kernels
    for instance in instances:
        start = perf_counter()
        assignment = run(instance.template, instance.scene)
        times.append(perf_counter() - start)
        scores.append(job.score(instance, assignment))
    accuracies = f"{np.mean(scores):.3f}", f"{min(scores):.2f}"
    return [
        job.title,
        f"`{job.call}`",
        len(scores),
        *accuracies,
        reports.duration(np.median(times)),
    ]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog=f"the folder's files and their columns:\n{data.LAYOUT}\n" + "\n".join(data.CREDITS),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("folder", type=Path, help="the data, laid out as below")
    parser.add_argument("--out", type=Path, default=reports.PAGE, help="the page to rewrite")
    parser.add_argument("--quick", action="store_true", help="one instance of each job")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if arguments.quick and arguments.out == reports.PAGE:
        parser.error("a quick run does not belong in the manual; give --out")
    rows = []
    for job in JOBS:
        count = 1 if arguments.quick else job.count
        try:
            rows.append(measure(job, arguments.folder, count, arguments.seed))
        except FileNotFoundError as error:
            rows.append([job.title, f"`{job.call}`", 0, "no data", "", ""])
            print(f"{error.filename} is missing; see --help.", file=sys.stderr)
        print(*rows[-1], sep="  ", flush=True)
    if not any(row[2] for row in rows):
        parser.error(f"{arguments.folder} holds none of the data")
    paragraphs = [
        f"Written by `python scripts/real_data.py FOLDER --seed {arguments.seed}`; its `--help` "
        f"gives the folder's layout. {reports.setup()}",
        "Accuracy is the fraction right among the template nodes that the scene holds. For absent "
        "plots it is the fraction left unmatched, and for fragments any exact embedding is right.",
        reports.table(["Data", "Call", "Instances", "Mean accuracy", "Worst", "Median time"], rows),
        "The data is not part of fastmatch, and keeps its makers' terms:",
        "\n".join(f"- {credit}" for credit in data.CREDITS),
    ]
    reports.rewrite_block(arguments.out, "real-data", paragraphs)


if __name__ == "__main__":
    main()
