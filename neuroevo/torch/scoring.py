"""Scoring a population of modules on a problem's data, with `torch.func.vmap`.

Only the parameters of the evolving block are batched. So whatever the module computes before it
first uses one of them is computed once for a whole chunk of candidates. If the rows do not fit into
one call, they are cut into parts, called slabs.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.func import vmap

from neuroevo.base.types import Floats, Indices
from neuroevo.networks.perturbation import places_of
from neuroevo.networks.seeds import Seeds
from neuroevo.networks.tensors import Examples
from neuroevo.torch.fields import leaves_of
from neuroevo.torch.layouts import GeneLayout, Layout, SeedLayout
from neuroevo.torch.losses import Answers, Loss, labels_of, losses_of
from neuroevo.torch.memory import LargestTensor, max_tensor_bytes
from neuroevo.torch.shortcuts import Shortcuts, batching_quietly, in_slabs
from neuroevo.torch.skeleton import Skeleton
from neuroevo.torch.stages import Place, Stages
from neuroevo.torch.trial_calls import as_inputs
from neuroevo.torch.varied import written

_SLOW = (
    "The candidates were scored one at a time, which is slow. The module cannot be batched by "
    "torch.func.vmap, or gave other outputs in a batch than in an ordinary call."
)


class DeviceExamples:
    """A problem's data on the module's device. It is made once, and serves all minibatches."""

    remark = ""

    def __init__(self, skeleton: Skeleton, output: str | None, examples: Examples) -> None:
        self._skeleton, self._network_output = skeleton, output
        device, dtype = skeleton.device, torch.promote_types(skeleton.dtype, torch.float32)
        inputs = as_inputs(skeleton, examples.inputs)
        targets, weights = (
            torch.tensor(np.ascontiguousarray(x), dtype=dtype, device=device)
            for x in (examples.targets.T, examples.weights / examples.weights.max())
        )
        labels = labels_of(targets, examples.output)
        self._answers = Answers(targets, labels, weights, examples.output)
        self._shortcuts = Shortcuts(skeleton, examples.inputs)
        # What no gene can change is computed once, for all the rows.
        self._start, self._inputs = self._advanced(
            Place(), inputs, range(len(skeleton.slots)), skeleton.first_values
        )

    def serves(self, network: Any) -> bool:
        """Say whether the network has the module and the output function that this was made for."""
        return network.skeleton is self._skeleton and network.output == self._network_output

    def scorer(
        self, network: Any, block: Indices, rows: Indices | None, loss: Loss, threads: int
    ) -> Callable[[Floats], Floats]:
        """Return a function from genes, (population, block), to losses on `rows` or on all."""
        skeleton = self._skeleton
        layout = GeneLayout(skeleton.slots, network.tensors, block)
        calls = self._calls(network, layout, rows, loss)

        def score(genes: Floats) -> Floats:
            with np.errstate(over="ignore"):
                genes = genes.astype(skeleton.gene_type, copy=False)
            losses = np.full(len(genes), np.inf)
            if len(finite := np.flatnonzero(np.isfinite(genes).all(axis=1))):
                genes = np.ascontiguousarray(genes if len(finite) == len(genes) else genes[finite])
                losses[finite] = calls.losses(skeleton.send(genes), threads)
            return losses

        return score

    def seed_losses(self, seeds: Seeds, rows: Indices | None, loss: Loss, threads: int) -> Floats:
        """Return the losses of candidates that are seeds, on `rows` or on all."""
        calls = self._calls(seeds.like, SeedLayout(seeds), rows, loss)
        losses = calls.losses(seeds, threads)
        if calls.is_unbatched:
            self.remark = _SLOW
        return losses

    def _calls(self, network: Any, layout: Layout, rows: Indices | None, loss: Loss) -> "_Calls":
        inputs, answers = self._inputs, self._answers
        if rows is not None:
            chosen = self._skeleton.send(rows)
            inputs, answers = inputs[chosen], answers.of_rows(chosen)
        start, inputs = self._advanced(self._start, inputs, layout.slots, network.tensors)
        return _Calls(self._skeleton, self._shortcuts, layout, start, inputs, answers, loss)

    def _advanced(
        self, start: Place, inputs: Any, changing: Iterable[int], values: list[Tensor]
    ) -> tuple[Place, Any]:
        """Run the module on from `start`, for as long as it uses none of the slots in `changing`.

        Returns the place at which it stopped, and the rows as they are there.
        """
        stop = self._shortcuts.frozen_until(set(changing), len(inputs))
        if stop <= start:
            return start, inputs
        first, kept = 0, None
        with self._skeleton.borrowed() as stages:
            for slab in in_slabs(inputs, self._shortcuts.max_rows):
                part = stages.advance(slab.clone(), values, start.stages, stop)
                if len(part) == len(inputs):
                    return stop, part
                if kept is None:  # Joining the parts at the end would hold them twice.
                    kept = part[torch.zeros(len(inputs), dtype=int, device=self._skeleton.device)]
                kept[first : (first := first + len(part))] = part
        return stop, kept


class _Calls:
    """Calls the module from the place `start` on, for chunks of candidates for one block."""

    is_unbatched = False

    def __init__(
        self,
        skeleton: Skeleton,
        allowed: Shortcuts,
        layout: Layout,
        start: Place,
        rows: Any,
        answers: Answers,
        loss: Loss,
    ) -> None:
        self._skeleton, self._layout, self._start = skeleton, layout, start
        self._slabs, self._rebuilds = in_slabs(rows, allowed.max_rows), allowed.rebuilds
        self._answers, self._loss = answers, loss

    def losses(self, population: Any, threads: int) -> Floats:
        """Score candidates. The threads share the chunks, which do not depend on their number."""
        # This is made first, since small tensors that outlive a chunk would fragment the heap.
        like = torch.from_numpy(np.empty(0)) if callable(self._loss) else self._answers.weights
        found = like.new_empty(len(population))

        def score_chunk(chunk: slice) -> None:
            found[chunk] = losses_of(self._outputs(population[chunk]), self._answers, self._loss)

        with batching_quietly():
            count = -(-len(population) // self._chunk_size(population))
            chunks = places_of([((len(population) + k) // count,) for k in reversed(range(count))])
            # The pool is new, since a thread that lives on keeps PyTorch's first thread count.
            with ThreadPoolExecutor(threads) as pool:
                list((map if 1 in (threads, count) else pool.map)(score_chunk, chunks))
        return np.array(found.cpu().numpy(), float)

    def _outputs(self, chunk: Any) -> Tensor:
        """Return the raw outputs, (candidates, rows, outputs)."""
        parameters, count = self._layout.parameters(chunk), len(chunk)
        with self._skeleton.borrowed() as stages:

            def forward(own: list[Tensor], rows: Any) -> Tensor:
                return self._forward(stages, count > 1, self._layout.among_all(own), rows)

            if count == 1:
                parts = [forward([x[0] for x in parameters], rows)[None] for rows in self._slabs]
            else:
                parts = [vmap(forward)(parameters, rows=rows) for rows in self._slabs]
        return parts[0] if len(parts) == 1 else torch.cat(parts, 1)

    def _forward(self, stages: Stages, batched: bool, values: list[Tensor], rows: Any) -> Tensor:
        x = rows.clone()  # A module may write to its inputs.
        if self._rebuilds:
            return self._skeleton.built(written(values)).sums(x)[0].reshape(len(rows), -1)
        kind = ("seeds" if self._layout.rank else "genes") if batched else ""
        return stages.run(x, values, self._start.stages, batched=kind).reshape(len(rows), -1)

    def _chunk_size(self, population: Any) -> int:
        """Return how many candidates fit one call."""
        if len(population) == 1:
            return 1
        skeleton, layout, slab = self._skeleton, self._layout, self._slabs[0]
        form = tuple((x.shape, x.dtype) for x in leaves_of(slab))
        key = "batched", tuple(layout.slots), layout.rank, self._start, form, self._rebuilds
        each = skeleton.remembered(key, lambda: self._bytes_if_batched(population[:2]))
        if each is None:
            self.is_unbatched = True
            return 1
        if skeleton.chunk_size:
            return max(1, skeleton.chunk_size // len(slab))
        each = max(each + 1, self._answers.targets.nbytes)
        return max(1, max_tensor_bytes(skeleton.device) // each)

    def _bytes_if_batched(self, pair: Any) -> int | None:
        """Return a candidate's largest tensor size, or None if `vmap` cannot batch the block."""

        def forward(own: list[Tensor]) -> Tensor:
            values = self._layout.among_all(own)
            with LargestTensor([values[k] for k in self._layout.slots]) as largest:
                self._forward(stages, True, values, self._slabs[0])
            # The noise of seeds comes on top of that, both as an array and as a tensor.
            drawn = 2 * sum(x.nbytes for x in own) if self._layout.rank else 0
            return torch.tensor(largest.nbytes + drawn)

        if self._rebuilds:
            return None
        # Recurrent layers and `if x > 0` raise here. Any true fault is raised again in the loop.
        with suppress(Exception), self._skeleton.borrowed() as stages:
            return int(vmap(forward)(self._layout.parameters(pair))[0])
        return None
