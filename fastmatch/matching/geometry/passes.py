"""One pass of one base over the scene."""

import math
from collections.abc import Iterator

import numpy as np

from fastmatch.kernels.geometry.bases import choose_base
from fastmatch.kernels.geometry.layout import Trial
from fastmatch.kernels.geometry.scan import QUOTA, scan
from fastmatch.matching.geometry.schedule import OVERHEAD, Shape, Stream
from fastmatch.matching.geometry.workspace import Workspace

#: A pass that costs this many times its estimate is put off.
SURPRISE = 10


def run_pass(space: Workspace, stream: Stream) -> Iterator[int]:
    """Try the stream's next base. Yields places in ``space.seeds``, valid until the next one."""
    model, state, seeds, index = space.model, space.state, space.seeds, space.index
    nodes, trial, start = space.template(stream.mirrored), _trial(space.shape, stream), space.work
    length, outermost = _base_length(space.shape, stream, space.draws)
    choose_base(model, nodes, space.pairs, stream.uses, space.draws, length, outermost, state)
    space.draws += 1
    stream.drawn += 1
    stream.remaining -= 1
    space.work += OVERHEAD + 10 * len(nodes)
    done, allowance = 0, max(SURPRISE * stream.cost, QUOTA) if stream.cost else math.inf
    while done < space.shape.n_scene and not space.exhausted():
        count, done, work, cut = scan(
            model, trial, nodes, index.grid, index.raster, space.scratch, state, seeds
        )
        space.work += work
        space.finished &= not cut
        yield from range(count) if count < 2 else np.argsort(-seeds["odds"][:count]).tolist()
        if done < space.shape.n_scene and space.work - start > allowance:
            # A dense cluster has made the pass far dearer than planned: let cheaper ones go first.
            stream.remaining += 1
            stream.spent, stream.cost = stream.spent + space.work - start, 3 * (space.work - start)
            return
    stream.spent += space.work - start
    stream.cost = stream.spent / stream.drawn


def _trial(shape: Shape, stream: Stream) -> Trial:
    """Early bases expect most nodes present; later ones are many, so each may be stricter."""
    witnesses = max(shape.n_template - shape.base_size, 1)
    least = 1 - (1 - stream.presence) * shape.n_template / witnesses
    presence = min(max(least + 0.03, 0.7 - 0.06 * stream.drawn, 0.2), 0.8)
    leeway = stream.noise * (2.2 if stream.noise > 0.1 else 2.7 if stream.drawn else 3.6)
    slack = 0.25 if stream.drawn % 3 == 2 else 0.08
    bar = 0.3 * (1 + stream.duds / (2 + stream.drawn)) ** 4  # clusters flatter wrong poses
    return Trial(stream.noise**2, stream.low, stream.high, presence, leeway, slack, bar)


def _base_length(shape: Shape, stream: Stream, draw: int) -> tuple[float, bool]:
    """Short bases fit few pairs of scene nodes; so do those that nearly span the scene."""
    if shape.diagonal * stream.high > 0.75 * shape.scene_diagonal and stream.drawn % 2 == 0:
        return min(shape.diagonal, shape.scene_diagonal / stream.low), True
    return max(shape.spacing * (1.0 + 0.25 * (draw % 3)), 12 * stream.noise / stream.high), False
