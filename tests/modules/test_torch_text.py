"""A reward on generated text, against each model's own `generate`."""

import numpy as np
import pytest
import torch
import transformers as hf
from tokenizers.processors import TemplateProcessing

import hub
import zoo
from neuroevo import Classification, InputError, Network, Run, Seeds, evolve
from neuroevo.torch import TextReward, TorchNetwork
from neuroevo_strategies import LowRankES, OpenAIES

WORDS = hub.tokenizer()


def texts_of(words, prompts, network, sigma=0.1, **options):
    """Some candidates, and the completions on which a search scores each."""
    seen = []
    problem = TextReward(
        words, prompts, lambda _, x: seen.append(x) or 0, batch_size=None, **options
    )
    count = len(network.gene_shapes())
    seeds = Seeds(problem.prepare(network), range(count), [sigma] * count, [0, 0, 1], [1, -1, 1])
    Run(problem, None, np.random.default_rng(0)).score(seeds)
    return seeds, np.reshape(seen, (3, -1)).tolist()


@pytest.mark.parametrize(
    ("kind", "only"),
    [("gpt2", None), ("gpt2", "h.2"), ("llama", "layers.[12]"), ("llama lora", None), ("t5", None)],
)
@pytest.mark.parametrize("length", [1, 5])
@pytest.mark.parametrize("device", zoo.DEVICES)
def test_a_batch_of_candidates_writes_what_each_ones_generate_does(kind, only, length, device):
    network = TorchNetwork(hub.writer(kind), device, only=only)
    seeds, found = texts_of(WORDS, hub.TEXTS, network, max_new_tokens=length)
    assert found == [hub.completions(x.module(), WORDS, hub.TEXTS, length) for x in seeds]
    assert found[0] != found[1]


@pytest.mark.parametrize("kind", ["gpt2", "llama", "llama lora", "llama bf16", "t5"])
def test_the_candidates_share_each_step_and_no_step_follows_the_last_end(kind):
    model, calls = hub.writer(kind), []
    model.get_output_embeddings().register_forward_hook(lambda *_: calls.append(1))
    marks, problem = [], TextReward(WORDS, hub.TEXTS, lambda _, x: len(x), max_new_tokens=3)
    ended = TextReward(WORDS, hub.TEXTS, lambda _, x: len(x), max_new_tokens=3, allowed_tokens=[1])
    for own in (problem, ended):
        evolve(
            LowRankES(8),
            TorchNetwork(model),
            own,
            19,
            0,
            callbacks=[lambda _: marks.append(len(calls))],
        )
    assert np.diff(marks)[::2].tolist() == [3, 1]


@pytest.mark.parametrize("only", [None, "h.2"])
def test_a_completion_has_only_allowed_tokens_and_stops_at_an_end(only):
    network, allowed = TorchNetwork(hub.writer(), only=only), [[1], [4, 5, 9]]
    seeds, found = texts_of(WORDS, hub.TEXTS, network, max_new_tokens=4, allowed_tokens=allowed)
    banned = {"suppress_tokens": sorted({*range(len(hub.WORDS))} - {1, 4, 5, 9})}
    assert found == [hub.completions(x.module(), WORDS, hub.TEXTS, 4, **banned) for x in seeds]
    assert len({len(text) for text in np.ravel(found)}) > 2


def test_a_models_own_settings_for_sampling_change_no_completion():
    model, problem = hub.writer(), TextReward(WORDS, hub.TEXTS, lambda *_: 0, max_new_tokens=6)
    expected = hub.completions(model, WORDS, hub.TEXTS, 6)
    model.generation_config.update(
        do_sample=True, top_k=5, repetition_penalty=5.0, num_beams=3, num_return_sequences=2
    )
    assert problem.predict(TorchNetwork(model), hub.TEXTS) == expected


def test_a_model_that_the_shortcuts_do_not_suit_is_scored_by_its_own_generate():
    model = hub.writer()
    model.transformer.h[-1].mlp.register_forward_hook(lambda _, __, x: x.roll(1, 1))
    seeds, found = texts_of(WORDS, hub.TEXTS[3::4] * 3, TorchNetwork(model), max_new_tokens=1)
    assert found == [hub.completions(x.module(), WORDS, hub.TEXTS[3::4] * 3, 1) for x in seeds]


def test_a_model_that_reads_its_padding_completes_each_prompt_as_it_would_alone():
    model = hub.writer()
    model.transformer.wte.register_forward_hook(lambda _, __, x: x + x.sum(1, keepdim=True))
    seeds, found = texts_of(WORDS, hub.TEXTS, TorchNetwork(model, only="h.2"), max_new_tokens=1)
    assert found == [hub.completions(x.module(), WORDS, hub.TEXTS, 1) for x in seeds]


@pytest.mark.parametrize("seed", range(4))
def test_a_token_that_rounding_decides_in_bf16_does_not_stop_the_batching(seed):
    network = TorchNetwork(hub.writer("llama bf16")).initialized(seed)
    problem = TextReward(WORDS, hub.TEXTS, lambda _, x: len(x), max_new_tokens=12)
    assert (
        "one at a time"
        not in evolve(LowRankES(2), TorchNetwork(network.module()), problem, 4, 0).message
    )


