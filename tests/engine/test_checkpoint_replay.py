"""A checkpoint is trusted only while its problem gives the losses that it gave."""

import math
import os
import shutil

import numpy as np
import pytest
from scipy import stats

from neuroevo import (
    Fitness,
    InputError,
    Network,
    Regression,
    Simulation,
    evolve,
    replay_difference,
    replay_losses,
)
from neuroevo.storage import read_archive, write_archive
from promises import calls
from promises.record import FIXTURES

NETWORK = Network([2, 1])
STOP = [lambda so_far: so_far.history.generations == 6]
GOAL = 1.0


def distance(network, goal=None):
    return float(np.sum((network.weights - (goal or GOAL)) ** 2))


def enclosing(goal):
    return Fitness(lambda network: distance(network, goal))


def unseeded(goal):
    rng = np.random.default_rng()
    return Fitness(lambda network: distance(network, goal) + rng.normal(0, 0.3), noisy=True)


def own_loss(goal, **options):
    goals = [goal]  # No digest of settings looks into this.
    return Regression(
        np.eye(4, 2), np.zeros(4), lambda _, x: np.abs(x - goals[0]).mean(), **options
    )


def simulated(goal):
    global PULL
    PULL = goal
    return Simulation(drop, fall, actions=(-1, 1), max_steps=10, compiled=False)


def drop(rng):
    return rng.uniform(-1, 1), 0.0


def fall(state, force):
    return (state[0] + 0.1 * (force - 0.1 * PULL), 1.0), -abs(state[0]), False


@pytest.mark.parametrize(
    "make", [enclosing, unseeded, own_loss, lambda goal: own_loss(goal, batch_size=2), simulated]
)
@pytest.mark.parametrize(("callbacks", "budget"), [([], 300), ([], 600), (STOP, 300)])
def test_a_problem_that_now_gives_other_losses_is_refused(tmp_path, make, callbacks, budget):
    path = tmp_path / "c"
    evolve("cma-es", NETWORK, make(1.0), 300, 0, callbacks=callbacks, checkpoint=path)
    before = path.read_bytes()
    with pytest.raises(InputError, match=r"gave other losses\. A stored network had a loss of"):
        evolve("cma-es", NETWORK, make(4.0), budget, checkpoint=path)
    assert path.read_bytes() == before
    assert evolve("cma-es", NETWORK, make(1.0), budget, checkpoint=path).status == "budget"


def test_a_change_that_no_source_shows_is_refused(tmp_path, monkeypatch):

    problem = Fitness(lambda network: distance(network, float(os.environ["GOAL"])))
    monkeypatch.setenv("GOAL", "1")
    evolve("ga", NETWORK, problem, 200, 0, checkpoint=tmp_path / "c")
    monkeypatch.setenv("GOAL", "1.001")
    with pytest.raises(InputError, match="gave other losses"):
        evolve("ga", NETWORK, problem, 200, 0, checkpoint=tmp_path / "c")


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_a_releases_checkpoint_refuses_another_function_too(tmp_path, release):
    (strategy, network, _, budget), _ = calls.checkpointed_calls()["fitness"]
    path = shutil.copy(FIXTURES / release / "checkpoints/fitness.npz", tmp_path)
    with pytest.raises(InputError, match="gave other losses"):
        evolve(strategy, network, Fitness(distance), budget, checkpoint=path)


def logistic_map(rounding):
    """A chaotic loss. `rounding` stands for another processor's last digit."""

    def loss(network):
        x = 0.3 + 0.1 * math.tanh(network.weights.sum()) * (1 + rounding)
        for _ in range(200):
            x = 4 * x * (1 - x)
        return x

    return Fitness(loss)


@pytest.mark.parametrize("seed", range(5))
def test_chaos_on_another_processor_is_no_change_but_gets_its_true_loss(tmp_path, seed):
    def run(problem):
        return evolve("ga", NETWORK, problem, 100, seed, checkpoint=tmp_path / "c")

    first, moved = run(logistic_map(0)), run(other := logistic_map(1e-13))
    assert moved.network == first.network
    assert first.loss != moved.loss == other.evaluate(moved.network)
    assert "was measured anew" in moved.message


NOISES = {
    "normal": lambda rng: rng.normal(),
    "heavy": lambda rng: rng.standard_cauchy(),
    "coin": lambda rng: float(rng.random() < 0.5),
    "rare crash": lambda rng: 100.0 * (rng.random() < 0.02),
    "rare NaN": lambda rng: np.nan if rng.random() < 0.05 else 0.0,
}


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("count", [3, 10])
def test_noise_of_any_shape_raises_no_false_alarm(noise, count):
    rng, network = np.random.default_rng(0), NETWORK.initialized(0)
    problem = Fitness(lambda _: NOISES[noise](rng), noisy=True)
    for _ in range(40):
        assert not replay_difference(problem, network, replay_losses(problem, network, count))


@pytest.mark.parametrize("shift", np.arange(1, 3.5, 0.25))
def test_a_shift_in_noise_is_found_only_where_mann_and_whitneys_test_finds_it(shift):
    rng = np.random.default_rng(int(4 * shift))
    stored, draws = rng.normal(size=10), rng.normal(shift, size=60)
    given = iter(draws)
    problem = Fitness(lambda _: next(given), noisy=True)
    found = bool(replay_difference(problem, NETWORK.initialized(0), stored))
    assert found == (stats.mannwhitneyu(stored, draws, method="exact").pvalue <= 1e-4)


@pytest.mark.parametrize("name", ["neat", "shrink"])
@pytest.mark.parametrize("release", [None, "0.2.0"])
def test_a_repeated_call_gives_the_whole_result(tmp_path, name, release):
    call, path = calls.checkpointed_calls()[f"ended-{name}"][0], tmp_path / "c"
    if release:
        shutil.copy(FIXTURES / release / f"checkpoints/ended-{name}.npz", path)
    first, again = (evolve(*call, calls.SEED, checkpoint=path) for _ in range(2))
    assert (again, again.curve) == (first, first.curve)
    if name == "neat":
        np.testing.assert_array_equal(again.census, first.census)
        assert np.bincount(again.census[:, 0], again.census[:, 2])[-1] == 30
    else:
        assert again.network in [rung.network for rung in again.curve]


def test_an_ended_noisy_run_without_a_witness_is_measured_anew_after_a_change(tmp_path):
    def run(goal):
        rng = np.random.default_rng(1)
        problem = Fitness(lambda network: distance(network, goal) + rng.normal(), noisy=True)
        return evolve("cma-es", NETWORK, problem, 400, 0, checkpoint=tmp_path / "c")

    first = run(1.0)
    with read_archive(tmp_path / "c", "checkpoint", 3) as (header, arrays):
        del header["witness"]  # As release 0.2.0 wrote it.
    write_archive(tmp_path / "c", "checkpoint", 3, header, arrays)
    assert run(1.0) == first
    assert run(2.2).loss == pytest.approx(distance(first.network, 2.2), abs=0.7)
