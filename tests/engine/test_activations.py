"""All the forms of an activation agree. The exports' are in models/test_export.py."""

import numpy as np
import pytest
from scipy import optimize

from neuroevo import Network, Regression
from neuroevo._network.activations import ACTIVATIONS

pytestmark = pytest.mark.parametrize("name", ACTIVATIONS)

X = np.random.default_rng(0).normal(size=(30, 3))


@pytest.mark.parametrize("live", [1.0, 0.3])
def test_the_kernels_agree_with_numpy(name, live):
    network = Network([3, 9, 9, 2], name, name)
    mask = np.random.default_rng(1).random(network.n_genes) < live
    mask[:4], mask[36] = False, True  # The first hidden unit reads nothing, and is read.
    network = network.replace(mask=mask).initialized(0)
    expected = np.mean((network(X) - X[:, :2]) ** 2)
    assert Regression(X, X[:, :2]).evaluate(network) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("compiled", [True, False])
def test_the_slopes_agree_with_finite_differences(name, compiled):
    network = Network([3, 4, 2], name, name).initialized(0)

    def error(weights):
        return np.sum((network.replace(weights=weights)(X) - X[:, :2]) ** 2) / 2

    derivatives = Regression(X, X[:, :2], compiled=compiled).derivatives(network)
    expected = optimize.approx_fprime(network.weights, error)
    assert derivatives.gradient(network.weights)[1] == pytest.approx(expected, abs=1e-4)
