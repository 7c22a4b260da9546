"""Subclasses that were written for release 0.1.0, whose members may share a name with new ones."""

import numpy as np
import pytest

from neuroevo import Classification, Network, Problem, Run, evolve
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
