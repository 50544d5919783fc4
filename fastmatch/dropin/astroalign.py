"""astroalign's `find_transform`, for lists of coordinates."""

from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import fastmatch as fm
from fastmatch.model.inputs import Floats, as_points

__all__ = ["MaxIterError", "SimilarityTransform", "find_transform", "matrix_transform"]

N_BRIGHTEST = 50
N_FITTED = 500


class MaxIterError(RuntimeError):
    """No transform was found. The message gives the reason."""


def find_transform(
    source: ArrayLike,
    target: ArrayLike,
    max_control_points: int | None = None,
    detection_sigma: float = 5,
    min_area: int = 5,
) -> tuple[Any, tuple[Floats, Floats]]:
    """Estimate the similarity transform from `source` to `target`.

    Parameters
    ----------
    source, target : (n, 2) array_like
        The (x, y) of each star. Images are not taken.
    max_control_points : int, optional
        Use only this many rows from the top of each list. By default, the first 50 are tried,
        and a match among them is extended to the first 500; failing that, all rows are searched.
    detection_sigma, min_area
        Ignored, as they are by astroalign for lists of coordinates.

    Returns
    -------
    transform : SimilarityTransform
        scikit-image's, if that is installed, and otherwise this module's.
    (source_points, target_points) : tuple of (n_matched, 2) ndarray
        The matched stars, row for row.

    Raises
    ------
    MaxIterError
        If there is no match, or none that chance does not explain.

    Examples
    --------
    >>> from fastmatch.generators import planted_points
    >>> source, target, _ = planted_points(12, 40, noise=0.1, scale=0.5, rng=0)
    >>> transform, (sources, targets) = find_transform(source, target)
    >>> round(float(transform.scale), 2), len(sources)
    (2.0, 12)
    """
    sources = _stars("source", source)[:max_control_points]
    targets = _stars("target", target)[:max_control_points]
    match = _match(sources, targets)
    if match.transform is None:
        raise MaxIterError(f"fastmatch.match_points found no match. {match.reason}")
    rows, partners = list(match.mapping), list(match.mapping.values())
    pairs = sources[rows], targets[partners]
    return _similarity(match.transform.matrix), pairs


def matrix_transform(coords: ArrayLike, matrix: ArrayLike) -> Floats:
    """Apply a transform's `params` to (x, y) rows.

    Examples
    --------
    >>> matrix_transform([1, 2], [[1, 0, 10], [0, 1, 0], [0, 0, 1]]).tolist()
    [[11.0, 2.0]]
    """
    return fm.Transform(np.asarray(matrix, np.float64))(np.atleast_2d(coords))


def _match(sources: Floats, targets: Floats) -> "fm.Match":
    """Lists are sorted by brightness as a rule, so their tops are tried first."""
    match = fm.match_points(sources[:N_BRIGHTEST], targets[:N_BRIGHTEST], scale=True)
    if max(len(sources), len(targets)) <= N_BRIGHTEST:
        return match
    if not match.found:
        return fm.match_points(sources, targets, scale=True)
    wider = fm.match_points(sources[:N_FITTED], targets[:N_FITTED], scale=True, known=match.mapping)
    return wider if wider.found else match


def _stars(name: str, values: Any) -> Floats:
    rows = values if hasattr(values, "__len__") else list(values)
    is_colour_image = getattr(rows, "ndim", 2) == 3
    stars = np.asarray(rows) if is_colour_image else as_points(name, rows)
    if stars.shape[1:] != (2,):
        raise TypeError(
            f"{name} has shape {stars.shape}; expected (n_stars, 2). "
            "For an image, extract its sources first, with sep or photutils."
        )
    if len(stars) < 3:
        raise ValueError(f"{name} has {len(stars)} stars, fewer than the minimum (3).")
    return stars


def _similarity(matrix: Floats) -> Any:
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
