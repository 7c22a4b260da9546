"""The store of the networks of `Members`, with which a changed archive copies only newcomers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from neuroevo.base.types import Indices
from neuroevo.networks.candidates import GeneRows
from neuroevo.networks.evolvable import Evolvable
from neuroevo.networks.graph import Graph
from neuroevo.networks.network import Network


class Shelf:
    """Networks that never move or change, with room after them for more.

    Networks of one topology are held as `GeneRows` of all their live genes, and others in a list.
    Successive archives share a shelf. When it is full, the networks in use go to a new one.
    """

    def __init__(self, networks: Sequence[Any], room: int = 0) -> None:
        self._count, self._capacity = len(networks), len(networks) + room
        self._networks: Any = networks
        if room and isinstance(networks, GeneRows):
            genes = np.empty((self._capacity, len(networks.block)), networks.genes.dtype)
            genes[: self._count] = networks.genes
            self._networks = GeneRows(networks.like, networks.block, genes)
        elif room:
            self._networks = list(networks)

    def network(self, place: int) -> Any:
        """Return the network in one place."""
        return self._networks[place]

    def taken(self, places: Indices) -> Sequence[Any]:
        """Return the networks in these places. They share no array that may change."""
        held = self._networks
        if isinstance(held, GeneRows):
            return GeneRows(held.like, held.block, held.genes[places])
        return tuple(held[k] for k in places.tolist())

    def with_more(self, used: Indices, more: Sequence[Any]) -> tuple[Shelf, Indices]:
        """Return a shelf that has the `used` networks and `more`, and their places."""
        shelf, has_room = self, self._count + len(more) <= self._capacity
        if has_room and isinstance(self._networks, GeneRows):
            rows = _as_rows(more, self._networks.like)
            more, has_room = rows or more, rows is not None
        if not has_room:
            kept = self.taken(used)
            old = _as_rows(kept or more[:1])
            rows = _as_rows(more, old.like) if old else None
            kept, more = (old[: len(kept)], rows) if old and rows else (tuple(kept), more)
            shelf, used = Shelf(kept, len(kept) // 2 + 2 * len(more)), np.arange(len(kept))
        return shelf, np.concatenate([used, shelf._put(more)])

    def _put(self, more: Any) -> Indices:
        first, self._count = self._count, self._count + len(more)
        if isinstance(self._networks, GeneRows):
            self._networks.genes[first : self._count] = more.genes
        else:
            self._networks.extend(more)
        return np.arange(first, self._count)


def _as_rows(networks: Sequence[Any], like: Evolvable | None = None) -> GeneRows | None:
    """Return the networks as rows of all their live genes, if they differ in nothing else."""
    kinds = [networks.like] if isinstance(networks, GeneRows) else networks
    like = kinds[0] if like is None else like
    if not all(_are_alike(like, network) for network in kinds):
        return None
    live = np.flatnonzero(like.mask)
    if isinstance(networks, GeneRows) and np.array_equal(networks.block, live):
        return GeneRows(like, live, networks.genes.astype(like.weights.dtype, copy=False))
    genes = np.array([network.weights[live] for network in kinds])
    if isinstance(networks, GeneRows):
        genes = genes.repeat(len(networks), axis=0)
        genes[:, live.searchsorted(networks.block)] = networks.genes
    return GeneRows(like, live, genes)


def _are_alike(one: Evolvable, other: Evolvable) -> bool:
    if one is other:
        return True
    if type(one) is not type(other) or not np.array_equal(one.mask, other.mask):
        return False
    if isinstance(one, Network | Graph):
        return one.with_genes(np.arange(one.n_genes), other.weights) == other
    return np.array_equal(one.weights[~one.mask], other.weights[~one.mask])
