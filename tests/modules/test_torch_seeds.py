"""Candidates that are seeds, against plain PyTorch with each variation written into the weights."""

import weakref

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

import zoo
from neuroevo import (
    AskTell,
    Classification,
    Control,
    Fitness,
    InputError,
    Run,
    Seeds,
    by_block,
    by_layer,
    by_neuron,
    check_run,
    evolve,
    tensor_blocks,
)
from neuroevo.torch import TorchNetwork
from neuroevo_strategies import Cooperative, Layered, LowRankES


def seeds_of(network, block=None, rank=1, sigma=0.2, count=5):
    block = range(len(network.gene_shapes())) if block is None else block
    signs = [*np.resize([1, -1], count - 1), 0]
    return Seeds(network, block, [sigma] * len(block), np.arange(count) // 2, signs, rank)


def losses(problem, seeds):
    seeds = seeds.with_like(problem.prepare(seeds.like))
    return Run(problem, None, np.random.default_rng(0)).score(seeds).losses


@pytest.mark.parametrize("kind", zoo.KINDS)
@pytest.mark.parametrize("device", zoo.DEVICES)
def test_a_batched_loss_is_that_of_the_module_with_the_variation_written_in(kind, device):
    module, X = zoo.made(kind)
    network, problem = TorchNetwork(module, device), Classification(X, zoo.LABELS, "log_loss")
    for rank, block in ((1, None), (2, None), *((1, x) for x in tensor_blocks(network, by_layer))):
        seeds = seeds_of(network, block, rank)
        plain = [zoo.cross_entropy(zoo.loaded(zoo.made(kind)[0], x.weights), X) for x in seeds]
        assert losses(problem, seeds) == pytest.approx(plain, rel=2e-5)
        assert all((x.weights == network.weights)[~network.mask].all() for x in seeds)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(1, 12), st.integers(1, 12), st.integers(1, 4), st.integers(0, 2**32))
def test_a_step_is_the_sum_of_the_variations_after_a_pull_to_the_anchor(inputs, units, rank, seed):
    rng, anchor = np.random.default_rng(seed), TorchNetwork(nn.Linear(inputs, units))
    network = anchor.with_genes(np.arange(anchor.n_genes), rng.normal(size=anchor.n_genes))
    seeds, amounts, before = (
        seeds_of(network, rank=rank),
        rng.normal(size=5),
        network.weights.copy(),
    )
    changes = np.array([x.weights - before for x in seeds])
    expected = before + 0.25 * (anchor.weights - before) + amounts @ changes
    np.testing.assert_allclose(seeds.step(amounts, anchor, 0.25)().weights, expected, atol=1e-5)
    np.testing.assert_allclose(seeds.distances(), np.linalg.norm(changes, axis=1), atol=1e-4)
    assert network.module().weight.flatten().tolist() == before[:-units].tolist()
    if rank * (inputs + units) < inputs * units:
        assert np.linalg.matrix_rank(changes[0, :-units].reshape(units, -1), 1e-5) == rank


@pytest.mark.parametrize("rank", [1, 4])
def test_each_genes_noise_has_the_deviation_sigma_and_tensors_share_none(rank):
    network = TorchNetwork(nn.Sequential(nn.Linear(20, 20), nn.Linear(20, 20)))
    seeds = Seeds(network, range(4), [0.1, 0.2, 0.1, 0.2], range(300), [1] * 300, rank)
    changes = np.array([x.weights - network.weights for x in seeds])
    first, bias, second, _ = np.split(changes, [400, 420, 820], axis=1)
    assert [first.std(), bias.std(), second.std()] == pytest.approx([0.1, 0.2, 0.1], rel=0.05)
    assert abs(np.corrcoef(first.ravel(), second.ravel())[0, 1]) < 0.02


def wide():
    torch.manual_seed(0)
    attending = nn.TransformerEncoderLayer(256, 2, 256, batch_first=True)
    return nn.Sequential(nn.Embedding(500, 256), attending, nn.Flatten(), nn.Linear(512, 3))


def test_no_tensor_holds_a_matrix_for_each_candidate_and_the_population_shares_one_call():
    module, X = wide(), np.arange(6).reshape(3, 2)
    calls, problem = [], Classification(X, [0, 1, 2], "log_loss")
    module[0].register_forward_hook(lambda *_: calls.append(1))
    seeds = seeds_of(problem.prepare(TorchNetwork(module)), sigma=0.01, count=33)
    losses(problem, seeds)
    calls.clear()
    with zoo.Peak() as peak:
        losses(problem, seeds)
    assert len(calls) == 1
    assert peak.bytes < 4 * 256 * 256 * 5


@pytest.mark.parametrize("is_kept", [False, True])
def test_a_generation_reuses_the_last_ones_memory_unless_someone_keeps_that(is_kept):
    problem = Classification(np.arange(24).reshape(12, 2), np.arange(12) % 3, batch_size=3)
    places, kept = [], []

    def note(result):
        places.append(result.network.masters[0].const_data_ptr())
        kept.append((result.network, result.network.pack()["weights"]) if is_kept else None)

    evolve(LowRankES(4), TorchNetwork(wide()), problem, 26, 0, callbacks=[note])
    assert len(set(places)) == (5 if is_kept else 2)
    assert all((network.weights == then).all() for network, then in filter(None, kept))


