"""`read_problem`: the benchmark formats of graph matching (.dd) and of QAPLIB."""

import bz2
import gzip
import lzma
import os
import re
import zlib
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from fastmatch.model.candidates import require_room
from fastmatch.model.inputs import LARGEST, Floats
from fastmatch.model.limits import require_memory
from fastmatch.model.listing import LARGEST_SIDE
from fastmatch.model.pairs.flows import BYTES_A_CELL, LARGEST_ENTRY
from fastmatch.model.problem import Problem

OPENERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7": lzma.open,
    b"BZ": bz2.open,
}
CHUNK = 2**24
BYTES_A_CHARACTER = 20
"""Of the text, while it is parsed."""
FORMS = {
    "gm": "gm GRAPH GRAPH",
    "p": "p TEMPLATE_NODES SCENE_NODES CANDIDATES EDGES",
    "a": "a CANDIDATE TEMPLATE_NODE SCENE_NODE COST",
    "e": "e CANDIDATE CANDIDATE COST",
}


def read_problem(path: str | os.PathLike[str]) -> Any:
    """Read a .dd or QAPLIB file, plain or compressed with gzip, xz or bzip2.

    The content tells the format. In a .dd file a node may stay unassigned, at no cost.

    Returns
    -------
    Problem, or dict
        For a multi-graph file, the ``{(g, h): Problem}`` that `solve_jointly` takes.

    Raises
    ------
    ValueError
        If the file is cut or malformed. The message names the line.
    MemoryError
        If its header claims more than memory holds.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "tiny.dd")
    ...     _ = path.write_text("p 2 3 2 1\\na 0 0 2 -1\\na 1 1 0 -2\\ne 0 1 0.5\\n")
    ...     read_problem(path).energy([2, 0])
    -2.5
    """
    try:
        text = _text_of(Path(path))
        is_qaplib = re.match(r"\s*\d", text)
        return (_read_qaplib if is_qaplib else _read_dd)(text.split("\n"))
    except (ValueError, MemoryError) as error:
        kind = ValueError if isinstance(error, ValueError) else MemoryError
        raise kind(f"{path}: {error}") from None


def _text_of(path: Path) -> str:
    data = bytearray()
    with path.open("rb") as raw:
        opener = OPENERS.get(raw.peek(2)[:2])
        try:
            with opener(raw) if opener else raw as file:
                while chunk := file.read(CHUNK):
                    data += chunk
                    require_memory(BYTES_A_CHARACTER * len(data), "Its text", "Use a smaller file.")
        except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
            raise ValueError(f"the file is cut or damaged ({error}).") from None
    encoding = "utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
    return data.decode(encoding, "replace").replace("\r\n", "\n").replace("\r", "\n")


def _fault(lines: list[str], place: int, expected: str) -> ValueError:
    return ValueError(f"line {place + 1} is {lines[place].strip()[:80]!r}; expected {expected}.")


def _blocks(lines: list[str]) -> Iterator[dict[str, list[int]]]:
    """The places of each kind of line: before the first 'gm', and from each one on."""
    starts = np.array(lines, "U2")  # which settle the kind of nearly every line
    for place in np.flatnonzero((starts != "e ") & (starts != "a ")).tolist():
        kind = "".join(lines[place].split(None, 1)[:1])
        starts[place] = kind.ljust(2) if kind in FORMS else ""
    for first, stop in pairwise([0, *np.flatnonzero(starts == "gm"), len(lines)]):
        yield {
            kind: (first + np.flatnonzero(starts[first:stop] == kind.ljust(2))).tolist()
            for kind in FORMS
        }


def _read_dd(lines: list[str]) -> Problem | dict[tuple[int, int], Problem]:
    blocks = list(_blocks(lines))
    if len(blocks) == 1:
        return _read_block(lines, blocks[0])
    if any(blocks[0].values()):
        raise _fault(lines, min(min(places) for places in blocks[0].values() if places), "a 'gm'")
    problems = {}
    for block in blocks[1:]:
        g, h = map(int, _records(lines, block["gm"], "gm", [LARGEST] * 2)[0])
        if g >= h or (g, h) in problems:
            raise _fault(lines, block["gm"][0], "each pair of graphs once, with the lower first")
        problems[g, h] = _read_block(lines, block)
    return problems


