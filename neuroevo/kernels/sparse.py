"""The forward pass over the live links alone, on one wide tile of rows at a time.

`networks/links.py` describes the arrays of the `Wiring`.
"""

from typing import TypeAlias

import numpy as np

from neuroevo.base.types import Floats, Indices
from neuroevo.kernels.activations import AT_ZERO, activate
from neuroevo.kernels.lazy import kernel
from neuroevo.kernels.simd import (
    WIDE_LANES,
    filled,
    fma,
    inlined,
    load_wide,
    new_vectors,
    store,
    uncounted,
)

#: The sources, starts, activations and remembered units of a network's `Links`.
Wiring: TypeAlias = tuple[Indices, Indices, Indices, Indices]


@inlined
def new_values(starts: Indices, weights: Floats) -> Floats:
    """Allocate a wide vector for each unit, and after those the bias's vector of ones."""
    values: Floats = new_vectors(len(starts), WIDE_LANES, weights.dtype)
    store(values, len(starts) - 1, filled(load_wide(values, 0), 1.0))
    return values


@uncounted
def propagate_links(
    weights: Floats, wiring: Wiring, inputs: Floats, index: int, values: Floats, outputs: int
) -> None:
    """Fill `values` from `inputs[index]`, the first units. Those from `outputs` on stay sums."""
    (sources, starts, activations, _), known = wiring, inputs.shape[1]
    for unit in range(known):
        store(values, unit, load_wide(inputs, index * known + unit))
    zero = filled(load_wide(values, 0), 0.0)
    for unit in range(known, len(starts) - 1):
        sums = zero
        for gene in range(starts[unit], starts[unit + 1]):
            sums = fma(weights[gene], load_wide(values, sources[np.uintp(gene)]), sums)
        if unit < outputs and starts[unit] < starts[unit + 1]:
            sums = activate(activations[unit], sums)
        elif unit < outputs:
            sums = zero + AT_ZERO[activations[unit]]
        store(values, unit, sums)


@kernel
def frozen_values(weights: Floats, wiring: Wiring, inputs: Floats, count: int) -> Floats:
    """Compute the values of the first `count` units, (tiles, count, lanes)."""
    sources, starts, activations, remembered = wiring
    head = sources, starts[: count + 1], activations, remembered
    values = new_values(starts, weights)
    frozen = np.empty((len(inputs), count, WIDE_LANES), dtype=weights.dtype)
    for index in range(len(inputs)):
        propagate_links(weights, head, inputs, index, values, count)
        for unit in range(count):
            store(frozen, index * count + unit, load_wide(values, unit))
    return frozen
