"""Numbers as people write them: with a decimal point or a decimal comma, in thousands or not."""

import re
from collections.abc import Sequence

import numpy as np

from fastmatch.model.inputs import Floats

OTHER_MARK = {".": ",", ",": "."}
GAPS = " '\u00a0\u2009\u202f"  # that may also stand between thousands
MISSING = {"", "-", "?", "indef", "na", "n/a", "#n/a", "nan", "none", "null"}


def _number_pattern(decimal: str) -> re.Pattern[str]:
    mark = re.escape(decimal)
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{OTHER_MARK[decimal]}{GAPS}]\d{{3}})+"
    fraction = r"\.\d*" if decimal == "." else r",\d+"  # a comma at the end separates cells
    return re.compile(rf"[-+\u2212]?(?:(?:{whole})(?:{fraction})?|{mark}\d+)(?:[eE][-+]?\d+)?")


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


def parse(cells: Sequence[str], mark: str | None, delimiter: str) -> tuple[Floats | None, int, str]:
    """The cells' values with NaN for a gap, or None if some are neither numbers nor gaps.

    With them come the position of the worst cell that is no finite number, and what ails it.
    """
    if mark is None and any(map(is_ambiguous, cells)):
        return None, *_worst_ambiguity(cells)
    mark = mark or decimal_mark(cells, delimiter) or "."
    is_valid, plain = NUMBER[mark].fullmatch, TO_PYTHON[mark]
    values = np.array([cell.translate(plain) if is_valid(cell) else "nan" for cell in cells], float)
    gaps = np.flatnonzero(~np.isfinite(values)).tolist()
    bad = next((k for k in gaps if not is_missing(cells[k])), None)
    if not gaps:
        return values, 0, ""
    cell = cells[worst := gaps[0] if bad is None else bad]
    found = f"has {cell[:40]!r}" if cell else "is empty"
    has_other_mark = is_number(cell) and OTHER_MARK[mark] in cell
    expected = f"the decimal mark {mark!r} throughout" if has_other_mark else "a finite number"
    return values if bad is None else None, worst, f"{found}; expected {expected}."


def is_ambiguous(cell: str) -> bool:
    """Whether the cell's value depends on which mark is the decimal one, as 1,234 does."""
    return AMBIGUOUS.fullmatch(cell) is not None


def decimal_mark(cells: Sequence[str], delimiter: str) -> str | None:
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


def _worst_ambiguity(cells: Sequence[str]) -> tuple[int, str]:
    """The position of the ambiguous cell that has the rarer mark, and its two readings."""
    uses = {mark: sum(mark in cell for cell in cells) for mark in OTHER_MARK}
    doubted = (k for k, cell in enumerate(cells) if is_ambiguous(cell))
    position = min(doubted, key=lambda k: uses[cells[k][-4]])
    cell, mark = cells[position], cells[position][-4]
    return position, (
        f"has {cell!r}, which may be {cell.replace(mark, '.')} (decimal='{mark}') "
        f"or {cell.replace(mark, '')} (decimal='{OTHER_MARK[mark]}'); say which."
    )
