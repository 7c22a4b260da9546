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
    """What NEAT's operators get beside the genomes: a generator, rules and innovation numbers.

    An innovation number marks a gene by the mutation that made it, so that crossover can line up
    the genes of two genomes. NEAT makes a new `Breeding` for each generation.

    Attributes:
        rng: The run's random generator.
        recurrent: Whether new links may be delayed.
        biases: Whether new links may be biases.
        n_activations: The number of activations that units may take. They are the first of the
            run's activations.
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
        """Reserve innovation numbers for some mutations, and return the first number of each.

        Args:
            mutations: A hashable description of each mutation. Equal descriptions within a
                generation share their numbers.
            count: The number of consecutive innovation numbers that each mutation needs.
        """
        firsts = []
        for mutation in mutations:
            if mutation not in self._numbers:
                self._numbers[mutation] = self.next_number
                self.next_number += count
            firsts.append(self._numbers[mutation])
        return np.array(firsts, dtype=np.intp)

    def chosen(self, genomes: Genomes, rate: float) -> Mask:
        """Return a Boolean mask, (genomes,), that marks some genomes at random.

        Args:
            genomes: The population.
            rate: The probability that a genome is marked.
        """
        return self.rng.random(len(genomes)) < rate

    def one_each(self, owners: Indices, among: Mask) -> Indices:
        """Draw one marked gene from each genome that has any, and return the genes' indices.

        The indices are in the order of the genomes.

        Args:
            owners: The column `owners` of a table of links or of units.
            among: A Boolean mask of the same length, which marks the genes that may be drawn.
        """
        rows, drawn = among.nonzero()[0], np.full(owners.max(initial=0) + 1, -1)
        self.rng.shuffle(rows)
        rows = rows[::-1].copy()
        drawn[owners[rows]] = rows  # Of an owner's rows, the last one written stays.
        return drawn[drawn >= 0]
