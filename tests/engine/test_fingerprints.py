import threading
from collections import deque
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import pytest

from neuroevo import Fitness, Problem, Regression
from neuroevo.storage import fingerprint


@dataclass(slots=True)
class Slotted:
    value: object


class Renaming(Problem):
    def __init__(self, target):
        self.goal = target

    def block_scorer(self, network, block):
        raise NotImplementedError


def middle(k):
    """An array whose repr hides k."""
    return np.r_[np.zeros(2000), k, np.zeros(2000)]


@pytest.mark.parametrize(
    "made",
    [
        lambda k: pd.DataFrame({"x": middle(k), "y": "text"}),
        lambda k: pd.Series([1.0], index=[k]),
        lambda k: Slotted(middle(k)),
        lambda k: deque([middle(k), threading.Lock(), b"", range(3)]),
        lambda k: lambda x: x * k,
        lambda k: lambda x, scale=k: x * scale,
        lambda k: Fitness(partial(np.add, k)),
        lambda k: Regression([[0], [1]], [0, 1], loss=[np.dot, np.vdot][k - 1]),
        Renaming,
    ],
)
def test_a_changed_value_changes_the_fingerprint_wherever_it_is_kept(made):
    first, again, other = (fingerprint(made(k)) for k in (1, 1, 2))
    assert first == again != other


def test_a_tally_is_no_setting():
    calls = 0

    def operator():
        nonlocal calls
        calls += 1

    problem = Fitness(operator)
    before, problem.tally = fingerprint(operator, problem), operator()
    assert fingerprint(operator, problem) == before


def test_a_substitute_counts_in_a_values_place():
    def rounded(value):
        return round(value) if isinstance(value, float) else value

    first, near, far = (fingerprint(Slotted([x]), substitute=rounded) for x in (1.1, 0.9, 2.0))
    assert first == near == fingerprint(Slotted([1])) != far
