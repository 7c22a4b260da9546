"""Training with a penalty that drives needless links towards zero."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from neuroevo import Floats, Mask, Network, Run, compiled
from neuroevo.storage import stored

_MOMENTUM, _MEMORY = 0.9, 0.99
# The penalty's gradient is w / (|w| + _ROUNDING), which has no jump at zero.
_ROUNDING = 0.01


@compiled
def adam_move(
    genes: Floats,
    slopes: Floats,
    is_link: Mask,
    moments: Floats,
    penalty: float,
    decay: float,
    rate: float,
) -> float:
    """Take one step of Adam in place, and return the sum of the penalties before the step.

    `moments` is (2, genes), and the other arrays are (genes,).
    """
    penalties = 0.0
    for k in range(len(genes)):
        gene, slope = genes[k], slopes[k]
        if is_link[k]:
            penalties += penalty * abs(gene) + decay * gene * gene / 2
            slope += penalty * gene / (abs(gene) + _ROUNDING) + decay * gene
        moments[0, k] += (1 - _MOMENTUM) * (slope - moments[0, k])
        moments[1, k] += (1 - _MEMORY) * (slope * slope - moments[1, k])
        genes[k] -= rate * moments[0, k] / (math.sqrt(moments[1, k]) + 1e-9)
    return penalties


@stored("Shrink.fit")
class Fit(NamedTuple):
    """A network, its loss, and the penalised error by which two of one size are compared."""

    network: Network
    loss: float
    objective: float


@dataclass(frozen=True)
class Fitter:
    """A trainer that lowers the summed error plus `penalty` |w| + `decay` w^2 / 2 for each link.

    It uses Adam: Kingma and Ba (2015), arXiv:1412.6980.

    Attributes:
        least_noise: A squared error is measured in units of its own mean, but of at least this
            much. That makes it a Gaussian's log loss, so one penalty suits clean and noisy
            targets. It is None for a log loss.
    """

    run: Run
    penalty: float
    decay: float
    learning_rate: float
    least_noise: float | None

    def error_weight(self, loss: float) -> float:
        """Return the derivative of the objective by the summed error, at this loss."""
        return 1.0 if self.least_noise is None else 0.5 / max(loss, self.least_noise)

    def _error(self, loss: float) -> float:
        if self.least_noise is None:
            return loss
        unit = max(loss, self.least_noise)
        return 0.5 * (math.log(unit) + min(1.0, loss / self.least_noise))

    def fit(self, network: Network, epochs: int) -> Fit:
        """Train, and return the best epoch's network. The steps fade out over the last third."""
        derivatives = self.run.derivatives(network)
        genes, is_link = network.weights[derivatives.block], network.sources[derivatives.block] >= 0
        moments = np.zeros((2, len(genes)))
        best, best_loss, lowest = genes.copy(), math.inf, math.inf
        for epoch in range(1, epochs + 1):
            loss, slopes = derivatives.gradient(scored := genes.copy())
            slopes *= self.error_weight(loss)
            rate = self.learning_rate * min(1.0, 3 * (epochs - epoch + 1) / epochs)
            rate *= math.sqrt(1 - _MEMORY**epoch) / (1 - _MOMENTUM**epoch)
            penalties = adam_move(genes, slopes, is_link, moments, self.penalty, self.decay, rate)
            if (objective := derivatives.scale * self._error(loss) + penalties) < lowest:
                best, best_loss, lowest = scored, loss, float(objective)
        return Fit(network.with_genes(derivatives.block, best), best_loss, lowest)
