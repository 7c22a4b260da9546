"""Named numbers beside the loss, on their way from a problem to the result."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neuroevo import (
    Classification,
    Fitness,
    GeneRows,
    InputError,
    Network,
    Problem,
    Run,
    Scores,
    evolve,
    make_strategy,
)
from neuroevo_strategies import Chain

NETWORK = Network([2, 2, 1])


def miss(network):
    return abs(network([[1.0, 2.0]]).item() - 3)


def energy(network):
    return float(np.square(network.weights).sum())


def both(network):
    return {"loss": miss(network), "energy": energy(network)}


class Counted:
    calls = 0

    def __call__(self, network):
        self.calls += 1
        return both(network)


@settings(max_examples=25)
@given(
    st.sampled_from(["pso", "ga", "cma-es", "openai-es", "cooperative", "gilt-pso", "neat"]),
    st.integers(0, 99),
    st.sampled_from([None, 0]),
)
def test_every_row_has_the_measures_of_its_network_even_among_ties(name, seed, digits):
    def rounded(network):
        return {**both(network), "loss": miss(network) if digits is None else round(miss(network))}

    seen = []
    result = evolve(name, NETWORK, Fitness(rounded), 300, seed, callbacks=[seen.append])
    assert result.history["energy"].tolist()[: len(seen)] == [energy(x.network) for x in seen]
    network = result.network
    assert result.measures == {**rounded(network), "links": network.n_weights}


@pytest.mark.parametrize("name", ["pso", "cma-es", "layered", "neat"])
def test_measures_change_no_search_and_cost_no_call(name):
    function = Counted()
    plain = evolve(name, NETWORK, Fitness(miss), 400, 0)
    result = evolve(name, NETWORK, Fitness(function), 400, 0)
    assert (result.network, result.replays) == (plain.network, plain.replays)
    assert function.calls == result.evaluations + result.replays
    assert plain.measures == {"loss": plain.loss, "links": plain.network.n_weights}


@pytest.mark.parametrize("name", ["ga", "cma-es", "neat", "gilt-structure"])
def test_noisy_measures_come_from_the_same_fresh_samples_as_the_loss(name):
    rng = np.random.default_rng(0)

    def noisy(network):
        luck = rng.normal()
        return {"loss": miss(network) + luck, "luck": luck, "miss": miss(network)}

    result = evolve(name, NETWORK, Fitness(noisy, noisy=True), 2000, 0)
    history, measures = result.history, result.measures
    np.testing.assert_allclose(history["loss"], history["miss"] + history["luck"])
    assert measures["miss"] == pytest.approx(miss(result.network))
    assert measures["loss"] == pytest.approx(measures["miss"] + measures["luck"])
    assert abs(history["luck"].mean()) < 0.6  # The best of a generation has about -2.


@pytest.mark.parametrize("name", ["pso", "neat"])
def test_a_checkpoint_keeps_measures_and_the_last_generation(name, tmp_path):
    expected = evolve(name, NETWORK, Fitness(both), 500, 0)
    pause = [lambda so_far: so_far.history.generations == 3]
    for _ in range(3):  # It stops, goes on to the end, and is then only read.
        result = evolve(
            name, NETWORK, Fitness(both), 500, 0, callbacks=pause, checkpoint=tmp_path / "c"
        )
    assert (result.measures, result.population) == (expected.measures, expected.population)
    np.testing.assert_array_equal(result.history["energy"], expected.history["energy"])
    np.testing.assert_array_equal(result.losses, expected.losses)


class ByNetwork(Problem):
    def network_scores(self, networks):
        losses, energies = np.array([[miss(x), energy(x)] for x in networks]).T
        return Scores(losses, {"steps": len(networks)}, measures={"energy": energies})


@pytest.mark.parametrize("name", ["ga", "layered", "neat"])
def test_a_problem_may_write_only_network_scores(name):
    result = evolve(name, NETWORK, ByNetwork(), 300, 0)
    assert result.network == evolve(name, NETWORK, Fitness(miss), 300, 0).network
    assert result.measures["energy"] == energy(result.network)
    assert result.counts["steps"] == result.evaluations


def test_a_problem_that_writes_no_way_to_score_or_the_wrong_one_is_refused():
    with pytest.raises(InputError, match="needs block_scorer or network_scores"):
        evolve("pso", NETWORK, type("Idle", (Problem,), {})())
    with pytest.raises(InputError, match="must write block_scorer"):
        type("Own", (Fitness,), {"scorer": lambda self, network, block: None})


def test_a_penalty_on_the_bare_losses_strips_no_measure():
    class Penalised(Fitness):
        def block_scorer(self, network, block):
            score = super().block_scorer(network, block)
            return lambda genes: score(genes) + 1

    for name in ("pso", "neat"):
        result = evolve(name, NETWORK, Penalised(both), 200, 0)
        assert result.loss == miss(result.network) + 1
        assert result.measures["energy"] == energy(result.network)


@pytest.mark.parametrize("name", ["rprop", "pso-bp", "mbp", "enzo"])
def test_a_network_from_gradients_is_measured_too(name, iris):
    class Measured(Classification):
        def block_scorer(self, network, block):
            score = super().block_scorer(network, block)

            def scores(genes):
                energies = [energy(x) for x in GeneRows(network, block, genes)]
                return Scores(score(genes), measures={"energy": energies})

            return scores

    result = evolve(make_strategy(name), Network([4, 2, 3]), Measured(iris.X, iris.y), 200, 0)
    assert result.measures["energy"] == pytest.approx(energy(result.network))


def test_a_strategy_gets_the_measures_and_a_missing_one_is_nan():
    def partly(network):
        return both(network) if network.weights[0] > 0 else miss(network)

    run = Run(Fitness(partly), 10, np.random.default_rng(0))
    rows = GeneRows(NETWORK.initialized(0), [0], np.array([[1.0], [-1.0], [np.inf]]))
    for candidates in (rows, list(rows)):
        scores = run.score(candidates)
        np.testing.assert_array_equal(scores.measures["energy"], [energy(rows[0]), np.nan, np.nan])
        np.testing.assert_array_equal(scores.losses, [miss(rows[0]), miss(rows[1]), np.inf])
    assert run.evaluations == 6


def test_a_measure_does_not_overwrite_a_column_of_the_run():
    problem = Fitness(lambda x: {"loss": miss(x), "seconds": -1, "block": -2, "x": -3})
    result = evolve("layered", NETWORK, problem, 100, 0)
    last = {name: column[-1] for name, column in result.history.items()}
    assert (last["measured_seconds"], last["measured_block"], last["x"]) == (-1, -2, -3)
    assert min(last["seconds"], last["block"]) >= 0 > result.measures["seconds"]


@pytest.mark.parametrize(
    ("returned", "words"),
    [
        ({"energy": 1.0}, 'must have the key "loss"'),
        ({"loss": 1.0, "path": [1, 2]}, "measure 'path' must .* one number"),
        ({"loss": 1.0, "name": "a"}, "measure 'name' must .* one number"),
        ({"loss": 1.0, "links": 2}, "cannot be named 'links'"),
        ({"loss": 1.0, 3: 2}, "cannot be named 3"),
    ],
)
def test_a_faulty_measure_is_refused_by_its_name(returned, words):
    with pytest.raises(InputError, match=words):
        evolve("pso", NETWORK, Fitness(lambda _: returned), 100, 0)


def test_a_measure_keeps_one_column_when_a_later_stage_takes_its_name():
    problem = Fitness(lambda x: {"loss": miss(x), "sigma": 77})
    history = evolve(Chain("ga", "cma-es"), NETWORK, problem, 100, 0).history
    assert set(history["measured_sigma"]) == {77}
    assert np.nanmax(history["sigma"]) < 1


def test_an_ended_run_reports_a_measure_as_it_is_now_defined(tmp_path):
    evolve("ga", NETWORK, Fitness(both), 100, 0, checkpoint=tmp_path / "c")
    edited = Fitness(lambda x: {"loss": miss(x), "energy": 100 * energy(x)})
    result = evolve("ga", NETWORK, edited, 100, 0, checkpoint=tmp_path / "c")
    assert result.measures["energy"] == 100 * energy(result.network)
