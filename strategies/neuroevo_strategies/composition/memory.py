"""Refusing blocks that are each small enough, but too large together."""

from collections import Counter

import numpy as np

from neuroevo import Evolvable, Indices, InputError, Optimizer

_MAX_BYTES = 8_000_000_000


def check_memory(optimizer: Optimizer, network: Evolvable, blocks: list[Indices]) -> None:
    """Refuse blocks whose optimizers would not fit in memory together.

    One copy of the optimizer is started for each size of block, and its bytes are counted.
    """
    if len(blocks) <= 8 and network.n_genes <= 10_000:
        return
    total = 0
    for size, count in Counter(map(len, blocks)).items():
        block = next(block for block in blocks if len(block) == size)
        fitted = optimizer.for_block(block, network.mask)
        trial = fitted.start(network.weights[block].astype(np.float32), 0)
        total += count * _bytes_in(trial, set())
        if total > _MAX_BYTES:
            raise InputError(
                f"{len(blocks):,} copies of {optimizer!r}, one for each block, would hold "
                f"{total / 1e9:,.1f} GB or more; the limit is {_MAX_BYTES / 1e9:g} GB. Use a "
                "smaller network or population, or an optimizer such as 'sep-cma-es'."
            )


def _bytes_in(value: object, seen: set[int]) -> int:
    """Count the bytes of the arrays that a value holds.

    Operators and their arguments do not count, since the copies of an optimizer share them.
    """
    if id(value) in seen or callable(value):
        return 0
    seen.add(id(value))
    if isinstance(value, np.ndarray):
        return value.nbytes
    if isinstance(value, list | tuple):
        return sum(_bytes_in(item, seen) for item in value)
    parts = value if isinstance(value, dict) else getattr(value, "__dict__", {})
    return sum(_bytes_in(part, seen) for part in parts.values())
