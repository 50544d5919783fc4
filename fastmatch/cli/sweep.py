"""`fastmatch sweep`: run a spec, and print its summary."""

import argparse
import sys
import warnings
from pathlib import Path
from typing import Any

from fastmatch.cli.options import check_outputs
from fastmatch.cli.saving import replacing, resolved
from fastmatch.extras import require

SUMMARY_ROWS = 200_000
"""A larger sweep is not loaded unless asked for, so that the command's memory stays flat."""
EXAMPLES = """\
a spec:
  generator = "points"        # or segments, graph; or trial = "my_module:my_function"
  methods = ["jt4", "complete", "match"]
  runs = 1000

  [grid]
  n_template = 10
  n_scene = [20, 50, 100]
  noise = [1, 2, 4]

examples:
  fastmatch sweep spec.toml --out results --plot accuracy.png
  fastmatch sweep spec.toml --out results --scheduler tcp://127.0.0.1:8786
"""


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "sweep",
        help="run trials over a grid of parameters",
        description="Run the trials of a TOML spec. The same command resumes or extends a sweep.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("spec", type=Path, metavar="SPEC.toml", help="what to run")
    add_run_options(parser)
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw the means into this image")
    parser.set_defaults(run=run)


def add_run_options(parser: argparse.ArgumentParser) -> None:
    """Where results go and where trials run, for every command that sweeps."""
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="the results' folder"
    )
    engines = parser.add_mutually_exclusive_group()
    engines.add_argument("--workers", type=int, metavar="N", help="processes (default: all cores)")
    engines.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask scheduler")


def run(arguments: argparse.Namespace) -> int:
    from fastmatch import sweep
    from fastmatch.sweep.spec import as_spec

    folder = resolved(arguments.out)
    if arguments.plot and resolved(arguments.plot.parent) == folder:
        arguments.out.mkdir(parents=True, exist_ok=True)
    require("matplotlib" if arguments.plot else "pandas", "sweep")
    check_outputs(None, arguments.plot)
    spec, out = as_spec(arguments.spec), arguments.out
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: print(message, file=sys.stderr)
        report = sweep.run(spec, out, workers=arguments.workers, scheduler=arguments.scheduler)
    print(f"{out}: {report}")
    if report.rows > SUMMARY_ROWS and not arguments.plot:
        print(f"For the means: fastmatch.sweep.summary({str(out)!r})")
        return 0
    rows = sweep.load(out)
    print(_table(rows))
    for message, count in rows["error"].value_counts().head(3).items():
        print(f"{count:,} x {message}")
    if arguments.plot:
        figure = require("matplotlib.figure", "sweep").Figure((9, 5), layout="constrained")
        sweep.plot(rows, ax=figure.subplots())
        with replacing(arguments.plot) as draft:
            figure.savefig(draft)
    return 0


def _table(rows: Any) -> str:
    """The parameters that vary, and the means; intervals only for the main result."""
    from fastmatch.sweep import summary

    table = summary(rows)
    parameters = table.columns[: rows.columns.get_loc("run")]
    constant = [name for name in parameters if len(set(map(repr, table[name]))) == 1]
    bounds = [name for name in table.columns[len(parameters) :] if name.endswith(("_low", "_high"))]
    shown = table.drop(columns=constant + bounds[2:])
    return shown.to_string(index=False, max_rows=60, float_format="{:.4g}".format)
