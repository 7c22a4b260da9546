"""The operators with which `NSGA2`, `NSGA3`, `SMSEMOA` and `MAPElites` vary weights."""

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
    """Move each parent a random step along the line to its mate.

    With a normal mutation after it, this is the Iso+LineDD of Vassiliades and Mouret (2018).

    Args:
        first, second: The genes of each pair's two parents, each (pairs, genes).
        rng: The run's random generator.
        line: The standard deviation of the step, as a share of the distance between the parents.

    Returns:
        The children of `first` and the children of `second`, each (pairs, genes).
    """
    gap, steps = second - first, line * normal(rng, (2, len(first), 1))
    return first + steps[0] * gap, second - steps[1] * gap


def scaled_mutation(
    genes: Floats, *, rng: Generator, sigma: float | None, box: Box | None = None
) -> Floats:
    """Return the genes plus normal noise, whose standard deviation each child draws for itself.

    Half of the children draw about a third of `sigma` or less, and some draw far less. So one value
    serves both to explore and to refine.

    Args:
        genes: The children's genes, (children, genes).
        rng: The run's random generator.
        sigma: The largest standard deviation. None gives 7 / sqrt(genes), but at most 1.5, and at
            most a sixth of a gene's range in `box`.
        box: The bounds of the genes, or None. If you register the operator with `box=None`, the
            strategy fills in its own `bounds`.
    """
    largest: Any = sigma or min(7 / math.sqrt(genes.shape[1]), 1.5)
    if box and not sigma:
        largest = np.minimum(largest, box.high / 6 - box.low / 6)
    sizes = largest * uniform(rng, (len(genes), 1)) ** 1.5
    return np.asarray(genes + sizes * normal(rng, genes.shape))


def box_population(x0: Floats, size: int, *, rng: Generator, box: Box) -> Floats:
    """Return a first population, (size, genes), that is spread over the bounds.

    The first candidate is `x0`, about a quarter lie near it, and the rest are uniform. Those near
    `x0` help large networks, whose units saturate at most points within the bounds.

    Args:
        x0: The genes of the start network, (genes,).
        size: The number of candidates.
        rng: The run's random generator.
        box: The finite bounds of the genes. If you register the operator with `box=None`, the
            strategy fills in its own `bounds`.
    """
    gaps = box.low + (box.high - box.low) * uniform(rng, (size, len(x0))) - x0
    gaps[0], gaps[1 : size // 4] = 0, gaps[1 : size // 4] / 20
    return np.asarray(x0 + gaps)


def binary_crossover(
    first: Floats, second: Floats, *, rng: Generator, eta: float, share: float = 1.0
) -> tuple[Floats, Floats]:
    """Cross half of the genes by the simulated binary crossover of Deb and Agrawal (1995).

    Args:
        first, second: The genes of each pair's two parents, each (pairs, genes).
        rng: The run's random generator.
        eta: The distribution index. A larger one keeps a child's gene nearer to that of one parent.
        share: The share of the pairs that is crossed in this way. The others take `line_crossover`,
            which suits weights better.

    Returns:
        Each pair's two children, as two arrays of the shape (pairs, genes).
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
    """Return the genes after polynomial mutation (Deb, 1996) of one gene a child, on average.

    Args:
        genes: The children's genes, (children, genes).
        rng: The run's random generator.
        eta: The distribution index. A gene moves by about 1 / `eta` of its range.
        box: The finite bounds of the genes. If you register the operator with `box=None`, the
            strategy fills in its own `bounds`.
        share: The share of the pairs whose children are mutated in this way. The others take
            `scaled_mutation`.
        sigma: The `sigma` of that `scaled_mutation`. None gives its default.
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
