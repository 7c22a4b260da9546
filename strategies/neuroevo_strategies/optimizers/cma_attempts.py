"""The record of a CMA-ES's restarts."""

import math
from dataclasses import dataclass

import numpy as np

from neuroevo import Floats
from neuroevo.storage import stored


@stored("CMAES.attempts")
@dataclass
class Attempts:
    """The present attempt of a search with restarts, and the best of the earlier ones.

    Attributes:
        origin, size: The start and the population of the present attempt.
        lowest, idle: That attempt's lowest loss, and the generations since then.
        level: A running mean of its generations' median losses.
        best, best_level: Where the earlier attempt with the lowest level ended, and that level.
    """

    origin: Floats
    size: float
    restarts: int = 0
    lowest: float = math.inf
    idle: int = 0
    level: float = math.inf
    best: Floats | None = None
    best_level: float = math.inf

    def note(self, losses: Floats) -> None:
        """Record the losses of one generation."""
        self.idle = 0 if losses.min() < self.lowest else self.idle + 1
        self.lowest = min(self.lowest, float(losses.min()))
        median = float(np.sort(losses)[len(losses) // 2])
        self.level = 0.8 * self.level + 0.2 * median if math.isfinite(self.level) else median

    def end(self, mean: Floats, growth: float) -> None:
        """End the attempt at this mean, and multiply the next one's population by `growth`."""
        if self.level < self.best_level:
            self.best, self.best_level = mean.copy(), self.level
        self.lowest, self.idle, self.level = math.inf, 0, math.inf
        self.size, self.restarts = self.size * growth, self.restarts + 1
