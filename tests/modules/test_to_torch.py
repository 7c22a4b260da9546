"""Networks and graphs as modules."""

import io

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from neuroevo import Graph, InputError, Network, Recurrent, Scaling, evolve
from neuroevo.networks.activations import ACTIVATIONS
from neuroevo.torch import TorchNetwork, to_torch

hidden = st.sampled_from(list(ACTIVATIONS))
outputs = st.sampled_from([None, "softmax", *ACTIVATIONS])
scalings = st.sampled_from([None, Scaling([1, 2, 3], [4, 0, 0.5])])
X = np.random.default_rng(0).normal(size=(6, 3))


@st.composite
def networks(draw):
    sizes = [3, *draw(st.lists(st.integers(1, 3), max_size=2)), 2]
    options = {name: draw(st.booleans()) for name in ("shortcuts", "bias")}
    network = Network(sizes, draw(hidden), draw(outputs), scaling=draw(scalings), **options)
    kept = np.random.default_rng(1).random(network.n_genes) < draw(st.sampled_from([0, 0.6, 1]))
    return network.replace(mask=kept).initialized(0)


@st.composite
def graphs(draw):
    names = draw(st.lists(hidden, max_size=5))
    units = 3 + len(names)
    possible = [(a, b) for b in range(3, units + 2) for a in range(-1, min(b, units))]
    sources, targets = zip(*draw(st.sets(st.sampled_from(possible), min_size=1)), strict=True)
    options = {"hidden": names, "output": draw(outputs), "scaling": draw(scalings)}
    return Graph(3, 2, sources, targets, **options).initialized(0)


@settings(max_examples=200)
@given(networks() | graphs())
def test_the_module_gives_the_networks_outputs(network):
    found = to_torch(network, dtype=torch.float64)(torch.tensor(X))
    np.testing.assert_allclose(found.detach(), network(X), rtol=1e-10, atol=1e-13)


def test_a_plain_network_becomes_plain_layers_and_draws_nothing():
    before, network = torch.get_rng_state(), Network([3, 4, 2], "relu", "softmax").initialized(0)
    module = to_torch(network)
    assert [type(x) for x in module] == [nn.Linear, nn.ReLU, nn.Linear, nn.Softmax]
    assert torch.equal(torch.get_rng_state(), before)
    np.testing.assert_allclose(module(torch.tensor(X).float()).detach(), network(X), atol=1e-6)


def test_an_absent_link_stays_absent_under_training():
    module = to_torch(Graph(3, 2, [0, 1, 3], [3, 4, 5], hidden=["sine"]).initialized(0))
    descent, inputs = torch.optim.Adam(module.parameters(), 0.05), torch.tensor(X).float()
    first = module(inputs).square().mean().item()
    for _ in range(30):
        descent.zero_grad()
        module(inputs).square().mean().backward()
        descent.step()
    assert module(inputs).square().mean() < first / 2
    slopes = torch.autograd.functional.jacobian(module, inputs[0])
    assert (slopes != 0).tolist() == [[False, True, False], [True, False, False]]
    assert not module(torch.zeros(3)).any()


def test_a_grown_graph_is_saved_and_evolved_further_as_a_module(iris):
    grown = evolve("neat", Network([4, 3]), iris, 3000, 0)
    module = to_torch(grown.network)
    torch.save(module.state_dict(), file := io.BytesIO())
    module.load_state_dict(torch.load(io.BytesIO(file.getvalue())))
    network = TorchNetwork(module)
    assert iris.evaluate(network) == pytest.approx(grown.loss, rel=1e-4)
    assert evolve("cma-es", network, iris, 1000, 0).loss < grown.loss


@pytest.mark.parametrize(
    ("network", "options", "words"),
    [
        (Network([2, 1]), {}, "no weights yet"),
        (Network([2, 2, 1], np.cos).initialized(0), {}, "own activation"),
        (Recurrent([1, 2, 1]).initialized(0), {}, "delayed links"),
        (TorchNetwork(nn.Linear(1, 1)), {}, r"module\(\)"),
        (Network([2, 1]).initialized(0), {"dtype": "float"}, "torch.float64"),
        (Network([2, 1], bits=4).initialized(0), {}, "bits=None"),
    ],
)
def test_what_has_no_such_module_is_refused(network, options, words):
    with pytest.raises(InputError, match=words):
        to_torch(network, **options)


def test_inputs_of_another_width_are_refused():
    module = to_torch(Graph(3, 1, [0], [3], weights=[1.0]))
    with pytest.raises(AssertionError, match="3 inputs"):
        module(torch.zeros(2, 4))
