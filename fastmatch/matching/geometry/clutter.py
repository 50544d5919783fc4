"""How common a segment's length and direction are, among the others and among its neighbours."""

import math

import numpy as np

from fastmatch.model.inputs import Floats

PARALLEL, ALIKE, EQUAL = math.radians(3), math.log(1.5), math.log(1.15)
"""The angle within which segments run alike, and the gaps between like and equal log lengths."""
N_BESIDE, SCENE_WEIGHT = 6, 12
"""A segment is compared with so many neighbours, and the scene as a whole counts as so many."""


def segment_densities(centres: Floats, halves: Floats, dims: int) -> Floats:
    """(2, n): the density of each log length, and the excess of each direction over a uniform one.

    That excess is the greater where neighbours repeat a segment, as the two edges of a bar do.
    """
    from scipy.spatial import KDTree  # slow to import, and points do without

    count, lengths = len(halves), np.linalg.norm(halves, axis=1) + 1e-9
    logs, axes = np.log(lengths), (halves / lengths[:, None]).astype(np.float32)
    ordered, least = np.sort(logs), math.cos(PARALLEL)
    alike = ordered.searchsorted(logs + ALIKE) - ordered.searchsorted(logs - ALIKE)
    density = alike / (2 * ALIKE * count)

    sample = axes[:: 1 + count // 256].T
    blocks = (axes[start : start + 4096] for start in range(0, count, 4096))
    parallel = np.concatenate([(abs(block @ sample) > least).sum(1) for block in blocks])
    uniform = 2 * PARALLEL / math.pi if dims == 2 else 1 - least
    expected = uniform * sample.shape[1]
    excess = SCENE_WEIGHT * np.maximum((parallel - 2 - expected**0.5) / (expected + 0.1), 1)

    ranks = list(range(1, min(N_BESIDE + 1, count) + 1))
    nearest = np.transpose(KDTree(centres).query(centres, ranks)[1])[1:]
    for rows in nearest:
        repeats = (abs((axes[rows] * axes).sum(1)) > least) & (abs(logs[rows] - logs) < EQUAL)
        excess += repeats / (uniform * 2 * EQUAL * density)
    return np.array([density, excess / (SCENE_WEIGHT + len(nearest))])
