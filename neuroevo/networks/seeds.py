"""Candidates that are seeds: variations of one network, which take no memory until used."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from neuroevo.base.tags import stored
from neuroevo.base.types import Floats
from neuroevo.checks import InputError
from neuroevo.networks.evolvable import Evolvable
from neuroevo.networks.parts import whole_numbers
from neuroevo.networks.perturbation import Perturbation


@stored("Seeds")
class Seeds(Sequence[Any]):
    """A sequence of networks that each differ from one network by the noise of a seed.

    A matrix gets noise of low rank, and a vector gets ordinary noise. On data, a PyTorch module
    scores the candidates in batches, and no candidate's weights are ever written out.

    Args:
        like: The network that the candidates vary.
        block: The tensors that vary, as indices into `like.gene_shapes()`, (block,).
        sigmas: The standard deviation of a gene's noise in each of those tensors, (block,).
        seeds: Each candidate's seed, (candidates,).
        signs: The factor on each candidate's noise, (candidates,). A mirrored pair has one seed
            with 1 and -1, and 0 gives `like` itself.
        rank: The rank of a matrix's variation.

    >>> from neuroevo import Network
    >>> zeros = Network([3, 3], init="zeros").initialized()
    >>> plus, minus = Seeds(zeros, [0], [0.1], seeds=[7, 7], signs=[1, -1])
    >>> int(np.linalg.matrix_rank(plus.matrices()[0], 1e-6)), any(plus.weights + minus.weights)
    (1, False)
    """

    def __init__(
        self,
        like: Evolvable,
        block: ArrayLike,
        sigmas: ArrayLike,
        seeds: ArrayLike,
        signs: ArrayLike,
        rank: int = 1,
    ) -> None:
        block, seeds = whole_numbers("block", block), whole_numbers("seeds", seeds)
        sigmas, signs = np.array(sigmas, float), np.array(signs, float)
        if (sigmas.shape, signs.shape) != (block.shape, seeds.shape):
            raise InputError("Seeds needs a sigma for each tensor, and a sign for each seed.")
        self.like, self.perturbation = like, Perturbation(block, sigmas, seeds, signs, rank)

    def with_like(self, like: Evolvable) -> Seeds:
        """Return the same variations of another network.

        :meta private:
        """
        return Seeds(like, *self.perturbation)

    def step(
        self, amounts: ArrayLike, anchor: Evolvable | None = None, pull: float = 0.0
    ) -> Callable[[], Any]:
        """Prepare a step from `like` along a weighted sum of the candidates' variations.

        Args:
            amounts: The factor on each candidate's variation, (candidates,).
            anchor: A network towards which the block's genes move before the step. With None they
                stay.
            pull: The share of the way to `anchor` that they move.

        Returns:
            A function that makes the new network. Call it once. If nothing refers to `like` by
                then, a module's step reuses the memory of `like`.
        """
        scaled = self.perturbation._replace(signs=self.perturbation.signs * np.asarray(amounts))
        return self.like.perturbing(scaled, self.like if anchor is None else anchor, pull)

    def distances(self) -> Floats:
        """Return the length of each candidate's variation, (candidates,)."""
        squares, shapes = np.zeros(len(self)), self.like.gene_shapes()
        for k in range(len(self)):
            for a, b in self[k : k + 1].perturbation.factors(shapes):
                squares[k] += np.sum(a * a if b is None else (a @ a.mT) * (b @ b.mT))
        return np.sqrt(squares)

    def __len__(self) -> int:
        return len(self.perturbation.seeds)

    def __getitem__(self, index: Any) -> Any:
        block, sigmas, seeds, signs, rank = self.perturbation
        if isinstance(index, slice):
            return Seeds(self.like, block, sigmas, seeds[index], signs[index], rank)
        chosen = Seeds(self.like, block, sigmas, [seeds[index]], [signs[index]], rank)
        return chosen.step([1.0])() if signs[index] else self.like

    def __eq__(self, other: Any) -> bool:
        is_as_long = isinstance(other, Sequence) and len(self) == len(other)
        return is_as_long and all(x == other[k] for k, x in enumerate(self))

    def __repr__(self) -> str:
        return f"<{len(self)} variations of {self.like!r}>"
