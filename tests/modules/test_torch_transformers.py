"""Hugging Face models as networks, against the same models in plain PyTorch."""

import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers as hf
from peft import PeftModel
from torch import nn

import hub
import zoo
from neuroevo import (
    Classification,
    InputError,
    Network,
    Regression,
    Run,
    Seeds,
    by_block,
    by_neuron,
    evolve,
    tensor_blocks,
)
from neuroevo.torch import TorchNetwork
from neuroevo_strategies import Layered, LowRankES

KINDS = ["bert", "gpt2", "llama", "bert lora", "gpt2 lora", "llama bf16"]


def problem_of(**options):
    return Classification(hub.tokens(), hub.LABELS, "log_loss", **options)


def scored(problem, network, block):
    sigmas = [0.05] * len(block)
    seeds = Seeds(problem.prepare(network), block, sigmas, [0, 0, 1], [1, -1, 1])
    return seeds, Run(problem, None, np.random.default_rng(0)).score(seeds).losses


def counting(part):
    calls = []
    part.register_forward_hook(lambda *_: calls.append(1))
    return calls


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("device", zoo.DEVICES)
def test_batched_losses_are_those_of_the_model_with_the_variation_written_in(kind, device):
    model, problem = hub.classifier(kind), problem_of()
    calls, network = counting(model.get_input_embeddings()), TorchNetwork(model, device)
    for block in (*tensor_blocks(network, by_block)[-5:], range(len(network.gene_shapes()))):
        scored(problem, network, block)
        calls.clear()
        seeds, losses = scored(problem, network, block)
        assert len(calls) <= 2  # One is for the frozen start, and one for all the candidates.
        plain = [hub.cross_entropy(x.module()) for x in seeds]
        assert losses == pytest.approx(plain, rel=0.03 if "bf16" in kind else 2e-5)
        assert len(set(plain)) > 1 or "lora" in kind


@pytest.mark.parametrize("strategy", ["low-rank-es", "openai-es"])
@pytest.mark.parametrize(("kind", "only"), [("bert", "layer.2"), ("llama", "layers.2.mlp")])
def test_the_blocks_before_the_evolving_one_are_computed_once_for_a_run(strategy, kind, only):
    model, rows = hub.classifier(kind), []
    frozen = model.bert.encoder.layer[1].output if kind == "bert" else model.model.layers[1].mlp
    frozen.register_forward_hook(lambda _, __, outputs: rows.append(len(outputs)))
    result = evolve(strategy, TorchNetwork(model, only=only), problem_of(batch_size=8), 200, 0)
    assert [x for x in rows if x >= 8] == [hub.ROWS] * 2  # The second gives the reported loss.
    assert result.loss == pytest.approx(hub.cross_entropy(result.network.module()), rel=1e-6)


def test_under_layered_the_blocks_before_a_turns_are_not_computed_for_each_chunk():
    model = hub.classifier("gpt2")
    calls, marks = counting(model.transformer.h[0].mlp), []
    network = TorchNetwork(model, only="h", chunk_size=16)
    strategy = Layered(LowRankES(16), "by_block", generations=3, order="backward")
    note = [lambda _: marks.append(len(calls))]
    evolve(strategy, network, problem_of(batch_size=8), 3 * 17 + 1, 0, callbacks=note)
    assert np.diff(marks).tolist() == [1, 1]


class Pooling(nn.Module):
    """A wrapper of the user's own, which may read every block's outputs or a block's own weight."""

    def __init__(self, reads):
        super().__init__()
        self.body, self.reads = hub.classifier().bert, reads

    def forward(self, input_ids, attention_mask):
        embedded = self.body.embeddings(input_ids)
        if self.reads == "a late weight":
            embedded = embedded + self.body.encoder.layer[2].output.dense.bias
        every = self.reads == "all states"
        given = self.body(None, attention_mask, inputs_embeds=embedded, output_hidden_states=every)
        states = sum(given.hidden_states) if every else given.last_hidden_state
        return {"vector": (states * attention_mask[..., None]).mean(1)}


@pytest.mark.parametrize("reads", ["the last state", "all states", "a late weight"])
def test_no_block_is_skipped_where_that_would_change_the_outputs(reads):
    problem = Regression(hub.tokens(), np.zeros((hub.ROWS, 16)))
    network = TorchNetwork(Pooling(reads), only="layer.2")
    seeds, losses = scored(problem, network, range(16))
    plain = [x.module()(**hub.tokens())["vector"].square().mean().item() for x in seeds]
    assert losses == pytest.approx(plain, rel=2e-5)


