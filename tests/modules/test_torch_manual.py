"""The manual's page, and the two examples."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import neuroevo.torch
from neuroevo_experiments import Study

ROOT = Path(__file__).parents[2]


def test_the_pages_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, names = (ROOT / "docs/torch.md").read_text(encoding="utf-8"), {"__name__": "example"}
    for code in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(code, names)
    assert names["accuracy"] > 0.5


def test_the_reference_lists_the_public_names():
    text = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    assert [name for name in neuroevo.torch.__all__ if f"`{name}`" not in text] == []


def test_the_cnn_of_the_example_learns_both_ways():
    settings = runpy.run_path(ROOT / "experiments/examples/torch_digits.py")["settings"]
    runs = Study(seeds=1, budget=6000, **settings).run(isolate=False).runs
    assert runs["strategy"].tolist() == ["whole", "by layer"]
    assert runs["test_score"].min() > 0.4


def test_the_evolved_last_layer_of_the_example_has_the_better_f1():
    scores = runpy.run_path(ROOT / "experiments/examples/torch_last_layer.py")["f1_scores"](0)
    assert scores["cross entropy, then evolved"] > scores["cross entropy"]


def test_nothing_else_imports_pytorch():
    script = """
import sys
import neuroevo, neuroevo.estimators, neuroevo_experiments
neuroevo_experiments.Study
neuroevo.evolve("pso", neuroevo.Network([1, 1]), neuroevo.Regression([[0.0]], [1.0]), 30)
sys.exit("torch" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
