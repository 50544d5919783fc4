"""The distinct placements that a search has met."""

import math
from collections import Counter

from fastmatch.matching.geometry.placing import NEGLIGIBLE
from fastmatch.matching.verdict import MAX_ALTERNATIVES, Placement, rival_floor

#: With this many placements the scene is repetitive, and more would tell nothing.
PLENTY = 2000
#: Evidence must differ by more than rounding does for one placement to replace another.
TIE = 1e-6

Pair = tuple[int, int]


class Pool:
    """Two placements that share most of their pairs are one, and the better stands for both."""

    def __init__(self) -> None:
        self.kept: list[Placement] = []
        self.best: Placement | None = None
        self._holders: dict[Pair, int] = {}
        self._banned: dict[Pair, float] = {}

    def add(self, placement: Placement) -> None:
        """Keep a placement, unless it repeats a better one or is too poor to matter."""
        if self._banned and self._is_banned(placement):
            return
        if self.best is None or placement.evidence > self.best.evidence + TIE:
            self.best = placement
        if placement.evidence > NEGLIGIBLE:
            if self.kept:
                self._merge(placement)
            else:
                self.kept.append(placement)

    def ban(self, placement: Placement) -> None:
        """Refuse a placement and its weaker versions, both those met and those to come."""
        self._banned.update(dict.fromkeys(_pairs(placement), placement.evidence))
        met, self.kept, self.best, self._holders = self.kept, [], None, {}
        for one in met:
            self.add(one)

    def nearly_repetitive(self) -> bool:
        """Whether the template fits about as well in several places that are not exact repeats."""
        noises = [one.noise for one in self._rivals()] if len(self.kept) > 2 else []
        return len(noises) > 2 and max(noises) > 1.01 * min(noises)

    def saturated(self) -> bool:
        """Whether more placements could change neither the verdict nor the best one much."""
        if self.best is None or len(self.kept) <= MAX_ALTERNATIVES:
            return False
        return len(self.kept) > PLENTY or (
            int(self.best.assignment.min()) >= 0 and len(self._rivals()) > MAX_ALTERNATIVES
        )

    def _rivals(self) -> list[Placement]:
        floor = rival_floor(self.best.evidence) if self.best else math.inf
        return [one for one in self.kept if one.evidence >= floor]

    def _is_banned(self, placement: Placement) -> bool:
        pairs = _pairs(placement)
        beaten = sum(self._banned.get(pair, -math.inf) > placement.evidence for pair in pairs)
        return 4 * beaten > len(pairs)

    def _merge(self, placement: Placement) -> None:
        if not self._holders:
            self._holders = dict.fromkeys(_pairs(self.kept[0]), 0)
        pairs = _pairs(placement)
        votes = Counter(self._holders[pair] for pair in pairs if pair in self._holders)
        slot, shared = max(votes.items(), key=lambda vote: vote[1], default=(0, 0))
        if 2 * shared <= min(len(pairs), int((self.kept[slot].assignment >= 0).sum())):
            slot = len(self.kept)
            self.kept.append(placement)
        elif placement.evidence > self.kept[slot].evidence + TIE:
            self.kept[slot] = placement
        else:
            return
        self._holders.update(dict.fromkeys(pairs, slot))


def _pairs(placement: Placement) -> list[Pair]:
    return [pair for pair in enumerate(placement.assignment.tolist()) if pair[1] >= 0]
