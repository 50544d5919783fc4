"""From the command line's options to one call of the library."""

import sys
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import fastmatch as fm
from fastmatch.cli.nodes import LoadedSide
from fastmatch.io.files import read_pairs

Options = Mapping[str, Any]

EVERY_MATCH = ("noise", "known", "all_occurrences", "time_limit")
LIMITS = ("max_missing", "max_shift", "max_angle")
GEOMETRY = ("model", "scale", "scale_range", "reflection", "candidates", *LIMITS)
ATTRIBUTES = ("node_attrs", "edge_attrs")
MATCH_OPTIONS = {
    "points": (*EVERY_MATCH, *GEOMETRY),
    "segments": (*EVERY_MATCH, *GEOMETRY),
    "graphs": (*EVERY_MATCH, *ATTRIBUTES, "induced", "exact"),
}
PROBLEM_OPTIONS = {
    "points": ("covariance",),
    "segments": ("covariance", "unary_covariance"),
    "graphs": ("covariance", "unary_covariance", *ATTRIBUTES, "induced", "missing_cost"),
}
SOLVE_OPTIONS = ("backend", "order", "seed", "threads", "time_limit", "budget")
EVERY_OPTION = sorted(set(SOLVE_OPTIONS).union(*MATCH_OPTIONS.values(), *PROBLEM_OPTIONS.values()))


def compile_notice() -> AbstractContextManager[None]:
    """Within the block, say on stderr why the first run is slow."""
    from fastmatch.kernels.jit import on_compile

    notice = "fastmatch: compiling kernels for this machine (once, if they can be cached)."
    return on_compile(lambda: print(notice, file=sys.stderr, flush=True))


def find(template: LoadedSide, scene: LoadedSide, options: Options) -> "fm.Match | fm.Solution":
    """Call `solve` if a method is given, and otherwise the match_* call for these nodes."""
    _check_alike(template, scene)
    given = {name: options[name] for name in EVERY_OPTION if options.get(name) is not None}
    method = options["method"]
    _check_options_apply(given, template, method)
    for side in (template, scene):
        for name in given.get("edge_attrs", ()):
            if fault := side.values.graph.get("faults", {}).get(name):
                print(f"fastmatch: {fault} Its cells are compared as labels.", file=sys.stderr)
    if path := given.get("candidates"):
        given["candidates"] = _candidates(path, template, scene, options.get("encoding"))
    with compile_notice():
        return _solve(template, scene, method, given) if method else _match(template, scene, given)


def _check_alike(template: LoadedSide, scene: LoadedSide) -> None:
    is_table = template.kind != "graphs"
    if template.on_sky:
        raise ValueError(f"the template is {template}; only the scene may be. Swap the files.")
    if template.kind != scene.kind or (is_table and template.dims != scene.dims):
        hint = " Choose the coordinates with --columns." * (is_table and scene.kind != "graphs")
        raise ValueError(f"the template is {template}, but the scene is {scene}.{hint}")
    counts = [len(side.features or ()) for side in (template, scene)]
    if counts[0] != counts[1]:
        raise ValueError(f"the template has {counts[0]} features and the scene has {counts[1]}.")


def _check_options_apply(given: Options, template: LoadedSide, method: str | None) -> None:
    """An option that was silently ignored would pass for one that had been honoured."""
    if method and template.features:
        raise ValueError("--features and --labels cannot be used with --method.")
    if isinstance(given.get("noise"), dict) and template.kind != "graphs":
        raise ValueError(f"--noise by attribute does not apply to {template.kind}.")
    for_match = MATCH_OPTIONS[template.kind]
    for_solve = SOLVE_OPTIONS + PROBLEM_OPTIONS[template.kind]
    for name in given:
        flag = "--" + name.replace("_", "-")
        if name not in for_match + for_solve:
            raise ValueError(f"{flag} does not apply to {template.kind}.")
        if name not in (for_solve if method else for_match):
            raise ValueError(f"{flag} {'cannot be used with' if method else 'needs'} --method.")


def _solve(
    template: LoadedSide, scene: LoadedSide, method: str, options: dict[str, Any]
) -> "fm.Solution":
    model = {name: options.pop(name) for name in PROBLEM_OPTIONS[template.kind] if name in options}
    build = getattr(fm.Problem, f"from_{template.kind}")
    rng = options.pop("seed", None)
    return fm.solve(build(template.values, scene.values, **model), method, rng=rng, **options)


def _match(template: LoadedSide, scene: LoadedSide, options: dict[str, Any]) -> "fm.Match":
    if "scale_range" in options:
        options["scale"] = tuple(options.pop("scale_range"))
    if "known" in options:
        options["known"] = [_known_pair(text, template, scene) for text in options["known"]]
    if template.features and scene.features:  # they pair up in order, whatever their titles
        renamed = dict(zip(template.features, scene.features.values(), strict=True))
        options |= {"template_features": template.features, "scene_features": renamed}
    match: fm.Match = getattr(fm, f"match_{template.kind}")(
        template.values, scene.values, **options
    )
    return match


def _candidates(
    path: Path, template: LoadedSide, scene: LoadedSide, encoding: str | None
) -> list[tuple[int, int]]:
    """The rows of the pairs in a table of `template` and `scene`, such as --out writes."""
    sides = {"template": template, "scene": scene}
    rows = {
        title: {str(side.name(row)): row for row in range(len(side.values))}
        for title, side in sides.items()
    }

    def row_of(title: str, name: str) -> int:
        for spelling in (name, name.removeprefix("'"), name.removesuffix(".0")):
            if spelling in rows[title]:
                return rows[title][spelling]
        side = sides[title]
        keys = "rows from 0" if side.ids is None else f"ids such as {side.ids[0]!r}"
        raise ValueError(f"{path} has the node {name!r}, which the {title} lacks; it has {keys}.")

    pairs = read_pairs(path, encoding)
    return [(row_of("template", node), row_of("scene", partner)) for node, partner in pairs]


def _known_pair(text: str, template: LoadedSide, scene: LoadedSide) -> tuple[Any, Any]:
    """`T=S` in the keys that the library knows: rows for tables, names for graphs."""
    cuts = [k for k, letter in enumerate(text) if letter == "="]  # an id may hold one too
    for cut in cuts:
        pair = _key(text[:cut], template), _key(text[cut + 1 :], scene)
        if None not in pair:
            return pair
    first, second = (side.name(0) if len(side.values) else "" for side in (template, scene))
    raise ValueError(f"--known {text} names no pair of nodes; one would be {first}={second}.")


def _key(name: str, nodes: LoadedSide) -> str | int | None:
    if nodes.ids is None:
        return int(name) if name.isdecimal() and int(name) < len(nodes.values) else None
    if name not in nodes.ids:
        return None
    return name if nodes.kind == "graphs" else nodes.ids.index(name)
