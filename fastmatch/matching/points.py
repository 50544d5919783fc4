"""Find a template of points in a scene."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastmatch.matching.geometry.call import match_sides
from fastmatch.matching.geometry.options import FREE, Options, Scale, check_options
from fastmatch.matching.geometry.scenes import PreparedScene, read_side, scene_side
from fastmatch.matching.known import Known
from fastmatch.model.inputs import as_floats, as_points, as_sky, check_same_units
from fastmatch.model.limits import Budget
from fastmatch.model.match import Match
from fastmatch.model.sky import unit_vectors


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


class SkyScene(PreparedScene):
    """A star catalogue of any part of the sphere, to pass to `match_points` with a camera's frame.

    Parameters
    ----------
    ra, dec : (n_scene,) array_like
        In degrees, unless they carry a unit. A Series' index names the stars. Without `dec`, `ra`
        is a table with such columns, or an astropy SkyCoord.
    features : array_like, dict of columns or DataFrame, optional
        As ``scene_features`` of `match_points`.

    Examples
    --------
    >>> SkyScene([10.7, 83.8, 279.2], [41.3, -5.4, 38.8])
    SkyScene(3 nodes on the sky)
    """

    def __init__(self, ra: Any, dec: Any = None, features: Any = None) -> None:
        if dec is not None and not (np.ndim(ra) == 1 and np.shape(ra) == np.shape(dec)):
            raise ValueError(
                f"ra has shape {np.shape(ra)} and dec {np.shape(dec)}; expected (n,) for both."
            )
        places = as_sky("scene", ra if dec is None else {"ra": ra, "dec": dec})
        if places is None:
            raise ValueError("SkyScene takes ra and dec, or one table that has those columns.")
        if (beyond := abs(as_floats("scene", places)[:, 1]) > 90).any():
            row = beyond.argmax()
            raise ValueError(
                f"dec is {places[row, 1]:g} in row {row}; expected degrees from -90 to 90."
            )
        self.places = places.copy()
        super().__init__(unit_vectors(places), ra, features, sky=True)


def match_points(
    template: ArrayLike,
    scene: ArrayLike | PointScene | SkyScene,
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
    """Find a template of points in a cluttered scene, or say that it is not there.

    Seeks the transform and one-to-one assignment that are likeliest against chance. Much of the
    template may have no partner. The search is repeatable but not exhaustive. Its time grows about
    in proportion to the scene when the template is local, and with its square when it is not.

    Parameters
    ----------
    template : (n_template, 2) or (n_template, 3) array_like or DataFrame
        Of a DataFrame, the columns x, y and z are used, and the index names the nodes.
    scene : array_like, DataFrame, PointScene or SkyScene
        With as many coordinates as the template. It may be the smaller of the two. Against the
        sky, the template is in pixels, and the scene's units are degrees.
    model : {"rigid", "affine", "projective", "smooth"}
        "projective" is for 2-D. "affine" and "projective" leave the scale free by default.
    noise : float, optional
        Standard deviation of one coordinate of a pair's residual, in scene units.
        Estimated by default.
    scale : bool, float or (low, high), default False
        Scene units per template unit: 1 if False, anything if True, else as given.
    reflection : bool, default False
        Allow mirror images.
    max_missing : float, optional
        The largest share of the template that may lack partners.
    max_shift, max_angle : float, optional
        How far the template's centre may move from where it is, and how many degrees it may turn.
    candidates : (m, 2) array_like, optional
        Putative (template, scene) pairs, in the keys that ``Match.mapping`` uses. Most may be
        wrong, and a node may be in several. No other pair is matched.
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
    budget = Budget(time_limit=time_limit)
    if not isinstance(scene, PreparedScene) and as_sky("scene", scene) is not None:
        scene, scene_features = SkyScene(scene, features=scene_features), None
    check_same_units(template, scene)
    own = read_side("template", as_points("template", template), template, template_features)
    other = scene_side(scene, scene_features, (PointScene, SkyScene), as_points)
    given = Options(
        model, noise, FREE, reflection, max_missing, max_shift, max_angle, all_occurrences
    )
    options = check_options(given, scale, other.dims, other.segments, other.sky)
    return match_sides(own, other, options, known, candidates, budget)
