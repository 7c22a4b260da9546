"""The figures of a study's outcomes."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from neuroevo_experiments._plots.comparisons import draw_distributions, draw_intervals, row_panels
from neuroevo_experiments._plots.curves import FEW, shared_legend
from neuroevo_experiments._plots.fronts import plot_front
from neuroevo_experiments._plots.labels import in_words, shortened
from neuroevo_experiments._plots.profiles import draw_profiles, draw_share_solved
from neuroevo_experiments._plots.style import line_styles, panels, set_log
from neuroevo_experiments._report.figure_formats import MAX_PANELS, Figure, paged
from neuroevo_experiments._report.tables import target_words
from neuroevo_experiments._results.findings import Findings
from neuroevo_experiments._statistics.contest import COSTS, aimed_runs
from neuroevo_experiments._statistics.leaders import Across
from neuroevo_experiments._words import capitalized

_TIMED_TASKS = 6
_BOXES = "Boxes show the quartiles."
_STRIP = " The grey strip counts the runs that rank last, because they {}."
FEATURED = "Among many curves, a panel brings out the three that rank best and the control."


def featured(results: Findings, task: str | None) -> list[str]:
    """Return the control and the best three strategies on a task, or across all for None."""
    own = results.standings["strategy"][results.standings["task"] == task]
    best = results.across_tasks.index if task is None else own
    return [*best[:3], results.plan.control]


def outcome_figures(results: Findings) -> Iterator[Figure]:
    """Yield the figures of each run's result, of each run's time, and of any Pareto fronts."""
    runs, contest = results.runs, results.contest
    every_task = list(runs["task"].unique())
    for name, title, tasks in paged("scores", f"Each run's {contest.words}", every_task):
        is_shown, caption = runs["task"].isin(tasks), _BOXES
        axes = draw_distributions(runs[is_shown], contest.for_medians(), "")
        for ax, task in zip(axes, tasks, strict=True):
            metric, score = contest.metrics[task], results.plan.tasks[task].score
            words = metric.words.replace("score", score) if metric.is_score else metric.words
            is_users = metric.column in results.measures
            ax.set_xlabel(shortened([words if is_users else capitalized(words)], 40)[0])
        if contest.is_last[is_shown].any():
            lack = "have no finite value, " if results.deciding_measures else ""
            caption += _STRIP.format(f"failed, {lack}or missed their target or bound")
        aimed = [task for task in tasks if contest.metrics[task].column in COSTS]
        yield Figure(name, title, f"{caption} {target_words(results.plan, aimed)}".strip(), axes[0])

    timed = runs if len(every_task) <= _TIMED_TASKS else runs.assign(task="All tasks")
    axes = draw_distributions(timed, contest.for_medians("seconds"), "seconds")
    caption = _BOXES + (_STRIP.format("failed") if runs["error"].any() else "")
    yield Figure("run-time", "Each run's time", caption, axes[0])

    firsts = results.finished[["task", "strategy", "seed"]].drop_duplicates(["task", "strategy"])
    fronts = {key: results.records[key].front for key in firsts.itertuples(False, None)}
    if keys := [key for key, rows in fronts.items() if len(rows)][:MAX_PANELS]:
        axes = panels([f"{task}, {label}" for task, label, _ in keys])
        for ax, key in zip(axes, keys, strict=True):
            plot_front(fronts[key], ax)
        caption = "The best network of each size, from the first seed."
        yield Figure("front", "Size against error", caption, axes[0])


def target_figures(results: Findings) -> Iterator[Figure]:
    """Yield the figures of the share of runs solved, for the tasks that have a target."""
    plan, styles = results.plan, line_styles(results.plan.strategies)
    aimed = aimed_runs(results.runs, plan.in_steps)
    names = list(aimed["task"].unique())
    costs = sorted({plan.tasks[task].cost for task in names})
    caption = "A cross marks the median length of the runs that missed the target."
    caption += f" {FEATURED}" if len(styles) > FEW else ""
    for name, title, tasks in paged("solved", f"Runs solved against {' or '.join(costs)}", names):
        is_pooled = len(names) > 1 and len(costs) == 1 and tasks[0] == names[0]
        shown: list[str | None] = [None, *tasks] if is_pooled else list(tasks)
        axes = panels([task or "All tasks with a target" for task in shown], styles)
        for ax, task in zip(axes, shown, strict=True):
            own = aimed if task is None else aimed[aimed["task"] == task]
            draw_share_solved(ax, own, styles, featured(results, task))
            ax.set_xlabel(in_words(plan.tasks[task].cost if task else costs[0]))
        shared_legend(axes, styles)
        yield Figure(name, title, f"{caption} {target_words(results.plan, tasks)}", axes[0])


def across_figures(results: Findings, across: Across) -> Iterator[Figure]:
    """Yield the figures of the comparison across tasks: its intervals and its profiles."""
    table, styles = across.table, line_styles(results.plan.strategies)
    scale, labels = capitalized(across.scale), list(table.index)

    left, right = row_panels(["Interquartile mean", f"Beaten by {labels[0]}"], labels)
    draw_intervals(left, table.filter(like="iqm"), styles)
    draw_intervals(right, table.filter(like="beaten"), styles)
    right.axvline(0.5, color="0.4", linewidth=0.8)
    left.set_xlabel(scale)
    right.set(xlabel="Probability of improvement", xlim=(min(0.4, right.get_xlim()[0]), 1.02))
    caption = f"The table's values{', with their 95% intervals' if across.has_intervals else ''}."
    yield Figure("intervals", "Interquartile means and improvement", caption, left)

    (ax,) = panels([""], labels)
    draw_profiles(ax, across.scores, styles, scale, featured(results, None), across.has_intervals)
    shared_legend([ax], styles)
    caption = "A higher curve is better at that level."
    caption += " Bands are 95% intervals at each level." if across.has_intervals else ""
    caption += f" {FEATURED}" if len(table) > FEW else ""
    yield Figure("profiles", "Performance profiles", caption, ax)


def tuning_figures(results: Findings) -> Iterator[Figure]:
    """Yield the figures that show each setting's mean on the tuning seeds."""
    groups = results.tuning.dropna(subset="mean").groupby(["task", "strategy"], sort=False)
    tried = {f"{label} on {task}": own for (task, label), own in groups}
    errors = ", with their standard errors" if results.tuning["sd"].notna().any() else ""
    caption = f"Means on the tuning seeds{errors}. A star marks the choice."
    if results.tuning["failed"].any():
        caption += " A cross counts the runs that rank last, and are in the mean as such."
    for name, title, pairs in paged("settings", "How much the setting mattered", list(tried)):
        axes = row_panels(pairs, max((list(tried[pair]["setting"]) for pair in pairs), key=len))
        for ax, pair in zip(axes, pairs, strict=True):
            _draw_settings(ax, tried[pair])
        yield Figure(name, title, caption, axes[0])


def _draw_settings(ax: Axes, own: pd.DataFrame) -> None:
    means, error = own["mean"], own["sd"] / np.sqrt(own["runs"])
    table = pd.DataFrame({"mean": means, "low": means - error, "high": means + error})
    draw_intervals(ax, table.set_axis(own["setting"]), {})
    ax.plot(means[own["chosen"]], np.flatnonzero(own["chosen"]), "k*", markersize=9)
    for place in np.flatnonzero(own["failed"]).tolist():
        count = f"\N{MULTIPLICATION SIGN} {own['failed'].iloc[place]}"
        ax.text(1.01, place, count, va="center", size="small", transform=ax.get_yaxis_transform())
    ax.set_xlabel(in_words(own["metric"].iloc[0]))
    if 0 < 30 * means.min() < means.max():
        set_log(ax.xaxis, means.min() / 3, means.max() * 3)
