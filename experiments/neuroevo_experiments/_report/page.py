"""Writing a study's files, and the page that holds them all."""

import base64
import shlex
from collections import Counter
from pathlib import Path

import jinja2
import numpy as np

from neuroevo_experiments._files import csv_text, write_figure, write_text
from neuroevo_experiments._plots.comparisons import plot_critical_difference
from neuroevo_experiments._report import enzo_paper, gilt_paper
from neuroevo_experiments._report.exhibits import Figure, Table
from neuroevo_experiments._report.figures import study_figures
from neuroevo_experiments._report.tables import paired_tables, rank_tables, summary_table
from neuroevo_experiments._results.findings import Findings
from neuroevo_experiments._results.folder import Plan
from neuroevo_experiments._statistics.ranks import too_few
from neuroevo_experiments._statistics.verdict import METRICS, results_by_seed, task_means

_PAPERS = {"gilt": gilt_paper.exhibits, "enzo": enzo_paper.exhibits}
# The files that this wrote last time. Those that it does not write again would be out of date.
_INDEX = ".report-files"


def write_report(results: Findings, plan: Plan, versions: Counter[str], out: Path) -> None:
    write_text(csv_text(results.runs), out / "runs.csv")
    write_text(csv_text(results.summary().reset_index()), out / "summary.csv")
    sections, notes = _sections(results, plan) if len(results.finished) else ({}, [])
    exhibits = [exhibit for section in sections.values() for exhibit in section]
    images = {x.name: _write(x, out) for x in exhibits}
    _remove_outdated(out, {x.name for x in exhibits})
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True
    )
    seeds = f"--seeds {plan.seeds} --first-seed {plan.first_seed}"
    page = templates.get_template("report.html").render(
        plan=plan,
        results=results,
        verdict=results.verdict.sentences if exhibits else ["No run has finished."],
        notes=notes,
        sections=sections,
        images=images,
        versions=versions,
        command=f"neuroevo study {shlex.quote(plan.name)} --out DIR {seeds}",
    )
    write_text(page, out / "report.html")


def _sections(results: Findings, plan: Plan) -> tuple[dict[str, list[Table | Figure]], list[str]]:
    runs, notes = results.finished, []
    by_seed = results_by_seed(runs, plan.metric)
    means, tests = task_means(by_seed), list[Table | Figure](paired_tables(results, plan))
    if infinite := np.isinf(runs[plan.metric]).sum():
        notes.append(f"The tests leave out {infinite:,} run(s) whose result is infinite.")
    gaps = infinite or len(runs) < plan.seeds * len(plan.tasks) * len(plan.strategies)
    if gaps and tests:
        notes.append("A paired test leaves out the seeds that either strategy lacks.")
    if reason := too_few(*means.shape):
        notes.append(reason)
    elif plan.control in means:
        if gaps:
            notes.append(
                f"Tests across tasks use {len(means)} tasks and {means.shape[1]} strategies, and "
                "only the seeds that all of those strategies have."
            )
        caption = "Rank 1 is best. A bar joins strategies that Nemenyi's test cannot tell apart."
        lower = METRICS[plan.metric][1]
        tests += rank_tables(means, plan)
        tests.append(
            Figure(
                "critical-difference",
                "Ranks across tasks",
                caption,
                lambda: plot_critical_difference(means, lower_is_better=lower),
            )
        )
        if (sources := len({plan.tasks[task].source for task in means.index})) < len(means):
            notes.append(
                f"The {len(means)} tasks share {sources} data set(s), so they are not independent, "
                "and tests across them overstate the evidence."
            )
    notes.append(
        "Seeds vary the split and the start, so a finding on a task holds for that data set only."
    )
    notes += results.messages
    sections: dict[str, list[Table | Figure]] = {
        "Beside the paper": list(_PAPERS[plan.paper](results, plan)) if plan.paper else [],
        "Results": [summary_table(results, plan), *study_figures(results, plan)],
        "Tests": tests,
    }
    return {title: exhibits for title, exhibits in sections.items() if exhibits}, notes


def _write(exhibit: Table | Figure, out: Path) -> str:
    """Write its files. A figure also gives its PNG in base 64."""
    if isinstance(exhibit, Table):
        write_text(exhibit.markdown(), out / "tables" / f"{exhibit.name}.md")
        write_text(exhibit.latex(), out / "tables" / f"{exhibit.name}.tex")
        return ""
    write_figure(exhibit.draw(), out / "figures" / exhibit.name)
    return base64.b64encode((out / "figures" / f"{exhibit.name}.png").read_bytes()).decode()


def _remove_outdated(out: Path, names: set[str]) -> None:
    index = out / _INDEX
    outdated = set(index.read_text("utf-8", "replace").split()) - names if index.exists() else set()
    for file in (*out.glob("tables/*"), *out.glob("figures/*")):
        if file.stem in outdated:
            file.unlink()
    write_text("\n".join(sorted(names)), index)
