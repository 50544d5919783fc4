"""What match_points and match_segments share: from the caller's arguments to a Match."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fastmatch.matching.geometry.options import Options
from fastmatch.matching.geometry.scene import Side, zooms
from fastmatch.matching.geometry.search import Search
from fastmatch.matching.geometry.workspace import Job, Workspace
from fastmatch.matching.known import Known, known_partners
from fastmatch.matching.verdict import Outcome, Placement, decide
from fastmatch.model.features import as_columns, check_columns
from fastmatch.model.inputs import Floats, Ints, check_same_dims, row_names
from fastmatch.model.limits import Deadline
from fastmatch.model.match import Match, Names

#: A side with this many nodes may be a survey in its own right, deeper than the other.
SURVEY = 80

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
    """Search for the template, and judge what turns up."""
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
    search, placements = _search(Job(template, scene, options, partners, deadline))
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
    """Make one attempt after another, until one gives an answer. Returns the last one's search."""
    placements: list[Placement] = []
    work, finished = 0, True
    for attempt, zoom in _attempts(job):
        search = Search(space := Workspace(attempt, zoom, work))
        found = search.run()
        placements += found if attempt is job else [_swapped_back(one, job) for one in found]
        work, finished = space.work, finished and space.finished
        if search.convinced or search.rescaled or search.mirrored or job.deadline.passed:
            break
    space.finished = finished and (search.convinced or not job.deadline.passed)
    return search, placements


def _attempts(job: Job) -> Iterator[tuple[Job, int]]:
    """The smaller side is sought in the larger; then the other way, if it may be the denser.

    Few nodes of a deep survey are in a shallow one, but locally all of the shallow one's are in it.
    """
    turns = job.template.count > job.scene.count
    first = _swapped(job) if turns else job
    small, large = first.template, first.scene
    for zoom in zooms(small, large, first.options.fixed_scale):
        yield first, zoom
    denser = (
        small.extent().spacing * (first.options.fixed_scale or 0) < 0.7 * large.extent().spacing
    )
    if denser and small.count >= max(SURVEY, large.count / 10):
        second = job if turns else _swapped(job)
        for zoom in zooms(large, small, second.options.fixed_scale):
            yield second, zoom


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


def _swapped_back(placement: Placement, job: Job) -> Placement:
    if placement.transform is None:
        return placement
    transform = placement.transform.inverse
    return placement._replace(
        assignment=_inverted(placement.assignment, job.template.count),
        rmsd=placement.rmsd * transform.scale,
        noise=placement.noise * transform.scale,
        transform=transform,
    )


def _reason(search: Search) -> str:
    """Why nothing was found; empty when the search was cut short, which the verdict explains."""
    options, shape = search.options, search.space.shape
    if search.rescaled or search.mirrored:
        return MIRRORED if search.mirrored else RESCALED
    if not search.space.finished:
        return ""
    if not options.reflection and search.mirror_image():
        return MIRRORED
    reason = "The scene was searched, and no placement of the template is better than chance"
    if shape.n_known:
        reason += " and agrees with the known pairs"
    if shape.n_template <= shape.base_size + 2:
        reason += f", which is hard to beat with so few nodes ({shape.n_template})"
    untried = ["scale=True"] * options.rigid + ["reflection=True"] * (not options.reflection)
    untried += ["noise=None"] * (options.noise is not None)
    untried += ["leaving out the features"] * bool(search.space.scene.columns)
    return f"{reason}; {' or '.join(untried)} would widen the search." if untried else f"{reason}."
