"""Planted points, segments and star fields."""

import math

import numpy as np

from fastmatch.generators.instance import Instance, Seed, check_parameters
from fastmatch.model.inputs import Floats, Ints
from fastmatch.model.limits import require_memory
from fastmatch.model.sky import SkyTransform, ra_dec, unit_vectors


def planted_points(
    n_template: int,
    n_scene: int,
    noise: float = 0.0,
    *,
    missing: float = 0.0,
    dims: int = 2,
    side: float = 1000.0,
    scale: float = 1.0,
    model: str = "rigid",
    rng: Seed = None,
) -> Instance:
    """Uniform points, and a noisy copy of some of them, shuffled, turned and shifted.

    Parameters
    ----------
    n_template, n_scene : int
        The number of points on each side.
    noise : float
        The standard deviation of the Gaussian jitter on each coordinate, in the scene's units.
    missing : float
        The fraction of the template that is drawn afresh, and so has no partner in the scene.
    dims : int
        The number of coordinates.
    side : float
        The scene fills a square, or cube, of this side.
    scale : float
        The size of the template relative to its copy in the scene.
    model : {"rigid", "affine", "projective", "smooth"}
        The copy is also stretched up to twice, tilted as well, or warped by a tenth of its size.
    rng : int or numpy.random.Generator, optional
        The same seed gives the same instance.

    Returns
    -------
    Instance
        With a template of shape (n_template, dims) and a scene of shape (n_scene, dims).

    Examples
    --------
    >>> template, scene, truth = planted_points(10, 30, noise=2, missing=0.2, rng=0)
    >>> template.shape, scene.shape, int((truth < 0).sum())
    ((10, 2), (30, 2), 2)
    """
    check_parameters(n_template=n_template, n_scene=n_scene, missing=missing)
    check_parameters(noise=noise, dims=dims, side=side, scale=scale, model=model)
    require_memory(8 * dims * (n_scene + dims + 4 * n_template), "This instance", "Ask for less.")
    rng, n_missing = np.random.default_rng(rng), round(missing * n_template)
    pool = side * rng.random((n_scene + n_missing, dims))
    rows, truth = _draw_rows(n_template, n_scene, n_missing, rng)
    template = _distorted(_disguised(pool[rows], noise, side, scale, rng), model, rng)
    return Instance(template, pool[:n_scene], truth)


def planted_segments(
    n_template: int,
    n_scene: int,
    noise: float = 0.0,
    *,
    missing: float = 0.0,
    side: float = 1000.0,
    scale: float = 1.0,
    model: str = "rigid",
    rng: Seed = None,
) -> Instance:
    """Segments of normally distributed position, length and angle, and a noisy copy of some.

    Centres have a standard deviation of ``side / 4``, lengths are ``side / 6`` with a standard
    deviation of ``side / 18``, and angles have one of 90 degrees. The copy is shuffled, turned
    and shifted, and its ends come in random order.

    Parameters
    ----------
    n_template, n_scene, missing, side, scale, model, rng
        As in `planted_points`.
    noise : float
        The standard deviation of the Gaussian jitter on each coordinate of each end.

    Returns
    -------
    Instance
        With a template of shape (n_template, 2, 2) and a scene of shape (n_scene, 2, 2).

    Examples
    --------
    >>> planted_segments(10, 20, noise=1, rng=0).scene.shape
    (20, 2, 2)
    """
    check_parameters(n_template=n_template, n_scene=n_scene, missing=missing)
    check_parameters(noise=noise, side=side, scale=scale, model=model)
    require_memory(128 * (n_scene + n_template), "This instance", "Ask for less.")
    rng, n_missing = np.random.default_rng(rng), round(missing * n_template)
    draws = rng.standard_normal((n_scene + n_missing, 4))
    centres = side / 2 + side / 4 * (draws[:, 0] + 1j * draws[:, 1])
    halves = (side / 12 + side / 36 * draws[:, 2]) * np.exp(0.5j * np.pi * draws[:, 3])
    pool = np.column_stack([centres - halves, centres + halves]).view(float).reshape(-1, 2, 2)
    rows, truth = _draw_rows(n_template, n_scene, n_missing, rng)
    copy = np.where(rng.random((n_template, 1, 1)) < 0.5, pool[rows], pool[rows, ::-1])
    template = _distorted(_disguised(copy, noise, side, scale, rng), model, rng)
    return Instance(template, pool[:n_scene], truth)


