import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

from fastmatch import sweep


@pytest.fixture
def rows():
    index = pd.MultiIndex.from_product(
        [[10], [1.0, 2.0, 4.0], ["a", "b"], range(5)], names=["size", "noise", "method", "run"]
    )
    frame = index.to_frame(index=False)
    frame.insert(3, "order", frame["method"].map({"a": "sampled"}))
    return frame.assign(score=np.random.default_rng(0).normal(size=30), error=None)


def test_a_label_that_starts_with_an_underscore_is_in_the_legend(rows):
    ax = sweep.plot(rows.replace({"method": {"a": "_a"}}), "noise", ax=Figure().subplots())
    assert [text.get_text().lstrip("\u200b")[:2] for text in ax.get_legend().texts] == ["_a", "b"]


def test_intervals_are_students(rows):
    sample = rows["score"][:5]
    expected = stats.t.interval(0.9, 4, sample.mean(), stats.sem(sample))
    table = sweep.summary(rows, confidence=0.9)
    assert len(table) == 6
    assert table.loc[0, ["score_low", "score_high"]].tolist() == pytest.approx(expected)


def test_errors_are_counted_and_left_out(rows):
    rows.loc[:3, "error"] = "ValueError: no"
    first = sweep.summary(rows).iloc[0]
    assert (first["runs"], first["errors"], first["score"]) == (5, 4, rows["score"][4])
    assert np.isnan(first["score_low"])


def test_fractions_stay_between_0_and_1():
    rows = pd.DataFrame({"run": range(3), "accuracy": [1, 1, 0.5], "found": [True, False, False]})
    table = sweep.summary(rows)
    assert table.loc[0, ["accuracy_high", "found_low"]].tolist() == [1, 0]


def test_grouping_by_fewer_columns(rows):
    table = sweep.summary(rows, "score", by="method")
    assert table["score"].tolist() == pytest.approx(rows.groupby("method")["score"].mean().tolist())


def test_a_line_and_a_band_for_each_method(rows):
    ax = sweep.plot(rows, ax=Figure().subplots())
    assert (ax.get_xlabel(), ax.get_ylabel(), len(ax.collections)) == ("noise", "score", 2)
    assert [line.get_label() for line in ax.lines] == ["a", "b"]
    expected = rows.query("method == 'b'").groupby("noise")["score"].mean()
    np.testing.assert_allclose(ax.lines[1].get_xydata(), expected.reset_index())


def test_many_lines_differ_in_looks_and_the_legend_hides_none():
    axes = {"noise": range(5), "size": range(4), "method": list("abcd"), "run": [0]}
    rows = pd.MultiIndex.from_product(axes.values(), names=axes).to_frame(index=False)
    ax = sweep.plot(rows.assign(score=1.0), ax=Figure(layout="constrained").subplots())
    assert len({(line.get_color(), line.get_linestyle()) for line in ax.lines}) == 16
    assert len({(line.get_label()[0], line.get_color()) for line in ax.lines}) == 4
    ax.figure.draw_without_rendering()
    assert not ax.get_legend().get_window_extent().overlaps(ax.bbox)


def test_text_along_the_axis(rows):
    ax = sweep.plot(rows.replace({"b": "$b_$"}), "method", ax=Figure().subplots())
    assert [line.get_label() for line in ax.lines] == [f"noise = {n}" for n in (1.0, 2.0, 4.0)]
    assert [label.get_text() for label in ax.get_xticklabels()] == [r"\$b_\$", "a"]
    ax.figure.draw_without_rendering()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda rows: sweep.summary(rows, "scor"), "Did you mean score"),
        (lambda rows: sweep.summary(rows, confidence=95), "confidence is 95"),
        (lambda rows: sweep.plot(rows, "score"), "not a parameter"),
        (lambda rows: sweep.plot(rows[:0]), "nothing to plot"),
    ],
)
def test_mistakes_are_named(rows, call, message):
    with pytest.raises(ValueError, match=message):
        call(rows)
