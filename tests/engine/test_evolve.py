import subprocess
import sys

import numpy as np
import pytest

from neuroevo import (
    InputError,
    Network,
    Optimizer,
    State,
    Strategy,
    check_run,
    evolve,
    make_strategy,
)
from neuroevo_strategies import PSO, Layered

NETWORK = Network([4, 5, 3])


def test_a_callback_sees_every_generation_and_can_stop_the_run(iris):
    seen = []
    callbacks = [lambda so_far: so_far.evaluations >= 45, seen.append]
    result = evolve(PSO(), NETWORK, iris, 1000, 0, callbacks=callbacks)
    assert (result.status, result.evaluations) == ("callback", 45)
    assert [so_far.history["evaluations"].tolist() for so_far in seen[:2]] == [[15], [15, 30]]
    assert result.network == evolve(PSO(), NETWORK, iris, 45, 0).network


def test_a_callback_that_happens_to_return_a_number_does_not_stop_the_run(iris):
    assert evolve(PSO(), NETWORK, iris, 60, 0, callbacks=[lambda so_far: 7]).status == "budget"


def test_history_converts_to_a_logbook_and_a_frame(iris):
    history = evolve(Layered(PSO(10), generations=2), NETWORK, iris, 50, 0).history
    assert history.to_logbook().select("gen", "nevals") == ([0, 1, 2, 3, 4], [10] * 5)
    assert history.to_logbook().select("loss") == history["loss"].tolist()
    assert history.to_frame()["block"].tolist() == [0, 0, 1, 1, 0]
    assert "epoch" in history
    assert "fitness" not in history


def test_an_unseeded_run_tells_the_seed_that_repeats_it(iris):
    first, second = (evolve("ga", NETWORK, iris, 60) for _ in range(2))
    assert first.network != second.network
    assert evolve("ga", NETWORK, iris, 60, first.seed).network == first.network


def test_weights_that_are_set_are_the_start(iris):
    trained = evolve("pso", NETWORK, iris, 600, 0)
    assert evolve("pso", trained.network, iris, 15, 1).loss <= trained.loss


def test_the_progress_bar_counts_evaluations(iris, capsys):
    evolve("pso", NETWORK, iris, 150, 0, progress=True)
    assert "150/150" in capsys.readouterr().err


def test_a_text_labels_the_progress_bar(iris, capsys):
    evolve("pso", NETWORK, iris, 150, 0, progress="First try")
    assert "First try: 100%" in capsys.readouterr().err


class Nudge(Optimizer):
    def __init__(self, size=4):
        self.size = size

    def setup(self, x0):
        self.best, self.lowest = x0, np.inf

    def ask(self):
        return self.best + self.rng.normal(0, 0.1, (self.size, len(self.best)))

    def tell(self, genes, losses):
        if losses.min() < self.lowest:
            self.best, self.lowest = genes[losses.argmin()], losses.min()


@pytest.mark.parametrize("wrap", [lambda optimizer: optimizer, Layered])
def test_a_users_optimizer_needs_only_setup_ask_and_tell(iris, wrap):
    assert evolve(wrap(Nudge()), NETWORK, iris, 1000, 0).loss < 0.03
    assert make_strategy(f"{__name__}:Nudge", size=9).size == 9


@pytest.mark.parametrize("begin", [evolve, check_run])
@pytest.mark.parametrize(
    ("strategy", "network", "budget", "words"),
    [
        ("gilt_pso", NETWORK, 100, "Did you mean 'gilt-pso'"),
        ({"kind": "pso", "populaton": 3}, NETWORK, 100, "Did you mean 'population'"),
        ({"kind": "gilt-pso", "generation": 3}, NETWORK, 100, "Did you mean 'generations'"),
        ({"kind": "pso", "population": "15"}, NETWORK, 100, "whole number"),
        ({"population": 3}, NETWORK, 100, "needs a kind"),
        ("no_such_module:Mine", NETWORK, 100, "No module named"),
        (PSO, NETWORK, 100, r"PSO\(\), with brackets"),
        ("pso", NETWORK, 14, "budget of 14 is below one generation .* 15 evaluations"),
        ("pso", NETWORK, 0, "budget must be"),
        ("pso", [4, 5, 3], 100, "must be a Network"),
        ("pso", Network([5, 3]), 100, "5 inputs, but X has 4"),
        ("pso", Network([4, 3], weights=np.full(15, np.nan)), 100, "start weights"),
        ("pso", Network([4, 3], mask=np.zeros(15)), 100, "no gene"),
        (PSO(10**8), NETWORK, 10**9, "limit"),
    ],
)
def test_mistakes_are_refused_before_any_scoring(
    iris, monkeypatch, begin, strategy, network, budget, words
):
    monkeypatch.setattr(iris, "block_scorer", lambda *_: lambda genes: pytest.fail("scored"))
    with pytest.raises(InputError, match=words):
        begin(strategy, network, iris, budget)


def test_importing_creates_no_file_and_configures_nothing(tmp_path):
    script = """
import logging, sys
import neuroevo, neuroevo_strategies, neuroevo_experiments
assert not {"numba", "matplotlib", "sklearn", "pandas"} & set(sys.modules)
from neuroevo_experiments import *
import matplotlib
assert matplotlib.get_backend(auto_select=False) is None
assert not logging.getLogger().handlers
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("first", "words"), [(lambda x: State(network=x), "without an evaluation"), (str, "a State")]
)
def test_a_strategy_that_breaks_the_contract_is_told_so(iris, first, words):
    class Idle(Strategy):
        def start(self, network, run):
            return first(network)

        def step(self, state, run):
            pass

    with pytest.raises(InputError, match=words):
        evolve(Idle(), NETWORK, iris, 100)
