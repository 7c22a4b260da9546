import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

import oracle
from neuroevo import (
    Classification,
    InputError,
    Network,
    Regression,
    blocks_of,
    by_layer,
    by_neuron,
    whole,
)
from neuroevo.problems.data import layered


def true_losses(network, problem, block, genes):
    with np.errstate(all="ignore"):
        return np.array([oracle.loss(network.with_genes(block, g), problem) for g in genes])


@settings(max_examples=200)
@given(st.booleans().flatmap(lambda compiled: oracle.cases(compiled)))
def test_losses_match_float64_cached_and_uncached(case):
    network, problem, rng = case
    live = np.flatnonzero(network.mask)
    scattered = rng.permutation(live)[: rng.integers(1, len(live) + 1)]
    for block in [
        *whole(network),
        *blocks_of(network, by_layer),
        *by_neuron(network)[::3],
        scattered,
    ]:
        genes = network.weights[block] + rng.normal(0, 0.3, (2, len(block)))
        expected = true_losses(network, problem, block, genes)
        assert problem.scorer(network, block)(genes) == pytest.approx(expected, rel=1e-5, abs=1e-5)


@given(oracle.cases())
def test_cached_and_uncached_losses_have_the_same_bits(case):
    network, problem, _ = case
    for block in blocks_of(network, by_layer):
        assert problem.scorer(network, block)(network.weights[None, block]) == oracle.searched_loss(
            problem, network
        )


@given(oracle.cases())
def test_ordinary_weights_never_leave_the_kernel(case):
    network, problem, _ = case
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(layered, "plain_layered_scorer")
        assert np.isfinite(oracle.searched_loss(problem, network))


@settings(max_examples=200)
@given(
    oracle.cases(),
    st.sampled_from([9e3, 1e5, 1e12, 1e20, 3e38, 1e39, 1e200, np.inf, np.nan]),
    st.integers(1, 4),
)
def test_huge_weights_give_an_infinite_or_a_correct_loss(case, size, count):
    network, problem, rng = case
    spoiled = rng.choice(np.flatnonzero(network.mask), count)
    network = network.with_genes(spoiled, size * rng.choice([-1, 1], count))
    for block in blocks_of(network, by_layer) + by_neuron(network)[::4]:
        genes = network.weights[None, block]
        (loss,) = problem.scorer(network, block)(genes)
        if not np.isfinite(size):
            assert loss == np.inf
        elif loss != np.inf or size <= 1e39:
            expected = true_losses(network, problem, block, genes)[0]
            assert loss == pytest.approx(expected, rel=1e-4, abs=1e-4)


@given(oracle.cases(), st.sampled_from([2e4, 1e9, 1e30]))
def test_a_diverged_candidate_stays_in_a_kernel_and_is_scored_as_in_float64(case, size):
    network, problem, rng = case
    (block,) = whole(network)
    genes = np.tile(network.weights[block], (3, 1))
    genes[:, rng.integers(len(block))] = size, -size, np.inf
    expected = true_losses(network, problem, block, genes[:2])
    if np.isfinite(expected).all() and "sine" not in (network.activation, network.output):
        with pytest.MonkeyPatch.context() as patch:
            patch.delattr(layered, "plain_layered_scorer")
            losses = problem.scorer(network, block)(genes)
        assert losses == pytest.approx([*expected, np.inf], rel=1e-6, abs=1e-9)


@pytest.mark.parametrize("output", ["tanh", "logistic", "gaussian", "sine"])
def test_the_float64_activations_have_all_their_digits(output):
    network = Network([2, 1], output=output, weights=[0, 1e5, 0])
    x = np.r_[np.linspace(-17, 17, 2001), np.geomspace(1e-30, 10, 500)]
    losses = Regression([[1.0, 0.0]], [0.0], "mae").scorer(network, [0])(x[:, None])
    np.testing.assert_allclose(losses, np.abs(oracle.FUNCTIONS[output](x)), rtol=1e-13)


def test_cancelling_huge_weights_do_not_hide_an_error():
    # In float32, 1 + 1e10 - 1e10 is 0: a perfect fit.
    network = Network([2, 1], weights=[1e10, -1e10, 1.0])
    assert oracle.searched_loss(Regression([[1.0, 1.0]], [0.0]), network) == 1.0


