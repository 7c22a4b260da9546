"""A run in the user's own loop, and a batched fitness function."""

import gc
import threading
import time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from threadpoolctl import threadpool_info, threadpool_limits

from neuroevo import AskTell, Fitness, InputError, Network, Recurrent, evolve
from neuroevo_strategies import CMAES, GA, NEAT, PSO, Layered

NETWORK = Network([2, 2, 1])
STRATEGIES = [PSO(6), CMAES(), Layered(GA(6)), NEAT(population=12)]


def miss(network, rng=None):
    output = network([[1.0, 2.0]]).item()
    return {"loss": abs(output - 3) + (rng.normal(0, 0.1) if rng else 0), "output": output}


def misses(population):
    luck = population.rng.normal(0, 0.1) if population.rng else 0
    outputs = np.array([network([[1.0, 2.0]]).item() for network in population])
    return {"loss": abs(outputs - 3) + luck, "output": outputs}


def bits(result):
    columns = {name: x.tobytes() for name, x in result.history.items() if name != "seconds"}
    members = list(result.population), result.losses.tobytes()
    return result.network, result.measures, result.counts, result.status, members, columns


def played(search, seen=None):
    with search:
        while not search.done:
            population = search.ask()
            if seen is not None:
                seen.append(population.again.tolist())
            search.tell(misses(population))
    return search.result


@pytest.mark.parametrize("noisy", [False, True])
@pytest.mark.parametrize("strategy", STRATEGIES, ids=repr)
def test_all_three_ways_give_the_same_bits(strategy, noisy):
    plain = evolve(strategy, NETWORK, Fitness(miss, noisy=noisy), 80, seed=0)
    batched = evolve(strategy, NETWORK, Fitness(misses, noisy=noisy, batched=True), 80, seed=0)
    asked = played(AskTell(strategy, NETWORK, 80, seed=0, noisy=noisy))
    assert bits(plain) == bits(batched) == bits(asked)


def test_a_game_with_luck_of_its_own_gives_the_bits_of_a_fitness_without_rng():
    def with_luck():
        rng = np.random.default_rng(5)
        return lambda network: miss(network, rng)["loss"]

    plain, game = evolve(PSO(6), NETWORK, Fitness(with_luck(), noisy=True), 80, 0), with_luck()
    with AskTell(PSO(6), NETWORK, 80, 0, noisy=True) as search:
        while not search.done:
            search.tell(game(network) for network in search.ask())
    assert bits(search.result) == bits(plain)


@pytest.mark.parametrize(("strategy", "size"), [(PSO(6), 6), (NEAT(population=30), 30)], ids=repr)
def test_the_user_sees_whole_generations_and_then_the_result_once(strategy, size):
    result = played(AskTell(strategy, NETWORK, 200, seed=0), seen := [])
    assert [len(x) for x in seen] == [size] * result.history.generations + [1]
    assert (sum(x.count(False) for x in seen), seen[-1]) == (result.evaluations, [True])


def test_networks_that_are_scored_again_come_last_and_are_marked():
    known, sizes = set(), []
    with AskTell(PSO(6), NETWORK, 80, seed=0, noisy=True) as search:
        while not search.done:
            population = search.ask()
            assert all(population[k] in known for k in np.flatnonzero(population.again))
            known.update(population)
            sizes.append(np.count_nonzero(~population.again))
            search.tell(misses(population))
    assert sizes == [6] * (len(sizes) - 10) + [0] * 10


@pytest.mark.parametrize(
    ("losses", "measures", "words"),
    [
        ([1.0] * 5, None, "each of the population's 6 networks, in their order, not 5"),
        (1.0, None, r"not float64 values of shape \(\)"),
        ([None] * 6, None, "not object values"),
        ([[1.0], [1.0, 2.0]] * 3, None, "not object values"),
        ({"energy": [1.0] * 6}, None, 'must have the key "loss"'),
        ([1.0] * 6, {"energy": [1.0]}, "'energy' must have a number for each of the 6"),
        ([1.0] * 6, [1.0] * 6, "measures must be a dict"),
    ],
)
def test_a_wrong_tell_is_refused_and_loses_nothing(losses, measures, words):
    search = AskTell(PSO(6), NETWORK, 30, seed=0)
    population = search.ask()
    with pytest.raises(InputError, match=words):
        search.tell(losses, measures)
    assert search.ask() is population
    assert bits(played(search)) == bits(played(AskTell(PSO(6), NETWORK, 30, seed=0)))


def test_calls_out_of_turn_are_refused_and_lose_nothing():
    search = AskTell(PSO(6), NETWORK, 30, seed=0)
    with pytest.raises(InputError, match="no result until"):
        search.result  # noqa: B018
    for _ in range(2):
        with pytest.raises(InputError, match=r"Call ask\(\) before each tell"):
            search.tell([1.0] * 6)
        search.tell([miss(network) for network in search.ask()])
    assert bits(played(search)) == bits(played(AskTell(PSO(6), NETWORK, 30, seed=0)))
    for call in (search.ask, lambda: search.tell([1.0])):
        with pytest.raises(InputError, match="The run has ended"):
            call()


def test_measures_may_come_beside_the_losses():
    with AskTell(PSO(6), NETWORK, 30, seed=0) as search:
        while not search.done:
            told = misses(search.ask())
            search.tell(told.pop("loss"), told)
    assert search.result.measures["output"] == miss(search.result.network)["output"]


def test_a_strategy_that_needs_gradients_is_refused_at_once():
    with pytest.raises(InputError, match="<AskTell> has no derivatives"):
        AskTell("rprop", NETWORK)


