import matplotlib.pyplot as plt
import numpy as np

from neuroevo import History
from neuroevo_experiments import plot_convergence, plot_study_convergence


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
