"""`Restarts` leaves a stalled search and keeps its best attempt; `Race` backs the best entrant."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neuroevo import Fitness, InputError, Network, State, Strategy, by_gene, evolve, make_strategy
from neuroevo_experiments import Study
from neuroevo_strategies import (
    CMAES,
    DE,
    SNES,
    Chain,
    Coached,
    Islands,
    Layered,
    Race,
    Restarts,
    Rprop,
)

NETWORK = Network([1, 1], weights=[0.0, 0.0])


class Script(Strategy):
    """Each attempt takes the next list, and its generations move the first gene to those values."""

    def __init__(self, *attempts):
        self.attempts, self.steps = list(attempts), []

    def start(self, network, run):
        self.steps.append(0)
        return State(network=network)

    def step(self, state, run):
        values = self.attempts[min(len(self.steps), len(self.attempts)) - 1]
        network = NETWORK.with_genes([0], [values[min(self.steps[-1], len(values) - 1)]])
        loss = run.evaluate_all([network])[0]
        self.steps[-1] += 1
        state.network, state.loss, state.estimated = network, loss, run.problem.noisy


def first_gene(network):
    return network.weights[0]


def noisy_gene(network, rng):
    return network.weights[0] + rng.normal(0, 5)


def test_an_attempt_ends_after_its_patience_and_the_best_one_is_returned():
    script = Script([9, 8, 7], [5, 2], [6])
    result = evolve(Restarts(script, patience=3), NETWORK, Fitness(first_gene), 15, 0)
    assert result.history["restarts"].tolist() == [0] * 6 + [1] * 5 + [2] * 4
    assert (result.loss, result.network.weights[0]) == (2, 2)


@pytest.mark.parametrize(
    ("first", "tolerance", "restarts"), [(200, 1e-9, 0), (200, 0.1, 3), (100, 0.1, 0)]
)
def test_a_fall_counts_unless_it_is_small_for_the_loss_and_its_fall(first, tolerance, restarts):
    script = Script([first, *(100 - np.arange(20) / 8)])
    strategy = Restarts(script, patience=4, tolerance=tolerance)
    assert evolve(strategy, NETWORK, Fitness(first_gene), 20, 0).history["restarts"][-1] == restarts


def test_an_attempt_that_creeps_far_behind_the_best_is_given_up():
    script = Script([1], 100 - np.arange(50) / 1000, [0])
    assert evolve(Restarts(script, patience=3), NETWORK, Fitness(first_gene), 12, 0).loss == 0


@settings(max_examples=40)
@given(st.lists(st.lists(st.integers(0, 9), min_size=1, max_size=4), min_size=1, max_size=5))
def test_the_result_is_the_lowest_loss_of_all_the_attempts(attempts):
    falling, seen = [sorted(x, reverse=True) for x in attempts], []
    watched = Fitness(lambda network: seen.append(first_gene(network)) or seen[-1])
    result = evolve(Restarts(Script(*falling), patience=2), NETWORK, watched, 25, 0)
    assert result.loss == result.network.weights[0] == min(seen)
    assert (np.diff(result.history["loss"]) <= 0).all()


@pytest.mark.parametrize("later", [1, 3])
def test_under_noise_the_truly_better_attempt_is_returned(later):
    for seed in range(5):
        strategy = Restarts(Script([2], [later]), patience=5)
        result = evolve(strategy, NETWORK, Fitness(noisy_gene, noisy=True), 400, seed)
        assert np.nanmax(result.history["restarts"]) > 0
        assert result.network.weights[0] == min(2, later)


def test_the_population_grows_and_other_strategies_take_turns():
    def sizes(strategy):
        seen = []
        note = [lambda so_far: seen.append(len(so_far.losses))]
        evolve(strategy, NETWORK, Fitness(lambda _: 1.0), 300, 0, callbacks=note)
        return [size for size, before in zip(seen, [0, *seen], strict=False) if size != before]

    assert sizes(Restarts(DE(4), patience=2, growth=2))[:4] == [4, 8, 16, 32]
    assert sizes(Restarts(DE(4), then=[DE(6), DE(5)], patience=2))[:5] == [4, 6, 5, 4, 6]


@pytest.mark.slow
def test_restarts_find_the_deeper_of_two_basins_more_often():
    def basins(network):
        x = network.weights
        return min(((x - 1) ** 2).sum() + 1, ((x + 1.5) ** 2).sum())

    def solved(strategy):
        return sum(evolve(strategy, NETWORK, Fitness(basins), 4000, k).loss < 0.5 for k in range(8))

    assert solved(SNES(sigma=1.5)) < solved(Restarts(SNES(sigma=1.5), tolerance=1e-3)) == 8


def test_a_gradient_trainer_needs_new_weights_to_try_something_else(iris):
    def losses(redraw):
        strategy = Restarts(Rprop(), patience=1, tolerance=0.5, redraw=redraw)
        result = evolve(strategy, Network([4, 2, 3]), iris, 100, 0)
        return set(result.history["loss"][result.history["restarts"] > 0].round(6))

    assert len(losses(False)) == 1 < len(losses(True))


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Restarts("enzo"), "also seeks a size"),
        (lambda: Restarts("de", then="pso"), "must be a list"),
        (lambda: Restarts("rprop", growth=2), "has the option population"),
        (lambda: Restarts("de", patience=0), "patience"),
        (lambda: Restarts(Coached("nsga2")), "also seeks a size"),
        (lambda: Race(Coached(Coached("enzo")), "de"), "also seeks a size"),
        (lambda: Race("de"), "would be alone"),
        (lambda: Race(["de", "pso"]), "as a list, `entrants`"),
        (lambda: Race("de", "obs"), "also seeks a size"),
        (lambda: Race("de", "pso", share=2), "share"),
    ],
)
def test_what_cannot_work_is_refused(make, words):
    with pytest.raises(InputError, match=words):
        make()


@pytest.mark.parametrize("noisy", [False, True])
def test_the_best_entrant_alone_gets_what_the_race_leaves(noisy):
    entrants = Script([3]), Script([2]), Script([4, 4, 4, 4, 2.5])
    problem = Fitness(noisy_gene if noisy else first_gene, noisy=noisy)
    result = evolve(Race(*entrants, share=0.25), NETWORK, problem, 400, 0)
    spent, entrant = result.history["evaluations"][:-1], result.history["entrant"][:-1]
    assert set(entrant[spent <= 100]) == {0, 1, 2}
    assert set(entrant[spent > 105]) == {1}
    assert result.network.weights[0] == 2
    assert result.message == f"{entrants[1]!r} won the race."


def test_a_study_describes_each_entrant_once():
    race = {"kind": "race", "entrants": ["de", "snes"]}
    study = Study(seeds=1, budget=100, task=[{"data": "iris"}], strategy={"race": race})
    description = study.run().plan.strategies["race"]
    assert (description.count("DE("), description.count("SNES(")) == (1, 1)


@pytest.mark.parametrize("budget", range(300, 304))
def test_the_winner_is_named_wherever_the_budget_ends(budget):
    result = evolve(Race(SNES(), SNES(6)), NETWORK, Fitness(first_gene), budget, 0)
    assert result.message.endswith("won the race.")


@pytest.mark.parametrize(
    ("kind", "name"), [(Race, "entrants"), (Islands, "islands"), (Chain, "stages")]
)
def test_a_changed_copy_replaces_strategies_that_were_given_by_position(kind, name):
    copy = make_strategy(kind("de", "pso"), **{name: ["ga", "snes"]})
    assert repr(copy) == repr(kind("ga", "snes"))


def test_a_sweep_by_gene_changes_one_live_gene_at_a_time():
    network, seen = Network([2, 1], weights=[1, 0, 1], mask=[True, False, True]), []
    assert [x.tolist() for x in by_gene(network)] == [[0], [2]]
    note = [lambda so_far: seen.append(np.ptp([x.weights for x in so_far.population], axis=0))]
    bowl = Fitness(lambda x: ((x.weights - 2) ** 2).sum())
    result = evolve(Layered(CMAES(), "by_gene"), network, bowl, 600, 0, callbacks=note)
    assert {tuple(np.flatnonzero(x)) for x in seen} == {(0,), (2,)}
    assert result.network.weights == pytest.approx([2, 0, 2], abs=0.01)
