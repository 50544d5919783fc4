"""SPDP, JT3 and JT4 on the dense kernels."""

import math
from functools import partial, reduce
from itertools import pairwise

import numpy as np

from fastmatch.kernels.costs.protocol import Row
from fastmatch.kernels.costs.queries import fill_table
from fastmatch.kernels.dense.band import backtrack, chain_step, meet, tetragram_step, trigram_step
from fastmatch.kernels.dense.tile import LANES
from fastmatch.model.inputs import Floats
from fastmatch.solvers.costs import compiled
from fastmatch.solvers.job import Answer, Map, SolveJob, serial_map, thread_map

# By band, in cells of a step: the least that is worth a thread, and the most for one kernel call,
# which keeps Ctrl-C and time limits prompt.
THREAD_CELLS = {1: 5e5, 2: 1.5e7, 3: 1e7}
CALL_CELLS = {1: 2e7, 2: 5e8, 3: 5e8}
TABLE_ROWS = 512
KEPT_BYTES = 2**25
"""Beyond this, reading a chain's attributes back is no quicker than computing them."""


def _padded(n_scene: int) -> int:
    return -(-n_scene // LANES) * LANES


def memory(n_template: int, n_scene: int, band: int) -> float:
    n_rows = (n_template - band + 1) * math.pow(n_scene, band - 1)
    n_rows += (band + 2) * n_scene if band > 1 else 0
    return 8.0 * _padded(n_scene) * (n_rows + n_template)


def marginals_memory(n_template: int, n_scene: int, band: int) -> float:
    return 2 * memory(n_template + 1, n_scene, band)


def aligned(*shape: int) -> Floats:
    """An empty array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    buffer = np.empty(size + 8)
    start = -buffer.__array_interface__["data"][0] % 64 // 8
    return buffer[start : start + size].reshape(shape)


class _Forward:
    """The messages along an order.

    `messages[k]` is the lowest energy of the nodes up to k + band - 1, for each labelling of the
    last `band` of them, with the axes that the kernels expect. With `only_best`, the last may
    hold inf wherever it is not lowest.
    """

    def __init__(self, job: SolveJob, only_best: bool = False) -> None:
        self.only_best = only_best
        self.job, self.arrays, self.nodes = job, compiled(job.problem), job.order.tolist()
        n_scene, band = job.problem.n_scene, job.band
        width, self.row = _padded(n_scene), self.arrays.row()
        self.unary = np.zeros((len(self.nodes), width))
        if job.problem.node_costs is not None:
            self.unary[:, :n_scene] = job.problem.node_costs[job.order]
        self.unary[:, n_scene:] = np.inf
        self.tables = aligned(band, n_scene if band > 1 else 0, width)
        self.tables[:, :, n_scene:] = np.inf
        axes = [n_scene if band > 2 else 1, n_scene if band > 1 else 1, width]
        self.messages = aligned(len(self.nodes) - band + 1, *axes)
        n_cells = n_scene ** (band + 1)
        threads = max(1, min(job.threads, int(n_cells / THREAD_CELLS[band])))
        n_calls = max(math.ceil(n_cells / CALL_CELLS[band]), threads)
        n_calls = min(n_calls, n_scene)
        self.spans = list(pairwise(n_scene * k // n_calls for k in range(n_calls + 1)))
        self.kept_rows: dict[tuple[int, int], Row] = {}
        with thread_map(threads) as each:
            if threads > 1 and band == 3:
                each(self.touch, range(len(self.messages)))
            self.clique(0, self.messages[0], each)
            for k in range(band, len(self.nodes)):
                (self.chain_step if band == 1 else self.tree_step)(k, each)

    def touch(self, k: int) -> None:
        """Map a message's pages. In a step, every thread would wait for each page in turn."""
        self.job.check_time()
        self.messages[k].ravel()[::512] = 0.0

    def table(self, i: int, j: int, slot: int = 0) -> Floats:
        out: Floats = self.tables[slot]
        for a in range(0, len(out), TABLE_ROWS):
            self.job.check_time()
            rows = out[a : a + TABLE_ROWS]
            fill_table(self.arrays.costs, self.nodes[i], self.nodes[j], self.row, rows, a)
        return out

    def clique(self, k: int, out: Floats, each: Map = serial_map) -> Floats:
        """All terms among nodes k to k + band - 1, laid out as a message."""
        n_scene, unary = self.arrays.n_scene, self.unary[k:]
        if self.job.band == 1:
            out[0, 0] = unary[0]
        elif self.job.band == 2:
            np.add(self.table(k, k + 1), unary[1], out=out[0])
            out[0] += unary[0, :n_scene, None]
        else:
            # A step that eliminates a node with one label and no cost.
            first = self.table(k, k + 1) + unary[1] + unary[0, :n_scene, None]
            self.table(k + 1, k + 2, 0)
            self.table(k, k + 2, 1)
            self.tables[2, 0] = 0.0
            each(partial(self.product, first[:, None], unary[2], out), self.spans)
        return out

    def stack(self, n_rows: int) -> Row:
        """Room for the attributes of this many rows, or in a large scene of one."""
        fits = self.row.attributes.nbytes * self.arrays.n_scene <= KEPT_BYTES
        labels, costs, attributes, held = self.arrays.row()
        height = n_rows if fits else 1
        return Row(labels, costs, aligned(height, *attributes.shape), held[None].repeat(height, 0))

    def chain_step(self, k: int, each: Map) -> None:
        message, nodes = self.messages[k - 1, 0, 0], (self.nodes[k - 1], self.nodes[k])

        def part(span: tuple[int, int]) -> Floats:
            self.job.check_time()
            out = np.full(len(message), np.inf)
            rows = self.kept_rows.get(span) or self.stack(span[1] - span[0])
            if len(rows.held) > 1:
                self.kept_rows[span] = rows
            chain_step(self.arrays.costs, nodes, message[span[0] : span[1]], span[0], rows, out)
            return out

        self.messages[k, 0, 0] = reduce(np.minimum, each(part, self.spans)) + self.unary[k]

    def tree_step(self, k: int, each: Map) -> None:
        band = self.job.band
        for back in range(band):
            self.table(k - back - 1, k, back)
        message, out = self.messages[k - band], self.messages[k - band + 1]
        product, spans = partial(self.product, message, self.unary[k], out), self.spans
        if self.only_best and band == 3 and k == len(self.nodes) - 1:
            # One product for each b: after the most promising, only those that could beat it.
            floor = self.tables.min(axis=(1, 2)).sum() + self.unary[k].min()
            bounds = message.min(axis=(1, 2)) + floor
            first, out[:] = int(bounds.argmin()), np.inf
            product((first, first + 1))
            hopeful = np.flatnonzero(bounds <= out[:, first].min()).tolist()
            spans = [(b, b + 1) for b in hopeful if b != first]
        each(product, spans)

    def product(self, message: Floats, unary: Floats, out: Floats, span: tuple[int, int]) -> None:
        self.job.check_time()
        if self.job.band == 2:
            trigram_step(message[0], self.tables, unary, out[0], *span)
        else:
            tetragram_step(message, self.tables, unary, out, *span)


def solve(job: SolveJob) -> Answer:
    forward, band = _Forward(job, only_best=True), job.band
    last = forward.messages[-1]
    b, a, c = np.unravel_index(last.argmin(), last.shape)
    if not last[b, a, c] < np.inf:
        return Answer(None, np.inf)
    labels = np.empty(len(job.order), np.int64)
    labels[-band:] = (a, b, c) if band == 3 else (b, a, c)[-band:]
    backtrack(forward.arrays.costs, forward.messages, job.order, band, labels)
    return Answer(labels, forward.arrays.energy(job.order, band, labels))


def min_marginals(job: SolveJob) -> Floats:
    """The messages from both ends meet on each `band` nodes, whose own terms both have counted."""
    forward, band = _Forward(job), job.band
    backward = _Forward(job._replace(order=job.order[::-1].copy()))
    lowest, last = np.empty((len(job.order), job.problem.n_scene)), len(forward.messages) - 1
    scratch = np.empty_like(forward.messages[0])
    for k in {*range(0, last, band), last}:
        opposite = backward.messages[last - k]
        opposite = opposite.swapaxes(1, 2) if band > 1 else opposite
        minima = np.full((3, job.problem.n_scene), np.inf)
        meet(forward.messages[k], opposite, forward.clique(k, scratch), minima)
        lowest[k : k + band] = minima[[[2], [0, 2], [0, 1, 2]][band - 1]]
    return lowest
