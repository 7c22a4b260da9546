import base64
import io
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

from neuroevo import Fitness, Network, Optimizer
from neuroevo_experiments import Setting, Study, StudyResults

FIXTURES = Path(__file__).parents[1] / "fixtures"
STORED = sorted(file.parent for file in FIXTURES.rglob("study.json"))

pytestmark = pytest.mark.usefixtures("without_report")


class View(HTMLParser):
    """What a notebook would show of a value."""

    def __init__(self, results):
        super().__init__()
        self.tags, self.text, self.rows, self.images, self.in_cell = set(), "", [], [], False
        self.feed(results._repr_html_().encode().decode())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "img":
            self.images.append(dict(attributes))
        elif tag == "tr":
            self.rows.append([])
        elif tag in ("th", "td"):
            self.rows[-1].append("")
            self.in_cell = True

    def handle_endtag(self, tag):
        self.in_cell &= tag not in ("th", "td")

    def handle_data(self, text):
        self.text += text
        if self.in_cell:
            self.rows[-1][-1] += text


class Broken(Optimizer):
    population = 4

    def setup(self, x0):
        self.best = x0

    def ask(self):
        raise ValueError("<b>no</b> ideas")

    def tell(self, genes, losses):
        pass


def bowl(seed, centre=1.0):
    return Setting(Network([1, 1]), Fitness(lambda net: np.square(net.weights - centre).sum()))


def study_of(strategy, seeds=2, **task):
    return Study(seeds=seeds, budget=90, task=[{"problem": bowl, **task}], strategy=strategy)


def results_of(strategy, seeds=2, out=None, **task):
    return study_of(strategy, seeds, **task).run(out, isolate=False)


def test_a_notebook_shows_the_verdict_the_means_and_a_described_picture():
    results, figures = results_of({"PSO": "pso", "GA": "ga"}, seeds=6), plt.get_fignums()
    view = View(results)
    assert all(sentence in view.text for sentence in results.verdict.headline)
    assert [row[0] for row in view.rows] == ["Strategy", "PSO", "GA"]
    for label, cell in view.rows[1:]:
        mean = results.runs["train_loss"][results.runs["strategy"] == label].mean()
        assert float(cell.partition(" ± ")[0]) == pytest.approx(mean, rel=0.01)
    (image,) = view.images
    assert "loss against evaluations, for PSO and GA on bowl" in image["alt"]
    png = base64.b64decode(image["src"].removeprefix("data:image/png;base64,"))
    assert plt.imread(io.BytesIO(png)).std() > 0
    assert "This view shows" not in view.text
    assert plt.get_fignums() == figures


@pytest.mark.parametrize("strategy", [{"PSO": "pso"}, {"PSO": "pso", "GA": "ga"}])
def test_one_seed_or_one_strategy_is_shown(strategy):
    view = View(results_of(strategy, seeds=1))
    assert (len(view.rows), len(view.images)) == (1 + len(strategy), 1)
    assert "±" not in view.text


def test_failed_runs_are_named_with_their_cause():
    results = results_of({"PSO": "pso", "Mine": Broken()})
    view = View(results)
    assert "2 runs of Mine failed" in view.text
    assert "<b>no</b> ideas" in view.text
    assert view.rows[-1] == ["Mine", "all 2 last"]
    assert repr(results).endswith(": 2 runs finished, 2 failed>")


def test_a_study_whose_runs_all_failed_has_no_table_and_no_picture():
    view = View(results_of({f"Mine {k}": Broken() for k in range(5)}))
    assert "No run has finished." in view.text
    assert "omissions has 2 more" in view.text
    assert not view.rows + view.images


def test_a_study_without_a_finite_loss_is_shown():
    results = results_of({"PSO": "pso", "GA": "ga"}, problem_options={"centre": np.inf})
    assert results.verdict.sentences[0] in View(results).text


@pytest.mark.parametrize("missing", [1, 3, 4])
def test_missing_runs_are_counted(missing, tmp_path):
    results_of({"PSO": "pso", "GA": "ga"}, out=tmp_path)
    for file in sorted(tmp_path.glob("runs/*.npz"))[:missing]:
        file.unlink()
    results = StudyResults.load(tmp_path)
    view = View(results)
    assert "not done yet" in view.text
    assert len(view.images) == (missing < 4) == (not results.standings.empty)
    assert results.across_tasks.empty
    assert repr(results).endswith(f"finished, {missing} missing>")


def test_dozens_of_tasks_are_cut_short():
    grid = {"problem_options.centre": list(range(24))}
    results = results_of({"PSO": "pso", "GA": "ga"}, seeds=1, grid=grid)
    view = View(results)
    assert view.rows[0][1:] == list(results.runs["task"].unique()[:6])
    assert "6 of the 24 tasks" in view.text
    assert "PSO and GA on 24 tasks with 1 seed" in repr(results)


def test_of_many_strategies_the_best_and_the_control_are_shown():
    sigmas = [1e-6 * 2**k for k in range(20)]
    results = results_of({"ES": {"kind": "cma-es", "grid": {"sigma": sigmas}}}, seeds=1)
    view, losses = View(results), results.runs.set_index("strategy")["train_loss"]
    assert {row[0] for row in view.rows[1:]} == {losses.index[0], *losses.nsmallest(11).index}
    assert "12 of the 20 strategies" in view.text


def test_labels_stay_text():
    label, task = '<u>"A" & $x_{$</u>', "</table><em>進化"
    view = View(results_of({label: "pso", "Strategy": "ga"}, name=task))
    assert not view.tags & {"u", "em"}
    assert [view.rows[0][1], view.rows[1][0]] == [task, label]
    assert f"{label} and Strategy on {task}" in view.images[0]["alt"]


@pytest.mark.parametrize("folder", STORED, ids=lambda x: str(x.relative_to(FIXTURES)))
def test_the_stored_studies_of_every_release_are_shown(folder, tmp_path):
    results = StudyResults.load(shutil.copytree(folder, tmp_path / "study"))
    view = View(results)
    assert results.verdict.sentences[0] in view.text
    assert {row[0] for row in view.rows[1:]} <= set(results.runs["strategy"])
    assert len(view.images) == 1
    assert len(repr(results)) < 140


@pytest.mark.slow
def test_showing_results_chooses_no_backend(monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    code = (
        "import sys, matplotlib; from neuroevo_experiments import StudyResults; "
        "assert '<img' in StudyResults.load(sys.argv[1])._repr_html_(); "
        "assert matplotlib.get_backend(auto_select=False) is None"
    )
    subprocess.run([sys.executable, "-c", code, FIXTURES / "0.2.0/study"], check=True)


def test_a_study_says_what_it_will_run():
    study = study_of({"PSO": "pso", "GA": "ga"}, seeds=6)
    assert repr(study) == "<Study of PSO and GA on bowl with 6 seeds: 12 runs>"
    tuned = study_of({"GA": {"kind": "ga", "tune": {"sigma": [0.1, 0.3]}}})
    assert repr(tuned) == "<Study of GA on bowl with 2 seeds: 2 runs, and 36 for tuning>"
