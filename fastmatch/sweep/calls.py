"""One timed call of `solve` or a `match_*` function on a generated instance."""

import inspect
from collections.abc import Callable
from functools import cache
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

import fastmatch as fm
from fastmatch.generators import (
    Instance,
    planted_frame,
    planted_graph,
    planted_network,
    planted_points,
    planted_segments,
)
from fastmatch.sweep.trial import Results, Setting, Variant

MATCH = "match"
PLANTED = "planted"
"""As the value of `noise` or a covariance: what follows from the generator's own noise."""
LEAST_NOISE = 1e-4
"""Relative to the scene's side. It stands in for no noise at all, which no Gaussian has."""
NOT_OPTIONS = {"rng", "template_features", "scene_features", "node_attrs", "edge_attrs"}


class Generator(NamedTuple):
    """How to draw an instance; which calls take it; and the arguments that they always get."""

    draw: Callable[..., Instance]
    kind: str
    fixed: dict[str, Any]

    @property
    def build(self) -> Any:
        return getattr(fm.Problem, f"from_{self.kind}")

    @property
    def match(self) -> Any:
        return getattr(fm, f"match_{self.kind}")


GENERATORS = {
    "points": Generator(planted_points, "points", {}),
    "segments": Generator(planted_segments, "segments", {}),
    "sky": Generator(planted_frame, "points", {}),
    "graph": Generator(planted_graph, "graphs", {"edge_attrs": ["weight"]}),
    "network": Generator(planted_network, "graphs", {}),
}


class Drawn(NamedTuple):
    generator: str
    setting: Setting
    seed: int
    instance: Instance


@cache
def _keywords(function: Callable[..., Any]) -> Setting:
    parameters = inspect.signature(function).parameters.values()
    options = (p for p in parameters if p.kind is p.KEYWORD_ONLY and p.name not in NOT_OPTIONS)
    return {option.name: option.default for option in options}


def option_defaults(generator: str, is_match: bool) -> Setting:
    """Whatever the calls take. `solve` gets one thread, as the sweep fills the cores itself."""
    if is_match:
        return _keywords(GENERATORS[generator].match)
    return _keywords(GENERATORS[generator].build) | _keywords(fm.solve) | {"threads": 1}


def call(drawn: Drawn, variant: Variant) -> tuple[Results, float]:
    """The results and the seconds. A call that had to compile is made again, to time it alone."""
    from fastmatch.kernels.jit import on_compile

    compiled: list[bool] = []
    with on_compile(lambda: compiled.append(True)):
        outcome = _timed_call(drawn, variant)
    return _timed_call(drawn, variant) if compiled else outcome


def _timed_call(drawn: Drawn, variant: Variant) -> tuple[Results, float]:
    options = {
        name: _planted(name, drawn) if value == PLANTED else value
        for name, value in variant.options.items()
    }
    if variant.method == MATCH:
        results, seconds = _match(drawn, options)
    else:
        results, seconds = _solve(drawn, variant.method, options)
    if options.get("time_limit") is not None:
        results["timed_out"] = seconds >= options["time_limit"]
    return results, seconds


def _solve(drawn: Drawn, method: Any, options: Setting) -> tuple[Results, float]:
    generator, (template, scene, _) = GENERATORS[drawn.generator], drawn.instance
    if drawn.generator == "sky":
        raise ValueError(f"the generator sky is for the method {MATCH} alone.")
    build = generator.build
    building = {name: options.pop(name) for name in options.keys() & _keywords(build).keys()}
    if options.get("order") == "sampled":
        options["rng"] = np.random.default_rng([drawn.seed, 1])
    options.setdefault("threads", 1)
    start = perf_counter()
    solution = fm.solve(build(template, scene, **generator.fixed, **building), method, **options)
    seconds = perf_counter() - start
    results: Results = {
        "accuracy": drawn.instance.accuracy(solution.assignment),
        "energy": float(solution.energy),
        "optimal": bool(solution.optimal),
    }
    return results, seconds


def _match(drawn: Drawn, options: Setting) -> tuple[Results, float]:
    generator, (template, scene, truth) = GENERATORS[drawn.generator], drawn.instance
    if options.get("known") is not None:
        options["known"] = _true_pairs(truth, options["known"])
    if options.get("candidates") is not None:
        options["candidates"] = _putative_pairs(drawn, options["candidates"])
    scene = fm.SkyScene(*scene.T) if drawn.generator == "sky" else scene
    start = perf_counter()
    match = generator.match(template, scene, **generator.fixed, **options)
    seconds = perf_counter() - start
    results: Results = {
        "accuracy": drawn.instance.accuracy(match.assignment),
        "found": bool(match.found),
        "ambiguous": bool(match.ambiguous),
        "finished": bool(match.finished),
    }
    return results, seconds


def _putative_pairs(drawn: Drawn, wrong: object) -> Any:
    """A partner for each template node, of which about this share is drawn at random."""
    if isinstance(wrong, bool) or not (isinstance(wrong, int | float) and 0 <= wrong <= 1):
        raise ValueError(f"candidates is {wrong!r}; expected the share that is wrong, from 0 to 1.")
    (_, scene, truth), rng = drawn.instance, np.random.default_rng([drawn.seed, 2])
    is_wrong = (rng.random(len(truth)) < wrong) | (truth < 0)
    partners = np.where(is_wrong, rng.integers(len(scene), size=len(truth)), truth)
    return np.column_stack([np.arange(len(truth)), partners])


def _true_pairs(truth: Any, count: object) -> dict[int, int]:
    if type(count) is not int or count < 0:
        raise ValueError(f"known is {count!r}; expected the number of true pairs to give away.")
    return {int(row): int(truth[row]) for row in np.flatnonzero(truth >= 0)[:count]}


def _planted(option: str, drawn: Drawn) -> Any:
    """The generator's noise, or the variances that it gives the attributes, to first order."""
    side = drawn.setting.get("side", 1.0)
    noise = max(drawn.setting["noise"], LEAST_NOISE * side)
    if option == "noise":
        return noise
    if option not in ("covariance", "unary_covariance"):
        return PLANTED
    if drawn.generator == "graph":
        return noise**2
    distance = 2 * noise**2  # both of its ends move
    if drawn.generator == "points" or option == "unary_covariance":
        return distance
    angle = distance * np.degrees(6 / side) ** 2  # for segments of the mean length
    return np.diag([2 * angle, distance / 2, distance, distance])
