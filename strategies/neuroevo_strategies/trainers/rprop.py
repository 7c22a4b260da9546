"""Resilient backpropagation (Riedmiller and Braun), in the variant of the Stuttgart simulator."""

from dataclasses import dataclass, field

import numpy as np

from neuroevo import Floats, Network, Run, Strategy, checks, compiled
from neuroevo.storage import stored
from neuroevo_strategies.trainers.descent import Descent

__all__ = ["Rprop"]


@compiled
def rprop_move(
    genes: Floats, gradient: Floats, steps: Floats, signs: Floats, decay: float, max_step: float
) -> None:
    """Take one step of iRprop-, in place. All arrays are (genes,); `signs` are the last step's."""
    for k in range(len(genes)):
        slope = gradient[k] + decay * genes[k]
        sign = int(slope > 0) - int(slope < 0)
        if sign * signs[k] > 0:
            steps[k] = min(1.2 * steps[k], max_step)
        elif sign * signs[k] < 0:
            steps[k] = max(0.5 * steps[k], 1e-6)
            sign = 0
        genes[k] -= sign * steps[k]
        signs[k] = sign


@stored("Rprop.state")
@dataclass(kw_only=True)
class _RpropState(Descent):
    steps: Floats = field(init=False)
    signs: Floats = field(init=False)


@stored("Rprop", options="all", added={"default_budget": 1_000})
class Rprop(Strategy[_RpropState]):
    """Full-batch gradient descent with a step size for each weight, and weight decay.

    This is the resilient backpropagation of Riedmiller and Braun (1993),
    doi:10.1109/ICNN.1993.298623.

    It minimises half the summed squared error (or the summed log loss) plus decay / 2 times the
    squared weights and biases, and returns the network with the lowest such sum. A step size grows
    by 1.2 while its gradient keeps its sign. When the sign flips, the step size halves and the
    weight rests for an epoch. Masks and shortcuts work. One epoch is one evaluation.

    Args:
        decay: The weight decay, lambda. It is sized for the summed error, not the mean.
        initial_step: The size of every weight's first step.
        max_step: The largest size that a step may reach.
        epochs_per_step: The number of epochs between two entries of the history. It does not change
            the descent.
    """

    default_budget = 1_000

    def __init__(
        self,
        decay: float = 0.1,
        *,
        initial_step: float = 0.01,
        max_step: float = 20.0,
        epochs_per_step: int = 10,
    ) -> None:
        self.decay = checks.number("decay", decay, at_least=0)
        self.initial_step = checks.number("initial_step", initial_step, above=0)
        self.max_step = checks.number("max_step", max_step, at_least=self.initial_step)
        self.epochs_per_step = checks.integer("epochs_per_step", epochs_per_step, at_least=1)

    def start(self, network: Network, run: Run) -> _RpropState:
        state = _RpropState.of(network, run)
        state.steps = np.full_like(state.genes, self.initial_step)
        state.signs = np.zeros_like(state.genes)
        return state

    def step(self, state: _RpropState, run: Run) -> None:
        derivatives = state.derivatives(run)
        genes, best, lowest = state.genes, None, state.objective
        for _ in range(max(1, min(self.epochs_per_step, run.remaining))):
            loss, gradient = derivatives.gradient(genes)
            objective = derivatives.scale * loss + self.decay * genes.dot(genes) / 2
            if objective < lowest:
                best, lowest = (genes.copy(), loss), objective
            rprop_move(genes, gradient, state.steps, state.signs, self.decay, self.max_step)
        if best:
            state.keep(*best, lowest)