def _read_block(lines: list[str], block: dict[str, list[int]]) -> Problem:
    if not block["p"]:
        after = f" after line {block['gm'][0] + 1}" if block["gm"] else ", nor a QAPLIB size first"
        raise ValueError(f"there is no line '{FORMS['p']}'{after}.")
    if len(block["p"]) > 1:
        raise _fault(lines, block["p"][1], "one 'p' line for each problem")
    header = _records(lines, block["p"], "p", [LARGEST] * 4)[0]
    n_template, n_scene, n_candidates, n_edges = map(int, header)
    place = block["p"][0]
    require_room(n_template, n_candidates, n_edges, f"The problem that line {place + 1} announces")
    if not (n_template and 1 <= n_scene <= LARGEST_SIDE):
        raise _fault(lines, place, f"from 1 to {LARGEST_SIDE:,} nodes on each side")
    pairs = _records(lines, block["a"], "a", [n_candidates, n_template, n_scene])
    edges = _records(lines, block["e"], "e", [n_candidates, n_candidates])
    for kind, count in (("a", n_candidates), ("e", n_edges)):
        if len(block[kind]) != count:
            raise ValueError(
                f"line {place + 1} announces {count:,} '{kind}' lines, and there are "
                f"{len(block[kind]):,}. Is the file cut, or joined to another?"
            )
    for columns, what in ((pairs[:, :1], "candidate's number"), (pairs[:, 1:3], "pair of nodes")):
        repeats = np.setdiff1d(range(len(pairs)), np.unique(columns, return_index=True, axis=0)[1])
        if len(repeats):
            raise _fault(lines, block["a"][repeats[0]], f"each {what} once")
    pairs = pairs[pairs[:, 0].argsort()]
    shape = n_template, n_scene
    return Problem.from_sparse(shape, pairs[:, 1:3], pairs[:, 3], edges[:, :2], edges[:, 2], 0)


def _records(lines: list[str], places: list[int], kind: str, limits: list[float]) -> Floats:
    """The numbers on lines of one kind: indices below `limits`, and then any cost."""
    width = FORMS[kind].count(" ")

    def parse(some: list[int]) -> Floats:
        fields = np.dtype([("kind", "U1"), ("numbers", float, (width,))])
        return np.loadtxt([lines[place] for place in some], fields, ndmin=1)["numbers"]

    try:
        records = parse(places) if places else np.empty((0, width))
    except ValueError:
        while len(places) > 1:  # bisect, since NumPy's message need not name the row
            half = len(places) // 2
            try:
                parse(places[:half])
                places = places[half:]
            except ValueError:
                places = places[:half]
        raise _fault(lines, places[0], f"'{FORMS[kind]}'") from None
    indices, costs = np.hsplit(records, [len(limits)])
    in_range = (indices >= 0) & (indices < limits) & (indices == indices.round())
    below = "" if limits[0] == LARGEST else ", below " + " and ".join(map(str, limits))
    for good, expected in (
        (in_range, f"whole numbers from 0{below}"),
        ((abs(costs) < LARGEST) | (costs == np.inf), f"a cost below {LARGEST:g} in size, or inf"),
    ):
        if not good.all():
            raise _fault(lines, places[good.all(axis=1).argmin()], expected)
    return records


def _read_qaplib(lines: list[str]) -> Problem:
    """The size, which some copies follow with the best known value, and then two matrices."""
    rows = {}
    for place, line in enumerate(lines):
        try:
            numbers = np.array(line.split(), float)
        except ValueError:
            raise _fault(lines, place, "numbers") from None
        if not (abs(numbers) < LARGEST_ENTRY).all():
            raise _fault(lines, place, f"finite numbers, below {LARGEST_ENTRY:g} in size")
        if len(numbers):
            rows[place] = numbers
    first, header = next(iter(rows.items()))
    size = int(header[0])
    if not 1 <= size == header[0]:
        raise _fault(lines, first, "the size of the matrices")
    require_memory(BYTES_A_CELL * size**2, f"The size on line {first + 1}", "Is it a QAPLIB file?")
    entries = np.concatenate(list(rows.values()))[len(header) if len(header) <= 3 else 1 :]
    if len(entries) != 2 * size**2:
        raise ValueError(
            f"line {first + 1} announces two matrices of {size} x {size}, or {2 * size**2:,} "
            f"numbers, and there are {len(entries):,} up to line {max(rows) + 1}."
        )
    return Problem.from_qap(*entries.reshape(2, size, size))
