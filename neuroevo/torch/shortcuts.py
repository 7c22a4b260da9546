"""Finding which shortcuts of scoring give the outputs of an ordinary call of a module.

The trials go by shapes and values and never by time, so that runs repeat exactly.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.func import vmap

from neuroevo.networks.perturbation import Factors
from neuroevo.torch.copying import copy_on_write
from neuroevo.torch.fields import leaves_of
from neuroevo.torch.memory import LargestTensor, max_tensor_bytes
from neuroevo.torch.perturbing import trial_factors, trial_values
from neuroevo.torch.skeleton import Skeleton
from neuroevo.torch.stages import Place, Stages
from neuroevo.torch.trial_calls import as_inputs, is_close, rounding_in, signature_for
from neuroevo.torch.varied import Reached, Varied, written

# The numbers of rows in trial calls.
_FEW, _MORE = 3, 7
# Past this many bytes, what comes before a block is computed again in each generation.
_MAX_KEPT = 128_000_000


class Shortcuts:
    """Which shortcuts a module allows on these rows, found with trial weights on a few of them.

    Attributes:
        rebuilds: Whether each candidate needs a module of its own. Swapped or batched parameters
            give wrong outputs if, for example, a layer caches something of them.
        max_rows: The most rows for one call. It is None if the module mixes its rows and so needs
            them all together, as batch normalisation without running statistics does.
    """

    def __init__(self, skeleton: Skeleton, rows: NDArray[Any]) -> None:
        sample = as_inputs(skeleton, rows[np.linspace(0, len(rows) - 1, _MORE).astype(int)])
        self._skeleton, self._sample = skeleton, sample
        self._row_bytes: dict[tuple[Place, frozenset[int]], int | None] = {}
        # Calls on other numbers of rows add in another order, which half precision shows.
        self._tolerance = 1e-5 if skeleton.dtype.itemsize > 2 else rounding_in(skeleton.dtype)
        stages = skeleton.built(values := written(trial_values(skeleton)))
        # These rows are all alike, so that a `Reading` keeps them in one call.
        with LargestTensor(leaves_of(more := sample[[0] * _MORE])) as largest:
            stages.sums(more)
        self._expected, few = (stages.sums(x.clone())[0] for x in (sample, sample[-_FEW:]))
        self.rebuilds = skeleton.has_spectral_norm or not self._can_swap(values)
        seems_apart = self._agree(few, self._expected[-_FEW:], self._tolerance)
        # The sample's rows may be too alike to show where they are mixed.
        self._is_blind = seems_apart and signature_for(skeleton, rows).mixes_rows
        fitting = max(1, max_tensor_bytes(skeleton.device) // (largest.nbytes // _MORE + 1))
        is_apart = seems_apart and not self._is_blind
        self.max_rows = (skeleton.chunk_size or fitting) if is_apart else None
        skeleton.remembered(_key_of(rows), lambda: self.max_rows)

    def _agree(self, one: Tensor, other: Tensor, tolerance: float) -> bool:
        if (reading := self._skeleton.reading) is None:
            return is_close(one, other, tolerance)
        first, second = reading.comparable(one, other)
        return is_close(first, second, max(tolerance, 1e-4))  # Padding changes the order of sums.

    def _can_swap(self, values: list[Tensor]) -> bool:
        """Say whether a copy that has run with other weights matches a new module with `values`."""
        skeleton, factors = self._skeleton, trial_factors(self._skeleton)

        def batched(lefts: list[Tensor], rights: dict[int, Tensor]) -> Tensor:
            own = trial_values(skeleton, [Factors(x, rights.get(k)) for k, x in enumerate(lefts)])
            return stages.run(self._sample.clone(), own, batched="seeds")

        lent = list(map(copy_on_write, values))
        with skeleton.borrowed() as stages:
            try:
                stages.run(self._sample.clone(), stages.own_values)
                found = stages.run(self._sample.clone(), lent)
            except Exception:
                if skeleton.reading:  # Its shortcuts do not suit this model.
                    return False
                raise
            # A module may write to its weights, as an embedding with `max_norm` does.
            old, new = (torch.stack([x.sum().float() for x in own]) for own in (values, lent))
            is_written = not is_close(old, new, tolerance=0)
            tolerance = self._tolerance if skeleton.reading else 1e-5
            if is_written or not self._agree(self._expected, found, tolerance):
                return False
            rights = {k: x.right for k, x in enumerate(factors) if x.right is not None}
            # A module that cannot be batched raises, and is scored in a loop.
            with suppress(Exception), batching_quietly():
                found = vmap(batched)([x.left for x in factors], rights)[1]
                return self._agree(self._expected, found, rounding_in(skeleton.dtype))
        return True

    def frozen_until(self, changing: set[int], rows: int) -> Place:
        """Return the last place at which so many rows can be kept while those slots change."""
        if self.rebuilds or self._is_blind:
            return Place()
        with self._skeleton.borrowed() as stages:
            first = next((k for k, x in enumerate(stages.uses) if changing & {*x.values()}), 0)
            places = [Place(k) for k in range(1, first + 1)]
            if first < len(stages) and not self._skeleton.recurrent:
                places += [Place(first, k + 1) for k in range(len(stages.blocks[first]))]
            for place in reversed(places):
                if (key := (place, frozenset(changing))) not in self._row_bytes:
                    self._row_bytes[key] = self._tried(stages, place, changing)
                if (size := self._row_bytes[key]) is not None and rows * size <= _MAX_KEPT:
                    return place
        return Place()

    def _tried(self, stages: Stages, place: Place, changing: set[int]) -> int | None:
        """Return the bytes of a row at this place, or None if no call can go on from there.

        No changing slot may be used before it, and no row may depend on another there.
        """
        values = trial_values(self._skeleton)
        unknown = [Varied.of(x) if k in changing else x for k, x in enumerate(values)]
        with suppress(Reached, Exception), batching_quietly():
            more = stages.advance(self._sample.clone(), unknown, 0, place)
            few = stages.advance(self._sample[-_FEW:].clone(), unknown, 0, place)
            hidden, whole = leaves_of(more)[-1], stages.run(self._sample.clone(), values)
            has_rows = hidden.shape[0] == _MORE
            is_apart = has_rows and is_close(leaves_of(few)[-1], hidden[-_FEW:], self._tolerance)
            if is_apart and is_close(whole, stages.run(more.clone(), values, place.stages)):
                return sum(x.nbytes for x in leaves_of(more)) // _MORE
        return None


def slabs_of(skeleton: Skeleton, rows: NDArray[Any]) -> list[NDArray[Any]]:
    """Return the rows in parts that fit in memory, unless the module needs them all together."""
    if len(rows) <= (skeleton.chunk_size or _MORE):
        return [rows]
    return in_slabs(
        rows, skeleton.remembered(_key_of(rows), lambda: Shortcuts(skeleton, rows).max_rows)
    )


def in_slabs(rows: Any, size: int | None) -> list[Any]:
    """Cut rows into parts of this size. With None they stay together."""
    return [rows[first : first + size] for first in range(0, len(rows), size)] if size else [rows]


def _key_of(rows: NDArray[Any]) -> tuple[object, ...]:
    return "max rows", rows.shape[1:], rows.dtype


@contextmanager
def batching_quietly() -> Iterator[None]:
    """Silence two warnings about speed, which no user could act on.

    They say that `vmap` loops over an operation, and that cuDNN must copy a recurrent layer's
    weights together. Each candidate has new weights, so that copy is needed in any case.
    """
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "There is a performance drop", UserWarning)
        warnings.filterwarnings("ignore", "RNN module weights are not part of", UserWarning)
        yield
