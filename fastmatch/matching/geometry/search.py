"""Propose poses until one convinces, then look for its rivals."""

import math

from fastmatch.kernels.geometry.layout import SETTLED
from fastmatch.kernels.geometry.refine import measure_matched
from fastmatch.matching.geometry import schedule
from fastmatch.matching.geometry.passes import run_pass
from fastmatch.matching.geometry.placing import ROUGH, place
from fastmatch.matching.geometry.pool import Pool
from fastmatch.matching.geometry.schedule import Level, Stream
from fastmatch.matching.geometry.workspace import Workspace
from fastmatch.matching.verdict import Placement, rival_floor

#: Below this evidence a placement may be a fragment of a better one, so the search goes on...
CERTAIN = 12.0
#: ...for this many times the work done so far.
DOUBT_EFFORT = 4
#: Parallel lines, as on a facade, fit loosely in many places; below this a better one is sought.
CERTAIN_SEGMENTS = 30.0
#: The accepted chance of missing a second copy that is as complete as the first.
RIVAL_MISS = 0.13
#: Looking for rivals may cost this many times the work of finding the template, and this much.
RIVAL_EFFORT, RIVAL_WORK = 2, 1_000_000
#: The share of a failed search's work that goes on looking for the mirror image.
MIRROR_EFFORT = 0.1
#: In a repetitive scene a placement with this many times less noise is sought, with this work.
TIGHTER, TIGHTER_WORK = 4.0, 80_000_000


