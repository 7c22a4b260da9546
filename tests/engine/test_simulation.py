import functools
import math
import operator
import pickle
import random
import sys
import types

import cloudpickle
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import oracle
from kinds import Waves
from neuroevo import InputError, Network, Recurrent, Simulation, compiled, evolve
from worlds import drift, drifting, mean_return

pytestmark = pytest.mark.slow  # Each simulation takes a second to compile.
SEEDS = st.integers(0, 2**16).map(np.random.default_rng)
GAIN = 2.0


def reset(rng):
    return rng.uniform(-1, 1), 0.0


def two_pushes(state, pushes):
    x, y = state
    return (0.5 * x + pushes[0], 0.5 * y - pushes[1]), x - y * y, x > 1.5


def choosing(state, choice):
    return (0.5 * state[0] + (-1, 0, 1)[choice], 1), state[0], state[0] < -1.8


@functools.cache
def simulation(kind):
    step, actions = (choosing, 3) if kind == "choice" else (two_pushes, [(-1, 1), (0, 0.5)])
    return Simulation(reset, step, actions=actions, max_steps=7, episodes=2)


@settings(max_examples=30)
@given(SEEDS, st.sampled_from(["choice", "numbers"]), st.sampled_from(sorted(oracle.FUNCTIONS)))
def test_both_kernels_match_a_plain_loop_over_a_plain_network(rng, kind, output):
    problem = simulation(kind)
    graph, expected = oracle.random_graph(rng, 2, problem.outputs, output), 0.0
    for seed in (2**24, 2**24 + 1):
        states = [reset(np.random.default_rng(seed))]
        for _ in range(7):
            outputs = oracle.graph_run(graph, states)[-1]
            action = outputs.argmax()
            if kind == "numbers":
                stretched = [outputs[0], (outputs[1] + 1) / 4] if output == "tanh" else outputs
                action = np.clip(stretched, [-1, 0], [1, 0.5])
            state, reward, done = problem.step(states[-1], action)
            states, expected = [*states, state], expected - reward / 2
            if done:
                break
    assert problem.evaluate(graph) == pytest.approx(expected, abs=1e-12)
    block = rng.permutation(graph.n_genes)
    genes = np.vstack([rng.normal(size=(40, len(block))), graph.weights[block]])
    assert problem.scorer(graph, block)(genes)[-1] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("normalize", [False, True])
def test_threads_change_no_bit(normalize):
    def run(jobs):
        problem = drifting(n_jobs=jobs, episodes=5, normalize=normalize)
        result = evolve("pgpe", Recurrent([2, 3, 1]), problem, 200, 0)
        return result.network, result.history["loss"].tolist(), result.counts

    assert run(1) == run(2) == run(5)


def test_the_slow_way_and_any_kind_of_network_play_the_same_episodes():
    fast, slow = drifting(), drifting(compiled=False)
    for network in (
        Recurrent([2, 3, 1], init_scale=0.01),
        Network([2, 3, 1], np.sin, init_scale=0.1),
        Waves(2, 2, 1),
    ):
        network = network.initialized(0)
        expected = mean_return(fast.environment(), fast.policy(network), 4)
        assert fast.score(network, 4) == pytest.approx(expected) == slow.score(network, 4)


def test_noise_is_what_the_seeds_generator_draws_after_reset():
    rng, total, done = np.random.default_rng(0), 0.0, False
    state = rng.uniform(99, 101), 0.0
    for _ in range(40):
        state, reward, done = drift(state, 0.0, rng.standard_normal(1))
        total += reward
    assert not done
    assert drifting().score(Network([2, 1], weights=[0, 0, 0]), 1) == pytest.approx(total)


def test_normalizing_finds_what_raw_observations_hide():
    raw, normalized = (
        problem.score(evolve("ars", Network([2, 1]), problem, 1500, 0).network)
        for problem in (drifting(episodes=4), drifting(episodes=4, normalize=True))
    )
    assert normalized > -12 > raw


def test_without_chance_a_loss_is_exact_and_needs_no_reserve():
    problem = Simulation(lambda rng: (1.0, 0.0), two_pushes, actions=[(-1, 1)] * 2, max_steps=9)
    result = evolve("cma-es", Network([2, 2]), problem, 100, 0)
    assert (problem.noisy, result.evaluations) == (False, 100)
    assert -result.loss == mean_return(problem.environment(), problem.policy(result.network), 1)


