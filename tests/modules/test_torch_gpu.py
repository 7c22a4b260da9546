"""Whole runs on an NVIDIA GPU. The other files also score on one, wherever they use `DEVICES`."""

import numpy as np
import pytest
import torch
from torch import nn

import hub
import zoo
from neuroevo import Classification, Control, Fitness, InputError, Run, Seeds, evolve
from neuroevo.torch import TextReward, TorchNetwork
from neuroevo_strategies import PGPE, Layered, LowRankES

pytestmark = pytest.mark.skipif("cuda" not in zoo.DEVICES, reason="there is no GPU")

STRATEGIES = {
    "whole": PGPE(8),
    "by layer": Layered(PGPE(8), generations=1),
    "low rank": LowRankES(8),
    "low rank by layer": Layered(LowRankES(8), generations=1),
}
each_strategy = pytest.mark.parametrize("strategy", STRATEGIES.values(), ids=STRATEGIES)


def task(kind):
    """A module on the CPU, and a problem for it."""
    if kind == "bert":
        return hub.classifier(), Classification(hub.tokens(), hub.LABELS, "log_loss", batch_size=8)
    if kind == "text":
        words = hub.tokenizer()
        return hub.writer(), TextReward(words, hub.TEXTS, lambda _, x: len({*x}), max_new_tokens=3)
    if kind == "control":
        torch.manual_seed(0)
        return nn.Linear(3, 1), Control("Pendulum-v1", max_steps=5, normalize=True)
    if kind == "fitness":
        module, X = zoo.made("perceptron")
        return module, Fitness(lambda network: network(X).std())
    module, X = zoo.made(kind)
    return module, Classification(X, zoo.LABELS, "log_loss", batch_size=8)


@each_strategy
@pytest.mark.parametrize("kind", ["convolutions", "lstm", "bert", "control", "fitness"])
def test_a_short_run_ends_where_it_does_on_the_cpu(kind, strategy):
    module, problem = task(kind)
    cpu, gpu = (evolve(strategy, TorchNetwork(module, x), problem, 40, 0) for x in zoo.DEVICES)
    assert gpu.loss == pytest.approx(cpu.loss, rel=1e-4)
    np.testing.assert_allclose(gpu.network.weights, cpu.network.weights, atol=1e-4)
    assert (gpu.network.weights != TorchNetwork(module).weights).any()
    assert all(x.is_cuda for x in gpu.network.module().state_dict().values())
    assert all(x.is_cpu for x in module.parameters())


@each_strategy
@pytest.mark.parametrize("kind", ["convolutions", "lstm", "bert", "text", "control"])
def test_a_checkpoint_resumes_to_the_same_bits(kind, strategy, tmp_path):
    module, problem = task(kind)
    expected = evolve(strategy, TorchNetwork(module, "cuda"), problem, 80, 0)
    for callbacks in (*[[lambda _: True]] * 3, []):
        call = strategy, TorchNetwork(module, "cuda"), problem, 80, 0
        result = evolve(*call, callbacks=callbacks, checkpoint=tmp_path / "c")
    assert (result.network, result.loss) == (expected.network, expected.loss)


@each_strategy
@pytest.mark.parametrize(("first", "second"), [("cuda", "cpu"), ("cpu", "cuda")])
def test_a_checkpoint_moves_to_another_device(first, second, strategy, tmp_path):
    (module, problem), path, seen = task("convolutions"), tmp_path / "c", []
    options = {"budget": 40, "seed": 0, "checkpoint": path}
    evolve(strategy, TorchNetwork(module, first), problem, callbacks=[lambda _: True], **options)
    network = TorchNetwork(module, second)
    result = evolve(strategy, network, problem, callbacks=[seen.append], **options)
    assert seen[0].evaluations > 9
    assert result.network.device.type == second
    assert result.loss == pytest.approx(evolve(strategy, network, problem, 40, 0).loss, rel=1e-4)


@pytest.mark.parametrize("kind", ["convolutions", "control", "fitness"])
def test_two_jobs_change_no_bit(kind):
    module, problem = task(kind)
    X, network = zoo.made("convolutions")[1], TorchNetwork(module, "cuda", chunk_size=20)
    shared = {
        "convolutions": Classification(X, zoo.LABELS, "log_loss", batch_size=8, n_jobs=2),
        "control": Control("Pendulum-v1", max_steps=5, normalize=True, n_jobs=2),
        "fitness": Fitness(lambda x: x(zoo.made("perceptron")[1]).std(), n_jobs=2),
    }[kind]
    one, two = (evolve(LowRankES(8), network, x, 40, 0) for x in (problem, shared))
    assert one.network == two.network


