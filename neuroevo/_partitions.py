"""Partitions: which genes move together."""

from collections.abc import Callable, Iterable
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from neuroevo._network.network import Network
from neuroevo._types import Indices
from neuroevo.checks import InputError

Partition: TypeAlias = Callable[[Network], Iterable[ArrayLike]]


def whole(network: Network) -> list[Indices]:
    """One block of every live gene."""
    return [np.flatnonzero(network.mask)]


def by_layer(network: Network) -> list[Indices]:
    """One block for each layer, of its live incoming weights and biases, from input to output.

    >>> by_layer(Network([1, 2, 1]))
    [array([0, 1, 2, 3]), array([4, 5, 6])]
    """
    return [
        layer.genes.start + np.flatnonzero(network.mask[layer.genes]) for layer in network.layers
    ]


def blocks_of(network: Network, partition: Partition) -> list[Indices]:
    """The partition's blocks without masked genes or empty blocks, each live gene in just one."""
    blocks = [check_block(network, block) for block in partition(network)]
    blocks = [live for block in blocks if len(live := block[network.mask[block]])]
    if not network.mask.any():
        raise InputError("The network's mask leaves no gene to optimize.")
    uses = np.bincount(np.concatenate([np.empty(0, np.intp), *blocks]), minlength=network.n_genes)
    for fault, genes in (("misses", network.mask & (uses == 0)), ("repeats", uses > 1)):
        if genes.any():
            raise InputError(
                f"The partition {fault} {genes.sum()} of the network's genes, first gene "
                f"{genes.argmax()}. Every live gene, biases included, must be in exactly one block."
            )
    return blocks


def check_block(network: Network, block: ArrayLike) -> Indices:
    indices = np.asarray(block)
    if indices.ndim != 1 or (indices.size and indices.dtype.kind not in "iu"):
        raise InputError(f"A block must be a list of gene indices, not {block!r}.")
    if indices.size and not 0 <= indices.min() <= indices.max() < network.n_genes:
        raise InputError(
            f"A block has indices from {indices.min()} to {indices.max()}, but the network's "
            f"genes run from 0 to {network.n_genes - 1}."
        )
    return indices.astype(np.intp)
