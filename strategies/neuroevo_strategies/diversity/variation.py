"""How the searches of this package make children of the members that they keep."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from neuroevo import Floats
from neuroevo_strategies.optimizers.bounds import Bounded, Bounds, Box
from neuroevo_strategies.optimizers.draws import normal, uniform

__all__ = [
    "binary_crossover",
    "box_population",
    "line_crossover",
    "polynomial_mutation",
    "scaled_mutation",
]

#: The default size of a step along the line between two parents.
LINE = 0.3


def line_crossover(
    first: Floats, second: Floats, *, rng: Generator, line: float
) -> tuple[Floats, Floats]:
    """Move each parent along the line to the other, by a normal step of `line` times their gap.

    With a normal mutation after it, this is the Iso+LineDD of Vassiliades and Mouret (2018).
    """
    gap, steps = second - first, line * normal(rng, (2, len(first), 1))
    return first + steps[0] * gap, second - steps[1] * gap


def scaled_mutation(
    genes: Floats, *, rng: Generator, sigma: float | None, box: Box | None = None
) -> Floats:
    """Add normal noise to every gene, with a standard deviation of each child's own, up to `sigma`.

    Half of the children take about a third of that or less, and some far less, so one value serves
    both to explore and to refine. None stands for 7 / sqrt(genes), but at most 1.5, and at most a
    sixth of a gene's range.
    """
    largest: Any = sigma or min(7 / math.sqrt(genes.shape[1]), 1.5)
    if box and not sigma:
        largest = np.minimum(largest, box.high / 6 - box.low / 6)
    sizes = largest * uniform(rng, (len(genes), 1)) ** 1.5
    return np.asarray(genes + sizes * normal(rng, genes.shape))


def box_population(x0: Floats, size: int, *, rng: Generator, box: Box) -> Floats:
    """Draw a population, (size, genes): `x0`, a quarter near it, and the rest all over the bounds.

    Those near `x0` are for large networks, whose units saturate at most points of the box.
    """
    gaps = box.low + (box.high - box.low) * uniform(rng, (size, len(x0))) - x0
    gaps[0], gaps[1 : size // 4] = 0, gaps[1 : size // 4] / 20
    return np.asarray(x0 + gaps)


def binary_crossover(
    first: Floats, second: Floats, *, rng: Generator, eta: float, share: float = 1.0
) -> tuple[Floats, Floats]:
    """Cross half of the genes by the simulated binary crossover of Deb and Agrawal (1995).

    A larger `eta` keeps a child's gene nearer to that of one parent. Only the first `share` of the
    pairs is crossed so. The others take `line_crossover`, which suits weights better.
    """
    count = round(share * len(first))
    draws, kinds = uniform(rng, (2, *first.shape))
    spread = np.where(draws < 0.5, 2 * draws, 0.5 / (1 - draws)) ** (1 / (eta + 1))
    moves = (kinds < 0.5) * (1 + np.copysign(spread, kinds - 0.25)) / 2 * (second - first)
    one, other = first + moves, second - moves
    one[count:], other[count:] = line_crossover(first[count:], second[count:], rng=rng, line=LINE)
    return one, other


def polynomial_mutation(
    genes: Floats,
    *,
    rng: Generator,
    eta: float,
    box: Box,
    share: float = 1.0,
    sigma: float | None = None,
) -> Floats:
    """Move one gene of each child on average, by about 1 / `eta` of its range (Deb, 1996).

    Only the children of the first `share` of the pairs are mutated so. The others take
    `scaled_mutation` with `sigma`.
    """
    rows, columns = np.nonzero(uniform(rng, genes.shape) < max(1 / genes.shape[1], 1e-5))
    draws, mutants = rng.uniform(-1, 1, len(rows)), genes.copy()
    ranges = (box.high - box.low)[columns if box.low.ndim else ()]
    mutants[rows, columns] += ranges * np.copysign(1 - np.abs(draws) ** (1 / (eta + 1)), draws)
    pairs = (len(genes) + 1) // 2
    others = np.arange(len(genes)) % pairs >= round(share * pairs)
    mutants[others] = scaled_mutation(genes[others], rng=rng, sigma=sigma, box=box)
    return mutants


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
