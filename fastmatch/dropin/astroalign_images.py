"""The image work behind the astroalign calls: sep finds the stars, and scikit-image resamples."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmatch.extras import require
from fastmatch.model.inputs import Floats

#: A pixel has no information if more than this share of it comes from outside or from a mask.
MOST_UNKNOWN = 0.4


def pixels_of(image: Any) -> NDArray[Any]:
    """The array behind a masked array, an NDData, a FITS extension or a Pillow image."""
    data = getattr(image, "data", None)
    return np.asarray(data if isinstance(data, np.ndarray) else image)


def _mask_of(image: Any) -> NDArray[np.bool_] | None:
    """(height, width): the pixels that are masked in any colour."""
    mask = getattr(image, "mask", None)
    if mask is None or not np.any(mask):
        return None
    mask = np.asarray(mask, bool)
    mask = np.broadcast_to(mask, pixels_of(image).shape[:2]) if mask.ndim < 3 else mask.any(axis=2)
    return np.array(mask, bool, order="C")


def find_stars(image: Any, detection_sigma: float, min_area: int) -> Floats:
    """(x, y) of the sources above the background, brightest first."""
    sep = require("sep", "images")
    grey = np.ascontiguousarray(np.atleast_3d(pixels_of(image)).mean(axis=2), np.float32)
    mask, blank = _mask_of(image), ~np.isfinite(grey)
    mask = blank if mask is None else mask | blank
    background = sep.Background(grey, mask=mask)
    # sep gives up on a crowded frame once its default stack of pixels is full.
    sep.set_extract_pixstack(max(sep.get_extract_pixstack(), grey.size // 10))
    threshold = detection_sigma * background.globalrms
    stars = sep.extract(grey - background.back(), threshold, minarea=min_area, mask=mask)
    return np.column_stack([stars["x"], stars["y"]])[np.argsort(-stars["flux"], kind="stable")]


def apply_transform(
    transform: Any,
    source: Any,
    target: Any,
    fill_value: float | None = None,
    propagate_mask: bool = False,
) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """Resample `source`, by bicubic interpolation, onto the pixels of `target`.

    Parameters
    ----------
    transform : scikit-image transform
        From source to target, as `find_transform` returns it.
    source, target : (height, width) or (height, width, colours) array_like, NDData or CCDData
        Only the target's height and width are used.
    fill_value : float, optional
        For the pixels in the footprint. By default, those outside the source get its median.
    propagate_mask : bool, default False
        Add the source's masked pixels to the footprint.

    Returns
    -------
    aligned : ndarray
    footprint : (height, width) ndarray of bool
        True where the source gives no information.
    """
    warp = require("skimage.transform", "images").warp
    pixels, mask = pixels_of(source), _mask_of(source) if propagate_mask else None
    pixels = pixels.astype(pixels.dtype.newbyteorder("="), copy=False)  # FITS is big-endian
    onto = {"inverse_map": transform.inverse, "output_shape": pixels_of(target).shape[:2]}
    aligned = warp(pixels, order=3, cval=np.nanmedian(pixels), preserve_range=True, **onto)
    unknown = np.zeros(pixels.shape[:2], np.float32) if mask is None else mask.astype(np.float32)
    footprint = warp(unknown, cval=1, clip=False, **onto) > MOST_UNKNOWN
    if fill_value is not None:
        aligned[footprint] = fill_value
    return aligned, footprint