def test_a_tokenizers_output_in_any_form_is_x_and_its_mask_counts():
    words, model = hub.tokenizer(), hub.classifier()
    network, expected = TorchNetwork(model), hub.cross_entropy(model)
    for form in (None, "np", "pt"):
        X = words(hub.TEXTS, padding="max_length", max_length=9, return_tensors=form)
        problem = Classification(X, hub.LABELS, "log_loss")
        assert problem.evaluate(network) == pytest.approx(expected, rel=1e-5)
    answers = model(**hub.tokens(hub.TEXTS[:2])).logits.argmax(1).tolist()
    assert problem.predict(network, hub.tokens(hub.TEXTS[:2])).tolist() == answers
    assert network(**hub.tokens()).logits.equal(logits := model(**hub.tokens()).logits)
    assert network(hub.tokens()).tolist() == logits.tolist()
    with pytest.raises(InputError, match="a dict with the keys input_ids, attention_mask"):
        problem.predict(network, hub.tokens()["input_ids"])


def test_tokens_that_cannot_be_used_are_refused_with_the_cause():
    with pytest.raises(InputError, match="padding=True"):
        Classification(hub.tokenizer()(hub.TEXTS), hub.LABELS)
    with pytest.raises(InputError, match="same rows"):
        Classification({**hub.tokens(), "more": np.ones(3)}, hub.LABELS)
    with pytest.raises(InputError, match="only a TorchNetwork"):
        evolve("pso", Network([5, 3]), problem_of())
    with pytest.raises(InputError, match="keyword arguments input_ids, attention_mask"):
        evolve("pso", TorchNetwork(nn.Linear(5, 3)), problem_of())


def test_only_chooses_by_names_and_leaves_the_users_model_alone():
    model = hub.writer()

    def evolving(only):
        network = TorchNetwork(model, only=only)
        moved = network.with_genes(np.arange(network.n_genes), 7).module()
        assert all(x.requires_grad for x in moved.parameters())
        return [name for name, x in moved.named_parameters() if (x == 7).all()]

    assert evolving("h.[12].mlp.c_fc.bias") == [f"transformer.h.{k}.mlp.c_fc.bias" for k in (1, 2)]
    assert evolving(["ln_f", "lm_head"]) == [
        f"transformer.{x}" for x in ("wte.weight", "ln_f.weight", "ln_f.bias")
    ]
    assert all(x.requires_grad for x in model.parameters())
    for wrong, message in (
        ("h.3", "matches no"),
        ("ln", "matches no"),
        ([], "a name"),
        (5, "a name"),
    ):
        with pytest.raises(InputError, match=message):
            TorchNetwork(model, only=wrong)


def test_a_name_that_begins_a_parameters_name_means_no_other():
    module = nn.Sequential(nn.Sequential(nn.Linear(1, 1), nn.Linear(1, 1)), nn.Linear(1, 1))
    assert TorchNetwork(module, only="1").gene_names() == ["1.weight", "1.bias"]


def test_a_start_that_evolves_another_part_is_refused():
    one, other = (TorchNetwork(hub.classifier(), only=f"layer.{k}") for k in (1, 2))
    with pytest.raises(InputError, match=r"start evolves bert\.encoder\.layer\.1"):
        evolve("low-rank-es", other, problem_of(), 100, start=one)


def test_merging_the_returned_adapter_changes_neither_a_shared_model_nor_the_network():
    model = hub.classifier("gpt2 lora")
    before = hub.cross_entropy(model)
    result = evolve("low-rank-es", TorchNetwork(model, copy=False), problem_of(), 200, 0)
    merged = result.network.module().merge_and_unload()
    losses = hub.cross_entropy(merged), hub.cross_entropy(result.network.module())
    assert losses == pytest.approx([result.loss] * 2, rel=1e-5)
    assert hub.cross_entropy(model) == before


def test_only_embeddings_and_a_head_get_the_small_noise_of_a_table():
    network = TorchNetwork(hub.writer())  # Its table of positions has the shape of attn.c_proj.
    scales = dict(zip(network.gene_names(), network.gene_scales(), strict=True))
    weight = network.module().transformer.h[0].attn.c_proj.weight.detach()
    assert scales["transformer.h.0.attn.c_proj.weight"] >= 0.99 * weight.square().mean().sqrt()
    assert scales["transformer.wpe.weight"] == pytest.approx(0.5 / 64**0.5)


@pytest.mark.parametrize("branches", [False, True])
def test_the_message_says_if_candidates_were_scored_one_at_a_time(branches):
    model = hub.classifier()
    model.activation_checkpointing_enable()
    if branches:
        model.classifier.register_forward_hook(lambda _, __, x: x if x.sum() > 0 else x + 1)
    result = evolve("low-rank-es", TorchNetwork(model), problem_of(), 40, 0)
    assert ("one at a time" in result.message) == branches


