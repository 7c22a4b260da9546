"""`Variations`: estimates of a gradient from varied units, for strategies without derivatives."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.random import Generator

from neuroevo.base.types import Floats, Indices, Mask
from neuroevo.checks import InputError
from neuroevo.networks.network import Network

NOT_BY_ROW = "Use a strategy that needs only the whole loss, such as 'openai-es' or 'sep-cma-es'."

#: From a genome, rows, noise and sigmas to each gene's credit, summed over the rows and the pairs.
Crediting: TypeAlias = Callable[[Floats, Indices, Floats, Floats], Floats]


class Variations:
    """Estimates the gradient of a loss by varying each layer's sums separately for every row.

    It serves one topology, and needs a loss that is a sum over rows of data. A strategy gets one
    from `Run.variations`, and only a problem constructs one.

    Args:
        network: The network that gives the layer sizes and the mask.
        shares: Each row's share of the total sample weight, (rows,).
        precision: The NumPy float type of the genome, the noise and the sigmas that `slopes` takes.
        stepped: The value of `is_stepped`.
        credit: A function with the arguments of `slopes`. It returns each gene's slope as a sum
            over the rows and the pairs, (genes,).

    Attributes:
        n_units: The number of units that are varied, which is all but the inputs.
        is_stepped: For each layer, whether the loss depends on its sums in steps, so that only a
            large variation changes anything, (layers,).
    """

    def __init__(
        self, network: Network, shares: Floats, precision: type, stepped: Mask, credit: Crediting
    ) -> None:
        self.precision, self.n_units, self.is_stepped = precision, sum(network.sizes[1:]), stepped
        self.charge: Callable[..., None] = lambda evaluations, **counts: None
        self._credit, self._ends = credit, np.cumsum(shares)
        self._masked, self._n_genes = np.flatnonzero(~network.mask), network.n_genes

    def draw_rows(self, count: int, rng: Generator) -> Indices:
        """Draw a minibatch, and return the indices of its rows in a random order, (count,).

        Each row appears as often as its sample weight asks, give or take one.

        Args:
            count: The number of rows in the minibatch.
            rng: The generator to draw from.
        """
        marks = (np.arange(count) + rng.random()) * (self._ends[-1] / count)
        return rng.permutation(self._ends.searchsorted(marks).clip(max=len(self._ends) - 1))

    def slopes(self, genome: Floats, rows: Indices, noise: Floats, sigmas: Floats) -> Floats:
        """Estimate the gradient of a minibatch's mean loss.

        For each layer and each pair, the rest of the network runs twice: from the layer's sums plus
        sigma times the noise, and from the sums minus that. This costs two evaluations, each of
        which reads the minibatch.

        Args:
            genome: All the genes, (genes,).
            rows: The indices of the minibatch's rows, from `draw_rows`.
            noise: Random numbers with mean 0 and variance 1, (pairs, n_units, rows).
            sigmas: The size of each layer's variation, (layers,).

        Returns:
            The slope by each gene, (genes,). A masked gene gets 0.
        """
        shapes = genome.shape, noise.shape[1:], sigmas.shape
        if shapes != ((self._n_genes,), (self.n_units, len(rows)), self.is_stepped.shape):
            raise InputError(
                f"slopes takes {self._n_genes} genes, noise of shape (pairs, {self.n_units}, rows) "
                f"and {len(self.is_stepped)} sigmas; not {genome.shape}, {noise.shape} for "
                f"{len(rows)} rows, and {sigmas.shape}."
            )
        evaluations = 2 * len(noise) * len(sigmas)
        self.charge(evaluations, rows=evaluations * len(rows))
        slopes = self._credit(genome, rows, noise, sigmas)
        slopes *= 1 / (len(noise) * len(rows))
        if len(self._masked):
            slopes[self._masked] = 0.0
        return slopes
