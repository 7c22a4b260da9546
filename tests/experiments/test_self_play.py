"""A `Match` in a study, the figure of its tournament, and the gallery's game."""

import math
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

from neuroevo import Fitness, InputError, Match, Network, evolve
from neuroevo_experiments import Setting, Study, plot_tournament
from neuroevo_strategies import NEAT, PGPE

ONE = np.ones((1, 1))


def higher(first, second, rng):
    return math.tanh((first(ONE).item() - second(ONE).item()) / 8)


def contest(seed):
    return Setting(Network([1, 1]), Match(higher, opponents=2))


@pytest.mark.slow
def test_a_study_ranks_strategies_by_one_yardstick_and_reuses_its_runs(tmp_path, without_report):
    strategies = {"slow": PGPE(6, max_speed=0.02), "quick": PGPE(6), "NEAT": NEAT(population=10)}
    study = Study(seeds=2, budget=200, task=[{"problem": contest}], strategy=strategies)
    results = study.run(tmp_path, isolate=False)
    runs = results.runs
    assert len(results.finished) == 6
    losses = runs.groupby("strategy")["train_loss"]
    assert losses.max()["quick"] < losses.min()["slow"] - 0.2
    again = study.run(tmp_path, isolate=False).runs
    assert again["seconds"].tolist() == runs["seconds"].tolist()


@pytest.mark.slow
def test_the_figure_shows_the_tournament_and_frames_the_returned_network():
    def circle(first, second, rng):
        return math.sin(first.weights[0] - second.weights[0])

    result = evolve(PGPE(6), Network([1, 1]), Match(circle, opponents=1), 600, 0)
    ax = plot_tournament(result)
    angles = [x.network.weights[0] for x in result.hall_of_fame]
    assert np.allclose(ax.images[0].get_array(), np.sin(np.subtract.outer(angles, angles)))
    (frame,) = ax.patches
    assert result.hall_of_fame[round(frame.get_y() + 0.5)].network == result.network
    plt.close(ax.figure)


def test_a_result_without_a_tournament_is_refused():
    with pytest.raises(InputError, match="no tournament"):
        plot_tournament(evolve(PGPE(6), Network([1, 1]), Fitness(lambda _: 0.5), 7, 0))


@pytest.mark.slow
def test_the_gallerys_game_is_learnt(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = Path(__file__).parents[2] / "experiments/examples/nim_by_self_play.py"
    names = runpy.run_path(script, run_name="__main__")
    plt.close("all")
    assert sum(names["takes"] == np.arange(1, 17) % 4) >= 11  # Of the 12 heaps that can be won.
    assert Path("nim_by_self_play.png").exists()
