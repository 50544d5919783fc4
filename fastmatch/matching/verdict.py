"""From scored placements to a Match: found or not, ambiguous or not, and why."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmatch.model.match import Match, Names
from fastmatch.model.transform import Transform

#: A placement is believed when its evidence passes this: at most 0.1 false alarms.
CONVINCING = math.log(10)
#: A rival fits about as well when its evidence is within this of the best, or within
#: RIVAL_SHARE of it: two true copies differ by their noise, the more so the larger they are.
RIVAL_MARGIN = math.log(100)
RIVAL_SHARE = 0.25
#: A copy in a crowded part of the scene has less evidence, though it fits as well. So one with as
#: many pairs is a rival too, with this share of the evidence and up to this many times the rmsd.
COPY_SHARE, COPY_RMSD = 0.55, 1.6
#: Rivals listed when the caller has not asked for every occurrence.
MAX_ALTERNATIVES = 10


class Placement(NamedTuple):
    """One way to lay the template in the scene.

    `evidence` is the log likelihood ratio against chance, less the log of the number of
    hypotheses. An `exact` placement is believed whatever its evidence.
    """

    assignment: NDArray[np.intp]
    evidence: float
    rmsd: float = math.nan
    noise: float = math.nan
    transform: Transform | None = None
    exact: bool = False

    @property
    def convincing(self) -> bool:
        """Whether chance fails to explain it."""
        return self.exact or self.evidence > CONVINCING


class Outcome(NamedTuple):
    """How a search ended. `reason`, if any, replaces the usual sentence for a failure."""

    n_template: int
    names: Names = Names()
    finished: bool = True
    work: int = 0
    reason: str = ""


def rival_floor(evidence: float) -> float:
    """Return the least evidence that fits about as well as `evidence`."""
    return evidence - max(RIVAL_MARGIN, RIVAL_SHARE * evidence)


def decide(
    placements: Iterable[Placement], outcome: Outcome, *, all_occurrences: bool = False
) -> Match:
    """Judge the placements of one search; those with equal assignments count once."""
    ranked = sorted(placements, key=lambda one: (not one.exact, -one.evidence))
    if not ranked or not ranked[0].convincing:
        return _not_found(ranked[0].evidence if ranked else -math.inf, outcome)
    if len(ranked) == 1:
        return _as_match(ranked[0], outcome, ambiguous=False)
    best, *others = _distinct(ranked)
    rivals = [one for one in others if _is_rival(one, best)]
    listed = (
        [one for one in others if one.convincing] if all_occurrences else rivals[:MAX_ALTERNATIVES]
    )
    alternatives = tuple([_as_match(one, outcome, bool(rivals)) for one in listed])
    return _as_match(best, outcome, bool(rivals), alternatives)


def _is_rival(one: Placement, best: Placement) -> bool:
    if one.evidence >= rival_floor(best.evidence):
        return one.exact == best.exact
    return bool(
        one.transform is not None
        and one.evidence >= COPY_SHARE * best.evidence
        and one.rmsd <= COPY_RMSD * best.rmsd
        and (one.assignment >= 0).sum() >= (best.assignment >= 0).sum()
    )


def _distinct(ranked: list[Placement]) -> Iterable[Placement]:
    first: dict[bytes, Placement] = {}
    for placement in ranked:
        first.setdefault(placement.assignment.tobytes(), placement)
    return first.values()


def _false_alarms(evidence: float) -> float:
    return math.exp(-evidence) if evidence > -700 else math.inf


def _as_match(
    placement: Placement, outcome: Outcome, ambiguous: bool, alternatives: tuple[Match, ...] = ()
) -> Match:
    return Match(
        found=True,
        assignment=placement.assignment,
        ambiguous=ambiguous,
        alternatives=alternatives,
        transform=placement.transform,
        rmsd=placement.rmsd,
        noise=placement.noise,
        false_alarms=_false_alarms(placement.evidence),
        finished=outcome.finished,
        work=outcome.work,
        names=outcome.names,
    )


def _not_found(evidence: float, outcome: Outcome) -> Match:
    usual = (
        "The scene was searched, and no placement of the template is better than chance."
        if outcome.finished
        else "The search ran out of its work budget or time limit before it found the template, "
        "which may still be in the scene."
    )
    return Match(
        found=False,
        assignment=np.full(outcome.n_template, -1, dtype=np.intp),
        false_alarms=_false_alarms(evidence),
        reason=outcome.reason or usual,
        finished=outcome.finished,
        work=outcome.work,
        names=outcome.names,
    )
