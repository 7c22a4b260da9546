"""What the loop, the partitions and the optimizers need of any kind of network."""

from __future__ import annotations

import functools
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from neuroevo.base.types import Floats, Indices, Mask
from neuroevo.checks import InputError


class Evolvable(ABC):
    """An immutable value with a genome. `Network` and `Graph` are two kinds.

    A kind of your own has the attribute `weights` and writes `with_genes`, which is all that
    optimizers and `Fitness` need. For data and control it also has `n_inputs` and `n_outputs`, and
    writes `__call__`. For the partitions of those names it writes `genes_by_layer` or
    `genes_by_unit`.

    Attributes:
        weights: The genome, a float array, (genes,).
        n_inputs, n_outputs: The columns that a call takes and gives.

    >>> from neuroevo import Fitness, evolve
    >>> class Point(Evolvable):
    ...     def __init__(self, weights):
    ...         self.weights = np.array(weights, dtype=float)
    ...     def with_genes(self, block, genes):
    ...         moved = Point(self.weights)
    ...         moved.weights[block] = genes
    ...         return moved
    >>> distance = Fitness(lambda point: np.abs(point.weights - [1, 2]).sum())
    >>> evolve("cma-es", Point([0, 0]), distance, 1000, seed=0).network.weights.round(3)
    array([1., 2.])
    """

    if TYPE_CHECKING:  # A subclass may have these as plain attributes.

        @property
        def weights(self) -> Floats: ...
        @property
        def n_inputs(self) -> int: ...
        @property
        def n_outputs(self) -> int: ...

    @abstractmethod
    def with_genes(self, block: Indices, genes: ArrayLike) -> Self:
        """A copy in which the genes at the indices `block` have new values."""

    def __call__(self, X: ArrayLike) -> Floats:
        """Outputs, (rows, outputs), for inputs X, (rows, inputs).

        The problem applies its own output function to them, such as a softmax for classes.
        """
        raise InputError(f"This problem calls the network. Give {type(self).__name__} a __call__.")

    @property
    def has_weights(self) -> bool:
        """If not, a run begins with `initialized`, from its seed."""
        return True

    @functools.cached_property
    def mask(self) -> Mask:
        """(genes,), False for a gene that no search may move."""
        return np.ones(self.n_genes, dtype=bool)

    @property
    def n_genes(self) -> int:
        """The genome's length."""
        return len(self.weights)

    @property
    def n_weights(self) -> int:
        """The size that results report: by default, the live genes."""
        return int(np.count_nonzero(self.mask))

    @property
    def topology(self) -> str:
        """A few words that describe its shape."""
        return f"{self.n_weights} genes"

    def initialized(self, rng: Generator | int | None = None) -> Self:
        """A copy with freshly drawn weights: by default, uniform within 0.5."""
        live = np.flatnonzero(self.mask)
        drawn = np.random.default_rng(rng).uniform(-0.5, 0.5, len(live)).astype(np.float32)
        return self.with_genes(live, drawn)

    def genes_by_layer(self) -> list[Indices]:
        """The indices of each layer's genes, from input to output. Masked ones may be left in."""
        raise self._ungrouped("layer")

    def genes_by_unit(self) -> list[Indices]:
        """The same for each unit."""
        raise self._ungrouped("unit")

    def _ungrouped(self, group: str) -> InputError:
        return InputError(
            f"{type(self).__name__} does not say which genes form a {group}. Give it a method "
            f"genes_by_{group}, or use the partition random_blocks."
        )

    def pack(self) -> dict[str, Any]:
        """All that a run can change of it, as arrays and plain values, for a checkpoint."""
        return {"weights": self.weights}

    @classmethod
    def unpack(cls, packed: Mapping[str, Any], like: Self | None) -> Self:
        """The inverse of `pack`. `like` is the run's start network, if that is of this class."""
        if like is None:
            raise InputError(f"{cls.__name__} needs pack and unpack methods of its own.")
        live = np.flatnonzero(like.mask)
        return like.with_genes(live, packed["weights"][live])

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"


def check_is_wrapped(given: object) -> None:
    if hasattr(given, "named_parameters") and not isinstance(given, Evolvable):
        raise InputError("Wrap a PyTorch module first: neuroevo.torch.TorchNetwork(module).")


def check_kind(user: object, network: object, kinds: tuple[type, ...], advice: str) -> None:
    """Refuse a network that a strategy or problem does not declare."""
    if not isinstance(network, kinds):
        names = " or ".join(kind.__name__ for kind in kinds)
        raise InputError(
            f"{type(user).__name__} takes only the type {names}, not {type(network).__name__}. "
            f"{advice}"
        )


def check_genome(network: Evolvable) -> None:
    weights = getattr(network, "weights", None)
    if not isinstance(weights, np.ndarray) or weights.ndim != 1 or weights.dtype.kind != "f":
        raise InputError(
            f"{type(network).__name__}.weights must be a float array of shape (genes,), "
            f"not {weights!r}."
        )
    mask = network.mask
    if not isinstance(mask, np.ndarray) or mask.shape != weights.shape or mask.dtype != bool:
        raise InputError(f"{type(network).__name__}.mask must be a bool array like its weights.")
    if not np.isfinite(weights).all():
        raise InputError("The start weights hold NaN or infinite values. Give finite ones or none.")
