"""What match_points and match_segments share: from the caller's arguments to a Match."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fastmatch.matching.geometry.features import as_columns, check_columns
from fastmatch.matching.geometry.options import Options
from fastmatch.matching.geometry.scene import Side, zooms
from fastmatch.matching.geometry.search import Search
from fastmatch.matching.geometry.workspace import Job, Workspace
from fastmatch.matching.known import Known, known_partners
from fastmatch.matching.verdict import Outcome, Placement, decide
from fastmatch.model.inputs import Floats, Ints, check_same_dims, row_names
from fastmatch.model.limits import Deadline
from fastmatch.model.match import Match, Names

MIRRORED = (
    "The template is in the scene only as its mirror image; pass reflection=True to allow that."
)
RESCALED = "The template is in the scene only at another scale; pass scale=True to allow that."


def read_side(name: str, shapes: Floats, given: Any, features: Any) -> Side:
    """A side from its checked coordinates, and the object that they were taken from."""
    names = row_names(given)
    if names is not None and len(set(names)) < len(names):
        names = None  # a repeated name would drop pairs from the mapping
    return Side(shapes, names, as_columns(f"{name}_features", features, len(shapes)))


class PreparedScene:
    """A scene that owns its coordinates and is already indexed."""

    def __init__(self, shapes: Floats, given: Any, features: Any) -> None:
        self._side = read_side("scene", shapes.copy(), given, features)
        if self._side.count:
            if self._side.dims not in (2, 3):
                raise ValueError(f"scene has shape {shapes.shape}; expected 2 or 3 columns.")
            self._side.index()

    def __len__(self) -> int:
        return len(self._side.shapes)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self)} nodes in {self._side.dims}-D)"


def scene_side(
    scene: Any, features: Any, prepared: type[PreparedScene], read: Callable[[str, Any], Floats]
) -> Side:
    """The scene of a call: one of the class `prepared`, or else whatever `read` accepts."""
    if not isinstance(scene, PreparedScene):
        return read_side("scene", read("scene", scene), scene, features)
    if not isinstance(scene, prepared):
        raise ValueError(f"scene is a {type(scene).__name__}; expected a {prepared.__name__}.")
    if features is not None:
        raise ValueError(f"scene is prepared, so give its features to {prepared.__name__}().")
    return scene._side


def match_sides(
    template: Side, scene: Side, options: Options, known: Known | None, deadline: Deadline
) -> Match:
    """Search for the smaller side in the larger, and judge what turns up."""
    _check_sides(template, scene)
    names = Names(template.names, scene.names)
    partners = None if known is None else known_partners(known, template.count, scene.count, names)
    if min(template.count, scene.count) < (needed := 2 if scene.segments else 3):
        side = template if template.count < needed else scene
        reason = (
            f"The {'template' if side is template else 'scene'} has too few nodes to decide "
            f"anything: {side.count}, where at least {needed} are needed."
        )
        return decide([], Outcome(template.count, names, reason=reason))
    job, swapped = Job(template, scene, options, partners, deadline), template.count > scene.count
    search, placements = _search(_swapped(job) if swapped else job)
    if swapped:
        placements = [_swapped_back(placement, template.count) for placement in placements]
    if options.noise is not None:
        placements = [placement._replace(noise=options.noise) for placement in placements]
    reason = "" if search.convinced else _reason(search)
    outcome = Outcome(template.count, names, search.space.finished, search.space.work, reason)
    return decide(placements, outcome, all_occurrences=options.all_occurrences)


def _check_sides(template: Side, scene: Side) -> None:
    if template.count and scene.count:
        check_same_dims(template.shapes, scene.shapes)
        if scene.dims not in (2, 3):
            hint = " Try template.T and scene.T." if scene.count in (2, 3) else ""
            raise ValueError(
                f"template has shape {template.shapes.shape} and scene has shape "
                f"{scene.shapes.shape}; expected 2 or 3 coordinates for each point.{hint}"
            )
    if template.columns or scene.columns:
        template.columns = check_columns(template.columns, scene.columns)


def _search(job: Job) -> tuple[Search, list[Placement]]:
    """Search each of the scene's grids in turn, until one gives an answer."""
    placements: list[Placement] = []
    work, finished, scale = 0, True, job.options.scales[0] if job.options.rigid else None
    for zoom in zooms(job.template, job.scene, scale):
        search = Search(space := Workspace(job, zoom, work))
        placements += search.run()
        work, finished = space.work, finished and space.finished
        if search.convinced or search.rescaled or job.deadline.passed:
            break
    space.finished = finished and (search.convinced or not job.deadline.passed)
    return search, placements


def _swapped(job: Job) -> Job:
    template, scene, options, partners, deadline = job
    low, high = options.scales
    noise = options.noise / low if options.noise is not None and options.rigid else None
    options = options._replace(noise=noise, scales=(1 / high, 1 / low if low else math.inf))
    known = None if partners is None else _inverted(partners, scene.count)
    return Job(scene, template, options, known, deadline)


def _inverted(assignment: Ints, count: int) -> Ints:
    inverse = np.full(count + 1, -1)
    inverse[assignment] = np.arange(len(assignment))
    return inverse[:-1]


def _swapped_back(placement: Placement, n_template: int) -> Placement:
    if placement.transform is None:
        return placement
    transform = placement.transform.inverse
    return placement._replace(
        assignment=_inverted(placement.assignment, n_template),
        rmsd=placement.rmsd * transform.scale,
        noise=placement.noise * transform.scale,
        transform=transform,
    )


def _reason(search: Search) -> str:
    """Why nothing was found; empty when the search was cut short, which the verdict explains."""
    options, shape = search.options, search.space.shape
    if search.rescaled:
        return RESCALED
    if not search.space.finished:
        return ""
    if not options.reflection and search.mirror_image_fits():
        return MIRRORED
    reason = "The scene was searched, and no placement of the template is better than chance"
    if shape.n_known:
        reason += " and agrees with the known pairs"
    if shape.n_template <= shape.base_size + 2:
        reason += f", which is hard to beat with so few nodes ({shape.n_template})"
    untried = ["scale=True"] * options.rigid + ["reflection=True"] * (not options.reflection)
    return f"{reason}; {' or '.join(untried)} would widen the search." if untried else f"{reason}."
