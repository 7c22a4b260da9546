"""Environments as users write them: other interfaces, odd spaces and time limits."""

import copy
import enum
import pickle
import runpy
import types

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers

from neuroevo import Control, Evolvable, InputError, Network, evolve, load
from worlds import Echo, played


class Paying(gymnasium.Env):
    """It gives the same reward at every step, and never ends."""

    observation_space, action_space = spaces.Box(-1, 1, (1,)), spaces.Discrete(2)

    def __init__(self, reward=1.0):
        self.reward = reward

    def reset(self, *, seed=None, options=None):
        return np.ones(1, np.float32), {}

    def step(self, action):
        return np.ones(1, np.float32), self.reward, False, False, {}


def score(game, episodes=1):
    return game.score(Network([game.inputs, game.outputs]).initialized(0), episodes)


@pytest.mark.parametrize("reward", [np.array([0.5]), np.full((1, 1), 0.5), [0.5], np.array(0.5)])
def test_a_reward_with_one_element_is_that_number(reward):
    assert score(Control(lambda: Paying(reward), max_steps=6)) == 3


class FourValues(Paying):
    def step(self, action):
        return np.ones(1), 1.0, False, {}


class NoSeed(Paying):
    def reset(self):
        return np.ones(1)


class NoInfo(Paying):
    observation_space = spaces.Box(-1, 1, (2,))

    def reset(self, seed=None):
        return np.ones(2)


class GymSpaces(Paying):
    action_space = observation_space = types.SimpleNamespace(n=2, sample=lambda: 0)


class Mission(spaces.Space):
    """Like MiniGrid's, it cannot say whether it can be flattened."""


class Zoo:
    possible_agents = ("first", "second")

    def action_space(self, agent):
        return spaces.Discrete(2)

    observation_space = action_space


@pytest.mark.parametrize(
    ("env", "words"),
    [
        (lambda: Paying(np.ones((2, 2))), "must return one number or a vector"),
        (lambda: Paying(None), "one number or a vector of numbers, not None"),
        (FourValues, "four values.*old Gym API.*shimmy"),
        (lambda: wrappers.TimeLimit(FourValues(), 5), "four values.*shimmy"),
        (NoSeed, "seed.*old Gym API.*shimmy"),
        (NoInfo, r"\(observation, info\).*shimmy"),
        (GymSpaces, "not Gymnasium's.*shimmy"),
        (
            lambda: Echo(None, spaces.Dict(image=spaces.Box(0, 9, (2,)), mission=Mission())),
            "Mission.*FilterObservation.*ImgObsWrapper",
        ),
        (Zoo, "several agents.*PettingZoo.*gymnasium.Env"),
        (lambda: None, "must return a Gymnasium environment"),
        ("parking-v0", r"exist\. If a package registers it.*'module:parking-v0'"),
        ("ALE/Pong-v5", "'module:ALE/Pong-v5'"),
        ("cartpole-v1", "Did you mean 'CartPole-v1'"),
    ],
)
def test_another_interface_is_refused_with_the_cause_and_the_wrapper(env, words):
    with pytest.raises(InputError, match=words):
        score(Control(env))


@pytest.mark.parametrize(
    ("env", "max_steps", "length"),
    [
        (lambda: gymnasium.make("Pendulum-v1"), 300, 300),
        (lambda: gymnasium.make("Pendulum-v1"), 30, 30),
        (
            lambda: wrappers.ClipAction(wrappers.TimeLimit(gymnasium.make("Pendulum-v1"), 9)),
            210,
            210,
        ),
        (lambda: wrappers.TimeLimit(Paying(), 10_500), None, 10_500),
        (lambda: wrappers.ClipReward(wrappers.TimeLimit(Paying(), 10_001), 0, 1), None, 10_001),
    ],
)
def test_an_episode_has_the_length_that_was_asked_for(env, max_steps, length):
    game = Control(env, max_steps=max_steps)
    network = Network([game.inputs, game.outputs]).initialized(0)
    assert game.scorer(network, [0]).scores(np.zeros((1, 1))).work["steps"] == length
    assert len(played(game.environment(), game.policy(network), 0)[2]) == length


