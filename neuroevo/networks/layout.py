"""Where each weight sits in the flat genome."""

import functools
import itertools
from dataclasses import dataclass

import numpy as np

from neuroevo.base.types import Indices
from neuroevo.checks import InputError

MAX_GENES = 20_000_000


@dataclass(frozen=True)
class Layer:
    """The place of one layer in a `Network`. The inputs are not a `Layer`.

    Units are numbered through the whole network, inputs first. The layer's genes form a row-major
    (units, sources + 1) matrix, which holds each unit's incoming weights and then its bias.

    Attributes:
        units: The slice of the units that belong to the layer.
        sources: The slice of the units that the layer reads.
        genes: The slice of the genome that holds the layer's weights and biases.
    """

    units: slice
    sources: slice
    genes: slice

    @property
    def width(self) -> int:
        """The number of units in the layer."""
        return int(self.units.stop - self.units.start)

    @property
    def fan_in(self) -> int:
        """The number of units that each unit of the layer reads."""
        return int(self.sources.stop - self.sources.start)


class Layout:
    """The part of a network that its sizes and shortcuts fix. Equal networks share one."""

    def __init__(self, sizes: tuple[int, ...], shortcuts: bool) -> None:
        starts = [0, *itertools.accumulate(sizes)]
        layers = []
        self.n_genes = 0
        for previous, first, end in zip(starts, starts[1:], starts[2:], strict=False):
            source = 0 if shortcuts else previous
            genes = slice(self.n_genes, self.n_genes + (end - first) * (first - source + 1))
            layers.append(Layer(slice(first, end), slice(source, first), genes))
            self.n_genes = genes.stop
        if self.n_genes > MAX_GENES:
            raise InputError(
                f"A network of sizes {list(sizes)} has {self.n_genes:,} genes; the limit is "
                f"{MAX_GENES:,}. Use fewer or narrower layers."
            )
        self.layers = tuple(layers)

    @functools.cached_property
    def sources(self) -> Indices:
        return _joined(
            [np.tile(np.r_[layer.sources, -1], layer.width) for layer in self.layers],
        )

    @functools.cached_property
    def targets(self) -> Indices:
        return _joined([np.repeat(np.r_[layer.units], layer.fan_in + 1) for layer in self.layers])


def _joined(parts: list[Indices]) -> Indices:
    joined = np.concatenate(parts)
    joined.flags.writeable = False
    return joined


layout_of = functools.lru_cache(maxsize=128)(Layout)
