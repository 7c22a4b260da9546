"""Candidates: the networks that are scored together.

Any sequence of networks will do. Two kinds hold many networks in a few arrays, and build one only
when it is asked for: `GeneRows` for networks of one topology, and `Graphs` for different ones.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from neuroevo.base.tags import stored
from neuroevo.base.types import Floats, Indices
from neuroevo.networks.evolvable import Evolvable
from neuroevo.networks.graphs import Graphs


@stored("GeneRows")
class GeneRows(Sequence[Any]):
    """A sequence of networks that differ only in one block of genes.

    Args:
        like: The network whose other genes they all share.
        block: The indices of the genes that differ, (block,).
        genes: Each network's values for those genes, (networks, block).
        cache: A dict in which scoring keeps its work on the shared genes, such as the outputs of
            frozen layers. Give the same dict again only while those genes stay the same.

    >>> from neuroevo import Network
    >>> rows = GeneRows(Network([1, 1], weights=[1.0, 5.0]), [0], np.array([[2.0], [3.0]]))
    >>> [network([[1.0]]).item() for network in rows]
    [7.0, 8.0]
    """

    def __init__(
        self, like: Evolvable, block: Indices, genes: Floats, cache: dict[str, Any] | None = None
    ) -> None:
        self.like, self.block, self.genes, self.cache = like, block, genes, cache

    def with_like(self, like: Evolvable) -> GeneRows:
        """Return the same rows of genes within another network."""
        return GeneRows(like, self.block, self.genes)

    def __len__(self) -> int:
        return len(self.genes)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return GeneRows(self.like, self.block, self.genes[index])
        return self.like.with_genes(self.block, self.genes[index])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "cache": None}

    def __repr__(self) -> str:
        return f"<{len(self)} networks like {self.like!r}>"


def alone(network: Evolvable) -> GeneRows:
    """Return one network as a single row of all its live genes."""
    block = np.flatnonzero(network.mask)
    return GeneRows(network, block, network.weights[None, block])


def finite_rows(candidates: Sequence[Any]) -> Indices:
    """Return the indices of the candidates whose genes are all finite."""
    if isinstance(candidates, GeneRows):
        return np.flatnonzero(np.isfinite(candidates.genes).all(axis=1))
    if isinstance(candidates, Graphs) and np.isfinite(candidates.link_lists.weights).all():
        return np.arange(len(candidates))
    return np.flatnonzero([np.isfinite(network.weights).all() for network in candidates])


def finite_among(candidates: Sequence[Any]) -> tuple[Indices, Sequence[Any]]:
    """Return the indices of the candidates whose genes are all finite, and those candidates."""
    rows = finite_rows(candidates)
    if isinstance(candidates, GeneRows):
        return rows, GeneRows(candidates.like, candidates.block, candidates.genes[rows])
    if isinstance(candidates, Graphs) and len(rows) == len(candidates):
        return rows, candidates
    return rows, [candidates[k] for k in rows.tolist()]


def link_counts(candidates: Sequence[Evolvable]) -> Indices:
    """Return each candidate's `n_weights`, (candidates,)."""
    if isinstance(candidates, Graphs):
        return candidates.n_weights
    if isinstance(candidates, GeneRows) and candidates.like.is_plain_data():
        return np.full(len(candidates), candidates.like.n_weights)
    return np.array([network.n_weights for network in candidates], np.intp)


def each_changed(candidates: Sequence[Any], change: Callable[[Any], Any]) -> Sequence[Any]:
    """Apply a change that leaves the genes alone, such as a new output function, to each one."""
    if isinstance(candidates, GeneRows | Graphs):
        return candidates.with_like(change(candidates.like))
    return tuple(map(change, candidates))
