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
    """One layer after the inputs. Units are numbered through the network, inputs first.

    Its genes form a row-major (units, sources + 1) matrix: each unit's incoming weights, then
    its bias.
    """

    units: slice
    sources: slice
    genes: slice

    @property
    def width(self) -> int:
        """The number of its units."""
        return int(self.units.stop - self.units.start)

    @property
    def fan_in(self) -> int:
        """The number of units that each of its units reads."""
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