def test_an_overflowing_sum_does_not_decide_a_sign():
    # The first product overflows to +inf in float32, but the true sum is negative.
    network = Network([2, 1], output="tanh", weights=[1e3, -2e3, 0.0])
    assert oracle.searched_loss(Regression([[1e37, 1e37]], [1.0]), network) == 4.0


@pytest.mark.parametrize("output", ["tanh", "logistic"])
def test_activations_keep_their_relative_precision(output):
    problem = Regression([[1.0]], [0.0], "mae")
    scorer = problem.scorer(Network([1, 1], output=output, weights=[0, 0]), [0])
    x = np.r_[np.linspace(-80, 80, 4001), np.geomspace(1e-20, 10, 500)].astype(np.float32)
    expected = np.abs(oracle.FUNCTIONS[output](x.astype(float)))
    np.testing.assert_allclose(scorer(x[:, None]), expected, rtol=1e-6)


def test_losses_are_scikit_learns(iris):
    network = iris.prepare(Network([4, 5, 3])).initialized(0)
    outputs = network(iris.X)
    assert iris.evaluate(network) == pytest.approx(
        metrics.mean_squared_error(np.eye(3)[iris.y], outputs)
    )
    assert Classification(iris.X, iris.y, "log_loss").evaluate(network) == pytest.approx(
        metrics.log_loss(iris.y, outputs)
    )


def test_a_users_activation_and_loss_are_used():
    X, y = np.array([[0.5], [2.0]]), np.array([1.0, 0.0])
    network = Network([1, 1, 1], np.sin, weights=[2.0, 0.0, 3.0, 0.0])
    problem = Regression(X, y, lambda targets, outputs: np.abs(targets - outputs).max())
    assert problem.evaluate(network) == pytest.approx(np.abs(y - 3 * np.sin(2 * X[:, 0])).max())


def test_a_nan_from_a_users_loss_is_infinite():
    problem = Regression([[1.0]], [1.0], lambda targets, outputs: np.nan)
    assert problem.evaluate(Network([1, 1], weights=[1, 1])) == np.inf


def test_a_population_may_be_read_only_strided_or_float64(iris):
    network = Network([4, 3]).initialized(0)
    scorer = iris.scorer(network, np.arange(15))
    genes = np.random.default_rng(0).normal(size=(4, 15)).astype(np.float32)
    expected = scorer(genes)
    for form in (np.asfortranarray(genes), genes.astype(float), np.broadcast_to(genes, (4, 15))):
        np.testing.assert_array_equal(scorer(form), expected)


@pytest.mark.parametrize(
    ("block", "width", "words"), [([0, 1], 3, "shape"), ([15], 1, "0 to 14"), ([-1], 1, "0 to 14")]
)
def test_nothing_out_of_bounds_reaches_a_kernel(iris, block, width, words):
    with pytest.raises(InputError, match=words):
        iris.scorer(Network([4, 3]).initialized(0), block)(np.zeros((2, width)))


@pytest.mark.parametrize("density", [0.2, 1.0])
def test_threads_and_a_full_cache_change_no_bit_on_many_rows(density, monkeypatch):
    rng = np.random.default_rng(0)
    X, network = rng.normal(size=(5000, 20)), Network([20, 30, 30, 1], output="identity")
    network = network.replace(mask=rng.random(network.n_genes) < density).initialized(0)
    block = by_layer(network)[1]
    genes = rng.normal(0, 0.2, (21, len(block)))
    genes[7, 0] = np.nan
    one, three = (Regression(X, X[:, 0], n_jobs=n) for n in (1, 3))
    losses = one.scorer(network, block)(genes)
    assert losses[:3] == pytest.approx(true_losses(network, one, block, genes[:3]), rel=1e-5)
    np.testing.assert_array_equal(three.scorer(network, block)(genes), losses)
    monkeypatch.setattr("neuroevo.kernels.scoring._MAX_CACHED", 0)
    np.testing.assert_array_equal(one.scorer(network, block)(genes), losses)
