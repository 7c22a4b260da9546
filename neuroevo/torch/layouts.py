"""Turning a chunk of candidates, as rows of genes or as seeds, into values of parameters."""

from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from neuroevo.base.types import Indices
from neuroevo.networks.perturbation import Factors
from neuroevo.networks.seeds import Seeds
from neuroevo.torch.genes import Slot
from neuroevo.torch.perturbing import factors_of
from neuroevo.torch.varied import varied_value


class Layout(Protocol):
    """How one kind of candidates changes a module.

    Attributes:
        slots: The numbers of the slots that the candidates change.
        rank: The rank of their variations, or 0 if they are rows of genes.
    """

    slots: list[int]
    rank: int

    def parameters(self, chunk: Any) -> list[Tensor]:
        """Return the tensors in which the candidates differ, each with the candidates first."""

    def among_all(self, own: list[Tensor]) -> list[Tensor]:
        """Return a tensor for every slot, given one candidate's part of the `parameters`."""


class GeneLayout:
    """The layout of genes for one block, (candidates, block). The `values` supply all others."""

    rank = 0

    def __init__(self, slots: list[Slot], values: list[Tensor], block: Indices) -> None:
        ends = np.array([slot.genes.stop for slot in slots])
        counts = np.bincount(ends.searchsorted(block, "right"))
        self.slots: list[int] = np.flatnonzero(counts).tolist() or [0]  # A block may be empty.
        self._values, self._touched = values, [values[k] for k in self.slots]
        genes = np.concatenate([slots[k].indices for k in self.slots])
        self._places = None  # The block's places among those genes, unless it is all of them.
        if not np.array_equal(genes, block):
            self._places = torch.tensor(genes.searchsorted(block), device=values[0].device)

    def parameters(self, chunk: Tensor) -> list[Tensor]:
        if self._places is not None:
            held = torch.cat([x.flatten().to(chunk.dtype) for x in self._touched])
            chunk = held.repeat(len(chunk), 1).index_copy_(1, self._places, chunk)
        pairs = zip(chunk.split([x.numel() for x in self._touched], 1), self._touched, strict=True)
        return [genes.to(x.dtype).contiguous().view(-1, *x.shape) for genes, x in pairs]

    def among_all(self, own: list[Tensor]) -> list[Tensor]:
        changed = dict(zip(self.slots, own, strict=True))
        return [changed.get(k, value) for k, value in enumerate(self._values)]


class SeedLayout:
    """The layout of `Seeds`, in which a matrix's parameters are its two factors."""

    def __init__(self, seeds: Seeds) -> None:
        self._network: Any = seeds.like
        self.slots: list[int] = seeds.perturbation.block.tolist()
        self.rank = seeds.perturbation.rank

    def parameters(self, chunk: Seeds) -> list[Tensor]:
        factors = factors_of(self._network.skeleton, chunk.perturbation)
        return [x for pair in factors for x in pair if x is not None]

    def among_all(self, own: list[Tensor]) -> list[Tensor]:
        values, masters, parts = list(self._network.tensors), self._network.masters, iter(own)
        for k, left in zip(self.slots, parts, strict=True):
            factors = Factors(left, next(parts) if left.ndim == 2 else None)
            values[k] = varied_value(masters[k], values[k], factors)
        return values
