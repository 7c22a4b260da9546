"""Which shortcuts a module allows, found by trying it on a few of a problem's rows."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from neuroevo._torch.sizes import growth_of, largest_tensor
from neuroevo._torch.skeleton import Skeleton
from neuroevo._torch.stages import Stages
from neuroevo._torch.trials import is_close

_FEW, _MORE = 3, 7
_SHAKE = 0.03


class Survey(NamedTuple):
    """It goes by shapes and values, and never by time, so that runs repeat exactly.

    Attributes:
        rebuilds: Whether swapping parameters gives other outputs than a module built with them,
            as when a layer caches something of them.
        uses: The slots of each stage.
        row_bytes: Of a row, before each stage that gets the rows still apart from each other.
        slab: The rows in one call. A module that mixes its rows gets them all, as does batch
            normalisation without running statistics.
    """

    rebuilds: bool
    uses: list[set[int]]
    row_bytes: dict[int, int]
    slab: int


def survey_of(skeleton: Skeleton, inputs: Tensor) -> Survey:
    """The genes are shaken for it, since zeros would hide what the module does."""
    spread = np.linspace(0, len(inputs) - 1, _MORE).astype(int)
    sample = inputs[torch.tensor(spread, device=skeleton.device)]
    shifts = np.random.default_rng(0).random(skeleton.slots[-1].genes.stop, dtype=np.float32)
    pairs = zip(skeleton.first_values, skeleton.values(_SHAKE * (2 * shifts - 1)), strict=True)
    values = [value + shift for value, shift in pairs]
    rebuilds = not _can_swap(skeleton, values, sample)
    with skeleton.borrowed(rebuilds) as stages:
        uses = [set(names.values()) for names in stages.uses]
        row_bytes = _row_bytes(stages, values, sample)
        if len(stages) not in row_bytes:
            return Survey(rebuilds, uses, row_bytes, len(inputs))
        growth = growth_of(
            lambda rows: stages.between(0, len(stages), values, sample[:rows].clone()), _FEW, _MORE
        )
    return Survey(rebuilds, uses, row_bytes, max(1, largest_tensor(skeleton.device) // growth.each))


def _can_swap(skeleton: Skeleton, values: list[Tensor], sample: Tensor) -> bool:
    with skeleton.borrowed(rebuilding=True) as stages:
        expected = stages.between(0, 1, values, sample.clone())
    with skeleton.borrowed() as stages:
        stages.between(0, len(stages), [x.clone() for x in skeleton.first_values], sample.clone())
        found = stages.between(0, len(stages), [x.clone() for x in values], sample.clone())
    return is_close(expected, found)


def _row_bytes(stages: Stages, values: list[Tensor], sample: Tensor) -> dict[int, int]:
    sizes, few, more = {}, sample[-_FEW:].clone(), sample.clone()
    for k in range(1, len(stages) + 1):
        few, more = (stages.between(k - 1, k, values, x) for x in (few, more))
        has_rows = isinstance(more, Tensor) and more.shape[:1] == (_MORE,)
        if has_rows and is_close(few, more[-_FEW:]):
            sizes[k] = more.nbytes // _MORE
    return sizes
