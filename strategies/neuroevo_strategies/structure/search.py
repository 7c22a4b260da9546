"""The GILT paper's last proposal: structure and activations evolve with the weights, by layer."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import cast

from neuroevo import (
    BudgetSpent,
    GeneRows,
    Graph,
    InputError,
    Network,
    PartitionLike,
    Run,
    State,
    Strategy,
    StrategyLike,
    as_graph,
    by_layer,
    checks,
)
from neuroevo.storage import stored
from neuroevo_strategies.composition.blocks import Turns
from neuroevo_strategies.composition.layered import Layered
from neuroevo_strategies.optimizers.bounds import Bounded
from neuroevo_strategies.structure.blueprint import Blueprint, Priced
from neuroevo_strategies.structure.cleaning import cleaned
from neuroevo_strategies.topology.activations import activation_names
from neuroevo_strategies.topology.lazy_graphs import LazyGraphs

_ACTIVATIONS = ("tanh", "relu", "sine", "gaussian", "square", "identity")
# Without a price, a link costs this share of what the links have gained over having none.
_SHARE = 0.002
# Beside its candidates, a generation may score its clean network, and one without links.
_EXTRA = 2


@stored("GILTStructure.state")
@dataclass(kw_only=True)
class _Designs(State[Graph]):
    """The state of a `GILTStructure` run.

    Attributes:
        turns: The state of the search of blueprints, whose losses include `price` for each link.
        unlinked: The loss of a network without links, once it is known.
    """

    turns: Turns
    price: float = 0.0
    unlinked: float = math.nan

    @property
    def blueprint(self) -> Blueprint:
        return cast(Blueprint, self.turns.network)

    @property
    def plain_loss(self) -> float:
        return self.turns.loss - self.price * self.blueprint.n_weights


@stored("GILTStructure", options="all")
class GILTStructure(Strategy[_Designs]):
    """Evolve which links exist, each unit's activation and the weights. It returns a `Graph`.

    Custode and others (2020), doi:10.1007/978-3-030-43722-0_33, propose this in their last section,
    and the encoding is this project's. The genome is one real vector, so any optimizer can search
    it. A link's gene g gives the weight 2 sign(g) max(abs(g) - 0.5, 0). A hidden unit has a gene
    for each activation, and takes the activation whose gene is largest.

    The result has no link that the given network lacks. Units that reach no output are removed from
    it, and constant units are added to the biases, which leaves its outputs the same.
    `result.population` has the last generation's graphs as they were scored, with all their units.
    The history gains the columns "weights", "hidden_units", "price", "epoch" and "block".

    Args:
        optimizer: The optimizer that searches each block, or its name. It must have no `bounds`. If
            it has a ranking, that ranking gets losses that include the price.
        partition: The division of the genes into blocks, as for `Layered`.
        price: What each link adds to the loss when candidates are compared. The price rises from 0
            to this value over the first half of the budget, and results report the loss without it.
            None takes 0.2% of how far the loss lies below that of a network without links.
        activations: The names of the activations that hidden units may have. None gives tanh, relu,
            sine, gaussian, square, identity and the network's own. A unit whose activation is not
            listed begins with the first, so list a trained network's own to continue from it.
        generations: The number of generations in each visit to a block, as for `Layered`.
        keep: The share of a block's population that is kept for its next visit, as for `Layered`.
        order: The order in which the blocks are visited: "forward", "backward" or "random".

    >>> from neuroevo import Regression, evolve
    >>> X = [[a / 2, b / 2] for a in range(-3, 4) for b in range(-3, 4)]
    >>> first = Regression(X, [a for a, b in X])
    >>> small = evolve(GILTStructure(price=0.01), Network([2, 4, 1]), first, 5000, seed=0).network
    >>> small.live_units[:2].tolist()  # It needs only the first input.
    [True, False]
    """

    network_types = (Network, Graph)
    changes_topology = returns_graph = seeks_finite_start = True
    default_budget: int = 20_000

    def __init__(
        self,
        optimizer: StrategyLike = "sep-cma-es",
        partition: PartitionLike = by_layer,
        *,
        price: float | None = None,
        activations: Sequence[str] | None = None,
        generations: int = 17,
        keep: float = 0.5,
        order: str = "forward",
    ) -> None:
        checked = Layered(optimizer, partition, generations=generations, keep=keep, order=order)
        self.optimizer, self.partition = checked.optimizer, checked.partition
        self.generations, self.keep, self.order = checked.generations, checked.keep, checked.order
        if isinstance(self.optimizer, Bounded) and self.optimizer.bounds is not None:
            raise InputError("GILTStructure's genes are not weights. Leave out the bounds.")
        if price is not None:
            price = checks.number("price", price, at_least=0, at_most=1e300)
        self.price = price
        self.activations = None if activations is None else activation_names(activations)

    def _layered(self) -> Layered:
        return Layered(
            self.optimizer,
            self.partition,
            generations=self.generations,
            keep=self.keep,
            order=self.order,
        )

    def start(self, network: Network | Graph, run: Run) -> _Designs:
        graph = as_graph(network)
        names = self.activations or tuple(dict.fromkeys((*_ACTIVATIONS, *graph.hidden)))
        return _Designs(network=graph, turns=self._layered().start(Blueprint.of(graph, names), run))

    def adopt(self, state: _Designs, networks: Sequence[Network | Graph], run: Run) -> None:
        """Offer the optimizer the networks that have the same units and links as the best."""
        frame, names = state.blueprint.frame, state.blueprint.names
        graphs = [x for x in map(as_graph, networks) if x.n_genes == frame.n_genes]
        alike = [x for x in graphs if x.replace(weights=frame.weights) == frame]
        self._layered().adopt(state.turns, [Blueprint.of(x, names) for x in alike], run)

    def step(self, state: _Designs, run: Run) -> dict[str, float]:
        turns, old_price, before = state.turns, state.price, state.blueprint
        if not turns.generation % self.generations and math.isfinite(turns.loss):
            state.price = self._price(state, run)
            turns.loss += (state.price - old_price) * before.n_weights
        row = self._search(state, run, repriced=state.price != old_price)
        state.message, searched = turns.message, cast(GeneRows, turns.population)
        rows = state.blueprint.rows(searched.block, searched.genes)
        state.population = LazyGraphs(before, rows)
        state.losses = turns.losses - state.price * before.link_counts(rows)
        if turns.loss < math.inf and (state.blueprint is not before or turns.estimated):
            self._show(state, run)
        size = {"weights": state.network.n_weights, "hidden_units": len(state.network.hidden)}
        return {**size, "price": state.price, **row}

    def _price(self, state: _Designs, run: Run) -> float:
        """Return the next visit's price. It rises slowly, so that links can become useful first."""
        rise = min(1.0, 2 * run.evaluations / (run.budget or self.default_budget))
        if self.price is not None:
            return rise * self.price
        gain = state.unlinked - state.plain_loss
        return rise * _SHARE * gain if 0 < gain < math.inf else 0.0

    def _search(self, state: _Designs, run: Run, repriced: bool) -> Mapping[str, float]:
        """Run one generation of the search, and leave enough of the budget for `_show`."""
        turns, limit = state.turns, run.budget and run.evaluations + run.remaining - _EXTRA
        share = run.on(Priced(run.problem, state.price), limit)
        share.evaluations = run.evaluations
        try:
            if len(turns.searches) > 1:
                return self._layered().step(turns, share)
            row = turns.searches[0].step(turns, share, changed=repriced)
        except BudgetSpent as spent:
            raise BudgetSpent(spent.needed + _EXTRA) from None
        epoch, turns.generation = turns.generation // self.generations, turns.generation + 1
        return {**row, "epoch": epoch, "block": 0}

    def _show(self, state: _Designs, run: Run) -> None:
        """Put the cleaned graph in the state. It is scored anew, as it rounds differently."""
        graph = cleaned(state.blueprint.graph())
        if run.problem.noisy:
            state.network, state.loss, state.estimated = graph, state.plain_loss, True
        elif (loss := float(run.evaluate_all([graph])[0])) < math.inf:
            state.network, state.loss = graph, loss
        if self.price is None and math.isnan(state.unlinked):
            bare = cleaned(state.blueprint.with_genes(state.blueprint.frame.links, 0.0).graph())
            loss = float(run.evaluate_all([bare])[0])
            state.unlinked = loss if math.isfinite(loss) else state.plain_loss
