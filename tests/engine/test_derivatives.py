import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime

import oracle
from neuroevo import InputError, Network, check_run


def smooth_cases(*losses):
    cases = st.booleans().flatmap(lambda compiled: oracle.cases(compiled, losses))
    return cases.filter(lambda case: "relu" not in (case[0].activation, case[0].output))


def slopes(function, network):
    live = np.flatnonzero(network.mask)
    return approx_fprime(
        network.weights[live], lambda x: function(network.with_genes(live, x)), 1e-7
    )


@given(smooth_cases("mse", "log_loss"))
def test_gradients_match_finite_differences(case):
    network, problem, _ = case
    assume(network.mask.sum() < 90)
    derivatives = problem.derivatives(network)
    loss, gradient = derivatives.gradient(network.weights[network.mask])
    expected = slopes(lambda x: oracle.loss(x, problem), network)
    assert loss == pytest.approx(oracle.loss(network, problem), rel=1e-5, abs=1e-6)
    np.testing.assert_allclose(gradient / derivatives.scale, expected, 1e-3, 1e-4 * max(1, loss))


@given(smooth_cases("mse"))
def test_curvature_is_the_square_of_the_finite_difference_jacobian(case):
    network, problem, _ = case
    assume(network.mask.sum() < 90)
    root = np.sqrt(problem.sample_weight)[:, None]
    jacobian = slopes(lambda x: (root * oracle.outputs(x, problem.X)).ravel(), network)
    expected, genes = jacobian.T @ jacobian, network.weights[network.mask]
    tolerance = 1e-4 * max(1, expected.max())
    np.testing.assert_allclose(
        problem.derivatives(network).curvature(genes)[1], expected, 0, tolerance
    )
    diagonal = problem.derivatives(network).curvature(genes, diagonal=True)[1]
    np.testing.assert_allclose(diagonal, expected.diagonal(), 0, tolerance)


def test_relu_gradients_match_finite_differences(iris):
    network = iris.prepare(Network([4, 6, 5, 3], "relu", shortcuts=True)).initialized(0)
    derivatives = iris.derivatives(network)
    expected = derivatives.scale * slopes(lambda x: oracle.loss(x, iris), network)
    np.testing.assert_allclose(derivatives.gradient(network.weights)[1], expected, atol=1e-3)


@pytest.mark.parametrize("name", ["obs", "unit-obs", "guided-enzo", "levenberg-marquardt"])
def test_a_matrix_too_large_is_refused_with_its_size_and_an_alternative(iris, name):
    with pytest.raises(InputError, match=r"8,003 x 8,003 .*512 MB.* Use 'rprop'"):
        check_run(name, Network([4, 1000, 3]), iris)
