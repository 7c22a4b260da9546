"""The measures of episodes, against the same episodes played by hand."""

import functools

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st

import oracle
from kinds import Waves
from neuroevo import Control, DoublePole, InputError, Network, Recurrent, Simulation, evolve
from neuroevo.storage import fingerprint
from worlds import Echo, drifting

TWINS = "CartPole-v1 Acrobot-v1 MountainCar-v0 MountainCarContinuous-v0 Pendulum-v1".split()  # noqa: SIM905


def of_state(state):
    assert type(state) is tuple
    assert {type(x) for x in state} == {float}
    return {"x": state[0], "is_fast": abs(state[1]) > 0.5}


def of_episode(episode):
    return {
        "last": episode.observations[-1][0],
        "highest": episode.observations[:, 1].max(),
        "energy": np.square(episode.actions).sum(),
        "worst": episode.rewards.min(),
        "steps": len(episode.infos),
    }


def by_hand(problem, network):
    """The means of the measures above, from a plain loop over the problem's environment."""
    env, policy, rows = problem.environment(), problem.policy(network), []
    for seed in problem.episode_seeds:
        policy.reset()
        seen, over, steps = env.reset(seed=seed)[0], False, []
        while not over:
            action = policy(seen)
            seen, reward, ended, cut, _ = env.step(action)
            steps.append((seen, action, reward))
            over = ended or cut
        if isinstance(problem, Simulation):
            rows.append([env.state[0], abs(env.state[1]) > 0.5])
        else:
            highest, energy = max(x[0][1] for x in steps), sum(np.sum(x[1] ** 2) for x in steps)
            rows.append([seen[0], highest, energy, min(x[2] for x in steps), len(steps)])
    return np.mean(rows, axis=0)


def assert_population_matches(problem, network, size, tolerance=2e-4):
    block = np.arange(network.n_genes)
    genes = np.random.default_rng(0).normal(size=(size, len(block)))
    found = problem.scorer(network.initialized(0), block).scores(genes).measures
    expected = [by_hand(problem, network.initialized(0).with_genes(block, x)) for x in genes]
    np.testing.assert_allclose(np.transpose([*found.values()]), expected, tolerance, tolerance)


@pytest.mark.parametrize(
    ("network", "size", "options"),
    [
        (Network([2, 3, 1]), 1, {}),
        (Network([2, 3, 1]), 40, {}),
        (Recurrent([2, 2, 1]), 40, {"n_jobs": 2}),
        (Recurrent([2, 2, 1]), 3, {"compiled": False}),
        (Waves(2, 3, 1), 3, {}),
        pytest.param(Waves(2, 3, 1), 3, {"n_jobs": 2}, marks=pytest.mark.slow),
    ],
)
def test_a_simulation_measures_the_last_state_of_each_episode(network, size, options):
    assert_population_matches(drifting(episodes=3, measures=of_state, **options), network, size)


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize("name", TWINS)
def test_a_twin_and_gymnasium_record_the_episode_that_a_plain_loop_plays(name, compiled):
    game = Control(name, episodes=2, max_steps=15, measures=of_episode, compiled=compiled)
    assert_population_matches(game, Network([game.inputs, 3, game.outputs]), 10 if compiled else 2)


@pytest.mark.slow
def test_workers_measure_in_gymnasium():
    game = Control("Pendulum-v1", max_steps=9, measures=of_episode, compiled=False, n_jobs=2)
    assert_population_matches(game, Network([3, 1]), 4)


@pytest.mark.parametrize("name", ["CartPole-v1", "Pendulum-v1"])
def test_an_episode_has_the_same_shapes_and_types_on_a_twin(name):
    episodes = []
    for compiled in (True, False):
        game = Control(
            name, max_steps=4, compiled=compiled, measures=lambda x: episodes.append(x) or {}
        )
        game.evaluate(Network([game.inputs, game.outputs]).initialized(0))
    twin, real = ([(x.shape, x.dtype) for x in episode[:3]] + episode.infos for episode in episodes)
    assert twin == real


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 2**32))
def test_graphs_of_any_shapes_are_measured_together_and_side_by_side(seed):
    rng = np.random.default_rng(seed)
    game = Control("MountainCarContinuous-v0", episodes=2, max_steps=4, measures=of_episode)
    graphs = [oracle.random_graph(rng, 2, 1, "tanh") for _ in range(3)]
    expected = [by_hand(game, graph) for graph in graphs]
    together = game.network_scores(graphs).measures
    np.testing.assert_allclose(np.transpose([*together.values()]), expected, 1e-4, 1e-4)
    for graph, own in zip(graphs, expected, strict=True):
        twice = game.scorer(graph, np.arange(graph.n_genes)).scores([graph.weights] * 2).measures
        np.testing.assert_allclose(np.transpose([*twice.values()]), [own, own], 1e-3, 1e-3)


