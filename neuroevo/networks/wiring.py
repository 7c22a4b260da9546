"""Checks a graph's links, and works out the order in which to compute them."""

import functools

import numpy as np
from numpy.typing import ArrayLike

from neuroevo.base.types import Indices, Mask
from neuroevo.checks import InputError
from neuroevo.networks.layout import MAX_GENES
from neuroevo.networks.parts import whole_numbers


class Wiring:
    """The part of a graph that its weights do not change. Copies of a graph share one.

    Args:
        counts: The numbers of the inputs, the hidden units and the outputs.
        sources, targets, delayed: The graph's links, which must have been checked.

    Attributes:
        remembered: The units that a delayed link reads.
        order: The genes, sorted by the unit that they feed.
        reads, starts: For the genes in that order, `Links.sources` and `Links.starts`.
    """

    def __init__(
        self, counts: tuple[int, int, int], sources: Indices, targets: Indices, delayed: Mask
    ) -> None:
        self._n_inputs, self._first_output = counts[0], counts[0] + counts[1]
        self._n_units = units = sum(counts)
        self.sources, self.targets, self.delayed = sources, targets, delayed
        self.remembered = np.bincount(sources[delayed]).nonzero()[0]
        self.remembered.flags.writeable = False
        self.order = targets.argsort(kind="stable")
        reads = sources % (units + 1)
        if len(self.remembered):
            reads[delayed] = units + 1 + self.remembered.searchsorted(sources[delayed])
        self.reads = reads[self.order]
        self.starts = targets[self.order].searchsorted(np.arange(units + 1))

    def __getstate__(self) -> dict[str, object]:
        return {name: x for name, x in vars(self).items() if name not in ("groups", "depths")}

    @functools.cached_property
    def groups(self) -> list[tuple[slice, Indices]]:
        """Each run of neighbouring units that read the same places, paired with those places."""
        found: list[tuple[slice, Indices]] = []
        for unit in range(self._n_inputs, self._n_units):
            read, first = self.reads[self.starts[unit] : self.starts[unit + 1]], unit
            if found and unit != self._first_output and np.array_equal(read, found[-1][1]):
                first = found.pop()[0].start
            found.append((slice(first, unit + 1), read))
        return found

    @functools.cached_property
    def depths(self) -> Indices:
        # The places after the units are the bias and the memory, which are there from the start.
        depths = np.zeros(self._n_units + 1 + len(self.remembered), dtype=np.intp)
        for unit in range(self._n_inputs, self._first_output):
            read = self.reads[self.starts[unit] : self.starts[unit + 1]]
            depths[unit] = depths[read].max(initial=0) + 1
        depths[self._first_output :] = depths.max() + 1
        depths.flags.writeable = False
        return depths[: self._n_units]


def checked(
    counts: tuple[int, int, int], sources: ArrayLike, targets: ArrayLike, delayed: ArrayLike | None
) -> Wiring:
    """Check the links of a graph with so many inputs, hidden units and outputs."""
    sources = whole_numbers("sources", sources, "units' numbers")
    targets = whole_numbers("targets", targets, "units' numbers")
    check_link_count(len(sources))
    flags = np.zeros(len(sources)) if delayed is None else np.asarray(delayed)
    if not sources.shape == targets.shape == flags.shape:
        raise InputError("sources, targets and delayed must each have one value for each link.")
    if not np.all((flags == 0) | (flags == 1)):
        raise InputError("delayed must hold only True and False.")
    if found := first_fault((counts[0], counts[2]), sum(counts), sources, targets, flags == 1):
        raise InputError(f"Link {found[0]}, {found[1]}.")
    return Wiring(counts, sources, targets, flags == 1)


def first_fault(
    ends: tuple[int, int],
    units: int | Indices,
    sources: Indices,
    targets: Indices,
    delayed: Mask,
    offsets: int | Indices = 0,
) -> tuple[int, str] | None:
    """Find a link that no graph with so many inputs, outputs and units may have, and say why.

    For the links of several graphs, `units` and `offsets` have a value for each link: the units of
    its own graph, and those of all the graphs before.
    """
    now, span = ~delayed, int(np.max(units, initial=0)) + 1
    keys = 2 * ((offsets + targets) * span + sources + 1) + delayed
    ordered, repeated = np.sort(keys), np.zeros(len(keys), dtype=bool)
    if (ordered[1:] == ordered[:-1]).any():
        repeated[:] = True
        repeated[np.unique(keys, return_index=True)[1]] = False
    for wrong, fault in (
        ((sources < -1) | (sources >= units), "reads no unit: they run from 0 to {last}"),
        ((targets < ends[0]) | (targets >= units), "must feed a hidden unit or an output"),
        (delayed & (sources < 0), "is a bias, which cannot be delayed"),
        (now & (sources >= units - ends[1]), "leaves an output, so it must be delayed"),
        (now & (sources >= targets), "leads back. Delay it, or renumber the hidden units"),
        (repeated, "is listed twice"),
    ):
        if wrong.any():
            k = int(wrong.argmax())
            last = np.broadcast_to(units, len(keys))[k] - 1
            return k, f"from unit {sources[k]} to {targets[k]}, {fault.format(last=last)}"
    return None


def check_link_count(count: int) -> None:
    if count > MAX_GENES:
        raise InputError(f"The graph has {count:,} genes; the limit is {MAX_GENES:,}.")


def grouped(keys: Indices) -> list[Indices]:
    """List the places of each key, with the keys in rising order."""
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)
