"""`Population`, whose members all take a step in one call."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.test_one_row import OUTPUTS, random_graph
from neuroevo import (
    Fitness,
    Graph,
    InputError,
    Network,
    Population,
    Recurrent,
    Scaling,
    evolve,
)
from neuroevo.networks.candidates import GeneRows
from neuroevo.networks.graphs import together

SCALING = Scaling([1, 0, -1], [4, 0, 2])
LAYERED = [Network([3, 4, 2], "relu").initialized(seed) for seed in range(5)]


def rows_of(like, rng):
    like = like.initialized(rng)
    block = rng.permutation(like.n_genes)[: like.n_genes // 2]
    return GeneRows(like, block, rng.normal(size=(6, len(block))).astype(np.float32))


def check_against_each_member(networks, rng, rtol):
    """Play a game in which members are left out, reordered and reset at random."""
    population, members = Population(networks), list(networks)
    memories, count = [None] * len(members), len(members)
    for frame in range(8):
        mask, order = rng.random(count) < 0.6, rng.permutation(count)
        named = [None, mask, order[:3].tolist(), order][frame % 4]
        chosen = np.arange(count) if named is None else np.arange(count)[named]
        seen = rng.normal(size=(len(chosen), 3))
        outputs = population.step(seen, named)
        assert outputs.shape == (len(chosen), 2)
        for k, row, found in zip(chosen, seen, outputs, strict=True):
            expected, memories[k] = members[k].step(row, memories[k])
            np.testing.assert_allclose(found, expected, rtol=rtol, atol=rtol)
        if frame == 4:
            population.reset(mask)
            memories = [None if is_reset else x for is_reset, x in zip(mask, memories, strict=True)]
            population = pickle.loads(pickle.dumps(population))


@pytest.mark.slow
@settings(max_examples=40)
@given(st.integers(0, 10**6), st.sampled_from(OUTPUTS), st.sampled_from([None, SCALING]))
def test_small_graphs_give_the_bits_of_their_own_steps(seed, output, scaling):
    rng = np.random.default_rng(seed)
    graphs = [random_graph(rng, output, scaling) for _ in range(6)]
    for networks in (graphs, together(graphs), rows_of(graphs[0], rng), graphs[:1]):
        check_against_each_member(networks, rng, rtol=0)


@pytest.mark.parametrize("output", [None, "softmax", "logistic"])
@pytest.mark.parametrize("shortcuts", [False, True])
def test_layered_networks_give_the_outputs_of_their_own_calls(output, shortcuts):
    rng, scaling = np.random.default_rng(0), SCALING if shortcuts else None
    like = Network([3, 4, 3, 2], output=output, shortcuts=shortcuts, scaling=scaling, bias=False)
    rows = rows_of(like, rng)
    for networks in (rows, list(rows)):
        check_against_each_member(networks, rng, rtol=1e-12)


@pytest.mark.slow
def test_members_may_be_of_different_kinds():
    rng = np.random.default_rng(0)
    others = [Recurrent([3, 20, 2]), Network([3, 2]), Network([3, 3, 2], np.cos)]
    mixed = [*LAYERED, *(x.initialized(0) for x in others)]
    mixed += [random_graph(rng, output) for output in (None, "tanh", None, "softmax")]
    check_against_each_member([mixed[k] for k in rng.permutation(len(mixed))], rng, rtol=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("output", OUTPUTS)
def test_overflow_gives_what_it_gives_in_a_members_own_step(output):
    weights = [1.0, 1e300, -1e300, np.nan, -7e-8]
    graphs = [Graph(1, 2, [0, -1], [1, 2], output=output, weights=[x, 0.5]) for x in weights]
    np.testing.assert_array_equal(Population(graphs).step([1e10]), [x([1e10]) for x in graphs])


@pytest.mark.slow
@pytest.mark.parametrize("strategy", ["ga", "neat"])
def test_a_results_population_steps(strategy):
    problem = Fitness(lambda network: network([1, 2, 3]).sum())
    result = evolve(strategy, Network([3, 2]), problem, 400, seed=0)
    outputs = Population(result.population).step([1, 2, 3])
    np.testing.assert_allclose(outputs.sum(axis=1), result.losses, atol=1e-6)


def test_observations_may_have_any_layout_or_be_shared():
    population, seen = Population(LAYERED), np.arange(15).reshape(5, 3)
    expected = [network(row) for network, row in zip(LAYERED, seen, strict=True)]
    for form in (seen, seen.tolist(), np.asfortranarray(seen, float), seen.astype(np.float32)):
        np.testing.assert_allclose(population.step(form), expected)
    np.testing.assert_allclose(population.step((1, 2, 3), [4]), LAYERED[4]([[1, 2, 3]]))


def test_nobody_need_be_alive():
    population = Population(LAYERED)
    assert population.step([], []).shape == (0, 2)
    assert population.step(np.empty((0, 3)), [False] * 5).shape == (0, 2)


def test_a_member_is_built_once_and_only_when_it_is_asked_for(monkeypatch):
    rows, built = rows_of(LAYERED[0], np.random.default_rng(0)), []
    expected, build = list(rows), Network.with_genes
    monkeypatch.setattr(Network, "with_genes", lambda *given: built.append(1) or build(*given))
    population = Population(rows, again=2)
    population.step([1, 2, 3])
    assert repr(population) == "<Population of 6 networks (Network), 2 of them scored again>"
    assert not built
    assert population[5] is population[-1] is population[np.int64(5)] is population[4:][1]
    assert (list(population), len(built)) == (expected, 6)
    with pytest.raises(IndexError):
        population[6]


@pytest.mark.parametrize(
    ("observations", "members", "message"),
    [
        (np.ones((4, 3)), None, r"shape \(4, 3\). It must be \(5, 3\)"),
        (np.ones((1, 3)), None, r"or \(3,\), one row that they all see"),
        (np.ones((3, 5)), None, r"must be \(5, 3\)"),
        (np.ones((5, 1, 3)), None, r"must be \(5, 3\)"),
        (np.ones(5), None, r"must be \(5, 3\)"),
        (1.0, None, r"must be \(5, 3\)"),
        (np.ones((5, 3)), [0, 1], r"must be \(2, 3\).*observations\[alive\]"),
        ([[1, 2, 3], [1, 2]], [0, 1], "rectangular"),
        ([[1, 2, 3], [1, "up", 3]], [0, 1], "real numbers"),
        ([[], []], [0, 1], r"must be \(2, 3\)"),
        ([[1, 2, 3], [1, np.nan, 3]], [0, 4], "member 4 is not finite"),
        *(
            ([1, 2, 3], members, "different indices from 0 to 4")
            for members in ([5], [-1], [1, 0, 1, 1, 0], [True], [0.5], [[0]], [[0], [1, 2]], "all")
        ),
    ],
)
def test_a_bad_step_is_refused(observations, members, message):
    with pytest.raises(InputError, match=message):
        Population(LAYERED).step(observations, members)


@pytest.mark.parametrize(
    ("networks", "message"),
    [
        (LAYERED[0], "takes a sequence of networks"),
        ([LAYERED[0], len], "Give a Network"),
        ([LAYERED[0], Network([2, 2])], "different numbers of inputs"),
        ([LAYERED[0], Network([3, 1])], "different numbers of outputs"),
        ([Network([3, 2])], "no weights yet"),
        ([Recurrent([3, 1, 2])], "no weights yet"),
    ],
)
def test_members_that_cannot_step_together_are_refused(networks, message):
    with pytest.raises(InputError, match=message):
        Population(networks).step([1, 2, 3])
