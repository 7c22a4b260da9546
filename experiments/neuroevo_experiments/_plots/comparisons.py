"""Figures of a study's table of runs."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from neuroevo import InputError
from neuroevo_experiments._plots.style import (
    line_styles,
    new_axes,
    panels,
    plain,
    set_title,
    short,
    tidy,
)
from neuroevo_experiments._statistics.ranks import compare


def plot_distributions(
    runs: pd.DataFrame, axes: Sequence[Axes] | None = None, *, metric: str = "test_score"
) -> list[Axes]:
    """A panel for each task, with a box and a dot for each seed, for a column of `runs`."""
    strategies, tasks = list(runs["strategy"].unique()), runs.groupby("task", sort=False)
    styles = line_styles(strategies)
    axes = panels(len(tasks), height=1.2 + 0.25 * len(strategies)) if axes is None else list(axes)
    if len(axes) != len(tasks):
        raise InputError(f"The runs have {len(tasks)} tasks, but {len(axes)} axes were given.")
    for ax, (task, own) in zip(axes, tasks, strict=True):
        for place, strategy in enumerate(strategies):
            values = own.loc[own["strategy"] == strategy, metric].to_numpy(float)
            values = values[np.isfinite(values)]
            shown = values[:200]
            spread = np.random.default_rng(0).uniform(-0.2, 0.2, len(shown))
            ax.plot(
                shown,
                place + spread,
                ".",
                color=styles[strategy]["color"],
                alpha=0.55,
                markersize=5,
            )
            if len(values):
                low, median, high = np.percentile(values, [25, 50, 75])
                box = np.array(
                    [
                        [low, low, high, high, low, np.nan, median, median],
                        [-1, 1, 1, -1, -1, 0, -1, 1],
                    ]
                )
                ax.plot(box[0], place + 0.3 * box[1], color="0.25", linewidth=0.8)
        spec = ax.get_subplotspec()
        named = spec is None or spec.is_first_col()
        ax.set_yticks(range(len(strategies)), [short(x, 28) if named else "" for x in strategies])
        ax.set(ylim=(len(strategies) - 0.5, -0.5), xlabel=metric.replace("_", " ").capitalize())
        ax.locator_params(axis="x", nbins=4)
        set_title(tidy(ax), task)
    return axes


def plot_run_times(runs: pd.DataFrame, ax: Axes | None = None, *, by: str = "task") -> Axes:
    """Mean seconds and their standard deviation, for each strategy and each value of a column."""
    groups, strategies = list(runs[by].unique()), list(runs["strategy"].unique())
    height = 1.3 + len(groups) * min(0.14 + 0.07 * len(strategies), 0.6)
    ax = ax or new_axes(8.5, float(np.clip(height, 0.8 + 0.22 * len(strategies), 30)))
    times = runs.groupby(["strategy", by])["seconds"].agg(["mean", "std"]).fillna(0)
    styles, bars = line_styles(strategies), []
    for k, strategy in enumerate(strategies):
        own = times.loc[strategy].reindex(groups)
        places = np.arange(len(groups)) + 0.8 * ((k + 0.5) / len(strategies) - 0.5)
        errors = np.array([np.minimum(own["std"], 0.9 * own["mean"]), own["std"]])
        look = {"color": styles[strategy]["color"], "marker": "os^D"[k % 4], "markersize": 4}
        bars.append(
            ax.errorbar(own["mean"], places, xerr=errors, linestyle="", linewidth=1, **look)
        )
    ax.set_yticks(range(len(groups)), [short(str(x), 44) for x in groups])
    ax.set(ylim=(len(groups) - 0.5, -0.5), xlabel="Seconds for a run")
    if 0 < 30 * times["mean"].min() < times["mean"].max():
        ax.set_xscale("log")
        ax.minorticks_off()
    else:
        ax.set_xlim(left=0)
    tidy(ax).grid(visible=False, axis="y")
    for place in range(0, len(groups), 2):
        ax.axhspan(place - 0.5, place + 0.5, color="0.96", zorder=0)
    ax.legend(bars, map(short, strategies), frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def plot_critical_difference(
    table: pd.DataFrame, ax: Axes | None = None, *, lower_is_better: bool = False
) -> Axes:
    """Mean Friedman ranks, with a bar over methods that Nemenyi's test cannot tell apart at 0.05.

    `table` is as for `compare`.
    """
    from scikit_posthocs import critical_difference_diagram

    found = compare(table, table.columns[0], lower_is_better=lower_is_better)
    ranks = found.ranks["friedman"].rename(lambda x: plain(str(x)))
    alike = (
        np.abs(np.subtract.outer(ranks.to_numpy(), ranks.to_numpy())) <= found.critical_difference
    )
    ax = ax or new_axes(9, 1.5 + 0.2 * len(ranks))
    colours = {plain(name): x["color"] for name, x in line_styles(map(str, table.columns)).items()}
    critical_difference_diagram(
        ranks,
        pd.DataFrame(alike.astype(float), ranks.index, ranks.index),
        ax=ax,
        color_palette=colours,
        label_fmt_left="{label} ({rank:.2f}) ",
        label_fmt_right=" ({rank:.2f}) {label}",
    )
    for label in ax.texts:
        label.set_color("black")
    ax.set_title(
        f"Mean rank; critical difference {found.critical_difference:.2f}", fontsize="medium"
    )
    return ax
