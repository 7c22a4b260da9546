"""Random variations of a network's tensors, described by seeds.

A matrix of m by n genes varies by a product of two thin random factors, which is r(m + n) numbers
for a rank of r. See Sarkar and others (2025), arXiv:2511.16652. A vector gets ordinary noise, and
so does a matrix that is too small for factors to save anything. NumPy draws all of it, so that a
seed stands for the same variation on every device.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from neuroevo.base.tags import stored
from neuroevo.base.types import Floats, Indices

Shape = tuple[int, ...]
Send = Callable[[Floats], Any]

# A sum of variations draws this many numbers at a time, or this share of the genes if that is more.
_DRAWN_AT_ONCE, _DRAWN_SHARE = 1_000_000, 1 / 64


class Factors(NamedTuple):
    """Several candidates' variations of one tensor, as arrays or as tensors on a device.

    A candidate's variation is `left.T @ right`, where `left` is (candidates, rank, m) and `right`
    is (candidates, rank, n). If `right` is None, `left` is the variation, (candidates, genes).
    """

    left: Any
    right: Any


@stored("Perturbation")
class Perturbation(NamedTuple):
    """All that tells some candidates from the network that they vary. See `Seeds` for its fields.

    Its methods take the `shapes` of all the network's tensors, and a function `send` that moves an
    array of noise to where those tensors are.
    """

    block: Indices
    sigmas: Floats
    seeds: Indices
    signs: Floats
    rank: int

    def factors(self, shapes: Sequence[Shape], send: Send = np.asarray) -> list[Factors]:
        """Draw the factors of each tensor in the block."""
        lengths, count = self._lengths(shapes), len(self.seeds)
        drawn = np.empty((count, sum(lengths)), np.float32)
        for k, seed in enumerate(self.seeds):
            if k and seed == self.seeds[k - 1]:
                drawn[k] = drawn[k - 1]
            else:
                np.random.default_rng(seed).standard_normal(dtype=np.float32, out=drawn[k])
        edges = list(itertools.accumulate(lengths, initial=0))
        spans = list(zip(edges[::2], edges[1::2], edges[2::2], strict=False))
        for sigma, (first, middle, end) in zip(self.sigmas, spans, strict=True):
            scales = self.signs * sigma / math.sqrt(self.rank if middle < end else 1)
            drawn[:, first:middle] *= scales.astype(np.float32)[:, None]
        sent, shape = send(drawn), (count, self.rank, -1)
        return [
            Factors(sent[:, first:middle].reshape(shape), sent[:, middle:end].reshape(shape))
            if middle < end
            else Factors(sent[:, first:end], None)
            for first, middle, end in spans
        ]

    def summands(
        self, shapes: Sequence[Shape], send: Send = np.asarray
    ) -> Iterator[tuple[int, Factors]]:
        """Yield tensors' numbers, with factors whose products add up to all the variations.

        These factors have no axis of candidates, and only a few of them exist at a time.
        """
        seeds, places = np.unique(self.seeds, return_inverse=True)
        signs = np.bincount(places, self.signs).astype(float)
        room = max(_DRAWN_AT_ONCE, _DRAWN_SHARE * sum(math.prod(shapes[k]) for k in self.block))
        used, size = np.flatnonzero(signs), max(1, int(room // sum(self._lengths(shapes))))
        for rows in (used[first : first + size] for first in range(0, len(used), size)):
            factors = self._replace(seeds=seeds[rows], signs=signs[rows]).factors(shapes, send)
            for k, (left, right) in zip(self.block.tolist(), factors, strict=True):
                if right is None:
                    yield k, Factors(left.sum(0), None)
                else:
                    yield k, Factors(*(x.reshape(-1, x.shape[-1]) for x in (left, right)))
            del factors, left, right  # The next ones can then take their memory.

    def _lengths(self, shapes: Sequence[Shape]) -> list[int]:
        """List the numbers in each left and right factor. More axes fold to the squarest matrix."""
        lengths, rank = list[int](), self.rank
        for shape in (shapes[k] for k in self.block):
            folds = ((math.prod(shape[:k]), math.prod(shape[k:])) for k in range(1, len(shape)))
            m, n = min(folds, key=sum, default=(math.prod(shape), 1))
            lengths += (rank * m, rank * n) if rank * (m + n) < m * n else (m * n, 0)
        return lengths


def scales_for(sizes: Floats, fan_ins: Sequence[int], width: int) -> Floats:
    """Return the change in each tensor's genes that has about the same effect on a network.

    Args:
        sizes: The root mean square of each tensor's genes.
        fan_ins: The inputs of a unit in each matrix, and 0 for a vector or a table of embeddings.
            A matrix of zeros counts as nearly as large as a freshly drawn one.
        width: The most inputs that any unit has. A vector's noise is shrunk by its root, since
            a few of a pretrained model's biases and gains can upset all that follows them.
    """
    least = 0.5 / np.sqrt(np.maximum(fan_ins, 1))
    return np.asarray(np.maximum(sizes, least) / np.where(fan_ins, 1, math.sqrt(width)))


def fan_in_of(shape: Shape) -> int:
    """Return the inputs of a unit in a matrix of this shape, or 0 if it is a vector."""
    return math.prod(shape[1:]) if len(shape) > 1 else 0


def places_of(shapes: Sequence[Shape]) -> list[slice]:
    """Return where in the genome each tensor of these shapes lies."""
    edges = itertools.accumulate(map(math.prod, shapes), initial=0)
    return list(itertools.starmap(slice, itertools.pairwise(edges)))
