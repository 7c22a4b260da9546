"""ENZO with operators that use curvature: a sparse start, regrowth, and OBS."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from neuroevo import Floats, Network, Run, StrategyLike, as_strategy
from neuroevo.storage import stored
from neuroevo_strategies.enzo import mutations
from neuroevo_strategies.enzo.loop import ENZO
from neuroevo_strategies.enzo.population import Member, ranked_parent, standing
from neuroevo_strategies.topology.criteria import Criterion, obs, unit_obs
from neuroevo_strategies.topology.docstrings import with_inherited_entries
from neuroevo_strategies.topology.prune import prune_once
from neuroevo_strategies.topology.search import Search, Trained, decay_of
from neuroevo_strategies.topology.surgery import absent_links, with_links
from neuroevo_strategies.trainers.levenberg_marquardt import LevenbergMarquardt

__all__ = ["GuidedENZO", "grow_links", "lasso_start", "swap_and_prune"]


class _Terms(dict[str, float]):
    """The weights of the fitness's terms, in a dict that a dataclass accepts as a default."""

    __hash__ = object.__hash__  # type: ignore[assignment]


_LINKS_THEN_ERROR = _Terms(links=1e4, units=0, inputs=0, error=1)


class _GroupLasso(LevenbergMarquardt):
    """A trainer whose decay drives single links, and all of a unit's outgoing links, to zero."""

    def __init__(self, decay: float, strength: float, network: Network) -> None:
        super().__init__(decay)
        links, sources = network.links, network.sources[network.links]
        sizes = np.abs(network.weights[links])
        norms = np.sqrt(np.bincount(sources, sizes**2))[sources]
        extra = np.zeros(network.n_genes)
        extra[links] = strength * (1 / (sizes + 1e-3) + 1 / (norms + 1e-3))
        self._extra = extra

    def decay_of(self, network: Network) -> Floats:
        return self.decay + self._extra[network.mask]


def lasso_start(full: Trained, search: Search, size: int, *, founders: int) -> Iterator[Trained]:
    """Yield a few first members, each trained, thinned by a group lasso, and pruned by curvature.

    Args:
        full: The trained full network, from which the first member comes. The others come from
            fresh weights.
        search: The search's context.
        size: The number of places in the population.
        founders: The number of members to yield, if there are places for them.
    """
    for index in range(min(founders, size)):
        trained = search.train(search.reference.initialized(search.rng)) if index else full
        if trained.within:
            trained = _pruned(thinned(trained, search), search, unit_obs, 3)
            trained = _pruned(trained, search, obs, 3)
        yield trained


def settled(network: Network, search: Search) -> Trained:
    """Train the network to a minimum, and not merely to the bound."""
    return search.retrain(network, at_least=search.options.max_epochs)


def thinned(trained: Trained, search: Search) -> Trained:
    """Thin the network by ever stronger rounds of a group lasso, while the bound holds."""
    for strength in 0.01 * 1.5 ** np.arange(12):
        lasso = _GroupLasso(search.decay, strength, trained.network)
        network = search.retrain(trained.network, 12, 12, lasso).network
        weak = network.links[np.abs(network.weights[network.links]) < 0.02]
        thinner = search.retrain(network.without(weak))
        if not thinner.within:
            break
        trained = thinner
    return trained


def _pruned(trained: Trained, search: Search, criterion: Criterion, tries: int) -> Trained:
    while smaller := prune_once(trained.network, search, criterion, tries):
        trained = smaller
    return trained


