"""Find a template of line segments in a scene."""

from typing import Any

from numpy.typing import ArrayLike

from fastmatch.matching.geometry.call import match_sides
from fastmatch.matching.geometry.options import FREE, Options, Scale, check_options
from fastmatch.matching.geometry.scenes import PreparedScene, read_side, scene_side
from fastmatch.matching.known import Known
from fastmatch.model.inputs import as_segments, check_same_units
from fastmatch.model.limits import Budget
from fastmatch.model.match import Match


class SegmentScene(PreparedScene):
    """A scene indexed once, to pass to `match_segments` many times and from any number of threads.

    Parameters
    ----------
    segments : (n_scene, 2, 2) or (n_scene, 4) array_like or DataFrame
        Copied, so later changes to it have no effect.
    features : array_like, dict of columns or DataFrame, optional
        As ``scene_features`` of `match_segments`.

    Examples
    --------
    >>> import numpy as np
    >>> segments = np.random.default_rng(0).uniform(0, 100, (50, 4))
    >>> match_segments(segments[10:15], SegmentScene(segments)).assignment.tolist()
    [10, 11, 12, 13, 14]
    """

    def __init__(self, segments: ArrayLike, features: Any = None) -> None:
        super().__init__(as_segments("scene", segments), segments, features)


def match_segments(
    template: ArrayLike,
    scene: ArrayLike | SegmentScene,
    *,
    model: str = "rigid",
    noise: float | None = None,
    scale: Scale = False,
    reflection: bool = False,
    max_missing: float | None = None,
    max_shift: float | None = None,
    max_angle: float | None = None,
    candidates: Known | None = None,
    template_features: Any = None,
    scene_features: Any = None,
    known: Known | None = None,
    all_occurrences: bool = False,
    time_limit: float | None = None,
) -> Match:
    """Find a template of line segments in a cluttered scene, or say that it is not there.

    Partners lie on the same line and overlap. Where they end counts for little, since detectors
    are unsure of it, and the order of the two ends for nothing.

    Parameters
    ----------
    template : (n_template, 2, 2) or (n_template, 4) array_like or DataFrame
        Rows of x1, y1, x2, y2. In space, (n_template, 2, 3) or (n_template, 6).
    scene : array_like, DataFrame or SegmentScene
        In the same form.
    noise : float, optional
        Standard deviation of an end's distance from its partner's line, in scene units.
        Estimated by default. ``Match.rmsd`` measures that distance too.
    model, scale, reflection, max_missing, max_shift, max_angle, candidates
        As for `match_points`, but there is no "smooth" model.
    template_features, scene_features, known, all_occurrences, time_limit
        As for `match_points`, whose search and cost this call shares.

    Returns
    -------
    Match

    Examples
    --------
    >>> import numpy as np
    >>> scene = np.random.default_rng(0).uniform(0, 100, (50, 2, 2))
    >>> template = scene[[3, 14, 15, 26, 35], ::-1] @ [[0, 1], [-1, 0]]
    >>> match_segments(template, scene).assignment.tolist()
    [3, 14, 15, 26, 35]
    """
    budget = Budget(time_limit=time_limit)
    check_same_units(template, scene)
    own = read_side("template", as_segments("template", template), template, template_features)
    other = scene_side(scene, scene_features, (SegmentScene,), as_segments)
    given = Options(
        model, noise, FREE, reflection, max_missing, max_shift, max_angle, all_occurrences
    )
    options = check_options(given, scale, other.dims, other.segments, other.sky)
    return match_sides(own, other, options, known, candidates, budget)
