"""A study's convergence figures."""

import functools
import itertools
import re
from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

from neuroevo import History
from neuroevo_experiments._plots.convergence import AXES, draw_convergence, task_curves
from neuroevo_experiments._plots.curves import (
    FEW,
    Curve,
    Styles,
    percentiles,
    shared_legend,
)
from neuroevo_experiments._plots.labels import column_words
from neuroevo_experiments._plots.style import line_styles, panels, series_of
from neuroevo_experiments._report.figure_formats import Figure, paged
from neuroevo_experiments._report.figures import FEATURED, featured
from neuroevo_experiments._results.findings import Findings
from neuroevo_experiments._results.kept import measures_named, metrics_given
from neuroevo_experiments._results.plan import Plan
from neuroevo_experiments._statistics.contest import OF_MEMBERS
from neuroevo_experiments._words import capitalized, listed

# They say where a search is, and a median of them would mean nothing.
_UNDRAWN = {*AXES, "loss", "return", "block", "stage", "epoch", "bound", "deleted", "restarts"}
_UNDRAWN |= {"test_best", "test_mean", "test_worst", "mean_weights", "price"}
_OF_SEARCHES = re.compile("(estimated_)?(front_size|hypervolume|qd_score|coverage)")
_MAX_OWN_COLUMNS, _MAX_UPSETS = 4, 3
# All of a report's curves share so many points, which keeps its page small.
_POINTS, _FEWEST_POINTS, _MOST_POINTS = 60_000, 30, 250

Wanted = tuple[str, str]
Curves = dict[str, dict[str, Curve]]


