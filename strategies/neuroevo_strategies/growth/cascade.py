"""Cascade correlation (Fahlman and Lebiere), with Rprop in place of Quickprop."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from neuroevo import Floats, InputError, Network, Run, checks
from neuroevo.storage import stored
from neuroevo_strategies.growth.base import Grower, Patience
from neuroevo_strategies.topology.base import needs_rows
from neuroevo_strategies.topology.docstrings import with_inherited_entries
from neuroevo_strategies.topology.search import Search, Trained, option
from neuroevo_strategies.topology.surgery import with_new_unit
from neuroevo_strategies.trainers.rprop import rprop_move

__all__ = ["CascadeCorrelation"]

_CANDIDATE_EPOCHS = 200


@with_inherited_entries
@stored("CascadeCorrelation", options="all")
@dataclass(kw_only=True, eq=False, repr=False)
class CascadeCorrelation(Grower):
    """Add units one at a time, each trained to correlate with the error that is left, then frozen.

    This is the method of Fahlman and Lebiere (1990), with Rprop in place of Quickprop. Each new
    unit is a layer of width one that reads the inputs and all earlier units. Only the output
    weights are ever trained on the error. Growth ends when the network meets the error bound.

    The strategy builds its own network, which has shortcuts. It takes only the inputs, the outputs
    and the activations from the given network, whose hidden layers serve only to derive a bound. It
    needs a table, and tanh or logistic units.

    Args:
        pool: The number of candidate units that compete for each place. Each epoch of each
            candidate costs one evaluation.
    """

    pool: int = option(8, checks.integer, at_least=1)

    def start(self, network: Network, run: Run) -> Any:
        if network.activation not in ("tanh", "logistic"):
            raise InputError("Cascade correlation needs tanh or logistic units. Use 'flexnet'.")
        return super().start(network, run)

    def grow(self, network: Network, search: Search) -> Trained:
        problem, outputs = needs_rows(search.run, "Cascade correlation"), network.layers[-1].units
        search.run.charge(1)
        values = problem.prepare(network).unit_values(problem.X)
        residuals = values[:, outputs] - problem.targets(network)
        residuals -= np.average(residuals, axis=0, weights=problem.sample_weight)
        residuals *= problem.sample_weight[:, None]
        genes = self._best_candidate(values[:, : outputs.start], residuals, network, search)
        grown, unit = with_new_unit(network, len(network.layers), own_layer=True)
        grown = grown.with_genes(np.flatnonzero(grown.targets == unit), genes)

        # With all else frozen, the output layer is a network of its own that reads the units.
        # Its weights start shrunken: an output that is saturated and wrong has no gradient.
        last = grown.layers[-1]
        frozen = problem.with_inputs(grown.unit_values(problem.X)[:, last.sources])
        head = grown.replace(
            sizes=[last.fan_in, last.width], weights=grown.weights[last.genes] / 4, mask=None
        )
        trained = self.settle(head, replace(search, run=search.run.on(frozen)))
        return trained._replace(
            network=grown.with_genes(np.r_[last.genes], trained.network.weights)
        )

    def _best_candidate(
        self, sources: Floats, residuals: Floats, network: Network, search: Search
    ) -> Floats:
        """Train the candidates to maximise S, the summed size of their covariances with the errors.

        `sources` is (rows, units) and `residuals` is (rows, outputs). This returns the best
        candidate's weights and bias, (units + 1,).
        """
        # Candidates learn on standardised sources, whatever the data's units.
        mean, deviation = sources.mean(axis=0), sources.std(axis=0)
        deviation[deviation < 1e-12] = np.inf
        inputs = np.column_stack([(sources - mean) / deviation, np.ones(len(sources))])
        # A logistic unit is a tanh unit of half the sum, shifted and scaled, and S ignores shifts.
        gain = 1.0 if network.activation == "tanh" else 0.5
        genes = search.rng.uniform(-1, 1, (self.pool, inputs.shape[1]))
        steps, signs = np.full(genes.size, 0.1), np.zeros(genes.size)
        best, highest, patience = genes[0].copy(), 1e-300, Patience(25, 0.01)
        for epoch in range(_CANDIDATE_EPOCHS):
            search.run.charge(self.pool, gradients=self.pool)
            values = np.tanh(genes @ inputs.T)
            covariances = values @ residuals
            scores = np.abs(covariances).sum(axis=1)
            if scores.max() > highest:
                best, highest = genes[scores.argmax()].copy(), scores.max()
            if patience.is_over(1 / highest, epoch):
                break
            ascent = (np.sign(covariances) @ residuals.T * (1 - values**2)) @ inputs
            rprop_move(genes.reshape(-1), -ascent.ravel(), steps, signs, 0.0, 1.0)
        weights = best[:-1] / deviation
        return np.asarray(np.append(weights, best[-1] - weights @ mean) / gain)
