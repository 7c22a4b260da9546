"""A population's losses, with `torch.func`.

Only the block's parameters are batched. So whatever the module computes before it first uses one
of them is computed once for a whole chunk of candidates, whatever the module is.
"""

import functools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.func import vmap

from neuroevo.base.types import Floats, Indices
from neuroevo.torch.sizes import growth_of, largest_tensor
from neuroevo.torch.skeleton import Skeleton
from neuroevo.torch.survey import batching_quietly

# A CPU is quickest while a chunk's largest tensor has no more bytes than this.
_IN_CACHE = 4_000_000
# A chunk grows past that until the work that it shares is about this small a part.
_SHARED_PART = 4


class _Piece(NamedTuple):
    """The columns of a population that go into one slot, at `places` unless they fill it."""

    slot: int
    columns: slice
    places: Tensor | None


class PopulationScorer:
    """For one block, with `values` in all the rest.

    Attributes:
        slots: Those that the block touches.
    """

    def __init__(
        self, skeleton: Skeleton, values: list[Tensor], block: Indices, rebuilds: bool
    ) -> None:
        self._skeleton, self._values, self._rebuilds = skeleton, values, rebuilds
        self._order = None if np.all(block[:-1] < block[1:]) else np.argsort(block)
        block = block if self._order is None else block[self._order]
        self._pieces = []
        for k, slot in enumerate(skeleton.slots):
            first, end = block.searchsorted([slot.genes.start, slot.genes.stop]).tolist()
            if end - first == slot.genes.stop - slot.genes.start:
                self._pieces.append(_Piece(k, slice(first, end), None))
            elif first < end:
                places = torch.tensor(block[first:end] - slot.genes.start, device=skeleton.device)
                self._pieces.append(_Piece(k, slice(first, end), places))
        self.slots = {piece.slot for piece in self._pieces}

    def __call__(
        self,
        start: int,
        slabs: Sequence[Tensor],
        judge: Callable[[Tensor], Tensor],
        like: Tensor,
        threads: int,
        genes: Floats,
    ) -> Floats:
        """The losses of `genes`, (population, genes).

        Args:
            start: The stage that takes the rows, which come in `slabs`.
            judge: From outputs, (candidates, rows, outputs), to losses.
            like: A tensor with the type and the device of those losses.
            threads: They share the chunks, which do not depend on their number.
        """
        with np.errstate(over="ignore"):
            genes = genes.astype(self._skeleton.gene_type, copy=False)
        losses = np.full(len(genes), np.inf)
        sound = np.flatnonzero(np.isfinite(genes).all(axis=1))
        if not len(sound):
            return losses
        genes = genes if len(sound) == len(genes) else genes[sound]
        genes = genes if self._order is None else genes[:, self._order]
        population = torch.tensor(np.ascontiguousarray(genes), device=self._skeleton.device)
        with batching_quietly():
            is_alone = len(sound) == 1 or self._rebuilds
            size = 1 if is_alone else self._chunk_size(start, slabs, population)
            count = -(-len(sound) // size)
            # Made first: small tensors that outlive a chunk would fragment the heap.
            found = like.new_empty(len(sound))

            def work(chunk: Tensor, into: Tensor) -> None:
                parts = [self._outputs(start, slab, chunk) for slab in slabs]
                into.copy_(judge(parts[0] if len(parts) == 1 else torch.cat(parts, 1)))

            shares = population.tensor_split(count), found.tensor_split(count)
            if threads == 1 or count == 1:
                list(map(work, *shares))
            else:
                # Not `in_threads`: a thread that lives on keeps PyTorch's first count of threads.
                with ThreadPoolExecutor(threads) as pool:
                    list(pool.map(work, *shares))
        losses[sound] = found.cpu().numpy()
        return losses

    def _outputs(self, start: int, inputs: Tensor, chunk: Tensor) -> Tensor:
        """(candidates, rows, outputs). A lone candidate gets a plain call."""
        batched = [self._parameters(piece, chunk) for piece in self._pieces]
        with self._skeleton.borrowed(self._rebuilds) as stages:

            def forward(*own: Tensor) -> Tensor:
                values = self._values.copy()
                for piece, value in zip(self._pieces, own, strict=True):
                    values[piece.slot] = value
                # A module may write to its inputs.
                outputs = stages.between(start, len(stages), values, inputs.clone(), len(chunk) > 1)
                return outputs.reshape(len(inputs), -1)

            if len(chunk) == 1:
                return forward(*(x[0] for x in batched))[None]
            return vmap(forward)(*batched)

    def _parameters(self, piece: _Piece, chunk: Tensor) -> Tensor:
        """One slot's value for each candidate."""
        held = self._values[piece.slot]
        genes = chunk[:, piece.columns].to(held.dtype).contiguous()
        if piece.places is not None:
            genes = held.reshape(1, -1).repeat(len(chunk), 1).index_copy_(1, piece.places, genes)
        return genes.view(len(chunk), *held.shape)

    def _chunk_size(self, start: int, slabs: Sequence[Tensor], population: Tensor) -> int:
        rows, known = sum(map(len, slabs)), self._skeleton.known
        key = "chunk", tuple(sorted(self.slots)), start, slabs[0].shape, slabs[0].dtype, rows
        if key not in known:
            known[key] = self._measured_size(start, slabs[0], rows, population[:1])
        return int(known[key])

    def _measured_size(self, start: int, slab: Tensor, rows: int, genes: Tensor) -> int:
        """1 if the module cannot be batched."""
        outputs = functools.partial(self._outputs, start, slab)
        for_all_rows = outputs(genes).nbytes // len(slab) * rows
        try:
            growth = growth_of(lambda count: outputs(genes.repeat(count, 1)), 2, 3)
        except Exception:  # It has just worked alone. Recurrent layers and `if x > 0` end here.
            return 1
        room = largest_tensor(self._skeleton.device)
        if self._skeleton.device.type == "cpu":
            room = min(room, max(_IN_CACHE, _SHARED_PART * growth.shared))
        return max(1, room // max(growth.each, for_all_rows))
