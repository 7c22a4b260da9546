"""`Keep` around the strategies that train by gradients, whose networks no watcher sees."""

import pytest
from sklearn.datasets import load_iris

from neuroevo import Classification, Network, evolve
from neuroevo_strategies import Keep


@pytest.mark.slow
@pytest.mark.parametrize("name", ["rprop", "pareto-enzo"])
def test_the_front_has_trained_networks_also_if_the_budget_ends_within_a_step(name):
    X, y = load_iris(return_X_y=True)
    problem = Classification((X - X.mean(axis=0)) / X.std(axis=0), y)
    result = evolve(Keep(name, objectives=["loss", "links"]), Network([4, 3, 3]), problem, 2000, 0)
    assert (result.front.points <= [1.001 * result.loss, result.network.n_weights]).all(1).any()
    for network, loss in result.front:
        assert problem.evaluate(network) == pytest.approx(loss, rel=1e-3)
