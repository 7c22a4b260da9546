"""A `Population` of PyTorch modules."""

import numpy as np
import pytest
import torch
from torch import nn

from neuroevo import InputError, Network, Population
from neuroevo.torch import TorchNetwork


class Remembering(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell = nn.LSTMCell(3, 2)

    def forward(self, inputs, state):
        state = self.cell(inputs, state)
        return state[0], state


def test_each_module_has_its_own_memory_beside_other_kinds():
    networks = [TorchNetwork(Remembering(), recurrent=True).initialized(k) for k in range(2)]
    networks.append(Network([3, 2]).initialized(0))
    population, memories = Population(networks), [None] * 3
    for seen in np.random.default_rng(0).normal(size=(3, 3, 3)):
        for k, found in enumerate(population.step(torch.tensor(seen))):
            expected, memories[k] = networks[k].step(seen[None, k], memories[k])
            np.testing.assert_allclose(found, expected[0])
    with pytest.raises(InputError, match="It must be"):
        population.step(np.ones((3, 4)))


@pytest.mark.parametrize(
    ("module", "seen"),
    [
        (nn.Conv2d(1, 2, 3), np.linspace(0, 1, 18).reshape(2, 1, 3, 3)),
        (nn.Embedding(5, 2), np.array([[1], [4]])),
    ],
)
def test_observations_may_be_images_or_tokens(module, seen):
    networks = [TorchNetwork(module).initialized(k) for k in range(2)]
    expected = [network(row[None])[0] for network, row in zip(networks, seen, strict=True)]
    np.testing.assert_allclose(Population(networks).step(seen), expected)
