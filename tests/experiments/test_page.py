"""The page in a real browser, its printed form, and its tables in a real TeX."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from neuroevo_experiments import Study

pytestmark = pytest.mark.report

HOSTILE = [
    "</script><img src=x onerror=window.hit=1>",
    "\\input{/etc/passwd} $x^$ & 50% #1 ~_",
    "=1+1 \"q\" 'r' `s` -- [t]* {{7*7}}",
    "\N{GREEK SMALL LETTER SIGMA}=é ß 進化 🐝 \x07",
]
MODULE = """
import numpy as np
from neuroevo import Fitness, Network
from neuroevo_experiments import Setting
from neuroevo_strategies import PSO

class Mine(PSO):
    def history_row(self):
        return {"</script><b>$share$": self.budget_share}

def line(seed):
    return Setting(Network([1, 1]), Fitness(lambda net: np.abs(net.weights - 1).sum()))
"""
STUDY = f"""
description = {json.dumps(HOSTILE[0])}
seeds = 6
budget = 150
tune_runs = 2
task = [
  {{ data = "iris", hidden = [2], name = {json.dumps(HOSTILE[0])} }},
  {{ data = "wine", hidden = [2], name = {json.dumps(HOSTILE[1])} }},
  {{ data = "diabetes", hidden = [2], name = "{"long" * 15}" }},
  {{ problem = "mine:line", target_loss = 0.1 }},
  {{ env = "Pendulum-v1", hidden = [], max_steps = 2, test_episodes = 2 }},
]
[strategy]
{"".join(f"{json.dumps(x, ensure_ascii=False)} = {{ kind = 'ga', population = {10 + k} }}{chr(10)}" for k, x in enumerate(HOSTILE))}
Mine = {{ kind = "mine:Mine", tune.inertia = [0.4, 0.7] }}
[strategy."A swarm with a long name"]
kind = "pso"
grid = {{ cognitive = [1.5], inertia = [0.3, 0.4, 0.5, 0.6, 0.7], population = [6, 8, 10, 12], social = [1.5] }}
"""  # noqa: E501


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    (folder / "mine.py").write_text(MODULE)
    (folder / "my study.toml").write_text(STUDY, encoding="utf-8")
    return folder


@pytest.fixture(scope="module")
def results(folder):
    found = Study.load(folder / "my study.toml", first_seed=3).run(folder / "out", isolate=False)
    assert len(found.finished) == 25 * 5 * 6
    return found


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("google-chrome")
    assert program, "These tests need Chromium."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def open_page(browser, folder, results, tmp_path):
    """The page alone and offline, as someone has it who was sent it."""
    faults, alone = [], Path(shutil.copy(folder / "out/report.html", tmp_path))

    def opened(**options):
        page = browser.new_context(offline=True, **options).new_page()
        page.on("pageerror", faults.append)
        page.on("request", lambda x: x.url == alone.as_uri() or faults.append(x.url))
        page.goto(alone.as_uri())
        return page

    yield opened
    for context in browser.contexts:
        context.close()
    assert faults == []


def output_of(*words, **options):
    done = subprocess.run(words, capture_output=True, encoding="utf-8", errors="replace", **options)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    return done.stdout


def test_the_page_says_first_who_is_best_and_hostile_labels_stay_text(open_page, results):
    page = open_page()
    assert page.locator("p").first.text_content() == results.verdict.headline[0]
    assert page.locator("#convergence .legend span").all_text_contents()[:4] == HOSTILE
    titles = page.locator("#convergence text").all_text_contents()
    assert HOSTILE[1] in " ".join(titles)
    assert "</script><b>$share$" in page.locator("figure text").all_text_contents()
    assert (page.evaluate("window.hit"), page.locator("img, figure b").count()) == (None, 0)
    assert not re.search(r"\(s\)|(?<!=)\bNone\b|\bnan\b", page.inner_text("body"))


@pytest.mark.parametrize("scripts", [True, False])
def test_every_figure_and_table_downloads_and_opens(open_page, folder, tmp_path, scripts):
    page = open_page(java_script_enabled=scripts)
    for kind, formats in (("figure", ["PDF", "SVG"]), ("section", ["LaTeX", "CSV"])):
        links = page.locator(f"{kind} .downloads a").all_text_contents()
        assert links == formats * page.locator(kind).count() != []
    for link in page.locator("a[download]").all()[:: 1 if scripts else 7]:
        with page.expect_download() as download:
            link.click()
        download.value.save_as(file := tmp_path / download.value.suggested_filename)
        assert file.read_bytes() == next(folder.rglob(file.name)).read_bytes()
        if file.suffix == ".pdf":
            assert output_of("pdftotext", file, "-").strip()
        elif file.suffix == ".svg":
            assert ElementTree.parse(file).getroot().tag.endswith("svg")
        elif file.suffix == ".csv":
            assert len(pd.read_csv(file))
        page.wait_for_timeout(110)  # Chromium drops downloads past ten a second.


def curves_shown(page, least_opacity):
    """The series in the first panel of the convergence figure."""
    script = """(marks, least) => marks.filter((mark) => {
        const [group, line] = [mark, mark.querySelector("path")].map((x) => getComputedStyle(x));
        return group.display !== "none" && group.opacity * line.strokeOpacity >= least;
    }).map((mark) => mark.dataset.series)"""
    marks = page.locator("#convergence .panel").first.locator("[data-series]:not(.band)")
    return marks.evaluate_all(script, least_opacity)


def test_a_curve_among_25_is_singled_out_read_and_hidden(open_page, results):
    page, label = (
        open_page(),
        "A swarm with a long name cognitive=1.5 inertia=0.5 population=10 social=1.5",
    )
    entry = page.locator("#convergence .legend li", has_text=label)
    assert len(curves_shown(page, 0.2)) == 25
    entry.locator("button").click()
    assert curves_shown(page, 0.2) == curves_shown(page, 1) == [entry.get_attribute("data-key")]
    panel = page.locator("#convergence .panel > svg").first
    assert panel.locator(".bands polygon").count() == 1

    panel.hover()
    name, *numbers = re.fullmatch(
        r"(.*): (\S+) \((\S+) to (\S+)\) at (\d+)", page.inner_text(".readout div")
    ).groups()
    *read, at = map(float, numbers)
    histories = [results.histories[HOSTILE[0], label, seed] for seed in range(3, 9)]
    losses = [history["loss"][history["evaluations"] <= at][-1] for history in histories]
    assert (name, read) == (label, pytest.approx(np.percentile(losses, [50, 25, 75]), 1e-3))

    # The dot lies on the drawn curve, and a click there lets go of it.
    is_on_curve = """(svg) => {
        const dot = svg.querySelector(".cursor circle");
        const point = new DOMPoint(dot.cx.baseVal.value, dot.cy.baseVal.value);
        return svg.querySelector(".singled:not(.band) > path").isPointInStroke(point);
    }"""
    assert panel.evaluate(is_on_curve)
    dot = panel.locator(".cursor circle").bounding_box()
    page.mouse.click(dot["x"] + dot["width"] / 2, dot["y"] + dot["height"] / 2)
    assert len(curves_shown(page, 0.2)) == 25

    entry.locator("input").uncheck()
    assert len(curves_shown(page, 0)) == 24
    page.locator("#convergence .reset").click()
    panel.focus()
    page.keyboard.press("ArrowLeft")
    assert (len(curves_shown(page, 0)), page.locator(".readout").is_visible()) == (25, True)


def test_without_scripts_the_figures_remain(open_page):
    page = open_page(java_script_enabled=False)
    curves = page.locator("#convergence .panel").first.locator("[data-series]:not(.band)").all()
    assert [curve.is_visible() for curve in curves] == [True] * 25
    assert page.locator("#convergence .legend span").first.is_visible()
    assert not page.locator(".hint").first.is_visible()


def test_at_390_pixels_panels_stack_and_tables_keep_their_row_labels(open_page):
    page = open_page(viewport={"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    boxes = [panel.bounding_box() for panel in page.locator("#convergence .panel").all()]
    assert [(box["x"], box["width"] > 300) for box in boxes] == [(16, True)] * 5
    table = page.locator("#paired-tests .scroll").first
    assert table.evaluate("(x) => { x.scrollLeft = 9999; return x.scrollLeft }") > 100
    label, last = (
        table.locator(x).first.bounding_box() for x in ("th[scope=row]", "td:last-child")
    )
    assert label["x"] == 16 < label["x"] + label["width"] < last["x"]
    assert 16 <= table.locator(".group span").first.bounding_box()["x"] < 40


def test_printed_on_a4_nothing_is_lost_and_headings_stay_with_their_figures(open_page, tmp_path):
    page = open_page()
    page.pdf(path=tmp_path / "page.pdf", prefer_css_page_size=True)
    assert "(A4)" in output_of("pdfinfo", tmp_path / "page.pdf")
    sheets = [
        "".join(x.split())
        for x in output_of("pdftotext", "-raw", tmp_path / "page.pdf", "-").split("\f")
    ]
    printed = "".join(sheets)
    for table in page.locator("table").all():
        place = 0
        for cell in table.locator("tr:not(.group) > :last-child").all_text_contents():
            if cell.isascii():
                place = printed.index("".join(cell.split()), place)
    assert "HolmpFinding" in printed
    assert printed.count("PSO(population=") == 20
    for figure in page.locator("figure").all():
        title = "".join(figure.locator("h3").text_content().split())
        sheet = next(
            x
            for x in sheets
            if title + "".join(figure.locator(".caption").text_content().split()) in x
        )
        assert (
            "".join(figure.locator("text").first.text_content().split())
            in sheet.partition(title)[2]
        )

    page.set_viewport_size({"width": 680, "height": 900})  # A4 less its margins.
    page.emulate_media(media="print")
    rights = page.locator("table, .panel").evaluate_all(
        "(all) => all.map((x) => x.getBoundingClientRect().right)"
    )
    assert max(rights) <= 680


def test_each_table_compiles_with_a_caption_and_fits_an_articles_page(folder, results, tmp_path):
    files = sorted(folder.glob("out/tables/*.tex"))
    assert len(files) == 8
    for file in files:
        (tmp_path / "paper.tex").write_text(
            rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}\input{{{file}}}\end{{document}}"
        )
        log = output_of(
            "pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "paper", cwd=tmp_path
        )
        assert not re.findall("Overfull.*|Float too large.*", log), file.name
        text = output_of("pdftotext", tmp_path / "paper.pdf", "-")
        assert "Table 1:" in text
        assert "root:" not in text
    assert "</script>" in text


def test_the_command_on_the_page_repeats_the_study(open_page, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    output_of(
        "sh", "-c", open_page().inner_text("#command"), cwd=folder, env=os.environ | {"PATH": path}
    )
    first, again = (
        pd.read_csv(folder / name / "runs.csv").drop(columns=["seconds", "cpu_seconds"])
        for name in ("out", "again")
    )
    pd.testing.assert_frame_equal(first, again)
