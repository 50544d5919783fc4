"""The models: which pairs of template nodes each method joins."""

import numpy as np

from fastmatch.model.inputs import Ints

BANDS = {"spdp": 1, "jt3": 2, "jt4": 3}
"""Along the order, each node is joined to this many before it."""
METHODS = ("prl", *BANDS, "complete")


def check_method(method: object) -> None:
    if method not in METHODS:
        raise ValueError(f"method is {method!r}; expected one of {', '.join(METHODS)}.")


def band_of(method: str, n_template: int) -> int:
    """How many earlier nodes each is joined to: at least 1, and otherwise no more than exist."""
    return max(1, min(BANDS.get(method, n_template), n_template - 1))


def as_order(order: object, n_template: int) -> Ints:
    """The caller's order, checked and copied."""
    array = np.asarray(order)
    if array.shape != (n_template,) or set(array.tolist()) != set(range(n_template)):
        raise ValueError(
            f"order is {np.array2string(array, threshold=20, separator=', ')}; expected None, "
            f"'sampled', or each template node from 0 to {n_template - 1} once."
        )
    return array.astype(np.int64)


def as_assignment(name: str, values: object, n_template: int, n_scene: int) -> Ints:
    """A scene node for each template node, or -1 for none, checked and copied."""
    array = np.asarray(values)
    if array.shape != (n_template,) or array.dtype.kind not in "iu" or array.max() >= n_scene:
        raise ValueError(
            f"{name} is {np.array2string(array, threshold=20, separator=', ')}; "
            f"expected {n_template} scene nodes below {n_scene}, or -1 for none."
        )
    return np.maximum(array.astype(np.int64), -1)


def shares_a_label(labels: Ints, places: Ints, band: int) -> bool:
    """Whether two nodes whose `places` are at most `band` apart have the same label."""
    by_label = np.lexsort((places, labels))
    shared = np.diff(labels[by_label]) == 0
    return bool((np.diff(places[by_label])[shared] <= band).any())
