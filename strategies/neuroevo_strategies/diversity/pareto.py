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
from neuroevo_strategies.topology.docstrings import with_inherited_entries


@stored("NSGA2", options="all")
class NSGA2(Breeder):
    """Find the networks that trade several objectives against each other, as `result.front`.

    This is NSGA-II, by Deb and others (2002), doi:10.1109/4235.996017. Parents and children are
    sorted into Pareto ranks, and the best ranks survive. Within the rank that does not fit whole,
    the least crowded networks survive. Of networks with equal objectives, the one with the lower
    loss stays, or else the newer.

    `result.network` is the member of the front that has the lowest loss. The history gains the
    column "front_size".

    Args:
        objectives: The names of two or more measures to minimise. "loss" and "links" always exist,
            and the problem reports any others.
        limits: Constraints, as the highest allowed value of some measures, such as `{"tilt": 0.3}`.
            A network within the limits beats any that is not. Of two networks outside the limits,
            the nearer one wins.
        population: The number of survivors, and of children in each generation. The front has at
            most this many members.
        bounds: The limits (low, high) of the genes, as for `GA`. None sets no limits. If all bounds
            are finite, most first members are drawn from all over them, and 85% of the children
            come from simulated binary crossover and polynomial mutation. Those are the paper's
            operators, which suit the field's test functions.
        sigma: The largest standard deviation of a mutation. Each child draws its own, up to this.
            None gives 7 / sqrt(genes), but at most 1.5; see `scaled_mutation`.
        variation: "weights" changes only the weights. "neat", or a `NEAT` with your own options and
            operators, also changes the topology, and the members are then graphs. None chooses
            "neat" if "links" is an objective or has a limit, and otherwise "weights". `sigma` and
            `bounds` are only for "weights".
        reference: The worst value of each objective that still interests you, as a list or as a
            dict by name. If you give it, the history gains the column "hypervolume".

    Slots:
        populate(x0, size, rng): Returns the genes of the first members, (size, genes).
        select, mate, mutate: These take the same operators as the slots of `GA`. `select` gets the
            Pareto ranks as its losses.
        survive(points, k, rng): Returns the indices of the k survivors, given all candidates'
            objectives, (candidates, objectives). DEAP's `selNSGA2`, `selNSGA3` and `selSPEA2` fit
            too.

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


@with_inherited_entries
@stored("NSGA3")
class NSGA3(NSGA2):
    """Find a front like `NSGA2`, but spread it along fixed lines, which suits many objectives.

    This is NSGA-III, by Deb and Jain (2014), doi:10.1109/TEVC.2013.2281535. It differs from `NSGA2`
    only in its slot `survive`, which holds `by_reference_lines`.
    """

    slot_names = NSGA2.slot_names
    _survival = staticmethod(survival.by_reference_lines)


@with_inherited_entries
@stored("SMSEMOA")
class SMSEMOA(NSGA2):
    """Find a front like `NSGA2`, but keep the members that add most to the hypervolume.

    This is SMS-EMOA, by Beume, Naujoks and Emmerich (2007), doi:10.1016/j.ejor.2006.08.008, with a
    whole generation of children at a time. It takes up to four objectives, and its slot `survive`
    holds `by_hypervolume`.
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