def test_the_keys_and_values_of_a_chunk_count_towards_its_size():
    config = hf.GPT2Config(
        vocab_size=24, n_embd=64, n_layer=40, n_head=1, bos_token_id=1, eos_token_id=1
    )
    model, calls, prompts = hf.GPT2LMHeadModel(config), [], ["a " * 100] * 8
    model.lm_head.register_forward_hook(lambda *_: calls.append(1))
    network = TorchNetwork(model, only="h.0.ln_1")
    problem = TextReward(
        WORDS, prompts, is_a, max_new_tokens=2, allowed_tokens=[2], batch_size=None
    )
    run = Run(problem, None, np.random.default_rng(0))
    seeds = Seeds(problem.prepare(network), [0], [0.1], range(6), [1] * 6)
    run.score(seeds[:2])
    calls.clear()
    run.score(seeds)
    # A candidate's largest tensor has 0.8 MB, but its cache 16 MB, so they need two chunks.
    assert len(calls) == 2 * 2


def test_a_prompt_that_has_its_start_token_gets_no_second():
    words = hub.tokenizer()
    words.bos_token = "<end>"
    words.backend_tokenizer.post_processor = TemplateProcessing("<end> $A", None, [("<end>", 1)])
    assert TextReward(words, ["<end> a", "a"], is_a).X["input_ids"].tolist() == [[1, 2], [1, 2]]


def is_a(prompt, completion):
    return completion == "a"


@pytest.mark.parametrize("strategy", ["low-rank-es", OpenAIES(sigma=0.3, learning_rate=0.1)])
def test_a_reward_of_0_or_1_is_learned_and_reported_as_generate_earns_it(strategy, tmp_path):
    network = TorchNetwork(hub.writer(), only=["h.2", "ln_f"])
    problem = TextReward(WORDS, hub.TEXTS, is_a, max_new_tokens=1, allowed_tokens=[2, 3, 4])
    call = strategy, network, problem, 1500, 0
    evolve(*call, checkpoint=tmp_path / "c", callbacks=[lambda _: True])
    result = evolve(*call, checkpoint=tmp_path / "c")
    banned = {"suppress_tokens": [0, 1, *range(5, len(hub.WORDS))]}
    texts = hub.completions(result.network.module(), WORDS, hub.TEXTS, 1, **banned)
    assert -result.loss == texts.count("a") / hub.ROWS == problem.score(result.network, hub.TEXTS)
    assert -result.loss > problem.score(network, hub.TEXTS) + 0.2
    for prompts, reward in ((hub.TEXTS[::-1], is_a), (hub.TEXTS, lambda *x: 5 - is_a(*x))):
        other = TextReward(WORDS, prompts, reward, max_new_tokens=1, allowed_tokens=[2, 3, 4])
        with pytest.raises(InputError, match="problem"):
            evolve(strategy, network, other, 1500, 0, checkpoint=tmp_path / "c")


def test_each_reward_gets_its_own_prompt_in_a_minibatch():
    pairs, model = set(), hub.writer()
    problem = TextReward(
        WORDS, hub.TEXTS, lambda *x: pairs.add(x) or 0, batch_size=3, max_new_tokens=4
    )
    problem.sample(np.random.default_rng(0)).evaluate(TorchNetwork(model))
    assert len(pairs) == 3
    assert pairs <= {*zip(hub.TEXTS, hub.completions(model, WORDS, hub.TEXTS, 4), strict=True)}


def test_a_tuned_model_serves_another_kind_of_problem_too():
    model, X = hub.writer(), hub.tokens([x[0] for x in hub.TEXTS] * 2)
    network = TextReward(WORDS, hub.TEXTS, is_a, max_new_tokens=2).prepare(TorchNetwork(model))
    problem = Classification(X, np.arange(len(hub.WORDS)))
    assert problem.predict(network, X).tolist() == model(**X).logits[:, 0].argmax(1).tolist()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"prompts": "a b"}, "list of one or more texts"),
        ({"prompts": ["a", None]}, "but got None"),
        ({"prompts": ["a", " "]}, "Prompt 1 has no tokens"),
        ({"prompts": ["a " * 16]}, "17 positions, but the model has 16"),
        ({"allowed_tokens": ["a"]}, "ids of tokens"),
        ({"allowed_tokens": [99]}, "the id 99"),
        ({"tokenizer": "gpt2"}, "The order is"),
        ({"reward": lambda *_: None}, "must return one number"),
        ({"network": Network([1, 1])}, "needs a TorchNetwork"),
        ({"network": TorchNetwork(hub.classifier())}, "AutoModelForCausalLM"),
        ({"network": TorchNetwork(torch.nn.Linear(1, 1))}, "cannot generate"),
    ],
)
def test_bad_input_is_refused_with_its_cause(changes, message):
    given = {"tokenizer": WORDS, "prompts": ["a"], "reward": is_a, "max_new_tokens": 2} | changes
    network = given.pop("network", None) or TorchNetwork(hub.writer())
    with pytest.raises(InputError, match=message):
        evolve("low-rank-es", network, TextReward(**given), 40)


def test_a_pretrained_models_candidates_write_what_their_generate_does():
    model, words = hub.pretrained(hf.AutoModelForCausalLM, "distilbert/distilgpt2")
    prompts, network = (
        ["The old bridge", "When it rains, we"],
        TorchNetwork(model, only="h.5", copy=False),
    )
    seeds, found = texts_of(words, prompts, network, sigma=0.05, max_new_tokens=3)
    ends = {"pad_token_id": words.eos_token_id}
    assert found == [hub.completions(x.module(), words, prompts, 3, **ends) for x in seeds]
