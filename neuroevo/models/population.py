"""`Population`: the networks of one generation, which can all be stepped in one call."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

from neuroevo import checks


class Population(Sequence[Any]):
    """A sequence of networks that are scored together.

    Args:
        networks: The members.
        again: How many of the last members are not new, and are only scored again.
        rng: The generator from which a noisy game should draw this generation's luck.

    Attributes:
        again: Whether each member is only scored again, (members,).
    """

    def __init__(
        self, networks: Sequence[Any], *, again: int = 0, rng: Generator | None = None
    ) -> None:
        count = len(networks)
        self._networks, self.rng = networks, rng
        again = checks.integer("again", again, at_least=0, at_most=count)
        self.again = np.arange(count) >= count - again

    def __len__(self) -> int:
        return len(self._networks)

    def __getitem__(self, index: Any) -> Any:
        return self._networks[index]
