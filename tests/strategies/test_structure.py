"""GILT on structure: the encoding, the cleaning, and the search with any optimizer."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import oracle
from neuroevo import (
    DoublePole,
    Fitness,
    Graph,
    InputError,
    Network,
    Recurrent,
    Regression,
    as_graph,
    evolve,
    random_blocks,
)
from neuroevo_strategies import Chain, GILTStructure
from neuroevo_strategies.structure.blueprint import Blueprint
from neuroevo_strategies.structure.cleaning import cleaned

GRID = np.array([[a / 2, b / 2] for a in range(-3, 4) for b in range(-3, 4)])
seeds = st.integers(0, 2**32)


def test_genes_become_weights_and_activations_as_documented():
    frame = Graph(2, 1, [-1, 0, 1, -1, 2], [2, 2, 2, 3, 3], hidden=["tanh"], weights=np.ones(5))
    genes = np.array([0.1, -0.4, -0.75, -0.3, 2.0, 0.0, 0.7, 0.2])
    graph = Blueprint(frame, ("tanh", "square", "relu"), genes).graph()
    assert (graph.hidden, graph.n_weights) == (("square",), 2)
    assert graph(GRID).ravel() == pytest.approx(3 * (0.2 - 0.5 * GRID[:, 1]) ** 2 - 0.6)


@given(seeds)
def test_a_blueprint_begins_as_the_graph_that_it_was_given(seed):
    rng = np.random.default_rng(seed)
    graph, sequence = oracle.random_graph(rng, 3, 2, "tanh"), rng.normal(size=(4, 3))
    blueprint = Blueprint.of(graph, ["identity", "relu", "logistic", "tanh"])
    expected = oracle.graph_run(graph, sequence)
    assert oracle.graph_run(blueprint.graph(), sequence) == pytest.approx(expected)
    assert blueprint.n_weights == graph.n_weights


def test_a_units_activation_evolves_in_its_own_layer():
    frame = as_graph(Network([2, 3, 2, 1]).initialized(np.random.default_rng(0)))
    blueprint = Blueprint.of(frame, ["tanh", "relu"])
    assert [len(block) for block in blueprint.genes_by_layer()] == [9 + 6, 8 + 4, 3]
    assert [len(block) for block in blueprint.genes_by_unit()] == [5, 5, 5, 6, 6, 3]


@given(seeds, st.booleans())
def test_cleaning_keeps_the_outputs_and_leaves_no_idle_unit(seed, recurrent):
    rng = np.random.default_rng(seed)
    graph, sequence = oracle.random_graph(rng, 2, 2, "tanh", recurrent), rng.normal(size=(4, 2))
    clean = cleaned(graph)
    assert oracle.graph_run(clean, sequence) == pytest.approx(oracle.graph_run(graph, sequence))
    assert clean.n_weights <= graph.n_weights
    read = clean.sources[clean.sources != clean.targets]
    assert set(range(2, 2 + len(clean.hidden))) <= set(read.tolist())
    assert cleaned(clean) == clean


def test_a_constant_unit_becomes_a_bias():
    weights = [0.5, 1.0, 2.0, 3.0]
    graph = Graph(1, 1, [-1, -1, 0, 1], [1, 2, 2, 2], hidden=["square"], weights=weights)
    clean = cleaned(graph)
    assert (clean.hidden, clean.weights.tolist()) == ((), [1.75, 2.0])


def test_it_finds_the_activation_and_the_input_that_matter():
    problem = Regression(GRID, np.exp(-(GRID[:, 0] ** 2)))
    strategy = GILTStructure(activations=["gaussian", "identity"], price=0.005)
    results = [evolve(strategy, Network([2, 2, 1]), problem, 4000, seed) for seed in range(3)]
    best = min(results, key=lambda result: result.loss + 0.005 * result.network.n_weights)
    assert (best.network.hidden, best.network.n_weights) == (("gaussian",), 2)
    assert best.loss < 0.1 * np.var(problem.y)


def test_a_price_gives_a_smaller_network_and_the_plain_loss(iris):
    free, dear = (
        evolve(GILTStructure(price=price), Network([4, 6, 3]), iris, 4000, 0) for price in (0, 0.01)
    )
    assert dear.network.n_weights < free.network.n_weights / 2
    assert dear.loss == pytest.approx(oracle.loss(dear.network, iris), abs=1e-6)
    prices = dear.history["price"]
    assert (prices[0], prices[-1], (np.diff(prices) >= 0).all()) == (0, 0.01, True)


def test_the_population_has_plain_losses_and_the_problems_measures_reach_a_ranking():
    def error(graph):
        return np.mean((graph(GRID).ravel() - GRID[:, 0]) ** 2)

    shown, strategy = [], GILTStructure("ga", price=0.05)
    strategy.optimizer.register("ranking", lambda x, _: shown.append(x) or x.losses)
    problem = Fitness(lambda x: {"loss": error(x), "error": error(x)})
    result = evolve(strategy, Network([2, 2, 1]), problem, 900, 0)
    assert result.history["price"][-1] > 0
    assert result.losses.tolist() == pytest.approx([error(x) for x in result.population])
    assert shown[-1].measures["error"][:5] == pytest.approx(result.losses[:5])


def test_earlier_networks_with_the_same_links_join_the_first_generation(iris):
    old = evolve("de", Network([4, 3]), iris, 300, 0)
    start, stop = [*old.population, Network([4, 2, 3]).initialized(0)], [lambda _: True]
    new = evolve(GILTStructure("ga"), Network([4, 3]), iris, 300, 0, start=start, callbacks=stop)
    assert np.sort(new.losses)[:5] == pytest.approx(np.sort(old.losses)[:5], rel=1e-4)


def test_the_default_price_follows_the_scale_of_the_losses():
    def grown(scale, shift):
        problem = Fitness(lambda x: scale * np.mean((x(GRID).ravel() - GRID[:, 0]) ** 2) + shift)
        return evolve("gilt-structure", Network([2, 2, 1]), problem, 600, 0)

    plain, scaled = grown(1, 0), grown(1024, -4096)
    assert scaled.network == plain.network
    assert scaled.history["price"] == pytest.approx(1024 * plain.history["price"])
    assert plain.history["price"][-1] > 0


@pytest.mark.parametrize("partition", ["whole", "by_neuron", random_blocks(7)])
@pytest.mark.parametrize("optimizer", ["pso", "ga", "de", "cma-es", "openai-es", "ars", "pgpe"])
def test_any_optimizer_and_partition_serves_and_resumes(optimizer, partition, iris, tmp_path):
    strategy = GILTStructure({"kind": optimizer, "population": 6}, partition, generations=3)
    result = evolve(strategy, Network([4, 2, 3]), iris, 300, 0)
    assert result.loss == pytest.approx(oracle.loss(result.network, iris), abs=1e-6)
    assert result.loss < result.history["loss"][0]
    pause = [lambda so_far: so_far.history.generations == 8]
    for _ in range(2):
        resumed = evolve(
            strategy, Network([4, 2, 3]), iris, 300, 0, callbacks=pause, checkpoint=tmp_path / "c"
        )
    assert (resumed.network, resumed.counts) == (result.network, result.counts)


def test_it_adds_no_link_to_those_that_it_was_given(iris):
    network = Network([4, 3], mask=np.arange(15) % 2 == 0)
    found = evolve("gilt-structure", network, iris, 1000, 0).network
    allowed = set(zip(network.sources[network.mask], network.targets[network.mask], strict=True))
    assert set(zip(found.sources, found.targets, strict=True)) <= allowed


def test_a_policy_with_memory_earns_the_loss_that_is_reported():
    problem = DoublePole(velocities=False)
    result = evolve("gilt-structure", Recurrent([3, 2, 1]), problem, 500, 0)
    assert result.loss == problem.evaluate(result.network)


def test_a_chain_refines_the_weights_that_are_left(friedman):
    chain = Chain("gilt-structure", "cma-es")
    result = evolve(chain, Network([5, 3, 1]), friedman, 4000, 0)
    first = result.history["stage"] == 0
    assert result.network.n_weights == result.history["weights"][first][-1]
    assert result.loss < result.history["loss"][first][-1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"price": -1}, "price"),
        ({"activations": ["swish"]}, "swish"),
        ({"activations": []}, "activations"),
        ({"optimizer": "rprop"}, "Rprop"),
        ({"partition": "by_colour"}, "by_colour"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        GILTStructure(**options)


def test_bounds_are_refused_since_they_would_not_hold_for_the_weights():
    with pytest.raises(InputError, match="Leave out the bounds"):
        GILTStructure({"kind": "de", "bounds": (-1, 1)})