def test_blocks_are_the_transformers_and_units_are_a_conv1ds_columns():
    model = hub.writer()
    sizes = [sum(x.numel() for x in part.parameters()) for part in model.transformer.h]
    assert [len(x) for x in by_block(TorchNetwork(model))] == [24 * 16, 16 * 16, *sizes, 2 * 16]
    network = TorchNetwork(model, only="h.0.mlp.c_fc")
    layer = network.with_genes(by_neuron(network)[5], 0).module().transformer.h[0].mlp.c_fc
    assert (layer(torch.ones(16)) == 0).nonzero().ravel().tolist() == [5]


@pytest.mark.parametrize("kind", ["bert", "gpt2 lora", "llama bf16"])
@pytest.mark.parametrize("copy", [True, False])
def test_the_result_has_the_reported_loss_after_save_pretrained(kind, copy, tmp_path):
    model = hub.classifier(kind)
    before = hub.cross_entropy(model)
    result = evolve("low-rank-es", TorchNetwork(model, copy=copy), problem_of(), 400, 0)
    result.network.initialized(0)
    if "lora" in kind:
        result.network.module().save_pretrained(tmp_path, save_embedding_layers=False)
        loaded = PeftModel.from_pretrained(hub.classifier("gpt2"), tmp_path)
    else:
        result.network.module().save_pretrained(tmp_path)
        loaded = hf.AutoModelForSequenceClassification.from_pretrained(tmp_path)
    assert result.loss == pytest.approx(
        hub.cross_entropy(loaded), rel=0.02 if "bf" in kind else 1e-6
    )
    assert result.loss < before == hub.cross_entropy(model)


def test_steps_that_bf16_would_round_away_add_up_in_float32():
    network = TorchNetwork(nn.Linear(30, 30).bfloat16())
    moved, once = network, Seeds(network, [0], [1e-6], [0], [1])
    for _ in range(1000):
        moved = once.with_like(moved)[0]
    expected = Seeds(network, [0], [1e-3], [0], [1])[0]
    np.testing.assert_allclose(moved.weights, expected.weights, atol=1e-5)
    assert moved.module().weight.dtype == torch.bfloat16
    assert (moved.module().weight != network.module().weight).float().mean() > 0.4


_KILLED = """
import os, sys, hub
from neuroevo import Classification, evolve
from neuroevo.torch import TorchNetwork

problem = Classification(hub.tokens(), hub.LABELS, "log_loss", batch_size=8)
network = TorchNetwork(hub.classifier("gpt2 bf16"), only="h.2.attn")
kill = lambda so_far: so_far.history.generations == 6 and os.kill(os.getpid(), 9)
strategy = {"kind": "low-rank-es", "decay": 0.01}
evolve(strategy, network, problem, 400, 0, checkpoint=sys.argv[1], callbacks=[kill])
"""


def test_a_killed_run_resumes_to_the_same_bits_from_a_file_of_only_what_evolves(tmp_path):
    path, tests = tmp_path / "run.npz", Path(hub.__file__).parent
    killed = subprocess.run([sys.executable, "-c", _KILLED, path], cwd=tests, check=False)
    assert killed.returncode == -signal.SIGKILL
    network = TorchNetwork(hub.classifier("gpt2 bf16"), only="h.2.attn")
    with np.load(path) as arrays:
        large = [
            arrays[x].size for x in arrays if arrays[x].dtype.kind == "f" and arrays[x].size > 40
        ]
    assert large in ([network.n_genes], [network.n_genes] * 2)  # A witness may be the second.
    call, seen = (LowRankES(decay=0.01), network, problem_of(batch_size=8), 400, 0), []
    resumed, expected = evolve(*call, checkpoint=path, callbacks=[seen.append]), evolve(*call)
    assert seen[0].history.generations > 4
    assert (resumed.network, resumed.loss) == (expected.network, expected.loss)


def test_a_pretrained_encoders_candidates_have_plain_pytorchs_losses():
    name, auto = "sentence-transformers/all-MiniLM-L6-v2", hf.AutoModelForSequenceClassification
    model, words = hub.pretrained(auto, name, num_labels=3)
    X = words(hub.TEXTS, padding=True, return_tensors="pt")
    network = TorchNetwork(model, only="layer.[45]", copy=False)
    seeds, losses = scored(Classification(X, hub.LABELS, "log_loss"), network, range(32))
    assert losses == pytest.approx([hub.cross_entropy(x.module(), X) for x in seeds], rel=1e-5)
