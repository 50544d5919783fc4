"""What the pictures draw, read back from their axes."""

import dataclasses

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import fastmatch as fm
from fastmatch import plot
from fastmatch.generators import planted_graph, planted_points, planted_segments


@pytest.fixture
def ax():
    return Figure().subplots()


def drawn(ax):
    """The coordinates under each entry of the legend."""
    return {
        label: np.array(shown.get_xydata() if shown in ax.lines else shown.get_segments())
        for shown, label in zip(*ax.get_legend_handles_labels(), strict=True)
    }


@pytest.mark.parametrize("draw", [plot.overlay, plot.side_by_side])
@pytest.mark.parametrize(
    "instance",
    [
        planted_points(8, 20, missing=0.25, rng=0),
        planted_points(8, 20, missing=0.25, dims=3, rng=0),
        planted_segments(8, 20, missing=0.25, rng=0),
    ],
    ids=["2-D", "3-D", "segments"],
)
def test_roles_are_told_apart(ax, draw, instance):
    assert draw(*instance, ax=ax) is ax
    counts = {label: len(shapes) for label, shapes in drawn(ax).items()}
    roles = {"clutter": 14, "scene, matched": 6, "template, matched": 6, "template, missing": 2}
    assert counts == roles
    assert ax.get_title() == "6 of 8 matched"


def test_an_assignment_alone_lays_the_template_on_its_partners(ax):
    template, scene, truth = planted_points(8, 20, rng=0)
    frame = pd.DataFrame({"id": range(8), "y": template[:, 1], "x": template[:, 0]})
    shapes = drawn(plot.overlay(frame, scene, truth, ax=ax))
    assert_allclose(shapes["template, matched"], scene[truth])


def test_a_match_is_drawn_through_its_transform(ax):
    template, scene, truth = planted_points(12, 30, scale=0.01, rng=0)
    match = fm.match_points(template, scene, scale=True)
    assert_allclose(
        drawn(plot.overlay(template, scene, match, ax=ax))["template, matched"], scene[truth]
    )


def test_links_join_partners(ax):
    template, scene, truth = planted_points(8, 20, rng=0)
    links = np.array(
        plot.side_by_side(template, scene, truth, ax=ax).collections[-1].get_segments()
    )
    assert_allclose(links[:, 0], drawn(ax)["template, matched"])
    assert_allclose(links[:, 1], scene[truth])


@pytest.mark.parametrize(("zoom", "is_zoomed"), [(None, True), (False, False)])
def test_a_large_scene_is_zoomed(ax, zoom, is_zoomed):
    scene = np.random.default_rng(0).uniform(0, 1000, (20_000, 2))
    rows = np.argsort(np.hypot(*(scene - 500).T))[:10]
    plot.overlay(scene[rows], scene, rows, ax=ax, zoom=zoom)
    assert (np.ptp(ax.get_xlim()) < 100) == bool(ax.child_axes) == is_zoomed
    assert (len(drawn(ax)["clutter"]) < 200) == is_zoomed


def test_a_graph_shows_which_edges_the_scene_lacks(ax):
    scene, positions = (
        nx.path_graph("abcd"),
        dict(zip("abcd", np.eye(4)[:, :2].cumsum(1), strict=True)),
    )
    plot.overlay(nx.cycle_graph(3), scene, [0, 1, 2], ax=ax, positions=positions)
    _, _, matched, missing, _ = (lines.get_segments() for lines in ax.collections)
    assert len(matched) == 2
    assert_allclose(missing, [[positions["a"], positions["c"]]])


def test_an_edge_that_runs_the_other_way_is_missing(ax):
    template, scene = nx.DiGraph([(0, 1), (2, 1)]), nx.DiGraph([(0, 1), (1, 2)])
    plot.overlay(template, scene, [0, 1, 2], ax=ax)
    assert len(drawn(ax)["template, missing"]) == 1


def test_the_title_gives_the_doubts_of_a_match(ax):
    template, scene = nx.path_graph(3), nx.path_graph(5)
    match = dataclasses.replace(fm.match_graphs(template, scene), finished=False)
    title = plot.overlay(template, scene, match, ax=ax).get_title()
    assert title == "3 of 3 matched; ambiguous; search cut short"


def test_a_large_graph_is_cut_to_the_surroundings_of_the_match(ax):
    shapes = drawn(plot.side_by_side(*planted_graph(6, 2000, degree=3, rng=0), ax=ax))
    assert len(shapes["scene, matched"]) == 6
    assert 0 < len(shapes["clutter"]) < 100


@pytest.mark.parametrize("plant", [planted_points, planted_segments, planted_graph])
def test_not_found_still_shows_both_sides(plant, tmp_path):
    template, scene, _ = plant(5, 12, rng=0)
    figure = plot.figure(template, scene, np.full(5, -1))
    figure.savefig(tmp_path / "absent.png")
    assert figure.axes[0].get_title() == "not found"
    assert set(drawn(figure.axes[0])) == {"clutter", "template, missing"}


def test_swapped_arguments_are_refused(ax):
    template, scene, truth = planted_points(5, 12, rng=0)
    with pytest.raises(ValueError, match="pass the template and scene that were matched"):
        plot.overlay(scene, template, truth, ax=ax)


def test_heat_map_shows_the_excess_energy(ax):
    plot.max_marginals([[-1, -4, -np.inf], [-2, -9, -1]], [0, 2], ax=ax)
    assert ax.images[0].get_array().tolist() == [[0, 3, None], [1, 8, 0]]
    assert ax.lines[0].get_xydata().tolist() == [[0, 0], [2, 1]]


def test_heat_map_of_a_wide_scene_keeps_its_peak(ax):
    values = np.full((2, 10_001), -5.0)
    values[1, 7777] = 0
    assert (plot.max_marginals(values, ax=ax).images[0].get_array() == 0).sum(1).tolist() == [0, 1]


def test_heat_map_of_an_infeasible_problem_is_blank(ax):
    assert plot.max_marginals(np.full((2, 3), -np.inf), ax=ax).images[0].get_array().count() == 0
