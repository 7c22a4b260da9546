"""The short view of a study's results that a notebook shows: a verdict, a table and a figure."""

import base64
import io
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

from neuroevo_experiments._files import missing_glyphs_allowed
from neuroevo_experiments._plots.convergence import draw_convergence, task_curves
from neuroevo_experiments._plots.curves import shared_legend
from neuroevo_experiments._plots.style import line_styles, panels
from neuroevo_experiments._report.convergence import shown_column
from neuroevo_experiments._report.figures import featured
from neuroevo_experiments._report.page import template
from neuroevo_experiments._report.tables import metric_words, standings_table
from neuroevo_experiments._results.findings import Findings
from neuroevo_experiments._words import listed, several

_MAX_TASKS, _MAX_STRATEGIES, _MAX_OMISSIONS = 6, 12, 3
_MAX_CHARACTERS, _POINTS = 300, 200
# The picture has twice the pixels that it takes on the page, so that it is sharp on a fine screen.
_PAGE_DPI = 80


class _Picture(NamedTuple):
    """A PNG file in base64, its width on the page in pixels, and its description."""

    png: str
    width: int
    words: str


def notebook_html(results: Findings) -> str:
    """Return the view as a fragment of HTML, which needs no script and no style sheet."""
    ranked = list(results.standings["task"].unique())
    tasks = (ranked or list(results.finished["task"].unique()))[:_MAX_TASKS]
    strategies = _leading_strategies(results)
    html = template("notebook.html").render(
        sentences=results.verdict.headline or results.verdict.sentences[:1],
        omissions=list(_omissions(results)),
        rows=_rows(results, tasks, strategies) if ranked else [],
        caption=_caption(results, tasks) if ranked else "",
        picture=_convergence(results, tasks, strategies),
        cut=_what_is_cut(results, tasks, strategies) if tasks else "",
    )
    return html.encode("utf-8", "replace").decode()  # A label may hold a lone surrogate.


def _leading_strategies(results: Findings) -> list[str]:
    """Return the strategies in the study's order. Of too many, keep the best and the control."""
    plan = results.plan
    by_rank = [plan.control, *results.across_tasks.index, *results.standings["strategy"]]
    kept = list(dict.fromkeys([*by_rank, *plan.strategies]))[:_MAX_STRATEGIES]
    return [label for label in plan.strategies if label in kept]


def _omissions(results: Findings) -> Iterator[str]:
    for sentence in results.omissions[:_MAX_OMISSIONS]:
        yield textwrap.shorten(sentence, _MAX_CHARACTERS, placeholder=" …")
    if more := results.omissions[_MAX_OMISSIONS:]:
        yield f"The attribute omissions has {len(more):,} more."


def _rows(
    results: Findings, tasks: list[str], strategies: list[str]
) -> list[list[tuple[str, str]]]:
    """Return the head and the rows of the report's first table, each cell with its mark."""
    table, width = standings_table(results), 1 + len(tasks)
    rows = [[(text, "") for text in table.head[:width]]]
    for r, row in enumerate(table.body):
        if table.cells.iloc[r, 0] in strategies:
            rows.append([(row[k], table.marks.get((r, k), "")) for k in range(width)])
    return rows


def _caption(results: Findings, tasks: list[str]) -> str:
    plan, metric = results.plan, metric_words(results, tasks)
    caption = f"Mean ± standard deviation of {metric}, over {several(plan.seeds, 'seed')}."
    if plan.seeds == 1:
        caption = f"One seed's value of {metric}."
    if len(plan.strategies) > 1:
        caption += " The best is bold, and those that no test puts below it are in italics."
    if results.standings["ranked_last"].any():
        caption += " A run that failed or missed its goal ranks last."
    return caption


def _convergence(results: Findings, tasks: list[str], strategies: list[str]) -> _Picture | None:
    """Draw each task's training curves, or return None if there are none.

    The figure is made without pyplot, which would choose a backend and show the figure again.
    """
    plan, curves = results.plan, {}
    for task in tasks:
        keys = (key for key in plan.run_keys() if key[0] == task and key[1] in strategies)
        y, x = shown_column(plan, task, "loss"), plan.tasks[task].cost
        histories = {key: results.histories.get(key) for key in keys}
        own = task_curves(histories, results.last_in(y), x, y, _POINTS)
        if any(len(curve.x) for curve in own.values()):
            curves[task] = own, x, y
    if not curves:
        return None
    labels = [x for x in strategies if any(x in own for own, _, _ in curves.values())]
    axes, styles = panels(curves, labels, in_pyplot=False), line_styles(plan.strategies)
    for ax, (task, (own, x, y)) in zip(axes, curves.items(), strict=True):
        draw_convergence(ax, own, styles, x, y, featured(results, task))
    shared_legend(axes, styles)
    figure = axes[0].get_figure(root=True)
    assert figure is not None
    with missing_glyphs_allowed():
        figure.savefig(buffer := io.BytesIO(), format="png", dpi=2 * _PAGE_DPI)
    _, xs, ys = zip(*curves.values(), strict=True)
    words = (
        f"The training {' or '.join(dict.fromkeys(ys))} against {' or '.join(dict.fromkeys(xs))}, "
        f"for {listed(labels)} on {listed(list(curves), _MAX_TASKS)}."
    )
    if plan.seeds > 1:
        words += " Each line is a median over the seeds, in a band between the quartiles."
    png = base64.b64encode(buffer.getvalue()).decode()
    return _Picture(png, round(_PAGE_DPI * figure.get_figwidth()), words)


def _what_is_cut(results: Findings, tasks: list[str], strategies: list[str]) -> str:
    """Return a sentence on the tasks and strategies that the view leaves out, if there are any."""
    plan, parts = results.plan, []
    if len(tasks) < len(plan.tasks):
        parts.append(f"{len(tasks)} of the {len(plan.tasks):,} tasks")
    if len(strategies) < len(plan.strategies):
        total = len(plan.strategies)
        parts.append(f"{len(strategies)} of the {total:,} strategies (the best and the control)")
    return f"This view shows {' and '.join(parts)}. The report has them all." if parts else ""
