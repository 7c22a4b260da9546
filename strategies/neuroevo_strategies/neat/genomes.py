"""A population of NEAT's genomes as two tables, so that an operator takes all of them at once."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from neuroevo import Floats, Indices, InputError, Mask, compiled
from neuroevo.storage import stored

__all__ = ["Genomes", "LinkGenes", "UnitGenes"]


@stored("NEAT.links")
class LinkGenes(NamedTuple):
    """The link and bias genes of a population, as a table in which each field is one column.

    The table has an entry for each gene, sorted by owner and then by innovation number. Disabled
    links keep the rules of a `Graph` too, so enabling one makes no cycle.

    Attributes:
        owners: The index of the genome that each gene belongs to.
        innovations: The innovation numbers, by which the genes of two genomes are lined up.
        sources, targets: The units that each link joins, numbered within its genome as in a
            `Graph`. The source of a bias is -1.
        delayed: Whether each link reads its source's value from the step before.
        enabled: Whether each gene is part of the genome's network.
        weights: The value of each gene. The network's weight is this value times the factor that
            the option `steepness` of `NEAT` describes.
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
    """The hidden units of a population, as a table in which each field is one column.

    The table has an entry for each unit, sorted by owner and then in the order of computing.

    Attributes:
        owners: The index of the genome that each unit belongs to.
        innovations: The innovation numbers, by which the units of two genomes are lined up.
        activations: Each unit's activation, as an index into the run's names of activations.
    """

    owners: Indices
    innovations: Indices
    activations: Indices


_Table = TypeVar("_Table", bound=tuple[NDArray[Any], ...])


@stored("NEAT.genomes")
@dataclass(frozen=True, eq=False)
class Genomes:
    """A population of NEAT's genomes. `len` counts them, and `genomes[indices]` picks some.

    Children share arrays with their parents, so an operator must not change an array in place. It
    makes new arrays, and passes them to `with_links`.

    Attributes:
        size: The number of genomes.
        n_inputs, n_outputs: The numbers of inputs and outputs, which all the genomes share.
        links: The link and bias genes of all the genomes, as `LinkGenes`.
        units: The hidden units of all the genomes, as `UnitGenes`.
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
        """The index in `links` at which each genome begins, and last the total, (genomes + 1,)."""
        return self.links.owners.searchsorted(np.arange(self.size + 1))

    @functools.cached_property
    def first_units(self) -> Indices:
        """The index in `units` at which each genome begins, and last the total, (genomes + 1,)."""
        return self.units.owners.searchsorted(np.arange(self.size + 1))

    @property
    def n_links(self) -> Indices:
        """The number of each genome's link genes, with the biases and the disabled ones."""
        return np.bincount(self.links.owners, minlength=self.size)

    @property
    def n_hidden(self) -> Indices:
        """The number of each genome's hidden units."""
        return np.bincount(self.units.owners, minlength=self.size)

    @functools.cached_property
    def hidden_ends(self) -> Indices:
        """Each link's source and target as an index in `units`, or -1 if not hidden, (2, links)."""
        return _hidden_ends(self.links, self.first_units, self.n_inputs, self.n_outputs)

    @property
    def into_outputs(self) -> Mask:
        """Whether each link's target is an output."""
        return np.asarray(self.hidden_ends[1] < 0)

    def __getitem__(self, rows: Any) -> Genomes:
        chosen = np.arange(self.size)[list(rows) if isinstance(rows, tuple) else rows].ravel()
        links = _owned(self.links, self.first_links, chosen)
        units = _owned(self.units, self.first_units, chosen)
        return Genomes(len(chosen), self.n_inputs, self.n_outputs, links, units)

    @staticmethod
    def joined(parts: Sequence[Genomes]) -> Genomes:
        """Return one population that has the genomes of several, in their order.

        Args:
            parts: One or more `Genomes` with the same numbers of inputs and outputs.
        """
        size, links, units = 0, [], []
        for part in parts:
            links.append((part.links.owners + size, *part.links[1:]))
            units.append((part.units.owners + size, *part.units[1:]))
            size += part.size
        tables = LinkGenes(*stacked(links)), UnitGenes(*stacked(units))
        return Genomes(size, parts[0].n_inputs, parts[0].n_outputs, *tables)

    def with_tables(self, links: LinkGenes, units: UnitGenes) -> Genomes:
        """Return a population of the same size that has other genes.

        Args:
            links: The new `LinkGenes`, sorted by owner and then by innovation number.
            units: The new `UnitGenes`, sorted by owner and then in the order of computing.
        """
        return Genomes(self.size, self.n_inputs, self.n_outputs, links, units)

    def with_links(self, **columns: Any) -> Genomes:
        """Return a copy with other values in some columns of `links`.

        Args:
            columns: An array with a value for each link gene, for each column to replace, as in
                `with_links(weights=...)`.
        """
        for name, values in columns.items():
            if np.shape(values) != self.links.owners.shape:
                raise InputError(
                    f"{name} needs a value for each of the {len(self.links.owners):,} link genes, "
                    f"but has the shape {np.shape(values)}."
                )
        return self.with_tables(self.links._replace(**columns), self.units)

    def with_new_links(self, *new: LinkGenes) -> Genomes:
        """Return a copy that has further link genes.

        Args:
            new: Any number of `LinkGenes`, whose entries may be in any order.
        """
        links = LinkGenes(*stacked([self.links, *new]))
        return self.with_tables(taken(links, sort_keys(links).argsort(kind="stable")), self.units)

    def without(self, links: Mask, units: Mask) -> Genomes:
        """Return a copy without some links and units. The remaining units are numbered anew.

        Args:
            links: A Boolean mask that marks the link genes to remove.
            units: A Boolean mask that marks the hidden units to remove, with all their links.
        """
        is_gone, (sources, targets) = np.concatenate([units, [False]]), self.hidden_ends
        kept = taken(self.links, (~(links | is_gone[sources] | is_gone[targets])).nonzero()[0])
        for ends in (kept.sources, kept.targets):
            _close_gaps(ends, kept.owners, self.first_units, self.n_inputs, units.nonzero()[0])
        return self.with_tables(kept, taken(self.units, (~units).nonzero()[0]))

    def feeding_outputs(self, through: Mask) -> Mask:
        """Return a Boolean mask of the hidden units from which a path leads to an output.

        Args:
            through: A Boolean mask of the links that a path may use, such as `links.enabled`.
        """
        sources, targets = self.hidden_ends
        return _reached(len(self.units.owners), targets, sources, through)

    def fed_by_inputs(self, through: Mask) -> Mask:
        """Return a Boolean mask of the hidden units that a path reaches from an input or output.

        Args:
            through: A Boolean mask of the links that a path may use, such as `links.enabled`.
        """
        sources, targets = self.hidden_ends
        is_link = through & (self.links.sources >= 0)
        return _reached(len(self.units.owners), sources, targets, is_link)

    def __getstate__(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in self.__dataclass_fields__}