def test_a_reset_that_draws_from_a_spawned_generator_has_chance():
    def spawning(rng):
        return rng.spawn(1)[0].uniform(), 0.0

    problem = Simulation(spawning, choosing, actions=3, max_steps=1, compiled=False)
    starts = [spawning(np.random.default_rng(seed))[0] for seed in range(5)]
    assert problem.noisy
    assert problem.score(Network([2, 3]).initialized(0), 5) == pytest.approx(np.mean(starts))


def test_helpers_compile_however_they_are_reached(monkeypatch):
    physics = types.ModuleType("physics")
    exec("import math\nSIZE = 3\ndef grown(x):\n    return SIZE * math.fabs(x)", vars(physics))

    @compiled
    def halved(x):
        return x / 2

    def scaled(x, by=1.0):
        return GAIN * by * halved(x)

    def step(state, action):
        return [scaled(state[0]), 0.0], physics.grown(state[0]), False

    def observe(state):
        return np.array([state[0], 1.0, 2.0])

    def score():
        problem = Simulation(lambda rng: [-1, 0], step, observe=observe, actions=2, max_steps=2)
        return problem.score(Network([3, 2]).initialized(0))

    assert score() == 6
    monkeypatch.setattr(sys.modules[__name__], "GAIN", 4.0)
    assert score() == 9


def test_values_are_fixed_when_it_is_made_for_python_and_for_workers_too():
    problems, gains = [], np.ones(1)
    for gain in (1.0, 5.0):
        step = lambda state, action: (state, gain * gains[0], False)  # noqa: B023, E731
        problems.append(Simulation(reset, step, actions=2, max_steps=2))
    gains[0], network = 7, Network([2, 2]).initialized(0)
    for problem in (problems[0], cloudpickle.loads(cloudpickle.dumps(problems[0]))):
        assert (
            problem.score(network)
            == mean_return(problem.environment(), problem.policy(network), 1)
            == 2
        )
    assert pickle.loads(pickle.dumps(simulation("choice"))).outputs == 3


TRACK = """
import functools, numpy as np
GOAL, START, MARKS, PAIR = 3.0, 0.0, np.array([10.0]), (np.array([100.0]), 0)

def goal():
    return GOAL + MARKS[0] + PAIR[0][0]

def reset(rng, marks=MARKS):
    return goal() + marks[0], START

def step(state, action):
    return state, state[0] - goal() - MARKS[0] + state[1], False

class Track:
    def reset(self, rng):
        return reset(rng)

    __call__ = reset

resets = dict(function=reset, partial=functools.partial(reset), method=Track().reset)
resets["object"] = Track()
"""


@pytest.mark.parametrize(
    ("kind", "is_compiled"),
    [
        ("function", True),
        ("partial", True),
        ("method", True),
        ("object", True),
        ("function", False),
    ],
)
def test_reset_and_step_see_one_value_of_what_both_read(kind, is_compiled):
    """The reward is the difference between their goals, plus START, which only reset reads."""
    exec(TRACK, track := {"__name__": "track"})
    options = {"actions": 2, "max_steps": 1, "compiled": is_compiled}
    problem = Simulation(track["resets"][kind], track["step"], **options)
    track["GOAL"], track["MARKS"][0], track["PAIR"][0][0], track["START"] = 4.0, 20.0, 200.0, 0.5
    network = Network([2, 2]).initialized(0)
    for same in (problem, cloudpickle.loads(cloudpickle.dumps(problem))):
        assert (
            same.score(network) == mean_return(same.environment(), same.policy(network), 1) == 0.5
        )
    assert problem.environment().reset()[0][0] == (123 if is_compiled else 244)


@pytest.mark.parametrize("change", ["global GOAL; GOAL = rng.random()", "MARKS[0] = rng.random()"])
def test_a_reset_that_sets_what_step_reads_is_refused_unless_it_runs_as_python(change):
    exec(f"{TRACK}def drawing(rng):\n    {change}\n    return reset(rng)", track := {})
    with pytest.raises(InputError, match=r"reset changes (GOAL|an array).*part of the state"):
        Simulation(track["drawing"], track["step"], actions=2)
    problem = Simulation(track["drawing"], track["step"], actions=2, max_steps=1, compiled=False)
    assert problem.score(Network([2, 2]).initialized(0), 5) == pytest.approx(0)


def test_a_function_without_a_signature_runs_as_python():
    def score(observe):
        actions = [(-1, 1)] * 2
        problem = Simulation(reset, two_pushes, actions=actions, observe=observe, compiled=False)
        return problem.score(Network([2, 2]).initialized(0), 2)

    assert score(operator.itemgetter(1, 0)) == score(lambda state: state[::-1])


