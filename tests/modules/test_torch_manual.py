"""The manual's pages, and the examples."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import transformers as hf
from sklearn.metrics import average_precision_score

import neuroevo.torch
from hub import completions, pretrained
from neuroevo_experiments import Study
from test_api_reference import GROUPS, gaps

ROOT = Path(__file__).parents[2]
GPT2, MINILM = "distilbert/distilgpt2", "sentence-transformers/all-MiniLM-L6-v2"


def names_after_running(page):
    text, names = (ROOT / "docs" / page).read_text(encoding="utf-8"), {"__name__": "example"}
    for code in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(code, names)
    return names


def test_the_pages_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert names_after_running("torch.md")["accuracy"] > 0.5


def test_the_page_on_large_models_saves_a_model_that_has_learned(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pretrained(hf.AutoModel, MINILM)
    stock, words = pretrained(hf.AutoModelForCausalLM, GPT2)
    names = names_after_running("large-models.md")
    saved = hf.AutoModelForCausalLM.from_pretrained("tuned")
    before, after = (completions(x, words, names["prompts"], 1).count(" a") for x in (stock, saved))
    assert after > before


def test_the_encoder_of_the_example_ranks_unseen_words_better():
    pretrained(hf.AutoModel, MINILM)
    example = runpy.run_path(ROOT / "experiments/examples/torch_ranking.py")
    wanted, cosines = example["rankings"](0, budget=700)
    before, after = (average_precision_score(wanted, x) for x in cosines.values())
    assert after > before + 0.02


def test_the_language_model_of_the_example_learns_to_name_someone(monkeypatch):
    pretrained(hf.AutoModelForCausalLM, GPT2)
    monkeypatch.syspath_prepend(ROOT / "experiments/examples")
    example = runpy.run_path(ROOT / "experiments/examples/torch_reward.py")
    _, (before, after) = example["tuned"](1002, budget=800)
    assert after > before + 0.1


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


def test_every_argument_is_described():
    groups = [group for group in GROUPS if group.module == "neuroevo.torch"]
    assert sorted(x for group in groups for x in group.names) == sorted(neuroevo.torch.__all__)
    assert [gaps(group) for group in groups] == [{}] * len(groups)
