"""Self-play from a plain function: who plays whom, what is reported, and where it is played."""

import functools
import math
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kinds import Waves
from named import named
from neuroevo import (
    InputError,
    Match,
    Network,
    Run,
    State,
    Strategy,
    as_strategy,
    check_run,
    evolve,
    make_strategy,
    strategy_names,
)
from neuroevo.problems.games import tournament
from neuroevo.problems.games.hall_of_fame import HallOfFame
from neuroevo.storage import fingerprint
from neuroevo_strategies import GA, NEAT, PGPE, Chain, Layered

NETWORK = Network([1, 1])
ONE = np.ones((1, 1))


def games():
    """These are local, so they travel by value, and a worker need not import this file."""

    def higher(first, second, rng):
        """The higher output tends to win, and the first player has an advantage."""
        return math.tanh((first(ONE).item() - second(ONE).item()) / 4 + rng.normal(0.3, 0.2))

    def spawning(first, second, rng):
        return higher(first, second, rng.spawn(1)[0])

    return higher, spawning


higher, spawning = games()


def level(output):
    return Network([1, 1], weights=[0.0, output])


def true_loss(network, against):
    """Minus the expected payoff in `higher`, by quadrature."""
    lead, (points, weights) = (
        (network(ONE).item() - against) / 4,
        np.polynomial.hermite_e.hermegauss(9),
    )
    luck = 0.3 + 0.2 * points
    return np.average(np.tanh(luck - lead) - np.tanh(luck + lead), weights=weights) / 2


def bits(result):
    columns = {name: x.tobytes() for name, x in result.history.items() if name != "seconds"}
    extras = result.hall_of_fame, result.tournament.tobytes()
    return result.network, result.measures, result.losses.tobytes(), columns, extras


def run(strategy=None, play=higher, budget=150, seed=0, limits=None, **options):
    match = Match(play, **{"opponents": 2, **options})
    return evolve(strategy or PGPE(6), NETWORK, match, budget, seed, **limits or {})


def test_all_candidates_play_the_same_opponents_on_both_sides_with_the_same_luck():
    played = []

    def play(first, second, rng):
        played.append((first(ONE).item(), second(ONE).item(), rng.random()))
        return 0.0

    match = Match(play, opponents=3).with_learned(run().learned)
    match.sample(np.random.default_rng(0)).network_scores([level(100.0), level(200.0)])
    one, other = np.reshape(played, (2, 3, 2, 3))
    assert (one[:, 0, 0] == 100).all()
    assert np.array_equal(one[:, 0], one[:, 1][:, [1, 0, 2]])
    assert np.array_equal(one[:, 0, 1:], other[:, 0, 1:])
    assert len(set(one[:, 0, 2])) == 3


def test_every_game_is_counted_and_paid_for():
    calls = []
    result = run(play=lambda *given: calls.append(1) or higher(*given), budget=200)
    assert len(calls) == result.counts["games"] == 4 * result.evaluations
    assert 190 < result.evaluations <= 200


@pytest.mark.parametrize("strategy", [PGPE(6), GA(6), NEAT(population=8)], ids=repr)
def test_each_row_and_the_result_are_the_true_loss_against_the_baseline(strategy):
    seen = []
    result = run(strategy, baseline=level(3.0), limits={"callbacks": [seen.append]})
    assert [x.loss for x in seen] == pytest.approx(
        [true_loss(x.network, 3) for x in seen], abs=0.25
    )
    assert result.loss == pytest.approx(true_loss(result.network, 3), abs=0.04)
    assert result.loss == result.history["loss"][-1]


@pytest.mark.slow
def test_without_a_baseline_a_better_player_has_a_lower_loss():
    short, long = (run(PGPE(6), budget=budget) for budget in (80, 300))
    assert 0 < short.network(ONE).item() < long.network(ONE).item()
    assert long.loss < short.loss - 0.1 < -0.1
    assert long.history["loss"][-5:].max() < long.history["loss"][:3].min()
    assert long.measures["wins"] == 1
    assert long.measures["draws"] == 0


@pytest.mark.slow
def test_a_saturated_loss_is_pointed_out_and_the_tournament_still_shows_progress():
    result = run(play=lambda a, b, rng: np.sign(a(ONE) - b(ONE)), budget=300)
    assert result.loss == -1
    assert "cannot show further progress" in result.message
    assert np.array_equal(result.tournament, np.sign(np.subtract.outer(*[range(8)] * 2)))
    assert not run(baseline=level(50.0)).message


