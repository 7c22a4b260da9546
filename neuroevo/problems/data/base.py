"""What tables and sequences share: their options, and the choice of a scorer."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from neuroevo import checks
from neuroevo.base.types import Floats, Indices
from neuroevo.networks.evolvable import Evolvable
from neuroevo.networks.network import Network
from neuroevo.networks.seeds import Seeds
from neuroevo.networks.tensors import TensorNetwork
from neuroevo.problems.base import Problem, is_built_in, is_scored_as, prepared_together
from neuroevo.problems.data.reference import plain_layered_scorer, plain_scorer
from neuroevo.problems.data.table import Loss, ScoringTable
from neuroevo.problems.data.tensors import needs_plain_calls, seed_losses, tensor_scorer
from neuroevo.problems.scores import LossFunction, Scores


class DataProblem(Problem, ABC):
    """A problem that compares a network's outputs with known answers."""

    loss: Loss
    final_evaluations = 1
    final_is_exact = True
    _precision: type = np.float32
    _is_plain = False  # True in the copy that `measures_of` scores on.

    def __init__(self, batch_size: int | None, n_jobs: int, compiled: bool) -> None:
        if batch_size is not None:
            batch_size = checks.integer("batch_size", batch_size, at_least=1)
        self.batch_size, self.n_jobs = batch_size, checks.jobs("n_jobs", n_jobs)
        self.compiled = checks.flag("compiled", compiled)

    @abstractmethod
    def scoring_table(self, network: Evolvable) -> ScoringTable:
        """Return the data as the scorers of this prepared network read it.

        :meta private:
        """

    @property
    def precision(self) -> type:
        """The type that a search computes in: `numpy.float32`, or else `numpy.float64`.

        It is float64 with `compiled=False`, and for data whose differences float32 would lose.
        """
        return self._precision if self.compiled else np.float64

    def final_sample(self, rng: Generator) -> Self:
        return self

    def thread_count(self) -> int:
        return self.n_jobs

    def runs_users_code(self, network: Evolvable) -> bool:
        return callable(self.loss) or not (network.is_plain_data() and is_built_in(self))

    def measures_of(self, network: Evolvable) -> dict[str, float]:
        """Measure one network on all the data, in plain float64 NumPy."""
        # This goes through `block_scorer`, to which a subclass may have added a penalty.
        plain: DataProblem = copy.copy(self)
        plain.compiled, plain._is_plain = False, True
        return Problem.measures_of(plain, network)

    def block_scorer(self, network: Any, block: Indices) -> LossFunction:
        table = self.scoring_table(network)
        steps = table.steps if network.carries_memory() else None
        if isinstance(network, TensorNetwork) and not steps:
            return tensor_scorer(table, network, block, self._is_plain)
        if isinstance(network, Network) and not self._is_plain:
            if not table.has_kernel_for(network):
                return plain_layered_scorer(table, network, block)
            from neuroevo.problems.data.layered import LayeredScorer

            return LayeredScorer(table, network, block)

        sums_of = steps.sums if steps else lambda other: other.sums_for_rows(table.inputs)
        plain = plain_scorer(table, network, block, sums_of)
        if not table.has_kernel_for(network):
            return plain
        from neuroevo.kernels.graphs import graph_losses

        links, tiles = network.link_list(), table.tiles(wide=True, along_steps=bool(steps))
        lists, places = links.as_lists(), links.places(block)
        names = network.output, str(self.loss)

        def score(genes: Floats) -> Floats:
            losses = graph_losses(lists, places, genes, tiles, *names, self.n_jobs)
            if (doubtful := np.isnan(losses)).any():
                losses[doubtful] = plain(genes[doubtful])
            return losses

        return score

    def network_scores(self, networks: Sequence[Any]) -> Scores:
        if not is_scored_as(DataProblem, self):
            return super().network_scores(networks)
        if isinstance(networks, Seeds) and isinstance(networks.like, TensorNetwork):
            return Scores(self._module_losses(networks))
        if all(isinstance(x, TensorNetwork) for x in networks):
            unvaried = (Seeds(x, block=[], sigmas=[], seeds=[0], signs=[0]) for x in networks)
            return Scores(np.array([self._module_losses(x)[0] for x in unvaried]))
        graphs = prepared_together(networks, self)
        if not (graphs and (table := self.scoring_table(graphs.like)).has_kernel_for(graphs.like)):
            return super().network_scores(networks)
        from neuroevo.kernels.graphs import graph_losses

        tiles = table.tiles(wide=True, along_steps=True)
        no_genes = np.empty(0, np.intp), np.empty((len(graphs), 0))
        names = str(graphs.like.output), str(self.loss)
        losses = graph_losses(graphs.link_lists, *no_genes, tiles, *names, self.n_jobs)
        for doubtful in np.isnan(losses).nonzero()[0].tolist():
            losses[doubtful] = self.evaluate(graphs[doubtful])
        return Scores(losses)

    def _module_losses(self, seeds: Seeds) -> Floats:
        """Score a module's variations in batches, unless each needs an ordinary call."""
        table = self.scoring_table(seeds.like)
        has_steps = table.steps and seeds.like.carries_memory()
        if not (self._is_plain or has_steps or needs_plain_calls(table)):
            return seed_losses(table, seeds)
        no_block, no_genes = np.empty(0, np.intp), np.empty((1, 0))
        return np.array([self.block_scorer(x, no_block)(no_genes)[0] for x in seeds])

    def __getstate__(self) -> dict[str, Any]:
        """Copies and pickles leave behind the cached tiles, and where a minibatch came from."""
        state = {**vars(self), "_tiles": {}}
        state.pop("_draw", None)
        return state
