"""Real MuJoCo and Box2D."""

import os
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from PIL import Image

from gcc import built
from neuroevo import Control, InputError, Network, Recurrent, evolve, load
from neuroevo_strategies import ARS
from worlds import mean_return, played

pytestmark = pytest.mark.physics


@pytest.fixture(autouse=True)
def _away_from_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo may write a log.


def test_ars_teaches_the_swimmer_with_its_defaults():
    game = Control("Swimmer-v5", normalize=True, n_jobs=2)
    network = evolve("ars", Network([8, 2], bias=False), game, 400, 0).network
    assert game.score(network, 2) > 200


def test_ars_with_normalizing_is_the_papers_loop():
    directions, seeds = [], []

    def sample(size, genes, *, rng):
        directions.append(rng.normal(size=(size // 2, genes)))
        return np.vstack([directions[-1], -directions[-1]])

    class Noting(Control):
        def sample(self, rng):
            seeds.append((drawn := super().sample(rng)).episode_seeds[0])
            return drawn

    ars = ARS(sigma=0.03, final_sigma=0.03, learning_rate=0.01, final_rate=0.01)
    ars.register("sample", sample)
    linear = Network([11, 3], output="identity", bias=False)
    found = evolve(ars, linear, Noting("Hopper-v5", normalize=True), 3 * 17 + 10, 0).network
    env, matrix, seen, mean, deviation = gymnasium.make("Hopper-v5"), np.zeros((3, 11)), [], 0, 1

    def earned(policy, seed):
        observation, total, over = env.reset(seed=seed)[0], 0, False
        while not over:
            seen.append(observation)
            action = np.clip(policy @ ((observation - mean) / deviation), -1, 1)
            observation, reward, over, _, _ = env.step(action)
            total += reward
        return total

    for deltas, seed in zip(np.reshape(directions, (3, 8, 3, 11)), seeds, strict=False):
        returns = np.array([[earned(matrix + k * x, seed) for k in (0.03, -0.03)] for x in deltas])
        earned(matrix, seed)  # The centre is played too.
        top = np.argsort(-returns.max(axis=1))[:4]
        step = np.tensordot(returns[top, 0] - returns[top, 1], deltas[top], 1)
        matrix = matrix + 0.01 / (4 * returns[top].std()) * step
        mean, deviation = np.mean(seen, axis=0), np.std(seen, axis=0)
    np.testing.assert_allclose(found.matrices()[0][:, :-1], matrix, atol=1e-5)


def test_the_hopper_trains_without_its_bonus_on_any_workers_and_plays_from_a_file(tmp_path):
    options = {"normalize": True, "training_options": {"healthy_reward": 0}, "max_steps": 100}
    games = [Control("Hopper-v5", n_jobs=jobs, **options) for jobs in (1, 2)]
    one, two = (evolve("ars", Recurrent([11, 3, 3]), game, 120, 0) for game in games)
    assert (one.network, one.loss, one.counts) == (two.network, two.loss, two.counts)
    games[0].policy(one.network).save("p.npz")
    policy, env = load("p.npz"), gymnasium.make("Hopper-v5", max_episode_steps=100)
    assert games[0].score(one.network, 3) == mean_return(env, policy, 3) > -one.loss + 10
    policy.export(tmp_path / "p.c", "c")
    c, memory, from_c = built(tmp_path / "p.c"), np.zeros(3), np.zeros(3)
    for observation, action in zip(*played(env, policy, 0)[1:], strict=True):
        c.neuroevo_act(memory.ctypes, observation.ctypes, from_c.ctypes)
        np.testing.assert_allclose(from_c, action, atol=1e-7)


def test_the_hopper_under_gymnasiums_own_normalizing_is_refused():
    with pytest.raises(InputError, match="normalize=True"):
        Control(lambda: gymnasium.wrappers.NormalizeObservation(gymnasium.make("Hopper-v5")))


@pytest.mark.parametrize("continuous", [False, True])
def test_a_lander_that_is_used_again_plays_as_a_new_one(continuous):
    options = {"continuous": continuous}
    game = Control("LunarLander-v3", env_options=options, normalize=True)
    network = evolve("pgpe", Network([8, game.outputs]), game, 150, 0).network
    policy = game.policy(network)
    fresh = [played(gymnasium.make("LunarLander-v3", **options), policy, k)[0] for k in range(3)]
    assert game.score(network, 3) == pytest.approx(np.mean(fresh))


@pytest.mark.parametrize("name", ["Hopper-v5", "LunarLander-v3"])
def test_it_is_filmed_without_a_screen(name):
    game = Control(name, max_steps=12)
    game.policy(Network([game.inputs, game.outputs]).initialized(0)).save("p.npz")
    command = [sys.executable, "-m", "neuroevo_experiments", "play", "p.npz", "--gif", "p.gif"]
    subprocess.run(command, env={**os.environ, "MUJOCO_GL": "osmesa"}, check=True)
    with Image.open("p.gif") as film:
        assert (film.n_frames > 1, np.array(film.convert("L")).std() > 10) == (True, True)


def test_measures_read_the_position_and_the_costs_in_mujocos_infos():
    def travel(episode):
        cost = -sum(info["reward_ctrl"] for info in episode.infos)
        return {"x": episode.infos[-1]["x_position"], "cost": cost}

    game = Control("Hopper-v5", measures=travel)
    network, env = Network([11, 3]).initialized(0), game.environment()
    actions = played(env, game.policy(network), game.episode_seeds[0])[2]
    found = game.measures_of(network)
    assert found["x"] == env.unwrapped.data.qpos[0]
    assert found["cost"] == pytest.approx(1e-3 * np.square(actions).sum(), rel=1e-5)
