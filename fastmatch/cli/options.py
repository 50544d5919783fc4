"""The options that `match` and `demo` share."""

import argparse
from pathlib import Path


def names(text: str) -> list[str]:
    """A comma-separated list."""
    return [name.strip() for name in text.split(",")]


def order(text: str) -> str | list[int]:
    """'sampled', or the template's rows in some order."""
    return text if text == "sampled" else [int(row) for row in names(text)]


def count(text: str) -> int:
    """A whole number, which may be written as 1e9."""
    value = float(text)
    if not value.is_integer() or value < 0:
        raise ValueError(text)
    return int(value)


def add_outputs(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print the whole result as JSON")
    add("--out", type=Path, metavar="FILE.csv", help="write the pairs")
    add("--plot", type=Path, metavar="FILE.png", help="draw the match (.png, .svg, .pdf, ...)")


def add_method(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group(
        "the paper's models",
        "With --method, every template node gets a scene node, and there is no verdict.",
    ).add_argument
    add("--method", metavar="NAME", help="complete, jt4, jt3, spdp or prl")
    add("--backend", metavar="NAME", help="auto (default), dense, pruned or numpy")
    add("--order", type=order, metavar="ROWS", help="of the template: 2,0,1,... or 'sampled'")
    add("--seed", type=count, metavar="N", help="for what is drawn at random")
    add("--covariance", type=float, metavar="VARIANCE", help="of pairs (default: the scene's)")
    add("--unary-covariance", type=float, metavar="VARIANCE", help="of nodes (segments, graphs)")
    add("--threads", type=count, metavar="N", help="at most this many (default: all cores)")
    add("--budget", type=count, metavar="N", help="stop after this many cost look-ups")
