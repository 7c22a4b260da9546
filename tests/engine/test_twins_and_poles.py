import dataclasses
import itertools

import gymnasium
import numpy as np
import pytest

from neuroevo import Control, DoublePole, Network, Recurrent, evolve
from neuroevo.problems.control.double_pole import rates
from neuroevo.problems.control.twins import twin_of
from neuroevo_strategies import CMAES
from worlds import played

TWINS = "CartPole-v1 Acrobot-v1 MountainCar-v0 MountainCarContinuous-v0 Pendulum-v1".split()  # noqa: SIM905
# Wide enough to reach every limit and every end.
STATES = {
    "CartPole-v1": [2.5, 3, 0.22, 3],
    "Acrobot-v1": [np.pi, np.pi, 4 * np.pi, 9 * np.pi],
    "Pendulum-v1": [20, 8],
}


@pytest.mark.parametrize("name", TWINS)
def test_a_compiled_twin_agrees_with_gymnasium_step_by_step(name):
    env, twin = gymnasium.make(name).unwrapped, twin_of(gymnasium.spec(name))
    rng, dynamics, ends = np.random.default_rng(0), twin.dynamics, 0
    env.action_space.seed(0)
    for _ in range(2000):
        env.reset(seed=0)
        high = np.array(STATES.get(name, [0.6, 0.07]))
        env.state = rng.uniform(-high if name in STATES else [-1.2, -0.07], high)
        slot, action = dynamics.slot(twin.state_of(*env.state)), env.action_space.sample()
        slot[dynamics.layout.action] = np.ravel(action)[0]
        slot = dynamics.advanced(slot)
        observation, reward, terminated, _, _ = env.step(action)
        np.testing.assert_allclose(slot[dynamics.layout.observation : -2], observation, 1e-6, 1e-6)
        assert (slot[-2], slot[-1]) == (pytest.approx(reward, abs=1e-6), terminated)
        ends += slot[-1]
    assert ends or name == "Pendulum-v1"


@pytest.mark.parametrize("name", TWINS)
def test_a_seed_is_the_same_episode_on_a_twin_and_in_gymnasium(name):
    twin, real = (Control(name, max_steps=25, episodes=3, compiled=x) for x in (True, False))
    network = Network([twin.inputs, 3, twin.outputs]).initialized(0)
    genes = np.random.default_rng(0).normal(size=(4, network.n_genes))
    fast, slow = (x.scorer(network, np.arange(network.n_genes)).scores(genes) for x in (twin, real))
    np.testing.assert_allclose(fast.losses, slow.losses, 1e-3)
    assert fast.work == slow.work


def test_only_the_search_is_on_the_twin_and_only_for_the_plain_id(monkeypatch):
    steps, kind = [], type(gymnasium.make("Pendulum-v1").unwrapped)
    step = kind.step
    monkeypatch.setattr(kind, "step", lambda env, action: steps.append(1) or step(env, action))

    def real_steps(**options):
        steps.clear()
        game = Control("Pendulum-v1", max_steps=2, **options)
        game.score(evolve(CMAES(4), Network([3, 1]), game, 20, 0).network, 3)
        return len(steps)

    assert real_steps() == 2 * (10 + 3)
    for options in (
        {"compiled": False},
        {"env_options": {"g": 3.0}},
        {"training_options": {"g": 3.0}},
        {"training_reward": lambda reward, *_: reward},
    ):
        assert real_steps(**options) == 2 * (20 + 3)
    changed = dataclasses.replace(gymnasium.spec("Pendulum-v1"), kwargs={"g": 3.0})
    monkeypatch.setitem(gymnasium.registry, "Pendulum-v1", changed)
    assert real_steps() == 2 * (20 + 3)


def test_the_pole_has_its_published_test_values():
    pole, start = DoublePole(), (0, 0, 0.07, 0, 0, 0)
    expected = [9.678994336712, -13.454775867187, -145.184915050678]
    np.testing.assert_allclose(rates(start, 10)[1::2], expected, 0, 1e-11)
    env = pole.environment()
    env.reset()
    observation = env.step(np.array([10.0]))[0]
    after = [0.001935940476, 0.193608236962, 0.067307427966]
    after += [-0.269418963476, -0.029169097068, -2.930648326348]
    np.testing.assert_allclose(env.state, after, 0, 1e-11)
    np.testing.assert_allclose(observation * [4.8, 2, 0.52, 2, 0.52, 2], after, 0, 1e-11)
    assert pole.evaluate(Network([6, 1], weights=np.zeros(7))) == -22
    weights = [-0.01, -0.68, -7.11, -7.12, 5.97, 2.01, 0, 3.06, 0]
    assert pole.evaluate(Network([6, 1, 1], weights=weights)) == -100_000


@pytest.fixture(scope="module")
def blind():
    pole, strategy = DoublePole(velocities=False), CMAES(sigma=1, min_sigma=0.5, restarts=True)
    seen = []
    result = evolve(
        strategy, Recurrent([3, 3, 1], bias=False), pole, 60_000, 0, callbacks=[seen.append]
    )
    return pole, result, seen


def states_under(pole, network, start, steps):
    env, policy, states = pole.environment(), pole.policy(network), []
    env.reset()
    env.state = start
    while len(states) < steps:
        has_fallen = env.step(policy(np.array(env.state[::2]) / [4.8, 0.52, 0.52]))[2]
        if has_fallen:
            break
        states.append(env.state)
    return np.reshape(states, (-1, 6))


def test_without_velocities_the_loss_is_gruaus(blind):
    pole, result, seen = blind
    for network in (seen[0].network, result.network):
        states = states_under(pole, network, (0, 0, 0.07, 0, 0, 0), 1000)
        calm = 0.75 / np.abs(states[-100:, :4]).sum() if len(states) >= 100 else 0
        for problem in (pole, DoublePole(False, compiled=False)):
            assert -problem.evaluate(network) == pytest.approx(
                0.1 * len(states) / 1000 + 0.9 * calm
            )
    assert result.loss == pole.evaluate(result.network) == result.history["loss"][-1]


@pytest.mark.slow
def test_a_run_ends_with_a_network_that_passes_the_tests_in_a_plain_loop(blind):
    pole, result, _ = blind
    assert result.status == "target"
    assert played(pole.environment(), pole.policy(result.network), 0)[0] == 100_000
    ranges = np.array([2.16, 1.35, np.radians(3.6), np.radians(8.6)])
    starts = itertools.product([-0.9, -0.5, 0, 0.5, 0.9], repeat=4)
    lasted = [len(states_under(pole, result.network, (*ranges * x, 0, 0), 1000)) for x in starts]
    assert lasted.count(1000) == pole.generalization(result.network) >= 200