class Search:
    """One call's search, from the first base to the last rival."""

    def __init__(self, space: Workspace) -> None:
        self.space, self.options, self.pool = space, space.options, Pool()
        self.mirrors = (False, True) if self.options.reflection else (False,)
        self.finder: Stream | None = None
        self.rescaled = False  # whether the template was seen at a scale that is not allowed
        self.mirrored = False  # or as a mirror image that is not allowed

    def run(self) -> list[Placement]:
        """Every distinct placement worth a verdict, or else the best of the poor ones."""
        if self.options.rigid:
            self._pass(self._usual())
        if not self._certain():
            self._find(self.mirrors)
        if (best := self.pool.best) and best.convincing:
            share, slice_like = self._describe(best)
            self._seek_rivals(best, share)
            if self.pool.nearly_repetitive() and self.space.noise is None:
                self._seek_tighter(best.noise / self.space.unit / TIGHTER, 0.8 * share)
            if not self.options.reflection and (slice_like or not self._certain()):
                self._discard_mirror_slice()
        return self.pool.kept or ([self.pool.best] if self.pool.best else [])

    @property
    def convinced(self) -> bool:
        return self.pool.best is not None and self.pool.best.convincing

    def mirror_image(self, effort: float = MIRROR_EFFORT) -> Placement | None:
        """A brief look for a mirror image that is not allowed; `effort` is a share of the work."""
        aside = Search(self.space)
        with self.space.briefly(effort * self.space.work + 50_000):
            aside._find((True,))
        return aside.pool.best if aside._certain() else None

    def _discard_mirror_slice(self) -> None:
        """The nodes near a mirror's line or plane match without it, but are not the template."""
        self.space.pairs[SETTLED] = -1
        best, image = self.pool.best, self.mirror_image(effort=0.3)
        if best and image and rival_floor(image.evidence) > best.evidence:
            self.pool.ban(image)
            if not self._certain():
                self.pool = Pool()
            self.mirrored = not self.convinced

    def _describe(self, placement: Placement) -> tuple[float, bool]:
        """The share of the nodes that are matched, and whether they may be a mirror image's slice.

        They may if they are few, or so thin that turning them over would change little.
        """
        space, nodes = self.space, self.space.template(False)
        count, thinnest = measure_matched(nodes, placement.assignment, space.shape.dims)
        share, noise = count / len(nodes), max(placement.noise / space.unit, space.least_noise)
        thin = thinnest * (self.finder.low if self.finder else 1.0) < 4 * noise
        return share, (thin or share < 0.6) if noise > ROUGH else share < (1 if thin else 0.45)

    def _usual(self) -> Stream:
        """The likeliest guess, tried before any planning, which would cost a small job dearly."""
        space = self.space
        noise = space.noise or schedule.USUAL.noise * schedule.noise_unit(space.shape, 1.0)
        return schedule.new_stream(space.shape, Level(noise, 0.5, 1.0), space.scales, False, 1)

    def _certain(self) -> bool:
        return self.pool.best is not None and self.pool.best.evidence > CERTAIN

    def _find(self, mirrors: tuple[bool, ...]) -> None:
        space, patience = self.space, math.inf
        streams = schedule.plan(space.shape, space.scales, space.noise, mirrors)
        for stream in schedule.in_turn(space.shape, streams):
            if space.work > patience or space.exhausted():
                return
            self._pass(stream)
            if self._certain():
                return
            if self.convinced:
                patience = min(patience, DOUBT_EFFORT * space.work)

    def _pass(self, stream: Stream, *, whole: bool = False) -> None:
        space, pool, best = self.space, self.pool, self.pool.best
        for seed in run_pass(space, stream):
            placement, rescaled = place(space, seed, stream)
            stream.duds += placement.evidence < 0
            if rescaled:
                pool.ban(placement)
                if placement.evidence > CERTAIN and not self.rescaled:
                    self.rescaled = True
                    space.pairs[SETTLED] = space.grid_rows(placement.assignment)
            else:
                pool.add(placement)
            if space.exhausted() or (not whole and self._enough()):
                break
        if pool.best is not best:
            self.finder = stream

    def _enough(self) -> bool:
        return not self.options.all_occurrences and self.pool.saturated()

    def _seek_rivals(self, best: Placement, presence: float) -> None:
        space = self.space
        doubtful = space.scene.segments and best.evidence < CERTAIN_SEGMENTS
        thorough = self.options.all_occurrences or doubtful
        if not (streams := self._rival_streams(best, presence, thorough)):
            return
        limit = (1 + RIVAL_EFFORT) * space.work + RIVAL_WORK
        space.pairs[SETTLED] = space.grid_rows(best.assignment)
        for stream in schedule.in_turn(space.shape, streams):
            if self._enough() or space.exhausted():
                return
            if thorough or space.work + stream.cost < limit:
                self._pass(stream)
            else:
                stream.remaining = 0

    def _seek_tighter(self, noise: float, presence: float) -> None:
        """In an orchard a plot fits loosely anywhere, which must not hide where it fits closely."""
        space, finder, shape = self.space, self.finder, self.space.shape
        if finder is None or noise < space.least_noise:
            return
        count = schedule.bases_needed(shape, presence, schedule.MISS)
        level, scales = Level(noise, presence, 1.0), (finder.low, finder.high)
        streams = [schedule.new_stream(shape, level, scales, way, count) for way in self.mirrors]
        with space.briefly(RIVAL_EFFORT * space.work + TIGHTER_WORK):
            for stream in schedule.in_turn(shape, streams):
                self._pass(stream, whole=True)
                if space.exhausted() or not self.pool.nearly_repetitive():
                    break
        space.finished &= not space.deadline.passed

    def _rival_streams(self, best: Placement, presence: float, thorough: bool) -> list[Stream]:
        """Passes at the noise now known, on bases of matched nodes, enough to meet another copy."""
        space, finder, shape = self.space, self.finder, self.space.shape
        assert finder is not None
        noise = space.noise or max(best.noise / space.unit, 3 * space.least_noise)
        covered = finder.noise > 0.85 * noise and len(self.pool.kept) == 1
        if thorough:
            noise, presence, covered = space.noise or max(1.5 * noise, finder.noise), 0.4, False
            count = schedule.bases_needed(shape, presence, 0.1 * schedule.MISS)
        elif presence < 1:
            count = min(schedule.bases_needed(shape, presence, RIVAL_MISS), 8)
        elif covered and self.options.rigid and not self.options.reflection:
            return []
        else:
            count = 1
        level, streams = Level(noise, presence, 1.0), []
        for part in schedule.octaves(shape, space.scales):
            for mirrored in self.mirrors:
                done = covered and (mirrored, *part) == (finder.mirrored, finder.low, finder.high)
                streams.append(schedule.new_stream(shape, level, part, mirrored, count - done))
                streams[-1].uses[: shape.n_template] = 3.0 * (best.assignment < 0)
        return streams
