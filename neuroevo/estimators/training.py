"""How an estimator trains: its default strategies, their budgets, and early stopping."""

from typing import Any, NamedTuple

import numpy as np

from neuroevo.networks.network import Network
from neuroevo.problems.data.classification import Classification
from neuroevo.problems.data.supervised import Supervised
from neuroevo.run.evolve import evolve
from neuroevo.run.loop import Callback
from neuroevo.run.registry import StrategyLike, as_strategy
from neuroevo.run.result import Result

_MIN_ROWS_TO_HOLD_OUT, _FEW_ROWS = 40, 250


class Plan(NamedTuple):
    """A strategy, and what the estimator sets for it unless the user does.

    Attributes:
        epochs_a_row: The budget, in the strategy's epochs for each row; 0 for the strategy's own.
        least, least_if_stopped, most: The limits of those epochs. The lower limit is higher with
            early stopping, which protects the many small tables that would overfit in that time.
        anneals: Whether a shorter training needs a smaller budget, and not an earlier stop.
    """

    strategy: StrategyLike
    epochs_a_row: int = 0
    least: int = 0
    least_if_stopped: int = 0
    most: int = 0
    batch_size: int | None = None
    anneals: bool = False


BY_ROW = Plan("unit-es", 2, 100, 2000, 30_000, anneals=True)
_OPENAI_ES = {"kind": "openai-es", "population": 64, "learning_rate": 0.01, "decay": 0.1}
FOR_ANY_LOSS = Plan(_OPENAI_ES, 150, 10_000, 10_000, 150_000, batch_size=256)


def trained(
    plan: Plan,
    network: Network,
    problem: Supervised,
    budget: int | None,
    stops: bool,
    seed: Any,
    verbose: bool,
) -> Result:
    """Run the strategy, after a first run on part of the rows if it `stops` early."""
    method, stops = as_strategy(plan.strategy), stops and problem.rows >= _MIN_ROWS_TO_HOLD_OUT
    if budget is None and plan.epochs_a_row:
        least = plan.least_if_stopped if stops else plan.least
        epochs = min(max(plan.epochs_a_row * problem.rows, least), plan.most)
        budget = epochs * method.epoch_cost(network)
    callbacks: list[Callback] = []
    if stops:
        # Merged rows are sorted by target, so one of each five is a stratified sample.
        starts = np.arange(0, problem.rows - 4, 5)
        places, bests = np.random.default_rng(seed).integers(5, size=len(starts)), []
        classifies = isinstance(problem, Classification)
        # A small held-out set may stop a regression far too late, so take the median of five.
        for fold in range(5 if plan.anneals and not classifies and problem.rows < _FEW_ROWS else 1):
            held = starts + (places + fold) % 5
            stop = EarlyStop(problem.subset(held))
            rest = problem.subset(np.delete(np.arange(problem.rows), held))
            bar = verbose and "Finding when to stop"
            seed = evolve(method, network, rest, budget, seed, callbacks=[stop], progress=bar).seed
            bests.append(stop.best_at)
        best_at = np.median(bests)  # It is 0 if no held-out loss was finite.
        if plan.anneals and budget and best_at:
            # Overconfidence raises a classifier's held-out loss long before its accuracy falls.
            budget = min(budget, int((4 if classifies else 1.5) * best_at))
        else:
            callbacks = [lambda so_far: so_far.evaluations >= 1.25 * best_at]
    bar = verbose and "Training"
    return evolve(method, network, problem, budget, seed, callbacks=callbacks, progress=bar)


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
