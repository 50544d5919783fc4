"""The result as a summary, as JSON, as a CSV file of pairs and as a picture."""

import argparse
import csv
import dataclasses
import json
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

import fastmatch as fm
from fastmatch.cli.nodes import LoadedSide
from fastmatch.cli.options import with_flags
from fastmatch.cli.saving import replacing

Result: TypeAlias = "fm.Match | fm.Solution"

N_LISTED = 50
FORMULA = re.compile(r"(?!-\d+(\.\d+)?\Z)\s*[-+=@\t\r]")
"""How a cell starts that a spreadsheet would run."""


def deliver(
    template: LoadedSide, scene: LoadedSide, result: Result, arguments: argparse.Namespace
) -> int:
    """Write what the arguments ask for, then print, which may be cut off; the exit status."""
    if arguments.out:
        every = getattr(arguments, "all_occurrences", False)
        write_pairs(arguments.out, template, scene, result, numbered=bool(every))
    if arguments.plot:
        from fastmatch import plot

        with replacing(arguments.plot) as draft:
            plot.figure(template.values, scene.values, result).savefig(draft, dpi=130)
    if arguments.json:
        print(json.dumps(_plain(template, scene, result)))
    else:
        print("\n".join(summary(template, scene, result)))
        if template.kind == "graphs" and not (arguments.node_attrs or arguments.edge_attrs):
            print(
                "\nOnly the structure was compared; --node-attrs and --edge-attrs add attributes."
            )
    return 0 if _is_found(result) else 1


def _is_found(result: Result) -> bool:
    return result.found if isinstance(result, fm.Match) else bool((result.assignment >= 0).all())


def _pairs(
    template: LoadedSide, scene: LoadedSide, assignment: Sequence[int]
) -> list[tuple[Any, Any]]:
    """A pair for each template node, with None where it has no partner."""
    return [
        (template.name(row), scene.name(partner) if partner >= 0 else None)
        for row, partner in enumerate(assignment)
    ]


def summary(template: LoadedSide, scene: LoadedSide, result: Result) -> Iterator[str]:
    """What was read, the verdict, and the pairs."""
    yield f"Template: {template}"
    yield f"Scene:    {scene}"
    yield from _verdict(result) if isinstance(result, fm.Match) else _optimum(result)
    if not _is_found(result):
        return
    pairs = _pairs(template, scene, result.assignment[:N_LISTED].tolist())
    titles = ["template" + " row" * (template.ids is None), "scene" + " row" * (scene.ids is None)]
    rows = [titles, *([_shown(name) for name in pair] for pair in pairs)]
    width = max(len(row[0]) for row in rows)
    yield ""
    yield from (f"{node:<{width}}  {partner}" for node, partner in rows)
    if n_more := len(result.assignment) - len(pairs):
        yield f"... and {n_more} more; --out and --json give them all."


def _shown(name: object) -> str:
    if name is None:
        return "-"
    return str(name) if str(name).isprintable() else repr(name)


def _verdict(match: "fm.Match") -> Iterator[str]:
    if not match.found:
        yield f"Not found. {with_flags(match.reason)}"
        return
    yield (
        f"Found {(match.assignment >= 0).sum()} of {len(match.assignment)}: "
        f"rmsd {match.rmsd:.3g}, noise {match.noise:.3g}, false alarms {match.false_alarms:.2g}."
    )
    if match.transform:
        yield repr(match.transform)
    if match.ambiguous:
        yield "Ambiguous: another placement fits about as well."
    if match.alternatives:
        yield f"Other placements: {len(match.alternatives)}, which --json lists."
    if not match.finished:
        yield "The search was cut short, so there may be other placements, or a better one."


def _optimum(solution: "fm.Solution") -> Iterator[str]:
    if not _is_found(solution):
        yield "Not found. No assignment has a finite energy."
        return
    proof = "proven optimal" if solution.optimal else "not proven optimal"
    if not solution.optimal and math.isfinite(solution.lower_bound):
        proof += f" (lower bound {solution.lower_bound:.6g})"
    yield f"{solution.method} ({solution.backend}): energy {solution.energy:.6g}, {proof}."


def _plain(template: LoadedSide, scene: LoadedSide, result: Result) -> dict[str, Any]:
    if isinstance(result, fm.Match):
        plain: dict[str, Any] = json.loads(result.to_json())
    else:
        plain = {"found": _is_found(result)} | plain_solution(result)
    for placement in (plain, *plain.get("alternatives", ())):
        pairs = _pairs(template, scene, placement["assignment"])
        placement["mapping"] = [pair for pair in pairs if pair[1] is not None]
    return plain | {"columns": {"template": template.columns, "scene": scene.columns}}


def plain_solution(solution: "fm.Solution") -> dict[str, Any]:
    fields = (field.name for field in dataclasses.fields(solution))
    return {name: plain_value(getattr(solution, name)) for name in fields if name != "beliefs"}


def plain_value(value: Any) -> Any:
    """Strict JSON has no infinity."""
    return (
        None if isinstance(value, float) and not math.isfinite(value) else np.array(value).tolist()
    )


def write_pairs(
    path: Path, template: LoadedSide, scene: LoadedSide, result: Result, *, numbered: bool = False
) -> None:
    """A row for each template node; if `numbered`, that for each occurrence."""
    others = result.alternatives if numbered and isinstance(result, fm.Match) else ()
    with replacing(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        is_match = isinstance(result, fm.Match)
        writer.writerow(
            ["template", "scene"] + ["occurrence"] * numbered + ["confidence"] * is_match
        )
        for number, placement in enumerate((result, *others), 1):
            pairs = _pairs(template, scene, placement.assignment.tolist())
            columns = [[_as_text(pair[side]) for pair in pairs] for side in (0, 1)]
            columns += [[number] * len(pairs)] * numbered
            if isinstance(placement, fm.Match):
                columns.append([f"{sure:.4g}" for sure in placement.confidence.tolist()])
            writer.writerows(zip(*columns, strict=True))


def _as_text(name: object) -> object:
    return f"'{name}" if isinstance(name, str) and FORMULA.match(name) else name
