"""Damped Gauss-Newton descent."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from neuroevo import Floats, Network, Run, Strategy, checks
from neuroevo.storage import stored
from neuroevo_strategies.trainers.descent import Descent

__all__ = ["LevenbergMarquardt"]

_TRIALS = 10


@stored("LevenbergMarquardt.state")
@dataclass(kw_only=True)
class _MarquardtState(Descent):
    damping: float = 0.0
    small_gains: int = 0


@stored("LevenbergMarquardt", options="all", added={"default_budget": 1_000})
class LevenbergMarquardt(Strategy[_MarquardtState]):
    """Second-order descent for small networks, on the same objective as Rprop.

    See Levenberg (1944) and Marquardt (1963). An iteration tries the step -(J'J + (decay + damping)
    I)^-1 gradient. The damping falls to a third after a gain and rises fourfold after a failure.
    Each trial is one evaluation. The descent finishes after ten failures in a row, or after four
    gains in a row below `tolerance`. Masks and shortcuts work.

    Args:
        decay: The weight decay, lambda, which is sized for the summed error as in `Rprop`.
        damping: The first damping, mu. A larger one gives shorter steps, nearer to the gradient's
            direction.
        tolerance: A gain below this share of the objective counts as small.
    """

    default_budget = 1_000

    def __init__(
        self, decay: float = 0.1, *, damping: float = 0.01, tolerance: float = 1e-3
    ) -> None:
        self.decay = checks.number("decay", decay, at_least=0)
        self.damping = checks.number("damping", damping, above=0)
        self.tolerance = checks.number("tolerance", tolerance, at_least=0)

    def decay_of(self, network: Network) -> Floats | float:
        """Return the weight decay: one number, or in a subclass one for each live gene.

        Args:
            network: The best network so far, whose mask says which genes are live.
        """
        return self.decay

    def start(self, network: Network, run: Run) -> _MarquardtState:
        state = _MarquardtState.of(network, run)
        state.derivatives(run).check_matrix_size()
        state.damping = self.damping
        return state

    def step(self, state: _MarquardtState, run: Run) -> None:
        derivatives, genes = state.derivatives(run), state.genes
        decay = self.decay_of(state.network)

        def objective_of(genes: Floats, loss: float) -> float:
            return derivatives.scale * loss + float(np.dot(decay * genes, genes)) / 2

        if state.objective == np.inf:
            state.loss = derivatives.loss(genes)
            state.objective = objective_of(genes, state.loss)
        gradient, matrix = derivatives.curvature(genes)
        gradient += decay * genes
        # The slight excess keeps the matrix regular in spite of float32 rounding.
        diagonal = matrix.diagonal() * (1 + 1e-7) + decay
        for _ in range(_TRIALS):
            np.fill_diagonal(matrix, diagonal + state.damping)
            trial = genes - np.linalg.solve(matrix, gradient)
            loss = derivatives.loss(trial)
            objective = objective_of(trial, loss)
            if objective < state.objective:
                small = objective > (1 - self.tolerance) * state.objective
                state.small_gains = state.small_gains + 1 if small else 0
                state.finished = state.small_gains == 4
                state.genes, state.damping = trial, max(state.damping / 3, 1e-12)
                state.keep(trial, loss, objective)
                return
            state.damping *= 4
        state.finished = True
