"""What NEAT remembers between generations, and how a generation is scored and put in species."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator

from neuroevo import Floats, Graph, Indices, Run, State
from neuroevo.storage import stored
from neuroevo_strategies.neat.breeding import Breeding
from neuroevo_strategies.neat.expression import Expression, Population
from neuroevo_strategies.neat.genomes import Genomes
from neuroevo_strategies.neat.species import Members, Species

__all__: list[str] = []


@stored("NEAT.state")
@dataclass(kw_only=True)
class Generation(State[Graph]):
    """Each loss here but `loss` includes the price of the links.

    Attributes:
        champions, known: The genomes that were carried over unchanged, and their last losses.
        children: The rest of the population, bred and not yet scored.
        species, representatives: One of each for every living species.
        everyone: The whole population's record.
        founded: The species that there have ever been.
        lowest: The loss of `network`, on an exact problem.
        held, rival: On a noisy one, the genome of `network`, and the last generation's best.
    """

    expression: Expression
    champions: Genomes
    known: Floats
    children: Genomes
    representatives: Genomes
    held: Genomes
    threshold: float
    next_number: int
    recurrent: bool
    n_activations: int
    species: list[Species] = field(default_factory=list)
    everyone: Species = field(default_factory=lambda: Species(0))
    founded: int = 0
    generation: int = 0
    lowest: float = math.inf
    rival: Genomes | None = None

    def breeding(self, rng: Generator) -> Breeding:
        biases = bool((self.expression.founder.sources < 0).any())
        free = self.expression.has_damped_outputs
        return Breeding(rng, self.recurrent, biases, self.n_activations, self.next_number, free)

    def scored(self, run: Run, price: float) -> tuple[Genomes, Floats]:
        """The whole population, and its losses. It also brings `network` up to date."""
        genomes = Genomes.joined([self.champions, self.children])
        if run.problem.noisy:
            losses = self._on_a_sample(genomes, run, price)
        else:
            losses = np.concatenate([self.known, self._exactly(self.children, run, price)])
        self.population = Population(self.expression, genomes)
        return genomes, losses

    def _exactly(self, genomes: Genomes, run: Run, price: float) -> Floats:
        graphs = self.expression.graphs(genomes)
        losses = run.evaluate_all(graphs)
        priced = losses + price * graphs.n_weights if price else losses
        best = int(priced.argmin())
        if priced[best] < self.lowest:
            self.lowest, self.loss = float(priced[best]), float(losses[best])
            self.network = graphs[best]
        return priced

    def _on_a_sample(self, genomes: Genomes, run: Run, price: float) -> Floats:
        """A generation's best may have been lucky, so it takes over only if it wins once more."""
        duellists = [self.held] if self.rival is None else [self.held, self.rival]
        entered, held = Genomes.joined([genomes, *duellists]), len(genomes)
        graphs = self.expression.graphs(entered)
        losses = run.evaluate_all(graphs)
        priced = losses + price * graphs.n_weights
        best = int(priced.argmin())
        challenger = best if priced[held] == math.inf else len(entered) - 1
        if priced[challenger] < priced[held]:
            self.held, self.network = entered[[challenger]], graphs[challenger]
        self.rival = entered[[best]]
        self.loss = self.fresh_loss = float(losses[held])
        self.estimated = True
        return priced[:held]

    def grouped(self, genomes: Genomes, losses: Floats, labels: Indices, run: Run) -> Members:
        """Each living species' rows, best first. It notes their records and draws their faces."""
        order = np.lexsort((genomes.n_links, losses, labels))
        sizes = np.bincount(labels)
        sizes = sizes[sizes > 0]
        members = Members(order, sizes.cumsum() - sizes, sizes)
        leaders = members.leaders
        before, self.species = self.species, []
        for label, lowest in zip(labels[leaders].tolist(), losses[leaders].tolist(), strict=True):
            if label >= len(before):
                self.founded += 1
            self.species.append(before[label] if label < len(before) else Species(self.founded))
            self.species[-1].note(lowest, run.problem.noisy)
        self.everyone.note(float(losses.min()), run.problem.noisy)
        self.representatives = genomes[order[members.firsts + run.rng.integers(sizes)]]

        counted = np.full((len(sizes), 3), self.generation)
        counted[:, 1], counted[:, 2] = [species.number for species in self.species], sizes
        self.census = counted if self.census is None else np.concatenate([self.census, counted])
        return members
