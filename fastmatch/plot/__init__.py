"""Pictures of a match. They need the `plot` extra."""

from fastmatch.extras import require

require("matplotlib", "plot")

from fastmatch.plot.heat_map import max_marginals  # noqa: E402
from fastmatch.plot.matches import figure, overlay, side_by_side  # noqa: E402

__all__ = ["figure", "max_marginals", "overlay", "side_by_side"]
