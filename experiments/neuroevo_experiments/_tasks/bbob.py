"""COCO's 24 noiseless BBOB functions as tasks. They need the extra `coco`."""

import functools
from typing import Any

from neuroevo import Floats, InputError, Scores, checks
from neuroevo.storage import stored
from neuroevo_experiments._results.bbob import SCORE, share_of_targets
from neuroevo_experiments._tasks.landscapes import Landscape
from neuroevo_experiments._tasks.setting import Setting


@functools.lru_cache(maxsize=4)
def _function(function: int, genes: int, instance: int) -> Any:
    """Return COCO's problem. It cannot be copied or digested, so no `BBOB` holds one."""
    try:
        from cocoex import BareProblem
    except ImportError as error:
        raise InputError(
            f"BBOB needs the package coco-experiment, which cannot be imported ({error}). "
            "Install it: pip install '.[coco]'."
        ) from error
    return BareProblem("bbob", function, genes, instance)


@stored("BBOB", options=["function", "genes", "instance"])
class BBOB(Landscape):
    """One instance of a function. The loss is its value less its lowest, in float64."""

    def __init__(self, function: int, genes: int, instance: int) -> None:
        self.function = checks.integer("function", function, at_least=1, at_most=24)
        # The suite ends at 40 genes, and COCO's C code has buffers of a fixed size.
        super().__init__(checks.integer("genes", genes, at_least=2, at_most=40))
        self.instance = checks.integer("instance", instance, at_least=1, at_most=2**31 - 1)
        _function(self.function, self.genes, self.instance)

    def scores_at(self, x: Floats) -> Scores:
        function = _function(self.function, self.genes, self.instance)
        return Scores(function(x) - function.best_value())


def bbob(seed: int = 0, function: int = 1, genes: int = 10) -> Setting:
    """Make a task of one of COCO's noiseless BBOB functions. It needs the extra `coco`.

    Args:
        seed: The run's seed. Seed 0 gives COCO's instance 1, and so on.
        function: The number of the function, from 1 to 24.
        genes: The dimension, from 2 to 40. Every gene starts at zero.

    Returns:
        A `Setting` whose loss is f - f_opt. Its test score is the share of the 51 targets from
        100 to 1e-8 that this loss has reached.
    """
    problem = BBOB(function, genes, checks.integer("seed", seed, at_least=0) + 1)

    def test(network: Any) -> float:
        return float(share_of_targets(problem.evaluate(network)))

    return Setting(problem.network(), problem, test, score_name=SCORE)