def grow_links(network: Network, search: Search) -> Network:
    """Return a child with a random number of new links, which have small weights.

    The child gains at least 2 links, and at most 3 plus a third of its present links.

    Args:
        network: The child.
        search: The search's context, whose `reference` says which links may be added.
    """
    rng = search.rng
    absent = np.flatnonzero(absent_links(network, search.reference, network.live_units))
    gained = rng.permutation(absent)[: rng.integers(2, 4 + network.n_weights // 3)]
    return with_links(network, gained, rng.uniform(-0.1, 0.1, len(gained)))


def sometimes_scale(network: Network, search: Search, *, rate: float, factor: float) -> Network:
    """Multiply the weights by `factor`, with probability `rate`."""
    scaled = search.rng.random() < rate
    return mutations.scale_weights(network, search, factor=factor) if scaled else network


def swap_and_prune(network: Network, parent: Network, search: Search, *, rate: float) -> Trained:
    """Train a grown child, take an old part away, and prune by OBS as far as the bound allows.

    Without that forced loss, pruning would mostly remove the new links again.

    Args:
        network: The child, after its mutations.
        parent: The child's parent, whose links count as old.
        search: The search's context.
        rate: The probability that the child is forced to lose an old link or unit.

    Returns:
        The child as a `Trained`.
    """
    trained = search.retrain(network, at_least=4 * search.options.min_epochs)
    if search.rng.random() < rate:
        trained = without_something_old(trained, parent, search)
    if not trained.within:
        return trained
    pruned = _pruned(trained, search, obs, 2)
    rested = settled(pruned.network, search)
    return rested if rested.within else pruned


def without_something_old(trained: Trained, parent: Network, search: Search) -> Trained:
    """Delete a link or a unit that the parent had, cheap ones being the likeliest, and retrain."""
    criterion = obs if search.rng.random() < 0.5 else unit_obs
    old = [d for d in criterion(trained.network, search) if parent.mask[d.links].any()]
    if not old:
        return trained
    return search.retrain(old[mutations.ranked(len(old), search.rng, 2)].apply())


def distinct_fittest(members: Sequence[Member], size: int) -> list[Member]:
    """Choose the best members, so that no two have the same links."""
    distinct: dict[bytes, Member] = {}
    for member in sorted(members, key=standing):
        distinct.setdefault(member.trained.network.mask.tobytes(), member)
    return list(distinct.values())[:size]


@with_inherited_entries
@stored("GuidedENZO")
@dataclass(kw_only=True, eq=False, repr=False)
class GuidedENZO(ENZO):
    """ENZO with operators that use curvature. It finds smaller networks, and needs gradients.

    The first parents are thinned by a group lasso, and pruned by Optimal Brain Surgeon (OBS). A
    child first grows, is then forced to lose an old link or unit, and is pruned by OBS. `ENZO`
    describes the loop and the result.

    Args:
        link_deletion, link_addition, sigma, thresholds: These have no effect, since they belong to
            operators of `ENZO` that this strategy replaces.
        unit_mutation: The probability that a child gains a hidden unit.
        input_mutation: The probability that a child gains an input.
        relearn: The factor by which a third of the children multiply their inherited weights.
        fitness: A dict of weights for the terms of the fitness, as for `ENZO`. The default counts
            the links, and breaks ties by the loss.
        retrainer: The strategy that retrains a network after each change. "auto" is
            Levenberg-Marquardt with the trainer's weight decay, and `min_epochs` and `max_epochs`
            then count its trial steps. None uses `trainer`.
    """

    slot_names = ENZO.slot_names

    unit_mutation: float = 0.25
    input_mutation: float = 0.25
    fitness: Mapping[str, float] | None = _LINKS_THEN_ERROR
    retrainer: StrategyLike | None = "auto"
    min_epochs: int = 5
    max_epochs: int = 80

    def __post_init__(self) -> None:
        if self.retrainer == "auto":
            self.retrainer = LevenbergMarquardt(decay_of(as_strategy(self.trainer)))
        super().__post_init__()
        self.register("populate", lasso_start, founders=3)
        self.register("select", ranked_parent, exponent=2)
        self.register("mutate_inputs", mutations.mutate_inputs, rate=self.input_mutation, delete=0)
        self.register("mutate_units", mutations.mutate_units, rate=self.unit_mutation, delete=0)
        self.register("mutate_links", grow_links)
        self.register("mutate_weights", sometimes_scale, rate=1 / 3, factor=self.relearn)
        self.register("train", swap_and_prune, rate=0.7)
        self.register("survive", distinct_fittest)

    def start(self, network: Network, run: Run) -> Any:
        run.derivatives(network).check_matrix_size()
        return super().start(network, run)
