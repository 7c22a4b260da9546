"""Gymnasium's environments: their spaces, their lifetimes, and what a run learns of them."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers

from kinds import Waves
from neuroevo import Control, InputError, Network, Recurrent, evolve
from neuroevo_strategies import CMAES, ENZO
from worlds import Echo, mean_return, played

LARGEST = np.finfo(np.float32).max


def actions_over(space, values):
    """What a network does whose one sum takes these values."""
    game = Control(lambda: Echo(space, spaces.Box(-9, 9, (1,))))
    policy = game.policy(Network([1, 1], weights=[1, 0]))
    actions = [policy([value]) for value in values]
    assert all(map(space.contains, actions))
    return np.ravel(actions)


@pytest.mark.parametrize(
    ("low", "high", "dtype"), [(-1, 1, int), (-100, 100, np.int8), (0, 255, np.uint8), (0, 1, bool)]
)
def test_every_whole_number_of_a_box_has_an_equal_share_of_the_outputs(low, high, dtype):
    count, space = high - low + 1, spaces.Box(low, high, (1,), dtype)
    evenly = (np.arange(4 * count) + 0.5) / (2 * count) - 1
    expected = np.repeat(np.arange(low, high + 1), 4)
    np.testing.assert_array_equal(actions_over(space, np.arctanh(evenly)), expected)
    assert actions_over(space, [-99, 99]).tolist() == [low, high]


@pytest.mark.parametrize(
    ("space", "expected"),
    [
        (spaces.Box(-LARGEST, LARGEST, (1,)), [-LARGEST, -1.5, 2, LARGEST]),
        (spaces.Box(-np.inf, np.inf, (1,)), [-LARGEST, -1.5, 2, LARGEST]),
        (spaces.Box(0, np.inf, (1,)), [0, 0, 2, LARGEST]),
        (spaces.Box(-np.inf, np.inf, (1,), np.int64), [-(2**53), -1, 2, 2**53]),
        (spaces.MultiBinary(1), [0, 0, 1, 1]),
    ],
)
def test_without_a_range_to_stretch_to_outputs_are_taken_as_they_are(space, expected):
    assert actions_over(space, [-1e300, -1.5, 2, 1e300]).tolist() == expected


def test_each_part_of_an_action_reads_its_own_outputs():
    parts = {"a": spaces.MultiDiscrete([[2], [3]], start=[[5], [-1]]), "b": spaces.MultiBinary(2)}
    space = spaces.Tuple([spaces.Dict(parts), spaces.Discrete(2, start=7), spaces.Box(0, 4, (1,))])
    game, biases = Control(lambda: Echo(space)), [0, 1, 3, 1, 2, 0.1, -0.1, 1, 0, 0]
    network = Network([2, 10], weights=np.column_stack([np.zeros((10, 2)), biases]).ravel())
    named, choice, number = action = game.action(network, [0, 0])
    assert (named["a"].tolist(), named["b"].tolist()) == ([[6], [-1]], [1, 0])
    assert (choice, number.tolist(), space.contains(action)) == (7, [2], True)
    assert game.score(evolve("cma-es", network, game, 300, 0).network) > game.score(network)


@pytest.mark.parametrize(
    "space",
    [
        spaces.Dict(z=spaces.Discrete(3, start=2), a=spaces.Box(0, 9, (2, 2), np.uint8)),
        spaces.Tuple([spaces.MultiDiscrete([2, 3]), spaces.MultiBinary(2), spaces.Text(3)]),
    ],
)
def test_observations_are_flattened_as_gymnasium_does(space):
    game = Control(lambda: Echo(spaces.Box(-np.inf, np.inf, (1,), float), space))
    network = Network([game.inputs, 1]).initialized(0)
    _, seen, actions = played(game.environment(), game.policy(network), 0)
    np.testing.assert_allclose(actions, network([spaces.flatten(space, x) for x in seen]))


ONE = gymnasium.make("CartPole-v1")


@pytest.mark.parametrize(
    ("env", "options", "words"),
    [
        (lambda: ONE, {}, "the same environment twice"),
        (lambda: wrappers.TimeLimit(ONE, 9), {}, "the same environment twice"),
        (
            lambda: wrappers.TimeLimit(wrappers.NormalizeObservation(Echo()), 9),
            {},
            "normalize=True",
        ),
        (lambda: wrappers.NormalizeReward(Echo()), {}, "NormalizeReward .* Leave it out"),
        (lambda: Echo(spaces.Text(3)), {}, "Actions must be"),
        (lambda: Echo(None, spaces.Sequence(spaces.Discrete(2))), {}, "a fixed size"),
        (Echo, {"training_options": {"actions": spaces.Discrete(3)}}, "change the action_space"),
        ("CartPole-v1", {"env_options": {"gravity": 1}}, "gravity"),
        (lambda: gymnasium.make_vec("CartPole-v1", 2), {}, "not a vector"),
        ("CartPole-v1", {"training_options": "g=1"}, "must be a dict"),
        ("CartPole-v1", {"training_reward": abs}, "too many positional"),
        ("CartPole-v1", {"training_reward": 0}, "must be a function"),
    ],
)
def test_what_would_mislead_is_refused(env, options, words):
    with pytest.raises(InputError, match=words):
        Control(env, **options)


class Logged(Echo):
    """Its making and closing show in a file, from any process."""

    def __init__(self, log, fails=False):
        super().__init__()
        self.log, self.fails = log, fails
        self.note("+")

    def note(self, mark):
        with self.log.open("a") as file:
            file.write(mark)

    def step(self, action):
        return 1 / 0 if self.fails else super().step(action)

    def close(self):
        self.note("-")


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.slow
def test_every_environment_is_closed(jobs, tmp_path):
    game = Control(Logged, env_options={"log": (log := tmp_path / "log")}, n_jobs=jobs)
    network = evolve("ga", Network([2, 2]), game, 100, 0).network
    game.score(network, 2)
    assert log.read_text().count("+") == log.read_text().count("-")
    assert jobs > 1 or "++" not in log.read_text().removeprefix("++--")  # One copy at a time.
    with pytest.raises(ZeroDivisionError):
        evolve("ga", network, Control(Logged, env_options={"log": log, "fails": True}), 100, 0)
    assert log.read_text().count("+") == log.read_text().count("-")


def test_training_has_its_own_reward_and_score_has_the_environments():
    def doubled(reward, observation, action, info):
        assert (observation.shape, action in (0, 1), info) == ((4,), True, {})
        return 2 * reward

    for options, loss in (
        ({"training_reward": doubled}, -6),
        ({"training_options": {"sutton_barto_reward": True}}, 0),
    ):
        game = Control("CartPole-v1", max_steps=3, **options)
        result = evolve("ga", Network([4, 2]), game, 40, 0)
        assert (result.loss, game.score(result.network, 2)) == (loss, 3)


def test_the_statistics_are_those_of_all_that_the_search_acted_on():
    seen = []

    class Noting(gymnasium.ObservationWrapper):
        def observation(self, observation):
            seen.append(1e6 + observation.astype(float))
            return seen[-1]

    game = Control(lambda: Noting(Echo()), normalize=True)
    first = evolve(CMAES(4), Network([2, 2]), game, 25, 0)
    acted = np.reshape(seen[1:], (-1, 9, 2))[:15, :8].reshape(-1, 2)
    np.testing.assert_allclose(first.network.scaling.mean, acted.mean(axis=0), 1e-12)
    np.testing.assert_allclose(first.network.scaling.variance, acted.var(axis=0), 1e-3)
    assert (first.learned, game.learned) == (first.network.scaling, None)
    assert evolve(CMAES(4), first.network, game, 25, 0).learned.count == 2 * len(acted)


@pytest.mark.parametrize("network", [Network([3, 1]), Recurrent([3, 2, 1]), Waves(3, 2, 1)])
@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.slow
def test_a_result_carries_its_statistics_to_any_problem_and_jobs_change_nothing(network, compiled):
    games = [
        Control("Pendulum-v1", max_steps=20, normalize=True, compiled=compiled, n_jobs=jobs)
        for jobs in (1, 2)
    ]
    one, two = (evolve("pgpe", network, game, 80, 0) for game in games)
    assert (one.network.weights.tolist(), one.learned) == (
        two.network.weights.tolist(),
        two.learned,
    )
    fresh = Control("Pendulum-v1", max_steps=20)
    expected = mean_return(fresh.environment(), games[0].policy(one.network), 3)
    assert games[0].score(one.network, 3) == fresh.score(one.network, 3) == expected
    bare = network.initialized(0).with_genes(np.arange(network.n_genes), one.network.weights)
    assert fresh.score(bare, 3) != expected


@pytest.mark.slow
def test_a_training_within_a_generation_sees_standardised_observations(tmp_path):
    """The observations are 1000 and then 1002, and the best actions -0.5 and then 0.5."""

    class Far(Echo):
        def step(self, action):
            _, _, *rest = super().step(action)
            return np.array([1002.0]), -abs(action[0] - (1 - 2 * self.left) / 2), *rest

        def reset(self, seed=None, options=None):
            return np.array([1000.0]), super().reset(seed)[1]

    def run(budget, **options):
        box = spaces.Box(-1, 1, (1,), float)
        game = Control(lambda: Far(box, box, steps=2), normalize=True)
        result = evolve(ENZO(trainer="cma-es"), Network([1, 1]), game, budget, 0, **options)
        assert game.learned is None
        return result

    first = run(300, checkpoint=tmp_path / "run.npz")
    assert (first.history.generations, first.loss < 0.3) == (
        1,
        True,
    )  # One action for both gives 1.
    assert (*first.learned.mean, *first.learned.variance) == pytest.approx((1001, 1))
    assert run(900, checkpoint=tmp_path / "run.npz").network == run(900).network


KILLED = """
import os, signal, sys
from neuroevo import Control, Recurrent, evolve
def run(path, kill_at=0):
    def kill(so_far):
        if so_far.history.generations == kill_at:
            os.kill(os.getpid(), signal.SIGKILL)
    game = Control("Pendulum-v1", max_steps=20, normalize=True, compiled=COMPILED)
    result = evolve("ars", Recurrent([3, 2, 1]), game, 300, 0, callbacks=[kill], checkpoint=path)
    return result.network, result.learned, result.history["loss"].tolist(), result.counts
"""


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="it needs SIGKILL")
@pytest.mark.parametrize("compiled", [True, False])
def test_a_killed_run_that_normalizes_resumes_to_the_same_bits(compiled, tmp_path):
    code, path, names = KILLED.replace("COMPILED", str(compiled)), tmp_path / "run.npz", {}
    killed = subprocess.run([sys.executable, "-c", f"{code}run(sys.argv[1], 11)", path])
    assert (killed.returncode, Path(path).exists()) == (-signal.SIGKILL, True)
    exec(code, names)
    assert names["run"](path) == names["run"](None)
