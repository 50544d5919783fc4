"""`fastmatch demo`: plant a few segments among others, as in the paper's Fig. 2, and find them."""

import argparse
from string import ascii_uppercase
from typing import Any

from fastmatch.cli.options import add_method, add_outputs, check_outputs, count, size

EXAMPLES = """\
examples:
  fastmatch demo
  fastmatch demo --plot demo.png
  fastmatch demo --method jt4 --jitter 8 --seed 3
"""
HEIGHT, WIDTH = 19, 38  # of each sketch, in characters, which are twice as tall as wide


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "demo",
        help="plant a template in a random scene, and find it",
        usage="%(prog)s [options]",
        description="Hide a turned and jittered template of segments in a scene, and find it.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument_group("what is planted").add_argument
    add("--n-template", type=count, default=10, metavar="N", help="segments (default: 10)")
    add("--n-scene", type=count, default=20, metavar="N", help="segments (default: 20)")
    add("--jitter", type=size, default=2, metavar="STD", help="in a scene of 1000 (default: 2)")
    add_outputs(parser)
    add_method(parser)
    parser.set_defaults(run=run, seed=0)


def run(arguments: argparse.Namespace) -> int:
    from fastmatch.cli import report, search
    from fastmatch.cli.nodes import LoadedSide
    from fastmatch.generators import planted_segments

    check_outputs(arguments.out, arguments.plot)
    counts = arguments.n_template, arguments.n_scene
    planted = planted_segments(*counts, arguments.jitter, rng=arguments.seed)
    letters = list(ascii_uppercase[: counts[0]]) if counts[0] <= len(ascii_uppercase) else None
    source = f"the scene, moved and jittered by {arguments.jitter:g}"
    template = LoadedSide("segments", planted.template, source, letters)
    scene = LoadedSide("segments", planted.scene, f"seed {arguments.seed}")
    options = vars(arguments) | ({} if arguments.method else {"seed": None})
    result = search.find(template, scene, options)
    if not arguments.json:
        _print_sketches(planted.template, planted.scene, result.assignment.tolist())
    status = report.deliver(template, scene, result, arguments)
    if not arguments.json:
        n_right = (result.assignment == planted.truth).sum()
        print(f"\n{n_right} of {counts[0]} segments were matched to the one they were copied from.")
    return status


def _print_sketches(template: Any, scene: Any, assignment: list[int]) -> None:
    """Both sides in characters: a template segment and its partner share a letter."""
    letters = [ascii_uppercase[row % len(ascii_uppercase)] for row in range(len(template))]
    partners = dict(zip(assignment, letters, strict=True))
    marks = [partners.get(row, ".") for row in range(len(scene))]
    print(f"{'template':^{WIDTH}} | {'scene':^{WIDTH}}".rstrip())
    for left, right in zip(_sketch(template, letters), _sketch(scene, marks), strict=True):
        print(f"{left} | {right}".rstrip())
    print()


def _sketch(segments: Any, marks: list[str]) -> list[str]:
    import numpy as np

    low, high = segments.min(axis=(0, 1)), segments.max(axis=(0, 1))
    cells = (0.5 + (segments - (low + high) / 2) / (high - low).max()) * [WIDTH - 1, HEIGHT - 1]
    canvas = np.full((HEIGHT, WIDTH), " ")
    for row in np.argsort(marks):  # the dots of the clutter come first, and letters cover them
        start, end = cells[row]
        n_steps = int(abs(end - start).max()) + 2
        x, y = np.linspace(start, end, n_steps).round().astype(int).T
        canvas[y, x] = marks[row]
    return ["".join(line) for line in canvas[::-1]]