@pytest.mark.slow
def test_a_game_of_pure_luck_reports_no_progress():
    def toss(first, second, rng):  # Each pair of networks has luck of its own.
        return math.sin(1e6 * (first.weights[0] + 2 * second.weights[1] + rng.random()))

    results = [run(GA(8), toss, 300, seed) for seed in range(12)]
    assert abs(np.mean([x.loss for x in results])) < 0.07
    assert abs(np.concatenate([x.history["loss"] for x in results]).mean()) < 0.07


class Delegating(Strategy):
    """Decides by `evaluate` and `delegate`, as a user's strategy may."""

    def start(self, network, run):
        return State(network=network)

    def step(self, state, run: Run):
        inner = run.delegate(as_strategy(GA(6)), state.network, lambda _, spent: spent > 10)
        state.network = state.network.with_genes([0], inner.loss + run.evaluate(inner.network))


@pytest.mark.slow
@pytest.mark.parametrize("strategy", [PGPE(6), NEAT(population=8), Delegating()], ids=repr)
def test_the_baseline_changes_only_what_is_reported(strategy):
    plain, measured = (run(strategy, budget=250, baseline=x) for x in (None, lambda X: -9 * X))
    assert (plain.network, plain.hall_of_fame) == (measured.network, measured.hall_of_fame)
    assert plain.network != NETWORK.initialized(np.random.default_rng(0).spawn(2)[0])
    assert plain.loss != measured.loss


class Scripted(Strategy):
    """Holds the networks with these outputs in turn."""

    def __init__(self, outputs):
        self.outputs = outputs

    def start(self, network, run):
        return State(network=network, extras={"row": 0})

    def step(self, state, run):
        row = state.extras["row"]
        run.score([level(self.outputs[row])] * 100)
        state.network, state.extras = level(self.outputs[row]), {"row": row + 1}
        state.finished = row + 1 == len(self.outputs)


@pytest.mark.slow
def test_a_run_that_falls_back_returns_its_best_champion():
    result = run(Scripted([0.0, 2.0, 9.0, 3.0, 1.0]), budget=1000, baseline=level(5.0))
    assert result.network.weights.tolist() == [0, 9]
    assert result.loss == pytest.approx(true_loss(level(9.0), 5), abs=0.04)
    assert [x.generation for x in result.hall_of_fame] == [0, 1, 2, 3, 4]
    expected = [[-true_loss(level(a), b) for b in (0, 2, 9, 3, 1)] for a in (0, 2, 9, 3, 1)]
    assert result.tournament == pytest.approx(np.array(expected), abs=0.15)
    assert [x.payoff for x in result.hall_of_fame] == pytest.approx(result.tournament.sum(1) / 4)


def test_among_cycles_the_champion_that_is_hardest_to_beat_wins():
    # Rock crushes two kinds of scissors, but paper beats it. The even mixture ties with all.
    mixtures = np.array([[1, 0, 0], [0, 0, 1], [1 / 3] * 3, [0, 0, 1], [0, 1, 0]])
    table = mixtures @ np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]]) @ mixtures.T
    assert (tournament.mean_payoffs(table).argmax(), tournament.winner(table, 1000)) == (0, 2)


def test_the_last_network_stays_unless_another_leads_by_more_than_luck():
    table = np.array([[0, -1, -1], [1, 0, 0.05], [1, -0.05, 0]])
    assert [tournament.winner(table, games) for games in (30, 30_000)] == [2, 1]


def test_a_network_that_met_the_target_is_returned_with_its_tournament():
    result = run(budget=2000, baseline=level(0.0), limits={"target_loss": -0.3})
    assert (result.status, result.loss <= -0.3, result.evaluations < 500) == ("target", True, True)
    assert result.hall_of_fame[-1].network == result.network
    assert result.measures["wins"] > 0.5


