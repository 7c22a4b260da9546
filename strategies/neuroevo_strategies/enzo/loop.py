"""ENZO (Braun and others): evolution of the topology, with trained and inherited weights."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from neuroevo import Indices, InputError, Network, Run, Scored, StrategyLike, Toolbox, checks
from neuroevo.storage import stored
from neuroevo_strategies.enzo import mutations
from neuroevo_strategies.enzo import population as members
from neuroevo_strategies.enzo.population import Member, standing
from neuroevo_strategies.topology.base import SearchState, TopologySearch, needs_rows
from neuroevo_strategies.topology.bounds import folds
from neuroevo_strategies.topology.search import Search, Trained

__all__ = ["ENZO"]


@stored("ENZO.state")
@dataclass(kw_only=True)
class _Evolution(SearchState):
    generation: int = 0
    members: list[Member] = field(default_factory=list)
    best: Member | None = None
    held_out: Indices | None = None


@stored(
    "ENZO",
    options=(
        "generations",
        "population",
        "offspring",
        "link_deletion",
        "link_addition",
        "sigma",
        "unit_mutation",
        "input_mutation",
        "crossover",
        "relearn",
        "thresholds",
        "fitness",
        "validation",
    ),
)
class ENZO(TopologySearch[_Evolution], Toolbox):
    """Evolve ever smaller trained sub-networks of the network given.

    Braun and Weisbrod (1993), with the settings of Ragg, Braun and Landsberg's comparative study.

    A child inherits its parent's weights, gains and loses links and units, and is retrained. A
    network within the error bound always outranks one that is not.

    Args:
        generations, population, offspring: The paper's are 30, 9 and 3.
        link_deletion, link_addition, sigma: See `mutations.mutate_links`.
        unit_mutation, input_mutation: The chance that a child gains or loses one of these.
        crossover: The chance that a child gets a hidden unit from the best member.
        relearn: The factor on inherited weights.
        thresholds: Weights below the first are cut in the first generation, and so on to the last.
        fitness: Weights that replace those of the terms links (200), units (20), inputs (50),
            error (30), epochs (0) and validation (200, if there are such rows).
        validation: The share of the rows to hold out for the validation term.
        bound: The largest acceptable loss. None derives one by training the full network.
        min_accuracy: A training accuracy that a network must also reach.
        trainer: The strategy that trains the weights. Its evaluations are the "epochs" below.
        retrainer: Another for use after each change, such as "levenberg-marquardt".
        first_epochs: The training of fresh weights.
        min_epochs, max_epochs: The shortest and the longest retraining.

    Slots:
        populate(full, search, size): Yields the first members, given the trained full network.
        select(members, search): A parent.
        mate(network, donor, search): A network.
        mutate_inputs, mutate_units, mutate_links, mutate_weights(network, search): A network.
        train(network, parent, search): A `Trained`.
        evaluate(trained, validation_loss, search): The fitness.
        survive(members, size): The next population, best first.
    """

    slot_names = (
        *("populate", "select", "mate", "mutate_inputs", "mutate_units", "mutate_links"),
        *("mutate_weights", "train", "evaluate", "survive"),
    )
    #: Whether the result lists the best network of each size.
    keeps_front = False

    def __init__(
        self,
        *,
        generations: int = 30,
        population: int = 9,
        offspring: int = 3,
        link_deletion: float = 0.3,
        link_addition: float = 0.02,
        sigma: float | None = None,
        unit_mutation: float = 0.5,
        input_mutation: float = 0.5,
        crossover: float = 0.0,
        relearn: float = 0.7,
        thresholds: Sequence[float] = (0.5, 0.5),
        fitness: Mapping[str, float] | None = None,
        validation: float = 0.0,
        bound: float | None = None,
        min_accuracy: float | None = None,
        trainer: StrategyLike = "rprop",
        retrainer: StrategyLike | None = None,
        first_epochs: int = 500,
        min_epochs: int = 30,
        max_epochs: int = 300,
    ) -> None:
        super().__init__(
            bound=bound,
            min_accuracy=min_accuracy,
            trainer=trainer,
            retrainer=retrainer,
            first_epochs=first_epochs,
            min_epochs=min_epochs,
            max_epochs=max_epochs,
        )
        self.generations = checks.integer("generations", generations, at_least=1)
        self.population = checks.integer("population", population, at_least=1)
        self.offspring = checks.integer("offspring", offspring, at_least=1)
        self.link_deletion = checks.share("link_deletion", link_deletion)
        self.link_addition = checks.share("link_addition", link_addition)
        self.sigma = None if sigma is None else checks.number("sigma", sigma, above=0)
        self.unit_mutation = checks.share("unit_mutation", unit_mutation)
        self.input_mutation = checks.share("input_mutation", input_mutation)
        self.crossover = checks.share("crossover", crossover)
        self.relearn = checks.number("relearn", relearn, above=0)
        self.thresholds = _checked_thresholds(thresholds)
        self.validation = checks.number("validation", validation, at_least=0, at_most=0.5)
        self.fitness = dict(fitness) if isinstance(fitness, Mapping) else fitness
        links = {"delete": self.link_deletion, "add": self.link_addition, "sigma": self.sigma}
        self.register("populate", members.bisection_start)
        self.register("select", members.ranked_parent, exponent=3)
        self.register("mate", mutations.implant)
        self.register("mutate_links", mutations.mutate_links, **links)
        self.register("mutate_units", mutations.mutate_units, rate=self.unit_mutation, delete=0.9)
        self.register(
            "mutate_inputs", mutations.mutate_inputs, rate=self.input_mutation, delete=0.8
        )
        self.register("mutate_weights", mutations.scale_weights, factor=self.relearn)
        self.register("train", members.train_and_threshold, thresholds=self.thresholds)
        self.register("evaluate", members.weighted_fitness, terms=_terms(fitness, self.validation))
        self.register("survive", members.fittest)

    def start(self, network: Network, run: Run) -> _Evolution:
        self.check_unchanged()
        self.check_slots()
        state = self.first_state(_Evolution, network, run)
        if self.validation:
            problem = needs_rows(run, "A validation term")
            rows = folds(problem, 1, run.rng)[0]
            count = max(1, round(self.validation * len(rows)))
            state.held_out = rows[((np.arange(count) + 0.5) * len(rows) / count).astype(int)]
        return state

    def advance(self, state: _Evolution, search: Search) -> None:
        if not state.generation:
            full = self.train_reference(state, search)
            search = replace(search, bound=state.bound)
            for trained in self.populate(full, search, self.population):
                self._admit(state, trained, search)
        else:
            search = replace(search, progress=(state.generation - 1) / max(1, self.generations - 1))
            parents = list(state.members)
            for _ in range(self.offspring):
                self._admit(state, self._child(parents, search), search)
        state.members = self.survive(state.members, self.population)
        state.population = tuple(member.trained.network for member in state.members)
        state.finished = state.generation == self.generations
        state.generation += 1

    def _child(self, parents: list[Member], search: Search) -> Trained:
        network = parent = self.select(parents, search).trained.network
        if search.rng.random() < self.crossover:
            network = self.mate(network, parents[0].trained.network, search)
        for mutate in (
            self.mutate_inputs,
            self.mutate_units,
            self.mutate_links,
            self.mutate_weights,
        ):
            network = mutate(network, search)
        trained: Trained = self.train(network, parent, search)
        return trained

    def _admit(self, state: _Evolution, trained: Trained, search: Search) -> None:
        unseen = search.validation.evaluate(trained.network) if search.validation else math.nan
        member = Member(trained, self.evaluate(trained, unseen, search), unseen)
        state.members.append(member)
        if state.best is None or standing(member) < standing(state.best):
            self.accept(state, trained, search)
            state.best = member
        if self.keeps_front:
            state.front = _front([*state.front, search.scored(trained)])

    def search(self, state: _Evolution, run: Run) -> Search:
        search = super().search(state, run)
        if state.held_out is None:
            return search
        problem = needs_rows(run, "A validation term")
        rest = problem.subset(np.delete(np.arange(problem.rows), state.held_out))
        # One evaluation is kept back, to score the last network on all the rows.
        training = run.on(rest, run.remaining - 1)
        return replace(search, run=training, validation=run.on(problem.subset(state.held_out)))


def _front(found: list[Scored]) -> tuple[Scored, ...]:
    front: list[Scored] = []
    for scored in sorted(found, key=lambda scored: (scored.network.n_weights, scored.loss)):
        if scored.loss < (front[-1].loss if front else math.inf):
            front.append(scored)
    return tuple(front)


def _terms(fitness: Mapping[str, float] | None, validation: float) -> dict[str, float]:
    terms = {"links": 200.0, "units": 20.0, "inputs": 50.0, "error": 30.0, "epochs": 0.0}
    terms["validation"] = 200.0 if validation else 0.0
    if not isinstance(fitness, Mapping | None):
        raise InputError(f"fitness must give weights by term, as in {{'links': 1}}: {fitness!r}.")
    for term, weight in (fitness or {}).items():
        terms[checks.choice("fitness term", term, terms)] = checks.number(term, weight, at_least=0)
    if terms["validation"] and not validation:
        raise InputError("The validation term needs rows of its own. Add validation=0.25, say.")
    return terms


def _checked_thresholds(thresholds: object) -> tuple[float, ...]:
    if not isinstance(thresholds, Sequence) or len(thresholds) != 2:
        raise InputError(f"thresholds must be a pair, first and last, not {thresholds!r}.")
    return tuple(checks.number("A threshold", value, at_least=0) for value in thresholds)
