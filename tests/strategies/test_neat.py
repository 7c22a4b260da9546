"""NEAT's runs: its population, its options, its slots, and what becomes of its networks."""

import itertools

import numpy as np
import pytest
from deap import tools

import oracle
from neuroevo import (
    Classification,
    DoublePole,
    Fitness,
    Graph,
    InputError,
    Network,
    Recurrent,
    Regression,
    Sequences,
    as_graph,
    check_run,
    evolve,
    make_strategy,
)
from neuroevo.estimators import NeuroevoClassifier, NeuroevoRegressor
from neuroevo_experiments import xor
from neuroevo_strategies import NEAT, Chain, priced_loss
from neuroevo_strategies.neat.species import from_the_best

XOR = Regression([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0])
FLAT = Fitness(lambda _: 1.0)


def generations(strategy, problem, count, network=None):
    seen = []
    watch = [seen.append, lambda so_far: so_far.history.generations == count]
    evolve(strategy, network or Network([2, 1]), problem, 10**6, 0, callbacks=watch)
    return seen


@pytest.mark.parametrize("name", ["neat", "neat-paper"])
def test_it_solves_the_papers_xor(name):
    setting = xor()
    result = evolve(name, setting.network, setting.problem, seed=0)
    outputs = oracle.outputs(result.network, XOR.X).ravel()
    assert (result.status, (outputs > 0.5).tolist()) == ("target", [False, True, True, False])
    assert result.loss == pytest.approx(-((4 - np.abs(outputs - XOR.y).sum()) ** 2), abs=1e-4)


def test_the_history_ends_with_the_size_of_the_graph_that_solved_the_task():
    class Big(Fitness):
        def is_solved_by(self, network):
            return len(network.hidden) > 0

    problem, strategy = Big(lambda x: x.n_genes), NEAT(10, unit_addition=1, exclusive=True)
    result = evolve(strategy, Network([2, 1]), problem, 500, 0)
    assert result.status == "target"
    assert result.history["weights"][-1] == result.network.n_weights
    assert result.history["hidden_units"][-1] == len(result.network.hidden) > 0


def test_an_output_keeps_its_bias_for_a_later_search_to_move():
    x = np.linspace(-1, 1, 9)[:, None]
    first = evolve(NEAT(price=0.001, toggling=0.5), Network([1, 1]), Regression(x, x), 1000, 0)
    assert all(-1 in graph.sources for graph in first.population)
    later = evolve("neat", first.network, Regression(x, x + 5), 4000, 0)
    assert (later.loss < 0.1, later.message) == (True, "")


def test_a_log_loss_is_learnt_on_sequences():
    X = [np.random.default_rng(k).normal(size=(3 + k % 9, 1)) for k in range(60)]
    problem = Sequences(X, y := [x.sum() > 0 for x in X], "log_loss")
    assert problem.score(evolve("neat", Network([1, 2]), problem, 4000, 0).network, X, y) > 0.9


def test_one_lucky_sample_does_not_displace_the_given_network(friedman):
    given = as_graph(evolve("rprop", Network([5, 1]), friedman, 100, 0).network)
    noisy = Regression(friedman.X, friedman.y, batch_size=1)
    for seed in range(5):
        kept = evolve(NEAT(40), given, noisy, 50, seed).network
        assert kept.weights == pytest.approx(given.weights)


def test_no_delayed_link_grows_on_a_table():
    result = evolve(NEAT(begin="minimal"), Recurrent([2, 2, 1]), XOR, 1000, 0)
    assert not any(graph.delayed.any() for graph in result.population)


def test_a_chain_ends_where_no_weight_is_left():
    chain = Chain(NEAT(price=10), "cma-es")
    result = evolve(chain, Network([2, 1], bias=False), XOR, 2000, 0)
    assert (result.network.n_genes, result.loss, result.status) == (0, 0.5, "finished")
    assert "no weight" in result.message


@pytest.mark.parametrize(
    ("slot", "operator", "words"),
    [
        ("select", lambda losses, k, rng: np.full(k, len(losses)), "must choose among"),
        ("mutate_weights", lambda genomes, _: genomes.with_links(weights=0.0), "a value for each"),
        ("toggle_link", lambda x, _: x.with_links(sources=x.links.sources + 10**9), "not have"),
    ],
)
def test_an_operators_slip_is_named(slot, operator, words):
    neat = NEAT()
    neat.register(slot, operator)
    with pytest.raises(InputError, match=words):
        evolve(neat, Network([2, 1]), XOR, 200, 0)


