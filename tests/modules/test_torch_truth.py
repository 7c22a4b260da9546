"""The search and the result both go by what a plain call of the module computes."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn.modules.module import register_module_forward_hook, register_module_forward_pre_hook
from torch.nn.utils import parametrizations

import zoo
from neuroevo import Classification, Fitness, InputError, Sequences, evolve
from neuroevo.torch import TorchNetwork
from neuroevo.torch import stages as stages_file
from neuroevo_strategies import PSO, Cooperative, Layered

X = np.random.default_rng(0).normal(size=(zoo.ROWS, 4))


def log_loss(module, X, y=zoo.LABELS):
    """In float64 and NumPy, from one plain call."""
    logits = zoo.outputs(module, X).double().numpy()
    return np.mean(np.logaddexp.reduce(logits, axis=1) - logits[np.arange(len(y)), y])


def check_candidates(network, problem, X=X, rel=1e-4):
    """The search's loss of each candidate is that of the candidate's own module."""
    block = np.flatnonzero(network.mask)
    genes = network.weights[block] + np.random.default_rng(0).normal(0, 0.5, (3, len(block)))
    expected = [log_loss(network.with_genes(block, row).module(), X) for row in genes]
    assert problem.scorer(network, block)(genes) == pytest.approx(expected, rel=rel)


STRATEGIES = ["ga", "de", "cma-es", "sep-cma-es", "pgpe", "ars", "openai-es", "gilt-pso"]
strategies = st.sampled_from([*STRATEGIES, PSO(6), Layered("de", "by_neuron"), Cooperative(PSO(4))])
seeds = st.integers(0, 1000)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    strategies,
    st.sampled_from(zoo.KINDS),
    st.sampled_from([(1, 0), (300, 5000), (1e-3, 0), (40, 1.7e9)]),
    st.sampled_from([None, 8]),
    seeds,
)
def test_the_reported_loss_is_that_of_a_plain_call_on_any_data(strategy, kind, units, batch, seed):
    module, X = zoo.made(kind, seed)
    X = X * units[0] + units[1] if X.dtype.kind == "f" else X
    problem = Classification(X, zoo.LABELS, "log_loss", batch_size=batch)
    result = evolve(strategy, TorchNetwork(module), problem, 220, seed)
    assert result.loss == pytest.approx(log_loss(result.network.module(), X), rel=1e-6)


@pytest.mark.parametrize("hidden", [[], [nn.GELU(), nn.Linear(3, 3)]])
def test_the_search_does_not_fit_its_own_rounding_of_raw_timestamps(hidden):
    times = 1.7e9 + 300 * X
    layer = nn.Linear(4, 3)
    layer.weight.data -= layer.weight.data.mean(1, keepdim=True)  # Only differences count.
    network = TorchNetwork(nn.Sequential(layer, *hidden))
    block = np.arange(12, 15)
    genes = np.random.default_rng(0).normal(size=(4, 3))
    expected = [log_loss(network.with_genes(block, row).module(), times) for row in genes]
    score = Classification(times, zoo.LABELS, "log_loss").scorer(network, block)
    assert score(genes) == pytest.approx(expected, rel=1e-9)


class Chaotic(nn.Module):
    """Its recurrent weights are large enough to magnify any rounding."""

    def __init__(self, inputs, outputs):
        super().__init__()
        self.cell, self.head = nn.RNNCell(inputs, 12), nn.Linear(12, outputs)
        self.cell.weight_hh.data *= 6

    def forward(self, x, state):
        state = self.cell(x, state)
        return self.head(state), state


@settings(max_examples=4, derandomize=True, deadline=None)
@given(strategies, st.sampled_from([zoo.Counter, Chaotic]), st.sampled_from([0.1, 500]), seeds)
def test_the_reported_loss_is_that_of_plain_steps_on_long_sequences(strategy, make, scale, seed):
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    steps, y = scale * rng.normal(size=(3, 300, 2)), rng.normal(size=3)
    network = TorchNetwork(make(2, 1), recurrent=True)
    result = evolve(strategy, network, Sequences(steps, y), 45, seed)
    module, state = result.network.module(), None
    for step in torch.tensor(steps).float().unbind(1):
        outputs, state = module(step.contiguous(), state)
    expected = np.mean((outputs.detach().double().numpy()[:, 0] - y) ** 2)
    assert result.loss == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("norm", [nn.utils.spectral_norm, parametrizations.spectral_norm])
@pytest.mark.parametrize("device", zoo.DEVICES)
def test_a_layer_under_spectral_norm_keeps_a_norm_of_one(norm, device):
    def make():
        layers = norm(nn.ConvTranspose1d(2, 3, 2)), nn.Flatten(), norm(nn.Linear(9, 3))
        return nn.Sequential(nn.Unflatten(1, (2, 2)), *layers)

    torch.manual_seed(0)
    network, problem = TorchNetwork(make(), device), Classification(X, zoo.LABELS, "log_loss")
    check_candidates(network, problem)
    result, loaded = evolve(PSO(8), network, problem, 80, 0), make()
    loaded.load_state_dict(result.network.module().state_dict())
    # In training mode PyTorch estimates the norms itself, and must find the same ones.
    assert result.loss == pytest.approx(log_loss(loaded, X), rel=1e-4)
    for weight in (loaded[1].weight.transpose(0, 1).flatten(1), result.network.module()[3].weight):
        assert torch.linalg.matrix_norm(weight, 2).item() == pytest.approx(1, rel=1e-4)


def test_a_frozen_layer_under_spectral_norm_stays_as_it_was():
    body = nn.utils.spectral_norm(nn.Linear(4, 4)).requires_grad_(False)
    module = nn.Sequential(body, parametrizations.spectral_norm(nn.Linear(4, 3))).eval()
    assert torch.equal(TorchNetwork(module).module()[0].weight_u, body.weight_u)


@pytest.mark.parametrize("kind", ["householder", "cayley", "matrix_exp"])
def test_an_orthogonal_layer_stays_orthogonal(kind):
    torch.manual_seed(0)
    network = TorchNetwork(parametrizations.orthogonal(nn.Linear(4, 3), orthogonal_map=kind))
    problem = Classification(X, zoo.LABELS, "log_loss")
    check_candidates(network, problem)
    weight = evolve("pso", network, problem, 150, 0).network.module().weight.detach()
    np.testing.assert_allclose(weight @ weight.T, np.eye(3), atol=1e-4)


GLOBAL_HOOKS = [
    (register_module_forward_hook, lambda part, _, y: 2 * y if type(part) is nn.Linear else None),
    (register_module_forward_hook, lambda part, _, y: y**3 if type(part) is nn.Sequential else y),
    (register_module_forward_pre_hook, lambda _, x: x[0] + 1),
]


@pytest.mark.parametrize(
    ("register", "hook"),
    [*GLOBAL_HOOKS, (register_module_forward_hook, lambda _, __, y: y.clamp(max=2))],
)
def test_a_global_hook_counts_for_as_long_as_it_is_registered(register, hook):
    network = TorchNetwork(zoo.made("frozen perceptron")[0])
    problem = Classification(X, zoo.LABELS, "log_loss")
    check_candidates(network, problem)
    with register(hook):
        check_candidates(network, problem)
        result = evolve("pso", network, problem, 90, 0)
        assert result.loss == pytest.approx(log_loss(result.network.module(), X), rel=1e-5)
    check_candidates(result.network, problem)


@pytest.mark.parametrize(("register", "hook"), GLOBAL_HOOKS)
def test_a_hook_is_found_by_its_effect_where_pytorch_does_not_list_it(register, hook, monkeypatch):
    monkeypatch.setattr(stages_file, "_HOOK_DICTS", ("_renamed",))
    with register(hook):
        network = TorchNetwork(zoo.made("perceptron")[0])
        check_candidates(network, Classification(X, zoo.LABELS, "log_loss"))


def test_a_global_hook_that_workers_would_lack_is_refused():
    network = TorchNetwork(nn.Linear(4, 3))
    problem = Fitness(lambda candidate: candidate(np.ones((1, 4))).sum(), n_jobs=2)
    register, hook = GLOBAL_HOOKS[0]
    with register(hook), pytest.raises(InputError, match=r"global forward hook.*n_jobs=1"):
        evolve("pso", network, problem, 60, 0)


class Sharpened(nn.Sequential):
    def __call__(self, x):
        return 3 * super().__call__(x)


class Forgiving(nn.Linear):
    """It hides the error that reading a value raises under `vmap`."""

    def forward(self, x):
        try:
            scale = 1 + self.weight.abs().max().item()
        except RuntimeError:
            scale = 1
        return scale * super().forward(x)


@pytest.mark.parametrize("make", [lambda: Sharpened(nn.Linear(4, 3)), lambda: Forgiving(4, 3)])
def test_a_shortcut_that_would_change_the_outputs_is_not_taken(make):
    check_candidates(TorchNetwork(make()), Classification(X, zoo.LABELS, "log_loss"))


def test_a_perceptron_under_autocast_is_scored_in_that_precision():
    network = TorchNetwork(zoo.made("perceptron")[0])
    problem = Classification(X, zoo.LABELS, "log_loss")
    exact = zoo.searched(problem, network)
    with torch.autocast("cpu"):
        rounded = log_loss(network.module(), X)
        assert problem.evaluate(network) == pytest.approx(rounded, rel=1e-6)
        assert zoo.searched(problem, network) != pytest.approx(exact, rel=1e-5)


@pytest.mark.parametrize(
    ("dtype", "first"), [(torch.bfloat16, 1000), (torch.float16, 3000), (torch.float32, 2**25)]
)
def test_ids_in_a_float_array_reach_the_embedding_unrounded(dtype, first):
    torch.manual_seed(0)
    module = zoo.Around(lambda x, table: table(x.long() % 50)[:, 0], nn.Embedding(50, 3)).to(dtype)
    ids = np.r_[0, 1, 2, first + np.arange(zoo.ROWS - 3)][:, None]
    problem, network = Classification(1.0 * ids, zoo.LABELS, "log_loss"), TorchNetwork(module)
    assert problem.evaluate(network) == pytest.approx(log_loss(module, ids), rel=1e-5)
    assert zoo.searched(problem, network) == pytest.approx(log_loss(module, ids), rel=1e-5)
    assert network(1.0 * ids).tolist() == zoo.outputs(module, ids).tolist()


def test_ids_beside_numbers_are_refused_if_the_modules_type_would_round_them():
    def forward(x, table, layer):
        return table(x[:, 0].long()) + layer(x[:, 1:])

    network = TorchNetwork(zoo.Around(forward, nn.Embedding(400, 3), nn.Linear(4, 3)).bfloat16())
    small, large = (np.c_[first + np.arange(zoo.ROWS), X] for first in (0, 240))
    found = Classification(small, zoo.LABELS, "log_loss").evaluate(network)
    assert found == pytest.approx(log_loss(network.module(), small), rel=1e-2)
    with pytest.raises(InputError, match="bfloat16, which cannot hold the input 257"):
        evolve("pso", network, Classification(large, zoo.LABELS))


def test_large_counts_are_no_ids_to_a_module_that_only_computes_with_them():
    module, counts = nn.Linear(1, 1).bfloat16(), np.array([[1001.0], [257.0]])
    assert TorchNetwork(module)(counts).tolist() == zoo.outputs(module, counts).tolist()


@pytest.mark.parametrize(("kind", "is_cut"), [("convolutions", True), ("batch statistics", False)])
def test_the_final_loss_and_predictions_cut_the_rows_unless_they_are_mixed(kind, is_cut):
    (module, X), calls = zoo.made(kind), []
    module[0].register_forward_hook(lambda _, x, __: calls.append(len(x[0])))
    problem = Classification(X, zoo.LABELS, "log_loss")
    result = evolve("pso", TorchNetwork(module, chunk_size=9), problem, 60, 0)
    labels = problem.predict(result.network, X)
    assert (max(calls) < zoo.ROWS) == is_cut
    assert result.loss == pytest.approx(log_loss(result.network.module(), X), rel=1e-5)
    assert labels.tolist() == zoo.outputs(result.network.module(), X).argmax(1).tolist()


def test_rows_that_are_mixed_stay_together_even_if_most_are_alike():
    sparse = np.zeros_like(X)
    sparse[5] = 4
    network = TorchNetwork(zoo.Around(lambda x, f: f(x - x.mean(0)), nn.Linear(4, 3)), chunk_size=1)
    check_candidates(network, Classification(sparse, zoo.LABELS, "log_loss"), sparse)


@pytest.mark.parametrize("scale", [1, 1e4])
def test_a_correct_cell_is_accepted_where_its_output_is_nearly_zero(scale):
    steps = [scale * x[None] for x in X[:3]]
    for seed in range(10):
        torch.manual_seed(seed)
        module = zoo.Counter(4, 1).requires_grad_(False)
        module.extra = nn.Parameter(torch.zeros(1))
        module.head.bias -= module(torch.tensor(steps[seed % 3]).float(), None)[0][0]
        network = Sequences(steps, [0.0] * 3).prepare(TorchNetwork(module, recurrent=True))
        assert network.n_outputs == 1


class Pooling(zoo.Counter):
    def forward(self, x, state):
        return super().forward(x, state if state is None else state.mean(0).expand_as(state))


def test_a_cell_that_mixes_the_rows_only_through_its_state_is_refused():
    problem = Sequences(np.zeros((3, 2, 4)), [0.0, 1.0, 2.0])
    with pytest.raises(InputError, match="mixes the rows"):
        problem.prepare(TorchNetwork(Pooling(4, 1), recurrent=True))


_WITHOUT_LAZY_CLONE = """
import torch
del torch._lazy_clone
from neuroevo import Regression, evolve
from neuroevo.torch import TorchNetwork

