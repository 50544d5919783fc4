"""astroalign's calls. Images need the `images` extra; lists of stars need none."""

from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import permutations
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

import fastmatch as fm
from fastmatch.dropin.astroalign_images import apply_transform, find_stars, pixels_of
from fastmatch.extras import require
from fastmatch.model.inputs import Floats, as_points
from fastmatch.model.tables import as_table

__all__ = [
    "MIN_MATCHES_FRACTION",
    "NUM_NEAREST_NEIGHBORS",
    "PIXEL_TOL",
    "MaxIterError",
    "SimilarityTransform",
    "apply_transform",
    "estimate_transform",
    "find_transform",
    "matrix_transform",
    "register",
]

N_BRIGHTEST = 50
N_FITTED = 500
N_FEW = 8
PIXEL_TOL = 2
"""For lists of up to N_FEW stars, which are too few to tell their own noise."""
MIN_MATCHES_FRACTION, NUM_NEAREST_NEIGHBORS = 0.8, 5
"""Programs may read or set these. They steer astroalign's triangles, and nothing here."""


class MaxIterError(RuntimeError):
    """No transform was found. The message gives the reason."""


def find_transform(
    source: Any,
    target: Any,
    max_control_points: int | None = None,
    detection_sigma: float = 5,
    min_area: int = 5,
) -> tuple[Any, tuple[Floats, Floats]]:
    """Estimate the similarity transform from `source` to `target`.

    Parameters
    ----------
    source, target : (n, 2) array_like, table or image
        The (x, y) of each star, or a grey or colour image in which to find them: an array, a
        masked array, an NDData or a CCDData.
    max_control_points : int, optional
        Use only this many rows from the top of each list. By default, the first 50 are tried,
        and a match among them is extended to the first 500; failing that, all rows are searched.
    detection_sigma, min_area
        A star in an image has at least `min_area` pixels that are `detection_sigma` standard
        deviations above the background.

    Returns
    -------
    transform : SimilarityTransform
        scikit-image's, if that is installed, and otherwise this module's.
    (source_points, target_points) : tuple of (n_matched, 2) ndarray
        The matched stars, row for row.

    Raises
    ------
    MaxIterError
        If there is no match, or none that chance does not explain. Of up to eight stars a side,
        it is enough that the shorter list fits in just one way, to within `PIXEL_TOL`.
    ValueError
        If a side has fewer than three stars.
    TypeError
        If a side is neither stars nor an image.

    Examples
    --------
    >>> from fastmatch.generators import planted_points
    >>> source, target, _ = planted_points(12, 40, noise=0.1, scale=0.5, rng=0)
    >>> transform, (sources, targets) = find_transform(source, target)
    >>> round(float(transform.scale), 2), len(sources)
    (2.0, 12)
    """
    sources = _stars("source", source, detection_sigma, min_area)[:max_control_points]
    targets = _stars("target", target, detection_sigma, min_area)[:max_control_points]
    match = _match(sources, targets)
    mapping = match.mapping if match.found else _match_few(sources, targets)
    if not mapping:
        raise MaxIterError(f"fastmatch.match_points found no match. {match.reason}")
    pairs = sources[list(mapping)], targets[list(mapping.values())]
    return _similarity(*pairs), pairs


def register(
    source: Any,
    target: Any,
    fill_value: float | None = None,
    propagate_mask: bool = False,
    max_control_points: int | None = None,
    detection_sigma: float = 5,
    min_area: int = 5,
) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """Align the image `source` with `target`: `find_transform`, then `apply_transform`."""
    transform, _ = find_transform(source, target, max_control_points, detection_sigma, min_area)
    return apply_transform(transform, source, target, fill_value, propagate_mask)


def estimate_transform(
    ttype: str, src: ArrayLike, dst: ArrayLike, *args: Any, **options: Any
) -> Any:
    """Fit a transform to known pairs, by `skimage.transform.estimate_transform`."""
    estimate = require("skimage.transform", "images").estimate_transform
    return estimate(ttype, np.asarray(src), np.asarray(dst), *args, **options)


