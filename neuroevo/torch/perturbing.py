"""Varying a module's tensors by seeds, on its device: for candidates, a step or a trial."""

import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from neuroevo.base.types import Floats
from neuroevo.networks.perturbation import Factors, Perturbation, Shape, fan_in_of, scales_for
from neuroevo.torch.copying import copy_on_write
from neuroevo.torch.devices import fetched
from neuroevo.torch.skeleton import Skeleton
from neuroevo.torch.varied import varied_value

# Trial weights differ from the module's own by this share of their size, and zeros by the second.
_TRIAL_SHARE, _TRIAL_SPREAD = 0.05, 0.02
# Noise for a GPU is drawn by at most so many threads, each of which gets at least so many numbers.
_MOST_THREADS, _LEAST_DRAWN = 8, 100_000


class _ForGPU(Perturbation):
    """A `Perturbation` with the same factors, bit for bit, which keeps a GPU waiting less.

    Several threads draw the noise. A mirrored pair's noise is sent once, and the GPU scales it.
    """

    def factors(
        self, shapes: Sequence[Shape], send: Callable[[Any], Any] = np.asarray
    ) -> list[Factors]:
        lengths = self._lengths(shapes)  # Of each tensor's left factor, and then of its right one.
        seeds, places = np.unique(self.seeds, return_inverse=True)
        drawn = np.empty((len(seeds), sum(lengths)), np.float32)

        def draw(k: int) -> None:
            np.random.default_rng(seeds[k]).standard_normal(dtype=np.float32, out=drawn[k])

        threads = min(_MOST_THREADS, drawn.size // _LEAST_DRAWN or 1)
        with ThreadPoolExecutor(threads) as pool:
            list((map if threads == 1 else pool.map)(draw, range(len(seeds))))
        scales = np.ones((len(places), len(lengths)), np.float32)
        roots = np.sqrt(np.where(lengths[1::2], self.rank, 1))
        scales[:, ::2] = np.outer(self.signs, self.sigmas) / roots
        spread = send(scales).repeat_interleave(
            send(np.array(lengths)), 1, output_size=sum(lengths)
        )
        parts = (send(drawn)[send(places)] * spread).split(lengths, 1)
        shape = len(places), self.rank, -1
        return [
            Factors(left.view(shape), right.view(shape)) if right.shape[1] else Factors(left, None)
            for left, right in zip(parts[::2], parts[1::2], strict=True)
        ]


def _for_device(skeleton: Skeleton, by: Perturbation) -> Perturbation:
    return _ForGPU(*by) if skeleton.device.type != "cpu" and len(by.block) else by


def scales_of(skeleton: Skeleton, values: Sequence[Tensor]) -> Floats:
    """Return the scale of a change to each slot, which has these values."""
    module = skeleton.module
    tables = [x.weight for x in module.modules() if isinstance(x, nn.Embedding)]
    # A language model's head has the shape of its largest table, and bears as little noise.
    head = max((x.shape for x in tables if x.shape[0] > x.shape[1]), default=None)
    fan_ins = [
        0 if shape == head or isinstance(slot.owner, nn.Embedding) else fan_in_of(shape)
        for slot, shape in zip(skeleton.slots, skeleton.shapes, strict=True)
    ]
    width = max(1, *(fan_in_of(x.shape) for x in module.parameters()))
    return scales_for(_sizes_of(values), fan_ins, width)


def _sizes_of(values: Sequence[Tensor]) -> Floats:
    """Return the root mean square of each tensor."""
    norms = [float(fetched(torch.linalg.vector_norm(x))) for x in values]
    return np.array([norm / math.sqrt(x.numel()) for norm, x in zip(norms, values, strict=True)])


def factors_of(skeleton: Skeleton, by: Perturbation) -> list[Factors]:
    """Draw the factors of some variations, on the device."""
    drawn = _for_device(skeleton, by).factors(skeleton.shapes, skeleton.send)
    return [_sparing_fixed(skeleton, k, x) for k, x in zip(by.block, drawn, strict=True)]


def _sparing_fixed(skeleton: Skeleton, k: int, factors: Factors) -> Factors:
    """Change the factors of the slot `k` so that they leave its fixed values alone."""
    if len(fixed := skeleton.fixed[k]):
        rows = fixed if factors.right is None else fixed[:1] // factors.right.shape[-1]
        factors.left.index_fill_(-1, skeleton.send(rows), 0)
    return factors


def stepping(
    skeleton: Skeleton, old: list[Tensor], by: Perturbation, anchor: list[Tensor], pull: float
) -> Callable[[], list[Tensor]]:
    """Return a function that gives the tensors after a step. See `Seeds.step`.

    The function holds only copy-on-write copies of the tensors that move. If the `old` tensors are
    gone when it is called, those copies take over their memory.
    """
    wide, new, anchor = getattr(torch, skeleton.gene_type.__name__), list(old), anchor * bool(pull)
    for k in by.block:
        new[k] = copy_on_write(old[k]) if old[k].dtype == wide else old[k].to(wide)

    def finish() -> list[Tensor]:
        for k in by.block if pull else ():
            new[k].lerp_(anchor[k].to(wide), pull)
        for k, factors in _for_device(skeleton, by).summands(skeleton.shapes, skeleton.send):
            left, right = _sparing_fixed(skeleton, k, factors)
            if right is None:
                new[k].view(-1).add_(left)
            else:
                new[k].view(left.shape[1], -1).addmm_(left.T.to(wide), right.to(wide))
        return sharing_unmoved(skeleton, new, by.block)

    return finish


def sharing_unmoved(skeleton: Skeleton, values: list[Tensor], among: Iterable[int]) -> list[Tensor]:
    """Put the module's own tensors in the place of any equal ones among these slots.

    That saves memory. And as the last bits of a product on a CPU can depend on where in memory a
    matrix begins, a resumed run must have the same tensors as an unbroken one.
    """
    for k in among:
        if values[k].is_cpu and values[k].equal(own := skeleton.first_values[k]):
            values[k] = own
    return values


def trial_factors(skeleton: Skeleton) -> list[Factors]:
    """Return two variations of the module's own values for trial calls. The first changes nothing.

    A layer of zeros would hide faults from a trial on the module's own values.
    """
    sizes = skeleton.remembered("sizes", lambda: _sizes_of(skeleton.first_values))
    sigmas = np.where(np.isfinite(sizes) & (sizes > 0), _TRIAL_SHARE * sizes, _TRIAL_SPREAD)
    seeds, signs = np.zeros(2, np.intp), np.array([0.0, 1.0])
    return factors_of(skeleton, Perturbation(np.arange(len(sigmas)), sigmas, seeds, signs, rank=1))


def trial_values(skeleton: Skeleton, factors: Sequence[Factors] = ()) -> list[Tensor]:
    """Return the values of one of those variations, by default the second, as `Varied` tensors."""
    own = factors or [Factors(a[1], b if b is None else b[1]) for a, b in trial_factors(skeleton)]
    return list(map(varied_value, skeleton.first_values, skeleton.first_values, own))
