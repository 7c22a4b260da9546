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
    """Yield a few networks, each trained, thinned by a group lasso, and pruned by curvature."""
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
    """Add links with small weights: at least 2, and at most 3 plus a third of the present ones."""
    rng = search.rng
    absent = np.flatnonzero(absent_links(network, search.reference, network.live_units))
    gained = rng.permutation(absent)[: rng.integers(2, 4 + network.n_weights // 3)]
    return with_links(network, gained, rng.uniform(-0.1, 0.1, len(gained)))


def sometimes_scale(network: Network, search: Search, *, rate: float, factor: float) -> Network:
    """Multiply the weights by `factor`, with probability `rate`."""
    scaled = search.rng.random() < rate
    return mutations.scale_weights(network, search, factor=factor) if scaled else network


def swap_and_prune(network: Network, parent: Network, search: Search, *, rate: float) -> Trained:
    """Train a grown child, take something old away, and prune by OBS as far as the bound allows.

    Without the forced loss, pruning would mostly remove the new links again. It happens with
    probability `rate`.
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


@stored("GuidedENZO")
@dataclass(kw_only=True, eq=False, repr=False)
class GuidedENZO(ENZO):
    """ENZO with curvature-guided operators. It finds smaller networks, and needs gradients.

    The first parents come from a group lasso and OBS. A child first grows, then is forced to lose
    something old, and is pruned by OBS. Retraining is by Levenberg-Marquardt, with the trainer's
    weight decay, so `min_epochs` and `max_epochs` count its trials. Fitness is the number of
    links, with the loss to break ties.

    The options are those of `ENZO`. `link_deletion`, `link_addition`, `sigma` and `thresholds`
    belong to operators that are replaced here. `retrainer="auto"` is Levenberg-Marquardt.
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
