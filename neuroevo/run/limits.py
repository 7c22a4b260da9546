"""What ends a run, besides its strategy and its callbacks."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    """The limits that a call sets. Each is None if the call sets none."""

    budget: int | None
    target_loss: float | None = None
    max_seconds: float | None = None
    total_steps: int | None = None

    def is_met_by(self, loss: float) -> bool:
        return self.target_loss is not None and loss <= self.target_loss

    def is_over_at(self, seconds: float) -> bool:
        return self.max_seconds is not None and seconds >= self.max_seconds
