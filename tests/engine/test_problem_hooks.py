"""Lists of networks, work that a problem reports, and what it learns."""

import functools

import numpy as np
import pytest

import oracle
from kinds import Waves
from neuroevo import (
    BudgetSpent,
    Classification,
    Control,
    Fitness,
    InputError,
    LearningProblem,
    Network,
    Problem,
    Run,
    Scores,
    evolve,
)
from neuroevo_strategies import Chain, Layered

NETWORKS = [
    Network([4, 3], output="softmax").initialized(0),
    Network([4, 6, 2, 3], "relu", "softmax", shortcuts=True).initialized(1),
]


def run_on(problem, budget=None):
    return Run(problem, budget, np.random.default_rng(0))


def test_networks_of_any_shape_are_scored_for_one_charge(iris):
    run = run_on(iris, 3)
    expected = [oracle.loss(network, iris) for network in NETWORKS]
    assert run.evaluate_all(NETWORKS) == pytest.approx(expected, rel=1e-5)
    with pytest.raises(BudgetSpent):
        run.evaluate_all(NETWORKS)
    assert (run.evaluations, run.counts["rows"], len(run.evaluate_all([]))) == (2, 300, 0)


def test_a_list_shares_one_sample_and_the_next_gets_another(iris):
    run = run_on(Classification(iris.X, iris.y, batch_size=10))
    first, second = (run.evaluate_all([*NETWORKS, NETWORKS[0]]) for _ in range(2))
    assert first[0] == first[2] != second[0] == second[2]
    assert run.counts["rows"] == 60


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_list_of_several_kinds_plays_episodes_and_counts_their_steps(jobs):
    networks = [Network([4, 2]), Network([4, 3, 2]), Waves(4, 2, 2)]
    run = run_on(Control("CartPole-v1", episodes=2, n_jobs=jobs))
    losses = run.evaluate_all([network.initialized(0) for network in networks])
    assert (run.counts["episodes"], run.counts["steps"]) == (6, -2 * losses.sum())
    sizes = run_on(Fitness(lambda x: x.n_genes if x.n_genes > 10 else np.nan, n_jobs=jobs))
    assert sizes.evaluate_all([x.initialized(0) for x in networks]).tolist() == [np.inf, 23, 12]


def test_a_problem_can_score_a_list_in_its_own_way():
    class Together(Fitness):
        def network_scores(self, networks):
            return Scores(np.arange(2.0), {"calls": 1})

    run = run_on(Together(pytest.fail))
    assert (run.evaluate_all(NETWORKS).tolist(), run.counts["calls"]) == ([0, 1], 1)
    with pytest.raises(InputError, match="must give 4 losses"):
        run.evaluate_all(NETWORKS * 2)


class Reporting(Problem):
    def block_scorer(self, network, block):
        return lambda genes: Scores(genes.std(axis=1), {"steps": 3 * len(genes)})


class Penalised(Control):
    def block_scorer(self, network, block):
        score = super().block_scorer(network, block)
        return lambda genes: score(genes) + self.price * genes.std(axis=1)

    price = 1.0


class Delegating(Problem):
    def block_scorer(self, network, block):
        score = Control("CartPole-v1", max_steps=3, normalize=True).scorer(network, block)
        return lambda genes: Scores(2 * score(genes), {"doubled": len(genes)})


@pytest.mark.parametrize("strategy", ["ars", "neat"])
def test_a_penalty_on_a_base_classs_losses_keeps_its_steps_and_statistics(strategy):
    free = type("Free", (Penalised,), {"price": 0.0})
    own, plain = (
        evolve(strategy, Network([4, 2]), kind("CartPole-v1", max_steps=20, normalize=True), 200, 0)
        for kind in (free, Control)
    )
    assert own.counts == plain.counts
    assert own.network.scaling.count == plain.network.scaling.count > 1000
    np.testing.assert_allclose(own.network.scaling.variance, plain.network.scaling.variance)