def test_it_balances_two_poles():
    result = evolve("neat", Network([6, 1]), DoublePole(), seed=0)
    assert DoublePole().score(result.network) == 100_000


@pytest.mark.parametrize(
    ("options", "problem", "species"),
    [
        ({"species": 1}, XOR, 1),
        ({"threshold": 1e-12, "weight_mutation": 1, "crossover": 0}, XOR, 25),
        ({"threshold": 0.5, "stagnation": 1}, FLAT, None),
        ({"stagnation": 1}, Fitness(lambda _: np.nan), None),
    ],
)
def test_the_population_keeps_its_size(options, problem, species):
    seen = generations(NEAT(25, **options), problem, 30)
    assert [len(result.population) for result in seen] == [25] * 30
    generation, _, members = seen[-1].census.T
    assert np.bincount(generation, members).tolist() == [25] * 30
    assert np.bincount(generation).tolist() == seen[-1].history["species"].tolist()
    if species:
        assert set(seen[-1].history["species"]) == {species}


def test_the_smallest_population_runs():
    assert len(generations(NEAT(2), XOR, 50)[-1].population) == 2


@pytest.mark.parametrize("target", [3, 20])
def test_the_number_of_species_settles_near_its_target(target):
    counts = generations(NEAT(species=target), XOR, 100)[-1].history["species"]
    assert np.median(counts[30:]) == pytest.approx(target, rel=0.35)


@pytest.mark.parametrize("sharing", ["rank", "linear"])
def test_the_scale_and_sign_of_the_losses_change_nothing(sharing):
    def run(scale, shift):
        def loss(graph):
            return scale * (np.round(1024 * XOR.evaluate(graph)) + shift)

        return evolve(NEAT(30, sharing=sharing), Network([2, 1]), Fitness(loss), 400, 0).network

    assert run(1, 0) == run(2.0**-500, 0) == run(2.0**500, -(2.0**30))


def test_noise_does_not_stop_it():
    rng = np.random.default_rng(0)
    noisy = Fitness(lambda x: abs(x([[1.0]]).item() - 3) + rng.normal(0, 0.2), noisy=True)
    result = evolve(NEAT(40), Network([1, 1]), noisy, 2000, 0)
    assert result.network([[1.0]]).item() == pytest.approx(3, abs=0.3)
    assert len(result.population) == 40


def test_it_grows_a_memory_only_if_it_may():
    X = [np.random.default_rng(k).normal(size=(3, 1)) for k in range(30)]
    problem = Sequences(X, [x[-2, 0] for x in X])
    grown = evolve("neat", Network([1, 1]), problem, 6000, 0)
    plain = evolve(NEAT(recurrent=False), Network([1, 1]), problem, 6000, 0)
    assert grown.loss < 0.05 < 0.3 < plain.loss
    assert not any(graph.delayed.any() for graph in plain.population)
    with pytest.raises(InputError, match="rows have no order"):
        check_run(NEAT(recurrent=True), Network([2, 1]), XOR)


def test_a_price_with_deletions_gives_a_smaller_network_and_the_plain_loss(iris):
    free = evolve("neat", Network([4, 3]), iris, 10_000, 0)
    priced = evolve(NEAT(price=0.005, link_deletion=0.2), Network([4, 3]), iris, 10_000, 0)
    assert priced.network.n_weights < 0.6 * free.network.n_weights
    assert priced.loss == pytest.approx(oracle.loss(priced.network, iris), abs=1e-6)
    assert iris.score(priced.network, iris.X, iris.y) > 0.9


@pytest.mark.parametrize("batch_size", [None, 20])
def test_the_price_as_a_ranking_breeds_the_generations_of_the_option(batch_size, iris):
    problem = Classification(iris.X, iris.y, batch_size=batch_size)
    ranking = NEAT(30)
    ranking.register("ranking", priced_loss, price=0.01)
    free, priced, ranked = (
        generations(x, problem, 10, Network([4, 3]))[-1]
        for x in (NEAT(30), NEAT(30, price=0.01), ranking)
    )
    assert ranked.population == priced.population != free.population
    if not problem.noisy:
        expected = [oracle.loss(graph, iris) for graph in priced.population]
        assert priced.losses.tolist() == pytest.approx(expected, abs=1e-5)