def test_a_simulation_measures_graphs_together():
    problem, rng = drifting(episodes=2, measures=of_state), np.random.default_rng(0)
    graphs = [oracle.random_graph(rng, 2, 1, "tanh", recurrent=False) for _ in range(3)]
    found = np.transpose([*problem.network_scores(graphs).measures.values()])
    np.testing.assert_allclose(found, [by_hand(problem, graph) for graph in graphs])


@pytest.mark.parametrize("velocities", [True, False])
def test_the_double_pole_measures_the_state_in_which_it_fell(velocities):
    pole = DoublePole(velocities, measures=of_state)
    assert_population_matches(pole, Network([pole.inputs, 1]), 3, tolerance=1e-9)


def test_infos_and_observations_are_kept_although_the_environment_reuses_them():
    class Reusing(Echo):
        def reset(self, seed=None, options=None):
            self.seen, self.info = {"at": np.zeros(1, np.float32)}, {"cost": 0}
            return self.seen, self.info

        def step(self, action):
            self.seen["at"] += 1
            self.info["cost"] += 10
            return self.seen, 2.0, False, False, self.info

    def totals(episode):
        return {
            "at": sum(x["at"] for x in episode.observations),
            "cost": sum(x["cost"] for x in episode.infos),
            "earned": episode.rewards.sum(),
        }

    space = spaces.Dict(at=spaces.Box(0, 9, (1,)))
    game = Control(
        lambda: Reusing(observations=space),
        max_steps=3,
        measures=totals,
        training_reward=lambda *_: 0,
    )
    found = game.measures_of(Network([1, 2]).initialized(0))
    assert found == {"loss": 0, "links": 2, "at": 1 + 2 + 3, "cost": 60, "earned": 6}


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize("is_simulated", [True, False])
def test_an_episode_that_breaks_down_has_nan_measures(is_simulated, compiled):
    problem = (
        drifting(measures=of_state, compiled=compiled)
        if is_simulated
        else Control(
            "MountainCarContinuous-v0", max_steps=5, measures=of_episode, compiled=compiled
        )
    )
    score = problem.scorer(Network([2, 1]).initialized(0), [0, 1, 2]).scores
    mixed, lost = score([[0, 0, 1], [np.nan, 0, 1]]), score([[np.nan, 0, 1]])
    assert mixed.measures.keys() == lost.measures.keys() != set()
    for name, (sound, broken) in mixed.measures.items():
        assert np.isfinite(sound)
        assert np.isnan([broken, *lost.measures[name]]).all()


@pytest.mark.slow
@pytest.mark.parametrize("strategy", ["openai-es", "neat"])
@pytest.mark.parametrize("is_simulated", [True, False])
def test_measures_change_nothing_and_take_no_further_episode(is_simulated, strategy):
    def make(measures):
        if is_simulated:
            return drifting(normalize=True, measures=measures and of_state)
        options = {"max_steps": 20, "normalize": True, "measures": measures and of_episode}
        return Control("MountainCarContinuous-v0", **options)

    plain, measured = (evolve(strategy, Network([2, 1]), make(x), 500, 0) for x in (None, True))
    assert (plain.network, plain.loss, plain.counts) == (
        measured.network,
        measured.loss,
        measured.counts,
    )
    name = "x" if is_simulated else "energy"
    assert np.isfinite([measured.measures[name], *measured.history[name]]).all()
    assert fingerprint(make(None)) != fingerprint(make(True))


def test_gymnasium_takes_as_many_steps_with_measures_as_without():
    taken = []

    class Counting(gymnasium.Wrapper):
        def step(self, action):
            taken[-1] += 1
            return super().step(action)

    for measures in (None, of_episode):
        taken.append(0)
        game = Control(
            lambda: Counting(gymnasium.make("Pendulum-v1")), max_steps=5, measures=measures
        )
        game.scorer(Network([3, 1]).initialized(0), [0])(np.zeros((4, 1)))
    assert taken == [20, 20]


@pytest.mark.parametrize(
    ("measures", "words"),
    [
        (["x"], "measures must be a function"),
        (lambda first, second: {}, "to call as measures"),
        (lambda ending: 1.0, "must return a dict"),
        (lambda ending: {"x": [1, 2]}, "'x', measures must return one number"),
        (lambda ending: {"x": None}, "one number, not None"),
        (lambda ending: {"loss": 1.0}, "cannot be named 'loss'"),
        (lambda ending: {repr(ending): 1.0}, "same names every time"),
    ],
)
@pytest.mark.parametrize("is_simulated", [True, False])
def test_a_mistake_in_measures_is_explained(is_simulated, measures, words):
    options = {"measures": measures, "episodes": 2, "max_steps": 3, "compiled": False}
    make = drifting if is_simulated else functools.partial(Control, "MountainCarContinuous-v0")
    with pytest.raises(InputError, match=words):
        make(**options).evaluate(Network([2, 1]).initialized(0))
