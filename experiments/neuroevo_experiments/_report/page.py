"""Making a study's files, and the page that holds them all."""

import base64
import itertools
import shlex
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

import jinja2
import numpy as np
from matplotlib.markers import MarkerStyle
from matplotlib.transforms import Affine2D

from neuroevo_experiments._files import csv_text
from neuroevo_experiments._plots.curves import FEW
from neuroevo_experiments._plots.style import line_styles, marker_of, series_of
from neuroevo_experiments._report.figure_formats import Figure
from neuroevo_experiments._report.sections import notes_on, sections_of
from neuroevo_experiments._report.table_formats import MAX_CELL_WIDTH, Table
from neuroevo_experiments._results.findings import Findings
from neuroevo_experiments._results.plan import Plan
from neuroevo_experiments._words import listed, several

_MAX_EMBEDDED_RUNS = 2_000
_DASH_LENGTHS = {"-": (), "--": (3.7, 1.6), ":": (1, 1.65), "-.": (6.4, 1.6, 1, 1.6)}
_CSV = "text/csv;charset=utf-8"
# The page offers these formats for download, each with its name and its media type.
_DOWNLOADS = {
    "tex": ("LaTeX", "application/x-tex;charset=utf-8"),
    "csv": ("CSV", _CSV),
    "pdf": ("PDF", "application/pdf"),
    "svg": ("SVG", "image/svg+xml;charset=utf-8"),
}


def report_of(results: Findings) -> dict[str, bytes]:
    """Return the content of each file of the report, by its path within the study's folder."""
    plan = results.plan
    runs, summary = _encoded(csv_text(results.runs)), csv_text(results.summary().reset_index())
    has_runs = bool(len(results.finished))
    sections = sections_of(results) if has_runs else {}
    page = template("report.html").render(
        plan=plan,
        results=results,
        notes=list(notes_on(results)) if has_runs else results.messages,
        sections=sections,
        keys=_keys(plan),
        few=FEW,
        cell_width=MAX_CELL_WIDTH,
        strategies=list(_strategies_used(results)),
        command=plan.command if plan.version > 1 else _command_of_version_1(plan),
        study_url=_url("text/plain;charset=utf-8", _encoded(plan.source)),
        runs_url=_url(_CSV, runs) if len(results.runs) <= _MAX_EMBEDDED_RUNS else "",
        downloads_of=_downloads,
        several=several,
    )
    files = {"runs.csv": runs, "summary.csv": _encoded(summary)}
    for exhibit in itertools.chain(*sections.values()):
        place = "tables" if isinstance(exhibit, Table) else "figures"
        files |= {f"{place}/{exhibit.name}.{suffix}": x for suffix, x in exhibit.files.items()}
    return files | {"report.html": _encoded(page)}


def template(name: str) -> jinja2.Template:
    """Load one of the HTML templates. It escapes every value that is not marked as safe."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "template"),
        autoescape=True,
        extensions=["jinja2.ext.loopcontrols"],
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    return templates.get_template(name)


def _downloads(exhibit: Table | Figure) -> Iterator[tuple[str, str, str]]:
    """Yield the format, the file name and the data URL of each download of an exhibit."""
    for suffix, (label, kind) in _DOWNLOADS.items():
        if suffix in exhibit.files:
            yield label, f"{exhibit.name}.{suffix}", _url(kind, exhibit.files[suffix])


def _url(kind: str, content: bytes) -> str:
    """Return a data URL of the content, quoted or in base64, whichever is shorter."""
    forms = f",{quote(content, ' /:;=,()')}", f";base64,{base64.b64encode(content).decode()}"
    return f"data:{kind}{min(forms, key=len)}"


def _encoded(text: str) -> bytes:
    """Encode text as UTF-8. A label may hold a lone surrogate, which is replaced."""
    return text.encode("utf-8", "replace")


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
