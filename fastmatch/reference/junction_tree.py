"""JT3 and JT4: HUGIN's two passes over cliques and separators (section 3.3 of the paper).

Clique k holds nodes k to k + band, one axis each, and shares all but its first with clique k + 1.
"""

import numpy as np

from fastmatch.reference.chain import Floats, Ints, Pairwise


def clique_potential(unary: Floats, pairwise: Pairwise, k: int, size: int) -> Floats:
    """The terms of the clique's first node; the last clique takes those of all its nodes."""
    axes = set(range(size))
    potential = np.zeros((1,) * size)
    for p in reversed(range(size if k + size == len(unary) else 1)):
        potential = potential + np.expand_dims(unary[k + p], tuple(axes - {p}))
        for q in range(p + 1, size):
            potential = potential + np.expand_dims(pairwise(k + p, k + q), tuple(axes - {p, q}))
    return potential


def hugin(unary: Floats, pairwise: Pairwise, band: int) -> list[Floats]:
    """Each clique's potential after both passes: the lowest energy with its nodes at each labels.

    A message from V to W through separator S is
    phi*_S = min over V \\ S of psi_V, and psi*_W = psi_W + phi*_S - phi_S.
    """
    size = min(band + 1, len(unary))
    cliques, separators = [clique_potential(unary, pairwise, 0, size)], []
    for k in range(1, len(unary) - size + 1):
        separators.append(cliques[-1].min(axis=0))
        cliques.append(clique_potential(unary, pairwise, k, size))
        cliques[-1] += separators[-1][..., None]
    for k, separator in reversed(list(enumerate(separators))):
        # Where the separator forbids a labelling, so does the clique: the paper's 0 / 0 = 0.
        cliques[k] += cliques[k + 1].min(axis=-1) - np.where(np.isinf(separator), 0, separator)
    return cliques


def junction_tree(unary: Floats, pairwise: Pairwise, band: int) -> tuple[Ints, float]:
    """The best labels and their energy. Each clique extends the last, so ties stay consistent."""
    first, *others = hugin(unary, pairwise, band)
    labels = list(np.unravel_index(first.argmin(), first.shape))
    for clique in others:
        labels.append(clique[tuple(labels[-band:])].argmin())
    return np.array(labels), float(first.min())


def min_marginals(unary: Floats, pairwise: Pairwise, band: int) -> Floats:
    """(T, S): the lowest energy with i at a."""
    cliques = hugin(unary, pairwise, band)
    homes = [(clique, 0) for clique in cliques]
    homes += [(cliques[-1], axis) for axis in range(1, cliques[-1].ndim)]
    return np.array(
        [clique.min(axis=tuple(set(range(clique.ndim)) - {axis})) for clique, axis in homes]
    )
