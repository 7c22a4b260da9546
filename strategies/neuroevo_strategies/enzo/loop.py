"""ENZO (Braun and others): evolution of the topology, with trained and inherited weights."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from neuroevo import Indices, InputError, Network, Run, Toolbox, checks
from neuroevo.storage import stored
from neuroevo_strategies.enzo import mutations
from neuroevo_strategies.enzo import population as members
from neuroevo_strategies.enzo.population import Member, standing
from neuroevo_strategies.topology.base import SearchState, TopologySearch, front_of, needs_rows
from neuroevo_strategies.topology.docstrings import with_inherited_entries
from neuroevo_strategies.topology.error_bound import folds, without_rows
from neuroevo_strategies.topology.search import Search, Trained, option

__all__ = ["ENZO"]


@stored("ENZO.state")
@dataclass(kw_only=True)
class _Evolution(SearchState):
    """The state of ENZO.

    Attributes:
        members: The population, best first.
        best: The best member that there has been.
        held_out: The rows of the validation term.
        earlier: The networks of `evolve(start=...)`, until the first generation takes them in.
    """

    generation: int = 0
    members: list[Member] = field(default_factory=list)
    best: Member | None = None
    held_out: Indices | None = None
    earlier: Sequence[Network] = ()


@with_inherited_entries
@stored("ENZO", options="all")
@dataclass(kw_only=True, eq=False, repr=False)
class ENZO(TopologySearch[_Evolution], Toolbox):
    """Evolve ever smaller trained sub-networks of the given network.

    This is the method of Braun and Weisbrod (1993), with the settings of Ragg, Braun and
    Landsberg's comparative study. A child inherits its parent's weights, gains and loses links and
    units, and is retrained.

    A network within the error bound always outranks one that is not. If no network meets the bound,
    the one with the lowest loss is returned, and `result.missed_bound` is true. The history gains
    the columns "weights" and "bound".

    The networks of `evolve(start=...)` are retrained, and join the first generation. The search may
    then add only links that one of those networks has.

    Args:
        generations: The number of generations after the first.
        population: The number of members that survive each generation.
        offspring: The number of children in each generation.
        link_deletion: A child loses each link with this probability times exp(-weight^2 / sigma^2).
        link_addition: The probability that a child gets back each absent link.
        sigma: The width in the formula of `link_deletion`. None takes the median absolute weight.
        unit_mutation: The probability that a child gains or loses a hidden unit.
        input_mutation: The probability that a child gains or loses an input.
        crossover: The probability that a child gets a hidden unit from the best member.
        relearn: The factor by which inherited weights are multiplied, so that saturated units can
            learn again.
        thresholds: After training, a child loses the links whose absolute weights are below a
            threshold. The threshold moves from the first of these two values to the second over the
            generations.
        fitness: A dict of weights for the terms of the fitness, which is minimised. A term that it
            leaves out keeps its usual weight: "links" 200, "units" 20, "inputs" 50, "error" 30,
            "epochs" 0, and "validation" 200 if rows are held out. See `weighted_fitness`.
        validation: The share of the rows, up to 0.5, to hold out for the term "validation".

    Slots:
        populate(full, search, size): Yields the first members as `Trained`, given the trained full
            network.
        select(members, search): Returns the `Member` that is to be a parent.
        mate(network, donor, search): Returns the network with some part of the donor.
        mutate_inputs, mutate_units, mutate_links, mutate_weights(network, search): Each returns a
            changed network. They are called in this order.
        train(network, parent, search): Trains a child, and returns a `Trained`.
        evaluate(trained, validation_loss, search): Returns the fitness. Lower is better.
        survive(members, size): Returns the next population, best first.
    """

    slot_names = (
        *("populate", "select", "mate", "mutate_inputs", "mutate_units", "mutate_links"),
        *("mutate_weights", "train", "evaluate", "survive"),
    )
    #: Whether the result lists the best network of each size.
    keeps_front = False

    generations: int = option(30, checks.integer, at_least=1)
    population: int = option(9, checks.integer, at_least=1)
    offspring: int = option(3, checks.integer, at_least=1)
    link_deletion: float = option(0.3, checks.share)
    link_addition: float = option(0.02, checks.share)
    sigma: float | None = option(None, checks.number, above=0)
    unit_mutation: float = option(0.5, checks.share)
    input_mutation: float = option(0.5, checks.share)
    crossover: float = option(0.0, checks.share)
    relearn: float = option(0.7, checks.number, above=0)
    thresholds: Sequence[float] = (0.5, 0.5)
    fitness: Mapping[str, float] | None = None
    validation: float = option(0.0, checks.number, at_least=0, at_most=0.5)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.thresholds = _checked_thresholds(self.thresholds)
        terms = _terms(self.fitness, self.validation)
        self.fitness = None if self.fitness is None else dict(self.fitness)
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
        self.register("evaluate", members.weighted_fitness, terms=terms)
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

    def adopt(self, state: _Evolution, networks: Sequence[Network], run: Run) -> None:
        """Keep the best earlier networks that have the layers of the first, for `advance`."""
        first = state.reference
        alike = [x for x in networks if type(x) is type(first) and x.layers == first.layers]
        state.earlier = alike[: self.population]
        state.reference = first.replace(mask=np.any([x.mask for x in state.earlier], axis=0))

    def advance(self, state: _Evolution, search: Search) -> None:
        if not state.generation:
            full = self.train_reference(state, search)
            search = replace(search, bound=state.bound)
            for network in state.earlier:
                self._admit(state, search.retrain(network), search)
            places, state.earlier = max(1, self.population - len(state.earlier)), ()
            for trained in self.populate(full, search, places):
                self._admit(state, trained, search)
        else:
            search = replace(search, progress=(state.generation - 1) / max(1, self.generations - 1))
            parents = list(state.members)
            for _ in range(self.offspring):
                self._admit(state, self._child(parents, search), search)
        state.members = self.survive(state.members, self.population)
        state.population = tuple(member.trained.network for member in state.members)
        # With held-out rows, the result computes the losses on all the rows.
        if state.held_out is None:
            state.losses = [member.trained.loss for member in state.members]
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
        """Give a trained network its fitness, and add it to the members."""
        unseen = search.validation.evaluate(trained.network) if search.validation else math.nan
        member = Member(trained, self.evaluate(trained, unseen, search), unseen)
        state.members.append(member)
        if state.best is None or standing(member) < standing(state.best):
            self.accept(state, trained, search)
            state.best = member
        if self.keeps_front:
            state.front = front_of([*state.front, search.scored(trained)])

    def search(self, state: _Evolution, run: Run) -> Search:
        search = super().search(state, run)
        if state.held_out is None:
            return search
        problem = needs_rows(run, "A validation term")
        # One evaluation is kept back, to score the last network on all the rows.
        training = run.on(without_rows(problem, state.held_out), run.remaining - 1)
        return replace(search, run=training, validation=run.on(problem.subset(state.held_out)))


def _terms(fitness: Mapping[str, float] | None, validation: float) -> dict[str, float]:
    """Return the weight of each term of the fitness: the user's, checked, or the default."""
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