def test_champions_are_ranked_again_from_their_kept_measures_and_are_not_scored_again():
    shown = []
    problem = Fitness(lambda x: {"loss": x.weights.sum(), "first": x.weights[0]})
    strategy = NEAT(30, price=0.5)
    strategy.register("ranking", lambda scores, _: shown.append(scores) or -scores.losses)
    seen = generations(strategy, problem, 8)
    for before, now, scores in zip(seen[:-1], seen[1:], shown[1:], strict=True):
        assert now.evaluations - before.evaluations == 30 - scores.again < 30
        assert before.losses.max() in scores.losses[-scores.again :]
        told = zip(*(scores.measures[x] for x in ("loss", "first", "links")), strict=True)
        true = [(x.weights.sum(), x.weights[0], x.n_weights) for x in now.population]
        assert sorted(told) == sorted(true)
    costs = [x.weights.sum() + 0.5 * x.n_weights for so_far in seen for x in so_far.population]
    assert seen[-1].loss + 0.5 * seen[-1].network.n_weights == min(costs)


def test_under_a_ranking_a_flat_loss_does_not_wipe_out_the_species():
    def oldest_survivors(strategy):
        generation, number, _ = generations(strategy, FLAT, 12)[-1].census.T
        return len(set(number[generation == 0]) & set(number[generation == 11]))

    options = {"threshold": 0.5, "stagnation": 2, "weight_mutation": 0, "crossover": 0}
    options |= {"unit_addition": 0, "link_addition": 0, "link_deletion": 0}
    ranking = NEAT(**options)
    # These ranks worsen in each generation, as novelty does once its archive fills.
    count = itertools.count()
    ranking.register("ranking", lambda scores, _: scores.losses + next(count))
    assert oldest_survivors(ranking) > 2 * oldest_survivors(NEAT(**options))


@pytest.mark.parametrize("begin", [None, "random"])
@pytest.mark.parametrize("earlier", ["neat", "pso"])
def test_earlier_networks_become_the_first_members(earlier, begin, friedman):
    grow = NEAT(20, activations=["sine", "relu"], unit_addition=0.5)
    old = evolve(grow if earlier == "neat" else earlier, Network([5, 2, 1]), friedman, 300, 0)
    stop = [lambda _: True]
    for size in (10, 40):
        strategy = NEAT(size, begin=begin)
        new = evolve(
            strategy, Network([5, 1]), friedman, 500, 0, start=old.population, callbacks=stop
        )
        best = np.sort([oracle.loss(x, friedman) for x in old.population])[:size]
        assert len(new.population) == size
        assert new.losses[: len(best)] == pytest.approx(best, rel=1e-4)
    assert evolve(strategy, Network([5, 1]), friedman, 1000, 0, start=old.population).loss < best[0]


@pytest.mark.parametrize("other", [Network([3, 1]), Network([2, 1], output="tanh")])
def test_earlier_networks_with_other_ends_are_refused(other):
    start = [Network([2, 1]).initialized(0), other.initialized(0)]
    with pytest.raises(InputError, match="networks in start to agree in their"):
        evolve("neat", Network([2, 1]), FLAT, 500, 0, start=start)


def test_units_take_the_listed_activations():
    last = generations(NEAT(activations=["sine", "square"], unit_addition=0.5), FLAT, 3)[-1]
    assert {name for graph in last.population for name in graph.hidden} == {"sine", "square"}


@pytest.mark.parametrize(("exclusive", "links"), [(True, 3), (False, 4)])
def test_an_exclusive_addition_is_a_childs_only_mutation(exclusive, links):
    rates = {"unit_addition": 1, "link_addition": 1, "toggling": 0, "crossover": 0}
    last = generations(NEAT(20, exclusive=exclusive, species=1, **rates), FLAT, 2)[-1]
    assert max(graph.n_weights for graph in last.population) == links


@pytest.mark.parametrize(("begin", "hidden"), [(None, {4}), ("given", {4}), ("minimal", {0})])
def test_where_it_begins(begin, hidden):
    (first,) = generations(NEAT(20, begin=begin), XOR, 1, Network([2, 4, 1]))
    assert {len(graph.hidden) for graph in first.population} == hidden
    assert ("4 hidden units" in first.message) == (begin is None)


def test_a_random_start_has_one_to_ten_units():
    (first,) = generations(NEAT(20, begin="random"), XOR, 1)
    assert {len(graph.hidden) for graph in first.population} == set(range(1, 11))


