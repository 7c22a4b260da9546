"""ENZO with two objectives: size and error."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from types import SimpleNamespace

import numpy as np
from deap import base, tools

from neuroevo import Network, StrategyLike
from neuroevo.storage import stored
from neuroevo_strategies.enzo.guided import (
    LINKS_THEN_ERROR,
    GuidedENZO,
    settled,
    thinned,
    without_something_old,
)
from neuroevo_strategies.enzo.population import Member, standing
from neuroevo_strategies.topology.criteria import obs, unit_obs
from neuroevo_strategies.topology.prune import prune_once
from neuroevo_strategies.topology.search import Search, Trained

__all__ = ["ParetoENZO"]


class _SizeAndError(base.Fitness):  # type: ignore[misc]
    weights = (-1.0, -1.0)


def pruning_paths(full: Trained, search: Search, size: int) -> Iterator[Trained]:
    """Networks of all sizes: the full one, and two paths by lasso, unit-OBS and OBS to one link."""
    yield full
    for start in (full, search.train(search.reference.initialized(search.rng))):
        trained = thinned(start, search)
        yield settled(trained.network, search)
        while smaller := prune_once(trained.network, search, unit_obs, 3):
            trained = smaller
            yield settled(trained.network, search)
        while trained.network.n_weights > 1:
            network = trained.network
            for _ in range(math.ceil(network.n_weights / 20)):
                network = obs(network, search)[0].apply()
            yield (trained := settled(network, search))


def small_parent(members: Sequence[Member], search: Search) -> Member:
    """Any member, but mostly one near the size that the bound needs, which is the first's."""
    sizes = np.array([max(1, member.trained.network.n_weights) for member in members])
    chances = np.minimum(sizes / sizes[0], sizes[0] / sizes) ** 2
    return members[search.rng.choice(len(members), p=chances / chances.sum())]


def train_and_trim(network: Network, parent: Network, search: Search) -> Trained:
    """Train a grown child, then prune it by OBS to within two links of its parent's size."""
    size = max(1, parent.n_weights + int(search.rng.integers(-2, 2)))
    trained = without_something_old(search.retrain(network, 20, 20), parent, search)
    while trained.network.n_weights > size:
        trained = search.retrain(obs(trained.network, search)[0].apply(), 4, 4)
    return settled(trained.network, search)


def nsga2_survivors(members: Sequence[Member], size: int) -> list[Member]:
    """DEAP's NSGA-II selection on the logarithm of the size, and the loss.

    With validation rows, it is the loss on those.
    """
    entrants = []
    for member in members:
        loss = member.trained.loss if math.isnan(member.validation_loss) else member.validation_loss
        fitness = _SizeAndError((math.log1p(member.trained.network.n_weights), min(loss, 1e300)))
        entrants.append(SimpleNamespace(member=member, fitness=fitness))
    return sorted((entrant.member for entrant in tools.selNSGA2(entrants, size)), key=standing)


@stored("ParetoENZO")
class ParetoENZO(GuidedENZO):
    """ENZO under NSGA-II selection. The result's `front` holds the best network of each size.

    The result's `network` is the smallest within the bound. The options are those of `GuidedENZO`.
    """

    slot_names = GuidedENZO.slot_names
    keeps_front = True

    def __init__(
        self,
        *,
        generations: int = 30,
        population: int = 20,
        offspring: int = 4,
        link_deletion: float = 0.3,
        link_addition: float = 0.02,
        sigma: float | None = None,
        unit_mutation: float = 0.25,
        input_mutation: float = 0.25,
        crossover: float = 0.0,
        relearn: float = 0.7,
        thresholds: Sequence[float] = (0.5, 0.5),
        fitness: Mapping[str, float] | None = LINKS_THEN_ERROR,
        validation: float = 0.0,
        bound: float | None = None,
        min_accuracy: float | None = None,
        trainer: StrategyLike = "rprop",
        retrainer: StrategyLike | None = "auto",
        first_epochs: int = 500,
        min_epochs: int = 5,
        max_epochs: int = 40,
    ) -> None:
        super().__init__(
            generations=generations,
            population=population,
            offspring=offspring,
            link_deletion=link_deletion,
            link_addition=link_addition,
            sigma=sigma,
            unit_mutation=unit_mutation,
            input_mutation=input_mutation,
            crossover=crossover,
            relearn=relearn,
            thresholds=thresholds,
            fitness=fitness,
            validation=validation,
            bound=bound,
            min_accuracy=min_accuracy,
            trainer=trainer,
            retrainer=retrainer,
            first_epochs=first_epochs,
            min_epochs=min_epochs,
            max_epochs=max_epochs,
        )
        self.register("populate", pruning_paths)
        self.register("select", small_parent)
        self.register("train", train_and_trim)
        self.register("survive", nsga2_survivors)
