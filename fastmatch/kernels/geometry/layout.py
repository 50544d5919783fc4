"""The arrays and records that the geometric kernels share.

Both sides are tables with one row a node, in units of the scene's spacing:

    x, y, z, weight | half x, y, z and half length (segments only) | labels | numbers

z is 0 in the plane. The weight is the local density for a scene node, and for a template node the
factor that makes the likeness of its features average 1 over the scene.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Rows: TypeAlias = NDArray[np.uint32]
Vector: TypeAlias = tuple[float, float, float]
Axes: TypeAlias = tuple[Vector, Vector, Vector]
Record: TypeAlias = Any

#: Numba compiles a function again for each kind of integer, and for each constant, that it is
#: given, so every row number is first made a plain signed one.
signed: Callable[[Any], int] = cast(Any, np.int64)

WEIGHT, DIRECTION, HALF_LENGTH = 3, 4, 7
#: The rows of the table of pairs, each a scene row or -1 for every template node.
ASSIGNED, PINNED, SETTLED = 0, 1, 2
POINT_WIDTH, SEGMENT_WIDTH = 4, 8

#: The nodes nearest to a base, itself included, on which its poses are tried.
WITNESSES = 64
#: Witnesses looked up in the raster between two decisions.
GLANCE = 8
#: A pixel holds the squared distance to the scene times LEVELS, or FAR from half a unit on.
LEVELS, FAR = 256.0, 63
#: Scene nodes whose distances are compared at once.
BLOCK = 32
#: Pose parameters: 3 of shift, 3 of turn, the log of the scale, and 1 of padding.
PARAMETERS = 8


class Grid(NamedTuple):
    """The scene sorted into unit cells. Cell numbers wrap round, so empty space costs nothing."""

    nodes: Floats
    columns: Floats  # x, y and z again, as three rows with BLOCK entries to spare
    starts: Rows
    low: Vector
    high: Vector
    mask: tuple[int, int, int]


class Raster(NamedTuple):
    """The distance to the scene, in pixels that wrap round where `mask` is not -1."""

    pixels: NDArray[np.uint8]
    offset: Vector  # of the scene's origin, in pixels
    size: tuple[int, int, int]
    mask: tuple[int, int, int]
    stride: tuple[int, int]
    resolution: float  # pixels to the unit


class Model(NamedTuple):
    """What holds for a whole search."""

    dims: int
    first_label: int
    first_number: int
    min_scale: float
    max_scale: float
    radius: float  # of the template


class Trial(NamedTuple):
    """What one pass over the scene assumes."""

    variance: float
    min_scale: float
    max_scale: float
    presence: float  # the chance that a template node has a partner
    leeway: float  # by how much a side of the base may be off
    slack: float  # how far segments slide along their lines, in half lengths
    bar: float  # the odds that make a seed, for each pose in the pass


class Refining(NamedTuple):
    """The variance of the noise to start from, its bounds, and whether pairs may change."""

    variance: float
    least: float
    greatest: float
    reassign: bool


class Scratch(NamedTuple):
    """Working space. `price` and `owner` are all zero between calls."""

    lists: Rows  # (3, n_scene)
    price: Floats
    owner: Ints


def _record(*fields: tuple[Any, ...]) -> np.dtype[np.void]:
    return np.dtype(list(fields), align=True)


POSE = (("rotation", "f8", (3, 3)), ("shift", "f8", 3), ("scale", "f8"))

#: A pose, with a Gaussian belief about the small step that would improve it.
FIT = _record(
    ("covariance", "f8", (PARAMETERS, PARAMETERS)),
    ("step", "f8", PARAMETERS),
    ("gain", "f8", PARAMETERS),
    ("pivot", "f8", 3),
    *POSE,
    ("variance", "f8"),  # of one coordinate
    ("slack", "f8"),  # how far a segment slides along its line, in half lengths
    ("misfit", "f8"),  # sum of squared residuals, in variances
    ("rows", "f8"),  # the number of residuals in that sum
    ("sharpness", "f8"),  # log of the volume of the prior over that of the belief
    ("turn_prior", "f8"),
    ("work", "i8"),
)

#: A base, its witnesses, and how far its pass over the scene has come.
BASE = _record(
    ("nodes", "i8", WITNESSES),
    ("local", "f8", (WITNESSES, 3)),  # coordinates in the frame of the base
    ("lever", "f8", WITNESSES),  # variance of a witness under a pose from the base, in variances
    ("scores", "f4", (2 * GLANCE + 3, FAR + 1)),  # of each witness, by the pixel that it lands on
    ("bars", "f8", 2),  # the score that a pose needs after each glance
    ("glanced", "i8"),
    ("axes", "f8", (3, 3)),
    ("centre", "f8", 3),
    ("sides", "f8", 3),  # first to second, first to third, second to third
    ("sign", "f8"),  # 1 when the first axis is the direction of a segment, else 0
    ("size", "i8"),
    ("count", "i8"),
    ("cursor", "i8"),
    ("poses", "i8"),
    ("pins", "i8", 3),  # the scene row that each of its nodes must take, or -1
    ("settled", "i8", 3),  # their partners in a placement that need not be found again
    ("cut", "i8"),  # 1 if part of the scene was skipped as too dear
)

#: A pose that deserves refining, and the partners of the base's nodes and witnesses under it.
SEED = _record(*POSE, ("odds", "f8"), ("partners", "i8", WITNESSES))

STATE = _record(("fit", FIT), ("base", BASE))
