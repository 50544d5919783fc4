"""Means over runs with their confidence intervals, as a table and as a plot."""

from collections.abc import Iterator, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from fastmatch.extras import require
from fastmatch.model.inputs import Ints
from fastmatch.sweep.columns import ranks
from fastmatch.sweep.results import load
from fastmatch.sweep.spec import StrPath
from fastmatch.sweep.values import check_known

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

MARKERS = "osD^vPX"
DASHES = ("-", "--", ":", "-.")
INVISIBLE = "\N{ZERO WIDTH SPACE}"
"""Before an underscore, which would otherwise keep a line out of the legend."""
N_INSIDE = 6
"""A legend of more lines than this would hide them, and stands beside the axes."""


def summary(
    rows: "DataFrame | StrPath",
    values: str | Sequence[str] | None = None,
    *,
    by: str | Sequence[str] | None = None,
    confidence: float = 0.95,
) -> "DataFrame":
    """The mean of each result for each setting and method, with Student's confidence interval.

    Parameters
    ----------
    rows : pandas.DataFrame or path
        What `load` returns, or some of its rows, or a sweep's folder.
    values : str or list of str, optional
        The results to average; by default, all numbers and booleans.
    by : str or list of str, optional
        The columns to group by; by default the parameters, which are those before ``run``.
    confidence : float
        The intervals' level.

    Returns
    -------
    pandas.DataFrame
        The columns of `by`; ``runs``; ``errors``, the runs that raised and so are in no mean; and
        for each value its mean, ``<value>_low`` and ``<value>_high``.

    Examples
    --------
    >>> import pandas as pd
    >>> rows = pd.DataFrame({"n": 5, "run": range(4), "gain": [1, 2, 3, 4], "error": None})
    >>> summary(rows).round(2)
       n  runs  errors  gain  gain_low  gain_high
    0  5     4       0   2.5      0.45       4.55
    """
    from scipy.special import stdtrit

    if not 0 < confidence < 1:
        raise ValueError(f"confidence is {confidence!r}; expected a number between 0 and 1.")
    frame = _frame(rows)
    keys = _parameters(frame) if by is None else _columns("by", by, frame)
    names = _measures(frame, keys) if values is None else _columns("values", values, frame)
    groups, first = _groups(frame, keys)
    failed = frame["error"].notna() if "error" in frame else np.zeros(len(frame), bool)
    columns = {"runs": np.bincount(groups), "errors": np.bincount(groups, failed).astype(int)}
    for name in names:
        grouped = frame[name].astype(float).mask(failed).groupby(groups)
        mean = grouped.mean().to_numpy()
        margin = (stdtrit(grouped.count() - 1, (1 + confidence) / 2) * grouped.sem()).to_numpy()
        low, high = np.clip([mean - margin, mean + margin], *_possible(frame[name]))
        columns |= {name: mean, f"{name}_low": low, f"{name}_high": high}
    named = {f"{name}_" if name in keys else name: column for name, column in columns.items()}
    table: DataFrame = frame[keys].take(first).reset_index(drop=True).assign(**named)
    return table


