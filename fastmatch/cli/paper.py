"""`fastmatch paper`: the paper's four experiments and their figures."""

import argparse
from typing import Any

from fastmatch.cli.saving import replacing
from fastmatch.cli.sweep import add_run_options
from fastmatch.extras import require


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "paper",
        help="reproduce the figures of Caelli and Caetano (2005)",
        description="Run the experiments of Figs. 3a, 3b, 4a and 4b, and draw them as PNG files. "
        "The same command resumes, or adds runs.",
        epilog="example: fastmatch paper --out figures --runs 100",
    )
    add_run_options(parser)
    parser.add_argument(
        "--runs", type=int, default=1000, metavar="N", help="runs a setting (default: 1000)"
    )
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    from fastmatch.sweep import load, paper
    from fastmatch.sweep.runner import run_all

    require("matplotlib", "sweep")
    out = arguments.out
    specs = {out / name: paper.spec(name, arguments.runs) for name in paper.EXPERIMENTS}
    print(f"{out}: {run_all(specs, arguments.workers, arguments.scheduler)}")
    rows = load(out)
    for name in paper.EXPERIMENTS:
        with replacing(out / f"{name}.png") as draft:
            paper.draw(name, rows, draft)
        print(out / f"{name}.png")
    return 0
