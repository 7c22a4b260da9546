"""What NEAT remembers between generations, and how a generation is scored and put in species."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.random import Generator

from neuroevo import Floats, Graph, Indices, Ranking, Run, Scores, State, checks, ranked
from neuroevo.storage import stored
from neuroevo_strategies.neat.breeding import Breeding
from neuroevo_strategies.neat.expression import Expression
from neuroevo_strategies.neat.genomes import Genomes
from neuroevo_strategies.neat.species import Membership, Species
from neuroevo_strategies.topology.lazy_graphs import LazyGraphs


def priced_loss(scores: Scores, memory: dict[str, Any], *, price: float) -> Floats:
    """Return each candidate's loss plus a price for each link. This is NEAT's default ranking.

    Any slot "ranking" takes it, as in `register("ranking", priced_loss, price=0.01)`, and a ranking
    of your own may call it.

    Args:
        scores: The generation's `Scores`, with the measure "links".
        memory: The dict that a ranking may keep between generations. This ranking does not use it.
        price: What each link adds to the loss.

    >>> priced_loss(Scores(np.array([1.0, 2.0]), measures={"links": np.array([8, 2])}), {}, price=1)
    array([9., 4.])
    """
    return scores.losses + checks.number("price", price, at_least=0) * scores.measures["links"]


@stored("NEAT.state")
@dataclass(kw_only=True)
class Generation(State[Graph]):
    """The state of a NEAT run. A genome's cost is its loss plus the price of its links.

    Attributes:
        champions: The genomes that were carried over unchanged.
        known, carried: The champions' last costs, and their measures with "loss" and "links".
        children: The rest of the population, which is bred but not yet scored.
        species, representatives: The record of each living species, and one of its genomes.
        everyone: The record of the whole population.
        founded: The number of species that there have ever been.
        lowest: The cost of `network`, on an exact problem.
        held, rival: On a noisy problem, the genome of `network` and the last generation's best.
    """

    #: When `Novelty` starts NEAT again, the census goes on.
    outlives_restart = ("generation", "founded", "extras")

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
    carried: dict[str, Any] = field(default_factory=dict)
    species: list[Species] = field(default_factory=list)
    everyone: Species = field(default_factory=lambda: Species(0))
    founded: int = 0
    generation: int = 0
    lowest: float = math.inf
    rival: Genomes | None = None

    def breeding(self, rng: Generator) -> Breeding:
        """Return what the operators need to breed one generation."""
        biases = bool((self.expression.founder.sources < 0).any())
        free = self.expression.has_damped_outputs
        return Breeding(rng, self.recurrent, biases, self.n_activations, self.next_number, free)

    def scored(self, run: Run, price: float) -> tuple[Genomes, Scores, Floats]:
        """Return the champions and children, with their scores and costs, and update `network`."""
        genomes = Genomes.joined([self.champions, self.children])
        if run.problem.noisy:
            scores, costs = self._on_a_sample(genomes, run, price)
        else:
            scores, costs = self._exactly(run, price)
        self.population, self.losses = LazyGraphs(self.expression, genomes), scores.losses
        return genomes, scores, costs

    def _score(
        self, genomes: Genomes, run: Run, again: int = 0, known: int = 0
    ) -> tuple[Any, Scores]:
        graphs = self.expression.graphs(genomes)
        scores = run.score(graphs, again=again, known=known)
        links = graphs.n_weights[: len(scores.losses)]
        measures: Any = {**scores.measures, "loss": scores.losses, "links": links}
        return graphs, scores._replace(measures=measures)

    def _exactly(self, run: Run, price: float) -> tuple[Scores, Floats]:
        """Score only the children, since the champions' scores are known."""
        shown = len(self.champions) if run.problem.plays_whole_generations() else 0
        entered = Genomes.joined([self.children, self.champions]) if shown else self.children
        graphs, scores = self._score(entered, run, known=shown)
        costs = priced_loss(scores, {}, price=price)
        best = int(costs.argmin())
        if costs[best] < self.lowest:
            self.lowest, self.loss = float(costs[best]), float(scores.losses[best])
            self.network = graphs[best]
        if not self.carried:  # A new run has none, and a checkpoint of 0.2.0 holds only the costs.
            links = self.expression.graphs(self.champions).n_weights
            self.carried = {"loss": self.known - price * links, "links": links}
        carried = Scores(self.carried["loss"], measures=self.carried)
        return Scores.joined([carried, scores]), np.concatenate([self.known, costs])

    def _on_a_sample(self, genomes: Genomes, run: Run, price: float) -> tuple[Scores, Floats]:
        """Score all genomes. The best may have been lucky, so it must win again to take over."""
        duellists = [self.held] if self.rival is None else [self.held, self.rival]
        entered, held = Genomes.joined([genomes, *duellists]), len(genomes)
        graphs, scores = self._score(entered, run, again=len(duellists))
        costs = priced_loss(scores, {}, price=price)
        best = int(costs.argmin())
        challenger = best if costs[held] == math.inf else len(entered) - 1
        if costs[challenger] < costs[held]:
            self.held, self.network = entered[[challenger]], graphs[challenger]
        self.rival = entered[[best]]
        self.loss = self.fresh_loss = float(scores.losses[held])
        self.estimated = True
        return scores.take(slice(held)), costs[:held]

    def ranks(self, ranking: Ranking, scores: Scores) -> Floats:
        """Rank the whole population anew. The ranking sees the champions last, as not new."""
        old = len(self.champions)
        shown = scores.take(np.roll(np.arange(len(scores.losses)), -old))._replace(again=old)
        # The scores hold the numbers of links already, so no graph needs to be built.
        return np.roll(ranked(ranking, shown, (), self), old)

    def grouped(self, genomes: Genomes, ranks: Floats, labels: Indices, run: Run) -> Membership:
        """Sort the genomes into their species, draw new representatives and take the census."""
        order, sizes = np.lexsort((genomes.n_links, ranks, labels)), np.bincount(labels)
        living, before = sizes.nonzero()[0], self.species
        sizes, self.species = sizes[living], [before[k] for k in living[living < len(before)]]
        while len(self.species) < len(living):
            self.founded += 1
            self.species.append(Species(self.founded))
        members = Membership(order, sizes.cumsum() - sizes, sizes)
        self.representatives = genomes[order[members.firsts + run.rng.integers(sizes)]]
        counted = np.full((len(sizes), 3), self.generation)
        counted[:, 1], counted[:, 2] = [species.number for species in self.species], sizes
        self.census = counted if self.census is None else np.concatenate([self.census, counted])
        return members

    def note_progress(
        self, members: Membership, costs: Floats, ranks: Floats | None, noisy: bool
    ) -> None:
        """Update the records of stagnation from the costs, and from a user's `ranks` if given.

        Ranks of different generations cannot be compared, so they set no record. But a species
        that they put in the better half is not idle, and neither is the population as a whole.
        """
        lowest = np.minimum.reduceat(costs[members.rows], members.firsts).tolist()
        for species, cost in zip(self.species, lowest, strict=True):
            species.note(cost, noisy)
        self.everyone.note(min(lowest), noisy)
        if ranks is not None:
            leading, self.everyone.idle = ranks[members.leaders], 0
            for k in np.flatnonzero(leading <= np.sort(leading)[(len(leading) - 1) // 2]):
                self.species[k].idle = 0
