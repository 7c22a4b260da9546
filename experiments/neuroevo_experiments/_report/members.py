"""The figures of a study's fronts and archives."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from neuroevo import Floats, Front
from neuroevo_experiments._plots.archives import loss_range, plot_archive
from neuroevo_experiments._plots.curves import (
    FEW,
    draw_curves,
    name_featured,
    name_unseen,
    shared_legend,
)
from neuroevo_experiments._plots.fronts import attainment, links_first, plot_front
from neuroevo_experiments._plots.labels import measure_words
from neuroevo_experiments._plots.style import line_styles, panels
from neuroevo_experiments._report.figure_formats import Figure, paged
from neuroevo_experiments._report.figures import FEATURED, featured
from neuroevo_experiments._results.findings import Findings
from neuroevo_experiments._results.kept import metrics_given
from neuroevo_experiments._statistics.contest import metric_of
from neuroevo_experiments._words import listed

_POINTS = 400


def front_figures(results: Findings) -> Iterator[Figure]:
    """Yield the attainment of the fronts with two objectives, and a median run of the others."""
    pairs = {}
    for place, task, settings in _tasks_with(results, "front"):
        if len((empty := Front(**settings)).objectives) > 2:
            yield from _median_fronts(results, place, task)
        elif "data" in results.plan.tasks[task].settings and "loss" in empty.objectives:
            pairs[f"{task}, training rows"] = task, empty, "loss"
            pairs[f"{task}, test rows"] = task, empty, "test_loss"
        else:
            pairs[task] = task, empty, "loss"
    styles = line_styles(results.plan.strategies)
    caption = (
        "Half of a strategy's runs have a member on its line, or below and left of it. The band "
        "goes from what a quarter of the runs attain to what three quarters do. A failed run "
        "attains nothing. A panel ends at the reference point, unless no line gets within that."
    )
    caption += f" {FEATURED}" if len(styles) > FEW else ""
    for name, title, titles in paged("attainment", "The fronts that runs attain", list(pairs)):
        axes = panels(titles, styles)
        for ax, own in zip(axes, titles, strict=True):
            _draw_attainment(ax, results, *pairs[own])
        shared_legend(axes, styles)
        yield Figure(name, title, caption, axes[0])


def _draw_attainment(ax: Axes, results: Findings, task: str, empty: Front, loss: str) -> None:
    """Draw each strategy's attainment, with the measure `loss` in place of the loss."""
    names, styles = links_first(empty.objectives), line_styles(results.plan.strategies)
    fronts: dict[str, list[Floats]] = {}
    runs = results.runs[results.runs["task"] == task]
    for label, seed, error in runs[["strategy", "seed", "error"]].itertuples(False, None):
        front = empty if error else results.records[task, label, seed].kept["front"].numbers()
        fronts.setdefault(label, []).append(
            front.values([loss if x == "loss" else x for x in names])
        )
    reference = dict(zip(empty.objectives, empty.reference or (), strict=False))
    right, top = (reference.get(name, -np.inf) for name in names)
    every = np.concatenate([x for own in fronts.values() for x in own])
    end = every[:, 0].max(initial=right) if len(every) else 0
    curves = {label: attainment(own, end, _POINTS) for label, own in fronts.items()}
    draw_curves(ax, curves, styles, featured=featured(results, task), steps=True)
    ax.set(xlabel=measure_words(names[0]), ylabel=measure_words(names[1]))
    if any(((x.x < right) & (x.y < top)).any() for x in curves.values()):
        left, bottom = every[(every < (right, top)).all(axis=1)].min(axis=0)
        ax.set(xlim=(left - (right - left) / 30, right), ylim=(bottom - (top - bottom) / 30, top))
    name_unseen(ax, "most runs have no front")
    name_featured(ax, styles, featured(results, task))


def _median_fronts(results: Findings, place: int, task: str) -> Iterator[Figure]:
    fronts, caption = _median_runs(results, task, "front")
    fronts = {title: front for title, front in fronts.items() if len(front)}
    if not fronts:
        return
    names = links_first(next(iter(fronts.values())).objectives)
    points = np.concatenate([front.values(names[:3]) for front in fronts.values()])
    caption += " The third objective is the colour. An empty front has no panel."
    caption += f" The panels leave out {listed(names[3:])}." if names[3:] else ""
    for name, title, titles in paged(f"fronts_{place}", f"Fronts on {task}", list(fronts)):
        for ax, own in zip(axes := panels(titles, wide=3.7), titles, strict=True):
            plot_front(fronts[own], ax).collections[0].set_clim(
                *np.percentile(points[:, 2], [0, 100])
            )
            ax.update_datalim(points[:, :2])
            ax.autoscale()
        yield Figure(name, title, caption, axes[0])


def archive_figures(results: Findings) -> Iterator[Figure]:
    """Yield a figure for each task with an archive, with a heat map for each strategy."""
    for place, task, settings in _tasks_with(results, "archive"):
        archives, caption = _median_runs(results, task, "archive")
        losses, names = loss_range(archives.values()), list(settings["grid"])
        caption += " A brighter cell has a lower loss, and a white one is empty."
        if names[2:]:
            caption += f" A cell shows the lowest loss over all values of {listed(names[2:])}."
        for name, title, titles in paged(f"archives_{place}", f"Archives on {task}", [*archives]):
            axes = panels(titles, height=2.8 if names[1:] else 1.5, wide=3.7)
            for ax, own in zip(axes, titles, strict=True):
                plot_archive(archives[own], ax, losses=losses)
            yield Figure(name, title, caption, axes[0])


def _tasks_with(results: Findings, key: str) -> Iterator[tuple[int, str, Any]]:
    """Yield the place, the label and the settings of each task with runs that has this key."""
    for place, (label, task) in enumerate(results.plan.tasks.items(), 1):
        if key in task.settings and (results.finished["task"] == label).any():
            yield place, label, task.settings[key]


def _median_runs(results: Findings, task: str, key: str) -> tuple[dict[str, Any], str]:
    """Return the front or the archive of each strategy's median run, by a title, and a caption."""
    column = next(iter(metrics_given({key: results.plan.tasks[task].settings[key]})), "train_loss")
    metric, found = metric_of(column, higher_is_better=True), {}
    runs = results.finished[results.finished["task"] == task]
    for label, own in runs.groupby("strategy", sort=False):
        seeds = own.sort_values(column, ascending=not metric.lower_is_better, kind="stable")["seed"]
        seed = seeds.iloc[(len(seeds) - 1) // 2]
        found[f"{label}, seed {seed}"] = results.records[task, label, seed].kept[key].numbers()
    caption = f"Each strategy's median run by {metric.words}, among those that finished."
    return found, f"{caption} All panels have the same scales."
