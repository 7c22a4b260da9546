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
    """The gradient and curvature of one topology's summed error, by its live genes.

    The summed error is half the sum of squared errors, or the sum of log losses. The literature
    sizes weight decay for such sums, and not for means. A strategy gets this object from
    `Run.derivatives`, which also charges its calls to the budget. Only a problem constructs one.

    Args:
        network: The network whose mask says which genes are live.
        scale: The summed error divided by the problem's loss. It is kept as an attribute.
        differentiate: The problem's routine that computes the loss and its derivatives.

    Attributes:
        block: The indices of the live genes in the genome, (live,).
    """

    def __init__(self, network: Network, scale: float, differentiate: Differentiator) -> None:
        self.block = np.flatnonzero(network.mask)
        self.scale = float(scale)
        self.charge: Callable[..., None] = lambda evaluations, **counts: None
        self._differentiate = differentiate

    def loss(self, genes: Floats) -> float:
        """Return the problem's loss. This costs one evaluation.

        Args:
            genes: The values of the live genes, (live,).
        """
        self.charge(1)
        return self._at(genes, LOSS)[0]

    def gradient(self, genes: Floats) -> tuple[float, Floats]:
        """Compute the loss and the gradient. This costs one evaluation.

        Args:
            genes: The values of the live genes, (live,).

        Returns:
            The problem's loss, and the gradient of the summed error, (live,).
        """
        self.charge(1, gradients=1)
        loss, gradient, _ = self._at(genes, GRADIENT)
        gradient *= self.scale
        return loss, gradient

    def curvature(self, genes: Floats, *, diagonal: bool = False) -> tuple[Floats, Floats]:
        """Compute the gradient and the Gauss-Newton matrix J'J of the summed error.

        This costs no evaluation, and is counted under "curvatures" in `result.counts`.

        Args:
            genes: The values of the live genes, (live,).
            diagonal: Whether to compute only the diagonal of the matrix. The full matrix is refused
                above 4,000 live genes.

        Returns:
            The gradient, (live,), and either the matrix, (live, live), or its diagonal, (live,).
        """
        if not diagonal:
            self.check_matrix_size()
        self.charge(0, curvatures=1)
        _, gradient, matrix = self._at(genes, DIAGONAL if diagonal else MATRIX)
        return self.scale * gradient, self.scale * (matrix[0] if diagonal else matrix)

    def check_matrix_size(self) -> None:
        """Raise an `InputError` if the full curvature matrix would take too long to solve."""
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
