"""A problem's rows, targets and tiles, as its scorers read them."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuroevo.base.types import Floats, Indices
from neuroevo.kernels.lazy import can_compile
from neuroevo.networks.activations import Activation
from neuroevo.networks.evolvable import Evolvable
from neuroevo.problems.data.losses import LABEL_LOSSES, Loss, loss_of

if TYPE_CHECKING:
    from neuroevo.kernels.tiles import Tiles


class Steps(NamedTuple):
    """Sequences that lie end to end.

    Attributes:
        inputs: The inputs at every step, (steps, inputs).
        lengths: Each sequence's number of steps, (sequences,).
        answered: The steps that have a target. They are the rows of the table.
    """

    inputs: Floats
    lengths: Indices
    answered: Indices

    def sums(self, network: Evolvable) -> Floats:
        """The sums of a network's output units at the answered steps, (rows, outputs)."""
        if network.carries_memory():
            return network.sums_for_sequences(self.inputs, self.lengths)[self.answered]
        return network.sums_for_rows(self.inputs[self.answered])


@dataclass
class ScoringTable:
    """A view of a problem's data for one network, whose outputs decide what the targets are.

    Making one costs next to nothing. What takes time is computed on first use, and the tiles are
    kept in the problem's `cache`.

    Attributes:
        inputs, weights: The rows, (rows, ...), and their weights in the loss, (rows,).
        find_targets: The problem's method `targets`, which a subclass may have overridden.
        output: The function that turns the sums of the network's output units into its outputs.
        precision, compiled, threads: How a search computes.
        whole_type: The type that the inputs came in, if they were whole numbers.
        steps: The sequences, if the rows are steps of those.
        drawn_from: For a minibatch, the whole table and the rows that were drawn from it.
    """

    network: Evolvable
    inputs: NDArray[Any]
    weights: Floats
    find_targets: Callable[[Evolvable], Floats]
    output: Activation
    loss: Loss
    precision: type
    compiled: bool
    threads: int
    cache: dict[object, Any]
    whole_type: str | None = None
    steps: Steps | None = None
    drawn_from: tuple[ScoringTable, Indices] | None = None

    @functools.cached_property
    def targets(self) -> Floats:
        """What the outputs should be, (rows, outputs)."""
        return self.find_targets(self.network)

    @functools.cached_property
    def shares(self) -> Floats:
        """Each row's part in the loss, (rows,). The shares add up to 1."""
        return np.asarray(self.weights / self.weights.sum())

    def loss_of(self, sums: Floats) -> float:
        """The loss of a network whose output units have these sums, (rows, outputs)."""
        return loss_of(sums, self.output, self.targets, self.shares, self.loss)

    def has_kernel_for(self, network: Evolvable) -> bool:
        """Whether compiled code can score this network with this loss."""
        is_smooth = not callable(self.loss) and self.loss not in LABEL_LOSSES
        return is_smooth and network.has_link_list() and self.compiled and can_compile()

    def tiles(self, wide: bool, real: type | None = None, along_steps: bool = False) -> Tiles:
        """The rows or the whole sequences in tiles, in the type `real` or the search's own."""
        real, steps = real or self.precision, self.steps if along_steps else None
        key = self.network.n_outputs, self.output, wide, real, steps is None
        if key not in self.cache:
            from neuroevo.kernels.tiles import tiled_rows, tiled_sequences

            if steps is None:
                self.cache[key] = tiled_rows(self.inputs, self.targets, self.shares, wide, real)
            else:
                self.cache[key] = tiled_sequences(*steps, self.targets, self.shares, real)
        tiles: Tiles = self.cache[key]
        return tiles
