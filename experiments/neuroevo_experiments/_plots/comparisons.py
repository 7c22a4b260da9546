"""Figures that compare strategies by a study's table of runs."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from neuroevo import Floats, checks
from neuroevo_experiments._plots.curves import percentiles
from neuroevo_experiments._plots.labels import in_words, shortened
from neuroevo_experiments._plots.style import (
    BLUE,
    line_styles,
    marker_of,
    new_axes,
    panels,
    series_of,
    set_log,
    tidy,
)
from neuroevo_experiments._statistics.contest import Contest, has_failed, metric_of
from neuroevo_experiments._statistics.ranks import compare

# With more runs than these, in one row or in the whole figure, dots only blot out the boxes.
_MAX_ROW_DOTS, _MAX_DOTS = 200, 2_000
# The share of a panel's width that counts the runs that rank last.
_STRIP = 0.18


def plot_distributions(
    runs: pd.DataFrame,
    axes: Sequence[Axes] | None = None,
    *,
    metric: str = "test_score",
    higher_is_better: bool = False,
) -> list[Axes]:
    """Draw each strategy's results as a box with a dot for each seed, in a panel for each task.

    For very many runs, a line from the least to the greatest result replaces the dots. Runs that
    rank last are counted beside a cross, in a grey strip at the worse end of the axis.

    Args:
        runs: The `runs` of a `StudyResults`.
        axes: The axes to draw on, one for each task. None makes a new figure.
        metric: The column of `runs` to draw.
        higher_is_better: Whether a higher value is better, if the column is a measure.

    Returns:
        The axes that were drawn on, one for each task.
    """
    checks.choice("metric", metric, runs.columns)
    contest = Contest(runs, metric_of(metric, higher_is_better))
    return draw_distributions(runs, contest.for_medians(), metric, axes)


def draw_distributions(
    runs: pd.DataFrame, results: pd.Series, column: str, axes: Sequence[Axes] | None = None
) -> list[Axes]:
    """Draw the runs' `results`, infinite for those that rank last, as values of `column`."""
    strategies, tasks = list(runs["strategy"].unique()), runs.groupby("task", sort=False)
    styles, axes = line_styles(strategies), row_panels(runs["task"].unique(), strategies, axes)
    for panel, (ax, (_, own)) in enumerate(zip(axes, tasks, strict=True)):
        everyone = results[own.index].to_numpy(float)
        name_rows(ax, strategies)
        ax.set_xlabel(in_words(column))
        ax.locator_params(axis="x", nbins=4)
        finite = everyone[np.isfinite(everyone)]
        if finite.size and 0 < 30 * finite.min() < finite.max():
            set_log(ax.xaxis, finite.min() / 1.3, finite.max() * 1.3)
        failures = has_failed(own)[np.isinf(everyone)]
        cause = "failed" if failures.all() else "missed\nor failed" if failures.any() else "missed"
        edge = _strip_for_last(ax, everyone, cause)
        for place, strategy in enumerate(strategies):
            values = everyone[(own["strategy"] == strategy).to_numpy() & ~np.isnan(everyone)]
            colour, name = styles[strategy]["color"], f"{series_of(strategy)}-{panel}"
            if np.isfinite(values).any():
                _draw_box(ax, values, edge, place, colour, name, len(runs) <= _MAX_DOTS)
            if last := np.count_nonzero(np.isinf(values)):
                middle = 1 - _STRIP / 2 if np.inf in values else _STRIP / 2
                look: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": "small"}
                look |= {"color": colour, "gid": f"{name}-last"}
                count = f"\N{MULTIPLICATION SIGN} {last}"
                ax.text(middle, place, count, transform=ax.get_yaxis_transform(), **look)
    return axes


def _strip_for_last(ax: Axes, values: Floats, name: str) -> float:
    """Add a strip without a scale on the side of the infinite values, and give its inner edge."""
    if not np.isinf(values).any():
        return np.nan
    finite, is_right = values[np.isfinite(values)], np.inf in values
    ax.update_datalim(np.column_stack([finite, finite]), updatey=False)
    ax.autoscale_view(scaley=False)
    ends, scale = np.array(ax.get_xlim()), ax.xaxis.get_transform()
    ticks = [x for x in ax.get_xticks() if ends[0] <= x <= ends[1] and len(finite)]
    edge, other = ends[::-1] if is_right else ends
    near, far = scale.transform(np.array([edge, other]))
    outer = scale.inverted().transform(np.array([near + (near - far) * _STRIP / (1 - _STRIP)]))[0]
    ax.axvspan(edge, outer, color="0.93", linewidth=0, zorder=0)
    ax.set(xticks=ticks, xlim=sorted([other, outer]))
    middle = 1 - _STRIP / 2 if is_right else _STRIP / 2
    ax.text(middle, -0.02, name, transform=ax.transAxes, ha="center", va="top", fontsize="x-small")
    return float(edge)


def _draw_box(
    ax: Axes, values: Floats, edge: float, place: int, colour: str, name: str, dots: bool
) -> None:
    """Draw one row's runs and quartiles. A quartile among the infinite values lies at `edge`."""
    quartiles, values = percentiles(values, [25, 50, 75]), values[np.isfinite(values)]
    low, median, high = np.where(np.isfinite(quartiles), quartiles, edge)
    if dots:
        shown = values[:_MAX_ROW_DOTS]
        spread = np.random.default_rng(0).uniform(-0.2, 0.2, len(shown))
        ax.plot(shown, place + spread, ".", color=colour, alpha=0.55, markersize=5, gid=name)
    else:
        ax.plot([values.min(), values.max()], [place, place], color=colour, gid=name)
    across = [low, low, high, high, low, np.nan, median, median]
    up = place + 0.3 * np.array([-1, 1, 1, -1, -1, 0, -1, 1])
    ax.plot(across, up, color="0.25", linewidth=0.8, gid=f"{name}-box")


