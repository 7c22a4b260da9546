"""The derivatives of a loss, for gradient trainers and pruning criteria."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from neuroevo.base.types import Floats
from neuroevo.checks import InputError
from neuroevo.kernels.differentiator import DIAGONAL, GRADIENT, LOSS, MATRIX, Differentiator
from neuroevo.networks.network import Network

MAX_CURVATURE_GENES = 4_000


class Derivatives:
    """The summed error of one topology, as a function of its live genes.

    The summed error is half the sum of squared errors, or the sum of log losses. Weight decay in
    the literature is sized for such sums, not for means.

    Attributes:
        block: The live genes' places in the genome. Every `genes` below is (len(block),).
        scale: The summed error divided by the problem's loss.
    """

    def __init__(self, network: Network, scale: float, differentiate: Differentiator) -> None:
        self.block = np.flatnonzero(network.mask)
        self.scale = float(scale)
        self.charge: Callable[..., None] = lambda evaluations, **counts: None
        self._differentiate = differentiate

    def loss(self, genes: Floats) -> float:
        """Return the problem's loss, for one evaluation."""
        self.charge(1)
        return self._at(genes, LOSS)[0]

    def gradient(self, genes: Floats) -> tuple[float, Floats]:
        """Return the problem's loss and the summed error's gradient, for one evaluation."""
        self.charge(1, gradients=1)
        loss, gradient, _ = self._at(genes, GRADIENT)
        gradient *= self.scale
        return loss, gradient

    def curvature(self, genes: Floats, *, diagonal: bool = False) -> tuple[Floats, Floats]:
        """Return the summed error's gradient, and its Gauss-Newton matrix J'J or the diagonal."""
        if not diagonal:
            self.check_matrix_size()
        self.charge(0, curvatures=1)
        _, gradient, matrix = self._at(genes, DIAGONAL if diagonal else MATRIX)
        return self.scale * gradient, self.scale * (matrix[0] if diagonal else matrix)

    def check_matrix_size(self) -> None:
        """Refuse a network whose full curvature matrix would take too long to solve."""
        if (genes := len(self.block)) > MAX_CURVATURE_GENES:
            raise InputError(
                f"This method solves a {genes:,} x {genes:,} curvature matrix "
                f"({8 * genes**2 / 1e6:,.0f} MB) at every step; the limit is "
                f"{MAX_CURVATURE_GENES:,} live genes. Use 'rprop', 'mbp', 'obd' or 'enzo', which "
                "need no matrix, or a smaller network."
            )

    def _at(self, genes: Floats, order: int) -> tuple[float, Floats, Floats]:
        genes = np.ascontiguousarray(genes, dtype=np.float64)
        if genes.shape != self.block.shape:
            raise InputError(f"genes must have shape {self.block.shape}, not {genes.shape}.")
        loss, gradient, curvature = self._differentiate(genes, order)
        return math.inf if math.isnan(loss) else loss, gradient, curvature
