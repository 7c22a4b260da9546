"""What NEAT's operators are given beside the genomes."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator

from neuroevo import Indices, Mask
from neuroevo_strategies.neat.genomes import Genomes

__all__ = ["Breeding"]


@dataclass
class Breeding:
    """The random generator, the run's rules and the innovation numbers for one generation.

    Attributes:
        recurrent: Whether new links may be delayed.
        biases: Whether new links may be biases.
        n_activations: The number of activations that units may take, from the run's first on.
        next_number: The first innovation number that the run has not used.
        free_outputs: Whether the weights into the outputs may grow without a limit.
    """

    rng: Generator
    recurrent: bool
    biases: bool
    n_activations: int
    next_number: int
    free_outputs: bool = False
    _numbers: dict[Hashable, int] = field(default_factory=dict, repr=False)

    def innovations(self, mutations: Iterable[Hashable], count: int = 1) -> Indices:
        """Reserve `count` innovation numbers for each mutation, and return the first of each.

        Equal mutations within a generation share their numbers.
        """
        firsts = []
        for mutation in mutations:
            if mutation not in self._numbers:
                self._numbers[mutation] = self.next_number
                self.next_number += count
            firsts.append(self._numbers[mutation])
        return np.array(firsts, dtype=np.intp)

    def chosen(self, genomes: Genomes, rate: float) -> Mask:
        """Mark each genome with the chance `rate`."""
        return self.rng.random(len(genomes)) < rate

    def one_each(self, owners: Indices, among: Mask) -> Indices:
        """Draw one of a table's marked rows for each owner that has any, in the owners' order."""
        rows, drawn = among.nonzero()[0], np.full(owners.max(initial=0) + 1, -1)
        self.rng.shuffle(rows)
        rows = rows[::-1].copy()
        drawn[owners[rows]] = rows  # Of an owner's rows, the last one written stays.
        return drawn[drawn >= 0]
