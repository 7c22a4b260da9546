"""The rules that every registered strategy keeps; docs/contributing.md lists them."""

import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import oracle
from neuroevo import (
    Classification,
    InputError,
    Network,
    as_strategy,
    check_run,
    evolve,
    make_strategy,
    strategy_names,
)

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


def searches(name):
    """Whether it looks for a topology, which takes many trainings in each step."""
    return as_strategy(name).changes_topology


def quick(name):
    """The strategy, with short trainings if it has any."""
    if not searches(name):
        return make_strategy(name)
    return make_strategy(name, bound=0.03, first_epochs=40, min_epochs=5, max_epochs=20)


def test_it_learns_classes_and_numbers(name, iris, friedman):
    budget = 20_000 if searches(name) else 5000
    classifier = evolve(name, NETWORK, iris, budget, 0).network
    regressor = evolve(name, Network([5, 6, 1]), friedman, budget, 0).network
    assert iris.score(classifier, iris.X, iris.y) > 0.9
    assert friedman.score(regressor, friedman.X, friedman.y) > 0.6


def test_a_nan_loss_is_never_the_best(name, iris):
    def loss(targets, outputs):
        spoiled = int(outputs[0, 0] * 1e9) % 3 == 0
        return np.nan if spoiled else np.mean((targets - outputs) ** 2)

    problem = Classification(iris.X, iris.y, loss)
    if searches(name) or name in ("rprop", "levenberg-marquardt", "chain"):
        with pytest.raises(InputError, match=r"have derivatives\. Use"):
            check_run(name, NETWORK, problem, 300)
        return
    result = evolve(name, NETWORK, problem, 300, 0)
    assert not np.isnan(result.history["loss"]).any()
    assert result.loss == pytest.approx(oracle.loss(result.network, iris))


@pytest.mark.parametrize("budget", [64, 400, BUDGET])
def test_the_budget_is_counted_kept_and_used(name, iris, budget):
    problem = Watched(iris.X, iris.y)
    result = evolve(quick(name), NETWORK, problem, budget, 0)
    spent = result.history["evaluations"]
    assert spent[-1] == result.evaluations <= budget
    assert result.counts["rows"] == result.evaluations * 150
    if result.counts["gradients"] or result.counts["curvatures"]:
        assert problem.scored <= result.evaluations >= result.counts["gradients"]
    else:
        assert problem.scored == result.evaluations
    if result.status != "finished":
        # Cooperative's later generations also score again what they remember.
        assert budget - result.evaluations < min(40, 2 * np.diff(spent, prepend=0).max())


def test_a_run_stopped_again_and_again_ends_with_the_same_bits(name, iris, tmp_path):
    expected = evolve(quick(name), NETWORK, iris, BUDGET, 3)
    pause = [lambda so_far: so_far.history.generations in (1, 2, 3, 17, 18, 35, 50)]
    for _ in range(9):
        result = evolve(
            quick(name), NETWORK, iris, BUDGET, 3, callbacks=pause, checkpoint=tmp_path / "c"
        )
    assert outcome(result) == outcome(expected)
    for field in ("status", "counts", "message", "population", "front"):
        assert getattr(result, field) == getattr(expected, field)


def test_without_a_budget_it_ends(name, iris):
    assert evolve(name, Network([4, 2, 3]), iris, seed=0).status in ("budget", "finished")


def test_the_reported_loss_is_true_in_every_generation(name, iris):
    seen = []
    seen.append(evolve(quick(name), NETWORK, iris, BUDGET, 0, callbacks=[seen.append]))
    for result in seen:
        assert result.loss == pytest.approx(oracle.loss(result.network, iris), abs=1e-6)
        assert result.loss == result.history["loss"][-1]


def test_one_seed_fixes_everything_whatever_the_threads(name, iris):
    template = quick(name)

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
    if name in ("backprop", "pso-bp", "cascade-correlation", "flexnet"):
        with pytest.raises(InputError, match=r"masks?\. Use"):
            evolve(name, network, iris, 300, 0)
        return
    result = evolve(quick(name), network, iris, BUDGET, 0)
    assert not result.network.weights[~network.mask].any()
    assert result.loss == pytest.approx(oracle.loss(result.network, iris), abs=1e-6)


def test_an_unknown_option_is_refused(name):
    with pytest.raises(InputError, match="option 'colour'"):
        make_strategy(name, colour="red")
