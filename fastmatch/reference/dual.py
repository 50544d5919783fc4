"""A lower bound on the complete model, by Lagrangian duality.

Node i takes one of its candidates s, at the cost unary[i][s], and no label is taken twice. Take any
messages m[i, j] from each link to its two nodes, and any prices p >= 0 of the labels. With

    belief[i][s]      = unary[i][s] + p[label[i][s]] + sum over j of m[i, j][s]
    rest[i, j][s, t]  = pairwise[i, j][s, t] - m[i, j][s] - m[j, i][t],

an assignment's energy is its beliefs plus its rests, less the prices of the labels that it takes.
So no energy is below the sum of the least beliefs and the least rests, less all the prices.
"""

from typing import TypeAlias

import numpy as np

from fastmatch.reference.chain import Floats

ByLink: TypeAlias = dict[tuple[int, int], Floats]
"""With (j, i) beside every (i, j). A table of costs is inf where two candidates share a label."""


def sweep(priced: list[Floats], pairwise: ByLink, messages: ByLink, forward: bool) -> float:
    """Improve the messages in one pass of sequential tree-reweighted message passing (TRW-S).

    `priced` are the unary costs with their labels' prices. Each node in turn hands equal shares of
    its belief to the links that lead onwards, and they pass to their far nodes all that they can.
    What cannot be passed on is returned: a bound, once the sum of the prices is subtracted.
    """
    bound = 0.0
    for i in range(len(priced))[:: 1 if forward else -1]:
        linked = [j for near, j in pairwise if near == i]
        onward = [j for j in linked if (j > i) == forward]
        belief = priced[i] + sum(messages[i, j] for j in linked)
        share = (belief - belief.min()) / max(len(onward), len(linked) - len(onward), 1)
        bound += belief.min()
        for j in onward:
            passed = np.min((share - messages[i, j])[:, None] + pairwise[i, j], axis=0)
            messages[j, i] = passed - passed.min()
            bound += passed.min()
    return float(bound)
