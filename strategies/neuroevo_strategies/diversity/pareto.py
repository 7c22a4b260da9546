"""NSGA-II, NSGA-III and SMS-EMOA, which differ only in their slot "survive"."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from neuroevo import (
    Floats,
    Front,
    Indices,
    InputError,
    Members,
    Run,
    StrategyLike,
    as_selection,
)
from neuroevo.storage import stored
from neuroevo_strategies.diversity import survival
from neuroevo_strategies.diversity.base import Collection
from neuroevo_strategies.diversity.breeder import Breeder
from neuroevo_strategies.diversity.upkeep import Upkeep
from neuroevo_strategies.diversity.variation import binary_crossover, polynomial_mutation
from neuroevo_strategies.optimizers.bounds import Bounds
from neuroevo_strategies.optimizers.ga import tournament


@stored("NSGA2", options="all")
class NSGA2(Breeder):
    """Find the networks that trade several objectives against each other, as `result.front`.

    NSGA-II: Deb and others (2002), doi:10.1109/4235.996017. Of parents and children, those survive
    that the fewest others beat in all objectives, and among equals the least crowded.
    `result.network` is the front's member with the lowest loss.

    Args:
        objectives: The names of two or more measures to minimise.
        limits: The highest allowed value of some measures, by name. A network within the limits
            beats any that is not, and of those the nearer one wins.
        population: The survivors, and the children of each generation. The front has no more.
        bounds: The limits (low, high) of the genes, as for `GA`. If all are finite, the first
            members are drawn from all over them, and 85% of the children come from simulated
            binary crossover and polynomial mutation, as in the paper.
        sigma: The largest standard deviation of a mutation. See `scaled_mutation`.
        variation: "weights" changes only those. "neat", or a `NEAT` with your own options, also
            changes the links and gives graphs. That is the default if "links" is an objective or
            has a limit.
        reference: As for `Front`. The history then gains the column "hypervolume".

    Slots:
        populate(x0, size, rng): The first members.
        select, mate, mutate: As in `GA`. `select` gets the Pareto ranks as losses.
        survive(points, k, rng): Returns the rows of the k survivors, given their objectives,
            (candidates, objectives). DEAP's `selNSGA2`, `selNSGA3` and `selSPEA2` fit too.

    >>> from neuroevo import Fitness, Network, evolve
    >>> def miss(network):
    ...     output = network([[1.0]]).item()
    ...     return {"loss": abs(output - 3), "size": abs(output)}
    >>> front = evolve(NSGA2(["loss", "size"]), Network([1, 1]), Fitness(miss), 1000, 0).front
    >>> round(front.hypervolume([3, 3]))
    4
    """

    slot_names = ("populate", "select", "mate", "mutate", "survive")
    keeps = "front"
    _survival = staticmethod(survival.by_crowding)

    def __init__(
        self,
        objectives: Sequence[str] = ("loss", "links"),
        *,
        limits: Mapping[str, float] | None = None,
        population: int = 100,
        bounds: Bounds | None = None,
        sigma: float | None = None,
        variation: StrategyLike | None = None,
        reference: Sequence[float] | Mapping[str, float] | None = None,
    ) -> None:
        front = Front(objectives, limits, reference)
        self.objectives, self.reference = front.objectives, front.reference
        self.limits = front.limits or None
        super().__init__(population, sigma, bounds, variation)
        self.register("select", tournament, size=2)
        self.register("survive", self._survival)
        if self.is_boxed:
            self.register("mate", binary_crossover, eta=15.0, share=0.85)
            self.register(
                "mutate", polynomial_mutation, eta=20.0, share=0.85, sigma=sigma, box=None
            )

    def empty(self) -> Front:
        return Front(self.objectives, self.limits, self.reference)

    def parents(self, state: Collection) -> tuple[Members, Floats]:
        return state.search or (Members(), np.empty(0))

    def doubted(self, state: Collection, children: int, run: Run) -> tuple[Indices, Members]:
        """Keep only the front and the best third, since they must all be scored again."""
        survivors, ranks = self.parents(state)
        count = max(len(ranks) // 3, np.count_nonzero(ranks == 0))
        rows = ranks.argsort(kind="stable")[:count]
        return rows, survivors[rows]

    def take_sampled(
        self, state: Collection, new: Members, rows: Indices, again: Members, run: Run
    ) -> None:
        self._survive(state, again.added(new), run)

    def take_exact(self, state: Collection, new: Members, run: Run) -> None:
        self._survive(state, self.parents(state)[0].added(new), run)

    def _survive(self, state: Collection, pool: Members, run: Run) -> None:
        """Keep those that `survive` chooses within the limits, and then the nearest to them."""
        import moocore

        if "survive" not in state.cache:
            state.cache.update(survive=as_selection(self.survive), empty=self.empty())
        empty, size = state.cache["empty"], self.population
        misses, points = empty.violations(pool), pool.values(self.objectives)
        # Of equal points, the one with the lowest loss counts, or else the newest.
        order = np.lexsort((-np.arange(len(pool)), pool.losses, misses, *points.T))
        is_copy = np.zeros(len(pool), bool)
        is_copy[order[1:]] = (points[order[1:]] == points[order[:-1]]).all(axis=1)
        is_fit = (misses == 0) & ~is_copy
        fit, rest = np.flatnonzero(is_fit), np.flatnonzero(~is_fit & (misses < np.inf))
        if len(fit):
            best = fit[pool.losses[fit].argmin()]
            fit = fit[state.cache["survive"](points[fit], min(size, len(fit)), run.rng)]
            if "loss" in self.objectives and best not in fit:
                fit[-1] = best
        rest = rest[misses[rest].argsort(kind="stable")][: size - len(fit)]
        ranks = moocore.pareto_rank(points[fit]) if len(fit) else np.empty(0)
        survivors = pool[np.concatenate([fit, rest])]
        state.search = survivors, np.concatenate([ranks, size + np.arange(len(rest))]).astype(float)
        state.kept = Upkeep(empty.added(survivors[: len(fit)][ranks == ranks.min(initial=1)]))

    def choose(self, state: Collection, shown: Members, new: Members, run: Run) -> None:
        nearest = self.parents(state)[0][:1]
        state.missed_bound = not len(shown) and len(nearest) > 0
        super().choose(state, nearest if state.missed_bound else shown, new, run)


@stored("NSGA3")
class NSGA3(NSGA2):
    """Like `NSGA2`, but it spreads the front along fixed lines, which suits many objectives.

    NSGA-III: Deb and Jain (2014), doi:10.1109/TEVC.2013.2281535.
    """

    slot_names = NSGA2.slot_names
    _survival = staticmethod(survival.by_reference_lines)


@stored("SMSEMOA")
class SMSEMOA(NSGA2):
    """Like `NSGA2`, but it keeps the members that add most to the hypervolume.

    SMS-EMOA: Beume, Naujoks and Emmerich (2007), doi:10.1016/j.ejor.2006.08.008, with a whole
    generation of children at a time. It takes up to four objectives.
    """

    slot_names = NSGA2.slot_names
    _survival = staticmethod(survival.by_hypervolume)

    def empty(self) -> Front:
        if len(self.objectives) > 4:
            raise InputError(
                f"SMSEMOA takes up to 4 objectives, not {len(self.objectives)}, since the time "
                "for a hypervolume grows exponentially with them. Use NSGA3."
            )
        return super().empty()
