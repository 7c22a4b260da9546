"""What every problem provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from neuroevo._network.network import Network
from neuroevo._options import Configurable
from neuroevo._partitions import check_block
from neuroevo._problems.derivatives import Derivatives
from neuroevo._types import Floats, Indices
from neuroevo.checks import InputError

Scorer: TypeAlias = Callable[[Floats], Floats]

NO_GRADIENT = "Use an optimizer such as 'pso', alone or as the trainer of 'enzo' or 'mbp'."


class Problem(Configurable, ABC):
    """Turns networks into losses. Lower is better.

    A subclass writes `block_scorer`. One whose losses come from chance, such as minibatches or
    episodes, also sets `noisy` and writes `sample`.
    """

    #: Rows of data that one evaluation reads.
    rows: int = 0
    #: Whether each generation is scored on a `sample` of its own.
    noisy: bool = False
    #: The evaluations, each on a `final_sample`, whose mean is a noisy problem's reported loss.
    final_evaluations: int = 10

    def prepare(self, network: Network) -> Network:
        """The network with its output function chosen, or an InputError if it does not fit."""
        return network.replace(output="identity") if network.output is None else network

    def sample(self, rng: Generator) -> "Problem":
        """The problem that all of one generation is scored on, with its chances drawn."""
        return self

    def final_sample(self, rng: Generator) -> "Problem":
        """The same for the reported loss."""
        return self.sample(rng)

    @abstractmethod
    def block_scorer(self, network: Network, block: Indices) -> Scorer:
        """What `scorer` returns, for a prepared network and a checked block.

        A NaN that it gives counts as infinite. To count other work, it may add to a `Counter`
        that it has as the attribute `work`.
        """

    def scorer(self, network: Network, block: ArrayLike) -> Scorer:
        """A function from values for `block`, (population, genes), to losses, (population,).

        All other genes keep the network's values. The function owns whatever it caches of them,
        and a network never changes, so nothing goes stale.
        """
        indices = check_block(network, block)
        if not network.mask[indices].all():
            raise InputError("The block holds masked genes, which must stay 0. Leave them out.")
        score = self.block_scorer(self.prepare(network), indices)

        def checked(genes: Floats) -> Floats:
            genes = np.asarray(genes)
            if genes.ndim != 2 or genes.shape[1] != len(indices):
                raise InputError(
                    f"A population for this block must have shape (population, {len(indices)}), "
                    f"not {genes.shape}."
                )
            losses: Floats = np.fmin(score(genes), np.inf)
            if losses.shape != genes.shape[:1]:
                raise InputError(
                    f"{self!r} must give {len(genes)} losses, not an array of shape {losses.shape}."
                )
            return losses

        checked.work = getattr(score, "work", None)  # type: ignore[attr-defined]
        return checked

    def evaluate(self, network: Network) -> float:
        """The loss of one network."""
        block = np.flatnonzero(network.mask)
        return float(self.scorer(network, block)(network.weights[None, block])[0])

    def derivatives(self, network: Network) -> Derivatives:
        """Gradients and curvature for the network's live genes, or an InputError if none exist."""
        raise InputError(f"{self!r} has no derivatives. {NO_GRADIENT}")

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"
