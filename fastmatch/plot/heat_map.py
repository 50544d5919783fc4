"""Max-marginals as a heat map."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import SymLogNorm
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from fastmatch.plot.matches import new_axes

N_COLUMNS = 400
"""A wider table shows the best of each run of columns, so that no peak falls between pixels."""


def max_marginals(values: ArrayLike, result: Any = None, *, ax: Axes | None = None) -> Axes:
    """Show how far above the optimum the energy is when template node i is held at scene node a.

    Parameters
    ----------
    values : (n_template, n_scene) array_like
        From `fastmatch.max_marginals`. Bright cells are near the optimum, on a logarithmic
        scale, and forbidden ones are white.
    result : Solution, Match or (n_template,) array of int, optional
        Its pairs are ringed.
    ax : matplotlib.axes.Axes, optional
        By default, those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> max_marginals([[0.0, -3.0, -1.0], [-2.0, 0.0, -np.inf]]).get_xlabel()
    'scene node'
    """
    table = np.asarray(values, dtype=np.float64)
    if table.ndim != 2 or not table.size:
        raise ValueError(f"values has shape {table.shape}; expected (n_template, n_scene).")
    n_template, n_scene = table.shape
    run = -(-n_scene // N_COLUMNS)
    best = np.ma.masked_invalid(np.maximum.reduceat(table, np.arange(0, n_scene, run), axis=1))
    excess = best.max() - best if best.count() else best
    ax = new_axes(ax, 9, 4)
    image = ax.imshow(
        excess,
        cmap=colormaps["viridis_r"].with_extremes(bad="white"),
        norm=_scale(excess.compressed()),
        aspect="auto",
        interpolation="nearest",
        extent=(-0.5, run * best.shape[1] - 0.5, n_template - 0.5, -0.5),
    )
    ax.figure.colorbar(image, ax=ax, label="energy above the optimum")
    if result is not None:
        assignment = np.asarray(getattr(result, "assignment", result))
        rows = np.flatnonzero(assignment >= 0)
        ax.plot(assignment[rows], rows, "o", color="#c0143c", fillstyle="none", ms=8)
    ax.set(xlabel="scene node", ylabel="template node")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True))
    return ax


def _scale(excess: Any) -> SymLogNorm:
    """Logarithmic from the power of ten below the nearest rivals, and linear under it."""
    rivals = excess[excess > 1e-9 * excess.max(initial=0)]
    if not rivals.size:
        return SymLogNorm(1, vmin=0, vmax=1)
    threshold = 10 ** np.floor(np.log10(np.quantile(rivals, 0.02)))
    return SymLogNorm(threshold, vmin=0, vmax=rivals.max())
