"""A population of NEAT's genomes as two tables, so that an operator takes all of them at once."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neuroevo import Floats, Indices, InputError, Mask, compiled
from neuroevo.storage import stored

__all__ = ["Genomes", "LinkGenes", "UnitGenes"]


@stored("NEAT.links")
class LinkGenes(NamedTuple):
    """Columns with a row for each link and bias, sorted by owner and then by innovation number.

    Attributes:
        owners: The genome that each belongs to.
        sources, targets, delayed: As in the `Graph` of that genome. Disabled links too keep its
            rules, so that enabling one can make no cycle.
    """

    owners: Indices
    innovations: Indices
    sources: Indices
    targets: Indices
    delayed: Mask
    enabled: Mask
    weights: Floats


@stored("NEAT.units")
class UnitGenes(NamedTuple):
    """Columns with a row for each hidden unit, by owner and then in the order of computing.

    Attributes:
        activations: Each as its place among the run's names of activations.
    """

    owners: Indices
    innovations: Indices
    activations: Indices


_Table = TypeVar("_Table", bound=tuple[NDArray[Any], ...])


@stored("NEAT.genomes")
@dataclass(frozen=True, eq=False)
class Genomes:
    """`len` counts them, and `genomes[rows]` gives those at a list of rows. Change no array.

    Children share arrays with parents, so an operator makes new ones, as `with_links` does.
    """

    size: int
    n_inputs: int
    n_outputs: int
    links: LinkGenes
    units: UnitGenes

    def __len__(self) -> int:
        return self.size

    @functools.cached_property
    def first_links(self) -> Indices:
        """Where each genome's rows of `links` begin, and then where the last ends."""
        return self.links.owners.searchsorted(np.arange(self.size + 1))

    @functools.cached_property
    def first_units(self) -> Indices:
        """The same for `units`."""
        return self.units.owners.searchsorted(np.arange(self.size + 1))

    @property
    def n_links(self) -> Indices:
        """Each genome's link genes, with the biases and the disabled ones."""
        return self.first_links[1:] - self.first_links[:-1]

    @property
    def n_hidden(self) -> Indices:
        """Each genome's hidden units."""
        return self.first_units[1:] - self.first_units[:-1]

    @property
    def into_outputs(self) -> Mask:
        """For each link, whether its target is an output."""
        return self.links.targets >= self.n_inputs + self.n_hidden[self.links.owners]

    def __getitem__(self, rows: ArrayLike) -> Genomes:
        given = np.asarray(rows)
        chosen = np.arange(self.size)[given].reshape(-1) if given.size else np.empty(0, np.intp)
        links = _of_owners(self.links, self.first_links, chosen)
        units = _of_owners(self.units, self.first_units, chosen)
        return Genomes(len(chosen), self.n_inputs, self.n_outputs, links, units)

    @staticmethod
    def joined(parts: Sequence[Genomes]) -> Genomes:
        """One population of them all, in their order."""
        size, links, units = 0, [], []
        for part in parts:
            links.append(part.links._replace(owners=part.links.owners + size))
            units.append(part.units._replace(owners=part.units.owners + size))
            size += part.size
        return replace(parts[0], size=size, links=stacked(links), units=stacked(units))

    def with_links(self, **columns: Any) -> Genomes:
        """A copy with other values in some columns, as in `with_links(weights=...)`."""
        for name, values in columns.items():
            if np.shape(values) != self.links.owners.shape:
                raise InputError(
                    f"{name} needs a value for each of the {len(self.links.owners):,} link genes, "
                    f"but has the shape {np.shape(values)}."
                )
        return replace(self, links=self.links._replace(**columns))

    def with_new_links(self, new: LinkGenes) -> Genomes:
        """A copy that also has these genes."""
        links = stacked([self.links, new])
        keys = links.owners * (links.innovations.max(initial=0) + 1) + links.innovations
        return replace(self, links=taken(links, keys.argsort(kind="stable")))

    def without(self, links: Mask, units: Mask) -> Genomes:
        """A copy without those rows of the two tables, and without any link of such a unit."""
        kept = taken(self.units, np.flatnonzero(~units))
        if not units.any():
            return replace(self, links=taken(self.links, np.flatnonzero(~links)))
        places = self._places
        is_gone = np.zeros(places.count, dtype=bool)
        is_gone[places.hidden[units]] = True
        gone_before = is_gone.cumsum()
        in_earlier_genomes = gone_before[places.offsets - 1]
        renumbered = self.links._replace(
            sources=self.links.sources - gone_before[places.sources] + in_earlier_genomes,
            targets=self.links.targets - gone_before[places.targets] + in_earlier_genomes,
        )
        rows = np.flatnonzero(~(links | is_gone[places.sources] | is_gone[places.targets]))
        return replace(self, links=taken(renumbered, rows), units=kept)

    def feeding_outputs(self, through: Mask) -> Mask:
        """For each hidden unit, whether a path of those links leads from it to an output."""
        places = self._places
        reached = np.ones(places.count, dtype=bool)
        reached[places.hidden] = False
        return _spread(reached, places.targets, places.sources, through)[places.hidden]

    def fed_by_inputs(self, through: Mask) -> Mask:
        """For each hidden unit, whether such a path leads to it from an input or an output."""
        places, through = self._places, through & (self.links.sources >= 0)
        reached = np.ones(places.count, dtype=bool)
        reached[places.hidden] = False
        return _spread(reached, places.sources, places.targets, through)[places.hidden]

    @functools.cached_property
    def _places(self) -> _Places:
        ends = 1 + self.n_inputs + self.n_outputs
        firsts = self.first_units + ends * np.arange(self.size + 1) + 1
        offsets, owners = firsts[self.links.owners], self.units.owners
        hidden = np.arange(len(owners)) + ends * owners + 1 + self.n_inputs
        sources, targets = offsets + self.links.sources, offsets + self.links.targets
        return _Places(int(firsts[-1]), offsets, sources, targets, hidden)

    def __getstate__(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in self.__dataclass_fields__}


