"""Subclasses that were written for release 0.1.0, whose members may share a name with new ones."""

import numpy as np
import pytest

from neuroevo import Classification, Control, Network, Problem, Run, evolve
from neuroevo.storage import fingerprint
from promises.calls import Restarting


def test_a_run_may_have_another_constructor(iris):
    class Seeded(Run):
        def __init__(self, problem):
            super().__init__(problem, 10, np.random.default_rng(0))

    network, run = (
        Network([4, 3]).initialized(0),
        Seeded(Classification(iris.X, iris.y, batch_size=8)),
    )
    assert (run.evaluate(network), run.evaluations) == (pytest.approx(iris.evaluate(network)), 1)


def test_a_control_problem_keeps_its_own_members_and_may_be_without_noise():
    class Own(Control):
        noisy, learned, policy = False, 0, "mine"

        def normalize(self, losses):
            self.learned += 1
            return losses / 3

        def block_scorer(self, network, block):
            score = super().block_scorer(network, block)
            return lambda genes: self.normalize(score(genes))

    game = Own("CartPole-v1", max_steps=3)
    result = evolve("pso", Network([4, 2]), game, 30, 0)
    assert (result.loss, result.learned, game.learned) == (-1, None, 2 + result.replays)


def test_a_control_problem_that_keeps_no_arguments_is_digested_by_its_attributes_of_then():
    class Own(Control):
        def __init__(self, gravity, **options):
            super().__init__("Pendulum-v1", env_options={"g": gravity}, **options)

    plain = Own(3)
    assert fingerprint(plain).startswith("a49ef3a39ff0")  # As in release 0.2.0.
    assert len({fingerprint(x) for x in (plain, Own(3), Own(4), Own(3, normalize=True))}) == 3


def test_cma_es_keeps_a_subclasss_own_restarts(iris):
    result = evolve(Restarting(patience=2), Network([4, 3]), iris, 300, 0)
    assert "restarts" not in result.history
    assert result.history["own"].tolist() == [
        k // 2 for k in range(1, result.history.generations + 1)
    ]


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
