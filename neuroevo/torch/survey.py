"""Which shortcuts a module allows, found by comparing each with a plain call on a few rows."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.func import vmap

from neuroevo.torch.sizes import growth_of, largest_tensor
from neuroevo.torch.skeleton import Skeleton
from neuroevo.torch.stages import Stages
from neuroevo.torch.trials import as_inputs, ends_for, is_close, rounding_in

_FEW, _MORE = 3, 7


class Survey(NamedTuple):
    """It goes by shapes and values, and never by time, so that runs repeat exactly.

    Attributes:
        rebuilds: Whether each candidate needs a module of its own. Swapping or batching parameters
            can give other outputs than a plain call, as when a layer caches something of them.
        uses: The slots of each stage.
        row_bytes: Of a row, before each stage that gets the rows still apart from each other.
        slab: The rows in one call. A module that mixes its rows gets them all, which is None, as
            does batch normalisation without running statistics.
    """

    rebuilds: bool
    uses: list[set[int]]
    row_bytes: dict[int, int]
    slab: int | None


def survey_of(skeleton: Skeleton, rows: NDArray[Any]) -> Survey:
    sample = as_inputs(skeleton, rows[np.linspace(0, len(rows) - 1, _MORE).astype(int)])
    values = skeleton.shaken()
    rebuilds = skeleton.has_spectral_norm or not _can_swap(skeleton, values, sample)
    with skeleton.borrowed(rebuilds) as stages:
        uses = [set(names.values()) for names in stages.uses]
        row_bytes = _row_bytes(stages, values, sample)
        if len(stages) not in row_bytes:
            return Survey(rebuilds, uses, row_bytes, None)
        if ends_for(skeleton, rows).mixes_rows:  # The sample's rows were too alike to show where.
            return Survey(rebuilds, uses, {}, None)
        growth = growth_of(
            lambda rows: stages.between(0, len(stages), values, sample[:rows].clone()), _FEW, _MORE
        )
    return Survey(rebuilds, uses, row_bytes, max(1, largest_tensor(skeleton.device) // growth.each))


def slabs_of(skeleton: Skeleton, rows: NDArray[Any]) -> list[NDArray[Any]]:
    """The rows in parts that fit in memory, unless the module needs them all together."""
    if len(rows) <= _MORE:
        return [rows]
    if (key := ("slab", rows.shape[1:], rows.dtype)) not in skeleton.known:
        skeleton.known[key] = survey_of(skeleton, rows).slab
    size = skeleton.known[key] or len(rows)
    return [rows[first : first + size] for first in range(0, len(rows), size)]


@contextmanager
def batching_quietly() -> Iterator[None]:
    """Where PyTorch cannot batch an operation it loops over it, which is the best that can be."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "There is a performance drop", UserWarning)
        yield


def _can_swap(skeleton: Skeleton, values: list[Tensor], sample: Tensor) -> bool:
    expected, _ = skeleton.built(values).plainly(sample.clone())
    with skeleton.borrowed() as stages:

        def outputs(own: list[Tensor], batched: bool = False) -> Tensor:
            return stages.between(0, len(stages), [x.clone() for x in own], sample.clone(), batched)

        outputs(skeleton.first_values)
        if not is_close(expected, outputs(values)):
            return False
        pairs = [torch.stack(pair) for pair in zip(skeleton.first_values, values, strict=True)]
        # A module that cannot be batched raises, and is scored in a loop.
        with suppress(Exception), batching_quietly():
            found = vmap(outputs)(pairs, batched=True)[1]
            return is_close(expected, found, rounding_in(expected))
    return True


def _row_bytes(stages: Stages, values: list[Tensor], sample: Tensor) -> dict[int, int]:
    sizes, few, more = {}, sample[-_FEW:].clone(), sample.clone()
    for k in range(1, len(stages) + 1):
        few, more = (stages.between(k - 1, k, values, x) for x in (few, more))
        has_rows = isinstance(more, Tensor) and more.shape[:1] == (_MORE,)
        if has_rows and is_close(few, more[-_FEW:]):
            sizes[k] = more.nbytes // _MORE
    return sizes