@pytest.mark.slow
@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.integers(2, 40), st.integers(1, 700))
def test_the_hall_is_bounded_and_spans_the_run_evenly(size, generations):
    hall = HallOfFame(NETWORK)
    for generation in range(generations):
        hall = hall.after(generation, [], size)
    assert hall.champions == tuple(range(0, generations, hall.interval))
    assert min(generations, size // 2) <= len(hall.champions) <= size


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.integers(1, 33), st.integers(0, 900))
def test_a_tournament_is_complete_and_within_its_evaluations(players, evaluations):
    entered, spent = tournament.entrants(players, evaluations), []
    table = tournament.round_robin(
        entered, lambda some, one: spent.extend(some) or np.subtract(some, one), evaluations
    )
    assert (len(set(entered)), entered[-1]) == (len(entered), players - 1)
    assert np.array_equal(table, np.subtract.outer(entered, entered))
    assert len(spent) <= evaluations


def on_losses_alone(name):
    if name == "chain":
        return Chain(Layered(GA(6)), NEAT(population=8), PGPE(6))
    if name in ("enzo", "mbp"):
        return make_strategy(name, trainer="ga")
    return named(name, **{"population": 20} if "neat" in name else {})


@pytest.mark.slow
@pytest.mark.parametrize("name", strategy_names())
def test_every_strategy_learns_and_resumes_to_the_same_bits_or_is_refused(name, tmp_path):
    strategy, network = as_strategy(on_losses_alone(name)), level(0.0)
    match = Match(higher, opponents=2)
    searches = strategy.changes_topology and not strategy.returns_graph
    if searches or name in ("backprop", "rprop", "levenberg-marquardt", "pso-bp", "unit-es"):
        with pytest.raises(InputError, match=r"(error bound|no derivatives|needs rows).* Use"):
            check_run(strategy, network, match, 600)
        return
    expected = evolve(strategy, network, match, 600, 0)
    assert expected.network(ONE).item() > 0.05
    pause = [lambda so_far: so_far.history.generations in (1, 5)]
    for _ in range(4):  # The last call finds the run ended.
        result = evolve(
            strategy, network, match, 600, 0, callbacks=pause, checkpoint=tmp_path / "c"
        )
    assert (bits(result), result.counts) == (bits(expected), expected.counts)
    assert match.learned is None


@pytest.mark.slow
def test_a_checkpoint_refuses_another_game_and_takes_other_workers(tmp_path):
    limits = {"checkpoint": tmp_path / "c"}
    run(limits=limits)
    with pytest.raises(InputError, match="gave other losses"):
        run(play=lambda *given: higher(*given) / 2, limits=limits)
    with pytest.raises(InputError, match="another problem"):
        run(baseline=level(1.0), limits=limits)
    assert bits(run(budget=250, retries=1, limits=limits))[0] == run(budget=250).network
    assert fingerprint(Match(higher)) == fingerprint(Match(higher, n_jobs=2, timeout=5))


def test_a_network_that_keeps_a_state_begins_each_game_afresh():
    class Counting(Waves):
        def __call__(self, X):
            vars(self)["calls"] = vars(self).get("calls", 0) + 1
            return super().__call__(X)

    def play(first, second, rng):
        payoff = higher(first, second, rng)
        assert first.calls == second.calls == 1
        return payoff

    assert evolve(GA(4), Counting(1, 1, 1), Match(play, opponents=1), 60, 0).counts["games"] > 100


@pytest.mark.parametrize("strategy", [PGPE(6), NEAT(population=8)], ids=repr)
@pytest.mark.parametrize("play", [higher, spawning])
def test_threads_give_the_bits_of_one_plain_run(strategy, play):
    with ThreadPoolExecutor(3) as threads:
        assert bits(run(strategy, play, 70, executor=threads)) == bits(run(strategy, play, 70))


@pytest.mark.slow
def test_processes_and_dask_give_the_bits_of_one_plain_run():
    from distributed import Client, LocalCluster

    play = functools.partial(run, Chain(PGPE(6), NEAT(population=8)), budget=110)
    expected = play()
    assert bits(play(n_jobs=2)) == bits(expected)
    options = {"dashboard_address": "127.0.0.1:0", "silence_logs": 50, "host": "127.0.0.1"}
    cluster = LocalCluster(n_workers=1, threads_per_worker=2, scheduler_port=0, **options)
    with cluster, Client(cluster, set_as_default=False) as client:
        result = play(executor=client)
    assert (bits(result), result.counts) == (bits(expected), expected.counts)
    assert bits(pickle.loads(pickle.dumps(result))) == bits(expected)


