"""Modules in studies."""

import runpy

import pytest
import torch
from torch import nn

import hub
import worlds
import zoo
from neuroevo import Classification, Control
from neuroevo.torch import TextReward, TorchNetwork
from neuroevo_experiments import Setting, Study, StudyResults


def images(seed):
    module, X = zoo.made("frozen convolution", seed)
    problem = Classification(X, zoo.LABELS, "log_loss")
    return Setting(TorchNetwork(module), problem, lambda best: -best.module()[-1].bias.norm())


def test_a_study_gives_the_same_runs_in_workers_and_its_modules_back(tmp_path):
    strategies = {"whole": "pgpe", "by layer": "gilt-pso"}
    study = Study(seeds=2, budget=150, task=[{"problem": images}], strategy=strategies)
    here, there = study.run(isolate=False), study.run(tmp_path, jobs=2)
    assert here.runs["train_loss"].tolist() == there.runs["train_loss"].tolist()
    assert set(there.runs["topology"]) == {"Sequential 52-51"}
    best = there.networks["images", "by layer", 1]
    loss = zoo.cross_entropy(best.module(), zoo.made("frozen convolution", 1)[1])
    assert loss == pytest.approx(there.runs["train_loss"].iloc[-1], rel=1e-5)
    stored = StudyResults.load(tmp_path).networks["images", "by layer", 1]
    assert stored.weights.tolist() == best.weights.tolist()
    assert "by layer" in (tmp_path / "report.html").read_text(encoding="utf-8")


def writing(seed):
    problem = TextReward(
        hub.tokenizer(), hub.TEXTS, lambda _, text: text.count("a"), max_new_tokens=2
    )
    network = TorchNetwork(hub.writer(), only="h.2")
    return Setting(network, problem, lambda best: problem.score(best, hub.TEXTS[:3]))


def test_a_study_compares_strategies_on_a_reward_for_text(tmp_path):
    strategies = {
        "whole": "low-rank-es",
        "by layer": {"kind": "layered", "optimizer": "low-rank-es"},
    }
    study = Study(seeds=1, budget=100, task=[{"problem": writing}], strategy=strategies)
    results = study.run(tmp_path, isolate=False)
    best = results.networks["writing", "by layer", 0].module()
    texts = hub.completions(best, hub.tokenizer(), hub.TEXTS, 2)
    assert results.runs["train_loss"].iloc[-1] == pytest.approx(
        -"".join(texts).count("a") / hub.ROWS
    )
    assert study.run(tmp_path, isolate=False).runs["seconds"].equals(results.runs["seconds"])


_SCRIPT = """
import torch
from torch import nn
from neuroevo import Regression
from neuroevo.torch import TorchNetwork
from neuroevo_experiments import Setting, Study

class Doubled(nn.Module):
    def forward(self, x):
        return 2 * x

torch.manual_seed(0)
BODY = nn.Sequential(nn.Linear(1, 3).requires_grad_(False), Doubled(), nn.Linear(3, 1))
KEPT = {kept}

def task(seed):
    network = KEPT if isinstance(KEPT, TorchNetwork) else TorchNetwork(KEPT)
    return Setting(network, Regression([[0.0], [1.0]], [1.0, 2.0]))

study = Study(seeds=1, budget=30, task=[dict(problem=task)], strategy=dict(a="pso"))
study.run("out", isolate=False)
"""


@pytest.mark.parametrize("kept", ["BODY", "TorchNetwork(BODY)"])
def test_a_run_is_redone_when_a_module_that_it_refers_to_changes(kept, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(text):
        (tmp_path / "mine.py").write_text(text)
        runpy.run_path("mine.py", run_name="__main__")
        return {x: x.stat().st_mtime_ns for x in (tmp_path / "out/runs").iterdir()}

    text = _SCRIPT.format(kept=kept)
    seen = [run(text), run(f"# A comment.\n{text}")]
    assert seen[0] == seen[1]
    for old, new in (("2 * x", "3 * x"), ("grad_(False)", "grad_(True)")):
        seen.append(run(text := text.replace(old, new)))
        assert seen[-1] != seen[-2]


def test_a_module_keeps_its_observation_statistics_and_plays_as_it_was_scored():
    def pendulum(seed):
        game = Control("Pendulum-v1", normalize=True, max_steps=8)
        network = TorchNetwork(nn.Linear(3, 1)).initialized(seed)
        return Setting(network, game, lambda found: game.score(found, 2))

    study = Study(seeds=1, budget=45, task=[{"problem": pendulum}], strategy={"a": "pso"})
    results = study.run(isolate=False)
    (found,) = results.networks.values()
    assert Control("Pendulum-v1", max_steps=8).score(found, 2) == results.runs["test_score"][0]


def swinging(seed):
    torch.manual_seed(seed)
    game = Control("Pendulum-v1", normalize=True, max_steps=8)
    module = zoo.Around(lambda x, layer: 2 * layer(x).tanh(), nn.Linear(3, 1))
    return Setting(TorchNetwork(module), game, lambda found: game.score(found, 2))


def test_the_module_of_a_reused_run_earns_its_stored_score_in_plain_pytorch(tmp_path):
    study = Study(seeds=1, budget=70, task=[{"problem": swinging}], strategy={"a": "ars"})
    study.run(tmp_path, isolate=False)
    results = study.run(tmp_path, isolate=False)
    (found,) = results.networks.values()
    plain = zoo.Plain(found.module(), lambda torque: torque.float().numpy())
    earned = worlds.mean_return(swinging(0).problem.environment(), plain, 2)
    assert found.scaling.count > 8
    assert earned == pytest.approx(results.runs["test_score"][0], rel=1e-5)
