"""A sequential probability ratio test, as in randomised RANSAC (Matas and Chum, 2005).

Nearly all are dropped after four verification points. A batch meets each point together.
"""

import math

import numpy as np

from fastmatch.kernels.geometry.batch import BATCH, ENTRY, ODDS, RATIO, WEIGHT, Hypotheses, frame_at
from fastmatch.kernels.geometry.frames import Guess, Seeds, sow
from fastmatch.kernels.geometry.nodes import Checks, Nodes, support
from fastmatch.kernels.geometry.raster import Raster
from fastmatch.kernels.geometry.samples import Pattern
from fastmatch.kernels.geometry.vectors import int64, load
from fastmatch.kernels.jit import inline, inner

REJECT = 0.04
"""The likelihood ratio at which a hypothesis is dropped."""
FIRST_LOOK, NEXT_LOOK = 4, 3
"""That is looked for after this many verification points at least, and then this many more."""


@inline
def _drop(batch: Hypotheses, count: int) -> int:
    """Close the gaps that the rejected hypotheses leave; -> how many remain."""
    values, kept = batch.values, np.uint64(0)
    for n in range(np.uint64(count)):
        batch.indexes[kept] = n
        kept += np.uint64(values[n + ODDS] >= REJECT)
    for n in range(kept):
        source = np.uint64(batch.indexes[n])
        for start in range(0, int64(RATIO), BATCH):
            values[np.uint64(start) + n] = values[np.uint64(start) + source]
    return int64(kept)


@inner
def verify(
    scene: Nodes,
    raster: Raster,
    guess: Guess,
    pattern: Pattern,
    checks: Checks,
    batch: Hypotheses,
    seeds: Seeds,
    state: tuple[int, float],
) -> tuple[float, int]:
    """Test so many hypotheses, and keep any that beat these odds; -> the odds to beat, and work."""
    (count, floor), values, presence, work = state, batch.values, guess.presence, 0
    look = max(FIRST_LOOK, math.ceil(math.log(REJECT) / math.log1p(-presence)) + 1)
    for k in range(pattern.n_checks):
        check = load(checks.centres, k), load(checks.halves, k), load(checks.spreads, k)
        work += support(scene, raster, batch, count, check)
        for n in range(np.uint64(count)):
            values[n + ODDS] *= 1.0 - presence + presence * values[n + RATIO]
        if k + 1 == look:
            count, look, work = _drop(batch, count), look + NEXT_LOOK, work + count
    for n in range(np.uint64(count)):
        odds = values[n + ODDS] * values[n + WEIGHT]
        if odds > floor:
            (origin, axes), rows = frame_at(values, n), batch.samples[int(values[n + ENTRY])]
            sample = int64(rows[0]), int64(rows[1]), int64(rows[2]), int64(rows[3])
            samples, ends = (pattern.sample, sample), (pattern.origin, origin)
            worst = sow(seeds, guess, odds, samples, ends, pattern.inverse, axes)[0]
            floor = max(floor, worst)
    return floor, work
