"""The four experiments of Caelli and Caetano (2005), and their figures."""

from pathlib import Path
from typing import Any, NamedTuple

from fastmatch.extras import require
from fastmatch.sweep.analysis import plot
from fastmatch.sweep.calls import PLANTED
from fastmatch.sweep.spec import Spec

SAMPLED = {"order": "sampled"}
METHODS: dict[str, dict[str, Any]] = {
    "complete": {},
    "jt4": SAMPLED,
    "jt3": SAMPLED,
    "spdp": SAMPLED,
    "prl": {},
    "prl_planted": {"method": "prl", "covariance": PLANTED},
}
STYLES = {
    "complete": ("Complete model (added)", "black", "o", "--"),
    "jt4": ("JT4", "#0072B2", "s", "-"),
    "jt3": ("JT3", "#009E73", "D", "-"),
    "spdp": ("SPDP", "#CC79A7", "P", "-"),
    "prl": ("PRL", "#D55E00", "^", "-"),
    "prl_planted": ("PRL, told the noise (added)", "#E69F00", "v", ":"),
}
AXIS_LABELS = {"n_scene": "Size of the scene, S", "noise": "Standard deviation of the jitter (px)"}


class Experiment(NamedTuple):
    title: str
    generator: str
    x: str
    grid: dict[str, Any]


EXPERIMENTS = {
    "fig3a": Experiment(
        "Fig. 3a. Segments in more clutter (T = 10, jitter 2 px)",
        "segments",
        "n_scene",
        {"n_scene": [10, 15, 20, 25, 30, 35, 40], "noise": 2},
    ),
    "fig3b": Experiment(
        "Fig. 3b. Segments with more jitter (T = 10, S = 20)",
        "segments",
        "noise",
        {"n_scene": 20, "noise": [0, 2, 4, 6, 8, 10]},
    ),
    "fig4a": Experiment(
        "Fig. 4a. Points in more clutter (T = 10, jitter 2 px)",
        "points",
        "n_scene",
        {"n_scene": [10, 15, 20, 25, 30, 35, 40], "noise": 2},
    ),
    "fig4b": Experiment(
        "Fig. 4b. Points with more jitter (T = 10, S = 30)",
        "points",
        "noise",
        {"n_scene": 30, "noise": [0, 2, 4, 6, 8, 10]},
    ),
}


def spec(name: str, runs: int) -> Spec:
    """The paper compares all four of its methods on segments, and JT4 with PRL on points."""
    _, generator, _, grid = EXPERIMENTS[name]
    skipped = ("jt3", "spdp") if generator == "points" else ()
    methods = {label: dict(options) for label, options in METHODS.items() if label not in skipped}
    if generator == "segments":
        methods["prl_planted"]["unary_covariance"] = PLANTED
    grid = {"n_template": 10, **grid, "side": 256}
    return Spec(generator=generator, grid=grid, methods=methods, runs=runs)


def draw(name: str, rows: Any, path: Path) -> None:
    """Save the figure of the experiment `name`, from the rows of all four."""
    experiment, rows = EXPERIMENTS[name], rows[rows["experiment"] == name]
    figure = require("matplotlib.figure", "sweep").Figure((6.4, 4.4), layout="constrained")
    ax = plot(rows, experiment.x, "accuracy", ax=figure.subplots())
    lines = {str(line.get_label()): line for line in ax.lines}
    for band, (method, line) in zip(ax.collections, lines.items(), strict=True):
        label, colour, marker, dashes = STYLES[method]
        line.set(label=label, color=colour, marker=marker, linestyle=dashes)
        band.set_color(colour)
    ax.legend(
        handles=[lines[method] for method in STYLES if method in lines],
        title=f"{rows['run'].nunique():,} runs a setting, 95% intervals",
    )
    ax.set(title=experiment.title, xlabel=AXIS_LABELS[experiment.x])
    ax.set_ylabel("Fraction of the template matched rightly")
    ax.grid(alpha=0.3)
    figure.savefig(path, dpi=110)