module = torch.nn.Sequential(torch.nn.BatchNorm1d(1), torch.nn.Linear(1, 1))
X = torch.linspace(0, 1, 20)[:, None]
result = evolve("cma-es", TorchNetwork(module), Regression(X, 2 * X), 1000, 0)
print((result.network.module()(X) - 2 * X).square().mean().item())
"""


def test_a_module_evolves_on_a_pytorch_without_the_private_function_that_saves_memory():
    printed = subprocess.check_output([sys.executable, "-c", _WITHOUT_LAZY_CLONE])
    assert float(printed) < 1e-3


@pytest.mark.skipif("cuda" not in zoo.DEVICES, reason="there is no GPU")
@pytest.mark.parametrize("kind", ["convolutions", "lstm"])
def test_a_gpu_gives_float32s_losses_and_the_same_bits_each_time(kind):
    """cuDNN rounds to TF32 only in layers as wide as these."""
    rng, y = np.random.default_rng(0), np.arange(256) % 3
    torch.manual_seed(0)
    if kind == "lstm":
        module = zoo.Around(zoo.last_step, nn.LSTM(32, 64, batch_first=True), nn.Linear(64, 3))
    else:
        layers = nn.Conv2d(16, 64, 3), nn.ReLU(), nn.ConvTranspose2d(64, 8, 3), nn.Flatten()
        module = nn.Sequential(*layers, nn.Linear(512, 3))
    X = 5 * rng.normal(size=(256, 20, 32) if kind == "lstm" else (256, 16, 8, 8))
    network, before = TorchNetwork(module, "cuda"), torch.backends.cudnn.allow_tf32
    block = np.arange(network.n_genes)
    genes = network.weights + rng.normal(0, 0.1, (6, len(block))).astype(np.float32)
    expected = [log_loss(zoo.loaded(module.double(), row), X, y) for row in genes]
    score = Classification(X, y, "log_loss").scorer(network, block)
    assert score(genes) == pytest.approx(expected, rel=3e-6)
    weighted = Classification(X, y, "f1", sample_weight=rng.random(256)).scorer(network, block)
    assert len({score(genes).tobytes() + weighted(genes).tobytes() for _ in range(10)}) == 1
    assert torch.backends.cudnn.allow_tf32 == before
