"""What the match_* calls return."""

from __future__ import annotations

import json
import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastmatch.extras import require
from fastmatch.model.sky import SkyTransform
from fastmatch.model.transform import SmoothTransform, Transform

if TYPE_CHECKING:
    import pandas as pd

AnyTransform: TypeAlias = Transform | SmoothTransform | SkyTransform


class Names(NamedTuple):
    """What the caller calls each node; None where nodes go by their row numbers."""

    template: Sequence[Hashable] | None = None
    scene: Sequence[Hashable] | None = None


BY_ROW = Names()


@dataclass(frozen=True, eq=False, repr=False)
class Match:
    """Where the template is in the scene, or why it was not found.

    Attributes
    ----------
    found : bool
        False when chance explains the best placement.
    assignment : (n_template,) ndarray of int
        The scene row of each template node: -1 for a node with no partner, and all -1 when
        not found. No scene row occurs twice.
    confidence : (n_template,) ndarray of float
        The probability that each pair is right, if the template is in the scene; 0 where there is
        no pair. Rival placements share it.
    ambiguous : bool
        A different placement fits about as well.
    alternatives : tuple of Match
        Those placements, best first; with ``all_occurrences=True``, every other occurrence.
    transform : Transform, SmoothTransform, SkyTransform or None
        From template to scene, of the model asked for, fitted on the matched nodes. None for
        graphs and when not found.
    rmsd : float
        Root mean square residual of the matched nodes, in scene units. NaN when not found.
    noise : float
        Standard deviation of one coordinate or attribute, as given or as estimated.
    false_alarms : float
        A cautious estimate of the chance that an unrelated scene holds a placement this good.
        Values over 1 say how far the best placement is from being convincing.
    reason : str
        One sentence when not found, otherwise empty.
    finished : bool
        False when the search was cut short by its work budget or by ``time_limit``.
    work : int
        Elementary steps taken by the search; the same on every machine.

    Examples
    --------
    >>> Match(found=True, assignment=np.array([4, -1, 0])).mapping
    {0: 4, 2: 0}
    """

    found: bool
    assignment: NDArray[np.intp]
    ambiguous: bool = False
    alternatives: tuple[Match, ...] = ()
    transform: AnyTransform | None = None
    rmsd: float = math.nan
    noise: float = math.nan
    false_alarms: float = math.inf
    reason: str = ""
    finished: bool = True
    work: int = 0
    names: Names = BY_ROW
    confidence: NDArray[np.float64] = field(default=None)  # type: ignore[arg-type]

    def __post_init__(self) -> None:
        if self.confidence is None:
            object.__setattr__(self, "confidence", np.where(self.assignment >= 0, np.nan, 0.0))

    @cached_property
    def mapping(self) -> dict[Any, Any]:
        """The matched pairs, template to scene: by name where nodes have names, else by row."""
        template, scene = self.names
        return {
            _name(template, row): _name(scene, partner)
            for row, partner in enumerate(self.assignment.tolist())
            if partner >= 0
        }

    def to_frame(self) -> pd.DataFrame:
        """Return the matched pairs as a DataFrame of ``template``, ``scene`` and ``confidence``."""
        pandas = require("pandas", "sweep")
        frame: pd.DataFrame = pandas.DataFrame(self.mapping.items(), columns=["template", "scene"])
        return frame.assign(confidence=self.confidence[self.assignment >= 0])

    def to_json(self) -> str:
        """Return strict JSON: `mapping` is a list of pairs, and what is not finite is null."""
        return json.dumps(self._plain(), allow_nan=False)

    def _plain(self) -> dict[str, Any]:
        numbers = {key: getattr(self, key) for key in ("rmsd", "noise", "false_alarms")}
        return {
            "found": self.found,
            "assignment": self.assignment.tolist(),
            "mapping": _plain_name(tuple(self.mapping.items())),
            "confidence": _plain_name(tuple(self.confidence.tolist())),
            "ambiguous": self.ambiguous,
            "alternatives": [other._plain() for other in self.alternatives],
            "transform": self.transform.to_dict() if self.transform else None,
            **{key: value if math.isfinite(value) else None for key, value in numbers.items()},
            "reason": self.reason,
            "finished": self.finished,
            "work": self.work,
        }

    def __repr__(self) -> str:
        if not self.found:
            return f"Match(found=False, reason={self.reason!r})"
        return (
            f"Match(found=True, matched={len(self.mapping)} of {len(self.assignment)}, "
            f"rmsd={self.rmsd:.3g}, false_alarms={self.false_alarms:.2g}, "
            f"ambiguous={self.ambiguous})"
        )


def _name(names: Sequence[Hashable] | None, row: int) -> Hashable:
    return row if names is None else names[row]


def _plain_name(name: object) -> object:
    if type(name) is int or type(name) is str:
        return name
    if isinstance(name, tuple):
        return list(map(_plain_name, name))
    if isinstance(name, float | np.floating):
        return float(name) if math.isfinite(name) else None
    name = name.item() if isinstance(name, np.integer | np.bool_) else name
    return name if name is None or isinstance(name, str | int) else str(name)
