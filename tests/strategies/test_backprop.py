import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier, MLPRegressor

import oracle
from neuroevo import Classification, InputError, Network, Regression, evolve
from neuroevo_strategies import Backprop


def descend(network, objective, epochs, rate=0.03, momentum=0.9):
    """Nesterov's method on finite differences."""
    weights, velocity = network.weights, 0
    for _ in range(epochs):
        gradient = approx_fprime(weights, lambda w: objective(network.replace(weights=w)))
        velocity = momentum * velocity - rate * gradient
        weights = weights + momentum * velocity - rate * gradient
    return network.replace(weights=weights)


@pytest.mark.parametrize("epochs_per_step", [1, 4])
@pytest.mark.parametrize("sizes", [[4, 2, 3], [4, 2, 1], [4, 3]])
def test_it_descends_log_loss_from_the_start_weights(iris, sizes, epochs_per_step):
    labels = np.array(["a", "b", "c" if sizes[-1] == 3 else "b"])[iris.y]
    weights = np.linspace(0.5, 2, 150)
    problem = Classification(iris.X, labels, "log_loss", sample_weight=weights)
    start = problem.prepare(Network(sizes)).initialized(0)
    result = evolve(Backprop(epochs_per_step=epochs_per_step), start, problem, 10, 0)
    expected = descend(start, lambda network: oracle.loss(network, problem), 10)
    np.testing.assert_allclose(result.network.weights, expected.weights, atol=1e-5)
    assert result.counts["gradients"] == result.evaluations == 10


@pytest.mark.parametrize("columns", [1, 2])
def test_it_descends_squared_error_on_numbers(iris, columns):
    problem = Regression(iris.X[:, :2], iris.X[:, 2 : 2 + columns])
    start = problem.prepare(Network([2, 3, columns])).initialized(0)
    expected = descend(start, lambda network: oracle.loss(network, problem) * columns / 2, 5)
    result = evolve(Backprop(), start, problem, 5, 0)
    np.testing.assert_allclose(result.network.weights, expected.weights, atol=1e-5)


def test_two_softmax_outputs_start_from_the_same_function(iris):
    problem = Classification(iris.X, iris.y == 1)
    start = problem.prepare(Network([4, 3, 2])).initialized(0)
    barely_moved = evolve(Backprop(1e-9), start, problem, 1, 0).network
    np.testing.assert_allclose(barely_moved(iris.X), start(iris.X), atol=1e-6)


def test_it_does_not_stop_on_a_plateau(iris):
    assert evolve(Backprop(1e-9), Network([4, 3]), iris, 100, 0).evaluations == 100


def test_divergence_is_reported_with_a_finite_network(friedman):
    problem = Regression(friedman.X * 1e6, friedman.y)
    result = evolve("backprop", Network([5, 4, 1], "relu"), problem, 500, 0)
    assert "diverged" in result.message
    assert result.loss == problem.evaluate(result.network) < np.inf


@pytest.mark.parametrize("activation", ["identity", "logistic", "relu", "tanh"])
@pytest.mark.parametrize(("outputs", "nesterov"), [(3, True), (1, False), (None, True)])
def test_it_trains_as_scikit_learns_perceptrons_do(iris, activation, outputs, nesterov):
    y = {3: iris.y, 1: iris.y == 1, None: iris.X[:, 0] ** 2}[outputs]
    theirs = (MLPClassifier if outputs else MLPRegressor)(
        hidden_layer_sizes=(5, 3),
        activation=activation,
        solver="sgd",
        alpha=0.5,
        batch_size=150,
        learning_rate_init=1e-30,  # The first call only draws the weights.
        nesterovs_momentum=nesterov,
        shuffle=False,
        random_state=0,
        warm_start=True,
    )

    def weights():
        layers = zip(theirs.coefs_, theirs.intercepts_, strict=True)
        return np.concatenate([np.column_stack([w.T, b]).ravel() for w, b in layers])

    with pytest.warns(ConvergenceWarning):
        theirs.set_params(max_iter=1).fit(iris.X, y)
    start = Network([4, 5, 3, outputs or 1], activation, weights=weights())
    with pytest.warns(ConvergenceWarning):
        theirs.set_params(max_iter=8, learning_rate_init=0.01).fit(iris.X, y)
    problem = Classification(iris.X, y, "log_loss") if outputs else Regression(iris.X, y)
    ours = evolve(Backprop(0.01, nesterov=nesterov, alpha=0.5), start, problem, 8, 0)
    np.testing.assert_allclose(ours.network.weights, weights(), atol=1e-6)


@pytest.mark.parametrize("network", [Network([4, 2, 3], np.sin), Network([4, 3], output="tanh")])
def test_what_scikit_learn_cannot_express_is_refused(iris, network):
    with pytest.raises(InputError, match="built-in activation and softmax"):
        evolve("backprop", network, iris, 100, 0)
