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
from neuroevo_strategies import PSO

pytestmark = pytest.mark.report

HOSTILE = [
    "</script><img src=x onerror=window.hit=1>",
    "\\input{/etc/passwd} $x^$ & 50% #1 ~_",
    "=1+1 \"q\" 'r' `s` -- [t]* {{7*7}}",
    "\N{GREEK SMALL LETTER SIGMA}=é ß 進化 🐝 \x07",
]
CURVES = "[data-series]:not(.band, .key)"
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
    yield from pages_of(browser, folder / "out/report.html", tmp_path)


def pages_of(browser, report, place):
    faults, alone = [], Path(shutil.copy(report, place))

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
        if (!mark.querySelector("path")) return false;
        const [group, line] = [mark, mark.querySelector("path")].map((x) => getComputedStyle(x));
        return group.display !== "none" && group.opacity * line.strokeOpacity >= least;
    }).map((mark) => mark.dataset.series)"""
    marks = page.locator("#convergence .panel").first.locator(CURVES)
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
        return svg.querySelector(".singled:not(.band, .key) > path").isPointInStroke(point);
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
    curves = page.locator("#convergence .panel").first.locator(CURVES).all()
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


def test_no_two_elements_share_an_id_and_each_link_leads_to_its_heading(open_page):
    page = open_page()
    ids = page.locator("[id]").evaluate_all("(all) => all.map((x) => x.id)")
    assert len(ids) == len(set(ids))
    for link in page.locator("nav a").all():
        assert page.locator(link.get_attribute("href")).text_content() == link.text_content()


class Broken(PSO):
    def tell(self, genes, losses):
        raise RuntimeError("broken")


@pytest.fixture(scope="module")
def small_report(tmp_path_factory):
    """Three seeds of a task as in the ENZO paper, and of one with a target that is often missed."""
    folder = tmp_path_factory.mktemp("small")
    tasks = [
        {"name": "cancer", "data": "wine", "hidden": [2, 2, 2], "snapshots": True},
        {"env": "DoublePole", "env_options": {"velocities": False}, "hidden": [], "budget": 40},
        {"name": "near", "data": "iris", "hidden": [], "target_loss": 0.05},
    ]
    strategies = {"Swarm": "pso", "Covariance": "cma-es", "Idle": {"kind": "cma-es", "sigma": 1e-9}}
    strategies["Broken"] = Broken()
    Study(paper="enzo", seeds=3, budget=900, task=tasks, strategy=strategies).run(folder)
    return folder / "report.html"


@pytest.fixture
def open_small(browser, small_report, tmp_path):
    yield from pages_of(browser, small_report, tmp_path)


def entry_of(page, label):
    return page.locator("#convergence .legend li", has_text=label)


def downloaded_svg(page, file):
    with page.expect_download() as download:
        page.locator("#convergence .downloads a", has_text="SVG").click()
    download.value.save_as(file)
    return ElementTree.parse(file).getroot()


def test_a_downloaded_figure_hides_and_singles_out_what_the_page_does(
    open_small, small_report, tmp_path
):
    page, file = open_small(), tmp_path / "got.svg"
    keys = {x: entry_of(page, x).get_attribute("data-key") for x in ("Swarm", "Covariance", "Idle")}
    entry_of(page, "Swarm").locator("input").uncheck()
    entry_of(page, "Covariance").locator("button").click()
    root = downloaded_svg(page, file)
    opacities = {
        label: {
            x.get("opacity") for x in root.iter() if re.fullmatch(rf"{key}-\d", x.get("id", ""))
        }
        for label, key in keys.items()
    }
    assert opacities == {"Swarm": set(), "Covariance": {None}, "Idle": {"0.12"}}
    assert ("Swarm" in root.itertext(), "Covariance" in root.itertext()) == (False, True)

    page.evaluate("window.print = () => {}; 0")  # The test prints in place of the dialogue.
    page.locator("#convergence .downloads a", has_text="PDF").click()
    page.wait_for_selector(".sheet", state="attached")
    page.pdf(path=tmp_path / "got.pdf", prefer_css_page_size=True)
    (sheet,) = output_of("pdftotext", tmp_path / "got.pdf", "-").split("\f")[:-1]
    assert [x in sheet for x in ("Covariance", "Swarm", "Ranking")] == [True, False, False]
    assert page.locator(".sheet").count() == 0

    page.locator("#convergence .reset").click()
    downloaded_svg(page, file)
    assert file.read_bytes() == (small_report.parent / "figures/convergence.svg").read_bytes()


def test_after_back_the_legend_agrees_with_the_curves(open_small):
    page = open_small()
    entry_of(page, "Swarm").locator("input").uncheck()
    page.goto("about:blank")
    page.go_back()
    key = entry_of(page, "Swarm").get_attribute("data-key")
    page.wait_for_timeout(300)  # The browser restores a form after the page has loaded.
    assert entry_of(page, "Swarm").locator("input").is_checked() == (key in curves_shown(page, 0))


def test_in_print_the_legend_names_only_the_curves_that_are_shown(open_small):
    page = open_small()
    entry_of(page, "Swarm").locator("input").uncheck()
    entry_of(page, "Covariance").locator("button").click()
    page.emulate_media(media="print")
    assert not entry_of(page, "Swarm").is_visible()
    opacities = [
        entry_of(page, x).locator("button").evaluate("(x) => getComputedStyle(x).opacity")
        for x in ("Covariance", "Idle")
    ]
    assert opacities == ["1", "0.5"]


def test_a_hidden_curve_leaves_the_key_inside_its_panel_too(open_page):
    page = open_page()
    name = page.locator("#convergence .featured .key", has=page.locator("text")).first
    assert name.is_visible()
    page.locator(f"#convergence [data-key={name.get_attribute('data-series')}] input").uncheck()
    assert not name.is_visible()


def test_at_390_pixels_a_drawing_shows_its_outputs(open_small):
    page = open_small(viewport={"width": 390, "height": 800})
    box = page.locator("#network-cancer text", has_text="class_2").bounding_box()
    assert 16 < box["x"] < box["x"] + box["width"] <= 390 - 16
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_the_page_names_each_target_and_draws_misses_apart(open_small):
    page = open_small()
    caption = page.inner_text("#targets .caption")
    assert "On near, the target is a training loss of 0.05 or less." in caption
    assert "100,000 steps, and for 1,000 steps from 200 of the 625" in caption
    panel = page.locator("#scores .panel", has_text="near")
    idle = entry_of(page, "Idle").get_attribute("data-key")
    assert panel.locator(f"[data-series={idle}]").all_text_contents() == [
        "\N{MULTIPLICATION SIGN} 3"
    ]
    assert "missed" in panel.text_content()
    assert "different measure from the test score" in page.inner_text("#convergence .caption")
    assert "Training return" in page.locator("#convergence text").all_text_contents()


def test_a_strategy_that_always_fails_is_on_the_page_and_last(open_small):
    page = open_small()
    assert "9 runs of Broken that failed" in page.inner_text(".verdict")
    last_row = page.locator("#methods-by-tasks tbody tr").last
    assert last_row.locator("th, td").all_text_contents() == ["Broken", *["all 3 last"] * 3]
    assert page.locator("#across-tasks tbody th").last.text_content() == "Broken"
    entry_of(page, "Broken").locator("button").click()
    page.locator("#convergence .panel > svg").first.hover()
    assert "Broken" not in page.inner_text(".readout")


def test_with_three_seeds_no_caption_promises_an_interval_and_headings_are_words(open_small):
    page = open_small()
    for name in ("across-tasks", "intervals", "profiles"):
        assert "95%" not in page.inner_text(f"#{name}")
    headings = page.locator("h3").all_text_contents()
    assert "Test score against evaluations" in headings
    assert not any("_" in heading for heading in headings)


MAPS = f"""
seeds = 2
budget = 60
[strategy]
A = {{ kind = "map-elites", population = 20 }}
[[task]]
name = "grid"
problem = "maps:spot"
archive.grid = {{ {json.dumps(HOSTILE[0])} = [-1, 1, 4], v = [-1, 3, 3] }}
[[task]]
name = "centroids"
problem = "maps:spot"
archive = {{ grid = {{ {json.dumps(HOSTILE[0])} = [-1, 1], v = [-1, 3] }}, centroids = 9 }}
"""
SPOT = f"""
from neuroevo import Fitness, Network
from neuroevo_experiments import Setting

