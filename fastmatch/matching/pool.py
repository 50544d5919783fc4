"""The distinct placements that a search has met, and what they say about chance.

Where both sides are alike in the small, one coincidence brings many pairs, and the likelihood ratio
overstates the case. But the search then meets many other placements that score nearly as well. So
a placement must also be an outlier among these runners-up, whose scores have an exponential tail.
"""

import math
from itertools import islice

import numpy as np

from fastmatch.matching.verdict import MAX_ALTERNATIVES, Placement, is_rival

FLOOR = -8.0
"""Placements with less evidence are not kept."""
N_RUNNERS_UP = 32
N_NEAREST, STRICT = 6, 6.0
"""Where scores bunch, the gap to the nearest few says more. That test must pass by this much."""
PRIOR_RUNNERS_UP = 8
"""The tail's scale is 1 where the model holds. That counts as this many runners-up."""
SAME_PLACE, NEAR_MISS = 4.0, 0.8
"""Landmarks within this many times the noise are in one place; and within this many spacings, the
worse placement is a near miss of the better, which owes its pairs to that and not to chance."""
MOST_REPEATS, REPEAT = 24, 2.0
"""The prior on there being k real copies falls as this power of k."""
MARGIN = 15.0
"""The tail is only roughly exponential, so its chance is multiplied by the number of runners-up,
up to this. scripts/false_alarms.py measures the rates that result."""


class Pool:
    """Best first. Of two in one place, or with mostly the same pairs, only the better is kept."""

    def __init__(self, most_copies: float) -> None:
        self.kept: list[Placement] = []
        self.most_copies = most_copies

    @property
    def shows_structure(self) -> bool:
        """Whether a second placement has evidence that the model's clutter seldom gives."""
        return len(self.kept) > 1 and self.kept[1].evidence > 0

    def others(self, new: Placement) -> list[Placement] | None:
        """Those kept that are distinct from `new`; None if one of the rest is as good."""
        table, others = np.array([one.assignment for one in self.kept]), []
        shared = ((table == new.assignment) & (table >= 0)).sum(1).tolist()
        for old, count in zip(self.kept, shared, strict=True):
            if 2 * count <= min(old.n_pairs, new.n_pairs) and not _coincide(old, new):
                others.append(old)
            elif old.evidence >= new.evidence:
                return None
        return others

    def add(self, new: Placement) -> None:
        if not self.kept:
            self.kept = [new]
            return
        if (others := self.others(new)) is None:
            return
        counts, self.kept = [0, 0], []
        for one in sorted([*others, new], key=lambda one: -one.evidence):
            counts[one.faithful] += 1
            if counts[one.faithful] <= (self.most_copies if one.faithful else N_RUNNERS_UP + 2):
                self.kept.append(one)

    def penalty(self, one: Placement) -> float:
        """What the placement's evidence loses to the runners-up.

        Faithful copies are not chance. Nor are a few whole ones that stand clear of the rest.
        Fragments say nothing of how well a whole template fits by chance, unless its residuals
        follow one another so far that it is no more than a few of them.
        """
        if len(self.kept) == 1:
            return 0.0
        fewest = one.n_pairs / max(2, one.dependence**1.5) if one.whole else 0
        others = [x for x in self.kept if x is not one and not x.faithful and x.n_pairs > fewest]
        others = [x for x in others if _distance(x, one) >= NEAR_MISS * one.spacing]
        if not others or others[0].evidence < one.echo:
            return 0.0
        copies = (other for other in self.kept if other.faithful and is_rival(other, one))
        if one.faithful and next(islice(copies, MAX_ALTERNATIVES, None), None):
            return 0.0  # a lattice, whose other placements hang over its edge
        others.sort(key=_score, reverse=True)
        # A pattern in the residuals that no runner-up shows is distortion, and not structure.
        usual = max(other.dependence for other in others[:N_NEAREST])
        own, scores = _score(one, usual), list(map(_score, others))
        best = max(outlier_evidence(own, scores), outlier_evidence(own, scores, N_NEAREST) - STRICT)
        for k, other in enumerate(others[:MOST_REPEATS], 1):
            if best >= one.evidence or not (one.whole and other.whole and 2 * scores[k - 1] > own):
                break
            evidence = outlier_evidence(min(scores[k - 1], own), scores[k:])
            best = max(best, evidence - REPEAT * math.log(k + 1))
        return max(one.evidence - best, 0.0)

    def judged(self, one: Placement) -> Placement:
        return one._replace(penalty=penalty) if (penalty := self.penalty(one)) else one


def _distance(a: Placement, b: Placement) -> float:
    return math.inf if a.landmarks is None else math.dist(a.landmarks, b.landmarks)


def _coincide(a: Placement, b: Placement) -> bool:
    """Whether the two lie in one place to within their noise, though their pairs differ."""
    return _distance(a, b) < SAME_PLACE * max(a.noise, b.noise)


def _score(one: Placement, most: float = math.inf) -> float:
    """Pairs whose residuals follow one another say less than as many independent ones.

    The runners-up show what shared ends are worth, so those are not taken off as well.
    """
    evidence = one.evidence + one.shared
    return min(evidence, evidence / min(one.dependence, most) ** 0.5)


def outlier_evidence(score: float, others: list[float], most: int = N_RUNNERS_UP) -> float:
    """Minus the log of the chance, with a margin, that an exponential sample's best is so high.

    The tail's scale is integrated out, under a gamma prior on its rate. `others` descend.
    """
    others, floor = others[:most], others[most] if len(others) > most else FLOOR
    total = sum(others) - len(others) * floor + PRIOR_RUNNERS_UP
    surprise = (len(others) + PRIOR_RUNNERS_UP) * math.log1p(max(score - floor, 0) / total)
    return surprise - math.log(min(MARGIN, len(others) + 1) * (len(others) + 1))
