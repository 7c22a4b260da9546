"""ENZO with two objectives: size and error."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
from deap import base

from neuroevo import Network
from neuroevo.storage import stored
from neuroevo_strategies.enzo.guided import GuidedENZO, settled, thinned, without_something_old
from neuroevo_strategies.enzo.population import Member, standing
from neuroevo_strategies.topology.criteria import obs, unit_obs
from neuroevo_strategies.topology.docstrings import with_inherited_entries
from neuroevo_strategies.topology.prune import prune_once
from neuroevo_strategies.topology.search import Search, Trained

__all__ = ["ParetoENZO"]


class _SizeAndError(base.Fitness):  # type: ignore[misc]
    weights = (-1.0, -1.0)


def pruning_paths(full: Trained, search: Search, size: int) -> Iterator[Trained]:
    """Yield networks of all sizes: the full one, and those on two paths of pruning to one link.

    Each path begins with a group lasso, goes on by unit-OBS, and ends by OBS.
    """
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
    """Choose a parent, mostly one near the size of the first member, which just meets the bound."""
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
    """Choose survivors by DEAP's NSGA-II selection, on the logarithm of the size and on the loss.

    If there are validation rows, the loss is the one on those rows.
    """
    from deap import tools  # It is slow to import.

    entrants = []
    for member in members:
        loss = member.trained.loss if math.isnan(member.validation_loss) else member.validation_loss
        fitness = _SizeAndError((math.log1p(member.trained.network.n_weights), min(loss, 1e300)))
        entrants.append(SimpleNamespace(member=member, fitness=fitness))
    return sorted((entrant.member for entrant in tools.selNSGA2(entrants, size)), key=standing)


@with_inherited_entries
@stored("ParetoENZO")
@dataclass(kw_only=True, eq=False, repr=False)
class ParetoENZO(GuidedENZO):
    """ENZO with two objectives, size and error. `result.front` has the best network of each size.

    The strategy is `GuidedENZO` with the survival of NSGA-II. `result.network` is the smallest
    network within the error bound. `result.front` is a tuple of `Scored`, smallest first, in which
    each network has a lower loss than every smaller one.
    """

    slot_names = GuidedENZO.slot_names
    keeps_front = True

    population: int = 20
    offspring: int = 4
    max_epochs: int = 40

    def __post_init__(self) -> None:
        super().__post_init__()
        self.register("populate", pruning_paths)
        self.register("select", small_parent)
        self.register("train", train_and_trim)
        self.register("survive", nsga2_survivors)
