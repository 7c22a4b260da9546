"""Making a study's files, and the page that holds them all."""

import base64
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import jinja2
import numpy as np
from matplotlib.markers import MarkerStyle
from matplotlib.transforms import Affine2D

from neuroevo_experiments._files import csv_text, figure_files, missing_glyphs_allowed
from neuroevo_experiments._plots.curves import FEW
from neuroevo_experiments._plots.style import line_styles, marker_of, series_of
from neuroevo_experiments._report.drawings import Drawing, drawing_of
from neuroevo_experiments._report.exhibits import MAX_CELL_WIDTH, Figure, Table
from neuroevo_experiments._report.latex import latex
from neuroevo_experiments._report.sections import notes_on, sections_of
from neuroevo_experiments._results.findings import Findings
from neuroevo_experiments._results.plan import Plan
from neuroevo_experiments._words import listed, several

_MAX_EMBEDDED_RUNS = 2_000
_DASH_LENGTHS = {"-": (), "--": (3.7, 1.6), ":": (1, 1.65), "-.": (6.4, 1.6, 1, 1.6)}


@dataclass(frozen=True)
class _Shown:
    """An exhibit as the page shows it. `downloads` gives each format's file name and data URL."""

    exhibit: Table | Figure
    downloads: dict[str, tuple[str, str]]
    drawing: Drawing | None = None


def report_of(results: Findings) -> dict[str, bytes]:
    """Return the content of each file of the report, by its path within the study's folder."""
    plan = results.plan
    runs, summary = csv_text(results.runs), csv_text(results.summary().reset_index())
    out: dict[str, str | bytes] = {"runs.csv": runs, "summary.csv": summary}
    has_runs = bool(len(results.finished))
    exhibits = sections_of(results) if has_runs else {}
    sections = {title: [_written(x, out) for x in own] for title, own in exhibits.items()}
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "template"),
        autoescape=True,
        extensions=["jinja2.ext.loopcontrols"],
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    page = templates.get_template("report.html").render(
        plan=plan,
        results=results,
        notes=list(notes_on(results)) if has_runs else results.messages,
        sections=sections,
        keys=_keys(plan),
        few=FEW,
        cell_width=MAX_CELL_WIDTH,
        strategies=list(_strategies_used(results)),
        command=plan.command if plan.version > 1 else _command_of_version_1(plan),
        study_url=_url("text/plain", plan.source),
        runs_url=_url("text/csv", runs) if len(results.runs) <= _MAX_EMBEDDED_RUNS else "",
        several=several,
    )
    out["report.html"] = page
    return {k: x.encode("utf-8", "replace") if isinstance(x, str) else x for k, x in out.items()}


def _written(exhibit: Table | Figure, out: dict[str, str | bytes]) -> _Shown:
    """Add an exhibit's files to `out`, and return the exhibit as the page shows it."""
    name = exhibit.name
    if isinstance(exhibit, Table):
        texts = {"md": exhibit.markdown(), "tex": latex(exhibit), "csv": exhibit.csv()}
        for suffix, text in texts.items():
            out[f"tables/{name}.{suffix}"] = text
        tex, csv = _url("application/x-tex", texts["tex"]), _url("text/csv", texts["csv"])
        return _Shown(exhibit, {"LaTeX": (f"{name}.tex", tex), "CSV": (f"{name}.csv", csv)})
    ax = exhibit.draw()
    figure = ax.get_figure(root=True)
    assert figure is not None
    files = figure_files(ax, name)
    out |= {f"figures/{name}.{suffix}": content for suffix, content in files.items()}
    pdf = f"data:application/pdf;base64,{base64.b64encode(files['pdf']).decode()}"
    svg = _url("image/svg+xml", files["svg"].decode())
    with missing_glyphs_allowed():
        drawing = drawing_of(figure, files["svg"])
    return _Shown(exhibit, {"PDF": (f"{name}.pdf", pdf), "SVG": (f"{name}.svg", svg)}, drawing)


def _url(kind: str, text: str) -> str:
    """Return a data URL of the text, quoted or in base64, whichever is shorter."""
    content = text.encode("utf-8", "replace")
    forms = f",{quote(content, ' /:;=,()')}", f";base64,{base64.b64encode(content).decode()}"
    return f"data:{kind};charset=utf-8{min(forms, key=len)}"


def _keys(plan: Plan) -> dict[str, dict[str, str]]:
    """Return each strategy's colour, dashes and marker as SVG attributes, for the legends."""
    keys = {}
    for label, style in line_styles(plan.strategies).items():
        marker = MarkerStyle(marker_of(style))
        outline = marker.get_path().transformed(marker.get_transform() + Affine2D().scale(70, -70))
        dash = style["linestyle"]
        lengths = _DASH_LENGTHS[dash] if isinstance(dash, str) else dash[1]
        keys[label] = {
            "series": series_of(label),
            "colour": style["color"],
            "dashes": " ".join(f"{2 * length:g}" for length in lengths),
            "marker": " ".join(f"{x / 10:.1f}" for x in np.ravel(outline.to_polygons()[0])),
        }
    return keys


def _strategies_used(results: Findings) -> Iterator[tuple[str, str, str]]:
    """Yield each label with the tasks that it ran on ("" for all) and its options on those."""
    plan = results.plan
    for label in plan.strategies:
        uses: dict[str, list[str]] = {}
        for name, task in plan.tasks.items():
            if text := task.strategies.get(label) or results.strategies_used.get((name, label)):
                uses.setdefault(text, []).append(name)
        for text, tasks in uses.items():
            yield label, "" if len(tasks) == len(plan.tasks) else listed(tasks, len(tasks)), text


def _command_of_version_1(plan: Plan) -> str:
    seeds = f"--seeds {plan.seeds} --first-seed {plan.first_seed}"
    return f"neuroevo study {shlex.quote(plan.name)} --out again {seeds}" if plan.source else ""
