"""How large the tensors of a search grow, as PyTorch's dispatcher sees them."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional

import zoo
from neuroevo import Classification, by_layer
from neuroevo.torch import TorchNetwork


def wide_convolution():
    layers = nn.Conv2d(1, 32, 3, padding=1), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten()
    return nn.Sequential(*layers, nn.Linear(32, 3))


def around(function):
    return lambda: zoo.Around(function, nn.Linear(4, 3))


def filled(x, layer):
    wide = layer(x[:1]).new_zeros(len(x), 3, 3000)
    wide[..., 0] = layer(x)
    return wide.sum(2)


# In each case, three candidates on all the rows would make a tensor of over 8 MB.
LARGE = {
    "convolution on many rows": (wide_convolution, (100, 1, 32, 32)),
    "convolution on few rows": (wide_convolution, (25, 1, 32, 32)),
    "attention": (zoo.attending, (40, 200, 4)),
    "attention without heads": (
        around(lambda x, f: functional.scaled_dot_product_attention(*[f(x)] * 3).mean(1)),
        (40, 200, 4),
    ),
    "gru": (
        lambda: zoo.Around(zoo.last_step, nn.GRU(4, 32, batch_first=True), nn.Linear(32, 3)),
        (2200, 10, 4),
    ),
    "pairs of rows": (around(lambda x, f: (f(x) @ f(x).T).softmax(1) @ f(x)), (950, 4)),
    "a tensor that is filled in": (around(filled), (100, 4)),
}


@pytest.mark.parametrize("kind", LARGE)
def test_by_default_no_tensor_passes_eight_megabytes(kind):
    make, shape = LARGE[kind]
    torch.manual_seed(0)
    module, X = make().eval(), np.random.default_rng(0).normal(size=shape)
    network, y = TorchNetwork(module), np.arange(len(X)) % 3
    problem, block = Classification(X, y, "log_loss"), by_layer(network)[0]
    score, genes = problem.scorer(network, block), np.tile(network.weights[block], (3, 1))
    score(genes[:2])  # The first call also tries whether two candidates can be batched.
    with zoo.Peak() as peak:
        losses = [*score(genes), problem.evaluate(network)]
    assert 4e6 < peak.bytes <= 8e6
    assert losses == pytest.approx([zoo.cross_entropy(module, X, y)] * 4, rel=1e-5)


def test_a_large_frozen_weight_that_is_cast_to_the_inputs_type_does_not_shrink_the_calls():
    calls = []

    def forward(x, frozen, head):
        calls.append(len(x))
        return head(x + frozen.weight.type_as(x)[0])

    frozen = nn.Embedding(500_000, 4).requires_grad_(False)
    network = TorchNetwork(zoo.Around(forward, frozen, nn.Linear(4, 3)))
    zoo.searched(Classification(zoo.made("perceptron")[1], zoo.LABELS), network)
    assert calls[-1] == zoo.ROWS


@settings(max_examples=10, derandomize=True, deadline=None)
@given(st.integers(6, 120), st.integers(1, 5))
def test_chunk_size_bounds_the_rows_of_a_call_over_all_its_candidates(chunk_size, population):
    module, X = nn.Sequential(nn.Linear(4, 500), nn.GELU(), nn.Linear(500, 3)), np.ones((24, 4))
    network, block = TorchNetwork(module, chunk_size=chunk_size), np.arange(2000, 2500)
    score = Classification(X, zoo.LABELS).scorer(network, block)
    score(genes := np.zeros((population, len(block))))
    with zoo.Peak() as peak:
        score(genes)
    row_bytes, everything = 500 * 4, population * len(X)
    assert min(chunk_size, everything) / 3 < peak.bytes / row_bytes <= chunk_size