def test_a_loop_variable_that_both_enclose_keeps_its_value_for_each_simulation():
    problems = [
        Simulation(lambda rng: (size,), lambda s, a: (s, s[0] * size, True), actions=2)  # noqa: B023
        for size in (2.0, 3.0)
    ]
    assert [problem.score(Network([1, 2]).initialized(0)) for problem in problems] == [4, 9]


def test_a_state_that_is_taken_for_an_array_is_explained():
    with pytest.raises(TypeError, match="plain tuple of floats"):
        Simulation(lambda rng: np.zeros(2), lambda s, a: (s + 0.1, 1.0, False), actions=2)


@pytest.mark.parametrize("population", [1, 5])
def test_an_error_in_a_compiled_step_is_the_users_own(population):
    def step(state, action):
        return (state[0] - 1,), 1 / state[0], False

    problem = Simulation(lambda rng: (3.0 + 0 * rng.random(),), step, actions=2)
    with pytest.raises(ZeroDivisionError) as caught:
        problem.scorer(Network([1, 2]).initialized(0), [0])(np.zeros((population, 1)))
    assert caught.traceback[-1].name == "step"


def test_a_network_that_overflows_loses_and_teaches_nothing():
    problem, network = drifting(normalize=True), Network([2, 1], output="identity").initialized(0)
    scores = problem.scorer(network, [0]).scores(np.array([[0.0], [np.inf], [np.nan]]))
    assert (scores.losses[0] < math.inf, scores.losses[1:].tolist()) == (True, [math.inf] * 2)
    assert (
        scores.seen[0].count == problem.scorer(network, [0]).scores(np.zeros((1, 1))).work["steps"]
    )


TABLE, LIST, RNG = {"gain": 1.0}, [0.1, 0.2], np.random.default_rng(0)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        (
            {"step": lambda s, a: (s, TABLE["gain"], False)},
            r"(?s)TABLE.*py, line \d+.*compiled=False",
        ),
        ({"step": functools.partial(lambda s, a, r: (s, r, False), r=1)}, "a plain function"),
        ({"step": lambda s, a: (s, random.random() if a else 0.0, False)}, "Give noise=N"),
        ({"step": lambda s, a: (s, np.random.normal(), False)}, "Give noise=N"),
        ({"step": lambda s, a: (s, RNG.normal(), False)}, "Give noise=N"),
        ({"step": lambda s, a: (s, random.random(), False), "compiled": False}, "Give noise=N"),
        ({"step": lambda s, a: (s, random.random() if s[0] > 9 else 0.0, False)}, "Give noise=N"),
        ({"step": lambda s, a: (s, LIST[a], False)}, "variable 'LIST'"),
        (
            {"step": (lambda own: lambda s, a: (s, own[a], False))(LIST)},
            "reads own, which is a list",
        ),
        ({"step": lambda s, a: (s, 2**-a, False)}, "other numbers than in Python"),
        ({"reset": lambda rng: (random.Random().choice([0, 1]),)}, "only from the generator"),
        ({"step": lambda s, a: (s, 1.0)}, r"\(state, reward, done\)"),
        ({"step": lambda s, a: (s[:1], 1.0, False)}, "tuple of 2 numbers"),
        ({"step": lambda s, a, noise: (s, 1.0, False)}, r"step\(state, action\).*noise=N"),
        ({"noise": 1}, r"step\(state, action, noise\)"),
        ({"reset": lambda: (0.0,)}, r"reset\(rng\)"),
        ({"reset": lambda rng: 1.0}, "reset must give a tuple"),
        ({"reset": lambda rng: (random.random(),)}, "only from the generator"),
        ({"observe": lambda s: s[0]}, "observe must give a tuple"),
        ({"actions": (1, -1)}, "low below high"),
        ({"actions": [1, 2, 3]}, "a number of choices"),
        ({"noise": 1000, "max_steps": 10**6, "step": drift}, "the limit is"),
    ],
)
def test_a_mistake_is_explained_at_once(changes, words):
    with pytest.raises(InputError, match=words):
        Simulation(
            **{"reset": reset, "step": lambda s, a: (s, 1.0, False), "actions": 2, **changes}
        )


def test_code_that_cannot_compile_runs_the_slow_way():
    def step(state, action):
        return state, TABLE["gain"], False

    problem = Simulation(reset, step, actions=2, max_steps=3, compiled=False)
    assert evolve("ga", Network([2, 2]), problem, 40, 0).loss == -3
