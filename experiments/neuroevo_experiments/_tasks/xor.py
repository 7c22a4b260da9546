"""The smallest task that needs a hidden unit."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from neuroevo import Floats, Indices, Network, Problem, Regression, Scores, checks
from neuroevo.storage import stored
from neuroevo_experiments._tasks.setting import Setting

_X, _Y = np.array([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]]), np.array([0.0, 1.0, 1.0, 0.0])


def xor(seed: int = 0, hidden: int = 0) -> Setting:
    """Make the XOR task of Stanley and Miikkulainen (2002), section 4.2, with logistic units.

    Args:
        seed: The run's seed. The setting does not depend on it.
        hidden: The number of hidden units. With 0, the strategy must grow one, as NEAT does.

    Returns:
        A `Setting` whose loss is minus (4 - the sum of the absolute errors)². A network solves
        it when all four outputs are on the right side of 0.5.

    >>> xor(hidden=2).network.topology
    '2-2-1'
    """
    layers = [hidden] if checks.integer("hidden", hidden, at_least=0) else []
    network = Network([2, *layers, 1], "logistic", output="logistic")
    return Setting(network, _Xor(), _accuracy, score_name="accuracy", input_names=("a", "b"))


@stored("Xor")
class _Xor(Problem):
    rows = len(_X)

    def __init__(self) -> None:
        self._errors = Regression(_X, _Y, "mae")

    def prepare(self, network: Any) -> Any:
        return self._errors.prepare(network)

    def block_scorer(self, network: Any, block: Indices) -> Callable[[Floats], Floats]:
        mean_errors = self._errors.scorer(network, block)
        return lambda genes: _loss(mean_errors(genes))

    def network_scores(self, networks: Sequence[Any]) -> Scores:
        return Scores(_loss(self._errors.network_scores(networks).losses))

    def is_solved_by(self, network: Any) -> bool:
        return _accuracy(network) == 1

    def __repr__(self) -> str:
        return "<XOR>"


def _loss(mean_errors: Floats) -> Floats:
    return -np.square(np.maximum(4 - 4 * mean_errors, 0))


def _accuracy(network: Any) -> float:
    return float(np.mean((network(_X).ravel() - 0.5) * (_Y - 0.5) > 0))
