"""What a run gives back."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from neuroevo._network.network import Network
from neuroevo._run.history import History
from neuroevo._run.strategy import Scored

Status: TypeAlias = Literal["running", "budget", "finished", "callback"]


@dataclass(frozen=True, kw_only=True)
class Result:
    """The outcome of a run. A callback gets one for the run so far.

    Attributes:
        network: The best network.
        loss: That network's loss on the problem.
        evaluations: The part of the budget that was used.
        counts: Other work: "rows" read, "gradients" and "curvatures" computed, and an
            environment's "episodes" and "steps".
        seconds: Wall-clock time.
        seed: The seed that repeats this run; a fresh one if none was given.
        status: "running", or what ended the run: its "budget", the strategy having "finished",
            or a "callback".
        message: What the strategy has to say about the outcome, if anything.
        population: The last generation's networks, from ENZO and its variants; else empty.
        front: From "pareto-enzo", each network that no smaller one beats, smallest first.
    """

    network: Network
    loss: float
    evaluations: int
    counts: dict[str, int] = field(repr=False)
    seconds: float
    seed: int
    status: Status
    message: str
    population: tuple[Network, ...] = field(repr=False)
    front: tuple[Scored, ...] = field(repr=False)
    history: History = field(repr=False)
