"""A problem's data on the device, and what the stages before a block make of it."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from neuroevo.base.types import Floats, Indices
from neuroevo.networks.tensors import Examples
from neuroevo.torch.losses import Answers, labels_of, losses_of
from neuroevo.torch.machine import fetched
from neuroevo.torch.population import PopulationScorer
from neuroevo.torch.skeleton import Skeleton
from neuroevo.torch.survey import survey_of
from neuroevo.torch.trials import as_inputs

# Past this many bytes, what comes before a block is computed again in each generation.
_MAX_KEPT = 128_000_000


class DeviceExamples:
    """It is made once for a problem, and serves all its minibatches."""

    def __init__(self, skeleton: Skeleton, output: str | None, examples: Examples) -> None:
        self._skeleton, self._asked_output, self._output = skeleton, output, examples.output
        device, dtype = skeleton.device, torch.promote_types(skeleton.dtype, torch.float32)
        inputs = as_inputs(skeleton, examples.inputs)
        targets, weights = (
            torch.tensor(np.ascontiguousarray(x), dtype=dtype, device=device)
            for x in (examples.targets.T, examples.weights / examples.weights.max())
        )
        self._answers = Answers(targets, labels_of(targets, examples.output), weights)
        self._survey = survey_of(skeleton, examples.inputs)
        # What no gene can change is computed once, for all the rows.
        self._start = self._cut_before(set(range(len(skeleton.slots))), 0, len(inputs))
        self._inputs = self._advanced(inputs, 0, self._start, [])

    def serves(self, network: Any) -> bool:
        return network._skeleton is self._skeleton and network.output == self._asked_output

    def scorer(
        self,
        network: Any,
        block: Indices,
        rows: Indices | None,
        loss: str | Callable[[Floats], float],
        threads: int,
    ) -> Callable[[Floats], Floats]:
        skeleton, inputs, answers = self._skeleton, self._inputs, self._answers
        if rows is not None:
            chosen = torch.tensor(rows, device=skeleton.device)
            inputs, answers = inputs[chosen], answers.of_rows(chosen)
        score = PopulationScorer(skeleton, network._values, block, self._survey.rebuilds)
        start = self._cut_before(score.slots, self._start, len(inputs))
        inputs = self._advanced(inputs, self._start, start, network._values)
        judge: Callable[[Tensor], Tensor]
        if callable(loss):
            judge, like = functools.partial(_own_losses, loss), torch.from_numpy(np.empty(0))
        else:
            judge = functools.partial(losses_of, answers=answers, output=self._output, loss=loss)
            like = answers.weights
        slabs = inputs.split(self._survey.slab or len(inputs))
        return functools.partial(score, start, slabs, judge, like, threads)

    def _cut_before(self, slots: set[int], start: int, rows: int) -> int:
        """The last stage from `start` on whose inputs can be kept while these slots change."""
        first = next((k for k, used in enumerate(self._survey.uses) if used & slots), start)
        fitting = [k for k, size in self._survey.row_bytes.items() if rows * size <= _MAX_KEPT]
        return max((k for k in fitting if start <= k <= first), default=start)

    def _advanced(self, inputs: Tensor, start: int, stop: int, values: list[Tensor]) -> Tensor:
        if start == stop:
            return inputs
        size, kept = self._survey.slab or len(inputs), None
        with self._skeleton.borrowed() as stages:
            for first in range(0, len(inputs), size):
                part = stages.between(start, stop, values, inputs[first : first + size].clone())
                if len(part) == len(inputs):
                    return part
                if kept is None:  # Joining the parts at the end would hold them twice.
                    kept = part.new_empty(len(inputs), *part.shape[1:])
                kept[first : first + size] = part
        return kept


def _own_losses(loss: Callable[[Floats], float], outputs: Tensor) -> Tensor:
    """A user's loss takes arrays, so these outputs leave the device."""
    by_candidate = fetched(outputs).numpy()
    with np.errstate(all="ignore"):
        losses = [np.inf if np.isnan(sums).any() else loss(sums) for sums in by_candidate]
    return torch.from_numpy(np.array(losses, dtype=float))
