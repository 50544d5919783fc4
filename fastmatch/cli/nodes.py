"""From a file and the options for it to the nodes that are matched."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import fastmatch as fm
from fastmatch.io.formats import cell_text
from fastmatch.io.request import Request
from fastmatch.model.features import folded
from fastmatch.model.inputs import as_coordinates, as_sky, unit_of
from fastmatch.model.tables import as_array


class LoadedSide(NamedTuple):
    kind: str  # points, segments or graphs
    values: Any  # coordinates, a table of ra and dec, or a networkx graph
    source: str  # the file and its columns, in words
    ids: Sequence[Any] | None = None
    features: dict[str, Any] | None = None  # by the column's title
    columns: Sequence[str] = ()  # those that the values came from
    unit: Any = None  # astropy's

    @property
    def on_sky(self) -> bool:
        return isinstance(self.values, fm.Table)

    @property
    def dims(self) -> int:
        return 2 if self.on_sky else int(self.values.shape[-1])

    def name(self, row: int) -> Any:
        return row if self.ids is None else self.ids[row]

    def in_units_of(self, other: "LoadedSide") -> "LoadedSide":
        """Converted, where both files declare units of the same dimension."""
        ours, theirs = self.unit, other.unit
        if ours is None or theirs is None or ours == theirs or not ours.is_equivalent(theirs):
            return self
        source = f"{self.source}, converted from {ours} to {theirs}"
        return self._replace(values=ours.to(theirs, self.values), source=source, unit=theirs)

    def __str__(self) -> str:
        if self.kind == "graphs":
            size = f"{len(self.values):,} nodes and {self.values.number_of_edges():,} edges"
        else:
            space = "on the sky" if self.on_sky else f"in {self.dims}-D"
            size = f"{len(self.values):,} {self.kind} {space}"
        return f"{size} from {self.source}"


def read_nodes(
    path: Path,
    features: Sequence[str] | None = None,
    labels: Sequence[str] | None = None,
    **how: Any,
) -> LoadedSide:
    """Read the file with `fastmatch.read`, and take the features and labels from its columns."""
    table = fm.read(path, **how)
    if not isinstance(table, fm.Table):
        if features or labels:
            raise ValueError(f"{path} is a graph; use --node-attrs or --edge-attrs for it.")
        return LoadedSide(
            "graphs", table, str(path), list(table), None, table.graph.get("columns", ())
        )
    axes, find = table.axes or [], Request(path).find
    found = {
        name: _feature(table, name, as_labels)
        for names, as_labels in ((features, False), (labels, True))
        for name in (find(table.columns, wanted) for wanted in names or ())
    }
    source = f"{path} ({'; '.join(['columns ' + ', '.join(axes), *table.notes])})"
    if (sky := as_sky(str(path), table)) is not None:
        return LoadedSide(
            "points", fm.Table(["ra", "dec"], list(sky.T)), source, table.index, found, axes
        )
    values = as_coordinates(str(path), table)
    kind = "segments" if values.ndim == 3 else "points"
    return LoadedSide(kind, values, source, table.index, found, axes, unit_of(table.array(axes[0])))


def _feature(table: "fm.Table", name: str, as_labels: bool) -> Any:
    """Numbers, or labels that are the same however they were typed."""
    values = as_array(table.array(name))
    if values.dtype != object and not as_labels:
        return values
    if name in table.faults and not as_labels:
        raise ValueError(table.faults[name])
    return folded(np.array(list(map(cell_text, values.tolist())), object))
