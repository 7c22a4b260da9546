"""A module as a network: its genes, its copies, and what is refused."""

import copy
import pickle
import threading

import numpy as np
import pytest
import torch
from torch import nn

import zoo
from neuroevo import Classification, InputError, Regression, blocks_of, by_layer, by_neuron, evolve
from neuroevo.torch import TorchNetwork

each_kind = pytest.mark.parametrize("kind", zoo.KINDS)


def contents(module):
    values = [(name, x.tolist()) for name, x in module.state_dict().items()]
    flags = [(id(x), x.data_ptr(), x.requires_grad, x.grad) for x in module.parameters()]
    return values, flags, [part.training for part in module.modules()]


@each_kind
def test_its_genes_are_the_trainable_parameters_and_each_partition_covers_them(kind):
    module, _ = zoo.made(kind)
    network = TorchNetwork(module)
    trainable = [x for x in module.parameters() if x.requires_grad]
    assert network.weights.tolist() == nn.utils.parameters_to_vector(trainable).tolist()
    for partition in (by_layer, by_neuron):
        assert sum(map(len, blocks_of(network, partition))) == network.mask.sum()


@each_kind
def test_the_users_module_data_generator_and_threads_are_left_alone(kind):
    module, X = zoo.made(kind)
    before = contents(module), X.tolist(), torch.get_rng_state().tolist(), torch.get_num_threads()
    network = TorchNetwork(module, threads=3)
    result = evolve("gilt-pso", network, Classification(X, zoo.LABELS), 60, 0)
    result.network.module().train()
    result.network.initialized(0)(X)
    after = contents(module), X.tolist(), torch.get_rng_state().tolist(), torch.get_num_threads()
    assert after == before


def test_no_later_change_to_a_module_reaches_the_network():
    module, X = zoo.made("frozen convolution")
    network = TorchNetwork(module)
    expected, returned = network(X), network.module()
    for changed in (module, returned):
        for parameter in changed.parameters():
            parameter.data.add_(1.0)
    np.testing.assert_array_equal(network(X), expected)
    np.testing.assert_array_equal(zoo.outputs(network.module(), X), expected)
    assert [x.requires_grad for x in returned.parameters()] == [False] * 2 + [True] * 4
    with pytest.raises(AttributeError, match="immutable"):
        network.output = "tanh"
    with pytest.raises(ValueError, match="read-only"):
        network.weights[0] = 1


def test_shared_parameters_stay_shared_and_count_once():
    network = TorchNetwork(zoo.made("shared")[0])
    module = network.initialized(1).module()
    assert module[0].weight is module[3].parts[1].weight
    assert [len(layer) for layer in by_layer(network)] == [20, 20, 4, 15]


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        (nn.Linear(3, 4), (2, 3)),
        (nn.Conv2d(4, 6, 2, groups=2), (2, 4, 3, 3)),
        (nn.ConvTranspose1d(4, 6, 2, groups=2), (2, 4, 3)),
        (nn.BatchNorm1d(4), (2, 4)),
    ],
    ids=lambda x: type(x).__name__,
)
def test_a_unit_is_all_that_moves_one_output_channel(layer, shape):
    network, X = TorchNetwork(layer), torch.rand(shape) + 1
    for channel, unit in enumerate(units := by_neuron(network)):
        moved = network.with_genes(unit, network.weights[unit] + 1)(X) - network(X)
        assert moved.transpose(0, 1).flatten(1).any(1).nonzero().tolist() == [[channel]]
    assert len(units) == network(X).shape[1]


def test_a_recurrent_layers_rows_belong_to_one_stack():
    units = by_neuron(TorchNetwork(nn.GRU(4, 3, num_layers=2)))
    assert [len(unit) for unit in units] == [4 + 3 + 2] * 9 + [3 + 3 + 2] * 9


def test_an_embeddings_padding_row_never_moves():
    module, X = zoo.made("embedding and transformer")
    result = evolve("ga", TorchNetwork(module), Classification(X, zoo.LABELS), 200, 0)
    table = result.network.module()[0].weight
    assert (table != module[0].weight).any(1).tolist() == [False] + [True] * 6


def test_fresh_weights_come_from_the_seed_and_each_layers_own_rule():
    network = TorchNetwork(zoo.made("attention")[0])
    assert network.initialized(1) == network.initialized(1) != network.initialized(2)
    attention, head = network.initialized(1).module().parts
    assert not attention.out_proj.bias.any()
    assert 0.2 < head.weight.abs().max() <= 0.5
    assert not torch.equal(attention.in_proj_weight, network.module().parts[0].in_proj_weight)


