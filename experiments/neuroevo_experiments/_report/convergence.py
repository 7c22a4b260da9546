"""A study's convergence figures."""

import functools
import itertools
import re
from collections.abc import Iterator, Mapping

from matplotlib.axes import Axes

from neuroevo_experiments._plots.convergence import AXES, draw_convergence, quartiles
from neuroevo_experiments._plots.curves import FEW, Curve, shared_legend
from neuroevo_experiments._plots.labels import set_titles
from neuroevo_experiments._plots.style import line_styles, panels
from neuroevo_experiments._report.exhibits import Figure
from neuroevo_experiments._report.figures import FEATURED, featured, pages_of
from neuroevo_experiments._results.findings import Findings
from neuroevo_experiments._results.plan import Plan
from neuroevo_experiments._words import capitalized

# They say where a search is, and a median of them would mean nothing.
_UNDRAWN = {*AXES, "loss", "return", "block", "stage", "epoch", "bound", "deleted", "restarts"}
_UNDRAWN |= {"test_best", "test_mean", "test_worst", "mean_weights", "price"}
_MAX_OWN_COLUMNS = 4
# All of a report's curves share so many points, which keeps its page small.
_POINTS, _FEWEST_POINTS, _MOST_POINTS = 60_000, 30, 250

Wanted = tuple[str, str]
Curves = dict[str, dict[str, Curve]]


def convergence_figures(results: Findings, plan: Plan) -> Iterator[Figure]:
    """Each run's history is read once for all of them."""
    wanted = _wanted(results, plan)
    cells = len(results.finished.groupby(["task", "strategy"]))
    points = max(_FEWEST_POINTS, min(_POINTS // (cells * len(wanted)), _MOST_POINTS))
    curves: dict[Wanted, Curves] = {pair: {} for pair in wanted}
    for (task, label), runs in results.finished.groupby(["task", "strategy"], sort=False):
        histories = [results.histories[task, label, seed] for seed in runs["seed"]]
        for y, x in wanted:
            if curve := quartiles(histories, x, _column(plan, task, y), points):
                curves[y, x].setdefault(task, {})[label] = curve
    for (y, x), name in wanted.items():
        caption = "Medians over the seeds, in bands from the first to the third quartile."
        if any(len(own) > FEW for own in curves[y, x].values()):
            caption += f" {FEATURED}"
        columns = dict.fromkeys(_column(plan, task, y) for task in curves[y, x])
        what = capitalized(" or ".join(columns))
        for suffix, part, tasks in pages_of(list(curves[y, x])):
            own = {task: curves[y, x][task] for task in tasks}
            draw = functools.partial(_draw, results, plan, own, y, x)
            yield Figure(name + suffix, f"{what} against {x}{part}", caption, draw)


def _wanted(results: Findings, plan: Plan) -> dict[Wanted, str]:
    """Pairs of y and x, and their files' names."""
    present = results._columns
    has = {"rows": any("batch_size" in task.settings for task in plan.tasks.values())}
    pairs = [("loss", x) for x in AXES if has.get(x, x in present)]
    own = [column for column in present if column not in _UNDRAWN]
    pairs += [(y, "evaluations") for y in own[:_MAX_OWN_COLUMNS]]
    names: dict[Wanted, str] = {}
    for y, x in dict.fromkeys([*pairs, *plan.curves]):
        safe = re.sub(r"[^a-z0-9]+", "_", y.lower())[:40]
        name = "convergence" if y == "loss" else f"history-{safe}"
        name += "" if x == "evaluations" else f"-{x}"
        names[y, x] = f"{name}_{len(names)}" if name in names.values() else name
    return names


def unknown_curves(results: Findings, plan: Plan) -> Iterator[str]:
    present = results._columns
    for column in dict.fromkeys(itertools.chain(*plan.curves)):
        if column not in present:
            yield f"No figure is drawn of {column}: the histories have {', '.join(present)}."


def _column(plan: Plan, task: str, y: str) -> str:
    return "return" if y == "loss" and plan.tasks[task].has_returns else y


def _draw(
    results: Findings, plan: Plan, curves: Mapping[str, dict[str, Curve]], y: str, x: str
) -> Axes:
    styles = line_styles(plan.strategies)
    axes = panels(len(curves), {label for own in curves.values() for label in own})
    for ax, (task, own) in zip(axes, curves.items(), strict=True):
        draw_convergence(ax, own, styles, x, _column(plan, task, y), featured(results, plan, task))
    set_titles(axes, curves)
    shared_legend(axes, styles)
    return axes[0]
