"""Counts around each node that an embedding can only raise, so that most nodes are ruled out."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastmatch.kernels.jit import inline, kernel
from fastmatch.model.graphs import Adjacency
from fastmatch.model.inputs import Floats, Ints

Profiles: TypeAlias = NDArray[np.uint16]

#: A profile counts the walks of each length from 1 up, then the arcs of each kind, hashed.
N_WALKS, N_KINDS = 5, 11
PROFILE = N_WALKS + N_KINDS
FULL = 2**16 - 1
N_SAMPLES = 64


class Domains(NamedTuple):
    """Template node i may take those of pool[spans[i, 0]:spans[i, 1]] that cover its profile.

    A count may exceed the template's by `excess`, which is 0 between graphs of equal size.
    """

    pool: Ints
    spans: Ints
    template_profiles: Profiles
    scene_profiles: Profiles
    excess: int


@kernel
def fill_profiles(graph: Adjacency, profiles: Profiles) -> None:
    """Fill the zeroed (n_nodes, PROFILE) `profiles`."""
    starts, keys = graph.starts, graph.keys
    for node in range(len(profiles)):
        profiles[node, 0] = min(starts[node + 1] - starts[node], FULL)
        for arc in range(starts[node], starts[node + 1]):
            kind = graph.node_labels[keys[arc] >> 1] + 4 * graph.arc_labels[arc]
            column = N_WALKS + (kind + 6 * (keys[arc] & 1)) % N_KINDS
            profiles[node, column] += profiles[node, column] < FULL
    for length in range(1, N_WALKS):
        for node in range(len(profiles)):
            walks = 0
            for arc in range(starts[node], starts[node + 1]):
                walks += profiles[keys[arc] >> 1, length - 1]
            profiles[node, length] = min(walks, FULL)


@inline
def covers(domains: Domains, node: int, candidate: int) -> bool:
    """Whether the candidate's profile leaves room for the node's."""
    fits = True
    for column in range(PROFILE):
        wanted = np.int32(domains.template_profiles[node, column])
        spare = np.int32(domains.scene_profiles[candidate, column]) - wanted
        fits &= bool(np.uint32(spare) <= np.uint32(domains.excess))
    return fits


@kernel
def estimate_domains(domains: Domains, sizes: Floats) -> None:
    """Estimate from a sample how many scene nodes each template node may take."""
    for node in range(len(sizes)):
        first, stop = domains.spans[node, 0], domains.spans[node, 1]
        stride = 1 + (stop - first) // N_SAMPLES
        hits = 0
        for place in range(first, stop, stride):
            hits += covers(domains, node, domains.pool[place])
        sizes[node] = hits * stride + 0.5 * (stride - 1)
