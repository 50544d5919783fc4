"""Numbers as people write them: with a decimal point or a decimal comma, in thousands or not."""

import math
import re
from collections.abc import Sequence

OTHER_MARK = {".": ",", ",": "."}
GAPS = " '\u00a0\u2009\u202f"  # that may also stand between thousands
MISSING = {"", "-", "?", "na", "n/a", "#n/a", "nan", "none", "null"}


def _number_pattern(decimal: str) -> re.Pattern[str]:
    mark = re.escape(decimal)
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{OTHER_MARK[decimal]}{GAPS}]\d{{3}})+"
    return re.compile(rf"[-+\u2212]?(?:(?:{whole})(?:{mark}\d*)?|{mark}\d+)(?:[eE][-+]?\d+)?")


NUMBER = {mark: _number_pattern(mark) for mark in OTHER_MARK}
AMBIGUOUS = re.compile(r"[-+\u2212]?[1-9]\d{0,2}[.,]\d{3}")
TO_PYTHON = {
    mark: str.maketrans(mark + "\u2212", ".-", other + GAPS) for mark, other in OTHER_MARK.items()
}


def is_number(cell: str) -> bool:
    """Whether the cell is a number with either decimal mark."""
    return bool(NUMBER["."].fullmatch(cell) or NUMBER[","].fullmatch(cell))


def is_missing(cell: str) -> bool:
    """Whether the cell says that there is no value."""
    return cell.lower() in MISSING


def to_float(cell: str, decimal: str) -> float:
    """The cell's value, or NaN if it is no number with that decimal mark."""
    is_valid = NUMBER[decimal].fullmatch(cell)
    return float(cell.translate(TO_PYTHON[decimal])) if is_valid else math.nan


def from_comma(cell: str) -> float:
    """The value of a plain number with a decimal comma, or NaN if it has a point."""
    return math.nan if "." in cell else float(cell.replace(",", "."))


def is_ambiguous(cell: str) -> bool:
    """Whether the cell's value depends on which mark is the decimal one, as 1,234 does."""
    return AMBIGUOUS.fullmatch(cell) is not None


def decimal_mark(cells: Sequence[str], delimiter: str | None) -> str | None:
    """The decimal mark of these cells; None if the value of one of them stays in doubt."""
    marked = [cell for cell in cells if "," in cell or "." in cell]
    doubted = {cell[-4] for cell in marked if is_ambiguous(cell)}
    if proof := next((cell for cell in marked if not is_ambiguous(cell) and is_number(cell)), ""):
        mark = "." if NUMBER["."].fullmatch(proof) else ","
        thousands = OTHER_MARK[mark]
        has_thousands = any(thousands in cell and mark in cell for cell in marked)
        return mark if has_thousands or thousands not in doubted else None
    if delimiter != ";":
        return None if "," in doubted else "."
    # Semicolons come from countries where either mark may be meant, but a comma that is in every
    # cell is a fixed number of decimals.
    if doubted == {","} and len(marked) == len(cells):
        return ","
    return None if doubted else "."


def worst_ambiguity(cells: Sequence[str]) -> tuple[int, str]:
    """The position of the ambiguous cell that has the rarer mark, and its two readings."""
    uses = {mark: sum(mark in cell for cell in cells) for mark in OTHER_MARK}
    doubted = (k for k, cell in enumerate(cells) if is_ambiguous(cell))
    position = min(doubted, key=lambda k: uses[cells[k][-4]])
    cell, mark = cells[position], cells[position][-4]
    return position, (
        f"{cell!r} may be {cell.replace(mark, '.')} (--decimal '{mark}') "
        f"or {cell.replace(mark, '')} (--decimal '{OTHER_MARK[mark]}'); say which."
    )