def test_a_run_killed_in_mid_generation_resumes_to_the_same_genes(tmp_path, monkeypatch):
    monkeypatch.setattr("neuroevo.run.checkpoints.file._SECONDS", 0)
    numbers, calls = {}, itertools.count()

    class Spy(NEAT):
        def step(self, state, run):
            if next(calls) in (7, 19):
                run.rng.random()
                raise MemoryError
            row = super().step(state, run)
            numbers[state.generation] = state.next_number, state.children.links.innovations.tolist()
            return row

    options = {"unit_addition": 0.3, "link_addition": 0.5, "link_deletion": 0.1}
    arguments = Spy(30, **options), Network([2, 1]), XOR, 900, 0
    saving = {"checkpoint": tmp_path / "run"}
    for _ in range(2):
        with pytest.raises(MemoryError):
            evolve(*arguments, **saving)
    resumed, interrupted = evolve(*arguments, **saving), numbers.copy()
    numbers.clear()
    expected = evolve(*arguments)
    assert interrupted == numbers
    assert (resumed.network, resumed.population) == (expected.network, expected.population)
    assert np.array_equal(resumed.census, expected.census)


@pytest.mark.parametrize("slot", NEAT.slot_names)
def test_each_slot_is_called_and_what_it_gives_is_checked(slot):
    strategy = NEAT(20)
    strategy.register(slot, lambda *args, rng=None: "nothing")
    with pytest.raises(InputError, match=f"The {slot} operator must"):
        evolve(strategy, Network([2, 1]), XOR, 100, 0)


@pytest.mark.parametrize(
    ("select", "options"), [("selTournament", {"tournsize": 4}), ("selBest", {})]
)
def test_deaps_selectors_fit(select, options):
    strategy = NEAT()
    strategy.register("select", getattr(tools, select), **options)
    assert evolve(strategy, Network([2, 1]), XOR, 15_000, 0, target_loss=0.15).status == "target"


def test_the_stock_selection_draws_the_same_parents_when_it_is_wrapped():
    wrapped = NEAT(survival=0.3)
    wrapped.register("select", lambda losses, k, rng: from_the_best(losses, k, rng=rng, share=0.3))
    runs = [evolve(x, Network([2, 1]), XOR, 1000, 0) for x in (wrapped, NEAT(survival=0.3))]
    assert runs[0].population == runs[1].population


def test_operators_that_would_do_nothing_are_refused():
    with pytest.raises(InputError, match="Only 'select'"):
        NEAT().register("mate", tools.cxTwoPoint)
    with pytest.raises(InputError, match="The slot is 'speciate'"):
        NEAT().register("speciation", print)


@pytest.mark.parametrize(
    "options",
    [
        {"population": 1},
        {"species": 151},
        {"activations": "tanh"},
        {"activations": ["wave"]},
        {"coefficients": [1, 1]},
        {"price": -1},
        {"memory": "yes"},
    ],
)
def test_bad_options_are_refused(options):
    with pytest.raises(InputError):
        make_strategy("neat-paper", **options)


def test_a_chain_refines_the_weights_and_keeps_the_census(friedman):
    result = evolve(Chain("neat", "cma-es"), Network([5, 1]), friedman, 6000, 0)
    handed = result.history["loss"][result.history["stage"] == 0][-1]
    assert isinstance(result.network, Graph)
    assert result.loss < handed
    assert result.census[-1, 0] + 1 == np.sum(result.history["stage"] == 0)
    with pytest.raises(InputError, match="takes only the type Network, not Graph"):
        check_run(Chain("neat", "rprop"), Network([5, 1]), friedman)


def test_the_estimators_give_graphs_that_take_raw_values(iris):
    X, y = iris.X * [1, 10, 100, 1000] + 50, 1000 + 30 * iris.X[:, 3]
    options = {"strategy": NEAT(unit_addition=0.3), "budget": 4000, "random_state": 0}
    classifier = NeuroevoClassifier(**options).fit(X, iris.y)
    assert Classification(X, iris.y).score(classifier.network_, X, iris.y) > 0.9
    regressor = NeuroevoRegressor(**options).fit(X, y)
    plain = np.mean(np.square(regressor.predict(X) - y)) / np.var(y)
    assert plain == pytest.approx(regressor.history_["loss"][-1], rel=1e-3)
    assert regressor.to_model().predict(X) == pytest.approx(regressor.predict(X))


@pytest.mark.parametrize(
    ("neat", "sizes"), [(NEAT(population=10**6), [1000, 1]), (NEAT(), [600, 600, 1])]
)
def test_a_population_past_the_limit_is_refused_before_it_is_made(neat, sizes):
    with pytest.raises(InputError, match="the limit is 20,000,000"):
        evolve(neat, Network(sizes), Fitness(pytest.fail), 10**7)
