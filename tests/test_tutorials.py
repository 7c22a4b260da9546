"""The tutorials' code cells, run in order as a reader would. `make docs` runs them in Jupyter."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

from neuroevo_experiments import StudyResults

TUTORIALS = Path(__file__).parents[1] / "docs/tutorials"
# A cell may begin with options for the site, between two lines of dashes.
CELL = re.compile(r"^```\{code-cell\}[^\n]*\n(?:---\n.*?^---\n)?(.*?)^```$", re.DOTALL | re.M)


@pytest.fixture
def follow(tmp_path, monkeypatch):
    """A function that runs a tutorial, and returns its variables and the figure that ends it."""
    monkeypatch.chdir(tmp_path)

    def run(name):
        *cells, last = CELL.findall((TUTORIALS / name).read_text(encoding="utf-8"))
        names, shown = {"__name__": "tutorial"}, []
        monkeypatch.setattr(plt, "show", lambda: shown.append(plt.gcf()))
        for cell in cells:
            exec(cell, names)
        shown.clear()
        exec(last, names)
        (figure,) = shown
        figure.canvas.draw()
        assert figure.axes
        assert all(ax.has_data() for ax in figure.axes)
        return names, figure

    return run


def final_losses(histories):
    return {label: np.median([x["loss"][-1] for x in own]) for label, own in histories.items()}


@pytest.mark.parametrize("page", sorted(TUTORIALS.glob("*.md")), ids=lambda page: page.name)
def test_a_tutorials_links_exist_and_its_prose_is_markdown_that_jupyter_shows(page):
    prose = CELL.sub("", page.read_text(encoding="utf-8"))
    for target in re.findall(r"\]\((?!http)([^)#]+)", prose):
        assert (page.parent / target).exists(), target
    assert re.findall(r"(?:```|:::)\{\w.*|(?<!\S)\{[\w-]+\}`.*", prose) == []


@pytest.mark.slow
def test_the_first_network_classifies_unseen_wines_also_from_its_file(follow):
    names, figure = follow("first-network.md")
    predicted = names["model"].predict(names["X_test"])
    assert np.mean(predicted == names["y_test"]) == pytest.approx(names["accuracy"])
    assert names["accuracy"] > 0.85
    losses = final_losses(names["histories"])
    assert losses["cma-es"] < losses["pso"] / 3
    assert len(figure.axes[0].get_legend().texts) == 2


@pytest.mark.slow
def test_the_lander_touches_down_gently_on_the_pad(follow):
    names, figure = follow("own-simulator.md")
    x, y, vx, vy = np.transpose([names["fly"](names["policy"], seed)[-1] for seed in range(8)])
    assert not y.any()
    assert np.median(np.abs(x)) < 0.5
    assert np.median(np.hypot(vx, vy)) < 1  # A free fall ends at over 5 m/s.
    assert names["up"] > 3
    score = names["lander"].score
    assert score(names["result"].network) > max(85, score(names["beginner"].network))
    assert len(figure.axes) == 2


@pytest.mark.slow
def test_the_readers_optimizer_matches_pso_and_trails_cr_fm_nes(follow):
    names, figure = follow("own-strategy.md")
    assert names["search"].centre == pytest.approx([1, 2], abs=0.1)
    losses = final_losses(names["histories"])
    assert 1.3 * losses["CR-FM-NES"] < losses["EliteMean"] < min(0.3, 1.2 * losses["PSO"])
    assert losses["EliteMean by layer"] == pytest.approx(losses["EliteMean"], rel=0.4)
    assert len(figure.axes[0].get_legend().texts) == 4


@pytest.mark.slow
def test_the_study_is_tuned_and_leaves_a_table_and_a_figure_for_the_paper(follow, capsys):
    _, figure = follow("study-for-a-paper.md")
    results = StudyResults.load("my-study")
    assert (len(results.finished), results.omissions) == (2 * 3 * 12, [])
    assert results.tuning["chosen"].sum() == 2 * 3
    means = results.runs.groupby(["task", "strategy"])["test_score"].mean()
    assert means["friedman"].min() > 0.6
    assert means["breast-cancer"].min() > 0.9
    printed = capsys.readouterr().out
    assert r"\label{tab:summary}" in printed
    assert f"& {means['friedman', 'GA']:.3f} &" in printed
    assert Path("comparison.pdf").read_bytes().startswith(b"%PDF")
    assert len(figure.axes) == 4
