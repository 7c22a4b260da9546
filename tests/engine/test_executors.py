"""One run on executors and on Dask, with simulators that raise, crash and hang."""

import functools
import multiprocessing
import os
import random
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import gymnasium
import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neuroevo import Control, Fitness, InputError, Network, Scores, compiled, evolve
from neuroevo.storage import fingerprint
from neuroevo.workers import WorkerTimeoutError
from neuroevo_strategies import GA, NEAT, PSO, Layered

NETWORK = Network([2, 2, 1])


def functions():
    """These are local, so they travel by value, and a worker need not import this file."""

    def exact(network):
        output = network([[1.0, 2.0]]).item()
        return {"loss": abs(output - 3), "output": output}

    def noisy(network, rng):
        return exact(network)["loss"] + rng.normal(0, 0.1)

    def sometimes(mishap, share, fn=noisy):
        def flaky(network, rng):
            return mishap() if random.SystemRandom().random() < share else fn(network, rng)

        return flaky

    return exact, noisy, sometimes


exact, noisy, sometimes = functions()


def bits(result):
    columns = {name: x.tobytes() for name, x in result.history.items() if name != "seconds"}
    return result.network, result.measures, result.counts, result.losses.tobytes(), columns


def run(fn, strategy=None, budget=60, **options):
    problem = Fitness(fn, noisy=fn is not exact, **options)
    return evolve(strategy or PSO(6), NETWORK, problem, budget, seed=0)


def alive():
    processes = psutil.Process().children(recursive=True)
    return {x.pid for x in processes if x.status() != psutil.STATUS_ZOMBIE}


@pytest.fixture(scope="module")
def client():
    from distributed import Client, LocalCluster

    options = {"dashboard_address": "127.0.0.1:0", "silence_logs": 50, "host": "127.0.0.1"}
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, **options)
    with cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.mark.parametrize("strategy", [PSO(6), Layered(GA(6)), NEAT(population=8)], ids=repr)
@pytest.mark.parametrize("fn", [exact, noisy])
def test_threads_give_the_bits_of_one_plain_run(strategy, fn):
    with ThreadPoolExecutor(3) as threads:
        assert bits(run(fn, strategy, executor=threads)) == bits(run(fn, strategy))


def test_the_final_calls_are_made_side_by_side():
    def fn(network, rng):
        if next(count) >= total - 10:
            together.wait()
        return noisy(network, rng)

    total, count, together = (
        run(noisy).evaluations,
        iter(range(999)),
        threading.Barrier(10, None, 60),
    )
    with ThreadPoolExecutor(10) as threads:
        assert run(fn, executor=threads).loss == run(noisy).loss


def test_luck_that_was_not_declared_is_refused_on_an_executor_too():
    with ThreadPoolExecutor(2) as threads, pytest.raises(InputError, match="noisy=True"):
        evolve(PSO(6), NETWORK, Fitness(lambda x: random.random(), executor=threads))


def test_a_generation_shares_its_luck_and_the_next_has_other_luck():
    draws = []
    run(lambda network, rng: draws.append(rng.random()) or 0.0, PSO(4), budget=25)
    assert len(set(draws[:4])) == 1
    assert len(set(draws[-10:])) == 10  # The reported loss comes from ten samples.
    assert draws[0] not in draws[8:]


def test_the_luck_follows_the_seed_also_through_a_checkpoint(tmp_path):
    arguments = PSO(6), NETWORK, Fitness(noisy, noisy=True), 100
    path, stop = tmp_path / "run.npz", [lambda result: result.evaluations > 30]
    evolve(*arguments, 0, checkpoint=path, callbacks=stop)
    assert bits(evolve(*arguments, 0, checkpoint=path)) == bits(evolve(*arguments, 0))


def test_a_generator_that_the_function_has_already_is_left_alone():
    own, seen = np.random.default_rng(1), []
    run(functools.partial(lambda network, rng: seen.append(rng) or 0.0, rng=own))
    assert all(x is own for x in seen)


def failing_at(calls, mishap=lambda: 1 / 0):
    count = iter(range(10**6))
    return lambda network, rng: mishap() if next(count) in calls else noisy(network, rng)


@given(st.sets(st.integers(0, 30).map(lambda k: 2 * k)), st.booleans())
def test_a_run_whose_retries_succeed_has_the_bits_of_an_undisturbed_one(calls, raises):
    fn = failing_at(calls) if raises else failing_at(calls, lambda: np.nan)
    assert bits(run(fn, retries=1)) == bits(run(noisy))


def test_a_candidate_that_fails_every_try_is_counted_and_the_run_goes_on():
    result = run(failing_at({2, 3, 4, 20}), retries=2)
    assert (result.failed, result.status, np.isfinite(result.loss)) == (1, "budget", True)
    assert f"1 of {result.evaluations} evaluations failed" in result.message
    assert "ZeroDivisionError" in result.message


def test_without_retries_the_first_error_ends_the_run():
    with pytest.raises(ZeroDivisionError):
        run(failing_at({20}))


