import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import oracle
from neuroevo import Graph, InputError, Network, Recurrent, Scaling, by_layer, by_neuron
from neuroevo.networks.scaling import pooled
from neuroevo.storage import fingerprint, pack_network, unpack_network

SEEDS = st.integers(0, 2**16).map(np.random.default_rng)


@given(SEEDS, st.sampled_from([None, *oracle.FUNCTIONS]))
def test_any_graph_computes_what_its_links_say(rng, output):
    graph, sequence = oracle.random_graph(rng, 3, 2, output), rng.normal(size=(6, 3))
    expected = oracle.graph_run(graph, sequence)
    np.testing.assert_allclose(graph.run(sequence), expected, atol=1e-12)
    np.testing.assert_allclose(graph(sequence)[0], expected[0], atol=1e-12)
    for partition in (by_layer, by_neuron):
        assert sorted(np.concatenate(partition(graph))) == list(range(graph.n_genes))


def test_recurrent_is_elmans_equation():
    graph, rng = Recurrent([2, 3, 1]).initialized(0), np.random.default_rng(0)
    first, second = (graph.weights[genes] for genes in by_layer(graph))
    first, hidden, sequence = first.reshape(3, 6), np.zeros(3), rng.normal(size=(5, 2))
    for x, output in zip(sequence, graph.run(sequence), strict=True):
        hidden = np.tanh(first[:, :2] @ x + first[:, 2:5] @ hidden + first[:, 5])
        assert output == pytest.approx(second[:3] @ hidden + second[3])
    deep = Recurrent([2, 3, 4, 1], bias=False)
    assert [len(block) for block in by_layer(deep)] == [15, 28, 4]
    assert (deep.topology, deep.n_weights, deep.n_genes) == ("2-3-4-1 recurrent", 47, 47)


@given(SEEDS)
def test_a_graph_is_a_value(rng):
    graph = oracle.random_graph(rng, 2, 2, "tanh").replace(scaling=Scaling([1, 2], [3, 4]))
    for copy in (pickle.loads(pickle.dumps(graph)), unpack_network(*pack_network(graph))):
        assert (copy, hash(copy), fingerprint(copy)) == (graph, hash(graph), fingerprint(graph))
    for other in (graph.with_genes([0], 9.0), graph.replace(scaling=None)):
        assert (other != graph, fingerprint(other) != fingerprint(graph)) == (True, True)
    with pytest.raises(ValueError, match="read-only"):
        graph.weights[0] = 1
    with pytest.raises(AttributeError, match="immutable"):
        graph.output = "relu"


@pytest.mark.parametrize(
    ("sources", "targets", "options", "words"),
    [
        ([2], [1], {}, "from unit 2 to 1, leads back"),
        ([1], [1], {}, "leads back"),
        ([3], [3], {}, "leaves an output"),
        ([0, 0], [1, 1], {}, "Link 1, .* twice"),
        ([4], [1], {}, "reads no unit"),
        ([1], [0], {"delayed": [True]}, "must feed a hidden"),
        ([-1], [1], {"delayed": [True]}, "cannot be delayed"),
        ([0, 1], [2], {}, "one value for each link"),
        ([0.5], [2], {}, "units' numbers"),
        ([0], [2], {"weights": [1, 2]}, r"needs \(1,\)"),
        ([0], [2], {"hidden": "tanh"}, "lists activations"),
        ([0], [2], {"hidden": ["tanh", np.sin]}, "only built-in"),
        ([0], [2], {"scaling": Scaling([0, 0], [1, 1])}, "Scaling of 1 inputs"),
    ],
)
def test_wrong_wiring_is_explained(sources, targets, options, words):
    with pytest.raises(InputError, match=words):
        Graph(1, 1, sources, targets, **{"hidden": ["tanh", "relu"], **options})


def test_a_recurrent_network_needs_a_hidden_layer_of_a_sane_size():
    with pytest.raises(InputError, match=r"as in \[3, 8, 1\]"):
        Recurrent([3, 1])
    with pytest.raises(InputError, match="the limit is"):
        Recurrent([3, 100_000, 1])


def test_a_network_without_biases_is_an_odd_function():
    network, X = Network([3, 4, 2], bias=False).initialized(0), np.eye(3)
    assert np.count_nonzero(network.weights) == network.mask.sum() == 20
    np.testing.assert_allclose(network(-X), -network(X))
    assert unpack_network(*pack_network(network)) == network
    assert not Network([3, 2], init="zeros").initialized(0).weights.any()


@given(SEEDS)
def test_pooled_statistics_are_those_of_all_the_rows(rng):
    parts = [rng.normal(1e6, 3, (rng.integers(1, 9), 2)) for _ in range(4)]
    scaling = pooled([Scaling(x.mean(axis=0), x.var(axis=0), len(x)) for x in parts])
    rows, plain = np.concatenate(parts), Network([2, 1]).initialized(0)
    expected = plain((rows - rows.mean(axis=0)) / rows.std(axis=0))
    np.testing.assert_allclose(plain.replace(scaling=scaling)(rows), expected, atol=1e-7)