def spot(seed):
    def fitness(net):
        return {{"loss": net.weights.sum(), {HOSTILE[0]!r}: net.weights[0], "v": net.weights[1]}}

    return Setting(Network([1, 1]), Fitness(fitness))
"""


def test_touching_a_heat_map_shows_the_loss_of_the_cell_there(browser, tmp_path):
    (tmp_path / "maps.py").write_text(SPOT)
    (tmp_path / "maps.toml").write_text(MAPS)
    results = Study.load(tmp_path / "maps.toml").run(tmp_path / "out", isolate=False)
    for opened in pages_of(browser, tmp_path / "out/report.html", tmp_path):
        page = opened(viewport={"width": 390, "height": 800}, has_touch=True)
        for place, task in enumerate(("grid", "centroids"), 1):
            seed = int(re.search(r"seed (\d)", page.text_content(f"#archives_{place}"))[1])
            archive = results.archives[task, "A", seed]
            losses = archive.loss_map().ravel()
            image = page.locator(f"#archives_{place} image").first
            image.scroll_into_view_if_needed()
            box = image.bounding_box()
            for across, up in np.random.default_rng(0).uniform(0.02, 0.98, (8, 2)):
                page.touchscreen.tap(
                    box["x"] + across * box["width"], box["y"] + (1 - up) * box["height"]
                )
                loss = losses[archive.grid.cells_of([[2 * across - 1, 4 * up - 1]])[0]]
                said = page.locator(".readout div").first.text_content()
                assert said == ("empty" if np.isnan(loss) else f"loss: {loss:.4g}")
            assert page.inner_text(".readout").startswith(HOSTILE[0][:19])
        assert page.evaluate("[window.hit, document.documentElement.scrollWidth]") == [None, 390]