def test_a_nan_among_the_final_calls_is_left_out_of_the_mean_and_said():
    losses = []

    def fn(network, rng):
        losses.append(np.nan if len(losses) == total - 3 else noisy(network, rng))
        return losses[-1]

    total = run(noisy).evaluations
    result = run(fn)
    assert result.loss == pytest.approx(np.nanmean(losses[-10:]), rel=1e-12)
    assert "leaves out 1 of the 10" in result.message


def test_a_network_that_mostly_fails_at_the_end_has_no_finite_loss():
    total = run(noisy).evaluations
    assert run(failing_at(range(total - 6, total), lambda: np.nan)).loss == np.inf


def test_a_flaky_exact_function_is_not_taken_for_a_noisy_one():
    count = iter(range(10**6))
    flaky = Fitness(lambda x: np.nan if next(count) % 3 == 0 else exact(x)["loss"])
    result = evolve(PSO(6), NETWORK, flaky, 600, seed=0)
    assert result.loss == exact(result.network)["loss"]


def test_reading_the_last_losses_calls_the_simulator_no_more():
    calls = []
    flaky = Fitness(lambda x: np.nan if calls.append(x) or len(calls) % 6 == 3 else x.weights[0])
    result = evolve(PSO(6), NETWORK, flaky, 30, seed=0)
    before = len(calls)
    assert (np.isinf(result.losses).sum(), len(calls)) == (1, before)


def test_a_simulator_that_breaks_for_good_ends_the_run():
    with pytest.raises(ZeroDivisionError) as caught:
        run(failing_at(range(30, 10**6)), budget=1000, retries=0)
    assert "in a row failed" in caught.value.__notes__[-1]


def test_a_simulator_that_diverges_fails_only_its_candidate():
    assert run(failing_at({9}, lambda: NETWORK.initialized(0)([np.inf, 0])), retries=0).failed == 1


def test_a_function_that_always_returns_the_wrong_thing_ends_the_run():
    with pytest.raises(InputError, match='must have the key "loss"'):
        run(lambda network, rng: {}, retries=3)


@pytest.mark.slow
def test_compiling_is_no_part_of_a_timeout():
    def fn(network, rng):  # Loading Numba alone takes longer than the timeout.
        return compiled(lambda x: x * x)(2.0)

    assert Fitness(fn, noisy=True, timeout=0.2).evaluate(NETWORK.initialized(0)) == 4


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"executor": 4}, "use n_jobs"),
        ({"executor": ThreadPoolExecutor}, "must be a concurrent.futures executor"),
        ({"executor": "tcp://127.0.0.1:1", "n_jobs": 2}, "Leave out n_jobs"),
        ({"timeout": 0}, "timeout must be"),
        ({"retries": -1}, "retries must be"),
        ({"batched": True, "n_jobs": 2}, "whole population in one call"),
        ({"noisy": False}, "Give noisy=True"),
    ],
)
def test_options_that_cannot_work_are_refused(options, words):
    with pytest.raises(InputError, match=words):
        Fitness(noisy, **{"noisy": True, **options})


def test_where_the_work_is_done_is_no_part_of_a_digest():
    options = {"executor": "tcp://127.0.0.1:1", "timeout": 5, "retries": 2}
    assert fingerprint(Fitness(exact, **options)) == fingerprint(Fitness(exact))
    assert fingerprint(Control("CartPole-v1", **options)) == fingerprint(Control("CartPole-v1"))


def test_a_subclass_may_have_a_timeout_of_its_own():
    class Race(Fitness):
        def __init__(self, timeout):
            super().__init__(lambda network: os.getpid() + self.timeout)
            self.timeout = timeout

    assert Race(1).evaluate(NETWORK.initialized(0)) == os.getpid() + 1
    assert fingerprint(Race(1)) != fingerprint(Race(2))


@given(st.lists(st.lists(st.booleans(), max_size=4), max_size=4))
def test_joined_scores_keep_which_candidates_failed(parts):
    def scores(part):
        return Scores(np.zeros(len(part)), failed={k: "" for k, x in enumerate(part) if x})

    flat = [x for part in parts for x in part]
    assert Scores.joined(list(map(scores, parts))).failed == scores(flat).failed


def cart(**options):
    def make():
        return gymnasium.make("CartPole-v1")

    game = Control(make, max_steps=20, normalize=True, episodes=2, **options)
    return evolve(PSO(5), Network([4, 2]), game, 40, 0)


@pytest.mark.slow
def test_control_on_threads_gives_the_bits_of_one_plain_run():
    with ThreadPoolExecutor(2) as threads:
        assert bits(cart(executor=threads)) == bits(cart())


@pytest.mark.slow
def test_control_counts_the_networks_whose_episodes_raise():
    def make():
        env, count = gymnasium.make("CartPole-v1"), next(made)
        return gymnasium.wrappers.TransformReward(env, lambda x: 1 / 0 if count == 2 else x)

    made = iter(range(10**6))  # Control looks at two copies, so the third plays first.
    result = evolve(PSO(5), Network([4, 2]), Control(make, max_steps=9, retries=0), 40, 0)
    assert (result.failed, result.loss < 0) == (1, True)