class _Places(NamedTuple):
    """One numbering for all the genomes' units, with a place for a bias before each genome's.

    Attributes:
        offsets: For each link, the place of its genome's first input.
        sources, targets: The places of each link's ends.
        hidden: The place of each hidden unit.
    """

    count: int  # type: ignore[assignment]
    offsets: Indices
    sources: Indices
    targets: Indices
    hidden: Indices


@compiled
def _spread(reached: Mask, starts: Indices, ends: Indices, through: Mask) -> Mask:
    """With every place that those of the steps from `starts` to `ends` lead to."""
    if not len(starts) == len(ends) == len(through):
        raise InputError("The links' columns, and any mask of them, must be of one length.")
    for k in range(len(ends)):
        if not (0 <= starts[k] < len(reached) and 0 <= ends[k] < len(reached)):
            raise InputError("A link joins a unit that its genome does not have.")
    has_grown = True
    while has_grown:
        has_grown = False
        for k in range(len(ends)):
            if through[k] and reached[starts[k]] and not reached[ends[k]]:
                reached[ends[k]] = has_grown = True
    return reached


def taken(table: _Table, rows: Indices) -> _Table:
    return type(table)(*[column.take(rows) for column in table])


def stacked(tables: Sequence[_Table]) -> _Table:
    return type(tables[0])(*map(np.concatenate, zip(*tables, strict=True)))


def _of_owners(table: _Table, firsts: Indices, chosen: Indices) -> _Table:
    owners, rows = _rows_of(firsts, chosen)
    return type(table)(*[owners, *[column.take(rows) for column in table[1:]]])


@compiled
def _rows_of(firsts: Indices, chosen: Indices) -> tuple[Indices, Indices]:
    """The chosen genomes' rows, and for each its genome's place among the chosen."""
    count = 0
    for genome in chosen:
        count += firsts[genome + 1] - firsts[genome]
    owners, rows, at = np.empty(count, np.intp), np.empty(count, np.intp), 0
    for place, genome in enumerate(chosen):
        for row in range(firsts[genome], firsts[genome + 1]):
            owners[at], rows[at], at = place, row, at + 1
    return owners, rows
