"""The caller's scene, which may have been prepared for many calls."""

from collections.abc import Callable
from typing import Any

from fastmatch.matching.geometry.side import Side
from fastmatch.model.features import as_columns
from fastmatch.model.inputs import Floats, row_names, unit_of


def read_side(name: str, shapes: Floats, given: Any, features: Any, sky: bool = False) -> Side:
    """A side from its checked coordinates, and the object that they were taken from."""
    names = row_names(given)
    if names is not None and len(set(names)) < len(names):
        names = None  # a repeated name would drop pairs from the mapping
    return Side(shapes, names, as_columns(f"{name}_features", features, len(shapes)), sky)


class PreparedScene:
    """A scene that owns its coordinates and is already indexed."""

    def __init__(self, shapes: Floats, given: Any, features: Any, sky: bool = False) -> None:
        self._side = read_side("scene", shapes.copy(), given, features, sky)
        self.unit = None if sky else unit_of(given)
        if self._side.count:
            if self._side.dims not in (2, 3):
                raise ValueError(f"scene has shape {shapes.shape}; expected 2 or 3 columns.")
            self._side.index()

    def __len__(self) -> int:
        return len(self._side.shapes)

    def __repr__(self) -> str:
        where = "on the sky" if self._side.sky else f"in {self._side.dims}-D"
        return f"{type(self).__name__}({len(self)} nodes {where})"


def scene_side(
    scene: Any,
    features: Any,
    prepared: tuple[type[PreparedScene], ...],
    read: Callable[[str, Any], Floats],
) -> Side:
    """The scene of a call: one of the classes `prepared`, or else whatever `read` accepts."""
    if not isinstance(scene, PreparedScene):
        return read_side("scene", read("scene", scene), scene, features)
    if not isinstance(scene, prepared):
        raise ValueError(f"scene is a {type(scene).__name__}; expected a {prepared[0].__name__}.")
    if features is not None:
        raise ValueError(f"scene is prepared, so give its features to {type(scene).__name__}().")
    return scene._side
