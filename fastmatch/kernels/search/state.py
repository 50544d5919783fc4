"""The arrays of a search: what it is asked to do, and how far one worker of it has come."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmatch.kernels.costs.protocol import Row
from fastmatch.model.inputs import Floats, Ints

STEP = np.dtype(
    [
        ("node", np.int64),  # the template node that this level places
        ("anchor", np.int64),  # the level from whose label its candidates are listed
        ("horizon", np.int64),  # the last level that has candidates once this one is placed
        ("twin", np.int64),  # an earlier level whose label this one's must exceed, or -1
        ("share", np.float64),  # the part of the best energy that the levels up to here may use
        ("rest", np.float64),  # a lower bound on the edges among the levels after this one
    ]
)
LEVEL = np.dtype(
    [
        ("label", np.int64),
        ("tried", np.int64),  # how many of this level's candidates have been taken
        ("discrepancies", np.int64),  # the sum of the ranks of the choices down to here
        ("top", np.int64),  # where the lists that this label left end
        ("energy", np.float64),  # of the levels down to here
        ("bound", np.float64),  # on the energy of any way to complete them
    ]
)
LIST = np.dtype([("start", np.int64), ("stop", np.int64), ("lowest", np.float64)])
SEEN = np.dtype([("level", np.int64), ("labels", np.int64), ("energy", np.float64)])
CURSOR = np.dtype(
    [
        ("depth", np.int64),
        ("root", np.int64),  # the next one to take
        ("stride", np.int64),
        ("work", np.int64),
        ("n_seen", np.int64),  # how many entries have been written to the table of states
        ("best", np.float64),  # only a lower energy than this is of interest
    ]
)
FINISHED, PAUSED, IMPROVED, OUT_OF_ROOM = range(4)
UNLIMITED = 2**62


class PassPlan(NamedTuple):
    """One pass over the roots. With all shares 1 and no limit on choices, it misses nothing."""

    steps: NDArray[Any]  # (T,) STEP
    band: int
    max_seconds: int  # how many labels of the second level to try with each root
    max_discrepancies: int  # the largest sum of the ranks of the choices after that
    unary: Floats  # (T, S), or empty
    roots: Ints  # the labels of the first level, in the order to try them
    scene_twins: Ints  # (S,): the previous node that is interchangeable with each, or -1; or empty


class Worker(NamedTuple):
    """A depth-first walk over some of the roots, which can pause at any node."""

    cursor: NDArray[Any]  # (1,) CURSOR
    levels: NDArray[Any]  # (T,) LEVEL
    lists: NDArray[Any]  # LIST at [k, j - k - 1]: the candidates of level j, given those up to k
    labels: NDArray[np.uint32]  # a stack of all lists' candidates
    costs: Floats  # and their costs against the levels placed
    seen: NDArray[Any]  # SEEN: a hash table of the cheapest way to each state; or empty
    best: Ints  # (T,): the labels that gave the cursor's best
    row: Row