def plot(
    rows: "DataFrame | StrPath",
    x: str | None = None,
    y: str | None = None,
    *,
    confidence: float = 0.95,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the mean of `y` against `x`, a line for each method and each other varied parameter.

    Parameters
    ----------
    rows : pandas.DataFrame or path
        As in `summary`.
    x : str, optional
        A parameter; by default the one with the most values, other than the method.
    y : str, optional
        A result; by default ``accuracy``, or else the first.
    confidence : float
        The level of the band around each line.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import pandas as pd
    >>> from matplotlib.figure import Figure
    >>> rows = pd.DataFrame({"n": [1, 1, 2, 2], "run": [0, 1, 0, 1], "gain": [1, 2, 4, 6]})
    >>> plot(rows, ax=Figure().subplots()).lines[0].get_ydata().tolist()
    [1.5, 5.0]
    """
    frame = _frame(rows)
    keys = _parameters(frame)
    if frame.empty or not keys:
        raise ValueError("rows has nothing to plot; expected some rows and a parameter.")
    counts = {key: ranks(frame[key]).max() for key in keys}
    x = x or max(keys, key=lambda key: min(counts[key], 0.5) if key == "method" else counts[key])
    y = y or ("accuracy" if "accuracy" in frame else _measures(frame, keys)[0])
    check_known("x: ", [x], keys, "a parameter")
    table = summary(frame, _columns("y", y, frame), confidence=confidence)
    if ax is None:
        ax = require("matplotlib.pyplot", "sweep").subplots(figsize=(9, 5), layout="constrained")[1]
    table = table.assign(**{x: _positions(table[x], ax)}).sort_values(x, kind="stable")
    labelled = _line_keys(table, x, keys)
    lines, first = _groups(table, labelled)
    styles = _styles(table.take(first), labelled)
    for (_, line), style in zip(table.groupby(lines), styles, strict=True):
        label = _label(line, labelled)
        label = INVISIBLE * label.startswith("_") + label
        (drawn,) = ax.plot(line[x], line[y], markersize=4, label=label, **style)
        band = line[x], line[f"{y}_low"], line[f"{y}_high"]
        ax.fill_between(*band, color=drawn.get_color(), alpha=0.2, linewidth=0)
    ax.set(xlabel=_literal(x), ylabel=_literal(y))
    if len(first) > N_INSIDE:
        columns = 1 + (len(first) - 1) // 24
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize="small", ncols=columns)
    elif labelled:
        ax.legend()
    return ax


def _styles(lines: Any, keys: list[str]) -> Iterator[dict[str, Any]]:
    """The first key, which is the method if that varies, gives the colour; the rest the shape."""
    colours, shapes = _groups(lines, keys[:1])[0], _groups(lines, keys[1:])[0]
    for colour, shape in zip(colours, shapes, strict=True):
        marker = MARKERS[(shape if keys[1:] else colour) % len(MARKERS)]
        yield {"color": f"C{colour}", "marker": marker, "linestyle": DASHES[shape % len(DASHES)]}


def _frame(rows: "DataFrame | StrPath") -> Any:
    return load(rows) if isinstance(rows, str | PathLike) else rows


def _parameters(frame: Any) -> list[str]:
    if "run" not in frame:
        raise ValueError("rows has no column run, which tells where the parameters end.")
    return list(frame.columns[: frame.columns.get_loc("run")])


def _measures(frame: Any, keys: list[str]) -> list[str]:
    others = (name for name in frame if name not in (*keys, "run", "seed", "error"))
    return [name for name in others if frame[name].dtype.kind in "biuf"]


def _possible(column: Any) -> tuple[float, float]:
    """The range that a mean cannot leave."""
    is_fraction = column.name == "accuracy" and column.dropna().between(0, 1).all()
    if is_fraction or column.dtype.kind == "b":
        return 0, 1
    return 0 if column.name == "seconds" else -np.inf, np.inf


def _columns(argument: str, names: str | Sequence[str], frame: Any) -> list[str]:
    listed = [names] if isinstance(names, str) else list(names)
    check_known(f"{argument}: ", listed, list(frame), "a column")
    return listed


def _groups(frame: Any, keys: list[str]) -> tuple[Ints, Ints]:
    """Each row's group, numbered in sorted order, and each group's first row."""
    groups, first = np.zeros(len(frame), np.int64), np.arange(min(len(frame), 1))
    for key in keys:
        combined = groups * len(frame) + ranks(frame[key])
        _, first, groups = np.unique(combined, return_index=True, return_inverse=True)
    return groups, first


def _line_keys(table: Any, x: str, keys: list[str]) -> list[str]:
    """The parameters that tell lines apart, without the options that a method's label implies."""
    kept = [x]
    for key in sorted(keys, key=lambda key: key != "method"):
        if len(_groups(table, [*kept, key])[1]) > len(_groups(table, kept)[1]):
            kept.append(key)
    return kept[1:]


def _positions(column: Any, ax: "Axes") -> Any:
    """Numbers stand where they are; other values are evenly spaced, and named on the axis."""
    if column.dtype.kind in "iuf" and np.isfinite(column).all():
        return column
    places = ranks(column)
    names = dict(zip(places.tolist(), map(_literal, column), strict=True))
    ax.set_xticks(list(names), list(names.values()))
    return places


def _label(line: Any, keys: list[str]) -> str:
    values = {key: line[key].iloc[0] for key in keys}
    return _literal(", ".join(v if k == "method" else f"{k} = {v}" for k, v in values.items()))


def _literal(value: object) -> str:
    """Matplotlib would read text between dollar signs as mathematics."""
    return str(value).replace("$", r"\$")