def planted_frame(
    n_template: int,
    n_scene: int,
    noise: float = 0.0,
    *,
    width: float = 20.0,
    pointing: tuple[float, float] | None = None,
    rng: Seed = None,
) -> Instance:
    """Stars all over the sphere, and some that a camera of 1,000 by 1,000 pixels sees.

    Parameters
    ----------
    n_template, n_scene, rng
        As in `planted_points`. The template has fewer stars if the frame holds fewer.
    noise : float
        In pixels.
    width : float
        A thousand times the degrees that the middle pixel spans.
    pointing : (ra, dec), optional
        Of the frame's middle, in degrees. Anywhere, by default.

    Returns
    -------
    Instance
        With a template of pixels, and a scene whose columns are ra and dec in degrees.

    Examples
    --------
    >>> planted_frame(20, 5000, rng=0).template.shape
    (20, 2)
    """
    check_parameters(n_template=n_template, n_scene=n_scene, noise=noise, width=width)
    check_parameters(pointing=pointing)
    require_memory(128 * n_scene, "This instance", "Ask for less.")
    rng = np.random.default_rng(rng)
    stars = ra_dec(rng.standard_normal((n_scene + 1, 3)))
    ra, dec = stars[-1] if pointing is None else pointing
    axes = unit_vectors(np.array([[ra + 90, 0], [ra, dec + 90], [ra, dec]])).T
    axes[:, :2] = axes[:, :2] @ _rotation(2, rng)
    pixels = SkyTransform(axes, width / 1000, np.array([500.0, 500.0])).inverse(stars[:-1])
    truth = rng.permutation(np.flatnonzero((abs(pixels - 500) < 500).all(1)))[:n_template]
    return Instance(rng.normal(pixels[truth], noise), stars[:-1], truth)


def _draw_rows(
    n_template: int, n_scene: int, n_missing: int, rng: np.random.Generator
) -> tuple[Ints, Ints]:
    """The template's rows in a pool of the scene followed by the missing nodes, and the truth."""
    rows = rng.choice(n_scene, n_template - n_missing, replace=False)
    if not n_missing:
        return rows, rows
    rows = rng.permutation(np.concatenate([rows, n_scene + np.arange(n_missing)]))
    return rows, np.where(rows < n_scene, rows, -1)


def _disguised(
    coordinates: Floats, noise: float, side: float, scale: float, rng: np.random.Generator
) -> Floats:
    """Jittered, then moved. The draws do not depend on `noise`, so noise levels share a pose."""
    dims = coordinates.shape[-1]
    jittered = coordinates + noise * rng.standard_normal(coordinates.shape)
    # Not `@`: BLAS rounds differently from one processor to the next.
    turned = (jittered[..., None] * _rotation(dims, rng)).sum(axis=-2)
    moved: Floats = scale * (turned + side * rng.standard_normal(dims))
    return moved


def _distorted(coordinates: Floats, model: str, rng: np.random.Generator) -> Floats:
    if model == "rigid":
        return coordinates
    dims = coordinates.shape[-1]
    points = coordinates.reshape(-1, dims) - coordinates.reshape(-1, dims).mean(0)
    radius = math.sqrt(dims * points.var()) or 1.0
    if model == "smooth":
        waves = np.sin(points @ rng.normal(0, 1 / radius, (dims, 6)) + rng.uniform(0, math.tau, 6))
        points = points + waves @ rng.normal(0, 0.04 * radius, (6, dims))
    else:
        tilt = 0.15 / radius * _rotation(dims, rng)[0] * (model == "projective")
        points = points / (1 + points @ tilt)[:, None] @ _rotation(dims, rng)
        points[:, 0] *= rng.uniform(1.2, 2)
    return np.asarray(points.reshape(coordinates.shape))


def _rotation(dims: int, rng: np.random.Generator) -> Floats:
    """Uniform over the rotations, which exclude mirror images."""
    if dims == 2:
        x, y = rng.standard_normal(2).tolist()
        length = math.hypot(x, y)
        return np.array([[x / length, y / length], [-y / length, x / length]])
    axes = rng.standard_normal((dims, dims))
    for k, axis in enumerate(axes):  # Gram-Schmidt, again without BLAS
        axis /= math.hypot(*axis)
        axes[k + 1 :] -= (axes[k + 1 :] * axis).sum(axis=1, keepdims=True) * axis
    axes[0] *= np.sign(np.linalg.det(axes))
    return axes
