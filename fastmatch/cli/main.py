"""The entry point: parse the arguments, run one command, and turn bad input into one line."""

import argparse
import atexit
import gc
import io
import os
import sys
import traceback
from collections.abc import Sequence
from typing import NoReturn

from fastmatch import __version__
from fastmatch.cli import demo, match, paper, solve, sweep
from fastmatch.cli.options import with_flags

COMMANDS = (match, solve, demo, sweep, paper)
BAD_INPUT = 2
OWN_FAULT = 70
INTERRUPTED = 130
PIPE_CLOSED = 141
EXAMPLES = """\
examples:
  fastmatch demo
  fastmatch match plot.csv forest.csv --out pairs.csv --plot match.png
  fastmatch solve car1.dd
  fastmatch match --help
"""


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(BAD_INPUT, f"{self.prog}: {message} (see {self.prog} --help)\n")


def build_parser() -> argparse.ArgumentParser:
    parser = Parser(
        prog="fastmatch",
        description="Find a template of points, segments or graph nodes in a cluttered scene.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"fastmatch {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in COMMANDS:
        command.add_parser(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    arguments = build_parser().parse_args(argv)
    if argv is None:
        _prepare_process()
    try:
        status: int = arguments.run(arguments)
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # as under `| head`; Python would complain again when it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except (ValueError, OSError, ImportError, MemoryError) as error:
        print(f"fastmatch: {with_flags(_one_line(error), arguments)}", file=sys.stderr)
        return BAD_INPUT
    except Exception:  # Python's own status, 1, would pass for "not found"
        traceback.print_exc()
        return OWN_FAULT


def _prepare_process() -> None:
    """Settings for a process that runs this one command."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Collecting among Numba's modules, as they load and again at exit, is a third of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def _one_line(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}."
    return " ".join(str(error).splitlines()) or type(error).__name__
