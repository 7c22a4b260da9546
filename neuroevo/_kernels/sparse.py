"""The forward pass over the live links alone, on one wide tile of rows at a time.

The live genes form a list, in the genome's order. `sources` has the unit that each reads, and
`starts` where each unit's genes begin. A bias reads an extra last unit, which is always 1.
"""

import numpy as np

from neuroevo._kernels.elementary import LOGISTIC, activate
from neuroevo._kernels.lazy import kernel
from neuroevo._kernels.simd import WIDE_LANES, filled, fma, inlined, load_wide, new_vectors, store
from neuroevo._network.network import Network
from neuroevo._types import Floats, Indices


def links_of(network: Network) -> tuple[Indices, Indices]:
    """`sources`, (live genes,), and `starts`, (units + 1,)."""
    units = sum(network.sizes)
    sources = network.sources[network.mask] % (units + 1)
    return sources, np.searchsorted(network.targets[network.mask], np.arange(units + 1))


@inlined
def new_values(starts: Indices) -> Floats:
    values: Floats = new_vectors(len(starts), WIDE_LANES)
    store(values, len(starts) - 1, filled(load_wide(values, 0), 1.0))
    return values


@inlined
def propagate_links(
    weights: Floats,
    sources: Indices,
    starts: Indices,
    hidden: int,
    inputs: Floats,
    index: int,
    values: Floats,
    outputs: int,
) -> None:
    """Fill `values` from `inputs[index]`, the first units. Those from `outputs` on stay sums."""
    known = inputs.shape[1]
    for unit in range(known):
        store(values, unit, load_wide(inputs, index * known + unit))
    zero = filled(load_wide(values, 0), 0.0)
    for unit in range(known, len(starts) - 1):
        sums = zero
        for gene in range(starts[unit], starts[unit + 1]):
            sums = fma(weights[gene], load_wide(values, sources[np.uintp(gene)]), sums)
        if unit < outputs and starts[unit] < starts[unit + 1]:
            sums = activate(hidden, sums)
        elif unit < outputs and hidden == LOGISTIC:
            sums = zero + 0.5
        store(values, unit, sums)


@kernel
def frozen_values(
    weights: Floats, sources: Indices, starts: Indices, hidden: int, inputs: Floats, count: int
) -> Floats:
    """The values of the first `count` units, (tiles, count, lanes)."""
    values = new_values(starts)
    frozen = np.empty((len(inputs), count, WIDE_LANES), dtype=np.float32)
    for index in range(len(inputs)):
        propagate_links(weights, sources, starts[: count + 1], hidden, inputs, index, values, count)
        for unit in range(count):
            store(frozen, index * count + unit, load_wide(values, unit))
    return frozen
