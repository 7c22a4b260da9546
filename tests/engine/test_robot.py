"""A user's own MuJoCo model."""

import functools
import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from neuroevo import InputError, Network, Recurrent, Robot, evolve
from neuroevo_experiments import Setting, Study
from neuroevo_strategies import ARS

pytestmark = pytest.mark.physics

ARM = """
<mujoco model="arm">
  <option timestep="0.005"/>
  <worldbody>
    <light pos="0 -1 2"/>
    <body name="goal" mocap="true"><geom size="0.05" contype="0" rgba="1 0 0 1"/></body>
    <body name="upper">
      <joint name="shoulder" axis="0 1 0" damping="0.1"/>
      <geom type="capsule" fromto="0 0 0 0 0 -0.3" size="0.03" conaffinity="0"/>
      <body name="lower" pos="0 0 -0.3">
        <joint name="elbow" axis="0 1 0" damping="0.1"/>
        <geom type="capsule" fromto="0 0 0 0 0 -0.3" size="0.03" conaffinity="0"/>
        <site name="tip" pos="0 0 -0.3"/>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor joint="shoulder" ctrlrange="-3 3"/><motor joint="elbow" ctrlrange="-1 1"/>
  </actuator>
  <sensor><velocimeter name="speed" site="tip"/></sensor>
  <keyframe><key qpos="0.3 -0.2"/></keyframe>
</mujoco>"""
FAULTS = {}


@pytest.fixture(autouse=True)
def _away_from_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo may write a log.


def nearness(data):
    if data.mocap_pos[0, 0] > 9:
        raise ValueError("The goal is out of reach.")
    gap = data.site("tip").xpos - data.mocap_pos[0]
    return -np.sum(gap**2) - 0.01 * data.ctrl[1] ** 2 + 0.1 * data.time


def senses(data):
    return data.joint("elbow").qpos, data.qvel[0], data.sensor("speed").data, data.mocap_pos


def is_bent(data):
    return abs(data.qpos[1]) > 1.0


def place_goal(data, rng):
    data.mocap_pos[0] = rng.uniform(-0.5, 0.5, 3)
    data.mocap_pos[0] += FAULTS.get("shift", 0)
    data.model.opt.integrator = FAULTS.get("integrator", 0)


def last_angle(data):
    return {"angle": data.qpos[0]}


@functools.cache
def arm():
    own = {"observe": senses, "done": is_bent, "reset": place_goal, "start_noise": 0.1}
    own |= {"frame_skip": 3, "max_steps": 30, "measures": last_angle}
    return Robot(ARM, nearness, **own)


def plain(model=ARM, reward=lambda data: data.qpos[0], **options):
    return Robot(model, reward, **{"max_steps": 10, "compiled": False} | options)


def in_a_plain_loop(matrix, seed):
    """Play a linear policy in the arm with MuJoCo alone, and give the return and the last angle."""
    import mujoco

    model = mujoco.MjModel.from_xml_string(ARM)
    data, rng, total = mujoco.MjData(model), np.random.default_rng(seed), 0
    data.qpos, data.qvel = rng.uniform(-0.1, 0.1, (2, 2)) + np.array([[0.3, -0.2], [0, 0]])
    data.mocap_pos = goal = rng.uniform(-0.5, 0.5, 3)
    mujoco.mj_forward(model, data)
    for step in range(1, 31):
        seen = [data.qpos[1], data.qvel[0], *data.sensordata, *goal, 1]
        data.ctrl = np.float32(np.tanh(matrix @ seen) * [3, 1])
        mujoco.mj_step(model, data, 3)
        total += 0.0015 * step - 0.01 * data.ctrl[1] ** 2 - np.sum((data.site_xpos[0] - goal) ** 2)
        if abs(data.qpos[1]) > 1:
            break
    return total, data.qpos[0], step


def test_search_and_score_agree_with_a_plain_mujoco_loop():
    robot, lengths = arm(), set()
    for seed in range(6):
        network = Network([8, 2], weights=np.random.default_rng(seed).normal(0, 0.1 * seed, 18))
        sample, matrix = robot.sample(np.random.default_rng(seed)), network.matrices()[0]
        total, angle, length = in_a_plain_loop(matrix, sample.episode_seeds[0])
        found = sample.measures_of(robot.prepare(network))
        assert (-found["loss"], found["angle"]) == pytest.approx((total, angle), rel=1e-5)
        assert robot.score(network, 1) == pytest.approx(in_a_plain_loop(matrix, 0)[0], rel=1e-5)
        lengths.add(length)
    assert robot.is_compiled
    assert min(lengths) < max(lengths) == 30


def test_threads_a_worker_and_a_resumed_run_give_the_same_bits():
    def outcome(robot, **options):
        strategy = ARS(6, final_sigma=0.2, final_rate=0.1)
        result = evolve(strategy, Recurrent([8, 2, 2]), robot, 45, 0, **options)
        return result.network, result.loss, result.measures, result.counts["steps"], result.message

    expected, other = outcome(arm()), pickle.loads(pickle.dumps(arm()))
    for workers in ((3,), (1, None, 60)):
        other.set_workers(*workers)
        assert outcome(other) == expected
    outcome(arm(), checkpoint="run.npz", callbacks=[lambda x: x.evaluations > 10])
    assert outcome(arm(), checkpoint="run.npz") == expected


