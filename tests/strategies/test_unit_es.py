import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import datasets, metrics
from sklearn.preprocessing import scale

import oracle
from neuroevo import (
    Classification,
    InputError,
    Network,
    Regression,
    Sequences,
    check_run,
    evolve,
    make_strategy,
)
from neuroevo_strategies import UnitES
from neuroevo_strategies.optimizers.openai_es import Moments, adam
from neuroevo_strategies.optimizers.unit_es import adam_update, unit_noise

NETWORK = Network([4, 6, 3])


def differences(network, problem):
    """The oracle's loss, differentiated by central differences."""
    steps = 1e-6 * np.eye(network.n_genes)

    def loss(step):
        return oracle.loss(network.replace(weights=network.weights + step), problem)

    return np.array([loss(step) - loss(-step) for step in steps]) / 2e-6


def like(problem, **changes):
    options = {"loss": problem.loss, "sample_weight": problem.sample_weight} | changes
    return type(problem)(problem.X, problem.y, **options)


@pytest.mark.slow
@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize("is_stepped", [True, False])
@pytest.mark.parametrize("loss", ["mse", "log_loss"])
def test_the_mean_of_many_directions_is_the_gradient(iris, loss, is_stepped, compiled):
    rng = np.random.default_rng(0)
    problem = like(iris, loss=loss, sample_weight=rng.integers(0, 4, 150), compiled=compiled)
    network = Network([4, 5, 4, 3], shortcuts=True, output="softmax")
    network = network.replace(mask=np.arange(network.n_genes) % 5 > 0).initialized(rng)
    variations, slopes = problem.variations(network), []
    for rows in variations.draw_rows(300 * 100, rng).reshape(300, 100):
        noise = unit_noise(4 * 12 * 100, is_stepped, rng=rng).reshape(4, 12, 100)
        slopes.append(variations.slopes(network.weights, rows, noise, np.full(3, 0.02)))
    expected = differences(network, problem)
    assert np.linalg.norm(np.mean(slopes, axis=0) - expected) < 0.03 * np.linalg.norm(expected)


@pytest.mark.slow
@settings(max_examples=40)
@given(oracle.cases(), st.sampled_from([None, None, 2, 5]), st.booleans(), st.integers(1, 70))
def test_the_kernel_equals_the_plain_version(case, bits, counts_errors, size):
    network, problem, _ = case
    if counts_errors and isinstance(problem, Classification):
        problem = like(problem, loss="accuracy")
    network, rng = network.replace(bits=bits), np.random.default_rng(size)
    fast, plain = (like(problem, compiled=x).variations(network) for x in (True, False))
    rows, noise = fast.draw_rows(size, rng), rng.normal(size=(2, fast.n_units, size))
    given = network.weights, rows, noise, rng.uniform(0.3, 1, len(network.layers))
    expected = plain.slopes(*given)
    assert fast.slopes(*given) == pytest.approx(expected, abs=1e-4 * (1 + abs(expected).max()))


@given(st.lists(st.integers(0, 9), min_size=2, max_size=20).filter(any), st.integers(1, 200))
def test_rows_are_drawn_in_proportion_to_their_weights(weights, count):
    X = np.zeros((len(weights), 1))
    problem = Regression(X, X, sample_weight=weights, compiled=False)
    rows = problem.variations(Network([1, 1])).draw_rows(count, np.random.default_rng(count))
    expected = count * np.divide(weights, sum(weights))
    assert np.all(abs(np.bincount(rows, minlength=len(X)) - expected) < 1)


def test_its_update_is_adams_with_decoupled_decay():
    rng = np.random.default_rng(0)
    genes, ours, theirs = rng.normal(size=5), *(Moments(np.zeros(5), np.zeros(5)) for _ in "ab")
    expected = genes.copy()
    for slopes in rng.normal(size=(20, 5)):
        adam_update(genes, slopes, ours, 0.1, decay=0.3)
        expected -= 0.1 * (adam(slopes, theirs, beta1=0.9, beta2=0.99) + 0.3 * expected)
    assert genes == pytest.approx(expected, abs=1e-6)


