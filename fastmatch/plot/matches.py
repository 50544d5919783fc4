"""The template over the scene, and the two side by side."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from fastmatch.model.inputs import Floats
from fastmatch.plot.sketches import Mask, Picture, Positions, Sketch, picture_of


class Style(NamedTuple):
    """Roles differ in shape as well as colour, so they survive grey print."""

    label: str
    colour: str
    marker: str
    size: float
    width: float
    dashes: str = "-"
    fill: str = "full"


CLUTTER = Style("clutter", "#a8a8a8", "o", 3, 0.8)
PARTNER = Style("scene, matched", "#56a0dc", "o", 9, 4.5, fill="none")
MATCHED = Style("template, matched", "#e07b00", "o", 4.5, 1.6)
UNSURE = Style("template, unsure", "#8a4fbf", "D", 4.5, 1.6, dashes=":")
MISSING = Style("template, missing", "#c0143c", "x", 7, 1.4, dashes="--")
N_VECTOR = 5000
"""More marks than this are drawn small, and as pixels in SVG and PDF."""
N_OVERVIEW = 20_000
ZOOM_FROM = 2.0
"""Zoom once the scene is this many times wider than the window around the match."""


def overlay(
    template: Any,
    scene: Any,
    result: Any,
    *,
    ax: Axes | None = None,
    zoom: bool | None = None,
    positions: Positions | None = None,
) -> Axes:
    """Lay the template over the scene, telling matched, missing and clutter nodes apart.

    Pairs with a confidence below 0.9 are marked as unsure. In 2-D, a grid shows any transform that
    is more than a similarity. The sky is drawn in the camera's pixels.

    Parameters
    ----------
    template, scene : array_like, DataFrame or networkx graph
        The points, segments or graphs that were matched. Those in 3-D are seen along the
        direction in which the template is thinnest.
    result : Match, Solution or (n_template,) array of int
        Where it has no transform, the template is moved rigidly onto its partners.
    ax : matplotlib.axes.Axes, optional
        By default, those of a new figure.
    zoom : bool, optional
        Show the surroundings of the match, with the whole scene in an inset. By default, when
        the match covers a small part of the scene.
    positions : dict, optional
        For graphs, the (x, y) of each scene node. By default the nodes near the match are
        laid out.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> overlay([[0, 0], [1, 0]], [[5, 5], [9, 9], [5, 6]], [0, 2]).get_title()
    '2 of 2 matched'
    """
    return _overlay(picture_of(template, scene, result, positions), new_axes(ax, 6, 6), zoom)


def side_by_side(
    template: Any,
    scene: Any,
    result: Any,
    *,
    ax: Axes | None = None,
    zoom: bool | None = None,
    positions: Positions | None = None,
) -> Axes:
    """Draw the template on the left and the scene on the right, and link the matched nodes.

    The parameters and the result are those of `overlay`.

    Examples
    --------
    >>> side_by_side([[0, 0], [1, 0]], [[5, 5], [9, 9], [5, 6]], [0, -1]).get_title()
    '1 of 2 matched'
    """
    return _side_by_side(picture_of(template, scene, result, positions), new_axes(ax, 10, 5), zoom)


def figure(template: Any, scene: Any, result: Any, *, positions: Positions | None = None) -> Figure:
    """Return `side_by_side` and `overlay` in one figure, which needs neither pyplot nor a screen.

    Examples
    --------
    >>> len(figure([[0, 0], [1, 0]], [[5, 5], [9, 9], [5, 6]], [0, 2]).axes)
    2
    """
    picture = picture_of(template, scene, result, positions)
    page = Figure(figsize=(13, 4.9), layout="constrained")
    left, right = page.subplots(1, 2, width_ratios=[2, 1])
    _side_by_side(picture, left, None)
    legend = _overlay(picture, right, None).get_legend()
    if legend:
        legend.remove()
    right.set_title("template laid over the scene" if picture.placed else "scene")
    return page


def new_axes(ax: Axes | None, width: float, height: float) -> Axes:
    """The caller's axes, or those of a new pyplot figure."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(width, height), layout="constrained")[1]


def _overlay(picture: Picture, ax: Axes, zoom: bool | None) -> Axes:
    window, is_zoomed = _window(picture, zoom)
    _draw_scene(ax, picture, window)
    if picture.warp is not None:
        ax.add_collection(LineCollection(list(picture.warp), color="#d8d8d8", lw=0.6, zorder=0))
    if picture.placed:
        _draw_template(ax, picture, picture.placed)
        _draw_links(ax, picture, picture.placed)
    if is_zoomed:
        _draw_overview(ax, picture.scene, window)
    ax.ticklabel_format(useOffset=False, style="plain")
    ax.locator_params(nbins=5)
    if not picture.has_axes:
        ax.set(xticks=[], yticks=[])
    return _finish(ax, picture, window)


def _side_by_side(picture: Picture, ax: Axes, zoom: bool | None) -> Axes:
    window, is_zoomed = _window(picture, zoom)
    side = window[1, 0] - window[0, 0]
    left, own = window - [1.06 * side, 0], _square(picture.template.bounds(), 1.15)
    factor = side / (own[1, 0] - own[0, 0])
    template = picture.template.moved(factor, left[0] - own[0] * factor)
    is_part = is_zoomed or np.isnan(picture.scene.nodes).any()
    frame = _draw_frame(ax, window, "part of the scene" if is_part else "scene")
    drawn = len(ax.collections), len(ax.lines)
    _draw_scene(ax, picture, window)
    for artist in (*ax.collections[drawn[0] :], *ax.lines[drawn[1] :]):
        artist.set_clip_path(frame)
    _draw_frame(ax, left, "template")
    _draw_template(ax, picture, template)
    _draw_links(ax, picture, template)
    ax.set_axis_off()
    margin = 0.01 * side
    return _finish(ax, picture, np.array([left[0] - margin, window[1] + margin]))


