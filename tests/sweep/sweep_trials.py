"""A trial that specs can name, and the comparison that all sweep tests make."""

import time

from fastmatch import sweep


def draw(size, rng, pause=0.0):
    time.sleep(pause)
    return {"total": rng.random(size).sum(), "first": int(rng.integers(100))}


def swept(spec, out, **engine):
    sweep.run(spec, out, **(engine or {"workers": 1}))
    return sweep.load(out)


def assert_same_rows(rows, expected):
    from pandas.testing import assert_frame_equal

    ours, theirs = (frame.drop(columns="seconds") for frame in (rows, expected))
    assert_frame_equal(ours, theirs, check_exact=True)
