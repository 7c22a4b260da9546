"""The rules that every registered strategy keeps; docs/architecture.md lists them."""

import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import oracle
from neuroevo import Classification, InputError, Network, evolve, make_strategy, strategy_names

pytestmark = pytest.mark.parametrize("name", strategy_names())

NETWORK = Network([4, 5, 4, 3])
BUDGET = 1003


class Watched(Classification):
    """Counts the candidates that are really scored, and notes the first network that it sees."""

    scored, first = 0, None

    def block_scorer(self, network, block):
        self.first = self.first or network
        score = super().block_scorer(network, block)

        def counted(genes):
            self.scored += len(genes)
            return score(genes)

        return counted


def outcome(result):
    return result.network, result.history["loss"].tolist(), result.history["evaluations"].tolist()


def test_it_learns_classes_and_numbers(name, iris, friedman):
    classifier = evolve(name, NETWORK, iris, 3000, 0).network
    regressor = evolve(name, Network([5, 6, 1]), friedman, 3000, 0).network
    assert iris.score(classifier, iris.X, iris.y) > 0.9
    assert friedman.score(regressor, friedman.X, friedman.y) > 0.6


def test_a_nan_loss_is_never_the_best(name, iris):
    def loss(targets, outputs):
        spoiled = int(outputs[0, 0] * 1e9) % 3 == 0
        return np.nan if spoiled else np.mean((targets - outputs) ** 2)

    result = evolve(name, NETWORK, Classification(iris.X, iris.y, loss), 300, 0)
    assert not np.isnan(result.history["loss"]).any()
    assert result.loss == pytest.approx(oracle.loss(result.network, iris))


@pytest.mark.parametrize("budget", [64, 400, BUDGET])
def test_the_budget_is_counted_kept_and_used(name, iris, budget):
    problem = Watched(iris.X, iris.y)
    result = evolve(name, NETWORK, problem, budget, 0)
    spent = result.history["evaluations"]
    assert spent[-1] == result.evaluations <= budget
    assert result.counts["rows"] == result.evaluations * 150
    if result.counts["gradients"]:
        assert problem.scored <= result.evaluations >= result.counts["gradients"]
    else:
        assert problem.scored == result.evaluations
    if result.status != "finished":
        assert budget - result.evaluations < np.diff(spent, prepend=0).max()


def test_without_a_budget_it_ends(name, iris):
    assert evolve(name, Network([4, 2, 3]), iris, seed=0).status in ("budget", "finished")


def test_the_reported_loss_is_true_in_every_generation(name, iris):
    seen = []
    seen.append(evolve(name, NETWORK, iris, BUDGET, 0, callbacks=[seen.append]))
    for result in seen:
        assert result.loss == pytest.approx(oracle.loss(result.network, iris), abs=1e-6)
        assert result.loss == result.history["loss"][-1]


def test_one_seed_fixes_everything_whatever_the_threads(name, iris):
    template = make_strategy(name)

    def run(seed, strategy=template):
        return outcome(evolve(strategy, NETWORK, iris, 300, seed))

    with threadpool_limits(1):
        expected = run(1)
    with threadpool_limits(2), ThreadPoolExecutor(2) as pool:
        assert list(pool.map(run, [1, 1])) == [expected] * 2
    assert run(1, pickle.loads(pickle.dumps(template))) == expected
    assert run(2) != expected


def test_the_callers_generators_are_left_alone(name, iris):
    before = pickle.dumps((random.getstate(), np.random.get_state()))
    evolve(name, NETWORK, iris, 300, 0)
    assert pickle.dumps((random.getstate(), np.random.get_state())) == before


def test_strategies_share_the_start_weights(name, iris):
    problem = Watched(iris.X, iris.y)
    evolve("pso", NETWORK, problem, 15, 7)
    assert outcome(evolve(name, NETWORK, iris, 300, 7)) == outcome(
        evolve(name, problem.first, iris, 300, 7)
    )


def test_masks_and_shortcuts_are_kept_or_refused_with_an_alternative(name, iris):
    network = Network([4, 5, 3], shortcuts=True)
    network = network.replace(mask=np.arange(network.n_genes) % 3 > 0)
    if name == "backprop":
        with pytest.raises(InputError, match=r"no shortcuts or masks\. Use"):
            evolve(name, network, iris, 300, 0)
        return
    result = evolve(name, network, iris, 300, 0)
    assert not result.network.weights[~network.mask].any()
    assert result.loss == pytest.approx(oracle.loss(result.network, iris), abs=1e-6)


def test_an_unknown_option_is_refused(name):
    with pytest.raises(InputError, match="option 'colour'"):
        make_strategy(name, colour="red")
