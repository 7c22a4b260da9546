"""The population that a run shows, its statistics, its start and a strategy's own results."""

import pickle
from dataclasses import dataclass

import numpy as np
import pytest

import oracle
from neuroevo import Fitness, InputError, Network, Scored, State, Strategy, evolve
from neuroevo_strategies import PSO, Chain
from worlds import drifting

NETWORK = Network([4, 3, 3])


def test_a_callback_gets_true_losses_where_scoring_stopped_early_and_changes_no_count(iris):
    seen = []
    result = evolve("pso", NETWORK, iris, 1500, 0, callbacks=[seen.append])
    assert result.counts == evolve("pso", NETWORK, iris, 1500, 0).counts
    assert result.counts["rows"] < 0.9 * 1500 * iris.rows
    for so_far in (seen[50], pickle.loads(pickle.dumps(result))):
        expected = [oracle.loss(member, iris) for member in so_far.population]
        np.testing.assert_allclose(so_far.losses, expected, 1e-5)


@pytest.mark.parametrize("name", ["pso", "layered", "cma-es"])
def test_statistics_describe_each_generation_and_change_no_search(name, iris):
    seen = []
    result = evolve(name, NETWORK, iris, 600, 0, statistics=True, callbacks=[seen.append])
    assert result.network == evolve(name, NETWORK, iris, 600, 0).network
    for k in (0, 20, len(seen) - 1):
        genes = np.array([member.weights for member in seen[k].population])
        distances = [np.linalg.norm(row - genes.mean(axis=0)) for row in genes]
        mean = np.mean([oracle.loss(member, iris) for member in seen[k].population])
        assert result.history["diversity"][k] == pytest.approx(np.mean(distances))
        assert result.history["mean_loss"][k] == pytest.approx(mean, 1e-5)


def test_the_diversity_of_different_topologies_counts_an_absent_link_as_zero(iris):
    result = evolve("neat", Network([4, 3]), iris, 2000, 0, statistics=True)
    members = []
    for graph in result.population:
        names = [*range(4 + len(graph.hidden)), "a", "b", "c", "bias"]
        links = zip(graph.sources, graph.targets, graph.weights, strict=True)
        members.append({(names[a], names[b]): weight for a, b, weight in links})
    known = set().union(*members)
    table = np.array([[member.get(link, 0) for link in known] for member in members])
    assert len({len(graph.hidden) for graph in result.population}) > 1
    expected = np.linalg.norm(table - table.mean(axis=0), axis=1).mean()
    assert result.history["diversity"][-1] == pytest.approx(expected)


def test_a_strategy_without_a_population_has_empty_ones_and_nan_statistics(iris):
    result = evolve("rprop", NETWORK, iris, 50, 0, statistics=True)
    assert (len(result.population), result.losses.shape) == (0, (0,))
    assert np.isnan([result.history["mean_loss"], result.history["diversity"]]).all()


def test_the_members_of_a_normalising_run_carry_its_statistics():
    result = evolve("ga", Network([2, 1]), drifting(normalize=True), 100, 0)
    assert {member.scaling for member in result.population} == {result.learned}


def test_a_start_is_charged_and_resumes_and_belongs_to_its_checkpoint(iris, tmp_path):
    earlier = evolve("de", NETWORK, iris, 300, 1).population
    expected = evolve("ga", NETWORK, iris, 400, 0, start=earlier)
    assert expected.history["evaluations"][0] == 30 + 20
    options = {"callbacks": [lambda x: x.history.generations == 2], "checkpoint": tmp_path / "c"}
    for _ in range(2):
        result = evolve("ga", NETWORK, iris, 400, 0, start=earlier, **options)
    assert (result.network, result.evaluations) == (expected.network, expected.evaluations)
    with pytest.raises(InputError, match="another network"):
        evolve("ga", NETWORK, iris, 400, 0, start=earlier[1:], **options)


@pytest.mark.parametrize(
    ("start", "budget", "words"),
    [
        ([], 100, "no network with finite weights"),
        ([NETWORK], 100, "networks that have weights"),
        (np.zeros((2, 27)), 100, "networks that have weights"),
        (Network([4, 3]).initialized(0), 100, "must be alike"),
        ([NETWORK.initialized(0)] * 10, 25, "20 evaluations, and 10 more .* in start"),
        ([NETWORK.initialized(0)] * 30, 25, "start holds 30 networks"),
    ],
)
def test_a_start_that_cannot_work_is_refused(start, budget, words, iris):
    with pytest.raises(InputError, match=words):
        evolve("ga", NETWORK, iris, budget, 0, start=start)


@dataclass(kw_only=True)
class Collected(State):
    steps: int = 0


class Collector(Strategy):
    def start(self, network, run):
        return Collected(network=network)

    def step(self, state, run):
        state.loss, state.steps = run.evaluate(state.network), state.steps + 1
        state.extras["steps"], state.front = state.steps, (Scored(state.network, state.loss),)
        state.finished = state.steps == 3


def test_a_strategys_own_results_reach_the_result_through_a_chain_and_a_checkpoint(tmp_path):
    problem = Fitness(lambda x: x.weights.sum())
    for _ in range(2):
        chain = Chain(Collector(), "ga")
        result = evolve(chain, NETWORK, problem, 100, 0, checkpoint=tmp_path / "c")
        assert (result.steps, len(result.front), result.curve) == (3, 1, ())
        assert result.extras.keys() == {"steps", "front"}


class InPlace(PSO):
    def tell(self, genes, losses):
        super().tell(genes, losses)
        losses.sort()


def nudging(swarm, leader, rng):
    swarm.positions += 0.1
    return leader - swarm.positions


@pytest.mark.parametrize("budget", [150, 157])
def test_an_optimizer_that_changes_its_arrays_in_place_spoils_no_population(budget, iris):
    moving = PSO()
    moving.register("velocity", nudging)
    for optimizer in (InPlace(), moving):
        seen = []
        result = evolve(optimizer, NETWORK, iris, budget, 0, callbacks=[seen.append])
        for so_far in (seen[2], result):
            expected = [oracle.loss(member, iris) for member in so_far.population]
            np.testing.assert_allclose(so_far.losses, expected, 1e-5)


def test_a_normalising_run_starts_only_from_networks_that_carry_statistics():
    network, problem = Network([2, 1]), drifting(normalize=True)
    with pytest.raises(InputError, match="made without normalize=True"):
        evolve("ga", network, problem, 100, 0, start=network.initialized(0))
    earlier = evolve("ga", network, problem, 100, 0)
    later = evolve("ga", network, problem, 100, 0, start=earlier.population)
    assert later.learned.count > earlier.learned.count


def test_the_last_row_of_a_step_that_was_cut_short_has_statistics_too(iris):
    enzo = {"kind": "enzo", "bound": 0.03, "first_epochs": 40, "min_epochs": 5, "max_epochs": 20}
    result = evolve(enzo, NETWORK, iris, 1003, 0, statistics=True)
    assert result.history["mean_loss"][-1] == pytest.approx(result.losses.mean())
