"""Propose poses until one convinces, then look for its rivals."""

import math
from collections import Counter
from collections.abc import Iterable

import numpy as np

from fastmatch.matching.geometry import schedule
from fastmatch.matching.geometry.options import Options
from fastmatch.matching.geometry.passes import Passes
from fastmatch.matching.geometry.schedule import Level, Stream
from fastmatch.matching.verdict import MAX_ALTERNATIVES, Placement, rival_floor

#: Below this evidence a placement may be a fragment of a better one, so the search goes on.
CERTAIN = 12.0
#: The accepted chance of missing a second copy that is as complete as the first.
RIVAL_MISS = 0.1
#: Looking for rivals may cost this many times the work of finding the template, or this much.
RIVAL_EFFORT, RIVAL_WORK = 4, 2_000_000
#: With this many convincing placements the scene is repetitive, and more would tell nothing.
PLENTY = 2000


class Placements:
    """The distinct placements seen so far. Two that share most of their pairs are one."""

    def __init__(self) -> None:
        self.kept: list[Placement] = []
        self.best: Placement | None = None
        self._holders: dict[tuple[int, int], int] = {}

    def add(self, placement: Placement) -> None:
        """Keep a placement, unless it repeats a better one or is too poor to matter."""
        if self.best is None or placement.evidence > self.best.evidence + 1e-6:
            self.best = placement
        if not placement.evidence > rival_floor(0.0):
            return
        if not self.kept:
            self.kept.append(placement)
            return
        if not self._holders:
            self._holders = dict.fromkeys(_pairs(self.kept[0]), 0)
        pairs = _pairs(placement)
        votes = Counter(self._holders[pair] for pair in pairs if pair in self._holders)
        slot, shared = max(votes.items(), key=lambda vote: vote[1], default=(0, 0))
        if 2 * shared <= len(pairs):
            slot = len(self.kept)
            self.kept.append(placement)
        elif placement.evidence > self.kept[slot].evidence + 1e-6:
            self.kept[slot] = placement
        else:
            return
        self._holders.update(dict.fromkeys(pairs, slot))

    def saturated(self) -> bool:
        """Whether more placements could change neither the verdict nor the best one much."""
        if self.best is None or len(self.kept) <= MAX_ALTERNATIVES:
            return False
        if len(self.kept) > PLENTY:
            return True
        floor = rival_floor(self.best.evidence)
        return self.best.assignment.min() >= 0 and (
            sum(one.evidence >= floor for one in self.kept) > MAX_ALTERNATIVES
        )


def _pairs(placement: Placement) -> list[tuple[int, int]]:
    return [pair for pair in enumerate(placement.assignment.tolist()) if pair[1] >= 0]


class Search:
    """One call's search, from the first base to the last rival."""

    def __init__(self, passes: Passes, options: Options) -> None:
        self.passes, self.options, self.seen = passes, options, Placements()
        self.mirrors = (False, True) if options.reflection else (False,)
        self.finder: Stream | None = None

    def run(self) -> list[Placement]:
        """Every distinct placement worth a verdict, or else the best of the poor ones."""
        passes = self.passes
        if self.options.rigid and not self.options.all_occurrences:
            self._pass(self._usual(False))
        if not self._certain():
            streams = schedule.plan(passes.shape, passes.scales, passes.noise, self.mirrors)
            self._find(schedule.in_turn(passes.shape, streams))
        best = self.seen.best
        if best and best.convincing:
            self._seek_rivals(best)
        return self.seen.kept or ([best] if best else [])

    def mirror_image_fits(self) -> bool:
        """A brief look, after a failure, for the commonest cause of one."""
        passes, self.seen = self.passes, Placements()
        finished, passes.budget = passes.finished, min(passes.budget, 1.15 * passes.work + 50_000)
        streams = schedule.plan(passes.shape, passes.scales, passes.noise, (True,))
        self._find(schedule.in_turn(passes.shape, streams))
        passes.finished = finished
        return self._certain()

    def _usual(self, mirrored: bool) -> Stream:
        """The likeliest guess, tried before any planning, which would cost a small job dearly."""
        passes = self.passes
        noise = passes.noise or schedule.USUAL.noise * min(passes.shape.spacing, 1.0)
        return schedule.new_stream(passes.shape, Level(noise, 0.5, 1.0), passes.scales, mirrored, 1)

    def _certain(self) -> bool:
        return self.seen.best is not None and self.seen.best.evidence > CERTAIN

    def _find(self, streams: Iterable[Stream]) -> None:
        passes, patience = self.passes, math.inf
        for stream in streams:
            if passes.work > patience or passes.exhausted():
                return
            self._pass(stream)
            if self._certain():
                return
            if self.seen.best and self.seen.best.convincing:
                patience = min(patience, RIVAL_EFFORT * passes.work)

    def _pass(self, stream: Stream) -> None:
        seen, best = self.seen, self.seen.best
        for seed in self.passes.run(stream):
            seen.add(self.passes.refine(seed, stream))
            if self.passes.exhausted() or (not self.options.all_occurrences and seen.saturated()):
                break
        if seen.best is not best:
            self.finder = stream

    def _seek_rivals(self, best: Placement) -> None:
        passes, everything = self.passes, self.options.all_occurrences
        limit = math.inf if everything else passes.work + RIVAL_EFFORT * passes.work + RIVAL_WORK
        streams = self._rival_streams(best)
        for stream in schedule.in_turn(passes.shape, streams) if streams else ():
            if not everything and self.seen.saturated():
                return
            if passes.work + stream.cost < limit and not passes.exhausted():
                self._pass(stream)
            else:
                stream.remaining = 0

    def _rival_streams(self, best: Placement) -> list[Stream]:
        """Passes at the noise now known, on bases of matched nodes, enough to meet a second copy."""
        passes, finder, shape = self.passes, self.finder, self.passes.shape
        assert finder is not None
        noise = passes.noise or max(best.noise / passes.unit, 3 * passes.least_noise)
        presence = np.count_nonzero(best.assignment >= 0) / shape.n_template
        covered = finder.noise > 0.85 * noise and len(self.seen.kept) == 1
        if self.options.all_occurrences:
            noise = passes.noise or max(1.5 * noise, finder.noise)
            presence, covered = 0.4, False
            count = schedule.bases_needed(shape, presence, schedule.MISS)
        elif presence == 1:
            if covered and self.options.rigid and not self.options.reflection:
                return []
            count = 1
        else:
            count = min(schedule.bases_needed(shape, presence, RIVAL_MISS), 8)
        streams = []
        for part in schedule.octaves(passes.scales):
            for mirrored in self.mirrors:
                done = covered and mirrored == finder.mirrored and part == (finder.low, finder.high)
                stream = schedule.new_stream(
                    shape, Level(noise, presence, 1.0), part, mirrored, count - done
                )
                stream.uses[: shape.n_template] = 3.0 * (best.assignment < 0)
                streams.append(stream)
        return streams
