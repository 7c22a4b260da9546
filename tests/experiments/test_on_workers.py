"""Tasks and commands whose evaluations go to an executor, and may fail."""

import json
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from neuroevo import Fitness, Network, load
from neuroevo_experiments import Setting, Study, StudyResults
from neuroevo_experiments._cli import main

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("without_report")]

FRAIL = """
import gymnasium, numpy as np

class Frail(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Box(-1, 1, (1,))

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return np.ones(1, np.float32), {}

    def step(self, action):
        if int(1e5 * action[0]) % 5 == 1:
            raise RuntimeError("it fell")
        return np.ones(1, np.float32), float(action[0]), True, False, {}
"""


def loss(network):
    if int(1e5 * network.weights[0]) % 5 == 1:
        raise RuntimeError("it fell")
    return np.square(network.weights - 1).sum()


class Own(Fitness):
    pass


def given(seed, problem):
    return Setting(Network([1, 1]), problem)


def made(seed, executor=None):
    return Setting(Network([1, 1]), Fitness(loss, executor=executor, retries=0))


def run(out, function, **options):
    task = {"problem": function, "problem_options": options}
    study = Study(seeds=2, budget=60, task=[task], strategy={"a": "pso"})
    return study.run(out, isolate=False).runs


@pytest.mark.parametrize("kind", [Fitness, Own])
def test_a_problems_workers_make_no_run_stale_and_its_failures_are_kept(tmp_path, kind):
    first = run(tmp_path, given, problem=kind(loss, retries=0))
    counted = first["message"].str.extract(r"(\d+) of 60 evaluations failed")[0].fillna("0")
    assert first["failed_evaluations"].tolist() == counted.astype(int).tolist() != [0, 0]
    with ThreadPoolExecutor(2) as threads:
        assert run(tmp_path, given, problem=kind(loss, retries=2, executor=threads)).equals(first)
    assert StudyResults.load(tmp_path).runs.equals(first)


def test_an_executor_among_the_options_or_the_variables_makes_no_run_stale(tmp_path):
    def enclosing(executor):
        return lambda seed: made(seed, executor)

    first, second = run(tmp_path / "a", made), run(tmp_path / "b", enclosing(None))
    with ThreadPoolExecutor(2) as threads:
        assert run(tmp_path / "a", made, executor=threads).equals(first)
        assert run(tmp_path / "b", enclosing(threads)).equals(second)


@pytest.fixture
def train(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr("neuroevo_experiments._cli.outputs.figure_files", lambda *_: {})
    (tmp_path / "frail_env.py").write_text(FRAIL)

    def call(flags, status=0):
        assert main(f"train --hidden 0 --out run --force {flags}".split()) == status
        return capsys.readouterr()

    return call


def test_train_on_a_cluster_gives_the_policy_of_one_process(train, dask):
    flags = "--env CartPole-v1 --env-option sutton_barto_reward=true --max-steps 20 --budget 60"
    here, weights = json.loads(train(f"{flags} --json").out), load("run").network.weights
    assert json.loads(train(f"{flags} --json --scheduler {dask}").out) == here
    assert load("run").network.weights.tobytes() == weights.tobytes()


def test_train_counts_the_evaluations_that_fail(train):
    flags = "--env frail_env:Frail --strategy pso --budget 100 --retries 1"
    failed = json.loads(train(f"{flags} --json").out)["failed"]
    assert failed > 0
    assert f"evaluations ({failed} failed), " in train(flags).out


def test_train_refuses_a_scheduler_that_is_not_there(train, monkeypatch):
    monkeypatch.setattr("neuroevo_experiments._cli.train_policy._CONNECT_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as server:
        flags = f"--env CartPole-v1 --scheduler tcp://127.0.0.1:{server.getsockname()[1]}"
    assert "Cannot reach the Dask scheduler at tcp://127.0.0.1" in train(flags, status=2).err
    assert "either --jobs or --scheduler" in train(f"{flags} --jobs 2", status=2).err