def matrix_transform(coords: ArrayLike, matrix: ArrayLike) -> Floats:
    """Apply a transform's `params` to (x, y) rows.

    Examples
    --------
    >>> matrix_transform([1, 2], [[1, 0, 10], [0, 1, 0], [0, 0, 1]]).tolist()
    [[11.0, 2.0]]
    """
    rows = np.atleast_2d(np.asarray(coords, np.float64))
    moved: Floats = np.column_stack([rows, np.ones(len(rows))]) @ np.asarray(matrix, np.float64).T
    return moved[:, :-1] / moved[:, -1:]


def _match(sources: Floats, targets: Floats) -> "fm.Match":
    """Lists are sorted by brightness as a rule, so their tops are tried first."""
    match = fm.match_points(sources[:N_BRIGHTEST], targets[:N_BRIGHTEST], scale=True)
    if max(len(sources), len(targets)) <= N_BRIGHTEST:
        return match
    if not match.found:
        return fm.match_points(sources, targets, scale=True)
    wider = fm.match_points(sources[:N_FITTED], targets[:N_FITTED], scale=True, known=match.mapping)
    return wider if wider.found else match


def _match_few(sources: Floats, targets: Floats) -> dict[Any, Any]:
    """The only way to lay the whole shorter list on the other, if both are short; else nothing."""
    if len(sources) > len(targets):
        return dict(sorted(pair[::-1] for pair in _match_few(targets, sources).items()))
    if len(targets) > N_FEW:
        return {}
    orders = np.array(list(permutations(range(len(targets)), len(sources))))
    z, w = sources @ [1, 1j], (targets @ [1, 1j])[orders]
    z, w = z - z.mean(), w - w.mean(axis=1, keepdims=True)
    turns = w @ z.conj() / (np.vdot(z, z) or 1)
    misses = abs(w - np.outer(turns, z)).max(axis=1)
    fitting = orders[misses < PIXEL_TOL * np.minimum(1, abs(turns))]  # in the pixels of both
    return dict(enumerate(fitting[0])) if len(fitting) == 1 else {}


def _find_sources(
    img: Any, detection_sigma: float = 5, min_area: int = 5, mask: Any = None
) -> Floats:
    """Private in astroalign too, but programs call it to see the stars."""
    image = img if mask is None else np.ma.array(pixels_of(img), mask=mask)
    return find_stars(image, detection_sigma, min_area)


def _stars(name: str, values: Any, detection_sigma: float, min_area: int) -> Floats:
    values = list(values) if isinstance(values, Iterator) else values
    if as_table(values) is not None:
        values = as_points(name, values)
    pixels = pixels_of(values)
    if pixels.size and (pixels.ndim not in (2, 3) or pixels.dtype.kind not in "biufO"):
        raise TypeError(
            f"Input type for {name} not supported: a {type(values).__name__} of shape "
            f"{pixels.shape}; expected an image, or the (x, y) of each star."
        )
    is_image = pixels.size and pixels.shape[1:] != (2,)
    stars = find_stars(values, detection_sigma, min_area) if is_image else as_points(name, values)
    if len(stars) < 3:
        raise ValueError(f"{name} has {len(stars)} stars, fewer than the minimum (3).")
    return stars


def _similarity(sources: Floats, targets: Floats) -> Any:
    """The plain least-squares fit to the pairs, which is what astroalign's callers get."""
    z, w = sources @ [1, 1j], targets @ [1, 1j]
    turn = np.vdot(z - z.mean(), w - w.mean()) / np.vdot(z - z.mean(), z - z.mean())
    shift = w.mean() - turn * z.mean()
    matrix = np.array(
        [[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag], [0, 0, 1]]
    )
    if find_spec("skimage") is None:
        return SimilarityTransform(matrix)
    from skimage import transform

    return transform.SimilarityTransform(matrix=matrix)


@dataclass(frozen=True, eq=False)
class SimilarityTransform:
    """The parts of scikit-image's class that astroalign documents. `rotation` is in radians."""

    params: Floats

    def __call__(self, coords: ArrayLike) -> Floats:
        return matrix_transform(coords, self.params)

    @property
    def rotation(self) -> float:
        return float(np.arctan2(self.params[1, 0], self.params[0, 0]))

    @property
    def scale(self) -> float:
        return fm.Transform(self.params).scale

    @property
    def translation(self) -> Floats:
        return fm.Transform(self.params).translation

    @property
    def inverse(self) -> "SimilarityTransform":
        return SimilarityTransform(fm.Transform(self.params).inverse.matrix)
