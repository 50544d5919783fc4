"""Draw docs/images/match.png: python scripts/draw_readme_picture.py"""

from pathlib import Path

import fastmatch as fm
from fastmatch.generators import planted_points

PICTURE = Path(__file__).parent.parent / "docs" / "images" / "match.png"

if __name__ == "__main__":
    template, scene, _ = planted_points(12, 150, noise=1, missing=0.25, rng=1)
    match = fm.match_points(template, scene)
    fm.plot.figure(template, scene, match).savefig(PICTURE, dpi=90)
