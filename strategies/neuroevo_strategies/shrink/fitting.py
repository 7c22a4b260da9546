"""Training with a penalty that drives needless links towards zero."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from neuroevo import Network, Run

__all__: list[str] = []

_LEARNING_RATE, _MOMENTUM, _MEMORY = 0.1, 0.9, 0.99
# The penalty's gradient is w / (|w| + _ROUNDING), which has no jump at zero.
_ROUNDING = 0.01


class Fit(NamedTuple):
    """A network, its loss, and the penalised error by which two of one size are compared."""

    network: Network
    loss: float
    objective: float


@dataclass(frozen=True)
class Fitter:
    """Lowers the summed error plus `penalty` |w| + `decay` w^2 / 2 for each link, by Adam.

    Kingma and Ba (2015), arXiv:1412.6980.

    Attributes:
        least_noise: For a squared error, which is measured in units of its own mean, the least
            such unit. That makes it a Gaussian's log loss, so one penalty suits clean and noisy
            targets. None for a log loss.
    """

    run: Run
    penalty: float
    decay: float
    least_noise: float | None

    def error_weight(self, loss: float) -> float:
        """The objective's slope by the summed error, at this loss."""
        return 1.0 if self.least_noise is None else 0.5 / max(loss, self.least_noise)

    def _error(self, loss: float) -> float:
        if self.least_noise is None:
            return loss
        unit = max(loss, self.least_noise)
        return 0.5 * (math.log(unit) + min(1.0, loss / self.least_noise))

    def fit(self, network: Network, epochs: int) -> Fit:
        """The best of these epochs. The steps fade out over the last third."""
        derivatives = self.run.derivatives(network)
        genes, is_link = network.weights[derivatives.block], network.sources[derivatives.block] >= 0
        penalty, decay = self.penalty * is_link, self.decay * is_link
        mean, square = np.zeros_like(genes), np.zeros_like(genes)
        best, best_loss, lowest = genes, math.inf, math.inf
        for epoch in range(1, epochs + 1):
            loss, slope = derivatives.gradient(genes)
            sizes, pull = np.abs(genes), decay * genes
            objective = derivatives.scale * self._error(loss) + penalty @ sizes + pull @ genes / 2
            if objective < lowest:
                best, best_loss, lowest = genes, loss, float(objective)
            slope = self.error_weight(loss) * slope + pull + penalty * genes / (sizes + _ROUNDING)
            mean += (1 - _MOMENTUM) * (slope - mean)
            square += (1 - _MEMORY) * (slope * slope - square)
            rate = _LEARNING_RATE * min(1.0, 3 * (epochs - epoch + 1) / epochs)
            rate *= math.sqrt(1 - _MEMORY**epoch) / (1 - _MOMENTUM**epoch)
            genes = genes - rate * mean / (np.sqrt(square) + 1e-9)
        return Fit(network.with_genes(derivatives.block, best), best_loss, lowest)