@pytest.mark.parametrize("mishap", [lambda: 1 / 0, lambda: math.nan])
def test_games_that_fail_by_chance_are_retried_to_the_same_bits(mishap):
    chance = random.Random(0)

    def flaky(*given):
        return mishap() if chance.random() < 0.03 else higher(*given)

    assert bits(run(play=flaky, retries=9)) == bits(run())


@pytest.mark.slow
def test_a_network_that_breaks_the_game_fails_alone_and_not_as_an_opponent():
    def is_broken(network):
        return int(network.weights.sum() * 1e6) % 5 == 0

    def play(first, second, rng):
        return 1 / 0 if is_broken(first) or is_broken(second) else higher(first, second, rng)

    seen = []
    limits = {"callbacks": [seen.append]}
    result = run(GA(10), play, 300, limits=limits, opponents=6, retries=0, baseline=level(0.123456))
    for so_far in seen:
        assert np.isinf(so_far.losses).tolist() == list(map(is_broken, so_far.population))
    assert result.failed
    assert not is_broken(result.network)


def test_a_game_that_always_raises_ends_the_run_with_its_own_error():
    with pytest.raises(ZeroDivisionError):
        run(play=lambda *_: 1 / 0, retries=1)


@pytest.mark.parametrize("payoff", [2, -1.01, math.inf, math.nan, np.array([3.0])])
def test_a_payoff_out_of_range_is_refused(payoff):
    with pytest.raises(InputError, match="must be from -1 to 1"):
        run(play=lambda *_: payoff)


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda: run(play=lambda *_: 7, retries=2), "payoff 7, but"),
        (lambda: run(play=lambda *_: (1, -1)), r"one number, not \(1, -1\)"),
        (lambda: run(play=lambda *_: None), "one number, not None"),
        (lambda: Match("chess"), "needs a function play"),
        (lambda: Match(lambda first, second: 0), r"call as play\(first, second, rng\)"),
        (lambda: Match(lambda: 3), "this one gave 3"),
        (lambda: Match(higher, baseline="random"), "a network or a function"),
        (lambda: Match(higher, baseline=NETWORK), "needs finite weights"),
        (lambda: Match(higher, random_moves=2), "for a PettingZoo environment"),
        (lambda: Match(higher, opponents=0), "opponents"),
        (lambda: Match(higher).score(level(1.0)), "needs an opponent"),
        (lambda: Match(higher).player(level(1.0)), "Only a PettingZoo game"),
        (lambda: run(budget=40), "more to score the result"),
    ],
)
def test_a_mistake_is_named(attempt, words):
    with pytest.raises(InputError, match=words):
        attempt()


def test_score_is_the_mean_payoff_over_both_sides():
    match = Match(higher, baseline=level(1.0))
    assert match.score(level(3.0), games=400) == pytest.approx(-true_loss(level(3.0), 1), abs=0.02)
    assert match.score(level(3.0), level(3.0), games=10) == 0


def nearer(first, second, rng):
    x = rng.uniform(-1, 1)
    return np.sign(abs(second([x]) - 2 * x) - abs(first([x]) - 2 * x))


def test_a_checkpoint_is_refused_once_the_baseline_has_changed(tmp_path):
    def run(baseline):
        match = Match(nearer, baseline=baseline, opponents=2)
        return evolve("cma-es", Network([1, 1]), match, 100, 0, checkpoint=tmp_path / "run.npz")

    run(lambda x: 100)
    with pytest.raises(InputError, match="gave other losses"):
        run(lambda x: 2 * x[0])


@pytest.mark.parametrize(
    "options",
    [
        {"play": lambda first, second, rng: 0 if first == second else 1 / 0},
        {"play": nearer, "baseline": lambda x: 1 / 0},
    ],
)
def test_a_mistake_in_the_game_or_the_baseline_ends_the_run_despite_retries(options):
    with pytest.raises(ZeroDivisionError):
        evolve("cma-es", Network([1, 1]), Match(**options, retries=1), 300, seed=0)


def test_a_deal_that_cannot_be_played_fails_no_candidate():
    def play(first, second, rng):
        return 1 / 0 if rng.random() < 0.03 else nearer(first, second, rng)

    finite = []
    watch = [lambda result: finite.append(np.isfinite(result.losses).all())]
    evolve("cma-es", Network([1, 1]), Match(play, retries=0), 200, seed=0, callbacks=watch)
    assert finite == [True] * len(finite) != []
