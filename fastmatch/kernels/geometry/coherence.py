"""How far wrong candidates come in clumps, as they do where neighbours have like descriptors.

By chance, a candidate's partner is any scene node or, with a probability that is measured on the
rejected candidates, one near the partner of a neighbour's. Pairs that follow one another so are
less of a coincidence.
"""

import math

from fastmatch.kernels.geometry.association import Pairing
from fastmatch.kernels.geometry.tree import within
from fastmatch.kernels.geometry.vectors import Rows, int64, load, squared_distance
from fastmatch.kernels.jit import frequent, inner

N_NEIGHBOURS, N_CLOSE = 8, 24
"""About so many template nodes are a node's neighbours, and so many scene nodes, or more
if the noise reaches them, close to one."""
N_SAMPLED = 100


@inner
def _followers(
    pairing: Pairing, node: int, row: int, assignment: Rows, n_close: float, found: Rows
) -> tuple[int, int, int]:
    """Count the neighbours' candidates; those with partners close to `row`; and those chosen."""
    own, other, total, close, chosen = pairing.template.tree, pairing.scene.tree, 0, 0, 0
    reach = (N_NEIGHBOURS / (own.dims + 1)) ** (2 / own.dims) * float(own.spacing[node]) ** 2
    limit = (n_close / (own.dims + 1)) ** (2 / own.dims) * float(other.spacing[row]) ** 2
    count = within(own, load(own.points, node), -1.0, reach, found)[0]
    for near in found[: min(count, 2 * N_NEIGHBOURS)]:
        partners = pairing.listed[pairing.starts[near] : pairing.starts[near + 1]]
        for partner in partners[: len(partners) * (near != node)]:
            apart = squared_distance(load(other.points, int64(partner)), load(other.points, row))
            total, close = total + 1, close + (apart < limit)
            chosen += apart < limit and assignment[near] == partner
    return total, close, chosen


@frequent
def discounted(
    pairing: Pairing, owners: Rows, assignment: Rows, fit: tuple[int, float, float], found: Rows
) -> float:
    """The evidence that is left. `fit` has the number of pairs, the noise in spacings, and it.

    The first pair of a clump loses nothing. Those that the noise cannot tell apart count as one.
    """
    n_pairs, noise, evidence = fit
    tree, seen, followed = pairing.scene.tree, 20.0, 0.0
    n_blurred = (tree.dims + 1) * (2.0 * noise) ** tree.dims
    n_close = max(float(N_CLOSE), n_blurred)
    chance = min(n_close / len(tree.points), 0.9)
    for k in range(0, len(owners), 1 + len(owners) // N_SAMPLED):
        node, row = int64(owners[k]), int64(pairing.listed[k])
        if assignment[node] != row:
            total, close, _ = _followers(pairing, node, row, assignment, n_close, found)
            seen, followed = seen + total, followed + close - chance * total
    rate, stride = max(followed / (seen * (1.0 - chance)), 0.0), 1 + n_pairs // N_SAMPLED
    loss, n_chosen, count = 0.0, 0, 0
    for node in range(len(assignment)):
        count += assignment[node] >= 0
        if assignment[node] >= 0 and count % stride == 0:
            row = int64(assignment[node])
            total, close, chosen = _followers(pairing, node, row, assignment, n_close, found)
            excess = 1.0 - rate + rate * close / (max(total, N_NEIGHBOURS) * chance)
            loss += math.log(excess) * (chosen / (chosen + 1.0) if close else 0.5)
            n_chosen += chosen
    evidence -= max(stride * loss, 0.0)
    effect = 1.0 + rate * n_blurred * n_chosen * stride / (n_pairs * N_NEIGHBOURS)
    return min(evidence, evidence / effect) - math.log(effect)
