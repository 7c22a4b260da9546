"""MAP-Elites, which fills an archive by crossing and mutating the networks that it holds."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence

from numpy.random import Generator
from numpy.typing import ArrayLike

from neuroevo import Archive, Floats, Indices, Members, StrategyLike, checks
from neuroevo.storage import stored
from neuroevo_strategies.diversity.base import Collection
from neuroevo_strategies.diversity.breeder import Breeder
from neuroevo_strategies.diversity.variation import LINE
from neuroevo_strategies.optimizers.bounds import Bounds

__all__ = ["MAPElites", "any_elites"]


def any_elites(losses: Floats, k: int, *, rng: Generator) -> Indices:
    """Choose parents uniformly at random, and return their indices, (k,).

    Args:
        losses: The members' losses, (members,). Only their number matters.
        k: The number of parents to draw. A member may be drawn several times.
        rng: The run's random generator.
    """
    return rng.integers(len(losses), size=k)


@stored("MAPElites", options="all")
class MAPElites(Breeder):
    """Find the best network for each kind of behaviour, and return them as `result.archive`.

    This is MAP-Elites, by Mouret and Clune (2015), arXiv:1504.04909. Parents are drawn at random
    from the archive. A child takes the cell in which its measures fall if it has the lowest loss
    there. The history gains the columns "qd_score" and "coverage".

    Args:
        grid: A dict that gives (low, high, cells) for each measure, such as `{"x": (0, 100, 20)}`.
        centroids: A number of cells to spread evenly, or their centres, as for `Archive`. `grid`
            then gives only (low, high). None makes a regular grid.
        worst_loss: The loss of a network that is worth nothing, from which the QD score counts.
            With None, the first generation sets it, as `Archive` describes.
        population: The number of children in each generation.
        sigma: The largest standard deviation of a mutation. Each child draws its own, up to this.
            None gives 7 / sqrt(genes), but at most 1.5; see `scaled_mutation`.
        line: The standard deviation of a child's step along the line between its parents, as a
            share of their distance. 0 gives the plain MAP-Elites of the paper.
        bounds: The limits (low, high) of the genes, as for `GA`. None sets no limits.
        variation: "weights" changes only the weights. "neat", or a `NEAT` with your own options and
            operators, also changes the topology, and the members are then graphs. None chooses
            "neat" if "links" is in the grid, and otherwise "weights". `sigma` and `bounds` are only
            for "weights".

    Slots:
        populate, select, mate, mutate: These take the same operators as the slots of `GA`.

    >>> from neuroevo import Fitness, Network, evolve
    >>> throw = Fitness(lambda x: {"loss": abs(x.weights).sum(), "reach": x([[1.0]]).item()})
    >>> evolve(MAPElites({"reach": (0, 5, 10)}), Network([1, 1]), throw, 2000, seed=0).archive
    <Archive of 10 of 10 cells in reach>
    """

    slot_names = ("populate", "select", "mate", "mutate")
    keeps = "archive"

    def __init__(
        self,
        grid: Mapping[str, Sequence[float]],
        *,
        centroids: int | ArrayLike | None = None,
        worst_loss: float | None = None,
        population: int = 100,
        sigma: float | None = None,
        line: float = LINE,
        bounds: Bounds | None = None,
        variation: StrategyLike | None = None,
    ) -> None:
        self.grid, self.centroids, self.worst_loss = copy.deepcopy((grid, centroids, worst_loss))
        self.line = checks.number("line", line, at_least=0, at_most=1e6)
        self.empty()
        super().__init__(population, sigma, bounds, variation, self.line)
        self.register("select", any_elites)

    def empty(self) -> Archive:
        return Archive(self.grid, self.centroids, self.worst_loss)

    def parents(self, state: Collection) -> tuple[Members, Floats]:
        elites = state.extras[self.keeps]
        return elites, elites.losses