def test_luck_that_was_not_declared_is_not_reported():
    rng = np.random.default_rng(0)
    with AskTell(PSO(20), NETWORK, 400, seed=0) as search:
        while not search.done:
            search.tell(last := rng.random(len(search.ask())))
    assert (search.result.loss, "noisy=True" in search.result.message) == (last.item(), True)


def test_leaving_early_keeps_the_result_so_far_and_no_thread():
    before = threading.active_count()
    with AskTell(PSO(6), NETWORK, seed=0) as search:
        search.tell(losses := misses(search.ask())["loss"])
        search.ask()
    assert (search.done, search.result.loss, search.result.evaluations) == (True, losses.min(), 6)
    AskTell(PSO(6), NETWORK).ask()  # It is dropped without being closed.
    gc.collect()
    assert threading.active_count() == before


def test_asking_again_starts_the_game_anew():
    def game(population):
        return population.step([population.rng.random()]).tolist()

    with AskTell(PSO(6), Recurrent([1, 2, 1]), seed=0, noisy=True) as search:
        assert game(search.ask()) == game(search.ask())


def test_callbacks_run_in_the_users_thread_and_may_stop_the_run():
    class Watch(list):
        def __call__(self, result):
            self.append((threading.current_thread(), search.result.loss == result.loss))
            return len(self) == 2

        def on_run_end(self, result):
            self.append((threading.current_thread(), result.status == "callback"))

    search = AskTell(PSO(6), NETWORK, seed=0, callbacks=[watch := Watch()])
    played(search)
    assert watch == [(threading.current_thread(), True)] * 3
    with pytest.raises(ZeroDivisionError):
        played(AskTell(PSO(6), NETWORK, callbacks=[lambda result: 1 / 0]))


def test_total_steps_need_the_steps_to_be_told():
    with AskTell(PSO(6), NETWORK, seed=0, total_steps=100) as search:
        with pytest.raises(InputError, match="total_steps needs"):
            search.tell([0.0] * len(search.ask()))
        while not search.done:
            search.tell([0.0] * (size := len(search.ask())), {"steps": [10] * size})
    assert (search.result.status, search.result.counts["steps"]) == ("steps", 120)


def test_a_checkpoint_stays_where_it_is_if_the_game_changes_the_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "level").mkdir()
    search = AskTell(PSO(6), NETWORK, 12, checkpoint="run.npz")
    monkeypatch.chdir("level")
    played(search)
    assert [x.name for x in tmp_path.rglob("*") if x.is_file()] == ["run.npz"]


def test_the_users_time_and_threads_are_the_users_own(monkeypatch):
    def threads():
        return [x["num_threads"] for x in threadpool_info() if x["user_api"] == "blas"]

    clock, waited = time.perf_counter, [0]
    monkeypatch.setattr(time, "perf_counter", lambda: clock() + waited[0])
    with threadpool_limits(2, "blas"):
        outside = threads()
        with AskTell(PSO(6), NETWORK, 18, seed=0, max_seconds=1000) as search:
            while not search.done:
                assert threads() == outside
                waited[0] += 1000
                search.tell(misses(search.ask()))
    assert (search.result.status, search.result.seconds < 1000) == ("budget", True)


@pytest.mark.slow
@settings(max_examples=8)
@given(st.sampled_from([*STRATEGIES, "cooperative"]), st.booleans(), st.integers(0, 99))
def test_a_process_may_stop_at_any_point(tmp_path_factory, strategy, noisy, seed):
    chance = np.random.default_rng(seed)
    path, asks, told = tmp_path_factory.mktemp("run") / "run.npz", [], None

    def opened():
        return AskTell(strategy, NETWORK, 70, seed=0, noisy=noisy, checkpoint=path)

    search = opened()
    while not search.done:
        if told is None:
            asks.append((population := search.ask()).again.tolist())
            told = misses(population)
        else:
            told = search.tell(told)
        if chance.random() < 0.5:
            search.close()
            search = opened()
    unbroken = played(AskTell(strategy, NETWORK, 70, seed=0, noisy=noisy), seen := [])
    assert (bits(search.result), asks) == (bits(unbroken), seen)
    assert opened().done


def test_a_resumed_run_keeps_its_seed_and_takes_no_losses_twice(tmp_path):
    with AskTell(PSO(6), NETWORK, 30, checkpoint=tmp_path / "run.npz") as search:
        first = list(search.ask())
    with AskTell(PSO(6), NETWORK, 30, checkpoint=tmp_path / "run.npz") as search:
        assert list(search.ask()) == first
        search.tell([1.0] * 6)
    search = AskTell(PSO(6), NETWORK, 30, checkpoint=tmp_path / "run.npz")
    with search, pytest.raises(InputError, match="No population waits"):
        search.tell([1.0] * 6)


def test_a_run_that_has_ended_goes_on_with_a_larger_budget(tmp_path):
    for budget in (40, 90):
        resumed = played(AskTell(GA(6), NETWORK, budget, 0, noisy=True, checkpoint=tmp_path / "r"))
    assert bits(resumed) == bits(played(AskTell(GA(6), NETWORK, 90, 0, noisy=True)))


def test_a_batched_function_never_sees_genes_that_have_overflowed():
    genes = np.array([[1.0, 0.0], [np.inf, 0.0], [3.0, 0.0]])
    problem = Fitness(lambda population: [x.weights[0] for x in population], batched=True)
    assert problem.scorer(Network([1, 1]).initialized(0), [0, 1])(genes).tolist() == [1, np.inf, 3]
