"""What problems and the loop know of a network that computes on tensors, without importing any."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol, Self

from numpy.typing import NDArray

from neuroevo.base.types import Floats, Indices
from neuroevo.networks.evolvable import Evolvable
from neuroevo.networks.network import Network


class Examples(NamedTuple):
    """A problem's data: (rows, ...), (rows, outputs) and (rows,); and its output function."""

    inputs: NDArray[Any]
    targets: Floats
    weights: Floats
    output: str


class HeldExamples(Protocol):
    """`Examples` where a network computes."""

    def serves(self, network: Any) -> bool: ...

    def scorer(
        self,
        network: Any,
        block: Indices,
        rows: Indices | None,
        loss: str | Callable[[Floats], float],
        threads: int,
    ) -> Callable[[Floats], Floats]:
        """For those rows, or all. A function as the loss gets a candidate's raw outputs."""


class TensorNetwork(Evolvable):
    """It learns its `n_inputs` and `n_outputs` from a problem, whose rows may have any shape.

    Attributes:
        output: The function that problems apply to its outputs, or None to let them choose.
        recurrent: Whether it has a memory from step to step.
    """

    output: str | None
    recurrent: bool
    _output_shape: tuple[int, ...]  # Of a row, once it is fitted.

    @property
    @abstractmethod
    def _standardizes(self) -> bool:
        """Whether it holds a layer that applies observation statistics from an earlier run."""

    @abstractmethod
    def _fitted(self, rows: NDArray[Any]) -> Self:
        """A copy that takes rows like these, and has the output function that it ends in."""

    @abstractmethod
    def _step(self, rows: NDArray[Any], memory: Any) -> tuple[Floats, Any]:
        """The sums before the output function, (rows, outputs); and the next memory.

        They come from ordinary calls of the whole module. Its `scaling` is not applied.
        """

    @abstractmethod
    def _held(self, examples: Examples) -> HeldExamples: ...

    @abstractmethod
    def _as_layered(self, output: str) -> tuple[Network, Indices] | None:
        """A twin for the compiled kernels, with that output, and each gene's place in it."""

    @abstractmethod
    def _settings(self) -> dict[str, Any]:
        """What a digest counts beside the genes."""

    @abstractmethod
    def in_use(self) -> AbstractContextManager[None]:
        """A context manager that `evolve` holds open for the whole run."""
