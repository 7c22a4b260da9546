"""CMA-MAE (Fontaine and Nikolaidis, 2023), with any optimizer as its emitters."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from neuroevo import (
    Archive,
    Evolvable,
    Floats,
    Indices,
    InputError,
    Members,
    Optimizer,
    Run,
    StrategyLike,
    checks,
    make_strategy,
)
from neuroevo.storage import stored
from neuroevo_strategies.diversity.base import Collection, Collector
from neuroevo_strategies.optimizers.population import check_size

_EMITTER = {"kind": "sep-cma-es", "population": 36, "sigma": 0.5}


def annealed(thresholds: Floats, cells: Indices, losses: Floats, rate: float) -> None:
    """Move, in place, each cell's threshold towards the mean of the k losses below it.

    It goes the share 1 - (1 - rate)^k of the way, which is the batch rule of the paper's appendix.
    """
    is_better = losses < thresholds[cells]
    moved, owners, counts = np.unique(cells[is_better], return_inverse=True, return_counts=True)
    means = np.bincount(owners, losses[is_better]) / counts
    thresholds[moved] += (1 - (1 - rate) ** counts) * (means - thresholds[moved])


@stored("CMAMAE.emitter")
@dataclass
class _Emitter:
    """A running optimizer, the live genes of the member it began at, and its idle generations."""

    optimizer: Optimizer
    origin: Floats
    idle: int = 0


@stored("CMAMAE.search")
@dataclass
class _Search:
    """The emitters, the block that they move, and the loss that counts as a gain in each cell."""

    block: Indices
    emitters: list[_Emitter | None]
    thresholds: Floats = field(default_factory=lambda: np.empty(0))


@stored("CMAMAE", options="all")
class CMAMAE(Collector):
    """Fill an archive with emitters, which are optimizers that each seek to improve it most.

    This is CMA-MAE, by Fontaine and Nikolaidis (2023), doi:10.1145/3583131.3590389. Each cell has a
    threshold, which begins at `worst_loss` and moves towards the losses that beat it. An emitter is
    told by how much its candidates beat their cells' thresholds, so it moves on from cells that
    have little left to gain. The topology stays fixed.

    `result.archive` holds the network with the lowest loss ever seen in each cell. The history
    gains the columns "qd_score" and "coverage".

    Args:
        grid: A dict that gives (low, high, cells) for each measure, such as `{"x": (0, 100, 20)}`.
        centroids: A number of cells to spread evenly, or their centres, as for `Archive`. `grid`
            then gives only (low, high). None makes a regular grid.
        worst_loss: The loss of a network that is worth nothing. It should lie well above the losses
            of ordinary networks, or the emitters will explore too little. With None, the first
            generation sets it, as `Archive` describes.
        emitters: The number of emitters.
        optimizer: The optimizer that each emitter runs, or its name. None gives "sep-cma-es" with a
            population of 36 and a sigma of 0.5. The paper uses "cma-es", which is slower and suits
            only small networks.
        population, sigma, bounds: These replace the optimizer's options of the same names, so
            `population` is the number of candidates of one emitter. None keeps the optimizer's own.
        learning_rate: The share of the way that a threshold moves towards a lower loss. With 0 the
            emitters only optimize, and with 1 they mostly explore, as in CMA-ME.
        patience: An emitter restarts at a random member after this many generations in a row in
            which it gains less than half of the emitters' mean gain. It also restarts once all its
            candidates are equally good, which is the only rule in the paper.

    >>> CMAMAE({"x": (0, 100, 20)}, emitters=5, optimizer="pgpe", population=20).optimizer
    PGPE(population=20)
    """

    keeps = "archive"

    def __init__(
        self,
        grid: Mapping[str, Sequence[float]],
        *,
        centroids: int | ArrayLike | None = None,
        worst_loss: float | None = None,
        emitters: int = 15,
        optimizer: StrategyLike | None = None,
        population: int | None = None,
        sigma: float | None = None,
        bounds: Any = None,
        learning_rate: float = 0.03,
        patience: int = 5,
    ) -> None:
        self.grid, self.centroids, self.worst_loss = copy.deepcopy((grid, centroids, worst_loss))
        self.empty()
        self.emitters = checks.integer("emitters", emitters, at_least=1, at_most=10_000)
        given = {"population": population, "sigma": sigma, "bounds": bounds}
        changes = {name: x for name, x in given.items() if x is not None}
        built = make_strategy(_EMITTER if optimizer is None else optimizer, **changes)
        if not isinstance(built, Optimizer) or callable(vars(built).get("ranking")):
            raise InputError(
                f"An emitter must be an optimizer with ask and tell, and no ranking of its own, "
                f"unlike {built!r}. To vary topologies, use MAPElites(variation='neat')."
            )
        self.optimizer = built
        self.learning_rate = checks.share("learning_rate", learning_rate)
        self.patience = checks.integer("patience", patience, at_least=1)

    def empty(self) -> Archive:
        return Archive(self.grid, self.centroids, self.worst_loss)

    def bounded(self) -> Optimizer:
        return self.optimizer

    def children(self, state: Collection, run: Run) -> Sequence[Any]:
        search, live = state.search, np.flatnonzero(state.like.mask)
        if search is None:  # The start network may have been trained, and no emitter proposes it.
            state.earlier = state.earlier or (state.network,)
        if search is None or not np.array_equal(search.block, state.block):
            thresholds = np.empty(0) if search is None else search.thresholds
            search = state.search = _Search(state.block, [None] * self.emitters, thresholds)
        columns, asked, rows = live.searchsorted(state.block), [], []
        for k, emitter in enumerate(search.emitters):
            emitter = search.emitters[k] = emitter or self._restarted(state, live, columns, run)
            optimizer = emitter.optimizer
            optimizer.budget_share, optimizer.on_samples = run.spent_share, run.problem.noisy
            genes, old = optimizer.ask(), optimizer.remembered()
            check_size(self.emitters * len(genes), len(live))
            asked.append((genes, 0 if old is None else len(old)))
            rows.append(np.concatenate([genes, old]) if asked[-1][1] else genes)
        genes = np.concatenate(rows)
        if not np.array_equal(state.block, live):
            origins = np.array([emitter.origin for emitter in search.emitters])
            block, genes = genes, origins.repeat([len(x) for x in rows], axis=0)
            genes[:, columns] = block
        if state.earlier:
            genes = np.concatenate([genes, [network.weights[live] for network in state.earlier]])
        state.cache["asked"] = asked
        return self.gene_rows(state, genes)

    def _restarted(self, state: Collection, live: Indices, columns: Indices, run: Run) -> _Emitter:
        elites = state.extras[self.keeps]
        network: Evolvable = (
            elites[run.rng.integers(len(elites))].network if elites else state.network
        )
        origin, fitted = network.weights[live], self.optimizer.for_block(state.block, network.mask)
        return _Emitter(fitted.start(origin[columns].astype(np.float32), run.rng), origin)

    def learn(self, state: Collection, archive: Archive, new: Members) -> None:
        """Tell each emitter by how much its candidates lie above their cells' thresholds.

        :meta private:
        """
        search = state.search
        cells, excess = archive.cells_of(new), np.full(len(new), np.inf)
        if len(placed := np.flatnonzero(cells >= 0)):
            if not len(search.thresholds):
                search.thresholds = np.full(archive.grid.n_cells, archive.worst_loss)
            excess[placed] = new.losses[placed] - search.thresholds[cells[placed]]
        asked = state.cache.pop("asked")
        ends = np.cumsum([len(genes) + old for genes, old in asked])
        gains = np.add.reduceat(np.maximum(-excess[: ends[-1]], 0), [0, *ends[:-1]])
        for k, (genes, old) in enumerate(asked):
            emitter, last = search.emitters[k], ends[k] - old
            if old:
                emitter.optimizer.rescored(excess[last : ends[k]])
                cells[last : ends[k]] = -1  # They have moved the thresholds already.
            own = excess[last - len(genes) : last]
            emitter.idle = emitter.idle + 1 if gains[k] < gains.mean() / 2 else 0
            if emitter.idle >= self.patience or (len(own) > 1 and own.max() <= own.min() + 1e-12):
                search.emitters[k] = None
            else:
                emitter.optimizer.tell(genes, own)
        if len(placed := np.flatnonzero(cells >= 0)):
            annealed(search.thresholds, cells[placed], new.losses[placed], self.learning_rate)
