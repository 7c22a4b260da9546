"""Finding out, on held-out rows, how long to train."""

import numpy as np

from neuroevo.networks.network import Network
from neuroevo.problems.data.supervised import Supervised
from neuroevo.run.result import Result


class EarlyStop:
    """A callback that notes when the held-out loss was lowest, and stops well after that.

    Attributes:
        best_at: The evaluations that had been spent when the held-out loss was lowest.
    """

    def __init__(self, held_out: Supervised) -> None:
        self._held_out = held_out
        self._lowest, self._checked_at = np.inf, 0
        self._checked: Network | None = None
        self.best_at = self._first_at = 0

    def __call__(self, result: Result) -> bool:
        spent = result.evaluations
        self._first_at = self._first_at or spent
        if spent >= 1.05 * self._checked_at and result.network is not self._checked:
            self._checked_at, self._checked = spent, result.network
            loss = self._held_out.evaluate(result.network)
            if loss < self._lowest:
                self._lowest, self.best_at = loss, spent
        return spent > 4 * self.best_at + 150 * self._first_at
