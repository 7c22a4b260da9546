"""The base of the searches whose children come from crossover and mutation."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from neuroevo import (
    Evolvable,
    Floats,
    GeneRows,
    Graph,
    InputError,
    Members,
    Network,
    Run,
    StrategyLike,
    Toolbox,
    as_selection,
    checks,
    make_strategy,
)
from neuroevo_strategies.diversity.base import Collection, Collector
from neuroevo_strategies.diversity.variation import (
    LINE,
    Variation,
    box_population,
    line_crossover,
    scaled_mutation,
)
from neuroevo_strategies.neat.loop import NEAT
from neuroevo_strategies.optimizers.bounds import Bounds, Box
from neuroevo_strategies.optimizers.population import check_size, uniform_population

_ON_WEIGHTS = ("populate", "mate", "mutate")


class Breeder(Collector, Toolbox):
    """A `Collector` whose slots select members, and cross and mutate their genes.

    If the variation is NEAT's, that strategy's slots make the children instead.
    """

    def __init__(
        self,
        population: int,
        sigma: float | None,
        bounds: Bounds | None,
        variation: StrategyLike | None,
        line: float = LINE,
    ) -> None:
        self.sigma = None if sigma is None else checks.number("sigma", sigma, above=0, at_most=1e6)
        self.population = checks.integer("population", population, at_least=2, at_most=1_000_000)
        self.bounds: Any = None if bounds is None else Box.of(bounds).given
        if variation is None:
            variation = "neat" if "links" in self.empty().names else "weights"
        self.variation: Any = variation if variation == "weights" else _as_neat(variation)
        if self.variation == "weights":
            if self.is_boxed:
                self.register("populate", box_population, box=None)
            else:
                self.register("populate", uniform_population, spread=1.0)
            self.register("mate", line_crossover, line=line)
            self.register("mutate", scaled_mutation, sigma=self.sigma, box=None)
        elif bounds is not None or sigma is not None:
            raise InputError(
                "sigma and bounds are for variation='weights'. NEAT's variation has options of its "
                "own, as in variation=NEAT(step_size=1, max_weight=5)."
            )
        else:
            self.changes_topology = self.returns_graph = self.grows_units = True

    @property
    def is_boxed(self) -> bool:
        """Whether every gene has two finite bounds."""
        return self.bounds is not None and bool(np.abs(np.hstack(self.bounds)).max() < 1e30)

    @abstractmethod
    def parents(self, state: Collection) -> tuple[Members, Floats]:
        """Return the members that may breed, and the numbers that `select` gets as their losses."""

    def bounded(self) -> Variation:
        own = vars(self)
        return Variation({slot: own[slot] for slot in _ON_WEIGHTS if slot in own}, self.bounds)

    def start(self, network: Evolvable, run: Run) -> Collection:
        self.check_unchanged()
        self.check_slots()
        if self.variation != "weights" and vars(self).keys() & _ON_WEIGHTS:
            raise InputError(
                f"With NEAT's variation, this {type(self).__name__} would never call its own "
                f"{', '.join(_ON_WEIGHTS)}. Register the operator with the NEAT that you give it."
            )
        if self.variation != "weights" and not isinstance(network, Network | Graph):
            raise InputError(
                f"NEAT's variation takes only the type Network or Graph, not "
                f"{type(network).__name__}. Use an optimizer of weights: variation='weights', with "
                "measures other than 'links', which only NEAT's variation changes."
            )
        state = super().start(network, run)
        check_size(self.population, len(state.block))
        if self.variation != "weights":
            self._first_children(state, run)  # NEAT may refuse the network or the problem.
        return state

    def children(self, state: Collection, run: Run) -> Sequence[Any]:
        members, ranks = self.parents(state)
        if not len(members):
            return self._first_children(state, run)
        if "select" not in state.cache:
            state.cache["select"] = as_selection(self.select)
        count = self.population + self.population % 2
        if self.variation != "weights":
            rows = run.rng.permutation(state.cache["select"](ranks, 2 * self.population, run.rng))
            used, pairs = np.unique(rows, return_inverse=True)
            neat: NEAT = self.variation
            parents, pairs = members[used].networks, pairs.reshape(2, -1)
            return neat.children_of(parents, ranks[used], pairs, state.breeding, run.rng)
        rows = run.rng.permutation(state.cache["select"](ranks, count, run.rng))
        genes = cast(GeneRows, members[rows].networks).genes
        operators, columns = self._fitted(state, run)
        operators.tell(genes[:, columns], ranks[rows])
        genes[:, columns] = operators.ask()
        return self.gene_rows(state, genes[: self.population])

    def _first_children(self, state: Collection, run: Run) -> Sequence[Any]:
        """Return the networks of `start`, and others around the best network."""
        if self.variation != "weights":
            size = max(self.population, len(state.earlier))
            neat = cast(NEAT, make_strategy(self.variation, population=size))
            first = state.breeding = neat.start(cast(Graph, state.network), run)
            if state.earlier:
                neat.adopt(first, cast(list[Graph], state.earlier), run)
            genomes = first.children
            if "links" in self.empty().names:  # Deletions alone would be slow to reach small sizes.
                links, kept = genomes.links, run.rng.random(size) ** 2
                kept[: max(size // 4, len(state.earlier), 1)] = 1
                is_gone = (run.rng.random(len(links.owners)) > kept[links.owners]) & (
                    links.sources >= 0
                )
                genomes = genomes.without(is_gone, np.zeros(len(genomes.units.owners), bool))
            return first.expression.graphs(genomes)
        live = np.flatnonzero(state.like.mask)
        x0 = state.network.weights[live]
        operators = self.bounded().for_block(live, state.like.mask).start(x0, run.rng)
        drawn = operators.populate(x0.astype(np.float32), self.population, rng=run.rng)
        if np.shape(drawn) != (self.population, len(live)):
            raise InputError(
                f"populate must return genes of the shape {self.population, len(live)}, not "
                f"{np.shape(drawn)}."
            )
        given = np.array([network.weights[live] for network in state.earlier]).reshape(
            -1, len(live)
        )
        genes = np.concatenate([given, drawn[len(given) :]])
        return self.gene_rows(state, operators.within_bounds(genes))

    def _fitted(self, state: Collection, run: Run) -> tuple[Variation, Any]:
        """Return the operators for the present block, and its columns among the live genes."""
        if state.cache.get("block") is not state.block:
            block, mask = state.block, state.like.mask
            operators = self.bounded().for_block(block, mask).start(np.zeros(len(block)), run.rng)
            columns = np.flatnonzero(mask).searchsorted(block)
            is_whole = np.array_equal(columns, np.arange(mask.sum()))
            state.cache.update(
                block=block, fitted=(operators, slice(None) if is_whole else columns)
            )
        fitted: tuple[Variation, Any] = state.cache["fitted"]
        return fitted


def _as_neat(given: StrategyLike) -> NEAT:
    if not isinstance(built := make_strategy(given), NEAT):
        raise InputError(f'variation must be "weights", "neat" or a NEAT, not {given!r}.')
    return built
