"""The options that several commands share, and the types of their values."""

import argparse
import math
import re
from pathlib import Path

from fastmatch.cli.saving import resolved
from fastmatch.extras import require

#: A keyword argument in a message of the library: scale=True, model="affine", scale=(1, 2).
KEYWORD = re.compile(
    r"""`?(?<![\w/'"=.-])([a-z_]+)=(\([^()]*\)|\[[^][]*\]|'[^']*'|"[^"]*"|[\w.+-]*\w)`?"""
    r"|`?(?<![\w/'.-])([a-z]+(?:_[a-z]+)+)(?![\w'/]|\.\w)`?"
)


def with_flags(message: str, arguments: argparse.Namespace | None = None) -> str:
    """The library's advice, as spelled by the command of these arguments, or else by `match`."""
    from fastmatch.cli.main import build_parser

    options = vars(arguments or build_parser().parse_args(["match", "", ""]))

    def respell(found: re.Match[str]) -> str:
        name, value = found[1] or found[3], found[2]
        flag = "--" + name.replace("_", "-")
        if name not in options or name in ("template", "scene"):
            return found[0]
        if value in (None, "True"):
            return flag
        if value in ("None", "False"):
            return f"leaving out {flag}"
        if value[0] == "(":
            return f"{flag}{'-range' * (name == 'scale')} {value[1:-1].replace(',', '')}"
        text = ",".join(re.findall(r"'([^']*)'", value)) or value.strip('"')
        is_word = re.fullmatch(r"[-+.,\w]*\w", text)
        return f"{flag} {text if is_word else repr(text)}"

    return KEYWORD.sub(respell, message)


def names(text: str) -> list[str]:
    """A comma-separated list."""
    return [name.strip() for name in text.split(",")]


def order(text: str) -> str | list[int]:
    """'sampled', or the template's rows in some order."""
    try:
        return text if text == "sampled" else [int(row) for row in names(text)]
    except ValueError:
        raise _expected("rows such as 2,0,1, or 'sampled'", text) from None


def _expected(what: str, text: str) -> argparse.ArgumentTypeError:
    """argparse prints the message of this error, and drops that of a ValueError."""
    return argparse.ArgumentTypeError(f"expected {what}, not {text!r}")


def _number(text: str) -> float:
    """NaN, which is in no range, for what is not a number."""
    try:
        return float(text)
    except ValueError:
        return math.nan


def count(text: str) -> int:
    """A whole number, which may be written as 1e9."""
    value = _number(text)
    if not value.is_integer() or value < 0:
        raise _expected("a whole number, 0 or more", text)
    return int(value)


def size(text: str) -> float:
    """A length or a ratio, whose powers must neither overflow nor vanish."""
    value = _number(text)
    if value not in (0, math.inf) and not 1e-50 < abs(value) < 1e50:
        raise _expected("0, or a number between 1e-50 and 1e50", text)
    return value


def noise(text: str) -> float | dict[str, float]:
    """One standard deviation, or one for each of some attributes, as in length=0.1,angle=2."""
    if "=" not in text:
        return size(text)
    pairs = [pair.rsplit("=", 1) for pair in names(text)]
    if any(len(pair) < 2 for pair in pairs):
        raise _expected("one number, or a list such as length=0.1,angle=2", text)
    return {name: size(value) for name, value in pairs}


def check_outputs(table: Path | None, picture: Path | None) -> None:
    """Fail before the work, rather than lose its result."""
    for path in filter(None, (table, picture)):
        if resolved(path).is_dir() or not path.parent.is_dir():
            raise ValueError(f"cannot write {path}: expected a file in a folder that exists.")
    if table and picture and resolved(table) == resolved(picture):
        raise ValueError(f"--out and --plot are both {table}; expected two files.")
    if picture:
        formats = require("matplotlib.figure", "plot").Figure().canvas.get_supported_filetypes()
        if picture.suffix[1:].lower() not in formats:
            raise ValueError(f"--plot {picture}: expected a name such as match.png or .svg.")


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
    add("--covariance", type=size, metavar="VARIANCE", help="of pairs (default: the scene's)")
    add("--unary-covariance", type=size, metavar="VARIANCE", help="of nodes (segments, graphs)")
    add("--missing-cost", type=float, metavar="COST", help="graphs: of an edge with no partner")
    add("--threads", type=count, metavar="N", help="at most this many (default: all cores)")
    add("--budget", type=count, metavar="N", help="stop after this many cost look-ups")