def _window(picture: Picture, zoom: bool | None) -> tuple[Floats, bool]:
    """The corners of the square to show, and whether it is only a part of the scene."""
    whole = picture.scene.bounds()
    if picture.placed is None:
        return _square(whole, 1.08), False
    near = _square(picture.placed.bounds(), 1.7)
    if zoom is None:
        zoom = bool(np.ptp(whole, axis=0).max() > ZOOM_FROM * np.ptp(near[:, 0]))
    both = np.concatenate([whole, picture.placed.bounds()])
    return (near if zoom else _square(both, 1.08)), zoom


def _square(corners: Floats, margin: float) -> Floats:
    centre = (corners.min(0) + corners.max(0)) / 2
    half = margin * (np.ptp(corners, axis=0).max() or 1) / 2
    return np.array([centre - half, centre + half])


def _draw_scene(ax: Axes, picture: Picture, window: Floats) -> None:
    scene = picture.scene
    is_partner = np.isin(np.arange(len(scene.nodes)), picture.assignment)
    _, is_used = picture.matched_lines()
    in_view = ((scene.nodes >= window[0]) & (scene.nodes <= window[1])).all(1)
    crosses = ((scene.lines.max(1) >= window[0]) & (scene.lines.min(1) <= window[1])).all(1)
    _draw(ax, scene, in_view & ~is_partner, crosses & ~is_used, CLUTTER)
    _draw(ax, scene, is_partner, is_used, PARTNER)


def _draw_template(ax: Axes, picture: Picture, template: Sketch) -> None:
    matched, (lines, _) = picture.assignment >= 0, picture.matched_lines()
    unsure = matched & (False if picture.unsure is None else picture.unsure)
    unsure_lines = lines & unsure[template.owners].all(1)
    _draw(ax, template, matched & ~unsure, lines & ~unsure_lines, MATCHED)
    _draw(ax, template, unsure, unsure_lines, UNSURE)
    _draw(ax, template, ~matched, ~lines, MISSING)


def _draw(ax: Axes, sketch: Sketch, nodes: Mask, lines: Mask, style: Style) -> None:
    marks = sketch.nodes[nodes] if sketch.has_marks else sketch.nodes[:0]
    is_crowded = max(len(marks), int(lines.sum())) > N_VECTOR
    shared: dict[str, Any] = {"color": style.colour, "rasterized": is_crowded, "zorder": 2}
    if lines.any():
        width = style.width * (0.3 if is_crowded else 0.7 if sketch.has_marks else 1)
        label = None if len(marks) else style.label
        ax.add_collection(
            LineCollection(
                list(sketch.lines[lines]), lw=width, ls=style.dashes, label=label, **shared
            )
        )
    if len(marks):
        size = 0.7 if is_crowded else style.size
        looks: dict[str, Any] = {
            "marker": style.marker,
            "ms": size,
            "fillstyle": style.fill,
            "ls": "none",
        }
        edge = 0 if style is CLUTTER else 1.4
        ax.plot(*marks.T, label=style.label, mew=edge, **looks, **shared)


def _draw_links(ax: Axes, picture: Picture, template: Sketch) -> None:
    matched, scene = picture.assignment >= 0, picture.scene
    links = np.stack([template.nodes[matched], scene.nodes[picture.assignment[matched]]], axis=1)
    ax.add_collection(LineCollection(list(links), color="#009e73", lw=0.6, alpha=0.6, zorder=1))


def _draw_frame(ax: Axes, window: Floats, title: str = "", colour: str = "#555555") -> Rectangle:
    (x, y), (width, height) = window[0], window[1] - window[0]
    frame = Rectangle((x, y), width, height, fill=False, color=colour, lw=0.8, zorder=3)
    ax.add_patch(frame)
    ax.annotate(title, (x, y + height), (4, -4), textcoords="offset points", va="top")
    return frame


def _draw_overview(ax: Axes, scene: Sketch, window: Floats) -> None:
    """An inset of the whole scene, thinned, with the window marked."""
    inset = ax.inset_axes((0.795, 0.795, 0.2, 0.2), xticks=[], yticks=[])
    sample = scene.nodes[:: 1 + len(scene.nodes) // N_OVERVIEW]
    size = float(np.clip(60 / np.sqrt(len(sample)), 0.5, 2))
    inset.plot(*sample.T, "o", ms=size, mew=0, color=CLUTTER.colour, rasterized=True)
    whole = _square(np.concatenate([scene.bounds(), window]), 1.05)
    least = 0.04 * np.ptp(whole[:, 0]) / np.ptp(window[:, 0])
    _draw_frame(inset, _square(window, max(1, least)), colour="black")
    inset.set(xlim=whole[:, 0], ylim=whole[:, 1], aspect="equal")


def _finish(ax: Axes, picture: Picture, window: Floats) -> Axes:
    n_matched, n_template = (picture.assignment >= 0).sum(), len(picture.assignment)
    title = f"{n_matched} of {n_template} matched" if n_matched else "not found"
    ax.set(xlim=window[:, 0], ylim=window[:, 1], aspect="equal", title=title + picture.caveat)
    if ax.get_legend_handles_labels()[0]:
        below = (0.5, -0.06 if ax.axison and picture.has_axes else 0)
        looks: dict[str, Any] = {"frameon": False, "fontsize": "small", "columnspacing": 1}
        ax.legend(loc="upper center", bbox_to_anchor=below, ncols=4, handletextpad=0.4, **looks)
    return ax
