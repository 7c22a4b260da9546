import copy
import json
import pickle
import runpy
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from gymnasium import spaces

import oracle
from gcc import built
from kinds import Waves
from neuroevo import Control, DoublePole, InputError, Network, Recurrent, Scaling, evolve, load
from worlds import Echo, played

NASTY = '*/ #error "\\\n??/ """ é coding: rot13 \\'
MIXED = spaces.Dict(
    {
        NASTY: spaces.MultiDiscrete([2, 3], start=[4, -1]),
        "b": spaces.Box(-3, 5, (2,), np.int16),
        "c": spaces.MultiBinary(1),
        "d": spaces.Box(-1, 7, (1,), float),
    }
)
GAMES = {
    "numbers": lambda: Control("Pendulum-v1"),
    "choice": lambda: Control("Acrobot-v1", max_steps=100),
    "mixed": lambda: Control(lambda: Echo(MIXED, spaces.Tuple([spaces.Discrete(3)] * 2), 40)),
    "pole": lambda: DoublePole(velocities=False),
}


def components(value):
    if isinstance(value, dict):
        return np.concatenate([components(part) for part in value.values()])
    return np.ravel(value).astype(float)


@pytest.mark.parametrize("kind", ["layers", "elman", "softmax graph"])
@pytest.mark.parametrize("name", GAMES)
def test_the_file_and_every_export_act_alike_over_a_whole_episode(name, kind, tmp_path):
    game, rng = GAMES[name](), np.random.default_rng(1)
    sizes, output = [game.inputs, 4, game.outputs], "softmax" if game.outputs > 1 else "logistic"
    network = {
        "layers": Network(sizes, "relu", bias=False),
        "elman": Recurrent(sizes),
        "softmax graph": oracle.random_graph(rng, game.inputs, game.outputs, output),
    }[kind].initialized(0)
    policy = game.policy(network.replace(scaling=Scaling(*rng.random((2, game.inputs)) / 4)))
    _, seen, actions = played(env := game.environment(), policy, 0)
    policy.save(tmp_path / "p.npz")
    loaded = load(tmp_path / "p.npz")
    assert repr(played(env, loaded, 0)[2]) == repr(actions)
    for format in ("c", "onnx", "python"):
        loaded.export(tmp_path / f"p.{format}", format)
    onnx.checker.check_model(str(tmp_path / "p.onnx"), full_check=True)
    c, python = built(tmp_path / "p.c"), runpy.run_path(tmp_path / "p.python")
    session = onnxruntime.InferenceSession(str(tmp_path / "p.onnx"))
    in_python, in_c = python["new_memory"](), np.ones(20)
    in_onnx = [np.zeros((1, len(in_python)))] if in_python else []
    c.neuroevo_reset(in_c.ctypes)
    for observation, action in zip(seen, map(components, actions), strict=True):
        if name == "mixed":
            observation = spaces.flatten(env.observation_space, observation).astype(float)
        c.neuroevo_act(in_c.ctypes, observation.astype(float).ctypes, (from_c := 0 * action).ctypes)
        feed = dict(zip(["observation", "memory"], [observation[None], *in_onnx], strict=False))
        (from_onnx,), *in_onnx = session.run(None, feed)
        for found in (from_c, from_onnx, python["act"](observation, in_python)):
            np.testing.assert_allclose(found, action, 1e-6, 1e-6)


def test_a_copy_goes_on_from_the_same_memory_by_itself():
    policy = Control("Pendulum-v1").policy(Recurrent([3, 2, 1]).initialized(0))
    policy(np.ones(3))
    copies = [copy.deepcopy(policy), pickle.loads(pickle.dumps(policy)), policy]
    assert len({repr([x(np.full(3, k)) for k in range(3)]) for x in copies}) == 1


def test_the_compiled_step_and_the_plain_one_agree():
    game = GAMES["mixed"]()
    compiled = Network([game.inputs, 4, game.outputs], "tanh", init_scale=3).initialized(0)
    one, other = (
        played(game.environment(), game.policy(x), 0)[2]
        for x in (compiled, compiled.replace(activation=np.tanh))
    )
    np.testing.assert_allclose(list(map(components, one)), list(map(components, other)))


LOOP = """
import sys
sys.modules["gymnasium"] = None  # Loading needs none.
from neuroevo import load
policy = load(sys.argv[1])
del sys.modules["gymnasium"]
import gymnasium
env, total = gymnasium.make(policy.env), 0.0
for seed in range(5):
    observation, over = env.reset(seed=seed)[0], False
    policy.reset()
    while not over:
        observation, reward, ended, cut, _ = env.step(policy(observation))
        total, over = total + reward, ended or cut
print(total / 5)
"""


@pytest.mark.slow
def test_a_policy_earns_its_score_in_a_fresh_process(tmp_path):
    game = Control("Pendulum-v1", normalize=True)
    network = evolve("pgpe", Recurrent([3, 4, 1]), game, 2000, 0).network
    game.policy(network).save(tmp_path / "p.npz")
    printed = subprocess.check_output([sys.executable, "-c", LOOP, tmp_path / "p.npz"])
    assert float(printed) == pytest.approx(game.score(network, 5), rel=1e-12)


@pytest.mark.parametrize("network", [Waves(4, 2, 2), Network([4, 2, 2], np.sin)])
def test_what_takes_the_users_code_plays_but_is_neither_saved_nor_exported(network, tmp_path):
    policy = Control("CartPole-v1").policy(network.initialized(0))
    assert policy(np.zeros(4)) in (0, 1)
    with pytest.raises(InputError, match="be stored as data"):
        policy.save(tmp_path / "p.npz")
    with pytest.raises(InputError, match="be exported"):
        policy.export(tmp_path / "p.c", "c")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("observation", "words"),
    [
        ([1.0], "must have 4 values"),
        ((np.zeros(4), {}), "pass its first item"),
        ([0, np.nan, 0, 0], "not finite"),
    ],
)
def test_a_wrong_observation_is_explained_and_leaves_the_memory_alone(observation, words):
    game, network = Control("CartPole-v1"), Recurrent([4, 2, 2]).initialized(0)
    policy = game.policy(network)
    with pytest.raises(InputError, match=words):
        policy(observation)
    assert policy(np.ones(4)) == network(np.ones((1, 4))).argmax()
    with pytest.raises(InputError, match="has memory"):
        game.action(network, np.ones(4))


@pytest.mark.parametrize(
    "change",
    [
        {"actions": {"high": [10**12]}},
        {"actions": {"low": [0.5], "high": [1.5]}},
        {"actions": {"low": [], "high": [], "kind": "number", "shape": [2]}},
        {"actions": {"dtype": "object"}},
        {"observations": {"shape": [5]}},
        {"observations": {"kind": "tuple"}},
    ],
)
def test_a_damaged_policy_is_refused(change, tmp_path):
    Control("CartPole-v1").policy(Network([4, 2]).initialized(0)).save(path := tmp_path / "p.npz")
    with np.load(path) as archive:
        arrays, header = dict(archive), json.loads(archive["header"].tobytes())
    for name, fields in change.items():
        header["policy"][name].update(fields)
    np.savez(path, **{**arrays, "header": np.frombuffer(json.dumps(header).encode(), np.uint8)})
    with pytest.raises(InputError, match="damaged"):
        load(path)
