"""`fastmatch match`: its options, and the way from two files to a report."""

import argparse
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fastmatch.cli.options import add_method, add_outputs, check_outputs, names, noise, size

DESCRIPTION = """\
Find TEMPLATE in SCENE. Both are tables of points or segments (CSV, Excel, Parquet, FITS,
PDB, PLY, GeoJSON, .npy, ...), or both are graphs (GraphML or edge lists). The scene may
be a catalogue of right ascension and declination. No option is required.
"""
EXAMPLES = """\
examples:
  fastmatch match plot.csv forest.csv --out pairs.csv --plot match.png
  fastmatch match frame.csv catalogue.csv --scale --scene-columns xi,eta --scene-id hr
  fastmatch match plot.csv forest.csv --features diameter,species --known T1=4711
  fastmatch match part.graphml whole.graphml --node-attrs element --edge-attrs bond
  fastmatch match template.csv scene.csv --method jt4 --json

exit status: 0 found, 1 not found, 2 bad input
"""
PER_FILE: dict[str, tuple[Callable[[str], Any], str, str]] = {
    "columns": (names, "A,B", "the coordinates: x,y or x,y,z or x1,y1,x2,y2"),
    "id": (str, "COLUMN", "what the output and --known call each row"),
    "features": (names, "A,B", "what else is known of each row: noisy numbers, or text labels"),
    "labels": (names, "A,B", "features that must be equal even if they are numbers"),
    "sheet": (str, "NAME", "the sheet, layer or extension, where several hold coordinates"),
    "encoding": (str, "NAME", "of the text, if it is not UTF-8: cp1252, utf-16, ..."),
    "decimal": (str, "MARK", "'.' or ',', where a number such as 1,234 leaves it open"),
}


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "match",
        help="find a template file in a scene file",
        usage="%(prog)s TEMPLATE SCENE [options]",
        description=DESCRIPTION,
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("template", type=Path, metavar="TEMPLATE", help="what to look for")
    parser.add_argument("scene", type=Path, metavar="SCENE", help="where to look")
    add_outputs(parser)
    _add_matching(parser)
    _add_reading(parser)
    add_method(parser)
    parser.set_defaults(run=run)


def _add_matching(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("matching").add_argument
    add("--noise", type=noise, metavar="STD", help="in the scene's units (default: estimated)")
    add("--scale", action="store_true", default=None, help="the scale is unknown")
    add("--scale-range", type=size, nargs=2, metavar=("LOW", "HIGH"), help="scene per template")
    add("--reflection", action="store_true", default=None, help="allow a mirror image")
    add("--model", metavar="NAME", help="rigid (default), affine, projective or smooth")
    add("--max-missing", type=size, metavar="SHARE", help="of the template that may lack partners")
    add("--max-shift", type=size, metavar="LENGTH", help="the template's centre moves at most this")
    add("--max-angle", type=size, metavar="DEGREES", help="the template turns at most this")
    add("--candidates", type=Path, metavar="FILE.csv", help="putative pairs: template,scene")
    add("--known", nargs="+", action="extend", metavar="T=S", help="pairs, by id or row from 0")
    add("--all-occurrences", action="store_true", default=None, help="list every occurrence")
    add("--time-limit", type=float, metavar="SECONDS", help="stop searching after this long")
    add("--node-attrs", type=names, metavar="A,B", help="graphs: node attributes to compare")
    add("--edge-attrs", type=names, metavar="A,B", help="graphs: edge attributes to compare")
    add("--induced", action="store_true", default=None, help="graphs: extra scene edges count")
    add("--exact", action="store_true", default=None, help="graphs: accept only an exact copy")


def _add_reading(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group(
        "reading tables",
        "Columns go by name, or by number from 1. Those from --columns on also come for one\n"
        "file alone, as in --template-columns and --scene-id.",
    ).add_argument
    kinds = ("points", "segments", "graphs")
    add("--kind", choices=kinds, help="what the rows are, if no header says (graphs: edges)")
    add("--directed", action="store_true", help="the edges of an edge list have a direction")
    for name, (convert, metavar, text) in PER_FILE.items():
        choices = (".", ",") if name == "decimal" else None
        add(f"--{name}", type=convert, choices=choices, metavar=metavar, help=text)
        for side in ("template", "scene"):
            add(f"--{side}-{name}", type=convert, choices=choices, help=argparse.SUPPRESS)


def run(arguments: argparse.Namespace) -> int:
    from fastmatch.cli import report, search
    from fastmatch.cli.nodes import read_nodes

    _check_inputs_are_safe(arguments)
    check_outputs(arguments.out, arguments.plot)
    template, scene = (
        read_nodes(getattr(arguments, side), kind=arguments.kind, **_own(arguments, side))
        for side in ("template", "scene")
    )
    template = template.in_units_of(scene)
    result = search.find(template, scene, vars(arguments))
    return report.deliver(template, scene, result, arguments)


def _own(arguments: argparse.Namespace, side: str) -> dict[str, Any]:
    """One file's options: its own, or else those given for both."""
    given = vars(arguments)
    own = {name: given[f"{side}_{name}"] or given[name] for name in PER_FILE}
    return own | {"directed": arguments.directed}


def _check_inputs_are_safe(arguments: argparse.Namespace) -> None:
    for output in filter(None, (arguments.out, arguments.plot)):
        for source in filter(None, (arguments.template, arguments.scene, arguments.candidates)):
            if output.exists() and os.path.samefile(output, source):
                raise ValueError(f"{output} is an input file; write the result elsewhere.")
