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
    """One generation's.

    Attributes:
        recurrent, biases: Whether new links may be delayed, and whether they may be biases.
        n_activations: Units may take the first so many of the run's activations.
        next_number: The first innovation number that the run has not used.
        free_outputs: Whether the weights into the outputs may pass any limit.
    """

    rng: Generator
    recurrent: bool
    biases: bool
    n_activations: int
    next_number: int
    free_outputs: bool = False
    _numbers: dict[Hashable, int] = field(default_factory=dict, repr=False)

    def innovations(self, mutations: Iterable[Hashable], count: int = 1) -> Indices:
        """The first of `count` numbers for each. Equal mutations in a generation share theirs."""
        firsts = []
        for mutation in mutations:
            if mutation not in self._numbers:
                self._numbers[mutation] = self.next_number
                self.next_number += count
            firsts.append(self._numbers[mutation])
        return np.array(firsts, dtype=np.intp)

    def chosen(self, genomes: Genomes, rate: float) -> Mask:
        """For each genome, True with that chance."""
        return self.rng.random(len(genomes)) < rate

    def one_each(self, owners: Indices, among: Mask) -> Indices:
        """Of a table's rows where `among` is True, a random one for each owner that has any."""
        rows = self.rng.permutation(np.flatnonzero(among))
        return np.asarray(rows[np.unique(owners[rows], return_index=True)[1]])
