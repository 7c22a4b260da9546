"""Gymnasium's MuJoCo tasks, stepped from compiled code."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neuroevo import Control, Network, Recurrent, evolve
from neuroevo.problems.control.environments import Environments
from neuroevo.problems.control.locomotion import LocomotionTask
from neuroevo_experiments._cli import main
from neuroevo_strategies import ARS, NEAT

pytestmark = pytest.mark.physics

WHOLE = {"exclude_current_positions_from_observation": False}
TASKS = [
    *((f"{name}-v5", {}) for name in ("Swimmer", "Hopper", "HalfCheetah", "Walker2d", "Ant")),
    ("Swimmer-v5", {"forward_reward_weight": -2, "frame_skip": 2, **WHOLE}),
    ("Hopper-v5", {"healthy_reward": 0.3, "healthy_state_range": (-4, 4)}),
    ("Hopper-v5", {"terminate_when_unhealthy": False, "healthy_angle_range": [-1, 0.1]}),
    ("HalfCheetah-v5", {"ctrl_cost_weight": np.float64(0.3), "reset_noise_scale": 0.3}),
    ("Walker2d-v5", {"healthy_z_range": (1.1, 2), "xml_file": "walker2d.xml", **WHOLE}),
    ("Ant-v5", {"include_cfrc_ext_in_observation": False, "healthy_z_range": (0.4, 0.9)}),
    ("Ant-v5", {"main_body": "aux_1", "contact_force_range": (-3, 20), **WHOLE}),
]


@pytest.fixture(autouse=True)
def _away_from_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo may write a log.


def hopper(**options):
    training = {"training_options": {"healthy_reward": 0}, "max_steps": 20, "episodes": 2}
    return Control("Hopper-v5", normalize=True, **training | options)


def outcome(game, strategy=None, network=None):
    game.final_evaluations = 1
    result = evolve(strategy or ARS(6), network or Network([11, 3]), game, 30, 0)
    return result.network, result.loss, result.counts, result.history["loss"].tolist()


@pytest.mark.parametrize(("name", "options"), TASKS)
def test_each_step_has_gymnasiums_own_observation_reward_and_ending(name, options):
    from neuroevo.problems.control._mujoco.wiring import Wired

    rules = LocomotionTask(Environments(name, options, None)).rules
    env, wired = gymnasium.make(name, **options), Wired(gymnasium.make(name, **options), rules)

    @settings(max_examples=4)
    @given(st.integers(0, 2**31))
    def agrees(seed):
        env.reset(seed=seed)
        wired.begin(0, seed)
        shape = 100, *env.action_space.shape
        for action in np.random.default_rng(seed).uniform(-1, 1, shape).astype(np.float32):
            observation, reward, has_ended, _, _ = env.step(action)
            assert wired.stepped(action).tolist() == [*observation, reward, has_ended]
            if has_ended:
                break

    agrees()


@pytest.mark.parametrize(
    ("strategy", "network"),
    [(ARS(6), Network([11, 4, 3])), (ARS(6), Recurrent([11, 2, 3])), (NEAT(8), Network([11, 3]))],
)
def test_threads_and_executors_give_the_bits_of_a_search_in_gymnasium(strategy, network):
    expected = outcome(hopper(compiled=False), strategy, network)
    with ThreadPoolExecutor(2) as executor:
        for options in ({}, {"n_jobs": 3}, {"executor": executor}, {"retries": 1}):
            assert outcome(hopper(**options), strategy, network) == expected


def test_a_pickled_task_with_a_timeout_gives_the_same_bits_from_another_process():
    assert outcome(pickle.loads(pickle.dumps(hopper(timeout=60)))) == outcome(hopper())


def test_the_search_goes_to_the_executor_and_only_the_report_to_gymnasiums_step(monkeypatch):
    from gymnasium.envs.mujoco.hopper_v5 import HopperEnv

    class Counting(ThreadPoolExecutor):
        def submit(self, *arguments):
            calls.append(None)
            return super().submit(*arguments)

    calls, steps, step = [], [], HopperEnv.step
    with Counting(1) as executor:
        game = hopper(env_options={"reset_noise_scale": 0.01}, max_steps=5, executor=executor)
        assert game.is_compiled
        monkeypatch.setattr(HopperEnv, "step", lambda *x: steps.append(None) or step(*x))
        counts = outcome(game)[2]
    assert (len(steps), len(calls)) == (2 * 5, counts["episodes"] / 2)


def test_what_compiled_steps_cannot_reproduce_is_searched_in_gymnasium(monkeypatch):
    from gymnasium.envs.mujoco.hopper_v5 import HopperEnv

    from neuroevo.problems.control._mujoco import wiring

    expected = outcome(hopper())
    assert not hopper(training_reward=lambda reward, *_: reward).is_compiled
    assert not hopper(measures=lambda episode: {}).is_compiled
    assert not Control("Reacher-v5").is_compiled
    with monkeypatch.context() as later_gymnasium:
        later_gymnasium.setattr(HopperEnv, "control_cost", lambda self, action: 0.5)
        assert not hopper().is_compiled
    monkeypatch.setattr(wiring, "_address", lambda struct: None)
    assert (hopper().is_compiled, outcome(hopper())) == (False, expected)


def test_an_episode_ends_and_loses_where_mujoco_resets_a_diverged_state(tmp_path):
    text = Path(gymnasium.make("Swimmer-v5").unwrapped.fullpath).read_text()
    (tmp_path / "wild.xml").write_text(text.replace('gear="150.0"', 'gear="1e15"'))
    game = Control("Swimmer-v5", env_options={"xml_file": str(tmp_path / "wild.xml")}, max_steps=9)
    network = game.prepare(Network([8, 2]).initialized(0))
    still_and_wild = np.outer([0, 1], network.weights)
    scores = game.block_scorer(network, np.arange(18)).scores(still_and_wild)
    assert (np.isfinite(scores.losses).tolist(), scores.work["steps"]) == ([True, False], 9 + 1)


def test_mujocos_own_timers_run_again_after_a_search():
    import mujoco

    def is_timed():
        data.timer.duration[:] = 0
        mujoco.mj_step(data.model, data)
        return data.timer.duration.any()

    data = gymnasium.make("Hopper-v5").unwrapped.data
    before = is_timed()
    outcome(hopper(n_jobs=2))
    assert is_timed() == before


def test_train_does_not_claim_that_mujoco_ignores_the_workers(tmp_path, capsys):
    flags = "--hidden 0 --total-steps 100 --max-steps 10 --retries 1"
    assert main(["train", "--env", "Hopper-v5", *flags.split(), "--out", str(tmp_path)]) == 0
    assert "Only the final scores" not in capsys.readouterr().err
