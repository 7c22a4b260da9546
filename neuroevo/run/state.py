"""What a running strategy remembers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple

from typing_extensions import TypeVar

from neuroevo.base.tags import stored
from neuroevo.base.types import Indices
from neuroevo.networks.evolvable import Evolvable
from neuroevo.networks.network import Network

N = TypeVar("N", bound=Evolvable, default=Network)


@stored("Scored")
class Scored(NamedTuple):
    """A network and its loss."""

    network: Network
    loss: float


@stored("Rung")
class Rung(NamedTuple):
    """A network of one size, and its loss.

    Attributes:
        score: The accuracy or R² of its size on held-out rows, or NaN if none were held out.
    """

    network: Network
    loss: float
    score: float


@stored("State")
@dataclass(kw_only=True)
class State(Generic[N]):
    """All that a running strategy remembers. A subclass adds its own fields.

    A checkpoint saves fields that are arrays, networks, plain values, generators, optimizers,
    dataclasses or containers of those.

    Attributes:
        network: The best network so far, in the strategy's own sense of best.
        loss: That network's true loss, unless it is `estimated`.
        estimated: Whether the loss is from a sample. The run then ends by measuring it properly.
        fresh_loss: On a noisy problem, set it to `loss` if that was measured on a sample that
            played no part in choosing what it measured. Otherwise `evolve` pays to score the
            network again for the history, since the lowest of several noisy losses is too low.
        finished: Set it to end the run.
        message: Anything that the user should know about the outcome.
        missed_bound: Set it while `network` misses the strategy's error bound or size limit. A
            study ranks such a run last.
        population: The networks now alive, if the strategy evolves whole networks.
        front: The best network found of each size, if the strategy keeps those.
        curve: A network of each size with its held-out score, if the strategy keeps those.
        census: If it has species, rows of a generation, a species' number and its members.
        cache: For what can be made again, such as a scorer. A checkpoint leaves it out.
    """

    network: N
    loss: float = math.inf
    estimated: bool = False
    fresh_loss: float = math.nan
    finished: bool = False
    message: str = ""
    missed_bound: bool = False
    population: Sequence[N] = ()
    front: tuple[Scored, ...] = ()
    curve: tuple[Rung, ...] = ()
    census: Indices | None = field(default=None, repr=False, compare=False)
    cache: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)

    def offer(self, network: N, loss: float) -> None:
        """Keep this network if its loss is the lowest yet."""
        if loss < self.loss:
            self.network, self.loss = network, loss

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "cache": {}}