@pytest.mark.slow
def test_control_retries_an_episode_whose_reward_is_nan():
    def run_with(spoiled, **options):
        def reward(x):
            return np.nan if next(steps) in spoiled else x

        def make():
            return gymnasium.wrappers.TransformReward(gymnasium.make("CartPole-v1"), reward)

        steps = iter(range(10**6))
        return evolve(PSO(5), Network([4, 2]), Control(make, max_steps=9, **options), 40, 0)

    assert bits(run_with({20, 100}, retries=1)) == bits(run_with(()))
    assert run_with({20, 100}, retries=0).failed == 2


@pytest.mark.slow
def test_a_call_that_hangs_is_ended_and_nothing_outlives_the_run(tmp_path):
    def fn(network, rng):
        if not (tmp_path / "hung").exists():
            (tmp_path / "hung").touch()
            time.sleep(600)
        return noisy(network, rng)

    before = alive(), set(threading.enumerate())
    result = run(fn, timeout=1)
    assert (result.failed, "stopped after 1 s" in result.message) == (1, True)
    assert (alive() - before[0], set(threading.enumerate()) - before[1]) == (set(), set())


@pytest.mark.slow
def test_a_function_that_always_hangs_ends_the_run_and_shows_where():
    def forever(network, rng):
        time.sleep(600)

    with pytest.raises(WorkerTimeoutError) as caught:
        run(forever, PSO(4), timeout=0.05, n_jobs=2)
    assert "in forever" in "".join(caught.value.__notes__)


@pytest.mark.slow
def test_a_process_pool_survives_calls_that_kill_their_process(tmp_path):
    def fn(network, rng):
        if not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return noisy(network, rng)

    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(time.sleep, [0.1] * 2))
        before = alive()
        assert bits(run(fn, executor=pool, retries=2)) == bits(run(noisy))
        assert alive() <= before


@pytest.mark.slow
class TestOnDask:
    """These are one test, since each worker of pytest would start a cluster of its own."""

    def test_all(self, client, tmp_path):
        self.same_bits(client)
        self.large_data_travels_once(client, tmp_path)
        self.an_error_keeps_its_traceback(client)
        self.deaths_change_nothing(client)

    def same_bits(self, client):
        neat = NEAT(population=8)
        assert bits(run(exact, neat, executor=client.cluster)) == bits(run(exact, neat))
        assert bits(run(noisy, executor=client.scheduler.address)) == bits(run(noisy))
        assert bits(cart(executor=client)) == bits(cart())

    def large_data_travels_once(self, client, folder):
        table, sizes = np.ones(100_000), []

        class Counting:
            _max_workers, inner = 2, client.get_executor(pure=False)

            def submit(self, fn, task):
                sizes.append(len(task))
                return self.inner.submit(fn, task)

        run(lambda network, rng: noisy(network, rng) * table[0], executor=Counting())
        assert len(sizes) > 50
        assert sum(size > table.nbytes for size in sizes) <= 12

    def an_error_keeps_its_traceback(self, client):
        def mistaken(network, rng):
            return {}["my key"]

        with pytest.raises(KeyError, match=r"(?s)my key.*in mistaken"):
            run(mistaken, executor=client, retries=1)

    def deaths_change_nothing(self, client):
        def kill_a_worker(result):
            if len(result.history["loss"]) == 3:
                threading.Timer(0.02, os.kill, [min(workers), signal.SIGKILL]).start()

        workers = set(client.run(os.getpid).values())
        flaky = sometimes(functools.partial(os._exit, 1), 0.05)
        problem = Fitness(flaky, noisy=True, executor=client, retries=6)
        result = evolve(PSO(6), NETWORK, problem, 60, seed=0, callbacks=[kill_a_worker])
        assert bits(result) == bits(run(noisy))
        client.wait_for_workers(2)
        now = set(client.run(os.getpid).values())
        assert now != workers
        assert not [x for pid in now for x in psutil.Process(pid).children()]


INTERRUPTED = """
import os, signal, sys, threading, time
from concurrent.futures import ThreadPoolExecutor
import psutil
from neuroevo import Fitness, Network, evolve

def stuck(network, parent=os.getpid()):
    os.kill(parent, signal.SIGINT)
    time.sleep(600)

with ThreadPoolExecutor(1) as threads:
    for options in ({}, {"executor": threads}):
        try:
            evolve("pso", Network([1, 1]), Fitness(stuck, timeout=600, **options))
        except KeyboardInterrupt:
            print(psutil.Process().children(recursive=True), threading.active_count())
"""


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="Sends POSIX signals.")
def test_ctrl_c_leaves_no_process_and_no_thread_of_ours():
    command = [sys.executable, "-c", INTERRUPTED]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.stdout.splitlines() == ["[] 1", "[] 2"], done.stderr
