"""Find a template of points in a scene."""

from typing import Any

from numpy.typing import ArrayLike

from fastmatch.matching.geometry.call import PreparedScene, match_sides, read_side, scene_side
from fastmatch.matching.geometry.options import Scale, check_options
from fastmatch.matching.known import Known
from fastmatch.model.inputs import as_points
from fastmatch.model.limits import Deadline
from fastmatch.model.match import Match


class PointScene(PreparedScene):
    """A scene indexed once, to pass to `match_points` many times and from any number of threads.

    Parameters
    ----------
    points : (n_scene, 2) or (n_scene, 3) array_like or DataFrame
        Copied, so later changes to it have no effect.
    features : array_like, dict of columns or DataFrame, optional
        As ``scene_features`` of `match_points`.

    Examples
    --------
    >>> import numpy as np
    >>> points = np.random.default_rng(0).uniform(0, 100, (200, 2))
    >>> scene = PointScene(points)
    >>> [int(match_points(points[k : k + 8], scene).assignment[0]) for k in (10, 50)]
    [10, 50]
    """

    def __init__(self, points: ArrayLike, features: Any = None) -> None:
        super().__init__(as_points("scene", points), points, features)


def match_points(
    template: ArrayLike,
    scene: ArrayLike | PointScene,
    *,
    noise: float | None = None,
    scale: Scale = False,
    reflection: bool = False,
    template_features: Any = None,
    scene_features: Any = None,
    known: Known | None = None,
    all_occurrences: bool = False,
    time_limit: float | None = None,
) -> Match:
    """Find a template of points in a cluttered scene, or say that it is not there.

    Seeks the pose and one-to-one assignment that are likeliest against chance. Up to 60% of the
    template may have no partner. The search is repeatable but not exhaustive. Its time grows about
    in proportion to the scene when the template is local, and with its square at worst.

    Parameters
    ----------
    template : (n_template, 2) or (n_template, 3) array_like or DataFrame
        Of a DataFrame, the columns x, y and z are used, and the index names the nodes.
    scene : array_like, DataFrame or PointScene
        With as many coordinates as the template. It may be the smaller of the two.
    noise : float, optional
        Standard deviation of one coordinate of a pair's residual, in scene units.
        Estimated by default.
    scale : bool, float or (low, high), default False
        Scene units per template unit: 1 if False, anything if True, else as given.
    reflection : bool, default False
        Allow mirror images.
    template_features, scene_features : array_like, dict of columns or DataFrame, optional
        The same features on both sides. Numbers should be close; text, booleans and categories
        must be equal. NaN and None mean unknown.
    known : dict or iterable of (template, scene) pairs, optional
        Pairs that must hold, in the keys that ``Match.mapping`` uses.
    all_occurrences : bool, default False
        Search on, and list every other occurrence in ``Match.alternatives``.
    time_limit : float, optional
        Seconds, in place of the default budget of work.

    Returns
    -------
    Match

    Examples
    --------
    >>> import numpy as np
    >>> scene = np.random.default_rng(0).uniform(0, 100, (200, 2))
    >>> template = scene[[5, 17, 42, 80, 133, 150]] @ [[0, 1], [-1, 0]] + 1000
    >>> match_points(np.vstack([template, [950, 1050]]), scene).assignment.tolist()
    [5, 17, 42, 80, 133, 150, -1]
    """
    deadline = Deadline(time_limit)
    return match_sides(
        read_side("template", as_points("template", template), template, template_features),
        scene_side(scene, scene_features, PointScene, as_points),
        check_options(noise, scale, reflection, all_occurrences),
        known,
        deadline,
    )
