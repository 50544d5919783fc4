"""Race fastmatch against its peers, and write the tables and the plot of docs/performance.md.

Needs Linux, an idle machine, and:
pip install "fastmatch[all]" astroalign kiss-matcher opencv-python-headless pycpd pygmtools
pip install pylibmgm pytoulbar2 rustworkx
"""

import argparse
import multiprocessing
import os
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import numpy as np
import reports
from contests import CONTESTS

PACKAGES = ("pytoulbar2", "pylibmgm", "pygmtools", "astroalign", "rustworkx")
PACKAGES += ("opencv-python-headless", "kiss-matcher", "pycpd")
IMAGE = "images/time-against-size.png"
RELIABLE = 0.9
SLACK = 0.02
"""Accuracies that differ by no more than this count as equal."""


class Result(NamedTuple):
    seconds: float
    megabytes: float
    accuracy: float


def timed(run, arguments):
    """The result, and the best time of up to five calls that fit in 50 ms."""
    times = []
    while len(times) < 5 and sum(times) < 0.05:
        start = perf_counter()
        result = run(*arguments)
        times.append(perf_counter() - start)
    return result, min(times)


def peak_megabytes():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1000


def measure(key, name, cases, seed):
    """One entrant's Result at each size, smallest first, so that the peak is that size's own."""
    contest, results = CONTESTS[key], {}
    entrant = contest.entrants[name]
    for size in (size for size in cases if size <= entrant.largest):
        times, scores = [], []
        for number in range(cases[size]):
            instance = contest.draw(size, np.random.default_rng([seed, size, number]))
            arguments = entrant.prepare(instance.template, instance.scene)
            if not results and not times:
                entrant.run(*arguments)  # imports
            assignment, seconds = timed(entrant.run, arguments)
            times.append(seconds)
            scores.append(contest.score(instance, assignment))
        results[size] = Result(np.median(times), peak_megabytes(), np.mean(scores))
    return results


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def race(key, quick, seed):
    """Every entrant's results, by name and size."""
    cases = CONTESTS[key].cases
    cases = dict.fromkeys(list(cases)[:2], 1) if quick else cases
    results = {}
    for name in CONTESTS[key].entrants:
        print(f"{key}: {name}", file=sys.stderr, flush=True)
        if (
            name == "fastmatch"
        ):  # fill the kernel cache, or compiling would count as time and memory
            in_new_process(measure, key, name, cases, seed)
        results[name] = in_new_process(measure, key, name, cases, seed)
    return results


def cell(result, ours, is_peer):
    """Bold is where a peer beats fastmatch."""
    if result is None:
        return "not run"
    time = reports.duration(result.seconds)
    if result is not ours:
        time += f" ({reports.figure(result.seconds / ours.seconds)}x)"
    parts = {
        time: result.seconds < ours.seconds and result.accuracy >= ours.accuracy - SLACK,
        f"{result.megabytes:,.0f} MB": result.megabytes < ours.megabytes,
        f"{result.accuracy:.2f}": result.accuracy > ours.accuracy + SLACK,
    }
    return "<br>".join(f"**{text}**" if wins and is_peer else text for text, wins in parts.items())


def section(key, results, quick):
    contest, ours = CONTESTS[key], results["fastmatch"]
    header = ["", *(f"S = {size:,} (n = {1 if quick else contest.cases[size]})" for size in ours)]
    rows = [
        [name, *(cell(row.get(size), ours[size], "fastmatch" not in name) for size in ours)]
        for name, row in results.items()
    ]
    return [f"### {contest.title}", contest.about, reports.table(header, rows)]


def draw_line(ax, name, results, colour):
    sizes, (seconds, _, accuracy) = np.array(list(results)), np.transpose(list(results.values()))
    ours = "fastmatch" in name
    style = {"color": "black" if ours else colour, "linewidth": 2.2 if ours else 1.3}
    ax.loglog(sizes, seconds, "--" if "told" in name else "-", label=name, **style)
    faces = [style["color"] if value >= RELIABLE else "white" for value in accuracy]
    ax.scatter(sizes, seconds, 28, faces, edgecolors=style["color"], zorder=3)


def draw(all_results, path):
    from matplotlib.figure import Figure

    names = list(dict.fromkeys(name for results in all_results.values() for name in results))
    figure = Figure((13, 11.5), layout="constrained")
    for number, (key, results) in enumerate(all_results.items(), 1):
        ax = figure.add_subplot(3, 4, number)
        for name, row in results.items():
            draw_line(ax, name, row, f"C{names.index(name)}")
        ax.legend(
            fontsize=7, ncols=2, loc="upper center", bbox_to_anchor=(0.5, -0.2), frameon=False
        )
        sizes = list(results["fastmatch"])
        ax.set_xticks(sizes, [f"{size:,}" for size in sizes])
        ax.set_xticks([], minor=True)
        ax.set_title(CONTESTS[key].title, fontsize=10)
        ax.set(xlabel="Size of the scene, S", ylabel="Seconds")
        ax.grid(alpha=0.3)
    figure.text(0.55, 0.17, f"Hollow points have an accuracy under {RELIABLE}.")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=reports.PAGE, help="the page to rewrite")
    parser.add_argument("--quick", action="store_true", help="one instance at two small sizes")
    parser.add_argument("--only", nargs="+", choices=CONTESTS, default=CONTESTS, help="these jobs")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if arguments.out == reports.PAGE and (arguments.quick or arguments.only is not CONTESTS):
        parser.error("a partial race does not belong in the manual; give --out")
    setup = reports.setup(*PACKAGES)
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    results = {key: race(key, arguments.quick, arguments.seed) for key in arguments.only}
    paragraphs = [
        f"Written by `python scripts/race.py --seed {arguments.seed}`, on one core. {setup}",
        f"![Time against the size of the scene]({IMAGE})",
        "A cell gives the median time over n instances, with its ratio to fastmatch's; the peak "
        "memory of the whole process, imports and instance included; and the fraction right. "
        "Times include building each solver's input. Peers are told the noise, and fastmatch is "
        "not unless it says so. **Bold** marks our losses: a peer that is faster and as accurate, "
        "takes less memory, or is more accurate. A peer is not run where it would take too long.",
        *(part for key, each in results.items() for part in section(key, each, arguments.quick)),
    ]
    reports.rewrite_block(arguments.out, "race", paragraphs)
    draw(results, arguments.out.parent / IMAGE)


if __name__ == "__main__":
    main()
