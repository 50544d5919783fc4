"""Groups of graphs that agree with each other better than with the rest."""

import numpy as np

from fastmatch.joint.collection import Collection, Mask
from fastmatch.model.inputs import Floats, Ints


def misfits(graphs: Collection, cliques: Ints) -> list[tuple[float, Mask]]:
    """Single graphs and the clusters of average linkage, the worst fitting first.

    A group's misfit is how much dearer its problems with other graphs are than the remaining
    problems, on average, as a share of the larger of the two energies.
    """
    energies, linked, found = (
        graphs.pair_energies(cliques).clip(max=graphs.penalty),
        graphs.linked > 0,
        [],
    )
    for group in _clusters(energies, graphs.linked):
        across = group[:, None] != group
        if (linked & across).any() and (linked & ~across).any():
            outer, inner = energies[linked & across].mean(), energies[linked & ~across].mean()
            if outer > inner:
                share = float((outer - inner) / max(abs(outer), abs(inner)))
                found.append((share, group if 2 * group.sum() <= len(group) else ~group))
    return sorted(found, key=lambda one: -one[0])


def _clusters(energies: Floats, linked: Floats) -> Mask:
    """A row for each split, with True for the side that lacks graph 0."""
    from scipy.cluster.hierarchy import linkage

    count = len(energies)
    gaps = np.where(linked, energies, energies[linked > 0].max())[np.triu_indices(count, 1)]
    groups = list(np.eye(count, dtype=bool))
    for first, second in linkage(gaps - gaps.min(), "average")[:-1, :2].astype(int):
        groups.append(groups[first] | groups[second])
    return np.unique([group ^ group[0] for group in groups], axis=0)
