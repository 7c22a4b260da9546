"""The network, the problem and the test that a task gives for one seed."""

from __future__ import annotations

import math
import reprlib
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from neuroevo import Evolvable, InputError, Problem


@dataclass(frozen=True)
class Setting:
    """The network, the problem and the test of one run.

    A task of your own is a function that takes a seed and any options, and returns a `Setting`.

    Attributes:
        network: A `Network` or another `Evolvable`. If it has no weights, the seed draws them.
        problem: The problem whose loss the strategies minimise.
        test: A function from a network to its test score, where higher is better. A study calls
            it only after a reported run, and never in tuning. With None, a control problem is
            tested by its mean return on new episodes, and any other is judged by its loss.
        validate: A function like `test` on other data, by which tuning chooses a setting. With
            None, tuning chooses by the training loss.
        score_name: What `test` and `validate` measure, such as "accuracy", for the report.
        returns: Whether the loss is minus a return, so that figures show the return. A study
            sets this itself for a control problem.
        input_names, output_names: The names of the network's inputs and outputs, which the
            study stores so that a drawing of a network can be labelled.

    >>> from neuroevo import Fitness, Network
    >>> from neuroevo_experiments import Study
    >>> def reach(seed, goal=3.0):
    ...     return Setting(Network([1, 1]), Fitness(lambda net: abs(net([[1.0]]).item() - goal)))
    >>> task = {"problem": reach, "problem_options": {"goal": 2.0}, "target_loss": 0.01}
    >>> study = Study(seeds=2, budget=1000, task=[task], strategy={"CMA-ES": "cma-es"})
    >>> study.run(isolate=False).runs["solved"].tolist()
    [True, True]
    """

    network: Evolvable
    problem: Problem
    test: Callable[[Any], float] | None = None
    validate: Callable[[Any], float] | None = None
    _: KW_ONLY
    score_name: str = "score"
    returns: bool = False
    input_names: Sequence[str] = ()
    output_names: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name, fits, wanted in (
            ("network", isinstance(self.network, Evolvable), "a Network or another Evolvable"),
            ("problem", isinstance(self.problem, Problem), "a Problem, such as Fitness(function)"),
            ("test", self.test is None or callable(self.test), "a function of a network"),
            ("validate", self.validate is None or callable(self.validate), "a function"),
            ("score_name", isinstance(self.score_name, str), "a text"),
        ):
            if not fits:
                given = reprlib.repr(getattr(self, name))
                raise InputError(f"A Setting's {name} must be {wanted}, not {given}.")


def score_by(name: str, function: Callable[[Any], float] | None, network: Evolvable) -> float:
    """Score a network by a Setting's "test" or "validate", or return NaN if there is none."""
    given = function(network) if function else math.nan
    # A tensor may track gradients, or be on a GPU.
    value = np.asarray(given.tolist() if hasattr(given, "tolist") else given)
    if value.size != 1 or value.dtype.kind not in "biuf":
        raise InputError(f"A Setting's {name} must give one number, not {value}.")
    return float(value.item())