def test_the_defaults_show_the_whole_state_and_start_near_the_keyframe():
    env = plain().environment()
    first, data = env.reset(seed=0)[0], env.unwrapped.data
    assert first.tolist() == [*data.qpos, *data.qvel, *data.sensordata, 0, 0, 0]
    assert 0 < np.abs(first[:4] - [0.3, -0.2, 0, 0]).max() <= 0.01
    ends = [env.step([0, 0])[2:4] for _ in range(10)]
    assert (ends, data.time) == ([(False, False)] * 9 + [(False, True)], pytest.approx(0.2))


def test_an_actuator_without_a_range_takes_any_control():
    robot = plain(ARM.replace('ctrlrange="-3 3"', ""))
    weights = np.tile([0] * 10 + [7], 2)
    assert robot.action(Network([10, 2], weights=weights), np.zeros(10)).tolist() == [7, 1]


def test_a_checkpoint_knows_a_model_by_its_content_and_not_by_its_path():
    def run(name, text):
        Path(name).write_text(text)
        return evolve("ars", Network([10, 2]), plain(name), 30, 0, checkpoint="run.npz").network

    assert run("a.xml", ARM) == run("b.xml", ARM)
    with pytest.raises(InputError, match="problem"):
        run("a.xml", ARM.replace('damping="0.1"', 'damping="0.2"'))


def test_a_diverged_candidate_loses_and_does_not_gain_by_its_short_episode():
    wild = ARM.replace('ctrlrange="-3 3"', 'ctrlrange="-3 3" gear="1e15"')
    for compiled in (True, False):
        robot = plain(wild, lambda data: -1.0, compiled=compiled)
        network = robot.prepare(Network([10, 2]).initialized(0))
        still_and_wild = np.outer([0, 1], network.weights)
        scores = robot.block_scorer(network, np.arange(22)).scores(still_and_wild)
        assert (scores.losses.tolist(), scores.work["steps"]) == ([10, np.inf], 10 + 1)


def test_errors_of_the_reward_and_of_mujoco_are_raised_as_in_python(monkeypatch):
    import mujoco

    robot = arm()
    monkeypatch.setitem(FAULTS, "shift", 10)
    with pytest.raises(ValueError, match="out of reach"):
        evolve("ars", Network([8, 2]), robot, 30, 0)
    monkeypatch.setitem(FAULTS, "integrator", 99)
    with pytest.raises(mujoco.FatalError, match="integrator"):
        evolve("ars", Network([8, 2]), robot, 30, 0)


def test_a_difference_that_only_a_trained_network_meets_is_reported():
    def reward(data):
        return data.qpos[0] + (10 ** -len(data.qpos) if data.qpos[0] > 0.6 else 0)

    robot, pushing = plain(ARM, reward, compiled=True, max_steps=25), [0] * 10 + [9] + [0] * 11
    assert robot.audit_result(Network([10, 2], weights=np.zeros(22))) == ""
    assert "other numbers than Python" in robot.audit_result(Network([10, 2], weights=pushing))


def heavier(data, rng):
    data.model.body_mass[2] *= 1.1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "missing.xml"}, "no file 'missing.xml'"),
        ({"model": "<mujoco><leg/></mujoco>"}, "Element 'leg', line 1"),
        ({"model": "<mujoco/>"}, "no actuators"),
        ({"reward": lambda data, action: 0}, r"reward\(data\)"),
        ({"reward": lambda data: data.qpos}, "reward must return one number"),
        ({"observe": lambda data: None}, "observe must return a tuple"),
        ({"reward": lambda data: np.random.rand()}, "Draw only in reset"),
        ({"reset": heavier}, "anew in every reset"),
        ({"reward": lambda data: len(data.efc_force), "compiled": True}, "'efc_force'.*test_robot"),
        ({"reward": lambda data: 10 ** -len(data.qpos), "compiled": True}, "has 0 and not 0.01"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(options, message):
    with pytest.raises(InputError, match=message):
        plain(**options)


def test_a_study_compares_strategies_on_it():
    robot = arm()
    task = {"problem": lambda seed: Setting(Network([8, 2]), robot)}
    study = Study(
        seeds=1, budget=40, metric="angle", task=[task], strategy={"ARS": "ars", "PGPE": "pgpe"}
    )
    assert np.isfinite(study.run(isolate=False).finished["angle"]).tolist() == [True, True]


def test_the_command_line_films_it():
    made = f"Robot({ARM!r}, lambda data: 0, max_steps=9, compiled=False)"
    Path("mine.py").write_text(f"from neuroevo import Robot\narm = {made}")
    plain().policy(Network([10, 2]).initialized(0)).save("p.npz")
    command = [sys.executable, "-m", "neuroevo_experiments", "play", "p.npz", "--env", "mine:arm"]
    subprocess.run(
        [*command, "--gif", "p.gif"], env={**os.environ, "MUJOCO_GL": "osmesa"}, check=True
    )
    with Image.open("p.gif") as film:
        assert (film.n_frames > 1, np.array(film.convert("L")).std() > 5) == (True, True)


def test_the_manuals_examples_run():
    text = (Path(__file__).parents[2] / "docs/mujoco.md").read_text(encoding="utf-8")
    names = {"__name__": "example"}
    for code in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(code, names)
    assert names["game"].is_compiled
    assert names["arm"].is_compiled
