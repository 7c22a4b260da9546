"""Subclasses that were written for release 0.1.0, whose members may share a name with new ones."""

import numpy as np
import pytest

from neuroevo import Classification, Control, Network, Problem, Run, evolve
from promises.calls import Climber


def test_an_optimizer_keeps_its_own_budget_share(iris):
    class Own(Climber):
        def __init__(self, budget_share):
            self.budget_share = budget_share

        def ask(self):
            self.size = self.budget_share
            return super().ask()

    own, plain = (evolve(x, Network([4, 3]), iris, 60, 0) for x in (Own(0.5), Climber(0.5)))
    assert own.network == plain.network


def test_a_network_keeps_its_own_pack_and_n_inputs(iris):
    class Own(Network):
        n_inputs = 5

        def pack(self):
            return self.weights.tobytes()

    own, plain = (evolve("rprop", x([4, 2, 3]), iris, 20, 0) for x in (Own, Network))
    assert own.network.pack() == plain.network.weights.tobytes()


def test_a_run_may_have_another_constructor(iris):
    class Seeded(Run):
        def __init__(self, problem):
            super().__init__(problem, 10, np.random.default_rng(0))

    network, run = (
        Network([4, 3]).initialized(0),
        Seeded(Classification(iris.X, iris.y, batch_size=8)),
    )
    assert (run.evaluate(network), run.evaluations) == (pytest.approx(iris.evaluate(network)), 1)


def test_work_that_is_added_to_a_scorer_of_the_base_class_counts(tmp_path):
    class Counting(Control):
        def block_scorer(self, network, block):
            score = super().block_scorer(network, block)
            score.work["samples"] += 0.5
            return score

    for _ in range(2):
        game = Counting("CartPole-v1", max_steps=3)
        result = evolve("pso", Network([4, 2]), game, 25, 0, checkpoint=tmp_path / "c")
        assert (result.counts["samples"], result.counts["steps"]) == (5.5, 75)


def test_a_tally_that_one_run_leaves_alone_is_no_setting(tmp_path):
    class Record(Problem):
        lowest = None

        def block_scorer(self, network, block):
            return lambda genes: genes.std(axis=1)

    for lowest in (1.0, 2.0):
        problem = Record()
        problem.lowest = np.array([lowest])
        assert (
            evolve("ga", Network([1, 1]), problem, 40, checkpoint=tmp_path / "c").evaluations == 40
        )