def convergence_figures(results: Findings) -> Iterator[Figure]:
    """Yield all figures of the histories. Each run's history is read only once."""
    plan, wanted, last_in = results.plan, _wanted(results), functools.cache(results.last_in)
    cells = len(results.runs.groupby(["task", "strategy"]))
    points = max(_FEWEST_POINTS, min(_POINTS // (cells * len(wanted)), _MOST_POINTS))
    curves: dict[Wanted, Curves] = {pair: {} for pair in wanted}
    estimated = set[tuple[str, str]]()
    for task, runs in results.runs.groupby("task", sort=False):
        keys = runs[["task", "strategy", "seed"]].itertuples(False, None)
        histories = {key: results.histories.get(key) for key in keys}
        for y, x in wanted:
            column = drawn = shown_column(plan, task, y)
            shown = histories
            if y in _given(plan, task):
                if any(f"estimated_{y}" in (history or ()) for history in histories.values()):
                    drawn = f"estimated_{y}"
                    shown = {key: h and _before_the_end(h) for key, h in histories.items()}
                    estimated.add((task, y))
            elif (
                y in OF_MEMBERS
                and (y, x) not in plan.curves
                and runs.filter([y]).isna().all(axis=None)
            ):
                continue  # Here each strategy may have a grid or a reference of its own.
            own = task_curves(shown, last_in(column), x, drawn, points)
            if any(len(curve.x) for curve in own.values()):
                curves[y, x][task] = own
    for (y, x), name in wanted.items():
        noisy = [task for task in curves[y, x] if (task, y) in estimated]
        yield from _figures(results, name, curves[y, x], y, x, noisy)


def _figures(
    results: Findings, name: str, curves: Curves, y: str, x: str, noisy: list[str]
) -> Iterator[Figure]:
    """Yield the figures of the column `y` against `x`, with a panel for each task.

    On the `noisy` tasks, the curves are of the searches' estimates of that column.
    """
    plan, styles = results.plan, line_styles(results.plan.strategies)
    caption = "Medians over the seeds, in bands from the first to the third quartile."
    caption = caption if plan.seeds > 1 else "The runs of the one seed."
    if results.last_in(y):
        caption += " A run that ranks last is infinitely bad throughout."
    elif y in results.measures:
        caption += " A run that failed, or never has this measure, is left out."
    if any(len(own) > FEW for own in curves.values()):
        caption += f" {FEATURED}"
    if x == "evaluations" and (in_steps := [task for task in plan.in_steps if task in curves]):
        caption += f" On {listed(in_steps, 4)}, the runs had equal steps, not equal evaluations."
    if y == "loss":
        caption += _on_other_metrics(results, curves)
    if noisy:
        caption += (
            f" On {listed(noisy, 4)}, a curve is the search's own estimate, which luck inflates. "
            "Only the diamond after it is measured on fresh samples, as the tables' values are."
        )
    first, *others = dict.fromkeys(
        column_words(shown_column(plan, t, y)) for t in curves or plan.tasks
    )
    what = capitalized(" or ".join([first, *map(str.lower, others)]).replace("_", " "))
    for stem, title, tasks in paged(name, f"{what} against {x}", list(curves)):
        axes = panels(tasks, {label for task in tasks for label in curves[task]})
        for ax, task in zip(axes, tasks, strict=True):
            column = f"estimated_{y}" if task in noisy else shown_column(plan, task, y)
            draw_convergence(ax, curves[task], styles, x, column, featured(results, task))
            if task in noisy:
                _mark_measured(ax, results, task, y, x, styles)
        shared_legend(axes, styles)
        yield Figure(stem, title, caption, axes[0])


def _before_the_end(history: History) -> History:
    """Leave out the last row, whose numbers were measured afresh."""
    return History({column: values[:-1] for column, values in history.items()})


def _mark_measured(ax: Axes, results: Findings, task: str, y: str, x: str, styles: Styles) -> None:
    """Draw a diamond for each strategy's median of what was measured after its runs."""
    runs = results.runs.fillna({y: -np.inf}) if results.last_in(y) else results.finished
    for label, own in runs[runs["task"] == task].groupby("strategy"):
        look = {"color": styles[label]["color"], "markeredgecolor": "white"}
        name = f"{series_of(label)}-{ax.figure.axes.index(ax)}-measured"
        end, median = own[x].astype(float).max(), percentiles(own[y], [50])
        ax.plot(end, median, "D", gid=name, **look)
        if 1.04 * end > ax.get_xlim()[1]:
            ax.set_xlim(right=1.04 * end)


def _on_other_metrics(results: Findings, curves: Curves) -> str:
    """Return sentences that keep a reader from taking the training curves for the ranking."""
    plan, metrics = results.plan, results.contest.metrics
    judged = {task: own for task, own in curves.items() if metrics[task].column != "train_loss"}
    if not judged:
        return ""
    what = " or ".join(dict.fromkeys(shown_column(plan, task, "loss") for task in judged))
    other = " or ".join(x.words for x in results.deciding_measures.values()) or "test score"
    words = (
        f" The training {what} is what the search optimises. It is a different measure from the "
        f"{other}, so the best curve need not be that of the best strategy."
    )
    upsets = []
    for task in (task for task in judged if task in results.targets.index):
        sign, solved = -1 if plan.tasks[task].has_returns else 1, results.targets["solved"][task]
        ends = {label: sign * curve.y[-1] for label, curve in judged[task].items() if len(curve.y)}
        top = solved[[label for label, end in ends.items() if end == min(ends.values())]]
        if top.max() < solved.max():
            upsets.append(
                f" On {task}, {top.idxmax()} ends with the best curve, but reached the target in "
                f"{top.max():.0%} of its runs, against {solved.max():.0%} for {solved.idxmax()}."
            )
    if any(task in results.targets.index for task in judged):
        words += " A run ends when it reaches its target, so its curve improves no further."
    return words + "".join(upsets[:_MAX_UPSETS])


def _wanted(results: Findings) -> dict[Wanted, str]:
    """Return the pairs of columns (y, x) to draw, each with the stem of its files' names."""
    plan, present = results.plan, results.history_columns
    has = {"rows": any("batch_size" in task.settings for task in plan.tasks.values())}
    costs = list(dict.fromkeys(task.cost for task in plan.tasks.values()))
    given = [y for task in plan.tasks for y in _given(plan, task)]
    pairs = [(y, x) for y in (*results.deciding_measures, *given) for x in costs]
    pairs += [("loss", x) for x in (*costs, *AXES) if has.get(x, x in present)]
    own = [column for column in present if column not in _UNDRAWN]
    own = [y for y in own if y in results.measures or not _OF_SEARCHES.fullmatch(y)]
    # The best network's place in a front or an archive says little about the whole.
    placing = {x for task in plan.tasks.values() for x in measures_named(task.settings)}
    own = [y for y in own if y not in (*given, *placing)]
    usual = costs[0] if len(costs) == 1 else "evaluations"
    pairs += [(y, usual) for y in own[:_MAX_OWN_COLUMNS]]
    names: dict[Wanted, str] = {}
    for y, x in dict.fromkeys([*pairs, *plan.curves]):
        safe = re.sub(r"[^a-z0-9]+", "_", y.lower())[:40]
        name = "convergence" if y == "loss" else f"history-{safe}"
        name += "" if x == "evaluations" else f"-{x}"
        names[y, x] = f"{name}_{len(names)}" if name in names.values() else name
    return names


def unknown_curves(results: Findings) -> Iterator[str]:
    """Yield a note for each column that the study's `curves` name and no history has."""
    present = results.history_columns
    for column in dict.fromkeys(itertools.chain(*results.plan.curves)):
        if column not in present:
            yield f"No figure is drawn of {column}: the histories have {', '.join(present)}."


def _given(plan: Plan, task: str) -> list[str]:
    return metrics_given(plan.tasks[task].settings)


def shown_column(plan: Plan, task: str, y: str) -> str:
    """Return the column that shows `y` on a task: a control task shows its loss as a return."""
    return "return" if y == "loss" and plan.tasks[task].has_returns else y