def wrong(targets, outputs):
    return targets.argmax(axis=1) != outputs.argmax(axis=1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("loss", "options"),
    [
        ("accuracy", {}),
        (wrong, {}),
        (lambda targets, outputs: np.abs(targets - outputs).sum(), {}),
        (lambda targets, outputs: np.mean(wrong(targets, outputs)), {}),
        ("log_loss", {"activation": np.sign}),
        ("accuracy", {"activation": np.sign}),
        ("log_loss", {"activation": "sine", "shortcuts": True}),
        ("log_loss", {"bits": 2}),
    ],
)
def test_it_learns_without_any_derivative(iris, loss, options):
    problem = Classification(iris.X, iris.y, loss)
    result = evolve(UnitES(batch_size=32), Network([4, 12, 3], **options), problem, 6000, 0)
    assert problem.score(result.network, iris.X, iris.y) > 0.9
    assert result.loss == problem.evaluate(result.network)


def test_a_loss_for_each_row_counts_as_its_mean(iris):
    network = NETWORK.initialized(0)
    expected = 1 - iris.score(network, iris.X, iris.y)
    assert Classification(iris.X, iris.y, wrong).evaluate(network) == pytest.approx(expected)
    with pytest.raises(InputError, match="one number, or one for each row"):
        Classification(iris.X, iris.y, np.subtract).evaluate(network)


class Penalised(Classification):
    def block_scorer(self, network, block):
        score = super().block_scorer(network, block)
        return lambda genes: score(genes) + 0.01 * np.abs(genes).sum(axis=1)


@pytest.mark.parametrize(
    "loss",
    [
        "f1",
        lambda targets, outputs: np.sqrt(np.mean((targets - outputs) ** 2)),
        lambda targets, outputs: np.abs(targets - outputs).max(),
        lambda targets, outputs: 1 - metrics.roc_auc_score(targets[:, 0], outputs[:, 0]),
        lambda targets, outputs: np.arange(150) @ wrong(targets, outputs),
        lambda targets, outputs: (outputs - outputs.mean(axis=0))[:, 0] ** 2,
        lambda targets, outputs: np.mean(outputs[:, 0] - targets[:, 0]) ** 2,
        None,
    ],
)
def test_a_loss_that_does_not_split_by_row_is_refused_with_an_alternative(iris, loss):
    problem = Classification(iris.X, iris.y, loss) if loss else Penalised(iris.X, iris.y)
    with pytest.raises(InputError, match=r"Use a strategy .* 'openai-es'"):
        check_run("unit-es", NETWORK.replace(init="zeros"), problem)
    check_run("openai-es", NETWORK, problem)


def test_a_loss_that_is_undefined_for_some_outputs_still_splits(friedman):
    def poisson(targets, outputs):
        return outputs - targets * np.log(outputs)

    check_run("unit-es", Network([5, 1]), Regression(friedman.X, abs(friedman.y), poisson))


@pytest.mark.parametrize("name", ["guided-enzo", "pareto-enzo", "flexnet", "unit-obs"])
def test_every_kind_of_topology_search_accepts_it_as_trainer(iris, name):
    check_run(make_strategy(name, trainer="unit-es"), NETWORK, iris)


def test_a_minibatch_is_no_larger_than_the_table(iris):
    result = evolve(UnitES(batch_size=10**9), NETWORK, iris, 100, 0)
    assert result.counts["rows"] == 150 * result.evaluations


def test_earlier_networks_take_the_bits_of_the_run(iris):
    start = [NETWORK.initialized(0)]
    assert evolve("ga", NETWORK.replace(bits=4), iris, 50, 0, start=start).network.bits == 4


