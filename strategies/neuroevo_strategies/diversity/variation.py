"""How the searches of this package make children of the members that they keep."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from neuroevo import Floats
from neuroevo_strategies.optimizers.bounds import Bounded, Bounds
from neuroevo_strategies.optimizers.draws import normal, uniform

__all__ = ["line_crossover", "scaled_mutation"]


def line_crossover(
    first: Floats, second: Floats, *, rng: Generator, line: float
) -> tuple[Floats, Floats]:
    """Move each parent along the line to the other, by a normal step of `line` times their gap.

    With a normal mutation after it, this is the Iso+LineDD of Vassiliades and Mouret (2018).
    """
    gap, steps = second - first, line * normal(rng, (2, len(first), 1))
    return first + steps[0] * gap, second - steps[1] * gap


def scaled_mutation(genes: Floats, *, rng: Generator, sigma: float, finest: float) -> Floats:
    """Add normal noise to every gene. Each child draws its own step size, log-uniformly.

    That size lies between `sigma` times `finest` and `sigma`.
    """
    sizes = sigma * finest ** uniform(rng, (len(genes), 1))
    return np.asarray(genes + sizes * normal(rng, genes.shape))


class Variation(Bounded):
    """A strategy's operators and bounds, which `for_block` fits to a block as an optimizer's.

    It is told parents, and asked for their children. An operator that was registered with the
    keyword `box` gets the block's bounds there.
    """

    def __init__(self, operators: dict[str, Callable[..., Any]], bounds: Bounds | None) -> None:
        self.__dict__ = {**vars(self), **operators}
        self.keep_within(bounds)

    def setup(self, x0: Floats) -> None:
        for slot, operator in vars(self).items():
            if "box" in getattr(operator, "keywords", ()):
                setattr(self, slot, partial(operator, box=self._box))

    def tell(self, genes: Floats, losses: Floats) -> None:
        """Take the parents, (2 * pairs, genes). Those of the first half mate with the second."""
        self._parents = genes.astype(np.float32)

    def ask(self) -> Floats:
        """Return a child of each parent, in their order."""
        pairs = len(self._parents) // 2
        crossed = self.apply_mate(self._parents[:pairs], self._parents[pairs:])
        return self.within_bounds(self.apply_mutate(np.concatenate(crossed)))