def test_a_call_takes_arrays_or_whatever_the_module_does():
    layer, x = nn.MultiheadAttention(4, 2).eval(), torch.rand(3, 2, 4)
    given, weights = TorchNetwork(layer)(x, x, x, need_weights=False)
    torch.testing.assert_close(given, layer(x, x, x)[0])
    assert (weights, given.requires_grad) == (None, False)
    adding = TorchNetwork(zoo.Around(lambda pair, f: f(pair[0]) + pair[1], nn.PReLU()))
    assert adding([x, x[0]]).tolist() == adding(x=[x, x[0]]).tolist() == (x + x[0]).tolist()
    layer = nn.Linear(2, 1)
    found = TorchNetwork(layer)([[1, 2]])
    assert (found.dtype, found.item()) == (np.float64, layer(torch.tensor([1.0, 2.0])).item())


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_evolves_through_single_precision_genes(dtype):
    module, X = zoo.made("dropout")
    problem = Classification(X, zoo.LABELS, "log_loss")
    best = evolve("pso", TorchNetwork(module.to(dtype)), problem, 300, 0)
    assert (best.network.weights.dtype, best.network.module()[2].weight.dtype) == (
        np.float32,
        dtype,
    )
    assert best.loss == pytest.approx(zoo.cross_entropy(best.network.module(), X), rel=0.02)


def test_a_copy_or_a_pickle_is_equal_and_works():
    module, X = zoo.made("lstm")
    network = Classification(X, zoo.LABELS).prepare(TorchNetwork(module))
    for other in (pickle.loads(pickle.dumps(network)), copy.deepcopy(network)):
        assert (other, hash(other), other.n_outputs) == (network, hash(network), 3)
        np.testing.assert_array_equal(other(X), network(X))


def locked():
    module = nn.Linear(2, 2)
    module.lock = threading.Lock()
    return module


@pytest.mark.parametrize(
    ("make", "options", "words"),
    [
        (lambda: nn.Linear, {}, r"Call it: Linear"),
        (lambda: "linear", {}, "must be a torch.nn.Module"),
        (nn.ReLU, {}, "no parameter that requires"),
        (lambda: nn.Linear(2, 2).requires_grad_(False), {}, "no parameter that requires"),
        (lambda: nn.LazyLinear(2), {}, "Call the module once"),
        (lambda: nn.Linear(2, 2, device="meta"), {}, "no values"),
        (lambda: nn.Linear(2, 2, dtype=torch.cfloat), {}, "complex"),
        (lambda: nn.DataParallel(nn.Linear(2, 2)), {}, "plain module"),
        (locked, {}, "cannot be copied"),
        (zoo.perceptron, {"device": "gpu"}, "such as 'cpu' or 'cuda', not 'gpu'"),
        (zoo.perceptron, {"device": "cuda:99"}, "'cuda:99' is not available.*Use device='cpu'"),
        (zoo.perceptron, {"device": "meta"}, "not available"),
        (zoo.perceptron, {"device": "xla"}, "not available"),
        (zoo.perceptron, {"output": "sigmoid"}, "logistic"),
        (zoo.perceptron, {"threads": 0}, "threads"),
        (zoo.perceptron, {"chunk_size": 0}, "chunk_size must be a whole number"),
        (zoo.perceptron, {"devise": "cpu"}, "device"),
    ],
)
def test_a_module_or_option_that_cannot_work_is_refused_at_once(make, options, words):
    with pytest.raises(InputError, match=words):
        TorchNetwork(make(), **options)


class Remembering(nn.Linear):
    total = 0

    def forward(self, x):
        self.total = self.total + super().forward(x)
        return self.total


def around(function):
    return zoo.Around(function, nn.Linear(4, 3))


@pytest.mark.parametrize(
    ("module", "options", "words"),
    [
        (nn.Linear(5, 3), {}, r"(?s)shape \(rows, 4\).*cannot be multiplied"),
        (nn.Linear(4, 2), {}, "2 outputs, but y has 3 classes"),
        (nn.LSTM(4, 3), {}, "one tensor, not a tuple"),
        (around(lambda x, layer: layer(x).sum()), {}, "first axis"),
        (around(lambda x, layer: layer(x) + 1e-9 * torch.rand(1)), {}, "random numbers"),
        (Remembering(4, 3), {}, "keeps a state"),
        (nn.GRU(4, 3), {"recurrent": True}, "mixes the rows"),
        (nn.GRUCell(4, 3), {"recurrent": True}, r"return \(outputs, state\)"),
        (nn.Sequential(nn.Linear(4, 3)), {"recurrent": True}, "positional"),
        (nn.Linear(4, 3), {"output": "identity"}, "computed from logits"),
    ],
)
def test_a_module_that_does_not_fit_the_problem_is_refused(module, options, words, iris):
    with pytest.raises(InputError, match=words):
        Classification(iris.X, iris.y, "log_loss").prepare(TorchNetwork(module, **options))


def test_a_bare_module_is_told_of_its_wrapper(iris):
    with pytest.raises(InputError, match=r"TorchNetwork\(module\)"):
        evolve("pso", zoo.perceptron(), iris)
    with pytest.raises(InputError, match=r"TorchNetwork\(module\)"):
        iris.predict(zoo.perceptron(), iris.X)


def test_weights_that_are_not_finite_are_refused():
    layer = nn.Linear(1, 1)
    layer.bias.data[0] = torch.nan
    with pytest.raises(InputError, match="NaN"):
        evolve("pso", TorchNetwork(layer), Regression([[0.0]], [1.0]))