def test_a_module_and_data_that_are_on_the_gpu_are_used_there_and_left_unchanged():
    module, X = zoo.made("convolutions")
    before = TorchNetwork(module).weights
    data = torch.tensor(X).cuda(), torch.tensor(zoo.LABELS).cuda()
    network, problem = TorchNetwork(module.cuda(), copy=False), Classification(*data, "log_loss")
    result = evolve(LowRankES(8), network, problem, 40, 0)
    assert result.network.device.type == "cuda"
    assert result.loss == pytest.approx(zoo.cross_entropy(result.network.module(), X), rel=1e-5)
    assert problem.predict(result.network, data[0]).shape == (zoo.ROWS,)
    assert (TorchNetwork(module).weights == before).all()


@pytest.mark.parametrize("rank", [1, 3])
def test_a_seed_stands_for_the_same_noise_as_on_the_cpu(rank):
    module = nn.Sequential(nn.Linear(1, 60_000), nn.Linear(60_000, 8))  # Enough for threads.
    for parameter in module.parameters():
        nn.init.zeros_(parameter)
    options = range(4), [0.1, 0.2, 0.3, 0.4], [7, 7, 2, 2, 7], [1, -1, 1, -1, 0], rank
    cpu, gpu = (Seeds(TorchNetwork(module, x), *options) for x in zoo.DEVICES)
    for one, other in zip(cpu, gpu, strict=True):
        np.testing.assert_allclose(other.weights, one.weights, atol=1e-6)


def attending(**options):
    """Attention of four heads, in which the first query may see no key."""

    def forward(x, first, head):
        query = first(x).unflatten(2, (4, 8)).transpose(1, 2)
        key = query[:, :2] if options.get("enable_gqa") else query
        seen = torch.ones(5, 5, dtype=bool, device=x.device).tril(-1)
        mask = seen.float().log() + x[0, :, 0] if "scale" in options else seen
        mixed = nn.functional.scaled_dot_product_attention(query, key, -key, mask, **options)
        return head(mixed.flatten(1))

    return zoo.Around(forward, nn.Linear(4, 32), nn.Linear(160, 3))


def padded_encoder():
    def forward(x, first, encoder, head):
        ignored = torch.arange(5, device=x.device) > x[:, 0, :1].abs() * 3
        return head(encoder(first(x), src_key_padding_mask=ignored).mean(1))

    encoder = nn.TransformerEncoderLayer(16, 2, 16, batch_first=True)
    return zoo.Around(forward, nn.Linear(4, 16), encoder, nn.Linear(16, 3))


@pytest.mark.parametrize(
    "make",
    [attending, lambda: attending(enable_gqa=True), lambda: attending(scale=0.7), padded_encoder],
)
def test_candidates_share_one_call_of_attention_with_a_mask(make):
    torch.manual_seed(0)
    module, X, calls = make(), zoo.made("attention")[1], []
    module.parts[-1].register_forward_hook(lambda *_: calls.append(1))
    problem = Classification(X, zoo.LABELS, "log_loss")
    network = problem.prepare(TorchNetwork(module, "cuda"))
    count = len(network.gene_shapes())
    seeds = Seeds(network, range(count), [0.1] * count, range(5), [1] * 5)
    genes, run = np.array([x.weights for x in seeds]), Run(problem, None, np.random.default_rng(0))
    expected = [zoo.cross_entropy(x.module().cpu(), X) for x in seeds]
    by_genes = problem.scorer(network, np.arange(network.n_genes))
    for score in (lambda: run.score(seeds).losses, lambda: by_genes(genes)):
        score()
        calls.clear()
        assert score() == pytest.approx(expected, rel=2e-5)
        assert len(calls) == 1


def test_fresh_weights_are_the_cpus():
    module = zoo.convolutional()
    cpu, gpu = (TorchNetwork(module, x).initialized(0) for x in zoo.DEVICES)
    assert (cpu.weights == gpu.weights).all()


def test_a_module_that_draws_random_numbers_is_refused_even_if_they_seldom_matter():
    module = zoo.Around(lambda x, f: f(x) * (torch.rand_like(x[:, :1]) > 1e-6), zoo.perceptron())
    problem = Classification(zoo.made("perceptron")[1], zoo.LABELS)
    before = torch.cuda.get_rng_state()
    with pytest.raises(InputError, match="draws random numbers"):
        evolve(PGPE(8), TorchNetwork(module, "cuda"), problem, 40, 0)
    assert torch.cuda.get_rng_state().equal(before)