@pytest.mark.parametrize("strategy", [LowRankES(4), Layered(LowRankES(4), by_block, generations=1)])
@pytest.mark.parametrize("kind", ["batches", "all rows", "fitness"])
def test_a_run_makes_no_array_of_all_the_genes(strategy, kind, monkeypatch):
    X, y = np.arange(24).reshape(12, 2), np.arange(12) % 3
    problem = Classification(X, y, "log_loss", batch_size=3 if kind == "batches" else None)
    if kind == "fitness":
        problem = Fitness(lambda network: network(torch.tensor(X)).std())
    for name in ("weights", "mask"):
        monkeypatch.setattr(TorchNetwork, name, property(lambda _, x=name: pytest.fail(x)))
    result = evolve(strategy, TorchNetwork(wide()), problem, 26, 0, statistics=True)
    assert result.loss == pytest.approx(problem.evaluate(result.network))


def test_a_users_function_holds_one_candidate_at_a_time():
    alive, most = weakref.WeakValueDictionary(), []

    def loss(network):
        alive[len(most)] = network
        most.append(len(alive))
        return network(torch.ones(1, 4)).sum()

    network = TorchNetwork(zoo.perceptron())
    expected = evolve(LowRankES(16), network, Fitness(loss), 17, 0)
    with AskTell(LowRankES(16), network, 17, 0) as search:
        search.tell(map(loss, search.ask()))
    assert search.result.network == expected.network
    assert max(most) < 6


@pytest.mark.parametrize("split", [lambda x: x, Layered, Cooperative])
@pytest.mark.parametrize("kind", ["batches", "control", "fitness"])
def test_it_resumes_to_the_same_bits_whole_and_by_layer(split, kind, tmp_path):
    torch.manual_seed(0)
    network = TorchNetwork(nn.Sequential(nn.Linear(4, 8), nn.GELU(), nn.Linear(8, 2)))
    X = zoo.made("perceptron")[1]
    problem = {
        "batches": Classification(X, X[:, 0] > 0, batch_size=8),
        "control": Control("CartPole-v1", max_steps=12, normalize=True),
        "fitness": Fitness(lambda x: x(X).std()),
    }[kind]
    call, pause = (split(LowRankES(4, decay=0.1)), network, problem, 120, 0), lambda _: True
    expected = evolve(*call)
    for callbacks in ([pause], [pause], [pause], []):
        result = evolve(*call, callbacks=callbacks, checkpoint=tmp_path / "c")
    assert (result.network, result.loss) == (expected.network, expected.loss)
    assert result.network != network


def test_a_changed_loss_is_refused_without_an_array_of_a_large_modules_genes(tmp_path, monkeypatch):
    network, shift = TorchNetwork(nn.Linear(1001, 1000)), [0]
    problem = Fitness(lambda x: x(torch.ones(1001)).sum() + shift[0])
    evolve(LowRankES(2), network, problem, 3, 0, checkpoint=tmp_path / "c")
    monkeypatch.setattr(TorchNetwork, "mask", property(lambda _: pytest.fail("mask")))
    shift[0] = 1
    with pytest.raises(InputError, match="gave other losses"):
        evolve(LowRankES(2), network, problem, 6, 0, checkpoint=tmp_path / "c")


def test_workers_and_threads_change_no_bit():
    module, X = zoo.made("convolutions")
    for problem in (
        lambda jobs: Fitness(lambda x: x(X).std(), n_jobs=jobs),
        lambda jobs: Classification(X, zoo.LABELS, batch_size=9, n_jobs=jobs),
    ):
        network = TorchNetwork(module, chunk_size=20)
        one, two = (evolve(LowRankES(8), network, problem(jobs), 40, 0) for jobs in (1, 2))
        assert one.network == two.network != network


def test_a_restored_network_shares_the_tensors_that_have_not_moved():
    module = zoo.convolutional().to(memory_format=torch.channels_last)
    network = TorchNetwork(module, copy=False)
    moved = seeds_of(network, [2, 3]).step([1, 0, 0, 0, 0])()
    for found in (moved, TorchNetwork.unpack(moved.pack(), network)):
        is_shared = [x is y for x, y in zip(found.masters, network.masters, strict=True)]
        assert is_shared == [True, True, False, False, True, True]


def test_under_layered_only_the_blocks_whose_turn_has_come_move():
    module, X = zoo.made("convolutions")
    network, strategy = TorchNetwork(module), Layered(LowRankES(8), order="backward", generations=4)
    best = evolve(strategy, network, Classification(X, zoo.LABELS, batch_size=9), 37, 0).network
    assert [(best.weights != network.weights)[x].any() for x in by_layer(network)] == [0, 0, 1]
    with pytest.raises(InputError, match="cuts through a matrix"):
        check_run(Layered("low-rank-es", by_neuron), network, Classification(X, zoo.LABELS))


@pytest.mark.parametrize("optimizer", ["low-rank-es", "pgpe"])
def test_a_module_that_writes_to_its_weights_changes_no_network(optimizer):
    torch.manual_seed(0)
    module = nn.Sequential(nn.Embedding(7, 4, max_norm=0.1), nn.Flatten(), nn.Linear(20, 3))
    network, X = TorchNetwork(module), zoo.made("padded")[1]
    evolve(Layered(optimizer, order="backward"), network, Classification(X, zoo.LABELS), 70, 0)
    assert network == TorchNetwork(module)
