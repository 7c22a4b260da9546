import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neuroevo import Control, Graph, History, InputError, Network, evolve
from neuroevo_experiments import (
    plot_convergence,
    plot_network,
    plot_performance_profiles,
    plot_run_times,
    plot_share_solved,
    plot_size,
    plot_species,
    plot_study_convergence,
)
from neuroevo_experiments._plots.labels import shortened


def history(*points):
    return History(dict(zip(["evaluations", "loss"], zip(*points, strict=True), strict=True)))


def test_the_line_is_the_median_and_the_band_the_quartiles():
    runs = [history((10, 8 + k), (20 + 10 * (k % 2), k)) for k in range(5)]
    ax = plt.subplots()[1]
    assert plot_convergence({"mine": runs}, ax) is ax
    # At 20 evaluations, the runs that are next heard of at 30 still have their first loss.
    assert ax.lines[0].get_xydata().tolist() == [[10, 10], [20, 4], [30, 2]]
    band = {tuple(point) for point in ax.collections[0].get_paths()[0].vertices}
    assert band == {(10, 9), (10, 11), (20, 2), (20, 9), (30, 1), (30, 3)}


@pytest.mark.parametrize("x", ["evaluations", "rows"])
def test_the_curve_of_a_long_run_follows_its_start(x):
    spent = np.arange(1, 100_000)
    run = History({"evaluations": spent, "rows": spent, "loss": 1 / spent})
    at, drawn = plot_convergence({"long": [run]}, x=x).lines[0].get_xydata().T
    assert np.interp(np.log(30), np.log(at), drawn) == pytest.approx(1 / 30, rel=0.1)


def test_a_strategy_keeps_its_colour_across_panels_and_figures():
    run = history((1, 2), (2, 1))
    labels = {"a": ["PSO", "GA", "mine"], "b": ["GA", "PSO"]}
    axes = plot_study_convergence({(t, s, 0): run for t in labels for s in labels[t]})
    axes.append(plot_convergence({"GA": run}))
    looks = {(line.get_label(), line.get_color()) for ax in axes for line in ax.lines}
    assert len(looks) == len({colour for _, colour in looks}) == 3
    assert [ax.get_title() for ax in axes[:2]] == ["a", "b"]


def test_twenty_strategies_all_look_different():
    ax = plot_convergence({f"_{k}": history((1, 2)) for k in range(20)})
    assert len({(line.get_color(), line.get_linestyle()) for line in ax.lines}) == 20
    assert len(ax.get_legend().get_texts()) == 20


def test_zero_and_infinite_losses_can_be_drawn():
    ax = plot_convergence({"a": history((1, np.inf), (2, 1), (3, 0))})
    ax.figure.canvas.draw()
    assert ax.get_yscale() == "linear"


def test_any_column_is_drawn_where_a_run_has_it():
    own = History({"evaluations": [1, 2, 3], "loss": [3, 2, 1], "sigma": [np.nan, 0.5, 0.4]})
    runs = {"with": own, "without": history((1, 2))}
    ax = plot_convergence(runs, y="sigma")
    assert [line.get_xydata().tolist() for line in ax.lines] == [[[2, 0.5], [3, 0.4]]]
    assert ax.get_ylabel() == "sigma"
    with pytest.raises(InputError, match="Did you mean 'sigma'"):
        plot_convergence(runs, y="sigm")
    with pytest.raises(InputError, match="No history has steps"):
        plot_convergence(runs, x="steps")


def test_returns_are_drawn_as_returns_against_steps():
    result = evolve("pso", Network([4, 2]), Control("CartPole-v1", max_steps=5), 60, 0)
    ax = plot_convergence({"PSO": result.history}, x="steps")
    assert ax.lines[0].get_xydata()[-1].tolist() == [result.counts["steps"], 5]
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("Steps", "Training return")


def test_a_quick_strategy_is_no_vertical_stroke_beside_a_slow_one():
    columns = {"evaluations": [1, 2], "loss": [2, 1]}
    runs = {str(k): History({**columns, "seconds": [k / 20, k]}) for k in (0.01, 10)}
    ax = plot_convergence(runs, x="seconds")
    across = (ax.transScale + ax.transLimits).transform(ax.lines[0].get_xydata())[:, 0]
    assert np.ptp(across) > 0.25