def taken(table: _Table, rows: Indices) -> _Table:
    """Return a table of the given rows."""
    return type(table)(*[column.take(rows) for column in table])


def stacked(tables: Sequence[tuple[NDArray[Any], ...]]) -> list[NDArray[Any]]:
    """Return the columns of several tables, joined end to end."""
    return list(map(np.concatenate, zip(*tables, strict=True)))


def sort_keys(table: LinkGenes | UnitGenes) -> Indices:
    """Return a number for each row that rises with its owner, and then its innovation number."""
    # A population has under 2**23 genomes, and no run uses 2**40 innovation numbers.
    return (table.owners << 40) + table.innovations


def _owned(table: _Table, firsts: Indices, chosen: Indices) -> _Table:
    """Return the chosen genomes' part of a table, with the owners numbered from 0 again."""
    owners, rows = _rows_of(firsts, chosen)
    return type(table)(*[owners, *[column.take(rows) for column in table[1:]]])


@compiled
def _rows_of(firsts: Indices, chosen: Indices) -> tuple[Indices, Indices]:
    """Return, for each row of the chosen genomes, its genome's place among them and the row."""
    count = 0
    for genome in chosen:
        count += firsts[genome + 1] - firsts[genome]
    places, rows, at = np.empty(count, np.intp), np.empty(count, np.intp), 0
    for place, genome in enumerate(chosen):
        for row in range(firsts[genome], firsts[genome + 1]):
            places[at], rows[at], at = place, row, at + 1
    return places, rows


@compiled
def _hidden_ends(links: LinkGenes, first_units: Indices, n_inputs: int, n_outputs: int) -> Indices:
    owners, _, sources, targets = links[:4]
    if not len(owners) == len(sources) == len(targets):
        raise InputError("The links' columns must be of one length.")
    rows = np.empty((2, len(owners)), np.intp)
    for k, genome in enumerate(owners):
        if not 0 <= genome < len(first_units) - 1:
            raise InputError("A link's owner is not one of the genomes.")
        first, stop = first_units[genome], first_units[genome + 1]
        for end, unit in enumerate((sources[k], targets[k])):
            row = first + unit - n_inputs
            if unit < -1 or row >= stop + n_outputs:
                raise InputError("A link joins a unit that its genome does not have.")
            rows[end, k] = row if first <= row < stop else -1
    return rows


@compiled
def _reached(n_units: int, starts: Indices, ends: Indices, through: Mask) -> Mask:
    """Mark the hidden units that steps from `starts` to `ends` reach from a non-hidden unit."""
    if len(through) != len(ends):
        raise InputError("A mask of the links must have a value for each link.")
    reached = np.zeros(n_units + 1, np.bool_)
    reached[-1] = has_grown = True
    while has_grown:
        has_grown = False
        for k in range(len(ends)):
            if through[k] & reached[starts[k]] & ~reached[ends[k]]:
                reached[ends[k]] = has_grown = True
    return reached[:-1]


@compiled
def _close_gaps(
    ends: Indices, owners: Indices, firsts: Indices, inputs: int, gone: Indices
) -> None:
    """Lower each link's end by the number of `gone` rows of its genome's units before that end."""
    start = 0
    for k, genome in enumerate(owners):
        while start < len(gone) and gone[start] < firsts[genome]:
            start += 1
        at, row = start, min(firsts[genome] + ends[k] - inputs, firsts[genome + 1])
        while at < len(gone) and gone[at] < row:
            ends[k], at = ends[k] - 1, at + 1