def row_panels(
    titles: Collection[str], labels: Sequence[str], axes: Sequence[Axes] | None = None
) -> list[Axes]:
    """Return titled panels that are tall and wide enough for a named row for each label."""
    longest = max(map(len, shortened(labels)))
    return panels(titles, axes=axes, height=1.2 + 0.2 * len(labels), wide=2.7 + 0.065 * longest)


def name_rows(ax: Axes, labels: Sequence[str]) -> None:
    """Label the rows of a panel. Every panel gets the labels, since a narrow page stacks panels."""
    ax.set_yticks(range(len(labels)), shortened(labels), fontsize="small")
    tidy(ax).set_ylim(len(labels) - 0.5, -0.5)
    ax.tick_params(axis="y", left=False)
    ax.yaxis.set_label_coords(0, 0.5)  # Placing its empty label would measure every name again.
    ax.grid(visible=False, axis="y")


def draw_intervals(ax: Axes, table: pd.DataFrame, styles: dict[str, dict[str, Any]]) -> None:
    """Draw a dot on a bar for each row of a table of a value and the ends of its interval."""
    panel = ax.figure.axes.index(ax)
    for place, (label, value, low, high) in enumerate(table.itertuples()):
        colour = styles.get(label, {"color": BLUE})["color"]
        name = f"{series_of(label)}-{panel}" if label in styles else None
        ax.plot([low, high], [place, place], color=colour, linewidth=4, alpha=0.4, gid=name)
        ax.plot(value, place, "o", color=colour, markersize=4, gid=name and f"{name}-dot")
    name_rows(ax, list(table.index))
    ax.locator_params(axis="x", nbins=4)


def plot_run_times(runs: pd.DataFrame, ax: Axes | None = None, *, by: str = "task") -> Axes:
    """Draw the mean and the standard deviation of each strategy's seconds for a run.

    Args:
        runs: The `runs` of a `StudyResults`.
        ax: The axes to draw on. None makes a new figure.
        by: The column of `runs` that groups the runs, such as "task" or an axis of a grid.

    Returns:
        The axes that were drawn on.
    """
    groups, strategies = list(runs[by].unique()), list(runs["strategy"].unique())
    height = 1.3 + len(groups) * min(0.14 + 0.07 * len(strategies), 0.6)
    ax = ax or new_axes(8.5, float(np.clip(height, 0.8 + 0.22 * len(strategies), 30)))
    times = runs.groupby(["strategy", by])["seconds"].agg(["mean", "std"]).fillna(0)
    styles, bars = line_styles(strategies), []
    for k, strategy in enumerate(strategies):
        own = times.loc[strategy].reindex(groups)
        places = np.arange(len(groups)) + 0.8 * ((k + 0.5) / len(strategies) - 0.5)
        errors = np.array([np.minimum(own["std"], 0.9 * own["mean"]), own["std"]])
        look: Any = styles[strategy] | {"marker": marker_of(styles[strategy]), "linestyle": ""}
        bars.append(ax.errorbar(own["mean"], places, xerr=errors, ms=4, linewidth=1, **look))
    ax.set_yticks(range(len(groups)), shortened(map(str, groups), 44))
    ax.set(ylim=(len(groups) - 0.5, -0.5), xlabel="Seconds for a run")
    if 0 < 30 * times["mean"].min() < times["mean"].max():
        set_log(ax.xaxis, times["mean"].min() / 3, (times["mean"] + times["std"]).max() * 1.3)
    else:
        ax.set_xlim(left=0)
    tidy(ax).grid(visible=False, axis="y")
    for place in range(0, len(groups), 2):
        ax.axhspan(place - 0.5, place + 0.5, color="0.96", zorder=0)
    ax.legend(bars, shortened(strategies), frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def plot_critical_difference(
    table: pd.DataFrame, ax: Axes | None = None, *, lower_is_better: bool = False
) -> Axes:
    """Draw mean Friedman ranks, and join the methods that Nemenyi's test cannot tell apart at 0.05.

    Args:
        table: A data frame with a line for each task and a column for each method, as for
            `compare`.
        ax: The axes to draw on. None makes a new figure.
        lower_is_better: Whether the results are errors or costs.

    Returns:
        The axes that were drawn on.
    """
    from scikit_posthocs import critical_difference_diagram

    found = compare(table, table.columns[0], lower_is_better=lower_is_better)
    labels = list(map(str, table.columns))
    names, styles = shortened(labels), line_styles(labels)
    ranks, gap = found.ranks["friedman"].set_axis(names), found.critical_difference
    alike = np.abs(np.subtract.outer(ranks.to_numpy(), ranks.to_numpy())) <= gap
    ax = ax or new_axes(7.5, 1.5 + 0.2 * len(ranks))
    colours = {name: styles[label]["color"] for name, label in zip(names, labels, strict=True)}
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
    ax.set_title(f"Mean rank; critical difference {gap:.2f}", fontsize="medium")
    return ax
