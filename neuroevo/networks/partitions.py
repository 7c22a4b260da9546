"""Partitions: which genes move together."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike

from neuroevo import checks
from neuroevo.base.options import check_options, imported
from neuroevo.base.types import Indices
from neuroevo.checks import InputError
from neuroevo.networks.evolvable import Evolvable
from neuroevo.networks.parts import whole_numbers
from neuroevo.networks.tensors import TensorNetwork

#: A function that takes a network and returns its blocks, each an array of gene indices.
Partition: TypeAlias = Callable[[Any], Iterable[ArrayLike]]
#: A partition, its name such as "by_layer", or a dict of options with a "kind".
PartitionLike: TypeAlias = Partition | str | Mapping[str, Any]


def whole(network: Evolvable) -> list[Indices]:
    """Return one block that holds every live gene.

    Args:
        network: The network whose genes are listed.
    """
    return [np.flatnonzero(network.mask)]


def by_layer(network: Evolvable) -> list[Indices]:
    """Return a block for each layer, from input to output: its live weights and biases.

    Args:
        network: The network whose genes are divided. A kind of your own needs `genes_by_layer`.

    >>> from neuroevo import Network
    >>> by_layer(Network([1, 2, 1]))
    [array([0, 1, 2, 3]), array([4, 5, 6])]
    """
    return network.genes_by_layer()


def by_block(network: Evolvable) -> list[Indices]:
    """Return a block for each repeated block of a PyTorch module, such as a transformer's.

    Each layer outside the repeated blocks is a block too. Any other network is therefore cut as by
    `by_layer`.

    Args:
        network: The network whose genes are divided.
    """
    return network.genes_by_block()


def by_neuron(network: Evolvable) -> list[Indices]:
    """Return a block for each unit, which holds its live incoming weights and its bias.

    Args:
        network: The network whose genes are divided. A kind of your own needs `genes_by_unit`.

    >>> from neuroevo import Network
    >>> by_neuron(Network([1, 2, 1]))
    [array([0, 1]), array([2, 3]), array([4, 5, 6])]
    """
    return network.genes_by_unit()


def by_gene(network: Evolvable) -> list[Indices]:
    """Return a block for each live gene, for a search along one coordinate at a time.

    Args:
        network: The network whose genes are divided.
    """
    return list(np.flatnonzero(network.mask)[:, None])


def random_blocks(size: int = 32, seed: int = 0) -> Partition:
    """Return a partition that shuffles the live genes into blocks of nearly equal size.

    Args:
        size: The greatest number of genes in a block.
        seed: The seed of the shuffle. The run's seed plays no part in it.

    >>> from neuroevo import Network
    >>> [len(block) for block in random_blocks(3)(Network([1, 2, 1]))]
    [3, 2, 2]
    """
    size, seed = checks.integer("size", size, at_least=1), checks.integer("seed", seed, at_least=0)
    return functools.partial(_shuffled, size=size, seed=seed)


def _shuffled(network: Evolvable, size: int, seed: int) -> list[Indices]:
    live = np.random.default_rng(seed).permutation(np.flatnonzero(network.mask))
    return [np.sort(block) for block in np.array_split(live, max(1, -(-len(live) // size)))]


def as_partition(spec: PartitionLike) -> Partition:
    """Return the partition that a name or a table stands for.

    A partition is a function that takes a network and returns blocks of gene indices.

    Args:
        spec: Such a function, a built-in name such as "by_layer", or "my_module:my_function". It
            may also be a table with a "kind" and options, as in
            `{"kind": "random_blocks", "size": 8}`.
    """
    if callable(spec):
        return random_blocks() if spec is random_blocks else spec  # type: ignore[comparison-overlap]
    options = dict(spec) if isinstance(spec, Mapping) else {"kind": spec}
    kind = str(options.pop("kind", None))
    built_in = whole, by_layer, by_block, by_neuron, by_gene, random_blocks
    known: dict[str, Any] = {f.__name__: f for f in built_in}
    if ":" in kind:
        function = imported("partition", kind)
    else:
        function = known[checks.choice("partition", kind.replace("-", "_"), known)]
    if function is random_blocks:
        check_options(random_blocks, options)
        return random_blocks(**options)
    try:
        checks.signature(function).bind(None, **options)
    except TypeError as error:
        raise InputError(f"The partition {kind!r} does not fit its options: {error}.") from None
    return cast(Partition, functools.partial(function, **options) if options else function)


def blocks_of(network: Evolvable, partition: Partition) -> list[Indices]:
    """Apply a partition to a network, and check the result.

    Args:
        network: The network whose genes are divided.
        partition: A function such as `by_layer`. It must put each live gene in exactly one block.

    Returns:
        An array of gene indices for each block, without masked genes or empty blocks.
    """
    given = partition(network)
    if not isinstance(given, Iterable):
        raise InputError(f"A partition must return blocks of gene indices, not {given!r}.")
    blocks = [check_block(network, block) for block in given]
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


def tensor_blocks(network: Evolvable, partition: Partition) -> list[Indices]:
    """Apply a partition to a network, and give its blocks as whole tensors, as `Seeds` needs them.

    For a PyTorch module, `whole`, `by_layer` and `by_block` do this without listing single genes,
    which would take much memory.

    Args:
        network: The network whose genes are divided.
        partition: A function such as `by_layer`. One that cuts through a tensor is refused.

    Returns:
        An array for each block, of indices into `network.gene_shapes()`.

    >>> from neuroevo import Network
    >>> tensor_blocks(Network([1, 2, 1]), by_layer)
    [array([0]), array([1])]
    """
    if (blocks := _module_blocks(network, partition)) is not None:
        return blocks
    if not (partition is by_neuron and isinstance(network, TensorNetwork)):
        ends = np.cumsum([math.prod(shape) for shape in network.gene_shapes()])
        blocks = [np.unique(ends.searchsorted(x, "right")) for x in blocks_of(network, partition)]
        if np.bincount(np.concatenate(blocks)).max() == 1:
            return blocks
    raise InputError(
        "This partition cuts through a matrix of weights, but low-rank variations move each "
        "matrix as a whole. Use by_layer or by_block on a Network or a module, or else an "
        "optimizer such as 'openai-es'."
    )


def _module_blocks(network: Evolvable, partition: Partition) -> list[Indices] | None:
    if not (isinstance(network, TensorNetwork) and partition in (whole, by_layer, by_block)):
        return None
    if partition is whole:
        return [np.arange(len(network.gene_shapes()))]
    return network.tensor_groups(joins_repeats=partition is by_block)


def check_rows_fit(network: Evolvable, partition: Partition, population: int) -> None:
    """Refuse a module whose blocks are too large for a population array, before one is made."""
    for block in _module_blocks(network, partition) or ():
        genes = sum(math.prod(network.gene_shapes()[k]) for k in block)
        if population * genes > (limit := checks.MAX_POPULATION_VALUES):
            raise InputError(
                f"This optimizer holds all genes of each candidate, which for a block of {genes:,} "
                f"is over the limit of {limit:,} values. Use 'low-rank-es', which holds "
                "none; or choose a small part to evolve, with TorchNetwork(module, only=...)."
            )


def check_block(network: Evolvable, block: ArrayLike) -> Indices:
    """Return a block as an array of gene indices, or refuse it."""
    indices = whole_numbers("A block", block, "gene indices")
    if indices.size and not 0 <= indices.min() <= indices.max() < network.n_genes:
        raise InputError(
            f"A block has indices from {indices.min()} to {indices.max()}, but the network's "
            f"genes run from 0 to {network.n_genes - 1}."
        )
    return indices
