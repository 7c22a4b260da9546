"""Scoring a population of modules on a problem's data, with `torch.func.vmap`.

Only the parameters of the evolving block are batched. So whatever the module computes before it
first uses one of them is computed once for a whole chunk of candidates. If the rows do not fit into
one call, they are cut into parts, called slabs.
"""

import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.func import vmap

from neuroevo.base.types import Floats, Indices
from neuroevo.networks.tensors import Examples
from neuroevo.torch.genes import BlockLayout
from neuroevo.torch.losses import Answers, Loss, labels_of, losses_of
from neuroevo.torch.memory import LargestTensor, max_tensor_bytes
from neuroevo.torch.skeleton import Skeleton
from neuroevo.torch.stages import Stages
from neuroevo.torch.trial_calls import Shortcuts, as_inputs, batching_quietly


class DeviceExamples:
    """A problem's data on the module's device. It is made once, and serves all minibatches."""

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
        self._start, self._inputs = self._advanced(0, inputs, set(range(len(skeleton.slots))), [])

    def serves(self, network: Any) -> bool:
        """Say whether the network has the module and the output function that this was made for."""
        return network.skeleton is self._skeleton and network.output == self._network_output

    def scorer(
        self, network: Any, block: Indices, rows: Indices | None, loss: Loss, threads: int
    ) -> Callable[[Floats], Floats]:
        """Return a function from genes, (population, block), to their losses on `rows` or on all.

        The threads share the chunks, which do not depend on the number of threads.
        """
        skeleton, inputs, answers = self._skeleton, self._inputs, self._answers
        if rows is not None:
            chosen = torch.tensor(rows, device=skeleton.device)
            inputs, answers = inputs[chosen], answers.of_rows(chosen)
        layout = BlockLayout(skeleton.slots, network.tensors, block)
        start, inputs = self._advanced(self._start, inputs, set(layout.slots), network.tensors)
        calls = _BlockCalls(skeleton, self._shortcuts, layout, start, inputs)

        def score_chunk(chunk: Tensor, into: Tensor) -> None:
            into.copy_(losses_of(calls.outputs(chunk), answers, loss))

        def score(genes: Floats) -> Floats:
            with np.errstate(over="ignore"):
                genes = genes.astype(skeleton.gene_type, copy=False)
            losses = np.full(len(genes), np.inf)
            finite = np.flatnonzero(np.isfinite(genes).all(axis=1))
            if not len(finite):
                return losses
            genes = np.ascontiguousarray(genes if len(finite) == len(genes) else genes[finite])
            population = torch.tensor(genes, device=skeleton.device)
            # This is made first, since small tensors that outlive a chunk would fragment the heap.
            like = torch.from_numpy(losses) if callable(loss) else answers.weights
            found = like.new_empty(len(genes))
            with batching_quietly():
                count = -(-len(genes) // calls.chunk_size(population, answers.targets.nbytes))
                chunks = population.tensor_split(count), found.tensor_split(count)
                # The pool is new, since a thread that lives on keeps PyTorch's first thread count.
                with ThreadPoolExecutor(threads) as pool:
                    list((map if 1 in (threads, count) else pool.map)(score_chunk, *chunks))
            losses[finite] = found.cpu().numpy()
            return losses

        return score

    def _advanced(
        self, start: int, inputs: Tensor, changing: set[int], values: list[Tensor]
    ) -> tuple[int, Tensor]:
        """Run the stages from `start` on whose outputs do not depend on the slots in `changing`.

        Returns the first stage that is still to be run, and its inputs.
        """
        stop = self._shortcuts.fixed_stages(changing, len(inputs))
        if stop <= start:
            return start, inputs
        size, kept = self._shortcuts.max_rows or len(inputs), None
        with self._skeleton.borrowed() as stages:
            for first in range(0, len(inputs), size):
                part = stages.run(inputs[first : first + size].clone(), values, start, stop)
                if len(part) == len(inputs):
                    return stop, part
                if kept is None:  # Joining the parts at the end would hold them twice.
                    kept = part.new_empty(len(inputs), *part.shape[1:])
                kept[first : first + size] = part
        return stop, kept


class _BlockCalls:
    """Calls the module from the stage `start` on, for a chunk of candidates for one block."""

    def __init__(
        self, skeleton: Skeleton, allowed: Shortcuts, layout: BlockLayout, start: int, rows: Tensor
    ) -> None:
        self._skeleton, self._layout, self._start = skeleton, layout, start
        self._slabs, self._rebuilds = rows.split(allowed.max_rows or len(rows)), allowed.rebuilds

    def outputs(self, chunk: Tensor) -> Tensor:
        """Return the raw outputs, (candidates, rows, outputs), for the genes `chunk`."""
        parameters = self._layout.parameters(chunk)
        with self._skeleton.borrowed() as stages:
            forward = functools.partial(self._forward, stages, len(chunk) > 1)
            if len(chunk) == 1:
                parts = [forward([x[0] for x in parameters], rows)[None] for rows in self._slabs]
            else:
                parts = [vmap(forward)(parameters, rows=rows) for rows in self._slabs]
        return parts[0] if len(parts) == 1 else torch.cat(parts, 1)

    def _forward(self, stages: Stages, batched: bool, own: list[Tensor], rows: Tensor) -> Tensor:
        values, x = self._layout.among_all(own), rows.clone()  # A module may write to its inputs.
        if self._rebuilds:
            return self._skeleton.built(values).sums(x)[0].reshape(len(rows), -1)
        return stages.run(x, values, self._start, batched=batched).reshape(len(rows), -1)

    def chunk_size(self, population: Tensor, output_bytes: int) -> int:
        """Return how many candidates fit one call, if each needs `output_bytes` for all rows."""
        if len(population) == 1 or self._rebuilds:
            return 1
        skeleton, slab = self._skeleton, self._slabs[0]
        key = "batched", tuple(self._layout.slots), self._start, slab.shape, slab.dtype
        each = skeleton.remembered(key, lambda: self._bytes_if_batched(population[:2]))
        if each is None:
            return 1
        if skeleton.chunk_size:
            return max(1, skeleton.chunk_size // len(slab))
        return max(1, max_tensor_bytes(skeleton.device) // max(each + 1, output_bytes))

    def _bytes_if_batched(self, pair: Tensor) -> int | None:
        """Return a candidate's largest tensor size, or None if `vmap` cannot batch the block."""

        def forward(own: list[Tensor]) -> Tensor:
            with LargestTensor(own) as largest:
                self._forward(stages, True, own, self._slabs[0])
            return torch.tensor(largest.nbytes)

        # Recurrent layers and `if x > 0` raise here. Any true fault is raised again in the loop.
        with suppress(Exception), self._skeleton.borrowed() as stages:
            return int(vmap(forward)(self._layout.parameters(pair))[0])
        return None
