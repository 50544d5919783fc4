"""What the caller said about a file, and the columns that this refers to."""

import gzip
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from fastmatch.model.columns import LAYOUTS, key_of, listing, named

#: Names of a column of shapes in well-known text, as GIS programs export it.
WKT = ("wkt", "geometry", "geom", "thegeom", "wktgeom")
MOST_AXES = 6


class Request(NamedTuple):
    """The arguments of `fastmatch.read`."""

    path: Path
    kind: str | None = None
    columns: Sequence[str] | None = None
    id: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    directed: bool = False

    def error(self, problem: str, line: int | None = None) -> ValueError:
        """An error that names the file and, if there is one, the line."""
        return ValueError(f"{self.path}{f', line {line}' if line else ''}: {problem}")

    def content(self, size: int = -1) -> bytes:
        """The file's bytes, or its first `size`, unpacked if it is a .gz file."""
        with (gzip.open if self.path.suffix.lower() == ".gz" else open)(self.path, "rb") as file:
            content: bytes = file.read(size)
        return content

    def find(self, names: Sequence[str], wanted: str) -> str:
        """The column with this name, in any letter case, or else with this number, from 1."""
        for spell in (str, str.lower, key_of):
            found = [name for name in names if spell(name) == spell(wanted)]
            if len(found) > 1:
                raise self.error(f"there are {len(found)} columns {wanted!r}; give its number.")
            if found:
                return found[0]
        if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
            return names[int(wanted) - 1]
        raise self.error(f"there is no column {wanted!r} among {listing(names)}.")

    def is_header(self, cells: Sequence[str]) -> bool:
        """Whether these cells name the coordinates."""
        keys = set(map(key_of, cells))
        asked = [key_of(name) for name in self.columns or () if not name.isdecimal()]
        return bool(named(cells) or keys & set(WKT) or (asked and keys.issuperset(asked)))

    def places(self, names: Sequence[str]) -> list[str]:
        """The columns asked for as coordinates, or else named so; empty if there are none."""
        if self.columns:
            return [self.find(names, wanted) for wanted in self.columns]
        found = named(names, [self.kind] if self.kind else LAYOUTS)
        return found[0].columns[: MOST_AXES + 1] if found else []  # more are one name repeated

    def is_edge_list(self, names: Sequence[str]) -> bool:
        """Whether the rows are the edges of a graph."""
        if self.kind or self.columns:
            return self.kind == "graphs"
        return [found.kind for found in named(names)] == ["graphs"]
