"""The interface of a network that computes on tensors. This module does not import PyTorch."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, Self

from numpy.typing import NDArray

from neuroevo.base.types import Floats, Indices
from neuroevo.networks.parts import Value
from neuroevo.networks.seeds import Seeds


class Examples(NamedTuple):
    """A problem's inputs, (rows, ...), targets, (rows, outputs), weights and output function."""

    inputs: NDArray[Any]
    targets: Floats
    weights: Floats
    output: str


class HeldExamples(Protocol):
    """`Examples` that have been copied to the device on which a network computes.

    Attributes:
        remark: What a run's message should say about how seeds were scored, if anything.
    """

    remark: str

    def serves(self, network: Any) -> bool: ...

    def scorer(
        self,
        network: Any,
        block: Indices,
        rows: Indices | None,
        loss: str | Callable[[Floats], float],
        threads: int,
    ) -> Callable[[Floats], Floats]:
        """Return a scorer on these rows, or on all. A callable loss gets a candidate's sums."""

    def seed_losses(
        self,
        seeds: Seeds,
        rows: Indices | None,
        loss: str | Callable[[Floats], float],
        threads: int,
    ) -> Floats:
        """Return the losses of candidates that are seeds, on these rows or on all."""


class TensorNetwork(Value):
    """A network that learns `n_inputs` and `n_outputs` from a problem's rows, of any shape.

    Attributes:
        output: The function that problems apply to its outputs, or None to let them choose.
        recurrent: Whether it has a memory from step to step.
        output_shape: The shape of one row of outputs, once the network is fitted.
    """

    output: str | None
    recurrent: bool
    output_shape: tuple[int, ...]

    @property
    @abstractmethod
    def gene_type(self) -> type:
        """The float type of its genome."""

    @abstractmethod
    def fitted_to(self, rows: NDArray[Any]) -> Self:
        """Return a copy that takes rows like these, and has the output function that it ends in."""

    @abstractmethod
    def hold_examples(self, examples: Examples) -> HeldExamples:
        """Copy a problem's data to the device on which the network computes.

        :meta private:
        """

    @abstractmethod
    def gene_names(self) -> list[str]:
        """Return the name of each tensor that evolves."""

    @abstractmethod
    def tensor_groups(self, joins_repeats: bool) -> list[Indices]:
        """List the numbers of each layer's tensors, or of each repeated block's.

        :meta private:
        """

    def carries_memory(self) -> bool:
        return self.recurrent
