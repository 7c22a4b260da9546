"""Kinds of network other than `Network`."""

from dataclasses import dataclass

import gymnasium
import numpy as np
import pytest
from scipy import special
from sklearn import metrics

from kinds import Waves
from neuroevo import (
    Classification,
    Control,
    Evolvable,
    Fitness,
    InputError,
    Network,
    Regression,
    State,
    Strategy,
    check_run,
    evolve,
    random_blocks,
)
from neuroevo_strategies import Chain, Layered

STOP = [lambda so_far: so_far.history.generations == 5]


class Point(Evolvable):
    """The least that a kind needs."""

    def __init__(self, weights, mask=None):
        self.weights = np.array(weights)
        if mask is not None:
            self.mask = np.array(mask)

    def with_genes(self, block, genes):
        moved = Point(self.weights, self.mask)
        moved.weights[block] = genes
        return moved


DISTANCE = Fitness(lambda point: np.abs(point.weights - 1).sum())


@pytest.mark.parametrize("strategy", ["pso", "ga", "cma-es", Layered("cma-es")], ids=str)
def test_a_users_kind_learns_and_resumes_to_the_same_bits(strategy, iris, tmp_path):
    result = evolve(strategy, Waves(4, 4, 3), iris, 1500, 0)
    chances = special.softmax(result.network(iris.X), axis=1)
    assert result.loss == pytest.approx(np.mean((chances - np.eye(3)[iris.y]) ** 2))
    assert iris.score(result.network, iris.X, iris.y) == np.mean(chances.argmax(1) == iris.y) > 0.8
    for _ in range(2):
        resumed = evolve(
            strategy, Waves(4, 4, 3), iris, 1500, 0, callbacks=STOP, checkpoint=tmp_path / "c"
        )
    np.testing.assert_array_equal(resumed.network.weights, result.network.weights)
    with pytest.raises(InputError, match="another network"):
        evolve(strategy, Waves(4, 5, 3), iris, 1500, 0, checkpoint=tmp_path / "c")


def test_weights_and_with_genes_are_enough_and_a_mask_is_kept(tmp_path):
    strategy = Chain("ga", Layered("cma-es", random_blocks(1)))
    start = Point([0.0, 7.0, 0.0], [True, False, True])
    for _ in range(2):
        result = evolve(
            strategy, start, DISTANCE, 900, 0, callbacks=STOP, checkpoint=tmp_path / "c"
        )
    assert result.network.weights == pytest.approx([1, 7, 1], abs=0.01)
    assert (result.network.n_weights, start.weights.tolist()) == (2, [0, 7, 0])
    with pytest.raises(InputError, match="another network"):
        evolve(
            strategy, Point([0.0, 7.0, 1.0], start.mask), DISTANCE, 900, checkpoint=tmp_path / "c"
        )


def test_the_problem_applies_its_own_output_function(iris, friedman):
    for outputs, y in ((3, iris.y), (1, iris.y % 2)):
        network = Waves(4, 3, outputs).initialized(0)
        sums = network(iris.X)
        chances = special.softmax(sums, axis=1) if outputs > 1 else special.expit(sums)
        found = Classification(iris.X, y, "log_loss").evaluate(network)
        assert found == pytest.approx(metrics.log_loss(y, chances))
    network = Waves(5, 3, 1).initialized(0)
    expected = metrics.mean_absolute_error(friedman.y, network(friedman.X))
    assert Regression(friedman.X, friedman.y, "mae").evaluate(network) == pytest.approx(expected)


def test_its_returns_match_a_plain_gymnasium_loop():
    game, env, total = Control("Pendulum-v1", max_steps=30), gymnasium.make("Pendulum-v1"), 0
    network = evolve("cma-es", Waves(3, 2, 1), game, 40, 0).network
    for seed in range(2):
        seen = env.reset(seed=seed)[0]
        for _ in range(30):
            action = 2 * np.tanh(network(seen[None])[0])
            assert game.action(network, seen) == pytest.approx(action, abs=1e-6)
            seen, reward, *_ = env.step(action)
            total += reward
    assert game.score(network, episodes=2) == pytest.approx(total / 2, rel=1e-4)


class Rope(Point):
    """A kind that a strategy makes as it goes, so that a checkpoint has none like it."""

    @classmethod
    def unpack(cls, packed, like):
        return cls(packed["weights"])


class Lengthen(Strategy):
    def start(self, network, run):
        return State(network=network)

    def step(self, state, run):
        longer = Rope(np.r_[state.network.weights, run.rng.normal()])
        state.offer(longer, run.evaluate(longer))


def test_a_strategy_may_return_another_kind_than_it_got(tmp_path):
    call = Lengthen(), Network([1, 1]), Fitness(lambda x: -x.n_genes), 9, 0
    for _ in range(2):
        resumed = evolve(*call, callbacks=STOP, checkpoint=tmp_path / "c")
    assert resumed.network.n_genes == 11
    np.testing.assert_array_equal(resumed.network.weights, evolve(*call).network.weights)


@dataclass(frozen=True, eq=False)
class Flat(Waves):
    def __call__(self, X):
        return super().__call__(X).ravel()


@pytest.mark.parametrize(
    ("strategy", "network", "words"),
    [
        (Lengthen(), Waves(4, 2, 3), "Lengthen takes only the type Network, not Waves"),
        (Chain("pso", "obs"), Waves(4, 2, 3), "Prune takes only the type Network"),
        (Layered("pso", "by_neuron"), Waves(4, 2, 3), "Give it a method genes_by_unit"),
        ("pso", Waves(5, 2, 3), "5 inputs, but X has 4"),
        ("pso", Point([0.0]), "Give Point n_inputs and n_outputs"),
        ("pso", Point([0, 1]), "weights must be a float array"),
        ("pso", Point([0.0], [1]), "mask must be a bool array"),
    ],
)
def test_what_a_kind_lacks_is_named_before_any_work(iris, strategy, network, words):
    with pytest.raises(InputError, match=words):
        check_run(strategy, network, iris, 300)


def test_outputs_of_a_wrong_shape_are_explained(iris):
    with pytest.raises(InputError, match=r"Flat must give .*\(150, 3\) here, not \(450,\)"):
        evolve("pso", Flat(4, 2, 3), iris, 300)
