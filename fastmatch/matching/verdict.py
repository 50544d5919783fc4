"""From scored placements to a Match: found or not, ambiguous or not, and why."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmatch.model.match import AnyTransform, Match, Names

#: A placement is believed when its evidence passes this: at most 0.1 false alarms.
CONVINCING = math.log(10)
#: A rival fits about as well when its evidence is within this of the best, or within
#: RIVAL_SHARE of it: two true copies differ by their noise, the more so the larger they are.
RIVAL_MARGIN = math.log(100)
RIVAL_SHARE = 0.25
#: A copy in a crowded part of the scene has less evidence, though it fits as well. So one with as
#: many pairs is a rival too, with this share of the evidence and up to this many times the rmsd.
#: A faithful one has RIVAL_MARGIN to spare besides.
COPY_SHARE, COPY_RMSD = 0.3, 2.2
#: Rivals listed when the caller has not asked for every occurrence.
MAX_ALTERNATIVES = 10


class Placement(NamedTuple):
    """One way to lay the template in the scene.

    `evidence` is the log Bayes factor against chance, and `penalty` what the runners-up take from
    it. An `exact` placement is believed whatever its evidence.
    """

    assignment: NDArray[Any]
    evidence: float
    rmsd: float = math.nan
    noise: float = math.nan
    transform: AnyTransform | None = None
    exact: bool = False
    confidence: Any = None
    n_pairs: int = 0
    faithful: bool = False  # a copy so whole and so tight that structure does not explain it
    echo: float = -math.inf  # runners-up with less evidence are its shifted parts, and not chance
    dependence: float = 1.0  # the design effect: how many pairs say as much as one independent one
    shared: float = 0.0  # the evidence that was taken off for the ends at which segments meet
    patchy: bool = False  # the missing nodes lie together, as if a better fit were to be had
    whole: bool = False  # it has enough of the smaller side to be a copy, not a fragment
    landmarks: Any = None  # where a few fixed nodes land, if placements have a geometry
    spacing: float = 0.0  # of the scene round the partners, in that case
    pose: Any = None  # the matcher's own
    penalty: float = 0.0

    @property
    def convincing(self) -> bool:
        """Whether chance fails to explain it."""
        return self.exact or self.evidence - self.penalty > CONVINCING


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
        return _not_found(ranked[0].evidence - ranked[0].penalty if ranked else -math.inf, outcome)
    if len(ranked) == 1:
        return _as_match(ranked[0], outcome, ambiguous=False)
    best, *others = _distinct(ranked)
    rivals = [one for one in others if is_rival(one, best)]
    rest = [one for one in others if not is_rival(one, best)]
    if rivals and best.confidence is not None:
        best, *rivals = _sharing([best, *rivals])
    every = [one for one in (*rivals, *rest) if one.convincing]
    listed = every if all_occurrences else rivals[:MAX_ALTERNATIVES]
    most = best.evidence - best.penalty
    listed = [one._replace(penalty=max(one.penalty, one.evidence - most)) for one in listed]
    listed.sort(key=lambda one: (not one.exact, one.penalty - one.evidence))
    alternatives = tuple([_as_match(one, outcome, bool(rivals)) for one in listed])
    return _as_match(best, outcome, bool(rivals), alternatives)


def is_rival(one: Placement, best: Placement) -> bool:
    """Whether `one` fits about as well as the best."""
    if one.evidence >= rival_floor(best.evidence):
        return one.exact == best.exact
    return bool(
        one.evidence >= COPY_SHARE * best.evidence - RIVAL_MARGIN * one.faithful
        and one.rmsd <= COPY_RMSD * best.rmsd
        and one.n_pairs >= 0.8 * best.n_pairs
    )


def _sharing(rivals: list[Placement]) -> list[Placement]:
    """Scale each pair's confidence by the share of the rivals that have it."""
    table = np.array([one.assignment for one in rivals])
    pairs = table * table.shape[1] + np.arange(table.shape[1])
    _, places, counts = np.unique(pairs, return_inverse=True, return_counts=True)
    shares = counts[places].reshape(table.shape) / len(rivals)
    return [
        one._replace(confidence=one.confidence * share)
        for one, share in zip(rivals, shares, strict=True)
    ]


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
        confidence=placement.confidence,
        ambiguous=ambiguous,
        alternatives=alternatives,
        transform=placement.transform,
        rmsd=placement.rmsd,
        noise=placement.noise,
        false_alarms=_false_alarms(placement.evidence - placement.penalty),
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