def test_sequences_are_refused():
    with pytest.raises(InputError, match="needs rows whose losses add up"):
        check_run("unit-es", Network([1, 1]), Sequences([[0.0, 1.0], [1.0]], [0.5, 1.5]))


def test_every_row_that_a_loss_reads_is_counted(iris):
    read = []

    def loss(targets, outputs):
        read.append(len(targets))
        return np.square(targets - outputs).sum(axis=1)

    problem = Classification(iris.X, iris.y, loss, batch_size=20)
    result = evolve(UnitES(3), NETWORK, problem, 500, 0)
    # A layer's six variations of twenty rows come in one call.
    varied = 6 * read.count(6 * 20)
    whole = result.evaluations - varied
    assert result.history.generations < whole <= result.history.generations + 2
    assert result.counts["rows"] == 20 * varied + 150 * whole
    with pytest.raises(InputError, match="takes 18 evaluations"):
        check_run("unit-es", NETWORK, iris, 17)


def test_the_slots_change_the_search(iris):
    start, strategy, shares = NETWORK.initialized(0), UnitES(), []
    strategy.register("schedule", lambda share: shares.append(share) or 0.0)
    still = evolve(strategy, start, iris, 1000, 0).network
    assert still.weights.tolist() == start.weights.tolist()
    assert shares == sorted(shares)
    assert shares[0] < 0.01 < 0.95 < shares[-1]
    strategy = UnitES(learning_rate=0.5)
    strategy.register("sample", lambda count, is_stepped, rng: rng.normal(size=count))
    strategy.register("update", lambda x, slope, _, rate, __: np.subtract(x, rate * slope, out=x))
    assert iris.score(evolve(strategy, start, iris, 3000, 0).network, iris.X, iris.y) > 0.9
    strategy.register("mutate", print)
    with pytest.raises(InputError, match="slots are: sample, schedule, update"):
        evolve(strategy, start, iris)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "bits"), [("enzo", None), ("mbp", 4), ("obd", None)])
def test_it_trains_for_a_topology_search(iris, name, bits):
    options = {"generations": 5, "population": 6} if name == "enzo" else {}
    strategy = make_strategy(name, trainer="unit-es", bound=0.02, **options)
    result = evolve(strategy, NETWORK.replace(bits=bits), iris, seed=0)
    assert result.loss <= 0.02
    assert result.network.n_weights < 0.6 * NETWORK.n_weights
    assert not result.counts["gradients"]


@pytest.mark.slow
def test_it_beats_openai_es_on_equal_rows():
    X, y = datasets.load_digits(return_X_y=True)
    problem, network = (
        Classification(scale(X), y, "log_loss", batch_size=128),
        Network([64, 32, 10]),
    )
    ours, theirs = (evolve(x, network, problem, 5000, 0).loss for x in ("unit-es", "openai-es"))
    assert ours < theirs / 5


KILLED = """
import os, signal, sys
from sklearn.datasets import load_iris
from neuroevo import Classification, Network, evolve

def kill(result):
    if result.history.generations == 12:
        os.kill(os.getpid(), signal.SIGKILL)

problem = Classification(*load_iris(return_X_y=True), "log_loss")
network = Network([4, 6, 3], bits=3)
evolve("unit-es", network, problem, 4000, 0, callbacks=[kill], checkpoint=sys.argv[1])
"""


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="it needs SIGKILL")
def test_a_killed_run_resumes_to_the_same_bits(tmp_path):
    problem = Classification(*datasets.load_iris(return_X_y=True), "log_loss")
    arguments, generations = ("unit-es", NETWORK.replace(bits=3), problem, 4000, 0), []
    expected = evolve(*arguments)
    killed = subprocess.run([sys.executable, "-c", KILLED, path := tmp_path / "run.npz"])
    assert killed.returncode == -signal.SIGKILL
    resumed = evolve(*arguments, checkpoint=path, callbacks=[generations.append])
    assert generations[0].history.generations > 8
    assert (resumed.network, resumed.loss) == (expected.network, expected.loss)
