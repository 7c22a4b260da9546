"""Candidates: the networks that are scored together.

Any sequence of networks will do. Three kinds hold many networks in a few arrays, and build one only
when it is asked for: `GeneRows` for networks of one topology, `Graphs` for different ones, and
`Seeds` for random variations of one network.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from neuroevo.base.tags import stored
from neuroevo.base.types import Floats, Indices
from neuroevo.networks.evolvable import Evolvable
from neuroevo.networks.graphs import Graphs
from neuroevo.networks.perturbation import places_of
from neuroevo.networks.seeds import Seeds
from neuroevo.networks.tensors import TensorNetwork


@stored("GeneRows")
class GeneRows(Sequence[Any]):
    """A sequence of networks that differ only in one block of genes.

    The networks are held as one array, and each is built only when it is asked for. `Run.score`
    scores them much faster than a list of networks.

    Args:
        like: The network whose other genes they all share.
        block: The indices of the genes that differ, (block,).
        genes: Each network's values for those genes, (networks, block).
        cache: A dict in which scoring keeps its work on the shared genes, such as the outputs of
            frozen layers. Give the same dict again only while those genes stay the same. With None,
            nothing is kept.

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
        """Return the same values for the block within another network.

        :meta private:
        """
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


def alone(network: Evolvable) -> Sequence[Any]:
    """Return one network as candidates. A module stays whole, since it may be very large."""
    return (network,) if isinstance(network, TensorNetwork) else gene_row(network)


def gene_row(network: Evolvable) -> GeneRows:
    """Return one network as `GeneRows` of one candidate, whose block is all the live genes."""
    block = np.flatnonzero(network.mask)
    return GeneRows(network, block, network.weights[None, block])


def for_scoring(seeds: Seeds) -> Sequence[Any]:
    """Return a module's seeds as they are, and any other's as the `GeneRows` that kernels take."""
    if isinstance(like := seeds.like, TensorNetwork):
        return seeds
    shapes = like.gene_shapes()
    block = np.r_[tuple(places_of(shapes)[k] for k in seeds.perturbation.block)]
    with np.errstate(all="ignore"):
        factors = seeds.perturbation.factors(shapes)
        changes = [a if b is None else (a.mT @ b).reshape(len(a), -1) for a, b in factors]
        genes = like.weights[block].astype(float) + np.concatenate(changes, axis=1)
    return GeneRows(like, block[live := like.mask[block]], genes[:, live])


def finite_rows(candidates: Sequence[Any]) -> Indices:
    """Return the indices of the candidates whose genes are all finite."""
    if isinstance(candidates, GeneRows):
        return np.flatnonzero(np.isfinite(candidates.genes).all(axis=1))
    if isinstance(candidates, Graphs) and np.isfinite(candidates.link_lists.weights).all():
        return np.arange(len(candidates))
    if isinstance(candidates, Seeds):
        return np.arange(len(candidates) if candidates.like.has_finite_genes() else 0)
    return np.flatnonzero([network.has_finite_genes() for network in candidates])


def finite_among(candidates: Sequence[Any]) -> tuple[Indices, Sequence[Any]]:
    """Return the indices of the candidates whose genes are all finite, and those candidates."""
    rows = finite_rows(candidates)
    if isinstance(candidates, GeneRows):
        return rows, GeneRows(candidates.like, candidates.block, candidates.genes[rows])
    if isinstance(candidates, Graphs | Seeds) and len(rows) == len(candidates):
        return rows, candidates
    return rows, [candidates[k] for k in rows.tolist()]


def link_counts(candidates: Sequence[Evolvable]) -> Indices:
    """Return each candidate's `n_weights`, (candidates,)."""
    if isinstance(candidates, Graphs):
        return candidates.n_weights
    if isinstance(candidates, Seeds) or (
        isinstance(candidates, GeneRows) and candidates.like.is_plain_data()
    ):
        return np.full(len(candidates), candidates.like.n_weights)
    return np.array([network.n_weights for network in candidates], np.intp)


def each_changed(candidates: Sequence[Any], change: Callable[[Any], Any]) -> Sequence[Any]:
    """Apply a change that leaves the genes alone, such as a new output function, to each one."""
    if isinstance(candidates, GeneRows | Graphs | Seeds):
        return candidates.with_like(change(candidates.like))
    return tuple(map(change, candidates))