def test_the_share_solved_rises_at_each_success_and_counts_the_failures():
    runs = {"task": "t", "strategy": "a", "evaluations": [30, 10, 100, 80], "solved": [1, 1, 0, 0]}
    (ax,) = plot_share_solved(pd.DataFrame(runs))
    cross, line = ax.lines
    assert line.get_xydata()[1:].tolist() == [[10, 0.25], [30, 0.5], [130, 0.5]]
    assert (cross.get_xydata().tolist(), ax.get_xscale()) == ([[90, 0.5]], "log")


def test_a_profile_falls_from_all_runs_to_none():
    levels, shares = plot_performance_profiles({"a": [[0, 1], [2, 4]]}).lines[0].get_data()
    assert np.interp([-1, 0.5, 3, 4], levels, shares).tolist() == pytest.approx([1, 0.75, 0.25, 0])


def test_no_two_of_fifty_strategies_share_a_marker_and_a_colour():
    runs = pd.DataFrame({"task": "t", "strategy": list(map(str, range(50))), "seconds": 1.0})
    dots = [bars[0] for bars in plot_run_times(runs).containers]
    assert len({(dot.get_color(), dot.get_marker()) for dot in dots}) == 50


@given(
    st.sets(
        st.lists(st.sampled_from(["a" * 20, "a" * 21, "size=1", "b"]), min_size=1).map(" ".join)
    )
)
def test_labels_that_differ_are_shortened_to_texts_that_differ(labels):
    texts = shortened(labels, 20)
    assert len(set(texts)) == len(labels)
    assert all(len(text) <= 36 for text in texts)


def test_shortcuts_pass_clear_of_units_and_the_widths_have_a_key():
    network = Network([3, 3, 1, 1], shortcuts=True).initialized(0)
    ax = plot_network(network, output_names=["out"])
    links, units = ax.collections[0].get_paths(), ax.collections[1].get_offsets()
    along = np.linspace(0, 1, 200)[:, None]
    for start, bend, end in (link.vertices for link in links):
        curve = (1 - along) ** 2 * start + 2 * along * (1 - along) * bend + along**2 * end
        for x, y in units[(start[0] < units[:, 0]) & (units[:, 0] < end[0])]:
            assert abs(np.interp(x, *curve.T) - y) > 0.05
    largest = np.abs(network.weights[network.links]).max()
    assert ax.get_legend().get_texts()[2].get_text() == f"weight ±{largest:#.2g}"
    assert ax.get_legend().get_lines()[2].get_linewidth() == max(ax.collections[0].get_linewidths())


def test_a_graphs_units_show_their_activations_and_its_delays_have_arrows():
    hidden, delayed = ["sine", "tanh"], [False, False, False, True]
    graph = Graph(1, 1, [0, 1, 2, 3], [1, 2, 3, 1], delayed=delayed, hidden=hidden).initialized(0)
    ax = plot_network(graph)
    assert [x.get_text() for x in ax.get_legend().get_texts()][4:] == ["delayed a step", *hidden]
    fills = [fill[0] for units in ax.collections[1:] for fill in units.get_facecolors()]
    assert (sorted(fills), len(ax.patches)) == ([0.8, 0.8, 1, 1], 1)


@pytest.fixture(scope="module")
def grown(iris):
    return evolve("neat", Network([4, 3]), iris, 1500, 0)


def test_each_species_band_is_as_tall_as_it_has_members(grown):
    bands = plot_species(grown).collections[0].get_paths()
    generations, species, members = grown.census.T
    assert len(bands) == len(set(species)) > 3
    for generation in (0, 5, generations[-1]):
        places = np.column_stack([np.full(80, generation), np.arange(80) + 0.5])
        covered = np.array([band.contains_points(places) for band in bands])
        assert (covered.sum(axis=0) == 1).all()
        now = generations == generation
        expected = dict(zip(species[now], members[now], strict=True))
        assert covered.sum(axis=1).tolist() == [expected.get(x, 0) for x in np.unique(species)]


def test_the_sizes_end_at_those_of_the_result(grown):
    ends = {line.get_label(): tuple(line.get_xydata()[-1]) for line in plot_size(grown).lines}
    assert ends["Links"] == (grown.evaluations, grown.network.n_weights)
    assert ends["Hidden units"] == (grown.evaluations, len(grown.network.hidden))


@pytest.mark.parametrize("plot", [plot_size, plot_species])
def test_a_run_that_did_not_grow_is_refused(plot, iris):
    with pytest.raises(InputError, match=r"has no (sizes|species) to draw"):
        plot(evolve("pso", Network([4, 3]), iris, 30, 0))
    with pytest.raises(InputError, match="not a Network"):
        plot(Network([4, 3]))
