"""Directions on the sky, and the camera that sees them."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastmatch.extras import require
from fastmatch.model.inputs import Floats, as_sky
from fastmatch.model.transform import rows_of


def unit_vectors(places: Floats) -> Floats:
    """(n, 2) right ascensions and declinations in degrees -> (n, 3)."""
    ra, dec = np.radians(places).T
    return np.column_stack([np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)])


def ra_dec(vectors: Floats) -> Floats:
    """(n, 3) directions -> (n, 2) in degrees, with right ascension from 0 to 360."""
    x, y, z = vectors.T
    return np.column_stack(
        [np.degrees(np.arctan2(y, x)) % 360, np.degrees(np.arctan2(z, np.hypot(x, y)))]
    )


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class SkyTransform:
    """A pinhole camera: pixels to (ra, dec) in degrees, by the gnomonic projection.

    Attributes
    ----------
    rotation : (3, 3) ndarray
        Its columns are the directions of the frame's x and y, and of the optical axis.
    scale : float
        Degrees a pixel, on the optical axis.
    centre : (2,) ndarray
        The pixel on the optical axis.

    Examples
    --------
    >>> camera = SkyTransform(np.eye(3)[:, [1, 2, 0]], 0.01, np.array([500, 400]))
    >>> camera([600, 400]).round(3).tolist(), camera.inverse([0, 0]).tolist()
    ([1.0, 0.0], [500.0, 400.0])
    """

    rotation: Floats
    scale: float
    centre: Floats
    inverted: bool = False
    model = "sky"
    underdetermined = False

    def __call__(self, coordinates: ArrayLike) -> Floats:
        """Move ``(..., 2)`` pixels to the sky. The inverse gives NaN behind the camera."""
        places = as_sky("coordinates", coordinates) if self.inverted else None
        rows, shape = rows_of(coordinates if places is None else places, 2)
        if self.inverted:
            rays = unit_vectors(rows) @ self.rotation
            depth = np.where(rays[:, 2:] > 0, rays[:, 2:], np.nan) * np.radians(self.scale)
            pixels: Floats = rays[:, :2] / depth + self.centre
            return pixels.reshape(shape)
        plane = np.radians(self.scale) * (rows - self.centre)
        return ra_dec(plane @ self.rotation[:, :2].T + self.rotation[:, 2]).reshape(shape)

    @property
    def inverse(self) -> SkyTransform:
        """The map from (ra, dec) to pixels. Its attributes still describe the camera."""
        return dataclasses.replace(self, inverted=not self.inverted)

    @property
    def pointing(self) -> Floats:
        """The (ra, dec) of the optical axis."""
        pointing: Floats = ra_dec(self.rotation[:, 2:].T)[0]
        return pointing

    @property
    def reflected(self) -> bool:
        """Whether x, y run the other way round from east, north."""
        return bool(np.linalg.det(self.rotation) < 0)

    def to_wcs(self) -> Any:
        """Return an astropy WCS with a TAN projection. The template's pixels count as 0-based."""
        (ra, dec), wcs = self.pointing, require("astropy.wcs", "astro").WCS(naxis=2)
        east_north = unit_vectors(np.array([[ra + 90, 0], [ra, dec + 90]]))
        wcs.wcs.ctype, wcs.wcs.cunit, wcs.wcs.radesys = (
            ["RA---TAN", "DEC--TAN"],
            ["deg"] * 2,
            "ICRS",
        )
        wcs.wcs.crval, wcs.wcs.crpix, wcs.wcs.lonpole = [ra, dec], self.centre + 1, 180
        wcs.wcs.cd = self.scale * east_north @ self.rotation[:, :2]
        return wcs

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes as lists and numbers."""
        keys = "model", "pointing", "centre", "scale", "rotation", "reflected", "underdetermined"
        return {key: np.asarray(getattr(self, key)).tolist() for key in keys}

    def __repr__(self) -> str:
        (ra, dec), (x, y) = self.pointing, self.centre
        return (
            f"SkyTransform(ra={ra:.5f}, dec={dec:.5f} at pixel ({x:.1f}, {y:.1f}), "
            f"scale={3600 * self.scale:.5g} arcseconds a pixel, reflected={self.reflected})"
            + ".inverse"
            * self.inverted
        )