@pytest.mark.parametrize("kind", ["episodes", "minibatches"])
def test_a_strategys_scorer_draws_a_fresh_sample_for_each_call(kind, iris):
    problem, network = Control("Pendulum-v1", max_steps=5), Network([3, 1]).initialized(0)
    if kind == "minibatches":
        problem, network = Classification(iris.X, iris.y, batch_size=10), NETWORKS[0]
    run = run_on(problem)
    score = run.scorer(network, np.arange(network.n_genes))
    first, second = (score(np.stack([network.weights] * 2)) for _ in range(2))
    assert first[0] == first[1] != second[0] == second[1]
    assert run.evaluations == 4


@pytest.mark.parametrize(
    "problem", [Delegating(), Reporting(), Penalised("CartPole-v1", max_steps=3)]
)
def test_reported_work_joins_the_counts(problem):
    result = evolve("ga", Network([4, 2]), problem, 100, 0)
    assert result.counts["steps"] == 3 * result.evaluations > 0


class Centring(LearningProblem):
    """It learns the count and the sum of the inputs that it has drawn, and centres them by that."""

    def __init__(self, inputs=None):
        self.inputs, self.learned = inputs, {"count": 0, "sum": np.zeros(2)}

    def sample(self, rng):
        return Centring(rng.normal(5, 1, (8, 2))).with_learned(self.learned)

    def block_scorer(self, network, block):
        centred = self.inputs - self.learned["sum"] / max(1, self.learned["count"])
        wanted = self.inputs[:, :1] - 5

        def score(genes):
            errors = [network.with_genes(block, x)(centred) - wanted for x in genes]
            return Scores(np.mean(np.square(errors), axis=(1, 2)), seen=[self.inputs])

        return score

    def learn(self, seen, network):
        rows = np.concatenate(seen)
        return {
            "count": self.learned["count"] + len(rows),
            "sum": self.learned["sum"] + rows.sum(0),
        }


@pytest.mark.parametrize("strategy", ["ga", Layered("cma-es", generations=3), Chain("de", "pso")])
def test_what_a_problem_learns_is_the_runs_and_survives_a_stop(strategy, tmp_path):
    problem, seen, network = Centring(), [], Network([2, 2, 1])
    expected = evolve(strategy, network, problem, 600, 0, callbacks=[seen.append])
    assert problem.learned["count"] == 0
    assert [x.learned["count"] for x in seen] == [8 * (k + 1) for k in range(len(seen))]
    assert expected.learned["count"] == 8 * len(seen)
    assert expected.learned["sum"] / expected.learned["count"] == pytest.approx([5, 5], abs=0.3)
    pause = [lambda so_far: so_far.history.generations == 5]
    for _ in range(3):
        resumed = evolve(
            strategy, network, problem, 600, 0, callbacks=pause, checkpoint=tmp_path / "c"
        )
    assert (resumed.network, resumed.loss) == (expected.network, expected.loss)
    np.testing.assert_equal(resumed.learned, expected.learned)
    with pytest.raises(InputError, match="another problem"):
        evolve(
            strategy, network, problem.with_learned(resumed.learned), 600, checkpoint=tmp_path / "c"
        )


def test_a_problem_that_learns_cannot_claim_fixed_losses():
    problem = Centring()
    problem.noisy = False
    with pytest.raises(InputError, match="must leave noisy set"):
        evolve("ga", Network([2, 1]), problem)


def test_a_scorer_that_a_strategy_keeps_follows_what_the_problem_learns():
    class Moving(LearningProblem):
        learned = 1.0

        def block_scorer(self, network, block):
            return functools.partial(lambda goal, genes: abs(genes[:, 0] - goal), self.learned)

        def learn(self, seen, network):
            return self.learned

    run = Run(Moving(), None, np.random.default_rng(0))
    score = run.scorer(Network([1, 1]).initialized(0), [0])
    before, run.problem.learned = score([[0.0]]), 5.0
    assert [*before, *score([[0.0]])] == [1, 5]