BOX = spaces.Box(-1, 1, (2,))


@pytest.mark.parametrize(
    "space",
    [
        spaces.Dict({(0, "left"): BOX, (1, "right"): spaces.Discrete(3)}),
        spaces.Dict({((0, 1), 2): BOX}),
        spaces.Dict({np.int64(4): BOX, np.int64(5): BOX}),
        spaces.Dict(nothing=spaces.Box(-1, 1, (0,)), something=BOX),
        spaces.Tuple([BOX, spaces.Box(-1, 1, (3, 0)), spaces.Dict(), spaces.Tuple([])]),
    ],
    ids=["tuple keys", "nested keys", "numpy keys", "an empty box", "other empty parts"],
)
def test_a_saved_policy_plays_in_odd_spaces_as_it_did_before(space, tmp_path):
    game = Control(lambda: Echo(space, space))
    policy = game.policy(Network([game.inputs, game.outputs]).initialized(0))
    policy.save(tmp_path / "policy.npz")
    space.seed(0)
    observation = space.sample()
    action = load(tmp_path / "policy.npz")(observation)
    assert space.contains(action)
    np.testing.assert_equal(action, policy(observation))


def test_a_policy_with_an_empty_part_in_its_action_is_exported(tmp_path):
    game = Control(lambda: Echo(spaces.Dict(nothing=spaces.Box(-1, 1, (0,)), something=BOX)))
    policy = game.policy(Network([2, 2]).initialized(0))
    policy.export(tmp_path / "policy.py", "python")
    exported = runpy.run_path(tmp_path / "policy.py")
    action = exported["act"]([0.5, 1.0], exported["new_memory"]())
    assert action == pytest.approx(policy([0.5, 1.0])["something"])


def test_a_key_that_no_file_can_hold_is_refused_when_saving(tmp_path):
    game = Control(lambda: Echo(None, spaces.Dict({enum.Enum("Side", "LEFT").LEFT: BOX})))
    with pytest.raises(InputError, match=r"cannot hold the key <Side\.LEFT"):
        game.policy(Network([2, 2]).initialized(0)).save(tmp_path / "policy.npz")


class Integrator(Evolvable):
    """It sums its inputs in place, in an array that its candidates share."""

    n_inputs = n_outputs = 1

    def __init__(self, weights):
        self.weights, self.total = np.array(weights, float), np.zeros((1, 1))

    def with_genes(self, block, genes):
        other = copy.copy(self)
        other.weights = self.weights.copy()
        other.weights[block] = genes
        return other

    def __call__(self, X):
        self.total += X
        return self.weights[0] * self.total


class Rebuilt(Integrator):
    """Its candidates are made anew."""

    def with_genes(self, block, genes):
        return Rebuilt(genes)


class Uncopyable(Integrator):
    def __init__(self, weights):
        super().__init__(weights)
        self.library = np


class Tracking(Paying):
    """The reward is the action's nearness to a tenth of the step's number."""

    action_space = spaces.Box(-np.inf, np.inf, (1,), float)

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return super().reset()

    def step(self, action):
        self.steps += 1
        return np.ones(1, np.float32), -abs(action[0] - self.steps / 10), False, False, {}


@pytest.mark.parametrize("kind", [Integrator, Rebuilt, Uncopyable])
def test_a_network_with_a_state_of_its_own_begins_every_episode_afresh(kind):
    game = Control(Tracking, max_steps=4, episodes=2)
    result = evolve("cma-es", kind([0.5]), game, 60, 0)
    expected = -abs(result.network.weights[0] - 0.1) * (1 + 2 + 3 + 4)
    policy = game.policy(result.network)
    returns = [played(game.environment(), policy, seed)[0] for seed in range(3)]
    assert [*returns, game.score(result.network, 3), -result.loss] == pytest.approx([expected] * 5)
    with pytest.raises(InputError, match="has memory"):
        game.action(result.network, [1.0])


def test_a_policy_that_is_pickled_in_mid_episode_keeps_its_networks_state():
    policy = Control(Tracking).policy(Integrator([2.0]))
    assert [policy([1.0]), pickle.loads(pickle.dumps(policy))([1.0]), policy([1.0])] == [2, 4, 4]
