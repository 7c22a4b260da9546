import copy
import pickle

import numpy as np
import pytest
from hypothesis import given

import oracle
from neuroevo import InputError, Network, blocks_of, by_layer


@given(oracle.cases())
def test_outputs_match_a_unit_by_unit_calculation(case):
    network, problem, _ = case
    np.testing.assert_allclose(network(problem.X), oracle.outputs(network, problem.X), atol=1e-12)


@pytest.mark.parametrize(
    ("sizes", "links", "biases"),
    [([16, 16, 1], 288, 17), ([2, 5, 5, 5, 1], 122, 16), ([21, 10, 3], 303, 13)],
)
def test_shortcut_networks_have_the_published_sizes(sizes, links, biases):
    network = Network(sizes, shortcuts=True)
    assert (network.n_weights, network.n_genes) == (links, links + biases)


def test_topology_counts_live_units_and_drops_empty_layers():
    network = Network([3, 2, 2, 1], shortcuts=True)
    pairs = zip(network.sources, network.targets, strict=True)
    mask = [pair in {(0, 3), (2, 3), (3, 7)} for pair in pairs]
    assert network.replace(mask=mask).topology == "2-1-1"


def test_masked_weights_stay_zero():
    network = Network([2, 1], weights=[1, 2, 3], mask=[True, False, True])
    assert network.weights.tolist() == [1, 0, 3]
    assert network.with_genes([0, 1], [5, 5]).weights.tolist() == [5, 0, 3]
    assert network.initialized(0).weights[1] == 0


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_a_network_is_an_immutable_value(clone):
    weights = np.ones(3)
    original = Network([2, 1], weights=weights)
    weights[:] = 0
    network = clone(original)
    assert network == original == Network([2, 1], weights=[1, 1, 1])
    assert network != Network([2, 1], weights=weights)
    with pytest.raises(ValueError, match="read-only"):
        network.weights[0] = 2
    with pytest.raises(AttributeError, match="replace"):
        network.output = "tanh"


@pytest.mark.parametrize(("init", "bound"), [("glorot", (6 / 150) ** 0.5), ("uniform", 1)])
def test_start_weights_fill_their_range(init, bound):
    weights = Network([100, 50], init=init, init_scale=0.5).initialized(0).weights
    assert (weights.min(), weights.max()) == pytest.approx((-bound / 2, bound / 2), rel=0.01)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Network([4]), "inputs, any hidden layers"),
        (lambda: Network(4), "inputs, any hidden layers"),
        (lambda: Network([4, 0, 2]), "at least 1, not 0"),
        (lambda: Network([4, 2.5]), "whole number"),
        (lambda: Network([4, 2], "tahn"), "Did you mean 'tanh'"),
        (lambda: Network([4, 2], shortcut=True), "Did you mean 'shortcuts'"),
        (lambda: Network([4, 1], output="softmax"), "logistic"),
        (lambda: Network([2, 1], weights=[1, 2]), r"needs \(3,\)"),
        (lambda: Network([2, 1], mask=[0, 1, 2]), "True and False"),
        (lambda: Network([10**6, 10**6]), "limit"),
        (lambda: Network([2, 1])([[1, 2]]), "no weights yet"),
        (lambda: Network([2, 1]).initialized(0)([[1, 2, 3]]), "3 columns"),
    ],
)
def test_mistakes_are_explained(make, words):
    with pytest.raises(InputError, match=words):
        make()


@given(oracle.cases())
def test_layer_blocks_hold_each_live_gene_once_and_feed_one_layer(case):
    network = case[0]
    blocks = blocks_of(network, by_layer)
    assert np.concatenate(blocks).tolist() == np.flatnonzero(network.mask).tolist()
    depth = np.repeat(np.arange(len(network.sizes)), network.sizes)
    assert all(len(set(depth[network.targets[block]])) == 1 for block in blocks)


@pytest.mark.parametrize(
    ("blocks", "words"),
    [([[0, 1]], "misses 1 .* gene 2"), ([[0, 1], [1, 2]], "repeats 1 .* gene 1"), ([0], "list")],
)
def test_a_faulty_partition_is_explained(blocks, words):
    with pytest.raises(InputError, match=words):
        blocks_of(Network([2, 1]), lambda network: blocks)
