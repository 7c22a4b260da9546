"""Studies and commands whose limit is a simulator's steps."""

import json
import re

import numpy as np
import pytest

from neuroevo import Fitness, InputError, Network, evolve
from neuroevo_experiments import Setting, Study, StudyResults
from neuroevo_experiments._cli import main
from neuroevo_strategies import PSO


def walk(seed):
    """Better networks take more steps, as they do on a task that ends with a fall."""

    def fitness(network):
        loss = np.square(network.weights - 1).sum()
        return {"loss": loss, "steps": 1 + int(10 / (1 + loss))}

    return Setting(Network([1, 1]), Fitness(fitness))


class Brief(PSO):
    default_budget = 30


def run(*tasks, out=None, strategy=None, **keys):
    tasks = [{"problem": walk, "name": f"t{k}", **own} for k, own in enumerate(tasks)]
    study = Study(**{"seeds": 1, **keys}, task=tasks, strategy=strategy or {"a": Brief()})
    return study.run(out, isolate=False)


@pytest.mark.slow
def test_a_run_is_that_of_evolve_and_no_default_budget_ends_it():
    (row,) = run({"total_steps": 2000}).runs.itertuples()
    setting = walk(0)
    alone = evolve(Brief(), setting.network, setting.problem, seed=0, total_steps=2000)
    assert (row.evaluations, row.train_loss) == (alone.evaluations, alone.loss)
    assert 2000 <= row.steps == alone.counts["steps"] < 2000 + 15 * 11


@pytest.mark.slow
def test_a_task_with_a_limit_of_its_own_takes_none_from_the_study():
    tasks = {}, {"total_steps": 900}, {"budget": 150}, {"budget": 45, "total_steps": 900}
    runs = run(*tasks, budget=60, total_steps=1).runs
    assert runs["evaluations"][[0, 2, 3]].tolist() == [15, 150, 45]
    assert runs["steps"][1] >= 900
    assert run({}, budget=60, total_steps=10**6).runs["evaluations"][0] == 60


@pytest.mark.slow
@pytest.mark.usefixtures("without_report")
def test_other_total_steps_are_other_runs(tmp_path):
    for steps in (200, 400, 200):
        run({"total_steps": steps}, out=tmp_path)
    assert len(list(tmp_path.glob("runs/*.npz"))) == 2


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"task": [{"data": "iris", "total_steps": 5}]}, "no meaning for a task with data"),
        ({"task": [{"data": "iris"}], "total_steps": 5}, "Give that task a budget of its own"),
        ({"task": [{"problem": walk, "total_steps": 0}]}, r"task\[1\].total_steps"),
    ],
)
def test_total_steps_that_cannot_work_are_refused(keys, words):
    with pytest.raises(InputError, match=words):
        Study(**keys, strategy={"a": "pso"})


@pytest.mark.slow
def test_the_work_to_a_target_is_counted_in_steps_in_tuning_tables_and_figures(tmp_path):
    strategies = {"a": {"kind": "pso", "tune": {"population": [5, 10]}}, "b": "ga"}
    task = {"total_steps": 1500, "target_loss": 1e-3}
    run(task, out=tmp_path, strategy=strategies, seeds=4, tune_runs=4)
    results = StudyResults.load(tmp_path)
    assert set(results.tuning["metric"]) == {"steps"}
    for label, own in results.runs.groupby("strategy"):
        wins = own["solved"].sum()
        expected = own["steps"].sum() / wins if wins else np.inf
        assert results.targets["ert"]["t0", label] == pytest.approx(expected)
        assert results.summary()["steps"]["t0", label] == own["steps"].median()
    page = (tmp_path / "report.html").read_text()
    assert re.findall(r"(?:Loss|loss|solved) against (\w+)", page)[:2] == ["steps", "steps"]
    assert "steps to the target" in page
    assert "evaluations to the target" not in page
    assert not results.omissions


@pytest.mark.slow
def test_train_stops_at_its_steps_or_its_target_return_and_logs(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("neuroevo_experiments._cli.outputs.figure_files", lambda *_: {})

    def train(flags, status=0):
        line = f"train --env CartPole-v1 --hidden 0 --max-steps 30 --json --force {flags} --out"
        assert main([*line.split(), str(tmp_path)]) == status
        return capsys.readouterr().err if status else json.loads(capsys.readouterr().out)

    short = train(f"--total-steps 20000 --target-return 31 --tensorboard {tmp_path}/log")
    assert (short["status"], short["reached_target_return"]) == ("steps", False)
    assert 20_000 <= short["steps"] < 40_000
    assert len(list(tmp_path.glob("log/events.out.tfevents.*"))) == 1
    reached = train("--total-steps 10000000 --target-return 25")
    assert (reached["status"], reached["reached_target_return"]) == ("target", True)
    assert reached["test_score"] > 25
    assert "--total-steps must be" in train("--total-steps 0", status=2)
    assert "--target-return must be" in train("--target-return nan", status=2)
