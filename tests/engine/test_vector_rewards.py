from concurrent.futures import ThreadPoolExecutor

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from neuroevo import Control, InputError, Network, Simulation, evolve, load

# It moves by 0.5 at each of the four steps.
STEADY = Network([1, 1], output="identity", weights=[0, 0.5])


class Walk(gymnasium.Env):
    """Pays the place and charges the stride, and writes every reward into the same array."""

    observation_space, action_space = spaces.Box(-9, 9, (1,)), spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        self.place, self.steps, self.paid = float(seed % 2), 0, np.zeros(2, np.float32)
        return np.float32([self.place]), {}

    def step(self, action):
        self.place, self.steps = self.place + action[0], self.steps + 1
        self.paid[:] = self.place, -abs(action[0])
        return np.float32([self.place]), self.paid, self.steps == 4, False, {}


def losses(game, network=STEADY):
    return {name: x for name, x in game.measures_of(network).items() if name != "links"}


def test_components_are_measures_and_the_loss_is_their_sum(tmp_path):
    # From 0 the places add up to 5, and from 1 to 9. The strides add up to 2.
    game = Control(Walk, episodes=2)
    assert losses(game) == {"loss": -5, "loss_0": -7, "loss_1": 2}
    assert game.score(STEADY, 2) == 5
    game.policy(STEADY).save(tmp_path / "policy.npz")
    assert game.play(load(tmp_path / "policy.npz"), [0, 1])[0].tolist() == [3, 7]


def double_in_place(reward, *_):
    reward[1] *= 2
    return reward


@pytest.mark.parametrize(
    ("training_reward", "expected"),
    [
        (None, {"loss": -3, "loss_0": -5, "loss_1": 2}),
        (double_in_place, {"loss": -1, "loss_0": -5, "loss_1": 4}),
        (lambda reward, *_: reward @ [1, 2], {"loss": -1, "loss_0": -5, "loss_1": 2}),
        (lambda reward, *_: (*reward, 1), {"loss": -7, "loss_0": -5, "loss_1": 2, "loss_2": -4}),
    ],
)
def test_a_training_reward_changes_the_losses_but_not_the_record(training_reward, expected):
    def measures(episode):
        assert episode.rewards.tolist() == [[0.5, -0.5], [1, -0.5], [1.5, -0.5], [2, -0.5]]
        return {"steps": len(episode.rewards)}

    game = Control(Walk, training_reward=training_reward, measures=measures)
    assert losses(game) == expected | {"steps": 4}
    assert game.score(STEADY, 1) == 3


def test_a_training_reward_can_split_a_single_reward():
    def single():
        return gymnasium.wrappers.TransformReward(Walk(), lambda reward: reward[:1])

    assert losses(Control(single)) == {"loss": -5}
    game = Control(single, training_reward=lambda reward, _, action, info: (reward, -action[0]))
    assert losses(game) == {"loss": -3, "loss_0": -5, "loss_1": 2}


def test_an_episode_that_breaks_down_has_no_components():
    game = Control(Walk, training_reward=lambda r, *_: r if r[1] else [np.nan, 1])
    scores = game.scorer(STEADY, [1]).scores(np.array([[0.5], [0.0]]))
    np.testing.assert_equal([scores.losses, scores.measures["loss_1"]], [[-3, np.inf], [2, np.nan]])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"measures": lambda episode: {"loss_1": 0.0}}, "'loss_1', which names a component"),
        ({"training_reward": lambda r, *_: [1] * (2 + int(r[0] > 1))}, "2 components at one .* 3"),
        ({"training_reward": lambda r, *_: [1, [2, 3]]}, "one number or a vector of numbers"),
    ],
)
def test_components_that_make_no_sense_are_refused(options, words):
    with pytest.raises(InputError, match=words):
        losses(Control(Walk, **options))


def test_a_number_among_vectors_is_refused():
    def sparse():
        return gymnasium.wrappers.TransformReward(Walk(), lambda r: r if r[0] > 1 else 0.0)

    with pytest.raises(InputError, match="same length at every step"):
        losses(Control(sparse, measures=lambda episode: {"x": 0.0}))


def test_a_simulation_says_how_to_report_several_objectives():
    with pytest.raises(InputError, match=r"running sum to the state.*measures"):
        Simulation(lambda rng: (0.0,), lambda state, a: (state, (1.0, a), False), actions=2)


@pytest.mark.slow
def test_workers_give_the_same_components():
    def run(**options):
        return evolve("ga", Network([1, 1]), Control(Walk, **options), 200, seed=0).measures

    alone = run()
    assert alone["loss"] == pytest.approx(alone["loss_0"] + alone["loss_1"])
    with ThreadPoolExecutor(2) as threads:
        assert run(n_jobs=2) == run(executor=threads) == alone


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*precision lowered")
@pytest.mark.parametrize("name", ["deep-sea-treasure-v0", "mo-mountaincar-v0"])
def test_mo_gymnasium_gives_the_returns_that_are_added_by_hand(name):
    by_id = Control(f"mo_gymnasium:{name}", episodes=2)
    import mo_gymnasium

    network = Network([by_id.inputs, by_id.outputs]).initialized(1)
    policy, env, total = by_id.policy(network), mo_gymnasium.make(name), 0.0
    for seed in by_id.episode_seeds:
        observation, ends = env.reset(seed=seed)[0], []
        while not any(ends):
            observation, reward, *ends, _ = env.step(policy(observation))
            total += reward.astype(float)
    expected = {"loss": -total.sum() / 2} | {f"loss_{k}": -x / 2 for k, x in enumerate(total)}
    assert len(expected) == 1 + env.unwrapped.reward_dim
    for game in by_id, Control(lambda: mo_gymnasium.make(name), episodes=2):
        assert losses(game, network) == pytest.approx(expected)
